"""`abc_ci`: approximate bootstrap confidence intervals (DiCiccio and Efron 1992)."""

from functools import partial
from statistics import NormalDist
from typing import Any

import numpy as np

from pyboot.bootstrap.boot_ci import tails
from pyboot.bootstrap.influence import toward, weighted_block_size
from pyboot.bootstrap.intervals import Interval, Intervals
from pyboot.bootstrap.request import listed
from pyboot.bootstrap.standalone import standalone
from pyboot.bootstrap.statistics.base import Context, Statistic
from pyboot.checks import Array, position_of, warn
from pyboot.engine import Engine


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
    array([1.178, 1.321])
    """
    levels = [tails(level, alternative) for level in listed(conf)]
    compiled, context = standalone(abc_ci, data, statistic, kwargs, None, strata, cluster, family)
    if not compiled.is_smooth:
        raise ValueError(
            "abc_ci needs a statistic that is smooth in its weights: a function of the data and "
            "weights, a formula, or an expression without quantiles. Use boot_ci."
        )
    names = compiled.names
    terms = (
        range(len(names))
        if index is None
        else [position_of("index", i, names) for i in listed(index)]
    )
    slopes, curvatures = _derivatives(compiled, context)
    rows = []
    for j in terms:
        limit = partial(_limit, compiled, context, j, slopes[:, j], curvatures[:, j].sum())
        rows += [
            Interval(names[j], "abc", level, compiled.t0[j], limit(low), limit(high))
            for level, low, high in levels
        ]
    lost = ", ".join(
        dict.fromkeys(row.term for row in rows if np.isnan([row.lower, row.upper]).any())
    )
    notes = [
        f"The statistic has no value at the weights of a limit for {lost}. Use boot_ci."
    ] * bool(lost)
    warn(notes)
    about = f"{compiled.description}\nData: {context.units}"
    return Intervals(
        "APPROXIMATE BOOTSTRAP CONFIDENCE INTERVALS", about, tuple(rows), (*compiled.notes, *notes)
    )


def _at(statistic: Statistic, context: Context, changes: Array) -> Array:
    """The statistic where the units' frequencies differ from 1 by each row of `changes`."""
    return statistic.on_weights(context.units.weights(1 + changes), context).t


def _derivatives(statistic: Statistic, context: Context) -> tuple[Array, Array]:
    """The first and second derivatives in each unit's frequency, within its stratum."""
    n = context.units.size
    size = weighted_block_size(statistic, context)
    blocks = (np.arange(start, min(start + size, n)) for start in range(0, n, size))
    run = Engine().run if statistic.is_batched else Engine().serial
    both = np.concatenate(run(partial(_differences, statistic, context), blocks, n), axis=1)
    return both[0], both[1]


_STEP = 0.01


def _differences(statistic: Statistic, context: Context, chosen: Array) -> Array:
    change = _STEP * toward(context.units, chosen) / context.units.stratum_sizes[chosen, None]
    up, down = (_at(statistic, context, sign * change) - statistic.t0 for sign in (1, -1))
    return np.array([(up - down) / (2 * _STEP), (up + down) / _STEP**2])


def _limit(
    statistic: Statistic, context: Context, term: int, slopes: Array, curvature: float, level: float
) -> float:
    """Davison and Hinkley, section 5.4.2."""
    t0, sigma = statistic.t0[term], np.sqrt(slopes @ slopes)
    if not 0 < level < 1:
        return np.inf if level else -np.inf
    if not sigma > 0:
        return t0 + sigma
    direction = slopes / sigma
    up, down = _at(statistic, context, _STEP * np.array([direction, -direction]))[:, term] - t0
    a, b, c = (direction**3).sum() / 6, curvature / 2, (up + down) / (2 * sigma * _STEP**2)
    z = a + c - b / sigma + NormalDist().inv_cdf(level)
    return float(_at(statistic, context, z / (1 - a * z) ** 2 * direction[None])[0, term])
