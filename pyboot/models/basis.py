"""The orthonormal basis of a design, in which refits move and their Gram matrices are summed."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from pyboot.checks import Array
from pyboot.engine import TILE, inner, scratch_array, tiles
from pyboot.models.least_squares import LeastSquares, triangular_inverse

_MOST_STORED = 2**22  # 32 MB, for the products of pairs of columns
_WIDEST_PACKED = 40  # with more columns, a symmetric product for each replicate is faster
_NEAR_IDENTITY = 0.9  # under 1, as Gershgorin's theorem needs, by a margin for rounding


class Basis:
    """`q` has a row for each kept column, and the rows are orthonormal under the fit's weights.

    `to_coef` maps a move in the basis to a change in the coefficients. With the products of pairs
    of rows of `q`, a whole block's Gram matrices come from one matrix product.
    """

    def __init__(self, x: Array, fit: LeastSquares, weights: Array) -> None:
        self.rank = len(fit.kept)
        self.q = np.empty((self.rank, len(x)))
        gram, parts = np.zeros((self.rank, self.rank)), list(tiles(self.rank, len(x)))
        for columns in parts:
            part = self.q[:, columns] = fit.inverse.T @ fit.centred(x[columns]).T
            gram += (part * weights[columns]) @ part.T
        self.to_coef = fit.to_coef
        # A second pass removes what an ill-conditioned design left (Yamamoto et al. 2015).
        if _is_near_identity(gram):
            polish = triangular_inverse(np.linalg.cholesky(gram).T).T
            for columns in parts:
                self.q[:, columns] = polish @ self.q[:, columns]
            self.to_coef = polish @ fit.to_coef

    @cached_property
    def _pairs(self) -> tuple[Array, Array, Array]:
        """The two rows in each product, and each cell's place among the products."""
        first, second = np.triu_indices(self.rank)
        place = np.empty((self.rank, self.rank), dtype=np.intp)
        place[first, second] = place[second, first] = np.arange(len(first))
        return first, second, place

    @cached_property
    def stored_products(self) -> Array | None:
        fits = len(self._pairs[0]) * self.q.shape[1] <= _MOST_STORED
        return self._products(slice(None)) if fits else None

    def _products(self, columns: slice) -> Array:
        q = self.q[:, columns]
        products, start = scratch_array((len(self._pairs[0]), q.shape[1])), 0
        for i, row in enumerate(q):
            np.multiply(row, q[i:], out=products[start : start + self.rank - i])
            start += self.rank - i
        return products

    def tiles(self, height: int) -> Iterator[slice]:
        """Tiles of the data's rows, narrow enough that a copy of the basis on one stays small."""
        return tiles(max(height, self.rank * TILE // _MOST_STORED), self.q.shape[1])

    def change(self, moves: Array, rows: Array | slice) -> Array:
        """How much each move changes the linear predictor of these rows of the data."""
        q = self.q[:, rows]
        return np.matmul(moves, q, out=scratch_array((*moves.shape[:-1], q.shape[1])))

    def of_rows(self, rows: Array) -> Array:
        """These rows of the data, in the basis."""
        return self.q[:, rows].T

    def packed_grams(self, weights: Array, columns: slice) -> Array:
        """For each row of `weights`, the upper triangle of q diag(weights) q' on these columns."""
        if self.rank <= _WIDEST_PACKED and self.stored_products is not None:
            return inner(weights, self.stored_products[:, columns])
        if self.rank <= min(_WIDEST_PACKED, 2 * len(weights)):
            start, parts = columns.start, tiles(len(self._pairs[0]) // 2 + 1, weights.shape[1])
            shifted = ((part, slice(start + part.start, start + part.stop)) for part in parts)
            return np.sum([inner(weights[:, a], self._products(b)) for a, b in shifted], axis=0)
        first, second, _ = self._pairs
        q = np.ascontiguousarray(self.q[:, columns])
        return np.array([weighted_gram(q, row)[first, second] for row in weights])

    def zero_grams(self, count: int) -> Array:
        return np.zeros((count, len(self._pairs[0])))

    def unpack(self, packed: Array) -> Array:
        return packed[:, self._pairs[2]]


def weighted_gram(q: Array, weights: Array) -> Array:
    if weights.min() < 0:
        return np.dot(q * weights, q.T)
    scaled = q * np.sqrt(weights)  # a symmetric product takes half the work
    return np.dot(scaled, scaled.T)


def _is_near_identity(gram: Array) -> bool:
    """Near enough to be positive definite, by Gershgorin's theorem."""
    return bool(abs(gram - np.eye(len(gram))).sum(axis=1).max(initial=0) < _NEAR_IDENTITY)
