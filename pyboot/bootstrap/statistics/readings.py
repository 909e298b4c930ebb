"""Finds out how a user's function reads its arguments, where that decides what a resample is.

Row labels may be data or mere tags, and so may a cluster's name. Neither their type nor a
parameter's name says which, so the function is run on inputs that tell the readings apart,
before any replicate. A function that needs both readings is refused.
"""

from collections.abc import Callable
from dataclasses import replace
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
from pyboot.bootstrap.units import Units, values_at
from pyboot.checks import Array

# Calls the function without a trace on R's stream, and gives None if it fails.
Trial = Callable[..., Any]

# Values agree if only the order of their sums differs.
_RELATIVE_ERROR, _ERROR_BESIDE_LARGEST = 1e-9, 1e-12
# Enough to make a cluster's number another label, and too little to move a smooth statistic.
_NUDGE = 4 * np.finfo(float).eps
# Each costs a call. Spread over the names in order, they meet both sides of any threshold.
_NAMES_TRIED = 32


def is_close(one: Array, other: Array) -> bool:
    largest = np.nan_to_num(abs(other), posinf=0).max(initial=0)
    return one.shape == other.shape and np.allclose(
        one, other, _RELATIVE_ERROR, _ERROR_BESIDE_LARGEST * largest, equal_nan=True
    )


def _agree(one: Any, other: Any) -> bool:
    if one is None or other is None:
        return one is other
    return is_close(output_of(one).numbers, output_of(other).numbers)


def _shuffled(n: int) -> Array:
    """A fixed order in which nothing keeps its place."""
    cycle, order = np.random.default_rng(0).permutation(n), np.empty(n, dtype=np.intp)
    order[cycle] = np.roll(cycle, 1)
    return order


