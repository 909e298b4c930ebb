"""A copy of a user's function that can reach nothing but stand-ins and the vocabulary.

Whatever else it mentions means the plain loop. So a pass has no side effects, and may be abandoned.
"""

import builtins
import dis
import itertools
import sys
import sysconfig
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial, reduce
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple, cast

import numpy as np

from pyboot.blockwise.tracing.standins import (
    IMMUTABLE,
    QUERY_VARIABLE,
    Callback,
    KnownFunction,
    ReadOnly,
    StandIn,
    operate,
    wrapped,
)
from pyboot.blockwise.tracing.trace import Operation, Trace, require
from pyboot.blockwise.tracing.vocabulary import name_of

# These only pass their arguments around, or use them through operators.
_HARMLESS = (
    *(list, tuple, dict, set, zip, enumerate, map, filter, reversed, range, slice, iter, next),
    *(partial, reduce, itertools.combinations, itertools.product, itertools.pairwise),
)
_FORBIDDEN = {
    "STORE_GLOBAL": "an assignment to a global variable",
    "DELETE_GLOBAL": "an assignment to a global variable",
    "LOAD_BUILD_CLASS": "a class statement",
    **dict.fromkeys(("MATCH_CLASS", "MATCH_MAPPING", "MATCH_SEQUENCE"), "a match statement"),
}
# Python's warning filters are shared by all threads, so only one at a time may change them.
WARNINGS_LOCK = threading.RLock()
_LIBRARY_FOLDERS = tuple(sysconfig.get_path(key) for key in ("stdlib", "purelib", "platlib"))


class Screen:
    """Gives the stand-in for each value that a function reaches, in one pass.

    The same object always gets the same stand-in.
    """

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.seen: dict[int, tuple[Any, Any]] = {}

    def __call__(self, value: Any) -> Any:
        if isinstance(value, IMMUTABLE):
            if _has_users_methods(kind := cast(type, type(value))):
                self.trace.refuse(f"an object of the class {kind.__name__}")
            return value
        if id(value) not in self.seen:
            self.seen[id(value)] = value, self._screened(value)
        return self.seen[id(value)][1]

    def _screened(self, value: Any) -> Any:
        if any(value is harmless for harmless in _HARMLESS) or _is_exception(value):
            return value
        if substitute := _SUBSTITUTES.get(id(value)):
            return _ScreenedFunction(self.trace, partial(substitute, self.trace))
        if isinstance(value, ModuleType):
            return _ScreenedModule(self.trace, (value, self))
        if callable(value) and (name := name_of(value) or _ufunc_name(value)):
            return KnownFunction(self.trace, value, name)
        if _is_plain_named_tuple(value):
            return _ScreenedFunction(self.trace, value)
        if type(value) is partial:
            return partial(self(value.func), *self(value.args), **self(value.keywords))
        if isinstance(value, FunctionType) and not _is_library_code(value):
            return self.function(value)
        if callable(value) and not name_of(value):
            self.trace.refuse(getattr(value, "__qualname__", type(value).__name__))
        return self._data(value)

    def _data(self, value: Any) -> Any:
        if type(value) in (tuple, frozenset):
            return type(value)(map(self, value))
        if type(value) in (list, set):
            return self.trace.watched(type(value)(map(self, value)))
        if type(value) is dict:
            return self.trace.watched({self(key): self(item) for key, item in value.items()})
        if type(value) is np.ndarray:
            value = value.view()
            value.flags.writeable = False
        elif isinstance(value, np.ndarray | Iterator | np.random.Generator | np.random.RandomState):
            self.trace.refuse(f"an object of the class {type(value).__name__}")
        return wrapped(self.trace, value, is_callers=True)

    def function(self, function: Any) -> "_ScreenedFunction":
        needs = _needs(function.__code__)
        if needs.obstacle:
            self.trace.refuse(needs.obstacle)
        if needs.asks_is_true and not self.trace.needs_real_bools:
            if self.trace.operations:
                self.trace.refuse("the operator `is`")
            self.trace.needs_real_bools = True
        scope = self._scope_like(function.__globals__)
        cells = tuple(CellType() for _ in function.__closure__ or ())
        copy = FunctionType(function.__code__, scope, function.__name__, None, cells)
        # Entered before its variables are screened, since it may be among them.
        self.seen[id(function)] = function, (screened := _ScreenedFunction(self.trace, copy))
        for name in needs.names | (needs.queried & function.__globals__.keys()):
            if name not in function.__globals__ and not hasattr(builtins, name):
                self.trace.refuse(name)
            scope[name] = self(function.__globals__.get(name, getattr(builtins, name, None)))
        for cell, original in zip(cells, function.__closure__ or (), strict=True):
            cell.cell_contents = self(original.cell_contents)
        copy.__defaults__ = self(function.__defaults__)
        copy.__kwdefaults__ = self(function.__kwdefaults__)
        return screened

    def _scope_like(self, own: dict[str, Any]) -> dict[str, Any]:
        return {
            "__builtins__": {"__import__": self._import},
            "__globals__": own,  # where a formula finds its variables
            # Python filters warnings by the name, and shows each once by the registry.
            "__name__": own.get("__name__", "<string>"),
            "__warningregistry__": own.setdefault("__warningregistry__", {}),
        }

    def _import(self, name: str, _: Any, __: Any, members: Any, level: int) -> Any:
        """Only of what is already imported, as by the call on the original data."""
        if level or name not in sys.modules:
            self.trace.refuse(f"the import of {name}")
        return self(sys.modules[name if members else name.partition(".")[0]])


