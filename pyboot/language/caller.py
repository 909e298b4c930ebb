"""The caller's variables, found by Python's own scoping rules.

A name that only a formula's text mentions is in no closure. The compiled code says which enclosing
function owns it, and its value is read from a running call of that function. But every call makes
its inner functions anew, and a frame does not say which of them it runs. So the value is read only
if the inner function is known to be that call's own (`_has_made`). Otherwise the variable is
`Lost`, and using it is an error.
"""

import ast
import gc
import inspect
import linecache
import re
import sys
import sysconfig
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial, reduce
from types import CodeType, FrameType, FunctionType, GeneratorType, ModuleType
from typing import Any, TypeGuard
from weakref import WeakKeyDictionary

from pyboot.checks import user_frames
from pyboot.context import call_context
from pyboot.language import bytecode
from pyboot.language.bytecode import Place, nested, place
from pyboot.language.syntax import NAME

# The variables of a user's functions, by module and place, which a worker's stack does not hold.
Carried = Mapping[tuple[str, Place], Mapping[str, Any]]

# A longer list is data, and is not searched for formulas or functions.
_LONGEST_LIST = 1000
# Each entry holds a whole file, compiled.
_CACHED_FILES = 8
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
_CALL = compile("__call__()", "<formula>", "eval")
_COMPREHENSIONS = ("<listcomp>", "<setcomp>", "<dictcomp>")
# Functions that a search found to be alone with their code, and the references that it then had.
_ALONE: WeakKeyDictionary[FunctionType, int] = WeakKeyDictionary()


@dataclass(frozen=True)
class Lost:
    """Stands for a variable whose value cannot be known, so that no other takes its place."""

    owner: str


@dataclass
class Namespace:
    """The variables that a function sees: its `own`, those of the code around it, and the globals.

    `inner` is the function, or its running frame. `frames` are the calls around, innermost first.
    """

    inner: FunctionType | FrameType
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
        found = [_code_of(self.inner)]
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
        inner, frames = self.inner, self.frames
        for outer in self.lineage[1 : depth + 1]:
            at = next((i for i, frame in enumerate(frames) if frame.f_code is outer), None)
            if at is None:
                return lost
            between, maker, frames = frames[:at], frames[at], frames[at + 1 :]
            if not _has_made(maker, inner, between):
                return lost
            inner = maker
        now = bytecode.call_site(owner, maker.f_lasti).loop_variables
        then = bytecode.loop_variables_around(owner, place(self.lineage[depth - 1]))
        if (name in now) != (name in then):
            return lost  # a comprehension has ended, or another hides the variable
        return maker.f_locals.get(name, lost)

    def _global(self, name: str) -> Any:
        """Where the code around is unknown, so is whether a variable there hides the global."""
        value, outermost = self.globals[name], self.lineage[-1]
        if ">." not in outermost.co_qualname or name in (*outermost.co_names, "__name__"):
            return value
        is_setting = not (callable(value) or isinstance(value, ModuleType))
        return Lost("the enclosing code") if is_setting else value


def caller_namespace() -> Namespace:
    caller, *frames = (frame for _, frame in user_frames())
    # A screened copy of a function has only the globals that its code names, and the real ones.
    real_globals = caller.f_globals.get("__globals__", caller.f_globals)
    return Namespace(caller, caller.f_locals, real_globals, frames)


def called_from(variables: Mapping[str, Any], function: Any, /, *args: Any, **keywords: Any) -> Any:
    """Call a function from code that has just these variables, for its formula to find."""
    return eval(_CALL, {**variables, "__call__": partial(function, *args, **keywords)})


def _may_be_enclosed(code: CodeType) -> bool:
    """A function that `def` makes at the top of a module or class sees only the globals."""
    return "<" in code.co_qualname and code.co_name != "<module>"


