"""Exact search for nearest points: by a k-d tree in few columns, and otherwise by products."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pyboot.checks import Array
from pyboot.engine import checkpoint

# Neighbours handled at once: 4 MB of them stay in the processor's cache.
BLOCK_CELLS = 2**19
# A k-d tree beats a matrix product only with few columns and many rows.
_WIDEST_TREE, _SMALLEST_TREE = 8, 2000
# Distances are screened in groups of this many, by their minima.
_GROUP = 16
# That pays once there are this many groups for each neighbour that is wanted.
_FEWEST_GROUPS_EACH = 4
# The most minima that are held at once, and the products that fit the fastest caches.
_MOST_MINIMA, _TILE = 2**21, 2**17
# A generous bound on the rounding error that each column adds to a distance, in machine epsilons.
_ROUNDING = 16
# With more columns, that bound leaves single precision too few digits to settle a search.
_WIDEST_COARSE = 256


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


class Space:
    """The distinct rows of `x` as points, so that many equal rows are searched as one."""

    def __init__(self, x: Array) -> None:
        self.points, self.point_of = distinct_rows(x)

    def __len__(self) -> int:
        return len(self.points)

    def totals(self, values: Array, rows: Array | slice = slice(None)) -> Array:
        """For each point, how many of `rows` lie on it, and then their sums of `values`."""
        point_of = self.point_of[rows]
        columns = [None, *values[rows].T]
        return np.column_stack([np.bincount(point_of, c, len(self)) for c in columns]).astype(float)

    def totals_of_others(self, values: Array) -> Array:
        """For each row, the `totals` of the other rows on its point."""
        own = np.column_stack([np.ones(len(values)), values])
        others = self.totals(values)[self.point_of] - own
        # Subtracting a point's largest value could cancel the rest, so those are summed afresh.
        order = np.lexsort([-abs(values[:, 0].astype(float)), self.point_of])
        firsts = np.searchsorted(self.point_of[order], np.arange(len(self)))
        others[order[firsts]] = self.totals(values, np.delete(order, firsts))
        return others

    def chunks(self, count: int, width: int, values: int = 0) -> Iterator[slice]:
        """Runs of queries that are small enough to search at once, with `values` on each point."""
        step = BLOCK_CELLS // (min(width, len(self)) * max(self.points.shape[1], values, 4))
        step = max(1, step if self._has_tree else min(step, _MOST_MINIMA * _GROUP // len(self)))
        for start in range(0, count, step):
            checkpoint()
            yield slice(start, min(start + step, count))

    def search(self, queries: Array, width: int, is_retry: bool = False) -> Nearest:
        """The first search screens in single precision, which is faster and mostly enough."""
        if width >= len(self):
            found = np.broadcast_to(np.arange(len(self)), (len(queries), len(self)))
            return self.measured(queries, found, np.full(len(queries), np.inf))
        if self._has_tree:
            lengths, found = self._tree.query(queries, width)
            return Nearest(found, lengths**2, lengths[:, -1] ** 2)
        screen = self._fine_screen if is_retry else self._coarse_screen
        return self.measured(queries, *screen.nearest(queries, width))

    def measured(
        self, queries: Array, found: Array, horizon: Array, stretch: Array | None = None
    ) -> Nearest:
        """The `found` points in order, with each query's columns multiplied by its `stretch`."""
        gaps = self.points[found]
        gaps -= queries[:, None]
        if stretch is not None:
            gaps *= stretch[:, None]
            horizon = horizon * stretch.min(axis=1) ** 2
        distances = np.einsum("ijk,ijk->ij", gaps, gaps)
        order = np.arange(len(found))[:, None], distances.argsort(axis=1)
        return Nearest(found[order], distances[order], horizon)

    @property
    def _has_tree(self) -> bool:
        return len(self) >= _SMALLEST_TREE and self.points.shape[1] <= _WIDEST_TREE

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(self.points, balanced_tree=False)

    @cached_property
    def _fine_screen(self) -> "_ProductSearch":
        return _ProductSearch(self.points, np.float64)

    @cached_property
    def _coarse_screen(self) -> "_ProductSearch":
        is_narrow = self.points.shape[1] <= _WIDEST_COARSE
        return _ProductSearch(self.points, np.float32) if is_narrow else self._fine_screen


