"""GLMs by iteratively reweighted least squares from a cold start: sure, for any data."""

from dataclasses import dataclass, replace

import numpy as np

from pyboot.checks import Array
from pyboot.engine import checkpoint
from pyboot.models.least_squares import LeastSquares, least_squares
from pyboot.models.problem import Problem, Solution, Status
from pyboot.models.separation import drift, recedes
from pyboot.weights import tiles

MAX_ITERATIONS = 100
_MAX_HALVINGS = 40
# R stops after 25 steps, or when the deviance is flat. A separated fit stops where R's does.
_PATIENCE = 24


def solve(problem: Problem) -> Solution:
    """The fit to all rows."""
    if problem.family.is_linear:
        return Solution(_least_squares(problem, problem.y, problem.weights))
    return solve_each(problem, np.ones((1, len(problem.y))))[0]


def solve_each(problem: Problem, counts: Array, y: Array | None = None) -> list[Solution]:
    """The fits in which rows count as often as each row of `counts` says, to each row of `y`."""
    y = np.broadcast_to(problem.y if y is None else y, counts.shape)
    weights = counts * problem.prior
    if problem.family.is_linear:
        return [Solution(_least_squares(problem, *each)) for each in zip(y, weights, strict=True)]
    with np.errstate(all="ignore"):
        return _Stack(problem, y, weights).solutions()


def _least_squares(problem: Problem, z: Array, weights: Array | None) -> LeastSquares:
    z = z if problem.offset is None else z - problem.offset
    return least_squares(problem.x, z, weights, problem.intercept)


def _start(problem: Problem, y: Array, mean: Array) -> Array:
    """R's starting values, or where the link cannot take them, the mean."""
    family, prior = problem.family, problem.prior
    low, high = family.bounds
    is_count = family.base == "poisson" or (low == 0 and not y.all())
    mu = (prior * y + 0.5) / (prior + 1) if high == 1 else y + 0.1 * is_count
    eta = family.linear(mu)
    usable = np.isfinite(eta) & (abs(family.mean(eta) - mu) <= 1e-5 * abs(mu))
    return eta if usable.all() else np.where(usable, eta, family.linear(abs(mean)))


@dataclass
class _State:
    """The fits that are still running, along the first axis of each array.

    The rows of `q` span a fit's columns, and `to_coef` maps them to its centred coefficients.
    `direction` is the next step of those, and `change` that of the linear predictor.
    """

    ids: Array
    y: Array
    weights: Array
    q: Array
    to_coef: Array
    coef: Array
    eta: Array
    direction: Array
    change: Array
    deviance: Array
    size: Array
    lower: Array

    def only(self, rows: Array) -> "_State":
        return _State(*(values[rows] for values in vars(self).values()))


