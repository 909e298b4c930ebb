"""The seeds of the fits that `train` makes, and what caret spends of R's stream on them."""

from dataclasses import dataclass, replace

import numpy as np

from pyboot.checks import Array
from pyboot.crossval import LARGEST_INTEGER, Resamples
from pyboot.random import NumpySource, RStream, Source

_CARETS_SEEDS = 10**6


def advance_without_resamples(source: Source, n: int, has_classes: bool, columns: int) -> None:
    """Spend what caret does under "none", with this many `columns` of probabilities and weights."""
    if isinstance(source, RStream):
        size = min(n, 10)
        for _ in range(2):
            source.skip_distinct(size if has_classes else n, size)
        source.uniforms(size * columns)
        source.skip_distinct(n, size)


@dataclass(frozen=True)
class Seeds:
    """A seed for each split and candidate, and the `final` one for fits to all rows.

    `sample_kind` is R's after `set_seed`, and otherwise None.
    """

    table: Array
    final: int
    sample_kind: str | None

    @classmethod
    def draw(cls, source: Source, resamples: Resamples, candidates: int) -> "Seeds":
        """As in caret, R's stream is left at the start of the final seed."""
        count = len(resamples.usable) * candidates + 1
        if isinstance(source, RStream) and count == 1:
            source = source.copy()
        is_r = isinstance(source, RStream)
        draw = source.distinct if is_r and count <= _CARETS_SEEDS else source.indices
        seeds = draw(_CARETS_SEEDS if is_r else LARGEST_INTEGER, count).astype(np.intp) + 1
        table, final = seeds[:-1].reshape(-1, candidates)[resamples.usable], int(seeds[-1])
        if not isinstance(source, RStream):
            return cls(table, final, None)
        source.jump(final)
        return cls(table, final, source.sample_kind)

    def of(self, candidates: Array) -> "Seeds":
        return replace(self, table=self.table[:, candidates])

    def source(self, seed: int) -> Source:
        return RStream(int(seed), self.sample_kind) if self.sample_kind else NumpySource(int(seed))
