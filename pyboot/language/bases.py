"""The transforms that expand a column into a basis: R's `poly`, `bs` and `ns`."""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyboot.checks import Array, show
from pyboot.data import Matrix, Value, numeric
from pyboot.engine import Sample, Weights, scratch_array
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
# Written as powers, splines of a higher degree lose digits, and those with more knots are slow.
_HIGHEST_BLOCK_DEGREE, _MOST_BLOCK_KNOTS = 5, 30


@dataclass
class RegressionSpline(Transform):
    """B-splines that continue their outer polynomials beyond the boundary knots.

    `limits` has the boundary knots that were given, and is infinite where one was learned.
    """

    boundary: tuple[float, float]
    interior: Array
    degree: int
    intercept: bool
    limits: Array
    learns_interior: bool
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

    @property
    def learns_by_blocks(self) -> bool:
        return 0 < self.degree <= _HIGHEST_BLOCK_DEGREE and len(self.interior) <= _MOST_BLOCK_KNOTS

    def sample_of(self, x: Array) -> Sample:
        """The values that its knots come from, which can serve many blocks."""
        keep = (x >= self.limits[0]) & (x <= self.limits[1])
        return Sample([x], None if keep.all() else keep)

    def by_blocks(self, sample: Sample, counts: Weights) -> tuple["SplineBlock", Array]:
        """What it learns under each row of `counts`, and for which replicates that holds.

        The others have no valid knots, or so many tied ones that the spline jumps.
        """
        with np.errstate(all="ignore"):
            knots = self._knots(sample, counts)
            gaps = np.diff(knots)
            is_valid = np.asarray((np.isfinite(gaps) & (gaps >= 0)).all(axis=1))
            is_valid &= (gaps[:, 0] > 0) & (gaps[:, -1] > 0)
            is_valid &= (knots[:, self.degree :] > knots[:, : -self.degree]).all(axis=1)
            knots[~is_valid] = np.linspace(*self.boundary, knots.shape[1])
            pieces = _polynomial_pieces(knots, self.degree)[..., 1 - self.intercept :]
            return self._block(knots, pieces), is_valid

    def _knots(self, sample: Sample, counts: Weights) -> Array:
        """Each replicate's knots in order, with the boundary knots at the ends."""
        shares = _knot_shares(len(self.interior))
        knots = sample.quantiles(counts, np.concatenate([[0], shares, [1]]))
        knots[:, [0, -1]] = np.where(np.isinf(self.limits), knots[:, [0, -1]], self.limits)
        if not self.learns_interior:
            knots[:, 1:-1] = self.interior
            return knots
        for i in np.flatnonzero((knots[:, [0, -1]] == knots[:, [1, -2]]).any(axis=1)):
            with suppress(ValueError):
                knots[i, 1:-1] = _off_the_boundary(knots[i, 1:-1], knots[i, 0], knots[i, -1])
        return knots

    def _block(self, knots: Array, pieces: Array) -> "SplineBlock":
        return SplineBlock(knots, pieces)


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

    def _block(self, knots: Array, pieces: Array) -> "SplineBlock":
        (_, linear, square, cube), width = pieces[:, :, -1].swapaxes(0, 1), np.diff(knots[:, -2:])
        slopes = np.stack([pieces[:, 1, 0], linear + (2 * square + 3 * cube * width) * width], 1)
        bends = np.stack([pieces[:, 2, 0], square + 3 * cube * width], axis=2)
        bends[:, :-3, 1] = 0  # exactly, or rounding would choose the signs of the rotation
        rotation = np.linalg.qr(bends, mode="complete").Q[..., 2:]
        return SplineBlock(knots, pieces @ rotation[:, None], slopes @ rotation)


@dataclass
class SplineBlock:
    """A spline basis for each replicate of a block. SciPy takes only one set of knots at a time.

    `pieces` are as `_polynomial_pieces` gives them. Beyond the boundary knots the outer ones go on,
    unless there are `slopes` for two straight lines.
    """

    knots: Array
    pieces: Array
    slopes: Array | None = None

    def __call__(self, x: Array) -> Value:
        """The replicates' columns, stacked end to end. `x` has a row for all, or one for each.

        A continuous spline is its value at the first knot, plus its rise along each piece.
        """
        size, powers, count, width = self.pieces.shape
        coef = [self.pieces[:, 0, :1], self.pieces[:, :0:-1].reshape(size, -1, width)]
        coef += [] if self.slopes is None else [self.slopes]
        terms = scratch_array((sum(part.shape[1] for part in coef), size, x.shape[-1]))
        terms[0], first = 1, 1 + (powers - 2) * count  # the highest powers come first
        distances = self._distances(x, terms[first:])[:count]
        for stop in range(first, 1, -count):
            np.multiply(terms[stop : stop + count], distances, out=terms[stop - count : stop])
        columns = scratch_array((width, *terms.shape[1:]))
        np.matmul(np.hstack(coef).mT, terms.swapaxes(0, 1), out=columns.swapaxes(0, 1))
        return numbered(columns.reshape(width, -1).T)

    def _distances(self, x: Array, out: Array) -> Array:
        """How far each value goes along each piece, and then along any straight lines."""
        starts, highs = self.knots.T[:-1], np.diff(self.knots).T
        lows = np.zeros_like(highs)
        if self.slopes is None:
            lows[0], highs[-1] = -np.inf, np.inf
        else:
            starts = np.vstack([starts, self.knots.T[[0, -1]]])
            lows = np.vstack([lows, lows[:1] - np.inf, lows[:1]])
            highs = np.vstack([highs, lows[:1], lows[:1] + np.inf])
        np.subtract(x, starts[..., None], out=out)
        return np.clip(out, lows[..., None], highs[..., None], out=out)


def _polynomial_pieces(knots: Array, degree: int) -> Array:
    """B-splines in powers of the distance from each knot, by de Boor's (1972) recurrence.

    The axes are the replicate, the power, the piece between two knots, and the B-spline.
    """
    size, count = len(knots), knots.shape[1] - 1
    places = np.arange(-degree, count + degree + 1).clip(0, count)
    padded, starts = knots[:, None, None, places], knots[:, None, :-1, None]
    pieces = np.zeros((size, degree + 1, count, count + 2 * degree))
    pieces[:, 0] = np.eye(count, count + 2 * degree, degree)
    for k in range(1, degree + 1):
        spans = padded[..., k:] - padded[..., :-k]
        scaled = pieces / np.where(spans > 0, spans, np.inf)
        rising = scaled * (starts - padded[..., :-k])
        rising[:, 1:] += scaled[:, :-1]
        pieces = rising[..., :-1] + (pieces - rising)[..., 1:]
    return pieces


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
    is_given = [boundary_knots is not None or end is not None for end in (lower_bound, upper_bound)]
    limits = np.where(is_given, boundary, [-np.inf, np.inf])
    return RegressionSpline(boundary, interior, degree, intercept, limits, knots is None, reach)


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
    reach = Reach.MODEL if knots is None or boundary_knots is None else Reach.NOTHING
    limits = np.array([-np.inf, np.inf] if boundary_knots is None else boundary)
    return _NaturalSpline(boundary, interior, 3, intercept, limits, knots is None, reach)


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
    return _off_the_boundary(quantiles(ordered, _knot_shares(count)), low, high)


def _knot_shares(count: int) -> Array:
    return np.arange(1, count + 1) * (1 / (count + 1))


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
