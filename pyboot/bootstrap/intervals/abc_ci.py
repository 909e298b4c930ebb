"""`abc_ci`: approximate bootstrap confidence intervals (DiCiccio and Efron 1992)."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy  # which loads each of its modules on first use

from pyboot.bootstrap.arguments import levels_of, positions_of
from pyboot.bootstrap.influence import (
    ACCURACY,
    UNSTABLE,
    derivatives,
    is_constant,
    moves_along,
    statistic_on,
)
from pyboot.bootstrap.intervals.boot_ci import Interval, Intervals
from pyboot.bootstrap.statistics.base import Context, Statistic
from pyboot.bootstrap.units import Units
from pyboot.checks import Array, warn
from pyboot.display import first_few
from pyboot.engine import Engine
from pyboot.random import resolve

# Along a path, no frequency moves further than this, so that all weights stay positive.
_SPAN = 0.75
# Over that span a smooth statistic is a polynomial of this degree. The spare points test that.
_DEGREE, _POINTS = 12, 41
# In standard errors, how far a point may lie from the polynomial.
_ROUGHNESS = 0.002
# A trimmed mean is smooth on its steepest path, so this many others are tried too.
_OTHER_PATHS = 4
_DISTANCES = _SPAN * np.polynomial.chebyshev.chebpts2(_POINTS)

_NEEDS_WEIGHTS = (
    "abc_ci needs a smooth function of the data and weights, such as lambda d, w: (d.x * w).sum(). "
    "This one takes no weights, or is not smooth in them. Rewrite it, or use boot_ci."
)
_NEEDS_SMOOTHNESS = (
    "abc_ci needs a statistic that is smooth in the rows' weights, and this expression is not "
    "smooth. Quantiles, extremes, trimmed means and rounding are the usual causes. Use boot_ci."
)

# Maps a tail probability to the confidence limit there, less the estimate.
_Limit = Callable[[float], float]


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
        A function of the data and weights that add up to 1 in each stratum, as for `boot` with
        ``stype="w"``, not of positions. Or an expression without quantiles, a formula or a fit.
    index, conf, alternative
        As for `boot_ci`.
    strata, cluster, family, **kwargs
        As for `boot`.

    Returns
    -------
    Intervals

    Raises
    ------
    ValueError
        If the statistic is not smooth in its weights, or rounding would decide the limits.

    Examples
    --------
    >>> from pyboot.datasets import load
    >>> abc_ci(load("bigcity"), "sum(x) / sum(u)").abc.round(3)
    array([1.183, 1.321])
    """
    levels = levels_of(conf, alternative)
    on_data, context = statistic_on(
        abc_ci, data, statistic, kwargs, _stype, strata, cluster, family
    )
    if not on_data.is_smooth:
        raise ValueError(_NEEDS_WEIGHTS if callable(statistic) else _NEEDS_SMOOTHNESS)
    terms, rows = positions_of("index", index, on_data.names), []
    varying = [j for j in np.flatnonzero(~is_constant(on_data, context)).tolist() if j in terms]
    found, errors = derivatives(on_data, context, Engine(), np.array(varying, int), order=2)
    if (errors > ACCURACY).any():
        raise _unstable(on_data, varying[errors.argmax()])
    limits = _limits(on_data, context, varying, found) if varying else {}
    for j in terms:
        t0 = float(on_data.t0[j])
        limit = limits.get(j, lambda _: 0.0) if np.isfinite(t0) else lambda _: np.nan
        for level, *tails in levels:
            lower, upper = (t0 + _or_open(limit, tail) for tail in tails)
            rows.append(Interval(on_data.names[j], "abc", level, t0, lower, upper))
    notes = (*on_data.notes, *_failures(rows))
    warn(notes)
    about = f"{on_data.description}\nData: {context.units}"
    return Intervals("APPROXIMATE BOOTSTRAP CONFIDENCE INTERVALS", about, tuple(rows), notes)


def _stype(possible: list[str]) -> str:
    """A function gets weights, unless it treats its second argument as positions alone.

    pandas would then round the weights down to position 0, and give an interval of no width.
    """
    return "i" if possible == ["i"] else "w"


def _unstable(statistic: Statistic, term: int) -> ValueError:
    return ValueError(
        f"abc_ci finds no stable derivatives of {statistic.names[term]}: {UNSTABLE}. Use boot_ci."
    )


def _limits(
    statistic: Statistic, context: Context, terms: list[int], found: Array
) -> dict[int, _Limit]:
    """The limits of some terms, from the derivatives `found`. They share the other paths."""
    moves, others, limits = partial(moves_along, statistic, context), [], {}
    with Engine().bar(_OTHER_PATHS + len(terms)) as bar:
        for path in _other_paths(context.units):
            others.append((path, moves(path, _DISTANCES)))
            bar.advance(1)
        for k, term in enumerate(terms):
            limits[term] = _limit(statistic, context, term, found[..., k], others)
            bar.advance(1)
    return limits


def _limit(
    statistic: Statistic,
    context: Context,
    term: int,
    found: Array,
    others: list[tuple[Array, Array]],
) -> _Limit:
    """The ABC limits of one term (Davison and Hinkley, section 5.4).

    `others` has the other paths, each with the moves along it.
    """
    slopes, curvatures = found
    sigma = float(np.hypot.reduce(slopes))
    direction = slopes / sigma
    steepest = partial(moves_along, statistic, context, direction)
    paths = [(direction, steepest(_DISTANCES)), *others]
    curves = [_smooth_curve(moves[:, term] / sigma, path @ direction) for path, moves in paths]
    if any(curve is None for curve in curves):
        raise _unstable(statistic, term)
    # The acceleration, the bias, and the curvature along the steepest path.
    a, b, c = (direction**3).sum() / 6, curvatures.sum() / 2, curves[0].deriv(2)(0) / 2

    def limit(tail: float) -> float:
        z = a + c - b / sigma + scipy.special.ndtri(tail)
        return float(steepest(np.array([z / (1 - a * z) ** 2]))[0, term])

    return limit


def _other_paths(units: Units) -> Array:
    """Fixed directions that move every frequency by up to 1, and keep each stratum's total."""
    paths = resolve(0).uniforms(_OTHER_PATHS * units.size).reshape(_OTHER_PATHS, -1)
    paths = units.stratum_groups.centred(paths)
    return paths / abs(paths).max(axis=1, keepdims=True)


def _smooth_curve(moves: Array, slope: float) -> Any:
    """The statistic along a path, as a polynomial in standard errors. None if it is not smooth.

    A statistic that jumps can have good derivatives between its jumps. It then strays from any
    polynomial, or climbs at another `slope` than they predict.
    """
    if not np.isfinite(moves).all():
        return None
    curve = np.polynomial.Chebyshev.fit(_DISTANCES, moves, _DEGREE)
    is_close = abs(curve(_DISTANCES) - moves).max() <= _ROUGHNESS
    return curve if is_close and abs(curve.deriv()(0) - slope) <= ACCURACY else None


def _or_open(limit: _Limit, tail: float) -> float:
    if 0 < tail < 1:
        return limit(tail)
    return np.inf if tail else -np.inf


def _failures(rows: list[Interval]) -> list[str]:
    lost = [row.term for row in rows if not row.lower <= row.upper]
    note = f"The approximation fails for {first_few(dict.fromkeys(lost))}. Use boot_ci."
    return [note] if lost else []
