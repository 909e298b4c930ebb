"""The replicates of a run, their moments, and the notes on what went wrong."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd

from pyboot.bootstrap.intervals.permutation_test import counted_p_values
from pyboot.bootstrap.intervals.terms import PValues, Term
from pyboot.bootstrap.run import Run
from pyboot.bootstrap.schemes.base import Scheme
from pyboot.bootstrap.statistics.base import Statistic, Values
from pyboot.bootstrap.statistics.derived import Derived
from pyboot.bootstrap.units import Units
from pyboot.checks import Array, plural
from pyboot.display import Reported, first_few
from pyboot.models import Status

_FAILED = (Status.SEPARATED, Status.UNCONVERGED)
_ENDINGS = {
    Status.UNCONVERGED: "did not converge, and count with their last values",
    Status.BOUNDARY: "have fitted means on the boundary of their range",
}
_NO_DERIVED_TEST = (
    "A shuffle cannot test a value derived from a model of several predictors, so there is no "
    "p-value. Test the coefficients, or use the ordinary bootstrap"
)


@dataclass(frozen=True, repr=False, eq=False)
class Replicates(Reported):
    """What the intervals and the diagnostics read. `Bootstrap` adds the methods for users.

    Attributes
    ----------
    t0, t : numpy.ndarray
    """

    run: Run
    dropped: int

    @property
    def t0(self) -> Array:
        return self.statistic.t0

    @property
    def t(self) -> Array:
        return self.run.values.t

    @property
    def R(self) -> int:
        return len(self.t)

    @property
    def names(self) -> list[str]:
        return list(self.statistic.names)

    @property
    def seed(self) -> int | None:
        return self.run.source.seed

    @property
    def bias(self) -> Array:
        with np.errstate(invalid="ignore"):
            return self._moments[0] - self.t0

    @property
    def se(self) -> Array:
        return self._moments[1]

    @property
    def mc_error(self) -> Array:
        return self._moments[2] * self.scheme.replicates_per_draw**0.5

    @property
    def vcov(self) -> pd.DataFrame:
        finite = np.where(np.isnan(self.se), np.nan, self.t)
        return pd.DataFrame(finite, columns=self.names).cov()

    @property
    def _moments(self) -> Array:
        return np.array([moments_of(t) for t in self.t.T]).T

    @property
    def failed(self) -> int:
        failed = ~np.isfinite(self.t[:, ~_undefined(self.statistic)]).all(axis=1)
        if (status := self.run.values.status) is not None:
            failed |= np.isin(status, _FAILED)
        return int(failed.sum())

    @cached_property
    def notes(self) -> tuple[str, ...]:  # type: ignore[override]
        return (
            *self.statistic.notes,
            *self.scheme.notes,
            *self.run.values.cautions,
            *_value_notes(self.statistic, self.run.values),
            *self.scheme.notes_on_values(self.t0, self.t),
            *_fit_notes(self.statistic, self.run.values),
        )

    # For the intervals and the diagnostics

    @property
    def statistic(self) -> Statistic:
        return self.run.statistic

    @property
    def scheme(self) -> Scheme:
        return self.run.scheme

    @property
    def units(self) -> Units:
        return self.scheme.units

    @property
    def lasting_notes(self) -> tuple[str, ...]:
        """The notes that bear on whatever is computed from the replicates."""
        return (
            *self.statistic.notes,
            *self.scheme.notes,
            *self.run.values.cautions,
            *_fit_notes(self.statistic, self.run.values),
        )

    @cached_property
    def contrasts(self) -> Array | None:
        """If the terms come from a model's coefficients, a column of multipliers for each.

        It is NaN for a term that is not linear in them.
        """
        if isinstance(self.statistic, Derived):
            return self.statistic.contrasts
        return np.eye(len(self.t0)) if self.statistic.is_model else None

    def null_test(self, term: Term) -> PValues:
        """Under a scheme that draws under the null. Only coefficients have a test of their own."""
        if self.statistic.is_model and term.position is not None:
            test = partial(self.scheme.test_coefficient, term.position, self.run.replay)
            return self.run.remembered(f"p {term.position}", test)
        if isinstance(self.statistic, Derived) and self.statistic.has_several_predictors:
            return PValues(remark=_NO_DERIVED_TEST)
        return counted_p_values(term.t0, term.t)


def moments_of(t: Array) -> tuple[float, float, float]:
    """The mean, the standard deviation, and its Monte Carlo error by the delta method."""
    t = t[~np.isnan(t)]
    if not len(t) or np.isinf(t).any():
        return np.nan, np.nan, np.nan
    centred = t - t[0]
    mean = centred.mean()
    unit = abs(centred).max() or 1  # in which fourth powers neither overflow nor vanish
    squares = np.square((centred - mean) / unit)
    sd = np.sqrt(squares.sum() / (len(t) - 1 or np.nan))
    return t[0] + mean, unit * sd, sd and unit * squares.std() / (2 * sd * len(t) ** 0.5)


# Notes


def _value_notes(statistic: Statistic, values: Values) -> list[str]:
    """Notes on the estimates and replicates that are not finite."""
    undefined, is_fit, notes = _undefined(statistic), statistic.is_model, []
    if undefined.any() and not is_fit:
        notes += [f"The statistic is NaN on the original data for {_terms(statistic, undefined)}."]
    if (missing := np.isnan(values.t) & ~undefined).any():
        notes += [f"{_by_term(statistic, missing, 'have no value')}, and are left out there."]
    if (infinite := np.isinf(values.t)).any():
        cause = "are separated, and so infinite," if is_fit else "are infinite"
        notes += [f"{_by_term(statistic, infinite, cause)}: there is no standard error."]
    return notes


def _fit_notes(statistic: Statistic, values: Values) -> list[str]:
    """Notes on the replicates' fits: a formula's own, or those that a function made."""
    endings = _ENDINGS if statistic.is_model else _ENDINGS | {Status.SEPARATED: "are separated"}
    counts = {what: np.count_nonzero(values.status == status) for status, what in endings.items()}
    shares = [f"{_share(int(n), len(values.t))} {what}." for what, n in counts.items() if n]
    return shares + _counted_notes(values.notes)


def _undefined(statistic: Statistic) -> Array:
    """The terms that are NaN on the data, unless the caller asked for no estimate."""
    return np.isnan(statistic.t0) & statistic.has_estimate


def _share(count: int, R: int) -> str:
    return f"{count:,} of {plural(R, 'replicate')}"


def _by_term(statistic: Statistic, flags: Array, what: str) -> str:
    """How many replicates are flagged for each term, the most first."""
    counts = flags.sum(axis=0)
    most, *fewer = np.unique(counts[counts > 0])[::-1]
    first = f"{_share(most, len(flags))} {what} for {_terms(statistic, counts == most)}"
    others = [f"{count:,} for {_terms(statistic, counts == count)}" for count in fewer]
    return f"{first} ({first_few(others)})" if others else first


def _terms(statistic: Statistic, flags: Array) -> str:
    return first_few([statistic.names[j] for j in np.flatnonzero(flags)])


def _counted_notes(notes: list[str]) -> list[str]:
    """The notes of a function's fits, counted. Those that differ in numbers are of one kind."""
    kinds = {note: re.sub(r"\d[\d,]*|(?<=estimate of ).*|s\b", "", note) for note in set(notes)}
    examples = {kinds[note]: note for note in reversed(notes)}
    counts = Counter(kinds[note] for note in notes)
    return [
        f"{plural(count, 'time')} in the replicates: {examples[kind]}"
        for kind, count in counts.items()
    ]
