"""Tuning: predict every split with every candidate, score the predictions, and choose."""

import numbers
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array, must_fit, plural, show
from pyboot.crossval import FoldPredictor, HeldOut, Score, TrainControl, run_folds, score_metrics
from pyboot.training.grid import Grid, spelled
from pyboot.training.learners import FoldFits, Learner, Trial
from pyboot.training.metrics import Metrics

_RULES = {
    "best": "the {best} {metric}",
    "oneSE": "the simplest within one standard error of the {best} {metric}",
    "tolerance": "the simplest within 1.5% of the {best} {metric}",
}
# caret's default for the rule "tolerance".
_TOLERANCE = 0.015
# Scores within this share of each other differ only by rounding, and the simpler model wins.
_ROUNDING = 1e-10
# A warning stays readable with this many reasons.
_MOST_REASONS = 3


@dataclass(frozen=True)
class Tuning:
    """The table of `results`, whose row i is the grid's row `order[i]`, and the choice from it.

    `scores` are in the grid's order, and `saved` has held-out predictions by the grid's row.
    """

    results: pd.DataFrame
    order: Array
    best_index: int
    scores: dict[str, Score]
    saved: dict[int, Array]
    notes: tuple[str, ...]

    @property
    def best_row(self) -> int:
        """The chosen candidate's row of the grid."""
        return int(self.order[self.best_index])


def tune(trials: list[Trial], grid: Grid, metrics: Metrics, control: TrainControl) -> Tuning:
    splits, (order, simplest) = trials[0].splits, _orders(trials[0].learner, grid)
    if not len(splits):
        return Tuning(pd.DataFrame(grid.columns(), range(1)), order, 0, {}, {}, ())
    keeps_probabilities = control.class_probs or metrics.scorer.needs_probabilities
    held, fitted = _predict(trials, len(grid), metrics.outcome.width if keeps_probabilities else 1)
    failed = np.bincount(np.array([row for _, row in held.failures], np.intp), minlength=len(grid))
    if (failed == len(splits)).all():
        raise ValueError(f"Every fit failed. {_reasons(held, grid)}")
    scorer, y = metrics.scorer, metrics.outcome.y
    scores = score_metrics(scorer, y[splits.test], held.predictions, splits)
    if np.isnan(scores[metrics.chosen].mean).all():
        raise ValueError(f"metric={metrics.chosen!r} is undefined on every split.")
    columns = grid.columns() | _score_columns(scores, scorer(y, fitted)) | {"Failed": failed}
    results = pd.DataFrame(columns).iloc[order].reset_index(drop=True)
    best = _choose(control.selection_function, results, metrics, simplest, len(splits))
    kept = {"all": order, "final": order[[best]], "none": order[:0]}[control.save_predictions]
    saved = {int(row): held.predictions[row].copy() for row in kept}
    notes = (*_fit_notes(held, grid, failed, len(splits)), *_score_notes(scores, len(splits)))
    return Tuning(results, order, best, scores, saved, notes)


def _orders(learner: Learner, grid: Grid) -> tuple[Array, Array]:
    """The grid's rows in the order of the results, and the results' from the simplest model on."""
    known = learner.parameters
    # A variable of the formula, such as a degree, is simpler when smaller.
    signs = {name: known[name].complexity if name in known else 1 for name in grid.names}
    order = grid.order({name: abs(sign) for name, sign in signs.items()})
    return order, np.argsort(order)[grid.order(signs)]


# Predicting


def _predict(trials: list[Trial], count: int, width: int) -> tuple[HeldOut, Array]:
    """All `count` candidates' held-out predictions, and those of their fits to all rows."""
    splits = trials[0].splits
    size = 8 * count * width * (len(splits.test) + splits.n)
    must_fit("The held-out predictions", size, "Use fewer candidates or resamples.")
    held = HeldOut(np.empty((count, len(splits.test), width)))
    fitted = np.empty((count, splits.n, width))
    for trial in trials:
        fits, rows = trial.learner.shortcut(trial) or FoldFits(trial), trial.rows
        part = run_folds(_CheckedFits(fits, width), trial.engine)
        held.predictions[rows] = part.predictions
        held.failures |= {(split, rows[i]): why for (split, i), why in part.failures.items()}
        held.notes.update(part.notes)
        fitted[rows] = trial.with_ties_broken(fits.fitted())[..., :width]
    return held, fitted


