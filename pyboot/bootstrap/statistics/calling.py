"""How a user's function is called, and what it is given in each replicate."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from pyboot.bootstrap.units import Place, Units, values_at
from pyboot.checks import Array, show
from pyboot.data import Draw, from_foreign

_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
# From pandas 3 on, writing to a shallow copy never reaches the original.
_NEEDS_DEEP_COPY = int(pd.__version__.partition(".")[0]) < 3


@dataclass(frozen=True)
class Arguments:
    """Makes a function's `arity` arguments from the positions of a replicate's rows.

    Default row labels stay 0, 1, 2... Others travel with their rows, unless there is a `calendar`.
    `clusters` are the groups, clusters or parts of them, of which each draw gets a name of its own.
    `refusal` says why no cluster may be drawn twice.
    """

    data: Any
    arity: int
    calendar: pd.Index | None = None
    clusters: tuple[Units, ...] | None = None
    refusal: str = ""

    def of_positions(self, positions: Array) -> tuple[Any, ...]:
        if self.refusal and np.bincount(positions).max() > 1:
            raise ValueError(self.refusal)
        if self.clusters is not None and not _is_permutation(positions, len(self.data)):
            rows = rows_at(self.data, positions)
            for groups in self.clusters:
                rows = self.renamed(rows, groups, draw_numbers(groups, positions))
            return self.of_dataset(rows)
        if self.arity == 2:
            return scratch(self.data), positions
        return (rows_at(self.data, positions, self.calendar),)

    def shuffled(self, column: str, order: Array) -> pd.DataFrame:
        return self.data.assign(**{column: self.data[column].array.take(order)})

    def draw(self, positions: Array) -> Draw:
        """What a split inside the function needs, to tell which rows are copies."""
        return Draw(self.data, positions.copy(), self._renamed_columns, self._keeps_labels)

    @cached_property
    def _keeps_labels(self) -> bool:
        picks_own_rows = self.arity == 2 and self.clusters is None
        return picks_own_rows or not has_default_labels(self.data)

    @cached_property
    def _renamed_columns(self) -> tuple[Any, ...]:
        if not self.clusters or isinstance(self.data, np.ndarray):
            return ()
        return tuple(
            (self.data.index.names if is_level else self.data.columns)[position]
            for groups in self.clusters
            for position, is_level in groups.places
        )

    def of_dataset(self, data: Any) -> tuple[Any, ...]:
        return (data,) if self.arity == 1 else (data, np.arange(len(data)))

    def renamed(self, rows: Any, groups: Units, numbers: Array) -> Any:
        """Put each of the `rows` under the name of the group with its number."""
        first_rows = np.unique(np.asarray(groups.clusters), return_index=True)[1]
        for place in groups.places:
            names = values_at(self.data, place)[first_rows]
            if numbers.max() >= len(names):
                names = _with_spares(names, numbers.max() + 1 - len(names))
            rows = replaced(rows, place, names[numbers])
        return rows


def rows_at(data: Any, positions: Array, calendar: pd.Index | None = None) -> Any:
    if isinstance(data, np.ndarray):
        return data.take(positions, axis=0)
    taken = data.take(positions)
    if calendar is not None:
        taken.index = calendar[: len(taken)]
    elif has_default_labels(data):
        taken.index = data.index if len(data) == len(taken) else pd.RangeIndex(len(taken))
    return taken


def has_default_labels(data: Any) -> bool:
    if not isinstance(data, pd.DataFrame | pd.Series):
        return True
    index = data.index
    return index.name is None and index.dtype.kind == "i" and index.equals(pd.RangeIndex(len(data)))


def draw_numbers(groups: Units, positions: Array) -> Array:
    """For each row of a resample, the draw that it came with: its second copy is another's."""
    earlier_copies = pd.Series(positions).groupby(positions).cumcount().to_numpy()
    draws = np.asarray(groups.clusters, np.int64)[positions] * len(positions) + earlier_copies
    return np.unique(draws, return_inverse=True)[1]


