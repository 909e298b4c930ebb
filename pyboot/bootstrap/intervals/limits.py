"""Confidence limits (Davison and Hinkley, chapter 5). Each method maps a tail level to a limit.

An interval is the limits at two levels, and a p-value is the level at which a limit meets the null.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Any

import numpy as np

from pyboot.checks import Array

_NORMAL = NormalDist()
_z, _phi = _NORMAL.inv_cdf, _NORMAL.pdf

# A rank this near to a whole number misses it by the rounding of the level alone.
WHOLE = 1e-9
# Two replicates tie if they differ by this many units in the last place, as sums in another order
# do, plus this share of the replicates' spread, which allows for a statistic that cancels.
_TIED_ULPS, _TIED_SHARE = 8, 1e-9

# The p-values against the alternatives "less" and "greater".
Tails = tuple[float, float]


def _cdf(z: float) -> float:
    return math.erfc(-z / math.sqrt(2)) / 2


def quantile(ordered: Array, level: float) -> float:
    """The value at rank (R + 1) level, interpolated on the normal scale (eq. 5.8)."""
    R = len(ordered)
    if not R or math.isnan(level):
        return np.nan
    rank = min(max((R + 1) * level, 1), R)
    if abs(rank - round(rank)) < WHOLE:
        return float(ordered[round(rank) - 1])
    k = int(rank)
    low, high = float(ordered[k - 1]), float(ordered[k])
    if math.isinf(low) or math.isinf(high):
        return low if math.isinf(low) else high
    share = (_z(level) - _z(k / (R + 1))) / (_z((k + 1) / (R + 1)) - _z(k / (R + 1)))
    return low + share * (high - low)


def rounding(t: Array, centre: float) -> float:
    """How far from `centre` one of the replicates `t` can lie by rounding alone."""
    distances = abs(t[np.isfinite(t)] - centre)
    if not math.isfinite(centre) or not len(distances):
        return 0.0
    k = 3 * (len(distances) - 1) // 4
    return float(_TIED_ULPS * np.spacing(abs(centre)) + _TIED_SHARE * np.partition(distances, k)[k])


def split_at(ordered: Array, t0: float) -> tuple[int, int]:
    """How many replicates are below `t0`, and how many differ from it by rounding alone."""
    tolerance = rounding(ordered, t0)
    below = int(ordered.searchsorted(t0 - tolerance, "left"))
    return below, int(ordered.searchsorted(t0 + tolerance, "right")) - below


def last_true(holds: Callable[[float], bool], low: float = 0.0, high: float = 1.0) -> float:
    """By bisection, to a float's precision, the point up to which a condition holds."""
    for _ in range(np.finfo(float).nmant):
        middle = (low + high) / 2
        low, high = (middle, high) if holds(middle) else (low, middle)
    return high


class Method:
    """A way to make limits, here none. No tail smaller than `resolution` can be told from it."""

    @property
    def resolution(self) -> float:
        return 0.0

    def limit(self, level: float) -> float:
        return np.nan

    def mc_error(self, level: float) -> float:
        """The standard deviation of the limit between runs of independent replicates."""
        return np.nan

    def shortfall(self, level: float) -> str:
        """What to tell the user if the level asks for more replicates than there are."""
        return ""


@dataclass(frozen=True)
class Normal(Method):
    """`given_sd`, if any, replaces the standard deviation of the replicates."""

    t0: float
    t: Array
    given_sd: float | None = None

    @cached_property
    def _moments(self) -> tuple[float, float]:
        if len(self.t) < 2 or np.isinf(self.t).any():
            return np.nan, np.nan
        changes = self.t - self.t[0]
        sd = changes.std(ddof=1) if self.given_sd is None else self.given_sd
        return float(self.t[0] - self.t0 + changes.mean()), float(sd)

    def limit(self, level: float) -> float:
        bias, sd = self._moments
        return self.t0 - bias + _z(level) * sd

    def mc_error(self, level: float) -> float:
        bias, sd = self._moments
        if not sd > 0:
            return sd
        d = self.t - self.t0 - bias
        pulls = _z(level) * d * d / (2 * sd) - d if self.given_sd is None else d
        return float(pulls.std()) / math.sqrt(len(d))


@dataclass(frozen=True)
class Percentile(Method):
    """The base of the methods that read their limits off sorted values."""

    ordered: Array

    @property
    def resolution(self) -> float:
        return 1 / (len(self.ordered) + 1)

    def adjusted(self, level: float) -> float:
        """The level of the quantile that gives the limit at `level`."""
        return level

    def from_quantile(self, value: float) -> float:
        return value

    def level_variance(self, adjusted: float) -> float:
        """R times the Monte Carlo variance of the level that the quantile really has."""
        return adjusted * (1 - adjusted)

    def limit(self, level: float) -> float:
        return self._at(self.adjusted(level))

    def _at(self, adjusted: float) -> float:
        return self.from_quantile(quantile(self.ordered, adjusted))

    def mc_error(self, level: float) -> float:
        adjusted = self.adjusted(level)
        if math.isnan(adjusted) or not len(self.ordered) or self._is_beyond(adjusted):
            return np.nan
        error = math.sqrt(self.level_variance(adjusted) / len(self.ordered))
        # Twice the error spans more replicates, so it gives a steadier slope. Quantiles are
        # nearly straight in the normal score, even where the span is cut short by the last rank.
        low = max(adjusted - 2 * error, self.resolution)
        high = min(adjusted + 2 * error, 1 - self.resolution)
        slope = abs(self._at(high) - self._at(low)) / (_z(high) - _z(low))
        return slope * error / _phi(_z(adjusted))

    def shortfall(self, level: float) -> str:
        is_known = len(self.ordered) > 0 and not math.isnan(self.adjusted(level))
        if is_known and (self._is_beyond(level) or self._is_beyond(self.adjusted(level))):
            return "R is too small for the level, so limits rest on the most extreme replicates"
        return ""

    def _is_beyond(self, level: float) -> bool:
        return min(level, 1 - level) <= self.resolution * (1 + WHOLE)


@dataclass(frozen=True)
class Pivotal(Percentile):
    """The basic interval of sorted t - t0, and the studentized one of those over their errors."""

    t0: float
    error: float = 1.0

    def adjusted(self, level: float) -> float:
        return 1 - level

    def from_quantile(self, value: float) -> float:
        return self.t0 - self.error * value


@dataclass(frozen=True)
class BCa(Percentile):
    """`below` is the share of the replicates that is below the estimate.

    BCa is the same on every scale, so as in R its limits are made first and then go through `h`.
    """

    below: float
    acceleration: float
    h: Callable[[float], Any]
    h_reverses: bool

    def adjusted(self, level: float) -> float:
        if not 0 < self.below < 1:
            return np.nan
        shifted = _z(self.below) + (-_z(level) if self.h_reverses else _z(level))
        room = 1 - self.acceleration * shifted
        return _cdf(_z(self.below) + shifted / room) if room > 0 else float(shifted > 0)

    def from_quantile(self, value: float) -> float:
        return float(self.h(value))

    def level_variance(self, adjusted: float) -> float:
        """The bias correction is drawn too, and moves the level twice as fast as itself."""
        p, slope = self.below, 2 * _phi(_z(adjusted)) / _phi(_z(self.below))
        covariance = min(adjusted, p) - adjusted * p
        return adjusted * (1 - adjusted) + slope**2 * p * (1 - p) - 2 * slope * covariance
