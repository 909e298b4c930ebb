import pickle
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from recorded import agree
from scipy import stats
from sklearn.model_selection import TimeSeriesSplit

from pyboot import PybootWarning, cv_glm, lm, runif, set_seed
from pyboot.crossval.nested import NestedFolds
from pyboot.datasets import load
from pyboot.engine import Engine

Auto = load("Auto")


def nested(cv):
    scoring = cv._scoring
    return NestedFolds(lambda s: scoring.predictor(s, True), scoring.loss, np.arange(cv._splits.n))


def test_the_errors_are_those_of_a_plain_nested_loop():
    data, formula, folds = Auto[:80:5], "mpg ~ ns(weight, 2)", np.arange(16) % 8

    def losses(out, tested):
        fit, rows = lm(formula, data[~np.isin(folds, out)]), data[folds == tested]
        return (rows.mpg - fit.predict(rows)).to_numpy() ** 2

    inner, outer, variance, _ = nested(cv_glm(data, formula, 2, rng=1))._run(folds[None], Engine())
    agree(inner[0, 3], np.mean([losses([3, j], j) for j in range(8) if j != 3]))
    agree([outer[0, 3], variance[0, 3]], [losses([3], 3).mean(), losses([3], 3).var(ddof=1) / 2])


def test_the_control_variate_has_mean_0_over_all_folds():
    folds = np.empty((15, 6), dtype=int)
    for run, first in zip(folds, combinations(range(6), 2), strict=True):
        run[list(first)], run[np.delete(np.arange(6), first)] = 0, [1, 1, 2, 2]
    typical = np.array([1.0, 4, 2, 9, 0, 30])
    found = nested(cv_glm(Auto[:6], "mpg ~ 1"))._control_variate(typical, folds)
    assert found[:, 0].std() > 1
    agree(found[:, 0].mean(), 0)


def test_it_covers_where_the_naive_interval_falls_short():
    naive, ours = [], []
    for seed in range(60):
        data = pd.DataFrame(np.random.default_rng(seed).normal(size=(40, 13))).add_prefix("x")
        truth = 1 + np.square(lm("x0 ~ .", data).coef).sum()
        cv = cv_glm(data, "x0 ~ .", 10, rng=seed)
        lower, upper = cv.confint(0.9, repeats=20)
        naive.append(abs(cv.delta[0] - truth) <= 1.645 * cv.se)
        ours.append(lower <= truth <= upper)
    assert np.mean(ours) >= 0.86 > np.mean(naive)


def test_a_stable_fit_has_about_the_plain_interval():
    cv = cv_glm(Auto, "mpg ~ 1")
    plain = 1.96 * stats.sem(cv.fold_costs)
    agree(np.ptp(cv.confint()) / 2, plain, rtol=0.1)


def test_limits_repeat_nest_and_follow_the_units_without_moving_rs_stream():
    set_seed(1)
    expected = runif(1)
    set_seed(1)
    cv = cv_glm(Auto, "mpg ~ weight", 5, rng=1)
    wide, narrow = cv.confint(0.95, repeats=5), cv.confint(0.5, repeats=5)
    assert wide.lower < narrow.lower < narrow.upper < wide.upper
    assert pickle.loads(pickle.dumps(cv)).confint(repeats=5, n_jobs=1) == wide
    root = cv_glm(Auto, "I(mpg * 1e-6) ~ weight", 5, cost="rmse", rng=1).confint(repeats=5)
    agree(root, 1e-6 * np.sqrt(wide))
    assert runif(1) == expected


def test_copies_in_a_group_add_no_information():
    data = Auto[::4].assign(id=range(98))
    single = cv_glm(data, "mpg ~ weight", 5, rng=1).confint(repeats=5)
    copies = cv_glm(pd.concat([data] * 3), "mpg ~ weight", 5, groups="id", rng=1)
    agree(copies.confint(repeats=5), single)


def test_a_statsmodels_fit_gets_the_same_limits():
    data = Auto[::40]
    theirs = cv_glm(data, smf.ols("mpg ~ weight", data).fit(), fit_options={"method": "qr"})
    assert "statsmodels" in theirs.method
    agree(theirs.confint(repeats=1), cv_glm(data, "mpg ~ weight").confint(repeats=1))


def test_no_error_in_the_sample_still_leaves_room_for_some():
    data = pd.DataFrame({"y": np.arange(50) % 2, "x": np.arange(50) % 2})
    lower, upper = cv_glm(data, "y ~ x", cost="misclassification").confint(repeats=2)
    assert lower == 0 < upper < 0.1


def test_fits_that_lack_a_rare_level_are_counted():
    cv = cv_glm(Auto.assign(g=np.arange(392) < 2), "mpg ~ weight + g")
    with pytest.warns(PybootWarning, match="of 275 nested fits could not predict"):
        lower, upper = cv.confint(repeats=5)
    assert lower < cv.delta[0] < upper


def test_folds_that_may_be_groups_are_not_shuffled_silently():
    with pytest.warns(PybootWarning, match="use groups="):
        cv_glm(Auto, "mpg ~ weight", folds="year").confint(repeats=1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cost": lambda y, p: np.median(abs(y - p))}, "mean over the rows"),
        ({"folds": TimeSeriesSplit(3)}, "exchangeable"),
        ({"groups": "origin"}, "needs 6 rows or groups, not 3"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        cv_glm(Auto, "mpg ~ weight", **options).confint()
