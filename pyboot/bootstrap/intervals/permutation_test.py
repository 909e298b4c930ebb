"""P-values from permutations. A coefficient's allows for the model's other terms.

Shuffling a raw column also breaks its ties to the other terms, which the null hypothesis leaves
alone. So a coefficient is tested on the residuals of the model without it (Freedman and Lane
1983). The statistic is a robust t, which keeps the test valid when their variances differ (DiCiccio
and Romano 2017). A GLM gets the robust score statistic of its Pearson residuals, so that only
the reduced model is fitted, and only once.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import scipy  # which loads each of its modules on first use

from pyboot.bootstrap.intervals.limits import split_at
from pyboot.bootstrap.intervals.terms import PValues
from pyboot.bootstrap.statistics.shuffled import Shuffled
from pyboot.bootstrap.units import Units
from pyboot.checks import Array
from pyboot.engine import checkpoint, one_blas_thread
from pyboot.models import Model, Status, solve

# What is left of a unit vector after a projection is rounding, if it is shorter than this.
_NOTHING_LEFT = 1e-7
# Residuals this small against the fitted values are the rounding of a perfect fit.
_PERFECT_FIT = 1e-13
# A column of which the others leave less than this share depends on them.
_DEPENDENT = 1e-11
# The statistic lies between -1 and 1, so values this close differ by rounding alone.
_TIE = 1e-12


def counted_p_values(t0: float, t: Array) -> PValues:
    """The shares of the replicates, the original among them, that are as extreme as `t0`."""
    ordered = np.sort(t[~np.isnan(t)])
    if np.isnan(t0) or not (R := len(ordered)):
        return PValues(remark="There is no p-value without an estimate and replicates")
    below, tied = split_at(ordered, t0)
    if tied == R > 1:
        return PValues(remark="Every permutation gives the same value, so there is no p-value")
    remark = "Replicates without a value are left out" if len(t) > R else ""
    less, greater = (1 + below + tied) / (1 + R), (1 + R - below) / (1 + R)
    return PValues.of_tails(less, greater, remark)


@one_blas_thread()
def coefficient_p_values(
    shuffled: Shuffled, units: Units, replay: Callable[[], Iterator[Array]], position: int
) -> PValues:
    """Freedman and Lane's test. `replay()` gives the permutations again, a block at a time."""
    if not any(shuffled.tested):
        return PValues(remark="No term was permuted against the response, so there is no p-value")
    if not shuffled.tested[position] or position not in shuffled.model.solution.fit.kept:
        return PValues()
    try:
        t = _RobustT(shuffled, units, position)
    except _UntestableError as obstacle:
        return PValues(remark=f"There is no p-value where {obstacle}")
    size = shuffled.stack_size
    blocks = (draws[i : i + size] for draws in replay() for i in range(0, len(draws), size))
    return _counted_by_size(t.observed, np.concatenate([t.permuted(draws) for draws in blocks]))


def _counted_by_size(observed: float, permuted: Array) -> PValues:
    """Two-sided by |t|, as unequal variances skew the permutations' t but not its size."""
    with_ties = np.where(abs(permuted - observed) < _TIE, observed, permuted)
    found = counted_p_values(observed, with_ties)
    if np.isnan(found.two_sided):
        return found
    beyond = abs(permuted[~np.isnan(permuted)]) > abs(observed) - _TIE
    return found._replace(two_sided=(1 + beyond.sum()) / (1 + len(beyond)))


class _UntestableError(Exception):
    """Why a term has no test."""


