"""The caller's variables, found by Python's own scoping rules.

A name that only a formula's text mentions is in no closure. The compiled code says which
enclosing function owns it. Its value is read from a running call of that function, but only if
that very call made the inner function. Otherwise the variable is `Lost`, and using it is an error.
"""

import ast
import inspect
import linecache
import re
import sysconfig
import warnings
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial, reduce
from types import CodeType, FrameType, FunctionType, GeneratorType, ModuleType
from typing import Any

from pyboot.checks import user_frames
from pyboot.context import call_context
from pyboot.language import bytecode
from pyboot.language.bytecode import Place, nested, place
from pyboot.language.syntax import NAME

# The variables of a user's functions, by module and place, which a worker's stack does not hold.
Carried = Mapping[tuple[str, Place], Mapping[str, Any]]

# A longer list is data, and is not searched for formulas or functions.
_LONGEST_LIST = 1000
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
_COMPREHENSIONS = ("<listcomp>", "<setcomp>", "<dictcomp>")


@dataclass(frozen=True)
class Lost:
    """Stands for a variable whose value cannot be known, so that no other takes its place."""

    owner: str


@dataclass
class Namespace:
    """The variables that `code` sees: its `own`, those of the code around it, and the globals.

    `frames` are the calls that led to it, innermost first.
    """

    code: CodeType
    own: Mapping[str, Any]
    globals: dict[str, Any]
    frames: list[FrameType]

    def __contains__(self, name: object) -> bool:
        return self.get(str(name), self) is not self

    def get(self, name: str, default: Any = None) -> Any:
        try:
            return self[name]
        except KeyError:
            return default

    def __getitem__(self, name: str) -> Any:
        if name in self.own:
            return self.own[name]
        known, module = call_context().variables or {}, self.globals.get("__name__", "")
        for depth, code in enumerate(self.lineage):
            if depth and name in bytecode.visible(code, place(self.lineage[depth - 1])):
                return self._enclosing(name, depth)
            if name in (variables := known.get((module, place(code)), {})):
                return variables[name]
        return self._global(name)

    @cached_property
    def lineage(self) -> list[CodeType]:
        """The code and the blocks around it, innermost first, as far as they can be found."""
        found = [self.code]
        while _may_be_enclosed(found[-1]) and (parent := self._parent(found[-1])):
            found.append(parent)
        return found

    def _parent(self, code: CodeType) -> CodeType | None:
        for block in self._blocks_near(code):
            if any(constant is code for constant in block.co_consts):
                return block
        # A worker has a copy of the code, and a module's own code is gone once it has run.
        source = "".join(linecache.getlines(code.co_filename, self.globals))
        return _parents_in(source).get(place(code))

    def _blocks_near(self, code: CodeType) -> Iterator[CodeType]:
        running = [f.f_code for f in self.frames if f.f_code.co_filename == code.co_filename]
        yield from running
        first, *rest = code.co_qualname.partition(".<locals>")[0].split(".")
        named: Any = reduce(lambda x, name: getattr(x, name, None), rest, self.globals.get(first))
        if isinstance(outermost := inspect.unwrap(named), FunctionType):
            yield from nested(outermost.__code__)
        for block in running:
            yield from nested(block)

    def _enclosing(self, name: str, depth: int) -> Any:
        """A variable of the block that is `depth` levels out."""
        owner = self.lineage[depth]
        lost = Lost("a comprehension" if owner.co_name == "<module>" else f"{owner.co_name}()")
        frames = iter(self.frames)
        for inner, outer in zip(self.lineage[:depth], self.lineage[1:], strict=False):
            frame = next((each for each in frames if each.f_code is outer), None)
            if frame is None or not _has_made(frame, inner):
                return lost
        assert frame is not None
        now = bytecode.expression_at(owner, frame.f_lasti).loop_variables
        if (name in now) != (name in bytecode.loop_variables_around(owner, place(inner))):
            return lost  # a comprehension has ended, or another hides the variable
        return frame.f_locals.get(name, lost)

    def _global(self, name: str) -> Any:
        """Where the code around is unknown, so is whether a variable there hides the global."""
        value, outermost = self.globals[name], self.lineage[-1]
        if ">." not in outermost.co_qualname or name in (*outermost.co_names, "__name__"):
            return value
        is_setting = not (callable(value) or isinstance(value, ModuleType))
        return Lost("the enclosing code") if is_setting else value


def caller_namespace() -> Namespace:
    caller, *frames = (frame for _, frame in user_frames())
    return Namespace(caller.f_code, caller.f_locals, caller.f_globals, frames)


