"""The ordinary bootstrap: units drawn with replacement within their strata."""

from dataclasses import dataclass

import numpy as np

from pyboot.bootstrap.schemes.base import Scheme, by_column
from pyboot.bootstrap.units import Units
from pyboot.checks import Array
from pyboot.random import NumpySource, Source

_MANY_STRATA = 32


@dataclass(frozen=True)
class Ordinary(Scheme):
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
