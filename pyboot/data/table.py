"""The caller's data, read and checked once.

Each public function makes one `Table` of whatever it was given, and everything else takes that.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array, nearest, show
from pyboot.data.labels import refuse_variants
from pyboot.data.values import Factor, Unreadable, Value, as_factor, read, take


class Table:
    """Rows of data. Make one with `Table.of` or `Table.of_frame`.

    `data` is a pandas frame, a Series or a NumPy array: what a user's function receives. It may
    be the caller's own object, so whatever outlives the call must keep a `copy()`.

    Only a frame has columns with names. A column is read when it is first asked for, so one
    that a call does not use cannot make it fail.
    """

    def __init__(self, data: Any) -> None:
        self.data = data
        self.is_frame = isinstance(data, pd.DataFrame)
        self._values: dict[str, Value] = {}

    @classmethod
    def of(cls, data: Any) -> "Table":
        """The table of a vector, an array or any kind of frame, with at least one row.

        A tuple of those is `Samples`.
        """
        if isinstance(data, Table):
            return data
        if isinstance(data, tuple) and not all(map(pd.api.types.is_scalar, data)):
            parts = [Table.of(part).data for part in data]
            return Samples(parts) if len(parts) > 1 else Table(parts[0])
        data = _frame_of(data, "data") if isinstance(data, Mapping) else from_foreign(data)
        if not isinstance(data, pd.DataFrame | pd.Series):
            data = _array_of(data)
        if not len(data):
            raise ValueError("data has no rows.")
        return cls(data)

    @classmethod
    def of_frame(cls, data: Any, argument: str = "data") -> "Table":
        """The table of a pandas, polars or pyarrow frame, a dict of columns or a record array."""
        if isinstance(data, Table):
            return data if data.is_frame else cls(_frame_of(data.data, argument))
        return cls(_frame_of(data, argument))

    def __len__(self) -> int:
        return len(self.data)

    @property
    def index(self) -> pd.Index:
        """The row labels. An array's are its positions."""
        return pd.RangeIndex(len(self)) if isinstance(self.data, np.ndarray) else self.data.index

    def take(self, rows: Array) -> "Table":
        """The rows at these positions."""
        return Table(self.data[rows] if isinstance(self.data, np.ndarray) else self.data.iloc[rows])

    def copy(self) -> "Table":
        """A table that no later change to the caller's data reaches. Read columns from this one."""
        return Table(self.data.copy())

    # Columns

    @property
    def names(self) -> tuple[str, ...]:
        """The columns' labels, as text."""
        return tuple(self._labels)

    @cached_property
    def _labels(self) -> dict[str, list[Any]]:
        """The labels that are written as each name, such as both 1 and "1"."""
        labels: dict[str, list[Any]] = {}
        for key in self.data.columns.tolist() if self.is_frame else ():
            labels.setdefault(str(key), []).append(key)
        return labels

    def _labels_of(self, name: str) -> list[Any]:
        # A plain word is its own label, which spares listing them all.
        if self.is_frame and name.isidentifier() and name in self.data.columns:
            return [name]
        return self._labels.get(name, [])

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and bool(self._labels_of(name))

    def hint(self, name: str) -> str:
        """For a name that is no column: the nearest, or all, which show a misread header."""
        if not self.names:
            return ""
        return nearest(name, self.names) or f" The columns are {show(list(self.names))}."

    def column(self, name: str) -> Value:
        """A column's checked value. It is shared, so never write to it."""
        if name not in self._values:
            self._values[name] = read(self.series(name), name)
        return self._values[name]

    def series(self, name: str) -> pd.Series:
        """A column as the caller has it."""
        labels = self._labels_of(name)
        if not labels:
            raise ValueError(f"The data has no column {name!r}.{self.hint(name)}")
        found = self.data[labels[0]]
        if len(labels) > 1 or not isinstance(found, pd.Series):
            raise ValueError(f"The data has more than one column named {name!r}.")
        return found

    # Arguments with a value for each row: a column's name, or the values themselves

    def per_row(self, argument: str, given: Any) -> Any:
        """The values as the caller has them, once they are known to match the rows."""
        if isinstance(given, str):
            if given not in self:
                raise ValueError(
                    f"{argument}={given!r} is no column of the data.{self.hint(given)}"
                )
            return self.series(given)
        given = from_foreign(given)
        if np.ndim(given) == 0 or len(given) != len(self):
            size = show(given) if np.ndim(given) == 0 else f"{len(given):,} values"
            raise ValueError(
                f"{argument} must be a column's name or have one value for each of the "
                f"{len(self):,} rows, not {size}."
            )
        if isinstance(given, pd.Series | pd.DataFrame) and not isinstance(self.data, np.ndarray):
            _refuse_reordered(argument, given.index, self.index)
        return given

    def value(self, argument: str, given: Any) -> Value:
        """The checked value of an argument such as weights."""
        if isinstance(given, str) and given in self:
            return self.column(given)
        return read(self.per_row(argument, given), argument)

    def groups(self, argument: str, given: Any, rows: Array | None = None) -> Factor:
        """The strata, clusters or folds of `rows`, with levels in R's order and none unused."""
        if columns := self.several_columns(given):
            return _crossed([self.groups(argument, column, rows) for column in columns])
        factor = self._factor(argument, given)
        factor = (factor if rows is None else take(factor, rows)).used()
        if (factor.codes < 0).any():
            first = np.argmax(factor.codes < 0)
            position = first if rows is None else rows[first]
            raise ValueError(f"{argument} is missing at position {position}.")
        if factor.is_text:
            refuse_variants(str(factor.column), factor.labels, "pass them as a categorical")
        return factor

    def several_columns(self, given: Any) -> list[Any]:
        """The columns, if `given` is a frame or a list of names, and not a value for each row."""
        if isinstance(given, pd.DataFrame):
            return [column for _, column in given.items()]
        if not (self.is_frame and isinstance(given, list | tuple | pd.Index)):
            return []
        if len(given) != len(self):
            are_names = all(isinstance(name, str) for name in given)
            return list(given) if are_names and len(given) <= len(self.names) else []
        if all(name in self for name in given) and len(set(given)) == len(given):
            raise ValueError(
                f"{show(given)} may be columns, or a label for each row. Pass the columns as a "
                "frame, or the labels as an array."
            )
        return []

    def _factor(self, argument: str, given: Any) -> Factor:
        values = self.per_row(argument, given)
        if np.ndim(values) != 1:
            raise ValueError(f"{argument} must be one column, not {show(values)}.")
        column = pd.Series(values)
        if pd.api.types.is_integer_dtype(column.dtype):
            # As floats, identifiers of 17 digits or more would run together.
            codes, levels = column.factorize(sort=True)
            return Factor(codes, tuple(levels.tolist()))
        return as_factor(self.column(given) if isinstance(given, str) else read(column, argument))


