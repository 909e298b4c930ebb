"""Folds too small to be scored alone, and folds that are not exchangeable."""

import numpy as np
import pytest
from scipy.stats import bootstrap
from sklearn import model_selection as selection
from sklearn.metrics import roc_auc_score

from pyboot import cv_glm, lm, train, train_control
from pyboot.datasets import load

Auto, nodal = load("Auto")[::8], load("nodal")
FORMULA = "mpg ~ weight"
close = np.testing.assert_allclose


def rmse(y, predicted):
    return np.sqrt(np.mean((y - predicted) ** 2))


def median_error(y, predicted):
    return np.median(abs(y - predicted))


@pytest.mark.parametrize("options", [{}, {"K": 30}, {"K": 30, "repeats": 3}], ids=str)
def test_an_own_cost_is_what_it_says(options):
    def run(cost):
        return cv_glm(Auto, FORMULA, cost=cost, rng=1, **options)

    named, own = run("mse"), run(lambda y, p: np.mean((y - p) ** 2))
    close([*own.delta, own.se, *own.fold_costs], [*named.delta, named.se, *named.fold_costs])
    by_repeat = named.predictions.to_numpy().reshape(len(Auto), -1).T
    for cost in (rmse, median_error):
        close(run(cost).delta[0], np.mean([cost(Auto.mpg, own) for own in by_repeat]))
    close(run(rmse).delta[1], named.delta[1] ** 0.5, rtol=1e-3)
    close(run(rmse).se, named.se / (2 * named.delta[0] ** 0.5), rtol=0.06)


def test_an_auc_of_single_rows():
    cv = cv_glm(nodal, "r ~ xray + acid", family="binomial", cost=roc_auc_score)
    close(cv.delta[0], roc_auc_score(nodal.r, cv.predictions))
    assert "pooled" in repr(cv)


@pytest.mark.parametrize("seed", range(4))
def test_the_error_of_a_median_is_the_bootstraps(seed):
    data = load("Auto").sample(200, random_state=seed)
    cv = cv_glm(data, FORMULA, cost=median_error)
    errors = abs(data.mpg - cv.predictions)
    theirs = bootstrap([errors], np.median, n_resamples=999, method="basic", random_state=1)
    close(cv.se, theirs.standard_error, rtol=0.3)


@pytest.mark.parametrize("plan", [("cv", 49), ("cv", 30), ("repeatedcv", 30, 2)], ids=str)
def test_train_pools_folds_of_one_row(plan):
    fit = train(FORMULA, Auto, "lm", tr_control=train_control(*plan), rng=1)
    runs = [run for _, run in fit.pred.groupby(fit.pred.index // len(Auto))]
    close(fit.results.RMSE, np.mean([rmse(run.obs, run.pred) for run in runs]))
    close(fit.results.Rsquared, np.mean([run.obs.corr(run.pred) ** 2 for run in runs]))
    close(fit.results.RMSESE, cv_glm(Auto, FORMULA, cost=rmse).se, rtol=0.3)


def test_r_squared_alone_is_pooled_on_folds_of_two():
    fit = train(FORMULA, Auto, "lm", tr_control=train_control("cv", 20), rng=1)
    close(fit.results.Rsquared, fit.pred.obs.corr(fit.pred.pred) ** 2)
    close(fit.results.RMSE, fit.resample.RMSE.mean())
    assert fit.resample.Rsquared.isna().all()


def test_a_metrics_name_gives_it_no_direction_and_no_error():
    def MAE(observed, predicted):
        return median_error(observed, predicted)

    options = {"metric": MAE, "tr_control": train_control("LOOCV")}
    with pytest.raises(ValueError, match="maximize must be"):
        train(FORMULA, Auto, "lm", **options)
    results = train(FORMULA, Auto, "lm", maximize=False, **options).results
    assert results.MAESE.isna().all()
    assert results.RMSESE.notna().all()


@pytest.mark.parametrize(
    ("folds", "is_adjusted"),
    [
        (selection.TimeSeriesSplit(4), False),
        (train_control(selection.TimeSeriesSplit(4)), False),
        (list(selection.TimeSeriesSplit(4).split(Auto)), False),
        ([np.arange(40, 49)], False),
        (np.repeat([-1, 0, 1], [29, 10, 10]), False),
        (selection.KFold(4), True),
        (selection.ShuffleSplit(3, random_state=0), True),
        (train_control("boot", 3), True),
        ("origin", True),
    ],
)
def test_only_exchangeable_folds_are_adjusted(folds, is_adjusted):
    cv = cv_glm(Auto, lm(FORMULA, Auto), folds=folds, rng=1)
    assert np.isfinite(cv.delta).tolist() == [True, is_adjusted]
    assert ("exchangeable" in repr(cv)) != is_adjusted


@pytest.mark.parametrize("splitter", [selection.KFold(3), selection.ShuffleSplit(2)])
def test_a_splitter_may_not_part_a_group(splitter):
    with pytest.raises(ValueError, match=r"group '\d' on both sides"):
        cv_glm(Auto, FORMULA, folds=splitter, groups="origin")
    with pytest.raises(ValueError, match="GroupKFold"):
        train(FORMULA, Auto, "lm", tr_control=splitter, groups="origin")
    assert cv_glm(Auto, FORMULA, folds=selection.GroupKFold(3), groups="origin").K == 3
