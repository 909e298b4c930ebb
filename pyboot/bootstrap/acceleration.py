"""BCa's acceleration, from whichever influence values suit the result."""

from functools import partial

import numpy as np

from pyboot.bootstrap import influence
from pyboot.bootstrap.result import Bootstrap
from pyboot.bootstrap.units import Units
from pyboot.checks import Array
from pyboot.random import NumpySource

METHODS = {
    "jack": "the jackknife",
    "inf": "the infinitesimal jackknife",
    "pos": "the positive jackknife",
    "reg": "regression on the frequencies",
}


def influence_values(b: Bootstrap, method: str) -> Array:
    """A row for each unit and a column for each term."""
    b.require_resamples("Influence values")
    if method != "reg":
        return influence.PERTURBATIONS[method](b.statistic, b.context(), b.engine)
    if b.units.size > b.R:
        raise ValueError(
            f"The regression needs R of at least {b.units.size:,}, the number of "
            f"units, not {b.R:,}."
        )
    return influence.regression(b.frequencies, b.t, b.units)


def usual_method(b: Bootstrap) -> str:
    """R's choice, but for its regression where that is mostly noise."""
    if b.statistic.stype == "w":
        return "inf"
    finite = np.isfinite(b.t[:, np.isfinite(b.t0)]).sum(axis=0).min(initial=b.R)
    return "reg" if b.is_replayable and finite >= 1.5 * b.units.size else "jack"


def accelerations(b: Bootstrap, method: str) -> tuple[Array, str]:
    """Each term's acceleration, and how it was found."""
    units, n = b.units, b.units.size
    if method == "auto" and _follows_r(b):
        method = usual_method(b)
    if method not in ("auto", "jack"):
        return from_influence(b, influence_values(b, method)), METHODS[method]
    how, is_closed = METHODS["jack"], b.statistic.has_closed_jackknife and units.clusters is None
    if method == "auto" and not is_closed and n > max(4 * b.R, 2000):
        units = _grouped(units, max(b.R // 2, 250))
        how += f" of {units.size:,} groups"
    reduce = partial(_power_sums, _shares(b, units))
    return _skewness(
        influence.jackknife(b.statistic, b.context(units), b.engine, reduce).sum(axis=0)
    ), how


def from_influence(b: Bootstrap, values: Array) -> Array:
    return _skewness(_power_sums(_shares(b, b.units), np.arange(len(values)), values)[0])


def _follows_r(b: Bootstrap) -> bool:
    return b.seed is None and b.units.clusters is None


def _shares(b: Bootstrap, units: Units) -> Array:
    """What scales each unit's influence. R leaves out the strata's sizes."""
    return np.ones(units.size) if _follows_r(b) else 1 / units.stratum_sizes


def _power_sums(shares: Array, units: Array, values: Array) -> Array:
    scaled = np.where(np.isfinite(values), values, 0) * shares[units, None]
    squares = scaled * scaled
    return np.array([[squares.sum(axis=0), (squares * scaled).sum(axis=0)]])


def _skewness(sums: Array) -> Array:
    """Davison and Hinkley, eq. 5.23. Without influence there is no acceleration."""
    squares, cubes = sums
    return np.divide(cubes, 6 * squares**1.5, out=np.zeros(len(cubes)), where=squares > 0)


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
