"""R's expressions: their syntax tree, and the parser, which also reads patsy's Python spelling.

A node's text is R's spelling of it, and its identity.
"""

import codecs
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple, NoReturn

import numpy as np

NAME = r"(?:[^\W\d]|\.(?!\d))[\w.]*"
_SPELLED = {True: "TRUE", False: "FALSE", None: "NULL"}
_UNSPACED = {"^", "/", ":", "%%", "%/%"}
# Enough for the formulas of one script, which a statistic may parse in every replicate.
_CACHED_TREES = 512
# A double holds every whole number of this many digits. R prints as many.
_EXACT_DIGITS = 15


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
        return Constant(_SPELLED[value], value)
    fixed = np.format_float_positional(value, _EXACT_DIGITS, fractional=False, trim="-")
    scientific = np.format_float_scientific(value, _EXACT_DIGITS - 1, trim="-")
    return Constant(min(fixed, scientific, key=len), value)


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


@lru_cache(_CACHED_TREES)
def mentions(nodes: tuple[Node, ...]) -> Mentions:
    found: dict[tuple[str, bool], None] = {}
    for node in (inner for outer in nodes for inner in walk(outer)):
        if isinstance(node, Name):
            found[node.name, False] = None
        elif isinstance(node, Call) and re.match(r"\w", node.function):
            found[node.function, True] = None
    return tuple(found)


# The parser, by precedence climbing

# Trees are walked by recursion, and each node holds its own text.
MAX_DEPTH = 50
MAX_LENGTH = 100_000
# An error quotes this many characters before and after its place, which fit on one line.
_QUOTED_BEFORE, _QUOTED_AFTER = 60, 30

_TOKEN = re.compile(
    rf"""(?P<space>\s+|\#.*)
    |(?P<number>(?:\d[\d_]*\.?\d*|\.\d+)(?:[eE][-+]?\d+)?L?)
    |(?P<name>{NAME})
    |(?P<quoted>`[^`]+`)
    |(?P<string>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
    |(?P<symbol>%[a-z*/]*%|\*\*|//|[<>=!]=|&&|\|\||::|\S)""",
    re.VERBOSE,
)
# Any other backslash stays, as a pattern or a path needs.
_ESCAPE = re.compile(r"""\\(?:[\\'"nrt]|x[\da-fA-F]{2}|u[\da-fA-F]{4})""")
_SPELLINGS = {
    **{"**": "^", "%": "%%", "//": "%/%", "in": "%in%"},
    **{"&&": "&", "and": "&", "||": "|", "or": "|"},
}
_WORDS = {"TRUE": True, "True": True, "FALSE": False, "False": False, "NULL": None, "None": None}

# R's order of precedence (?Syntax). Python's % and // bind as they do in Python.
_NOT, _COMPARISON, _SIGN = 4, 5, 10
_BINDING = {
    "~": 1,
    **dict.fromkeys(["|", "||", "or"], 2),
    **dict.fromkeys(["&", "&&", "and"], 3),
    **dict.fromkeys(["<", ">", "<=", ">=", "==", "!=", "in"], _COMPARISON),
    **dict.fromkeys(["+", "-"], 6),
    **dict.fromkeys(["*", "/", "%", "//"], 7),
    **dict.fromkeys(["%%", "%/%", "%in%"], 8),
    ":": 9,
    **dict.fromkeys(["^", "**"], 11),
}
_PREFIXES = {"-": ("-", _SIGN), "+": ("+", _SIGN), "!": ("!", _NOT), "~": ("!", _SIGN)}


class _Token(NamedTuple):
    kind: str
    text: str
    start: int


@lru_cache(_CACHED_TREES)
def parse(source: str) -> Node:
    """The syntax tree of a formula or an expression."""
    if len(source) > MAX_LENGTH:
        raise ValueError(f"A formula may have {MAX_LENGTH:,} characters, not {len(source):,}.")
    parser = _Parser(source)
    tree = parser.expression()
    parser.expect("")
    return tree


