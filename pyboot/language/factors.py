"""The transforms that make factors, and the contrasts that turn a factor into columns.

A transform remembers its levels, since new rows may not have them all.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pyboot.checks import Array, nearest, show
from pyboot.data import (
    Factor,
    Matrix,
    Value,
    as_factor,
    is_number,
    label,
    listed,
    numeric,
    to_number,
)
from pyboot.language.transforms import Reach, Transform, as_flag, column_count, known

# Contrasts, R's and patsy's

# A row for each level, or None for plain dummies; then the suffixes of the columns' names.
Coded = tuple[Array | None, tuple[str, ...]]


@dataclass(frozen=True)
class RContrast:
    kind: str

    def __call__(self, n: Value) -> "RContrast":
        """R also spells it with the number of levels, as in `contr.sum(3)`."""
        return self

    def code(self, levels: Sequence[Any], full: bool) -> Coded:
        k = len(levels)
        if full or k == 1 or self.kind == "treatment":
            return None, tuple(map(label, levels[not full :]))
        if self.kind == "poly":
            return _trends(k), (".L", ".Q", ".C", *(f"^{j}" for j in range(4, k)))[: k - 1]
        matrix = _sum(k) if self.kind == "sum" else _helmert(k)
        return matrix, tuple(map(str, range(1, k)))


def _sum(k: int) -> Array:
    return np.vstack([np.eye(k - 1), -np.ones(k - 1)])


def _helmert(k: int) -> Array:
    return (np.diag(np.arange(k)) - np.triu(np.ones((k, k)), 1))[:, 1:]


def _trends(k: int) -> Array:
    """Orthonormal polynomials on k even points, from their Jacobi matrix (Golub and Welsch 1969).

    The recurrence itself loses every digit by about 50 levels.
    """
    j = np.arange(1.0, k)
    vectors = np.linalg.eigh(np.diag(j * np.sqrt((k * k - j * j) / (4 * j * j - 1)), -1))[1]
    return (vectors * np.sign(vectors[0]))[1:].T


R_CONTRASTS = {f"contr.{kind}": RContrast(kind) for kind in ("treatment", "sum", "helmert", "poly")}
# What a factor gets when the formula itself orders it.
TRENDS = R_CONTRASTS["contr.poly"]


@dataclass(frozen=True)
class PatsyContrast:
    """One of patsy's coding objects, taken apart because they refuse to be pickled."""

    kind: type
    state: dict[str, Any]

    def code(self, levels: Sequence[Any], full: bool) -> Coded:
        from patsy.contrasts import code_contrast_matrix

        contrast: Any = object.__new__(self.kind)
        vars(contrast).update(self.state)
        # patsy looks a reference up among the levels, and names the columns after them.
        plain = [int(x) if isinstance(x, float) and x.is_integer() else x for x in levels]
        coded = code_contrast_matrix(full, plain, contrast)
        if len(coded.matrix) != len(levels):
            raise ValueError(
                f"A contrast has {len(coded.matrix)} rows, but its factor has the "
                f"{len(levels)} levels {show(plain)}."
            )
        return coded.matrix, tuple(coded.column_suffixes)


def contrast_of(given: Any) -> RContrast | PatsyContrast:
    """The second argument of `C`: a contrast, its class, or a matrix."""
    if isinstance(given, str) and given in R_CONTRASTS:
        return R_CONTRASTS[given]
    if isinstance(given, RContrast | PatsyContrast):
        return given
    import patsy

    if isinstance(given, Matrix | np.ndarray):
        matrix = given.values if isinstance(given, Matrix) else given[:, None]
        given = patsy.ContrastMatrix(matrix, [f"[custom{j}]" for j in range(matrix.shape[1])])
    given = given() if isinstance(given, type) else given
    if not (hasattr(given, "code_with_intercept") or isinstance(given, patsy.ContrastMatrix)):
        raise TypeError(f"expected a contrast such as contr.sum or Sum, not {show(given)}.")
    return PatsyContrast(type(given), dict(vars(given)))


# Factors

# From here on, a double does not hold every whole number.
_EXACT_INTEGERS = 2**53


@dataclass
class _Levels(Transform):
    levels: tuple[Any, ...]
    ordered: bool = False
    contrast: Any = None
    labels: tuple[Any, ...] | None = None
    reach = Reach.NOTHING

    def __call__(self, x: Value, *_: Value) -> Factor:
        found, familiar = as_factor(x).used(), set(map(label, self.levels))
        new = tuple(level for level in found.levels if label(level) not in familiar)
        codes = found.with_levels(self.levels + new).codes
        names = (self.labels or self.levels) + new
        merged = Factor(codes, names, self.ordered, self.contrast)
        return merged.with_levels(list(dict.fromkeys(names))) if self.labels else merged


