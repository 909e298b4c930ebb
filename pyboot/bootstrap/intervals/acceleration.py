"""BCa's acceleration, from whichever influence values suit the result."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pyboot.bootstrap import influence
from pyboot.bootstrap.influence_choice import METHODS, can_regress, influence_values, usual_method
from pyboot.bootstrap.intervals.terms import Term
from pyboot.bootstrap.result import Bootstrap
from pyboot.bootstrap.schemes.antithetic import Antithetic
from pyboot.bootstrap.units import Units
from pyboot.checks import Array, one_of
from pyboot.random import NumpySource


class _Found(NamedTuple):
    """For each term, the acceleration and how many influence values were not finite."""

    values: Array
    missing: Array
    source: str


@dataclass(frozen=True)
class Acceleration:
    """The caller's `influence` and `L`."""

    b: Bootstrap
    influence: str
    L: Any

    def __post_init__(self) -> None:
        one_of("influence", self.influence, ["auto", *METHODS])
        if self.L is not None and self.influence != "auto":
            raise ValueError(
                f"influence={self.influence!r} cannot go with L=, which gives the values."
            )

    def obstacle(self, term: Term) -> str:
        """Why the term can have no BCa interval, if so."""
        scheme = self.b.scheme
        if scheme.no_bca and (self.L is None or scheme.resamples_rows):
            return f"with sim={scheme.sim!r}, {scheme.no_bca}"
        regresses = self.influence == "reg" or (
            self.influence == "auto" and can_regress(self.b, term.t)
        )
        if term.position is None and self.L is None and not regresses:
            return "your own t= needs L=, or R of at least 1.5 n for the regression"
        return ""

    def of(self, term: Term) -> tuple[float, str]:
        """The term's acceleration, and the source of its influence values."""
        b = self.b
        if (given := self._given(term)) is not None:
            found, j = _from_values(b, given[:, None], "L"), 0
        elif term.position is None:
            found, j = _from_values(b, influence_values(b, "reg", term.t), METHODS["reg"]), 0
        else:
            is_usual = self.influence == "auto" and _follows_r(b)
            method = usual_method(b, term.t) if is_usual else self.influence
            found, j = b.remembered(method, lambda: _for_all_terms(b, method)), term.position
        if found.missing[j]:
            term.remark("Influence values that are not finite are left out", int(found.missing[j]))
        return float(found.values[j]), found.source

    def _given(self, term: Term) -> Array | None:
        """`L`; or as in R, that of an antithetic bootstrap, which describes the first term."""
        if self.L is not None:
            return influence.given_influence(self.L, self.b.units)
        inherits = self.influence == "auto" and _follows_r(self.b) and term.position == 0
        scheme = self.b.scheme
        return scheme.influence if inherits and isinstance(scheme, Antithetic) else None


def _follows_r(b: Bootstrap) -> bool:
    return b.seed is None and b.units.clusters is None


def _for_all_terms(b: Bootstrap, method: str) -> _Found:
    if method not in ("auto", "jack"):
        return _from_values(b, influence_values(b, method), METHODS[method])
    units, source = b.units, METHODS["jack"]
    is_dear = not influence.is_closed(b.statistic, units) and units.size > max(4 * b.R, 2000)
    if method == "auto" and is_dear:
        units = _grouped(units, max(b.R // 2, 250))
        source += f" of {units.size:,} groups"
    reduce = partial(_summed, units, _magnitudes(b.t))
    moments = influence.jackknife(b.statistic, b.context(units), b.engine, reduce)
    return _from_moments(b, units, moments, source)


def _from_values(b: Bootstrap, values: Array, source: str) -> _Found:
    moments = _summed(b.units, _magnitudes(values), np.arange(len(values)), values)
    return _from_moments(b, b.units, moments, source)


def _magnitudes(values: Array) -> Array:
    """A unit for each column, in which cubes neither overflow nor vanish."""
    largest = abs(values).max(axis=0, where=np.isfinite(values), initial=0)
    return np.where(largest > 0, largest, 1)


def _from_moments(b: Bootstrap, units: Units, moments: Array, source: str) -> _Found:
    """The sum of the cubes over six times that of the squares to the power 1.5 (Efron 1987).

    R takes the values as they come. Otherwise they are centred within their strata, which the
    jackknife of a total needs, and divided by the strata's sizes, as the variance is.
    """
    _, count, mean, squares, cubes = _pooled(*moments.swapaxes(0, 1)).swapaxes(0, 1)
    if _follows_r(b):
        squares, cubes = squares + count * mean**2, cubes + 3 * mean * squares + count * mean**3
    else:
        sizes = np.bincount(units.stratum_codes)[:, None].astype(float)
        squares, cubes = squares / sizes**2, cubes / sizes**3
    spread, skew = 6 * squares.sum(axis=0) ** 1.5, cubes.sum(axis=0)
    values = np.divide(skew, spread, out=np.zeros(len(skew)), where=spread > 0)
    return _Found(values, units.size - count.sum(axis=0), source)


def _summed(units: Units, magnitudes: Array, chosen: Array, values: Array) -> Array:
    """The moments of some units' finite values, so that all n x k of them are never held."""
    finite = np.isfinite(values)
    strata, nothing = units.stratum_codes[chosen, None], np.zeros((1, 1))
    return _pooled(strata, finite * 1.0, np.where(finite, values / magnitudes, 0), nothing, nothing)


def _pooled(strata: Array, count: Array, mean: Array, squares: Array, cubes: Array) -> Array:
    """Join the parts of each stratum. A part's sums of squares and cubes are about its mean."""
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


def _grouped(units: Units, count: int) -> Units:
    """The units dealt at random into about `count` groups (Efron and Narasimhan 2020)."""
    _, starts, sizes = units.stratum_layout
    order = np.lexsort([NumpySource(0).uniforms(units.size), units.stratum_codes])
    counts = np.minimum(np.maximum(count * sizes // units.size, 10), sizes)
    rank = np.arange(units.size) - starts.repeat(sizes)
    groups = np.empty(units.size, dtype=np.intp)
    groups[order] = (counts.cumsum() - counts).repeat(sizes) + rank % counts.repeat(sizes)
    strata = None if units.strata is None else np.arange(len(sizes)).repeat(counts)
    return Units(units.rows, strata, groups if units.clusters is None else groups[units.clusters])
