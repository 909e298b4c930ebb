"""The derivatives of a model's coefficients in each unit's frequency, without any refit.

The coefficients solve sum(w q score) = 0, where q is a row of the design. Differentiating that
once and twice, along a change d of the weights w, gives

    H b' = sum(d q score)
    H b'' = -2 sum(d q h q.b') - sum(q h' (q.b')^2)

where h is a row's observed information, h' its slope in the linear predictor, and H = sum(h q q).
"""

import numpy as np

from pyboot.bootstrap.statistics.base import Statistic
from pyboot.bootstrap.statistics.coefficients import Coefficients
from pyboot.bootstrap.units import Units
from pyboot.checks import Array
from pyboot.engine import Engine
from pyboot.models import Solver, Status

# The step for the information's slope, in standard errors of the linear predictor.
_STEP = 1e-4
# With fewer units, refits are as quick, and their differences are what a function would get.
_FEWEST_UNITS = 250


def exact_derivatives(statistic: Statistic, units: Units, engine: Engine) -> Array | None:
    """An array of 2 x units x terms. None but for the coefficients of a large, regular fit.

    A unit gains its frequency at the equal cost of all in its stratum.
    """
    if type(statistic) is not Coefficients or statistic.as_variances or units.size < _FEWEST_UNITS:
        return None
    solver = statistic.solver
    if type(solver) is not Solver or solver.full.status != Status.CONVERGED:
        return None
    with np.errstate(all="ignore"):
        moves = _in_basis(solver, units, engine)
    if not np.isfinite(moves).all():
        return None
    return solver.full.fit.spread(moves.mT @ solver.basis.to_coef)


def _in_basis(solver: Solver, units: Units, engine: Engine) -> Array:
    def toward_each(terms: Array) -> Array:
        return units.stratum_groups.centred(units.sums(terms))

    q, information = solver.basis.q, _information(solver, 0)
    inverse = np.linalg.inv((q * information) @ q.T)
    first = inverse @ toward_each(q * solver.score)
    steps = _STEP * np.sqrt(abs((first @ first.T @ q * q).sum(axis=0)))
    rise = _information(solver, steps) - _information(solver, -steps)
    slope = np.where(steps > 0, rise / (2 * steps), 0)
    second = np.empty_like(first)
    with engine.bar(len(q)) as bar:
        for k, column in enumerate(q):
            pull = 2 * toward_each(q * (information * column))
            if not solver.family.is_linear:
                pull += (q * (slope * column)) @ q.T @ first
            second[k] = -(pull * first).sum(axis=0)
            bar.advance(1)
    return np.array([first, inverse @ second])


def _information(solver: Solver, shift: Array | float) -> Array:
    """Each row's observed information, with its linear predictor shifted."""
    information = solver.family.working(solver.eta + shift, solver.problem.y, observed=True)[1]
    return np.where(solver.used, information * solver.problem.prior, 0)
