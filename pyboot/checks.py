"""Checks on arguments, and the warning that every part of pyboot gives."""

import difflib
import importlib
import numbers
import reprlib
import sys
import warnings
from collections.abc import Collection, Iterable, Iterator, Sequence
from types import FrameType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyboot.context import call_context

Array = NDArray[Any]

# In bytes. A job holds a few such arrays at once, and must still fit a laptop.
LARGEST_ARRAY = 2**31

# Names are alike if they share this much of their letters, as with one wrong letter in four.
_ALIKE = 0.75
_REMOTELY_ALIKE, _MOST_CONSIDERED = 0.5, 10  # the candidates for a suggestion
_SHORTEST_STEM = 4  # in letters: percentile may be perc, but se is not self


class PybootWarning(UserWarning):
    """Rows were dropped, replicates failed, or a number needs care."""


def user_frames() -> Iterator[tuple[int, FrameType]]:
    """The calling frames outside pyboot, innermost first, each with its depth."""
    frame: FrameType | None = sys._getframe(1)
    depth = 1
    while frame is not None:
        if not _is_ours(frame):
            yield depth, frame
        frame, depth = frame.f_back, depth + 1


def _is_ours(frame: FrameType) -> bool:
    """Whether a frame is pyboot's, or that of a decorator on one of its functions."""
    module = str(frame.f_globals.get("__name__"))
    return module.partition(".")[0] in ("pyboot", "contextlib", "functools")


def warn(notes: Collection[str]) -> None:
    """Give a result's notes as one warning, at the user's line."""
    if notes and (collector := call_context().notes) is not None:
        collector.extend(notes)
    elif notes:
        depth, _ = next(user_frames())
        warnings.warn(" ".join(notes), PybootWarning, stacklevel=depth)


def show(value: object) -> str:
    """A value as an error message quotes it: short, and without NumPy's type names."""
    if getattr(value, "shape", ()) != ():
        return f"{type(value).__name__} of shape {value.shape}"  # type: ignore[attr-defined]
    if isinstance(value, np.generic):
        value = value.item()
    return repr(value[:80]) if isinstance(value, str) else reprlib.repr(value)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def nearest(name: object, known: Iterable[object]) -> str:
    """A sentence that suggests the known name most like `name`, if it may be a slip for that."""
    folded, given = {str(other).casefold().strip(): other for other in known}, str(name)
    given = given.casefold().strip()
    close = difflib.get_close_matches(given, folded, _MOST_CONSIDERED, _REMOTELY_ALIKE)
    meant = next((other for other in close if _may_be_slip(given, other)), None)
    return "" if meant is None else f" Did you mean {folded[meant]!r}?"


def _may_be_slip(given: str, meant: str) -> bool:
    """Whether they differ by a typing error or an ending."""
    short, long = sorted((given, meant), key=len)
    if given == meant or (len(short) >= _SHORTEST_STEM and long.startswith(short)):
        return True
    swaps = (given[:i] + given[i + 1] + given[i] + given[i + 2 :] for i in range(len(given) - 1))
    return meant in swaps or difflib.SequenceMatcher(None, given, meant).ratio() >= _ALIKE


def whole(name: str, value: Any, minimum: int = 1) -> int:
    """`value` as an int. R users write 1e4, so a float without a fraction will do."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a whole number, not {show(value)}.")
    if not float(value).is_integer() or value < minimum:
        raise ValueError(f"{name} must be a whole number of at least {minimum}, not {show(value)}.")
    return int(float(value) if isinstance(value, float) else value)  # type: ignore[call-overload]


def fraction(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number between 0 and 1, not {show(value)}.")
    if not 0 < float(value) < 1:
        raise ValueError(f"{name} must be between 0 and 1, not {show(value)}.")
    return float(value)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {show(value)}.")
    return bool(value)


def one_of(name: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        listed = ", ".join(map(repr, choices))
        raise ValueError(
            f"{name} must be one of {listed}, not {show(value)}.{nearest(value, choices)}"
        )
    return value


def position_of(argument: str, index: Any, names: Sequence[str]) -> int:
    """The position of the term that `index` names or counts."""
    if isinstance(index, str):
        if index not in names:
            raise ValueError(
                f"{argument}={index!r} is none of the terms {show(names)}.{nearest(index, names)}"
            )
        return names.index(index)
    position = whole(argument, index, minimum=-len(names))
    if position >= len(names):
        raise ValueError(
            f"{argument}={position} is past the last of {plural(len(names), 'term')}. Positions "
            f"count from 0, so the last is {argument}={len(names) - 1} or {names[-1]!r}."
        )
    return position % len(names)


def must_fit(what: str, size: float, advice: str, limit: float = LARGEST_ARRAY) -> None:
    """Refuse an array of `size` bytes that is past the limit, before it is made."""
    if size > limit:
        raise ValueError(
            f"{what} would take {size / 2**30:,.1f} GiB, past the limit of "
            f"{limit / 2**30:.0f} GiB. {advice}"
        )


def optional(module: str, extra: str) -> Any:
    """Import a module of one of the extras, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(
            f"This needs {module.partition('.')[0]}, from the {extra!r} extra. "
            f'In a clone of pyboot, run: pip install ".[{extra}]"'
        ) from error