@lru_cache(_CACHED_FILES)
def _parents_in(source: str) -> dict[Place, CodeType]:
    with warnings.catch_warnings(action="ignore"), suppress(SyntaxError):
        module = compile(source, "", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
        pairs = ((inner, outer) for outer in nested(module) for inner in outer.co_consts)
        return {place(inner): outer for inner, outer in pairs if isinstance(inner, CodeType)}
    return {}


# Whether a running call made an inner function


def _has_made(maker: FrameType, inner: FunctionType | FrameType, between: list[FrameType]) -> bool:
    """It has if it is handing the function to a library, or holds it under the name of its `def`.

    A user's function that is handed a lambda might run an older one instead, so its parameter
    must be shown to be the function.
    """
    code = _code_of(inner)
    if code.co_name in _COMPREHENSIONS:
        return True
    site = bytecode.call_site(maker.f_code, maker.f_lasti)
    is_hidden = any(name in maker.f_locals or name in maker.f_globals for name in site.through)
    if code not in site.handed or is_hidden:
        own = _values(maker, bytecode.defined_names(maker.f_code))
    elif any(_is_users_code(frame.f_code) for frame in between):
        own = _values(between[-1], bytecode.unchanged_parameters(between[-1].f_code))
    else:
        return True
    if any(isinstance(each, GeneratorType) and each.gi_frame is inner for each in own):
        return True
    own = [each for each in own if _runs(each, code)]
    return len(own) == 1 and _is_running(inner, own[0])


def _is_running(inner: FunctionType | FrameType, function: FunctionType) -> bool:
    """A frame runs the function that was called by name, or the only one that has its code."""
    if isinstance(inner, FunctionType):
        return inner is function
    caller, code = inner.f_back, inner.f_code
    if caller and (name := bytecode.call_site(caller.f_code, caller.f_lasti).callee):
        called = caller.f_locals.get(name, caller.f_globals.get(name))
        if _runs(called, code):
            return called is function
    return _is_alone(function)


def _is_alone(function: FunctionType) -> bool:
    """The search is of all objects. It is repeated only if the code's references have changed."""
    code = function.__code__
    if _ALONE.get(function) != sys.getrefcount(code):
        if _count_functions(code) > 1:
            gc.collect()  # so that the answer does not depend on when garbage was last collected
            if _count_functions(code) > 1:
                return False
        _ALONE[function] = sys.getrefcount(code)
    return True


def _count_functions(code: CodeType) -> int:
    return sum(_runs(each, code) for each in gc.get_referrers(code))


def _runs(value: Any, code: CodeType) -> TypeGuard[FunctionType]:
    return isinstance(value, FunctionType) and value.__code__ is code


def _code_of(inner: FunctionType | FrameType) -> CodeType:
    return inner.f_code if isinstance(inner, FrameType) else inner.__code__


def _values(frame: FrameType, names: Iterable[str]) -> list[Any]:
    return list(map(frame.f_locals.get, names))


# The variables that go with a statistic, to workers and to later calls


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
        namespace = Namespace(each, _closure(each), each.__globals__, frames)
        variables = found.setdefault((namespace.get("__name__", ""), place(each.__code__)), {})
        for name in filter(namespace.__contains__, names):
            # A running frame does not say which of two functions from one place it belongs to.
            if variables.setdefault(name, value := namespace[name]) is not value:
                variables[name] = Lost("the enclosing code")
    return found


def outer_values(function: Any, keywords: Mapping[str, Any]) -> Iterator[Any]:
    """What a function and its helpers may read: keywords, variables, text and attributes' names."""
    for value in _reached([function, *keywords.values()]):
        yield value
        if is_users(value):
            yield from (name for block in nested(value.__code__) for name in block.co_names)


def _reached(values: Iterable[Any]) -> Iterator[Any]:
    """The values, what they wrap or hold, and what the user's functions among them refer to."""
    waiting, seen = list(values), {}
    while waiting:
        if id(item := waiting.pop()) in seen:
            continue
        seen[id(item)] = item
        yield item
        waiting += _contents(item)
        if is_users(item):
            waiting += _referents(item)


def _contents(value: Any) -> list[Any]:
    if isinstance(value, partial):
        return [value.func, *value.args, *value.keywords.values()]
    if inspect.ismethod(value):
        return [value.__func__]
    if isinstance(value, list | tuple | dict) and len(value) <= _LONGEST_LIST:
        items = value.values() if isinstance(value, dict) else value
        return [item for item in items if isinstance(item, str | tuple) or callable(item)]
    if isinstance(value, ModuleType | type):
        return []
    return [item for item in getattr(value, "__dict__", {}).values() if callable(item)]


def is_users(value: Any) -> bool:
    """Whether this is a function of the user's, as against Python's or an installed package's."""
    if not isinstance(value, FunctionType) or str(value.__module__).partition(".")[0] == "pyboot":
        return False
    return _is_users_code(value.__code__)


def _is_users_code(code: CodeType) -> bool:
    file = code.co_filename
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
