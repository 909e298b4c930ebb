"""Trial calls that show how a user's function reads its arguments, and so what a resample is.

Row labels may be data or mere tags. Neither their type nor a parameter's name says which, so the
function is run on inputs that tell the readings apart, before any replicate. A function that needs
both readings is refused.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from pyboot.bootstrap.statistics.calling import Arguments, has_default_labels, rows_at
from pyboot.bootstrap.statistics.outputs import Path, labelled_parts, output_of
from pyboot.checks import Array

# Calls the function without a trace on R's stream, and gives None if it fails.
Trial = Callable[..., Any]

# Values agree if only the order of their sums differs.
_RELATIVE_ERROR, _SHARE_OF_LARGEST = 1e-9, 1e-12


def is_close(one: Array, other: Array) -> bool:
    largest = np.nan_to_num(abs(other), posinf=0).max(initial=0)
    return one.shape == other.shape and np.allclose(
        one, other, _RELATIVE_ERROR, _SHARE_OF_LARGEST * largest, equal_nan=True
    )


def agree(one: Any, other: Any) -> bool:
    if one is None or other is None:
        return one is other
    return is_close(output_of(one).numbers, output_of(other).numbers)


def fixed_shuffle(n: int) -> Array:
    """A fixed order in which nothing keeps its place."""
    cycle, order = np.random.default_rng(0).permutation(n), np.empty(n, dtype=np.intp)
    order[cycle] = np.roll(cycle, 1)
    return order


def fixed_resample(n: int) -> Array:
    """A fixed resample of n: some are drawn twice, and others not at all."""
    return fixed_shuffle(n)[np.arange(n) * 2 // 3]


def _with_default_labels(data: Any) -> Any:
    return data if isinstance(data, np.ndarray) else data.reset_index(drop=True)


# The second argument


def takes_positions(trial: Trial, data: Any) -> bool:
    """Whether picking rows by the second argument is the same as picking them beforehand."""
    data, positions = _with_default_labels(data), fixed_resample(len(data))
    picked = trial(data, positions)
    has_value = picked is not None and bool(np.isfinite(output_of(picked).numbers).any())
    return has_value and agree(picked, trial(rows_at(data, positions), np.arange(len(data))))


def takes_weights(trial: Trial, data: Any) -> bool:
    """Whether the second argument's values belong to the rows, and so move with them."""
    order = fixed_shuffle(len(data))
    weights = (1 + order) / (1 + order).sum()
    weighted = trial(data, weights)
    return (
        weighted is not None
        and agree(weighted, trial(rows_at(data, order), weights[order]))
        and not agree(weighted, trial(data, weights[order]))
    )


def arity_with_optional(trial: Trial, data: Any, name: str) -> int:
    """An optional second argument keeps its default, unless the function cannot do without it."""
    data, positions = _with_default_labels(data), fixed_resample(len(data))
    whole = trial(data, np.arange(len(data)))
    if whole is None:
        return 1
    if (alone := trial(data)) is None:
        return 2
    if not agree(whole, alone):
        return 1
    picked = trial(data, positions)
    if picked is None or agree(picked, whole) or agree(picked, trial(rows_at(data, positions))):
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
    used = [not agree(own, trial(data.drop(columns=[name]), *second)) for name in data.columns]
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
    is_positions = bool(second) and second[0].dtype.kind == "i"
    # Balanced groups, or a maximum, can hide the labels' part until some rows are left out.
    some = np.unique(fixed_resample(n))
    fewer = tuple(np.arange(len(some)) if is_positions else each[some] for each in second)
    if not _labels_matter(trial, data, second) and not _labels_matter(
        trial, data.iloc[some], fewer, may_fail=True
    ):
        return False
    labels, positions = data.index.get_level_values(0), pd.RangeIndex(n)
    if is_positions and not labels.equals(positions) and positions.isin(labels).all():
        raise ValueError(
            "The data's row labels are its positions in another order, and the statistic depends "
            "on them, so [i] and .iloc[i] pick different rows. Pass data.reset_index()."
        )
    return True


def _labels_matter(
    trial: Trial, data: Any, second: tuple[Array, ...], may_fail: bool = False
) -> bool:
    """Whether the function needs more of the labels than tags give. It `may_fail` for few rows."""
    n = len(data)
    tags = pd.Index([_Tag(position, n) for position in range(n)], dtype=object)
    own, tagged = trial(data, *second), trial(data.set_axis(tags), *second)
    if own is None:
        return (
            not may_fail and tagged is None and trial(_with_default_labels(data), *second) is None
        )
    # A function with a generator of its own does not even agree with itself.
    return tagged is None or (not agree(own, tagged) and agree(own, trial(data, *second)))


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


def relabelled_parts(value: Any, other: Any) -> frozenset[Path]:
    """The Series and frames in `value` that have another index in the `other` value."""
    indexes = dict(labelled_parts(other))
    return frozenset(
        path for path, index in labelled_parts(value) if not index.equals(indexes.get(path))
    )
