"""Python's functions inside a formula: NumPy's, pandas' methods, patsy's and the caller's own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array
from pyboot.data import (
    Logical,
    Matrix,
    Value,
    blank,
    cells,
    from_python,
    has_rows,
    is_missing,
    numeric,
    take,
    to_python,
)
from pyboot.language.transforms import Learned

# Library functions are known by identity, since a user's own may have any name.
_FOR_MISSING_VALUES = (
    *(pd.Series.fillna, pd.Series.isna, pd.Series.notna, pd.Series.isnull, pd.Series.notnull),
    *(pd.isna, pd.notna, np.isnan, np.nan_to_num),
)
_ROW_BY_ROW = (
    *(abs, np.clip, np.round, np.around, np.where, np.column_stack, np.nan_to_num),
    *(pd.Series.abs, pd.Series.clip, pd.Series.round, pd.Series.between, pd.Series.astype),
    *(pd.Series.isna, pd.Series.notna, pd.Series.isnull, pd.Series.notnull, pd.isna, pd.notna),
)


def _is_among(function: Any, known: tuple[Any, ...]) -> bool:
    function = function.function if isinstance(function, Method) else function
    function = getattr(function, "__func__", function)
    return any(function is each for each in known)


def is_row_by_row(function: Any) -> bool:
    """Whether a function is known to make each row's value from that row alone."""
    if isinstance(function, np.ufunc):
        return function.signature is None
    return _is_among(function, _ROW_BY_ROW)


@dataclass
class Opaque(Learned):
    """A call that may mix rows, with the columns that it was fitted on and its value there."""

    columns: dict[str, Value]
    value: Value


def mixes_rows(text: str) -> ValueError:
    return ValueError(
        f"{text} makes each row's value from other rows too, so it cannot be applied to new or "
        "held-out rows, or to rows of weight 0. Make it a column of the data first."
    )


@dataclass
class Stateful(Learned):
    """A patsy transform, taken apart because it refuses to be pickled."""

    kind: type
    state: dict[str, Any]
    keywords: dict[str, Any]

    def __call__(self, *args: Value) -> Value:
        transform: Any = object.__new__(self.kind)
        vars(transform).update(self.state)
        complete = ~gaps_in(args)
        found = np.asarray(transform.transform(*_rows(args, complete), **self.keywords), float)
        result = np.full((len(complete), *found.shape[1:]), np.nan)
        result[complete] = found
        return from_python(result)


def stateful(function: Any, args: list[Value], keywords: dict[str, Value]) -> Stateful:
    transform = function.__patsy_stateful_transform__()
    named = {key: to_python(value) for key, value in keywords.items()}
    transform.memorize_chunk(*_rows(args, ~gaps_in(args)), **named)
    transform.memorize_finish()
    return Stateful(type(transform), vars(transform), named)


def _rows(args: Sequence[Value], kept: Array) -> list[Any]:
    return [to_python(take(arg, kept) if has_rows(arg, len(kept)) else arg) for arg in args]


def gaps_in(values: Sequence[Value], rows: int | None = None) -> Array:
    """The rows in which any of the columns among `values` is missing. The first has all rows."""
    rows = len(is_missing(values[0])) if rows is None else rows
    items = (item for value in values for item in (value if isinstance(value, list) else [value]))
    columns = (item for item in items if has_rows(item, rows))
    return reduce(np.logical_or, map(is_missing, columns), np.zeros(rows, dtype=bool))


@dataclass(frozen=True)
class Method:
    """A pandas method, with the column that it belongs to."""

    function: Callable[..., Any]
    owner: Value

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        return self.function(*args, **keywords)


def invoke(function: Any, args: list[Value], keywords: dict[str, Value], rows: int) -> Value:
    """Call a Python function. A row that was missing stays so, whatever it makes of that."""
    inputs = [*args, *keywords.values()]
    if isinstance(function, Method):
        function, inputs = function.function, [function.owner, *inputs]
    if isinstance(function, np.ufunc) and not keywords:
        value = from_python(function(*map(numeric, args)))
    else:
        named = {key: to_python(value) for key, value in keywords.items()}
        value = from_python(function(*map(to_python, args), **named))
    if _is_among(function, _FOR_MISSING_VALUES):
        return value
    return _with_gaps(value, gaps_in(inputs, rows))


def _with_gaps(value: Value, gaps: Array) -> Value:
    return blank(value, gaps) if has_rows(value, len(gaps)) and gaps.any() else value


def attribute(owner: Value, path: str) -> Value:
    """What a dotted path, such as `dt.year`, leads to."""
    found, is_column = to_python(owner), getattr(cells(owner), "ndim", 0) > 0
    for name in path.split("."):
        if is_column and name in ("size", "shape", "index"):
            raise ValueError(
                f".{name} differs between sets of rows. For their number, use length()."
            )
        if name.startswith("__") or not hasattr(found, name):
            raise ValueError(f"there is no attribute {name!r}.")
        found = getattr(found, name)
    if not is_column:
        return from_python(found)
    if callable(found):
        return Method(found, owner)
    return _with_gaps(from_python(found), is_missing(owner))


def subscript(owner: Value, *keys: Value) -> Value:
    if len(keys) == 1 and isinstance(keys[0], Logical):
        return take(owner, keys[0].values == 1)
    if cells(owner) is None or (isinstance(owner, Matrix) and len(keys) == 2):
        return from_python(to_python(owner)[keys[0] if len(keys) == 1 else keys])
    raise TypeError("the brackets need a condition, because R counts from 1 and Python from 0.")
