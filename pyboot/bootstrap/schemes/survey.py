"""SHIM."""

import math
from dataclasses import dataclass

from pyboot.bootstrap.intervals.limits import Method


@dataclass(frozen=True)
class Widened(Method):
    """Another method's limits, moved from the estimate by the ratio of t's quantile to z's.

    Replicates take their own spread as known, though it rests on few degrees of freedom.
    """

    method: Method
    estimate: float
    degrees_of_freedom: float

    def _factor(self, level: float) -> float:
        from scipy.special import ndtri, stdtrit

        # Both quantiles are 0 at one half, so take their ratio just beside it.
        tail = min(level, 1 - level, 0.499)
        return float(stdtrit(self.degrees_of_freedom, tail) / ndtri(tail))

    @property
    def resolution(self) -> float:
        return self.method.resolution

    def limit(self, level: float) -> float:
        limit = self.method.limit(level)
        if math.isinf(limit):
            return limit
        return self.estimate + self._factor(level) * (limit - self.estimate)

    def mc_error(self, level: float) -> float:
        return self._factor(level) * self.method.mc_error(level)

    def shortfall(self, level: float) -> str:
        return self.method.shortfall(level)
