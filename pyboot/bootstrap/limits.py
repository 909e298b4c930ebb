"""Confidence limits (Davison and Hinkley, chapter 5). Each method maps a tail level to a limit.

An interval is the limits at two levels, and a p-value is the level at which a limit meets the null.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np

from pyboot.checks import Array

_NORMAL = NormalDist()
_z, _phi = _NORMAL.inv_cdf, _NORMAL.pdf


def _cdf(z: float) -> float:
    return math.erfc(-z / math.sqrt(2)) / 2


def quantile(ordered: Array, level: float) -> float:
    """The value at rank (R + 1) level, interpolated on the normal scale (eq. 5.8)."""
    R = len(ordered)
    if not R or math.isnan(level):
        return np.nan
    rank = (R + 1) * level
    if not 1 < rank < R:
        return float(ordered[0 if rank <= 1 else -1])
    if abs(rank - round(rank)) < 1e-9:
        return float(ordered[round(rank) - 1])
    k = int(rank)
    low, high = float(ordered[k - 1]), float(ordered[k])
    if math.isinf(low) or math.isinf(high):
        return low if math.isinf(low) else high
    share = (_z(level) - _z(k / (R + 1))) / (_z((k + 1) / (R + 1)) - _z(k / (R + 1)))
    return low + share * (high - low)


def tie_tolerance(t: Array, t0: float) -> float:
    """How near to `t0` a replicate must be to differ from it by rounding alone."""
    distances = abs(t[np.isfinite(t)] - t0)
    return 8 * np.spacing(abs(t0)) + 1e-11 * float(
        np.quantile(distances, 0.75) if len(distances) else 0
    )


class Method:
    def limit(self, level: float) -> float:
        raise NotImplementedError

    def band(self, level: float) -> tuple[float, float]:
        """The limit, less and plus its Monte Carlo error."""
        raise NotImplementedError

    def is_extreme(self, level: float) -> bool:
        """Whether the limit is the most extreme replicate, for want of more."""
        return False


@dataclass(frozen=True)
class Normal(Method):
    t0: float
    t: Array

    @cached_property
    def _moments(self) -> tuple[float, float]:
        if len(self.t) < 2 or np.isinf(self.t).any():
            return np.nan, np.nan
        changes = self.t - self.t0
        return changes.mean(), (changes - changes[0]).std(ddof=1)

    def limit(self, level: float) -> float:
        bias, sd = self._moments
        return self.t0 - bias + _z(level) * sd

    def band(self, level: float) -> tuple[float, float]:
        bias, sd = self._moments
        d = self.t - self.t0 - bias
        error = np.std(_z(level) * d * d / (2 * sd) - d) / len(d) ** 0.5 if sd > 0 else sd
        return self.limit(level) - error, self.limit(level) + error


@dataclass(frozen=True)
class Percentile(Method):
    """The base of the methods that read their limits off sorted values."""

    ordered: Array

    def level(self, level: float) -> float:
        """The level of the quantile that gives the limit at `level`."""
        return level

    def from_quantile(self, value: float) -> float:
        return value

    def level_variance(self, level: float) -> float:
        """R times the Monte Carlo variance of the level."""
        return level * (1 - level)

    def limit(self, level: float) -> float:
        return self.from_quantile(quantile(self.ordered, self.level(level)))

    def band(self, level: float) -> tuple[float, float]:
        level = self.level(level)
        error = math.sqrt(max(self.level_variance(level), 0) / max(len(self.ordered), 1))
        # Twice the error spans more replicates, so it gives a steadier slope.
        low, middle, high = (
            self.from_quantile(quantile(self.ordered, level + k * error)) for k in (-2, 0, 2)
        )
        return (low + middle) / 2, (high + middle) / 2

    def is_extreme(self, level: float) -> bool:
        rank = (len(self.ordered) + 1) * self.level(level)
        return len(self.ordered) > 0 and (rank <= 1 + 1e-9 or rank >= len(self.ordered) - 1e-9)


@dataclass(frozen=True)
class Pivotal(Percentile):
    """The basic interval of sorted t - t0, and the studentized one of those over their errors."""

    t0: float
    scale: float = 1.0

    def level(self, level: float) -> float:
        return 1 - level

    def from_quantile(self, value: float) -> float:
        return self.t0 - self.scale * value


@dataclass(frozen=True)
class BCa(Percentile):
    """`below` is the share of the replicates that is below the estimate."""

    below: float
    acceleration: float

    def level(self, level: float) -> float:
        if not 0 < self.below < 1:
            return np.nan
        shifted = _z(self.below) + _z(level)
        room = 1 - self.acceleration * shifted
        return _cdf(_z(self.below) + shifted / room) if room > 0 else float(shifted > 0)

    def level_variance(self, level: float) -> float:
        """The bias correction is drawn too, and moves the level twice as fast as itself."""
        if not 0 < level < 1:
            return 0.0
        p, slope = self.below, 2 * _phi(_z(level)) / _phi(_z(self.below))
        return (
            level * (1 - level) + slope**2 * p * (1 - p) - 2 * slope * (min(level, p) - level * p)
        )