def as_callback(call: Operation, function: Any) -> Callback:
    """A function that was handed to pandas. pandas 2 would swap NumPy's divisor for its own."""
    if isinstance(function, Callback):
        return function
    require(callable(function) and function not in (np.std, np.var))
    return Callback(call.trace, Screen(call.trace)(function))


class _ScreenedModule(ReadOnly):
    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        module, screen = self._held
        return screen(getattr(module, name))


class _ScreenedFunction(ReadOnly):
    """A screened copy. It refuses attributes, since `function.calls += 1` is a side effect."""

    __slots__ = ()

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        return self._held(*args, **keywords)

    def __getattr__(self, name: str) -> Any:
        if name != "__name__":
            self._trace.refuse(f"the attribute {name} of a function")
        return self._held.__name__


def _sorted(trace: Trace, items: Any, /, **options: Any) -> Any:
    if isinstance(items, StandIn) and "key" not in options:
        return operate(trace, "builtins.sorted", sorted, (items,), options)
    return sorted(items, **options)


def _errstate(trace: Trace, **actions: Any) -> np.errstate:
    """A replicate that meets a floating-point error gets a plain call, within this same block."""
    if not set(actions.values()) <= {"ignore", "warn"}:
        trace.refuse("numpy.errstate that raises")
    return np.errstate(**actions)


@contextmanager
def _catch_warnings(trace: Trace, **options: Any) -> Iterator[None]:
    if options.get("record") or options.get("action", "ignore") != "ignore":
        trace.refuse("warnings that are recorded or raised")
    with WARNINGS_LOCK, warnings.catch_warnings(**options):
        caught, trace.catches_warnings = trace.catches_warnings, True
        try:
            yield
        finally:
            trace.catches_warnings = caught


def _filter(add: Callable[..., None], trace: Trace, action: str, *args: Any, **named: Any) -> None:
    if action != "ignore" or not trace.catches_warnings:
        trace.refuse(f"warnings.{add.__name__}")
    add(action, *args, **named)


# What a function gets in place of these. Each takes the trace first.
_SUBSTITUTES: dict[int, Callable[..., Any]] = {
    id(sorted): _sorted,
    id(np.errstate): _errstate,
    id(warnings.catch_warnings): _catch_warnings,
    id(warnings.simplefilter): partial(_filter, warnings.simplefilter),
    id(warnings.filterwarnings): partial(_filter, warnings.filterwarnings),
}


def _is_exception(value: Any) -> bool:
    return _is_plain_class(value) and issubclass(value, BaseException)


def _is_plain_named_tuple(value: Any) -> bool:
    return _is_plain_class(value) and value.__bases__ == (tuple,) and hasattr(value, "_fields")


def _is_plain_class(value: Any) -> bool:
    return isinstance(value, type) and not _has_users_methods(value)


@lru_cache(maxsize=256)
def _has_users_methods(kind: type) -> bool:
    """Those would run unscreened. A named tuple's `__new__` is made for it from a template."""
    members = (member for each in kind.__mro__ for member in vars(each).values())
    functions = (getattr(x, "fget", None) or getattr(x, "__func__", x) for x in members)
    return any(
        isinstance(function, FunctionType)
        and not (_is_library_code(function) or str(function.__module__).startswith("namedtuple_"))
        for function in functions
    )


def _is_library_code(function: FunctionType) -> bool:
    """A library's code is not screened: it would fail deeper down, for an obscure reason."""
    is_ours = str(function.__module__).partition(".")[0] == "pyboot"
    return is_ours or function.__code__.co_filename.startswith(_LIBRARY_FOLDERS)


def _ufunc_name(value: Any) -> str | None:
    """All ufuncs share one twin, but for those that `frompyfunc` makes of Python code."""
    if not isinstance(value, np.ufunc) or all("O" in types for types in value.types):
        return None
    return "ufunc"


class _Needs(NamedTuple):
    """The global names that some code reads, and what in it rules out blocks, if anything."""

    names: frozenset[str]
    obstacle: str
    # The names after an @ in its strings, which a `query` may read.
    queried: frozenset[str]
    asks_is_true: bool


@lru_cache(maxsize=256)
def _needs(code: CodeType) -> _Needs:
    steps = [step for block in _nested_code(code) for step in dis.get_instructions(block)]
    names = frozenset(step.argval for step in steps if step.opname == "LOAD_GLOBAL")
    pairs = list(itertools.pairwise(steps))
    obstacle = next(filter(None, (_obstacle(code, *pair) for pair in pairs)), "")
    texts = (
        text for block in _nested_code(code) for text in block.co_consts if isinstance(text, str)
    )
    queried = frozenset(name for text in texts for name in QUERY_VARIABLE.findall(text))
    asks = any(step.opname == "IS_OP" and _constant(before) != "None" for before, step in pairs)
    return _Needs(names, obstacle, queried, asks)


def _constant(step: dis.Instruction) -> str:
    """The constant that a step loads, as it is written."""
    return step.argrepr if step.opname in ("LOAD_CONST", "LOAD_COMMON_CONSTANT") else ""


def _nested_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested_code(constant)


def _obstacle(code: CodeType, before: dis.Instruction, step: dis.Instruction) -> str:
    if step.opname in ("STORE_DEREF", "DELETE_DEREF") and step.argval in code.co_freevars:
        return "an assignment to a nonlocal variable"
    # A stand-in is not the object that it stands for, so `is` works only with these constants.
    if step.opname == "IS_OP" and _constant(before) not in ("None", "True", "False"):
        return "the operator `is`"
    return _FORBIDDEN.get(step.opname, "")
