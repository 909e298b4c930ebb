"""Blocks of weights. A resample, a fold and a jackknife deletion are each one row of a block."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from pyboot.checks import Array
from pyboot.engine.threads import checkpoint, scratch_array

# The cells that one pass works on: few enough to stay in the cache, and enough that threads
# seldom wait for the GIL.
TILE = 2**18
# A narrower tile would spend its time in Python, however many rows it has.
_NARROWEST_TILE = 256
# OpenBLAS is three times as fast on a product with at most this many columns and multiplications,
# which it does not pack. Parts of fewer rows would lose that gain to the calls.
_THIN_COLUMNS, _UNPACKED_PRODUCT, _FEWEST_ROWS = 16, 10**6, 4
# Below this many columns, a matrix-vector product for each is up to twice as fast as one product.
_FEWEST_COLUMNS = 3
# For a result of up to this many cells matmul keeps the GIL, however long the rows.
_KEEPS_GIL = 500
# Taking a term that is this share of a sum away from it would lose three digits or more.
_DOMINANT_SHARE = 0.999
# The cells of one search for ranks, whose arrays then fit in scratch memory.
_SELECTED_AT_ONCE = 2**20
# The cells that are counted together: their numbers fit in 16 bits, and stay in the cache.
_COUNTED_AT_ONCE = 60_000


def tiles(rows: int, n: int) -> Iterator[slice]:
    """Slices of `n` columns, each of which makes about a tile of an array with `rows` rows."""
    width = max(1, -(-n // max(1, round(n / max(TILE // rows, _NARROWEST_TILE)))))
    for start in range(0, n, width):
        checkpoint()
        yield slice(start, min(start + width, n))


def inner(left: Array, right: Array) -> Array:
    """The inner product of each row of `left` with each row of `right`."""
    if 1 < len(right) < _FEWEST_COLUMNS:
        return np.hstack([inner(left, row[None]) for row in right])
    step = _UNPACKED_PRODUCT // (right.size or 1)
    if len(right) <= _THIN_COLUMNS and _FEWEST_ROWS <= step < len(left):
        parts = np.array_split(left, -(-len(left) // step))
        return np.concatenate([inner(part, right) for part in parts])
    if len(left) * len(right) > _KEEPS_GIL:
        return left @ right.T
    return np.dot(as_floats(left), as_floats(right).T)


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

    @cached_property
    def cached_sums(self) -> WeakKeyDictionary[object, dict[str, Array]]:
        """The sums that each sample has already taken under these weights."""
        return WeakKeyDictionary()

    def __len__(self) -> int:
        return len(self.array)

    def take(self, replicates: Array) -> "Weights":
        if self.are_ones:
            return Weights.ones(len(replicates), self.array.shape[1])
        return Weights(self.array[replicates], self.total)

    def tile(self, columns: slice, rows: Array | slice = slice(None)) -> Array:
        """Part of the block, as floats."""
        part = self.array[rows, columns]
        return part if part.dtype == float else as_floats(part)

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
        if size > 1 and size * width > _SELECTED_AT_ONCE:
            halves = slice(size // 2), slice(size // 2, size)
            parts = (
                (Weights(self.array[h]), order[h] if order.ndim > 1 else order, ranks[h])
                for h in halves
            )
            return np.concatenate([Weights.select(*part) for part in parts])
        if order.ndim == 1:
            return _places_passing(self.array.take(order, 1), ranks)
        return _places_passing(np.take_along_axis(self.array, order, 1), ranks)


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
        part = scratch_array((len(gaps), stop - start))
        part.fill(1)
        part[inside, gaps[inside]] = 0
        return part

    def sums(self, features: Array) -> Array:
        own = features[:, self.rows].T
        rest = features.sum(axis=1) - own
        dominates = abs(own) > _DOMINANT_SHARE * abs(features).sum(axis=1)
        for i in np.flatnonzero(dominates.any(axis=1)):
            rest[i] = np.delete(features, self.rows[i], axis=1).sum(axis=1)
        return rest

    def select(self, order: Array, ranks: Array) -> Array:
        if order.ndim > 1:
            return super().select(order, ranks)
        place = np.full(self.n, self.n)
        place[order] = np.arange(len(order))
        return np.clip(ranks + (place[self.rows, None] <= ranks), 0, len(order) - 1).astype(np.intp)


def _places_passing(ordered: Array, ranks: Array) -> Array:
    """Finds the group of places first, so that only that group's weights need a running sum."""
    size, width = ordered.shape
    span = math.isqrt(width) + 1
    padded = scratch_array((size, -(-width // span), span), ordered.dtype)
    flat = padded.reshape(size, -1)
    flat[:, :width], flat[:, width:] = ordered, 0
    totals = np.dot(as_floats(padded.reshape(-1, span)), np.ones(span))
    totals = totals.reshape(size, 1, -1)
    passed = totals.cumsum(axis=2) <= ranks[..., None]
    group = np.minimum(passed.sum(axis=2), padded.shape[1] - 1)
    rest = ranks - (totals * passed).sum(axis=2)
    within = padded[np.arange(size)[:, None], group].cumsum(axis=2) <= rest[..., None]
    return np.minimum(group * span + within.sum(axis=2), width - 1)


def count(indices: Array, n: int) -> Array:
    """How often each of `n` positions occurs in each row of `indices`."""
    length = indices.shape[1]
    if _COUNTED_AT_ONCE < length <= 2 * n:
        # Bytes stay in the cache. If one of them overflows, its row's total shows it.
        counts = _counted(indices, n, np.dtype(np.uint8))
        if (counts.sum(axis=1, dtype=np.uint32) == length).all():
            return counts
    return _counted(indices, n, np.min_scalar_type(length))


def _counted(indices: Array, n: int, dtype: np.dtype[Any]) -> Array:
    rows = max(1, _COUNTED_AT_ONCE // max(n, indices.shape[1]))
    offsets = np.arange(0, rows * n, n).astype(np.uint16)[:, None]
    counts = scratch_array((len(indices), n), dtype)
    counts.fill(0)
    cells = scratch_array((indices[:rows].size,), np.intp)
    for start in range(0, len(indices), rows):
        part = indices[start : start + rows]
        own = cells[: part.size]
        own[:] = (part + offsets[: len(part)] if rows > 1 else part).ravel("K")
        # add.at is fast only for flat arrays, and an increment of their own dtype.
        np.add.at(counts[start : start + rows].ravel(), own, counts.dtype.type(1))
    return counts


def as_floats(array: Array) -> Array:
    """Contiguous floats, in scratch memory unless the array already is such."""
    if array.dtype == float and array.flags.forc:
        return array
    floats = scratch_array(array.shape)
    floats[...] = array
    return floats
