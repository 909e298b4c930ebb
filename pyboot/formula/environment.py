"""The caller's variables, found by Python's own scoping rules.

A name that only a formula's text mentions is in no closure, so the functions that enclose
the caller are found on the stack.
"""

import inspect
import re
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import lru_cache, partial, reduce
from types import CodeType, FrameType, FunctionType
from typing import Any

from pyboot.checks import user_frames
from pyboot.formula.syntax import NAME

# The variables of a user's functions, by module and name, which a worker's stack does not hold.
Carried = Mapping[tuple[str, str], Mapping[str, Any]]
carried: ContextVar[Carried | None] = ContextVar("carried", default=None)


@dataclass(frozen=True)
class Lost:
    """Stands for a variable of a function that has returned, so that no global takes its place."""

    function: str


def caller_scope() -> Mapping[str, Any]:
    """The caller's locals, those of the functions that enclose it, and its globals."""
    frames = (frame for _, frame in user_frames())
    caller = next(frames)
    code, outermost = caller.f_code, caller.f_globals
    scopes: list[Any] = [caller.f_locals, *_enclosing(code, frames), *_carried_for(caller)]
    return ChainMap(*scopes, _lost(code, outermost), outermost)


def _enclosing(code: CodeType, frames: Iterator[FrameType]) -> Iterator[Mapping[str, Any]]:
    while ">." in code.co_qualname and (frame := next(frames, None)):
        if frame.f_code.co_filename == code.co_filename and _encloses(frame.f_code, code):
            yield frame.f_locals
            code = frame.f_code


def _encloses(outer: CodeType, code: CodeType) -> bool:
    return any(inner is code for inner in _nested(outer))


def _nested(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _nested(constant)


def _carried_for(frame: FrameType) -> Iterator[Mapping[str, Any]]:
    place = f"{frame.f_code.co_qualname}."
    for (module, name), variables in (carried.get() or {}).items():
        if module == frame.f_globals.get("__name__") and place.startswith(f"{name}."):
            yield variables


def _lost(code: CodeType, outermost: Mapping[str, Any]) -> dict[str, Any]:
    path, is_inner, _ = code.co_qualname.partition(".<locals>")
    if not is_inner:
        return {}
    first, *rest = path.split(".")
    outer = reduce(lambda owner, name: getattr(owner, name, None), rest, outermost.get(first))
    outer_code = getattr(inspect.unwrap(outer), "__code__", None)  # type: ignore[arg-type]
    return {} if outer_code is None else _locals_around(code, outer_code)


@lru_cache(maxsize=64)
def _locals_around(code: CodeType, outer: CodeType) -> dict[str, Any]:
    blocks = [block for block in (outer, *_nested(outer)) if code in _nested(block)]
    return {name: Lost(b.co_name) for b in blocks for name in b.co_varnames + b.co_cellvars}


def variables_for(function: Any, extras: Iterable[Any]) -> Carried:
    """What the formulas of `function`, and of the functions that it calls, may need."""
    texts, scopes, waiting = [], {}, [function, *extras]
    while waiting:
        item = waiting.pop()
        if isinstance(item, str):
            texts.append(item)
        elif isinstance(item, partial):
            waiting += [item.func, *item.args, *item.keywords.values()]
        elif inspect.ismethod(item):
            waiting.append(item.__func__)
        elif isinstance(item, FunctionType) and item not in scopes and not _is_library(item):
            scopes[item] = _scope_of(item)
            waiting += _referents(item, scopes[item])
    words = re.findall(NAME, " ".join(texts)) if any("~" in text for text in texts) else []
    names = {word.partition(".")[0] for word in words}
    return {
        (each.__module__, each.__code__.co_qualname): {n: scope[n] for n in names if n in scope}
        for each, scope in scopes.items()
    }


def _is_library(function: FunctionType) -> bool:
    package = str(function.__module__).partition(".")[0]
    return package == "pyboot" or "-packages" in function.__code__.co_filename


def _scope_of(function: FunctionType) -> Mapping[str, Any]:
    code, outermost, closure = function.__code__, function.__globals__, {}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # a variable that is not yet assigned
            closure[name] = cell.cell_contents
    enclosing: Any = _enclosing(code, (frame for _, frame in user_frames()))
    return ChainMap(closure, *enclosing, _lost(code, outermost), outermost)


def _referents(function: FunctionType, scope: Mapping[str, Any]) -> list[Any]:
    """The constants and the variables that a function's code refers to, without its docstring."""
    blocks = [function.__code__, *_nested(function.__code__)]
    named = [scope.get(name) for block in blocks for name in block.co_names + block.co_freevars]
    written = [c for block in blocks for c in block.co_consts if c is not function.__doc__]
    defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    found: list[Any] = [*named, *written, *defaults]
    lists = [each.values() if isinstance(each, dict) else each for each in found if _is_short(each)]
    return found + [item for each in lists for item in each]


def _is_short(value: Any) -> bool:
    """Whether this could be a list of formulas, as against data."""
    return isinstance(value, list | tuple | dict) and len(value) <= 1000
