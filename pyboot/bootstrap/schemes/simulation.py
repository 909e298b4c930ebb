"""Schemes that simulate data and resample no rows: residual, wild and parametric."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pyboot.bootstrap.intervals.limits import SampleSize
from pyboot.bootstrap.intervals.wild_test import NO_RESIDUAL, WildTest
from pyboot.bootstrap.schemes.base import DRAWS_AT_ONCE, BootCall, Replay, Scheme, drawn_in_parts
from pyboot.bootstrap.schemes.resampling import resample
from pyboot.bootstrap.statistics.base import Context, Statistic, Values
from pyboot.bootstrap.statistics.calling import scratch
from pyboot.bootstrap.statistics.coefficients import Coefficients
from pyboot.bootstrap.statistics.forms import kept_rows
from pyboot.bootstrap.statistics.function_of_fits import FitsByBlocks, FunctionOfFits
from pyboot.checks import Array, show
from pyboot.models import Simulator, Solver, Status, cluster_sums, simulator
from pyboot.random import Source

# Residuals this small beside the responses are their rounding.
_EXACT = 1e-14


@dataclass(frozen=True)
class _Simulation(Scheme):
    has_intervals = has_bca_given_L = True
    why_no_bca = "no rows were resampled, so they have no influence values"


@dataclass(frozen=True)
class _Responses(_Simulation):
    """Schemes that keep a model's design and draw new responses."""

    coefficients: Coefficients

    @classmethod
    def from_call(cls, call: BootCall) -> Scheme:
        given = call.statistic
        coefficients = given.coefficients if isinstance(given, FunctionOfFits) else given
        if not isinstance(coefficients, Coefficients):
            also = ", or ran_gen=" if "ran_gen" in cls.options else ""
            raise ValueError(
                f"sim={cls.sim!r} needs a formula or a fit as the statistic, of a linear or "
                f"generalized linear model{also}."
            )
        return cls(call.units, coefficients)

    def responses(self, draws: Array) -> Array:
        """A row of responses for each replicate."""
        raise NotImplementedError

    def evaluate(self, statistic: Statistic, draws: Array, context: Context) -> Values:
        assert isinstance(statistic, Coefficients | FunctionOfFits | FitsByBlocks)
        return statistic.on_responses(self.responses(draws), context)

    def sample_size(self, statistic: Statistic) -> SampleSize | None:
        model = self.coefficients.model
        is_known = self.assumes_model and statistic.is_model and model.family.is_linear
        return SampleSize.if_positive(model.df_residual, 1) if is_known else None

    @property
    def solver(self) -> Solver:
        return self.coefficients.solver

    @property
    def fitted(self) -> Array:
        return self.coefficients.model.mu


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
    """The errors are resampled from the residuals, within strata.

    After `set_seed`, BCa regresses the replicates on the residuals' frequencies, as car does.
    Otherwise it takes the jackknife of the rows.
    """

    sim = "residual"
    title = "RESIDUAL BOOTSTRAP"
    options = ("strata",)
    has_bca = has_influence = assumes_model = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.informative.all():
            row = self.coefficients.model.design.index[self.informative.argmin()]
            raise ValueError(
                f"Row {row} has leverage 1, so it has no residual to resample. "
                "Leave it out, or use sim='parametric'."
            )

    def draw(self, source: Source, R: int, keep: slice) -> Array:
        return resample(self.units, source, R, keep)

    def responses(self, draws: Array) -> Array:
        errors = self._pool.take(draws)
        errors /= self._root_weights
        errors += self.fitted
        return errors

    @cached_property
    def _root_weights(self) -> Array:
        return np.sqrt(self.solver.problem.prior)

    @cached_property
    def _pool(self) -> Array:
        """The residuals at weight 1, centred within their strata."""
        scaled, codes = self.modified * self._root_weights, self.units.stratum_codes
        return scaled - np.bincount(codes, scaled)[codes] / self.units.stratum_sizes


