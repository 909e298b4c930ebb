"""Reads a twin's arguments, fixed or traced: their rows, columns, cells and labels."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from pyboot.blockwise.selection import Selection, gathered
from pyboot.blockwise.tracing.trace import (
    LabelHistory,
    Labelled,
    Misaligned,
    Operation,
    Traced,
    Unknown,
    real_of,
    require,
    varying_in,
)
from pyboot.blockwise.values import Frame, Numbers, Rows
from pyboot.checks import Array

# pandas 3 copies on write, and by default makes no group of a category without rows.
IS_PANDAS_3 = int(pd.__version__.partition(".")[0]) >= 3


# What an argument holds


def is_pandas(real: Any) -> bool:
    return isinstance(real, pd.Series | pd.DataFrame)


def ndim(x: Any) -> int:
    return int(np.ndim(real_of(x)))


def rows_of(x: Any) -> Rows | None:
    """The argument's `Rows`, if it has no other value than that."""
    return x.value if isinstance(x, Traced) and isinstance(x.value, Rows) else None


def fixed_rows(x: Any) -> Rows | None:
    """The argument's `Rows`, if only the choice of rows varies, and not their values."""
    rows = rows_of(x)
    return rows if rows and rows.is_fixed else None


def selection_of(x: Any) -> Selection | None:
    """The selection that all of an argument's rows belong to, if there is one."""
    value = x.value if isinstance(x, Traced) else None
    if isinstance(value, Frame):
        own = value.rows.selection
        others = (selection_of(column(x, j)) for j in range(x.real.shape[1]))
        return own if all(other is not None and own.is_same(other) for other in others) else None
    return value.selection if isinstance(value, Rows) else None


def rows_selection(x: Any) -> Selection | None:
    """The selection of an argument's rows, even if some of its columns have another."""
    value = getattr(x, "value", None)
    rows = value.rows if isinstance(value, Frame) else value
    return rows.selection if isinstance(rows, Rows) else None


def lengths_of(call: Operation, x: Any) -> Array:
    selection = rows_selection(x)
    return selection.lengths if selection else np.full(call.size, len(real_of(x)))


def error_of(*operands: Any) -> float | Array:
    """The largest error among the values that these arguments hold."""
    return largest_error(_error(part) for x in varying_in(operands) for part in _parts(x))


def largest_error(errors: Iterable[Any]) -> float | Array:
    return reduce(np.maximum, errors, 0.0)


def _parts(x: Traced) -> list[Any]:
    """Its value or, for a `Frame`, its rows and each column that was set since."""
    if not isinstance(x.value, Frame):
        return [x.value]
    return [x.value.rows, *(make() for name, make in x.value.columns.items() if name in x.real)]


def _error(value: Any) -> float | Array:
    numbers = value.data if isinstance(value, Rows) else value
    return numbers.error if isinstance(numbers, Numbers) else 0.0


def as_array(real: Any, gaps: bool = False) -> Array:
    """The numbers or truth values of a real object. With `gaps`, pandas' NA counts as NaN."""
    if isinstance(real, pd.DataFrame):
        kinds = set(real.dtypes)
        if len(kinds) > 1 or not isinstance(kinds.pop(), np.dtype):
            return np.column_stack([as_array(each, gaps) for _, each in real.items()])
    dtype = getattr(real, "dtype", None)
    if isinstance(dtype, pd.api.extensions.ExtensionDtype):
        has_gaps = pd.isna(real).any()
        require(dtype.kind in "biuf" and (gaps or not has_gaps), f"{dtype} values")
        _require_numbers(own := np.dtype(dtype.numpy_dtype))
        return real.to_numpy(float, na_value=np.nan) if has_gaps else real.to_numpy(own)
    require(not np.ma.is_masked(real), "masked values")
    array = np.asarray(real)
    _require_numbers(array.dtype)
    return array


