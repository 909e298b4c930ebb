"""One weighted least-squares fit, which finds the columns that depend on earlier ones.

As in R, of columns that depend on each other the later ones are left out. SciPy's solvers choose by
pivoting or by singular values instead, and so by the columns' units.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pyboot.checks import Array
from pyboot.engine import checkpoint, tiles

_PASS_CELLS = 2**17  # in one pass over the rows: few enough to stay in the cache
_LEAST_ROWS_PER_COLUMN = 8  # in a pass, or refactoring the triangle would be most of the work
# The normal equations lose as many digits as the largest variance inflation factor has.
_WORST_INFLATION = 1e3
# Sums of squares within this factor of 1 have lost nothing to overflow or underflow.
_SAFE_RANGE = 1e150
# A smaller share of a linear combination is rounding.
NEGLIGIBLE = 1e-8
# The relative error of a cell, after the arithmetic that made it.
_ROUNDING = 1e-13
# What a factorisation adds to that, times the root of the number of rows.
_ROUNDING_PER_ROW = 4e-15
# The relative error of the constant in a combination of columns that vanishes.
_CONSTANT_ERROR = 1e-10


@dataclass
class LeastSquares:
    """The fit on the `kept` columns, less `centre` so that distant origins cost no digits.

    `inverse` is the inverse of their triangular factor. Each row of `null` is a
    combination of the original columns that vanishes, and does so to within `slack` at
    the average row, `origin`. `zeroed` has the sizes of the shares that were too small to keep
    in it.
    """

    kept: Array
    centre: Array
    inverse: Array
    centred_coef: Array
    null: Array
    origin: Array | float = 0.0
    slack: Array | float = 0.0
    zeroed: Array | float = 0.0

    @property
    def width(self) -> int:
        """The number of columns, kept or not."""
        return self.null.shape[1]

    def uncentred(self, coefficients: Array) -> Array:
        """Coefficients of the original columns from those of the centred ones (the last axis)."""
        original = coefficients.copy()
        original[..., :1] -= (coefficients @ self.centre)[..., None]
        return original

    def spread(self, values: Array, fill: float = np.nan) -> Array:
        """Values for the kept columns (the last axis) in their places among all the columns."""
        if len(self.kept) == self.width:
            return values
        spread = np.full((*values.shape[:-1], self.width), fill, dtype=float)
        spread[..., self.kept] = values
        return spread

    def centred(self, x: Array) -> Array:
        """The kept columns of `x`, less their centres."""
        return (x[:, self.kept] if len(self.null) else x) - self.centre

    def linear(self, x: Array, centred_coef: Array) -> Array:
        """The linear predictor that these coefficients give the rows of `x`."""
        eta = np.empty(len(x))
        for rows in tiles(x.shape[1] + 1, len(x)):
            eta[rows] = self.centred(x[rows]) @ centred_coef
        return eta

    def lengths(self, x: Array) -> Array:
        """The standard errors of the rows' predictions, at a dispersion of 1."""
        return np.linalg.norm(self.centred(x) @ self.inverse, axis=1)

    @cached_property
    def to_coef(self) -> Array:
        """Maps coordinates in the orthonormal basis to coefficients, from the right."""
        return self.uncentred(self.inverse.T)

    def confounded(self, full: "LeastSquares") -> Array:
        """The columns that this fit cannot tell apart, although the `full` one can."""
        if not len(self.null):
            return np.zeros(self.width, bool)
        lost = np.delete(np.arange(self.width), self.kept)
        return np.asarray(self.null[np.isin(lost, full.kept)].any(axis=0))

    def can_predict(self, x: Array) -> Array:
        """Whether each row's prediction is the same for every least-squares solution."""
        return self._vanish_at(x, self.null, self.slack, self.zeroed)

    def _vanish_at(
        self, x: Array, null: Array, slack: Array | float, zeroed: Array | float
    ) -> Array:
        """For each row, whether all these combinations of its columns are 0 but for rounding."""
        vanish = np.ones(len(x), bool)
        for rows in tiles(x.shape[1] + 1, len(x)) if len(null) else ():
            part = np.asarray(x[rows])
            allowed = abs(part - self.origin) @ (NEGLIGIBLE * abs(null) + zeroed).T + slack
            allowed += abs(part) @ (_ROUNDING * abs(null.T))
            vanish[rows] = ~(abs(part @ null.T) > allowed).any(axis=1)
        return vanish