def _uneven(n: int) -> Array:
    """A fixed resample of n: some are drawn twice, and others not at all."""
    return _shuffled(n)[np.arange(n) * 2 // 3]


def _untagged(data: Any) -> Any:
    return data if isinstance(data, np.ndarray) else data.reset_index(drop=True)


# The second argument


def takes_positions(trial: Trial, data: Any) -> bool:
    """Whether picking rows by the second argument is the same as picking them beforehand."""
    data, positions = _untagged(data), _uneven(len(data))
    picked = trial(data, positions)
    has_value = picked is not None and bool(np.isfinite(output_of(picked).numbers).any())
    return has_value and _agree(picked, trial(rows_at(data, positions), np.arange(len(data))))


def takes_weights(trial: Trial, data: Any) -> bool:
    """Whether the second argument's values belong to the rows, and so move with them."""
    order = _shuffled(len(data))
    weights = (1 + order) / (1 + order).sum()
    weighted = trial(data, weights)
    return (
        weighted is not None
        and _agree(weighted, trial(rows_at(data, order), weights[order]))
        and not _agree(weighted, trial(data, weights[order]))
    )


def arity_with_optional(trial: Trial, data: Any, name: str) -> int:
    """An optional second argument keeps its default, unless the function cannot do without it."""
    data, positions = _untagged(data), _uneven(len(data))
    whole = trial(data, np.arange(len(data)))
    if whole is None:
        return 1
    if (alone := trial(data)) is None:
        return 2
    if not _agree(whole, alone):
        return 1
    picked = trial(data, positions)
    if picked is None or _agree(picked, whole) or _agree(picked, trial(rows_at(data, positions))):
        return 1
    raise TypeError(
        f"The statistic's optional argument {name!r} may be meant for positions or to keep its "
        f"default, and the results differ. Remove the default, or pass {name}= as a keyword."
    )


# Columns


def used_columns(trial: Trial, data: Any, second: tuple[Array, ...]) -> Any:
    """A frame less the columns that the function neither needs nor is changed by."""
    if not isinstance(data, pd.DataFrame) or (own := trial(data, *second)) is None:
        return data
    used = [not _agree(own, trial(data.drop(columns=[name]), *second)) for name in data.columns]
    return data.loc[:, used] if any(used) else data


# Row labels


class _Tag:
    """A row label that a position finds, but that cannot be ordered or computed with."""

    def __init__(self, position: int, n: int) -> None:
        self.position, self.n = position, n

    def __hash__(self) -> int:
        return self.position

    def __eq__(self, other: object) -> bool:
        if isinstance(other, _Tag):
            return self is other
        if isinstance(other, int | np.integer) and 0 <= other < self.n:
            return bool(self.position == other)
        # pandas would take a TypeError for "not equal".
        raise RuntimeError("A tag was compared with data.")


def reads_labels(trial: Trial, arguments: Arguments, second: tuple[Array, ...]) -> bool:
    """Whether the row labels are data to the function. If not, they can be reset."""
    data, n = arguments.data, len(arguments.data)
    if has_default_labels(data):
        return False
    tags = pd.Index([_Tag(position, n) for position in range(n)], dtype=object)
    tagged = trial(data.set_axis(tags), *second)
    if tagged is not None:
        own = trial(data, *second)
        if own is None or _agree(own, tagged) or not _agree(own, trial(data, *second)):
            return False
    is_positions = bool(second) and second[0].dtype.kind == "i"
    labels, positions = data.index.get_level_values(0), pd.RangeIndex(n)
    if is_positions and not labels.equals(positions) and positions.isin(labels).all():
        raise ValueError(
            "The data's row labels are its positions in another order, and the statistic depends "
            "on them, so [i] and .iloc[i] pick different rows. Pass data.reset_index()."
        )
    return True


def parts_labelled_by_row(
    trial: Trial, data: Any, second: tuple[Array, ...], value: Any
) -> frozenset[Path]:
    """The Series and frames in a function's `value` whose index holds row labels, not names."""
    n = len(data)
    labels = pd.RangeIndex(n) if isinstance(data, np.ndarray) else data.index.get_level_values(-1)
    suspects = {
        path: index
        for path, index in labelled_parts(value)
        if (labels.unique().get_indexer(index.get_level_values(-1)) >= 0).all()
    }
    if not suspects:
        return frozenset()
    # When the rows move on under the same labels, a group keeps its name and a row does not.
    calendar = getattr(data, "index", None)
    moved = dict(labelled_parts(trial(rows_at(data, np.roll(np.arange(n), 1), calendar), *second)))
    return frozenset(
        path
        for path, index in suspects.items()
        if len(index) >= n or set(index) != set(moved.get(path, ()))
    )


# The names of clusters


def with_clusters(trial: Trial, arguments: Arguments, units: Units) -> Arguments:
    """Rename the draws of a cluster for a function that groups by the name, and no other."""
    data = arguments.data
    places = tuple(p for p in units.places if not (p.is_level and has_default_labels(data)))
    if not places or _does_without(trial, replace(arguments, places=places)):
        return arguments
    renaming = replace(arguments, clusters=units.clusters, places=places)
    if not _ignores_renaming(trial, renaming, units):
        if _never_groups(trial, renaming, units):
            return arguments
        return replace(
            arguments,
            refusal="A cluster that is drawn twice needs two names, but the statistic depends on "
            "the names themselves. Copy the column; give cluster= the name of one, and group by "
            "that, and use the other as data",
        )
    rows = units.rows_of(_shuffled(units.size)[1:])
    if arguments.arity == 2 and not _agree(
        trial(data, rows), trial(*arguments.of_dataset(rows_at(data, rows)))
    ):
        return replace(
            arguments,
            refusal="A cluster that is drawn twice needs two names, which positions cannot give. "
            "Put all that the statistic uses in the data, and write it as a function of the "
            "resampled rows alone",
        )
    return renaming


def parts_labelled_by_cluster(trial: Trial, renaming: Arguments, value: Any) -> frozenset[Path]:
    """The parts of a function's `value` whose index holds clusters' names, which will change."""
    if (clusters := renaming.clusters) is None:
        return frozenset()
    rows = renaming.renamed(np.arange(len(clusters)), _shuffled(clusters.max() + 1)[clusters])
    return relabelled_parts(value, trial(*renaming.of_dataset(rows)))


def relabelled_parts(value: Any, other: Any) -> frozenset[Path]:
    """The Series and frames in `value` that have another index in the `other` value."""
    indexes = dict(labelled_parts(other))
    return frozenset(
        path for path, index in labelled_parts(value) if not index.equals(indexes.get(path))
    )


def _does_without(trial: Trial, arguments: Arguments) -> bool:
    data = arguments.data
    if isinstance(data, np.ndarray) or any(place.is_level for place in arguments.places):
        return False
    others = np.delete(np.arange(data.shape[1]), [place.position for place in arguments.places])
    without = trial(*arguments.of_dataset(data.iloc[:, others]))
    if without is None:
        return False
    # A function with a generator of its own does not even agree with itself.
    own = trial(*arguments.of_dataset(data))
    return _agree(own, without) or not _agree(own, trial(*arguments.of_dataset(data)))


def _ignores_renaming(trial: Trial, renaming: Arguments, units: Units) -> bool:
    """Whether clusters can trade names.

    A maximum or a median over all clusters may not show that the names matter, so they also trade
    in smaller sets, and the first cluster alone goes under the other names.
    """
    clusters, everyone = np.asarray(units.clusters), np.arange(units.size)
    shuffled = _shuffled(units.size)
    spread = everyone[np.linspace(0, units.size - 1, min(units.size, _NAMES_TRIED)).astype(int)]
    trades = [(kept, [shuffled]) for kept in (everyone, everyone[1:])]
    trades += [
        (kept, [shuffled, everyone[::-1]])
        for kept in (*np.array_split(everyone, 2), everyone[:2], everyone[-2:])
    ]
    trades += [(everyone[:1], [np.roll(everyone, -name) for name in spread[1:]])]
    for kept, namings in trades:
        rows = np.flatnonzero(np.isin(clusters, kept))
        own, *others = (
            trial(*renaming.of_dataset(renaming.renamed(rows, numbers[clusters[rows]])))
            for numbers in (everyone, *namings)
        )
        if not all(_agree(own, other) and _same_keys(own, other) for other in others):
            return False
    return True


def _same_keys(one: Any, other: Any) -> bool:
    """Whether two values have the same names, apart from the labels of their Series and frames."""
    if one is None:
        return True
    parts = frozenset(path for value in (one, other) for path, _ in labelled_parts(value))
    return output_of(one, parts).keys == output_of(other, parts).keys


def _never_groups(trial: Trial, renaming: Arguments, units: Units) -> bool:
    """Whether it is all one to the function that a second draw's number differs by rounding."""
    data, clusters = renaming.data, np.asarray(units.clusters)
    if any(values_at(data, place).dtype.kind not in "iuf" for place in renaming.places):
        return False
    rows = units.rows_of(np.append(np.arange(units.size), _uneven(units.size)))
    draw, draws = renaming.draw(rows), draw_numbers(clusters, rows)
    earlier_draws = draws - draws[: len(data)][np.argsort(rows[: len(data)])][rows]

    def nudged(step: float) -> Any:
        resample = rows_at(data, rows)
        for place in renaming.places:
            names = values_at(resample, place).to_numpy(float)
            shifts = step * earlier_draws * np.where(names == 0, abs(names).max(), abs(names))
            resample = replaced(resample, place, pd.Index(names + shifts))
        return trial(*renaming.of_dataset(resample), draw=draw)

    # A comparison such as year > 75 notices a nudge one way, and grouping notices both.
    own = trial(*renaming.of_dataset(rows_at(data, rows)), draw=draw)
    return own is not None and any(_agree(own, nudged(step)) for step in (_NUDGE, -_NUDGE))
