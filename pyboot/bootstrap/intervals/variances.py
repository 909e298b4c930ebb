"""Where the studentized interval's variances come from: the caller, or a formula's own fits."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pyboot.bootstrap.arguments import one_number, per_replicate, positions_of
from pyboot.bootstrap.evaluation import evaluate
from pyboot.bootstrap.result import Bootstrap
from pyboot.bootstrap.statistics.base import Statistic
from pyboot.bootstrap.statistics.coefficients import Coefficients
from pyboot.checks import Array
from pyboot.engine import Weights

# The share of a value by which two ways to compute it may differ.
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Variances:
    """`var_t0` and `var_t` each replace their part of what `var_index` names."""

    b: Bootstrap
    var_index: Any
    var_t0: Any
    var_t: Any

    def __post_init__(self) -> None:
        if self.var_t is not None and (self.var_t0 is None) == (self.var_index is None):
            raise ValueError("var_t= needs the variance on the data too: var_t0= or var_index=.")
        if self.given_t0 is not None:
            _refuse_negative("var_t0", np.array(self.given_t0))
        for j in self.positions:
            _refuse_negative(f"var_index names {self.b.names[j]}, which", self.b.t[:, j])

    @cached_property
    def positions(self) -> list[int]:
        given = self.var_index is not None
        return positions_of("var_index", self.var_index, self.b.names) if given else []

    @cached_property
    def given_t0(self) -> float | None:
        return None if self.var_t0 is None else one_number("var_t0", self.var_t0)

    @property
    def are_named(self) -> bool:
        return self.var_index is not None or self.var_t is not None

    def of(self, order: int, position: int | None) -> tuple[float, Array]:
        """On the data and in each replicate, for the term at `position`, asked for in `order`."""
        b = self.b
        if self.positions:
            original, replicates = b.t0[self.positions[order]], b.t[:, self.positions[order]]
        elif self.var_t is None:
            table = b.remembered("variances", lambda: _of_coefficients(b))
            original, replicates = table[0, position], table[1:, position]
        if self.var_t is not None:
            replicates = per_replicate("var_t", self.var_t, b)
            _refuse_negative("var_t", replicates)
        return original if self.given_t0 is None else self.given_t0, replicates


def _refuse_negative(what: str, values: Array) -> None:
    """A variance of zero can come out just below it by rounding."""
    finite = values[np.isfinite(values)]
    if (lowest := finite.min(initial=0)) < -_ROUNDING * finite.max(initial=0):
        raise ValueError(f"{what} has the negative value {lowest:.4g}, so it is no variance.")


def _of_coefficients(b: Bootstrap) -> Array:
    """The variances of the coefficients on the data, and below them in each replicate."""
    assert isinstance(b.statistic, Coefficients)
    if b.scheme.runs_callers_code:
        _require_replay(b)
    statistic = b.statistic.variances()
    original = statistic.on_weights(Weights.ones(1, statistic.n), b.context()).t
    return np.vstack([original, _replayed(b, statistic)])


def _replayed(b: Bootstrap, statistic: Statistic) -> Array:
    return np.vstack([evaluate(run, statistic, b.engine).t for run in b.runs])


def _require_replay(b: Bootstrap) -> None:
    """Variances of other data sets than the replicates' would give a wrong interval."""
    if not np.allclose(_replayed(b, b.statistic), b.t, rtol=_ROUNDING, atol=0, equal_nan=True):
        raise ValueError(
            "type='stud' needs the replicates' data again, and ran_gen made other data. "
            "Let it draw with pyboot's rnorm, sample and the like."
        )
