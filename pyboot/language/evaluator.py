"""Evaluates a syntax tree on a table, learning what it has not learned yet."""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array
from pyboot.data import Value, cells, has_rows, joined, numeric, same, take
from pyboot.language.foreign import (
    Opaque,
    attribute,
    invoke,
    is_row_by_row,
    mixes_rows,
    stateful,
    subscript,
)
from pyboot.language.functions import FUNCTIONS
from pyboot.language.lookup import resolve
from pyboot.language.syntax import Call, Constant, Name, Node, call, constant, name
from pyboot.language.table import Table
from pyboot.language.transforms import Bins, Learned, Summary
from pyboot.language.vocabulary import ARGUMENTS, KNOWN, LEARNERS
from pyboot.spelling import refuse_unknown

Memory = dict[str, Learned]

_ACCESSORS: dict[str, Callable[..., Value]] = {".": attribute, "[": subscript}
# New rows go through an opaque call again in this many groups, to show whether they affect each
# other. Each group costs a call on all the training rows.
_GROUPS_OF_NEW_ROWS = 8


class Evaluator:
    """`memory` holds what each call has learned, by the call's text, and grows as calls learn."""

    def __init__(self, table: Table, memory: Memory) -> None:
        self.table = table
        self.memory = memory

    def variable(self, node: Node) -> Value:
        if isinstance(node, Name) and node.name in self.table.columns:
            return self.table.columns[node.name]
        return within(node, lambda: self(node))

    def study(self, node: Call) -> None:
        """Let a call learn, without the cost of its value."""
        within(node, lambda: self.learn(node, self.arguments(node)))

    def __call__(self, node: Node) -> Value:
        if isinstance(node, Constant):
            return node.value
        if isinstance(node, Name):
            owner = node.name.removesuffix(".cat.codes")
            if owner == node.name or node.name in self.table.columns:
                return self.named(node.name)
            # Codes depend on the other rows' levels, so they are checked as a call is.
            return self.foreign(call(node.text, ".", name(owner), constant("cat.codes")))
        if isinstance(learned := self.memory.get(node.text), Summary):
            return learned.value
        if node.function in self.table.variables or node.function not in KNOWN:
            return self.foreign(node)
        if node.function in FUNCTIONS:
            function = FUNCTIONS[node.function]
            return function(*map(self, node.args), **self.keywords(node, function))
        args = self.arguments(node)
        return (learned or self.learn(node, args))(*args)

    def arguments(self, node: Call) -> list[Value]:
        """What a learner is applied to. R lets the first go by the name x."""
        return [self(arg) for arg in (*(v for k, v in node.keywords if k == "x"), *node.args)]

    def keywords(self, node: Call, function: Any, skip: str = "") -> dict[str, Value]:
        given = {argument_name(key): value for key, value in node.keywords if key != skip}
        if given:
            refuse_unknown(node.function, given, _parameters(function))
        return {key: self(value) for key, value in given.items()}

    def learn(self, node: Call, args: list[Value]) -> Learned:
        learner = LEARNERS[node.function]
        learned = learner(*args, **self.keywords(node, learner, skip="x"))
        if isinstance(learned, Bins):
            breaks = dict(node.keywords).get("breaks") or node.args[len(node.args) + 1 - len(args)]
            learned.close_at(self.constants_in(breaks) if numeric(self(breaks)).size > 1 else [])
        self.memory[node.text] = learned
        return learned

    def constants_in(self, node: Node) -> list[float]:
        """The numbers of a vector that do not come from the data."""
        if not self.table.used_by([node]):
            return list(np.ravel(numeric(self(node))))
        parts = node.args if isinstance(node, Call) and node.function == "c" else ()
        return [number for part in parts for number in self.constants_in(part)]

    def named(self, name: str) -> Value:
        if name in self.table.columns:
            return self.table.columns[name]
        if name in self.table.variables:
            return self.table.variable(name)
        root = resolve(name, self.table.columns.keys() | self.table.variables.keys())
        if root is None:
            raise ValueError(f"The data has no column {name!r}.")
        return attribute(self.named(root), name[len(root) + 1 :])

    def foreign(self, node: Call) -> Value:
        """A call into Python, whose first value is remembered if other rows might change it."""
        learned = self.memory.get(node.text)
        if isinstance(learned, Opaque):
            return self.beside_training_rows(node, learned)
        if learned is not None:
            return learned(*map(self.python_argument, node.args))
        function, value = self.python(node)
        used = self.table.used_by([node])
        if node.text in self.memory or not used or function is subscript or is_row_by_row(function):
            return value
        if self.is_column(value):
            self.memory[node.text] = Opaque({key: self.table.columns[key] for key in used}, value)
        elif cells(value) is not None or isinstance(value, int | float | str):
            self.memory[node.text] = Summary(value)
        return value

    def beside_training_rows(self, node: Call, fitted: Opaque) -> Value:
        """The call's value for these rows, provided that the training rows' values stay."""
        pairs = {key: (old, self.table.columns[key]) for key, old in fitted.columns.items()}
        if all(type(old) is type(new) and same(old, new) for old, new in pairs.values()):
            return fitted.value
        training = np.arange(len(np.asarray(cells(fitted.value))))
        new = len(training) + np.arange(len(self.table.index))
        columns = {key: joined(*pair) for key, pair in pairs.items()}
        both = Table(columns, self.table.variables, pd.RangeIndex(len(training) + len(new)))
        value = _Unchecked(both, self.memory).column(node)
        if not same(take(value, training), fitted.value):
            raise mixes_rows(node.text)
        for first in range(min(len(new), _GROUPS_OF_NEW_ROWS)):
            # In front and in reverse, so that a running total or a lag cannot agree.
            rows = np.append(new[first::_GROUPS_OF_NEW_ROWS][::-1], training)
            if not same(_Unchecked(both.take(rows), self.memory).column(node), take(value, rows)):
                raise mixes_rows(node.text)
        return take(value, new)

    def check_on(self, node: Call, rows: Array) -> None:
        """Refuse an opaque call if these rows, repeats and all, get other values on their own."""
        fitted = self.memory[node.text]
        assert isinstance(fitted, Opaque)
        size = len(np.asarray(cells(fitted.value)))
        table = Table(fitted.columns, self.table.variables, pd.RangeIndex(size)).take(rows)
        value = within(node, lambda: _Unchecked(table, self.memory).column(node))
        if not same(value, take(fitted.value, rows)):
            raise mixes_rows(node.text)

    def python(self, node: Call) -> tuple[Any, Value]:
        """The function that a node calls, and its value."""
        if node.function in _ACCESSORS:
            return _ACCESSORS[node.function], _ACCESSORS[node.function](*map(self, node.args))
        args = list(map(self.python_argument, node.args))
        function = args.pop(0) if node.function == "()" else self.function(node.function)
        if not callable(function):
            raise TypeError(f"{node.function} is not a function.")
        keywords = {key: self.python_argument(value) for key, value in node.keywords}
        if hasattr(function, "__patsy_stateful_transform__"):
            self.memory[node.text] = stateful(function, args, keywords)
            return function, self.memory[node.text](*args)
        return function, invoke(function, args, keywords, len(self.table.index))

    def python_argument(self, node: Node) -> Value:
        """A list or tuple keeps its items apart, where R's `c` would join them."""
        if isinstance(node, Call) and node.function == "c" and node.text[0] in "[(":
            return list(map(self, node.args))
        return self(node)

    def function(self, name: str) -> Any:
        return self.table.variable(name) if name in self.table.variables else self.named(name)

    def is_column(self, value: Value) -> bool:
        return has_rows(value, len(self.table.index))


class _Unchecked(Evaluator):
    """Runs opaque calls on the table as it stands, and remembers nothing."""

    def foreign(self, node: Call) -> Value:
        learned = self.memory.get(node.text)
        if learned is None or isinstance(learned, Opaque):
            return self.python(node)[1]
        return super().foreign(node)

    def column(self, node: Call) -> Value:
        if not self.is_column(value := self(node)):
            raise mixes_rows(node.text)
        return value


def within(node: Node, compute: Callable[[], Any]) -> Any:
    """Compute something of `node`, with its text in any error."""
    try:
        with np.errstate(all="ignore"):
            return compute()
    except (ValueError, TypeError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"In {node.text}: {error}") from error


def argument_name(key: str) -> str:
    return ARGUMENTS.get(key) or key.replace(".", "_").lower()


@cache
def _parameters(function: Callable[..., Any]) -> frozenset[str]:
    found = inspect.signature(function).parameters.values()
    return frozenset(p.name for p in found if p.kind != p.VAR_POSITIONAL)
