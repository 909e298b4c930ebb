"""What an expression evaluates to. Numbers are float arrays, in which NaN is missing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from pyboot.checks import Array, show
from pyboot.data.labels import check_labels, collation_key, label

Value = Any

# Two computations of one number may differ by a few units in its last place, and where they
# cancel, by a small share of the column's typical distance from its middle.
_LAST_PLACES = 4 * np.finfo(float).eps
_SHARE_OF_SPREAD = 1e-12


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

    `column` names the column that they came from, until `factor()` vouches for them.
    `ordered` lets them be compared by size; only `contrast` changes their columns.
    `is_text` is false where the levels were declared, as a categorical's are.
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
        """Each row's entry in a table that has one for each level."""
        return np.append(by_level, missing)[self.codes]

    def with_levels(self, levels: Sequence[Any]) -> "Factor":
        """The same labels among other levels. A label that is not among them goes missing."""
        position = {label(level): i for i, level in enumerate(levels)}
        moved = np.array([position.get(text, -1) for text in self.labels], dtype=np.intp)
        return self.recoded(self.spread(moved, -1), tuple(levels))

    def recoded(self, codes: Array, levels: tuple[Any, ...]) -> "Factor":
        return Factor(codes, levels, self.ordered, self.contrast, self.column, self.is_text)

    def used(self) -> "Factor":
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


def is_number(level: Any) -> bool:
    return isinstance(level, Real | Decimal) and not isinstance(level, bool)


def text_factor(codes: Array, texts: Sequence[str], column: str | None = None) -> Factor:
    """A factor whose levels are sorted as R sorts them. Blank text is missing."""
    levels = sorted({text for text in texts if text.strip()}, key=collation_key)
    return Factor(codes, tuple(texts), column=column, is_text=True).with_levels(levels)


def numeric(value: Value) -> Array:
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
