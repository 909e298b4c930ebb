"""What every source of randomness can do, and the source that draws with NumPy."""

import copy
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, nullcontext
from typing import NoReturn, Self

import numpy as np

from pyboot.checks import Array
from pyboot.engine import NeedsSerial, scratch_array

# Up to here, 16 random bits are seldom rejected, and so give a position fastest.
_SHORT_INDICES = 2**11
# `integers` makes a new array on each call. Allocators reuse the memory of one under 128 KiB.
_BYTES_AT_ONCE = 128_000


class Source(ABC):
    """A stream of draws. Its methods trust their arguments: public functions check them.

    R's stream is one sequence, which everything draws from in R's order. NumPy's draws come from
    independent substreams of a seed, in any order. Code that uses these methods suits both.
    """

    __slots__ = ()

    # Whether draws must be R's, in R's order. Ask only where the algorithm itself differs.
    follows_r = False

    @property
    def seed(self) -> int | None:
        """The `rng=` that repeats these draws, or None after `set_seed`."""
        return None

    @property
    def generator(self) -> np.random.Generator:
        """NumPy's own generator, for algorithms that run only where `follows_r` is false."""
        raise NotImplementedError

    @property
    @abstractmethod
    def label(self) -> str:
        """How the caller would ask for this source, for printouts."""

    def reserved(self) -> AbstractContextManager[Self]:
        """This source, for a series of draws that no other thread may come between.

        Draw from what it gives, and run none of the caller's code meanwhile.
        """
        return nullcontext(self)

    def substream(self, *key: int) -> "Source":
        """An independent source, whatever this one has drawn. R's stream gives itself."""
        return self

    @abstractmethod
    def bookmark(self) -> "Source":
        """A separate source that will make the same draws from here on."""

    @abstractmethod
    def reseeded(self, seed: int) -> "Source":
        """A new source of this kind, at the start of `seed`."""

    def for_worker(self) -> "Source":
        """What another process gets in place of this source. R's stream stays with the caller."""
        return self

    def mark(self) -> int:
        """A value that changes with each draw whose order matters, and with nothing else."""
        return 0

    def own_mark(self) -> int:
        """A value that other threads' draws leave alone, and that this thread's change."""
        return 0

    def jump(self, seed: int) -> None:  # noqa: B027
        """Follow R where one of its functions calls `set.seed`. Other sources go on as they are."""

    def skip_distinct(self, n: int, size: int) -> None:  # noqa: B027
        """Follow R where it calls `distinct` and uses none of it. Other sources draw nothing."""

    @abstractmethod
    def uniforms(self, size: int) -> Array:
        """Uniform draws between 0 and 1."""

    @abstractmethod
    def normals(self, size: int) -> Array:
        """Standard normal draws."""

    @abstractmethod
    def exponentials(self, size: int) -> Array:
        """Exponential draws of mean 1."""

    @abstractmethod
    def indices(self, n: int, size: int) -> Array:
        """Positions below `n`, with replacement, in any integer dtype."""

    @abstractmethod
    def index_matrix(self, n: int, rows: int, columns: int, keep: slice) -> Array:
        """Rows `keep` of a matrix of positions below `n`. R's stream fills it by column."""

    @abstractmethod
    def distinct(self, n: int, size: int) -> Array:
        """Positions below `n`, without replacement, in random order."""

    @abstractmethod
    def permutations(self, n: int, count: int) -> Array:
        """`count` rows, equal to as many successive calls of `distinct(n, n)`."""

    @abstractmethod
    def weighted(self, prob: Array, size: int, replace: bool) -> Array:
        """Positions in `prob`, which sums to 1, drawn with those probabilities."""

    @abstractmethod
    def binomials(self, trials: Array, prob: Array) -> Array:
        """One binomial draw for each pair of elements."""

    @abstractmethod
    def poissons(self, mean: Array) -> Array:
        """One Poisson draw for each element."""

    @abstractmethod
    def geometrics(self, prob: float, size: int) -> Array:
        """Counts of failures before a first success."""

    @abstractmethod
    def gammas(self, shape: Array) -> Array:
        """One gamma draw of scale 1 for each element."""

    @abstractmethod
    def students(self, df: Array) -> Array:
        """One draw of Student's t for each element. An infinite one gives a normal."""

    @abstractmethod
    def noncentral_chisquares(self, df: Array, ncp: Array) -> Array:
        """One draw for each pair of elements."""


