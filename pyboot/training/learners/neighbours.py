"""Exact sums over the k nearest rows, for many k from one search, in bounded memory."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pyboot.checks import Array
from pyboot.engine import checkpoint

# As in caret, a row this close to the k-th squared distance counts as well.
_TIED = 1 + 1e-4
_CELLS = 2**19
_MOST_DISTANCES = 2**23
_WIDEST_TREE, _SMALLEST_TREE = 8, 2000
_GROUP = 16


@dataclass(frozen=True)
class Nearest:
    """Each query's nearest points, by rising squared distance. No other is within `horizon`."""

    points: Array
    distances: Array
    horizon: Array

    def take(self, queries: Array | slice) -> "Nearest":
        return Nearest(self.points[queries], self.distances[queries], self.horizon[queries])

    @classmethod
    def join(cls, parts: list["Nearest"]) -> "Nearest":
        return cls(*map(np.concatenate, zip(*(vars(p).values() for p in parts), strict=True)))


def distinct_rows(x: Array) -> tuple[Array, Array]:
    """The distinct rows, in an order that is not the data's, and which of them each row is."""
    rows = np.ascontiguousarray(x + 0.0)
    keys = rows.view(np.dtype((np.void, rows.itemsize * rows.shape[1]))).ravel()
    _, firsts, owners = np.unique(keys, return_index=True, return_inverse=True)
    return rows[firsts], owners


