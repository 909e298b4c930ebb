"""The result of `boot`, `tsboot` and `censboot`, and its notes on what went wrong."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pyboot.bootstrap.intervals.limits import Percentile, widened
from pyboot.bootstrap.intervals.terms import Term
from pyboot.bootstrap.run import Run
from pyboot.bootstrap.schemes.base import Scheme
from pyboot.bootstrap.statistics.base import Statistic, Values
from pyboot.bootstrap.units import Units
from pyboot.checks import Array, fraction, plural, position_of, warn, whole
from pyboot.display import Part, Reported, first_few, number, plot_replicates
from pyboot.engine import reduced
from pyboot.models import Status

_FAILED = (Status.SEPARATED, Status.UNCONVERGED)
_ENDINGS = {
    Status.UNCONVERGED: "did not converge, and count with their last values",
    Status.BOUNDARY: "have fitted means on the boundary of their range",
}


@dataclass(frozen=True, repr=False, eq=False)
class Bootstrap(Reported):
    """The replicates of a statistic.

    Attributes
    ----------
    t0 : numpy.ndarray
        The k values on the original data.
    t : numpy.ndarray
        R x k. A coefficient is NaN where a resample cannot estimate it, and infinite where a
        separated fit lets it run off.
    R : int
    names : list of str
    bias, se : numpy.ndarray
        Over the replicates that are not NaN. They are NaN for a term with an infinite one.
    mc_error : numpy.ndarray
        The Monte Carlo error of `se`: how much it would vary between seeds.
    seed : int or None
        Passed as `rng`, it repeats a result that NumPy drew.
    dropped, failed : int
        Rows with a missing value, and replicates that are not finite or did not converge.
    notes : tuple of str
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
            return self._spreads[0] - self.t0

    @property
    def se(self) -> Array:
        return self._spreads[1]

    @property
    def mc_error(self) -> Array:
        return self._spreads[2] * self.scheme.replicates_per_draw**0.5

    @property
    def _spreads(self) -> Array:
        return np.array([_spread(t) for t in self.t.T]).T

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
            *_fit_notes(self.run.values),
        )

    def to_frame(self) -> pd.DataFrame:
        """A row for each term, with the columns `term, estimate, bias, se, mc_error`.

        Examples
        --------
        >>> from pyboot import boot
        >>> boot([2, 3, 5, 7, 11], "c(mean(x), sd(x))", 500, rng=1).to_frame().shape
        (2, 5)
        """
        columns = {"term": self.names, "estimate": self.t0, "bias": self.bias, "se": self.se}
        return pd.DataFrame(columns | {"mc_error": self.mc_error})

    def extend(self, R: int) -> "Bootstrap":
        """A new result with `R` more replicates. This one stays as it is.

        Parameters
        ----------
        R : int
            How many to add. Under `rng=` the result is what a larger `R` would have given
            (but for a balanced bootstrap). After `set_seed`, R's stream goes on.

        Returns
        -------
        Bootstrap

        Examples
        --------
        >>> from pyboot import boot
        >>> b = boot([2, 3, 5, 7, 11], "mean(x)", 500, rng=1)
        >>> b.extend(1500).R
        2000
        """
        longer = replace(self, run=self.run.extended(whole("R", R)))
        warn(longer.notes)
        return longer

    def plot(self, index: int | str = 0, *, conf: float = 0.95, ax: Any = None) -> Any:
        """Draw a histogram and a normal quantile plot of one term's replicates.

        Parameters
        ----------
        index : int or str
            The term's position or name.
        conf : float
            The level of the percentile interval that is marked beside the estimate.
        ax : pair of matplotlib axes, optional
            Or one, for the histogram alone.

        Returns
        -------
        The axes.

        Examples
        --------
        >>> from pyboot import boot
        >>> histogram, quantiles = boot([2, 3, 5, 7, 11], "mean(x)", 500, rng=1).plot()
        """
        term = position_of("index", index, self.names)
        t, tails = self.t[:, term], [(1 - fraction("conf", conf)) / 2, (1 + conf) / 2]
        limits = Percentile(np.sort(t[~np.isnan(t)]))
        marked = widened(limits, self.t0[term], self.scheme.degrees_of_freedom)
        ends = [marked.limit(tail) for tail in tails if self.scheme.has_intervals]
        return plot_replicates(self.names[term], self.t0[term], t, ends, conf, ax)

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
            *_fit_notes(self.run.values),
        )

    # Printing

    def _report(self) -> list[Part]:
        parts = self._tests() if self.scheme.draws_under_null else [self._errors()]
        return [self.scheme.title, self.run.about(names_scheme=False), *parts]

    def _errors(self) -> pd.DataFrame:
        table = pd.DataFrame({"original": self.t0, "bias": self.bias, "std. error": self.se})
        table["(its MC error)"] = [number(error, 2) for error in self.mc_error]
        return table.set_axis(self.names)

    def _tests(self) -> list[Part]:
        terms = [Term(name, self.t0[j], self.t[:, j], j) for j, name in enumerate(self.names)]
        found = [self.run.p_values(term) for term in terms]
        p_values = ["not tested" if np.isnan(p.less) else number(p.two_sided, 4) for p in found]
        remarks = dict.fromkeys(f"{p.remark}." for p in found if p.remark)
        table = pd.DataFrame({"original": self.t0, "p-value": p_values}, self.names)
        return [table, "\n".join([self.scheme.test_description, *remarks])]

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced(self)


def _spread(t: Array) -> tuple[float, float, float]:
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
    undefined, is_fit, notes = _undefined(statistic), values.status is not None, []
    if undefined.any() and not is_fit:
        notes += [f"The statistic is NaN on the original data for {_terms(statistic, undefined)}."]
    if (missing := np.isnan(values.t) & ~undefined).any():
        notes += [f"{_by_term(statistic, missing, 'have no value')}, and are left out there."]
    if (infinite := np.isinf(values.t)).any():
        cause = "are separated, and so infinite," if is_fit else "are infinite"
        notes += [f"{_by_term(statistic, infinite, cause)}: there is no standard error."]
    return notes


def _fit_notes(values: Values) -> list[str]:
    """Notes on the replicates' fits: a formula's own, or those that a function made."""
    if values.status is None:
        return _counted(values.notes)
    counts = {what: int((values.status == status).sum()) for status, what in _ENDINGS.items()}
    return [f"{_share(count, len(values.t))} {what}." for what, count in counts.items() if count]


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


def _counted(notes: list[str]) -> list[str]:
    """The notes of a function's fits, counted. Those that differ in numbers are of one kind."""
    kinds = {note: re.sub(r"\d[\d,]*|(?<=estimate of ).*|s\b", "", note) for note in set(notes)}
    examples = {kinds[note]: note for note in reversed(notes)}
    counts = Counter(kinds[note] for note in notes)
    return [
        f"{plural(count, 'time')} in the replicates: {examples[kind]}"
        for kind, count in counts.items()
    ]
