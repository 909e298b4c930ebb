"""caret's metrics and the caller's own. Each scores all the candidates' predictions at once."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array, one_of, show
from pyboot.crossval.outcome import Outcome
from pyboot.crossval.own_functions import (
    refuse_metric_of_probabilities,
    refuse_scorer,
    with_carets_arguments,
)

SUMMARIES = {"defaultSummary": None, "twoClassSummary": "ROC", "mnLogLoss": "logLoss"}

_FOR_NUMBERS = ("RMSE", "Rsquared", "MAE")
_FOR_CLASSES = ("Accuracy", "Kappa")
_FOR_TWO_CLASSES = ("ROC", "Sens", "Spec")
_SMALLER_IS_BETTER = {"RMSE", "MSE", "MAE", "Error", "logLoss"}
_SMALLEST_PROBABILITY = 1e-15
# Values whose spread is below this share of their size differ only by rounding.
_CONSTANT = 1e-14
# Odds within this share of each other differ only by rounding, and are ties.
_TIED_ODDS = 1e-12


def _log_loss(y: Array, predictions: Array) -> Array:
    own = predictions[:, np.arange(len(y)), 1 + y]
    return -np.log(np.clip(own, _SMALLEST_PROBABILITY, 1 - _SMALLEST_PROBABILITY))


# The metrics that are the mean of a term for each row.
_TERMS: dict[str, Callable[[Array, Array], Array]] = {
    "MSE": lambda y, predictions: np.square(predictions[..., 0] - y),
    "MAE": lambda y, predictions: abs(predictions[..., 0] - y),
    "Accuracy": lambda y, predictions: predictions[..., 0] == y,
    "Error": lambda y, predictions: predictions[..., 0] != y,
    "logLoss": _log_loss,
}


def _squared_correlation(y: Array, predictions: Array) -> Array:
    def standardized(values: Array) -> Array:
        centred = values - values.mean(axis=-1, keepdims=True)
        length = np.linalg.norm(centred, axis=-1, keepdims=True)
        varies = length > _CONSTANT * np.linalg.norm(values, axis=-1, keepdims=True)
        return centred / np.where(varies, length, np.nan)

    return np.square((standardized(predictions[..., 0]) * standardized(y)).sum(axis=-1))


def kappa(counts: Array) -> Array:
    """Cohen (1960), for the square tables on the last two axes."""
    counts = counts.astype(float)
    n, hits = counts.sum(axis=(-2, -1)), np.trace(counts, axis1=-2, axis2=-1)
    by_chance = (counts.sum(axis=-2) * counts.sum(axis=-1)).sum(axis=-1)
    return (n * hits - by_chance) / np.where(by_chance < n**2, n**2 - by_chance, np.nan)


def _kappa(y: Array, predictions: Array) -> Array:
    chosen = predictions[..., 0].astype(np.intp)
    size = max(chosen.max(), y.max()) + 1
    tables = (np.bincount(row * size + y, minlength=size**2) for row in chosen)
    return np.array([kappa(table.reshape(size, size)) for table in tables])


def _recall(y: Array, predictions: Array, code: int) -> Array:
    return (predictions[:, y == code, 0] == code).sum(axis=-1) / np.sum(y == code)


def _area_under_roc(y: Array, predictions: Array) -> Array:
    """The share of pairs in the right order, with ties as half (Hanley and McNeil 1982)."""

    def ordered_pairs(odds: Array) -> float:
        low, high = np.sort(odds[y == 0]), odds[y == 1]
        below = np.searchsorted(low, high * (1 - _TIED_ODDS))
        return (below + np.searchsorted(low, high * (1 + _TIED_ODDS), side="right")).sum() / 2

    pairs = np.sum(y == 0) * np.sum(y == 1)
    return np.array(list(map(ordered_pairs, predictions[..., 2] / predictions[..., 1]))) / pairs


_OTHERS: dict[str, Callable[[Array, Array], Array]] = {
    "RMSE": lambda y, predictions: np.sqrt(_measure("MSE", y, predictions)),
    "Rsquared": _squared_correlation,
    "Kappa": _kappa,
    "ROC": _area_under_roc,
    "Sens": lambda y, predictions: _recall(y, predictions, 0),
    "Spec": lambda y, predictions: _recall(y, predictions, 1),
}


def _measure(name: str, y: Array, predictions: Array) -> Array:
    if name in _TERMS:
        return _TERMS[name](y, predictions).mean(axis=-1)
    return _OTHERS[name](y, predictions)


def pooled_error(name: str, y: Array, predictions: Array, sizes: Array) -> Array:
    """The standard error of a pooled metric, where it is a mean over the rows or its root.

    The rows come fold by fold, in folds of these `sizes`. Those of one fold may be dependent.
    """
    if name == "RMSE":
        root = np.maximum(_measure(name, y, predictions), np.finfo(float).tiny)
        return pooled_error("MSE", y, predictions, sizes) / (2 * root)
    if name not in _TERMS or len(sizes) < 2:
        return np.full(len(predictions), np.nan)
    terms = _TERMS[name](y, predictions)
    gaps = terms - terms.mean(axis=-1, keepdims=True)
    totals = np.add.reduceat(gaps, np.cumsum(sizes) - sizes, axis=-1)
    return totals.std(axis=-1, ddof=1) * len(sizes) ** 0.5 / len(y)


@dataclass(frozen=True)
class Metrics:
    """What is measured: the `named` metrics, and those of `summary`, a function of a frame."""

    outcome: Outcome
    chosen: str
    maximize: bool
    named: tuple[str, ...]
    summary: Callable[[pd.DataFrame], Any] | None = None

    @property
    def need_probabilities(self) -> bool:
        return "ROC" in self.named or "logLoss" in self.named

    def has_pooled_error(self) -> bool:
        return self.chosen in self.named and self.chosen in (*_TERMS, "RMSE")

    def __call__(self, y: Array, predictions: Array) -> dict[str, Array]:
        """Each metric's score for each candidate, and NaN for a candidate that failed."""
        worked = ~np.isnan(predictions[..., int(self.need_probabilities)]).any(axis=1)
        usable = predictions if worked.all() else predictions[worked]
        if not usable.size:
            return {}
        with np.errstate(all="ignore"):
            found = {name: _measure(name, y, usable) for name in self.named}
        if self.summary is not None:
            rows = [self._own(self.summary(self.outcome.frame(y, each))) for each in usable]
            found |= {name: np.array([row[name] for row in rows]) for name in rows[0]}
        places = np.cumsum(worked) - 1
        return {name: np.where(worked, scores[places], np.nan) for name, scores in found.items()}

    def _own(self, found: Any) -> dict[str, float]:
        if not isinstance(found, Mapping | pd.Series):
            raise TypeError(f"summary_function must return a dict of metrics, not {show(found)}.")
        one_of("metric", self.chosen, [*self.named, *map(str, found.keys())])
        for name, value in found.items():
            if np.size(value) != 1 or np.asarray(value).dtype.kind not in "biuf":
                raise TypeError(f"The metric {name} must be one number, not {show(value)}.")
        return {str(name): float(np.asarray(value).item()) for name, value in found.items()}


