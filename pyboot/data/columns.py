"""Reading data frames and columns of any dtype into values, and handing values back."""

import datetime
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array, nearest, show
from pyboot.data.labels import label
from pyboot.data.values import Dates, Factor, Logical, Matrix, Value, text_factor

_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}


def as_frame(data: Any, argument: str = "data") -> pd.DataFrame:
    """A pandas frame of a pandas, polars or pyarrow frame, or of a dict of columns."""
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, Mapping) and data and all(map(pd.api.types.is_scalar, data.values())):
        return pd.DataFrame([data])
    if isinstance(data, Mapping) or getattr(getattr(data, "dtype", None), "names", None):
        return pd.DataFrame(data)
    converted = from_foreign(data)
    if not isinstance(converted, pd.DataFrame):
        raise TypeError(f"{argument} must be a data frame, not {show(data)}.")
    return converted


def from_foreign(data: Any) -> Any:
    """The pandas form of another library's frame or column; anything else as it is."""
    if isinstance(data, pd.DataFrame | pd.Series | pd.Index | np.ndarray | list | tuple | range):
        return data
    import narwhals as nw

    if nw.dependencies.is_pyarrow_table(data):
        return _from_arrow(data)
    wrapped = nw.from_native(data, pass_through=True, allow_series=True)
    if isinstance(wrapped, nw.LazyFrame):
        return from_foreign(wrapped.collect().to_native())
    if not isinstance(wrapped, nw.DataFrame | nw.Series):
        return data
    if not wrapped.implementation.is_polars():
        return wrapped.to_pandas()
    if isinstance(wrapped, nw.Series):
        return _from_polars(data)
    return pd.DataFrame({each.name: _converted(_from_polars, each) for each in data.iter_columns()})


@dataclass(frozen=True)
class _Unreadable:
    """Fills a column that pandas cannot hold, which is an error only if the column is used."""

    reason: str


def _converted(convert: Callable[[Any], pd.Series], column: Any) -> pd.Series:
    try:
        return convert(column)
    except (KeyboardInterrupt, SystemExit, MemoryError):
        raise
    except BaseException as error:  # a panic in polars is no Exception
        return pd.Series([_Unreadable(str(error))] * len(column))


def _from_arrow(table: Any) -> pd.DataFrame:
    with suppress(ValueError, TypeError, NotImplementedError, KeyError, OverflowError):
        return table.to_pandas()  # as a whole, it keeps the index that pandas gave it
    columns = [_converted(lambda each: each.to_pandas(), each) for each in table.columns]
    return pd.concat(columns, axis=1).set_axis(table.column_names, axis=1)


def _from_polars(column: Any) -> pd.Series:
    import polars as pl

    # By way of NumPy, because polars' own to_pandas needs pyarrow.
    dtype = column.dtype
    if dtype == pl.Enum:
        values = pd.Categorical(column.to_list(), dtype.categories.to_list())
        return pd.Series(values, name=column.name)
    if dtype.is_integer() and str(dtype).endswith("128"):  # NumPy has no such integers
        column = column.cast(pl.Float64)
    plain = dtype.is_numeric() or dtype.is_temporal()
    series = pd.Series(column.to_numpy() if plain else column.to_list(), name=column.name)
    zone = getattr(dtype, "time_zone", None)
    return series.dt.tz_localize("UTC").dt.tz_convert(zone) if zone else series


class _Keys(Mapping[str, Any]):
    """Most names are labels as they stand, which spares listing all the labels."""

    def __init__(self, labels: pd.Index) -> None:
        self.labels = labels

    @cached_property
    def by_text(self) -> dict[str, Any]:
        return {str(key): key for key in self.labels.tolist()}

    def __contains__(self, name: object) -> bool:
        return name in self.labels or name in self.by_text

    def __getitem__(self, name: str) -> Any:
        return name if name in self.labels else self.by_text[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.by_text)

    def __len__(self) -> int:
        return len(self.by_text)


def column_keys(frame: pd.DataFrame) -> Mapping[str, Any]:
    """The frame's column labels by their text."""
    return _Keys(frame.columns)


def column_hint(name: str, keys: Iterable[str]) -> str:
    """The nearest name, or else the columns, which show a wrong separator or header row."""
    return nearest(name, keys) or f" The columns are {show(list(keys))}."


def _position(frame: pd.DataFrame, key: Any) -> int:
    found = frame.columns.get_loc(key)
    if isinstance(found, slice | np.ndarray):
        raise ValueError(f"The data has more than one column named {key!r}.")
    return found


def column(frame: pd.DataFrame, key: Any) -> pd.Series:
    return frame.iloc[:, _position(frame, key)]


def read_column(frame: pd.DataFrame, key: Any) -> Value:
    # The public way builds a Series for each column, which doubles the time of a small fit.
    values = frame._get_column_array(_position(frame, key))
    if isinstance(values, np.ndarray) and values.dtype.kind in "fiu":
        return values.astype(float, copy=False)
    return read(pd.Series(values, dtype=values.dtype, copy=False), str(key))


def per_row(argument: str, given: Any, data: Any) -> Any:
    """An argument that is a column's name or one value for each row of `data`."""
    if isinstance(given, str):
        keys = column_keys(data) if isinstance(data, pd.DataFrame) else {}
        if given not in keys:
            hint = column_hint(given, keys) if keys else ""
            raise ValueError(f"{argument}={given!r} is no column of the data.{hint}")
        return column(data, keys[given])
    given = from_foreign(given)
    if np.ndim(given) == 0 or len(given) != len(data):
        size = show(given) if np.ndim(given) == 0 else f"{len(given):,} values"
        raise ValueError(
            f"{argument} must be a column's name or have one value for each of the "
            f"{len(data):,} rows, not {size}."
        )
    if isinstance(given, pd.Series) and isinstance(data, pd.DataFrame | pd.Series):
        return _aligned(argument, given, data.index)
    return given


