"""From the `statistic` argument, in any of its forms, to a statistic."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pyboot.bootstrap.statistics.base import Context, Definition
from pyboot.bootstrap.statistics.calling import accepts, parameters
from pyboot.bootstrap.statistics.coefficients import Coefficients, StatsmodelsParams
from pyboot.bootstrap.statistics.expression import Expression
from pyboot.bootstrap.statistics.function import Function
from pyboot.bootstrap.statistics.function_of_fits import FunctionOfFits
from pyboot.bootstrap.statistics.several_arguments import FunctionOfSamples, PredictingFunction
from pyboot.bootstrap.statistics.trials import takes_positions, takes_weights
from pyboot.checks import one_of, show
from pyboot.data import Samples, Table
from pyboot.engine import one_blas_thread
from pyboot.formula import is_formula
from pyboot.models import is_fit, model_on, needs_statsmodels, on_weighted_rows, statsmodels_model
from pyboot.spelling import refuse_unknown

# NumPy's summaries of one column, and the expressions that equal them and need no tracing.
_EXPRESSIONS = [
    (np.mean, "mean(x)"),
    (np.median, "median(x)"),
    (np.sum, "sum(x)"),
    (np.min, "min(x)"),
    (np.max, "max(x)"),
    (np.var, "var(x) * (length(x) - 1) / length(x)"),
    (np.std, "sqrt(var(x) * (length(x) - 1) / length(x))"),
]
# The extra keywords that a formula or a fit takes.
_MODEL_KEYWORDS = ("f", "fit_options")
# A float holds every whole number below this.
_EXACT_IN_A_FLOAT = 2**53


@one_blas_thread()
def statistic_of(
    caller: Any,
    statistic: Any,
    table: Table,
    keywords: Mapping[str, Any],
    stype: str = "i",
    family: Any = None,
    grouped: bool = False,
    calendar: Callable[[], pd.Index] | None = None,
    predicted: int = 0,
) -> Definition:
    """The statistic that a function, an expression, a formula or a fit defines on `table`.

    `keywords` are those that the public function `caller` does not know itself. `grouped` says
    that the scheme keeps dependent rows together. For a time series, `calendar()` gives the row
    labels of a replicate. A function gets `predicted` positions as a third argument, if any.
    """
    one_of("stype", stype, ["i", "f", "w"])
    own = [parameter.name for parameter in parameters(caller)] if keywords else []
    if predicted and (isinstance(table, Samples) or not callable(statistic)):
        raise ValueError(
            "m= needs one sample, and a function of the data, i and the positions to predict."
        )
    if callable(statistic):
        keywords = {**keywords, **({} if family is None else {"family": family})}
        _check_keywords(caller.__name__, own, statistic, keywords)
        return _of_function(statistic, table, stype, keywords, calendar, predicted)
    _check_text_or_fit(statistic, stype)
    if is_fit(statistic) or is_formula(statistic):
        _check_model_call(table, keywords)
        refuse_unknown(caller.__name__, [k for k in keywords if k not in _MODEL_KEYWORDS], own)
        return _of_model(statistic, Table.of_frame(table), keywords, family, grouped)
    refuse_unknown(caller.__name__, list(keywords), own)
    if family is not None:
        raise ValueError(
            f"family={show(family)} needs a formula, and {statistic!r} is an expression."
        )
    return Expression(statistic, table)


def _of_function(
    function: Any,
    table: Table,
    stype: str,
    keywords: Mapping[str, Any],
    calendar: Callable[[], pd.Index] | None,
    predicted: int,
) -> Definition:
    if isinstance(table, Samples):
        return FunctionOfSamples(function, table, stype, keywords)
    if predicted:
        return PredictingFunction(function, table, stype, keywords, predicted)
    source = next((text for known, text in _EXPRESSIONS if known is function), None)
    if source and stype == "i" and not keywords and _is_plain_column(table.data):
        return Expression(source, Table(np.asarray(table.data)), function.__name__)
    return Function(function, table, stype, keywords, calendar)


def _of_model(
    model: Any, table: Table, keywords: Mapping[str, Any], family: Any, grouped: bool
) -> Definition:
    """The coefficients of a formula or a fit, or the function `f` of each refit."""
    options = keywords.get("fit_options")
    if needs_statsmodels(model, options):
        if "f" in keywords:
            raise ValueError(
                "f= cannot go with a model that statsmodels refits. Use derive on the result, or "
                "pass a function that fits the model."
            )
        return StatsmodelsParams(statsmodels_model(model, table, options, family, grouped))
    coefficients = Coefficients(on_weighted_rows(model_on(table, model, family, grouped=grouped)))
    if "f" not in keywords:
        return coefficients
    return FunctionOfFits(coefficients, keywords["f"], getattr(model, "is_glm", family is not None))


def possible_stypes(definition: Definition, context: Context) -> list[str] | None:
    """Which of "i" and "w" a function treats its second argument as. None if it has no such."""
    if not isinstance(definition, Function) or definition.arity != 2:
        return None
    trial, tests = partial(definition.trial, context), {"i": takes_positions, "w": takes_weights}
    return [stype for stype, takes in tests.items() if takes(trial, definition.data)]


def kept_rows(table: Table, statistic: Definition) -> Any:
    """A private copy of the rows that the statistic has not dropped."""
    return (table if statistic.rows is None else table.take(statistic.rows)).copy().data


def _check_keywords(
    caller: str, own: list[str], function: Any, keywords: Mapping[str, Any]
) -> None:
    theirs = [parameter.name for parameter in parameters(function)]
    if "family" in keywords and not accepts(function, "family"):
        raise ValueError(
            f"family={show(keywords['family'])} needs a formula, or a function that takes it."
        )
    refuse_unknown(caller, [key for key in keywords if not accepts(function, key)], own + theirs)


def _check_text_or_fit(statistic: Any, stype: str) -> None:
    if not (isinstance(statistic, str) or is_fit(statistic)):
        raise TypeError(
            "statistic must be a function, an expression, a formula or a fit, "
            f"not {show(statistic)}."
        )
    if stype != "i":
        raise ValueError(f"stype={stype!r} says what a function takes, and this statistic is none.")


def _check_model_call(table: Table, keywords: Mapping[str, Any]) -> None:
    if isinstance(table, Samples):
        raise ValueError(
            "A formula needs one frame, not a tuple of samples. Join them, and pass the column "
            "that tells them apart as strata=."
        )
    if options := keywords.keys() & {"link", "weights", "offset"}:
        raise TypeError(
            f"For {options.pop()}=, fit the model with glm() and pass the fit as the statistic."
        )


def _is_plain_column(data: Any) -> bool:
    """Whether NumPy's summaries of the data are exactly R's."""
    is_column = data.ndim == 1 and (type(data) is np.ndarray or isinstance(data, pd.Series))
    if not (is_column and isinstance(data.dtype, np.dtype) and len(data) > 2):
        return False
    # NumPy computes in a float's own precision, and adds whole numbers exactly or with overflow.
    if data.dtype.kind in "biu":
        return len(data) * max(int(data.max()), -int(data.min())) < _EXACT_IN_A_FLOAT
    return data.dtype == np.float64 and bool(np.isfinite(data).all())