def metrics_of(
    metric: Any, maximize: bool | None, summary: Any, outcome: Outcome, method: str
) -> Metrics:
    refuse_scorer("metric", metric)
    refuse_scorer("summary_function", summary)
    usual = _FOR_CLASSES if outcome.levels else _FOR_NUMBERS
    if callable(metric):
        if summary is not None:
            raise ValueError("A function as metric cannot go with summary_function. Give one.")
        if outcome.levels:
            refuse_metric_of_probabilities(metric)
        metric, summary = _as_summary(metric)
        # Its name says nothing of its direction, even if one of ours has the same.
        maximize = _stated_direction(metric, maximize)
    if callable(summary):
        summary = with_carets_arguments(summary, list(outcome.levels) or None, method)
        metric = usual[0] if metric is None else metric
        return Metrics(outcome, metric, _direction(metric, maximize), usual, summary)
    implied = SUMMARIES[summary] if summary else None
    metric = metric or implied or usual[0]
    named = (*usual, *_with_companions(metric, outcome), *_with_companions(implied, outcome))
    return Metrics(outcome, metric, _direction(metric, maximize), tuple(dict.fromkeys(named)))


def _as_summary(function: Callable[[Any, Any], Any]) -> tuple[str, Callable[[Any], Any]]:
    name = getattr(function, "__name__", "")
    name = name if name.isidentifier() else "Score"
    return name, lambda data: {name: function(data["obs"].to_numpy(), data["pred"].to_numpy())}


def offered_for(outcome: Outcome) -> list[str]:
    """The named metrics that suit a response."""
    if not outcome.levels:
        return [*_FOR_NUMBERS, "MSE"]
    for_two = _FOR_TWO_CLASSES if len(outcome.levels) == 2 else ()
    return [*_FOR_CLASSES, "Error", "logLoss", *for_two]


def _with_companions(metric: Any, outcome: Outcome) -> tuple[str, ...]:
    if metric is None:
        return ()
    count, offered = len(outcome.levels), offered_for(outcome)
    if isinstance(metric, str) and metric not in offered and metric in _TERMS | _OTHERS:
        kind = f"has {count} classes" if count else f"is numbers (factor({outcome.name}) is not)"
        raise ValueError(
            f"metric={metric!r} does not suit the response, which {kind}. "
            f"Use one of {', '.join(offered)}."
        )
    return _FOR_TWO_CLASSES if one_of("metric", metric, offered) in _FOR_TWO_CLASSES else (metric,)


def _direction(metric: Any, maximize: Any) -> bool:
    if not isinstance(metric, str):
        raise TypeError(f"metric must be a name or a function, not {show(metric)}.")
    if maximize is None and metric in _TERMS | _OTHERS:
        return metric not in _SMALLER_IS_BETTER
    return _stated_direction(metric, maximize)


def _stated_direction(metric: str, maximize: Any) -> bool:
    if not isinstance(maximize, bool):
        raise ValueError(
            f"maximize must be True if a larger {metric} is better and False if not, "
            f"not {show(maximize)}."
        )
    return maximize
