"""From held-out predictions to scores and their standard errors.

A loss is computed on each split and averaged. Where splits are too small to have it, it is
*pooled*: computed on each repeat's predictions together. `score_metrics` averages as caret
does, and `score_cost` as R's cv.glm does.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from pyboot.blockwise import block_size_for
from pyboot.checks import Array
from pyboot.crossval.losses import Loss
from pyboot.crossval.own_cost import OwnCost
from pyboot.crossval.splits import Splits, bounds_of
from pyboot.engine import Engine

# Two points always lie on a line.
_FEWEST_FOR_CORRELATION = 3


@dataclass(frozen=True)
class Score:
    """One loss over all the splits, with an entry or a row for each candidate.

    `undefined` counts the fits that worked but have no score, such as an AUC on one class.
    """

    mean: Array
    se: Array
    sd: Array | None = None
    by_split: Array | None = None
    undefined: int = 0
    is_pooled: bool = False


@dataclass(frozen=True)
class Scorer:
    """Computes `losses`, and whatever `summary` makes of the response and one candidate's rows.

    A metric of `summary` replaces a loss of the same name. A candidate that failed scores NaN.
    """

    losses: Mapping[str, Loss]
    summary: Callable[[Array, Array], Mapping[str, float]] | None = None

    @property
    def needs_probabilities(self) -> bool:
        return any(loss.needs_probabilities for loss in self.losses.values())

    def __call__(self, y: Array, predictions: Array) -> dict[str, Array]:
        """Each candidate's scores on all these rows."""
        tables = self.by_part(y, predictions, np.array([0, len(y)]))
        return {name: table[:, 0] for name, table in tables.items()}

    def by_part(self, y: Array, predictions: Array, bounds: Array) -> dict[str, Array]:
        """The scores, by candidate and part, on the parts of the rows between `bounds`."""
        worked = self.worked(predictions, bounds)
        with np.errstate(all="ignore"):
            tables = {
                name: _by_part(loss, y, predictions, bounds, worked)
                for name, loss in self.losses.items()
            }
        return tables | self._summaries(y, predictions, bounds, worked)

    def worked(self, predictions: Array, bounds: Array) -> Array:
        """Whether each candidate has predicted all the rows of each part."""
        is_missing = np.isnan(predictions[..., int(self.needs_probabilities)])
        return ~np.logical_or.reduceat(is_missing, bounds[:-1], axis=1)

    def _summaries(
        self, y: Array, predictions: Array, bounds: Array, worked: Array
    ) -> dict[str, Array]:
        if self.summary is None:
            return {}
        tables: dict[str, Array] = {}
        for part, candidate in np.argwhere(worked.T):
            rows = slice(bounds[part], bounds[part + 1])
            for name, value in self.summary(y[rows], predictions[candidate, rows]).items():
                if name not in tables:
                    tables[name] = np.full(worked.shape, np.nan)
                tables[name][candidate, part] = value
        return tables


def score_metrics(scorer: Scorer, y: Array, predictions: Array, splits: Splits) -> dict[str, Score]:
    """caret's scores: every split counts the same, and those without a score are left out.

    `y` and `predictions` follow `splits.test`.
    """
    if splits.is_pooled:
        return _pooled(scorer, y, predictions, splits)
    worked = scorer.worked(predictions, splits.bounds)
    tables = scorer.by_part(y, predictions, splits.bounds)
    scores = {name: _averaged(table, worked, splits) for name, table in tables.items()}
    if "Rsquared" in scorer.losses and splits.distinct_sizes.min() < _FEWEST_FOR_CORRELATION:
        pooled, blank = _pooled(scorer, y, predictions, splits), np.full(worked.shape, np.nan)
        scores["Rsquared"] = replace(pooled["Rsquared"], sd=blank[:, 0], by_split=blank)
    return scores


def score_cost(
    cost: Loss, y: Array, predictions: Array, splits: Splits, progress: bool | None = False
) -> Score:
    """cv.glm's score of one model: splits count by their size, and none is left out.

    Of a pooled cost, `by_split` has the pseudo-values.
    """
    scorer, is_pooled = Scorer({"cost": cost}), cost.form != "mean" and splits.has_single_rows
    bounds = splits.bounds[splits.pool_bounds] if is_pooled else splits.bounds
    costs = scorer.by_part(y, predictions, bounds)["cost"]
    mean = (costs * np.diff(bounds)).sum(axis=1) / len(y)
    if is_pooled:
        means, pools = predictions[0, :, 0], zip(splits.pools, bounds, bounds[1:], strict=False)
        values = [
            _pseudo_values(cost, y[a:b], means[a:b], splits.sizes[i], progress) for i, a, b in pools
        ]
        costs = np.concatenate(values)[None]
    return Score(mean, _standard_errors(costs, splits), by_split=costs, is_pooled=is_pooled)