@dataclass(frozen=True)
class Wild(_Errors):
    """Each unit's residuals keep their place and get a random sign (Wu 1986; Liu 1988)."""

    sim = "wild"
    title = "WILD BOOTSTRAP"
    options = ("cluster",)
    own_interval = "wild"

    def own_test(self, replay: Replay) -> WildTest:
        return WildTest(self.solver, self.residuals, self.units.clusters, self.is_exact, replay)

    def draw(self, source: Source, R: int, keep: slice) -> Array:
        n = self.width
        return drawn_in_parts(
            lambda count: source.indices(2, count * n).astype(np.uint8).reshape(-1, n), n, R, keep
        )

    def block_size(self, statistic: Statistic, R: int) -> int:
        if _needs_responses(statistic):
            return statistic.block_size(R)
        return max(1, DRAWS_AT_ONCE // self.width)

    def evaluate(self, statistic: Statistic, draws: Array, context: Context) -> Values:
        """Coefficients are linear in the responses, so each unit adds or takes away its share."""
        if _needs_responses(statistic):
            return super().evaluate(statistic, draws, context)
        moves = (2.0 * draws - 1) @ self._shares
        changes = self.solver.full.fit.spread(moves @ self.solver.basis.to_coef)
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
        """How far each unit's errors move the fit, in the solver's basis."""
        weighted = self._errors * self.solver.problem.prior
        return cluster_sums(self.solver.basis.q.T, weighted, self.clusters)


def _needs_responses(statistic: Statistic) -> bool:
    """Only the coefficients are known to be linear in the responses."""
    return not isinstance(statistic, Coefficients) or statistic.as_variances


@dataclass(frozen=True)
class Parametric(_Responses):
    """Responses drawn from the fitted distribution, unless the user brings `ran_gen`."""

    sim = "parametric"
    title = "PARAMETRIC BOOTSTRAP"
    options = ("ran_gen", "mle")
    assumes_model = True

    @classmethod
    def from_call(cls, call: BootCall) -> Scheme:
        if call.ran_gen is not None:
            return Generated.from_call(call)
        if call.mle is not None:
            raise ValueError("mle= is what ran_gen gets, so it needs ran_gen=.")
        return super().from_call(call)

    def __post_init__(self) -> None:
        simulator(self.coefficients.model)  # which refuses a family that it cannot draw from

    def draw(self, source: Source, R: int, keep: slice) -> Array:
        return drawn_in_parts(lambda count: self._simulate(source, count), self.width, R, keep)

    @cached_property
    def _simulate(self) -> Simulator:
        return simulator(self.coefficients.model)

    def responses(self, draws: Array) -> Array:
        return draws

    @property
    def bytes_each(self) -> int:
        return 8 * self.width


@dataclass(frozen=True)
class Generated(_Simulation):
    """Each replicate's data is `generator(data, *arguments)`. The scheme itself draws nothing."""

    data: Any
    generator: Callable[..., Any]
    arguments: tuple[Any, ...]

    sim = Parametric.sim
    title = Parametric.title
    draws_as_it_goes = True

    @classmethod
    def from_call(cls, call: BootCall) -> Scheme:
        if not callable(call.ran_gen):
            raise TypeError(
                f"ran_gen must be a function of the data and mle, not {show(call.ran_gen)}."
            )
        if (stype := call.statistic.stype) != "i":
            raise ValueError(
                f"stype={stype!r} cannot go with sim='parametric', which draws data sets."
            )
        return cls(call.units, kept_rows(call.table, call.statistic), call.ran_gen, (call.mle,))

    def draw(self, source: Source, R: int, keep: slice) -> Array:
        return np.empty((R, 0))[keep]

    def evaluate(self, statistic: Statistic, draws: Array, context: Context) -> Values:
        return statistic.on_datasets([self._make] * len(draws), context)

    def _make(self) -> Any:
        data = self.generator(scratch(self.data), *self.arguments)
        if data is None:
            raise TypeError("ran_gen must return the simulated data, not None")
        return data

    @property
    def runs_callers_code(self) -> bool:
        return True
