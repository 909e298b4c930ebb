"""NumPy's draws, in independent substreams of one seed."""

import copy

import numpy as np

from pyboot.checks import Array
from pyboot.random.source import Source

# Up to here, 16 random bits are seldom rejected, and so give a position fastest.
_SHORT_INDICES = 2**11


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

    child = substream

    def bookmark(self) -> "NumpySource":
        twin = NumpySource(self.seed, self.key)
        if self._generator is not None:
            twin._generator = copy.deepcopy(self._generator)
        return twin

    def reseeded(self, seed: int) -> "NumpySource":
        return NumpySource(int(seed))

    def fresh(self) -> "NumpySource":
        """This source as it was before its first draw."""
        return NumpySource(self.seed, self.key)

    def uniforms(self, size: int) -> Array:
        return self.generator.random(size)

    def normals(self, size: int) -> Array:
        return self.generator.standard_normal(size)

    def exponentials(self, size: int) -> Array:
        return self.generator.standard_exponential(size)

    def indices(self, n: int, size: int) -> Array:
        return self.generator.integers(n, size=size, dtype=np.intp)

    def index_matrix(self, n: int, rows: int, columns: int, keep: slice) -> Array:
        dtype = np.uint16 if n <= _SHORT_INDICES else np.intp
        return self.generator.integers(n, size=(rows, columns), dtype=dtype)[keep]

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
