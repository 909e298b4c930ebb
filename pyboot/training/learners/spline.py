"""Cubic smoothing splines with a knot at every distinct x, tuned by their degrees of freedom."""

import numbers
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array, plural, show
from pyboot.crossval import HeldOut
from pyboot.display import Part, Reported, facts, number
from pyboot.engine import checkpoint
from pyboot.training.inputs import Examples
from pyboot.training.learners.base import (
    Fitted,
    FoldFits,
    Learner,
    Parameter,
    Settings,
    Traits,
    Trial,
)

# Through two knots every spline is a line.
_FEWEST_KNOTS = 3
# The imaginary step of a derivative. Its error is of the order of its square.
_COMPLEX_STEP = 1e-30
# df is kept this far inside its limits, 2 and the number of knots, which no penalty reaches.
_DF_MARGIN = 1e-9
# The logit of df falls by about 1/4 for each unit of log penalty, so this step just overshoots.
_FIRST_STEP = 4.4
# The longest step in the log penalty, which keeps the penalty from overflowing.
_LONGEST_STEP = 20
# This accuracy in the log penalty keeps predictions exact to 1e-8.
_PENALTY_TOLERANCE = 1e-9
# From the full fit's penalty, the secant method mostly needs five steps.
_MOST_SECANT_STEPS = 10
# Up to this many rows, a fit costs more in calls than in arithmetic, so many are made at once.
_MOST_BATCHED_ROWS = 500
# Across knots without weight, rounding error grows as the cube of the distance, in the unit
# that makes the penalty 1. Over this span it stays below 1e-8.
_LONGEST_BATCHED_SPAN = 300
# Knots in such a batch: its bands take 2 MB.
_BATCH_KNOTS = 2**12


class SmoothingSpline(Learner):
    name, title = "smooth_spline", "smoothing spline"
    traits = Traits(
        numbers=True, refuses_pre_process=True, ignores_basis=True, is_deterministic=True
    )
    parameters: Mapping[str, Parameter] = {
        "df": Parameter(lambda length: range(3, 3 + 2 * length, 2), complexity=1)
    }

    def fit(self, examples: Examples, settings: Settings, seed: int) -> "FittedSpline":
        return Smoother.of(examples.x[:, 0], examples.y).spline(settings["df"])

    def check(self, examples: Examples, settings: Settings, fewest: int) -> None:
        if len(examples.names) != 1:
            raise ValueError(
                f"smooth_spline takes one predictor, not {show(list(examples.names))}."
            )
        df, most = settings["df"], min(len(np.unique(examples.x)), fewest)
        if not isinstance(df, numbers.Real) or not 2 <= float(df) <= most:
            raise ValueError(
                f"df must be from 2 to {most}, the most distinct values of {examples.names[0]} "
                f"that the smallest training set can have, not {show(df)}."
            )

    def shortcut(self, trial: Trial) -> FoldFits | None:
        if trial.relearning.is_needed or len(np.unique(trial.examples.x)) < _FEWEST_KNOTS:
            return None
        if trial.splits.leaves_one_out:
            return _Leverages(trial)
        return _Batches(trial) if len(trial.examples) <= _MOST_BATCHED_ROWS else None


@dataclass(frozen=True, repr=False, eq=False)
class FittedSpline(Fitted, Reported):
    """A natural cubic spline. Calling it evaluates it.

    Attributes
    ----------
    df, penalty : float
        The trace of the smoother, and the multiplier of ∫ f''² in the units of x.
    knots, values, slopes : numpy.ndarray
    """

    df: float
    penalty: float
    knots: Array
    values: Array
    slopes: Array
    notes: tuple[str, ...] = ()

    def __call__(self, x: Any) -> Array:
        from scipy.interpolate import CubicHermiteSpline

        x = np.asarray(x, dtype=float)
        inside = np.clip(x, self.knots[0], self.knots[-1])
        beyond = (x - inside) * np.where(x < inside, self.slopes[0], self.slopes[-1])
        return CubicHermiteSpline(self.knots, self.values, self.slopes)(inside) + beyond

    def predictions(self, examples: Examples) -> Array:
        return self(examples.x)

    def to_frame(self) -> pd.DataFrame:
        """A row for each `knot`, with the spline's `value` and `slope` there."""
        return pd.DataFrame({"knot": self.knots, "value": self.values, "slope": self.slopes})

    def _report(self) -> list[Part]:
        about = {"Degrees of freedom": number(self.df), "Penalty": number(self.penalty)}
        return [f"Smoothing spline with {plural(len(self.knots), 'knot')}", facts(about)]


