"""Twins of the operations to which the order of the rows matters: sorts, ranks and running sums."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pyboot.blockwise.tracing.operands import (
    Keys,
    by_label,
    by_row,
    column,
    dense,
    error_of,
    is_pandas,
    labels_of,
    ndim,
    rows_of,
    spread,
    with_labels,
)
from pyboot.blockwise.tracing.trace import Operation, Traced, real_of, require
from pyboot.blockwise.tracing.vocabulary import functions, methods
from pyboot.blockwise.twins.cells import after_cancelling
from pyboot.blockwise.twins.picking import taken
from pyboot.blockwise.twins.shapes import is_text
from pyboot.blockwise.twins.summaries import doubt_near_ties, ranked
from pyboot.blockwise.values import Numbers
from pyboot.checks import Array


def _axis(x: Any, axis: int | None) -> int:
    """The axis of a block's cells. NumPy's None flattens, which a vector does not notice."""
    require(axis is not None or ndim(x) == 1)
    return -1 if axis is None else axis + (axis >= 0)


def _sort(call: Operation, a: Any, axis: int | None = -1, kind: Any = None) -> Numbers:
    return Numbers(np.sort(dense(call, a), axis=_axis(a, axis)), error_of(a))


def _running(function: Any, call: Operation, a: Any, axis: int | None = None) -> Any:
    """They add in the same order as a plain call. pandas would skip a gap, and NumPy may warn."""
    axis = (axis or 0) if is_pandas(real_of(a)) else axis
    cells = function(dense(call, a), axis=_axis(a, axis))
    call.doubt(spread(call, ~np.isfinite(cells)))
    return with_labels(Numbers(cells, error_of(a)), labels_of(a))


def _differences(call: Operation, a: Any, n: int = 1, axis: int = -1) -> Numbers:
    differences = np.diff(cells := dense(call, a), n, axis=_axis(a, axis))
    call.doubt(spread(call, np.isinf(cells)))
    return Numbers(differences, after_cancelling(call, [cells], differences, error_of(a)))


def _in_series(call: Operation, x: Traced, *_: Any, **__: Any) -> Any:
    """pandas' own method, on a frame with a column for each replicate of each column."""
    require(call.varying == [x] and not call.keywords.keys() & {"axis", "freq"})
    return _down_columns(call, x, lambda frame: call.again(lambda _: frame))


def _down_columns(call: Operation, x: Traced, compute: Callable[[pd.DataFrame], Any]) -> Any:
    cells = np.moveaxis(spread(call, dense(call, x)), 1, 0)
    found = compute(pd.DataFrame(cells.reshape(len(cells), -1), copy=False)).to_numpy()
    error = after_cancelling(call, [cells], found, error_of(x))
    return with_labels(Numbers(np.moveaxis(found.reshape(cells.shape), 0, 1), error), x.labels)


@dataclass(frozen=True)
class _Moving:
    """The value of `rolling` or `expanding`: the call that made it."""

    made_by: Operation


def _windows(call: Operation, x: Traced, *sizes: int, **settings: int) -> _Moving:
    """A window that is a span of time would need the labels."""
    require(all(isinstance(each, int) for each in (*sizes, *settings.values())))
    require("axis" not in settings and "step" not in settings)
    return _Moving(call)


def _of_windows(call: Operation, windows: Traced, **settings: Any) -> Any:
    made_by = windows.value.made_by
    return _down_columns(
        call,
        made_by.args[0],
        lambda frame: call.function(made_by.again(lambda _: frame), **settings),
    )


def _order(call: Operation, x: Any, kind: Any, ascending: bool = True) -> Array:
    """The same sort as a plain call makes, so that even an unstable one breaks ties alike."""
    require(ndim(x) == 1 and isinstance(real_of(x).dtype, np.dtype), "these values")
    cells = spread(call, dense(call, x))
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
    keys = [x if name is None else column(x, x.real.columns.get_loc(name)) for name in names]
    if len(keys) == 1:
        order = _order(call, keys[0], kind, ascending)
    else:
        require(ascending and not np.any(error_of(keys)))
        order = np.lexsort([spread(call, dense(call, key)) for key in keys[::-1]])
    found = _in_order(call, x, order)
    return found.value if ignore_index else found


def _extremes(ascending: bool, call: Operation, x: Traced, n: int = 5, columns: Any = None) -> Any:
    key = x if columns is None else column(x, x.real.columns.get_loc(columns))
    require(0 < n < len(x.real))
    return _in_order(call, x, _order(call, key, "stable", ascending)[:, :n])


def _in_order(call: Operation, x: Traced, order: Array) -> Any:
    """Rows that are put in order keep the keys that they have, such as the names of groups."""
    found = taken(call, x, order)
    if x.labels is None and isinstance(x.value, Numbers):
        return with_labels(found.value, ("keyed", Keys(x.real.index), found.value.selection))
    return found


def _sorted(call: Operation, x: Any, reverse: bool = False) -> Any:
    """Python's `sorted`. Its list is held as one value, and not as a stand-in for each item."""
    if is_text(x):
        call.agree(x.value.selection.counts)
        return call.result
    require(ndim(x) == 1)
    cells = spread(call, np.sort(dense(call, x), axis=1))
    call.doubt(np.isnan(cells[:, -1]))
    return Numbers(cells[:, ::-1] if reverse else cells, error_of(x))


def _rank(call: Operation, x: Traced, method: str = "average", **settings: Any) -> Any:
    if settings or ndim(x) > 1 or method not in ("average", "min", "max"):
        require(not np.any(error_of(x)), "computed values")
        return _in_series(call, x)
    return with_labels(ranked(call, x, skipna=True, method=method)[0].value, x.labels)


def _place_of(function: Any, call: Operation, a: Any) -> Numbers:
    cells = spread(call, dense(call, a))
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
methods("Series DataFrame", "shift diff pct_change ffill bfill", _in_series)
methods("Series DataFrame", "rolling expanding", _windows)
methods("Rolling Expanding", "sum mean median min max var std count", _of_windows)
functions("numpy", "argsort", _argsort)
methods("ndarray Series", "argsort", _argsort)
methods("Series DataFrame", "sort_values", _sort_values)
methods("Series DataFrame", "nsmallest", partial(_extremes, True))
methods("Series DataFrame", "nlargest", partial(_extremes, False))
functions("builtins", "sorted", _sorted)
methods("Series", "idxmin", partial(_label_of, np.argmin))
methods("Series", "idxmax", partial(_label_of, np.argmax))
methods("Series DataFrame", "rank", _rank)
for _name in ("argmin", "argmax"):
    functions("numpy", _name, partial(_place_of, getattr(np, _name)))
    methods("ndarray Series", _name, partial(_place_of, getattr(np, _name)))