class Samples(Table):
    """Independent samples, with their rows numbered on from one to the next in `data`.

    `codes` gives each row's sample. Where they are pooled, any row may stand in any sample.
    """

    def __init__(self, parts: list[Any], is_pooled: bool = False) -> None:
        sizes = list(map(len, parts))
        super().__init__(np.arange(sum(sizes)))
        self.parts, self.is_pooled = parts, is_pooled
        self.codes = np.repeat(np.arange(len(parts)), sizes)
        self.spans = [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]

    def pooled(self) -> "Samples":
        return Samples(self.parts, is_pooled=True)

    def copy(self) -> "Samples":
        return Samples([part.copy() for part in self.parts], self.is_pooled)

    def stacked(self) -> Any:
        """All the rows in one array, Series or frame."""
        layouts = {(part.shape[1:], frozenset(getattr(part, "columns", ()))) for part in self.parts}
        if len(layouts) > 1:
            raise ValueError("Samples must have the same columns to be pooled.")
        if all(isinstance(part, np.ndarray) for part in self.parts):
            are_masked = any(map(np.ma.isMaskedArray, self.parts))
            return (np.ma.concatenate if are_masked else np.concatenate)(self.parts)
        parts = [pd.Series(part) if part.ndim == 1 else part for part in self.parts]
        return pd.concat(parts, ignore_index=True)


def _crossed(factors: list[Factor]) -> Factor:
    """The combinations that occur. As in R's `interaction`, the first factor varies fastest."""
    codes = factors[0].codes
    for factor in factors[1:]:
        combined = factor.codes.astype(np.int64) * (int(codes.max()) + 1) + codes
        codes = np.unique(combined, return_inverse=True)[1]
    firsts = np.unique(codes, return_index=True)[1]
    labels = [np.array(factor.labels, object)[factor.codes[firsts]] for factor in factors]
    return Factor(codes, tuple(map(":".join, zip(*labels, strict=True))))


def _refuse_reordered(argument: str, labels: pd.Index, index: pd.Index) -> None:
    """pandas would match such rows by label and R by position, so neither is assumed."""
    if not labels.equals(index) and labels.is_unique and index.isin(labels).all():
        raise ValueError(
            f"{argument} has the data's row labels in another order. Pass .loc[data.index] to "
            "match rows by label, or .to_numpy() to match them by position."
        )


def _array_of(data: Any) -> Array:
    if isinstance(data, list | tuple) and data and np.ndim(data[0]) > 0:
        lengths = {len(part) for part in data}
        if len(lengths) > 1 or len(data) <= max(lengths):
            raise ValueError(
                f"data looks like {len(data)} samples, but it must have a row for each "
                "observation. Pass independent samples as a tuple, or join them and give strata=; "
                "make paired ones the columns of a frame."
            )
    array = np.asanyarray(data)
    if array.ndim == 0:
        raise TypeError(
            f"data must be an array, a Series or a data frame, not {show(array.item())}."
        )
    return array


def _frame_of(data: Any, argument: str) -> pd.DataFrame:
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


# Other libraries' frames and columns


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


def _converted(convert: Callable[[Any], pd.Series], column: Any) -> pd.Series:
    """The column in pandas. If that fails, the error waits until the column is used."""
    try:
        return convert(column)
    except (KeyboardInterrupt, SystemExit, MemoryError):
        raise
    except BaseException as error:  # a panic in polars is no Exception
        return pd.Series([Unreadable(str(error))] * len(column))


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
