"""Functions that call `lm` and `glm`, against the plain loop."""

from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest

from pyboot import boot, lm
from pyboot.models import fit as fit_module
from tests.by_blocks import function, how_it_ran, mixed_data, plain_loop

DATA = mixed_data(n=120)
GRID = pd.DataFrame({"x": [-1.0, 0.3, np.nan, 4], "w": 1.0, "g": list("abca")})
NAMES = {"grid": GRID, "fixed": lm("y ~ poly(x, 2) + g", DATA), "degree": 2, "z": DATA.w.values}
LINES = Path(__file__).with_name("models.lines").read_text().splitlines()


def statistic(line):
    return function(line, "d, i" if "[i]" in line or "=i" in line else "d", **NAMES)


@pytest.mark.parametrize("line", [line for line in LINES if line and line[0] != "#"])
def test_it_runs_by_blocks_with_the_plain_loops_values(line):
    assert how_it_ran(DATA, statistic(line), R=16) == "by blocks"


def hard_data(n=40):
    """Rare levels, gaps, near separation, far origins, tiny units and labelled rows."""
    rng, data = np.random.default_rng(5), mixed_data(3, n)
    data["g"] = np.repeat(list("abcd"), [2, 18, 17, 3])
    data["ordered"] = pd.Categorical(data.g, list("dcba"), ordered=True)
    data["lacking"] = data.g.where(data.index != 9)
    data["count"] = pd.array(np.where(rng.random(n) < 0.05, None, data.k), "Int64")
    data["rare"], data["near"] = data.index % 13 == 0, data.x + rng.normal(0, 0.6, n) > 0
    data["far"], data["tiny"], data["b"] = 1e9 + 1e3 * data.x, 1e-12 * data.w, 1 * (data.k > 2)
    return data.set_axis([f"r{j}" for j in rng.permutation(n)])


@pytest.mark.parametrize(
    "line",
    [
        'lm("y ~ x + lacking + count", d).coef',
        'lm("y ~ x + rare", d).se',
        'lm("y ~ C(ordered, Sum)", d, weights="k").coef',
        'lm("y ~ as.numeric(ordered)", d).coef',
        'lm("y ~ g", d, subset=i).confint().values.ravel()',
        'lm("y ~ scale(far) + poly(tiny, 3)", d).coef',
        'glm("near ~ x", d, "binomial").coef',
        'glm("near ~ scale(x)", d, "binomial", "cloglog").se',
        'glm("t ~ poly(x, 2)", d.assign(x=d.x.values[i]), "binomial").coef',
        'glm("k ~ w", d, "poisson", "identity").coef',
        'glm("t ~ x", d, "binomial", weights="w").coef',
        'glm("t ~ x", d, "binomial", weights="k").aic',
        'float(lm("b ~ t", d.assign(b=d.b.values[i])).coef["tTRUE"] > 0)',
        '(lm("k ~ t", d).fitted >= 3).mean()',
    ],
)
def test_hard_replicates_are_the_plain_loops(line):
    assert how_it_ran(hard_data(), statistic(line), R=70) == "by blocks"


@pytest.mark.parametrize("stype", ["f", "w"])
def test_a_resample_can_be_the_weights(stype):
    fit = function('lm("y ~ scale(gap) + g", d, weights=w).se', "d, w")
    assert how_it_ran(DATA, fit, stype=stype) == "by blocks"


@pytest.mark.parametrize(
    "line",
    [
        'lm("y ~ rank(x)", d).coef',
        'lm("y ~ x.shift(1)", d).coef',
        'lm("y ~ cut(x, 3)", d).r_squared',
        'lm("y ~ I(id %in% k)", d).coef',
        '(lambda m: lm("y ~ cut(x, c(-9, m, 9))", d).r_squared)(d.x.median())',
        '(lambda m: lm("y ~ ns(x, knots = m, Boundary.knots = c(-9, 9))", d).coef)(d.x.median())',
        '(lambda log: lm("y ~ log(w)", d).coef)(lambda w: w - w.mean())',
        'lm("y ~ I(r > 0)", d.assign(r=lm("x ~ w", d).residuals)).coef',
        'lm("I(x + 1e-9 * y) ~ x + w", d).coef',
    ],
)
def test_what_rests_on_other_rows_or_on_rounding_gets_the_plain_loop(line):
    assert how_it_ran(DATA, statistic(line), R=16) != "by blocks"


def test_a_formula_sees_the_variables_of_enclosing_functions():
    degree = 3

    def fit(d):
        shift = 2.0  # noqa: F841

        def inner():
            return lm(f"y ~ poly(x, {'degree'}) + log(w + shift)", d).coef

        return inner() * degree

    assert how_it_ran(DATA, fit) == "by blocks"


def test_a_function_in_a_formula_is_called_as_often_as_in_the_plain_loop():
    def calls_made():
        calls = []
        names = {"noted": lambda x: calls.append(1) or x}
        boot(DATA, function('lm("y ~ noted(x)", d, subset=i).coef', "d, i", **names), 20, rng=1)
        return len(calls)

    with plain_loop():
        wanted = calls_made()
    assert calls_made() == wanted


def test_a_level_that_new_rows_need_raises_as_in_the_plain_loop():
    with pytest.raises(ValueError, match="new level 'a'"):
        boot(hard_data(), statistic('lm("y ~ g", d).predict(grid)'), 60, rng=1)


def test_few_real_fits_are_made_however_many_replicates():
    def real_fits(R):
        with mock.patch.object(fit_module, "build", wraps=fit_module.build) as build:
            boot(DATA, statistic('lm("y ~ x + g", d).coef'), R, rng=1)
        return build.call_count

    assert real_fits(1000) == real_fits(50) <= 4


def test_a_fit_whose_arrays_would_pass_the_limit_is_never_made_by_blocks(monkeypatch):
    monkeypatch.setattr("pyboot.blockwise.tracing.trace.MOST_CELLS", 8 * len(DATA))
    with mock.patch("pyboot.blockwise.twins.models.Fits") as fits:
        assert "the size of its arrays" in how_it_ran(DATA, statistic('lm("y ~ x", d).se'))
    assert not fits.called
