"""A Python function in a formula, on rows that it was not fitted on."""

import numpy as np
import pandas as pd
import pytest
from recorded import agree

from pyboot import PybootWarning, cv_glm, lm, train, train_control
from pyboot.formula import Relearning


def shifted(x):
    return x - x.min()


def hinge(x):
    return np.maximum(x - 100, 0)


def running(x):
    return x.cumsum()


def dense_rank(x):
    return x.rank(method="dense")


def winsorized(x):
    return x.clip(upper=x.nlargest(2).min())


def fillna(x):
    return x.fillna(0)


@pytest.fixture
def counts():
    x = np.random.default_rng(2).poisson(1, 60)
    return pd.DataFrame({"x": x, "y": 2.0 * x})


def test_new_rows_are_evaluated_beside_the_training_rows(counts):
    fit = lm("y ~ shifted(x)", counts)
    agree(fit.predict({"x": [2, 3]}), [4, 6])
    with pytest.raises(ValueError, match=r"shifted\(x\) makes each row's value from other rows"):
        fit.predict({"x": [2, -1]})


@pytest.mark.parametrize("term", ["running(x)", "dense_rank(x)", "x.shift(1, fill_value=0)"])
def test_new_rows_may_not_affect_each_other(counts, term):
    with pytest.raises(ValueError, match="from other rows"):
        lm(f"y ~ {term}", counts).predict({"x": [50, 60]})


@pytest.mark.parametrize("folds", [np.arange(20), np.arange(20) % 4])
def test_one_held_out_row_that_changes_the_training_values_is_refused(folds):
    data = {"x": [*range(18), 30, 30], "y": np.arange(20.0) % 7}
    with pytest.raises(ValueError, match="from other rows"):
        cv_glm(data, "y ~ winsorized(x)", folds=folds)


@pytest.mark.parametrize("folds", [np.arange(130), np.arange(130) % 4])
@pytest.mark.parametrize("term", ["{}", "ns({}, 2)", "I({} / sd(z))"])
def test_a_row_wise_function_cross_validates_like_the_built_in(cars, term, folds):
    own, known = (f"y ~ {term.format(each)}" for each in ("hinge(w * 90)", "pmax(w*90 - 100, 0)"))
    agree(cv_glm(cars, own, folds=folds).delta, cv_glm(cars, known, folds=folds).delta)


def test_a_function_of_a_learned_term_follows_each_training_set(cars):
    folds = cars.index % 3
    own = cv_glm(cars, "y ~ hinge(x - mean(x) + 100)", folds=folds)
    agree(own.delta, cv_glm(cars, "y ~ pmax(x - mean(x), 0)", folds=folds).delta)


def test_train_checks_each_split(cars):
    control = train_control("boot", 3)
    own, known = (
        train(f"y ~ {term}", cars, method="lm", tr_control=control, rng=1).results.RMSE
        for term in ("hinge(x)", "pmax(x - 100, 0)")
    )
    agree(own, known)


def test_known_functions_need_no_check(cars):
    fit = lm("y ~ np.log(x) + z.clip(10, 20) + day.dt.month", cars)
    assert not Relearning(fit.model.design).is_needed


def test_a_functions_name_does_not_let_it_fill_missing_values(cars):
    with pytest.warns(PybootWarning, match="Dropped 11 rows"):
        lm("y ~ fillna(m)", cars)
    assert lm("y ~ m.fillna(0)", cars).nobs == len(cars)


@pytest.mark.parametrize("term", ["o.cat.codes", "f.astype('category').cat.codes"])
def test_category_codes_are_those_of_the_training_rows(cars, term):
    fit, new = lm(f"y ~ {term}", cars), cars[(cars.f == "usa") & (cars.o == "top")]
    got = fit.predict(new.assign(o=new.o.cat.remove_unused_categories()))
    agree(got, fit.fitted[new.index])


def test_a_function_sees_new_times_in_the_training_zone():
    def hour(t):
        return t.dt.hour

    t = pd.Series(pd.date_range("2024-01-01", periods=24, freq="h", tz="Asia/Tokyo"))
    fit = lm("y ~ hour(t)", {"t": t, "y": np.arange(24.0)})
    agree(fit.predict({"t": t[3:5].dt.tz_convert("UTC")}), [3, 4])
