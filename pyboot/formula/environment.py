"""The caller's variables, found by Python's own scoping rules."""

import re
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping
from contextvars import ContextVar
from types import CodeType
from typing import Any

from pyboot.checks import user_frames
from pyboot.formula.syntax import NAME

# Variables for the formulas inside a user's function, which a worker's stack does not hold.
carried: ContextVar[Mapping[str, Any] | None] = ContextVar("carried", default=None)


def caller_scope() -> Mapping[str, Any]:
    """The caller's locals, those of the functions that enclose it, and its globals.

    A name that only a formula's text mentions is in no closure, so enclosing functions
    are found on the stack.
    """
    frames = (frame for _, frame in user_frames())
    caller = next(frames)
    scopes: list[Any] = [caller.f_locals, *_enclosing(caller.f_code, frames)]
    return ChainMap(*scopes, carried.get() or {}, caller.f_globals)  # type: ignore[arg-type]


def _enclosing(code: CodeType, frames: Iterator[Any]) -> Iterator[Mapping[str, Any]]:
    while "." in code.co_qualname and (frame := next(frames, None)):
        if any(inner is code for inner in _nested(frame.f_code)):
            yield frame.f_locals
            code = frame.f_code


def _nested(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _nested(constant)


def variables_for(function: Any, extras: Iterable[Any]) -> dict[str, Any]:
    """What the formulas that `function` spells out or refers to may need from its scope."""
    code = getattr(function, "__code__", None)
    if code is None:
        return {}
    frames = (frame for _, frame in user_frames())
    scope = ChainMap(*_enclosing(code, frames), function.__globals__)  # type: ignore[arg-type]
    blocks = [code, *_nested(code)]
    named = [scope.get(name) for block in blocks for name in block.co_names + block.co_freevars]
    written = [constant for block in blocks for constant in block.co_consts]
    texts = [*written, *named, *extras, *(function.__defaults__ or ())]
    formulas = " ".join(text for text in texts if isinstance(text, str) and "~" in text)
    names = {name.partition(".")[0] for name in re.findall(NAME, formulas)}
    return {name: scope[name] for name in names if name in scope}