def _by_part(loss: Loss, y: Array, predictions: Array, bounds: Array, worked: Array) -> Array:
    if loss.form != "whole":
        totals = np.add.reduceat(loss.measure(y, predictions), bounds[:-1], axis=1, dtype=float)
        return np.where(worked, loss.from_mean(totals / np.diff(bounds)), np.nan)
    if isinstance(loss.measure, OwnCost) and worked.all():
        return np.array([loss.measure.of_folds(y, means, bounds) for means in predictions[..., 0]])
    table = np.full(worked.shape, np.nan)
    for part in np.flatnonzero(worked.any(axis=0)):
        rows, usable = slice(bounds[part], bounds[part + 1]), worked[:, part]
        table[usable, part] = loss.measure(y[rows], predictions[usable, rows])
    return table


# Scores that are averaged over the splits


def _averaged(table: Array, worked: Array, splits: Splits) -> Score:
    undefined = int((np.isnan(table) & worked).sum())
    sd = _deviations(table, np.array([0, len(splits)]))[0][:, 0]
    return Score(known_mean(table), _standard_errors(table, splits), sd, table, undefined)


def _standard_errors(table: Array, splits: Splits) -> Array:
    """Each candidate's standard deviation over √K, averaged over the repeats.

    For independent splits, 1 / K is the share of the scored rows that one holds out.
    """
    sds, counts = _deviations(np.where(np.isfinite(table), table, np.nan), splits.pool_bounds)
    scored = splits.n - splits.never_held_out
    K = scored / splits.sizes.mean() if splits.are_independent else counts
    return known_mean(sds / np.sqrt(K))


def _deviations(table: Array, bounds: Array) -> tuple[Array, Array]:
    """Each row's standard deviations between the `bounds`, without NaNs, and their counts."""
    is_known = ~np.isnan(table)

    def totals(values: Array | float) -> Array:
        return np.add.reduceat(np.where(is_known, values, 0), bounds[:-1], axis=1)

    with np.errstate(invalid="ignore"):
        counts = totals(1.0)
        means = np.repeat(totals(table) / counts, np.diff(bounds), axis=1)
        return np.sqrt(totals(np.square(table - means)) / np.maximum(counts - 1, 0)), counts


def known_mean(table: Array) -> Array:
    """Each row's mean without its NaNs. Unlike NumPy's, it does not warn of an empty row."""
    is_known = ~np.isnan(table)
    with np.errstate(invalid="ignore"):
        return table.sum(axis=1, where=is_known) / is_known.sum(axis=1)


# Pooled scores


def _pooled(scorer: Scorer, y: Array, predictions: Array, splits: Splits) -> dict[str, Score]:
    """The scores of each pool, less the splits where a candidate failed, averaged."""
    pools, worked = splits.pools, ~np.isnan(predictions[:, splits.bounds[:-1], 0])
    tables: dict[str, Array] = {}
    for candidate, i in np.ndindex(len(predictions), len(pools)):
        if not len(pool := pools[i][worked[candidate, pools[i]]]):
            continue
        rows = splits.places(pool)
        held = y[rows], predictions[candidate, rows][None]
        for name, (score,) in scorer(*held).items():
            if name not in tables:
                tables[name] = np.full((2, len(predictions), len(pools)), np.nan)
            loss = scorer.losses.get(name)
            if name == "Rsquared" and _is_negative_correlation(loss, score, *held):
                score = 0.0
            error = _pooled_error(loss, score, *held, splits.sizes[pool])
            tables[name][:, candidate, i] = score, error
    return {
        name: Score(known_mean(scores), known_mean(errors), is_pooled=True)
        for name, (scores, errors) in tables.items()
    }


def _is_negative_correlation(loss: Loss | None, score: float, y: Array, predictions: Array) -> bool:
    """Whether a pooled squared correlation is the square of a negative one, which explains nothing.

    Leaving out a high response lowers the fit, so a model with no signal has a correlation near -1.
    """
    # The score may be the caller's own metric, under the name of this loss.
    if loss is None or score != loss.measure(y, predictions)[0]:
        return False
    predicted = predictions[0, :, 0]
    return bool((y - y.mean()) @ (predicted - predicted.mean()) < 0)


