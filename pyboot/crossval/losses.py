"""The table of losses: every measure of predictions that `cv_glm` and `train` know by name."""

import numbers
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from pyboot.checks import Array, fraction, one_of, show
from pyboot.crossval.own_cost import OwnCost
from pyboot.engine import Sample, Weights, area_under_roc, scratch_array
from pyboot.models import Family
from pyboot.spelling import python_spelling

# A probability within this share of the threshold is on it, and rounding must not move it off.
_ON_THRESHOLD = 2e-9
# Probabilities are kept this far from 0 and 1, so that a log loss is finite: caret's bound for
# classes, and R's bound on a binomial mean.
SMALLEST_PROBABILITY = 1e-15
_SMALLEST_MEAN = float(np.finfo(float).eps)
# Values whose spread is below this share of their size differ only by rounding.
_CONSTANT = 1e-14
# Odds or means within this share of each other differ only by rounding, and are ties.
_TIED = 1e-12

# Takes the response and, for each candidate, a prediction of each row, as `runner` defines it.
Measure = Callable[[Array, Array], Array]


@dataclass(frozen=True)
class Loss:
    """A measure of predictions.

    Attributes
    ----------
    title, metric, cost
        Its name in a printout, caret's name, and its name in lower case. `train` offers it if it
        has a `metric`, and `cv_glm` if it has a `cost`, each under either name.
    measure, form
        For the form "mean" or "root mean", `measure` gives each candidate's term for each row.
        For "whole", it gives each candidate's score.
    response, needs_probabilities
        What it needs of the response and of the predictions.
    of_means
        For a loss of classes, the `measure` of a GLM's means, whose response may be a share.
    of_table
        For a score of the table of predicted against observed classes, its formula for two.
    """

    title: str
    metric: str | None
    cost: str | None
    measure: Measure
    form: Literal["mean", "root mean", "whole"] = "whole"
    response: Literal["numbers", "classes", "two classes"] = "numbers"
    maximize: bool = False
    needs_probabilities: bool = False
    of_means: Measure | None = None
    of_table: "Callable[[_TwoByTwo], Array] | None" = None

    def __call__(self, y: Any, predicted: Any) -> float:
        """The loss of one model's predicted means."""
        found = self.measure(np.asarray(y, float), np.asarray(predicted, float)[None, ..., None])
        return float(found[0] if self.form == "whole" else self.from_mean(found.mean()))

    def from_mean(self, mean: Array) -> Array:
        """The loss, from the mean of its terms."""
        return np.sqrt(mean) if self.form == "root mean" else mean

    @property
    def is_of_sums(self) -> bool:
        """Whether, for a GLM, it is `from_sums` of the rows' `terms` times their `factors`."""
        return self.form != "whole" or self.of_table is not None

    def terms(self, y: Array, means: Array) -> Array:
        return _is_above(means) * 1.0 if self.of_table else self.measure(y, means[..., None])

    def factors(self, y: Array) -> Array:
        """A row for each sum. A table counts the successes and the failures apart."""
        return np.array([y, 1 - y]) if self.of_table else np.ones((1, len(y)))

    def from_sums(self, sums: Array, totals: Array) -> Array:
        """The loss, from those sums and the `totals` of the factors, each on the last axis."""
        with np.errstate(all="ignore"):
            if self.of_table:
                return self.of_table(_TwoByTwo(*sums.T, *totals.T))
            return self.from_mean(sums[..., 0] / totals[..., 0])

    def suits(self, classes: int) -> bool:
        """Whether it can score a response of this many classes. Numbers have 0."""
        suited = {"numbers": classes == 0, "classes": classes > 0, "two classes": classes == 2}
        return suited[self.response]

    @property
    def has_pooled_error(self) -> bool:
        return self.form != "whole"

    @property
    def is_own(self) -> bool:
        """Whether it runs the caller's code."""
        return isinstance(self.measure, OwnCost)

    @property
    def is_squared_error(self) -> bool:
        return self.measure is _squared_errors


