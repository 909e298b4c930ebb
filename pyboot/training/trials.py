"""Every candidate tried on every split."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from pyboot.checks import Array, must_fit, plural
from pyboot.random import NumpySource
from pyboot.training.grid import Grid, spelled
from pyboot.training.learners.base import Batch, Job, Refits

_MOST_REASONS = 3


@dataclass(frozen=True)
class Trials:
    """The grid's held-out predictions, which follow `plan.test`, and those of its full fits."""

    held: Batch
    fitted: Array

    def failed(self) -> Array:
        """For each candidate, on how many splits it failed."""
        candidates = np.array([candidate for _, candidate in self.held.failures], dtype=np.intp)
        return np.bincount(candidates, minlength=len(self.fitted))

    def notes(self, grid: Grid, splits: int) -> tuple[str, ...]:
        fits = plural(splits * len(grid), "training fit")
        notes = [f"In {count:,} of {fits}: {note}" for note, count in self.held.notes.items()]
        if self.held.failures:
            count = len(self.held.failures)
            notes.insert(0, f"{count:,} of {fits} failed and are not scored. {self.reasons(grid)}")
        notes = notes[: _MOST_REASONS + 1]
        if np.ptp(self.failed()) > 0:
            notes.append("A candidate with more failures than another is not chosen.")
        return tuple(notes)

    def reasons(self, grid: Grid) -> str:
        """The commonest reasons for failing, each with the first candidate that it struck."""
        failures = sorted(self.held.failures.items(), reverse=True)
        first = {why: spelled(grid.rows[candidate]) for (_, candidate), why in failures}
        where = {why: f" (first at {at})" if at else "" for why, at in first.items()}
        counts = Counter(why for _, why in reversed(failures)).most_common(_MOST_REASONS)
        return " ".join(
            f"{plural(count, 'fit')}{where[why]}: {why.strip().splitlines()[0].rstrip('.')}."
            for why, count in counts
        )


def run_trials(jobs: list[tuple[Array, Job]], count: int, keep_probabilities: bool) -> Trials:
    """`jobs` pairs each job with its rows of a grid that has `count`."""
    plan, outcome = jobs[0][1].plan, jobs[0][1].sample.outcome
    width = outcome.width if keep_probabilities else 1
    size = 8 * count * width * (len(plan.test) + plan.n)
    must_fit("The held-out predictions", size, "Use fewer candidates or resamples.")
    held = Batch(np.empty((count, len(plan.test), width)))
    fitted = np.empty((count, plan.n, width))
    for rows, job in jobs:
        refits = job.learner.refits(job)
        batch = _held_out(refits, width)
        held.predictions[rows] = batch.predictions
        held.failures |= {(split, rows[i]): why for (split, i), why in batch.failures.items()}
        held.notes.update(batch.notes)
        fitted[rows] = settled(job, refits.fitted().predictions)[..., :width]
    return Trials(held, fitted)


def _held_out(refits: Refits, width: int) -> Batch:
    job, size = refits.job, refits.block_size

    def task(splits: Array) -> Batch:
        batch = refits.held_out(splits)
        bounds = job.plan.bounds[splits[0] : splits[-1] + 2] - job.plan.bounds[splits[0]]
        _fail_unpredicted(batch, splits, bounds, width)
        _break_ties(job, batch.predictions, splits, bounds)
        batch.predictions = np.ascontiguousarray(batch.predictions[..., :width])
        return batch

    splits = np.arange(len(job.plan))
    blocks = (splits[start : start + size] for start in range(0, len(splits), size))
    return Batch.join(job.engine.run(task, blocks, len(splits), threads=job.learner.threads))


def _struck(marks: Array, bounds: Array) -> list[tuple[int, int, slice]]:
    """The candidates and splits in which a row is marked, with the split's rows."""
    pairs = np.argwhere(np.logical_or.reduceat(marks, bounds[:-1], axis=1)).tolist()
    return [(candidate, i, slice(bounds[i], bounds[i + 1])) for candidate, i in pairs]


def _fail_unpredicted(batch: Batch, splits: Array, bounds: Array, width: int) -> None:
    reasons = "A held-out row has no finite prediction.", "A held-out row has no probabilities."
    for column, why in enumerate(reasons[:width]):
        for candidate, i, rows in _struck(~np.isfinite(batch.predictions[..., column]), bounds):
            batch.predictions[candidate, rows] = np.nan
            batch.failures.setdefault((int(splits[i]), candidate), why)


def _break_ties(job: Job, predictions: Array, splits: Array, bounds: Array) -> None:
    for candidate, i, rows in _struck(_are_tied(job, predictions), bounds):
        source = job.seeds.source(job.seeds.table[splits[i], candidate])
        own = predictions[candidate, rows]
        own[:, 0] = job.learner.break_ties(own[:, 1:], source)


def settled(job: Job, predictions: Array) -> Array:
    """Predictions of fits to all rows, with ties broken apart from R's stream."""
    for candidate, tied in enumerate(_are_tied(job, predictions)):
        if tied.any():
            own, source = predictions[candidate], NumpySource(job.seeds.final)
            own[tied, 0] = job.learner.break_ties(own[tied, 1:], source)
    return predictions


def _are_tied(job: Job, predictions: Array) -> Array:
    tolerance = job.learner.tie_tolerance
    if tolerance is None or not job.sample.outcome.levels:
        return np.zeros(predictions.shape[:2], dtype=bool)
    by_class = np.ascontiguousarray(np.moveaxis(predictions[..., 1:], -1, 0))
    return (by_class >= by_class.max(axis=0) * (1 - tolerance)).sum(axis=0) > 1
