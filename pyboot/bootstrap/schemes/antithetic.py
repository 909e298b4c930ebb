"""The antithetic bootstrap: each resample has a mirror, with the ranks of influence reversed."""

from dataclasses import dataclass

import numpy as np

from pyboot.bootstrap.schemes.ordinary import Resampling, resample
from pyboot.checks import Array, must_fit
from pyboot.random import NumpySource, Source


@dataclass(frozen=True)
class Antithetic(Resampling):
    influence: Array

    sim = "antithetic"
    title = "ANTITHETIC BOOTSTRAP"

    def draw(self, source: Source, R: int, keep: slice) -> Array:
        if isinstance(source, NumpySource):
            first = resample(self.units, source, R // 2, slice(None))
            return np.stack([first, self._mirror(source)[first]], axis=1).reshape(R, -1)[keep]
        must_fit(
            f"R's antithetic array for R={R:,}", 3 * R * self.bytes_each, "Pass rng=, or lower R."
        )
        drawn, half = self.empty(R, slice(None)), R // 2
        for members in self.units.by_stratum:
            size = len(members)
            picks = source.indices(size, half * size).reshape(size, half).T
            opposite = _opposites(self.influence[members], source)
            drawn[:half, members], drawn[half : 2 * half, members] = (
                members[picks],
                members[opposite][picks],
            )
            drawn[2 * half :, members] = members[source.indices(size, R % 2 * size)].reshape(
                -1, size
            )
        return drawn[keep]

    def _mirror(self, source: Source) -> Array:
        """Each unit's opposite within its stratum, with ties ranked at random."""
        order = np.lexsort([source.uniforms(self.width), self.influence, self.units.stratum_codes])
        _, starts, sizes = self.units.stratum_layout
        mirror = np.empty(self.width, dtype=np.intp)
        mirror[order] = order[np.repeat(2 * starts + sizes - 1, sizes) - np.arange(self.width)]
        return mirror

    @property
    def chunk(self) -> int:
        return 2 * max(8, super().chunk // 2)


def _opposites(influence: Array, source: Source) -> Array:
    order = np.argsort(influence, kind="stable")
    _, starts, sizes = np.unique(influence[order], return_index=True, return_counts=True)
    for start, size in zip(starts[sizes > 1], sizes[sizes > 1], strict=True):
        tied = order[start : start + size].copy()
        order[start + source.distinct(size, size)] = tied
    opposite = np.empty_like(order)
    opposite[order] = order[::-1]
    return opposite
