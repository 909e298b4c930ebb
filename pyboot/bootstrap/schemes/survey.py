"""A survey design, of clusters within strata: Hesterberg's (2004) bootknife and Student's limits.

Drawing m of a stratum's m clusters gives (m - 1) / m of the unbiased variance, which is half of it
in the usual design of two. Drawing m after leaving one out at random gives all of it.
"""

import math
from dataclasses import dataclass

from pyboot.bootstrap.intervals.limits import Method
from pyboot.bootstrap.schemes.base import Scheme, by_row
from pyboot.checks import Array
from pyboot.random import Source


@dataclass(frozen=True)
class Bootknife(Scheme):
    sim = "ordinary"
    title = "SURVEY BOOTSTRAP"

    def __post_init__(self) -> None:
        if lonely := int((self.units.stratum_sizes == 1).sum()):
            raise ValueError(
                f"{lonely:,} of the {len(self.units.by_stratum):,} strata have only one cluster, "
                "which shows nothing of their variance. Merge each with a similar stratum, or if "
                "its cluster was certain to be sampled, use the units within that as its clusters."
            )

    def draw(self, source: Source, R: int, keep: slice) -> Array:
        return by_row(lambda count: self._resamples(source, count), self.width, R, keep)

    def _resamples(self, source: Source, count: int) -> Array:
        drawn = self.empty(count, slice(None))
        for members in self.units.by_stratum:
            m = len(members)
            left_out = source.indices(m, count)[:, None]
            picks = source.indices(m - 1, count * m).reshape(count, m)
            drawn[:, members] = members[picks + (picks >= left_out)]
        return drawn

    @property
    def degrees_of_freedom(self) -> float:
        return self.units.size - len(self.units.by_stratum)

    @property
    def detail(self) -> str:
        return f"(degrees of freedom: {self.degrees_of_freedom:,})"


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
