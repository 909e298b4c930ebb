"""A copy of a user's function that can reach nothing but stand-ins and the vocabulary.

Whatever else it mentions means the plain loop. So a pass has no side effects, and may be abandoned.
"""

import builtins
import dis
import sys
import sysconfig
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from itertools import pairwise
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from pyboot.blockwise.tracing.standins import IMMUTABLE, Known, ReadOnly, wrapped
from pyboot.blockwise.tracing.trace import Trace
from pyboot.blockwise.tracing.vocabulary import TWINS, name_of

# These only pass their arguments around, or use them through operators.
_HARMLESS = (list, tuple, dict, set, zip, enumerate, map, filter, reversed, sorted, range, slice)
_HARMLESS += (iter, next, partial)  # type: ignore[assignment]
_CHANGING = "append extend insert remove pop clear sort reverse add discard update popitem"
_CHANGING += " setdefault __setitem__ __delitem__ __iadd__ __imul__ __ior__ __iand__ __isub__"
_FORBIDDEN = {
    "STORE_GLOBAL": "an assignment to a global variable",
    "DELETE_GLOBAL": "an assignment to a global variable",
    "LOAD_BUILD_CLASS": "a class statement",
    **dict.fromkeys(("MATCH_CLASS", "MATCH_MAPPING", "MATCH_SEQUENCE"), "a match statement"),
}
_LIBRARY_FOLDERS = tuple(sysconfig.get_path(key) for key in ("stdlib", "purelib", "platlib"))


class Screen:
    """Screens values for one pass. The same object always gets the same stand-in."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.seen: dict[int, tuple[Any, Any]] = {}

    def __call__(self, value: Any) -> Any:
        if isinstance(value, IMMUTABLE):
            return value
        if id(value) not in self.seen:
            self.seen[id(value)] = value, self._screened(value)
        return self.seen[id(value)][1]

    def _screened(self, value: Any) -> Any:
        if any(value is harmless for harmless in _HARMLESS) or _is_exception(value):
            return value
        if isinstance(value, ModuleType):
            return _ScreenedModule(self.trace, (value, self))
        if callable(value) and (name := name_of(value) or _ufunc_name(value)):
            return Known(self.trace, value, name)
        if type(value) is partial:
            return partial(self(value.func), *self(value.args), **self(value.keywords))
        if isinstance(value, FunctionType) and not _is_librarys(value):
            return self._function(value)
        if callable(value) and not name_of(value):
            self.trace.refuse(getattr(value, "__qualname__", type(value).__name__))
        return self._data(value)

    def _data(self, value: Any) -> Any:
        if type(value) in (tuple, frozenset):
            return type(value)(map(self, value))
        if type(value) in (list, set):
            return _read_only(type(value), self.trace, map(self, value))
        if type(value) is dict:
            return _read_only(dict, self.trace, ((k, self(v)) for k, v in value.items()))
        if type(value) is np.ndarray:
            value = value.view()
            value.flags.writeable = False
        elif isinstance(value, np.ndarray | np.random.Generator | np.random.RandomState):
            self.trace.refuse(f"an object of the class {type(value).__name__}")
        return wrapped(self.trace, value, is_callers=True)

    def _function(self, function: FunctionType) -> "_ScreenedFunction":
        needs = _needs(function.__code__)
        if needs.obstacle:
            self.trace.refuse(needs.obstacle)
        scope = {"__name__": function.__module__, "__builtins__": {"__import__": self._import}}
        cells = tuple(CellType() for _ in function.__closure__ or ())
        copy = FunctionType(function.__code__, scope, function.__name__, None, cells)
        # Entered before its variables are screened, since it may be among them.
        self.seen[id(function)] = function, (screened := _ScreenedFunction(self.trace, copy))
        for name in needs.names:
            if name not in function.__globals__ and not hasattr(builtins, name):
                self.trace.refuse(name)
            scope[name] = self(function.__globals__.get(name, getattr(builtins, name, None)))
        for cell, original in zip(cells, function.__closure__ or (), strict=True):
            cell.cell_contents = self(original.cell_contents)
        copy.__defaults__ = self(function.__defaults__)
        copy.__kwdefaults__ = self(function.__kwdefaults__)
        return screened

    def _import(self, name: str, _: Any, __: Any, members: Any, level: int) -> Any:
        """Only of what is already imported, as by the call on the original data."""
        if level or name not in sys.modules:
            self.trace.refuse(f"the import of {name}")
        return self(sys.modules[name if members else name.partition(".")[0]])


class _ScreenedModule(ReadOnly):
    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        module, screen = self._held
        return screen(getattr(module, name))


class _ScreenedFunction(ReadOnly):
    """The copy, out of reach of `function.calls += 1`."""

    __slots__ = ()

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        return self._held(*args, **keywords)

    def __getattr__(self, name: str) -> Any:
        if name != "__name__":
            self._trace.refuse(f"the attribute {name} of a function")
        return self._held.__name__


def _is_exception(value: Any) -> bool:
    return isinstance(value, type) and issubclass(value, BaseException)


def _is_librarys(function: FunctionType) -> bool:
    """A library's own code would only end in the plain loop later, for a more obscure reason."""
    is_ours = str(function.__module__).partition(".")[0] == "pyboot"
    return is_ours or function.__code__.co_filename.startswith(_LIBRARY_FOLDERS)


def _ufunc_name(value: Any) -> str | None:
    """All ufuncs share one twin, but for those that `frompyfunc` makes of Python code."""
    if not isinstance(value, np.ufunc) or all("O" in types for types in value.types):
        return None
    return "ufunc" if "ufunc" in TWINS else None


def _read_only(kind: type, trace: Trace, items: Any) -> Any:
    container = _read_only_class(kind)(items)
    container.trace = trace
    return container


@lru_cache
def _read_only_class(kind: type) -> Callable[[Any], Any]:
    def refuse(self: Any, *_: Any, **__: Any) -> None:
        self.trace.refuse(f"a change to a {kind.__name__} of the caller's")

    changing = (name for name in _CHANGING.split() if hasattr(kind, name))
    return type(kind.__name__, (kind,), dict.fromkeys(changing, refuse))


class _Needs(NamedTuple):
    """The global names that some code reads, and what in it rules out blocks, if anything."""

    names: frozenset[str]
    obstacle: str


@lru_cache(maxsize=256)
def _needs(code: CodeType) -> _Needs:
    steps = [step for block in _blocks(code) for step in dis.get_instructions(block)]
    names = frozenset(step.argval for step in steps if step.opname == "LOAD_GLOBAL")
    return _Needs(names, next(filter(None, (_obstacle(code, *p) for p in pairwise(steps))), ""))


def _blocks(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _blocks(constant)


def _obstacle(code: CodeType, before: dis.Instruction, step: dis.Instruction) -> str:
    if step.opname in ("STORE_DEREF", "DELETE_DEREF") and step.argval in code.co_freevars:
        return "an assignment to a nonlocal variable"
    # A stand-in is never the object that it stands for, but no stand-in stands for None.
    if step.opname == "IS_OP" and (before.opname, before.argval) != ("LOAD_CONST", None):
        return "the operator `is`"
    return _FORBIDDEN.get(step.opname, "")
