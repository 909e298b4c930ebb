"""One GLM by iteratively reweighted least squares: slow but sure, for any data."""

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from pyboot.checks import Array
from pyboot.models.families import Family
from pyboot.models.least_squares import LeastSquares, least_squares

MAX_ITERATIONS = 100
_MAX_HALVINGS = 40


class Status(IntEnum):
    CONVERGED = 0
    SEPARATED = 1
    UNCONVERGED = 2


@dataclass(frozen=True)
class Problem:
    x: Array
    y: Array
    weights: Array | None
    offset: Array | None
    family: Family
    intercept: bool

    @property
    def prior(self) -> Array:
        return np.ones(len(self.y)) if self.weights is None else self.weights

    def take(self, rows: Array) -> "Problem":
        weights, offset = (None if v is None else v[rows] for v in (self.weights, self.offset))
        return Problem(self.x[rows], self.y[rows], weights, offset, self.family, self.intercept)

    def shifted(self, eta: Array, columns: Array | slice = slice(None)) -> Array:
        return eta if self.offset is None else eta + self.offset[columns]


@dataclass(frozen=True)
class Solution:
    """In a separated fit, `drift` has the sign in which each kept coefficient runs off, or 0."""

    fit: LeastSquares
    status: Status = Status.CONVERGED
    drift: Array | None = None

    @property
    def coef(self) -> Array:
        return self.fit.spread(self.fit.uncentred(self.fit.centred_coef))

    def linear(self, x: Array) -> Array:
        """The linear predictor, without any offset."""
        step = 2**14
        parts = range(0, max(len(x), 1), step)
        return np.concatenate(
            [self.fit.centred(x[i : i + step]) @ self.fit.centred_coef for i in parts]
        )

    def limit(self) -> Array:
        """The coefficients as the likelihood has them: infinite where they run off."""
        coef = self.coef.copy()
        if self.drift is not None:
            drift = self.fit.spread(self.drift, 0)
            coef[drift != 0] = np.inf * drift[drift != 0]
        return coef

    def estimable(self) -> Array:
        """The limits, with NaN for every coefficient that the rows cannot tell from others."""
        return np.where(self.fit.null.any(axis=0), np.nan, self.limit())


def solve(problem: Problem, counts: Array | None = None) -> Solution:
    """The fit to the rows of `problem`, each of them taken `counts` times."""
    weights = problem.weights if counts is None else problem.prior * counts
    if weights is not None and not weights.all():
        used = np.flatnonzero(weights)
        problem, weights = problem.take(used), weights[used]
    if problem.family.is_linear or not len(problem.y):
        z = problem.y if problem.offset is None else problem.y - problem.offset
        return Solution(least_squares(problem.x, z, weights, problem.intercept and len(z) > 0))
    with np.errstate(all="ignore"):
        return _iterate(replace(problem, weights=weights), _start(problem))


def _start(problem: Problem) -> Array:
    """R's starting values, or where the link cannot take them, the mean."""
    y, family, prior = problem.y, problem.family, problem.prior
    low, high = family.bounds
    mu = (
        (prior * y + 0.5) / (prior + 1)
        if high == 1
        else y + 0.1 * ((low == 0 and not y.all()) or family.base == "poisson")
    )
    eta = family.linear(mu)
    usable = np.isfinite(eta) & np.isclose(family.mean(eta), mu, atol=0)
    return np.where(usable, eta, family.linear(np.average(abs(mu), weights=prior)))


def _iterate(problem: Problem, eta: Array) -> Solution:
    previous, deviance, last_step = None, np.inf, np.inf
    for iteration in range(MAX_ITERATIONS):
        score, information = problem.family.working(eta, problem.y)
        information = np.maximum(information, 1e-16 * information.max() + 1e-300)
        residual, weights = score / information, problem.prior * information
        z = eta + residual - problem.shifted(np.zeros(1))
        proposal = Solution(least_squares(problem.x, z, weights, problem.intercept))
        found = _descend(problem, proposal, previous, deviance)
        if found is None:
            return replace(previous or _flat(problem, proposal), status=Status.UNCONVERGED)
        solution, new_eta, new_deviance = found
        change = new_eta - eta
        step, scale = np.sqrt(weights @ change**2), np.sqrt(np.mean(weights * residual**2))
        is_flat = abs(new_deviance - deviance) < 1e-8 * (new_deviance + 0.1)
        if previous and (is_flat or iteration >= 24) and _recedes(problem, change):
            return _separated(problem, solution, previous, change)
        # At the limit of rounding, steps stop shrinking.
        stalled = is_flat and last_step <= step < 1e-6 * scale
        if solution is proposal and (
            stalled or step <= 1e-10 * scale + 1e-14 * np.sqrt(weights @ eta**2)
        ):
            return solution
        previous, eta, deviance, last_step = solution, new_eta, new_deviance, step
    return replace(solution, status=Status.UNCONVERGED)


def _descend(
    problem: Problem, proposal: Solution, previous: Solution | None, ceiling: float
) -> tuple[Solution, Array, float] | None:
    """The proposal, halved toward the previous fit until its deviance is possible and no worse."""
    family, solution = problem.family, proposal
    for _ in range(_MAX_HALVINGS):
        eta = problem.shifted(solution.linear(problem.x))
        mu = family.mean(eta)
        if family.is_valid(eta, mu).all():
            deviance = float(problem.prior @ family.deviances(problem.y, mu))
            if np.isfinite(deviance) and deviance <= ceiling + 1e-9 * (ceiling + 1e-3):
                return solution, eta, deviance
        previous = previous or _flat(problem, proposal)
        halfway = (solution.fit.centred_coef + about(previous, solution.fit)) / 2
        solution = Solution(replace(solution.fit, centred_coef=halfway))
    return None


def _flat(problem: Problem, like: Solution) -> Solution:
    """The fit that predicts the mean everywhere."""
    coef = np.zeros(len(like.fit.kept))
    coef[:1] = problem.intercept * problem.family.linear(
        np.average(problem.y, weights=problem.prior)
    )
    return Solution(replace(like.fit, centred_coef=coef))


def about(solution: Solution, other: LeastSquares) -> Array:
    """A solution's coefficients for the columns that `other` kept, centred as it centres them."""
    own = solution.fit
    coef = own.spread(own.centred_coef, 0).copy()
    coef[:1] += (other.spread(other.centre, 0) - own.spread(own.centre, 0)) @ coef
    return coef[other.kept]


def _recedes(problem: Problem, change: Array) -> bool:
    """Whether a step only moves rows toward a response on the edge, so that it never need end.

    That is separation (Albert and Anderson 1984), of which a cell of zero counts is a case.
    """
    family, largest = problem.family, abs(change).max()
    low, high = family.bounds
    if largest < 1e-2 or family.link in {"identity", "sqrt"}:
        return False
    outward = np.where(problem.y <= low, -change, np.where(problem.y >= high, change, -abs(change)))
    return bool(outward.min() > -1e-5 * largest)


def _separated(problem: Problem, solution: Solution, previous: Solution, change: Array) -> Solution:
    fit = solution.fit
    step = fit.uncentred(fit.centred_coef - about(previous, fit))
    # The rows that stay put fix some coefficients; any other is free to run off.
    anchored = problem.take(np.flatnonzero(abs(change) < 1e-4 * abs(change).max()))
    rest = least_squares(
        anchored.x[:, fit.kept], anchored.y, None, problem.intercept and len(anchored.y) > 0
    )
    return Solution(fit, Status.SEPARATED, np.where(step < 0, -1.0, 1.0) * rest.null.any(axis=0))
