"""Schemes that keep a model's design and draw new responses: residual, wild and parametric."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pyboot.bootstrap.schemes.base import Scheme, by_row
from pyboot.bootstrap.schemes.ordinary import resample
from pyboot.bootstrap.statistics.base import Context, Statistic, Values
from pyboot.bootstrap.statistics.coefficients import Coefficients
from pyboot.bootstrap.units import Units
from pyboot.checks import Array
from pyboot.models.simulation import Simulator, simulator
from pyboot.models.solver import Solver
from pyboot.random import Source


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
        return (self.solver.leverages < 1 - 1e-10) & (self.solver.problem.prior > 0)

    @cached_property
    def modified(self) -> Array:
        """Residuals with the variance of the errors (Davison and Hinkley, eq. 6.9)."""
        room = np.where(self.informative, 1 - self.solver.leverages, np.inf)
        return (self.solver.problem.y - self.fitted) / np.sqrt(room)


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

    def responses(self, draws: Array) -> Array:
        y = self.units.weights(draws).array * (2 * self._residuals)
        y += self.fitted - self._residuals
        return y

    @cached_property
    def _residuals(self) -> Array:
        return (
            self.modified
            if self.units.clusters is None
            else _clustered(self.units, self.solver, self.fitted)
        )


def _clustered(units: Units, solver: Solver, fitted: Array) -> Array:
    """Residuals scaled so that the replicates have the usual (CR1) cluster-robust variance."""
    groups, n = units.size, np.count_nonzero(solver.problem.prior)
    factor = groups / (groups - 1) * (n - 1) / (n - solver.basis.rank)
    return (solver.problem.y - fitted) * np.sqrt(factor)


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
