"""The candidates: each a value for the method's parameters and the formula's variables."""

import itertools
import numbers
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array, show

Settings = dict[str, Any]

_MOST_CANDIDATES = 100_000


@dataclass(frozen=True)
class Grid:
    """`rows` are in the caller's order, in which caret deals out its seeds."""

    rows: list[Settings]

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def names(self) -> list[str]:
        return list(self.rows[0])

    def crossed(self, values: Mapping[str, Any]) -> "Grid":
        return Grid([row | more for more in _product(values) for row in self.rows])

    def order(self, signs: Mapping[str, int]) -> Array:
        """The rows by the numeric ones among `signs`, rising for 1 and falling for -1."""
        keys = [
            [signs[name] * row[name] for row in self.rows]
            for name in self.names
            if name in signs and all(isinstance(row[name], numbers.Real) for row in self.rows)
        ]
        return np.lexsort([np.arange(len(self)), *reversed(keys)])

    def sharing(self, names: list[str]) -> list[Array]:
        """The groups of rows that agree on `names`."""
        groups: dict[Any, list[int]] = {}
        for position, row in enumerate(self.rows):
            groups.setdefault(tuple(_identity(row[name]) for name in names), []).append(position)
        return [np.array(group) for group in groups.values()]

    def columns(self) -> dict[str, Any]:
        """A column for each parameter. None stays None, and is not made a missing number."""
        found = {name: [row[name] for row in self.rows] for name in self.names}
        return {
            name: values if all(map(np.isscalar, values)) else np.fromiter(values, object)
            for name, values in found.items()
        }


def rows_of(tune_grid: Any) -> list[Settings]:
    """A dict is crossed, like R's expand.grid; a data frame or a ParameterGrid gives the rows."""
    if tune_grid is None:
        return [{}]
    if isinstance(tune_grid, pd.DataFrame):
        return _limited(tune_grid.to_dict("records"))
    if isinstance(tune_grid, Mapping):
        return _product(tune_grid)
    if hasattr(tune_grid, "param_grid") and isinstance(tune_grid, Iterable):
        return _limited(tune_grid)
    if isinstance(tune_grid, list | tuple) and all(isinstance(p, Mapping) for p in tune_grid):
        return _limited(row for part in tune_grid for row in _product(_as_axes(part)))
    raise TypeError(
        f"tune_grid must be a dict such as {{'k': [1, 3]}} or a data frame, not {show(tune_grid)}."
    )


def _as_axes(part: Mapping[str, Any]) -> dict[str, Any]:
    """In a list of dicts a tuple is one value, such as the sizes of a network's layers."""
    axes = list | range | np.ndarray | pd.Series | pd.Index
    return {name: value if isinstance(value, axes) else [value] for name, value in part.items()}


def names_in(rows: list[Settings]) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in row))


def grid_of(rows: list[Settings], completed: Callable[[Settings], Settings]) -> Grid:
    """`completed` adds the method's own values to a row that lacks a name of the others."""
    if not rows:
        raise ValueError("tune_grid needs rows, but has none.")
    names = names_in(rows)
    rows = [row if len(row) == len(names) else completed(row) for row in rows]
    if lacking := [name for name in names if any(name not in row for row in rows)]:
        raise ValueError(
            f"tune_grid needs rows that have the same names, but one lacks {lacking[0]!r}."
        )
    grid = Grid([{name: _plain(row[name]) for name in names} for row in rows])
    for group in grid.sharing(grid.names):
        if len(group) > 1:
            raise ValueError(f"tune_grid has {spelled(grid.rows[group[0]])} more than once.")
    return grid


def spelled(settings: Settings) -> str:
    return ", ".join(f"{name} = {show(value)}" for name, value in settings.items())


def _product(values: Mapping[str, Any]) -> list[Settings]:
    axes = [v if _is_axis(v) else [v] for v in reversed(list(values.values()))]
    return _limited(
        dict(zip(values, reversed(row), strict=True)) for row in itertools.product(*axes)
    )


def _limited(rows: Iterable[Any]) -> list[Settings]:
    first = list(itertools.islice(rows, _MOST_CANDIDATES + 1))
    if len(first) > _MOST_CANDIDATES:
        raise ValueError(f"tune_grid has over {_MOST_CANDIDATES:,} candidates, which is the limit.")
    return first


def _is_axis(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | Mapping)


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _identity(value: Any) -> Any:
    # To scikit-learn, 1 and 1.0 can be a count and a share.
    return repr(value) if np.isscalar(value) or isinstance(value, list | tuple) else id(value)
