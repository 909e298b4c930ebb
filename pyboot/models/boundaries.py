"""Fits whose optimum is not an ordinary one: it is at infinity, or on a boundary.

Separation (Albert and Anderson 1984). Data are separated if some change of the coefficients moves
rows toward their responses, at the edge of the range, and moves no other row. A cell of zero
counts is a case of it too. `runaway_rows` and `drift` find the rows and coefficients that run off.

Boundaries. Some links can give an impossible mean, as in identity Poisson and log binomial fits.
Each row's linear predictor then has a bound, and the optimum may lie on some of them.
`solve_within_bounds` is Newton's method with an active set (Nocedal and Wright, Numerical
Optimization, chapter 16): a step stops at the first bound that it meets, and later steps hold the
rows that still press against theirs.
"""

from dataclasses import replace

import numpy as np

from pyboot.checks import Array
from pyboot.engine import checkpoint
from pyboot.models.least_squares import LeastSquares, least_squares, triangular_inverse
from pyboot.models.problem import (
    MAX_HALVINGS,
    SUM_ERROR,
    Problem,
    Solution,
    Status,
    largest_possible,
)

# Separation is decided on rows scaled to length 1.
_RANK = 1e-11  # a singular value below this share of the largest is rounding
_MARGIN = 1e-9  # so is a distance below this
_STILL = 1e-6  # a coefficient whose step is below this share of the largest possible is not moving
_PENALTY = 1e-13  # non-negative least squares uses no row that gains a smaller share of the target
_PIVOTS = 100  # for each unknown: far more than non-negative least squares needs

# The active-set method may need a step for each bound that it meets, on top of Newton's own.
_STEPS, _STEPS_PER_COLUMN = 100, 20
_APPROACH = 0.9  # a row whose deviance is infinite at its bound goes this share of the way there
# Distances from a bound, as shares of the size that the row's linear predictor could have:
_TOUCHING = 1e-12  # a nearer row is on its bound
_INSIDE = 1e-9  # derivatives are taken this far inside, since on the bound they are 0 / 0
# Some rows' deviance is a straight line, so curvature has a floor: this share of the first.
_LEAST_CURVATURE = 1e-11
_LAST_STEP = 1e-9  # a fit has converged when its step is below this many standard errors,
_LAST_RUNAWAY_STEP = 1e-4  # or this many if it is separated, as its steps then never end


# Separation


def runaway_rows(problem: Problem, kept: Array, sides: Array, used: Array) -> Array:
    """The rows that the limit fits exactly. `sides` has the way in which each row may run off."""
    stays = used.copy()
    while sides[stays].any():
        rows = np.flatnonzero(stays)
        moved = _movable(_normalised(problem.x[rows][:, kept], problem.intercept), sides[rows])
        if not moved.any():
            break
        stays[rows[moved]] = False
    return used & ~stays


def _normalised(x: Array, intercept: bool) -> Array:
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
    # Rows that cancel would take weights of 1e16 for a gain that is only rounding. One more
    # equation puts a small penalty on each weight.
    penalties = _PENALTY * np.sqrt(np.vecdot(rows, rows))
    matrix, wanted = np.vstack([rows.T, penalties]), np.append(target, -np.sqrt(target @ target))
    return nnls(matrix, wanted, maxiter=_PIVOTS * len(rows))[0]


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
            is_moving = abs(moves) > _STILL * largest_possible(fit, step)
            signs[is_moving] = np.sign(moves[is_moving])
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


# Boundaries


def solve_within_bounds(problem: Problem, null_eta: float, is_exact_start: bool) -> Solution:
    """The fit from near `problem.start`, or with `is_exact_start` from that very point.

    `null_eta` is the linear predictor of the mean response.
    """
    return _ActiveSet(problem.weighted_rows(), is_exact_start).solve(null_eta)


