"""Terms that learn from data. Each function learns, and returns a `Learned` that applies it."""

import itertools
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np

from pyboot.checks import Array, must_fit, show, whole
from pyboot.formula.values import Factor, Matrix, Value, numeric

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
    """The finite values to learn from."""
    values = numeric(x)
    finite = np.isfinite(values)
    if not finite.any():
        raise ValueError("there are no values to learn from.")
    return values if finite.all() else values[finite]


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


def between(low: Array, high: Array, share: Array) -> Array:
    return np.where((share == 0) | (low == high), low, (1 - share) * low + share * high)


def numbered(columns: Array) -> Value:
    width = columns.shape[1]
    return columns[:, 0] if width == 1 else Matrix(columns, tuple(map(str, range(1, width + 1))))


@dataclass
class _Orthogonal:
    """Orthonormal polynomials by their three-term recurrence (Forsythe 1957)."""

    centre: float
    shifts: list[float]
    norms: list[float]

    @classmethod
    def learn(cls, x: Array, degree: int) -> "_Orthogonal":
        distinct = 1 + np.count_nonzero(np.diff(np.sort(x)))
        if degree >= distinct:
            raise ValueError(f"degree {degree} needs more than the {distinct} distinct values.")
        learned = cls(x.mean(), [], [np.sqrt(len(x))])
        x = x - learned.centre
        before, current = np.zeros_like(x), np.full_like(x, 1 / learned.norms[0])
        for _ in range(degree):
            following = x * current - learned.norms[-1] * before
            learned.shifts.append(float(following @ current))
            following -= learned.shifts[-1] * current
            learned.norms.append(float(following @ following) ** 0.5)
            before, current = current, following / learned.norms[-1]
        return learned

    def columns(self, x: Array) -> list[Array]:
        x = x - self.centre
        found = [np.zeros_like(x), np.full_like(x, 1 / self.norms[0])]
        for shift, norm, next_norm in zip(self.shifts, self.norms, self.norms[1:], strict=False):
            found.append(((x - shift) * found[-1] - norm * found[-2]) / next_norm)
        return found[2:]


@dataclass
class _Polynomial(Learned):
    degree: int
    bases: list[_Orthogonal | None]

    def __post_init__(self) -> None:
        self.reach = Reach.BASIS if self.bases[0] else Reach.NOTHING

    def __call__(self, *args: Value) -> Value:
        tables = [
            basis.columns(x) if basis else [x**power for power in range(1, self.degree + 1)]
            for basis, x in zip(self.bases, _variables(args), strict=False)
        ]
        if len(tables) == 1:
            return numbered(np.array(tables[0]).T)
        powers = _powers(len(tables), self.degree)[1:]
        columns = [
            np.prod([table[k - 1] for table, k in zip(tables, row, strict=True) if k], axis=0)
            for row in powers
        ]
        return Matrix(np.array(columns).T, tuple(".".join(map(str, row)) for row in powers))


def _powers(count: int, degree: int) -> list[tuple[int, ...]]:
    """The exponents of `count` variables that sum to `degree` or less, the first fastest."""
    if count == 0:
        return [()]
    rows = ((*row, k) for k in range(degree + 1) for row in _powers(count - 1, degree - k))
    found = list(itertools.islice(rows, MAX_COLUMNS + 1))
    if len(found) > MAX_COLUMNS:
        raise ValueError(f"this makes more than {MAX_COLUMNS:,} columns, which is the limit.")
    return found


def _variables(args: tuple[Value, ...]) -> list[Array]:
    found = (arg.values.T if isinstance(arg, Matrix) else [numeric(arg)] for arg in args)
    return [x for part in found for x in part if x.ndim]


def column_count(name: str, value: Value, rows: int, minimum: int = 1) -> int:
    count = whole(name, value.item() if isinstance(value, np.ndarray) else value, minimum)
    if count > MAX_COLUMNS:
        raise ValueError(f"{name} must be at most {MAX_COLUMNS:,}, not {count:,}.")
    must_fit(f"{name}={count}", 8 * count * rows, "Use fewer columns.")
    return count


