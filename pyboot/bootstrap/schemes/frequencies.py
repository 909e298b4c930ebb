"""The ordinary bootstrap of many rows, for statistics that only need each row's frequency.

Independent Poisson counts, given their total, are multinomial. So counts of a mean just under 1,
topped up with ordinary draws until they add up to n, are exactly those of a resample. They cost
one random byte for each row, and no access to memory at random.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from pyboot.bootstrap.schemes.ordinary import Ordinary
from pyboot.checks import Array
from pyboot.random import NumpySource, Source

FEWEST_UNITS = 2**15
_LANES = 32


@dataclass(frozen=True)
class Frequencies(Ordinary):
    def draw(self, source: Source, R: int, keep: slice) -> Array:
        assert isinstance(source, NumpySource)
        return multinomial(source.generator, self.width, R)[keep]

    def frequencies(self, draws: Array) -> Array:
        return draws

    def positions(self, draws: Array) -> Array:
        return np.array([np.repeat(np.arange(self.width), row) for row in draws])

    @property
    def chunk(self) -> int:
        return max(1, 2**20 // self.width)


def multinomial(generator: np.random.Generator, n: int, R: int) -> Array:
    """`R` rows of the frequencies of `n` draws from `n` positions."""
    counts, totals = _poisson(generator, n, R)
    for row in np.flatnonzero(totals > n):
        counts[row, :n], totals[row] = multinomial(generator, n, 1), n
    starts = np.repeat(np.arange(R) * counts.shape[1], n - totals)
    np.add.at(counts.reshape(-1), starts + generator.integers(n, size=len(starts)), np.uint8(1))
    return counts[:, :n]


def _poisson(generator: np.random.Generator, n: int, R: int) -> tuple[Array, Array]:
    """Counts in rows padded with zeros, and the rows' totals."""
    edges, remainder = _table(n)
    width = -(-n // _LANES) * _LANES
    noise = generator.bit_generator.random_raw(R * width // 8).view(np.uint8).reshape(R, width)
    noise[:, n:] = 0
    counts = (noise >= edges[0]).view(np.uint8)
    for edge in edges[1:-1]:
        counts += (noise >= edge).view(np.uint8)
    # Adding lanes of bytes first is far faster than widening each byte.
    totals = counts.reshape(R, _LANES, -1).sum(axis=1, dtype=np.uint8).sum(axis=1, dtype=np.int64)
    rest = np.flatnonzero(noise >= edges[-1])
    redrawn = np.searchsorted(remainder, generator.random(len(rest)), side="right")
    counts.reshape(-1)[rest] = redrawn
    change = np.bincount(rest // width, redrawn - (len(edges) - 1), minlength=R)
    return counts, totals + change.astype(np.int64)


@lru_cache(maxsize=64)
def _table(n: int) -> tuple[list[int], Array]:
    """The bytes at which the counts 1 to 4 start, and then the bytes left over.

    Those draw again, from the distribution of what whole 256ths could not hold.
    """
    mean = max(1 - 2.5 / math.sqrt(n), 0.1)
    shares = np.array([256 * math.exp(-mean) * mean**k / math.factorial(k) for k in range(24)])
    whole = np.floor(shares[:5])
    shares[:5] -= whole
    return np.cumsum(whole).astype(int).tolist(), np.cumsum(shares)[:-1] / shares.sum()
