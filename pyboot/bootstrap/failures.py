"""What went wrong among the replicates, in words."""

import re
from collections import Counter

import numpy as np

from pyboot.bootstrap.statistics.base import Statistic, Values
from pyboot.checks import Array, plural
from pyboot.display import first_few
from pyboot.models import Status

_FAILED = (Status.SEPARATED, Status.UNCONVERGED)
_ENDINGS = {
    Status.UNCONVERGED: "did not converge, and count with their last values",
    Status.BOUNDARY: "have fitted means on the boundary of their range",
}


def count_failed(statistic: Statistic, values: Values) -> int:
    """The replicates that did not converge, or lack a finite value where the data have one."""
    failed = ~np.isfinite(values.t[:, ~_unknown(statistic)]).all(axis=1)
    if values.status is not None:
        failed |= np.isin(values.status, _FAILED)
    return int(failed.sum())


def value_notes(statistic: Statistic, values: Values) -> list[str]:
    """Notes on the estimates and replicates that are not finite."""
    unknown, is_fit, notes = _unknown(statistic), values.status is not None, []
    if unknown.any() and not is_fit:
        notes += [f"The statistic is NaN on the original data for {_terms(statistic, unknown)}."]
    if (missing := np.isnan(values.t) & ~unknown).any():
        notes += [f"{_by_term(statistic, missing, 'have no value')}, and are left out there."]
    if (infinite := np.isinf(values.t)).any():
        cause = "are separated, and so infinite," if is_fit else "are infinite"
        notes += [f"{_by_term(statistic, infinite, cause)}: there is no standard error."]
    return notes


def shuffle_notes(statistic: Statistic, values: Values) -> list[str]:
    unmoved = len(values.t) > 1 and np.allclose(values.t, statistic.t0, rtol=1e-12, atol=0)
    note = "No permutation changed the statistic. Name a column that matters to it as permute=."
    return [note] if unmoved else []


def fit_notes(values: Values) -> list[str]:
    """Notes on the replicates' fits: a formula's own, or those that a function made."""
    if values.status is None:
        return _counted(values.notes)
    counts = {what: int((values.status == status).sum()) for status, what in _ENDINGS.items()}
    return [f"{_share(count, len(values.t))} {what}." for what, count in counts.items() if count]


def _unknown(statistic: Statistic) -> Array:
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
    """The notes of the fits that a function made, one of each kind."""
    kinds = {note: re.sub(r"\d[\d,]*|(?<=estimate of ).*|s\b", "", note) for note in set(notes)}
    examples = {kinds[note]: note for note in reversed(notes)}
    counts = Counter(kinds[note] for note in notes)
    return [
        f"{plural(count, 'time')} in the replicates: {examples[kind]}"
        for kind, count in counts.items()
    ]
