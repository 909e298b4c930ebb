"""The frequencies of a large ordinary resample, drawn without its positions.

Independent Poisson counts, given their total, are multinomial. So counts of a mean just under 1,
topped up with ordinary draws until they add up to n, are exactly those of a resample. They cost
one random byte for each row, and no access to memory at random.
"""

import math
from functools import lru_cache

import numpy as np

from pyboot.checks import Array
from pyboot.engine import scratch_array

# Adding this many bytes as bytes first is far faster than widening each, and cannot overflow.
_LANES = 32
# The counts' total falls short of n by this many standard deviations, so it seldom passes n.
_MARGIN = 2.5
# For a tiny n, that margin would leave no mean at all.
_SMALLEST_MEAN = 0.1
# A Poisson count of mean 1 reaches this with a probability under 1e-24.
_COUNTS = 24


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
    counts, above = scratch_array(noise.shape, np.uint8), scratch_array(noise.shape, bool)
    np.greater_equal(noise, edges[0], out=counts.view(bool))
    for edge in edges[1:]:
        counts += np.greater_equal(noise, edge, out=above).view(np.uint8)
    patches = np.arange(len(rates), dtype=np.uint8).repeat(generator.poisson(rates * counts.size))
    counts[generator.integers(counts.size, size=len(patches))] = patches
    counts = counts.reshape(R, width)
    counts[:, n:] = 0
    lanes = counts.reshape(R, _LANES, -1).sum(axis=1, dtype=np.uint8)
    return counts, lanes.sum(axis=1, dtype=np.int64)


@lru_cache(maxsize=64)
def _table(n: int) -> tuple[list[int], Array]:
    """The bytes at which the counts from 1 start, and the rate of patches with each count.

    A byte gives the Poisson probabilities in whole 256ths. Writing counts over about one cell
    in a hundred, chosen at random and with the last write winning, makes them exact.
    """
    mean = max(1 - _MARGIN / math.sqrt(n), _SMALLEST_MEAN)
    exact = np.array([math.exp(-mean) * mean**k / math.factorial(k) for k in range(_COUNTS)])
    # D'Hondt's apportionment leaves the fewest cells to patch.
    quotients = exact[:, None] / np.arange(1, 257)
    shares = np.bincount(np.argsort(-quotients, axis=None)[:256] // 256, minlength=len(exact))
    unpatched = (256 * exact[shares > 0] / shares[shares > 0]).min()
    patched = np.maximum(exact - unpatched * shares / 256, 0)
    rates = np.log1p(patched / (unpatched + patched.cumsum() - patched))
    return [edge for edge in shares.cumsum().tolist() if edge < 256], rates
