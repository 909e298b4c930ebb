"""What compiled code says about its variables and about the functions that it defines."""

import dis
import inspect
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import zip_longest
from types import CodeType
from typing import Any

# Where code was written. Unlike the code object, it is the same in every process.
Place = tuple[str, int]
_Point = tuple[int, float]  # a line and a column


def place(code: CodeType) -> Place:
    return code.co_qualname, code.co_firstlineno


def nested(code: CodeType) -> Iterator[CodeType]:
    """The code, and that of all the functions, classes and generators written inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested(constant)


@dataclass(frozen=True)
class _Step:
    """One action of an instruction, with the stretch of source that it came from."""

    action: str
    subject: Any
    offset: int
    is_jump_target: bool
    start: _Point
    end: _Point

    def covers(self, other: "_Step") -> bool:
        return self.start <= other.start and other.end <= self.end

    def defines(self, inner: Place) -> bool:
        return isinstance(self.subject, CodeType) and place(self.subject) == inner


@lru_cache(maxsize=128)
def _steps(code: CodeType) -> tuple[_Step, ...]:
    steps = []
    instructions = list(dis.get_instructions(code))
    for each, following in zip_longest(instructions, instructions[1:]):
        for i, (action, subject) in enumerate(_actions(each)):
            # A second load has no source of its own. It belongs with what uses it.
            if span := _span(following if i and action == "LOAD" else each):
                steps.append(_Step(action, subject, each.offset, each.is_jump_target, *span))
    return tuple(steps)


def _span(instruction: dis.Instruction) -> tuple[_Point, _Point] | None:
    line, end_line, column, end_column = instruction.positions or (None,) * 4
    if not (line and end_line):
        return None
    return (line, column or 0), (end_line, math.inf if end_column is None else end_column)


def _actions(instruction: dis.Instruction) -> list[tuple[str, Any]]:
    """From Python 3.13, one instruction may load or store two variables."""
    name, subject = instruction.opname, instruction.argval
    if name == "LOAD_FAST_AND_CLEAR":
        return [("HIDE", subject)]
    actions = re.findall(r"(LOAD|STORE)_(?:FAST|DEREF|NAME|GLOBAL)", name)
    subjects = subject if len(actions) > 1 else [subject]
    return list(zip(actions or [name], subjects, strict=True))


def _loop_variables(code: CodeType, step: _Step) -> set[str]:
    """Those of the comprehensions around a step. From Python 3.12 they share the code's frame."""
    return {each.subject for each in _hidden(code) if each.covers(step)}


@lru_cache(maxsize=128)
def _hidden(code: CodeType) -> tuple[_Step, ...]:
    return tuple(step for step in _steps(code) if step.action == "HIDE")


def _parameters(code: CodeType) -> set[str]:
    names, *collectors = inspect.getargs(code)
    return {*names, *filter(None, collectors)}


@lru_cache(maxsize=128)
def visible(code: CodeType, inner: Place) -> frozenset[str]:
    """The variables of `code` that a function written inside it can see."""
    steps, loops = _steps(code), loop_variables_around(code, inner)
    if not code.co_flags & inspect.CO_OPTIMIZED:  # a module or a class
        return loops
    stores = (step for step in steps if step.action == "STORE")
    assigned = {step.subject for step in stores if step.subject not in _loop_variables(code, step)}
    own = assigned & {*code.co_varnames, *code.co_cellvars}
    return frozenset({*loops, *own, *_parameters(code), *code.co_freevars})


@lru_cache(maxsize=128)
def homes(code: CodeType) -> frozenset[str]:
    """The variables that `code` assigns only by defining a function or a generator."""
    steps = _steps(code)
    definitions = {
        _store_of(steps, i) for i, x in enumerate(steps) if isinstance(x.subject, CodeType)
    }
    stores = {i: step.subject for i, step in enumerate(steps) if step.action == "STORE"}
    others = {name for i, name in stores.items() if i not in definitions}
    return frozenset(set(stores.values()) - others - _parameters(code))


def _store_of(steps: tuple[_Step, ...], definition: int) -> int | None:
    """The step that stores what another defines, unless the value may have been swapped on the way,
    as in `f = given or (lambda: 1)` and `f = cache.setdefault(key, lambda: 1)`."""
    is_lambda = steps[definition].subject.co_name == "<lambda>"
    for i, step in enumerate(steps[definition + 1 :], definition + 1):
        if step.is_jump_target or (is_lambda and step.action.startswith("CALL")):
            break
        if step.action.startswith(("STORE", "POP_TOP")):
            return i
    return None


@dataclass(frozen=True)
class Expression:
    """The variables that an expression reads, the functions written in it, and the variables of
    the comprehensions around it."""

    names: frozenset[str]
    definitions: tuple[CodeType, ...]
    loop_variables: frozenset[str]


@lru_cache(maxsize=128)
def expression_at(code: CodeType, offset: int) -> Expression:
    """The expression that a frame is evaluating, given its `f_lasti`."""
    done = [step for step in _steps(code) if step.offset <= offset]
    current = done[-1]
    if current.action.startswith("UNPACK"):  # its own source is the left of the `=`
        current = done[-2]
    inside = [step for step in done if current.covers(step)]
    return Expression(
        frozenset(step.subject for step in inside if step.action == "LOAD"),
        tuple(step.subject for step in inside if isinstance(step.subject, CodeType)),
        frozenset(_loop_variables(code, done[-1])),
    )


@lru_cache(maxsize=128)
def loop_variables_around(code: CodeType, inner: Place) -> frozenset[str]:
    definitions = (step for step in _steps(code) if step.defines(inner))
    return frozenset(name for step in definitions for name in _loop_variables(code, step))
