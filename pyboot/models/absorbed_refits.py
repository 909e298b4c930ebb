"""The solver of a linear model whose large factor is absorbed.

New responses and single deletions are moves in a sparse basis. Any other replicate gets the cold
fit, which costs about as much as one without the factor.
"""

from functools import cached_property
from typing import Any, cast

import numpy as np

from pyboot.checks import Array
from pyboot.engine import TILE, LeaveOut, Weights
from pyboot.formula import Indicators
from pyboot.models.absorbed import AbsorbedFit, dense
from pyboot.models.least_squares import LeastSquares
from pyboot.models.model import Model
from pyboot.models.refits import Basis, Refits, Solver

_BLOCK_CELLS = 2**20  # 8 MB, for a block's weights or responses
# The copies of an expanded design that are held at once, when two threads make cold fits.
_COPIES_IN_LINEAR_REFITS, _COPIES_IN_GLM_REFITS = 4.5, 6.5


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
    def _basis(self) -> Basis:
        return _SparseBasis(self.problem.x, _absorbed(self.full.fit))

    @property
    def block_size(self) -> int:
        return _BLOCK_CELLS // self.n + 1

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

    def _warm(self, weights: Weights, y: Array | None) -> tuple[Array, Array]:
        if y is not None and weights.are_ones:
            scores = self.score + self._by_prior(y - self.problem.y)
            return scores @ self.basis.q.T, np.ones(len(y), bool)
        if y is None and isinstance(weights, LeaveOut):
            return super()._warm(weights, y)
        return np.zeros((len(weights), self.basis.rank)), np.zeros(len(weights), bool)

    def _confounded(self, fit: LeastSquares) -> Array:
        return _absorbed(fit).confounded(self.full.fit)


def _absorbed(fit: LeastSquares) -> AbsorbedFit:
    assert isinstance(fit, AbsorbedFit)
    return fit
