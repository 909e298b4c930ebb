"""The table of operations that a function may use by blocks. The `twins` package fills it.

A name is a function's import path, as `numpy.mean`, or a class and its attribute, as `Series.mean`.
Everything here is free of side effects. An entry without a twin takes fixed arguments only.
"""

import sys
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

Twin = Callable[..., Any]

TWINS: dict[str, Twin | None] = {}
# Operations that reach past their arguments. Each is called in place of `operate`, as
# `adapter(trace, name, function, args, keywords)` with stand-ins.
ADAPTERS: dict[str, Callable[..., Any]] = {}
# For each module, the paths within it that are in the table.
_FUNCTIONS: dict[str, set[str]] = {}
# The subclasses of each of these share its entries.
_FAMILIES = (pd.Index, pd.api.extensions.ExtensionArray, np.ndarray)
# The libraries whose objects a function may hold.
LIBRARIES = ("numpy", "pandas", "scipy", "statsmodels", "sklearn", "pyboot")


def functions(module: str, names: str, twin: Twin | None = None) -> None:
    """Enter functions, classes or other objects of a module."""
    for name in names.split():
        _FUNCTIONS.setdefault(module, set()).add(name)
        _enter(f"{module}.{name}", twin)


def methods(classes: str, names: str, twin: Twin | None = None) -> None:
    """Enter attributes of some classes. "scalar" is any number, "result" any named tuple."""
    for kind in classes.split():
        for name in names.split():
            _enter(f"{kind}.{name}", twin)


def _enter(name: str, twin: Twin | None) -> None:
    if twin is not None or name not in TWINS:
        TWINS[name] = twin


def kind_of(real: Any) -> str:
    """The class under which the table has an object's attributes."""
    if np.isscalar(real):
        return "scalar"
    if hasattr(type(real), "_fields"):
        return "result"
    return next((kind for kind in _FAMILIES if isinstance(real, kind)), type(real)).__name__


def name_of(value: Any) -> str | None:
    """The table's name for this very object. No library is imported to find out."""
    loaded = tuple(module for module in _FUNCTIONS if module in sys.modules)
    return _names(loaded).get(id(value), (None,))[0]


@lru_cache(maxsize=1)
def _names(modules: tuple[str, ...]) -> dict[int, tuple[str, Any]]:
    """Each entry holds its object, so that no other can come to have its id."""
    return {
        id(found): (f"{module}.{path}", found)
        for module in modules
        for path in sorted(_FUNCTIONS[module])
        if (found := _found(module, path)) is not None
    }


def _found(module: str, path: str) -> Any:
    found: Any = sys.modules[module]
    for name in path.split("."):
        found = getattr(found, name, None)
    return found
