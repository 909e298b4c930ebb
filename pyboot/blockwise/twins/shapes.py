"""Twins of the operations that only move cells about, convert containers, or tell of their shape.

Most need no logic of their own. The real function is run on *codes* that number the cells, and
where each code ends up shows where its cell goes.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pyboot.blockwise.selection import Selection
from pyboot.blockwise.tracing.operands import (
    Aligned,
    aligned,
    as_array,
    by_label,
    by_row,
    columns,
    common_labels,
    dense,
    error_of,
    fixed_rows,
    for_each_replicate,
    has_same_axes,
    is_pandas,
    labels_as_rows,
    labels_of,
    ndim,
    on_all_rows,
    positions_of,
    renumbered,
    rows_of,
    rows_selection,
    selection_of,
    shared_selection,
    with_labels,
)
from pyboot.blockwise.tracing.trace import (
    LabelHistory,
    Operation,
    Record,
    Trace,
    Traced,
    real_of,
    require,
    varying_in,
)
from pyboot.blockwise.tracing.vocabulary import ADAPTERS, functions, methods
from pyboot.blockwise.values import Frame, Numbers, Rows
from pyboot.checks import Array

# Codes count from here. Data that held one would fail the check against the guide.
_FIRST_CODE = 2**50 + 7919


class Codes:
    """Numbers the cells of some arguments, and finds their values again by those numbers."""

    def __init__(self, call: Operation, cells_of: Callable[[Traced], Array]) -> None:
        self.call, self.cells_of = call, cells_of
        self.parts: list[Array] = []

    def __call__(self, x: Traced) -> Any:
        cells, first = self.cells_of(x), _FIRST_CODE + sum(part.shape[1] for part in self.parts)
        self.parts.append(for_each_replicate(self.call, cells).reshape(self.call.size, -1))
        return _with_cells(
            x.real, np.arange(first, first + cells[0].size, 1.0).reshape(cells.shape[1:])
        )

    def cells(self, coded: Any) -> Array:
        """The value that each code stands for. Any other cell is fixed, and stays as it is."""
        require(np.asarray(coded).dtype in (float, object))
        found = np.asarray(coded, dtype=float)
        self.call.reserve(found.size)
        pool = self.parts[0] if len(self.parts) == 1 else np.concatenate(self.parts, axis=1)
        places = found - _FIRST_CODE
        is_code = (places >= 0) & (places < pool.shape[1])
        cells = pool.take(np.where(is_code, places, 0).astype(np.intp), axis=1)
        return cells if is_code.all() else np.where(is_code, cells, found)


def _with_cells(real: Any, cells: Array) -> Any:
    """An object of the same kind and labels as `real`, with other cells."""
    if not is_pandas(real):
        return cells if isinstance(real, np.ndarray) else cells[()]
    index = real.index if len(real) == len(cells) else None
    if isinstance(real, pd.Series):
        return pd.Series(cells, index, name=real.name)
    return pd.DataFrame(cells, index, real.columns)


def moved(call: Operation, *_: Any, **keywords: Any) -> Any:
    """Any rearrangement. pandas may go by labels, so those must be the same in all replicates."""
    require(all(x.labels is None for x in call.varying), "rows whose labels vary")
    return moved_by_position(call, **keywords)


def moved_by_label(call: Operation, x: Any, *args: Any, **keywords: Any) -> Any:
    """A rearrangement whose result does not depend on the order of the rows."""
    return moved(replace(call, args=(by_label(call, x), *args)), **keywords)


def moved_by_position(call: Operation, *_: Any, **keywords: Any) -> Any:
    require(keywords.get("dtype") in (None, float, np.float64), "a dtype")
    codes, error = Codes(call, lambda x: dense(call, x)), error_of(call.args, call.keywords)
    labels = LabelHistory("unknown") if any(x.labels for x in call.varying) else None

    def decoded(coded: Any, real: Any) -> Any:
        if type(coded) in (list, tuple):
            return type(coded)(map(decoded, coded, real))
        if type(coded) is dict:
            return {key: decoded(coded[key], real[key]) for key in coded}
        if isinstance(coded, str | int):
            return real
        if is_pandas(real):
            require(has_same_axes(coded, real), "labels that are computed")
        return with_labels(Numbers(codes.cells(coded), error), labels)

    return decoded(call.rerun(codes), call.result)


def within_rows(call: Operation, x: Traced, *_: Any, **__: Any) -> Any:
    """A rearrangement that leaves each row where it is, such as a choice of columns."""
    selection = selection_of(x)
    if selection is None:
        found = moved_by_position(call)
        return with_labels(getattr(found, "value", found), x.labels)
    require(call.varying == [x])
    if fixed_rows(x):
        return with_labels(on_all_rows(call), x.labels)
    codes = Codes(call, lambda x: by_row(call, x))
    cells = codes.cells(call.rerun(codes)).astype(as_array(call.result).dtype, copy=False)
    return with_labels(Rows(selection, Numbers(cells, error_of(x))), x.labels)


def _as_array(call: Operation, x: Any, dtype: Any = None, copy: Any = None) -> Any:
    if not isinstance(x, Traced):
        return moved_by_position(call, dtype=dtype)
    if fixed_rows(x):
        return on_all_rows(call)
    inputs, kind = aligned(call, x), call.result.dtype
    require(np.can_cast(inputs.arrays[0].dtype, kind))
    require(as_array(call.result).shape == np.shape(x.real))
    return inputs.value(inputs.arrays[0].astype(kind, copy=False))


def _reshape(call: Operation, x: Traced, *shape: Any, **named: Any) -> Any:
    """Making a column of a vector, or a vector of a column, keeps its rows."""
    before, after = np.shape(x.real), np.shape(call.result)
    is_one_column = before[:1] == after[:1] == (np.size(x.real),)
    if (selection := selection_of(x)) and is_one_column and not is_pandas(call.result):
        if call.name.endswith("reshape") and call.varying == [x]:
            sizes = np.hstack([*shape, named.get("shape", 1)])
            if sizes[0] != -1:  # a stated number of rows suits only the guide's length
                call.agree(selection.lengths)
        inputs = aligned(call, x)
        cells = inputs.arrays[0].reshape(*inputs.arrays[0].shape[:2], *after[1:])
        return _as_value(inputs, cells)
    return moved_by_position(call)


def _as_value(inputs: Aligned, cells: Array) -> Rows | Numbers:
    """Cells that are the same in every replicate are plain data."""
    if inputs.selection and len(cells) == 1:
        return Rows(inputs.selection, cells[0])
    return inputs.value(cells)


def side_by_side(call: Operation, parts: Any) -> Rows | Numbers:
    """Columns joined into a matrix. A fixed one that is constant goes with any rows."""
    each = [_number_if_constant(column) for part in parts for column in columns(part)]
    inputs = aligned(call, *each)
    call.reserve(max(array[0].size for array in inputs.arrays) * len(each))
    cells = np.stack(np.broadcast_arrays(*inputs.arrays), axis=-1)
    return _as_value(inputs, cells)


def _number_if_constant(column: Any) -> Any:
    if isinstance(column, Traced):
        return column
    values = as_array(column)
    return values[0] if (values == values[0]).all() else column


def _concat(call: Operation, objs: Any, axis: Any = 0, **keywords: Any) -> Any:
    if axis in (0, "index"):
        return moved_by_position(call)
    if isinstance(objs, dict) or not shared_selection(*varying_in(objs)):
        return moved(call)
    return _frame_of(call, [column for part in objs for column in columns(part)])


def _frame(call: Operation, data: Any, **keywords: Any) -> Any:
    if isinstance(data, dict) and any(map(selection_of, data.values())) and not keywords:
        return _frame_of(call, list(data.values()))
    if selection_of(data) and keywords.keys() <= {"columns", "name"}:
        return _in_pandas_object(call, data)
    return moved(call, **keywords)


def _in_pandas_object(call: Operation, x: Traced) -> Any:
    found = within_rows(call, x)
    return found if is_pandas(x.real) else with_labels(found, renumbered(found.selection))


def _frame_of(call: Operation, parts: list[Any]) -> Any:
    selection: Any = shared_selection(*parts)
    require(selection and call.result.columns.is_unique and all(ndim(part) == 1 for part in parts))
    has_labels = any(is_pandas(real_of(part)) for part in parts)
    labels = common_labels(*parts) if has_labels else renumbered(selection)
    named = dict(zip(call.result.columns, (part.value for part in parts), strict=True))
    fixed = {name: rows.data for name, rows in named.items() if rows.is_fixed}
    others = {name: rows for name, rows in named.items() if not rows.is_fixed}
    rows = Rows(selection, pd.DataFrame(fixed, pd.RangeIndex(selection.n)))
    return with_labels(Frame.of(rows, others) if others else rows, labels)


def _length(call: Operation, x: Any) -> Any:
    value, selection = getattr(x, "value", None), rows_selection(x)
    is_container = isinstance(x, list | tuple | dict)
    require(is_container or isinstance(value, Numbers | Rows | Frame | Record))
    return call.result if selection is None or selection.length else Numbers(selection.lengths)


def _shape(call: Operation, x: Any) -> Any:
    length = _length(call, x)
    return length if length is call.result else (length, *call.result[1:])


def _size(call: Operation, x: Any) -> Any:
    length, width = _length(call, x), int(np.prod(np.shape(real_of(x))[1:]))
    return length if length is call.result else Numbers(length.cells * width)


def _is_empty(call: Operation, x: Any) -> Any:
    size = _size(call, x)
    return size if size is call.result else Numbers(size.cells == 0)


def _index(call: Operation, x: Traced) -> Any:
    return call.result if x.labels is None else labels_as_rows(call, x)


def reset_index(call: Operation, x: Traced, drop: bool = False, name: Any = None) -> Any:
    selection = rows_selection(x)
    if drop:
        return with_labels(x.value, renumbered(selection) if selection else None)
    labels, names = labels_as_rows(call, x), call.result.columns
    require(names.is_unique)
    depth = labels.data.nlevels
    keys = labels.data.to_frame(index=False, name=names[:depth] if depth > 1 else names[0])
    values = [_on_rows(labels.selection, each.value) for each in columns(x)]
    frame = Frame.of(Rows(labels.selection, keys), dict(zip(names[depth:], values, strict=True)))
    return with_labels(frame, renumbered(labels.selection))


def _on_rows(selection: Selection, value: Rows | Numbers) -> Rows | Numbers:
    return Rows(selection, value) if isinstance(value, Numbers) and selection.is_whole else value


def is_text(x: Any) -> bool:
    """Whether it is a column of anything but numbers, which `Numbers` cannot hold."""
    return bool(rows_of(x)) and ndim(x) == 1 and x.real.dtype.kind not in "biuf"


def _iterated(call: Operation, x: Traced) -> Any:
    """A frame gives its column names. Anything else gives a stand-in for each item."""
    if isinstance(x.real, pd.DataFrame):
        return call.result
    if is_text(x):
        call.agree(positions_of(call, x.value.selection))
        return call.result
    cells, error = dense(call, x), error_of(x)
    for _ in call.result:
        call.trace.count_operation()
    return [Numbers(cells[:, i], error) for i in range(len(call.result))]


def _items(trace: Trace, name: str, function: Any, args: Any, keywords: Any) -> Any:
    (x,) = args
    if x.ndim == 1:
        return zip(x.index, x, strict=True)
    return ((label, x.iloc[:, j]) for j, label in enumerate(x))


def _rename(call: Operation, x: Traced, *args: Any, **keywords: Any) -> Any:
    """New names for a Series or for columns. Those of a `Frame` are how its columns are found."""
    is_of_rows = (ndim(x) == 1 and not np.isscalar(args[0] if args else "")) or "index" in keywords
    if is_of_rows or (ndim(x) == 2 and call.name.endswith("rename") and "columns" not in keywords):
        return moved(call)
    require(not isinstance(x.value, Frame))
    return within_rows(call, x) if fixed_rows(x) else x


def _unchanged(call: Operation, *_: Any, **__: Any) -> Any:
    return call.result


def _is_instance(call: Operation, x: Any, kinds: Any) -> Any:
    """A number may be of another type in another replicate, as `max(0, x)` is."""
    if isinstance(x, Traced) and np.isscalar(x.real):
        numbers = 0, 0.0, np.int64(0), np.float64(0)
        require(all(isinstance(each, kinds) == call.result for each in numbers), "a number")
    return call.result


def _name(call: Operation, x: Traced) -> Any:
    """Not for masked rows: pandas names the group that `apply` gets after its key."""
    require(x.labels is None or x.labels.step not in ("masked", "unknown"))
    return call.result


def _of_shape(call: Operation, x: Any, *_: Any, **__: Any) -> Any:
    """An operation that looks only at its argument's shape and type."""
    require(call.varying == varying_in(x))
    if selection := rows_selection(x):
        call.agree(selection.lengths)
    return call.result


