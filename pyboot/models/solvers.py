"""The choice of a model's solver, and the two that adapt the general one to a special fit."""

from dataclasses import replace
from functools import cached_property
from typing import Any, cast

import numpy as np

from pyboot.checks import Array
from pyboot.engine import TILE, LeaveOut, Weights
from pyboot.formula import Indicators
from pyboot.models.absorbed import AbsorbedFit, dense
from pyboot.models.basis import Basis
from pyboot.models.boundaries import runaway_rows
from pyboot.models.least_squares import LeastSquares
from pyboot.models.model import Model
from pyboot.models.problem import Status
from pyboot.models.refits import BLOCK_CELLS, Refits, Solver

# The copies of an expanded design that are held at once, when two threads make cold fits.
_COPIES_IN_LINEAR_REFITS, _COPIES_IN_GLM_REFITS = 4.5, 6.5
_LEFT_OVER = 1e-8  # rows that have run off keep at most this share of the deviance


def solver_of(model: Model) -> Solver:
    if model.is_absorbed:
        return AbsorbedSolver(model)
    copies = _COPIES_IN_LINEAR_REFITS if model.family.is_linear else _COPIES_IN_GLM_REFITS
    model.design.coding.check_room(len(model), copies)
    return Solver(model)


class _SparseBasis(Basis):
    """`q` and `to_coef` are sparse matrices."""

    def __init__(self, x: Any, fit: AbsorbedFit) -> None:
        self.rank, self.q, self.to_coef = len(fit.kept), fit.coordinates(x), fit.sparse_to_coef

    def change(self, moves: Array, rows: Array | slice) -> Array:
        is_all = isinstance(rows, slice) and rows == slice(None)
        return moves @ (self.q if is_all else self.q[:, rows])

    def of_rows(self, rows: Array) -> Array:
        return dense(self.q[:, rows].T)


class AbsorbedSolver(Solver):
    """For a linear model whose large factor is absorbed.

    New responses and single deletions are moves in a sparse basis. Any other replicate gets the
    cold fit, which costs about as much as one without the factor.
    """

    def _basis(self) -> Basis:
        return _SparseBasis(self.problem.x, _absorbed(self.full.fit))

    @property
    def block_size(self) -> int:
        return BLOCK_CELLS // self.n + 1

    @property
    def leave_out_block_size(self) -> int:
        return TILE // self.basis.rank + 1

    @property
    def within_rank(self) -> int:
        """How many of the basis vectors come before those of the levels."""
        return _absorbed(self.full.fit).within_rank

    @property
    def indicators(self) -> Indicators:
        return cast(Indicators, self.problem.x)

    def variances(self, refits: Refits, weights: Weights, y: Array | None = None) -> Array:
        variances = np.empty((len(weights), self.problem.x.shape[1]))
        fits = refits.hard
        if not weights.are_ones:
            rest = np.setdiff1d(np.arange(len(weights)), list(fits))
            fits = fits | self._cold_fits(rest, weights, y)
        for i in range(len(weights)):
            counts = weights.tile(slice(None), np.array([i]))[0]
            own = self.problem.y if y is None else y[i]
            if i in fits:
                fit, squares = fits[i].fit, self._cold_pearson(fits[i], counts, own)
            else:
                change = own - self.problem.y - self.basis.change(refits.moves[i], slice(None))
                fit, squares = self.full.fit, self._by_prior((self._residuals + change) ** 2).sum()
            df = counts @ self.used - len(fit.kept)
            unscaled = _absorbed(fit).sparse_to_coef.power(2).sum(axis=0)
            variances[i] = fit.spread(unscaled * (squares / df if df > 0 else np.nan))
        return variances

    @cached_property
    def _squared_lengths(self) -> Array:
        return np.where(self.used, (self.basis.q**2).sum(axis=0), 0)

    def _warm_moves(self, weights: Weights, y: Array | None) -> tuple[Array, Array]:
        if y is not None and weights.are_ones:
            scores = self.score + self._by_prior(y - self.problem.y)
            return scores @ self.basis.q.T, np.ones(len(y), bool)
        if y is None and isinstance(weights, LeaveOut):
            return super()._warm_moves(weights, y)
        return np.zeros((len(weights), self.basis.rank)), np.zeros(len(weights), bool)


def _absorbed(fit: LeastSquares) -> AbsorbedFit:
    assert isinstance(fit, AbsorbedFit)
    return fit


class SeparatedSolver(Solver):
    """For leave-one-out predictions from a separated fit, as when a rare level has no events.

    The rows that run off are fitted exactly, and have no pull on the others. So without one of the
    others, the fit moves as that of the others alone does, which is regular and can be expanded.
    The moves are in the others' basis, and give no coefficients.
    """

    def _basis(self) -> Basis:
        return super()._basis() if self._others is None else self._others.basis

    @property
    def has_closed_leave_out(self) -> bool:
        return self._others is not None

    @cached_property
    def leave_out_sizes(self) -> Array:
        return np.zeros(self.n) if self._others is None else self._others.leave_out_sizes

    def refit(self, weights: Weights, y: Array | None = None) -> Refits:
        if not isinstance(weights, LeaveOut) or y is not None or self._others is None:
            return super().refit(weights, y)
        moves, easy = self._others._warm_moves(weights, None)
        hard = np.flatnonzero(~(easy & self._others.used[weights.rows]))
        moves[hard] = 0
        return Refits(moves, self._cold_fits(hard, weights, None), Status.SEPARATED)

    @cached_property
    def _others(self) -> Solver | None:
        """The solver of the rows that do not run off, if it can expand."""
        problem, sides = self.problem, self.family.sides(self.problem.y) * self.used
        runaway = runaway_rows(problem, self.full.fit.kept, sides, self.used)
        deviances = self._by_prior(self.family.deviances(problem.y, self.family.mean(self.eta)))
        have_run_off = deviances[runaway].sum() <= _LEFT_OVER * deviances.sum()
        if self.full.on_boundary or not have_run_off or runaway[self.used].all():
            return None
        if not problem.x[self.used & ~runaway].any():  # they have no coefficient to estimate
            return None
        others = Solver(replace(problem, weights=problem.prior * ~runaway))
        others.basis.q[:, runaway] = 0  # no move brings them back
        return others if others.has_closed_leave_out else None
