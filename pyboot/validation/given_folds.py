"""The caller's own folds, in any of their usual forms, as a plan."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array, show
from pyboot.formula.groups import groups_of
from pyboot.validation.plans import Plan, from_labels, from_splits


def is_splitter(folds: Any) -> bool:
    return hasattr(folds, "split") and not isinstance(folds, str)


def given_plan(folds: Any, data: pd.DataFrame, rows: Array, y: Any, groups: Array | None) -> Plan:
    """A plan on `rows`, the positions of the complete rows of `data`.

    `folds` is a scikit-learn splitter, which gets `y` and `groups`; a label for each row, or a
    column's name; or a sequence of held-out positions, or of (training, held-out) pairs.
    """
    if is_splitter(folds):
        pairs = folds.split(np.empty((len(rows), 1)), y, *([] if groups is None else [groups]))
        return _from_pairs(list(pairs), np.arange(len(rows)), len(rows), type(folds).__name__)
    if not isinstance(folds, Iterable):
        raise TypeError(f"folds must be labels, positions or a splitter, not {show(folds)}.")
    if isinstance(folds, pd.DataFrame):
        return _from_columns([column for _, column in folds.items()], data, rows)
    if not isinstance(folds, str | pd.Series):
        folds = list(folds.values() if isinstance(folds, Mapping) else folds)
        if folds and isinstance(folds[0], Iterable) and not isinstance(folds[0], str):
            return _from_pairs(folds, rows, len(data), "given splits")
    return _from_columns([folds], data, rows)


def _from_columns(columns: list[Any], data: pd.DataFrame, rows: Array) -> Plan:
    labels = []
    for column in columns:
        # The folds of an earlier result cover only the rows that it kept.
        kept_only = isinstance(column, pd.Series) and len(column) == len(rows) < len(data)
        found = groups_of("folds", column, *((data.iloc[rows],) if kept_only else (data, rows)))
        if len(found.levels) < 2:
            raise ValueError(f"folds must have two labels or more, not only {found.labels[0]!r}.")
        # As in scikit-learn's PredefinedSplit, -1 is never held out.
        labels.append(found.codes - (found.levels[0] == -1))
    return from_labels(labels, "given folds")


def _from_pairs(splits: list[Any], rows: Array, size: int, label: str) -> Plan:
    place = np.full(size, -1)
    place[rows] = np.arange(len(rows))

    def positions(given: Any) -> Array:
        found = np.asarray(given)
        if found.dtype.kind == "b" and found.shape == (size,):
            found = np.flatnonzero(found)
        if found.dtype.kind not in "iu" or found.ndim != 1 or ((found < 0) | (found >= size)).any():
            raise ValueError(
                f"folds must hold positions from 0 to {size - 1}, not {show(list(given))}."
            )
        return place[found][place[found] >= 0]

    paired = bool(splits) and len(splits[0]) == 2 and np.ndim(next(iter(splits[0]))) == 1
    tests = [positions(split[1] if paired else split) for split in splits]
    trains = [positions(split[0]) for split in splits] if paired else None
    for split, (train, test) in enumerate(zip(trains or [], tests, strict=False)):
        if np.isin(test, train).any():
            raise ValueError(f"Split {split} of folds trains on a row that it also holds out.")
    return from_splits(len(rows), tests, trains, label)
