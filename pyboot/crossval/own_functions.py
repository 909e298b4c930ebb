"""What the caller's own metric, cost or summary function wants to be given."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

_SCORE_ARGUMENTS = {"y_score", "y_prob", "y_proba", "probas_pred", "pred_decision"}
# These take probabilities, but call them y_pred.
_LOG_LOSSES = {"log_loss", "d2_log_loss_score"}
_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)


def refuse_scorer(argument: str, function: Any) -> None:
    if type(function).__module__ == "sklearn.metrics._scorer":
        raise TypeError(
            f"{argument} cannot be a scikit-learn scorer, which needs an estimator and x. Pass a "
            "function of the observed and predicted values, or a name; train has 'ROC', "
            "'logLoss' and summary_function for probabilities."
        )


def refuse_metric_of_probabilities(function: Callable[..., Any]) -> None:
    """Such a metric would take classes coded 0 and 1 for probabilities, without complaint."""
    name = getattr(function.func if isinstance(function, partial) else function, "__name__", "")
    if name in _LOG_LOSSES or any(p.name in _SCORE_ARGUMENTS for p in _parameters(function)[:2]):
        raise ValueError(
            f"metric={name or 'your function'} needs probabilities, but a function as metric gets "
            "the predicted classes. Use metric='ROC' or 'logLoss', or a summary_function with "
            "class_probs=True."
        )


def with_carets_arguments(summary: Callable[..., Any], lev: Any, model: str) -> Callable[..., Any]:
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
