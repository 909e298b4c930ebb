"""Evaluates a syntax tree on a table, learning what it has not learned yet."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from pyboot.checks import Array
from pyboot.formula.columns import from_python, to_python
from pyboot.formula.foreign import Entangled, RowByRow, invoke, stateful
from pyboot.formula.functions import FUNCTIONS
from pyboot.formula.syntax import Call, Constant, Name, Node, walk
from pyboot.formula.table import Table
from pyboot.formula.transforms import Learned, Summary
from pyboot.formula.values import Logical, Matrix, Value, cells, is_missing, same, take
from pyboot.formula.vocabulary import ARGUMENTS, LEARNERS

Memory = dict[str, Learned]


class Evaluator:
    """`memory` holds what each call has learned, by the call's text, and grows as calls learn."""

    def __init__(self, table: Table, memory: Memory) -> None:
        self.table = table
        self.memory = memory

    def variable(self, node: Node) -> Value:
        if isinstance(node, Name):
            return self.named(node.name)
        return within(node, lambda: self(node))

    def study(self, node: Call) -> None:
        """Let a call learn, without the cost of its value."""
        within(node, lambda: self.learn(node, list(map(self, node.args))))

    def __call__(self, node: Node) -> Value:
        if isinstance(node, Constant):
            return node.value
        if isinstance(node, Name):
            return self.named(node.name)
        if isinstance(learned := self.memory.get(node.text), Summary):
            return learned.value
        if node.function in self.table.variables:
            return self.foreign(node)
        if node.function in FUNCTIONS:
            return FUNCTIONS[node.function](*map(self, node.args), **self.keywords(node))
        if node.function in LEARNERS:
            args = list(map(self, node.args))
            return (learned or self.learn(node, args))(*args)
        return self.foreign(node)

    def keywords(self, node: Call) -> dict[str, Value]:
        return {argument_name(key): self(value) for key, value in node.keywords}

    def learn(self, node: Call, args: list[Value]) -> Learned:
        self.memory[node.text] = LEARNERS[node.function](*args, **self.keywords(node))
        return self.memory[node.text]

    def named(self, name: str) -> Value:
        if name in self.table.columns:
            return self.table.columns[name]
        if name in self.table.variables:
            return self.table.variable(name)
        owner, _, path = name.rpartition(".")
        if not owner:
            raise ValueError(f"The data has no column {name!r}.")
        return _attribute(self.named(owner), path)

    def foreign(self, node: Call) -> Value:
        """A call into Python. The first time, find out whether it keeps rows apart."""
        learned = self.memory.get(node.text)
        if isinstance(learned, Entangled):
            raise ValueError(
                f"{node.text} makes each row's value from other rows too, so it cannot be "
                "applied to new or held-out rows. Make it a column of the data first."
            )
        if learned is not None and not isinstance(learned, RowByRow):
            return learned(*map(self, node.args))
        value = self.python(node)
        if node.text not in self.memory and self.table.used_by([node]) and not callable(value):
            self.memory[node.text] = self.classify(node, value)
        return value

    def python(self, node: Call) -> Value:
        args = list(map(self, node.args))
        if node.function == ".":
            return reduce(_attribute, args[1].split("."), args[0])
        if node.function == "[":
            return _subscript(node, *args)
        function = args.pop(0) if node.function == "()" else self.function(node.function)
        if not callable(function):
            raise TypeError(f"{node.function} is not a function.")
        keywords = {key: self(value) for key, value in node.keywords}
        if hasattr(function, "__patsy_stateful_transform__"):
            self.memory[node.text] = stateful(function, args, keywords)
            return self.memory[node.text](*args)
        owner = from_python(getattr(function, "__self__", None))
        return invoke(function, args, keywords, self.gaps([owner, *args, *keywords.values()]))

    def function(self, name: str) -> Any:
        return self.table.variable(name) if name in self.table.variables else self.named(name)

    def gaps(self, values: list[Value]) -> Array:
        none = np.zeros(len(self.table.index), dtype=bool)
        return reduce(np.logical_or, map(is_missing, filter(self.is_column, values)), none)

    def is_column(self, value: Value) -> bool:
        array = cells(value)
        return array is not None and array.shape[:1] == (len(self.table.index),)

    def classify(self, node: Call, value: Value) -> Learned:
        if node.function in ("[", ".") and not isinstance(value, int | float):
            return RowByRow()
        if not self.is_column(value):
            return Summary(value)
        if node.function in self.table.variables or not isinstance(
            node.function != "()" and self.function(node.function), np.ufunc
        ):
            half = len(self.table.index) // 2
            parts = (slice(half), slice(half, None), slice(1))
            if not all(self.repeats(node, value, rows) for rows in parts):
                return Entangled()
        return RowByRow()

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


def _attribute(owner: Value, name: str) -> Value:
    if name.startswith("__") or not hasattr(owner := to_python(owner), name):
        raise ValueError(f"there is no attribute {name!r}.")
    return from_python(getattr(owner, name))


def _subscript(node: Call, owner: Value, *keys: Value) -> Value:
    if len(keys) == 1 and isinstance(keys[0], Logical):
        return take(owner, keys[0].values == 1)
    if cells(owner) is None or isinstance(owner, Matrix):
        return from_python(to_python(owner)[keys[0] if len(keys) == 1 else keys])
    raise TypeError(
        f"{node.text} needs a condition in the brackets, because R counts positions from 1 "
        "and Python from 0."
    )
