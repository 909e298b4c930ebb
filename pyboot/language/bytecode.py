"""What compiled code says about its variables, its calls and the functions that it defines.

`caller` needs these facts. They are read from bytecode, since a notebook's source may be gone.
"""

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

# Enough for the functions around the formulas of one script.
_CACHED_BLOCKS = 128
# Built-ins that keep a function or a generator, and run it only as they are iterated over.
_LAZY = frozenset({"map", "filter", "zip", "enumerate"})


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

    def has_span_of(self, other: "_Step") -> bool:
        return (self.start, self.end) == (other.start, other.end)

    def defines(self, inner: Place) -> bool:
        return isinstance(self.subject, CodeType) and place(self.subject) == inner


@lru_cache(_CACHED_BLOCKS)
def _steps(code: CodeType) -> tuple[_Step, ...]:
    steps = []
    instructions = list(dis.get_instructions(code))
    for each, following in zip_longest(instructions, instructions[1:]):
        for i, (action, subject) in enumerate(_actions(each)):
            # A second load has no source of its own. It belongs with what uses it.
            span = _span(following if i and action == "LOAD" else each)
            steps.append(_Step(action, subject, each.offset, each.is_jump_target, *span))
    return tuple(steps)


def _span(instruction: dis.Instruction) -> tuple[_Point, _Point]:
    line, end_line, column, end_column = instruction.positions or (None,) * 4
    if not (line and end_line):
        return (0, 0), (0, 0)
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


@lru_cache(_CACHED_BLOCKS)
def _hidden(code: CodeType) -> tuple[_Step, ...]:
    return tuple(step for step in _steps(code) if step.action == "HIDE")


def _parameters(code: CodeType) -> set[str]:
    names, *collectors = inspect.getargs(code)
    return {*names, *filter(None, collectors)}


@lru_cache(_CACHED_BLOCKS)
def visible(code: CodeType, inner: Place) -> frozenset[str]:
    """The variables of `code` that a function written inside it can see."""
    steps, loops = _steps(code), loop_variables_around(code, inner)
    if not code.co_flags & inspect.CO_OPTIMIZED:  # a module or a class
        return loops
    stores = (step for step in steps if step.action == "STORE")
    assigned = {step.subject for step in stores if step.subject not in _loop_variables(code, step)}
    own = assigned & {*code.co_varnames, *code.co_cellvars}
    return frozenset({*loops, *own, *_parameters(code), *code.co_freevars})


def _assigned_inside(code: CodeType) -> set[str]:
    """The variables that the functions inside `code` assign as nonlocal."""
    _, *inner = nested(code)
    stores = ((block, step) for block in inner for step in _steps(block) if step.action == "STORE")
    return {step.subject for block, step in stores if step.subject in block.co_freevars}


@lru_cache(_CACHED_BLOCKS)
def unchanged_parameters(code: CodeType) -> frozenset[str]:
    stored = {step.subject for step in _steps(code) if step.action == "STORE"}
    return frozenset(_parameters(code) - stored - _assigned_inside(code))


@lru_cache(_CACHED_BLOCKS)
def defined_names(code: CodeType) -> frozenset[str]:
    """The variables that `code` assigns only by defining a function or a generator."""
    steps = _steps(code)
    uses = {_first_use(steps, i) for i, x in enumerate(steps) if isinstance(x.subject, CodeType)}
    stores = {i: step.subject for i, step in enumerate(steps) if step.action == "STORE"}
    # At a jump's target, the value may be another, as in `f = given or (lambda: 1)`.
    others = {name for i, name in stores.items() if i not in uses or steps[i].is_jump_target}
    names = set(stores.values()) - others - _parameters(code) - _assigned_inside(code)
    return frozenset(names - set(code.co_freevars))


def _first_use(steps: tuple[_Step, ...], definition: int) -> int:
    """The first step after those that make a function or a generator."""
    later = enumerate(steps[definition:], definition)
    uses = (i for i, step in later if step.action == "STORE" or not steps[definition].covers(step))
    return next(uses, len(steps))


@dataclass(frozen=True)
class CallSite:
    """What a frame is doing.

    `callee` is the variable that it is calling, if it calls a bare name. `handed` is the code of
    the lambdas and generators that are written directly in the call, as callee or as argument,
    or that reach it through the built-ins named in `through`, as in `list(map(lambda ...))`.
    """

    callee: str | None
    handed: tuple[CodeType, ...]
    through: frozenset[str]
    loop_variables: frozenset[str]


@lru_cache(_CACHED_BLOCKS)
def call_site(code: CodeType, offset: int) -> CallSite:
    """`offset` is the frame's `f_lasti`."""
    done = tuple(step for step in _steps(code) if step.offset <= offset)
    loops = frozenset(_loop_variables(code, done[-1]))
    while done[-1].action.startswith(("UNPACK", "FOR_ITER", "GET_ITER", "PUSH_NULL")):
        done = done[:-1]  # back to the expression that is being iterated over
    inner = ((step, _callee(done[: i + 1])) for i, step in enumerate(done) if done[-1].covers(step))
    lazy = {step: name for step, name in inner if name and name in _LAZY}
    written = (i for i, step in enumerate(done) if isinstance(step.subject, CodeType))
    handed = tuple(done[i].subject for i in written if _goes_straight(done, i, [*lazy, done[-1]]))
    return CallSite(_callee(done), handed, frozenset(lazy.values()), loops)


def _callee(done: tuple[_Step, ...]) -> str | None:
    call = done[-1]
    first = [step for step in done if step.start == call.start and step.end < call.end]
    first = [step for step in first if step.action != "PUSH_NULL"]
    is_bare = "CALL" in call.action and len(first) == 1 and first[0].action == "LOAD"
    return first[0].subject if is_bare else None


def _goes_straight(done: tuple[_Step, ...], definition: int, calls: list[_Step]) -> bool:
    """Whether a definition reaches the last step with no branch, and is used only by `calls`."""
    made = done[definition]
    return done[-1].covers(made) and not any(
        step.is_jump_target or (step.covers(made) and not any(map(step.has_span_of, calls)))
        for step in done[_first_use(done, definition) :]
    )


@lru_cache(_CACHED_BLOCKS)
def loop_variables_around(code: CodeType, inner: Place) -> frozenset[str]:
    definitions = (step for step in _steps(code) if step.defines(inner))
    return frozenset(name for step in definitions for name in _loop_variables(code, step))
