"""The syntax tree of R's expressions. A node's text is R's spelling of it, and its identity."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np

NAME = r"(?:[^\W\d]|\.(?!\d))[\w.]*"
_WORDS = {True: "TRUE", False: "FALSE", None: "NULL"}
_UNSPACED = {"^", "/", ":", "%%", "%/%"}


@dataclass(frozen=True)
class Name:
    text: str
    name: str
    depth = 0


@dataclass(frozen=True)
class Constant:
    text: str
    value: Any = field(compare=False)
    depth = 0


@dataclass(frozen=True)
class Call:
    """A function or an operator. A run of one operator, `a + b + c`, is a single call."""

    text: str
    function: str
    args: tuple["Node", ...] = field(compare=False)
    keywords: tuple[tuple[str, "Node"], ...] = field(compare=False)
    depth: int = field(compare=False)

    @property
    def children(self) -> tuple["Node", ...]:
        return (*self.args, *(value for _, value in self.keywords))


Node = Name | Constant | Call

# Each name in some nodes, and whether it is called.
Mentions = tuple[tuple[str, bool], ...]


def name(word: str) -> Name:
    return Name(word if re.fullmatch(NAME, word) else f"`{word}`", word)


def constant(value: Any) -> Constant:
    if isinstance(value, str):
        return Constant(json.dumps(value, ensure_ascii=False), value)
    if value is None or isinstance(value, bool):
        return Constant(_WORDS[value], value)
    fixed = np.format_float_positional(value, 15, fractional=False, trim="-")
    return Constant(min(fixed, np.format_float_scientific(value, 14, trim="-"), key=len), value)


def call(
    text: str, function: str, *args: Node, keywords: tuple[tuple[str, Node], ...] = ()
) -> Call:
    children = [*args, *(value for _, value in keywords)]
    return Call(text, function, args, keywords, 1 + max((c.depth for c in children), default=0))


def operation(operator: str, *operands: Node) -> Call:
    if len(operands) == 1:
        return call(operator + operands[0].text, operator, *operands)
    joint = operator if operator in _UNSPACED else f" {operator} "
    return call(joint.join(node.text for node in operands), operator, *operands)


def walk(node: Node) -> Iterator[Node]:
    """The node and all that it contains, innermost first."""
    if isinstance(node, Call):
        for child in node.children:
            yield from walk(child)
    yield node


@lru_cache(maxsize=512)
def mentions(nodes: tuple[Node, ...]) -> Mentions:
    found: dict[tuple[str, bool], None] = {}
    for node in (inner for outer in nodes for inner in walk(outer)):
        if isinstance(node, Name):
            found[node.name, False] = None
        elif isinstance(node, Call) and re.match(r"\w", node.function):
            found[node.function, True] = None
    return tuple(found)
