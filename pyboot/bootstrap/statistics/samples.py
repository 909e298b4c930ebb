"""The moments and order statistics of some columns, under a block of weights."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np

from pyboot.checks import Array
from pyboot.formula.transforms import between
from pyboot.weights import Weights


@dataclass
class Moments:
    """For each replicate: the weight, each column's sum and mean, and the centred products.

    The products of columns x and y are xx, xy and yy.
    """

    count: Array
    sums: Array
    means: Array
    products: Array


class Sample:
    """A column, or `keep`, has one value for each row, or a row of them for each replicate."""

    def __init__(self, columns: list[Array], keep: Array | None) -> None:
        self.columns, self.keep = columns, keep
        self.keep_varies = keep is not None and keep.ndim == 2
        self.is_fixed = not self.keep_varies and all(x.ndim == 1 for x in columns)
        self.pairs = list(combinations_with_replacement(range(len(columns)), 2))

    @cached_property
    def is_plain(self) -> bool:
        """Whether its moments are weighted sums of fixed, finite features."""
        return self.is_fixed and all(np.isfinite(x[self._kept]).all() for x in self.columns)

    @cached_property
    def _kept(self) -> Array | slice:
        return slice(None) if self.keep is None else np.flatnonzero(self.keep)

    def count(self, weights: Weights) -> Array:
        if self.keep is None and weights.total is not None:
            return np.full(len(weights), float(weights.total))
        if self.keep_varies:
            return self._dense(weights).sum(axis=1)
        return weights.sums(self._indicator)[:, 0]

    @cached_property
    def _indicator(self) -> Array:
        return (np.ones(self.columns[0].shape[-1]) if self.keep is None else 1.0 * self.keep)[None]

    def moments(self, weights: Weights, second: bool = False) -> Moments:
        if not self.is_plain:
            return self._two_pass(self._dense(weights), second)
        count, k = self.count(weights), len(self.columns)
        sums = weights.sums(self._both_orders if second else self._deviations).T
        first, raw, centres = sums[:k], sums[k:], self._centres[:, None]
        found = Moments(count, centres * count + first, centres + first / count, raw.copy())
        if not second:
            return found
        found.products -= [first[i] * first[j] / count for i, j in self.pairs]
        # A resample with little spread, far from the centre, has lost its digits.
        lost = np.flatnonzero((found.products < 1e-5 * raw)[[0, -1]].any(axis=0))
        for rows in (
            np.array_split(lost, len(lost) * self._deviations.size // 2**20 + 1)
            if len(lost)
            else ()
        ):
            found.products[:, rows] = self._two_pass(self._dense(weights, rows), True).products
        return found

    @cached_property
    def _centres(self) -> Array:
        """A middling value of each column. Outliers leave it alone, and integers stay whole."""
        kept = [x[self._kept] for x in self.columns]
        spaced = [np.sort(x[:: len(x) // 200 + 1]) for x in kept]
        return np.array([x[len(x) // 2] if len(x) else 0.0 for x in spaced])

    @cached_property
    def _deviations(self) -> Array:
        deviations = np.array(self.columns) - self._centres[:, None]
        return deviations if self.keep is None else np.where(self.keep, deviations, 0)

    @cached_property
    def _both_orders(self) -> Array:
        d = self._deviations
        return np.array([*d, *(d[i] * d[j] for i, j in self.pairs)])

    def _dense(self, weights: Weights, rows: Array | slice = slice(None)) -> Array:
        dense = weights.tile(slice(None), rows)
        return dense if self.keep is None else dense * self.keep

    def _two_pass(self, dense: Array, second: bool) -> Moments:
        count, columns = dense.sum(axis=1), [_absent_as_zero(x, dense) for x in self.columns]
        sums = np.array([np.vecdot(dense, x) for x in columns])
        if not second:
            return Moments(count, sums, sums / count, np.empty(0))
        # About one of the resample's own values, a constant column is exactly zero.
        own = np.arange(len(dense)), dense.argmax(axis=1)
        centred = [x - np.broadcast_to(x, dense.shape)[own][:, None] for x in columns]
        for d in centred:
            d -= (np.vecdot(dense, d) / count)[:, None]
        products = [np.vecdot(dense * centred[i], centred[j]) for i, j in self.pairs]
        return Moments(count, sums, sums / count, np.array(products))

    def quantiles(self, weights: Weights, probabilities: Array) -> Array:
        """R's type 7 for counts. For other weights, the inverse of their distribution function."""
        count = self.count(weights)[:, None]
        if self.keep is not None and not self.is_fixed:
            weights = Weights(weights.array * self.keep)
        if not self._order.size:
            return np.full((len(weights), probabilities.shape[-1]), np.nan)
        if weights.are_counts:
            rank = 1 + (count - 1) * probabilities
            below = np.floor(rank)
            ranks = np.hstack([below - 1, np.minimum(below, count - 1)])
            low, high = np.hsplit(self._at(weights, ranks), 2)
            found = between(low, high, rank - below)
        else:
            found = self._at(weights, count * np.clip(probabilities, 1e-12, 1 - 1e-12))
        return np.where((count > 0) & ~self._has_gaps(weights), found, np.nan)

    def trimmed_mean(self, weights: Weights, trim: float) -> Array:
        dense = self._dense(weights)
        order = np.broadcast_to(self._order, (len(dense), self._order.shape[-1]))
        ordered, count = np.take_along_axis(dense, order, 1), dense.sum(axis=1, keepdims=True)
        cut = np.floor(count * trim) if weights.are_counts else count * trim
        inner = np.diff(np.clip(ordered.cumsum(axis=1), cut, count - cut), axis=1, prepend=cut)
        mean = np.vecdot(inner, _absent_as_zero(self._sorted, inner)) / inner.sum(axis=1)
        return np.where(self._has_gaps(weights), np.nan, mean[:, None])

    @cached_property
    def _order(self) -> Array:
        order = np.argsort(self.columns[0], axis=-1)
        return order[self.keep[order]] if self.is_fixed and self.keep is not None else order

    @cached_property
    def _sorted(self) -> Array:
        return np.take_along_axis(self.columns[0], self._order, -1)

    def _at(self, weights: Weights, ranks: Array) -> Array:
        places = weights.select(self._order, ranks)
        return (
            self._sorted[places]
            if self._sorted.ndim == 1
            else np.take_along_axis(self._sorted, places, 1)
        )

    def _has_gaps(self, weights: Weights) -> Array:
        if not np.isnan(self._sorted[..., -1:]).any():
            return np.array(False)
        return (np.isnan(self.columns[0]) * self._dense(weights)).sum(axis=1, keepdims=True) > 0


def _absent_as_zero(x: Array, weights: Array) -> Array:
    """A value that is not finite must spoil only the replicates that hold it."""
    return x if np.isfinite(x).all() else np.where(weights > 0, x, 0)