def factor(x: Value, levels: Value = None, labels: Value = None, *, ordered: Any = None) -> _Levels:
    if isinstance(x, np.ndarray) and (abs(x) >= _EXACT_INTEGERS).any():
        raise ValueError(
            f"numbers as large as {np.nanmax(abs(x)):.0f} cannot all be told apart. "
            "Convert the column to text first."
        )
    found = as_factor(x).used()
    chosen = found.levels if levels is None else listed(levels)
    if levels is not None:
        _check_levels(found, list(map(label, chosen)))
    names = None if labels is None else listed(labels)
    if names is not None and len(names) != len(chosen):
        raise ValueError(f"{len(chosen)} levels need as many labels, not {show(names)}.")
    if ordered is None:
        return _Levels(chosen, found.ordered, found.contrast if found.ordered else None, names)
    return _Levels(chosen, as_flag("ordered", ordered), TRENDS if ordered else None, names)


def _check_levels(found: Factor, chosen: list[str]) -> None:
    if unlisted := sorted(set(found.labels) - set(chosen)):
        raise ValueError(f"levels lacks {unlisted[0]!r}. List it, or drop its rows first.")
    if len(set(chosen)) < len(chosen):
        raise ValueError(f"levels must be distinct, not {show(chosen)}.")


def relevel(x: Value, ref: Value) -> _Levels:
    found = as_factor(x)
    found.check()
    if not isinstance(ref, str):
        raise TypeError(
            f"ref must be a level in quotes, such as {found.labels[0]!r}, not {show(ref)}."
        )
    if ref not in found.labels:
        raise ValueError(f"ref={ref!r} is no level.{nearest(ref, found.labels)}")
    return _Levels(tuple(sorted(found.levels, key=lambda level: label(level) != ref)))


def categorical(x: Value, contrast: Any = None, levels: Value = None) -> _Levels:
    """R's and patsy's `C`. As in patsy, it gives dummies unless told otherwise."""
    learned = factor(x, levels, ordered=False)
    if contrast is None:
        return learned
    import patsy

    contrast = contrast_of(contrast)
    if not (isinstance(contrast, PatsyContrast) and contrast.kind is patsy.Treatment):
        return replace(learned, contrast=contrast)
    # Putting the reference first gives patsy's columns under R's names.
    has_column = np.any(contrast.code(learned.levels, full=False)[0], axis=1)
    return _Levels(tuple(learned.levels[i] for i in np.argsort(has_column, kind="stable")))


@dataclass
class _AsNumeric(Transform):
    """A column's labels as the numbers that they are, and other levels as their rank from 1."""

    levels: tuple[Any, ...] | None
    truncate: bool = False
    reach = Reach.NOTHING

    def __call__(self, x: Value) -> Value:
        if self.levels is not None:
            ranked = _Levels(self.levels)(x)
            if len(ranked.levels) > len(self.levels):
                raise ValueError(f"the level {ranked.labels[-1]!r} is new.")
            return ranked.spread(np.arange(1, len(self.levels) + 1))
        if isinstance(x, Factor) and None not in (numbers := _as_numbers(x)):
            x = x.spread(numbers)
        return np.trunc(numeric(x)) if self.truncate else numeric(x)


def as_integer(x: Value) -> Transform:
    return replace(as_numeric(x), truncate=True)


def as_numeric(x: Value) -> _AsNumeric:
    if not isinstance(x, Factor):
        return _AsNumeric(None)
    # As in R, a factor that the formula makes gives ranks even if its labels are numbers.
    if (x.is_text or x.column is not None) and None not in _as_numbers(x):
        return _AsNumeric(None)
    x.check()
    if x.column is not None and any(map(is_number, x.levels)):
        word = next(level for level in x.levels if not is_number(level))
        raise ValueError(
            f"column {x.column!r} holds numbers as categories, among labels such as {word!r}. "
            f"Recode those, or for the levels' ranks, write as.numeric(factor({x.column}))."
        )
    return _AsNumeric(x.levels)


def _as_numbers(x: Factor) -> list[float | None]:
    return [float(level) if is_number(level) else to_number(label(level)) for level in x.levels]


# Bins

# R widens evenly spaced bins by the range over this, so that they hold both extremes.
_BIN_MARGIN = 1000
# Enough significant digits to tell any two doubles apart.
_ALL_DIGITS = 17


@dataclass
class Bins(Transform):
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
) -> Transform:
    values, counted = known(x), numeric(breaks).size == 1
    low, high = values.min(), values.max()
    edges = _even_edges(low, high, breaks) if counted else np.sort(numeric(breaks))
    if len(edges) < 2 or not (edges[1:] > edges[:-1]).all():
        raise ValueError(f"breaks must be distinct, not {show(edges.tolist())}.")
    right, include_lowest = as_flag("right", right), as_flag("include.lowest", include_lowest)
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
        ordered=as_flag("ordered_result", ordered_result),
        reach=Reach.MODEL if counted else Reach.NOTHING,
    )


def _even_edges(low: float, high: float, count: Value) -> Array:
    edges = np.linspace(low, high, column_count("breaks", count, 1, minimum=2) + 1)
    edges[[0, -1]] += np.array([-1, 1]) * (high - low) / _BIN_MARGIN
    return edges


def interval_labels(edges: Array, right: bool, closed: bool, digits: int = 3) -> tuple[str, ...]:
    """R's names for bins, with the fewest digits that tell the edges apart."""
    for precision in range(int(digits), max(int(digits), _ALL_DIGITS) + 1):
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
