"""What `validate` measures of a block of fits: their indices, and their calibration curves.

Both are called with a row of linear predictors for each fit, and the counts of the rows that it
was `trained` on and is `tested` on. They give a table of scores for either set of rows, with a
column for each fit. A row's prior weight multiplies its count.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pyboot.checks import Array
from pyboot.crossval.losses import cost_of, with_ties_merged
from pyboot.engine import Sample, Weights, area_under_roc
from pyboot.models import Model, solve

# Newton's method needs about 4 steps from a slope of 1. Slower lines get a cold fit.
_MOST_STEPS = 8
# A step of this share of the linear predictor's spread leaves an error of about its square.
_LAST_STEP = 1e-5
# Values whose spread is below this share of their size differ only by rounding.
_CONSTANT = 1e-12
# A calibration curve has this many points, between these quantiles of the fitted means. Each is
# smoothed from this share of the rows, which is lowess's default.
_CURVE_POINTS, _CURVE_RANGE, _SPAN = 40, (0.01, 0.99), 2 / 3


class Indices:
    """The indices that suit a model's family, by their `names`."""

    def __init__(self, model: Model) -> None:
        by_family = {
            "binomial": ["auc", "brier", "intercept", "slope"],
            "gaussian": ["mse", "r2", "intercept", "slope"],
        }
        self.names = by_family.get(model.family.base, ["deviance"])

    def __call__(self, model: Model, eta: Array, trained: Array, tested: Array) -> list[Array]:
        problem = model.problem
        both = trained * problem.prior, tested * problem.prior
        losses = _errors(model, model.family.mean(eta))
        errors = np.array([_mean(losses, weights) for weights in both])
        if "deviance" in self.names:
            return list(errors[:, None])
        if "auc" in self.names:
            first, second = _areas(problem.y, eta, both), errors
        else:
            first, second = errors, 1 - errors / [_variance(problem.y, w) for w in both]
        if problem.intercept and problem.offset is None and model.rank > 1:
            # The likelihood equations calibrate such a fit perfectly on its own rows.
            own = np.zeros(len(eta)), np.ones(len(eta))
        else:
            own = _calibration_lines(model, eta, both[0])
        lines = own, _calibration_lines(model, eta, both[1])
        return [np.vstack([a, b, *line]) for a, b, line in zip(first, second, lines, strict=True)]

    def without_information(self, model: Model) -> Array:
        """The full fit's indices if its predictions were paired with the responses at random."""
        y, prior, family = model.problem.y, model.problem.prior, model.family
        mean = np.full(len(y), _mean(y, prior))
        # The mean error over all pairs splits in two, for a deviance as for a square.
        error = _mean(_errors(model, mean) + _losses(model, mean, model.mu), prior)
        found: dict[str, Any] = dict.fromkeys(["brier", "mse", "deviance"], error)
        found |= {"auc": 0.5, "r2": 1 - error / _variance(y, prior)}
        found |= {"intercept": family.linear(mean[0]), "slope": 0}
        return np.array([found[name] for name in self.names])


class CalibrationCurve:
    """How far the mean response lies above each of the predicted means `grid`.

    It is a local linear regression with tricube weights (Cleveland 1979). The windows are those
    of the full fit, so that every refit's curve is as smooth.
    """

    def __init__(self, model: Model) -> None:
        low, high = np.quantile(model.mu, _CURVE_RANGE)
        self.grid = np.linspace(low, high, _CURVE_POINTS)
        if np.ptp(self.grid) <= _CONSTANT * abs(self.grid).max():
            raise ValueError("The model predicts one value, so it has no calibration curve.")
        spans = [np.quantile(abs(model.mu - point), _SPAN) for point in self.grid]
        # Where the predictions have few values, a window must still hold two of them.
        widest_gap = np.diff(np.sort(model.mu.clip(low, high))).max()
        self.widths = np.maximum(spans, 2 * widest_gap)

    def __call__(self, model: Model, eta: Array, trained: Array, tested: Array) -> list[Array]:
        mu, problem = model.family.mean(eta), model.problem
        return [self._curves(problem.y, mu, counts * problem.prior) for counts in (trained, tested)]

    def _curves(self, y: Array, mu: Array, weights: Array) -> Array:
        curve = []
        for point, width in zip(self.grid, self.widths, strict=True):
            x = (mu - point) / width
            kernel = np.maximum(1 - abs(x * x * x), 0)
            near = kernel * kernel * kernel * weights
            curve.append(_line(x, near * (y - point), near)[0])
        return np.array(curve)

    def without_information(self, model: Model) -> Array:
        return _mean(model.problem.y, model.problem.prior) - self.grid


