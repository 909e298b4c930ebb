"""What the names in a formula or an expression stand for: columns, variables and constants."""

import builtins
import copy
import importlib
from collections.abc import Container, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array, nearest, show
from pyboot.data import Table, Value, from_foreign, from_python, same, take
from pyboot.engine import Portable
from pyboot.language.caller import Lost, Namespace, caller_namespace, is_users
from pyboot.language.factors import PatsyContrast, contrast_of
from pyboot.language.registry import CONSTANTS, FUNCTIONS, PATSY_NAMES, RFunction
from pyboot.language.syntax import Call, Mentions, Node, mentions
from pyboot.r_names import TERMS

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
    """A copy of the table that arrays came with. Any of its columns may have gone into them."""

    def __init__(self, table: Table) -> None:
        self.table = table.copy()

    @cached_property
    def columns(self) -> dict[str, Value]:
        return _readable(self.table, self.table.names)

    def __getstate__(self) -> dict[str, Any]:
        return {"columns": self.columns}  # the table's other cells may not pickle


def _readable(table: Table, names: Iterable[str]) -> dict[str, Value]:
    found = {}
    for name in names:
        with suppress(TypeError, ValueError, OverflowError):
            found[name] = table.column(name)
    return found


@dataclass(frozen=True)
class Scope:
    """The columns and the caller's variables that a formula or an expression uses.

    `borrowed` names the columns that came as arrays, beside the table `origin`.
    """

    columns: dict[str, Value]
    variables: dict[str, Any]
    index: pd.Index
    borrowed: frozenset[str] = frozenset()
    origin: _Origin | None = None

    def __getstate__(self) -> dict[str, Any]:
        variables = {k: Portable(v) if callable(v) else v for k, v in self.variables.items()}
        return vars(self) | {"variables": variables}

    def take(self, rows: Any) -> "Scope":
        columns = {name: take(value, rows) for name, value in self.columns.items()}
        return replace(self, columns=columns, index=self.index[rows], origin=None)

    def with_column(self, name: str, value: Value) -> "Scope":
        return replace(self, columns=self.columns | {name: value})

    def with_array(self, name: str, value: Value, table: Table) -> "Scope":
        # Other rows will be matched against these, so they must not be views of the caller's.
        columns, origin = copy.deepcopy(self.columns | {name: value}), self.origin or _Origin(table)
        return replace(self, columns=columns, borrowed=self.borrowed | {name}, origin=origin)

    def r_function(self, node: Node) -> RFunction | None:
        """The registry's entry for a call, unless the caller's own function hides it."""
        if not isinstance(node, Call) or node.function in self.variables:
            return None
        return FUNCTIONS.get(node.function)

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

    def rebind(self, table: Table, needed: Iterable[str]) -> "Scope":
        """The same variables, with the `needed` columns read from other rows."""
        needed = list(needed)
        lent = [name for name in needed if name in self.borrowed and name not in table]
        columns = {name: table.column(name) for name in needed if name not in lent}
        if not lent:
            return Scope(columns, self.variables, table.index)
        rows = self._same_rows(table, lent[0])
        columns |= {name: take(self.columns[name], rows) for name in lent}
        return Scope(columns, self.variables, table.index, frozenset(lent), _Origin(table))

    def _same_rows(self, table: Table, name: str) -> Array:
        """Where the table's rows are among these. Labels alone prove little: most count from 0."""
        before = self.origin.columns if self.origin else {}
        now, rows = _readable(table, before), np.array([-1])
        if now and table.index.equals(self.index):
            rows = np.arange(len(table))
        elif now and self.index.is_unique and self.columns.keys() - self.borrowed <= now.keys():
            rows = self.index.get_indexer(table.index)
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


def bind(names: Mentions, table: Table, given: Mapping[str, Any] = {}) -> Scope:
    """Find each name among the table's columns, then in `given`, then among the caller's."""
    columns, others = columns_and_others(names, table)
    scope = Scope({name: table.column(name) for name in columns}, {}, table.index)
    if others:
        for name, value in look_up(others, given, table).items():
            scope = _with_variable(scope, name, value, table)
    return scope


