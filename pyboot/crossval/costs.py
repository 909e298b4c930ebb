"""Costs of prediction: the named ones, which work on whole blocks, and the caller's own."""

import numbers
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from pyboot.checks import Array, fraction, one_of, show
from pyboot.crossval.own_functions import refuse_scorer
from pyboot.models import Family, Model
from pyboot.spelling import python_spelling

# A probability within this share of the threshold is on it, and rounding must not move it off.
_ON_THRESHOLD = 2e-9


@dataclass(frozen=True)
class Cost:
    """The mean of a loss for each row. `losses` may overwrite the predictions that it gets."""

    name: str
    losses: Callable[[Array, Array], Array]
    needs_probabilities: bool = False

    def __call__(self, y: Any, predicted: Any) -> float:
        return float(np.mean(self.losses(np.asarray(y, float), np.array(predicted, float))))


@dataclass(frozen=True)
class OwnCost:
    name: str
    function: Callable[[Array, Array], Any]

    def __call__(self, y: Array, predicted: Array) -> float:
        value = self.function(y.copy(), predicted.copy())
        if np.size(value) != 1 or np.asarray(value).dtype.kind not in "biuf":
            raise TypeError(f"cost must return one number, not {show(value)}.")
        return float(np.asarray(value).item())

    def pseudo_values(self, y: Array, predicted: Array, sizes: Array) -> Array:
        """Each fold's part in the cost of all these rows. For a mean, it is the fold's own cost.

        It is the effect of the fold on the costs of balanced half samples (McCarthy 1969),
        which unlike the jackknife's suits a median too. All are NaN if a half has no cost.
        """
        whole, effects, halves = self(y, predicted), np.zeros(len(sizes)), 0
        # Ranked by their values, the folds fall in the same halves in any order of the rows.
        starts = np.cumsum(sizes) - sizes
        ranks = np.lexsort([np.add.reduceat(v, starts) / sizes for v in (predicted, y)]).argsort()
        for signs in _balanced_signs(ranks):
            rows, halves = np.repeat(signs > 0, sizes), halves + 1
            try:
                change = self(y[rows], predicted[rows]) - whole if rows.any() else 0
            except (ValueError, ZeroDivisionError):
                change = np.nan
            effects += signs * (2 * rows.sum() * change)
        return whole + effects / (halves * sizes)


def _balanced_signs(ranks: Array) -> Iterator[Array]:
    """The rows of a Hadamard matrix, at a column for each rank."""
    signs = np.ones(1)
    while len(signs) <= len(ranks):
        signs = np.append(signs, -signs)
    # In their own order, the columns would make some halves the upper and the lower ranks.
    columns = 1 + np.random.RandomState(0).permutation(len(signs) - 1)[ranks]
    return (signs[row & columns] for row in range(len(signs)))


def squared_error(y: Array, mu: Array) -> Array:
    mu -= y
    return np.square(mu, out=mu)


def _absolute_error(y: Array, mu: Array) -> Array:
    mu -= y
    return np.abs(mu, out=mu)


def _log_loss(y: Array, p: Array) -> Array:
    tiny = np.finfo(float).eps
    np.clip(p, tiny, 1 - tiny, out=p)
    return -y * np.log(p) - (1 - y) * np.log(1 - p)


def _errors(y: Array, p: Array, threshold: float, positive: float, negative: float) -> Array:
    is_success = p > threshold + _ON_THRESHOLD * min(threshold, 1 - threshold)
    p *= 0
    p += y * negative
    p += is_success * ((1 - y) * positive - y * negative)
    return p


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
    settings = {"false_positive": false_positive, "false_negative": false_negative}
    for name, value in settings.items():
        if not isinstance(value, numbers.Real) or not 0 <= float(value) < np.inf:
            raise ValueError(f"{name} must be a cost of 0 or more, not {show(value)}.")
    losses = partial(
        _errors,
        threshold=fraction("threshold", threshold),
        positive=false_positive,
        negative=false_negative,
    )
    changed = [f", {name} {value:g}" for name, value in settings.items() if value != 1]
    cost = Cost(f"misclassification (threshold {threshold:g}{''.join(changed)})", losses, True)
    if y is None and predicted is None:
        return cost
    _check_probabilities("misclassification", np.asarray(y, float))
    return cost(y, predicted)


def cost_of(cost: Any, model: Model) -> Cost | OwnCost:
    refuse_scorer("cost", cost)
    if cost is misclassification:
        cost = "misclassification"
    if not callable(cost):
        named = _named(model.family, model.problem.y)
        cost = named[one_of("cost", "mse" if cost is None else cost, named)]
    if not isinstance(cost, Cost):
        return OwnCost(getattr(cost, "__name__", "own function"), cost)
    if cost.needs_probabilities:
        _check_probabilities(cost.name, model.problem.y)
    return cost


def _named(family: Family, y: Array) -> dict[str, Cost]:
    is_binary = family.base == "binomial" and bool(((y == 0) | (y == 1)).all())
    return {
        "mse": Cost("Brier score" if is_binary else "mean squared error", squared_error),
        "mae": Cost("mean absolute error", _absolute_error),
        "misclassification": misclassification(),
        "log_loss": Cost("log loss", _log_loss, needs_probabilities=True),
        "deviance": Cost(
            "mean deviance", squared_error if family.base == "gaussian" else family.deviances
        ),
    }


def _check_probabilities(name: str, y: Array) -> None:
    outside = y[(y < 0) | (y > 1)]
    if len(outside):
        raise ValueError(f"The cost {name} needs a response between 0 and 1, not {outside[0]:g}.")