def _aligned(argument: str, given: pd.Series, index: pd.Index) -> pd.Series:
    if given.index.equals(index) or not (given.index.is_unique and index.isin(given.index).all()):
        return given
    raise ValueError(
        f"{argument} has the data's row labels in another order. Pass .loc[data.index] to "
        "match rows by label, or .to_numpy() to match them by position."
    )


def read(values: Any, name: str | None = None) -> Value:
    """The value of a column, or of an array with a row for each row of the data."""
    if not isinstance(values, pd.Series):
        if isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype.kind in "fiu":
            return np.ma.filled(values.astype(float, copy=False), np.nan)
        if np.ndim(values) == 2:
            return _read_matrix(values)
        values = pd.Series(values)
    dtype = values.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "fiu":
        return values.values.astype(float, copy=False)
    if isinstance(dtype, pd.CategoricalDtype):
        levels = tuple(dtype.categories.tolist())
        return Factor(values.array.codes.astype(np.intp), levels, dtype.ordered, column=name)
    if isinstance(dtype, pd.ArrowDtype) and hasattr(dtype.pyarrow_dtype, "ordered"):
        return read(values.array.__arrow_array__().to_pandas(), name)
    return _read_by_content(values, name)


def _read_by_content(values: pd.Series, name: str | None) -> Value:
    kind = _kind(values)
    if kind == "boolean" or kind in _NUMBERS:
        numbers = values.to_numpy(dtype=float, na_value=np.nan)
        return Logical(numbers) if kind == "boolean" else numbers
    if kind in {"datetime", "datetime64", "date", "period"}:
        times = pd.PeriodIndex(values).to_timestamp() if kind == "period" else values
        return dates(pd.DatetimeIndex(times))
    if kind in {"timedelta", "timedelta64"}:
        return (pd.TimedeltaIndex(values) / pd.Timedelta(days=1)).to_numpy()
    if kind != "string":
        _refuse_containers(values, name)
    codes, distinct = values.array.factorize()
    return text_factor(codes, [label(level) for level in distinct.tolist()], name)


def _refuse_containers(values: pd.Series, name: str | None) -> None:
    what = "a column" if name is None else f"Column {name!r}"
    for cell in values.tolist():
        if isinstance(cell, _Unreadable):
            raise TypeError(f"{what} cannot be converted to pandas: {cell.reason}")
        if isinstance(cell, complex) or pd.api.types.is_list_like(cell):
            raise TypeError(f"{what} must hold numbers or labels, not {show(cell)}.")


def _kind(values: pd.Series) -> str:
    by_dtype = {"b": "boolean", "f": "floating", "i": "integer", "u": "integer", "M": "datetime"}
    if values.dtype.kind in by_dtype:
        return by_dtype[values.dtype.kind]
    if isinstance(values.dtype, pd.StringDtype):
        return "string"
    return pd.api.types.infer_dtype(values.dropna().astype(object))


def _read_matrix(values: Any) -> Value:
    numbers = np.asarray(values, dtype=float)
    suffixes = getattr(values, "columns", range(1, numbers.shape[1] + 1))
    return numbers[:, 0] if len(suffixes) == 1 else Matrix(numbers, tuple(map(str, suffixes)))


def dates(times: pd.DatetimeIndex) -> Dates:
    elapsed = (times if times.tz is None else times.tz_convert(None)).to_numpy()
    return Dates((elapsed - np.datetime64("1970-01-01")) / np.timedelta64(1, "D"), times)


def from_python(value: Any) -> Value:
    """The value of a caller's variable or of what a Python function returned."""
    if isinstance(value, datetime.date | np.datetime64):
        return float(dates(pd.DatetimeIndex([value])).values[0])
    if isinstance(value, datetime.timedelta | np.timedelta64):
        return pd.Timedelta(value) / pd.Timedelta(days=1)
    if isinstance(value, np.generic) or (isinstance(value, np.ndarray) and value.ndim == 0):
        return value.item()
    containers = list | tuple | range | set | np.ndarray | pd.Series | pd.Index | pd.DataFrame
    if isinstance(value, containers | pd.api.extensions.ExtensionArray):
        return read(list(value) if isinstance(value, set) else value)
    return value


def to_python(value: Value) -> Any:
    """A value as the Python functions of a patsy formula expect it."""
    if isinstance(value, list):
        return list(map(to_python, value))
    if isinstance(value, Factor):
        labels = pd.Series(pd.Categorical.from_codes(value.codes, value.levels, value.ordered))
        return labels.astype(object) if value.is_text else labels
    if isinstance(value, Logical):
        return _truths(value.values) if value.values.ndim else bool(value.values == 1)
    if isinstance(value, Dates):
        return pd.Series(value.original)
    if isinstance(value, Matrix):
        return value.values.copy()
    if isinstance(value, np.ndarray):
        return pd.Series(value, copy=True) if value.ndim else value.item()
    return value


def _truths(values: Array) -> pd.Series:
    unknown = np.isnan(values)
    return pd.Series(pd.arrays.BooleanArray(values == 1, unknown) if unknown.any() else values == 1)
