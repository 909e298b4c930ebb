import pickle
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from recorded import agree

from pyboot import boot, cv_glm, lm

degree = 1
FORMULA = "y ~ poly(x, degree)"


def width(fit):
    return len(fit.coef) - 1


def global_width(d, i):
    return width(lm(FORMULA, d, subset=i))


def test_the_innermost_variable_wins(cars):
    def outer(degree):
        def inner():
            return [(lambda: width(lm(FORMULA, cars)))() for _ in range(1)]

        return inner()

    assert outer(3) == [3]
    assert [width(lm(FORMULA, cars)) for degree in (2, 4)] == [2, 4]
    assert [[width(lm(FORMULA, cars)) for _ in "a"] for degree in (5,)] == [[5]]


def test_a_column_comes_first_and_a_callers_caller_is_not_seen(cars):
    x, degree = 0, 4  # noqa: F841
    assert global_width(cars, None) == 1
    assert width(lm(FORMULA, cars)) == 4


def make_statistic(degree):
    return lambda d, i: width(lm(FORMULA, d, subset=i))


def test_a_global_never_stands_in_for_a_variable_that_is_gone(cars):
    with pytest.raises(ValueError, match=r"make_statistic.*degree=degree"):
        make_statistic(3)(cars, None)
    with pytest.raises(ValueError, match="make_statistic"):
        boot(cars, make_statistic(3), 2)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_statistics_see_their_variables_in_workers(cars, n_jobs):
    degree, power = 3, 2  # noqa: F841
    formulas = ["y ~ poly(z, power)"]

    def sibling(d):
        return width(lm("y ~ poly(x, degree)", d))

    def statistic(d, i, extra):
        listed = [width(lm(formula, d)) for formula in formulas]
        joined = width(lm(f"y ~ {extra} + poly(x, power)", d))
        return [sibling(d), global_width(d, i), *listed, joined]

    result = boot(cars, partial(statistic, extra="w"), 4, n_jobs=n_jobs)
    agree(result.t, [[3, 1, 2, 3]] * 4)


def test_own_function_hides_a_built_in_one(cars):
    def log(values):
        return 2 * values

    fit = pickle.loads(pickle.dumps(lm("y ~ log(x)", cars)))
    agree(fit.predict(cars), lm("y ~ x", cars).fitted)


def test_a_variable_that_hides_f_is_no_flag(cars):
    F = np.fft  # noqa: F841
    with pytest.raises(TypeError, match="raw must be TRUE or FALSE"):
        lm("y ~ poly(x, 2, raw = F)", cars)


def test_a_fit_keeps_its_own_data_and_variables(cars):
    cars = cars.assign(x=cars.x.astype(float))
    original, prior = cars.copy(), np.linspace(1, 2, len(cars))
    cutoffs, table, settings = [3.0], {"p": 2}, SimpleNamespace(shift=1.0)
    formula = "y ~ x + I(z^table['p']) + log(w + settings.shift) + I(w > cutoffs) + offset(z)"
    fit, twin = lm(formula, cars, weights=prior), lm(formula, original, weights=prior.copy())
    want = [twin.se, twin.residuals, twin.predict(original), cv_glm(original, twin).delta]
    cars.loc[:, ["y", "x", "z", "w"]] = 1.0
    prior[:], cutoffs[0], table["p"], settings.shift = 7, 4.0, 3, 5.0
    for part in (fit.coef, fit.fitted, fit.residuals, fit.predict()):
        part.iloc[:] = 0
    agree([fit.se, fit.residuals, fit.predict(original), cv_glm(original, fit).delta], want)
    assert "With: table = {'p': 2}, settings.shift = 1.0, cutoffs = [3.0]" in repr(fit)


def test_no_cache_outlives_a_change_to_the_data(cars):
    before = lm("y ~ w", cars).coef
    cars.loc[:, "y"] *= 2
    agree(lm("y ~ w", cars).coef, 2 * before)


def test_an_array_of_the_datas_length_is_a_column(cars):
    v = cars.x.to_numpy() ** 2  # noqa: F841
    agree(cv_glm(cars, "y ~ v").delta, cv_glm(cars, "y ~ I(x^2)").delta)
    with pytest.raises(ValueError, match="got v as an array"):
        lm("y ~ v + z", cars).predict({"z": [1.0]})


@pytest.mark.filterwarnings("ignore::pyboot.PybootWarning")
@pytest.mark.parametrize("formula", ["y ~ g", "y ~ I(g == 'b')", "y ~ g * x"])
def test_a_coefficient_that_changes_meaning_in_a_resample_is_nan(formula):
    data = {"y": [1.0, 2, 4, 8, 16, 32], "x": [1.0, 3, 2, 7, 5, 4], "g": list("aabbbb")}
    refitted = boot(data, lambda d, i: lm(formula, d, subset=i).coef, 60, rng=1).t
    batched = boot(data, formula, 60, rng=1).t
    assert np.isnan(refitted[:, 0]).any()
    agree(refitted, batched)
