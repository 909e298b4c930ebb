import numpy as np
import pytest
from sklearn import metrics

from pyboot import cv_glm, misclassification
from pyboot.crossval import METRICS, Scorer
from pyboot.datasets import load

rng = np.random.default_rng(3)
NUMBERS, GUESSES = rng.normal(size=60), rng.normal(size=(2, 60, 1))
CLASSES, P = rng.integers(2, size=60), rng.uniform(0.05, 0.95, size=(2, 60)).round(2)
VOTES = np.stack([P > 0.5, 1 - P, P], axis=-1)
THEIRS = {
    "RMSE": metrics.root_mean_squared_error,
    "MSE": metrics.mean_squared_error,
    "MAE": metrics.mean_absolute_error,
    "Rsquared": lambda y, guess: np.corrcoef(y, guess)[0, 1] ** 2,
    "Accuracy": metrics.accuracy_score,
    "Error": metrics.zero_one_loss,
    "Kappa": metrics.cohen_kappa_score,
    "logLoss": metrics.log_loss,
    "ROC": metrics.roc_auc_score,
    "Sens": lambda y, guess: metrics.recall_score(y, guess, pos_label=0),
    "Spec": metrics.recall_score,
    "F1": lambda y, guess: metrics.f1_score(y, guess, pos_label=0),
    "Balanced_Accuracy": metrics.balanced_accuracy_score,
    "Brier": metrics.brier_score_loss,
}


def rows_for(loss):
    return (NUMBERS, GUESSES) if loss.suits(0) else (CLASSES, VOTES)


@pytest.mark.parametrize("name", METRICS)
def test_each_metric_is_scikit_learns_and_a_failed_part_has_none(name):
    loss, parts = METRICS[name], [slice(0, 25), slice(25, 60)]
    y, predictions = rows_for(loss)
    guesses = predictions[..., -1 if loss.needs_probabilities else 0]
    expected = np.array([[THEIRS[name](y[part], own[part]) for part in parts] for own in guesses])
    predictions = predictions.copy()
    predictions[1, 3] = expected[1, 0] = np.nan
    found = Scorer({name: loss}).by_part(y, predictions, np.array([0, 25, 60]))
    np.testing.assert_allclose(found[name], expected)


@pytest.mark.parametrize("name", METRICS)
def test_the_truth_scores_best_in_each_metrics_direction(name):
    loss = METRICS[name]
    y, predictions = rows_for(loss)
    truth = np.column_stack([y, 1 - y, y])[:, : predictions.shape[-1]]
    best, other = Scorer({name: loss})(y, np.array([truth, predictions[0]]))[name]
    assert best > other if loss.maximize else best < other


def test_a_tiny_threshold_is_kept():
    assert misclassification([1, 0], [1e-10, 1e-13], threshold=1e-12) == 0


def test_a_cost_leaves_its_arguments_alone_and_a_missing_prediction_shows():
    predicted = np.array([0.2, np.nan])
    assert np.isnan(misclassification([0, 1], predicted))
    assert predicted[0] == 0.2


@pytest.mark.parametrize("y", [[1], [[0], [1]], None])
def test_outcomes_and_predictions_must_pair_up(y):
    with pytest.raises(ValueError, match="same shape"):
        misclassification(y, [0.2, 0.7])


@pytest.mark.parametrize(
    ("names", "theirs"),
    [
        (("auc", "ROC"), metrics.roc_auc_score),
        (("rmse", "RMSE"), metrics.root_mean_squared_error),
        (("brier", "Brier"), metrics.brier_score_loss),
        (("f1", "F1"), lambda y, p: metrics.f1_score(y, p > 0.5)),
        (("sensitivity", "Sens"), lambda y, p: metrics.recall_score(y, p > 0.5)),
        (("specificity", "Spec"), lambda y, p: metrics.recall_score(y, p > 0.5, pos_label=0)),
        (("accuracy", "Accuracy"), lambda y, p: metrics.accuracy_score(y, p > 0.5)),
        (("kappa", "Kappa"), lambda y, p: metrics.cohen_kappa_score(y, p > 0.5)),
        (("balanced_accuracy",), lambda y, p: metrics.balanced_accuracy_score(y, p > 0.5)),
    ],
)
def test_a_cost_is_scikit_learns_under_either_name(names, theirs):
    def delta(cost):
        formula = "Direction ~ Lag1 + Lag2"
        return cv_glm(load("Weekly"), formula, 2, family="binomial", cost=cost, rng=2).delta

    expected = delta(lambda y, p: theirs(y, p))
    for name in names:
        np.testing.assert_allclose(delta(name), expected)


def test_scores_that_differ_by_rounding_are_ties():
    p = np.array([0.3, 0.1 + 0.2, 0.9])
    votes = np.column_stack([p > 0.5, 1 - p, p])[None]
    assert Scorer({"ROC": METRICS["ROC"]})(np.array([0, 1, 1]), votes)["ROC"] == [0.75]
