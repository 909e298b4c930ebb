"""Least squares that absorbs a large factor, and never makes its indicator columns.

Less their means within its levels, the other columns have the same coefficients (Frisch and Waugh
1933; Lovell 1963), and the levels' own follow from those means. The reference level has no column,
so its rows stay as they are. The result is the expanded design's, with the same columns left out.
"""

from functools import cached_property
from typing import Any

import numpy as np

from pyboot.checks import Array
from pyboot.formula import Indicators
from pyboot.models.least_squares import (
    NEGLIGIBLE,
    LeastSquares,
    independent,
    power_of_2_above,
    rank_limit,
    regress_on_kept,
    restore_constant,
    triangular_factor,
)

# The copies of the other columns that are held at once: by a fit, and by work in the sparse basis.
_COPIES_IN_FIT, _COPIES_IN_BASIS = 4.5, 8


class AbsorbedFit(LeastSquares):
    """`inverse` is a root of the inverse Gram matrix, but not a triangular one.

    Its orthonormal basis has first the other columns less their means, and then a vector for each
    level that has rows. What grows as the square of the levels is made only when it is read.
    """

    def __init__(self, x: Indicators, z: Array, weights: Array | None, intercept: bool) -> None:
        x.check_room(_COPIES_IN_FIT)
        used = slice(None) if weights is None else np.flatnonzero(weights)
        x, z = x[used], z[used]
        weights = np.ones(len(z)) if weights is None else weights[used]
        self._levels, self._others = x.span, x.other_positions
        self._totals = np.bincount(x.codes, weights, x.count + 1)[:-1]

        # The other columns, and last the response: in units near 1, centred, then less their means.
        columns = np.vstack([x.others, z])
        units = power_of_2_above(abs(columns).max(axis=1))
        columns /= units[:, None]
        sizes = _lengths(columns[:-1], weights)
        centre = columns @ weights / weights.sum() if intercept else np.zeros(len(columns))
        centre[0] = 0
        columns -= centre[:, None]
        lengths = _lengths(columns[:-1], weights)
        means = _take_out_means(columns, x.codes, weights, self._totals)
        inverse, slopes, null = _within(columns, weights, sizes)

        units, z_unit = units[:-1], units[-1]
        self._centre = self._placed(centre[:-1] * units, 0)
        self._lengths = self._placed(lengths * units, np.sqrt(abs(self._totals)))
        self._noise = self._placed(sizes * units, 0) / rank_limit(len(z))
        self._means, self._inverse = means[:-1] * units[:, None], inverse / units[:, None]
        coef = self._with_levels(slopes / units)
        coef[self._levels] += means[-1]
        coef[0] += centre[-1]
        self._leave_out_dependent(self._with_levels(null / units), coef * z_unit)

    def _leave_out_dependent(self, null: Array, coef: Array) -> None:
        """Choose the columns to keep, and move the solution `coef` onto them along `null`."""
        self._pivots, self._rounded_null = self._echelon(null.copy())
        # A share too small to report can still matter to the coefficients.
        self._exact_null = np.linalg.solve(null[:, self._pivots], null)
        self._lost = np.union1d(self._pivots, self._empty)
        self.kept = np.delete(np.arange(self.width), self._lost)
        self.centre = self._centre[self.kept]
        self.centred_coef = (coef - coef[self._pivots] @ self._exact_null)[self.kept]
        self.origin = np.append(1, self._centre[1:]) if self._centre.any() else 0.0

    @property
    def width(self) -> int:
        return len(self._others) + len(self._totals)

    def _placed(self, others: Array, levels: Array | float) -> Array:
        """Values for the other columns and for the levels, in the design's order."""
        placed = np.empty((*others.shape[:-1], self.width))
        placed[..., self._others], placed[..., self._levels] = others, levels
        return placed

    def _with_levels(self, others: Array) -> Array:
        """Combinations of the other columns, with the levels' shares that take out their means."""
        return self._placed(others, -others @ self._means)

    # The columns that are left out: those of empty levels, and the `_pivots`

    @property
    def _empty(self) -> Array:
        return self._levels.start + np.flatnonzero(self._totals == 0)

    def _echelon(self, null: Array) -> tuple[Array, Array]:
        """Combinations that vanish, recombined so that each ends in a column of its own.

        As in R, those last columns are the ones to leave out.
        """
        pivots = np.zeros(len(null), np.intp)
        for i in range(len(null)):
            shares = abs(null) * self._lengths
            largest = shares.max(axis=1, keepdims=True)
            is_rounding = shares <= NEGLIGIBLE * largest + abs(null) @ self._noise[:, None]
            # A column with no variation but for rounding has no share by which to be judged.
            null[is_rounding & ((self._lengths > self._noise) | (self._lengths > largest))] = 0
            pivots[i] = last = np.flatnonzero(null[i:].any(axis=0))[-1]
            best = i + int(np.argmax(abs(null[i:, last]) / np.where(largest, largest, 1)[i:, 0]))
            null[[i, best]] = null[[best, i]]
            row = null[i] / null[i, last]
            change = null[:, last, None] * row
            null = np.where(abs(null - change) > NEGLIGIBLE * abs(change), null - change, 0)
            null[i] = row
        return pivots, null

    @cached_property
    def _dependencies(self) -> tuple[Array, Array]:
        """The combinations that vanish, in the original columns, and the error of each."""
        null = self._rounded_null.copy()
        if not self._centre.any():
            return null, np.zeros(len(null))
        return null, restore_constant(null, self._centre, self._lengths / self._lengths[0])

    @cached_property
    def null(self) -> Array:  # type: ignore[override]
        null = 1.0 * (self._lost[:, None] == np.arange(self.width))
        null[self._lost.searchsorted(self._pivots)] = self._dependencies[0]
        return null

    def confounded(self, full: LeastSquares) -> Array:
        found = np.asarray(self._dependencies[0][np.isin(self._pivots, full.kept)].any(axis=0))
        found[self._empty] = True
        return found

    def can_predict(self, x: Any) -> Array:
        lacks_level = x @ self._placed(np.zeros(len(self._others)), self._totals == 0) > 0
        zeroed = abs(self._exact_null - self._rounded_null)
        return self._vanish_at(x, *self._dependencies, zeroed) & ~lacks_level

    # Predictions and variances

    def linear(self, x: Any, centred_coef: Array) -> Array:
        if not isinstance(x, Indicators):
            return super().linear(x, centred_coef)
        return x.centred(self._centre) @ self.spread(centred_coef, 0)

    def coordinates(self, x: Any) -> Any:
        """The rows of `x` in the orthonormal basis, as the columns of a sparse matrix."""
        from scipy import sparse

        x.check_room(_COPIES_IN_BASIS)
        others, rank = x.centred(self._centre).others, self.within_rank
        others -= np.pad(self._means, ((0, 0), (0, 2)))[:, x.codes]
        has_rows = np.append(self._totals > 0, [False, False])
        scales = np.where(has_rows, np.append(self._totals, [0, 0]), np.inf) ** -0.5
        cells = np.column_stack([others.T @ self._inverse, scales[x.codes]])
        places = np.tile(np.arange(rank + 1, dtype=np.int32), (len(x), 1))
        places[:, -1] = np.maximum(rank + has_rows.cumsum() - 1, 0)[x.codes]
        starts = np.arange(0, cells.size + 1, rank + 1, dtype=np.int32)
        return sparse.csc_array((cells.ravel(), places.ravel(), starts), (len(self.kept), len(x)))

    def lengths(self, x: Any) -> Array:
        return np.sqrt(self.coordinates(x).power(2).sum(axis=0))

    @property
    def within_rank(self) -> int:
        """How many of the basis vectors are not a level's."""
        return self._inverse.shape[1]

    @cached_property
    def _to_centred_coef(self) -> Any:
        from scipy import sparse

        within = sparse.csr_array(self._with_levels(self._inverse.T))
        found = np.flatnonzero(self._totals)
        cells = self._totals[found] ** -0.5, (np.arange(len(found)), self._levels.start + found)
        root = sparse.vstack([within, sparse.csr_array(cells, (len(found), self.width))], "csc")
        return (root - root[:, self._pivots] @ sparse.csc_array(self._exact_null))[:, self.kept]

    @cached_property
    def sparse_to_coef(self) -> Any:
        from scipy import sparse

        root = self._to_centred_coef
        first = root[:, :1] - root @ sparse.csc_array(self.centre[:, None])
        return sparse.hstack([first, root[:, 1:]], "csc")

    @cached_property
    def inverse(self) -> Array:  # type: ignore[override]
        return np.asarray(self._to_centred_coef.T.toarray())


