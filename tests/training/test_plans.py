"""Corrected bootstraps, time slices and class sampling, beyond their agreement with caret."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import TimeSeriesSplit

from pyboot import cv_glm, glm, lm, train, train_control
from pyboot.datasets import load

AUTO, DEFAULT = load("Auto"), load("Default")[:1500]


def test_the_optimism_is_that_of_a_loop_in_which_terms_relearn():
    formula, control = "mpg ~ ns(weight, 3)", train_control("optimism_boot", 4)
    fit = train(formula, AUTO, "lm", tr_control=control, rng=1)

    def error(training, test):
        return abs(lm(formula, training).predict(test) - test.mpg).mean()

    resamples = [AUTO.iloc[rows].reset_index() for rows in fit.index]
    optimism = np.mean([error(d, AUTO) - error(d, d) for d in resamples])
    assert fit.results.MAE[0] == pytest.approx(error(AUTO, AUTO) + optimism)
    assert fit.pred.rowIndex.tolist() == np.concatenate(fit.index_out).tolist()
    assert "corrected for optimism" in repr(pickle.loads(pickle.dumps(fit)))


def test_the_632_estimate_corrects_your_own_metric_too():
    def worst(observed, predicted):
        return abs(observed - predicted).max()

    options = {"metric": worst, "maximize": False, "rng": 1}
    plain, fit = (
        train("mpg ~ weight", AUTO, LinearRegression(), tr_control=train_control(m, 3), **options)
        for m in ("boot", "boot632")
    )
    want = np.exp(-1) * plain.results.worstTrain + (1 - np.exp(-1)) * plain.results.worst
    assert fit.results.worst[0] == pytest.approx(want[0])


def test_growing_slices_are_scikit_learns_and_cv_glm_takes_them():
    control = train_control(
        "timeslice", initial_window=332, horizon=20, skip=19, fixed_window=False
    )
    ours, theirs = (
        cv_glm(AUTO, "mpg ~ weight", folds=f) for f in (control, TimeSeriesSplit(3, test_size=20))
    )
    np.testing.assert_allclose([*ours.delta, ours.se], [*theirs.delta, theirs.se])
    assert np.isnan(ours.delta[1])


def test_slices_of_one_row_are_pooled_so_that_rmse_is_not_mae():
    fit = train(
        "mpg ~ weight", AUTO, "lm", tr_control=train_control("timeslice", initial_window=380)
    )
    errors = [
        lm("mpg ~ weight", AUTO[i - 380 : i]).predict(AUTO[i : i + 1]).item() - AUTO.mpg.iloc[i]
        for i in range(380, 392)
    ]
    assert fit.results.RMSE[0] == pytest.approx(np.sqrt(np.mean(np.square(errors))))


@pytest.mark.parametrize("sampling", ["down", "up"])
def test_sampling_evens_out_every_fit_and_no_held_out_rows(sampling):
    control = train_control("cv", 3, sampling=sampling, class_probs=True)
    fit = train("default ~ balance", DEFAULT, DummyClassifier(), tr_control=control, rng=1)
    assert (fit.pred.Yes == 0.5).all()
    assert sorted(fit.pred.rowIndex) == list(range(len(DEFAULT)))
    assert fit.final_model.class_prior_.tolist() == [0.5, 0.5]


@pytest.mark.filterwarnings("ignore:Dropped")
def test_a_balanced_final_glm_keeps_its_formula_and_each_rows_weight():
    d = DEFAULT.assign(w=1 + np.arange(1500) % 3, balance=DEFAULT.balance.mask(DEFAULT.index == 4))
    control, formula = train_control("cv", 2, sampling="down"), "default ~ sqrt(balance)"
    fit = train(formula, d, "glm", tr_control=control, weights="w", rng=1)
    rows = d.loc[fit.final_model.predict().index]
    assert rows.default.value_counts().tolist() == [(d.default == "Yes").sum()] * 2
    want = glm(formula, rows, family="binomial", weights="w")
    pd.testing.assert_series_equal(fit.final_model.predict(DEFAULT), want.predict(DEFAULT))
    assert len(fit.predict()) == 1499


@pytest.mark.parametrize(
    ("control", "message"),
    [
        (train_control("cv", sampling="up"), "Only train applies sampling"),
        (train_control("boot632"), "Only train takes"),
        (train_control("optimism_boot"), "Only train takes"),
        (train_control("timeslice", initial_window=392), "need 393 rows"),
    ],
)
def test_cv_glm_refuses_what_it_would_not_apply(control, message):
    with pytest.raises(ValueError, match=message):
        cv_glm(AUTO, "mpg ~ weight", folds=control)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "timeslice"}, "needs initial_window"),
        ({"method": "cv", "horizon": 3}, "only for 'timeslice'"),
        ({"method": "boot632", "folds": "origin"}, "needs bootstrap resamples"),
        ({"sampling": "smote"}, "'down', 'up'"),
        ({"sampling": "down"}, "mpg is numbers"),
    ],
)
def test_settings_without_a_meaning_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        train("mpg ~ weight", AUTO, "lm", tr_control=train_control(**options))


def test_overlapping_slices_do_not_shrink_the_standard_error():
    control = train_control("timeslice", initial_window=312, horizon=20)
    results = train("mpg ~ weight", AUTO, "lm", tr_control=control).results
    # The 80 rows that are ever held out make four separate slices.
    assert results.MAESE[0] == pytest.approx(results.MAESD[0] / 2)
