"""Evaluates a syntax tree on a table, learning what it has not learned yet."""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from pyboot.formula.foreign import Entangled, RowByRow, attribute, invoke, stateful, subscript
from pyboot.formula.functions import FUNCTIONS
from pyboot.formula.lookup import resolve
from pyboot.formula.syntax import Call, Constant, Name, Node, walk
from pyboot.formula.table import Table
from pyboot.formula.transforms import Learned, Summary
from pyboot.formula.values import Value, has_rows, same, take
from pyboot.formula.vocabulary import ARGUMENTS, KNOWN, LEARNERS
from pyboot.spelling import refuse_unknown

Memory = dict[str, Learned]

_ACCESSORS: dict[str, Callable[..., Value]] = {".": attribute, "[": subscript}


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
            return self.named(node.name)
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
        self.memory[node.text] = learner(*args, **self.keywords(node, learner, skip="x"))
        return self.memory[node.text]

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
        """A call into Python. The first time, find out whether it keeps rows apart."""
        learned = self.memory.get(node.text)
        if isinstance(learned, Entangled):
            raise ValueError(
                f"{node.text} makes each row's value from other rows too, so it cannot be "
                "applied to new or held-out rows. Make it a column of the data first."
            )
        if learned is not None and not isinstance(learned, RowByRow):
            return learned(*map(self.python_argument, node.args))
        value = self.python(node)
        if node.text not in self.memory and self.table.used_by([node]) and not callable(value):
            self.memory[node.text] = self.classify(node, value)
        return value

    def python(self, node: Call) -> Value:
        if node.function in _ACCESSORS:
            return _ACCESSORS[node.function](*map(self, node.args))
        args = list(map(self.python_argument, node.args))
        function = args.pop(0) if node.function == "()" else self.function(node.function)
        if not callable(function):
            raise TypeError(f"{node.function} is not a function.")
        keywords = {key: self.python_argument(value) for key, value in node.keywords}
        if hasattr(function, "__patsy_stateful_transform__"):
            self.memory[node.text] = stateful(function, args, keywords)
            return self.memory[node.text](*args)
        return invoke(function, args, keywords, len(self.table.index))

    def python_argument(self, node: Node) -> Value:
        """A list or tuple keeps its items apart, where R's `c` would join them."""
        if isinstance(node, Call) and node.function == "c" and node.text[0] in "[(":
            return list(map(self, node.args))
        return self(node)

    def function(self, name: str) -> Any:
        return self.table.variable(name) if name in self.table.variables else self.named(name)

    def is_column(self, value: Value) -> bool:
        return has_rows(value, len(self.table.index))

    def classify(self, node: Call, value: Value) -> Learned:
        if node.function in _ACCESSORS and not isinstance(value, int | float):
            return RowByRow()
        if not self.is_column(value):
            return Summary(value)
        if node.function != "()" and isinstance(self.function(node.function), np.ufunc):
            return RowByRow()
        half = len(self.table.index) // 2
        parts = (slice(half), slice(half, None), slice(1))
        return RowByRow() if all(self.repeats(node, value, p) for p in parts) else Entangled()

    def repeats(self, node: Call, value: Value, rows: slice) -> bool:
        """Whether the call gives these rows the same values when it sees no others."""
        inner = (other.text for other in walk(node))
        memory = {text: self.memory[text] for text in inner if text in self.memory}
        try:
            return same(Evaluator(self.table.take(rows), memory).python(node), take(value, rows))
        except Exception:
            return False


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