class _CheckedFits(FoldPredictor):
    """Fails a fit that leaves a row unpredicted, breaks ties, and keeps `width` columns."""

    def __init__(self, fits: FoldFits, width: int) -> None:
        super().__init__(fits.splits)
        self.fits, self.width = fits, width

    @property
    def threads(self) -> bool:
        return self.fits.threads

    def blocks(self) -> Iterator[Array]:
        return self.fits.blocks()

    def predict(self, block: Array) -> HeldOut:
        held, trial = self.fits.predict(block), self.fits.trial
        predictions = held.predictions
        for column, what in enumerate(("finite prediction", "probabilities")[: self.width]):
            for i, split, rows in self._marked(~np.isfinite(predictions[..., column]), block):
                predictions[i, rows] = np.nan
                held.failures.setdefault((split, i), f"A held-out row has no {what}.")
        if rule := trial.ties:
            for i, split, rows in self._marked(rule.are_tied(predictions), block):
                source = trial.seeds.for_split(split, i)
                predictions[i, rows, 0] = rule.choose(predictions[i, rows, 1:], source)
        return replace(held, predictions=np.ascontiguousarray(predictions[..., : self.width]))

    def _marked(self, marks: Array, block: Array) -> list[tuple[int, int, slice]]:
        """Each candidate and split in which some row is marked, with that split's rows."""
        if not marks.any():
            return []
        bounds = np.append(0, np.cumsum(self.splits.sizes[block]))
        pairs = np.argwhere(np.logical_or.reduceat(marks, bounds[:-1], axis=1)).tolist()
        return [(i, int(block[j]), slice(bounds[j], bounds[j + 1])) for i, j in pairs]


# Reporting


def _score_columns(scores: dict[str, Score], training: dict[str, Array]) -> dict[str, Any]:
    return {
        **{name: score.mean for name, score in scores.items()},
        **{f"{name}SD": score.sd for name, score in scores.items() if score.sd is not None},
        **{f"{name}SE": score.se for name, score in scores.items()},
        **{f"{name}Train": training.get(name, np.nan) for name in scores},
    }


def _fit_notes(held: HeldOut, grid: Grid, failed: Array, splits: int) -> list[str]:
    fits = plural(splits * len(grid), "training fit")
    notes = [f"In {count:,} of {fits}: {note}" for note, count in held.notes.items()]
    if count := len(held.failures):
        notes.insert(0, f"{count:,} of {fits} failed and are not scored. {_reasons(held, grid)}")
    notes = notes[: _MOST_REASONS + 1]
    if np.ptp(failed) > 0:
        notes.append("A candidate with more failures than another is not chosen.")
    return notes


def _reasons(held: HeldOut, grid: Grid) -> str:
    """The commonest reasons for failing, each with the first candidate that failed for it."""
    failures = sorted(held.failures.items())
    first = {why: row for (_, row), why in reversed(failures)}
    sentences = []
    for why, count in Counter(why for _, why in failures).most_common(_MOST_REASONS):
        where = f" (first at {spelled(grid.rows[first[why]])})" if grid.names else ""
        first_line = why.strip().splitlines()[0].rstrip(".")
        sentences.append(f"{plural(count, 'fit')}{where}: {first_line}.")
    return " ".join(sentences)


def _score_notes(scores: dict[str, Score], splits: int) -> list[str]:
    return [
        f"{name} is undefined for {score.undefined:,} of "
        f"{plural(splits * len(score.mean), 'training fit')}, which its mean leaves out."
        for name, score in scores.items()
        if score.undefined
    ]


# Choosing


def _choose(
    rule: Any, results: pd.DataFrame, metrics: Metrics, simplest: Array, splits: int
) -> int:
    """The chosen row of `results`, as by caret's `best`, `oneSE` and `tolerance`."""
    scores = results[metrics.chosen].to_numpy()
    if callable(rule):
        return _own_choice(rule(results.copy()), scores)
    losses = scores * (-1 if metrics.maximize else 1)
    # A candidate must not win by failing on the hard splits.
    failed = results["Failed"].to_numpy()
    losses[failed > failed[~np.isnan(losses)].min()] = np.nan
    best = _first_within(losses, np.nanmin(losses), simplest)
    if rule == "best" or len(results) == 1:
        return best
    if rule == "tolerance":
        return _first_within(losses, losses[best] + _TOLERANCE * abs(losses[best]), simplest)
    error = _error(results, best, metrics.chosen, splits)
    return _first_within(losses, losses[best] + error, simplest)


def describe_rule(rule: Any, metrics: Metrics) -> str:
    if callable(rule):
        return "the choice of selection_function"
    best = "largest" if metrics.maximize else "smallest"
    return _RULES[rule].format(best=best, metric=metrics.chosen)


def _first_within(losses: Array, limit: float, simplest: Array) -> int:
    return int(simplest[np.argmax(losses[simplest] <= limit + _ROUNDING * abs(limit))])


def _error(results: pd.DataFrame, row: int, metric: str, splits: int) -> float:
    """caret's error, over all the resamples. Pooled metrics have only the one over the rows."""
    if f"{metric}SD" in results:
        error = results[f"{metric}SD"].iloc[row] / splits**0.5
    else:
        error = results[f"{metric}SE"].iloc[row]
    if np.isnan(error):
        raise ValueError(f"selection_function='oneSE' finds no standard error of {metric}.")
    return float(error)


def _own_choice(row: Any, scores: Array) -> int:
    if not isinstance(row, numbers.Integral) or not 0 <= int(row) < len(scores):
        raise ValueError(
            f"selection_function must return a position from 0 to {len(scores) - 1}, "
            f"not {show(row)}."
        )
    if np.isnan(scores[int(row)]):
        raise ValueError(f"selection_function chose row {row}, which has no score.")
    return int(row)
