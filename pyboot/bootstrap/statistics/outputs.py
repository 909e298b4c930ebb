"""What a user's function returns, as one row of numbers."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pyboot.checks import Array, plural, show

# The keys and positions that lead to a part of a nested value.
Path = tuple[Any, ...]


@dataclass(frozen=True)
class _Slot:
    """Stands for a name where a value has none: its position among `size` values."""

    position: int
    size: int


class Output(NamedTuple):
    """A value's numbers, and their names if any have one.

    The parts in `by_row` are labelled by row. Such labels are no names, so they go by position.
    """

    numbers: Array
    keys: list[Any] | None = None
    by_row: frozenset[Path] = frozenset()

    def names(self, own: str) -> tuple[str, ...]:
        """`own` is the function's name, which serves for a single value."""
        if self.keys is None and own and self.numbers.size == 1:
            return (own,)
        return tuple(
            _label(key) or f"t{i + 1}"
            for i, key in enumerate(self.keys or [()] * self.numbers.size)
        )

    def conformed(self, value: Any) -> Any:
        """A replicate's value, in the order of this one."""
        size = self.numbers.size
        if size == 1 and isinstance(value, float):
            return value
        other = output_of(value, self.by_row)
        if other.keys is not None and self.keys is not None:
            return other.numbers if other.keys == self.keys else self._by_name(other)
        is_one_nan = other.numbers.size == 1 and np.isnan(other.numbers[0])
        if other.numbers.size != size and not is_one_nan:
            raise ValueError(
                f"The statistic gave {plural(size, 'value')} on the data and now "
                f"{other.numbers.size}. Return a Series or a dict, whose values are matched by name"
            )
        return other.numbers

    def _by_name(self, other: "Output") -> Array:
        keys, expected = other.keys or [], self.keys or []
        found = dict(zip(keys, other.numbers, strict=True))
        if len(found) < len(keys) or len(set(expected)) < len(expected):
            raise ValueError(
                f"The statistic's names changed to {show(list(map(_label, keys)))}, and they repeat"
            )
        if new := found.keys() - set(expected):
            raise ValueError(
                f"The statistic gave a value {_label(new.pop())!r} that matches none that "
                "it gave on the data"
            )
        return np.array([found.get(key, np.nan) for key in expected])


def output_of(value: Any, by_row: frozenset[Path] = frozenset(), path: Path = ()) -> Output:
    if isinstance(value, pd.Series):
        return Output(_numbers(value.values), None if path in by_row else _keys(value))
    if isinstance(value, np.ndarray | float):
        return Output(_numbers(value))
    if isinstance(value, pd.DataFrame):
        rows = range(len(value)) if path in by_row else value.index
        return Output(_numbers(value.to_numpy()), [(row, key) for row in rows for key in value])
    if not isinstance(value, Mapping | list | tuple):
        return Output(_numbers(value))
    parts = [output_of(part, by_row, (*path, key)) for key, part in _items(value)]
    if isinstance(value, Mapping):
        return _joined(value, parts)
    fields = getattr(value, "_fields", None)
    if fields or any(part.keys for part in parts):
        return _joined(fields or [_Slot(i, len(parts)) for i in range(len(parts))], parts)
    return Output(np.concatenate([np.empty(0), *(part.numbers for part in parts)]))


def labelled_parts(value: Any, path: Path = ()) -> Iterator[tuple[Path, pd.Index]]:
    """The index of each Series and frame in a value."""
    if isinstance(value, pd.Series | pd.DataFrame):
        yield path, value.index
    elif isinstance(value, Mapping | list | tuple):
        for key, part in _items(value):
            yield from labelled_parts(part, (*path, key))


def _items(value: Any) -> Iterable[tuple[Any, Any]]:
    return value.items() if isinstance(value, Mapping) else enumerate(value)


def _joined(prefixes: Iterable[Any], parts: list[Output]) -> Output:
    keys: list[Any] = []
    for prefix, part in zip(prefixes, parts, strict=True):
        size = part.numbers.size
        keys += [(prefix, key) for key in part.keys or (_Slot(i, size) for i in range(size))]
    return Output(np.concatenate([np.empty(0), *(part.numbers for part in parts)]), keys)


def _label(key: Any) -> str:
    if not isinstance(key, tuple):
        return "" if isinstance(key, _Slot) else str(key)
    text = ":".join(filter(None, map(_label, key)))
    is_one_of_several = text and isinstance(key[-1], _Slot) and key[-1].size > 1
    return f"{text}[{key[-1].position}]" if is_one_of_several else text


def _keys(value: pd.Series) -> list[Any] | None:
    """Default labels are no names, except in the result of `value_counts`."""
    is_default = isinstance(value.index, pd.RangeIndex) and value.index.name is None
    return (
        None if is_default and value.name not in ("count", "proportion") else value.index.tolist()
    )


def _numbers(value: Any) -> Array:
    if isinstance(value, np.ma.MaskedArray):
        value = np.ma.filled(value.astype(float), np.nan)
    array = np.asarray(value)
    if array.dtype.kind in "biuf":
        return array.astype(float).ravel()
    if array.dtype.kind == "O" and all(hasattr(x, "__float__") or x is pd.NA for x in array.flat):
        return np.where(pd.isna(array), np.nan, array).astype(float).ravel()
    raise TypeError(f"The statistic must return real numbers, not {show(value)}")
