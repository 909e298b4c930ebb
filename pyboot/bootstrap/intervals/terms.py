"""A term: one value of a statistic, with its replicates, and the scale that its limits are made on.

A term needs only an estimate and replicates, and knows nothing of the result that they came from.
There are three scales: the statistic's own, the *working* scale of `h` on which limits are made,
and the *reported* scale, to which `hinv` maps them. Without `h` and `hinv` they are all the same.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from pyboot.bootstrap.intervals.limits import (
    BCa,
    Expanded,
    Limits,
    Normal,
    Percentile,
    Pivotal,
    SampleSize,
    last_true,
    split_at,
    tie_tolerance,
)
from pyboot.checks import Array, show
from pyboot.display import first_few

Mapper = Callable[[Any], Any]

# An estimate that comes back from `h` and `hinv` this near to itself is reported as it was.
_ROUND_TRIP = 1e-13
# Shares of the way from the estimate to a limit, at which a function must be monotone. The last
# step is short so that it shows the slope at the limit itself.
_PATH = np.array([0, 0.25, 0.5, 0.75, 1 - 1e-6, 1])
# A monotone function may step back by its rounding: a share of its value, and of its range.
_ROUNDING, _SHARE_OF_RANGE = 1e-14, 1e-9
# In standard errors, near enough to an estimate that a function has not turned.
_SMALL_STEP = 1e-3

_CONSTANT = (
    "The replicates are constant, so there is no p-value, and an interval has no width. Usually "
    "the statistic reads the original data instead of its arguments, or the data have one value"
)
_OUTSIDE = (
    "The estimate lies outside all its replicates, so there is no p-value, and no interval can be "
    "trusted. Usually the statistic reacts to repeated rows (distinct values, neighbours) or to "
    "their order, ran_gen does not imitate the data, or R is tiny"
)
_AT_THE_EDGE = (
    "No replicate passes the estimate on one side, as with a maximum or a minimum, so a limit on "
    "that side cannot be trusted, and a null there has no p-value"
)


class PValues(NamedTuple):
    """The p-values against each alternative, and what the user must be told of them."""

    less: float = np.nan
    greater: float = np.nan
    two_sided: float = np.nan
    remark: str = ""

    @classmethod
    def of_tails(cls, less: float, greater: float, remark: str = "") -> "PValues":
        """Two-sided, the p-value is twice the smaller tail's."""
        return cls(less, greater, min(2 * less, 2 * greater, 1), remark)


@dataclass(frozen=True)
class Scale:
    """Limits are made on the scale of `h`, with derivative `hdot`, and mapped back by `hinv`."""

    h: Mapper | None = None
    hdot: Mapper | None = None
    hinv: Mapper | None = None

    def __post_init__(self) -> None:
        for name, function in vars(self).items():
            if function is not None and not callable(function):
                raise TypeError(f"{name} must be a function, not {show(function)}.")
        if self.hdot and not self.h:
            raise ValueError("hdot= is the derivative of h, so it needs h=.")

    def forward(self, values: Any) -> Array:
        return _applied(self.h, values)

    def back(self, values: Any) -> Array:
        return _applied(self.hinv, values)

    @property
    def null(self) -> float:
        """No effect, on the scale that the caller sees: 1 for an odds ratio."""
        try:
            return float(self.back(0.0))
        except (ArithmeticError, ValueError):  # math.log and its kin raise where NumPy has NaN
            return np.nan

    @property
    def is_identity(self) -> bool:
        return self.h is None and self.hinv is None

    def slope(self, values: Any) -> Array:
        return np.ones(np.shape(values)) if self.h is None else abs(_applied(self.hdot, values))

    def __str__(self) -> str:
        made = f"{_name(self.h, 'h')}" if self.h else "original"
        if self.hinv:
            return f"{made}, with the limits mapped by {_name(self.hinv, 'hinv')}"
        return f"{made}, on which the limits are shown" if self.h else ""