class _ProductSearch:
    """Finds likely neighbours by matrix products, with a horizon that allows for their rounding.

    The product of (q, 1) with a row of the `expansion` is |p - q|² - |q|².
    """

    def __init__(self, points: Array, dtype: type[np.floating[Any]]) -> None:
        self.count, self.centre = len(points), points.mean(axis=0)
        centred = points - self.centre
        self.unit = abs(centred).max()
        centred /= self.unit
        self.expansion = np.zeros((-(-self.count // _GROUP) * _GROUP, len(self.centre) + 1), dtype)
        self.expansion[: self.count, :-1] = -2 * centred
        self.expansion[: self.count, -1] = np.einsum("ij,ij->i", centred, centred)
        self.expansion[self.count :, -1] = np.finfo(dtype).max

    def nearest(self, queries: Array, width: int) -> tuple[Array, Array]:
        centred, limits = (queries - self.centre) / self.unit, np.finfo(self.expansion.dtype)
        own = np.einsum("ij,ij->i", centred, centred)
        # A query so far out could overflow. It gets any points, and no horizon.
        is_remote = own > np.sqrt(limits.max)
        extended = np.ones((len(queries), len(self.centre) + 1), self.expansion.dtype)
        extended[:, :-1] = np.where(is_remote[:, None], 0, centred)
        if self.count > _FEWEST_GROUPS_EACH * _GROUP * width:
            found, farthest = self._by_groups(extended, width)
        else:
            found, farthest = _smallest(extended @ self.expansion.T, width)
        share = _ROUNDING * extended.shape[1]
        rounding = share * (limits.eps * (own + abs(farthest + own)) + limits.tiny)
        return found, np.where(is_remote, 0, farthest + own - rounding) * self.unit**2

    def _by_groups(self, extended: Array, width: int) -> tuple[Array, Array]:
        """Keeps only the least value of each group, so that the products never leave the cache."""
        groups = self.expansion.reshape(-1, _GROUP, extended.shape[1])
        minima = np.empty((len(groups), len(extended)), extended.dtype)
        step, columns = max(1, _TILE // (_GROUP * len(extended))), extended.T.copy()
        for start in range(0, len(groups), step):
            products = self.expansion[start * _GROUP : (start + step) * _GROUP] @ columns
            by_group = products.reshape(-1, _GROUP, len(extended))
            by_group.min(axis=1, out=minima[start : start + step])
        chosen, last_minimum = _smallest(minima.T.copy(), width)
        members = groups[chosen].reshape(len(extended), -1, extended.shape[1])
        best, last = _smallest((members @ extended[..., None])[..., 0], width)
        found = np.take_along_axis(chosen, best // _GROUP, axis=1) * _GROUP + best % _GROUP
        return found, np.minimum(last, last_minimum)


def distinct_rows(x: Array) -> tuple[Array, Array]:
    """The distinct rows, in an order that is not the data's, and which of them each row is."""
    rows = np.ascontiguousarray(x + 0.0)
    keys = rows.view(np.dtype((np.void, rows.itemsize * rows.shape[1]))).ravel()
    order = keys.argsort()
    rows, point_of = rows[order], np.empty(len(rows), np.intp)
    is_new = np.append(True, (rows[1:] != rows[:-1]).any(axis=1))
    point_of[order] = np.cumsum(is_new) - 1
    return (rows if is_new.all() else rows[is_new]), point_of


def _smallest(values: Array, count: int) -> tuple[Array, Array]:
    """The columns of each row's `count` smallest values, and the largest of those values."""
    best = values.argpartition(count - 1, axis=1)[:, :count]
    return best, values[np.arange(len(values)), best[:, -1]]
