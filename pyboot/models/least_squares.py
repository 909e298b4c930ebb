"""One weighted least-squares fit by QR, which finds the columns that depend on earlier ones."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pyboot.checks import Array
from pyboot.engine import checkpoint

_CELLS = 2**17


@dataclass(frozen=True)
class LeastSquares:
    """The fit on the `kept` columns, less `centre` so that distant origins cost no digits.

    `inverse` is the inverse of their triangular factor. Each row of `null` is a
    combination of the original columns that vanishes.
    """

    kept: Array
    centre: Array
    inverse: Array
    centred_coef: Array
    null: Array

    def uncentred(self, coefficients: Array) -> Array:
        """Coefficients of the original columns from those of the centred ones (the last axis)."""
        original = coefficients.copy()
        original[..., :1] -= (coefficients @ self.centre)[..., None]
        return original

    def spread(self, values: Array, fill: float = np.nan) -> Array:
        """Values for the kept columns (the last axis) in their places among all the columns."""
        if not len(self.null):
            return values
        spread = np.full((*values.shape[:-1], self.null.shape[1]), fill, dtype=float)
        spread[..., self.kept] = values
        return spread

    def centred(self, x: Array) -> Array:
        return (x[:, self.kept] if len(self.null) else x) - self.centre

    @cached_property
    def to_coef(self) -> Array:
        """Maps coordinates in the orthonormal basis to coefficients, from the right."""
        return self.uncentred(self.inverse.T)

    def can_predict(self, x: Array) -> Array:
        """Whether each row's prediction is the same for every least-squares solution."""
        return (abs(x @ self.null.T) > 1e-8 * (abs(x) @ abs(self.null.T))).sum(axis=1) == 0


def least_squares(x: Array, z: Array, weights: Array | None, intercept: bool) -> LeastSquares:
    n, p = x.shape
    centre = np.zeros(p)
    if intercept:
        even = np.ones(n) if weights is None else weights
        centre[1:] = even @ x[:, 1:] / (even.sum() or 1)
    triangle = _triangle(x, centre, z, weights)
    factor = triangle[:p, :p]
    # A column depends on others if rounding in the original columns could explain what is left.
    sizes = np.sqrt(np.square(factor).sum(axis=0) + np.square(centre * factor[:1, :1].sum()))
    limit = 1 / (1e-13 + 4e-15 * n**0.5)
    if n >= p and (abs(factor.diagonal()) * limit > sizes).all():
        inverse = np.linalg.inv(factor)
        if (sizes @ abs(inverse) < limit).all():
            coef = inverse @ triangle[:p, p]
            return LeastSquares(np.arange(p), centre, inverse, coef, np.empty((0, p)))
    return _deficient(triangle, centre, _independent(factor, sizes, limit))


def _triangle(x: Array, centre: Array, z: Array, weights: Array | None) -> Array:
    """The triangular factor of the weighted [x - centre, z], from a few rows at a time."""
    p = x.shape[1]
    triangle, step = np.empty((0, p + 1)), max(_CELLS // (p + 1), 8 * p)
    for start in range(0, len(x), step):
        checkpoint()
        rows, done = slice(start, start + step), len(triangle)
        stack = np.empty((done + len(z[rows]), p + 1), order="F")
        stack[:done], stack[done:, p] = triangle, z[rows]
        np.subtract(x[rows], centre, out=stack[done:, :p])
        if weights is not None:
            stack[done:] *= np.sqrt(weights[rows])[:, None]
        triangle = _r(stack)
    return triangle


def _r(matrix: Array) -> Array:
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def _independent(factor: Array, sizes: Array, limit: float) -> Array:
    """Whether each column adds to the earlier ones, by Gram-Schmidt applied twice."""
    rows, p = factor.shape
    basis, recipes = np.zeros((rows, rows)), np.zeros((rows, p))
    kept, rank = np.zeros(p, dtype=bool), 0
    for j, column in enumerate(factor.T):
        shares = basis[:rank] @ column
        rest = column - shares @ basis[:rank]
        rest -= (basis[:rank] @ rest) @ basis[:rank]
        recipe = -shares @ recipes[:rank]
        recipe[j] = 1
        length = np.sqrt(rest @ rest)
        if rank < rows and length * limit > abs(recipe) @ sizes:
            basis[rank], recipes[rank], kept[j] = rest / length, recipe / length, True
            rank += 1
    return kept


def _deficient(triangle: Array, centre: Array, is_kept: Array) -> LeastSquares:
    kept, lost, p = np.flatnonzero(is_kept), np.flatnonzero(~is_kept), len(centre)
    reordered = _r(triangle[:, [*kept, *lost, p]])[: len(kept)]
    factor = reordered[:, : len(kept)]
    inverse = np.linalg.inv(factor)
    solved = inverse @ reordered[:, len(kept) :]
    null = np.eye(p)[lost]
    null[:, kept] = -solved[:, :-1].T
    lengths = np.linalg.norm(triangle[:, :p], axis=0)
    shares = abs(null) * lengths
    null[(shares <= 1e-8 * shares.max(axis=1, keepdims=True)) & is_kept] = 0
    constant = null[:, 0] - null @ centre
    noise = 1e-10 * (abs(null) @ (abs(centre) + lengths / (lengths[0] or 1)))
    if centre.any():
        null[:, 0] = np.where(abs(constant) > noise, constant, 0)
    return LeastSquares(kept, centre[kept], inverse, solved[:, -1], null)
