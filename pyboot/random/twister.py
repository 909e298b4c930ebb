"""The Mersenne Twister, seeded and read as R does."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from numpy.random.bit_generator import ISeedSequence

from pyboot.checks import Array

# Outputs handled at a time: their temporaries stay in the cache, and under the 128 KiB from which
# allocators may fetch fresh pages for each.
CHUNK = 16_000

_STATE_SIZE = 624
# R's seeding takes this many steps of its congruential generator before it fills the state.
_DISCARDED = 51
_UNIT = 2.0**-32
# R gives this in place of a uniform of 0.
_ABOVE_ZERO = 0.5 / (2**32 - 1)


def chunks(size: int, step: int = CHUNK) -> Iterator[slice]:
    return (slice(start, min(start + step, size)) for start in range(0, size, step))


def as_uniforms(words: Array) -> Array:
    values: Array = words * _UNIT
    np.maximum(values, _ABOVE_ZERO, out=values)
    return values


@cache
def _seeding_terms() -> tuple[Array, Array]:
    """The a and c for which k steps of `s = 69069 s + 1` give `a[k] s + c[k]`, modulo 2^32."""
    powers = np.full(_DISCARDED + _STATE_SIZE, 69069, np.uint32).cumprod(dtype=np.uint32)
    sums = powers.cumsum(dtype=np.uint32) - powers + 1
    return powers[_DISCARDED:], sums[_DISCARDED:]


def _key(seed: int) -> list[int]:
    powers, sums = _seeding_terms()
    return (powers * np.uint32(seed % 2**32) + sums).tolist()


class _NoSeed(ISeedSequence):
    """Spares MT19937 the slow hashing of a state that is about to be replaced."""

    def generate_state(self, n_words: int, dtype: Any = None) -> Any:
        return [0] * n_words


class Twister:
    """MT19937 that never reads ahead, so its state is always R's.

    `reads` grows with every call that takes an output.
    """

    def __init__(self, key: list[int], position: int = _STATE_SIZE, reads: int = 0) -> None:
        self._bits = np.random.MT19937(_NoSeed())  # type: ignore[arg-type]
        self._load(key, position)
        self._legacy = np.random.RandomState(self._bits)
        self.reads = reads

    def _load(self, key: list[int], position: int) -> None:
        state: Any = {"key": key, "pos": position}
        self._bits.state = {"bit_generator": "MT19937", "state": state}

    @classmethod
    def seeded(cls, seed: int, reads: int = 0) -> "Twister":
        return cls(_key(seed), reads=reads)

    def reseed(self, seed: int) -> None:
        """Start again in place. It counts as a read."""
        self._load(_key(seed), _STATE_SIZE)
        self.reads += 1

    def __reduce__(self) -> tuple[type["Twister"], tuple[list[int], int, int]]:
        state = self._bits.state["state"]
        return Twister, (state["key"].tolist(), state["pos"], self.reads)

    def words(self, size: int) -> Array:
        """The next 32-bit outputs, as uint64."""
        self.reads += size > 0
        return self._bits.random_raw(size)

    def words_below(self, limit: int | Array, size: int | tuple[int, int] | None = None) -> Array:
        """For each limit, the next output that is below it once masked to the limit's bits.

        This is the rule of `RandomState.randint`, whose stream NumPy has frozen.
        """
        found: Array = self._legacy.randint(0, limit, size, dtype=np.uint32)
        self.reads += found.size > 0
        return found

    def uniform(self) -> float:
        self.reads += 1
        return self._bits.random_raw() * _UNIT or _ABOVE_ZERO

    def uniforms(self, size: int) -> Array:
        return as_uniforms(self.words(size).view(np.int64))

    def fine_uniforms(self, size: int, cells: int) -> Array:
        """Uniforms of more than 32 bits: one picks a cell, and the next a place in it."""
        pairs = self.uniforms(2 * size)
        values: Array = np.floor(pairs[::2] * float(cells))
        values += pairs[1::2]
        values *= 1 / cells
        return values