class _Stack:
    """Newton's method with step halving, for many fits at once.

    One least-squares fit settles the rank of each and gives it an orthonormal basis. The steps
    then need only the normal equations, and a basis is renewed when the weights have moved far.
    """

    def __init__(self, problem: Problem, y: Array, weights: Array) -> None:
        self.problem, self.family = problem, problem.family
        mean = ((weights * y).sum(axis=1) / weights.sum(axis=1))[:, None]
        start = _start(problem, y, mean)
        score, information = self.family.working(start, y)
        information = _floored(information)
        each = zip(start + score / information, weights * information, strict=True)
        self.fits = [_least_squares(problem, z, w) for z, w in each]
        self.done: dict[int, Solution] = {}
        self.drifts: dict[int, Array] = {}
        self.state = self.first_state(y, weights, start, self.family.linear(mean))

    def first_state(self, y: Array, weights: Array, start: Array, flat: Array) -> _State:
        """At the fit that predicts the mean, and heading for the first least-squares fit."""
        problem, (count, n), p = self.problem, y.shape, self.problem.x.shape[1]
        q, to_coef = np.zeros((count, p, n)), np.zeros((count, p, p))
        coef, target, change = np.zeros((count, p)), np.zeros((count, p)), np.empty((count, n))
        flat = np.where(np.isfinite(flat), flat, 0) * problem.intercept
        for i, fit in enumerate(self.fits):
            rank = len(fit.kept)
            to_coef[i, :rank, :rank], target[i, :rank] = fit.inverse.T, fit.centred_coef
            for rows in tiles(p + 1, n):
                x = fit.centred(problem.x[rows])
                q[i, :rank, rows], change[i, rows] = fit.inverse.T @ x.T, x @ fit.centred_coef
        coef[:, :1], used = flat, weights > 0
        # A row of no weight stays at its start, where its mean is possible.
        q *= used[:, None]
        eta, change = np.where(used, problem.shifted(flat), start), used * (change - flat)
        unknown, lower = np.full(count, np.inf), np.tile(np.eye(p), (count, 1, 1))
        ids, direction = np.arange(count), target - coef
        return _State(
            ids, y, weights, q, to_coef, coef, eta, direction, change, unknown, unknown, lower
        )

    def solutions(self) -> list[Solution]:
        for iteration in range(MAX_ITERATIONS):
            checkpoint()
            before = self.state.deviance
            stuck = self.descend()
            is_flat = abs(self.state.deviance - before) < 1e-8 * (self.state.deviance + 0.1)
            suspect = ~stuck & (is_flat | (iteration >= _PATIENCE))
            separated = self.separated(suspect) if suspect.any() else suspect
            is_flat = is_flat[~(stuck | separated)]
            self.retire(stuck | separated, np.where(stuck, Status.UNCONVERGED, Status.SEPARATED))
            if len(self.state.ids):
                converged = self.aim(is_flat)
                self.state.coef[converged] += self.state.direction[converged]
                self.retire(converged, Status.CONVERGED)
            if not len(self.state.ids):
                break
        self.retire(np.ones(len(self.state.ids), dtype=bool), Status.UNCONVERGED)
        return [self.done[i] for i in range(len(self.fits))]

    def descend(self) -> Array:
        """Step, halving until the deviance is possible and no worse. Say which fits cannot."""
        s, family = self.state, self.family
        ceiling = s.deviance + 1e-9 * (s.deviance + 1e-3)
        for _ in range(_MAX_HALVINGS):
            eta = s.eta + s.change
            mu = family.mean(eta)
            deviance = np.vecdot(s.weights, family.exact_deviances(s.y, eta, mu))
            worse = ~((deviance < ceiling) & family.is_valid(eta, mu).all(axis=1))
            if not worse.any():
                break
            s.change[worse] /= 2
            s.direction[worse] /= 2
        s.eta, s.deviance = eta, deviance
        s.coef[~worse] += s.direction[~worse]
        return worse

    def aim(self, is_flat: Array) -> Array:
        """Find the next step. Say which fits it completes."""
        s = self.state
        score, information = self.family.working(s.eta, s.y)
        weights = s.weights * _floored(information, s.weights > 0)
        gram = self.renewed_gram(weights)
        if not self.family.is_canonical:
            # Where it is safely positive, the observed information converges far faster.
            excess = self.family.working(s.eta, s.y, observed=True)[1] - information
            observed = _grams(s.q, weights + s.weights * excess)
            safe = np.linalg.eigvalsh(np.nan_to_num(observed - 0.05 * gram)).min(axis=1) > 0
            gram[safe] = observed[safe]
        gradient = s.q @ (s.weights * score)[..., None]
        step = np.linalg.solve(gram, gradient).mT
        s.direction, s.change = (step @ s.to_coef)[:, 0], (step @ s.q)[:, 0]
        before, s.size = s.size, np.sqrt(abs(step @ gradient))[:, 0, 0]
        scale = np.sqrt(s.deviance / s.y.shape[1])
        floor = 1e-14 * np.sqrt(np.vecdot(weights * s.eta, s.eta))
        # At the limit of rounding, steps stop shrinking.
        stalled = is_flat & (before <= s.size) & (s.size < 1e-6 * scale)
        return stalled | (s.size <= (1e-8 if self.family.is_exponential else 1e-10) * scale + floor)

    def renewed_gram(self, weights: Array) -> Array:
        """The information in each basis, which is renewed where that is far from the identity."""
        s, gram = self.state, _grams(self.state.q, weights)
        s.lower = np.linalg.cholesky(gram)
        far = (np.square(s.lower.diagonal(0, 1, 2)) < 1e-3 * gram.diagonal(0, 1, 2)).any(axis=1)
        if far.any():
            inverse = np.linalg.inv(s.lower[far])
            s.q[far], s.to_coef[far] = inverse @ s.q[far], inverse @ s.to_coef[far]
            gram[far] = s.lower[far] = np.eye(gram.shape[1])
        return gram

    def separated(self, suspect: Array) -> Array:
        s = self.state
        found = suspect & recedes(self.family, s.y, s.change)
        for i in np.flatnonzero(found).tolist():
            fit = self.fits[s.ids[i]]
            step = fit.uncentred(s.direction[i, : len(fit.kept)])
            self.drifts[s.ids[i]] = drift(self.problem, fit.kept, s.weights[i], s.change[i], step)
            found[i] = self.drifts[s.ids[i]].any()
        return found

    def retire(self, finished: Array, status: Array | Status) -> None:
        if finished.any():
            statuses = np.broadcast_to(status, finished.shape)
            for i in np.flatnonzero(finished).tolist():
                self.done[self.state.ids[i]] = self.solution(i, Status(statuses[i]))
            self.state = self.state.only(~finished)

    def solution(self, i: int, status: Status) -> Solution:
        s = self.state
        fit = self.fits[s.ids[i]]
        kept = slice(len(fit.kept))
        inverse = np.linalg.solve(s.lower[i, kept, kept], s.to_coef[i, kept, kept]).T
        fit = replace(fit, inverse=inverse, centred_coef=s.coef[i, kept].copy())
        return Solution(fit, status, self.drifts[s.ids[i]] if status == Status.SEPARATED else None)


def _floored(information: Array, used: Array | bool = True) -> Array:
    """Without a floor, rounding alone would steer along a direction that no row informs."""
    return np.maximum(information, 1e-16 * (information * used).max(axis=1, keepdims=True))


def _grams(q: Array, weights: Array) -> Array:
    """q diag(weights) q' for each fit. A ridge at the level of rounding keeps it invertible."""
    count, p, n = q.shape
    grams = np.zeros((count, p, p))
    for rows in tiles(count * p + 1, n):
        grams += (q[..., rows] * weights[:, None, rows]) @ q[..., rows].mT
    diagonals = np.einsum("ijj->ij", grams)
    diagonals += 1e-13 * diagonals + (abs(diagonals) < 1e-280)
    return grams
