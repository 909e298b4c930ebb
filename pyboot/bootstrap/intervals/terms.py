"""One term's estimate and replicates on the scale asked for, and its methods of making limits."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from pyboot.bootstrap.intervals.limits import (
    BCa,
    Method,
    Normal,
    Percentile,
    Pivotal,
    last_true,
    split_at,
)
from pyboot.bootstrap.intervals.scale import Scale
from pyboot.checks import Array
from pyboot.display import first_few

# An estimate that comes back from `h` and `hinv` this near to itself is shown as it was.
_ROUND_TRIP = 1e-13

_CONSTANT = (
    "The replicates are constant, so there is no p-value, and an interval has no width. Usually "
    "the statistic reads the original data instead of its arguments, or the data have one value"
)
_OUTSIDE = (
    "The estimate lies outside all its replicates, so there is no p-value, and no interval can be "
    "trusted. Usually the statistic reacts to repeated rows (distinct values, neighbours) or to "
    "their order, ran_gen does not imitate the data, or R is tiny"
)


@dataclass
class Term:
    """An infinite replicate is an extreme value, and counts in its tail. Only NaN is left out.

    `position` is None for the caller's own replicates. `remarks` gathers what the user must be
    told, each with a count or 0, and `tied` the replicates that BCa found equal to the estimate.
    """

    name: str
    position: int | None
    t0: float
    t: Array
    scale: Scale
    remarks: dict[str, int] = field(default_factory=dict)
    tied: int = 0

    def __post_init__(self) -> None:
        self._unscaled = np.sort(self.t[self._usable(self.t)])
        self.h_reverses = self.scale.h_reverses(self._unscaled)

    def remark(self, text: str, count: int = 0) -> None:
        self.remarks[text] = count

    @cached_property
    def centre(self) -> float:
        return float(self.scale.forward(self.t0))

    @property
    def estimate(self) -> float:
        """The estimate on the scale that the caller sees."""
        shown = float(self.scale.back(self.centre))
        return self.t0 if math.isclose(shown, self.t0, rel_tol=_ROUND_TRIP) else shown

    @cached_property
    def _scaled(self) -> Array:
        return self.scale.forward(self.t)

    def _usable(self, t: Array) -> Array:
        return ~np.isnan(t) & math.isfinite(self.centre)

    @cached_property
    def _used(self) -> Array:
        used = self._usable(self._scaled)
        if not math.isfinite(self.centre):
            self.remark("There is no interval without a finite estimate")
        elif not used.all():
            self.remark("Replicates without a value are left out", int((~used).sum()))
        if infinite := int(np.isinf(self._scaled[used]).sum()):
            self.remark("Infinite replicates count in their tail", infinite)
        return used

    @cached_property
    def _ordered(self) -> Array:
        return np.sort(self._scaled[self._used])

    @cached_property
    def is_constant(self) -> bool:
        """Whether no replicate differs from the estimate, which leaves nothing to correct."""
        return split_at(self._ordered, self.centre)[1] == len(self._ordered)

    def check_replicates(self) -> bool:
        """Whether the replicates vary about the estimate, as inference needs. If not, say why."""
        if not len(ordered := self._ordered):
            return False
        below, tied = split_at(ordered, self.centre)
        if tied == len(ordered):
            self.remark(_CONSTANT)
        elif not tied and below in (0, len(ordered)):
            self.remark(_OUTSIDE)
        else:
            return True
        return False

    @cached_property
    def _is_reversed(self) -> bool:
        return self.scale.hinv_reverses(self._ordered)

    def level(self, tail: float) -> float:
        """The level at which a method gives the limit that the caller sees at `tail`."""
        return 1 - tail if self._is_reversed else tail

    def shown(self, limit: float) -> float:
        """A method's limit on the scale that the caller sees."""
        return self.scale.limit_back(limit, self.centre, self._is_reversed)

    def scaled_limit(self, limit: float) -> float:
        """`h` of a limit that was made without it; unbounded where `h` cannot map it."""
        if math.isinf(limit):
            return -limit if self.h_reverses else limit
        return Scale(hinv=self.scale.h).limit_back(limit, self.t0, self.h_reverses)

    def unshown(self, value: float, step: float) -> float:
        """The statistic's value that the caller sees as `value`, sought in steps from `t0`."""
        if not str(self.scale):
            return value
        low, high = sorted([self.estimate, value])
        is_above = (value > self.estimate) == (self.h_reverses == self._is_reversed)

        def at(share: float) -> float:
            return self.t0 + (step if is_above else -step) * math.tan(share * math.pi / 2)

        return at(last_true(lambda share: low <= self.shown(self.scaled_limit(at(share))) <= high))

    def normal(self, var_t0: float | None) -> Method:
        if np.isinf(self._ordered).any():
            self.remark("Infinite replicates leave no normal interval")
        return Normal(self.centre, self._ordered, None if var_t0 is None else self._error(var_t0))

    def basic(self) -> Method:
        return Pivotal(self._ordered - self.centre, self.centre)

    def percentile(self) -> Method:
        return Percentile(self._ordered)

    def studentized(self, var_t0: float, var_t: Array) -> Method:
        used, error = self._used, self._error(var_t0)
        with np.errstate(all="ignore"):
            changes = self._scaled[used] - self.centre
            errors = np.sqrt(var_t[used]) * self.scale.slope(self.t[used])
            z = np.where(np.isinf(changes), changes, changes / errors)
        usable = np.isfinite(z) | np.isinf(changes)
        if left_out := int((~usable).sum()):
            self.remark("Replicates without a positive variance are not studentized", left_out)
        if not 0 < error < np.inf:
            self.remark("There is no studentized interval without a positive variance on the data")
            error = np.nan
        return Pivotal(np.sort(z[usable]), self.centre, error)

    def _error(self, var_t0: float) -> float:
        return math.sqrt(var_t0) * float(self.scale.slope(self.t0)) if var_t0 >= 0 else np.nan

    def bca(self, acceleration: float, ties: str) -> Method:
        ordered = self._unscaled
        below, self.tied = split_at(ordered, self.t0)
        share = (below + self.tied * (ties == "half") / 2) / len(ordered)
        if not 0 < share < 1:
            self.remark("BCa needs replicates on both sides of the estimate, so there is none")
        return BCa(ordered, share, acceleration, self.scale.forward, self.h_reverses)


def notes_on(terms: Iterable[Term]) -> list[str]:
    """A sentence for each kind of remark, naming its terms."""
    concerned = defaultdict(list)
    for term in terms:
        for text, count in term.remarks.items():
            concerned[text].append(f"{count:,} of {term.name}" if count else term.name)
    return [f"{text}: {first_few(names)}." for text, names in concerned.items()]