def _names(call: Operation, x: Any, *_: Any) -> Any:
    require(ndim(x) == 2 or labels_of(x) is None, "rows whose labels vary")
    return call.result


functions("numpy", "array asarray asanyarray copy", _as_array)
methods("Series DataFrame Index", "values to_numpy", _as_array)
methods("scalar ndarray Series DataFrame", "copy", lambda call, x, deep=True: x)
functions("numpy", "reshape ravel squeeze expand_dims atleast_1d", _reshape)
methods("ndarray", "reshape ravel flatten squeeze", _reshape)
methods("Series DataFrame", "squeeze", moved)
functions("numpy", "column_stack", side_by_side)
functions("pandas", "concat", _concat)
functions("pandas", "DataFrame Series", _frame)
methods("Series", "to_frame", within_rows)
methods("Series DataFrame", "rename", _rename)
methods("Series", "name=", _rename)
methods("DataFrame", "columns=", _rename)

functions(
    "numpy",
    "concatenate append hstack vstack stack transpose swapaxes diag diagonal triu tril roll flip "
    "tile repeat delete split array_split atleast_2d",
    moved_by_position,
)
methods("ndarray", "T transpose diagonal repeat swapaxes", moved_by_position)
methods("scalar ndarray Series", "tolist", moved_by_position)
methods("Series", "to_list", moved_by_position)
methods("Series DataFrame", "T transpose to_dict set_axis", moved)
methods("DataFrame", "stack", moved)
ADAPTERS.update(dict.fromkeys(("Series.items", "DataFrame.items"), _items))
methods("Series DataFrame", "unstack reindex sort_index", moved_by_label)
methods("Series DataFrame", "index= add_prefix add_suffix", moved)
methods("ndarray Series DataFrame Index ExtensionArray list", "__iter__", _iterated)

functions("builtins", "len", _length)
functions("numpy", "shape", _shape)
functions("numpy", "size", _size)
methods("scalar ndarray Series DataFrame Index", "shape", _shape)
methods("scalar ndarray Series DataFrame Index ExtensionArray", "size", _size)
methods("Series DataFrame", "empty", _is_empty)
methods("Series DataFrame", "index", _index)
methods("Series DataFrame", "reset_index", reset_index)
methods("Series DataFrame", "__contains__ keys", _names)
methods("scalar ndarray Series", "ndim dtype", _unchanged)
methods("DataFrame", "ndim dtypes columns", _unchanged)
methods("Series", "dtypes", _unchanged)
methods("Series", "name", _name)
functions("builtins", "isinstance", _is_instance)
functions("numpy", "ndim isscalar", _unchanged)
functions("numpy", "zeros_like ones_like full_like triu_indices_from tril_indices_from", _of_shape)