def _pooled_error(
    loss: Loss | None, score: float, y: Array, predictions: Array, sizes: Array
) -> float:
    """The standard error of one candidate's mean over the rows, or of its root.

    The rows come fold by fold, in folds of these `sizes`. Those of one fold may be dependent.
    """
    if loss is None or not loss.has_pooled_error or len(sizes) < 2:
        return np.nan
    terms = loss.measure(y, predictions)[0]
    # The score may be the caller's own metric, under the name of this loss.
    if not np.isclose(loss.from_mean(terms.mean()), score, atol=0):
        return np.nan
    totals = np.add.reduceat(terms - terms.mean(), bounds_of(sizes)[:-1])
    error = float(totals.std(ddof=1) * len(sizes) ** 0.5 / len(y))
    return error / (2 * score) if loss.form == "root mean" and score else error


def _pseudo_values(
    cost: Loss, y: Array, means: Array, sizes: Array, progress: bool | None
) -> Array:
    """Each fold's part in the cost of all these rows. For a mean, it is the fold's own cost.

    It is the effect of the fold on the costs of balanced half samples (McCarthy 1969),
    which unlike the jackknife's suits a median too. All are NaN if a half has no cost.
    """
    whole = cost(y, means)
    # Ranked by their values, the folds fall in the same halves in any order of the rows.
    starts = bounds_of(sizes)[:-1]
    ranks = np.lexsort([np.add.reduceat(v, starts) / sizes for v in (means, y)]).argsort()
    # The halves are the rows of a Hadamard matrix, which has a column for each fold. In their own
    # order, the columns would make some halves the upper and the lower ranks.
    halves = 2 ** len(sizes).bit_length()
    columns = 1 + np.random.RandomState(0).permutation(halves - 1)[ranks]
    effects = _effects_of_sums if cost.is_of_sums else partial(_effects, progress=progress)
    return whole + effects(cost, y, means, sizes, columns, halves) / (halves * sizes)


def _effects(
    cost: Loss,
    y: Array,
    means: Array,
    sizes: Array,
    columns: Array,
    halves: int,
    progress: bool | None,
) -> Array:
    """For each fold, the halves' costs less the whole's, summed by their sizes and its signs."""
    own = cost.measure if isinstance(cost.measure, OwnCost) else OwnCost(cost)
    whole, last_row = cost(y, means), _hadamard_times(np.eye(1, halves, halves - 1)[0])

    def changes(block: Array) -> Array:
        keep = np.repeat(last_row[block[:, None] & columns] > 0, sizes, axis=1)
        found, has_rows = 2.0 * keep.sum(axis=1), keep.any(axis=1)
        found[has_rows] *= own.of_subsets(y, means, keep[has_rows]) - whole
        return found

    blocks = np.array_split(np.arange(halves), -(-halves // block_size_for(len(y))))
    by_half = Engine(progress=progress).serial(changes, blocks, halves)
    return _hadamard_times(np.concatenate(by_half))[columns]


def _effects_of_sums(
    cost: Loss, y: Array, means: Array, sizes: Array, columns: Array, halves: int
) -> Array:
    """As `_effects`, where one product with the matrix gives the sums of every half."""

    def of_halves(by_row: Array) -> Array:
        by_fold = np.zeros(halves)
        by_fold[columns] = np.add.reduceat(by_row, bounds_of(sizes)[:-1])
        signed = _hadamard_times(by_fold)
        return (signed[0] + signed) / 2

    factors, counts = cost.factors(y), of_halves(np.ones(len(y)))
    sums = np.array([of_halves(row) for row in factors * cost.terms(y, means[None])])
    costs = cost.from_sums(np.maximum(sums.T, 0), np.array([of_halves(row) for row in factors]).T)
    return _hadamard_times(np.where(counts > 0, 2 * counts * (costs - cost(y, means)), 0))[columns]


def _hadamard_times(values: Array) -> Array:
    """The product with Sylvester's Hadamard matrix. SciPy would build all its cells."""
    for _ in range(len(values).bit_length() - 1):
        values = np.concatenate([values[::2] + values[1::2], values[::2] - values[1::2]])
    return values
