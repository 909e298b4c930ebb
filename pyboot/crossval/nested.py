"""An interval for prediction error, by nested cross-validation (Bates, Hastie and Tibshirani 2024).

The held-out errors of a cross-validation are not independent, since each row trains the fits that
predict the others. So each fold in turn stands for new data, and shows by how much a
cross-validation of the other folds misses the error there.

A *unit* is a row, or a group of rows that stay together.
"""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pyboot.checks import Array, must_fit, plural, warn
from pyboot.crossval.losses import Loss
from pyboot.crossval.runner import FoldPredictor, run_folds
from pyboot.crossval.scores import known_mean
from pyboot.crossval.splits import Splits, bounds_of
from pyboot.engine import Engine
from pyboot.random import Source

# The paper's number of folds. Nesting needs three, and each needs two units for its variance.
_FOLDS, _FEWEST_FOLDS, _FEWEST_IN_FOLD = 10, 3, 2
# The repeats that run together hold out about this many rows in all, which bounds the memory.
_HELD_OUT_AT_ONCE = 2**20


class ErrorLimits(NamedTuple):
    """The two ends of an interval."""

    lower: float
    upper: float


class _FoldErrors(NamedTuple):
    """By repeat and fold: the mean loss outside it and inside it, and the latter's variance."""

    inner: Array
    outer: Array
    variance: Array

    @property
    def excess(self) -> Array:
        """The squared miss, less the part that is only the noise of a small fold."""
        return np.square(self.inner - self.outer) - self.variance