class Term:
    """An estimate `t0` and its replicates `t`, and the limits and p-values that they give.

    An infinite replicate is an extreme value, and counts in its tail. Only NaN is left out.
    `position` is the term's place in the statistic, or None for the caller's own replicates.
    `contrast` has its multipliers, if it is linear in a model's coefficients.
    `remarks` gathers what the user must be told, each with the number of replicates concerned or 0.
    """

    def __init__(
        self,
        name: str,
        t0: float,
        t: Array,
        position: int | None = None,
        scale: Scale | None = None,
        contrast: Array | None = None,
    ) -> None:
        self.name, self.t0, self.t, self.position = name, float(t0), t, position
        self.scale, self.contrast = scale or Scale(), contrast
        self.working_t0 = float(self.scale.forward(t0))
        self.remarks: dict[str, int] = {}
        self._sorted = np.sort(t[self._is_usable(t)])
        self.h_reverses = _reverses("h", self.scale.h, self._sorted)

    def remark(self, text: str, count: int = 0) -> None:
        self.remarks[text] = count

    # The replicates.

    def check_replicates(self) -> bool:
        """Whether the replicates vary about the estimate, as inference needs. If not, say why."""
        if not len(ordered := self._working_sorted):
            return False
        below, tied = split_at(ordered, self.working_t0)
        if tied == len(ordered):
            self.remark(_CONSTANT)
        elif not tied and below in (0, len(ordered)):
            self.remark(_OUTSIDE)
        else:
            if self._empty_side:
                self.remark(_AT_THE_EDGE)
            return True
        return False

    @property
    def _empty_side(self) -> int:
        """1 if no replicate is above the estimate, -1 if none is below it, and otherwise 0."""
        below, tied = split_at(self._working_sorted, self.working_t0)
        return (below + tied == len(self._working_sorted)) - (below == 0)

    @property
    def is_constant(self) -> bool:
        """Whether no replicate differs from the estimate, which leaves nothing to correct."""
        return split_at(self._working_sorted, self.working_t0)[1] == len(self._working_sorted)

    @property
    def ties(self) -> int:
        """How many replicates equal the estimate."""
        return split_at(self._sorted, self.t0)[1]

    def _is_usable(self, t: Array) -> Array:
        return ~np.isnan(t) & math.isfinite(self.working_t0)

    @cached_property
    def _working_t(self) -> Array:
        return self.scale.forward(self.t)

    @cached_property
    def _working_sorted(self) -> Array:
        ordered = np.sort(self._working_t[self._is_usable(self._working_t)])
        if not math.isfinite(self.working_t0):
            self.remark("There is no interval without a finite estimate")
        elif missing := len(self.t) - len(ordered):
            self.remark("Replicates without a value are left out", missing)
        if infinite := int(np.isinf(ordered).sum()):
            self.remark("Infinite replicates count in their tail", infinite)
        return ordered

    # The kinds of limits, on the working scale.

    def normal(self, var_t0: float | None) -> Limits:
        if np.isinf(self._working_sorted).any():
            self.remark("Infinite replicates leave no normal interval")
        sd = None if var_t0 is None else self._working_se(var_t0)
        return Normal(self.working_t0, self._working_sorted, sd)

    def basic(self) -> Limits:
        return Pivotal(self._working_sorted - self.working_t0, self.working_t0)

    def percentile(self) -> Limits:
        return Percentile(self._working_sorted)

    def expanded(self, size: SampleSize) -> Limits:
        return Expanded(self._working_sorted, size)

    def studentized(self, var_t0: float, var_t: Array) -> Limits:
        used, se = self._is_usable(self._working_t), self._working_se(var_t0)
        with np.errstate(all="ignore"):
            changes = self._working_t[used] - self.working_t0
            errors = np.sqrt(var_t[used]) * self.scale.slope(self.t[used])
            z = np.where(np.isinf(changes), changes, changes / errors)
        usable = np.isfinite(z) | np.isinf(changes)
        if left_out := int((~usable).sum()):
            self.remark("Replicates without a positive variance are not studentized", left_out)
        if not 0 < se < np.inf:
            self.remark("There is no studentized interval without a positive variance on the data")
            se = np.nan
        return Pivotal(np.sort(z[usable]), self.working_t0, se)

    def bca(self, acceleration: float, ties: str) -> Limits:
        below, tied = split_at(self._sorted, self.t0)
        share = (below + (tied / 2 if ties == "half" else 0)) / len(self._sorted)
        if not 0 < share < 1:
            self.remark("BCa needs replicates on both sides of the estimate, so there is none")
        return BCa(self._sorted, share, acceleration, self.scale.forward, self.h_reverses)

    def _working_se(self, var_t0: float) -> float:
        return math.sqrt(var_t0) * float(self.scale.slope(self.t0)) if var_t0 >= 0 else np.nan

    # What is reported.

    @property
    def estimate(self) -> float:
        reported = float(self.scale.back(self.working_t0))
        return self.t0 if math.isclose(reported, self.t0, rel_tol=_ROUND_TRIP) else reported

    def limit_and_error(self, limits: Limits, tail: float) -> tuple[float, float]:
        """The limit at a tail probability, and its Monte Carlo error. At 0 or 1 the end is open."""
        if not 0 < tail < 1:
            return math.inf if tail else -math.inf, 0.0
        level = self._working_level(tail)
        limit, error = limits.limit(level), limits.mc_error(level)
        reported = self._reported(limit)
        if shortfall := limits.shortfall(level):
            self.remark(shortfall)
        if math.isinf(reported) and math.isfinite(limit):
            self.remark("A limit is beyond the range that hinv maps, so that side is unbounded")
        if self.scale.hinv:
            error = abs(self._reported(limit + error) - self._reported(limit - error)) / 2
        return reported, error

    def p_values(self, limits: Limits, null: float) -> PValues:
        """The largest tails at which the upper limit, and the lower, still reach the null."""

        def limit(tail: float) -> float:
            return self._reported(limits.limit(self._working_level(tail)))

        if not self.check_replicates() or np.isnan(limit(0.5)):
            return PValues()
        side = -self._empty_side if self._hinv_reverses else self._empty_side
        if side * (null - self.estimate) > 0:
            return PValues()
        # A limit that ties with the null reaches it, whichever way it was rounded.
        slack = tie_tolerance(self.scale.back(self._working_t), null)
        less = last_true(lambda tail: not limit(1 - tail) < null - slack)
        greater = last_true(lambda tail: not limit(tail) > null + slack)
        return PValues.of_tails(max(less, limits.resolution), max(greater, limits.resolution))

    # From one scale to another.

    def to_working(self, limit: float) -> float:
        """A limit that was made on the statistic's own scale, on the working scale."""
        if math.isinf(limit):
            return -limit if self.h_reverses else limit
        return _mapped_limit(self.scale.h, limit, self.t0, self.h_reverses)

    def from_reported(self, value: float, se: float) -> float:
        """The statistic's own value that is reported as `value`. `se` scales the search."""
        if self.scale.is_identity:
            return value
        low, high = sorted([self.estimate, value])
        is_above = (value > self.estimate) == (self.h_reverses == self._hinv_reverses)

        def at(share: float) -> float:
            """Shares from 0 to 1 cover all values on that side of the estimate."""
            return self.t0 + (se if is_above else -se) * math.tan(share * math.pi / 2)

        def falls_short(share: float) -> bool:
            return low <= self._reported(self.to_working(at(share))) <= high

        return at(last_true(falls_short))

    @cached_property
    def _hinv_reverses(self) -> bool:
        return _reverses("hinv", self.scale.hinv, self._working_sorted)

    def _working_level(self, tail: float) -> float:
        return 1 - tail if self._hinv_reverses else tail

    def _reported(self, limit: float) -> float:
        return _mapped_limit(self.scale.hinv, limit, self.working_t0, self._hinv_reverses)


