"""Checks on the arguments of the draws, and R's recycling of them."""

import sys
from collections.abc import Sized
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyboot.checks import Array, must_fit, show, whole

_LARGEST = sys.float_info.max
_SURELY_FITS = 2**24


@dataclass(frozen=True)
class Domain:
    """The closed range of a parameter, and its name in an error message."""

    words: str
    low: float = -_LARGEST
    high: float = _LARGEST
    integral: bool = False

    def holds(self, values: Any) -> Any:
        inside = (values >= self.low) & (values <= self.high)
        return inside & (np.floor(values) == values) if self.integral else inside


FINITE = Domain("finite")
NON_NEGATIVE = Domain("finite and at least 0", low=0)


def how_many(name: str, value: Any) -> int:
    if type(value) is int and 0 <= value <= _SURELY_FITS:
        return value
    size = whole(name, value, 0)
    must_fit(f"{name}={size:,} draws", 8 * size, "Draw them in parts.")
    return size


def draw_count(n: Any) -> int:
    """R's `n`: a number of draws, or a vector as long as the draws should be."""
    if isinstance(n, tuple):
        # NumPy's users would mean a shape, and R's rule would silently give its length.
        raise TypeError(f"n must be a number of draws, not {show(n)}. Reshape the draws after.")
    if type(n) is not int and np.ndim(n) == 1 and isinstance(n, Sized):
        return how_many("n", np.asarray(n).item()) if len(n) == 1 else len(n)
    return how_many("n", n)


def numeric(name: str, value: Any, domain: Domain) -> Array:
    """`value` as an array of floats, all in the domain."""
    values = _floats(value)
    if values is None:
        raise TypeError(f"{name} must be numeric, not {show(value)}.")
    inside = domain.holds(values)
    if not inside.all():
        place = int(np.argmin(inside))
        where = f" at position {place}" if values.ndim == 1 else ""
        raise ValueError(f"{name} must be {domain.words}, not {show(values.flat[place])}{where}.")
    return values


def _floats(value: Any) -> Array | None:
    try:
        values = np.asarray(value)
        kind = values.dtype.kind
        has_text = kind == "O" and any(isinstance(each, str) for each in values.flat)
        if value is None or kind not in "biufO" or has_text:
            return None
        return values.astype(float, copy=False)
    except (TypeError, ValueError, OverflowError):
        return None


def parameter(name: str, value: Any, size: int, domain: Domain) -> Any:
    """One float for all the draws, or an array recycled to one value for each."""
    if isinstance(value, int | float) and domain.holds(value):
        return float(value)
    values = numeric(name, value, domain)
    if values.size == 1:
        return values.item()
    if values.ndim > 1 or (size and not values.size):
        raise ValueError(f"{name} must be a number or a vector of numbers, not {show(value)}.")
    return values[:size] if len(values) >= size else np.tile(values, -(-size // len(values)))[:size]
