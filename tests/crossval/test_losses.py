import numpy as np
import pytest
from sklearn import metrics

from pyboot import misclassification
from pyboot.crossval import METRICS, Scorer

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