class _Leverages(FoldFits):
    """Leave-one-out from the fit to all rows. As in R, the penalty stays that of the full fit."""

    def __init__(self, trial: Trial) -> None:
        super().__init__(trial)
        x, y = trial.examples.x[:, 0], trial.examples.y
        smoother = Smoother.of(x, y)
        pairs = [_fitted_and_held_out(smoother, x, y, each["df"]) for each in trial.candidates]
        self._fitted, self._held_out = np.swapaxes(pairs, 0, 1)[..., None]

    @property
    def block_size(self) -> int:
        return len(self.splits)

    def predict(self, block: Array) -> HeldOut:
        return HeldOut(self._held_out[:, self.splits.test[block]])

    def fitted(self) -> Array:
        return self._fitted


class _Batches(FoldFits):
    """Many splits as one system on all the knots, where a knot that is held out has no weight."""

    def __init__(self, trial: Trial) -> None:
        super().__init__(trial)
        x = trial.examples.x[:, 0]
        full = Smoother.of(x, trial.examples.y)
        self.knots, self.knot_of = full.knots, np.searchsorted(full.knots, x)
        self.splines = [full.spline(each["df"]) for each in trial.candidates]

    @property
    def block_size(self) -> int:
        return max(1, _BATCH_KNOTS // (len(self.knots) * len(self.splines)))

    def predict(self, block: Array) -> HeldOut:
        smoother, count = self._smoother(block), len(self.splines)
        dfs, starts = np.repeat([(s.df, s.penalty) for s in self.splines], len(block), axis=0).T
        # A training set with too few knots fails, and at its limits df fixes no penalty.
        if (dfs + 1 > smoother.counts).any() or (dfs == 2).any():
            return super().predict(block)
        shares = smoother.weights.sum(axis=1) / self.splits.n
        penalties = smoother.penalties_near(starts * shares, dfs)
        if not (np.ptp(self.knots) <= _LONGEST_BATCHED_SPAN * np.cbrt(penalties)).all():
            return super().predict(block)
        values = smoother.solve(penalties)[0].reshape(count, len(block), -1)
        owners = np.repeat(np.arange(len(block)), self.splits.sizes[block])
        knots = self.knot_of[self.splits.test[self.splits.places(block)]]
        return HeldOut(values[:, owners, knots, None])

    def _smoother(self, block: Array) -> "Smoother":
        """It has a row for each candidate and split."""
        trains, size = [self.splits.train_rows(split) for split in block], len(self.knots)
        rows = np.concatenate(trains)
        cells = self.knot_of[rows] + size * np.repeat(np.arange(len(block)), list(map(len, trains)))
        weights, sums = (
            np.tile(np.bincount(cells, v, len(block) * size), len(self.splines)).reshape(-1, size)
            for v in (np.ones(len(rows)), self.trial.examples.y[rows])
        )
        return Smoother(self.knots, weights, sums / np.maximum(weights, 1))

    def fitted(self) -> Array:
        return np.array([spline.values for spline in self.splines])[:, self.knot_of, None]


def _fitted_and_held_out(
    smoother: "Smoother", x: Array, y: Array, df: float
) -> tuple[Array, Array]:
    spline, knots = smoother.spline(df), np.searchsorted(smoother.knots, x)
    variances, fitted = smoother.variances(spline.penalty)[knots], spline.values[knots]
    weights = smoother.weights[knots]
    # One over one less the row's leverage, in a form that keeps its digits near leverage 1.
    inflation = (1 + weights * variances) / (1 + (weights - 1) * variances)
    return fitted, y - (y - fitted) * inflation


@dataclass(frozen=True)
class Smoother:
    """Minimizes the sum of weights · (means - f)² plus penalty · ∫ f''², in linear time.

    The unknowns are the value and slope at each knot, and two multipliers for each gap
    (Wecker and Ansley 1983). Unlike the Reinsch and B-spline systems, this one never divides by
    a gap, so it keeps its digits when knots almost coincide.

    `weights` and `means` may have a row for each of several fits, each with its own penalty.
    """

    knots: Array
    weights: Array
    means: Array

    @classmethod
    def of(cls, x: Array, y: Array) -> "Smoother":
        knots, owners, counts = np.unique(x, return_inverse=True, return_counts=True)
        return cls(knots, counts.astype(float), np.bincount(owners, y) / counts)

    def spline(self, df: float) -> FittedSpline:
        if len(self.knots) < max(df, _FEWEST_KNOTS):
            raise ValueError(
                f"A spline with df = {df} needs more distinct values of the predictor."
            )
        penalty = self.penalty_for(df)
        return FittedSpline(df, penalty, self.knots, *self.solve(penalty))

    def _gaps(self, penalty: Any) -> Array:
        """The gaps in the unit of x that makes the penalty 1."""
        return (self.knots[1:] - self.knots[:-1]) / np.cbrt(penalty)[..., None]

    def _bands(self, penalty: Any, weights: Array) -> Array:
        """The symmetric five-diagonal system, stored as LAPACK's banded LU wants it.

        The systems of several sets of weights follow each other along its diagonal.
        """
        gaps, cells = self._gaps(penalty), np.zeros((*weights.shape, 4, 7), weights.dtype)
        inner, halves = cells[..., :-1, :, :], gaps * gaps / 2
        cells[..., 0, 4], inner[..., 2, 4] = weights, halves * gaps / -1.5
        inner[..., 3, 4] = inner[..., 1, 5] = inner[..., 2, 3] = -gaps
        inner[..., 2, 5] = inner[..., 3, 3] = -halves
        inner[..., 6], inner[..., 2:, 2], cells[..., 1:, :2, 2] = (-1, -1, 1, 1), -1, 1
        return cells.reshape(*weights.shape[:-1], -1, 7)[..., :-2, :].reshape(-1, 7).T

    def solve(self, penalty: Any) -> tuple[Array, Array]:
        """The spline's value and slope at each knot."""
        from scipy.linalg.lapack import dgbsv

        weighted = self.weights * self.means
        level = weighted.sum(axis=-1, keepdims=True) / self.weights.sum(axis=-1, keepdims=True)
        right = np.zeros((*weighted.shape[:-1], 4 * len(self.knots) - 2))
        right[..., ::4] = self.weights * (self.means - level)
        *_, solution, is_singular = dgbsv(2, 2, self._bands(penalty, self.weights), right.ravel())
        if is_singular:
            raise ValueError("The spline's equations are singular.")
        solution = solution.reshape(right.shape)
        return solution[..., ::4] + level, solution[..., 1::4] / np.cbrt(penalty)[..., None]

    def df(self, penalty: Any) -> Array:
        """The trace, which is the derivative of the log determinant in the log weights."""
        from scipy.linalg.lapack import zgbtrf

        checkpoint()
        # A complex step gives a derivative with no subtraction (Squire and Trapp 1998).
        bands = self._bands(penalty, self.weights * (1 + _COMPLEX_STEP * 1j))
        pivots = zgbtrf(bands, 2, 2, overwrite_ab=True)[0][4].reshape(*np.shape(penalty), -1)
        return (pivots.imag / pivots.real).sum(axis=-1) / _COMPLEX_STEP

    def penalties_near(self, start: Array, df: Array) -> Array:
        """Each fit's penalty by the secant method, or NaN where that does not converge."""
        target, place = self._logit(df, _DF_MARGIN), np.log(start)
        step = before = np.full(len(df), np.nan)
        for _ in range(_MOST_SECANT_STEPS):
            with np.errstate(all="ignore"):
                excess = self._logit(self.df(np.exp(place)), _DF_MARGIN / 10) - target
                secant = excess * step / (before - excess)
            step = np.where(np.isfinite(secant), secant, _FIRST_STEP * excess)
            step = step.clip(-_FIRST_STEP, _FIRST_STEP)
            place, before = place + step, excess
            if (has_converged := np.maximum(abs(step), abs(excess)) <= _PENALTY_TOLERANCE).all():
                break
        return np.where(has_converged, np.exp(place), np.nan)

    def penalty_for(self, df: float) -> float:
        from scipy.optimize import brentq

        target = self._logit(df, _DF_MARGIN)

        @cache
        def excess(log_penalty: float) -> float:
            return float(self._logit(self.df(np.exp(log_penalty)), _DF_MARGIN / 10) - target)

        near = self._guess(df)
        step = _FIRST_STEP * excess(near)
        while excess(near) * excess(near + step) > 0:
            near, step = near + step, np.clip(2 * step, -_LONGEST_STEP, _LONGEST_STEP)
        return float(np.exp(brentq(excess, near, near + step, xtol=_PENALTY_TOLERANCE)))

    @cached_property
    def counts(self) -> Array:
        """How many knots have weight."""
        return (self.weights > 0).sum(axis=-1)

    def _logit(self, df: Any, margin: float) -> Array:
        """A scale for df on which it is nearly linear in the log penalty."""
        most = self.counts
        return np.log(np.maximum(df - 2, margin) / np.maximum(most - df, margin * most))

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
    """The information [[a, b], [b, c]] on each knot's value and slope, given those before."""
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
