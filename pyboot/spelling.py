"""Errors that turn R's spelling of an argument into Python's."""

import functools
import inspect
import re
from collections.abc import Callable, Collection, Iterable
from typing import ParamSpec, TypeVar

from pyboot.checks import nearest

P = ParamSpec("P")
T = TypeVar("T")

# What a name may be here. The first that the function has is the one meant.
_RENAMED = {
    **dict.fromkeys(["ncpus", "parallel", "cl", "allow_parallel"], ("n_jobs",)),
    **dict.fromkeys(["seed", "random_state"], ("rng",)),
    **dict.fromkeys(["conf", "conf_level", "level"], ("conf", "level")),
    **dict.fromkeys(["glmfit", "form"], ("formula",)),
    **dict.fromkeys(["index", "tr_control"], ("folds",)),
    "boot_out": ("b",),
    "lambda": ("lambda_",),
    "verbose_iter": ("progress",),
}

_NO_COUNTERPART = {
    ("train_control", "allow_parallel"): "In pyboot it is n_jobs=, an argument of train.",
    ("train_control", "verbose_iter"): "In pyboot it is progress=, an argument of train.",
    ("create_data_partition", "list"): "Leave it out: one training set comes as an array.",
    ("create_folds", "list"): "Leave it out: the folds always come as a list of positions.",
}


def _snake(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|\.", "_", name).lower()


def _hint(function: str, key: str, known: Collection[str]) -> str:
    snake = _snake(key)
    if advice := _NO_COUNTERPART.get((function, snake)):
        return f" {advice}"
    ours = next((name for name in (snake, *_RENAMED.get(snake, ())) if name in known), None)
    return f" In pyboot it is {ours}=." if ours else nearest(key, known)


def refuse_unknown(function: str, given: Iterable[str], known: Collection[str]) -> None:
    for key in given:
        if key not in known:
            raise TypeError(f"{function}() has no argument {key!r}.{_hint(function, key, known)}")


def no_attribute(owner: object, name: str) -> AttributeError:
    """The error for a `__getattr__` to raise, with the Python spelling of an R name."""
    snake = _snake(name)
    hint = f" In pyboot it is {snake}." if snake != name and snake in dir(owner) else ""
    return AttributeError(f"{type(owner).__name__!r} object has no attribute {name!r}.{hint}")


def python_spelling(function: Callable[P, T]) -> Callable[P, T]:
    """Make a public function answer an unknown keyword with the one that was meant."""
    known = frozenset(inspect.signature(function).parameters)

    @functools.wraps(function)
    def checked(*args: P.args, **kwargs: P.kwargs) -> T:
        if kwargs and not known.issuperset(kwargs):
            refuse_unknown(function.__name__, kwargs, known)
        return function(*args, **kwargs)

    return checked