class _ActiveSet:
    """One fit within bounds. `theta` is its coefficients in `q`, a basis orthonormal at the start.

    There is a bound for each row and finite end: `normals @ theta + gaps` cannot be negative.
    """

    def __init__(self, problem: Problem, is_exact_start: bool) -> None:
        assert problem.start is not None
        self.problem, self.family = problem, problem.family
        score, information = self.family.working(problem.start, problem.y)
        target = problem.start if is_exact_start else problem.start + score / information
        self.weights = problem.prior * information
        self.fit = problem.least_squares(target, self.weights)
        self.q = self.fit.centred(problem.x) @ self.fit.inverse
        self.offset = problem.offsets
        self.first = self.coordinates(target)

        both = zip((1, -1), self.family.ends, strict=True)
        ends = [(sign, end) for sign, end in both if np.isfinite(end.eta)]
        self.normals = np.vstack([sign * self.q for sign, _ in ends])
        self.gaps = np.concatenate([sign * (self.offset - end.eta) for sign, end in ends])
        self.reachable = np.concatenate([self.family.can_reach(e, problem.y) for _, e in ends])
        self.length = np.sqrt(self.weights @ (problem.start**2 + self.offset**2))
        self.sizes = np.linalg.norm(self.q, axis=1) * self.length + abs(problem.start)
        self.touching = _TOUCHING * np.tile(self.sizes, len(ends))
        self.margins = _INSIDE * self.sizes * self.reachable.reshape(len(ends), -1).any(axis=0)

        self.sides = self.family.sides(problem.y)
        every = np.ones(len(target), dtype=bool)
        self.runaway = runaway_rows(problem, self.fit.kept, self.sides, every)

    def coordinates(self, eta: Array) -> Array:
        return (self.weights * (eta - self.offset)) @ self.q

    def solve(self, null_eta: float) -> Solution:
        theta = self.feasible_point(null_eta)
        if theta is None:
            return Solution(self.fit, Status.UNCONVERGED)
        deviance = first = self.deviance(theta)
        for _ in range(_STEPS + _STEPS_PER_COLUMN * len(theta)):
            checkpoint()
            step, size = self.newton_step(theta)
            spread = np.sqrt((first if self.runaway.any() else deviance) / len(self.q))
            is_last = self.is_last(step, size, spread)
            moved = self.descend(theta, step, deviance)
            theta, deviance = moved or (theta, deviance)
            if is_last:
                return self.solution(theta)
            if moved is None:
                break
        if self.runaway.any() and moved:  # under a power link, rows run off too slowly to settle
            return self.solution(theta)
        return Solution(self.fit_at(theta), Status.UNCONVERGED)

    def fit_at(self, theta: Array) -> LeastSquares:
        return replace(self.fit, centred_coef=self.fit.inverse @ theta)

    def is_last(self, step: Array, size: float, spread: float) -> bool:
        if not self.runaway.any():
            return bool(size <= _LAST_STEP * spread + SUM_ERROR * self.length)
        has_stopped = (abs(self.q @ step) <= _INSIDE * self.sizes)[~self.runaway].all()
        return bool(has_stopped and size <= _LAST_RUNAWAY_STEP * spread)

    def slack(self, theta: Array) -> Array:
        """The distance to each bound."""
        return self.normals @ theta + self.gaps

    def is_feasible(self, theta: Array) -> bool:
        return bool((self.slack(theta) > np.where(self.reachable, -1, 1) * self.touching).all())

    def feasible_point(self, null_eta: float) -> Array | None:
        """A start within the bounds: the first least-squares fit, a constant, or by `linprog`."""
        from scipy.optimize import linprog

        levels = (null_eta - self.offset.min(), null_eta - self.offset.max())
        for theta in (self.first, *(self.coordinates(self.offset + level) for level in levels)):
            if self.is_feasible(theta):
                return theta
        sizes, p = self.touching / _TOUCHING, len(self.first)
        rows = np.column_stack([-self.normals * (self.length / sizes)[:, None], ~self.reachable])
        bounds = [(None, None)] * p + [(0, 1 / len(self.q))]
        found = linprog(-np.eye(p + 1)[p], rows, self.gaps / sizes, bounds=bounds)
        if found.success and self.is_feasible(theta := found.x[:p] * self.length):
            return theta
        return None

    def eta(self, theta: Array, margin: Array | float = 0) -> Array:
        return self.family.clipped(self.q @ theta + self.offset, margin)

    def deviance(self, theta: Array) -> float:
        mu = self.family.mean(self.eta(theta))
        return float(self.problem.prior @ self.family.deviances(self.problem.y, mu))

    def newton_step(self, theta: Array) -> tuple[Array, float]:
        """The best step that takes no row through a bound that it touches, and its size."""
        prior = self.problem.prior
        score, information = self.family.working(
            self.eta(theta, self.margins), self.problem.y, observed=True
        )
        gradient, hessian = (prior * score) @ self.q, (self.q.T * (prior * information)) @ self.q
        whiten = _whitener(hessian)
        is_touched = self.slack(theta) <= self.touching
        if is_touched.any() and len(theta):
            # The multipliers of the bounds solve a non-negative least-squares problem.
            touched = self.normals[is_touched]
            rows, pull = touched @ whiten, gradient @ whiten
            is_held = _nearest_in_cone(rows, -pull) > 0
            if is_held.any():
                free = _null_space(touched[is_held])
                along = free @ _whitener(free.T @ hessian @ free)
                # Where the likelihood is not concave, that step may cross a bound that is not held.
                step = along @ (gradient @ along)
                if (touched @ step < -self.touching[is_touched]).any():
                    along = whiten @ _null_space(rows[is_held])
                whiten = along
        pull = gradient @ whiten
        return whiten @ pull, float(np.sqrt(pull @ pull))

    def descend(self, theta: Array, step: Array, deviance: float) -> tuple[Array, float] | None:
        """Go as far as the first bound, and halve the step until the deviance is no worse."""
        slack, closing = self.slack(theta), -(self.normals @ step)
        blocking = (closing > 0) & ((slack > self.touching) | ~self.reachable)
        room = np.where(self.reachable, slack, _APPROACH * slack)[blocking] / closing[blocking]
        step = step * room.min(initial=1)
        ceiling = deviance + SUM_ERROR * (deviance + self.length**2)
        for _ in range(MAX_HALVINGS):
            if (after := self.deviance(theta + step)) <= ceiling:
                return theta + step, after
            step = step / 2
        return None

    def solution(self, theta: Array) -> Solution:
        problem, fit = self.problem, self.fit_at(theta)
        on_boundary = bool(self.normals[self.slack(theta) <= self.touching].any())
        if not on_boundary:
            information = self.family.working(self.eta(theta, self.margins), problem.y)[1]
            factor = np.linalg.qr(self.q * np.sqrt(problem.prior * information)[:, None]).R
            fit = replace(fit, inverse=fit.inverse @ triangular_inverse(factor))
        if self.runaway.any():
            signs = drift(problem, fit, self.sides * self.runaway, ~self.runaway)
            return Solution(fit, Status.SEPARATED, signs, on_boundary)
        status = Status.BOUNDARY if on_boundary else Status.CONVERGED
        return Solution(fit, status, None, on_boundary)


def _whitener(hessian: Array) -> Array:
    """A root of the inverse, once every curvature has been made positive."""
    from scipy.linalg.lapack import dsyevd  # on so small a matrix, NumPy's checks take longer

    curvatures, axes, _ = dsyevd(hessian, lower=True)
    return axes / np.sqrt(np.maximum(abs(curvatures), _LEAST_CURVATURE))


def _null_space(rows: Array) -> Array:
    """The rows are independent, as they have positive multipliers, so no rank need be guessed."""
    from scipy.linalg.lapack import dgeqrf, dorgqr

    square = np.zeros((rows.shape[1], rows.shape[1]), order="F")
    square[:, : len(rows)] = rows.T
    return dorgqr(*dgeqrf(square)[:2])[0][:, len(rows) :]
