"""Checked values: what a column is read into, and what an R expression evaluates to.

Numbers are plain float arrays, in which NaN is missing. Other kinds have a class each.
"""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array, show
from pyboot.data.labels import check_labels, collation_key, label

Value = Any

# Two computations of one number may differ by a few units in its last place.
_LAST_PLACES = 4 * np.finfo(float).eps
# Near 0, cancellation leaves more than that. It is measured against the column's spread.
_SHARE_OF_SPREAD = 1e-12
# What pandas' `infer_dtype` calls a column of numbers.
_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}


@dataclass(frozen=True)
class Logical:
    """R's three truth values, as 0, 1 and NaN."""

    values: Array


@dataclass(frozen=True)
class Dates:
    """Points in time, as days since 1970, with the pandas objects for Python functions."""

    values: Array
    original: Any


@dataclass(frozen=True)
class Matrix:
    """The several columns of one variable, with the suffixes of their names."""

    values: Array
    suffixes: tuple[str, ...]


@dataclass(frozen=True)
class Factor:
    """Labels, as positions in `levels`; -1 is missing.

    `ordered` lets them be compared by size. It does not choose their columns: `contrast` does.
    `column` names the column that they were read from, and `check` then looks for signs that it
    was misread. `factor()` clears it, since the user has then said that these are labels.
    `is_text` is true where the levels were found in text, and not declared as a categorical's are.
    """

    codes: Array
    levels: tuple[Any, ...]
    ordered: bool = False
    contrast: Any = None
    column: str | None = None
    is_text: bool = False

    @property
    def labels(self) -> list[str]:
        return [label(level) for level in self.levels]

    @property
    def holds_numbers(self) -> bool:
        """Whether this is a column of numbers that are stored as categories."""
        return self.column is not None and all(map(is_number, self.levels))

    def spread(self, by_level: Sequence[Any] | Array, missing: Any = np.nan) -> Array:
        """For each row, its level's entry in `by_level`."""
        return np.append(by_level, missing)[self.codes]

    def with_levels(self, levels: Sequence[Any]) -> "Factor":
        """The same labels among other levels. A label that is not among them goes missing."""
        position = {label(level): i for i, level in enumerate(levels)}
        moved = np.array([position.get(text, -1) for text in self.labels], dtype=np.intp)
        return self.recoded(self.spread(moved, -1), tuple(levels))

    def recoded(self, codes: Array, levels: tuple[Any, ...]) -> "Factor":
        return Factor(codes, levels, self.ordered, self.contrast, self.column, self.is_text)

    def used(self) -> "Factor":
        """Without the levels that no row has."""
        counts = np.bincount(self.codes.ravel() + 1, minlength=len(self.levels) + 1)[1:]
        if counts.all():
            return self
        return self.with_levels([self.levels[i] for i in np.flatnonzero(counts)])

    def check(self, as_numbers: bool = True) -> None:
        """Refuse labels that are misread numbers, or one label typed in several ways."""
        if self.column is not None:
            # The cell that made a column text may be in a row that was dropped.
            labels = self.labels if self.is_text else self.used().labels
            check_labels(self.column, labels, as_numbers, self.is_text)


@dataclass(frozen=True)
class Unreadable:
    """Fills a column that pandas cannot hold, which is an error only if the column is used."""

    reason: str


# From pandas and Python, and back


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
        if isinstance(cell, Unreadable):
            raise TypeError(f"{what} cannot be converted to pandas: {cell.reason}")
        if isinstance(cell, complex) or pd.api.types.is_list_like(cell):
            raise TypeError(f"{what} must hold numbers or labels, not {show(cell)}.")


def _kind(values: pd.Series) -> str:
    """What the cells are, in the words of pandas' `infer_dtype`."""
    by_dtype = {"b": "boolean", "f": "floating", "i": "integer", "u": "integer", "M": "datetime"}
    if values.dtype.kind in by_dtype:
        return by_dtype[values.dtype.kind]
    if isinstance(values.dtype, pd.StringDtype):
        return "string"
    return pd.api.types.infer_dtype(values.dropna().astype(object))


def _read_matrix(values: Any) -> Value:
    numbers = np.asarray(np.ma.filled(np.asanyarray(values, dtype=float), np.nan))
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


# One kind as another


def is_number(level: Any) -> bool:
    return isinstance(level, Real | Decimal) and not isinstance(level, bool)


def text_factor(codes: Array, texts: Sequence[str], column: str | None = None) -> Factor:
    """A factor whose levels are sorted as R sorts them. Blank text is missing."""
    levels = sorted({text for text in texts if text.strip()}, key=collation_key)
    return Factor(codes, tuple(texts), column=column, is_text=True).with_levels(levels)


def numeric(value: Value) -> Array:
    """The value as floats. Labels are refused."""
    if isinstance(value, np.ndarray):
        return value
    if isinstance(value, Logical | Dates):
        return value.values
    if isinstance(value, int | float):
        return np.array(float(value))
    if isinstance(value, Factor):
        value.check()
        if value.holds_numbers:
            raise TypeError(
                f"column {value.column!r} must be numbers, but holds numbers as categories. For "
                f"their values, write as.numeric({value.column}), or convert it with astype(float)."
            )
        what = "this" if value.column is None else f"column {value.column!r}"
        raise TypeError(f"{what} must be numbers, not labels such as {show(value.labels[:2])}.")
    if isinstance(value, Matrix):
        raise TypeError(f"expected one column, not {len(value.suffixes)}.")
    raise TypeError(f"expected numbers, not {show(value)}.")