class _RobustT:
    """One coefficient's test statistic, on the data and under permutations of the residuals.

    `predictor` and `residuals` are unit vectors: what the other terms leave of the coefficient's
    column and of the response. All vectors are scaled by the roots of the working weights.
    Strata are absorbed like terms, as permutations within them test the association within them.
    """

    def __init__(self, shuffled: Shuffled, units: Units, position: int) -> None:
        self.shuffled, self.units, self.position = shuffled, units, position
        model = shuffled.model
        full = model.solution.fit
        is_other = full.kept != position
        eta, self.roots, residuals = _reduced_fit(model, full.kept[is_other])
        x = full.centred(model.problem.x) * self.roots[:, None]
        self.clusters = _indicators(units.clusters, np.ones(units.rows))
        self.strata = _indicators(units.row_strata, self.roots, unit_length=True)
        self.basis = self._within_strata(np.linalg.qr(x[:, is_other])[0])
        self.predictor = self._direction(x[:, ~is_other][:, 0])
        self.residuals = self._direction(residuals)
        if np.isnan(self.predictor).any():
            raise _UntestableError("the strata and the other terms leave the term no variation")
        is_perfect = abs(residuals).max() <= _PERFECT_FIT * abs(self.roots * eta).max()
        if is_perfect or np.isnan(self.residuals).any():
            raise _UntestableError("the other terms leave no residuals")
        self.inflation = self._inflation()
        self.observed = float(self._studentized(self.predictor, self.residuals))

    def permuted(self, draws: Array) -> Array:
        """The statistic under each permutation of the units."""
        checkpoint()
        orders = self.units.row_orders(draws)
        if self.units.are_even:
            return self._studentized(self.predictor, self._adjusted(self.residuals[orders]))
        # The residuals of one cluster do not fit another of a different size.
        if self.shuffled.is_response:
            sizes = self.clusters.sum(axis=1)
            means = (self.clusters @ self.residuals / sizes) @ self.clusters
            return self._studentized(self.predictor, self._adjusted(means[orders]))
        x = self.shuffled.stack(orders).x[:, self.position]
        if len(x) != orders.size:
            raise ValueError("Permuting these clusters leaves some rows without a value.")
        return self._studentized(
            self._direction(x.reshape(orders.shape) * self.roots), self.residuals
        )

    def _studentized(self, predictor: Array, residuals: Array) -> Array:
        """t / sqrt(1 + t^2), which orders permutations as t does and is finite at a perfect fit."""
        effect = np.vecdot(predictor, residuals)
        if self.shuffled.model.family.is_linear:
            residuals = (residuals - effect[..., None] * predictor) * self.inflation
        scores = residuals * predictor
        if self.clusters is not None:
            scores = scores @ self.clusters.T
        scale = np.sqrt(effect**2 + np.vecdot(scores, scores))
        return effect / np.maximum(scale, _NOTHING_LEFT)

    def _inflation(self) -> Array:
        """HC3's factors for the residuals. A row that is fitted exactly has none to inflate."""
        if self.clusters is not None:
            return np.ones(1)
        unexplained = 1 - np.vecdot(self.basis, self.basis) - self.predictor**2
        if self.strata is not None:
            unexplained -= self.strata.power(2).sum(axis=0)
        return 1 / np.where(unexplained > _NOTHING_LEFT, unexplained, np.inf)

    def _less_strata(self, vectors: Array) -> Array:
        return vectors if self.strata is None else vectors - vectors @ self.strata.T @ self.strata

    def _within_strata(self, basis: Array) -> Array:
        """An orthonormal basis of what the strata leave of these orthonormal columns."""
        if self.strata is None:
            return basis
        left, lengths, _ = np.linalg.svd(self._less_strata(basis.T).T, full_matrices=False)
        return left[:, lengths > _NOTHING_LEFT]

    def _adjusted(self, vectors: Array) -> Array:
        """What the strata and the other terms leave of each vector."""
        vectors = self._less_strata(vectors)
        return vectors - vectors @ self.basis @ self.basis.T

    def _direction(self, columns: Array) -> Array:
        """The adjusted columns at unit length; NaN for one of which nothing is left."""
        columns = columns / np.maximum(abs(columns).max(), np.finfo(float).tiny)
        adjusted = self._adjusted(columns)
        before, after = (np.linalg.norm(v, axis=-1, keepdims=True) for v in (columns, adjusted))
        return adjusted / np.where(after > _DEPENDENT * before, after, np.nan)


def _reduced_fit(model: Model, columns: Array) -> tuple[Array, Array, Array]:
    """The linear predictor, the roots of the working weights, and the Pearson residuals."""
    problem = replace(model.problem, x=model.problem.x[:, columns])
    eta = np.zeros(len(model))
    if len(columns):
        solution = solve(problem)
        eta += np.nan if solution.status == Status.UNCONVERGED else solution.linear(problem.x)
    eta = problem.shifted(eta)
    with np.errstate(all="ignore"):
        score, information = problem.family.working(eta, problem.y)
        residuals = np.where(score == 0, 0, score * np.sqrt(problem.prior / information))
        roots = np.sqrt(problem.prior * information)
    if not np.isfinite([roots, residuals]).all():
        raise _UntestableError("the model without the term has no regular fit")
    return eta, roots, residuals


def _indicators(groups: Array | None, values: Array, unit_length: bool = False) -> Any:
    """A sparse matrix with a row for each group, which holds the `values` of its members."""
    if groups is None:
        return None
    if unit_length:
        values = values / np.sqrt(np.bincount(groups, values**2))[groups]
    return scipy.sparse.csr_array((values, (groups, np.arange(len(groups)))))
