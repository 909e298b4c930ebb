"""The balanced bootstrap: over all replicates, each unit is drawn equally often."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pyboot.bootstrap.schemes.ordinary import Resampling
from pyboot.checks import Array, must_fit
from pyboot.random import NumpySource, Source


@dataclass(frozen=True)
class Balanced(Resampling):
    sim = "balanced"
    title = "BALANCED BOOTSTRAP"

    def draw(self, source: Source, R: int, keep: slice) -> Array:
        advice = "Pass rng= to draw it block by block, or lower R."
        must_fit(f"R's balanced array for R={R:,}", 32 * R * self.width, advice)
        drawn = self.empty(R, keep)
        for members in self.units.by_stratum:
            size = len(members)
            picks = source.distinct(size * R, size * R).reshape(R, size)[keep] if size > 1 else 0
            drawn[:, members] = members[picks % size]
        return drawn

    def chunks(self, source: NumpySource, R: int) -> Iterator[Array]:
        """The same design a chunk at a time: each takes its share of the copies that are left."""
        if R * self.width >= 10**9:
            raise ValueError(
                f"A balanced bootstrap is limited to 10^9 draws, and R={R:,} needs "
                f"{R * self.width:,}. At that size the ordinary bootstrap is as good."
            )
        generator, left = source.generator, np.full(self.width, R)
        for start in range(0, R, self.chunk):
            drawn = self.empty(min(self.chunk, R - start), slice(None))
            for members in self.units.by_stratum:
                taken = generator.multivariate_hypergeometric(
                    left[members], len(members) * len(drawn)
                )
                left[members] -= taken
                drawn[:, members] = generator.permutation(members.repeat(taken)).reshape(
                    len(drawn), -1
                )
            yield drawn

    @property
    def chunk(self) -> int:
        return max(16, 2**19 // self.width)
