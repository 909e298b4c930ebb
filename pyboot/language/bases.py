"""The transforms that expand a column into a basis: R's `poly`, `bs` and `ns`."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyboot.checks import Array, show
from pyboot.data import Matrix, Value, numeric
from pyboot.language.transforms import (
    Reach,
    Transform,
    as_flag,
    column_count,
    known,
    numbered,
    quantiles,
)

# Polynomials, of one variable or several

# The exponents are listed by recursion, one level for each variable.
_MAX_VARIABLES = 100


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
class _Polynomial(Transform):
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
    return [(*row, k) for k in range(degree + 1) for row in _powers(count - 1, degree - k)]


def _variables(args: tuple[Value, ...]) -> list[Array]:
    found = (arg.values.T if isinstance(arg, Matrix) else [numeric(arg)] for arg in args)
    return [x for part in found for x in part if x.ndim]


def poly(*args: Value, degree: Value = 1, raw: bool = False) -> Transform:
    variables = _variables(args)
    if not 0 < len(variables) <= _MAX_VARIABLES:
        raise TypeError(f"poly needs from 1 to {_MAX_VARIABLES} columns, not {len(variables)}.")
    settings = [arg for arg in args if not isinstance(arg, Matrix) and not numeric(arg).ndim]
    if len(settings) > 1:
        raise TypeError("name the arguments after the degree, as in poly(x, 2, raw = TRUE).")
    rows = len(variables[0])
    degree = column_count("degree", settings[0] if settings else degree, rows)
    column_count("the number of columns", math.comb(len(variables) + degree, degree) - 1, rows)
    if as_flag("raw", raw):
        return _Polynomial(degree, [None] * len(variables))
    return _Polynomial(degree, [_Orthogonal.learn(known(x), degree) for x in variables])


# Regression splines, on SciPy's B-splines

# Leaving out a value moves a quantile by under one place, between its two order statistics.
_NEXT_TO_KNOT = np.arange(-3, 4)


@dataclass
class RegressionSpline(Transform):
    """B-splines that continue their outer polynomials beyond the boundary knots."""

    boundary: tuple[float, float]
    interior: Array
    degree: int
    intercept: bool
    reach: Reach

    def basis(self) -> Any:
        from scipy.interpolate import BSpline

        knots = np.sort(np.append(np.repeat(self.boundary, self.degree + 1), self.interior))
        kept = np.eye(len(knots) - self.degree - 1)[:, 1 - self.intercept :]
        return BSpline.construct_fast(knots, np.ascontiguousarray(kept), self.degree)

    def __call__(self, x: Value, *_: Value) -> Value:
        return numbered(self.basis()(numeric(x)))

    def leave_out_codes(self, x: Array) -> Array:
        """Codes for the values that it learned from, equal where leaving one out teaches the same.

        A knot comes from the values next to it. Of any other value, only its side matters.
        """
        distinct, knots = np.unique(x), np.append(self.boundary, self.interior)
        places = np.searchsorted(distinct, knots)[:, None] + _NEXT_TO_KNOT
        near = np.unique(distinct.take(places, mode="clip"))
        return np.searchsorted(near, x, "left") + np.searchsorted(near, x, "right")


class _NaturalSpline(RegressionSpline):
    """Cubic splines that are straight at and beyond the boundary knots."""

    def __call__(self, x: Value, *_: Value) -> Value:
        x, basis = numeric(x), self.basis()
        inside = np.clip(x, *self.boundary)
        columns = basis(inside)
        beyond = x != inside
        columns[beyond] += (x - inside)[beyond, None] * basis(inside[beyond], nu=1)
        rotation = np.linalg.qr(basis(self.boundary, nu=2).T, mode="complete").Q
        return numbered(columns @ rotation[:, 2:])


def bs(
    x: Value,
    df: Value = None,
    knots: Value = None,
    degree: Value = 3,
    intercept: bool = False,
    boundary_knots: Value = None,
    *,
    include_intercept: bool = False,
    lower_bound: Value = None,
    upper_bound: Value = None,
) -> Transform:
    values, intercept = known(x), as_flag("intercept", intercept or include_intercept)
    degree = column_count("degree", degree, len(values), minimum=0)
    low, high = _boundary(values, boundary_knots)
    boundary = (
        low if lower_bound is None else float(lower_bound),
        high if upper_bound is None else float(upper_bound),
    )
    interior = _interior(values, boundary, knots, df, degree + intercept)
    # Boundary knots only choose a basis for the splines with the given interior knots.
    reach = Reach.MODEL if knots is None and len(interior) else Reach.BASIS
    return RegressionSpline(boundary, interior, degree, intercept, reach)


def ns(
    x: Value,
    df: Value = None,
    knots: Value = None,
    intercept: bool = False,
    boundary_knots: Value = None,
) -> Transform:
    values, intercept = known(x), as_flag("intercept", intercept)
    boundary = _boundary(values, boundary_knots)
    interior = _interior(values, boundary, knots, df, 1 + intercept)
    given = knots is not None and boundary_knots is not None
    return _NaturalSpline(boundary, interior, 3, intercept, Reach.NOTHING if given else Reach.MODEL)


def _boundary(values: Array, given: Value) -> tuple[float, float]:
    ends = (values.min(), values.max()) if given is None else np.sort(np.ravel(numeric(given)))
    if len(ends) != 2 or not ends[0] < ends[1]:
        raise ValueError(
            f"a spline needs two distinct boundary knots, not {show(list(map(float, ends)))}."
        )
    return float(ends[0]), float(ends[1])


def _interior(
    values: Array, boundary: tuple[float, float], knots: Value, df: Value, fewest: int
) -> Array:
    """The given knots, or one at a quantile for each degree of freedom beyond the `fewest`."""
    low, high = boundary
    if knots is not None:
        interior = np.sort(np.ravel(numeric(knots)))
        if not ((interior > low) & (interior < high)).all():
            raise ValueError(
                f"knots must lie between {low:g} and {high:g}, not {show(interior.tolist())}."
            )
        return interior
    count = 0 if df is None else column_count("df", df, len(values), minimum=fewest) - fewest
    ordered = np.sort(values[(values >= low) & (values <= high)])
    interior = quantiles(ordered, np.arange(1, count + 1) * (1 / (count + 1)))
    return _off_the_boundary(interior, low, high)


def _off_the_boundary(knots: Array, low: float, high: float) -> Array:
    """As R does, move a knot that ties put on the boundary an eighth of the way to the next."""
    for end in (low, high):
        others = knots[knots != end]
        if len(others) == len(knots):
            continue
        if not len(others):
            raise ValueError(f"ties put every knot at {end:g}. Give knots=, or a smaller df.")
        knots = np.where(
            knots == end, end + (others[np.argmin(abs(others - end))] - end) / 8, knots
        )
    return knots
