"""The ordinary bootstrap: units drawn with replacement within their strata."""

from dataclasses import dataclass

import numpy as np

from pyboot.bootstrap.schemes.base import Scheme, by_column
from pyboot.bootstrap.units import Units
from pyboot.checks import Array
from pyboot.random import NumpySource, Source

_MANY_STRATA = 32
# With fewer, resampling clusters rejects far too often (Cameron, Gelbach and Miller 2008).
_FEW_CLUSTERS = 30
# The share of the variance that strata may cost without a warning.
_SMALL_SHORTFALL = 0.05


@dataclass(frozen=True)
class Resampling(Scheme):
    """The schemes that take the spread of a stratum's units for that of its population."""

    def variance_shares(self, sizes: Array) -> Array:
        """The share of a mean's unbiased variance that it gives a stratum of each size."""
        return (sizes - 1) / sizes

    @property
    def notes(self) -> tuple[str, ...]:
        units = self.units
        if units.clusters is not None and units.size < _FEW_CLUSTERS:
            return (
                f"Resampling only {units.size} clusters makes intervals too short and p-values "
                "too small. For a linear model, sim='wild' with cluster= holds its level.",
            )
        if units.strata is None or len(sizes := np.bincount(units.strata)) < 2:
            return ()
        shortfall = 1 - float(np.average(self.variance_shares(sizes), weights=sizes))
        if round(shortfall, 10) <= _SMALL_SHORTFALL:
            return ()
        return (
            f"Resampling within {len(sizes):,} small strata makes a variance about "
            f"{shortfall:.0%} too small, and a standard error {1 - (1 - shortfall) ** 0.5:.0%}. "
            "To correct that, make each row a cluster: cluster=range(len(data)).",
        )


@dataclass(frozen=True)
class Ordinary(Resampling):
    sim = "ordinary"
    title = "ORDINARY NONPARAMETRIC BOOTSTRAP"

    def draw(self, source: Source, R: int, keep: slice) -> Array:
        return resample(self.units, source, R, keep)


@dataclass(frozen=True)
class Simple(Ordinary):
    """R's `simple=TRUE`, which draws one replicate at a time."""

    def draw(self, source: Source, R: int, keep: slice) -> Array:
        if self.units.strata is None:
            return source.indices(self.width, R * self.width).reshape(R, -1)[keep]
        return np.vstack([resample(self.units, source, 1, slice(1)) for _ in range(R)])[keep]

    @property
    def draws_as_it_goes(self) -> bool:
        return True


def resample(units: Units, source: Source, R: int, keep: slice) -> Array:
    n = units.size
    if units.strata is None:
        return by_column(source, n, n, R, keep) if n > 1 else np.zeros((R, 1), np.uint8)[keep]
    if isinstance(source, NumpySource) and len(units.by_stratum) > _MANY_STRATA:
        order, starts, _ = units.stratum_layout
        return order[
            starts[units.strata] + source.generator.integers(units.stratum_sizes, size=(R, n))
        ][keep]
    drawn = np.empty((n, len(range(R)[keep])), np.min_scalar_type(n - 1))
    for members in units.by_stratum:
        size, members = len(members), members.astype(drawn.dtype)
        drawn[members] = members[by_column(source, size, size, R, keep).T] if size > 1 else members
    return drawn.T
