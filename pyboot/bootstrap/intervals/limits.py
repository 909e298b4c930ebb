"""The formulas of confidence limits (Davison and Hinkley, chapter 5), on plain numbers.

Each kind of interval is a `Limits`, which maps a level to a limit. A 95% interval is the limits at
0.025 and 0.975, and a p-value is the level at which a limit meets the null.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy  # which loads each of its modules on first use

from pyboot.checks import Array

# A rank this near to a whole number misses it by the rounding of the level alone.
RANK_ROUNDING = 1e-9
# Two replicates tie if they differ by this many units in the last place, as sums in another order
# do, plus this share of the replicates' spread, which allows for a statistic that cancels.
_TIED_ULPS, _TIED_SHARE = 8, 1e-9
# The quantiles of t and of the normal are both 0 at one half, so their ratio is taken here.
_NEAR_HALF = 0.499
# The finest relative tolerance that SciPy's bisection takes.
_FULL_PRECISION = 4 * float(np.finfo(float).eps)


class Limits:
    """One term's confidence limits of one kind. This base class has none: they are all NaN."""

    @property
    def resolution(self) -> float:
        """The smallest tail probability that the replicates can tell from 0."""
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
class Normal(Limits):
    """The estimate less its bias, plus a normal quantile times the replicates' sd or `given_sd`."""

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
        # The delta method: each replicate moves the limit through the bias, and through the sd.
        d = self.t - self.t0 - bias
        influence = _z(level) * d * d / (2 * sd) - d if self.given_sd is None else d
        return float(influence.std()) / math.sqrt(len(d))


@dataclass(frozen=True)
class Percentile(Limits):
    """Quantiles of the sorted replicates. A subclass adjusts the level, or maps the quantile."""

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
        return min(level, 1 - level) <= self.resolution * (1 + RANK_ROUNDING)


class SampleSize(NamedTuple):
    """The degrees of freedom of the replicates' variance, and its `share` of an unbiased one."""

    degrees_of_freedom: float
    share: float

    @classmethod
    def if_positive(cls, degrees_of_freedom: float, share: float) -> "SampleSize | None":
        return cls(float(degrees_of_freedom), float(share)) if degrees_of_freedom > 0 else None


@dataclass(frozen=True)
class Expanded(Percentile):
    """Percentile limits at the levels that give a normal mean its t interval (Hesterberg 2015)."""

    size: SampleSize

    def adjusted(self, level: float) -> float:
        t = scipy.special.stdtrit(self.size.degrees_of_freedom, level)
        return float(scipy.special.ndtr(t / math.sqrt(self.size.share)))


@dataclass(frozen=True)
class Pivotal(Percentile):
    """Basic limits from the sorted t - t0, or studentized ones from the sorted (t - t0) / se."""

    t0: float
    se: float = 1.0

    def adjusted(self, level: float) -> float:
        return 1 - level

    def from_quantile(self, value: float) -> float:
        return self.t0 - self.se * value


@dataclass(frozen=True)
class BCa(Percentile):
    """Bias-corrected and accelerated limits. `below` is the share of replicates below the estimate.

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
        divisor = 1 - self.acceleration * shifted
        if not divisor > 0:  # past its pole the formula turns round, so stay at the last replicate
            return float(shifted > 0)
        return float(scipy.special.ndtr(_z(self.below) + shifted / divisor))

    def from_quantile(self, value: float) -> float:
        return float(self.h(value))

    def level_variance(self, adjusted: float) -> float:
        """The bias correction has Monte Carlo error too, and it enters the level twice."""
        p, slope = self.below, 2 * _phi(_z(adjusted)) / _phi(_z(self.below))
        covariance = min(adjusted, p) - adjusted * p
        return adjusted * (1 - adjusted) + slope**2 * p * (1 - p) - 2 * slope * covariance


@dataclass(frozen=True)
class _Widened(Limits):
    narrow: Limits
    estimate: float
    degrees_of_freedom: float

    def _factor(self, level: float) -> float:
        tail = min(level, 1 - level, _NEAR_HALF)
        return float(scipy.special.stdtrit(self.degrees_of_freedom, tail)) / _z(tail)

    @property
    def resolution(self) -> float:
        return self.narrow.resolution

    def limit(self, level: float) -> float:
        limit = self.narrow.limit(level)
        if math.isinf(limit):
            return limit
        return self.estimate + self._factor(level) * (limit - self.estimate)

    def mc_error(self, level: float) -> float:
        return self._factor(level) * self.narrow.mc_error(level)

    def shortfall(self, level: float) -> str:
        return self.narrow.shortfall(level)


def widened(limits: Limits, estimate: float, degrees_of_freedom: float) -> Limits:
    """The limits, stretched about the estimate by the ratio of t's quantile to the normal's.

    The bootstrap takes the replicates' spread as known, even if it has few degrees of freedom.
    """
    if math.isinf(degrees_of_freedom):
        return limits
    return _Widened(limits, estimate, degrees_of_freedom)


def quantile(ordered: Array, level: float) -> float:
    """The value at rank (R + 1) level, interpolated on the normal scale (eq. 5.8)."""
    R = len(ordered)
    if not R or math.isnan(level):
        return np.nan
    rank = min(max((R + 1) * level, 1), R)
    if abs(rank - round(rank)) < RANK_ROUNDING:
        return float(ordered[round(rank) - 1])
    k = int(rank)
    low, high = float(ordered[k - 1]), float(ordered[k])
    if math.isinf(low) or math.isinf(high):
        return low if math.isinf(low) else high
    share = (_z(level) - _z(k / (R + 1))) / (_z((k + 1) / (R + 1)) - _z(k / (R + 1)))
    return low + share * (high - low)


def tie_tolerance(t: Array, centre: float) -> float:
    """How far from `centre` one of the replicates `t` can lie by rounding alone."""
    distances = abs(t[np.isfinite(t)] - centre)
    if not math.isfinite(centre) or not len(distances):
        return 0.0
    k = 3 * (len(distances) - 1) // 4
    upper_quartile = np.partition(distances, k)[k]
    return float(_TIED_ULPS * np.spacing(abs(centre)) + _TIED_SHARE * upper_quartile)


def split_at(ordered: Array, t0: float) -> tuple[int, int]:
    """How many replicates are below `t0`, and how many differ from it by rounding alone."""
    tolerance = tie_tolerance(ordered, t0)
    below = int(ordered.searchsorted(t0 - tolerance, "left"))
    return below, int(ordered.searchsorted(t0 + tolerance, "right")) - below


def last_true(holds: Callable[[float], bool], low: float = 0.0, high: float = 1.0) -> float:
    """The point up to which a condition holds. It is not tried at `low` or `high` themselves."""

    def side(x: float) -> int:
        return 1 if x <= low or (x < high and holds(x)) else -1

    precision = _FULL_PRECISION * high
    point = float(scipy.optimize.bisect(side, low, high, xtol=precision, rtol=_FULL_PRECISION))
    return high if high - point <= 2 * precision else point


def _z(level: float) -> float:
    return float(scipy.special.ndtri(level))


def _phi(z: float) -> float:
    return math.exp(-z * z / 2) / math.sqrt(2 * math.pi)