def _may_be_enclosed(code: CodeType) -> bool:
    """A function that `def` makes at the top of a module or class sees only the globals."""
    return "<" in code.co_qualname and code.co_name != "<module>"


@lru_cache(maxsize=8)
def _parents_in(source: str) -> dict[Place, CodeType]:
    with warnings.catch_warnings(action="ignore"), suppress(SyntaxError):
        module = compile(source, "", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
        pairs = ((inner, outer) for outer in nested(module) for inner in outer.co_consts)
        return {place(inner): outer for inner, outer in pairs if isinstance(inner, CodeType)}
    return {}


def _has_made(frame: FrameType, code: CodeType) -> bool:
    """Whether the expression that a frame is evaluating runs its own `code`, and no other call's.

    Every call of a function makes its inner functions anew, and they all share their code.
    """
    if code.co_name in _COMPREHENSIONS:
        return True
    expression = bytecode.expression_at(frame.f_code, frame.f_lasti)
    blocks = [block for written in expression.definitions for block in nested(written)]
    names = expression.names.union(*(block.co_names + block.co_freevars for block in blocks))
    variables: Mapping[str, Any] = ChainMap(frame.f_locals, frame.f_globals)
    used = {id(x) for x in _reached(map(variables.get, names)) if _code_of(x) is code}
    if code in expression.definitions:
        return not used
    held = (frame.f_locals.get(name) for name in bytecode.homes(frame.f_code))
    made = {id(x) for x in _reached(held, through_code=False) if _code_of(x) is code}
    return len(used) == 1 and used == made


def _code_of(value: Any) -> CodeType | None:
    if isinstance(value, GeneratorType):
        return value.gi_code
    return value.__code__ if isinstance(value, FunctionType) else None


def _reached(values: Iterable[Any], through_code: bool = True) -> Iterator[Any]:
    """The values, what they wrap or list, and what the user's functions among them refer to."""
    waiting, seen = list(values), {}
    while waiting:
        if id(item := waiting.pop()) in seen:
            continue
        seen[id(item)] = item
        yield item
        waiting += _contents(item)
        if through_code and is_users(item):
            waiting += _referents(item)


def _contents(value: Any) -> list[Any]:
    if isinstance(value, partial):
        return [value.func, *value.args, *value.keywords.values()]
    if inspect.ismethod(value):
        return [value.__func__]
    if isinstance(value, list | tuple | dict) and len(value) <= _LONGEST_LIST:
        items = value.values() if isinstance(value, dict) else value
        return [item for item in items if isinstance(item, str | tuple) or callable(item)]
    return [value.__wrapped__] if callable(value) and hasattr(value, "__wrapped__") else []


def is_users(value: Any) -> bool:
    """Whether this is a function of the user's, as against Python's or an installed package's."""
    if not isinstance(value, FunctionType) or str(value.__module__).partition(".")[0] == "pyboot":
        return False
    file = value.__code__.co_filename
    return "-packages" not in file and not file.startswith(_STANDARD_LIBRARY)


def _closure(function: FunctionType) -> dict[str, Any]:
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # a variable that is not yet assigned
            found[name] = cell.cell_contents
    return found


def _referents(function: FunctionType) -> list[Any]:
    """The constants and the variables that a function's code refers to, without its docstring."""
    blocks = list(nested(function.__code__))
    named = [function.__globals__.get(name) for block in blocks for name in block.co_names]
    written = [c for block in blocks for c in block.co_consts if c is not function.__doc__]
    defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    return [*named, *_closure(function).values(), *written, *defaults]


def variables_for(function: Any, extras: Iterable[Any]) -> Carried:
    """What the formulas of `function`, and of the functions that it calls, may need."""
    reached = list(_reached([function, *extras]))
    text = " ".join(item for item in reached if isinstance(item, str))
    if "~" not in text:
        return {}
    names = {word.partition(".")[0] for word in re.findall(NAME, text)}
    frames = [frame for _, frame in user_frames()]
    found: dict[tuple[str, Place], dict[str, Any]] = {}
    for each in filter(is_users, reached):
        namespace = Namespace(each.__code__, _closure(each), each.__globals__, frames)
        variables = found.setdefault((namespace.get("__name__", ""), place(each.__code__)), {})
        for name in filter(namespace.__contains__, names):
            # A running frame does not say which of two functions from one place it belongs to.
            if variables.setdefault(name, value := namespace[name]) is not value:
                variables[name] = Lost("the enclosing code")
    return found