def replaced(rows: Any, place: Place, values: pd.Index) -> Any:
    """Write `values` to a column or an index level of `rows`."""
    if isinstance(values, pd.CategoricalIndex):
        values = values.remove_unused_categories()
    if place.is_level:
        levels = [rows.index.get_level_values(j) for j in range(rows.index.nlevels)]
        levels[place.position] = values.rename(levels[place.position].name)
        rows.index = pd.MultiIndex.from_arrays(levels) if len(levels) > 1 else levels[0]
    elif isinstance(rows, np.ndarray):
        rows = rows.astype(np.result_type(rows, values.to_numpy()))
        rows[:, place.position] = values
    else:
        rows.isetitem(place.position, values.array)
    return rows


def _with_spares(names: pd.Index, count: int) -> pd.Index:
    if names.dtype.kind == "f" and (names % 1 > 0).any():
        # Fractions may be measurements, so spares stay within their range: in its widest gap.
        known = np.sort(names[np.isfinite(names)].to_numpy(float))
        gap = known[np.diff(known).argmax() :][:2]
        return names.append(pd.Index(np.linspace(gap[0], gap[1], count + 2)[1:-1]))
    if names.dtype.kind in "iuf":
        return names.append(pd.Index(names.max() + np.arange(1, count + 1)))
    return pd.Index([f"cluster {k}" for k in range(len(names) + count)])


def _is_permutation(positions: Array, n: int) -> bool:
    return len(positions) == n and np.bincount(positions).max() == 1


def scratch(data: Any) -> Any:
    """A copy that a function may write to."""
    return data.copy("K") if isinstance(data, np.ndarray) else data.copy(deep=_NEEDS_DEEP_COPY)


# The function's own parameters


def parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    try:
        return list(inspect.signature(function).parameters.values())
    except ValueError:  # some built-in functions have no signature
        return [
            inspect.Parameter("args", inspect.Parameter.VAR_POSITIONAL),
            inspect.Parameter("kwargs", inspect.Parameter.VAR_KEYWORD),
        ]


def name_of(function: Callable[..., Any]) -> str:
    """Empty for a lambda, or another callable that has no name."""
    return getattr(function, "__name__", "").replace("<lambda>", "")


def accepts(function: Callable[..., Any], keyword: str) -> bool:
    return any(p.name == keyword or p.kind == p.VAR_KEYWORD for p in parameters(function))


def second_parameter(
    function: Callable[..., Any], keywords: Mapping[str, Any]
) -> inspect.Parameter | None:
    """The parameter that follows the data, among those that `keywords` leave free."""
    return next(iter(_free(function, keywords)[1:]), None)


def _free(function: Callable[..., Any], keywords: Mapping[str, Any]) -> list[inspect.Parameter]:
    return [p for p in parameters(function) if p.kind in _POSITIONAL and p.name not in keywords]


def bound(
    function: Callable[..., Any], keywords: Mapping[str, Any], most: int = 2
) -> Callable[..., Any]:
    """The function of only its leading arguments, of which it gets up to `most`."""
    free = _free(function, keywords)
    if len(free) > most and free[most].default is free[most].empty:
        raise TypeError(f"The statistic needs {free[most].name!r} as well. Pass it as a keyword.")
    if not keywords:
        return function
    if free[:most] == _free(function, {})[: len(free[:most])]:
        return partial(function, **keywords)
    return partial(_by_name, function, [p.name for p in free[:most]], keywords)


def takes(count: int, function: Callable[..., Any], keywords: Mapping[str, Any]) -> bool:
    """Whether it can take this many arguments before the `keywords`."""
    takes_any = any(p.kind == p.VAR_POSITIONAL for p in parameters(function))
    return takes_any or len(_free(function, keywords)) >= count


def bound_to(
    count: int, function: Callable[..., Any], keywords: Mapping[str, Any], what: str
) -> Any:
    """As `bound`, for a function that must take `count` arguments, which are `what`."""
    if not takes(count, function, keywords):
        raise TypeError(f"The statistic must take {count} arguments: {what}.")
    return bound(function, keywords, count)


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
