"""The columns and the caller's variables that a formula or an expression uses."""

import builtins
import copy
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import nearest, show
from pyboot.engine import Portable
from pyboot.formula.columns import column, column_keys, from_python, per_row, read
from pyboot.formula.environment import caller_scope
from pyboot.formula.syntax import Call, Name, Node, walk
from pyboot.formula.values import Value, same, take
from pyboot.formula.vocabulary import CONSTANTS, KNOWN, PATSY_NAMES


@dataclass(frozen=True)
class _Module:
    """A module by its name, which pickles."""

    name: str


@dataclass(frozen=True)
class Table:
    """`borrowed` names the columns that came as arrays, not from the data frame."""

    columns: dict[str, Value]
    variables: dict[str, Any]
    index: pd.Index
    borrowed: frozenset[str] = frozenset()

    def __getstate__(self) -> dict[str, Any]:
        variables = {k: Portable(v) if callable(v) else v for k, v in self.variables.items()}
        return vars(self) | {"variables": variables}

    def take(self, rows: Any) -> "Table":
        columns = {name: take(value, rows) for name, value in self.columns.items()}
        return replace(self, columns=columns, index=self.index[rows])

    def with_column(self, name: str, value: Value, borrowed: bool = False) -> "Table":
        lent = self.borrowed | {name} if borrowed else self.borrowed
        return Table(self.columns | {name: value}, self.variables, self.index, lent)

    def variable(self, name: str) -> Value:
        value = self.variables[name]
        return (
            __import__(value.name, fromlist=["_"])
            if isinstance(value, _Module)
            else from_python(value)
        )

    def settings(self) -> str:
        """The values of the caller's variables, for printing."""
        return ", ".join(
            f"{name} = {show(np.asarray(value).tolist())}"
            for name, value in self.variables.items()
            if not (callable(value) or isinstance(value, _Module) or value is CONSTANTS.get(name))
        )

    def rebind(self, frame: pd.DataFrame, needed: Iterable[str]) -> "Table":
        """The same variables, with the `needed` columns read from other rows."""
        keys, columns, lent = column_keys(frame), {}, []
        for name in needed:
            if name in keys:
                columns[name] = read(column(frame, keys[name]), name)
            elif name in self.borrowed:
                lent.append(name)
            else:
                raise ValueError(f"The data has no column {name!r}.{nearest(name, keys)}")
        if lent:
            rows = self._same_rows(frame.index, columns, lent[0])
            columns |= {name: take(self.columns[name], rows) for name in lent}
        return Table(columns, self.variables, frame.index, frozenset(lent))

    def _same_rows(self, index: pd.Index, columns: dict[str, Value], name: str) -> Any:
        rows = np.arange(len(index))
        if not index.equals(self.index):
            rows = self.index.get_indexer(index) if self.index.is_unique else np.array([-1])
        if (rows < 0).any() or not all(
            same(take(self.columns[key], rows), value) for key, value in columns.items()
        ):
            raise ValueError(
                f"The fit got {name.strip('()')} as an array, and these rows do not match its "
                "rows by label. Make it a column of the data, and fit again with the column's name."
            )
        return rows

    def used_by(self, nodes: Iterable[Node]) -> list[str]:
        """The names of the columns that `nodes` mention."""
        found = (_resolve(name, self.columns, is_call) for name, is_call in mentions(tuple(nodes)))
        return list(dict.fromkeys(name for name in found if name is not None))


@lru_cache(maxsize=512)
def mentions(nodes: tuple[Node, ...]) -> tuple[tuple[str, bool], ...]:
    """Each name in `nodes`, and whether it is called."""

    def names() -> Iterator[tuple[str, bool]]:
        for node in (inner for outer in nodes for inner in walk(outer)):
            if isinstance(node, Name):
                yield node.name, False
            elif isinstance(node, Call) and (node.function[0].isalpha() or node.function[0] == "_"):
                yield node.function, True

    return tuple(dict.fromkeys(names()))


def _resolve(name: str, scope: Mapping[str, Any], is_call: bool = False) -> str | None:
    """The longest part of a dotted name that is in `scope`; the rest are its attributes."""
    if is_call:
        name = "" if name in KNOWN else name.rpartition(".")[0]
    while name and name not in scope:
        name = name.rpartition(".")[0]
    return name or None


def bind(nodes: tuple[Node, ...], frame: pd.DataFrame, given: Mapping[str, Any] = {}) -> Table:
    """Find each name among the frame's columns, then in `given`, then in the caller's scope."""
    keys, table = column_keys(frame), Table({}, {}, frame.index)
    scope: Mapping[str, Any] | None = None
    for name, is_call in mentions(nodes):
        found = _resolve(name, keys, is_call)
        if found is not None and (found == name or _is_attribute(name, found)):
            table.columns[found] = read(column(frame, keys[found]), found)
            continue
        scope = scope if scope is not None else caller_scope()
        if name in given:
            table.variables[name] = given[name]
        elif is_call and name in KNOWN:
            if _is_callers_own(scope.get(name), scope):
                table.variables[name] = scope[name]
        else:
            root, value = _look_up(name, is_call, scope, keys)
            table = _with_variable(table, root, value, frame)
    return table


def _is_attribute(name: str, column: str) -> bool:
    return name[len(column) + 1 :].partition(".")[0] in dir(pd.Series)


def _is_callers_own(value: Any, scope: Mapping[str, Any]) -> bool:
    """As in R, a function that the caller wrote hides a built-in one. An imported one does not."""
    return isinstance(value, FunctionType) and value.__module__ == scope.get("__name__")


def _look_up(
    name: str, is_call: bool, scope: Mapping[str, Any], keys: Iterable[str]
) -> tuple[str, Any]:
    if name in PATSY_NAMES and not (name in scope and callable(scope[name])):
        import patsy.builtins

        return name, getattr(patsy.builtins, PATSY_NAMES[name])
    for place in (
        scope,
        CONSTANTS,
        vars(builtins) if is_call or name in ("float", "int", "str") else {},
    ):
        root = _resolve(name, place)
        if root == name or (root and hasattr(place[root], name[len(root) + 1 :].split(".")[0])):
            return root, place[root]
    if is_call:
        raise ValueError(f"There is no function {name!r}.{nearest(name, KNOWN)}")
    raise ValueError(f"{name!r} is no column of the data and no variable.{nearest(name, keys)}")


def _with_variable(table: Table, name: str, value: Any, frame: pd.DataFrame) -> Table:
    if isinstance(value, pd.DataFrame):
        raise TypeError(
            f"{name!r} is a data frame. Name its columns alone, and pass it as the data."
            + nearest(name, column_keys(frame))
        )
    if isinstance(value, list | tuple | np.ndarray | pd.Series | pd.Index | pd.Categorical):
        value = copy.deepcopy(value)
        if np.shape(value)[:1] == (len(frame),):
            return table.with_column(name, read(per_row(name, value, frame), name), borrowed=True)
    table.variables[name] = _Module(value.__name__) if isinstance(value, ModuleType) else value
    return table