def _mean(values: Array, weights: Array) -> Array:
    if not np.isfinite(values).all():
        values = np.where(weights > 0, values, 0)
    return np.vecdot(values, weights) / weights.sum(axis=-1)


def _variance(y: Array, weights: Array) -> Array:
    """NaN for a constant."""
    mean = _mean(y, weights)
    variance = _mean(np.square(y - mean[..., None]), weights)
    return np.where(variance > np.square(_CONSTANT * mean), variance, np.nan)


def _losses(model: Model, y: Array, mu: Array) -> Array:
    name = "mse" if model.family.base == "binomial" else "deviance"
    return cost_of(name, model.family, y).measure(y, mu[..., None])


def _errors(model: Model, mu: Array) -> Array:
    """Each row's loss. That of a share of successes is the mean over its trials."""
    y = model.problem.y
    losses = _losses(model, y, mu)
    return losses + y * (1 - y) if model.family.base == "binomial" else losses


def _areas(y: Array, eta: Array, both: Sequence[Array]) -> Array:
    """The AUCs under each block of weights."""
    if (y % 1).any():
        # A row of many trials is one row of its successes and one of its failures.
        both = [np.hstack([weights * y, weights * (1 - y)]) for weights in both]
        y, eta = np.repeat([1, 0], len(y)), np.tile(eta, 2)
    sample = Sample([with_ties_merged(eta), y])
    return np.array([area_under_roc(sample, Weights(weights)) for weights in both])


def _line(x: Array, weighted_y: Array, weights: Array) -> tuple[Array, Array]:
    """The intercepts and slopes of weighted least squares. NaN where `x` does not vary."""
    total = weights.sum(axis=1)
    centre = np.vecdot(weights, x) / total
    x = x - centre[:, None]
    squares = np.vecdot(weights * x, x)
    squares[squares <= total * np.square(_CONSTANT * centre)] = np.nan
    slope = np.vecdot(weighted_y, x) / squares
    return weighted_y.sum(axis=1) / total - slope * centre, slope


def _calibration_lines(model: Model, eta: Array, weights: Array) -> tuple[Array, Array]:
    """The model's own kind of regression of the response on each row of `eta` (Cox 1958)."""
    family, y = model.family, model.problem.y
    intercept, slope = np.zeros(len(eta)), np.ones(len(eta))
    centre, spread = eta.mean(axis=1), eta.std(axis=1)
    for _ in range(_MOST_STEPS):
        score, information = family.working(intercept[:, None] + slope[:, None] * eta, y, True)
        up, turn = _line(eta, score * weights, information * weights)
        intercept, slope = intercept + up, slope + turn
        size = np.hypot(up + turn * centre, turn * spread)
        is_done = np.isfinite(size) if family.is_linear else size <= _LAST_STEP * spread
        if (is_done | np.isnan(size)).all():
            break
    for i in np.flatnonzero(~is_done):
        intercept[i], slope[i] = _cold_line(model, eta[i], weights[i])
    return intercept, slope


def _cold_line(model: Model, eta: Array, weights: Array) -> Array:
    rows = np.flatnonzero(weights)
    if not len(rows) or not np.isfinite(eta[rows]).all():
        return np.full(2, np.nan)
    x = np.column_stack([np.ones(len(eta)), eta])
    problem = replace(model.problem, x=x, weights=weights, offset=None, intercept=True, start=None)
    line = solve(problem.take(rows)).estimable()
    return line if np.isfinite(line).all() else np.full(2, np.nan)
