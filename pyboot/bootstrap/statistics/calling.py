"""How a user's function is called: which arguments it takes, and on whose copy of the data."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import show
from pyboot.data import as_frame, from_foreign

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
    """A private copy, which no later change to the caller's data reaches."""
    return data.copy()


def scratch(data: Any) -> Any:
    """A copy that a function may write to."""
    return data.copy("K") if isinstance(data, np.ndarray) else data.copy(deep=_NEEDS_DEEP_COPY)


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


def second_parameter(
    function: Callable[..., Any], keywords: Mapping[str, Any]
) -> inspect.Parameter | None:
    """The parameter that follows the data, among those that `keywords` leave free."""
    return next(iter(_free(function, keywords)[1:]), None)


def _free(function: Callable[..., Any], keywords: Mapping[str, Any]) -> list[inspect.Parameter]:
    return [p for p in parameters(function) if p.kind in _POSITIONAL and p.name not in keywords]


def bound(function: Callable[..., Any], keywords: Mapping[str, Any]) -> Callable[..., Any]:
    """The function of only its one or two leading arguments."""
    free = _free(function, keywords)
    if len(free) > 2 and free[2].default is free[2].empty:
        raise TypeError(f"The statistic needs {free[2].name!r} as well. Pass it as a keyword.")
    if not keywords:
        return function
    if free[:2] == _free(function, {})[: len(free[:2])]:
        return partial(function, **keywords)
    return partial(_by_name, function, [p.name for p in free[:2]], keywords)


def _by_name(
    function: Callable[..., Any], names: list[str], keywords: Mapping[str, Any], *args: Any
) -> Any:
    return function(**dict(zip(names, args, strict=False)), **keywords)


def add_hint(error: Exception, has_positions: bool) -> None:
    """Explain pandas' errors for R's ways of picking rows."""
    key = error.args[0] if error.args else None
    text = str(error)
    if "duplicate" in text or "identically-labeled" in text or "Unalignable" in text:
        error.add_note(
            "pandas matches rows by label, and a resample repeats labels. Use "
            "d.iloc[i].reset_index(drop=True), or .to_numpy() to match rows by position."
        )
    elif not has_positions or not isinstance(error, KeyError | pd.errors.InvalidIndexError):
        return
    elif isinstance(key, tuple) or "are in the [columns]" in text:
        error.add_note("R's d[i, ] is d.iloc[i] in pandas, where d[i] picks columns.")
    elif "not in index" in text or "are in the [" in text:
        error.add_note("i holds positions, but [i] and .loc[i] look up labels. Use .iloc[i].")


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
