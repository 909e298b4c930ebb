"""Errors that turn R's name for an argument, a function or an attribute into Python's."""

import functools
import inspect
import re
from collections.abc import Callable, Collection, Iterable
from typing import ParamSpec, TypeVar

from pyboot.checks import nearest
from pyboot.r_names import ATTRIBUTES, EXACT_FUNCTIONS, FUNCTIONS, METHODS

P = ParamSpec("P")
T = TypeVar("T")

# What a name may be here. The first that the function has is the one meant.
_RENAMED = {
    **dict.fromkeys(["ncpus", "parallel", "cl", "allow_parallel"], ("n_jobs",)),
    **dict.fromkeys(["seed", "random_state"], ("rng",)),
    **dict.fromkeys(["conf", "conf_level", "level"], ("conf", "level")),
    **dict.fromkeys(["glmfit", "form"], ("formula",)),
    **dict.fromkeys(["index", "tr_control"], ("folds",)),
    **dict.fromkeys(["b", "nsim", "n_resamples"], ("R",)),
    "se": ("se_fit",),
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
    snake, known = _snake(key), [name for name in known if name != "self"]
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
    hint = ""
    if not name.startswith("_"):
        snake, known = _snake(name), dir(owner)
        meant = (snake, *ATTRIBUTES.get(snake, ()))
        ours = [each for each in meant if each != name and re.split(r"\W", each)[0] in known]
        hint = f" In pyboot it is {ours[0]}." if ours else nearest(name, set(known) - {name})
    message = f"{type(owner).__name__!r} object has no attribute {name!r}.{hint}"
    return AttributeError(message, name="")  # given the name, Python would add a guess of its own


def function_advice(name: str, known: Collection[str]) -> str:
    """A sentence on what to call in place of an R function, or else nothing."""
    snake = _snake(name)
    if snake in known and name not in EXACT_FUNCTIONS:
        return f" In pyboot it is {snake}."
    if call := EXACT_FUNCTIONS.get(name) or FUNCTIONS.get(snake):
        return f" Use {call}."
    return caret_advice(name)


def caret_advice(method: object) -> str:
    """A sentence on the scikit-learn estimator for a method of caret, or else nothing."""
    if (found := METHODS.get(_snake(str(method)))) is None:
        return ""
    return f" For {method}, pass train an estimator from sklearn.{found[0]}: method={found[1]}."


def python_spelling(function: Callable[P, T]) -> Callable[P, T]:
    """Make a public function answer an unknown keyword with the one that was meant."""
    known = frozenset(inspect.signature(function).parameters)

    @functools.wraps(function)
    def checked(*args: P.args, **kwargs: P.kwargs) -> T:
        if kwargs and not known.issuperset(kwargs):
            refuse_unknown(function.__name__, kwargs, known)
        return function(*args, **kwargs)

    return checked
