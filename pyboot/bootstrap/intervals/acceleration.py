"""BCa's acceleration: a sixth of the skewness of the influence values (Efron 1987).

The jackknife of n units and k terms has n x k values. Only their moments are kept, a block at a
time, so that they never need to fit in memory.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pyboot.bootstrap import influence
from pyboot.bootstrap.intervals.terms import Term
from pyboot.bootstrap.replicates import Replicates
from pyboot.bootstrap.units import Units
from pyboot.checks import Array
from pyboot.random import resolve

# By default, groups of units are deleted where single ones would cost this many bootstraps,
_MOST_BOOTSTRAPS = 4
# unless there are so few that the cost does not matter.
_ALWAYS_AFFORDABLE = 2000
# There are R / 2 groups, but enough for a steady skewness: this many in all, and in each stratum.
_FEWEST_GROUPS, _FEWEST_IN_STRATUM = 250, 10
# Strata are combined if that would otherwise make this many times too many groups.
_MOST_EXCESS = 1.5


class Acceleration(NamedTuple):
    """`missing` counts the influence values that were not finite, and `source` names their kind."""

    value: float
    missing: int
    source: str


def acceleration_of(b: Replicates, term: Term, method: str, L: Any) -> Acceleration:
    """From the caller's `L`, or else from the influence values that `method` finds."""
    as_in_r = b.run.source.follows_r and b.units.clusters is None
    uses_r_default = as_in_r and method == "auto"
    if L is None and uses_r_default and term.position == 0:
        L = b.scheme.known_influence
    if L is not None:
        given = influence.given_influence(L, b.units)
        return from_values(given[:, None], b.units, as_in_r, "L")[0]
    if term.position is None:
        values = influence.of_result(b, "reg", term.t)
        return from_values(values, b.units, as_in_r, influence.METHODS["reg"])[0]
    if uses_r_default:
        method = influence.usual_method(b, term.t)
    return b.run.remembered(method, lambda: _of_all_terms(b, method, as_in_r))[term.position]


def from_values(values: Array, units: Units, as_in_r: bool, source: str) -> list[Acceleration]:
    """For each column of influence values."""
    moments = _block_moments(units, _magnitudes(values), np.arange(len(values)), values)
    return _from_moments(moments, units, as_in_r, source)


