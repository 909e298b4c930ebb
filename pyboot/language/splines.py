"""R's regression splines, `bs` and `ns`, on SciPy's B-splines."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pyboot.checks import Array, show
from pyboot.data import Value, numeric
from pyboot.language.transforms import (
    Learned,
    Reach,
    column_count,
    flag,
    known,
    numbered,
    quantiles,
)


@dataclass
class _Spline(Learned):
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


class _NaturalSpline(_Spline):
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
) -> Learned:
    values, intercept = known(x), flag("intercept", intercept or include_intercept)
    degree = column_count("degree", degree, len(values), minimum=0)
    low, high = _boundary(values, boundary_knots)
    boundary = (
        low if lower_bound is None else float(lower_bound),
        high if upper_bound is None else float(upper_bound),
    )
    interior = _interior(values, boundary, knots, df, degree + intercept)
    # Boundary knots only choose a basis for the splines with the given interior knots.
    reach = Reach.MODEL if knots is None and len(interior) else Reach.BASIS
    return _Spline(boundary, interior, degree, intercept, reach)


def ns(
    x: Value,
    df: Value = None,
    knots: Value = None,
    intercept: bool = False,
    boundary_knots: Value = None,
) -> Learned:
    values, intercept = known(x), flag("intercept", intercept)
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
