"""Fits with no finite optimum (Albert and Anderson 1984): which rows and coefficients run off.

Data are separated if some change of the coefficients moves rows toward their responses, at the
edge of the range, and moves no other row. A cell of zero counts is a case of it too.
"""

import numpy as np

from pyboot.checks import Array
from pyboot.models.least_squares import LeastSquares, least_squares
from pyboot.models.problem import Problem, largest_possible

_RANK = 1e-11  # a singular value below this share of the largest is rounding
_MARGIN = 1e-9  # so is a distance below this, among rows of length 1
_STILL = 1e-6  # a coefficient's step, as a share of the largest that it could be
_PIVOTS = 100  # for each unknown: far more than non-negative least squares needs


def runaway_rows(problem: Problem, kept: Array, sides: Array, used: Array) -> Array:
    """The rows that the limit fits exactly. `sides` has the way in which each row may run off."""
    stays = used.copy()
    while sides[stays].any():
        rows = np.flatnonzero(stays)
        moved = _movable(_spread_out(problem.x[rows][:, kept], problem.intercept), sides[rows])
        if not moved.any():
            break
        stays[rows[moved]] = False
    return used & ~stays


def _spread_out(x: Array, intercept: bool) -> Array:
    """The rows at length 1, in coordinates on which neither units nor outliers have much effect."""
    if intercept:
        x[:, 1:] -= np.sort(x[:, 1:], axis=0)[len(x) // 2]
    sizes = np.sort(abs(x), axis=0)
    middle = np.minimum((len(x) + (sizes == 0).sum(axis=0)) // 2, len(x) - 1)
    typical = sizes[middle, np.arange(x.shape[1])]
    x = _unit_rows(x / (typical + (typical == 0)))
    _, values, axes = np.linalg.svd(x, full_matrices=False)
    spanned = values > _RANK * values.max(initial=0)
    return _unit_rows(x @ (axes[spanned].T / values[spanned]))


def _unit_rows(x: Array) -> Array:
    lengths = np.sqrt(np.vecdot(x, x))[:, None]
    return x / (lengths + (lengths == 0))


def _movable(x: Array, sides: Array) -> Array:
    """Some rows that can run off, if any can.

    None can if and only if the signed rows cancel under positive weights (Stiemke's theorem).
    Otherwise what is left of their shortest such sum is a direction in which to go.
    """
    signed, fixed = x * sides[:, None], x[sides == 0]
    rows, target = np.vstack([signed[sides != 0], fixed, -fixed]), -signed.sum(axis=0)
    weights = _nearest_in_cone(rows, target)
    return signed @ (weights @ rows - target) > _MARGIN * (len(x) + weights.sum())


def _nearest_in_cone(rows: Array, target: Array) -> Array:
    """The weights, none negative, under which the rows add up most nearly to the target."""
    from scipy.optimize import nnls

    if not rows.size:
        return np.zeros(len(rows))
    return nnls(rows.T, target, maxiter=_PIVOTS * len(rows))[0]


def drift(
    problem: Problem, fit: LeastSquares, sides: Array, stays: Array, step: Array | None = None
) -> Array:
    """The sign in which each kept coefficient runs off: 0 if it is finite, NaN if it is arbitrary.

    `sides` is 0 but for the runaway rows. `step` moves them all outward, in centred coefficients.
    """
    x, signs = problem.x[:, fit.kept], np.full(len(fit.kept), np.nan)
    if stays.any():
        free = least_squares(x[stays], np.zeros(stays.sum()), None, problem.intercept).null
        signs[~free.any(axis=0)] = 0
    elif sides.min() < 0 < sides.max():
        free = np.eye(len(signs))
        if step is not None:  # under complete separation, every coefficient that moves runs off
            moves = fit.uncentred(step)
            signs = np.where(
                abs(moves) > _STILL * largest_possible(fit, step), np.sign(moves), signs
            )
    elif problem.intercept:  # no events, or nothing else: the intercept alone fits every row
        signs[0] = np.sign(sides.sum())
        return signs
    else:
        free = np.eye(len(signs))
    if (unknown := np.isnan(signs)).any():
        outward = (x * sides[:, None])[sides != 0] @ free.T
        signs[unknown] = _forced_signs(outward, free[:, unknown].T)
    return signs


def _forced_signs(outward: Array, coefficients: Array) -> Array:
    """The sign that each coefficient has in every direction that moves all rows outward, or NaN.

    It has one just if it is a sum of those rows under weights of that sign (Farkas' lemma).
    """
    if outward.shape[1] == 1:
        return np.sign(coefficients[:, 0]) * np.sign(outward.sum())
    sizes = np.hypot.reduce(outward, axis=0)
    whiten = np.linalg.pinv(np.linalg.qr(_unit_rows(outward / sizes), mode="r")) / sizes[:, None]
    rows, signs = _unit_rows(outward @ whiten), np.full(len(coefficients), np.nan)
    for j, target in enumerate(_unit_rows(coefficients @ whiten)):
        for sign in (1, -1):
            left = _nearest_in_cone(rows, sign * target) @ rows - sign * target
            if np.linalg.norm(left) < _MARGIN:
                signs[j] = sign
                break
    return signs