def least_squares(x: Array, z: Array, weights: Array | None, intercept: bool) -> LeastSquares:
    """The fit of `z` on `x`. Rows of weight 0 are not read."""
    if weights is not None and not weights.all():
        used = np.flatnonzero(weights)
        x, z, weights = x[used], z[used], weights[used]
    centre, level = np.zeros(x.shape[1]), 0.0
    if intercept and len(x):
        centre, level = _means(x, weights), float(_shares(weights, len(z)) @ z)
    z = z - level
    limit = rank_limit(len(x))
    fit = _by_cholesky(_chunks(x, centre, z, weights), centre, limit)
    fit = fit or _by_qr(_chunks(x, centre, z, weights), centre, limit)
    fit.centred_coef[:1] += level
    return fit


def rank_limit(rows: int) -> float:
    """A column depends on others if what is left of it is this many times smaller: rounding."""
    return float(1 / (_ROUNDING + _ROUNDING_PER_ROW * rows**0.5))


def _means(x: Array, weights: Array | None) -> Array:
    """The columns' means, but 0 for the intercept, which comes first."""
    centre = _shares(weights, len(x)) @ x
    centre[0] = 0
    return centre


def _shares(weights: Array | None, n: int) -> Array:
    return np.full(n, 1 / n) if weights is None else weights / weights.sum()


def triangular_inverse(upper: Array) -> Array:
    """By back substitution, which the columns' units do not affect. A general inverse pivots."""
    from scipy.linalg.lapack import dtrtri

    return dtrtri(upper)[0] if upper.size else upper


