"""Fits whose link can give an impossible mean, such as identity Poisson and log binomial.

Each row's linear predictor has a bound, and the optimum may lie on some of them. This is Newton's
method with an active set (Nocedal and Wright, Numerical Optimization, chapter 16): a step stops
at the first bound that it meets, and later steps hold the rows that still press against theirs.
"""

from dataclasses import replace

import numpy as np

from pyboot.checks import Array
from pyboot.engine import checkpoint
from pyboot.models.least_squares import triangular_inverse
from pyboot.models.problem import Problem, Solution, Status
from pyboot.models.separation import drift, runaway_rows

_STEPS, _STEPS_PER_COLUMN = 100, 20
_MAX_HALVINGS = 40
_APPROACH = 0.9  # of its way to the bound, for a row whose deviance would be infinite there

# Each tolerance is a share of something in the same units.
_ROUNDING = 1e-14
_TOUCHING = 1e-12  # a row's distance from its bound, of the size that its predictor could have
_INSIDE = 1e-9  # the same, where derivatives are taken: on the bound they are 0 / 0
_LEAST_CURVATURE = 1e-11  # of that at the start; some rows' deviance is a straight line
_LAST_STEP = 1e-9  # in standard errors
_LAST_RUNAWAY_STEP = 1e-4  # the same, along a direction that has no end


def solve_within_bounds(problem: Problem, flat: float, starts_there: bool) -> Solution:
    """The fit from near `problem.start`, or with `starts_there` from that very point.

    `flat` is the linear predictor of the mean response.
    """
    return _ActiveSet(problem.take(np.flatnonzero(problem.prior)), starts_there).solve(flat)


class _ActiveSet:
    """`theta` has the coefficients in the basis `q`, which is orthonormal at the start.

    There is a bound for each row and finite end: `normals @ theta + gaps` cannot be negative.
    """

    def __init__(self, problem: Problem, starts_there: bool) -> None:
        assert problem.start is not None
        self.problem, self.family = problem, problem.family
        score, information = self.family.working(problem.start, problem.y)
        target = problem.start if starts_there else problem.start + score / information
        self.weights = problem.prior * information
        self.fit = problem.least_squares(target, self.weights)
        self.q = self.fit.centred(problem.x) @ self.fit.inverse
        self.offset = problem.shifted(np.zeros(len(target)))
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

    def solve(self, flat: float) -> Solution:
        theta = self.feasible_point(flat)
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
        return Solution(
            replace(self.fit, centred_coef=self.fit.inverse @ theta), Status.UNCONVERGED
        )

    def is_last(self, step: Array, size: float, spread: float) -> bool:
        if not self.runaway.any():
            return bool(size <= _LAST_STEP * spread + _ROUNDING * self.length)
        is_settled = (abs(self.q @ step) <= _INSIDE * self.sizes)[~self.runaway].all()
        return bool(is_settled and size <= _LAST_RUNAWAY_STEP * spread)

    def slack(self, theta: Array) -> Array:
        return self.normals @ theta + self.gaps

    def is_feasible(self, theta: Array) -> bool:
        return bool((self.slack(theta) > np.where(self.reachable, -1, 1) * self.touching).all())

    def feasible_point(self, flat: float) -> Array | None:
        """The first fit, or else a flat one, or else one as far inside as can be."""
        from scipy.optimize import linprog

        levels = (flat - self.offset.min(), flat - self.offset.max())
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
        first, last = self.family.ends
        eta = self.q @ theta + self.offset
        return np.minimum(np.maximum(eta, first.eta + margin), last.eta - margin)

    def deviance(self, theta: Array) -> float:
        mu = self.family.mean(self.eta(theta))
        return float(self.problem.prior @ self.family.deviances(self.problem.y, mu))

    def newton_step(self, theta: Array) -> tuple[Array, float]:
        """The best step that takes no row through a bound that it touches, and its size."""
        from scipy.optimize import nnls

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
            is_held = nnls(rows.T, -pull, maxiter=_STEPS * len(rows))[0] > 0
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
        ceiling = deviance + _ROUNDING * (deviance + self.length**2)
        for _ in range(_MAX_HALVINGS):
            if (after := self.deviance(theta + step)) <= ceiling:
                return theta + step, after
            step = step / 2
        return None

    def solution(self, theta: Array) -> Solution:
        problem, fit = self.problem, self.fit
        fit = replace(fit, centred_coef=fit.inverse @ theta)
        on_boundary = bool(self.normals[self.slack(theta) <= self.touching].any())
        if not on_boundary:
            information = (
                problem.prior * self.family.working(self.eta(theta, self.margins), problem.y)[1]
            )
            factor = np.linalg.qr(self.q * np.sqrt(information)[:, None]).R
            fit = replace(fit, inverse=fit.inverse @ triangular_inverse(factor))
        if self.runaway.any():
            signs = drift(problem, fit, self.sides * self.runaway, ~self.runaway)
            return Solution(fit, Status.SEPARATED, signs, on_boundary)
        return Solution(
            fit, Status.BOUNDARY if on_boundary else Status.CONVERGED, None, on_boundary
        )


def _whitener(hessian: Array) -> Array:
    """A root of the inverse, once every curvature has been made positive."""
    curvatures, axes = np.linalg.eigh(hessian)
    return axes / np.sqrt(np.maximum(abs(curvatures), _LEAST_CURVATURE))


def _null_space(rows: Array) -> Array:
    """For rows that are independent, as those with positive multipliers are."""
    return np.linalg.qr(rows.T, mode="complete").Q[:, len(rows) :]
