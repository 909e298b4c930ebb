"""Wide data, jobs that cannot fit in memory, and faults that must not waste a long run."""

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import Ridge

from pyboot import PybootWarning, confusion_matrix, create_folds, train, train_control
from pyboot.datasets import load
from pyboot.training import inputs

AUTO, CV = load("Auto"), train_control("cv", 3)


@pytest.mark.parametrize(("method", "steps"), [("knn", "scale"), ("lm", "pca"), (Ridge(), None)])
def test_more_columns_than_a_formula_may_have(method, steps):
    r = np.random.default_rng(0)
    y = r.normal(size=30)
    x = y[:, None] + r.normal(size=(30, 6000))
    fit = train(x, y, method, pre_process=steps, tr_control=CV, rng=1)
    assert fit.results.Rsquared.min() > 0.7
    assert np.corrcoef(fit.predict(x), y)[0, 1] > 0.9


@pytest.mark.filterwarnings("ignore:Dropped")
@pytest.mark.parametrize(("method", "steps"), [("knn", None), ("lm", "pca")])
def test_a_block_of_columns_is_read_as_the_formula_reads_them(method, steps, monkeypatch):
    r = np.random.default_rng(1)
    x, y = pd.DataFrame(r.normal(size=(40, 120))), r.normal(size=40)
    x[7] = x[7].astype("Float64")
    x["a kind"], x["flag"] = r.choice(["p", "q", None], 40, p=[0.5, 0.4, 0.1]), y > 0
    x.iloc[3, 7] = pd.NA
    options = {"pre_process": steps, "tr_control": CV, "rng": 1}
    quick = train(x, y, method, **options)
    monkeypatch.setattr(inputs, "_MOST_SEPARATE_COLUMNS", 1000)
    plain = train(x, y, method, **options)
    assert quick.dropped == plain.dropped > 1
    assert (len(quick._final.layout.block), len(plain._final.layout.block)) == (120, 0)
    pd.testing.assert_frame_equal(quick.pred, plain.pred)
    pd.testing.assert_series_equal(quick.predict(x.iloc[:, ::-1]), plain.predict(x))
    pd.testing.assert_frame_equal(quick.score((x, y)), plain.score((x, y)))


@pytest.mark.parametrize(
    ("job", "advice"),
    [
        (lambda: train("mpg ~ weight", AUTO, "knn", tune_length=10**9), "coarse grid"),
        (lambda: train("mpg ~ weight", AUTO, "knn", tune_grid={"k": range(10**9)}), "coarse grid"),
        (lambda: create_folds(np.arange(50_000), 50_000, return_train=True), "Leave out"),
        (lambda: confusion_matrix(np.arange(30_000), np.arange(30_000)), "group them"),
        (lambda: train(np.ones(20_000), np.arange(20_000), "lda"), "merge classes"),
        (lambda: train("mpg ~ 1", AUTO, "lm", tr_control=train_control(number=10**6)), "fewer"),
        (lambda: train(np.eye(9, 6000), np.arange(9), "lm"), "pre_process='pca'"),
        (lambda: train(np.full((9, 200), np.inf), np.arange(9), "knn"), "x1 is infinite in row 0"),
    ],
)
def test_refusals_say_what_to_do(job, advice):
    with pytest.raises(ValueError, match=advice):
        job()


class Counted(DummyRegressor):
    """Records the size of each fit, and fails on all of Auto's rows if `constant` is 1."""

    sizes = []  # noqa: RUF012

    def fit(self, x, y):
        self.sizes.append(len(y))
        if len(y) == len(AUTO) and self.constant == 1:
            raise RuntimeError("too many rows")
        return super().fit(x, y)


@pytest.mark.parametrize(
    ("control", "options", "error"),
    [
        ({}, {"metric": lambda obs, pred: 1 / 0, "maximize": True}, ZeroDivisionError),
        ({"summary_function": lambda data: {"a": data.predd}}, {}, AttributeError),
        (
            {"summary_function": lambda data: {"a": 1}},
            {"metric": "b", "maximize": True},
            ValueError,
        ),
        ({"selection_function": lambda results: results.rmse.idxmin()}, {}, AttributeError),
        ({"selection_function": lambda results: results.RMSE.min()}, {}, ValueError),
    ],
)
@pytest.mark.parametrize("plan", ["cv", "LOOCV"])
def test_a_faulty_function_fails_after_one_fit(plan, control, options, error):
    Counted.sizes.clear()
    with pytest.raises(error):
        train("mpg ~ weight", AUTO, Counted(), tr_control=train_control(plan, **control), **options)
    assert len(Counted.sizes) == 1


def test_a_selection_that_only_the_real_results_satisfy_is_not_refused():
    control = train_control("cv", selection_function=lambda r: r.index[r.RMSETrain < r.RMSE][0])
    assert train("mpg ~ weight", AUTO, "knn", tr_control=control, rng=1).best_index == 0


def test_the_results_outlive_a_failed_final_fit():
    with pytest.warns(PybootWarning, match="final fit failed.*too many rows"):
        fit = train("mpg ~ weight", AUTO, Counted(constant=1), tr_control=CV, metric="MAE", rng=1)
    assert fit.results.MAE[0] == pytest.approx(6.5, abs=0.1)
    assert "too many rows" in repr(fit)
    for use in (lambda: fit.final_model, fit.predict):
        with pytest.raises(ValueError, match="too many rows"):
            use()
    with pytest.raises(RuntimeError):
        train("mpg ~ weight", AUTO, Counted(constant=1), tr_control=train_control("none"))


def test_only_metrics_that_are_asked_for_or_shown_are_warned_of():
    assert "Rsquared" not in repr(train("mpg ~ 1", AUTO, "lm", tr_control=CV, metric="mae"))
    with pytest.warns(PybootWarning, match="Rsquared is undefined"):
        assert "Rsquared" in repr(train("mpg ~ 1", AUTO, "lm", tr_control=CV))


def test_pooled_predictions_that_fall_with_the_response_explain_nothing():
    d = AUTO.assign(noise=np.random.default_rng(0).normal(size=len(AUTO)) * 1e-3)
    options = {"tr_control": train_control("LOOCV"), "metric": "Rsquared"}
    assert train("mpg ~ 1", d, "lm", **options).results.Rsquared[0] == 0
    fit = train("mpg ~ I(noise + w * weight)", d, "lm", tune_grid={"w": [0, 1]}, **options)
    assert fit.results.Rsquared[1] == pytest.approx(fit.pred.pred.corr(fit.pred.obs) ** 2)


@pytest.mark.parametrize("name", ["auc", "f1", "F1", "balanced_accuracy"])
def test_the_costs_of_cv_glm_are_metrics(name):
    from sklearn import metrics

    fit = train(
        "factor(origin == 1) ~ weight",
        AUTO,
        "glm",
        metric=name,
        rng=1,
        tr_control=train_control("LOOCV", class_probs=True),
    )
    assert fit.results[name].equals(fit.results[fit.metric])
    observed, predicted = (fit.pred[column].cat.codes for column in ("obs", "pred"))
    want = {
        "ROC": metrics.roc_auc_score(observed, fit.pred.iloc[:, 3]),
        "F1": metrics.f1_score(observed, predicted, pos_label=0),
        "Balanced_Accuracy": metrics.balanced_accuracy_score(observed, predicted),
    }
    assert fit.results[fit.metric][0] == pytest.approx(want[fit.metric], abs=1e-4)
