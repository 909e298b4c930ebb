"""How a user's function is called: which arguments it takes, and on whose copy of the data."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array, show
from pyboot.formula.columns import as_frame, from_foreign

_POSITIONS = {"i", "ii", "idx", "ind", "inds", "index", "indices", "indexes", "rows"}
_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
# From pandas 3 on, writing to a shallow copy never reaches the original.
_NEEDS_DEEP_COPY = int(pd.__version__.partition(".")[0]) < 3


def as_data(data: Any) -> Any:
    """An array, a Series or a data frame with at least one row."""
    data = from_foreign(data)
    if isinstance(data, Mapping):
        data = as_frame(data)
    if isinstance(data, list | tuple) and data and np.ndim(data[0]) > 0:
        lengths = {len(part) for part in data}
        if isinstance(data, tuple) or len(lengths) > 1 or len(data) <= max(lengths):
            raise ValueError(
                f"data looks like {len(data)} samples, but it must have a row "
                "for each observation. "
                "Join separate samples and give strata=; make paired ones the columns of a frame."
            )
    if not isinstance(data, pd.DataFrame | pd.Series):
        data = np.asanyarray(data)
    if data.ndim == 0:
        raise TypeError(
            f"data must be an array, a Series or a data frame, not {show(data.item())}."
        )
    if not len(data):
        raise ValueError("data has no rows.")
    return data


def snapshot(data: Any) -> Any:
    """A private copy. Numeric row labels are reset, so that [i], .loc and .iloc agree."""
    data = data.copy()
    if not isinstance(data, np.ndarray) and _has_numbers(data.index.get_level_values(0)):
        data.index = pd.RangeIndex(len(data))
    return data


def _has_numbers(labels: pd.Index) -> bool:
    labels = labels.categories if isinstance(labels, pd.CategoricalIndex) else labels
    return any(word in labels.inferred_type for word in ("integer", "float", "decimal", "interval"))


def scratch(data: Any) -> Any:
    """A copy that a function may write to."""
    return data.copy("K") if isinstance(data, np.ndarray) else data.copy(deep=_NEEDS_DEEP_COPY)


def rows_at(data: Any, positions: Array) -> Any:
    if isinstance(data, np.ndarray):
        return data.take(positions, axis=0)
    taken = data.take(positions)
    if isinstance(data.index, pd.RangeIndex):
        taken.index = data.index if len(data) == len(taken) else pd.RangeIndex(len(taken))
    return taken


def parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    try:
        return list(inspect.signature(function).parameters.values())
    except ValueError:  # some built-in functions have no signature
        return [
            inspect.Parameter("args", inspect.Parameter.VAR_POSITIONAL),
            inspect.Parameter("kwargs", inspect.Parameter.VAR_KEYWORD),
        ]


def accepts(function: Callable[..., Any], keyword: str) -> bool:
    return any(p.name == keyword or p.kind == p.VAR_KEYWORD for p in parameters(function))


def second_argument(function: Callable[..., Any], keywords: Mapping[str, Any]) -> str:
    """What follows the data: "positions" by its name, some "other", "optional" or "none"."""
    free = _free(function, keywords)
    if len(free) < 2:
        return "none"
    if free[1].name in _POSITIONS:
        return "positions"
    return "other" if free[1].default is free[1].empty else "optional"


def _free(function: Callable[..., Any], keywords: Mapping[str, Any]) -> list[inspect.Parameter]:
    return [p for p in parameters(function) if p.kind in _POSITIONAL and p.name not in keywords]


def bound(
    function: Callable[..., Any], keywords: Mapping[str, Any], wants_second: bool
) -> tuple[Callable[..., Any], int]:
    """The function of only its one or two leading arguments, and how many those are."""
    free, second = _free(function, keywords), second_argument(function, keywords)
    if len(free) > 2 and free[2].default is free[2].empty:
        raise TypeError(f"The statistic needs {free[2].name!r} as well. Pass it as a keyword.")
    count = 1 if second == "none" or (second == "optional" and not wants_second) else 2
    if not keywords:
        return function, count
    if free[:count] == _free(function, {})[:count]:
        return partial(function, **keywords), count
    return partial(_by_name, function, [p.name for p in free[:count]], keywords), count


def _by_name(
    function: Callable[..., Any], names: list[str], keywords: Mapping[str, Any], *args: Any
) -> Any:
    return function(**dict(zip(names, args, strict=True)), **keywords)


def named_columns(data: Any) -> dict[str, Any]:
    """The columns by the names that an expression knows them by: x for one, V1, V2... for more."""
    data = from_foreign(data)
    if isinstance(data, pd.DataFrame | Mapping):
        return {str(name): column for name, column in data.items()}
    if isinstance(data, pd.Series):
        return {"x": data} | ({} if data.name is None else {str(data.name): data})
    data = np.asanyarray(data)
    if data.dtype.names:
        return {name: data[name] for name in data.dtype.names}
    if data.ndim > 2:
        raise ValueError(f"An expression needs data in rows and columns, not {show(data)}.")
    return {"x": data} if data.ndim == 1 else {f"V{j + 1}": x for j, x in enumerate(data.T)}