class NumpySource(Source):
    """The substream `key` of `seed`. Making one costs almost nothing until it draws."""

    __slots__ = ("_generator", "_seed", "key")

    def __init__(self, seed: int, key: tuple[int, ...] = ()) -> None:
        self._seed = seed
        self.key = key
        self._generator: np.random.Generator | None = None

    @property
    def seed(self) -> int:
        return self._seed

    @property
    def generator(self) -> np.random.Generator:
        if self._generator is None:
            sequence = np.random.SeedSequence(self.seed, spawn_key=self.key)
            self._generator = np.random.Generator(np.random.SFC64(sequence))
        return self._generator

    @property
    def label(self) -> str:
        return f"rng={self.seed}"

    def substream(self, *key: int) -> "NumpySource":
        return NumpySource(self.seed, self.key + key)

    def bookmark(self) -> "NumpySource":
        twin = NumpySource(self.seed, self.key)
        if self._generator is not None:
            twin._generator = copy.deepcopy(self._generator)
        return twin

    def reseeded(self, seed: int) -> "NumpySource":
        return NumpySource(int(seed))

    def uniforms(self, size: int) -> Array:
        return self.generator.random(size)

    def normals(self, size: int) -> Array:
        return self.generator.standard_normal(size)

    def exponentials(self, size: int) -> Array:
        return self.generator.standard_exponential(size)

    def indices(self, n: int, size: int) -> Array:
        return self.generator.integers(n, size=size, dtype=np.intp)

    def index_matrix(self, n: int, rows: int, columns: int, keep: slice) -> Array:
        dtype = np.uint16 if n <= _SHORT_INDICES else np.uint32 if n <= 2**32 else np.intp
        drawn = scratch_array((rows * columns,), dtype)
        step = _BYTES_AT_ONCE // drawn.itemsize
        for start in range(0, len(drawn), step):
            part = drawn[start : start + step]
            part[:] = self.generator.integers(n, size=len(part), dtype=drawn.dtype)
        return drawn.reshape(rows, columns)[keep]

    def distinct(self, n: int, size: int) -> Array:
        if size == n:
            return self.generator.permutation(n)
        return self.generator.choice(n, size, replace=False)

    def permutations(self, n: int, count: int) -> Array:
        rows = np.tile(np.arange(n), (count, 1))
        return self.generator.permuted(rows, axis=1, out=rows)

    def weighted(self, prob: Array, size: int, replace: bool) -> Array:
        return self.generator.choice(len(prob), size, replace=replace, p=prob)

    def binomials(self, trials: Array, prob: Array) -> Array:
        return np.asarray(self.generator.binomial(np.asarray(trials, dtype=np.int64), prob))

    def poissons(self, mean: Array) -> Array:
        return np.asarray(self.generator.poisson(mean))

    def geometrics(self, prob: float, size: int) -> Array:
        return self.generator.geometric(prob, size) - 1

    def gammas(self, shape: Array) -> Array:
        return np.asarray(self.generator.standard_gamma(shape))

    def students(self, df: Array) -> Array:
        return np.asarray(self.generator.standard_t(np.minimum(df, np.finfo(float).max)))

    def noncentral_chisquares(self, df: Array, ncp: Array) -> Array:
        # NumPy's own refuses 0 degrees of freedom.
        return 2 * self.gammas(df / 2 + self.poissons(ncp / 2))


class _SerialOnly(Source):
    """Stands for R's stream in a worker, and hands any block that draws back to the caller."""

    __slots__ = ()

    @property
    def label(self) -> str:
        return "serial only"

    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        raise NeedsSerial

    uniforms = normals = exponentials = indices = distinct = permutations = _refuse
    weighted = binomials = poissons = geometrics = gammas = index_matrix = reseeded = _refuse
    students = noncentral_chisquares = _refuse

    def bookmark(self) -> Source:
        return self

    def __reduce__(self) -> str:
        return "SERIAL_ONLY"


SERIAL_ONLY: Source = _SerialOnly()
