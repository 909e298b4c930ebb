"""What went wrong among the replicates, in words."""

import re
from collections import Counter

import numpy as np

from pyboot.bootstrap.statistics.base import Statistic, Values
from pyboot.checks import Array, plural
from pyboot.display.report import first_few
from pyboot.models.problem import Status


def count_failed(statistic: Statistic, values: Values) -> int:
    """The replicates that did not converge, or lack a finite value where the data have one."""
    failed = ~np.isfinite(values.t[:, ~np.isnan(statistic.t0)]).all(axis=1)
    return int(np.count_nonzero(failed if values.status is None else failed | (values.status > 0)))


def value_notes(statistic: Statistic, values: Values) -> list[str]:
    """Notes on the estimates and replicates that are not finite."""
    unknown, is_fit, notes = np.isnan(statistic.t0), values.status is not None, []
    if unknown.any() and not is_fit:
        notes += [f"The statistic is NaN on the original data for {_terms(statistic, unknown)}."]
    if (missing := np.isnan(values.t) & ~unknown).any():
        terms = _terms(statistic, missing)
        notes += [f"{_share(missing)} have no value for {terms}, and are left out there."]
    if (infinite := np.isinf(values.t)).any():
        share, terms = _share(infinite), _terms(statistic, infinite)
        cause = "separated, and so infinite," if is_fit else "infinite"
        notes += [f"{share} are {cause} for {terms}: there is no standard error."]
    return notes


def shuffle_notes(statistic: Statistic, values: Values) -> list[str]:
    unmoved = len(values.t) > 1 and np.allclose(values.t, statistic.t0, rtol=1e-12, atol=0)
    note = "No permutation changed the statistic. Name a column that matters to it as permute=."
    return [note] if unmoved else []


def fit_notes(values: Values) -> list[str]:
    """Notes on the replicates' fits: a formula's own, or those that a function made."""
    if values.status is not None and (unconverged := values.status == Status.UNCONVERGED).any():
        return [f"{_share(unconverged)} did not converge, and count with their last values."]
    return _counted(values.notes)


def _share(flags: Array) -> str:
    return (
        f"{flags.reshape(len(flags), -1).any(axis=1).sum():,} of {plural(len(flags), 'replicate')}"
    )


def _terms(statistic: Statistic, flags: Array) -> str:
    return first_few([statistic.names[j] for j in np.flatnonzero(np.atleast_2d(flags).any(axis=0))])


def _counted(notes: list[str]) -> list[str]:
    """The notes of the fits that a function made, one of each kind."""
    kinds = {note: re.sub(r"\d[\d,]*|(?<=estimate of ).*|s\b", "", note) for note in set(notes)}
    examples = {kinds[note]: note for note in reversed(notes)}
    counts = Counter(kinds[note] for note in notes)
    return [
        f"{plural(count, 'time')} in the replicates: {examples[kind]}"
        for kind, count in counts.items()
    ]
