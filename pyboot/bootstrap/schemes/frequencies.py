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
    edges, rates = _table(n)
    width = -(-n // _LANES) * _LANES
    noise = generator.bit_generator.random_raw(R * width // 8).view(np.uint8)
    counts = (noise >= edges[0]).view(np.uint8)
    for edge in edges[1:]:
        counts += (noise >= edge).view(np.uint8)
    patches = np.arange(len(rates), dtype=np.uint8).repeat(generator.poisson(rates * counts.size))
    counts[generator.integers(counts.size, size=len(patches))] = patches
    counts = counts.reshape(R, width)
    counts[:, n:] = 0
    # Adding lanes of bytes first is far faster than widening each byte.
    lanes = counts.reshape(R, _LANES, -1).sum(axis=1, dtype=np.uint8)
    return counts, lanes.sum(axis=1, dtype=np.int64)


@lru_cache(maxsize=64)
def _table(n: int) -> tuple[list[int], Array]:
    """The bytes at which the counts from 1 start, and the rate of patches with each count.

    A byte gives the Poisson probabilities in whole 256ths. Writing counts over about one cell
    in a hundred, chosen at random and with the last write winning, makes them exact.
    """
    mean = max(1 - 2.5 / math.sqrt(n), 0.1)
    exact = np.array([math.exp(-mean) * mean**k / math.factorial(k) for k in range(24)])
    # D'Hondt's apportionment leaves the fewest cells to patch.
    quotients = exact[:, None] / np.arange(1, 257)
    shares = np.bincount(np.argsort(-quotients, axis=None)[:256] // 256, minlength=len(exact))
    unpatched = (256 * exact[shares > 0] / shares[shares > 0]).min()
    patched = np.maximum(exact - unpatched * shares / 256, 0)
    rates = np.log1p(patched / (unpatched + patched.cumsum() - patched))
    return [edge for edge in shares.cumsum().tolist() if edge < 256], rates
