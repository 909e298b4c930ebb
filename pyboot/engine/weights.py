"""Blocks of weights. A resample, a fold and a jackknife deletion are each one row of a block."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from pyboot.checks import Array
from pyboot.engine.running import checkpoint

# The cells that one pass works on: few enough to stay in the cache, and enough that threads
# seldom wait for the GIL.
TILE = 2**18


def tiles(rows: int, n: int) -> Iterator[slice]:
    """Slices of `n` columns, each of which makes about a tile of an array with `rows` rows."""
    width = max(1, -(-n // max(1, round(n / max(TILE // rows, 256)))))
    for start in range(0, n, width):
        checkpoint()
        yield slice(start, min(start + width, n))


def inner(left: Array, right: Array) -> Array:
    """The inner product of each row of `left` with each row of `right`."""
    # OpenBLAS is three times as fast on a thin product that is small enough to need no packing.
    step = 10**6 // (right.size or 1)
    if len(right) <= 16 and 4 <= step < len(left):
        parts = np.array_split(left, -(-len(left) // step))
        return np.concatenate([inner(part, right) for part in parts])
    # matmul keeps the GIL when its result is small, however long the rows; dot copies slices.
    return np.dot(left, right.T) if len(left) * len(right) <= 500 else left @ right.T


class Weights:
    """`array` has a row for each replicate and a column for each row of the data.

    `total` is the sum of a row, where all rows are known to have the same.
    """

    are_ones = False

    def __init__(self, array: Array, total: float | None = None) -> None:
        self.array, self.total = array, total

    @classmethod
    def ones(cls, size: int, n: int) -> "Weights":
        return _Ones(np.broadcast_to(np.uint8(1), (size, n)), n)

    @property
    def are_counts(self) -> bool:
        return self.array.dtype.kind != "f"

    def __len__(self) -> int:
        return len(self.array)

    def take(self, replicates: Array) -> "Weights":
        if self.are_ones:
            return Weights.ones(len(replicates), self.array.shape[1])
        return Weights(self.array[replicates], self.total)

    def tile(self, columns: slice, rows: Array | slice = slice(None)) -> Array:
        """Part of the block, as floats."""
        return self.array[rows, columns].astype(float, copy=False)

    def sums(self, features: Array) -> Array:
        """Each replicate's weighted sum of each row of `features`."""
        total = np.zeros((len(self), len(features)))
        for columns in tiles(*self.array.shape):
            total += inner(self.tile(columns), features[:, columns])
        return total

    def select(self, order: Array, ranks: Array) -> Array:
        """The place in `order` at which each replicate's running weight passes each of its ranks.

        `order` lists rows of the data, for all replicates at once or for each its own.
        """
        size, width = len(self), order.shape[-1]
        ordered = (
            self.array.take(order, 1)
            if order.ndim == 1
            else np.take_along_axis(self.array, order, 1)
        )
        # Find the group of places first, so that only its weights need a running sum.
        span = math.isqrt(width) + 1
        padded = np.zeros((size, -(-width // span), span), ordered.dtype)
        padded.reshape(size, -1)[:, :width] = ordered
        totals = np.dot(padded.reshape(-1, span).astype(float), np.ones(span)).reshape(size, 1, -1)
        passed = totals.cumsum(axis=2) <= ranks[..., None]
        group = np.minimum(passed.sum(axis=2), padded.shape[1] - 1)
        rest = ranks - (totals * passed).sum(axis=2)
        within = padded[np.arange(size)[:, None], group].cumsum(axis=2) <= rest[..., None]
        return np.minimum(group * span + within.sum(axis=2), width - 1)


class _Ones(Weights):
    are_ones = True


class LeaveOut(Weights):
    """Unit weights, less one row of the data in each replicate. Sums cost one subtraction."""

    def __init__(self, rows: Array, n: int) -> None:
        self.rows, self.n, self.total = rows, n, n - 1

    @property
    def are_counts(self) -> bool:
        return True

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def array(self) -> Array:  # type: ignore[override]
        return (np.arange(self.n) != self.rows[:, None]).view(np.uint8)

    def take(self, replicates: Array) -> "LeaveOut":
        return LeaveOut(self.rows[replicates], self.n)

    def tile(self, columns: slice, rows: Array | slice = slice(None)) -> Array:
        start, stop, _ = columns.indices(self.n)
        gaps = self.rows[rows] - start
        inside = np.flatnonzero((gaps >= 0) & (gaps < stop - start))
        part = np.ones((len(gaps), stop - start))
        part[inside, gaps[inside]] = 0
        return part

    def sums(self, features: Array) -> Array:
        own = features[:, self.rows].T
        rest = features.sum(axis=1) - own
        # Subtraction would lose the digits of a sum that one row dominates.
        for i in np.flatnonzero((abs(own) > 0.999 * abs(features).sum(axis=1)).any(axis=1)):
            rest[i] = np.delete(features, self.rows[i], axis=1).sum(axis=1)
        return rest

    def select(self, order: Array, ranks: Array) -> Array:
        if order.ndim > 1:
            return super().select(order, ranks)
        place = np.full(self.n, self.n)
        place[order] = np.arange(len(order))
        return np.clip(ranks + (place[self.rows, None] <= ranks), 0, len(order) - 1).astype(np.intp)


def count(indices: Array, n: int) -> Array:
    """How often each of `n` positions occurs in each row of `indices`."""
    rows = max(1, 2**16 // max(n, indices.shape[1]))
    offsets = np.arange(0, rows * n, n).astype(np.uint16)[:, None]
    counts = np.empty((len(indices), n), np.min_scalar_type(indices.shape[1]))
    for start in range(0, len(indices), rows):
        part = indices[start : start + rows]
        cells = (part + offsets[: len(part)]).ravel("K").astype(np.intp, copy=False)
        counts[start : start + rows] = np.bincount(cells, minlength=len(part) * n).reshape(-1, n)
    return counts