class _Parser:
    def __init__(self, source: str) -> None:
        self.source = source
        found = (_Token(str(m.lastgroup), m.group(), m.start()) for m in _TOKEN.finditer(source))
        self.tokens = [token for token in found if token.kind != "space"]
        self.tokens += [_Token("end", "", len(source))] * 2
        self.position = self.nesting = 0

    def peek(self, ahead: int = 0) -> _Token:
        return self.tokens[self.position + ahead]

    def take(self) -> _Token:
        self.position += 1
        return self.peek(-1)

    def accept(self, text: str) -> bool:
        found = self.peek().text == text
        self.position += found
        return found

    def expect(self, text: str) -> None:
        if not self.accept(text):
            hint = " Put a name that has spaces or symbols in `backticks`."
            self.fail(f"expected {text!r}." if text else f"unexpected {self.peek().text!r}.{hint}")

    def fail(self, problem: str) -> NoReturn:
        at = self.peek().start
        start = max(at - _QUOTED_BEFORE, 0)
        excerpt = re.sub(r"\s", " ", self.source[start : at + _QUOTED_AFTER])
        raise ValueError(f"Cannot read this: {problem}\n    {excerpt}\n    {' ' * (at - start)}^")

    def limit(self, depth: int) -> None:
        if depth > MAX_DEPTH:
            self.fail(f"it is nested more than {MAX_DEPTH} deep.")

    def expression(self, floor: int = 0) -> Node:
        self.nesting += 1
        self.limit(self.nesting)
        node = self.operand()
        while _BINDING.get(self.peek().text, 0) > floor:
            node = self.run(node)
            self.limit(node.depth)
        self.nesting -= 1
        return node

    def run(self, first: Node) -> Node:
        """`first`, and the operands that follow it with one and the same operator."""
        symbol, operands = self.peek().text, [first]
        operator, binding = _SPELLINGS.get(symbol, symbol), _BINDING[symbol]
        while self.accept(symbol):
            operands.append(self.expression(binding - (operator == "^")))
            if binding == _COMPARISON == _BINDING.get(self.peek().text):
                self.fail("comparisons cannot be chained. Join them with &.")
        return operation(operator, *operands)

    def operand(self) -> Node:
        token, following = self.peek(), self.peek(1)
        if token.text == "not" and (following.kind in {"name", "quoted"} or following.text == "("):
            self.take()
            return operation("!", self.expression(_NOT))
        if token.text in _PREFIXES:
            operator, binding = _PREFIXES[self.take().text]
            return operation(operator, self.expression(binding))
        node = self.atom()
        while (longer := self.suffix(node)) is not None:
            node = longer
            self.limit(node.depth)
        return node

    def atom(self) -> Node:
        if self.accept("("):
            items = self.items(")")
            return call(f"({_joined(items)})", "(" if len(items) == 1 else "c", *items)
        if self.accept("["):
            items = self.items("]")
            is_matrix = items and all(item.text.startswith("[") for item in items)
            return call(f"[{_joined(items)}]", "[[" if is_matrix else "c", *items)
        if self.peek().kind in {"symbol", "end"}:
            self.fail("expected a name or a number.")
        token = self.take()
        if self.accept("::"):  # splines::ns is ns
            if self.peek().kind != "name":
                self.fail("expected a name.")
            function = self.take().text
            return Name(f"{token.text}::{function}", function)
        return _leaf(token)

    def suffix(self, node: Node) -> Node | None:
        if self.accept("("):
            return self.arguments(node)
        if self.accept("["):
            items = self.items("]")
            return call(f"{node.text}[{_joined(items)}]", "[", node, *items)
        if self.peek().text == "$":
            self.fail("name the column alone, without the data frame and $.")
        if self.peek().kind == "name" and re.match(r"\.\w", self.peek().text):
            path = self.take().text
            return call(node.text + path, ".", node, constant(path[1:]))
        return None

    def items(self, closer: str) -> list[Node]:
        items: list[Node] = []
        while not self.accept(closer):
            items.append(Constant(":", slice(None)) if self.accept(":") else self.expression())
            self.separator(closer)
        return items

    def separator(self, closer: str) -> None:
        if self.peek().text != closer and not self.accept(","):
            self.fail(f"expected ',' or {closer!r}.")

    def arguments(self, callee: Node) -> Node:
        given: list[tuple[str, Node]] = []
        while not self.accept(")"):
            key = self.take().text.strip("`'\"") if self.peek(1).text == "=" else ""
            self.position += bool(key)
            given.append((key, self.expression()))
            self.separator(")")
        return _application(callee, given)


def _application(callee: Node, given: list[tuple[str, Node]]) -> Node:
    """A call with these arguments, each of which has its keyword or ""."""
    texts = (f"{name(key).text} = {value.text}" if key else value.text for key, value in given)
    text = f"{callee.text}({', '.join(texts)})"
    if callee.text in ("c", "cbind"):  # their named parts keep their places
        return call(text, callee.text, *(_part(callee.text, *each) for each in given))
    args = [value for key, value in given if not key]
    keywords = tuple((key, value) for key, value in given if key)
    if not isinstance(callee, Name):
        return call(text, "()", callee, *args, keywords=keywords)
    if callee.name == "Q" and len(args) == 1 and isinstance(args[0], Constant):
        return name(str(args[0].value))
    return call(text, callee.name, *args, keywords=keywords)


def _part(function: str, key: str, value: Node) -> Node:
    """A part of `c` or `cbind`, with its name if it has one. In `cbind`, a column names itself."""
    if function == "cbind" and isinstance(value, Name):
        key = key or value.name
    if not key:
        return value
    marker = "=" if function == "c" else "=column"
    return call(f"{name(key).text} = {value.text}", marker, value, constant(key))


def _joined(nodes: list[Node]) -> str:
    return ", ".join(node.text for node in nodes)


def _leaf(token: _Token) -> Node:
    if token.kind == "number":
        digits = token.text.rstrip("L").replace("_", "")
        is_whole = digits.isdigit() and len(digits) <= _EXACT_DIGITS
        return constant(int(digits) if is_whole else float(digits))
    if token.kind == "string":
        return constant(_ESCAPE.sub(_unescape, token.text[1:-1]))
    if token.text in _WORDS:
        return constant(_WORDS[token.text])
    return name(token.text.strip("`"))


def _unescape(match: re.Match[str]) -> str:
    return codecs.decode(match.group(), "unicode_escape")
