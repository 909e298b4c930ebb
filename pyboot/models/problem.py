"""What goes into a solver and what comes out: a `Problem` of plain arrays, and its `Solution`."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from pyboot.checks import Array
from pyboot.formula import Indicators
from pyboot.models.absorbed import AbsorbedFit
from pyboot.models.families import Family
from pyboot.models.least_squares import LeastSquares, least_squares

SUM_ERROR = 1e-14  # the relative error of a sum over the rows
MAX_HALVINGS = 40  # of a step that does harm: by then it is 1e-12 of what it was
_ROUNDING = 1e-13  # a coefficient below this share of the largest that it could be is 0


class Status(IntEnum):
    """A fit on the `BOUNDARY` is the optimum, with some means at the end of their range."""

    CONVERGED = 0
    SEPARATED = 1
    UNCONVERGED = 2
    BOUNDARY = 3


@dataclass(frozen=True)
class Problem:
    """`start` is the linear predictor, offset included, from which the user wants fits to begin."""

    x: Array
    y: Array
    weights: Array | None
    offset: Array | None
    family: Family
    intercept: bool
    start: Array | None = None

    @cached_property
    def prior(self) -> Array:
        """The weights, which are 1 if none were given."""
        return np.ones(len(self.y)) if self.weights is None else self.weights

    @property
    def offsets(self) -> Array:
        """Each row's offset, which is 0 if none was given."""
        return self.shifted(np.zeros(len(self.y)))

    def take(self, rows: Array) -> "Problem":
        optional = self.weights, self.offset, self.start
        weights, offset, start = (None if v is None else v[rows] for v in optional)
        return Problem(
            self.x[rows], self.y[rows], weights, offset, self.family, self.intercept, start
        )

    def weighted_rows(self) -> "Problem":
        """The problem less its rows of weight 0."""
        return self.take(np.flatnonzero(self.prior))

    def least_squares(self, eta: Array, weights: Array | None) -> LeastSquares:
        """The nearest linear predictor to `eta` that the model can have."""
        z = eta if self.offset is None else eta - self.offset
        if isinstance(self.x, Indicators):
            return AbsorbedFit(self.x, z, weights, self.intercept)
        return least_squares(self.x, z, weights, self.intercept)

    def shifted(self, eta: Array, rows: Array | slice = slice(None)) -> Array:
        """A linear predictor of these rows, plus their offset."""
        return eta if self.offset is None else eta + self.offset[rows]


@dataclass(frozen=True)
class Solution:
    """In a separated fit, `drift` has the sign in which each kept coefficient runs off.

    It is 0 for one that stays finite, and NaN for one whose sign the likelihood leaves open.
    A separated fit can be `on_boundary` as well.
    """

    fit: LeastSquares
    status: Status = Status.CONVERGED
    drift: Array | None = None
    on_boundary: bool = False

    @property
    def coef(self) -> Array:
        """The last iteration's coefficients, with NaN for the columns that were left out."""
        coef = self.fit.uncentred(self.fit.centred_coef)
        if self.on_boundary:  # a mean of 0 often pins a coefficient at exactly 0
            coef[abs(coef) < _ROUNDING * largest_possible(self.fit, self.fit.centred_coef)] = 0
        return self.fit.spread(coef)

    @property
    def root(self) -> Array:
        """`root.T @ root` is the kept coefficients' covariance at a dispersion of 1.

        It is NaN on the boundary, and for coefficients that run off.
        """
        if self.on_boundary:
            return np.full_like(self.fit.to_coef, np.nan)
        if self.drift is not None:
            return np.where(self.drift == 0, self.fit.to_coef, np.nan)
        return self.fit.to_coef

    def linear(self, x: Array) -> Array:
        """The linear predictor, without any offset."""
        return self.fit.linear(x, self.fit.centred_coef)

    def limit(self) -> Array:
        """The coefficients to report: infinite where they run off, NaN if their sign is open."""
        coef = self.coef.copy()
        if self.drift is not None:
            drift = self.fit.spread(self.drift, 0)
            coef[drift != 0] = np.inf * drift[drift != 0]
        return coef

    def estimable(self) -> Array:
        """The limits, with NaN for every coefficient that the rows cannot tell from others."""
        return np.where(self.fit.null.any(axis=0), np.nan, self.limit())


def largest_possible(fit: LeastSquares, centred: Array) -> Array:
    """The size that each coefficient could have, in a linear predictor as long as this one."""
    lengths = np.hypot.reduce(fit.inverse, axis=1)
    length = np.linalg.norm(np.linalg.solve(fit.inverse / lengths[:, None], centred / lengths))
    return length * np.hypot.reduce(fit.to_coef, axis=0)