@python_spelling
def misclassification(
    y: Any = None,
    predicted: Any = None,
    *,
    threshold: float = 0.5,
    false_positive: float = 1,
    false_negative: float = 1,
) -> Any:
    """The share of wrong classifications, as a cost for `cv_glm`.

    Parameters
    ----------
    y, predicted : array, optional
        Outcomes of 0 and 1, and predicted probabilities. Without them, the result is a
        cost with these settings.
    threshold : float
        A probability above it predicts a success.
    false_positive, false_negative : float
        What each kind of error costs.

    Returns
    -------
    float or cost

    Examples
    --------
    >>> misclassification([0, 1, 1, 0], [0.2, 0.4, 0.9, 0.1])
    0.25
    >>> cautious = misclassification(threshold=0.15, false_negative=5)
    >>> cautious([0, 1, 1, 0], [0.2, 0.1, 0.9, 0.1])
    1.5
    """
    prices = {"false_positive": false_positive, "false_negative": false_negative}
    for name, value in prices.items():
        if not isinstance(value, numbers.Real) or not 0 <= float(value) < np.inf:
            raise ValueError(f"{name} must be a cost of 0 or more, not {show(value)}.")
    measure = partial(
        _errors_of_means,
        threshold=fraction("threshold", threshold),
        false_positive=false_positive,
        false_negative=false_negative,
    )
    changed = [f", {name} {value:g}" for name, value in prices.items() if value != 1]
    title = f"misclassification (threshold {threshold:g}{''.join(changed)})"
    cost = replace(_COSTS["misclassification"], title=title, measure=measure)
    if y is None and predicted is None:
        return cost
    if np.shape(y) != np.shape(predicted):
        raise ValueError(
            f"y and predicted must have the same shape, not {np.shape(y)} and "
            f"{np.shape(predicted)}."
        )
    _check_shares("misclassification", np.asarray(y, float))
    return cost(y, predicted)


def cost_of(cost: Any, family: Family, y: Array) -> Loss:
    """The loss that `cv_glm`'s argument `cost` asks for, as a measure of the family's means."""
    refuse_scorer("cost", cost)
    if cost is misclassification:
        cost = "misclassification"
    if not callable(cost):
        cost = _named_cost(one_of("cost", "mse" if cost is None else cost, _COSTS), family, y)
    if not isinstance(cost, Loss):
        return Loss(getattr(cost, "__name__", "own function"), None, None, OwnCost(cost))
    if cost.response != "numbers":
        _check_shares(cost.title, y)
    return cost


def title_of(metric: Any) -> str:
    return _COSTS[one_of("metric", metric, _COSTS)].title


def refuse_scorer(argument: str, function: Any) -> None:
    if type(function).__module__ == "sklearn.metrics._scorer":
        raise TypeError(
            f"{argument} cannot be a scikit-learn scorer, which needs an estimator and x. Pass a "
            "function of the observed and predicted values, or a name; train has 'ROC', "
            "'logLoss' and summary_function for probabilities."
        )


def _named_cost(name: str, family: Family, y: Array) -> Loss:
    loss = _COSTS[name]
    if loss.response != "numbers" and loss.form == "whole" and len(shares := y[y % 1 != 0]):
        raise ValueError(f"cost={name!r} needs a response of 0 or 1, not {shares[0]:g}.")
    if loss.cost in ("sensitivity", "specificity", "f1"):
        return replace(loss, title=f"{loss.title} (the event is a success)")
    if loss.cost == "mse" and family.base == "binomial" and ((y == 0) | (y == 1)).all():
        return replace(loss, title="Brier score")
    if name == "deviance" and family.base != "gaussian":
        return replace(loss, measure=partial(_deviances, family))
    return loss


def _check_shares(title: str, y: Array) -> None:
    outside = y[(y < 0) | (y > 1)]
    if len(outside):
        raise ValueError(f"The cost {title} needs a response between 0 and 1, not {outside[0]:g}.")


# Measures of numbers


def _differences(y: Array, predictions: Array) -> Array:
    return np.subtract(predictions[..., 0], y, out=scratch_array(predictions.shape[:-1]))


def _squared_errors(y: Array, predictions: Array) -> Array:
    errors = _differences(y, predictions)
    return np.square(errors, out=errors)


def _absolute_errors(y: Array, predictions: Array) -> Array:
    errors = _differences(y, predictions)
    return np.abs(errors, out=errors)


