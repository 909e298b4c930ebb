"""Twins of the operations that pick rows and columns, or set them."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from pyboot.blockwise.selection import Drawn, Selection, gathered
from pyboot.blockwise.tracing.operands import (
    aligned,
    as_array,
    as_operand,
    as_rows,
    by_row,
    column_named,
    columns,
    dense,
    error_of,
    fixed_rows,
    for_each_replicate,
    is_pandas,
    labels_of,
    lengths_of,
    ndim,
    positions_of,
    renumbered,
    require_same_labels,
    rows_selection,
    selection_of,
    unlabelled,
    with_labels,
)
from pyboot.blockwise.tracing.rounding import agreed_value
from pyboot.blockwise.tracing.standins import Callback, item_of, performed
from pyboot.blockwise.tracing.trace import (
    LabelHistory,
    Operation,
    Traced,
    real_of,
    require,
    varying_in,
)
from pyboot.blockwise.tracing.vocabulary import functions, kind_of, methods
from pyboot.blockwise.twins.elementwise import by_cell
from pyboot.blockwise.twins.shapes import (
    is_text,
    moved,
    moved_by_label,
    moved_by_position,
    side_by_side,
    within_rows,
)
from pyboot.blockwise.values import Frame, Numbers, Rows
from pyboot.checks import Array

_ALL = slice(None)


def _is_all(key: Any) -> bool:
    return isinstance(key, slice) and key == _ALL


def _is_mask(key: Any) -> bool:
    return isinstance(key, Traced) and ndim(key) == 1 and key.real.dtype.kind == "b"


def _subscript(indexer: str, call: Operation, x: Any, key: Any) -> Any:
    """`x[key]`, or with an `indexer` such as "iloc", `x.iloc[key]`."""
    real = real_of(x)
    if isinstance(real, pd.DataFrame) and not indexer and not _is_mask(key):
        is_of_rows = isinstance(key, slice) or np.asarray(real_of(key)).dtype == bool
        if not is_of_rows:
            return _pick_columns(call, x)
    first, *rest = key if isinstance(key, tuple) else (key,)
    is_lookup = not varying_in(key) and not isinstance(first, slice) and not is_pandas(first)
    if is_lookup and labels_of(x) is not None and not _is_by_position(indexer, x, first):
        return moved_by_label(call, x, key)
    if not varying_in(key) and selection_of(x) is None and not isinstance(x.value, Frame):
        return _subscript_numbers(indexer, call, x, key)
    if _is_all(first):
        return _pick_columns(call, x)
    require(not varying_in(rest))
    require(is_pandas(real) or all(isinstance(k, int | slice) for k in rest))
    is_one_row = ndim(first) == 0 and not isinstance(first, slice)
    if is_one_row and not isinstance(first, Traced):
        return _fixed_row(indexer, call, x, first)
    if rest:
        x = _indexed(call, x, indexer.replace("at", "loc"), (_ALL, *rest))
    return (_varying_row if is_one_row else _pick_rows)(indexer, call, x, first)


def _indexed(call: Operation, x: Any, indexer: str, key: Any) -> Any:
    """Another subscript, as a step within this one."""
    name = f"{kind_of(real_of(x))}.{indexer or '__getitem__'}"
    return performed(call, name, partial(item_of, indexer), x, key)


def _subscript_numbers(indexer: str, call: Operation, x: Traced, key: Any) -> Any:
    keys = key if isinstance(key, tuple) else (key,)
    if not is_pandas(x.real) and all(k is None or isinstance(k, int | slice) for k in keys):
        return Numbers(x.value.cells[(_ALL, *keys)], x.value.error)
    if _is_all(keys[0]):
        return within_rows(call, x)
    return (moved_by_position if _is_by_position(indexer, x, keys[0]) else moved)(call)


def _is_by_position(indexer: str, x: Any, key: Any) -> bool:
    if indexer in ("iloc", "iat") or not is_pandas(real_of(x)):
        return True
    if isinstance(key, slice):
        return not indexer and all(isinstance(end, int | None) for end in (key.start, key.stop))
    if isinstance(key, int) and (labels := labels_of(x)):
        return labels.step == "renumbered" and key >= 0
    return isinstance(key, np.ndarray) and key.dtype == bool


def _pick_columns(call: Operation, x: Traced, *_: Any, **__: Any) -> Any:
    """A choice among the columns, which the real result shows by their names."""
    require(call.varying == [x])
    if not isinstance(x.real, pd.DataFrame) or fixed_rows(x):
        return within_rows(call, x)
    if isinstance(call.result, pd.Series):
        return column_named(x, call.result.name)
    if not isinstance(x.value, Frame):
        return within_rows(call, x)
    names, rows = call.result.columns, x.value.rows
    is_changed = names.isin(list(x.value.columns)).any()
    return x if is_changed else with_labels(replace(rows, data=rows.data[names]), x.labels)


def _fixed_row(indexer: str, call: Operation, x: Traced, place: Any) -> Any:
    is_by_position = _is_by_position(indexer, x, place)
    if is_by_position and is_text(x):
        call.agree(positions_of(call, x.value.selection)[:, place])
        return call.result
    return (moved_by_position if is_by_position else moved)(call)


def _varying_row(indexer: str, call: Operation, x: Any, place: Traced) -> Any:
    if not _counts_from_zero(indexer, x) or np.asarray(real_of(x)).dtype.kind not in "biuf":
        key = agreed_value(call, place)
        return _indexed(call, x, indexer, key) if isinstance(x, Traced) else call.result
    cells, places = dense(call, x), _checked_places(call, dense(call, place), len(real_of(x)))
    require(not is_pandas(call.result), "a row whose label varies")
    return Numbers(gathered(cells, places[:, None])[:, 0], error_of(x))


def _counts_from_zero(indexer: str, x: Any) -> bool:
    """Whether whole numbers in the key are positions, or labels that equal them."""
    real = real_of(x)
    if indexer in ("iloc", "iat") or not is_pandas(real):
        return True
    return labels_of(x) is None and real.index.equals(pd.RangeIndex(len(real)))


def _checked_places(call: Operation, places: Array, size: int) -> Array:
    require(places.dtype.kind in "iu")
    outside = (places < 0) | (places >= size)
    call.doubt(outside)
    return for_each_replicate(call, np.where(outside, 0, places))


def _pick_rows(indexer: str, call: Operation, x: Any, key: Any) -> Any:
    if _is_mask(key):
        if is_pandas(key.real) and is_pandas(real_of(x)):
            require_same_labels(x, key)
        return masked(call, x, key)
    if not isinstance(x, Traced) and (rows := fixed_rows(key)):
        data = _indexed(call, x, indexer, rows.data)
        require(len(data) == rows.selection.n, "repeated labels")
        labels = LabelHistory("drawn", data.index, rows.selection) if is_pandas(data) else None
        return with_labels(Rows(rows.selection, unlabelled(data)), labels)
    size = len(real_of(x))
    if isinstance(key, Traced):
        require(ndim(key) == 1 and _counts_from_zero(indexer, x))
        if (marks := _marks_of(key, size)) is not None:
            return masked(call, x, Traced(np.isin(np.arange(size), key.real), Numbers(marks)))
        return taken(call, x, _checked_places(call, dense(call, key), size))
    if is_pandas(key) and is_pandas(x.real):
        require_same_labels(x, key)
    require(is_pandas(key) or _is_by_position(indexer, x, key), "rows picked by label")
    return taken(call, x, np.arange(size)[key if isinstance(key, slice) else as_array(key)][None])


def _marks_of(places: Traced, size: int) -> Array | None:
    """The mask that picks the same rows, if the places come from `np.nonzero`."""
    rows = fixed_rows(places)
    if (
        rows
        and rows.selection.resamples.are_in_place
        and np.array_equal(rows.data, np.arange(size))
    ):
        return rows.selection.keep
    return None


def _reselected(call: Operation, x: Any, choose: Callable[[Selection], Selection]) -> Rows | Frame:
    """`x` with other rows. A column that was set since may have a selection of its own."""
    chosen = cache(choose)

    def changed(value: Rows | Numbers) -> Rows:
        if isinstance(value, Numbers):
            value = Rows(Selection.in_place(call.size, value.cells.shape[1]), value)
        return Rows(chosen(value.selection), value.data)

    def later(make: Callable[[], Rows | Numbers]) -> Callable[[], Rows]:
        return cache(lambda: changed(make()))

    whole = as_rows(call, x)
    if isinstance(whole, Rows):
        return changed(whole)
    return Frame(changed(whole.rows), {name: later(make) for name, make in whole.columns.items()})


def taken(call: Operation, x: Any, places: Array) -> Any:
    """The rows of `x` at some places among them: one row of places, or one for each replicate."""

    def choose(selection: Selection) -> Selection:
        positions = np.take_along_axis(positions_of(call, selection), places, 1)
        return Selection(Drawn(positions, selection.n))

    keeps_labels = labels_of(x) is None and len(places) == 1
    labels = None if keeps_labels else LabelHistory("taken", _history(x), places.tobytes())
    return with_labels(_reselected(call, x, choose), labels)


def masked(call: Operation, x: Any, mask: Traced) -> Any:
    """The rows of `x` that a mask marks."""
    own = selection_of(mask)

    def choose(selection: Selection) -> Selection:
        if own is not None and own.is_same(selection):
            return selection.where(_squeezed(by_row(call, mask)))
        marks = dense(call, mask)
        if selection.is_whole:
            return selection.where(_squeezed(marks))
        pairs = zip(positions_of(call, selection), for_each_replicate(call, marks), strict=True)
        return Selection(Drawn([row[kept] for row, kept in pairs], selection.n))

    found = _reselected(call, x, choose)
    selection = (found.rows if isinstance(found, Frame) else found).selection
    return with_labels(found, LabelHistory("masked", _history(x), selection))


def _squeezed(marks: Array) -> Array:
    return marks[0] if len(marks) == 1 else marks


def _history(x: Any) -> LabelHistory:
    """The history of any labels. Fixed ones on rows that stand in place serve as their keys."""
    index = real_of(x).index if is_pandas(real_of(x)) else None
    selection = rows_selection(x)
    is_in_place = selection is None or selection.resamples.are_in_place
    return labels_of(x) or LabelHistory("keyed" if is_in_place else "fixed", index)


def _take(call: Operation, x: Any, indices: Any, axis: Any = None) -> Any:
    is_default = axis is None and (ndim(x) == 1 or is_pandas(real_of(x)))
    require(axis == 0 or is_default)
    return _subscript("iloc" if is_pandas(real_of(x)) else "", call, x, indices)


def _head(call: Operation, x: Traced, n: int = 5) -> Any:
    return _pick_rows("iloc", call, x, slice(n))


def _tail(call: Operation, x: Traced, n: int = 5) -> Any:
    require(n)
    return _pick_rows("iloc", call, x, slice(-n, None))


def _drop(call: Operation, x: Traced, labels: Any = None, axis: Any = 0, **keywords: Any) -> Any:
    is_of_columns = axis in (1, "columns") or ("columns" in keywords and "index" not in keywords)
    return _pick_columns(call, x) if is_of_columns else moved(call)


def _filter(
    call: Operation, x: Traced, items: Any = None, like: Any = None, regex: Any = None
) -> Any:
    return _pick_columns(call, x)


def _get(call: Operation, x: Traced, *_: Any) -> Any:
    is_of_columns = ndim(x) == 2 and is_pandas(call.result)
    return _pick_columns(call, x) if is_of_columns else moved_by_label(call, *call.args)


def _dropna(call: Operation, x: Traced, subset: Any = None, ignore_index: bool = False) -> Any:
    names = None if subset is None else np.atleast_1d(subset).tolist()
    parts = columns(x if names is None else _indexed(call, x, "", names))
    known = [performed(call, "pandas.notna", pd.notna, part) for part in parts]
    inputs = aligned(call, *known)
    complete = inputs.value(np.logical_and.reduce(np.broadcast_arrays(*inputs.arrays)))
    if np.all(inputs.arrays) and not ignore_index:
        return x
    found = masked(call, x, as_operand(complete, known[0].real))
    return with_labels(found.value, renumbered(found.labels.rows)) if ignore_index else found


def _set(indexer: str, call: Operation, x: Any, key: Any, value: Any) -> Any:
    """A copy of `x` in which `key` has a new value."""
    real = real_of(x)
    if isinstance(real, pd.DataFrame) and not indexer and np.isscalar(key):
        return _with_column(call, x, key, value)
    if isinstance(real, pd.DataFrame) and indexer == "loc" and isinstance(key, tuple):
        rows, name = key
        require(_is_mask(rows) and ndim(value) == 0 and name in real.columns)
        old = _indexed(call, x, "", name)
        new = performed(call, "Series.mask", pd.Series.mask, old, rows, value)
        return _with_column(call, x, name, new)
    if _is_mask(key) and ndim(value) == 0 and ndim(x) == 1:
        require(as_array(real).dtype == as_array(call.result).dtype == float)
        return by_cell(call, np.where, key, value, x)
    require(not varying_in(key) and as_array(call.result).dtype == float)
    return moved(replace(call, args=(x, key, value)))


def _with_column(call: Operation, x: Any, name: Any, value: Any) -> Any:
    if is_pandas(real_of(value)):
        require_same_labels(x, value)
    frame = _as_frame(call, x)
    rows, changed = frame.rows, {k: made for k, made in frame.columns.items() if k != name}
    own = fixed_rows(value)
    if np.isscalar(value) or (own and own.selection.is_same(rows.selection)):
        data = rows.data.copy(deep=False)
        data[name] = value if own is None else own.data
        rows = replace(rows, data=data)
    else:
        new = _as_column(call, rows.selection, value)
        changed[name] = lambda: new
    return with_labels(Frame(rows, changed) if changed else rows, labels_of(x))


def _as_frame(call: Operation, x: Any) -> Frame:
    value = as_rows(call, x)
    if isinstance(value, Frame):
        return value
    if value.is_fixed:
        return Frame(value)
    no_columns = Rows(value.selection, pd.DataFrame(index=pd.RangeIndex(value.selection.n)))
    return Frame.of(no_columns, {part.real.name: part.value for part in columns(x)})


def _as_column(call: Operation, selection: Selection, value: Any) -> Any:
    if ndim(value) == 0:
        cells = np.broadcast_to(dense(call, value)[:, None], (call.size, selection.n))
        return Rows(selection, Numbers(cells, error_of(value)))
    require(ndim(value) == 1)
    call.doubt(selection.lengths != lengths_of(call, value))
    return value.value if isinstance(value, Traced) else as_rows(call, pd.Series(value))


def _assign(call: Operation, x: Any, /, **new: Any) -> Any:
    for name, value in new.items():
        value = value(x) if isinstance(value, Callback) else value
        real = real_of(x).assign(**{name: real_of(value)})
        x = as_operand(_with_column(call, x, name, value), real) if varying_in((x, value)) else real
    return x


def _joined(call: Operation, joiner: Any, parts: Any) -> Any:
    """NumPy's `r_` and `c_`."""
    parts = parts if isinstance(parts, tuple) else (parts,)
    are_columns = joiner is np.c_ and all(ndim(part) in (1, 2) for part in parts)
    return side_by_side(call, parts) if are_columns else moved_by_position(call)


methods(
    "ndarray Series DataFrame Index ExtensionArray list", "__getitem__", partial(_subscript, "")
)
methods("ndarray Series DataFrame", "__setitem__", partial(_set, ""))
for _indexer in ("loc", "iloc", "at", "iat"):
    methods("Series DataFrame", _indexer, partial(_subscript, _indexer))
    methods("Series DataFrame", f"{_indexer}=", partial(_set, _indexer))
functions("numpy", "take", _take)
methods("ndarray Series DataFrame", "take", _take)
methods("Series DataFrame", "head", _head)
methods("Series DataFrame", "tail", _tail)
methods("Series DataFrame", "drop", _drop)
methods("Series DataFrame", "get", _get)
methods("Series DataFrame", "dropna", _dropna)
methods("DataFrame", "select_dtypes", _pick_columns)
methods("DataFrame", "filter", _filter)
methods("DataFrame", "assign", _assign)
functions("numpy", "r_ c_")
methods("RClass CClass", "__getitem__", _joined)