class NestedFolds:
    """Repeats of nested cross-validation, with the predictor that `predictor_on` makes for splits.

    `units` has a code for each row.
    """

    def __init__(
        self, predictor_on: Callable[[Splits], FoldPredictor], loss: Loss, units: Array
    ) -> None:
        self.predictor_on, self.loss, self.units = predictor_on, loss, units
        self.sizes = np.bincount(units)
        self.count = len(self.sizes)
        self.K = min(_FOLDS, self.count // _FEWEST_IN_FOLD)
        if self.K < _FEWEST_FOLDS:
            raise ValueError(
                f"Nested cross-validation needs {_FEWEST_FOLDS * _FEWEST_IN_FOLD} rows or groups, "
                f"not {self.count}."
            )
        self.troubles: Counter[str] = Counter()
        # That is, a loss of classes that has so far been only 0 or 1.
        self.is_error_rate = loss.response != "numbers"

    def limits(self, level: float, repeats: int, source: Source, engine: Engine) -> ErrorLimits:
        from scipy.special import stdtrit

        must_fit(f"{repeats:,} repeats", 8 * self.count * repeats, "Use fewer repeats.")
        folds = source.permutations(self.count, repeats) % self.K
        step = _HELD_OUT_AT_ONCE // (self.K * len(self.units)) + 1
        runs = [self._run(folds[i : i + step], engine) for i in range(0, repeats, step)]
        *errors, held_out = map(np.concatenate, zip(*runs, strict=True))
        estimate, naive, inflation = self._estimate(_FoldErrors(*errors), held_out, folds)
        width = inflation * stdtrit(self.count - 1, (1 + level) / 2) * np.array([-1, 1])
        if self.is_error_rate:
            # On this scale a share's standard error is known, even if no error was seen.
            spread = naive / np.sqrt(estimate * (1 - estimate)) if naive else self.count**-0.5
            angles = np.arcsin(np.sqrt(estimate)) + width * spread / 2
            limits = np.square(np.sin(np.clip(angles, 0, np.pi / 2)))
        else:
            # A mean of losses is skewed, and its standard error grows with it.
            limits = estimate * np.exp(width * naive / (estimate or 1))
        fits = plural(repeats * self.K * (self.K + 1) // 2, "nested fit")
        warn([f"{count:,} of {fits} {note}." for note, count in (+self.troubles).items()])
        return ErrorLimits(*self.loss.from_mean(limits).tolist())

    def _run(self, folds: Array, engine: Engine) -> tuple[Array, ...]:
        """The `_FoldErrors` of these repeats, and each unit's total loss when its fold is out."""
        totals = self._totals(folds, engine)
        own = np.take_along_axis(totals, folds[:, None], axis=1)[:, 0]
        return (*_fold_errors(totals, self.sizes, folds, self.K), own)

    def _totals(self, folds: Array, engine: Engine) -> Array:
        """By repeat, fold and unit: the unit's loss from the fit without that fold and its own.

        One fit serves both folds of a pair, so a repeat takes K (K + 1) / 2 fits.
        """
        first, second = np.triu_indices(self.K)
        by_row = folds[:, None, self.units].astype(np.int8)
        is_out = (by_row == first[:, None]) | (by_row == second[:, None])
        repeat, pair, rows = np.nonzero(is_out)
        held = run_folds(self.predictor_on(_splits_of(is_out, rows)), engine)
        self.troubles.update(held.notes)
        self.troubles["could not predict a held-out row, and are left out"] += len(held.failures)
        losses = self.loss.measure(np.asarray(held.observed), held.predictions)[0]
        self.is_error_rate &= bool(((losses == 0) | (losses == 1) | np.isnan(losses)).all())
        other = (first + second)[pair] - by_row[repeat, 0, rows]
        cells = (repeat * self.K + other) * self.count + self.units[rows]
        return np.bincount(cells, losses).reshape(len(folds), self.K, self.count)

    def _estimate(
        self, errors: _FoldErrors, held_out: Array, folds: Array
    ) -> tuple[float, float, float]:
        """The error of the fit to all rows, its naive standard error, and that one's inflation."""
        K, is_known = self.K, np.isfinite(errors.excess)
        if not is_known.any():
            raise ValueError(
                "Every nested cross-validation has a row with no finite cost, as when a level is "
                "too rare for its other rows to predict it."
            )
        inner, outer, variance = (float(values[is_known].mean()) for values in errors)
        # The inner fits lack two folds and the outer ones one. The paper's extrapolation to none
        # is made on the log scale, where it cannot go below 0.
        estimate = outer * (outer / inner) ** ((K - 2) / K) if outer * inner else outer
        excess = errors.excess - self._control_variate(known_mean(held_out.T), folds)
        naive, squared = variance / K, excess[is_known].mean() * (K - 1) / K
        inflation = np.sqrt(np.clip(squared / naive, 1, K)) if naive else 1
        return min(estimate, 1) if self.is_error_rate else estimate, np.sqrt(naive), inflation

    def _control_variate(self, typical: Array, folds: Array) -> Array:
        """How much of each excess comes from which units happened to fall in the fold.

        If each unit always had its `typical` loss, the mean excess over all ways to draw a fold
        would be known exactly. So this has a mean of 0, and most of the noise.
        """
        shares = self.sizes / self.sizes.mean()
        typical = np.nan_to_num(typical - shares * np.nanmean(typical)) / self.sizes.mean()
        ones = np.ones(self.count)
        found = [_fold_errors(typical, ones, run[None], self.K).excess[0] for run in folds]
        return np.array(found) - typical.var(ddof=1) / (self.count - np.bincount(folds[0]))


def _splits_of(is_out: Array, rows: Array) -> Splits:
    sizes = is_out.sum(axis=-1).ravel()
    each = np.arange(len(sizes))
    return Splits(is_out.shape[-1], rows, bounds_of(sizes), None, each, 1, "nested", each >= 0)


def _fold_errors(totals: Array, sizes: Array, folds: Array, K: int) -> _FoldErrors:
    """From units' `totals` of the loss, by repeat and fold, and their numbers of rows."""
    is_in = folds[:, None] == np.arange(K)[:, None]
    units, rows = is_in.sum(axis=-1), is_in @ sizes
    inner = np.vecdot(~is_in, totals) / (sizes.sum() - rows)
    outer = np.vecdot(is_in, totals) / rows
    squares = np.vecdot(is_in, np.square(totals - outer[..., None] * sizes))
    return _FoldErrors(inner, outer, squares / np.square(rows) * units / (units - 1))