def as_numbers(text: str, value: Value) -> Array:
    """`numeric`, with the variable's text in any error."""
    try:
        return numeric(value)
    except TypeError as error:
        raise TypeError(f"In {text}: {error}") from None


def as_factor(value: Value) -> Factor:
    """The value as labels, with its distinct values as sorted levels."""
    if isinstance(value, Factor):
        return value
    if isinstance(value, str):
        return Factor(np.array(0), (value,), is_text=True)
    values = numeric(value)
    present = ~np.isnan(values)
    if isinstance(value, Logical | bool):
        return Factor(np.where(present, values, -1).astype(np.intp), (False, True))
    if isinstance(value, Dates):
        codes, times = value.original.factorize(sort=True)
        return Factor(codes, tuple(times.astype(str)))
    distinct = np.unique(values[present])
    codes = np.where(present, np.searchsorted(distinct, values), -1)
    # As in R, numbers that agree to 15 digits are one level.
    levels = {label(level): level for level in distinct.tolist()}
    found = Factor(codes, tuple(distinct.tolist()))
    return found if len(levels) == len(distinct) else found.with_levels(list(levels.values()))


def listed(value: Value) -> tuple[Any, ...]:
    """The labels or numbers of a short vector, in its order."""
    found = as_factor(value)
    if (found.codes < 0).any():
        raise ValueError("a level or label cannot be missing or blank.")
    return tuple(found.levels[code] for code in np.ravel(found.codes))


# The rows of a value


def cells(value: Value) -> Array | None:
    """The array that a value holds, or None for a plain Python object."""
    if isinstance(value, np.ndarray):
        return value
    if isinstance(value, Factor):
        return value.codes
    return value.values if isinstance(value, Logical | Dates | Matrix) else None


def has_rows(value: Value, rows: int) -> bool:
    array = cells(value)
    return array is not None and array.shape[:1] == (rows,)


def is_missing(value: Value) -> Array:
    if isinstance(value, Factor):
        return value.codes < 0
    if isinstance(value, Matrix):
        return np.asarray(np.isnan(value.values).any(axis=1))
    return np.isnan(numeric(value))


def take(value: Value, rows: Any) -> Value:
    """The rows at some positions, or under a mask."""
    if isinstance(value, np.ndarray):
        return value[rows]
    if isinstance(value, Factor):
        return value.recoded(value.codes[rows], value.levels)
    if isinstance(value, Dates):
        return Dates(value.values[rows], value.original[rows] if np.ndim(rows) < 2 else None)
    return replace(value, values=value.values[rows])


def blank(value: Value, where: Array) -> Value:
    """The value, made missing in some rows."""
    if isinstance(value, np.ndarray):
        return np.where(where, np.nan, value)
    if isinstance(value, Factor):
        return replace(value, codes=np.where(where, -1, value.codes))
    if isinstance(value, Dates):
        return Dates(np.where(where, np.nan, value.values), value.original.where(~where))
    return replace(value, values=np.where(where, np.nan, value.values.T).T)


def joined(first: Value, second: Value) -> Value:
    """The rows of one column, and then those of another. Levels and zone are the first's."""
    if isinstance(first, Factor):
        other = as_factor(second).used()
        familiar = set(first.labels)
        levels = first.levels + tuple(x for x in other.levels if label(x) not in familiar)
        return first.recoded(np.append(first.codes, other.with_levels(levels).codes), levels)
    if isinstance(first, Dates):
        zone = first.original.tz
        if not isinstance(second, Dates) or (zone is None) != (second.original.tz is None):
            raise TypeError("expected dates like the fit's, which are all in a time zone or none.")
        times = second.original if zone is None else second.original.tz_convert(zone)
        return Dates(np.append(first.values, second.values), first.original.append(times))
    if isinstance(first, Matrix):
        return replace(first, values=np.vstack([first.values, np.asarray(cells(second))]))
    numbers = np.append(numeric(first), numeric(second))
    is_logical = isinstance(first, Logical) and isinstance(second, Logical)
    return Logical(numbers) if is_logical else numbers


def same(one: Value, other: Value) -> bool:
    """Whether two columns agree up to rounding, whatever their units and origin."""
    if isinstance(one, Factor) or isinstance(other, Factor):
        left, right = (as_factor(value) for value in (one, other))
        return np.array_equal(left.spread(left.labels, ""), right.spread(right.labels, ""))
    a, b = np.asarray(cells(one)), np.asarray(cells(other))
    if a.shape != b.shape:
        return False
    if np.array_equal(a, b, equal_nan=True):
        return True
    finite = a[np.isfinite(a).reshape(len(a), -1).all(axis=1)]
    spread = np.median(abs(finite - np.median(finite, axis=0)), axis=0) if len(finite) else 0
    return np.allclose(a, b, rtol=_LAST_PLACES, atol=_SHARE_OF_SPREAD * spread, equal_nan=True)


# Groups of rows


def members(codes: Array) -> list[Array]:
    """The positions in each group, for codes from 0 of which none is unused."""
    order = np.argsort(codes.astype(np.min_scalar_type(codes.max())), kind="stable")
    return np.split(order, np.cumsum(np.bincount(codes))[:-1])


def strata_of_groups(strata: Factor, groups: Factor, noun: str) -> Array:
    """The stratum of each group, which must lie in only one."""
    codes = np.empty(len(groups.levels), dtype=np.intp)
    codes[groups.codes] = strata.codes
    astride = codes[groups.codes] != strata.codes
    if astride.any():
        raise ValueError(
            f"The {noun} {groups.labels[groups.codes[astride.argmax()]]!r} lies in more than one "
            f"of the strata. Each {noun} needs a label of its own, within one stratum."
        )
    return codes
