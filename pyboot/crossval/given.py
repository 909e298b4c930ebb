"""The caller's own folds, in any of their usual forms, as `Splits`."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array, plural, show
from pyboot.crossval.splits import Observations, Splits
from pyboot.data import Factor, numeric, take


def is_splitter(folds: Any) -> bool:
    return hasattr(folds, "split") and not isinstance(folds, str)


def _shuffles(folds: Any) -> bool:
    """Whether it is a splitter that draws its splits at random."""
    is_random = is_splitter(folds) and hasattr(folds, "random_state")
    return is_random and bool(getattr(folds, "shuffle", True))


def needs_seed(folds: Any) -> bool:
    """Whether it is a splitter that would shuffle from NumPy's global state."""
    return _shuffles(folds) and folds.random_state is None


def given_splits(folds: Any, rows: Observations) -> Splits:
    """The splits of the rows that are used, from folds that speak of all the data's rows.

    `folds` is a scikit-learn splitter; a label for each row, or a column's name; or a sequence
    of held-out positions, or of (training, held-out) pairs.
    """
    if is_splitter(folds):
        return _from_splitter(folds, rows)
    if not isinstance(folds, Iterable):
        raise TypeError(f"folds must be labels, positions or a splitter, not {show(folds)}.")
    if isinstance(folds, pd.DataFrame):
        return _from_columns([column for _, column in folds.items()], rows)
    if not isinstance(folds, str | pd.Series):
        folds = list(folds.values() if isinstance(folds, Mapping) else folds)
        if folds and isinstance(folds[0], Iterable) and not isinstance(folds[0], str):
            return _from_sequence(folds, rows)
    return _from_columns([folds], rows)


def indexed_splits(index: list[Any], index_out: list[Any] | None, rows: Observations) -> Splits:
    """As `given_splits`, for the `index` and `index_out` of `train_control`."""
    size = len(rows.table)
    trains = [_positions("index", train, size) for train in index]
    if index_out is None:
        tests = [np.delete(np.arange(size), train) for train in trains]
    else:
        tests = [_positions("index_out", test, size) for test in index_out]
    return _on_used_rows("index", trains, tests, rows, "given splits")


def _from_sequence(splits: list[Any], rows: Observations) -> Splits:
    size, first = len(rows.table), splits[0]
    paired = len(first) == 2 and np.ndim(next(iter(first))) == 1
    tests = [_positions("folds", split[1] if paired else split, size) for split in splits]
    trains = [_positions("folds", split[0], size) for split in splits] if paired else None
    return _on_used_rows("folds", trains, tests, rows, "given splits")


def _from_splitter(splitter: Any, rows: Observations) -> Splits:
    name, size = type(splitter).__name__, len(rows.table)
    places = rows.positions[rows.distinct]
    # A PredefinedSplit ignores the rows that it is handed, and has a label for each of its own.
    if hasattr(splitter, "test_fold"):
        if (labelled := len(splitter.test_fold)) not in (len(rows), size):
            raise ValueError(
                f"{name} has {plural(labelled, 'label')}, but there are {size:,} rows."
            )
        places = rows.positions if labelled == len(rows) else np.arange(size)
    pairs, advice = _pairs(splitter, rows), _after_dropping(size - len(places))
    trains, tests = (
        [places[_positions(name, pair[side], len(places), advice)] for pair in pairs]
        for side in (0, 1)
    )
    splits = _on_used_rows(name, trains, tests, rows, name)
    if rows.given_groups is not None:
        _refuse_split_groups(name, splits, rows.given_groups)
    return replace(splits, is_shuffled=_shuffles(splitter))