def poly(*args: Value, degree: Value = 1, raw: bool = False) -> Learned:
    variables = _variables(args)
    if not variables:
        raise TypeError("poly needs a column.")
    settings = [arg for arg in args if not isinstance(arg, Matrix) and not numeric(arg).ndim]
    if len(settings) > 1:
        raise TypeError("name the arguments after the degree, as in poly(x, 2, raw = TRUE).")
    degree = column_count("degree", settings[0] if settings else degree, len(variables[0]))
    return _Polynomial(
        degree, [None if raw else _Orthogonal.learn(known(x), degree) for x in variables]
    )


@dataclass
class _Scaled(Learned):
    centre: float
    spread: float
    reach = Reach.BASIS

    def __call__(self, x: Value, *_: Value) -> Value:
        return (numeric(x) - self.centre) / self.spread


def scale(x: Value, center: Value = True, scale: Value = True, *, ddof: int = 1) -> Learned:
    values = known(x)
    centre = values.mean() if center is True else float(numeric(center))
    if scale is True:
        scale = float(np.sqrt(np.square(values - centre).sum() / (len(values) - ddof)))
    spread = 1.0 if scale is False else float(numeric(scale))
    if not spread > 0:
        raise ValueError("a constant column cannot be scaled.")
    return _Scaled(centre, spread)


def standardize(x: Value, center: bool = True, rescale: bool = True, ddof: int = 0) -> Learned:
    spread = known(x).std(ddof=ddof) if rescale else False
    return scale(x, bool(center), spread)


@dataclass
class _Bins(Learned):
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
        return Factor(np.where(outside, -1, codes), self.labels, self.ordered)


def cut(
    x: Value,
    breaks: Value,
    labels: Any = None,
    include_lowest: bool = False,
    right: bool = True,
    dig_lab: int = 3,
    ordered_result: bool = False,
) -> Learned:
    values = known(x)
    low, high = values.min(), values.max()
    counted = numeric(breaks).size == 1
    if counted:
        edges = np.linspace(low, high, column_count("breaks", breaks, 1, minimum=2) + 1)
        edges[[0, -1]] += np.array([-1, 1]) * (high - low) / 1000
    else:
        edges = np.sort(numeric(breaks))
    if not (np.diff(edges) > 0).all():
        raise ValueError(f"breaks must be distinct, not {show(edges.tolist())}.")
    if isinstance(labels, Factor):
        names = tuple(labels.spread(labels.labels).tolist())
    elif labels is None or labels is False:
        names = interval_labels(edges, right, include_lowest, dig_lab)
    else:
        names = tuple(numeric(labels).tolist())
    if len(set(names)) != len(edges) - 1:
        raise ValueError(f"{len(edges) - 1} bins need as many distinct labels, not {show(names)}.")
    return _Bins(
        edges,
        right,
        closed=include_lowest or counted,
        open_ends=(low >= edges[0], high <= edges[-1]),
        labels=None if labels is False else names,
        ordered=ordered_result,
        reach=Reach.MODEL if counted else Reach.NOTHING,
    )


def interval_labels(edges: Array, right: bool, closed: bool, digits: int = 3) -> tuple[str, ...]:
    """R's names for bins, with the fewest digits that tell the edges apart."""
    for precision in range(int(digits), max(int(digits), 17) + 1):
        ends = [f"{edge + 0:.{precision}g}".replace("inf", "Inf") for edge in edges.tolist()]
        if len(set(ends)) == len(ends):
            break
    ends = [" Inf" if end == "Inf" else end for end in ends]
    names = [f"({a},{b}]" if right else f"[{a},{b})" for a, b in itertools.pairwise(ends)]
    if closed and right:
        names[0] = "[" + names[0][1:]
    elif closed:
        names[-1] = names[-1][:-1] + "]"
    return tuple(names)
