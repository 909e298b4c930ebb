"""R's functions of text and of several factors. Each works on the levels, not on every row."""

import re
from collections.abc import Callable
from functools import partial, reduce

import numpy as np

from pyboot.checks import Array, whole
from pyboot.data import Factor, Logical, Value, as_factor, text_factor


def _by_label(function: Callable[[str], str]) -> Callable[[Value], Factor]:
    def apply(x: Value) -> Factor:
        found = as_factor(x)
        return text_factor(found.codes, list(map(function, found.labels)), found.column)

    return apply


def _substr(x: Value, start: Value, stop: Value) -> Factor:
    part, found = slice(whole("start", start) - 1, whole("stop", stop)), as_factor(x)
    return text_factor(found.codes, [text[part] for text in found.labels])


def _nchar(x: Value) -> Array:
    found = as_factor(x)
    return found.spread([len(text) for text in found.labels])


def _grepl(pattern: str, x: Value, ignore_case: bool = False, *, fixed: bool = False) -> Logical:
    if "[:" in pattern and not fixed:
        raise ValueError(
            "patterns are Python's, which have \\d and \\w for [:digit:] and the like."
        )
    search = re.compile(re.escape(pattern) if fixed else pattern, re.I * ignore_case).search
    found = as_factor(x)
    return Logical(found.spread([search(text) is not None for text in found.labels]))


def _cross(sep: str, a: Factor, b: Factor) -> Factor:
    """The pairs that occur, with the first factor's levels changing fastest."""
    missing = (a.codes < 0) | (b.codes < 0)
    pairs = as_factor(np.where(missing, np.nan, a.codes + len(a.levels) * b.codes))
    slow, fast = np.divmod(np.array(pairs.levels, dtype=int), len(a.levels))
    left, right = a.labels, b.labels
    texts = [left[i] + sep + right[j] for i, j in zip(fast, slow, strict=True)]
    # Two pairs can spell the same label.
    return Factor(pairs.codes, tuple(texts)).with_levels(list(dict.fromkeys(texts)))


def _interaction(*variables: Value, sep: str = ".", drop: bool = True) -> Factor:
    factors = [as_factor(variable) for variable in variables]
    for factor in factors:
        factor.check()
    return reduce(partial(_cross, sep), factors)


def _paste(*variables: Value, sep: str = " ") -> Factor:
    joined = _interaction(*variables, sep=sep)
    return text_factor(joined.codes, joined.labels)


TEXT_FUNCTIONS: dict[str, Callable[..., Value]] = {
    "as.character": _by_label(str),
    "tolower": _by_label(str.lower),
    "toupper": _by_label(str.upper),
    "trimws": _by_label(str.strip),
    "substr": _substr,
    "nchar": _nchar,
    "grepl": _grepl,
    "interaction": _interaction,
    "paste": _paste,
    "paste0": partial(_paste, sep=""),
}