def dense(matrix: Any) -> Array:
    """The array of a matrix that may be sparse."""
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def _lengths(columns: Array, weights: Array) -> Array:
    return np.sqrt(np.square(columns) @ abs(weights))


def _take_out_means(columns: Array, codes: Array, weights: Array, totals: Array) -> Array:
    """Subtract each column's means within the levels, and return them."""
    means = np.zeros((len(columns), len(totals) + 1))
    for column, own in zip(columns, means, strict=True):
        sums = np.bincount(codes, column * weights, len(own))
        np.divide(sums[:-1], totals, out=own[:-1], where=totals != 0)
        column -= own[codes]
    return means[:, :-1]


def _within(columns: Array, weights: Array, sizes: Array) -> tuple[Array, Array, Array]:
    """The last column's fit on the others: the inverse factor, the slopes, and what vanishes.

    Rounding is judged by the `sizes` that the columns had before their means were taken out.
    """
    k, scaled = len(sizes), (columns * np.sqrt(abs(weights))).T
    triangle = triangular_factor(scaled)
    is_kept = independent(triangle[:, :k], sizes, rank_limit(len(weights)))
    inverse, solved = np.zeros((k, is_kept.sum())), np.zeros((k + 1 - is_kept.sum(), k))
    inverse[is_kept], solved.T[is_kept] = regress_on_kept(triangle, is_kept)
    if weights.min() < 0:  # as `abc_ci` has them
        q = inverse.T @ columns[:k]
        solved[-1] = inverse @ np.linalg.solve((q * weights) @ q.T, (q * weights) @ columns[k])
    return inverse, solved[-1], np.eye(k)[~is_kept] - solved[:-1]
