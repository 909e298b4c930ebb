"""Finds out whether a function groups by the clusters' names, or by names within clusters.

A cluster that is drawn twice is two clusters, so such a function must see two names. One that uses
a name as data must see it unchanged. The function is run on inputs that tell the two apart.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pyboot.bootstrap.statistics.calling import (
    Arguments,
    draw_numbers,
    has_default_labels,
    replaced,
    rows_at,
)
from pyboot.bootstrap.statistics.outputs import Path, labelled_parts, output_of
from pyboot.bootstrap.statistics.trials import (
    Trial,
    agree,
    fixed_resample,
    fixed_shuffle,
    relabelled_parts,
)
from pyboot.bootstrap.units import Place, Units, values_at
from pyboot.checks import Array

# Enough to make a cluster's number another label, and too little to move a smooth statistic.
_NUDGE = 4 * np.finfo(float).eps
# Each costs a call. Spread over the names in order, they meet both sides of any threshold.
_NAMES_TRIED = 32
# Sorting names into classes costs up to this many calls for each.
_MOST_CLASSES = 8
# Groups in another order change a sum in single precision, or an iterative fit. That is noise if
# it is under this share of what a resample changes.
_NOISE = 1e-3

_TWO_NAMES = "A cluster that is drawn twice needs two names, "
_NAMES_ARE_DATA = _TWO_NAMES + (
    "but the statistic depends on the names themselves. Copy the column; give cluster= the name "
    "of one, and group by that, and use the other as data"
)
_MISSING_NAMES = _TWO_NAMES + (
    "but the statistic groups by a column with missing names. Fill them in, or drop those rows"
)
_OUTSIDE_THE_DATA = _TWO_NAMES + (
    "which positions cannot give. Put all that the statistic uses in the data, and write it as a "
    "function of the resampled rows alone"
)


def with_clusters(
    trial: Trial, arguments: Arguments, units: Units, variables: Iterable[Any]
) -> Arguments:
    """Rename the draws for a function that groups by a name. It reads `variables` besides."""
    if units.clusters is None:
        return arguments
    data, grouped = arguments.data, []
    places = tuple(p for p in units.places if not (p.is_level and has_default_labels(data)))
    own = _NameTrials(trial, arguments, replace(units, places=places))
    if places and own.are_read():
        if own.can_be_permuted():
            grouped.append(own.groups)
        elif not (own.can_be_nudged() or own.can_be_merged()):
            return replace(arguments, refusal=_NAMES_ARE_DATA)
    for names in _nested_names(trial, arguments, units):
        if names.are_read() and names.can_be_permuted():
            if names.groups.rows < units.rows:
                return replace(arguments, refusal=_MISSING_NAMES)
            grouped.append(names.groups)
    if arguments.arity == 2:
        may_group = grouped or any(names_clusters(v, units) for v in _vectors(list(variables)))
        if may_group and _picks_from_outside(trial, arguments, units):
            return replace(arguments, refusal=_OUTSIDE_THE_DATA)
    return replace(arguments, clusters=tuple(grouped)) if grouped else arguments


def parts_labelled_by_cluster(trial: Trial, renaming: Arguments, value: Any) -> frozenset[Path]:
    """The parts of a function's `value` whose index holds clusters' names, which will change."""
    if renaming.clusters is None:
        return frozenset()
    rows = rows_at(renaming.data, np.arange(len(renaming.data)))
    for groups in renaming.clusters:
        rows = renaming.renamed(rows, groups, fixed_shuffle(groups.size)[groups.clusters])
    return relabelled_parts(value, trial(*renaming.of_dataset(rows)))


def _picks_from_outside(trial: Trial, arguments: Arguments, units: Units) -> bool:
    """Whether positions give another value than the rows at them, picked beforehand."""

    def both(clusters: Array) -> tuple[Any, Any]:
        rows = units.rows_of(clusters)
        picked = rows_at(arguments.data, rows)
        return trial(arguments.data, rows), trial(*arguments.of_dataset(picked))

    if not agree(*both(fixed_shuffle(units.size)[1:])):
        return True
    # In a balanced panel only a repeat shows it. Repeated labels may merely make pandas fail.
    one, other = both(fixed_resample(units.size))
    return one is not None and other is not None and not agree(one, other)


def _vectors(values: list[Any]) -> Iterator[Any]:
    """The vectors among `values`, and the columns or attributes that their text mentions."""
    text = " ".join(value for value in values if isinstance(value, str))
    words, waiting, seen = set(re.findall(r"\w+", text)), list(values), {}
    while waiting:
        if id(value := waiting.pop()) in seen:
            continue
        seen[id(value)] = value
        if isinstance(value, list | tuple | pd.Series | pd.Index | pd.Categorical):
            yield value
        elif isinstance(value, np.ndarray) and value.ndim in (1, 2):
            yield from np.atleast_2d(value.T)
        else:
            is_table = isinstance(value, pd.DataFrame | dict)
            for label, part in (value if is_table else getattr(value, "__dict__", {})).items():
                if str(label) in (words if str(label).isidentifier() else text):
                    waiting.append(part)


def names_clusters(vector: Any, units: Units) -> bool:
    """Whether it has one name for each cluster of several rows."""
    if len(vector) != units.rows:
        return False
    codes = _nested_codes(pd.Series(vector), units)
    return codes is not None and codes.max() < units.size


def _nested_names(trial: Trial, arguments: Arguments, units: Units) -> Iterator["_NameTrials"]:
    """Trials of each other column or level whose names belong to one cluster each.

    They run on the rows that have a name.
    """
    data = arguments.data
    places = [Place(j) for j in range(data.shape[1] if data.ndim == 2 else 0)]
    if not has_default_labels(data):
        places += [Place(j, is_level=True) for j in range(data.index.nlevels)]
    for place in (place for place in places if place not in units.places):
        if (codes := _nested_codes(values_at(data, place), units)) is not None:
            rows = np.flatnonzero(codes >= 0)
            named = data if len(rows) == len(data) else rows_at(data, rows)
            groups = Units(len(rows), None, codes[rows], (place,))
            yield _NameTrials(trial, replace(arguments, data=named), groups)


def _nested_codes(values: Any, units: Units) -> Array | None:
    """Codes for names that repeat, but only within clusters. A missing name has the code -1."""
    try:
        codes, names = pd.factorize(values)
    except TypeError:  # cells that cannot be hashed, such as lists
        return None
    named, clusters = codes[codes >= 0], np.asarray(units.clusters)[codes >= 0]
    if not 1 < len(names) < len(named):
        return None
    owners = np.empty(len(names), np.intp)
    owners[named] = clusters
    return pd.factorize(values, sort=True)[0] if np.array_equal(owners[named], clusters) else None


@dataclass(frozen=True)
class _NameTrials:
    """Trials of how a function treats the names of `groups`."""

    trial: Trial
    arguments: Arguments
    groups: Units

    def value(self, rows: Any, **options: Any) -> Any:
        return self.trial(*self.arguments.of_dataset(rows), **options)

    def _named(self, kept: Array, numbers: Array) -> Any:
        """The value on the `kept` groups, each under the name of the group with its number."""
        codes, arguments = np.asarray(self.groups.clusters), self.arguments
        rows = np.flatnonzero(np.isin(codes, kept))
        data = rows_at(arguments.data, rows)
        return self.value(arguments.renamed(data, self.groups, numbers[codes[rows]]))

    @cached_property
    def _original(self) -> Any:
        return self.value(self.arguments.data)

    @cached_property
    def _noise(self) -> Any:
        """How far each value may move when the groups only change order. None if unknown."""
        rows = self.groups.rows_of(np.unique(fixed_resample(self.groups.size)))
        other = self.value(rows_at(self.arguments.data, rows))
        if self._original is None or other is None:
            return None
        one, other = output_of(self._original).numbers, output_of(other).numbers
        if one.shape != other.shape:
            return None
        with np.errstate(invalid="ignore"):
            return _NOISE * np.nan_to_num(abs(one - other), posinf=0)

    def _same(self, one: Any, other: Any) -> bool:
        """Whether values agree, in their names too, apart from the labels of Series and frames."""
        if one is None or other is None:
            return one is other
        parts = frozenset(path for value in (one, other) for path, _ in labelled_parts(value))
        first, second = output_of(one, parts), output_of(other, parts)
        if first.keys != second.keys:
            return False
        if agree(one, other):
            return True
        if self._noise is None or not first.numbers.size == second.numbers.size == self._noise.size:
            return False
        return np.allclose(first.numbers, second.numbers, 0, self._noise, equal_nan=True)

    def are_read(self) -> bool:
        """False only if the function gives the same without the names' columns."""
        data, places = self.arguments.data, self.groups.places
        if isinstance(data, np.ndarray) or any(place.is_level for place in places):
            return True
        others = np.delete(np.arange(data.shape[1]), [place.position for place in places])
        if (without := self.value(data.iloc[:, others])) is None:
            return True
        # A function with a generator of its own does not even agree with itself.
        return not agree(self._original, without) and agree(self._original, self.value(data))

    def can_be_permuted(self) -> bool:
        """Whether the value stays the same when the groups trade names.

        A maximum or a median over all groups may not show that the names matter, so they also
        trade in smaller sets, and the first group alone goes under the other names.
        """
        size = self.groups.size
        everyone, order = np.arange(size), fixed_shuffle(size)
        spread = np.linspace(0, size - 1, min(size, _NAMES_TRIED)).astype(int)
        trades = [(kept, [order]) for kept in (everyone, everyone[1:])]
        trades += [
            (kept, [order, everyone[::-1]])
            for kept in (*np.array_split(everyone, 2), everyone[:2], everyone[-2:])
        ]
        trades += [(everyone[:1], [np.roll(everyone, -name) for name in spread[1:]])]
        for kept, namings in trades:
            own = self._named(kept, everyone)
            if not all(self._same(own, self._named(kept, numbers)) for numbers in namings):
                return False
        return True

    def can_be_nudged(self) -> bool:
        """Whether the value stays the same when a second draw's number differs by rounding."""
        data, groups = self.arguments.data, self.groups
        if any(values_at(data, place).dtype.kind not in "iuf" for place in groups.places):
            return False
        rows = groups.rows_of(np.append(np.arange(groups.size), fixed_resample(groups.size)))
        draw = replace(self.arguments, clusters=(groups,)).draw(rows)
        draws = draw_numbers(groups, rows)
        earlier_draws = draws - draws[: len(data)][np.argsort(rows[: len(data)])][rows]

        def nudged(step: float) -> Any:
            resample = rows_at(data, rows)
            for place in groups.places:
                names = values_at(resample, place).to_numpy(float)
                shifts = step * earlier_draws * np.where(names == 0, abs(names).max(), abs(names))
                resample = replaced(resample, place, pd.Index(names + shifts))
            return self.value(resample, draw=draw)

        # A comparison such as year > 75 notices a nudge one way, and grouping notices both.
        own = self.value(rows_at(data, rows), draw=draw)
        return own is not None and any(agree(own, nudged(step)) for step in (_NUDGE, -_NUDGE))

    def can_be_merged(self) -> bool:
        """Whether names only put rows in a few classes, as a list of treated states does.

        Two groups are of a class if they can swap names. A function that does not group by the
        names is then unchanged when each class goes under one name.
        """
        everyone = np.arange(self.groups.size)
        merged, leaders = everyone.copy(), [0]
        for group in everyone[1:]:
            leader = next((k for k in leaders if self._can_swap(k, group)), group)
            if leader == group:
                leaders.append(group)
            if len(leaders) > _MOST_CLASSES:
                return False
            merged[group] = leader
        # A group that is alone in its class shows nothing about grouping.
        if np.count_nonzero(np.bincount(merged) == 1) > 1:
            return False
        subsets = (everyone, everyone[::2], everyone[1::2], *np.array_split(everyone, 2))
        return all(self._same(self._named(k, everyone), self._named(k, merged)) for k in subsets)

    def _can_swap(self, one: int, other: int) -> bool:
        everyone = np.arange(self.groups.size)
        numbers = everyone.copy()
        numbers[[one, other]] = other, one
        return self._same(self._original, self._named(everyone, numbers))
