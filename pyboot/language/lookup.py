"""What a name stands for when it is no column: the caller's variable, or one that is built in."""

import builtins
from collections.abc import Container, Iterable, Mapping
from types import FunctionType, ModuleType
from typing import Any

import pandas as pd

from pyboot.checks import nearest
from pyboot.data import column_hint
from pyboot.language.environment import Lost, Scope, caller_scope, is_users
from pyboot.language.vocabulary import CONSTANTS, KNOWN, PATSY_NAMES

_TYPES = {"float": float, "int": int, "str": str, "bool": bool}


def resolve(name: str, scope: Container[str], is_call: bool = False) -> str | None:
    """The longest part of a dotted name that is in `scope`; the rest are its attributes."""
    if is_call:
        name = "" if name in KNOWN else name.rpartition(".")[0]
    while name and name not in scope:
        name = name.rpartition(".")[0]
    return name or None


def look_up(
    names: Iterable[tuple[str, bool]], given: Mapping[str, Any], columns: Iterable[str]
) -> dict[str, Any]:
    """The variables behind these names, each of which comes with whether it is called."""
    scope, found = caller_scope(), {}
    for name, is_call in names:
        if name in given:
            found[name] = given[name]
        elif not (is_call and name in KNOWN):
            root, value = _variable(name, is_call, scope, columns)
            found[root] = value
        elif _is_callers_own(scope.get(name), scope):
            found[name] = scope[name]
    return found


def _is_callers_own(value: Any, scope: Scope) -> bool:
    """As in R, a function that the user wrote hides a built-in one. A library's does not."""
    is_local = isinstance(value, FunctionType) and value.__module__ == scope.get("__name__")
    return is_local or is_users(value)


def _variable(name: str, is_call: bool, scope: Scope, columns: Iterable[str]) -> tuple[str, Any]:
    if name in PATSY_NAMES and not (name in scope and callable(scope[name])):
        import patsy.builtins

        return name, getattr(patsy.builtins, name)
    places: list[Any] = [scope, CONSTANTS, vars(builtins) if is_call else _TYPES]
    for place in places:
        root = resolve(name, place)
        if root is None:
            continue
        _refuse_lost(root, place[root])
        if root == name or hasattr(place[root], name[len(root) + 1 :].partition(".")[0]):
            return (root, place[root]) if is_call else _settled(name, root, place[root])
    if is_call:
        raise ValueError(f"There is no function {name!r}.{nearest(name, KNOWN)}")
    hint = column_hint(name, columns)
    raise ValueError(f"{name!r} is no column of the data and no variable.{hint}")


def _refuse_lost(name: str, value: Any) -> None:
    if isinstance(value, Lost):
        raise ValueError(
            f"{name!r} belongs to {value.owner}, and the call of it that made this function cannot "
            f"be found. Give the inner function the argument {name}={name}, or write the value "
            "into the formula."
        )


def _settled(name: str, root: str, value: Any) -> tuple[str, Any]:
    """Follow a path such as `settings.degree` now, because its owner may change later."""
    for part in name[len(root) :].split(".")[1:]:
        is_kept_whole = isinstance(value, ModuleType | pd.DataFrame | pd.Series)
        if is_kept_whole or part.startswith("__") or not hasattr(value, part):
            break
        root, value = f"{root}.{part}", getattr(value, part)
    return root, value
