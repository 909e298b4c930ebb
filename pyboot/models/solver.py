"""The batched solver: one model refitted under a whole block of weights or responses.

Every replicate starts at the fit to all rows and takes Newton steps in a basis where its
information is near the identity. A replicate for which that is not safe goes to `irls`.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from pyboot.checks import Array
from pyboot.models.basis import Basis
from pyboot.models.irls import solve_each
from pyboot.models.least_squares import LeastSquares
from pyboot.models.model import Model
from pyboot.models.problem import Problem, Solution, Status
from pyboot.weights import LeaveOut, Weights, inner, tiles

_TOLERANCE = 1e-9  # in standard errors
_WORST_CONDITION = 1e4
_MAX_STEPS = 10


@dataclass
class Refits:
    """Each replicate's coordinates in the basis, and the careful solutions of the hard ones."""

    theta: Array
    hard: dict[int, Solution] = field(default_factory=dict)

    @property
    def status(self) -> Array:
        status = np.zeros(len(self.theta), dtype=np.int8)
        status[list(self.hard)] = [solution.status for solution in self.hard.values()]
        return status


class Solver:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.problem, self.family, self.full = model.problem, model.family, model.solution
        if not len(self.full.fit.kept):
            raise ValueError(f"{model.design.formula.terms.text} has no coefficient to estimate.")
        with np.errstate(all="ignore"):
            score, information = self.family.working(model.eta, self.problem.y)
        self.score, self.information = score * self.problem.prior, information * self.problem.prior
        self.basis = Basis(self.problem.x, self.full.fit, self.information)
        self.theta = self.full.fit.centred_coef @ self.basis.from_centred

    @property
    def n(self) -> int:
        return len(self.score)

    @property
    def block_size(self) -> int:
        """Replicates enough to spread the cost of each pass over the design."""
        by_rows = max(2**20 // self.n, min(32, 2**25 // self.n), 1)
        return max(1, min(by_rows, 2**20 // self.basis.rank**2))

    @cached_property
    def squared_lengths(self) -> Array:
        return np.einsum("ij,ij->j", self.basis.q, self.basis.q)

    @cached_property
    def leverages(self) -> Array:
        return self.squared_lengths * self.information

    def refit(self, weights: Weights, y: Array | None = None) -> Refits:
        """The fits under each row of `weights`, and if given, to each row of `y`."""
        theta, easy = np.tile(self.theta, (len(weights), 1)), np.zeros(len(weights), dtype=bool)
        if self.full.status == Status.CONVERGED:
            with np.errstate(all="ignore"):
                easy = self._newton(theta, weights, y)
        refits = Refits(theta)
        hard, size = np.flatnonzero(~easy), 2**19 // (self.n * self.basis.rank) + 1
        for rows in (hard[i : i + size] for i in range(0, len(hard), size)):
            counts = weights.tile(slice(None), rows)
            solutions = solve_each(self._kept, counts, None if y is None else y[rows])
            refits.hard.update(zip(rows.tolist(), solutions, strict=True))
            centred = np.array([solution.about(self._frame) for solution in solutions])
            theta[rows] = centred @ self.basis.from_centred
        return refits

    def coefficients(self, refits: Refits) -> Array:
        """NaN where a replicate cannot estimate a coefficient, and infinite where it runs off."""
        coef = refits.theta @ self.basis.to_coef
        for i, solution in refits.hard.items():
            coef[i] = solution.estimable()
        return self.full.fit.spread(coef)

    def variances(self, refits: Refits, weights: Weights, y: Array | None = None) -> Array:
        """The variances of the coefficients, as each replicate's own summary would give them."""
        pearson, grams = np.zeros(len(weights)), self.basis.no_grams(len(weights))
        with np.errstate(all="ignore"):
            for columns in tiles(len(weights), self.n):
                score, information = self._working(refits.theta, columns, y)
                tile = self._weighted(weights.tile(columns), columns)
                pearson += np.where(tile * information > 0, tile * score**2 / information, 0).sum(
                    axis=1
                )
                grams += self.basis.packed_grams(np.where(tile > 0, tile * information, 0), columns)
            right = np.broadcast_to(self.basis.to_coef, (len(weights), *self.basis.to_coef.shape))
            variances = (right * _solve(self.basis.unpack(grams), right)).sum(axis=1)
            ranks = np.full(len(weights), self.basis.rank)
            for i, solution in refits.hard.items():
                variances[i] = solution.fit.spread(np.square(solution.fit.to_coef).sum(axis=0))
                ranks[i] = len(solution.fit.kept)
            if self.family.has_dispersion:
                sizes = weights.sums((self.problem.prior > 0)[None] * 1.0)[:, 0]
                variances *= (pearson / (sizes - ranks))[:, None]
        return self.full.fit.spread(variances)

    def predict(self, theta: Array, rows: Array | slice = slice(None)) -> Array:
        """The means that each row of `theta` gives these rows of the data."""
        return self.family.mean(self.problem.shifted(theta @ self.basis.q[:, rows], rows))

    def predict_each(self, theta: Array, rows: Array) -> Array:
        """The mean that each row of `theta` gives the matching one of `rows`."""
        eta = np.einsum("ij,ji->i", theta, self.basis.q[:, rows])
        return self.family.mean(self.problem.shifted(eta, rows))

    @cached_property
    def _kept(self) -> Problem:
        fit = self.full.fit
        return (
            replace(self.problem, x=self.problem.x[:, fit.kept]) if len(fit.null) else self.problem
        )

    @cached_property
    def _frame(self) -> LeastSquares:
        """The full fit, as if the design had only its kept columns."""
        rank = self.basis.rank
        return replace(self.full.fit, kept=np.arange(rank), null=np.empty((0, rank)))

    def _newton(self, theta: Array, weights: Weights, y: Array | None) -> Array:
        """Move `theta` to the solutions, and say which of them were reached."""
        step, sound = self._first_step(weights, y)
        theta += step
        if self.family.is_linear:
            return sound
        done, active = np.zeros(len(theta), dtype=bool), np.flatnonzero(sound)
        size = np.linalg.norm(step[active], axis=1)
        for _ in range(_MAX_STEPS):
            if not len(active):
                break
            rows = slice(None) if len(active) == len(theta) else active
            step, sound = self._step(theta[rows], weights, rows, y)
            theta[rows] += step
            size, before = np.linalg.norm(step, axis=1), size
            done[active] = sound & (self._error_left(size, before) < self._tolerance)
            going = sound & ~done[active]
            active, size = active[going], size[going]
        return done

    def _first_step(self, weights: Weights, y: Array | None) -> tuple[Array, Array]:
        """At the full fit, the rows' scores and information are the same for every replicate."""
        q = self.basis.q
        if isinstance(weights, LeaveOut):  # by the Sherman-Morrison formula
            room = 1 - self.leverages[weights.rows]
            return q[:, weights.rows].T * (-self.score[weights.rows] / room)[:, None], room > 1e-4
        if y is not None:
            gradient = inner((y - self.problem.y) * self._score_per_unit, q)
            return gradient, np.isfinite(gradient.sum(axis=1))
        gradient, grams = np.zeros((len(weights), len(q))), self.basis.no_grams(len(weights))
        for columns in tiles(len(weights), self.n):
            tile = weights.tile(columns)
            gradient += inner(tile, q[:, columns] * self.score[columns])
            grams += self.basis.packed_grams(self._informed(tile, columns), columns)
        return self._solve_step(grams, gradient)

    def _informed(self, tile: Array, columns: slice) -> Array:
        is_unit = self.family.is_linear and self.problem.weights is None
        return tile if is_unit else tile * self.information[columns]

    @cached_property
    def _score_per_unit(self) -> Array:
        """How fast each row's score at the full fit grows with its response."""
        eta = self.problem.shifted(self.theta @ self.basis.q)
        return self.problem.prior * self.family.working(eta, self.family.mean(eta) + 1)[0]

    def _step(
        self, theta: Array, weights: Weights, rows: Array | slice, y: Array | None
    ) -> tuple[Array, Array]:
        gradient, grams = np.zeros(theta.shape), self.basis.no_grams(len(theta))
        y = None if y is None else y[rows]
        for columns in tiles(2 * len(theta), self.n):
            score, information = self._working(theta, columns, y, observed=True)
            tile = self._weighted(weights.tile(columns, rows), columns)
            score *= tile
            information *= tile
            gradient += inner(score, self.basis.q[:, columns])
            grams += self.basis.packed_grams(information, columns)
        return self._solve_step(grams, gradient)

    def _working(
        self, theta: Array, columns: slice, y: Array | None, observed: bool = False
    ) -> tuple[Array, Array]:
        eta = self.problem.shifted(theta @ self.basis.q[:, columns], columns)
        return self.family.working(
            eta, self.problem.y[columns] if y is None else y[:, columns], observed
        )

    def _weighted(self, tile: Array, columns: slice) -> Array:
        return tile if self.problem.weights is None else tile * self.problem.weights[columns]

    def _solve_step(self, grams: Array, gradient: Array) -> tuple[Array, Array]:
        """The Newton steps, and which are sound, as told by solving for a fixed probe as well."""
        probe = np.broadcast_to(np.sin(np.arange(1, self.basis.rank + 1) ** 2), gradient.shape)
        solved = _solve(self.basis.unpack(grams), np.stack([gradient, probe], axis=2))
        step, growth = solved[..., 0], abs(solved[..., 1]).max(axis=1)
        climbs = np.vecdot(step, gradient) >= 0
        return step, (growth < _WORST_CONDITION) & climbs & np.isfinite(step).all(axis=1)

    def _error_left(self, size: Array, before: Array) -> Array:
        if self.family.is_exponential:
            # A step that moves no linear predictor by more than d leaves d/2 of itself (Bach 2010).
            return size * size * self._longest / 2
        rate = np.clip(size / np.maximum(before, 1e-300), 1e-3, 0.99)
        return size * rate / (1 - rate)

    @cached_property
    def _longest(self) -> float:
        return np.sqrt(self.squared_lengths.max())

    @cached_property
    def _tolerance(self) -> float:
        spread = np.sqrt(self.model.deviances(self.model.mu).mean())
        return _TOLERANCE * spread + 1e-15 * np.linalg.norm(self.theta)


def _solve(matrices: Array, right: Array) -> Array:
    """Solve each system. A ridge at the level of rounding lets a singular one through."""
    diagonals = np.einsum("ijj->ij", matrices)
    broken = ~np.isfinite(diagonals).all(axis=1)
    matrices[broken] = 0
    diagonals += 1e-13 * diagonals.max(axis=1, keepdims=True) + 1e-100
    return np.linalg.solve(matrices, right)
