"""Which rows each replicate of a block holds: how often, and in what order."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pyboot.checks import Array
from pyboot.engine import LeaveOut, Weights, count


class Resamples:
    """A block of resamples of `n` rows, known by their counts. Each has its rows in data order.

    Most summaries need only the counts, so positions are made when order first matters.
    """

    def __init__(self, weights: Weights, n: int) -> None:
        self.weights, self.n = weights, n

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def length(self) -> int | None:
        """The number of rows in a resample, if all are known to have the same."""
        return None if self.weights.total is None else int(self.weights.total)

    @property
    def are_in_place(self) -> bool:
        return self.weights.are_ones

    def one(self, replicate: int) -> Array:
        return np.repeat(np.arange(self.n), self.weights.take(np.array([replicate])).array[0])

    def take(self, replicates: Array) -> "Resamples":
        return Resamples(self.weights.take(replicates), self.n)

    @cached_property
    def positions(self) -> Array:
        """A row for each replicate. Those that are shorter than the longest end in -1."""
        if self.are_in_place:
            return np.broadcast_to(np.arange(self.n), (len(self), self.n))
        if isinstance(self.weights, LeaveOut):
            return np.arange(self.n - 1) + (np.arange(self.n - 1) >= self.weights.rows[:, None])
        return _padded([self.one(replicate) for replicate in range(len(self))])


class Drawn(Resamples):
    """Resamples that are known by their positions: an array, or a list of unequal rows."""

    def __init__(self, drawn: Array | list[Array], n: int) -> None:
        self.drawn, self.n = drawn, n

    def __len__(self) -> int:
        return len(self.drawn)

    @property
    def length(self) -> int | None:
        return None if isinstance(self.drawn, list) else self.drawn.shape[1]

    @property
    def are_in_place(self) -> bool:
        return False

    def one(self, replicate: int) -> Array:
        return self.drawn[replicate].astype(np.intp)

    def take(self, replicates: Array) -> "Drawn":
        drawn = self.drawn
        taken = [drawn[i] for i in replicates] if isinstance(drawn, list) else drawn[replicates]
        return Drawn(taken, self.n)

    @cached_property
    def weights(self) -> Weights:  # type: ignore[override]
        if isinstance(self.drawn, list):
            return Weights(np.array([np.bincount(row, minlength=self.n) for row in self.drawn]))
        return Weights(count(self.drawn, self.n), self.length)

    @cached_property
    def positions(self) -> Array:
        drawn = self.drawn
        return _padded(drawn) if isinstance(drawn, list) else drawn.astype(np.intp, order="C")


def _padded(rows: list[Array]) -> Array:
    padded = np.full((len(rows), max(map(len, rows))), -1)
    for target, row in zip(padded, rows, strict=True):
        target[: len(row)] = row
    return padded


@dataclass(frozen=True, eq=False)
class Selection:
    """The rows of some resamples that `keep` marks, for all replicates at once or for each."""

    resamples: Resamples
    keep: Array | None = None

    @classmethod
    def in_place(cls, replicates: int, n: int) -> "Selection":
        """Every row once, where it stands."""
        return cls(Resamples(Weights.ones(replicates, n), n))

    @property
    def n(self) -> int:
        return self.resamples.n

    @property
    def length(self) -> int | None:
        return self.resamples.length if self.keep is None else None

    @property
    def is_whole(self) -> bool:
        """Whether every replicate has every row once, where it stands."""
        return self.resamples.are_in_place and self.keep is None

    def first(self) -> Array:
        """The rows of the first replicate, in order."""
        rows = self.resamples.one(0)
        return rows if self.keep is None else rows[np.atleast_2d(self.keep)[0][rows]]

    def where(self, mask: Array) -> "Selection":
        return Selection(self.resamples, mask if self.keep is None else self.keep & mask)

    def narrowed(self, mask: Array) -> "Selection":
        """As `where`, but a mask that keeps every row leaves the selection as it is."""
        return self if mask.all() else self.where(mask)

    def holds_any(self, mask: Array) -> Array:
        """For each replicate, whether it has one of the marked rows."""
        return self.where(mask).lengths > 0

    def is_same(self, other: "Selection") -> bool:
        ours, theirs = self.resamples, other.resamples
        both_in_place = ours.are_in_place and theirs.are_in_place and ours.n == theirs.n
        if ours is not theirs and not both_in_place:
            return False
        if self.keep is None or other.keep is None or self.keep is other.keep:
            return self.keep is other.keep
        return np.array_equal(self.keep, other.keep)

    @cached_property
    def counts(self) -> Array:
        """How often each replicate holds each row."""
        weights = self.resamples.weights.array
        return weights if self.keep is None else weights * self.keep

    @cached_property
    def lengths(self) -> Array:
        if self.length is not None:
            return np.full(len(self.resamples), self.length)
        if self.keep is not None and self.keep.ndim == 1:
            return self.resamples.weights.sums(1.0 * self.keep[None])[:, 0].astype(np.intp)
        return self.counts.sum(axis=1, dtype=np.intp)

    def take(self, replicates: Array) -> "Selection":
        is_shared = self.keep is None or self.keep.ndim == 1
        keep = self.keep if is_shared else np.asarray(self.keep)[replicates]
        return Selection(self.resamples.take(replicates), keep)

    def positions(self) -> Array:
        """The rows in order, for the replicates that have as many as the first. Others get 0."""
        order, length = self.resamples.positions, int(self.lengths[0])
        if self.length is not None:
            return order
        alike = self.lengths == length
        held = order[alike] >= 0
        if self.keep is not None:
            keep = np.broadcast_to(self.keep, (len(order), self.n))[alike]
            held &= np.take_along_axis(keep, order[alike], 1)
        positions = np.zeros((len(order), length), np.intp)
        positions[alike] = order[alike][held].reshape(np.count_nonzero(alike), length)
        return positions


def gathered(cells: Array, positions: Array) -> Array:
    """Each replicate's values at its positions. `cells` has one row for all, or one for each."""
    if len(cells) == 1:
        return cells[0].take(positions, axis=0)
    starts = np.arange(len(cells))[:, None] * cells.shape[1]
    return cells.reshape(-1, *cells.shape[2:]).take(positions + starts, axis=0)