class Space:
    """The distinct rows of `x` as points, so that a heap of equal rows is one neighbour."""

    def __init__(self, x: Array) -> None:
        self.points, self.owners = distinct_rows(x)

    def __len__(self) -> int:
        return len(self.points)

    def totals(self, values: Array, rows: Array | slice = slice(None)) -> Array:
        """For each point, how many of `rows` lie on it, and then their sums of `values`."""
        owners = self.owners[rows]
        columns = [None, *values[rows].T]
        return np.column_stack([np.bincount(owners, c, len(self)) for c in columns]).astype(float)

    def totals_of_others(self, values: Array) -> Array:
        """For each row, the `totals` of the other rows on its point."""
        others = self.totals(values)[self.owners] - np.column_stack([np.ones(len(values)), values])
        # Subtracting a point's largest value could cancel the rest, so those are summed afresh.
        order = np.lexsort([-abs(values[:, 0].astype(float)), self.owners])
        firsts = np.searchsorted(self.owners[order], np.arange(len(self)))
        others[order[firsts]] = self.totals(values, np.delete(order, firsts))
        return others

    def chunks(self, count: int, width: int) -> Iterator[slice]:
        step = max(1, _CELLS // (min(width, len(self)) * max(self.points.shape[1], 4)))
        step = step if self._has_tree else min(step, max(1, _MOST_DISTANCES // len(self)))
        for start in range(0, count, step):
            checkpoint()
            yield slice(start, min(start + step, count))

    def search(self, queries: Array, width: int) -> Nearest:
        if width >= len(self):
            found = np.broadcast_to(np.arange(len(self)), (len(queries), len(self)))
            return self._measured(queries, found, np.full(len(queries), np.inf))
        if self._has_tree:
            lengths, found = self._tree.query(queries, width)
            return Nearest(found, lengths**2, lengths[:, -1] ** 2)
        return self._measured(queries, *self._screen(queries, width))

    @property
    def _has_tree(self) -> bool:
        return len(self) >= _SMALLEST_TREE and self.points.shape[1] <= _WIDEST_TREE

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(self.points, balanced_tree=False)

    @cached_property
    def _lifted(self) -> tuple[Array, Array]:
        """The centre, and columns whose product with (q, 1) is |p - q|² - |q|²."""
        centre = self.points.mean(axis=0)
        centred = self.points - centre
        lifted = np.zeros((len(centre) + 1, -(-len(self) // _GROUP) * _GROUP))
        lifted[:-1, : len(self)] = -2 * centred.T
        lifted[-1] = np.finfo(float).max
        lifted[-1, : len(self)] = np.einsum("ij,ij->i", centred, centred)
        return centre, lifted

    def _screen(self, queries: Array, width: int) -> tuple[Array, Array]:
        """Likely neighbours from one matrix product, and a horizon that allows for its rounding."""
        centre, lifted = self._lifted
        centred = queries - centre
        found, farthest = _smallest(
            np.column_stack([centred, np.ones(len(queries))]) @ lifted, width
        )
        own = np.einsum("ij,ij->i", centred, centred)
        rounding = 16 * len(lifted) * np.finfo(float).eps * (own + abs(farthest + own))
        return found, farthest + own - rounding

    def _measured(self, queries: Array, found: Array, horizon: Array) -> Nearest:
        gaps = self.points[found]
        gaps -= queries[:, None]
        distances = np.einsum("ijk,ijk->ij", gaps, gaps)
        order = np.arange(len(found))[:, None], distances.argsort(axis=1)
        return Nearest(found[order], distances[order], horizon)


def _smallest(values: Array, count: int) -> tuple[Array, Array]:
    """The columns of each row's `count` smallest values, and the largest of those values."""
    rows, stride = np.arange(len(values))[:, None], values.shape[1] // _GROUP
    columns = np.broadcast_to(np.arange(values.shape[1]), values.shape)
    if stride > 4 * count:
        # They lie in the groups with the smallest minima, which are much faster to find.
        groups = values.reshape(-1, _GROUP, stride).min(axis=1).argpartition(count, axis=1)
        columns = (groups[:, :count, None] + stride * np.arange(_GROUP)).reshape(len(values), -1)
        values = values[rows, columns]
    best = values.argpartition(count - 1, axis=1)[:, :count]
    return columns[rows, best], values[rows[:, 0], best[:, -1]]


@dataclass(frozen=True)
class Poll:
    """Asks the neighbours in `space`, which hold `totals`, for each of `ks`."""

    space: Space
    totals: Array
    ks: Array

    def means(
        self, queries: Array, width: int, known: Nearest | None = None, own: Array | None = None
    ) -> Array:
        """For each k and query, the mean of the values over the neighbours.

        `known` is an earlier search. `own` replaces the totals of each query's own point.
        """
        means = np.empty((len(self.ks), len(queries), self.totals.shape[1] - 1))
        for part in self.space.chunks(len(queries), width):
            nearest = known.take(part) if known else self.space.search(queries[part], width)
            means[:, part], is_sure = self._count(nearest, None if own is None else own[part])
            if len(again := np.flatnonzero(~is_sure) + part.start):
                theirs = None if own is None else own[again]
                means[:, again] = self.means(queries[again], 2 * width, own=theirs)
        return means

    def _count(self, nearest: Nearest, own: Array | None) -> tuple[Array, Array]:
        """The means, and for which queries the search went far enough."""
        running = self.totals[nearest.points]
        if own is not None:
            running[:, 0] = own
        np.cumsum(running, axis=1, out=running)
        rows = np.arange(len(running))[:, None]
        kth = _last_within(running[..., 0], self.ks - 0.5) + 1
        limits = nearest.distances[rows, np.minimum(kth, running.shape[1] - 1)] * _TIED
        sums = running[rows, _last_within(nearest.distances, limits)].swapaxes(0, 1)
        is_sure = (running[:, -1, 0] >= self.ks.max()) & (limits.max(axis=1) < nearest.horizon)
        is_sure |= running.shape[1] == len(self.space)
        return sums[..., 1:] / np.maximum(sums[..., :1], 1), is_sure


def _last_within(ordered: Array, limits: Array) -> Array:
    """In each sorted row, the last place that does not exceed each of the row's limits."""
    rows = np.arange(len(ordered))[:, None]
    # Complex numbers sort by their real part first, so that one search serves all the rows.
    places = np.searchsorted((rows + 1j * ordered).ravel(), rows + 1j * limits, side="right")
    return places - rows * ordered.shape[1] - 1
