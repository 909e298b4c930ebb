"""The columns and the caller's variables that a formula or an expression uses."""

import copy
import importlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array, nearest, show
from pyboot.data import (
    Value,
    column_hint,
    column_keys,
    from_foreign,
    from_python,
    per_row,
    read,
    read_column,
    same,
    take,
)
from pyboot.engine import Portable
from pyboot.language.contrasts import PatsyContrast, contrast_of
from pyboot.language.lookup import look_up, resolve
from pyboot.language.syntax import Mentions, Node, mentions
from pyboot.language.vocabulary import CONSTANTS

_Vector = (
    list | tuple | range | np.ndarray | pd.Series | pd.Index | pd.api.extensions.ExtensionArray
)


@dataclass(frozen=True)
class _Module:
    """A module, or one of its attributes, by name, which pickles."""

    name: str
    attribute: str | None = None

    def load(self) -> Any:
        module = importlib.import_module(self.name)
        return module if self.attribute is None else getattr(module, self.attribute)


def _by_name(value: Any) -> Any:
    """Modules do not pickle, and nor do patsy's transforms, which pose as their classes."""
    if isinstance(value, ModuleType):
        return _Module(value.__name__)
    if hasattr(value, "__patsy_stateful_transform__"):
        import patsy.builtins

        names = (name for name, known in vars(patsy.builtins).items() if known is value)
        return next((_Module("patsy.builtins", name) for name in names), value)
    return value


class _Origin:
    """A copy of the frame that arrays came with. Any of its columns may have gone into them."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame = frame.copy()

    @cached_property
    def columns(self) -> dict[str, Value]:
        return _readable(self.frame, column_keys(self.frame))

    def __getstate__(self) -> dict[str, Any]:
        return {"columns": self.columns}  # the frame's other cells may not pickle


def _readable(frame: pd.DataFrame, names: Iterable[str]) -> dict[str, Value]:
    keys, found = column_keys(frame), {}
    for name in names:
        with suppress(KeyError, TypeError, ValueError, OverflowError):
            found[name] = read_column(frame, keys[name])
    return found


@dataclass(frozen=True)
class Table:
    """`borrowed` names the columns that came as arrays, beside the frame `origin`."""

    columns: dict[str, Value]
    variables: dict[str, Any]
    index: pd.Index
    borrowed: frozenset[str] = frozenset()
    origin: _Origin | None = None

    def __getstate__(self) -> dict[str, Any]:
        variables = {k: Portable(v) if callable(v) else v for k, v in self.variables.items()}
        return vars(self) | {"variables": variables}

    def take(self, rows: Any) -> "Table":
        columns = {name: take(value, rows) for name, value in self.columns.items()}
        return replace(self, columns=columns, index=self.index[rows], origin=None)

    def with_column(self, name: str, value: Value) -> "Table":
        return replace(self, columns=self.columns | {name: value})

    def with_array(self, name: str, value: Value, frame: pd.DataFrame) -> "Table":
        # Other rows will be matched against these, so they must not be views of the caller's.
        columns, origin = copy.deepcopy(self.columns | {name: value}), self.origin or _Origin(frame)
        return replace(self, columns=columns, borrowed=self.borrowed | {name}, origin=origin)

    def variable(self, name: str) -> Value:
        value = self.variables[name]
        if isinstance(value, _Module):
            return value.load()
        return from_python(value)

    def settings(self) -> str:
        """The values of the caller's variables, for printing."""
        return ", ".join(
            f"{name} = {show(np.asarray(value).tolist())}"
            for name, value in self.variables.items()
            if not (
                callable(value)
                or isinstance(value, _Module | PatsyContrast)
                or value is CONSTANTS.get(name)
            )
        )

    def rebind(self, frame: pd.DataFrame, needed: Iterable[str]) -> "Table":
        """The same variables, with the `needed` columns read from other rows."""
        keys, columns, lent = column_keys(frame), {}, []
        for name in needed:
            if name in keys:
                columns[name] = read_column(frame, keys[name])
            elif name in self.borrowed:
                lent.append(name)
            else:
                raise ValueError(f"The data has no column {name!r}.{column_hint(name, keys)}")
        if not lent:
            return Table(columns, self.variables, frame.index)
        rows = self._same_rows(frame, lent[0])
        columns |= {name: take(self.columns[name], rows) for name in lent}
        return Table(columns, self.variables, frame.index, frozenset(lent), _Origin(frame))

    def _same_rows(self, frame: pd.DataFrame, name: str) -> Array:
        """Where the frame's rows are among these. Labels alone prove little: most count from 0."""
        before = self.origin.columns if self.origin else {}
        now, rows = _readable(frame, before), np.array([-1])
        if now and frame.index.equals(self.index):
            rows = np.arange(len(frame))
        elif now and self.index.is_unique and self.columns.keys() - self.borrowed <= now.keys():
            rows = self.index.get_indexer(frame.index)
        if (rows < 0).any():
            cause = "do not match its rows by label"
        elif changed := [key for key in now if not same(take(before[key], rows), now[key])]:
            cause = f"differ from its rows in {changed[0]!r}"
        else:
            return rows
        raise ValueError(
            f"The fit got {name.strip('()')} as an array, and these rows {cause}. "
            "Make it a column of the data, and fit again with the column's name."
        )

    def used_by(self, nodes: Iterable[Node]) -> list[str]:
        """The names of the columns that `nodes` mention."""
        found = (resolve(name, self.columns, is_call) for name, is_call in mentions(tuple(nodes)))
        return list(dict.fromkeys(name for name in found if name is not None))


def bind(nodes: tuple[Node, ...], frame: pd.DataFrame, given: Mapping[str, Any] = {}) -> Table:
    """Find each name among the frame's columns, then in `given`, then in the caller's scope."""
    return bind_names(mentions(nodes), frame, column_keys(frame), given)


def bind_names(
    names: Mentions, frame: pd.DataFrame, keys: Mapping[str, Any], given: Mapping[str, Any]
) -> Table:
    columns, others = {}, []
    for name, is_call in names:
        found = resolve(name, keys, is_call)
        if found is not None and (found == name or _is_attribute(name, found)):
            columns[found] = read_column(frame, keys[found])
        else:
            others.append((name, is_call))
    table = Table(columns, {}, frame.index)
    if others:
        for name, value in look_up(others, given, keys).items():
            table = _with_variable(table, name, value, frame)
    return table


def _is_attribute(name: str, column: str) -> bool:
    return name[len(column) + 1 :].partition(".")[0] in _series_attributes()


@cache
def _series_attributes() -> frozenset[str]:
    return frozenset(dir(pd.Series))


def _with_variable(table: Table, name: str, value: Any, frame: pd.DataFrame) -> Table:
    """The table with its own copy of a variable, which is a column if it has the data's length."""
    if hasattr(value, "__array__") and not isinstance(value, type):
        value = from_foreign(value)
    if isinstance(value, pd.DataFrame):
        raise TypeError(
            f"{name!r} is a data frame. Name its columns alone, and pass it as the data."
            + nearest(name, column_keys(frame))
        )
    if hasattr(value, "code_with_intercept") and not isinstance(value, type):
        value = contrast_of(value)
    if isinstance(value, dict | set | _Vector):
        value = copy.deepcopy(value)
    if isinstance(value, _Vector) and np.shape(value)[:1] == (len(frame),):
        return table.with_array(name, read(per_row(name, value, frame), name), frame)
    table.variables[name] = _by_name(value)
    return table