def _deviances(family: Family, y: Array, predictions: Array) -> Array:
    return family.deviances(y, predictions[..., 0])


def _squared_correlation(y: Array, predictions: Array) -> Array:
    def standardized(values: Array) -> Array:
        centred = values - values.mean(axis=-1, keepdims=True)
        length = np.linalg.norm(centred, axis=-1, keepdims=True)
        varies = length > _CONSTANT * np.linalg.norm(values, axis=-1, keepdims=True)
        return centred / np.where(varies, length, np.nan)

    return np.square((standardized(predictions[..., 0]) * standardized(y)).sum(axis=-1))


# Measures of classes


def _right_classes(y: Array, predictions: Array) -> Array:
    return predictions[..., 0] == y


def wrong_classes(y: Array, predictions: Array) -> Array:
    return predictions[..., 0] != y


def _is_above(means: Array, threshold: float = 0.5) -> Array:
    return means > threshold + _ON_THRESHOLD * min(threshold, 1 - threshold)


def _hits_of_means(y: Array, predictions: Array) -> Array:
    return 1 - _errors_of_means(y, predictions)


def _errors_of_means(
    y: Array,
    predictions: Array,
    threshold: float = 0.5,
    false_positive: float = 1,
    false_negative: float = 1,
) -> Array:
    means, if_failure = predictions[..., 0], y * false_negative
    is_success = _is_above(means, threshold)
    extra_if_success = (1 - y) * false_positive - if_failure
    errors = np.multiply(is_success, extra_if_success, out=scratch_array(means.shape))
    errors += if_failure
    errors[~np.isfinite(means)] = np.nan
    return errors


def _log_losses(y: Array, predictions: Array) -> Array:
    of_observed = predictions[:, np.arange(len(y)), 1 + y]
    return -np.log(np.clip(of_observed, SMALLEST_PROBABILITY, 1 - SMALLEST_PROBABILITY))


def _log_losses_of_means(y: Array, predictions: Array) -> Array:
    p = np.clip(predictions[..., 0], _SMALLEST_MEAN, 1 - _SMALLEST_MEAN)
    return -y * np.log(p) - (1 - y) * np.log(1 - p)


def _brier_scores(y: Array, predictions: Array) -> Array:
    return _squared_errors(y, predictions[..., 2:])


def _kappa(y: Array, predictions: Array) -> Array:
    """From the margins alone, since the table of many classes would not fit in memory."""
    chosen = predictions[..., 0].astype(np.intp)
    size = max(chosen.max(), y.max()) + 1
    predicted = np.array([np.bincount(row, minlength=size) for row in chosen])
    by_chance = predicted @ np.bincount(y, minlength=size) / len(y) ** 2
    gain = (chosen == y).mean(axis=-1) - by_chance
    return gain / np.where(by_chance < 1, 1 - by_chance, np.nan)


class _TwoByTwo(NamedTuple):
    """The counts of two classes, one of which is the event."""

    true_positives: Array
    false_positives: Array
    events: Array
    others: Array

    @classmethod
    def of(cls, is_event: Array, is_predicted: Array) -> "_TwoByTwo":
        hits, false_alarms = (is_predicted[:, rows].sum(axis=-1) for rows in (is_event, ~is_event))
        return cls(hits, false_alarms, is_event.sum(), (~is_event).sum())

    def sensitivity(self) -> Array:
        return self.true_positives / self.events

    def specificity(self) -> Array:
        return (self.others - self.false_positives) / self.others

    def balanced_accuracy(self) -> Array:
        return (self.sensitivity() + self.specificity()) / 2

    def f1(self) -> Array:
        return 2 * self.true_positives / (self.true_positives + self.false_positives + self.events)

    def kappa(self) -> Array:
        predicted = self.true_positives + self.false_positives
        by_chance = predicted * self.others + (self.events + self.others - predicted) * self.events
        gain = self.true_positives * self.others - self.false_positives * self.events
        return 2 * gain / np.where(by_chance > 0, by_chance, np.nan)


