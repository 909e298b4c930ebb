"""What a user's function returns, as one row of numbers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array, plural, show
from pyboot.models.fit import BASELINES


@dataclass(frozen=True)
class Outputs:
    """The shape of the value on the original data, to which each replicate's must conform."""

    size: int
    keys: list[Any] | None
    baselines: Mapping[str, Any]

    def row(self, value: Any) -> Any:
        if self.size == 1 and isinstance(value, float):
            return value
        numbers, keys = flatten(value)
        if keys is not None and self.keys is not None:
            return self._by_name(numbers, keys, _baselines(value))
        if numbers.size != self.size and not (numbers.size == 1 and np.isnan(numbers[0])):
            raise ValueError(
                f"The statistic gave {plural(self.size, 'value')} on the data and now "
                f"{numbers.size}. Return a Series or a dict, whose values are matched by name"
            )
        return numbers

    def _by_name(self, numbers: Array, keys: list[Any], baselines: Any) -> Array:
        if keys == self.keys and baselines == self.baselines:
            return numbers
        found, expected = dict(zip(keys, numbers, strict=True)), self.keys or []
        if len(found) < len(keys) or len(set(expected)) < self.size:
            raise ValueError(f"The statistic's names changed to {show(keys)}, and they repeat")
        if new := found.keys() - set(expected):
            raise ValueError(
                f"The statistic named a value {show(new.pop())}, which it did not on the data"
            )
        # A coefficient that lost its reference level has the same name and another meaning.
        found = {
            k: x for k, x in found.items() if baselines.get(k, ()) == self.baselines.get(k, ())
        }
        return np.array([found.get(key, np.nan) for key in expected])


def outputs_of(value: Any) -> Outputs:
    numbers, keys = flatten(value)
    if not numbers.size:
        raise ValueError("The statistic returned no values")
    return Outputs(numbers.size, keys, _baselines(value))


def _baselines(value: Any) -> Any:
    return value.attrs.get(BASELINES, {}) if isinstance(value, pd.Series) else {}


def flatten(value: Any) -> tuple[Array, list[Any] | None]:
    """The numbers in a value, and their names if it has any."""
    if isinstance(value, pd.Series):
        return _numbers(value.values), _names(value.index)
    if isinstance(value, np.ndarray):
        return _numbers(value), None
    if isinstance(value, pd.DataFrame):
        return _numbers(value.to_numpy()), [(row, key) for row in value.index for key in value]
    if isinstance(value, Mapping):
        parts = {key: flatten(part)[0] for key, part in value.items()}
        keys = [key if x.size == 1 else (key, i) for key, x in parts.items() for i in range(x.size)]
        return np.concatenate([np.empty(0), *parts.values()]), keys
    if isinstance(value, list | tuple):
        numbers = np.concatenate([np.empty(0), *(flatten(part)[0] for part in value)])
        fields = list(getattr(value, "_fields", ()))
        return numbers, fields if len(fields) == numbers.size else None
    return _numbers(value), None


def _names(index: pd.Index) -> list[Any] | None:
    """Default labels are no names, nor are the repeated ones of a resample's rows."""
    if isinstance(index, pd.RangeIndex) and index.name is None:
        return None
    return index.tolist() if index.dtype.kind != "i" or index.is_unique else None


def _numbers(value: Any) -> Array:
    if isinstance(value, np.ma.MaskedArray):
        value = np.ma.filled(value.astype(float), np.nan)
    array = np.asarray(value)
    if array.dtype.kind in "biuf":
        return array.astype(float).ravel()
    if array.dtype.kind == "O" and all(hasattr(x, "__float__") or x is pd.NA for x in array.flat):
        return np.where(pd.isna(array), np.nan, array).astype(float).ravel()
    raise TypeError(f"The statistic must return real numbers, not {show(value)}")
