"""`abc_ci`: approximate bootstrap confidence intervals (DiCiccio and Efron 1992)."""

from collections.abc import Callable
from functools import partial
from statistics import NormalDist
from typing import Any

import numpy as np

from pyboot.bootstrap.arguments import levels_of, positions_of
from pyboot.bootstrap.estimate import estimated
from pyboot.bootstrap.influence import by_units, changes, toward
from pyboot.bootstrap.intervals.result import Interval, Intervals
from pyboot.bootstrap.statistics.base import Context, Statistic
from pyboot.checks import Array, warn
from pyboot.display.report import first_few
from pyboot.engine import Engine

# In frequencies. R's step is ten times smaller, and loses digits of the second differences.
_STEP = 0.01

# How far the statistic moves when the units' frequencies differ from 1 by each row of an array.
_Response = Callable[[Array], Array]


def abc_ci(
    data: Any,
    statistic: Any,
    index: Any = None,
    *,
    conf: Any = 0.95,
    alternative: str = "two-sided",
    strata: Any = None,
    cluster: Any = None,
    family: Any = None,
    **kwargs: Any,
) -> Intervals:
    """Approximate BCa intervals by differentiation, without drawing any resamples.

    Parameters
    ----------
    data : array, Series or data frame
    statistic : callable, str or fitted model
        A function of the data and weights that add up to 1 in each stratum, an expression
        without quantiles, a formula or a fit.
    index, conf, alternative
        As for `boot_ci`.
    strata, cluster, family, **kwargs
        As for `boot`.

    Returns
    -------
    Intervals

    Examples
    --------
    >>> from pyboot.datasets import load
    >>> abc_ci(load("bigcity"), "sum(x) / sum(u)").abc.round(3)
    array([1.183, 1.321])
    """
    levels = levels_of(conf, alternative)
    compiled, context = estimated(abc_ci, data, statistic, kwargs, None, strata, cluster, family)
    if not compiled.is_smooth:
        raise ValueError(
            "abc_ci needs a statistic that is smooth in its weights: a function of the data and "
            "weights, a formula, or an expression without quantiles. Use boot_ci."
        )
    terms, rows = positions_of("index", index, compiled.names), []
    respond = partial(_respond, compiled, context)
    derivatives = by_units(partial(_derivatives, respond, context), compiled, context, Engine())
    for j in terms:
        t0, reach = float(compiled.t0[j]), _reach(respond, j, *derivatives[:, :, j].T)
        for level, *tails in levels:
            lower, upper = (t0 + reach(tail) for tail in tails)
            rows.append(Interval(compiled.names[j], "abc", level, t0, lower, upper))
    notes = (*compiled.notes, *_failures(rows))
    warn(notes)
    about = f"{compiled.description}\nData: {context.units}"
    return Intervals("APPROXIMATE BOOTSTRAP CONFIDENCE INTERVALS", about, tuple(rows), notes)


def _respond(statistic: Statistic, context: Context, shifts: Array) -> Array:
    return changes(statistic, context.units.weights(1 + shifts), context)


def _derivatives(respond: _Response, context: Context, chosen: Array) -> Array:
    """The first and second derivatives in each chosen unit's frequency, within its stratum."""
    shifts = _STEP * toward(context.units, chosen) / context.units.stratum_sizes[chosen, None]
    up, down = respond(shifts), respond(-shifts)
    with np.errstate(invalid="ignore"):
        return np.stack([(up - down) / (2 * _STEP), (up + down) / _STEP**2], axis=1)


def _reach(
    respond: _Response, term: int, slopes: Array, curvatures: Array
) -> Callable[[float], float]:
    """From a tail level, the way from the estimate to its limit (Davison and Hinkley, 5.4)."""
    sigma = float(np.sqrt(slopes @ slopes))
    if not 0 < sigma < np.inf:
        return partial(_or_open, lambda _: np.nan if sigma else 0.0)
    direction = slopes / sigma
    up, down = respond(_STEP * np.array([direction, -direction]))[:, term]
    a, b, c = (direction**3).sum() / 6, curvatures.sum() / 2, (up + down) / (2 * sigma * _STEP**2)

    def reach(tail: float) -> float:
        z = a + c - b / sigma + NormalDist().inv_cdf(tail)
        return float(respond(z / (1 - a * z) ** 2 * direction[None])[0, term])

    return partial(_or_open, reach)


def _or_open(reach: Callable[[float], float], tail: float) -> float:
    return reach(tail) if 0 < tail < 1 else np.inf if tail else -np.inf


def _failures(rows: list[Interval]) -> list[str]:
    lost = [row.term for row in rows if not row.lower <= row.upper]
    note = f"The approximation fails for {first_few(dict.fromkeys(lost))}. Use boot_ci."
    return [note] if lost else []