def _of_classes(score: Callable[[_TwoByTwo], Array], y: Array, predictions: Array) -> Array:
    """As in caret, the first class is the event."""
    return score(_TwoByTwo.of(y == 0, predictions[..., 0] == 0))


def _of_means(score: Callable[[_TwoByTwo], Array], y: Array, predictions: Array) -> Array:
    """For a GLM's means, the event is a success."""
    return score(_TwoByTwo.of(y != 0, _is_above(predictions[..., 0])))


def _auc(y: Array, predictions: Array) -> Array:
    """By the odds, which tell apart probabilities that round to 1."""
    return _auc_of_means(y, predictions[..., 2:] / predictions[..., 1:2])


def _auc_of_means(y: Array, predictions: Array) -> Array:
    scores = with_ties_merged(predictions[..., 0])
    return area_under_roc(Sample([scores, y]), Weights.ones(*scores.shape))


def with_ties_merged(scores: Array) -> Array:
    """Each row of `scores`, with those that differ only by rounding made equal."""
    ordered = np.sort(scores, axis=1)
    low, high = ordered[:, :-1], ordered[:, 1:]
    is_step = high > low * (1 + _TIED * np.sign(low))
    merged = scores.copy()
    for i in np.flatnonzero((~is_step & (high > low)).any(axis=1)):
        firsts = ordered[i, np.append(True, is_step[i])]
        merged[i] = firsts[np.searchsorted(firsts, scores[i], side="right") - 1]
    return merged


def _table_loss(title: str, metric: str, cost: str, score: Callable[[_TwoByTwo], Array]) -> Loss:
    """A score of the table of predicted against observed classes."""
    measure, of_means = partial(_of_classes, score), partial(_of_means, score)
    loss = Loss(title, metric, cost, measure, "whole", "two classes", maximize=True)
    return replace(loss, of_means=of_means, of_table=score)


_TABLE = (
    Loss("root mean squared error", "RMSE", "rmse", _squared_errors, "root mean"),
    Loss("squared correlation", "Rsquared", None, _squared_correlation, maximize=True),
    Loss("mean absolute error", "MAE", "mae", _absolute_errors, "mean"),
    Loss("mean squared error", "MSE", "mse", _squared_errors, "mean"),
    # This is the gaussian deviance. `_named_cost` puts in another family's.
    Loss("mean deviance", None, "deviance", _squared_errors, "mean"),
    Loss(
        "accuracy",
        "Accuracy",
        "accuracy",
        _right_classes,
        "mean",
        "classes",
        maximize=True,
        of_means=_hits_of_means,
    ),
    replace(
        _table_loss("Cohen's kappa", "Kappa", "kappa", _TwoByTwo.kappa),
        measure=_kappa,
        response="classes",
    ),
    Loss(
        "misclassification (threshold 0.5)",
        "Error",
        "misclassification",
        wrong_classes,
        "mean",
        "classes",
        of_means=_errors_of_means,
    ),
    Loss(
        "log loss",
        "logLoss",
        "log_loss",
        _log_losses,
        "mean",
        "classes",
        needs_probabilities=True,
        of_means=_log_losses_of_means,
    ),
    Loss(
        "Brier score",
        "Brier",
        "brier",
        _brier_scores,
        "mean",
        "two classes",
        needs_probabilities=True,
        of_means=_squared_errors,
    ),
    Loss(
        "area under the ROC curve",
        "ROC",
        "auc",
        _auc,
        "whole",
        "two classes",
        maximize=True,
        needs_probabilities=True,
        of_means=_auc_of_means,
    ),
    _table_loss("sensitivity", "Sens", "sensitivity", _TwoByTwo.sensitivity),
    _table_loss("specificity", "Spec", "specificity", _TwoByTwo.specificity),
    _table_loss("F1", "F1", "f1", _TwoByTwo.f1),
    _table_loss(
        "balanced accuracy", "Balanced_Accuracy", "balanced_accuracy", _TwoByTwo.balanced_accuracy
    ),
)
METRICS = {loss.metric: loss for loss in _TABLE if loss.metric}
_COSTS = {
    name: replace(loss, measure=loss.of_means or loss.measure, needs_probabilities=False)
    for loss in _TABLE
    for name in (loss.cost, loss.metric)
    if name and loss.cost
}
