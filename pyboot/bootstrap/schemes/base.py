"""What a scheme is: a way to draw an array with a row for each replicate, and a use for it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from pyboot.bootstrap.statistics.base import Context, Statistic, Values
from pyboot.bootstrap.units import Units
from pyboot.checks import Array
from pyboot.engine import Weights, count
from pyboot.random import NumpySource, Source

CHUNK = 2**19


@dataclass(frozen=True)
class Scheme:
    """By default the draws are positions of units.

    `no_bca` and `no_intervals` give the reason why those are not valid for a scheme.
    """

    units: Units

    sim: ClassVar[str]
    title: ClassVar[str]
    no_bca: ClassVar[str] = ""
    no_intervals: ClassVar[str] = ""
    resamples_rows: ClassVar[bool] = True
    runs_callers_code: ClassVar[bool] = False
    # Whether R computes the statistic of the original data before it draws.
    estimates_first: ClassVar[bool] = False

    def draw(self, source: Source, R: int, keep: slice) -> Array:
        """Make the draws of `R` replicates, and return those of the replicates in `keep`."""
        raise NotImplementedError

    def evaluate(self, statistic: Statistic, draws: Array, context: Context) -> Values:
        if statistic.takes_positions:
            return statistic.on_positions(map(self.units.rows_of, self.positions(draws)), context)
        return statistic.on_weights(self.weights(draws), context)

    def block_size(self, statistic: Statistic, R: int) -> int:
        """How many of `R` replicates to compute at a time."""
        return statistic.block_size(R)

    def positions(self, draws: Array) -> Array:
        return draws.astype(np.intp, order="C", copy=False)

    def frequencies(self, draws: Array) -> Array:
        return count(draws, self.units.size)

    def weights(self, draws: Array) -> Weights:
        return self.units.weights(self.frequencies(draws), self.width)

    @property
    def width(self) -> int:
        return self.units.size

    @property
    def bytes_each(self) -> int:
        """What one replicate's draws take."""
        return self.width * np.min_scalar_type(self.units.size - 1).itemsize

    @property
    def chunk(self) -> int:
        """How many replicates share one of NumPy's substreams."""
        return min(max(1, CHUNK // max(self.width, self.bytes_each // 2)), 1024)

    @property
    def draws_as_it_goes(self) -> bool:
        """Whether, on R's stream, the scheme's draws alternate with the statistic's."""
        return False

    @property
    def detail(self) -> str:
        return ""

    @property
    def degrees_of_freedom(self) -> float:
        """Those of the replicates' variance, where limits must allow for them."""
        return math.inf

    @property
    def notes(self) -> tuple[str, ...]:
        """What the user must know about this scheme on these units."""
        return ()

    def empty(self, R: int, keep: slice) -> Array:
        return np.empty((len(range(R)[keep]), self.width), np.min_scalar_type(self.units.size - 1))


def by_column(source: Source, n: int, columns: int, R: int, keep: slice) -> Array:
    """Rows `keep` of an R x `columns` array of positions below `n`, which R fills by column."""
    if isinstance(source, NumpySource):
        return _positions(source.generator, n, R * columns).reshape(R, columns)[keep]
    if len(range(R)[keep]) == R:
        return source.indices(n, R * columns).reshape(columns, R).T
    kept, step = np.empty((columns, len(range(R)[keep])), np.min_scalar_type(n - 1)), 2**20 // R + 1
    for start in range(0, columns, step):
        part = kept[start : start + step]
        part[:] = source.indices(n, R * len(part)).reshape(-1, R)[:, keep]
    return kept.T


def _positions(generator: np.random.Generator, n: int, size: int) -> Array:
    """Lemire's (2019) method. On 16 bits and whole arrays it is twice as fast as `integers`."""
    if not 1 < n <= 2**11:
        return generator.integers(n, size=size)
    noise = generator.bit_generator.random_raw(size // 4 + 1).view(np.uint16)[:size]
    rejected = np.flatnonzero(noise * np.uint16(n) < 2**16 % n)
    positions = noise.astype(np.uint32)
    positions *= n
    positions >>= 16
    positions[rejected] = generator.integers(n, size=len(rejected))
    return positions.astype(np.uint16)


def by_row(draw: Callable[[int], Array], width: int, R: int, keep: slice) -> Array:
    """Rows `keep` of an array that `draw(count)` makes `count` whole rows at a time."""
    start, stop, _ = keep.indices(R)
    step = max(1, CHUNK // width)
    kept = None
    for first in range(0, R, step):
        part = draw(min(step, R - first))
        if len(part) == R:
            return part[keep]
        kept = np.empty((stop - start, width), part.dtype) if kept is None else kept
        wanted = part[max(start - first, 0) : max(stop - first, 0)]
        kept[max(first - start, 0) :][: len(wanted)] = wanted
    return np.asarray(kept)