def _require_numbers(dtype: np.dtype[Any]) -> None:
    """Single precision rounds too coarsely for another order of operations to agree."""
    require(dtype.kind in "biu" or dtype == np.float64, f"{dtype} values")


def unlabelled(real: Any) -> Any:
    """The `data` of `Rows` has no labels, so that pandas matches its rows by position."""
    is_plain = not is_pandas(real) or real.index.equals(pd.RangeIndex(len(real)))
    return real if is_plain else real.reset_index(drop=True)


def as_rows(call: Operation, x: Any) -> Rows | Frame:
    """Any argument with a first axis, as the values of some rows."""
    value = x.value if isinstance(x, Traced) else unlabelled(x)
    if isinstance(value, Rows | Frame):
        return value
    return Rows(Selection.in_place(call.size, len(real_of(x))), value)


def as_operand(value: Any, real: Any) -> Traced:
    """One twin's answer as an argument of another. `real` is, or is shaped like, the guide's."""
    labels = getattr(value, "labels", None)
    return Traced(real, value if labels is None else value.value, labels)


def as_plain_vector(x: Traced) -> Traced:
    """A column as NumPy or Python sees it, with no labels, and no skipping of missing values."""
    require(ndim(x) == 1)
    return Traced(np.asarray(x.real), x.value)


def on_all_rows(call: Operation) -> Rows:
    """An operation that keeps rows apart, made for real and just once, on all rows of the data."""
    selection = call.varying[0].value.selection
    require(all(map(fixed_rows, call.varying)))
    require(all(selection.is_same(x.value.selection) for x in call.varying))
    with float_troubles() as troubles:
        data = call.rerun(lambda x: x.value.data)
    require(not hasattr(data, "__len__") or len(data) == selection.n)
    if troubles:
        cells = as_array(data, gaps=True)
        cells = cells if cells.dtype == float else as_array(call.varying[0].value.data, gaps=True)
        is_troubled = ~np.isfinite(cells).reshape(selection.n, -1).all(axis=1)
        call.doubt(selection.holds_any(is_troubled))
    return Rows(selection, unlabelled(data))


def row_by_row(call: Operation, x: Any, *_: Any, **__: Any) -> Any:
    """The twin of an operation on each row of `x`, whose other arguments are fixed settings."""
    require(call.varying == [x])
    return with_labels(on_all_rows(call), x.labels)


@contextmanager
def float_troubles() -> Iterator[list[str]]:
    """Lists divisions by zero and the like. A replicate that has one must warn, in a plain call."""
    troubles: list[str] = []
    with np.errstate(all="call", under="ignore", call=lambda kind, _: troubles.append(kind)):
        yield troubles


# Columns and cells


def column(x: Any, j: int) -> Any:
    """The column at a position of a frame or a matrix."""
    real = real_of(x)
    own: Any = real.iloc[:, j] if is_pandas(real) else np.asarray(real)[:, j]
    if not isinstance(x, Traced):
        return own
    value = x.value
    if isinstance(value, Frame):
        if own.name in value.columns:
            return Traced(own, value.columns[own.name](), x.labels)
        value = value.rows
    return Traced(own, _column(value, j, getattr(own, "name", None), own), x.labels)


def _column(value: Rows | Numbers, j: int, label: Any, own: Any) -> Rows | Numbers:
    if isinstance(value, Numbers):
        return Numbers(value.cells[:, :, j].astype(as_array(own).dtype, copy=False), value.error)
    if isinstance(value.data, Numbers):
        return Rows(value.selection, _column(value.data, j, label, own))
    data = value.data[label] if is_pandas(value.data) else value.data[:, j]
    require(data.ndim == 1, "repeated column names")
    return Rows(value.selection, data)


def column_named(x: Any, name: Any) -> Any:
    return column(x, real_of(x).columns.get_loc(name))


def columns(x: Any) -> list[Any]:
    return [x] if ndim(x) == 1 else [column(x, j) for j in range(np.shape(real_of(x))[1])]