def _pairs(splitter: Any, rows: Observations) -> list[Any]:
    """A splitter's training and held-out positions among the distinct rows."""
    value = rows.y if rows.strata is None else rows.strata
    y = (value.codes if isinstance(value, Factor) else numeric(value))[rows.distinct]
    x = np.empty((len(y), 1))
    if rows.given_groups is None or rows.groups is None:
        return list(splitter.split(x, y))
    with warnings.catch_warnings():
        # What it does with the groups is checked afterwards.
        warnings.filterwarnings("ignore", "The groups parameter is ignored")
        return list(splitter.split(x, y, rows.groups.codes[rows.distinct]))


def _refuse_split_groups(name: str, splits: Splits, groups: Factor) -> None:
    for split in range(len(splits)):
        held = groups.codes[splits.test_rows(split)]
        if (shared := np.isin(held, groups.codes[splits.train_rows(split)])).any():
            raise ValueError(
                f"{name} puts the group {groups.labels[held[shared.argmax()]]!r} on both sides "
                f"of split {split}. With groups=, use a splitter that keeps each group whole, "
                "such as GroupKFold."
            )


def _after_dropping(dropped: int) -> str:
    if not dropped:
        return ""
    return (
        f" A splitter gets the rows that remain after {plural(dropped, 'row')} with a missing "
        "value, a weight of 0 or an earlier copy are dropped. For positions in the data, pass "
        "its splits as a list."
    )


def _from_columns(columns: list[Any], rows: Observations) -> Splits:
    return Splits.from_labels(rows, [_labels(column, rows) for column in columns], "given folds")


def _labels(column: Any, rows: Observations) -> Array:
    """Each row's fold, from 0. A copy goes where its first copy goes."""
    table, used = rows.table, rows.positions
    # The folds of an earlier result cover only the rows that it kept.
    kept_only = isinstance(column, pd.Series) and len(column) == len(used) < len(table)
    found = (
        table.take(used).groups("folds", column)
        if kept_only
        else table.groups("folds", column, used)
    )
    if rows.originals is not None:
        found = take(found, rows.originals).used()
    if len(found.levels) < 2:
        raise ValueError(f"folds must have two labels or more, not only {found.labels[0]!r}.")
    # As in scikit-learn's PredefinedSplit, -1 is never held out.
    return found.codes - (found.levels[0] == -1)


def _positions(argument: str, given: Any, size: int, advice: str = "") -> Array:
    found = np.asarray(given)
    if found.dtype.kind == "b" and found.shape == (size,):
        return np.flatnonzero(found)
    start = f"{argument} must hold positions from 0 to {size - 1}"
    if found.dtype.kind not in "iu" or found.ndim != 1:
        raise ValueError(f"{start}, not {show(found.tolist())}.")
    if len(outside := found[(found < 0) | (found >= size)]):
        raise ValueError(f"{start}, not {show(outside[0])}.{advice}")
    return found


def _on_used_rows(
    argument: str, trains: list[Array] | None, tests: list[Array], rows: Observations, label: str
) -> Splits:
    """Splits from positions in the data, less those that hold out only dropped rows.

    A copy goes where its first copy goes.
    """
    if not tests:
        raise ValueError(f"{argument} has no splits.")
    for split, test in enumerate(tests):
        if not len(test):
            raise ValueError(f"Split {split} needs both training rows and held-out rows.")
        if trains and np.isin(test, trains[split]).any():
            raise ValueError(f"Split {split} of {argument} trains on a row that it also holds out.")
    place = np.full(len(rows.table), -1)
    place[rows.positions] = np.arange(len(rows))

    def placed(positions: Array) -> Array:
        found = place[positions]
        found = found[found >= 0]
        if rows.originals is None:
            return found
        counts = np.bincount(found, minlength=len(rows))
        return np.repeat(np.arange(len(rows)), counts[rows.originals])

    held = list(map(placed, tests))
    if not any(map(len, held)):
        raise ValueError(
            f"{argument} holds out only rows that are dropped for a missing value or a weight "
            "of 0, or that are copies of its training rows."
        )
    return Splits.from_positions(rows, held, trains and list(map(placed, trains)), label)