class WithoutReplicates(Term):
    """An estimate with a variance and no replicates. It has normal limits alone, with no bias."""

    def __init__(self, name: str, t0: float, variance: float, scale: Scale) -> None:
        # A value on each side shows whether `h` and `hinv` rise or fall.
        beside = t0 + _SMALL_STEP * math.sqrt(variance) * np.array([-1, 1])
        super().__init__(name, t0, beside, None, scale)

    def check_replicates(self) -> bool:
        return bool(len(self._working_sorted))

    def normal(self, var_t0: float | None) -> Limits:
        assert var_t0 is not None
        return Normal(self.working_t0, np.full(2, self.working_t0), self._working_se(var_t0))


class SchemeTest(Protocol):
    """A test that a scheme brings with it, and the interval that inverts the test."""

    @property
    def description(self) -> str:
        """How the test was made, for the printout."""

    def p_values(self, term: Term, null: float) -> PValues:
        """`null` is on the reported scale."""

    def limits(self, term: Term) -> Limits:
        """On the working scale."""


def notes_on(terms: Iterable[Term]) -> list[str]:
    """A sentence for each kind of remark, naming its terms."""
    concerned = defaultdict(list)
    for term in terms:
        for text, count in term.remarks.items():
            concerned[text].append(f"{count:,} of {term.name}" if count else term.name)
    return [f"{text}: {first_few(names)}." for text, names in concerned.items()]


def _mapped_limit(function: Mapper | None, limit: float, estimate: float, reverses: bool) -> float:
    """A function of a limit; unbounded if the function turns or breaks on the way there.

    Squaring a negative limit of a square root would give a number that bounds nothing.
    """
    if function is None:
        return limit
    if not math.isnan(limit) and limit != estimate:
        outward = np.sign(limit - estimate) * (-1 if reverses else 1)
        path = [estimate, limit] if math.isinf(limit) else estimate + _PATH * (limit - estimate)
        if not _rises(outward * _applied(function, path)):
            return float(outward * np.inf)
    return float(_applied(function, limit))


def _name(function: Mapper, default: str) -> str:
    return getattr(function, "__name__", default).replace("<lambda>", default)


def _applied(function: Mapper | None, values: Any) -> Array:
    values = np.asarray(values, dtype=float)
    if function is None:
        return values
    with np.errstate(all="ignore"):
        try:
            return np.asarray(function(values.copy()), dtype=float) + np.zeros(values.shape)
        except (TypeError, ValueError):  # math.log and its kin take one number at a time
            return np.vectorize(function, otypes=[float])(values)


def _rises(values: Array) -> bool:
    """Whether values never fall by more than rounding. A NaN among them is a fall."""
    slack = _ROUNDING * np.minimum(abs(values[:-1]), np.finfo(float).max)
    return bool((values[1:] >= values[:-1] - slack).all())


def _reverses(name: str, function: Mapper | None, ordered: Array) -> bool:
    """Whether the function falls over the sorted replicates. One that turns is refused."""
    if function is None:
        return False
    values = _applied(function, ordered[np.isfinite(ordered)])
    values = values[np.isfinite(values)]
    if not len(values):
        return False
    reverses = bool(values[-1] < values[0])
    steps = np.diff(-values if reverses else values)
    if steps.min(initial=0) < -_SHARE_OF_RANGE * np.ptp(values) - _ROUNDING * abs(values[0]):
        raise ValueError(
            f"{name} must rise or fall over the whole range of the replicates, and it does "
            "both. For any other function of them, pass its values as t0= and t=."
        )
    return reverses
