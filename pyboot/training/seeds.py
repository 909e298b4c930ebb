"""The random side of fitting: a seed for each fit, and its draws to balance classes and break ties.

After `set_seed` they follow caret, down to the draws that it makes and never uses.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pyboot.checks import Array, must_fit
from pyboot.crossval import LARGEST_INTEGER, Splits, draw_balanced
from pyboot.random import Source, current, resolve

# caret draws its seeds from 1 to this, without replacement.
_CARETS_SEEDS = 10**6
# Without resampling, caret tries the metrics on this many rows of made-up predictions.
_CARETS_TEST_ROWS = 10


@dataclass(frozen=True)
class Seeds:
    """A seed for each split and candidate, and the `final` one for fits to all rows.

    `template` is a source of the kind that drew them. It is only ever reseeded.
    """

    table: Array
    final: int
    template: Source

    @classmethod
    def draw(cls, source: Source, splits: Splits, candidates: int) -> "Seeds":
        """As in caret, R's stream is left at the start of the final seed."""
        count = len(splits.usable) * candidates + 1
        must_fit(f"The seeds of {count:,} fits", 8 * count, "Use fewer candidates or resamples.")
        if not source.follows_r:
            drawn = source.indices(LARGEST_INTEGER, count)
        else:
            # A lone seed is drawn without moving the stream.
            source = source.bookmark() if count == 1 else source
            draw = source.distinct if count <= _CARETS_SEEDS else source.indices
            drawn = draw(_CARETS_SEEDS, count)
        seeds = drawn.astype(np.intp) + 1
        table, final = seeds[:-1].reshape(-1, candidates)[splits.usable], int(seeds[-1])
        source.jump(final)
        return cls(table, final, source.reseeded(final))

    def of(self, candidates: Array) -> "Seeds":
        return replace(self, table=self.table[:, candidates])

    def for_split(self, split: int, candidate: int) -> Source:
        return self.template.reseeded(int(self.table[split, candidate]))

    def for_predict(self) -> Source:
        """R's stream if it ran the training and still runs, or else the final fit's own seed."""
        source = current(None) if self.template.follows_r else None
        return source if source and source.follows_r else resolve(self.final)


@dataclass(frozen=True)
class BalancedRows(Sequence[Array]):
    """One candidate's training rows in each of the `splits`, with the classes `y` evened out.

    As in caret, each fit draws its own from its seed. They are drawn again when needed, since
    all together they could fill the memory. `final` has the rows of its fit to all the data.
    """

    sampling: str
    y: Array
    splits: Splits
    seeds: Seeds
    final: Array

    def __len__(self) -> int:
        return len(self.splits)

    def __getitem__(self, split: Any) -> Any:
        return self.draw(split, self.seeds.for_split(split, 0))

    def draw(self, split: int, source: Source) -> Array:
        rows = self.splits.train_rows(split)
        return rows[draw_balanced(source, self.y[rows], self.sampling)]


def skip_carets_trial_run(source: Source, n: int, has_classes: bool, columns: int) -> None:
    """Make the draws of caret's method "none". `columns` counts probabilities and weights."""
    if source.follows_r:
        size = min(n, _CARETS_TEST_ROWS)
        for _ in range(2):
            source.skip_distinct(size if has_classes else n, size)
        source.uniforms(size * columns)
        source.skip_distinct(n, size)


@dataclass(frozen=True)
class TieRule:
    """How a classifier chooses among classes within `tolerance`, as a share, of the likeliest.

    `choose(probabilities, source)` gives each row's class, by the draws that R would make.
    """

    tolerance: float
    choose: Callable[[Array, Source], Array]

    def are_tied(self, predictions: Array) -> Array:
        by_class = np.ascontiguousarray(np.moveaxis(predictions[..., 1:], -1, 0))
        return (by_class >= by_class.max(axis=0) * (1 - self.tolerance)).sum(axis=0) > 1
