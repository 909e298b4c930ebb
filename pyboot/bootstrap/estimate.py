"""A statistic of the original data alone, for the functions that need no replicates."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from pyboot.bootstrap.run import aside
from pyboot.bootstrap.statistics.base import Context, Statistic
from pyboot.bootstrap.statistics.calling import as_data, parameters
from pyboot.bootstrap.statistics.forms import statistic_of
from pyboot.bootstrap.statistics.function import Function
from pyboot.bootstrap.statistics.readings import takes_positions, takes_weights
from pyboot.bootstrap.units import units_of
from pyboot.random import resolve


def estimated(
    caller: Any,
    data: Any,
    statistic: Any,
    keywords: Mapping[str, Any],
    stype: str | None,
    strata: Any,
    cluster: Any,
    family: Any,
) -> tuple[Statistic, Context]:
    """Without `stype`, a function's second argument is whatever the function treats it as."""
    data, source = as_data(data), aside(resolve(None), 0)
    compiled = statistic_of(
        caller, statistic, data, keywords, stype or "i", family, cluster is not None
    )
    context = Context(units_of(data, compiled.rows, strata, cluster), source)
    if stype is None and isinstance(compiled, Function) and compiled.arity == 2:
        stype = _stype_of(caller, compiled, context)
        compiled = statistic_of(caller, statistic, data, keywords, stype, family)
    compiled.estimate(replace(context, noun=""))
    return compiled, context


def _stype_of(caller: Any, function: Function, context: Context) -> str:
    trial = partial(function.trial, context)
    is_positions = takes_positions(trial, function.data)
    if "stype" not in [parameter.name for parameter in parameters(caller)]:
        return "i" if is_positions else "w"
    if is_positions == takes_weights(trial, function.data):
        raise TypeError(
            f"{caller.__name__} cannot tell what the statistic's second argument is. Pass "
            "stype='i' for positions, 'f' for frequencies or 'w' for weights."
        )
    return "i" if is_positions else "w"
