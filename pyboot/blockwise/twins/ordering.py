"""Twins of the operations to which the order of the rows matters: sorts, ranks and running sums."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pyboot.blockwise.tracing.operands import (
    block_axis,
    by_label,
    by_row,
    column_named,
    dense,
    dense_for_each,
    error_of,
    for_each_replicate,
    is_pandas,
    labels_of,
    ndim,
    rows_of,
    selection_of,
    with_labels,
)
from pyboot.blockwise.tracing.rounding import after_cancelling, doubt_near_ties, is_exact
from pyboot.blockwise.tracing.trace import LabelHistory, Operation, Traced, real_of, require
from pyboot.blockwise.tracing.vocabulary import functions, methods
from pyboot.blockwise.twins.picking import taken
from pyboot.blockwise.twins.shapes import is_text
from pyboot.blockwise.twins.summaries import sample_of
from pyboot.blockwise.values import Numbers, Rows
from pyboot.checks import Array


def _axis(x: Any, axis: int | None) -> int:
    """The axis of a block's cells. NumPy's None flattens, which a vector does not notice."""
    require(axis is not None or ndim(x) == 1)
    return -1 if axis is None else block_axis(axis)


def _sort(call: Operation, a: Any, axis: int | None = -1, kind: Any = None) -> Numbers:
    return Numbers(np.sort(dense(call, a), axis=_axis(a, axis)), error_of(a))


def _running(function: Any, call: Operation, a: Any, axis: int | None = None) -> Any:
    """`cumsum` and the like. At a missing value pandas would skip, and NumPy may warn."""
    axis = (axis or 0) if is_pandas(real_of(a)) else axis
    cells = function(dense(call, a), axis=_axis(a, axis))
    call.doubt(~np.isfinite(cells))
    return with_labels(Numbers(cells, error_of(a)), labels_of(a))


def _differences(call: Operation, a: Any, n: int = 1, axis: int = -1) -> Numbers:
    differences = np.diff(cells := dense(call, a), n, axis=_axis(a, axis))
    call.doubt(np.isinf(cells))
    return Numbers(differences, after_cancelling(call, [cells], differences, error_of(a)))


def _pandas_on_columns(call: Operation, x: Traced, *_: Any, **__: Any) -> Any:
    """pandas' own method, on a frame with a column for each replicate of each column."""
    require(call.varying == [x] and not call.keywords.keys() & {"axis", "freq"})
    return _down_columns(call, x, lambda frame: call.rerun(lambda _: frame))


def _down_columns(call: Operation, x: Traced, compute: Callable[[pd.DataFrame], Any]) -> Any:
    cells = np.moveaxis(dense_for_each(call, x), 1, 0)
    found = compute(pd.DataFrame(cells.reshape(len(cells), -1), copy=False)).to_numpy()
    error = after_cancelling(call, [cells], found, error_of(x))
    return with_labels(Numbers(np.moveaxis(found.reshape(cells.shape), 0, 1), error), x.labels)


@dataclass(frozen=True)
class _MovingWindows:
    """The value of `rolling` or `expanding`: the call that made it."""

    made_by: Operation


def _windows(call: Operation, x: Traced, *sizes: int, **settings: int) -> _MovingWindows:
    """A window that is a span of time would need the labels."""
    require(all(isinstance(each, int) for each in (*sizes, *settings.values())))
    require("axis" not in settings and "step" not in settings)
    return _MovingWindows(call)


def _of_windows(call: Operation, windows: Traced, **settings: Any) -> Any:
    made_by = windows.value.made_by

    def summarized(frame: pd.DataFrame) -> Any:
        return call.function(made_by.rerun(lambda _: frame), **settings)

    return _down_columns(call, made_by.args[0], summarized)


def _order(call: Operation, x: Any, kind: Any, ascending: bool = True) -> Array:
    """The same sort as a plain call makes, so that even an unstable one breaks ties alike."""
    require(ndim(x) == 1 and isinstance(real_of(x).dtype, np.dtype), "these values")
    cells = dense_for_each(call, x)
    call.doubt(np.isnan(cells))
    _doubt_ties(call, x, cells)
    if ascending:
        return np.argsort(cells, axis=1, kind=kind)
    return cells.shape[1] - 1 - np.argsort(cells[:, ::-1], axis=1, kind=kind)[:, ::-1]


def _doubt_ties(call: Operation, x: Any, cells: Array) -> None:
    """The copies of one row are equal in a plain call too, so each row is looked at once."""
    if np.any(error := error_of(x)):
        doubt_near_ties(call, by_row(call, x) if rows_of(x) else cells, error)


def _argsort(call: Operation, a: Traced, kind: Any = None) -> Any:
    return with_labels(Numbers(_order(call, a, kind)), a.labels)


