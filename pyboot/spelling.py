"""Errors that turn R's spelling of an argument into Python's."""

import functools
import inspect
import re
from collections.abc import Callable, Collection, Iterable
from typing import ParamSpec, TypeVar

from pyboot.checks import nearest

P = ParamSpec("P")
T = TypeVar("T")

_RENAMED = {
    **dict.fromkeys(["ncpus", "parallel", "cl", "allow_parallel"], "n_jobs"),
    **dict.fromkeys(["seed", "random_state"], "rng"),
    **{"glmfit": "formula", "form": "formula", "boot_out": "b", "index": "folds"},
}


def refuse_unknown(function: str, given: Iterable[str], known: Collection[str]) -> None:
    for key in given:
        if key not in known:
            snake = re.sub(r"(?<=[a-z])(?=[A-Z])|\.", "_", key).lower()
            ours = snake if snake in known else _RENAMED.get(snake)
            hint = f" In pyboot it is {ours}=." if ours in known else nearest(key, known)
            raise TypeError(f"{function}() has no argument {key!r}.{hint}")


def python_spelling(function: Callable[P, T]) -> Callable[P, T]:
    """Make a public function answer an unknown keyword with the one that was meant."""
    known = frozenset(inspect.signature(function).parameters)

    @functools.wraps(function)
    def checked(*args: P.args, **kwargs: P.kwargs) -> T:
        refuse_unknown(function.__name__, kwargs, known)
        return function(*args, **kwargs)

    return checked
