"""k nearest neighbours, for classes and for numbers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from types import MappingProxyType
from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array, plural, whole
from pyboot.crossval import Outcome, with_choice
from pyboot.display import Part, Reported
from pyboot.random import Source
from pyboot.training.grid import Settings
from pyboot.training.learners.base import Batch, Job, Learner, Refits
from pyboot.training.learners.neighbours import Nearest, Poll, Space, distinct_rows
from pyboot.training.samples import Sample

_MOST_REMEMBERED = 2**23
_BLOCK_CELLS = 2**19


class NearestNeighbours(Learner):
    name, title = "knn", "k-nearest neighbours"
    parameters: Mapping[str, int] = MappingProxyType({"k": -1})
    ignores_basis = False
    is_random = measures_distances = True
    tie_tolerance = 0.0

    def usual_grid(self, length: int) -> dict[str, Any]:
        return {"k": range(5, 5 + 2 * length, 2)}

    def check(self, sample: Sample, settings: Settings, fewest: int) -> None:
        if whole("k", settings["k"]) > fewest:
            raise ValueError(
                f"k={settings['k']} is more than the {fewest:,} rows of the smallest training set."
            )

    def fit(self, sample: Sample, settings: Settings, seed: int) -> "Neighbourhood":
        return Neighbourhood(int(settings["k"]), sample.x, sample.names, sample.outcome)

    def predict_all(
        self, train: Sample, test: Sample, candidates: Sequence[Settings], seeds: Array, split: int
    ) -> Batch:
        return Batch(_predict(_poll(train.x, train.outcome, _ks(candidates)), test))

    def refits(self, job: Job) -> Refits:
        return Refits(job) if job.steps or job.pupil.learners else _OneSearch(job)

    def break_ties(self, probabilities: Array, source: Source) -> Array:
        # caret first spends a uniform wherever a class's votes equal the running maximum.
        leading = np.maximum.accumulate(probabilities, axis=1)
        spent = (probabilities[:, 1:] == leading[:, :-1]).sum() + (leading[:, 0] == 0).sum()
        source.uniforms(int(spent))
        is_top, chosen = probabilities == leading[:, -1:], probabilities.argmax(axis=1)
        for row in np.flatnonzero(is_top.sum(axis=1) > 1):
            tied = np.flatnonzero(is_top[row])
            chosen[row] = tied[source.indices(len(tied), 1)[0]]
        return chosen


@dataclass(frozen=True, repr=False, eq=False)
class Neighbourhood(Reported):
    """The training rows `x`, of which the `k` nearest, and any tied with them, predict."""

    k: int
    x: Array
    names: tuple[str, ...]
    outcome: Outcome
    notes: tuple[str, ...] = ()

    @cached_property
    def _poll(self) -> Poll:
        return _poll(self.x, self.outcome, np.array([self.k]))

    def predictions(self, sample: Sample) -> Array:
        return _predict(self._poll, sample)[0]

    def to_frame(self) -> pd.DataFrame:
        """The training rows, as distances are measured on them, and then their response."""
        response = pd.Series(self.outcome.labelled(self.outcome.y), name=self.outcome.name)
        return pd.concat([pd.DataFrame(self.x, columns=self.names, copy=True), response], axis=1)

    def _report(self) -> list[Part]:
        return [f"{self.k}-nearest neighbours on {plural(len(self.x), 'row')}"]


class _OneSearch(Refits):
    """Where every split has the same distances, one search among all rows serves them all."""

    def __init__(self, job: Job) -> None:
        self.job, self.ks = job, _ks(job.candidates)
        self.everyone = _poll(job.sample.x, job.sample.outcome, self.ks)
        self.space, self.values = self.everyone.space, _values(job.sample.outcome)
        self.width = _width(self.ks.max() / max(1 - job.plan.sizes.max() / job.plan.n, 0.1))
        self.known = self._search() if len(self.space) * self.width <= _MOST_REMEMBERED else None

    def _search(self) -> Nearest:
        space, width = self.space, self.width
        blocks = (space.points[part] for part in space.chunks(len(space), width))
        return Nearest.join(
            self.job.engine.run(lambda q: space.search(q, width), blocks, len(space))
        )

    @property
    def block_size(self) -> int:
        return max(1, _BLOCK_CELLS // (self.width * int(self.job.plan.sizes.max())))

    def held_out(self, splits: Array) -> Batch:
        plan = self.job.plan
        if not plan.leaves_one_out:
            return super().held_out(splits)
        rows = plan.test[splits]
        return self._ask(self.everyone, self.space.owners[rows], self._others[rows])

    @cached_property
    def _others(self) -> Array:
        return self.space.totals_of_others(self.values)

    def one(self, split: int) -> Batch:
        plan = self.job.plan
        totals = self.space.totals(self.values, plan.train_rows(split))
        return self._ask(
            Poll(self.space, totals, self.ks), self.space.owners[plan.test_rows(split)]
        )

    def fitted(self) -> Batch:
        return self._ask(self.everyone, self.space.owners)

    def _ask(self, poll: Poll, points: Array, own: Array | None = None) -> Batch:
        known = self.known.take(points) if self.known else None
        means = poll.means(self.space.points[points], self.width, known, own)
        return Batch(with_choice(means) if self.job.sample.outcome.levels else means)


def _poll(x: Array, outcome: Outcome, ks: Array) -> Poll:
    space = Space(x)
    return Poll(space, space.totals(_values(outcome)), ks)


def _predict(poll: Poll, sample: Sample) -> Array:
    queries, owners = distinct_rows(sample.x)
    means = poll.means(queries, _width(poll.ks.max()))
    return (with_choice(means) if sample.outcome.levels else means)[:, owners]


def _values(outcome: Outcome) -> Array:
    """What neighbours average: the number, or an indicator of each class."""
    column = outcome.y[:, None]
    return column == np.arange(len(outcome.levels)) if outcome.levels else column


def _ks(candidates: Sequence[Settings]) -> Array:
    return np.array([settings["k"] for settings in candidates], dtype=np.intp)


def _width(needed: float) -> int:
    """A first search that is wide enough for nearly every query."""
    return int(needed + 2 * needed**0.5 + 2)