def by_row(call: Operation, x: Traced, gaps: bool = False) -> Array:
    """The values for all rows of the argument's selection, after an axis of replicates or of 1."""
    if isinstance(x.value, Frame):
        call.reserve(x.value.rows.selection.n * x.real.shape[1])
        return np.stack(np.broadcast_arrays(*(by_row(call, c, gaps) for c in columns(x))), -1)
    data = x.value.data
    return data.cells if isinstance(data, Numbers) else as_array(data, gaps)[None]


def positions_of(call: Operation, selection: Selection) -> Array:
    """A selection's rows in order. Replicates with another number of them leave the pass."""
    call.reserve(selection.n)
    call.agree(selection.lengths)
    return selection.positions()


def dense(call: Operation, x: Any, gaps: bool = False) -> Array:
    """All of an argument's cells in order, after an axis of replicates, or of 1 if it is fixed."""
    if not varying_in(x):
        return as_array(x, gaps)[None]
    if isinstance(x, list | tuple):
        return np.stack(np.broadcast_arrays(*(dense(call, item, gaps) for item in x)), axis=1)
    if isinstance(x.value, Numbers):
        return x.value.cells
    call.reserve(np.size(x.real))
    if isinstance(x.value, Frame):
        return np.stack(np.broadcast_arrays(*(dense(call, c, gaps) for c in columns(x))), -1)
    selection, cells = x.value.selection, by_row(call, x, gaps)
    if selection.is_whole:
        return cells
    return gathered(cells, positions_of(call, selection))


def for_each_replicate(call: Operation, cells: Array) -> Array:
    """Cells with an axis of replicates, even if they are the same in all."""
    return np.broadcast_to(cells, (call.size, *cells.shape[1:]))


def dense_for_each(call: Operation, x: Any, gaps: bool = False) -> Array:
    """As `dense`, with an axis of replicates even if the argument is fixed."""
    return for_each_replicate(call, dense(call, x, gaps))


def block_axis(axis: int) -> int:
    """An argument's axis, counted in cells whose first axis is the replicate."""
    return axis + 1 if axis >= 0 else axis


# Row labels


def labels_of(x: Any) -> LabelHistory | None:
    return x.labels if isinstance(x, Traced) else None


def with_labels(value: Any, labels: LabelHistory | None) -> Any:
    return value if labels is None else Labelled(value, labels)


def renumbered(selection: Selection) -> LabelHistory | None:
    """The history of labels that count from 0. With a fixed number of rows they never vary."""
    return None if selection.length is not None else LabelHistory("renumbered", rows=selection)


def has_same_labels(one: Any, other: Any) -> bool:
    """Whether two pandas objects are sure to have the same row labels in every replicate."""
    same_history = _is_same(labels_of(one), labels_of(other))
    return same_history and real_of(one).index.equals(real_of(other).index)


def has_same_axes(one: Any, other: Any) -> bool:
    return all(a.equals(b) for a, b in zip(one.axes, other.axes, strict=True))


def _is_same(one: Any, other: Any) -> bool:
    """Of two label histories, or two of their parts."""
    if one is other or type(one) is not type(other):
        return one is other
    if isinstance(one, LabelHistory):
        is_same_step = one.step == other.step and one.step != "unknown"
        return (
            is_same_step and _is_same(one.source, other.source) and _is_same(one.rows, other.rows)
        )
    if isinstance(one, Selection):
        return one.is_same(other)
    return bool(one.equals(other) if isinstance(one, pd.Index) else one == other)


def require_same_labels(one: Any, other: Any) -> None:
    if not has_same_labels(one, other):
        histories = [labels_of(x) for x in (one, other) if isinstance(x, Traced)]
        is_drawn = len(histories) == 1 and _before_masks(histories[0]).step == "drawn"
        is_mask = ndim(other) == 1 and real_of(other).dtype == bool
        raise (Misaligned if is_drawn and not is_mask else Unknown)("unlike labels")


