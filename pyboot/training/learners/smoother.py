"""The cubic smoothing spline with a knot at every distinct x, in linear time.

The unknowns are the value and slope at each knot, and two multipliers for each gap
(Wecker and Ansley 1983). Unlike the Reinsch and B-spline systems, this one never divides by
a gap, so it keeps its digits when knots almost coincide.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from pyboot.checks import Array
from pyboot.engine import checkpoint

_STEP = 1e-30
_NEAREST_LIMIT = 1e-9


@dataclass(frozen=True)
class Smoother:
    """Minimizes the sum of weights · (means - f)² plus penalty · ∫ f''²."""

    knots: Array
    weights: Array
    means: Array

    @classmethod
    def of(cls, x: Array, y: Array) -> "Smoother":
        knots, owners, counts = np.unique(x, return_inverse=True, return_counts=True)
        return cls(knots, counts.astype(float), np.bincount(owners, y) / counts)

    def _gaps(self, penalty: float) -> Array:
        """The gaps in the unit of x that makes the penalty 1."""
        return np.diff(self.knots) / np.cbrt(penalty)

    def _bands(self, penalty: float, weights: Array) -> Array:
        """The symmetric five-diagonal system, stored as LAPACK's banded LU wants it."""
        gaps = np.append(self._gaps(penalty), 0)
        cells = np.zeros((len(gaps), 4, 7), weights.dtype)
        cells[:, 0, 4], cells[:, 2, 4], cells[:, 3, 4] = weights, -(gaps**3) / 3, -gaps
        cells[:, 1, 5] = cells[:, 2, 3] = -gaps
        cells[:, 2, 5] = cells[:, 3, 3] = -(gaps**2) / 2
        cells[:, :, 6], cells[:, :, 2] = (-1, -1, 1, 1), (1, 1, -1, -1)
        return cells.reshape(-1, 7)[:-2].T

    def solve(self, penalty: float) -> tuple[Array, Array]:
        """The spline's value and slope at each knot."""
        from scipy.linalg import solve_banded

        right, level = np.zeros(4 * len(self.knots) - 2), self.means.mean()
        right[::4] = self.weights * (self.means - level)
        solution = solve_banded((2, 2), self._bands(penalty, self.weights)[2:], right)
        return solution[::4] + level, solution[1::4] / np.cbrt(penalty)

    def df(self, penalty: float) -> float:
        """The trace, which is the derivative of the log determinant in the log weights."""
        from scipy.linalg.lapack import zgbtrf

        checkpoint()
        # A complex step gives a derivative with no subtraction (Squire and Trapp 1998).
        bands = self._bands(penalty, self.weights * (1 + _STEP * 1j))
        pivots = zgbtrf(bands, 2, 2, overwrite_ab=True)[0][4]
        return float((pivots.imag / pivots.real).sum() / _STEP)

    def penalty_for(self, df: float) -> float:
        from scipy.optimize import brentq

        target = self._logit(df, _NEAREST_LIMIT)

        @cache
        def excess(log_penalty: float) -> float:
            return self._logit(self.df(np.exp(log_penalty)), _NEAREST_LIMIT / 10) - target

        near = self._guess(df)
        step = 4.4 * excess(near)
        while excess(near) * excess(near + step) > 0:
            near, step = near + step, np.clip(2 * step, -20, 20)
        return float(np.exp(brentq(excess, near, near + step, xtol=1e-9)))

    def _logit(self, df: float, margin: float) -> float:
        """A scale for df on which it is nearly linear in the log penalty."""
        count = len(self.knots)
        return float(np.log(max(df - 2, margin) / max(count - df, margin * count)))

    def _guess(self, df: float) -> float:
        """The log penalty, from the bandwidth of the equivalent kernel (Silverman 1984)."""
        reach = (np.diff(self.knots) ** 0.75 * self.weights[1:] ** 0.25).sum()
        return float(4 * np.log(reach / (8**0.5 * (df - 1))))

    def variances(self, penalty: float) -> Array:
        """The variance of the value at each knot, given the other knots alone.

        With weight w and this variance v, a knot's leverage is w v / (1 + w v).
        """
        gaps = self._gaps(penalty)
        left = _information(gaps, self.weights)
        right = _information(gaps[::-1], self.weights[::-1])[::-1] * (1, -1, 1)
        value, cross, slope = (left + right).T
        return slope / (value * slope - cross**2)


def _information(gaps: Array, weights: Array) -> Array:
    """What the earlier knots say of each one's value and slope, by an information filter."""
    a = b = c = 0.0
    found = [(a, b, c)]
    for gap, weight in zip(gaps.tolist(), weights.tolist(), strict=False):
        a += weight
        b, c = b - gap * a, c - 2 * gap * b + gap * gap * a
        determinant, cube = a * c - b * b, gap**3 / 3
        shrink = 1 + a * cube + gap * (b * gap + c + determinant * cube / 4)
        a, b, c = a + determinant * gap, b - determinant * gap * gap / 2, c + determinant * cube
        a, b, c = a / shrink, b / shrink, c / shrink
        found.append((a, b, c))
    return np.array(found)
