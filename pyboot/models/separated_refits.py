"""Leave-one-out predictions from a separated fit, as when a rare level has no events.

The rows that run off are fitted exactly, and have no pull on the others. So without one of the
others, the fit moves as that of the others alone does, which is regular and can be expanded.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from pyboot.checks import Array
from pyboot.engine import LeaveOut, Weights
from pyboot.models.boundaries import runaway_rows
from pyboot.models.problem import Status
from pyboot.models.refits import Basis, Refits, Solver

_ARRIVED = 1e-8  # the rows that run off have at most this share of the deviance left


class SeparatedSolver(Solver):
    """For predictions alone: its moves are in the others' basis, and give no coefficients."""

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
        moves, easy = self._others._warm(weights, None)
        hard = np.flatnonzero(~(easy & self._others.used[weights.rows]))
        moves[hard] = 0
        return Refits(moves, self._cold_fits(hard, weights, None), Status.SEPARATED)

    @cached_property
    def _others(self) -> Solver | None:
        """The solver of the rows that do not run off, if it can expand."""
        problem, sides = self.problem, self.family.sides(self.problem.y) * self.used
        runaway = runaway_rows(problem, self.full.fit.kept, sides, self.used)
        deviances = self._by_prior(self.family.deviances(problem.y, self.family.mean(self.eta)))
        has_arrived = deviances[runaway].sum() <= _ARRIVED * deviances.sum()
        if self.full.on_boundary or not has_arrived or runaway[self.used].all():
            return None
        if not problem.x[self.used & ~runaway].any():  # they have no coefficient to estimate
            return None
        others = Solver(replace(problem, weights=problem.prior * ~runaway))
        others.basis.q[:, runaway] = 0  # no move brings them back
        return others if others.has_closed_leave_out else None
