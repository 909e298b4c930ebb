"""The moments and order statistics of some columns, under a block of weights."""

import math
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np

from pyboot.checks import Array
from pyboot.engine.weights import TILE, Weights, as_floats

# A sum of squares that shrinks to this share on centring has too few digits left.
_CANCELLED = 1e-5
# Moments about a fixed centre lose digits once the first, squared, passes this share of the second.
_OFF_CENTRE = 0.9
# How many evenly spaced values to look at for a middling one.
_SPACED = 200
# Weights that are not counts add up with rounding, so the ends lie this far inside their total.
_INSIDE = 1e-12
# A larger power of two could overflow when a value is added to it.
_LARGEST_GRID = 2.0**1020


class Sample:
    """Columns, and a mask `keep` of the rows that count.

    Each has one value for each row of the data, or a row of them for each replicate. What does
    not depend on the weights is computed once, so a fixed sample can serve many blocks.
    """

    def __init__(self, columns: list[Array], keep: Array | None = None) -> None:
        self.columns, self.keep = columns, keep
        self.keep_varies = keep is not None and keep.ndim == 2
        self.is_fixed = not self.keep_varies and all(x.ndim == 1 for x in columns)
        self.pairs = list(combinations_with_replacement(range(len(columns)), 2))

    @cached_property
    def is_linear(self) -> bool:
        """Whether its moments are weighted sums of fixed, finite features."""
        return self.is_fixed and bool(np.isfinite(self._kept_columns).all())

    @cached_property
    def has_whole_numbers(self) -> bool:
        """Whether the first column has only whole numbers. A look at its start often tells."""
        x = self.columns[0]
        return not any((part % 1 > 0).any() for part in (x.ravel()[:_SPACED], x))

    @cached_property
    def largest(self) -> Array:
        """The largest size of a value in each column, whether its row counts or not."""
        return np.array([np.fmax.reduce(abs(x), None, initial=0) for x in self.columns])

    @cached_property
    def strict_order(self) -> Array | None:
        """Each replicate's rows in order of its own values, unless any of those are tied."""
        has_ties = (self._sorted[:, 1:] == self._sorted[:, :-1]).any()
        return None if has_ties else self._order

    def count(self, weights: Weights) -> Array:
        if self.keep is None and weights.total is not None:
            return np.full(len(weights), float(weights.total))
        if self.keep_varies:
            return (weights.array * self.keep).sum(axis=1, dtype=float)
        return self._cached_sums(weights, "_indicator")[0].copy()

    def sums(self, weights: Weights) -> Array:
        """A row for each column, and a value for each replicate."""
        if self.is_linear:
            return np.add(*self._split_sums(weights))
        if weights.are_ones and self.keep is None:
            return np.array([_for_each_replicate(x, weights).sum(axis=1) for x in self.columns])
        dense = self._float_weights(weights)
        return np.array([np.vecdot(dense, _absent_as_zero(x, dense)) for x in self.columns])

    def means(self, weights: Weights) -> Array:
        """As `sums`. A mean that equals one of the values is not left a last digit away."""
        count = self.count(weights)
        if not self.is_linear:
            return self.sums(weights) / count
        if not weights.are_counts:
            return self._centres[:, None] + weights.sums(self._deviations).T / count
        high, low = self._split_sums(weights)
        rough = _leading_half((high + low) / count)
        return rough + (high - rough * count + low) / count

    def products(self, weights: Weights) -> Array:
        """The sums of centred products, in the order of `pairs`: for two columns, xx, xy, yy."""
        if not self.is_linear:
            return self._two_pass(weights, slice(None))
        count, k = self.count(weights), len(self.columns)
        sums = self._cached_sums(weights, "_deviations_and_products")
        first, raw = sums[:k], sums[k:]
        products = raw - [first[i] * first[j] / count for i, j in self.pairs]
        # A resample with little spread, far from the centre, has lost its digits.
        squares = [i == j for i, j in self.pairs]
        lost = np.flatnonzero((products < _CANCELLED * raw)[squares].any(axis=0))
        step = TILE // self._deviations.size + 1
        for rows in (lost[i : i + step] for i in range(0, len(lost), step)):
            products[:, rows] = self._two_pass(weights, rows)
        return products

    def central_moment(self, weights: Weights, order: int) -> Array:
        """The mean power of the first column's deviations from its mean."""
        count = self.count(weights)
        if self.is_linear:
            raw = weights.sums(self._deviations[:1] ** np.arange(1, order + 1)[:, None]).T / count
            if not (raw[0] ** 2 > _OFF_CENTRE * raw[1]).any():
                each = enumerate([1, *raw])
                terms = [math.comb(order, k) * m * (-raw[0]) ** (order - k) for k, m in each]
                return np.sum(terms, axis=0)
        dense = self._float_weights(weights)
        deviations = _absent_as_zero(self.columns[0], dense) - self.means(weights)[0][:, None]
        weighted = dense * deviations
        for _ in range(order - 2):
            weighted *= deviations
        return np.vecdot(weighted, deviations) / count

    def ranks(self, weights: Weights) -> tuple[Array, Array]:
        """For each replicate and row, how many values are below the row's, and how many equal."""
        counts = self.counts(weights)
        if self.columns[0].ndim == 2:
            return self._ranks_of_varying(counts)
        order, codes, ends = self._distinct
        totals = _running(counts.take(order, 1), weights).take(ends, 1)
        equal = np.diff(totals, axis=1, prepend=totals.dtype.type(0))
        return as_floats((totals - equal).take(codes, 1)), as_floats(equal.take(codes, 1))

    def rank_products(self, weights: Weights) -> Array:
        """As `products`, for the average ranks, whose mean is known."""
        dense, count, centred = self._float_weights(weights), self.count(weights)[:, None], []
        for x in self.columns:
            below, ranks = Sample([x], self.keep).ranks(weights)
            ranks -= count
            ranks /= 2
            centred.append(np.add(ranks, below, out=ranks))
        return np.array(
            [np.einsum("rn,rn,rn->r", dense, centred[i], centred[j]) for i, j in self.pairs]
        )

    def counts(self, weights: Weights) -> Array:
        """The weights, with 0 for the rows that do not count."""
        return weights.array if self.keep is None else weights.array * self.keep

    @cached_property
    def _distinct(self) -> tuple[Array, Array, Array]:
        """The rows in order, each one's place among the distinct values, and where those end."""
        _, codes, sizes = np.unique(self.columns[0], return_inverse=True, return_counts=True)
        return np.argsort(codes), codes, sizes.cumsum() - 1

    def _ranks_of_varying(self, counts: Array) -> tuple[Array, Array]:
        """As `ranks`, where each replicate has values of its own."""
        ordered = np.take_along_axis(counts, self._order, 1)
        totals = ordered.cumsum(axis=1, dtype=float)
        is_tied = self._sorted[:, 1:] == self._sorted[:, :-1]
        through, before = totals.copy(), totals - ordered
        through[:, :-1][is_tied], before[:, 1:][is_tied] = np.inf, 0
        found = np.empty((2, *ordered.shape))
        np.put_along_axis(found[0], self._order, np.maximum.accumulate(before, axis=1), 1)
        through = np.minimum.accumulate(through[:, ::-1], axis=1)[:, ::-1]
        np.put_along_axis(found[1], self._order, through, 1)
        return found[0], found[1] - found[0]

    def quantiles(self, weights: Weights, probabilities: Array) -> Array:
        """Type 7 of Hyndman and Fan for counts; else the inverse of the weights' distribution."""
        if not weights.are_counts:
            count = self.count(weights)[:, None]
            return self.ordered_at(weights, count * np.clip(probabilities, _INSIDE, 1 - _INSIDE))
        return between(*self.brackets(weights, probabilities))

    def brackets(self, weights: Weights, probabilities: Array) -> tuple[Array, Array, Array]:
        """The two values between which each quantile lies, and its share of the way."""
        count = self.count(weights)[:, None]
        rank = 1 + (count - 1) * probabilities
        below = np.floor(rank)
        ranks = np.hstack([below - 1, np.minimum(below, count - 1)])
        low, high = np.hsplit(self.ordered_at(weights, ranks), 2)
        return low, high, rank - below

    def ordered_at(self, weights: Weights, ranks: Array) -> Array:
        """Each replicate's values at its row of `ranks` from 0; NaN if it has none, or a NaN."""
        if self.is_fixed and not self._order.size:
            return np.full(ranks.shape, np.nan)
        if weights.are_ones and self.keep is None:
            places = ranks.astype(np.intp)
        elif self.keep is None or self.is_fixed:
            places = weights.select(self._order, ranks)
        else:
            places = Weights(self.counts(weights)).select(self._order, ranks)
        found = np.take_along_axis(np.atleast_2d(self._sorted), places, 1)
        is_known = (self.count(weights)[:, None] > 0) & ~self._has_gaps(weights)
        return np.where(is_known, found, np.nan)

    def trimmed_mean(self, weights: Weights, trim: float) -> Array:
        if self.is_linear and weights.are_counts and self._order.size:
            running = _running(weights.array.take(self._order, 1), weights)
            cut = (running[:, -1:] * float(trim)).astype(running.dtype)
            clipped = np.minimum(np.maximum(running, cut), running[:, -1:] - cut)
            kept = Weights(np.diff(clipped, axis=1, prepend=cut))
            return kept.sums(self._sorted[None]) / (running[:, -1:] - 2 * cut)
        ordered = np.take_along_axis(self._float_weights(weights), np.atleast_2d(self._order), 1)
        count = ordered.sum(axis=1, keepdims=True)
        cut = np.floor(count * trim) if weights.are_counts else count * trim
        inner = np.diff(np.clip(ordered.cumsum(axis=1), cut, count - cut), axis=1, prepend=cut)
        mean = np.vecdot(inner, _absent_as_zero(self._sorted, inner)) / inner.sum(axis=1)
        return np.where(self._has_gaps(weights), np.nan, mean[:, None])

    @cached_property
    def _kept_columns(self) -> Array:
        """The columns of a fixed sample, with 0 in the rows that do not count."""
        return np.array(self.columns) if self.keep is None else np.where(self.keep, self.columns, 0)

    @cached_property
    def _indicator(self) -> Array:
        return (np.ones(self.columns[0].shape[-1]) if self.keep is None else 1.0 * self.keep)[None]

    def _cached_sums(self, weights: Weights, features: str) -> Array:
        """The sums of some of its fixed features, which a statistic often needs several times."""
        known = weights.cached_sums.setdefault(self, {})
        if features not in known:
            known[features] = weights.sums(getattr(self, features)).T
        return known[features]

    def _split_sums(self, weights: Weights) -> tuple[Array, Array]:
        sums = self._cached_sums(weights, "_high_and_low")
        return sums[: len(self.columns)], sums[len(self.columns) :]

    @cached_property
    def _high_and_low(self) -> Array:
        """The columns' leading digits, which add up exactly, and the rest (Rump et al. 2008)."""
        x = self._kept_columns
        bound = np.minimum(4.0 * x.shape[1] * abs(x).max(axis=1, keepdims=True), _LARGEST_GRID)
        grid = np.ldexp(1.0, np.frexp(bound)[1])
        high = (x + grid) - grid
        return np.vstack([high, x - high])

    @cached_property
    def _centres(self) -> Array:
        """A middling value of each column. Outliers leave it alone, and integers stay whole."""
        kept = self.columns if self.keep is None else [x[self.keep] for x in self.columns]
        spaced = [np.sort(x[:: len(x) // _SPACED + 1]) for x in kept]
        return np.array([x[len(x) // 2] if len(x) else 0.0 for x in spaced])

    @cached_property
    def _deviations(self) -> Array:
        return (self._kept_columns - self._centres[:, None]) * self._indicator

    @cached_property
    def _deviations_and_products(self) -> Array:
        d = self._deviations
        return np.array([*d, *(d[i] * d[j] for i, j in self.pairs)])

    def _float_weights(self, weights: Weights, rows: Array | slice = slice(None)) -> Array:
        dense = weights.tile(slice(None), rows)
        return dense if self.keep is None else dense * self.keep

    def _two_pass(self, weights: Weights, rows: Array | slice) -> Array:
        """Centred first on one of the resample's own values, a constant column is exactly zero."""
        if weights.are_ones and self.keep is None:
            columns = [_for_each_replicate(x, weights)[rows] for x in self.columns]
            centred = [x - x[:, :1] for x in columns]
            for d in centred:
                d -= d.sum(axis=1, keepdims=True) / d.shape[1]
            return np.array([np.vecdot(centred[i], centred[j]) for i, j in self.pairs])
        dense = self._float_weights(weights, rows)
        count, own = dense.sum(axis=1), (np.arange(len(dense)), dense.argmax(axis=1))
        columns = [_absent_as_zero(x, dense) for x in self.columns]
        centred = [x - np.broadcast_to(x, dense.shape)[own][:, None] for x in columns]
        for d in centred:
            d -= (np.vecdot(dense, d) / count)[:, None]
        weighted = [dense * d for d in centred]
        return np.array([np.vecdot(weighted[i], centred[j]) for i, j in self.pairs])

    @cached_property
    def _order(self) -> Array:
        order = np.argsort(self.columns[0], axis=-1)
        return order[self.keep[order]] if self.is_fixed and self.keep is not None else order

    @cached_property
    def _sorted(self) -> Array:
        x = self.columns[0]
        return x[self._order] if x.ndim == 1 else np.sort(x, axis=-1)

    def _has_gaps(self, weights: Weights) -> Array:
        if not np.isnan(self._sorted[..., -1:]).any():
            return np.array(False)
        gaps = np.isnan(self.columns[0]) * self._float_weights(weights)
        return gaps.sum(axis=1, keepdims=True) > 0


def between(low: Array, high: Array, share: Array) -> Array:
    """The point at a share of the way from `low` to `high`, which may be infinite."""
    return np.where((share == 0) | (low == high), low, (1 - share) * low + share * high)


def _for_each_replicate(x: Array, weights: Weights) -> Array:
    return np.broadcast_to(x, (len(weights), x.shape[-1]))


def _running(part: Array, weights: Weights) -> Array:
    """Running sums of some of the weights. They are several times as fast in a narrow type."""
    is_known = weights.are_counts and weights.total is not None
    dtype = np.min_scalar_type(int(weights.total or 0)) if is_known else np.dtype(float)
    return part.astype(dtype, copy=False).cumsum(axis=1, dtype=dtype)


def _leading_half(x: Array) -> Array:
    """The first 26 bits of each number, whose product with a count is exact."""
    fraction, exponent = np.frexp(x)
    return np.ldexp(np.round(np.ldexp(fraction, 26)), exponent - 26)


def _absent_as_zero(x: Array, weights: Array) -> Array:
    """A value that is not finite must spoil only the replicates that hold it."""
    return x if np.isfinite(x).all() else np.where(weights > 0, x, 0)
