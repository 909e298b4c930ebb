"""The frequencies of large ordinary resamples, without all their positions in memory.

Independent Poisson counts, given their total, are multinomial. So counts of a mean just under 1,
topped up with ordinary draws until they add up to n, are exactly those of a resample. They cost
one random byte for each row, and no access to memory at random.

R's stream must draw the positions, but they can be counted as they come.
"""

import math
from collections.abc import Callable, Iterator
from functools import lru_cache

import numpy as np

from pyboot.bootstrap.units import Units
from pyboot.checks import Array
from pyboot.engine import Grouping, scratch_array
from pyboot.random import Source

# Adding this many bytes as bytes first is far faster than widening each, and cannot overflow.
_LANES = 32
# The counts' total falls short of n by this many standard deviations, so it seldom passes n.
_MARGIN = 2.5
# For a tiny n, that margin would leave no mean at all.
_SMALLEST_MEAN = 0.1
# A Poisson count of mean 1 reaches this with a probability under 1e-24.
_COUNTS = 24
# Each size of data needs a table of its own, and a script has few sizes.
_CACHED_TABLES = 64
# R's positions are drawn this many at a time, to be transposed within the cache. They are counted
# this many at a time, so that each replicate's counts are fetched seldom.
_DRAWN_AT_ONCE, _COUNTED_AT_ONCE = 2**16, 2**24


def multinomial(generator: np.random.Generator, n: int, R: int) -> Array:
    """`R` rows of the frequencies of `n` draws from `n` positions."""
    counts = _poisson(generator, n, R, max(1 - _MARGIN / math.sqrt(n), _SMALLEST_MEAN))
    lanes = counts.reshape(R, _LANES, -1).sum(axis=1, dtype=np.uint8)
    totals = lanes.sum(axis=1, dtype=np.int64)
    for row in np.flatnonzero(totals > n):
        counts[row, :n], totals[row] = multinomial(generator, n, 1), n
    starts = np.repeat(np.arange(R) * counts.shape[1], n - totals)
    np.add.at(counts.reshape(-1), starts + generator.integers(n, size=len(starts)), np.uint8(1))
    return counts[:, :n]


def stratified(generator: np.random.Generator, strata: Grouping, R: int) -> Array:
    """As `multinomial` for each stratum, with the strata side by side."""
    n, sizes = len(strata.codes), strata.sizes
    # A stratum that passes its size is drawn afresh. This margin makes the fewest draws in all.
    typical = (n / np.sqrt(sizes).sum()) ** 2
    margin = math.sqrt(math.log1p(typical / (2 * math.pi)))
    counts = _poisson(generator, n, R, 1 - margin / math.sqrt(typical))
    for row in counts:
        lacking = sizes - _totals(row, strata.starts)
        over = np.flatnonzero(lacking < 0)
        lacking[over] = lengths = sizes[over]
        offsets = strata.starts[over] - lengths.cumsum() + lengths
        row[offsets.repeat(lengths) + np.arange(lengths.sum())] = 0
        owners = np.arange(len(sizes)).repeat(lacking)
        places = (generator.random(len(owners)) * sizes.take(owners)).astype(np.intp)
        np.add.at(row, places + strata.starts.take(owners), np.uint8(1))
    return counts[:, :n]


def _totals(counts: Array, starts: Array) -> Array:
    """The sum of the bytes from each start to the next, found eight at a time."""
    words, (word, byte) = counts.view("<u8"), np.divmod(starts, 8)
    whole = np.add.reduceat(_byte_sums(words), word)
    whole[:-1][word[1:] == word[:-1]] = 0
    before = _byte_sums(words[word] & ((1 << 8 * byte) - 1).view(np.uint64))
    return whole + np.diff(before, append=0)


def _byte_sums(words: Array) -> Array:
    """This product gathers a word's bytes in its top one, which small counts cannot overflow."""
    return (words * np.uint64(0x0101010101010101) >> np.uint64(56)).view(np.int64)


def _poisson(generator: np.random.Generator, n: int, R: int, mean: float) -> Array:
    """Counts, in rows that are padded with zeros."""
    edges, rates = _table(mean)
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
    return counts


@lru_cache(_CACHED_TABLES)
def _table(mean: float) -> tuple[list[int], Array]:
    """The bytes at which the counts from 1 start, and the rate of patches with each count.

    A byte gives the Poisson probabilities in whole 256ths. Writing counts over about one cell
    in a hundred, chosen at random and with the last write winning, makes them exact.
    """
    exact = np.array([math.exp(-mean) * mean**k / math.factorial(k) for k in range(_COUNTS)])
    # D'Hondt's apportionment leaves the fewest cells to patch.
    quotients = exact[:, None] / np.arange(1, 257)
    shares = np.bincount(np.argsort(-quotients, axis=None)[:256] // 256, minlength=len(exact))
    unpatched = (256 * exact[shares > 0] / shares[shares > 0]).min()
    patched = np.maximum(exact - unpatched * shares / 256, 0)
    rates = np.log1p(patched / (unpatched + patched.cumsum() - patched))
    return [edge for edge in shares.cumsum().tolist() if edge < 256], rates


def as_in_r(
    units: Units, source: Source, R: int, keep: slice, advance: Callable[[int], None]
) -> Array:
    """The frequencies of rows `keep` of R's array of positions. `advance` counts its columns."""
    counts = np.zeros((len(range(R)[keep]), units.size), np.uint8)
    step = max(_DRAWN_AT_ONCE // R, 1)
    room = max(min(_COUNTED_AT_ONCE // len(counts), units.size), step)
    waiting, filled = np.empty((len(counts), room), units.position_type), 0
    for columns in _columns(units, source, R, step):
        if filled + len(columns) > room:
            _add(counts, waiting[:, :filled])
            filled = 0
        waiting[:, filled : (filled := filled + len(columns))] = columns[:, keep].T
        advance(len(columns))
    _add(counts, waiting[:, :filled])
    return counts


def _columns(units: Units, source: Source, R: int, step: int) -> Iterator[Array]:
    """The columns of R's array, in the order of its draws, up to `step` at a time."""
    for members in units.by_stratum:
        m, members = len(members), members.astype(units.position_type)
        for start in range(0, m, step):
            size = min(step, m - start) * R
            ranks = source.indices(m, size) if m > 1 else np.zeros(size, np.uint8)
            yield (ranks if units.strata is None else members.take(ranks)).reshape(-1, R)


def _add(counts: Array, positions: Array) -> None:
    for row, drawn in zip(counts, positions, strict=True):
        np.add.at(row, drawn.astype(np.intp), np.uint8(1))
