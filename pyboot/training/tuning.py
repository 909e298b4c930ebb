"""Tuning: predict every split with every candidate, score the predictions, and choose."""

import numbers
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array, must_fit, plural, show
from pyboot.crossval import (
    FoldPredictor,
    HeldOut,
    Score,
    TrainControl,
    bounds_of,
    run_folds,
    score_metrics,
)
from pyboot.engine import Engine
from pyboot.training.corrections import Columns, Estimate
from pyboot.training.grid import Grid, spelled
from pyboot.training.learners import FoldFits, Learner, Trial, first_line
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
# A classifier holds about this many arrays of probabilities at once, even if none is kept.
_COPIES_OF_PROBABILITIES = 3


@dataclass(frozen=True)
class Tuning:
    """The table of `results`, whose row i is the grid's row `order[i]`, and the choice from it.

    `scores` are in the grid's order, and `saved` has held-out predictions by the grid's row.
    The printout has the metrics that are `shown`.
    """

    results: pd.DataFrame
    order: Array
    best_index: int
    estimate: Estimate
    scores: dict[str, Score]
    shown: tuple[str, ...]
    saved: dict[int, Array]
    notes: tuple[str, ...]

    @property
    def best_row(self) -> int:
        """The chosen candidate's row of the grid."""
        return int(self.order[self.best_index])


def check_room(
    estimate: Estimate, candidates: int, metrics: Metrics, control: TrainControl
) -> None:
    splits = estimate.predicted
    size = 8 * candidates * _width(metrics, control) * (len(splits.test) + splits.n)
    must_fit("The held-out predictions", size, "Use fewer candidates or resamples.")
    if classes := len(metrics.outcome.levels):
        must_fit(
            f"The probabilities of {classes:,} classes for {plural(candidates, 'candidate')}",
            8 * _COPIES_OF_PROBABILITIES * candidates * splits.n * classes,
            "Use fewer candidates or rows, or merge classes.",
        )


def _width(metrics: Metrics, control: TrainControl) -> int:
    """How much of each prediction is kept."""
    keeps_probabilities = control.class_probs or metrics.scorer.needs_probabilities
    return metrics.outcome.width if keeps_probabilities else 1


def tune(
    trials: list[Trial], estimate: Estimate, grid: Grid, metrics: Metrics, control: TrainControl
) -> Tuning:
    splits, (order, simplest) = estimate.splits, _orders(trials[0].learner, grid)
    if not len(splits):
        return Tuning(pd.DataFrame(grid.columns(), range(1)), order, 0, estimate, {}, (), {}, ())
    run = _CandidateRun(estimate, grid, order, metrics, control)
    run.predict(trials)
    held = estimate.held_out(run.held)
    failed = np.bincount(np.array([row for _, row in held.failures], np.intp), minlength=len(grid))
    if (failed == len(splits)).all():
        raise ValueError(f"Every fit failed. {_reasons(held, grid)}")
    scorer, y = metrics.scorer, metrics.outcome.y
    scores = score_metrics(scorer, y[splits.test], held.predictions, splits)
    scores, corrections = estimate.corrected(scores, scorer, y, run.held.predictions)
    if np.isnan(scores[metrics.chosen].mean).all():
        raise ValueError(f"metric={metrics.chosen!r} is undefined on every split.")
    results = run.results(scores, corrections, failed)
    best = _choose(control.selection_function, results, metrics, simplest, len(splits))
    kept = order if control.save_predictions == "all" else order[[best]]
    saved = {int(row): held.predictions[row].copy() for row in kept}
    shown = {n: s for n, s in scores.items() if not (s.undefined and n in metrics.incidental)}
    notes = (*_fit_notes(held, grid, failed, len(splits)), *_score_notes(shown, len(splits)))
    return Tuning(results, order, best, estimate, scores, tuple(shown), saved, notes)


def _orders(learner: Learner, grid: Grid) -> tuple[Array, Array]:
    """The grid's rows in the order of the results, and the results' from the simplest model on."""
    known = learner.parameters
    # A variable of the formula, such as a degree, is simpler when smaller.
    signs = {name: known[name].complexity if name in known else 1 for name in grid.names}
    order = grid.order({name: abs(sign) for name, sign in signs.items()})
    return order, np.argsort(order)[grid.order(signs)]


# Predicting


