"""Terms that learn from data. Each function learns, and returns a `Learned` that applies it."""

import itertools
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np

from pyboot.checks import Array, must_fit, show, whole
from pyboot.data import Factor, Matrix, Value, listed, numeric
from pyboot.engine import between
from pyboot.language.contrasts import TRENDS

MAX_COLUMNS = 5_000


class Reach(IntEnum):
    """What changes when a term learns from other rows."""

    NOTHING = 0
    BASIS = 1  # its columns change, but together with a constant they span the same space
    MODEL = 2


class Learned:
    """What a call learned. Calling it with the call's arguments gives the call's value."""

    reach = Reach.MODEL

    def __call__(self, *args: Value) -> Value:
        raise NotImplementedError


@dataclass
class Summary(Learned):
    """The value of an aggregate, such as `mean(x)`."""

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


def probabilities(probs: Value) -> Array:
    """The `probs` of R's quantile."""
    values = np.linspace(0, 1, 5) if probs is None else numeric(probs)
    if not ((values >= 0) & (values <= 1 + 1e-14)).all():
        raise ValueError(f"probs must be between 0 and 1, not {show(values.tolist())}.")
    return np.minimum(values, 1)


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


def flag(name: str, value: Value) -> bool:
    """Refuse what is merely truthy, such as a variable that hides R's `F`."""
    if not isinstance(value, int):
        raise TypeError(f"{name} must be TRUE or FALSE, not {show(value)}.")
    return bool(value)


@dataclass
class _Scaled(Learned):
    centre: float
    spread: float
    reach = Reach.BASIS

    def __call__(self, x: Value, *_: Value) -> Value:
        return (numeric(x) - self.centre) / self.spread


def scale(x: Value, center: Value = True, scale: Value = True, *, ddof: int = 1) -> Learned:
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


def standardize(x: Value, center: bool = True, rescale: bool = True, ddof: int = 0) -> Learned:
    values = known(x)
    spread = (values - _mean(values)).std(ddof=ddof) if flag("rescale", rescale) else False
    return scale(x, flag("center", center), spread)


@dataclass
class Bins(Learned):
    """An outer bin that held the training rows' extreme is open, unless the user set its end."""

    breaks: Array
    right: bool
    closed: bool
    open_ends: tuple[bool, bool]
    labels: tuple[str, ...] | None
    ordered: bool
    reach: Reach

    def __call__(self, x: Value, *_: Value) -> Value:
        x, low, high = numeric(x), self.breaks[0], self.breaks[-1]
        codes = np.searchsorted(self.breaks[1:-1], x, side="left" if self.right else "right")
        outside = np.isnan(x) | (x < low) & (not self.open_ends[0])
        outside |= (x > high) & (not self.open_ends[1])
        if not self.closed:
            outside |= x == (low if self.right else high)
        if self.labels is None:
            return np.where(outside, np.nan, codes + 1)
        contrast = TRENDS if self.ordered else None
        return Factor(np.where(outside, -1, codes), self.labels, self.ordered, contrast)

    def close_at(self, own_breaks: list[float]) -> None:
        low, high = (end not in own_breaks for end in self.breaks[[0, -1]])
        self.open_ends = (self.open_ends[0] and low, self.open_ends[1] and high)


def cut(
    x: Value,
    breaks: Value,
    labels: Any = None,
    include_lowest: bool = False,
    right: bool = True,
    dig_lab: int = 3,
    ordered_result: bool = False,
) -> Learned:
    values, counted = known(x), numeric(breaks).size == 1
    low, high = values.min(), values.max()
    edges = _even_edges(low, high, breaks) if counted else np.sort(numeric(breaks))
    if len(edges) < 2 or not (edges[1:] > edges[:-1]).all():
        raise ValueError(f"breaks must be distinct, not {show(edges.tolist())}.")
    right, include_lowest = flag("right", right), flag("include.lowest", include_lowest)
    if labels is None or labels is False:
        names = interval_labels(edges, right, include_lowest, dig_lab)
    else:
        names = listed(labels)
    if len(set(names)) != len(edges) - 1:
        raise ValueError(f"{len(edges) - 1} bins need as many distinct labels, not {show(names)}.")
    return Bins(
        edges,
        right,
        closed=include_lowest or counted,
        open_ends=(low >= edges[0], high <= edges[-1]),
        labels=None if labels is False else names,
        ordered=flag("ordered_result", ordered_result),
        reach=Reach.MODEL if counted else Reach.NOTHING,
    )


def _even_edges(low: float, high: float, count: Value) -> Array:
    edges = np.linspace(low, high, column_count("breaks", count, 1, minimum=2) + 1)
    edges[[0, -1]] += np.array([-1, 1]) * (high - low) / 1000
    return edges


def interval_labels(edges: Array, right: bool, closed: bool, digits: int = 3) -> tuple[str, ...]:
    """R's names for bins, with the fewest digits that tell the edges apart."""
    for precision in range(int(digits), max(int(digits), 17) + 1):
        ends = [f"{edge + 0:.{precision}g}".replace("inf", "Inf") for edge in edges.tolist()]
        if len(set(ends)) == len(ends):
            break
    if ends[0] == "-Inf" and ends[-1] == "Inf":
        ends[-1] = " Inf"  # R pads the two to one width
    names = [f"({a},{b}]" if right else f"[{a},{b})" for a, b in itertools.pairwise(ends)]
    if closed and right:
        names[0] = "[" + names[0][1:]
    elif closed:
        names[-1] = names[-1][:-1] + "]"
    return tuple(names)
