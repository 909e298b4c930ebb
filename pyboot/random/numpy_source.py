"""NumPy's draws, in independent substreams of one seed."""

import numpy as np

from pyboot.checks import Array
from pyboot.random.source import Source


class NumpySource(Source):
    """The substream `key` of `seed`. Making one costs almost nothing until it draws."""

    __slots__ = ("_generator", "key", "seed")

    def __init__(self, seed: int, key: tuple[int, ...] = ()) -> None:
        self.seed = seed
        self.key = key
        self._generator: np.random.Generator | None = None

    @property
    def generator(self) -> np.random.Generator:
        if self._generator is None:
            sequence = np.random.SeedSequence(self.seed, spawn_key=self.key)
            self._generator = np.random.Generator(np.random.SFC64(sequence))
        return self._generator

    @property
    def label(self) -> str:
        return f"rng={self.seed}"

    def child(self, *key: int) -> "NumpySource":
        """An independent source, the same whatever this one has drawn."""
        return NumpySource(self.seed, self.key + key)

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