def columns_and_others(names: Mentions, table: Table) -> tuple[list[str], list[tuple[str, bool]]]:
    """The columns that the names stand for, and the names that stand for none."""
    columns, others = [], []
    for name, is_call in names:
        found = resolve(name, table, is_call)
        if found is not None and (found == name or _is_attribute(name, found)):
            columns.append(found)
        else:
            others.append((name, is_call))
    return columns, others


def _is_attribute(name: str, column: str) -> bool:
    return name[len(column) + 1 :].partition(".")[0] in _series_attributes()


@cache
def _series_attributes() -> frozenset[str]:
    return frozenset(dir(pd.Series))


def _with_variable(scope: Scope, name: str, value: Any, table: Table) -> Scope:
    """The scope with its own copy of a variable, which is a column if it has the data's length."""
    if hasattr(value, "__array__") and not isinstance(value, type):
        value = from_foreign(value)
    if isinstance(value, pd.DataFrame):
        raise TypeError(
            f"{name!r} is a data frame. Name its columns alone, and pass it as the data."
            + nearest(name, table.names)
        )
    if hasattr(value, "code_with_intercept") and not isinstance(value, type):
        value = contrast_of(value)
    if isinstance(value, dict | set | _Vector):
        value = copy.deepcopy(value)
    if isinstance(value, _Vector) and np.shape(value)[:1] == (len(table),):
        return scope.with_array(name, table.value(name, value), table)
    scope.variables[name] = _by_name(value)
    return scope


# Names that are no columns

_TYPES = {"float": float, "int": int, "str": str, "bool": bool}


def resolve(name: str, namespace: Container[str], is_call: bool = False) -> str | None:
    """The longest part of a dotted name that is in `namespace`; the rest are its attributes."""
    if is_call:
        name = "" if name in FUNCTIONS else name.rpartition(".")[0]
    while name and name not in namespace:
        name = name.rpartition(".")[0]
    return name or None


def look_up(
    names: Iterable[tuple[str, bool]], given: Mapping[str, Any], table: Table
) -> dict[str, Any]:
    """The variables behind these names, each of which comes with whether it is called."""
    namespace, found = caller_namespace(), {}
    for name, is_call in names:
        if name in given:
            found[name] = given[name]
        elif not (is_call and name in FUNCTIONS):
            root, value = _variable(name, is_call, namespace, table)
            found[root] = value
        elif _is_callers_own(namespace.get(name), namespace):
            found[name] = namespace[name]
    return found


def _is_callers_own(value: Any, namespace: Namespace) -> bool:
    """As in R, a function that the user wrote hides a built-in one. A library's does not."""
    is_local = isinstance(value, FunctionType) and value.__module__ == namespace.get("__name__")
    return is_local or is_users(value)


def _variable(name: str, is_call: bool, namespace: Namespace, table: Table) -> tuple[str, Any]:
    if name in PATSY_NAMES and not (name in namespace and callable(namespace[name])):
        import patsy.builtins

        return name, getattr(patsy.builtins, name)
    places: list[Any] = [namespace, CONSTANTS, vars(builtins) if is_call else _TYPES]
    for place in places:
        root = resolve(name, place)
        if root is None:
            continue
        _refuse_lost(root, place[root])
        if root == name or hasattr(place[root], name[len(root) + 1 :].partition(".")[0]):
            return (root, place[root]) if is_call else _followed(name, root, place[root])
    if is_call:
        hint = f" Use {TERMS[name]}." if name in TERMS else nearest(name, FUNCTIONS)
        raise ValueError(f"There is no function {name!r}.{hint}")
    raise ValueError(f"{name!r} is no column of the data and no variable.{table.hint(name)}")


def _refuse_lost(name: str, value: Any) -> None:
    if isinstance(value, Lost):
        raise ValueError(
            f"{name!r} belongs to {value.owner}, and the call of it that made this function cannot "
            f"be identified. Give the inner function the argument {name}={name}, or write the "
            "value into the formula."
        )


def _followed(name: str, root: str, value: Any) -> tuple[str, Any]:
    """Follow a path such as `settings.degree` now, because its owner may change later."""
    for part in name[len(root) :].split(".")[1:]:
        is_kept_whole = isinstance(value, ModuleType | pd.DataFrame | pd.Series)
        if is_kept_whole or part.startswith("__") or not hasattr(value, part):
            break
        root, value = f"{root}.{part}", getattr(value, part)
    return root, value