def common_labels(*operands: Any) -> Any:
    """The labels of the pandas objects that pandas would align, which must need no aligning."""
    labelled = [x for x in operands if is_pandas(real_of(x))]
    if not labelled:
        return None
    first = max(labelled, key=ndim)
    for other in (other for other in labelled if other is not first):
        if ndim(other) == 2:
            require(real_of(first).columns.equals(real_of(other).columns), "unlike columns")
        if ndim(other) < ndim(first):
            is_by_column = real_of(other).index.equals(real_of(first).columns)
            require(is_by_column and labels_of(other) is None, "unlike labels")
        else:
            require_same_labels(first, other)
    return labels_of(first)


def _before_masks(labels: LabelHistory | None) -> LabelHistory:
    while labels and labels.step == "masked":
        labels = labels.source
    return labels or LabelHistory("unknown")


def labels_as_rows(call: Operation, x: Traced) -> Rows:
    """The row labels as one more column."""
    if x.labels is None:
        return Rows(Selection.in_place(call.size, len(x.real)), x.real.index)
    origin, selection = _before_masks(x.labels), rows_selection(x)
    if origin.step not in ("keyed", "drawn") or selection is None:
        raise Unknown("rows whose labels vary")
    if origin.ties is not None:
        call.doubt(origin.ties)
    return Rows(selection, origin.source)


def by_label(call: Operation, x: Traced) -> Traced:
    """The same values under the guide's labels, for an operation that ignores their order.

    Labels that vary must be unique keys, such as the groups that a replicate has.
    """
    if x.labels is None:
        return x
    origin, selection = _before_masks(x.labels), selection_of(x)
    if origin.step != "keyed" or selection is None or not origin.source.is_unique:
        raise Unknown("varying labels")
    require(selection.n == len(origin.source))
    call.agree(selection.counts > 0)
    cells = by_row(call, x).take(origin.source.get_indexer(x.real.index), axis=1)
    return Traced(x.real, Numbers(for_each_replicate(call, cells), error_of(x)))


# Lining up several arguments


@dataclass(frozen=True)
class Aligned:
    """Arguments as arrays that broadcast, each after an axis of replicates or of 1.

    With a `selection`, the next axis covers all of its rows. Without one, the cells are in order.
    """

    arrays: list[Array]
    selection: Selection | None
    error: float | Array

    def value(self, cells: Array, error: float | Array = 0.0) -> Rows | Numbers:
        """The value of a result that has the same rows."""
        numbers = Numbers(cells, np.maximum(self.error, error))
        return numbers if self.selection is None else Rows(self.selection, numbers)

    def held(self, marks: Array) -> Array:
        """The marks on the rows that each replicate holds."""
        if self.selection is None or not marks.any():
            return marks
        return marks.reshape(*marks.shape[:2], -1).any(axis=2) & (self.selection.counts > 0)


def shared_selection(*operands: Any) -> Selection | None:
    """The one selection of the arguments that reach along the rows, if they have one."""
    depth = max(map(ndim, operands))
    found = [selection_of(x) for x in operands if ndim(x) == depth or selection_of(x)]
    if any(selection_of(x) and ndim(x) < depth for x in operands):
        return None
    first = found[0]
    return first if all(first and other and first.is_same(other) for other in found) else None


def aligned(call: Operation, *operands: Any, gaps: bool = False) -> Aligned:
    """Line up arguments by position, as NumPy broadcasts them. Labels are not looked at."""
    selection, depth = shared_selection(*operands), max(map(ndim, operands))
    arrays = [
        by_row(call, x, gaps) if selection and ndim(x) == depth else dense(call, x, gaps)
        for x in operands
    ]
    padded = [a.reshape(len(a), *[1] * (depth + 1 - a.ndim), *a.shape[1:]) for a in arrays]
    return Aligned(padded, selection, error_of(*operands))
