"""From `metric`, `maximize` and `summary_function` to what is measured and what chooses.

The named metrics themselves are in crossval's table of losses.
"""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array, one_of, show
from pyboot.crossval import METRICS, Scorer, refuse_scorer
from pyboot.training.inputs import Outcome

# What caret always reports, with the one that chooses by default first.
_FOR_NUMBERS = ("RMSE", "Rsquared", "MAE")
_FOR_CLASSES = ("Accuracy", "Kappa")
# To ask for one of these is to get all three.
_FOR_TWO_CLASSES = ("ROC", "Sens", "Spec")
_IMPLIED_BY_SUMMARY = {"twoClassSummary": "ROC", "mnLogLoss": "logLoss"}

# scikit-learn's names for an argument of probabilities, and its metrics that call that y_pred.
_SCORE_ARGUMENTS = {"y_score", "y_prob", "y_proba", "probas_pred", "pred_decision"}
_LOG_LOSSES = {"log_loss", "d2_log_loss_score"}
_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)


@dataclass(frozen=True)
class Metrics:
    """What is measured: the `named` metrics, and those of `summary`, a function of a frame.

    The caller did not ask for the `incidental` ones, which get no warnings. `alias` is
    the caller's name for the `chosen` one, if that is a cost's.
    """

    outcome: Outcome
    chosen: str
    maximize: bool
    named: tuple[str, ...]
    incidental: frozenset[str]
    summary: Callable[[pd.DataFrame], Any] | None = None
    alias: str | None = None

    @property
    def scorer(self) -> Scorer:
        own = None if self.summary is None else partial(self._summarise, self.summary)
        return Scorer({name: METRICS[name] for name in self.named}, own)

    @property
    def has_pooled_error(self) -> bool:
        """Whether the chosen metric has a standard error when predictions are scored together."""
        return self.chosen in self.named and METRICS[self.chosen].has_pooled_error

    def _summarise(
        self, summary: Callable[[pd.DataFrame], Any], y: Array, predictions: Array
    ) -> dict[str, float]:
        found = summary(self.outcome.frame(y, predictions))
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
            _refuse_metric_of_probabilities(metric)
        metric, summary = _as_summary(metric)
        # Its name says nothing of its direction, even if one of ours has the same.
        maximize = _stated_direction(metric, maximize)
    if callable(summary):
        summary = _with_carets_arguments(summary, list(outcome.levels) or None, method)
        metric = usual[0] if metric is None else metric
        incidental = frozenset(usual) - {metric}
        return Metrics(outcome, metric, _direction(metric, maximize), usual, incidental, summary)
    alias = None if carets_name(metric) == metric else metric
    implied, metric = _IMPLIED_BY_SUMMARY.get(summary), carets_name(metric)
    asked = (*_with_companions(metric, outcome), *_with_companions(implied, outcome)) or usual
    metric, named = metric or implied or usual[0], tuple(dict.fromkeys((*usual, *asked)))
    incidental = frozenset(usual) - set(asked)
    return Metrics(outcome, metric, _direction(metric, maximize), named, incidental, alias=alias)


def carets_name(metric: Any) -> Any:
    """The metric's name in the results, if it was given by its name as a cost of `cv_glm`."""
    by_cost = {loss.cost: name for name, loss in METRICS.items() if loss.cost}
    return by_cost.get(metric, metric) if isinstance(metric, str) else metric


def offered_for(outcome: Outcome) -> list[str]:
    """The named metrics that suit a response."""
    return [name for name, loss in METRICS.items() if loss.suits(len(outcome.levels))]


def _with_companions(metric: Any, outcome: Outcome) -> tuple[str, ...]:
    """A named metric, checked, and any that are reported with it."""
    if metric is None:
        return ()
    count, offered = len(outcome.levels), offered_for(outcome)
    if isinstance(metric, str) and metric not in offered and metric in METRICS:
        kind = f"has {count} classes" if count else f"is numbers (factor({outcome.name}) is not)"
        raise ValueError(
            f"metric={metric!r} does not suit the response, which {kind}. "
            f"Use one of {', '.join(offered)}."
        )
    return _FOR_TWO_CLASSES if one_of("metric", metric, offered) in _FOR_TWO_CLASSES else (metric,)


def _direction(metric: Any, maximize: Any) -> bool:
    if not isinstance(metric, str):
        raise TypeError(f"metric must be a name or a function, not {show(metric)}.")
    if maximize is None and metric in METRICS:
        return METRICS[metric].maximize
    return _stated_direction(metric, maximize)


def _stated_direction(metric: str, maximize: Any) -> bool:
    if not isinstance(maximize, bool):
        raise ValueError(
            f"maximize must be True if a larger {metric} is better and False if not, "
            f"not {show(maximize)}."
        )
    return maximize


def _as_summary(function: Callable[[Any, Any], Any]) -> tuple[str, Callable[[Any], Any]]:
    name = getattr(function, "__name__", "")
    name = name if name.isidentifier() else "Score"
    return name, lambda data: {name: function(data["obs"].to_numpy(), data["pred"].to_numpy())}


def _refuse_metric_of_probabilities(function: Callable[..., Any]) -> None:
    """Such a metric would take classes coded 0 and 1 for probabilities, without complaint."""
    name = getattr(function.func if isinstance(function, partial) else function, "__name__", "")
    if name in _LOG_LOSSES or any(p.name in _SCORE_ARGUMENTS for p in _parameters(function)[:2]):
        raise ValueError(
            f"metric={name or 'your function'} needs probabilities, but a function as metric gets "
            "the predicted classes. Use metric='ROC' or 'logLoss', or a summary_function with "
            "class_probs=True."
        )


def _with_carets_arguments(summary: Callable[..., Any], lev: Any, model: str) -> Callable[..., Any]:
    """A function of the data alone, from one that may also take caret's `lev` and `model`."""
    offered, rest = {"lev": lev, "model": model}, _parameters(summary)[1:]
    required = [p.name for p in rest if p.kind in _POSITIONAL and p.default is p.empty]
    placed = [offered.get(name, value) for name, value in zip(required, (lev, model), strict=False)]
    named = {p.name: offered[p.name] for p in rest if p.name in offered.keys() - set(required)}
    return lambda data: summary(data, *placed, **named)


def _parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    try:
        return list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        return []
