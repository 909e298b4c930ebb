"""Schemes that keep a model's design and draw new responses: residual, wild and parametric."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pyboot.bootstrap.schemes.base import Scheme, by_row
from pyboot.bootstrap.schemes.ordinary import resample
from pyboot.bootstrap.statistics.base import Context, Statistic, Values
from pyboot.bootstrap.statistics.coefficients import Coefficients
from pyboot.checks import Array
from pyboot.models import Simulator, Solver, Status, simulator
from pyboot.random import Source

# A leverage this near to 1 is 1 but for rounding, and leaves its row no residual.
NO_RESIDUAL = 1e-10
# Residuals this small beside the responses are their rounding.
_EXACT = 1e-14
# The signs of a block of wild replicates, as floats, should stay in the processor's cache.
_SIGNS_IN_BLOCK = 2**19


@dataclass(frozen=True)
class _Responses(Scheme):
    statistic: Coefficients

    no_bca = "no rows were resampled, so they have no influence values"
    resamples_rows = False

    def responses(self, draws: Array) -> Array:
        raise NotImplementedError

    def evaluate(self, statistic: Statistic, draws: Array, context: Context) -> Values:
        assert isinstance(statistic, Coefficients)
        return statistic.on_responses(self.responses(draws), context)

    @property
    def solver(self) -> Solver:
        return self.statistic.solver

    @property
    def fitted(self) -> Array:
        return self.statistic.model.mu


@dataclass(frozen=True)
class _Errors(_Responses):
    """Schemes that add errors to a linear model's fitted values."""

    def __post_init__(self) -> None:
        if not self.solver.family.is_linear:
            raise ValueError(
                f"sim={self.sim!r} needs a linear model, not the family {self.solver.family}. "
                "Use sim='parametric', or resample rows."
            )
        if not self.informative.any():
            raise ValueError(f"sim={self.sim!r} needs residuals, and this model leaves none.")

    @cached_property
    def informative(self) -> Array:
        """The rows whose residuals say something of their errors."""
        return (self.solver.leverages < 1 - NO_RESIDUAL) & (self.solver.problem.prior > 0)

    @property
    def residuals(self) -> Array:
        return self.solver.problem.y - self.fitted

    @property
    def is_exact(self) -> bool:
        """Whether the model fits the responses but for rounding."""
        problem = self.solver.problem
        return bool(problem.prior @ self.residuals**2 <= _EXACT**2 * (problem.prior @ problem.y**2))

    @cached_property
    def modified(self) -> Array:
        """Residuals with the variance of the errors (Davison and Hinkley, eq. 6.9)."""
        room = np.where(self.informative, 1 - self.solver.leverages, np.inf)
        return self.residuals / np.sqrt(room)


@dataclass(frozen=True)
class Residual(_Errors):
    sim = "residual"
    title = "RESIDUAL BOOTSTRAP"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.informative.all():
            row = self.statistic.model.design.index[self.informative.argmin()]
            raise ValueError(
                f"Row {row} has leverage 1 or weight 0, so it has no residual to resample. "
                "Leave it out, or use sim='parametric'."
            )

    def draw(self, source: Source, R: int, keep: slice) -> Array:
        return resample(self.units, source, R, keep)

    def responses(self, draws: Array) -> Array:
        errors = self._pool.take(draws)
        errors /= self._roots
        errors += self.fitted
        return errors

    @cached_property
    def _roots(self) -> Array:
        return np.sqrt(self.solver.problem.prior)

    @cached_property
    def _pool(self) -> Array:
        scaled, codes = self.modified * self._roots, self.units.stratum_codes
        return scaled - np.bincount(codes, scaled)[codes] / self.units.stratum_sizes


@dataclass(frozen=True)
class Wild(_Errors):
    """Each unit's residuals keep their place and get a random sign (Wu 1986; Liu 1988)."""

    sim = "wild"
    title = "WILD BOOTSTRAP"

    def draw(self, source: Source, R: int, keep: slice) -> Array:
        n = self.width
        return by_row(
            lambda count: source.indices(2, count * n).astype(np.uint8).reshape(-1, n), n, R, keep
        )

    def block_size(self, statistic: Statistic, R: int) -> int:
        if _needs_responses(statistic):
            return statistic.block_size(R)
        return max(1, _SIGNS_IN_BLOCK // self.width)

    def evaluate(self, statistic: Statistic, draws: Array, context: Context) -> Values:
        """Coefficients are linear in the responses, so each unit adds or takes away its share."""
        if _needs_responses(statistic):
            return super().evaluate(statistic, draws, context)
        changes = self.solver.full.fit.spread((2.0 * draws - 1) @ self._shares)
        return Values(statistic.t0 + changes, np.full(len(draws), Status.CONVERGED, np.int8))

    def responses(self, draws: Array) -> Array:
        y = self.units.weights(draws).array * (2 * self._errors)
        y += self.fitted - self._errors
        return y

    @property
    def clusters(self) -> Array:
        """Each row's unit."""
        return np.arange(self.width) if self.units.clusters is None else self.units.clusters

    @cached_property
    def _errors(self) -> Array:
        """Residuals scaled so that the replicates have the HC2 variance, or the clusters' CR1."""
        if self.units.clusters is None:
            return self.modified
        used = self.clusters[self.solver.problem.prior > 0]
        groups, n = np.count_nonzero(np.bincount(used)), len(used)
        if groups < 2:
            raise ValueError("cluster must have two groups or more with a weight above 0.")
        factor = groups / (groups - 1) * (n - 1) / (n - self.solver.basis.rank)
        return self.residuals * np.sqrt(factor)

    @cached_property
    def _shares(self) -> Array:
        """How far each unit's errors move the coefficients."""
        basis, pulls = self.solver.basis, self._errors * self.solver.problem.prior
        scores = [np.bincount(self.clusters, column * pulls) for column in basis.q]
        return np.transpose(scores) @ basis.to_coef


def _needs_responses(statistic: Statistic) -> bool:
    return isinstance(statistic, Coefficients) and statistic.as_variances


@dataclass(frozen=True)
class Simulated(_Responses):
    sim = "parametric"
    title = "PARAMETRIC BOOTSTRAP"

    def __post_init__(self) -> None:
        simulator(self.statistic.model)

    def draw(self, source: Source, R: int, keep: slice) -> Array:
        return by_row(lambda count: self._simulate(source, count), self.width, R, keep)

    @cached_property
    def _simulate(self) -> Simulator:
        return simulator(self.statistic.model)

    def responses(self, draws: Array) -> Array:
        return draws

    @property
    def bytes_each(self) -> int:
        return 8 * self.width