def _of_all_terms(b: Replicates, method: str, as_in_r: bool) -> list[Acceleration]:
    units, source = b.units, influence.METHODS["jack" if method == "auto" else method]
    if method not in ("auto", "jack"):
        return from_values(influence.of_result(b, method), units, as_in_r, source)
    is_large = units.size > max(_MOST_BOOTSTRAPS * b.R, _ALWAYS_AFFORDABLE)
    if method == "auto" and is_large and not influence.has_closed_jackknife(b.statistic, units):
        units = _grouped(units, max(b.R // 2, _FEWEST_GROUPS))
        source += f" of {units.size:,} groups"
    reduce = partial(_block_moments, units, _magnitudes(b.t))
    moments = influence.jackknife(b.statistic, b.run.context(), b.run.engine, reduce, units)
    return _from_moments(moments, units, as_in_r, source)


def _grouped(units: Units, count: int) -> Units:
    """The units dealt at random into about `count` groups (Efron and Narasimhan 2020)."""
    sizes = units.stratum_groups.sizes
    order = np.lexsort([resolve(0).uniforms(units.size), units.stratum_codes])
    counts = np.minimum(np.maximum(count * sizes // units.size, _FEWEST_IN_STRATUM), sizes)
    if counts.sum() > _MOST_EXCESS * count:
        order, sizes, counts = _combined_strata(order, sizes, count)
    groups = np.empty(units.size, dtype=np.intp)
    groups[order] = _dealt(sizes, counts)
    strata = None if units.strata is None else np.arange(len(sizes)).repeat(counts)
    return Units(units.rows, strata, groups if units.clusters is None else groups[units.clusters])


def _dealt(sizes: Array, counts: Array) -> Array:
    """Each item's group, when successive runs of `sizes` items are dealt into `counts` groups."""
    rank = np.arange(sizes.sum()) - (sizes.cumsum() - sizes).repeat(sizes)
    return (counts.cumsum() - counts).repeat(sizes) + rank % counts.repeat(sizes)


def _combined_strata(order: Array, sizes: Array, count: int) -> tuple[Array, Array, Array]:
    """Fewer strata: the units' order, and each one's numbers of units and of groups.

    Large strata are cut into cells, and cells of one size are combined (Lu, Brick and Sitter 2006).
    Each group then has one unit of each cell, so centring removes what lies between the strata.
    """
    cells = _dealt(sizes, np.maximum(sizes // _FEWEST_IN_STRATUM, 1))
    lengths = np.bincount(cells)
    order = order[np.lexsort([cells, lengths[cells]])]
    lengths, alike = np.unique(lengths, return_counts=True)
    # Units that are alone are never deleted, and so take no share of the groups.
    varied = max((lengths * alike)[lengths > 1].sum(), 1)
    combined = np.clip(count * alike // varied, 1, alike)
    counts = lengths.repeat(combined)
    return order, counts * np.bincount(_dealt(alike, combined)), counts


def _from_moments(moments: Array, units: Units, as_in_r: bool, source: str) -> list[Acceleration]:
    """The sum of the cubes over six times that of the squares to the power 1.5.

    R takes the values as they come. Otherwise they are centred within their strata, which the
    jackknife of a total needs, and divided by the strata's sizes, as the variance is.
    """
    _, count, mean, squares, cubes = _pooled(*moments.swapaxes(0, 1)).swapaxes(0, 1)
    if as_in_r:
        squares, cubes = squares + count * mean**2, cubes + 3 * mean * squares + count * mean**3
    else:
        sizes = np.bincount(units.stratum_codes)[:, None].astype(float)
        squares, cubes = squares / sizes**2, cubes / sizes**3
    spread, skew = 6 * squares.sum(axis=0) ** 1.5, cubes.sum(axis=0)
    values = np.divide(skew, spread, out=np.zeros(len(skew)), where=spread > 0)
    missing = units.size - count.sum(axis=0)
    return [Acceleration(float(a), int(n), source) for a, n in zip(values, missing, strict=True)]


def _magnitudes(values: Array) -> Array:
    """For each column, a divisor after which cubes neither overflow nor vanish."""
    largest = abs(values).max(axis=0, where=np.isfinite(values), initial=0)
    return np.where(largest > 0, largest, 1)


def _block_moments(units: Units, magnitudes: Array, chosen: Array, values: Array) -> Array:
    """The moments, by stratum, of the finite values of the `chosen` units."""
    finite = np.isfinite(values)
    strata, zero = units.stratum_codes[chosen, None], np.zeros((1, 1))
    return _pooled(strata, finite * 1.0, np.where(finite, values / magnitudes, 0), zero, zero)


def _pooled(strata: Array, count: Array, mean: Array, squares: Array, cubes: Array) -> Array:
    """Pool the moments of the parts of each stratum, into an array of strata x 5 x terms.

    Each argument has a row for each part, and they are the five in that order. A part's sums of
    squares and cubes are about its own mean.
    """
    found, codes = np.unique(strata[:, 0], return_inverse=True)
    add = partial(_sums_by, codes)
    total = add(count)
    centre = add(count * mean) / np.maximum(total, 1)
    shift = mean - centre[codes]
    between = count * shift * shift
    sums = add(squares + between), add(cubes + shift * (3 * squares + between))
    return np.stack(np.broadcast_arrays(found[:, None], total, centre, *sums), axis=1)


def _sums_by(codes: Array, values: Array) -> Array:
    if not codes.any():
        return values.sum(axis=0, keepdims=True)
    k = values.shape[1]
    return np.bincount((codes[:, None] * k + np.arange(k)).ravel(), values.ravel()).reshape(-1, k)