class _CandidateRun:
    """Gathers the candidates' predictions on the splits, and their `training` scores.

    Each trial's fits to all rows come first and are scored at once, so that a fault in the
    caller's metric, summary or selection function shows before the splits are fitted.
    """

    def __init__(
        self, estimate: Estimate, grid: Grid, order: Array, metrics: Metrics, control: TrainControl
    ) -> None:
        self.estimate, self.grid, self.order, self.metrics = estimate, grid, order, metrics
        self.rule, self.width = control.selection_function, _width(metrics, control)
        self.held = HeldOut(np.empty((len(grid), len(estimate.predicted.test), self.width)))
        self.training: dict[str, Array] = {}

    def predict(self, trials: list[Trial]) -> None:
        # Many short trials are long work too, and get a progress bar of their own.
        engine = trials[0].engine if len(trials) > 1 else Engine(progress=False)
        engine.serial(self._predict_trials, ([each] for each in trials), len(trials))

    def _predict_trials(self, trials: list[Trial]) -> None:
        for trial in trials:
            fits, rows = trial.learner.shortcut(trial) or FoldFits(trial), trial.rows
            self._score_training(trial, (FoldFits(trial) if trial.balanced else fits).fitted())
            part = run_folds(_CheckedFits(fits, self.width, self.estimate), trial.engine)
            self.held.predictions[rows] = part.predictions
            self.held.failures |= {(s, rows[i]): why for (s, i), why in part.failures.items()}
            self.held.notes.update(part.notes)

    def _score_training(self, trial: Trial, fitted: Array) -> None:
        is_first, fitted = not self.training, trial.with_ties_broken(fitted)[..., : self.width]
        scores = self.metrics.scorer(self.metrics.outcome.y, fitted)
        for name, values in scores.items():
            self.training.setdefault(name, np.full(len(self.grid), np.nan))[trial.rows] = values
        has_scores = np.isfinite(scores.get(self.metrics.chosen, np.nan)).all()
        if is_first and has_scores and callable(self.rule):
            means = {name: np.resize(values, len(self.grid)) for name, values in scores.items()}
            self._try_selection(self.rule, means)

    def _try_selection(self, rule: Callable[..., Any], means: dict[str, Array]) -> None:
        """Call the caller's selection function on a table that has the columns of the results."""
        zeros = np.zeros(len(self.grid))
        sd = None if self.estimate.splits.is_pooled else zeros
        scores = {name: Score(mean, abs(mean), sd) for name, mean in means.items()}
        corrections = {name + end: means[name] for name in means for end in self.estimate.suffixes}
        results = self.results(scores, corrections, zeros.astype(int))
        results = results.fillna({f"{name}Train": results[name] for name in means})
        try:
            row = rule(results)
        except (IndexError, StopIteration, ValueError) as error:
            # A function may find no row that it likes here, and yet find one in the real table.
            if isinstance(error, ValueError) and "empty" not in str(error):
                raise
        else:
            if row is not None:
                _own_choice(row, zeros)

    def results(
        self, scores: dict[str, Score], corrections: Columns, failed: Array
    ) -> pd.DataFrame:
        columns = self.grid.columns() | _score_columns(scores, self.training) | corrections
        if self.metrics.alias:
            columns[self.metrics.alias] = columns[self.metrics.chosen]
        return pd.DataFrame(columns | {"Failed": failed}).iloc[self.order].reset_index(drop=True)


class _CheckedFits(FoldPredictor):
    """Fails a fit that leaves a row unpredicted, breaks ties, and keeps `width` columns."""

    def __init__(self, fits: FoldFits, width: int, estimate: Estimate) -> None:
        super().__init__(fits.splits)
        self.fits, self.width, self.estimate = fits, width, estimate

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
                source = trial.source_after_fit(split, i)
                for start, stop in pairwise(rows.start + self.estimate.set_bounds(split)):
                    part = predictions[i, start:stop]
                    part[:, 0] = rule.choose(part[:, 1:], source)
        return replace(held, predictions=np.ascontiguousarray(predictions[..., : self.width]))

    def _marked(self, marks: Array, block: Array) -> list[tuple[int, int, slice]]:
        """Each candidate and split in which some row is marked, with that split's rows."""
        if not marks.any():
            return []
        bounds = bounds_of(self.splits.sizes[block])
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
        sentences.append(f"{plural(count, 'fit')}{where}: {first_line(why)}")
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