def _chunks(x: Array, centre: Array, z: Array, weights: Array | None) -> Iterator[Array]:
    """The weighted [x - centre, z], a few rows at a time."""
    p = x.shape[1]
    step = max(_PASS_CELLS // (p + 1), _LEAST_ROWS_PER_COLUMN * p)
    for start in range(0, len(x), step):
        checkpoint()
        rows = slice(start, start + step)
        chunk = np.empty((len(z[rows]), p + 1), order="F")
        chunk[:, p] = z[rows]
        np.subtract(x[rows], centre, out=chunk[:, :p])
        if weights is not None:
            chunk *= np.sqrt(weights[rows])[:, None]
        yield chunk


def _by_cholesky(chunks: Iterator[Array], centre: Array, limit: float) -> LeastSquares | None:
    """The normal equations, where they are so well conditioned that they lose no needed digit."""
    from scipy.linalg.lapack import dpotrf

    p = len(centre)
    with np.errstate(all="ignore"):
        gram = sum((np.dot(part.T, part) for part in chunks), np.zeros((p + 1, p + 1)))
        squares = gram.diagonal()
        if not (squares.min() > 1 / _SAFE_RANGE and squares.max() < _SAFE_RANGE):
            return None
        factor, failed = dpotrf(gram[:p, :p])
        if failed:
            return None
        inverse = triangular_inverse(factor)
        shares = squares[:p] / _WORST_INFLATION + np.square(centre) * (gram[0, 0] * p / limit**2)
        if not (shares @ np.square(inverse)).max(initial=0) < 1:
            return None
    coef = inverse @ (gram[p, :p] @ inverse)
    return LeastSquares(np.arange(p), centre, inverse, coef, np.empty((0, p)))


def _by_qr(chunks: Iterator[Array], centre: Array, limit: float) -> LeastSquares:
    """Householder's method, then the rank in units that make every column about 1 long."""
    p = len(centre)
    triangle = np.empty((0, p + 1))
    for chunk in chunks:
        triangle = triangular_factor(np.vstack([triangle, chunk]))
    if not len(triangle):
        triangle = np.zeros((1, p + 1))
    largest = np.maximum(abs(triangle[:, :p]).max(axis=0), abs(centre * triangle[0, 0]))
    units = power_of_2_above(largest)
    triangle[:, :p] /= units
    fit = _from_triangle(triangle, centre / units * units[:1], limit)
    lost_units = np.delete(units, fit.kept)
    return replace(
        fit,
        centre=centre[fit.kept],
        inverse=fit.inverse / units[fit.kept, None],
        centred_coef=fit.centred_coef / units[fit.kept],
        null=fit.null / units * lost_units[:, None],
        origin=np.append(1, centre[1:]) if centre.any() else 0.0,
        slack=fit.slack * lost_units,
        zeroed=fit.zeroed / units * lost_units[:, None],
    )


def power_of_2_above(sizes: Array) -> Array:
    """Units by which columns of these sizes divide without rounding."""
    return np.ldexp(1.0, np.frexp(sizes)[1])


def _from_triangle(triangle: Array, centre: Array, limit: float) -> LeastSquares:
    """The fit from the triangular factor of [x, z]. Most designs plainly have full rank."""
    p = len(centre)
    factor = triangle[:p, :p]
    sizes = np.hypot(np.linalg.norm(factor, axis=0), centre * triangle[0, 0])
    is_plain = len(factor) == p and (abs(factor.diagonal()) * limit > sizes).all()
    if is_plain and (sizes @ abs(triangular_inverse(factor)) < limit).all():
        return _on_kept(triangle, centre, np.ones(p, dtype=bool))
    return _on_kept(triangle, centre, independent(factor, sizes, limit))


def triangular_factor(matrix: Array) -> Array:
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def independent(factor: Array, sizes: Array, limit: float) -> Array:
    """Whether each column adds to the earlier ones, by Gram-Schmidt applied twice."""
    rows, p = factor.shape
    basis, combinations = np.zeros((rows, rows)), np.zeros((rows, p))
    kept, rank = np.zeros(p, dtype=bool), 0
    for j, column in enumerate(factor.T):
        shares = basis[:rank] @ column
        rest = column - shares @ basis[:rank]
        rest -= (basis[:rank] @ rest) @ basis[:rank]
        combination = -shares @ combinations[:rank]
        combination[j] = 1
        length = np.sqrt(rest @ rest)
        if rank < rows and length * limit > abs(combination) @ sizes:
            basis[rank], combinations[rank], kept[j] = rest / length, combination / length, True
            rank += 1
    return kept


def regress_on_kept(triangle: Array, is_kept: Array) -> tuple[Array, Array]:
    """The kept columns' inverse factor, and the coefficients on them of each other and of z."""
    kept, lost = np.flatnonzero(is_kept), np.flatnonzero(~is_kept)
    reordered = triangular_factor(triangle[:, [*kept, *lost, len(is_kept)]])[: len(kept)]
    inverse = triangular_inverse(reordered[:, : len(kept)])
    return inverse, inverse @ reordered[:, len(kept) :]


def _on_kept(triangle: Array, centre: Array, is_kept: Array) -> LeastSquares:
    """The fit on the kept columns, with each other column as a combination of them."""
    kept, p = np.flatnonzero(is_kept), len(centre)
    inverse, solved = regress_on_kept(triangle, is_kept)
    null = np.eye(p)[~is_kept]
    null[:, kept] = -solved[:, :-1].T
    lengths = np.linalg.norm(triangle[:, :p], axis=0)
    shares = abs(null) * lengths
    is_small = (shares <= NEGLIGIBLE * shares.max(axis=1, keepdims=True)) & is_kept
    null, zeroed = np.where(is_small, 0, null), abs(null) * is_small
    slack = restore_constant(null, centre, lengths / (lengths[0] or 1)) if centre.any() else 0.0
    return LeastSquares(
        kept, centre[kept], inverse, solved[:, -1], null, slack=slack, zeroed=zeroed
    )


def restore_constant(null: Array, centre: Array, spreads: Array) -> Array:
    """Put back the constant terms that centring took out of `null`, and return their error.

    A constant that does not stand out from rounding is taken to be 0.
    """
    constant, noise = null[:, 0] - null @ centre, _CONSTANT_ERROR * abs(null)
    null[:, 0] = np.where(abs(constant) > noise @ (abs(centre) + spreads), constant, 0)
    return abs(constant - null[:, 0]) + noise @ spreads
