"""Transforms: the calls in a formula that learn from data, such as `scale`.

Each is fitted on the training rows, and returns a `Transform` for any rows. This file has what they
share, and scaling; `bases` has polynomials and splines, and `factors` has factors and bins.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from pyboot.checks import Array, must_fit, show, whole
from pyboot.data import Matrix, Value, numeric
from pyboot.engine import between

# A wider design is almost surely a mistake, such as an identifier read as a factor.
MAX_COLUMNS = 5_000


class Reach(IntEnum):
    """What changes when a term learns from other rows."""

    NOTHING = 0
    BASIS = 1  # its columns change, but together with a constant they span the same space
    MODEL = 2


class Transform:
    """What a call learned. Calling it with the call's arguments gives the call's value."""

    reach = Reach.MODEL

    def __call__(self, *args: Value) -> Value:
        raise NotImplementedError


@dataclass
class Remembered(Transform):
    """The value that a summary, such as `mean(x)`, had on the training rows."""

    value: Value

    def __call__(self, *args: Value) -> Value:
        return self.value


def known(x: Value) -> Array:
    """The values to learn from: all but the missing ones."""
    values = numeric(x)
    if values.size and np.isfinite(values).all():
        return values
    if np.isinf(values).any():
        raise ValueError(f"a value is infinite ({values[np.isinf(values)][0]}).")
    if np.isnan(values).all():
        raise ValueError("there are no values to learn from.")
    return values[~np.isnan(values)]


def quantiles(ordered: Array, probs: Array) -> Array:
    """R's default quantiles (type 7 of Hyndman and Fan 1996) of sorted values."""
    rank = 1 + (len(ordered) - 1) * probs
    below = rank.astype(np.intp)
    low, high = ordered[below - 1], ordered[np.minimum(below, len(ordered) - 1)]
    return between(low, high, rank - below)


def numbered(columns: Array) -> Value:
    width = columns.shape[1]
    return columns[:, 0] if width == 1 else Matrix(columns, tuple(map(str, range(1, width + 1))))


def column_count(name: str, value: Value, rows: int, minimum: int = 1) -> int:
    count = whole(name, value.item() if isinstance(value, np.ndarray) else value, minimum)
    if count > MAX_COLUMNS:
        raise ValueError(f"{name} must be at most {MAX_COLUMNS:,}, not {count:,}.")
    must_fit(f"{name}={count}", 8 * count * rows, "Use fewer columns.")
    return count


def as_flag(name: str, value: Value) -> bool:
    """TRUE, FALSE, or as in R a whole number. Anything else may be a variable called F."""
    if not isinstance(value, int):
        raise TypeError(f"{name} must be TRUE or FALSE, not {show(value)}.")
    return bool(value)


@dataclass
class _Scaled(Transform):
    centre: float
    spread: float
    reach = Reach.BASIS

    def __call__(self, x: Value, *_: Value) -> Value:
        return (numeric(x) - self.centre) / self.spread


def scale(x: Value, center: Value = True, scale: Value = True, *, ddof: int = 1) -> Transform:
    values = known(x)
    centre = _mean(values) if center is True else float(numeric(center))
    if scale is True:
        scale = float(np.sqrt(np.square(values - centre).sum() / (len(values) - ddof)))
    spread = 1.0 if scale is False else float(numeric(scale))
    if not spread > 0:
        raise ValueError("a constant column cannot be scaled.")
    return _Scaled(centre, spread)


def _mean(values: Array) -> float:
    """The second pass makes a constant column's mean exact, so that its spread is 0."""
    first = values.mean()
    return float(first + (values - first).mean())


def standardize(x: Value, center: bool = True, rescale: bool = True, ddof: int = 0) -> Transform:
    values = known(x)
    spread = (values - _mean(values)).std(ddof=ddof) if as_flag("rescale", rescale) else False
    return scale(x, as_flag("center", center), spread)
