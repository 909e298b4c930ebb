"""A statistic of the original data alone, for the functions that need no replicates."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pyboot.bootstrap.run import aside
from pyboot.bootstrap.statistics.base import Context, Statistic
from pyboot.bootstrap.statistics.calling import as_data, second_argument
from pyboot.bootstrap.statistics.forms import statistic_of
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
    """Without `stype`, a function's second argument is weights, unless its name says positions."""
    data = as_data(data)
    if stype is None:
        takes_weights = callable(statistic) and second_argument(statistic, keywords) == "other"
        stype = "w" if takes_weights else "i"
    compiled = statistic_of(caller, statistic, data, keywords, stype, family)
    context = Context(units_of(data, compiled.rows, strata, cluster), aside(resolve(None), 0))
    compiled.estimate(replace(context, noun=""))
    return compiled, context