def _sort_values(
    call: Operation,
    x: Traced,
    by: Any = None,
    *,
    ascending: bool = True,
    kind: Any = None,
    ignore_index: bool = False,
) -> Any:
    require(isinstance(ascending, bool))
    names = by if isinstance(by, list) else [by]
    keys = [x if name is None else column_named(x, name) for name in names]
    if len(keys) == 1:
        order = _order(call, keys[0], kind, ascending)
    else:
        require(ascending and is_exact(keys))
        order = np.lexsort([dense_for_each(call, key) for key in keys[::-1]])
    found = _in_order(call, x, order)
    return found.value if ignore_index else found


def _first_in_order(
    ascending: bool, call: Operation, x: Traced, n: int = 5, columns: Any = None
) -> Any:
    key = x if columns is None else column_named(x, columns)
    require(0 < n < len(x.real))
    return _in_order(call, x, _order(call, key, "stable", ascending)[:, :n])


def _in_order(call: Operation, x: Traced, order: Array) -> Any:
    """Rows that are put in order keep the keys that they have, such as the names of groups."""
    found = taken(call, x, order)
    if x.labels is None and isinstance(x.value, Numbers):
        return with_labels(found.value, LabelHistory("keyed", x.real.index, found.value.selection))
    return found


def _sorted(call: Operation, x: Any, reverse: bool = False) -> Any:
    """Python's `sorted`. Its list is held as one value, and not as a stand-in for each item."""
    if is_text(x):
        call.agree(x.value.selection.counts)
        return call.result
    require(ndim(x) == 1)
    cells = for_each_replicate(call, np.sort(dense(call, x), axis=1))
    call.doubt(np.isnan(cells[:, -1]))
    return Numbers(cells[:, ::-1] if reverse else cells, error_of(x))


def ranks_of(call: Operation, x: Any, method: str, skipna: bool = False) -> Rows | Numbers:
    """The ranks from 1 of a vector's values. With `skipna`, a missing one has none."""
    sample, weights = sample_of(call, x, skipna=skipna)
    values, selection = sample.columns[0], selection_of(x)
    call.reserve(values.shape[-1])
    require(skipna or not np.isnan(values).any(), "missing values")
    doubt_near_ties(call, values, error_of(x))
    below, equal = sample.ranks(weights)
    share = {"average": 0.5, "min": 0.0, "max": 1.0}[method]
    ranks = np.multiply(equal, share, out=equal)
    ranks += below
    ranks += 1 - share
    if skipna and sample.keep is not None:
        ranks = np.where(sample.keep, ranks, np.nan)
    return Rows(selection, Numbers(ranks)) if selection else Numbers(ranks)


def _rank(call: Operation, x: Traced, method: str = "average", **settings: Any) -> Any:
    if settings or ndim(x) > 1 or method not in ("average", "min", "max"):
        require(is_exact(x), "computed values")
        return _pandas_on_columns(call, x)
    return with_labels(ranks_of(call, x, method, skipna=True), x.labels)


def _place_of(function: Any, call: Operation, a: Any) -> Numbers:
    cells = dense_for_each(call, a)
    require(ndim(a) == 1)
    call.doubt(np.isnan(cells))
    _doubt_ties(call, a, cells)
    return Numbers(function(cells, axis=1))


def _label_of(function: Any, call: Operation, x: Traced) -> Any:
    """Among labels that vary, the first of two equal values could be either."""
    keyed = by_label(call, x)
    places, labels = _place_of(function, call, keyed).cells, x.real.index
    if x.labels is not None:
        cells = keyed.value.cells
        call.doubt((cells == np.take_along_axis(cells, places[:, None], 1)).sum(axis=1) > 1)
    if labels.dtype.kind in "if":
        return Numbers(labels.to_numpy()[places])
    call.agree(places)
    return call.result


functions("numpy", "sort", _sort)
methods("ndarray", "sort", _sort)
for _name in ("cumsum", "cumprod"):
    functions("numpy", _name, partial(_running, getattr(np, _name)))
    methods("ndarray Series DataFrame", _name, partial(_running, getattr(np, _name)))
methods("Series DataFrame", "cummax", partial(_running, np.maximum.accumulate))
methods("Series DataFrame", "cummin", partial(_running, np.minimum.accumulate))
functions("numpy", "diff", _differences)
methods("Series DataFrame", "shift diff pct_change ffill bfill", _pandas_on_columns)
methods("Series DataFrame", "rolling expanding", _windows)
methods("Rolling Expanding", "sum mean median min max var std count", _of_windows)
functions("numpy", "argsort", _argsort)
methods("ndarray Series", "argsort", _argsort)
methods("Series DataFrame", "sort_values", _sort_values)
methods("Series DataFrame", "nsmallest", partial(_first_in_order, True))
methods("Series DataFrame", "nlargest", partial(_first_in_order, False))
functions("builtins", "sorted", _sorted)
methods("Series", "idxmin", partial(_label_of, np.argmin))
methods("Series", "idxmax", partial(_label_of, np.argmax))
methods("Series DataFrame", "rank", _rank)
for _name in ("argmin", "argmax"):
    functions("numpy", _name, partial(_place_of, getattr(np, _name)))
    methods("ndarray Series", _name, partial(_place_of, getattr(np, _name)))
