"""k nearest neighbours, for classes and for numbers: exact, and for many k from one search."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np
import pandas as pd

from pyboot.checks import Array, plural, whole
from pyboot.crossval import HeldOut, Splits
from pyboot.display import Part, Reported
from pyboot.random import Source
from pyboot.training.inputs import Examples, Outcome, with_choice
from pyboot.training.learners.base import (
    Fitted,
    FoldFits,
    Learner,
    Parameter,
    Settings,
    Traits,
    Trial,
)
from pyboot.training.learners.neighbour_search import BLOCK_CELLS, Nearest, Space, distinct_rows
from pyboot.training.pre_process import RESCALINGS, stretches, stretches_without_each
from pyboot.training.seeds import TieRule

T = TypeVar("T")

# As in caret, a row within this factor of the k-th squared distance counts as well.
_TIED = 1 + 1e-4
# The most neighbours that are kept from a search: 64 MB of distances.
_MOST_REMEMBERED = 2**23
# One search is widened for the rows that a split lacks. Below this share, it no longer pays.
_LEAST_TRAINING_SHARE = 0.1
# Nor does measuring again in each fold, with fewer rows than this for each column.
_FEWEST_ROWS_PER_COLUMN = 10
# A spread that has shrunk more than this, by a downdate, has lost too many of its digits.
_MOST_STRETCH = 100


def _draw_among_tied(probabilities: Array, source: Source) -> Array:
    # caret first spends a uniform wherever a class's votes equal the running maximum.
    leading = np.maximum.accumulate(probabilities, axis=1)
    spent = (probabilities[:, 1:] == leading[:, :-1]).sum() + (leading[:, 0] == 0).sum()
    source.uniforms(int(spent))
    is_top, chosen = probabilities == leading[:, -1:], probabilities.argmax(axis=1)
    for row in np.flatnonzero(is_top.sum(axis=1) > 1):
        tied = np.flatnonzero(is_top[row])
        chosen[row] = tied[source.indices(len(tied), 1)[0]]
    return chosen


class NearestNeighbours(Learner):
    name, title = "knn", "k-nearest neighbours"
    traits = Traits(
        numbers=True,
        classes=True,
        probabilities=True,
        measures_distances=True,
        ties=TieRule(0, _draw_among_tied),
    )
    parameters: Mapping[str, Parameter] = {
        "k": Parameter(lambda length: range(5, 5 + 2 * length, 2), complexity=-1)
    }

    def fit(self, examples: Examples, settings: Settings, seed: int) -> "Neighbourhood":
        return Neighbourhood(int(settings["k"]), examples.x, examples.names, examples.outcome)

    def check(self, examples: Examples, settings: Settings, fewest: int) -> None:
        if whole("k", settings["k"]) > fewest:
            raise ValueError(
                f"k={settings['k']} is more than the {fewest:,} rows of the smallest training set."
            )

    def shortcut(self, trial: Trial) -> FoldFits | None:
        splits, examples = trial.splits, trial.examples
        try:
            trial.processing(examples)
        except ValueError:
            return None
        is_tall = len(examples) >= _FEWEST_ROWS_PER_COLUMN * examples.width
        only_rescales = {*RESCALINGS, "zv"}.issuperset(trial.steps)
        can_rescale = only_rescales and (is_tall or splits.leaves_one_out)
        if trial.relearning.is_needed or (trial.steps and not can_rescale):
            return _ManySearches(trial)
        is_worth_it = _training_share(splits) >= _LEAST_TRAINING_SHARE
        return _OneSearch(trial) if is_worth_it else _ManySearches(trial)

    def predict_all(
        self, train: Examples, test: Examples, candidates: Sequence[Settings], seeds: Array
    ) -> HeldOut:
        return HeldOut(_predict(Averager.of(train.x, train.outcome, _ks(candidates)), test))


@dataclass(frozen=True, repr=False, eq=False)
class Neighbourhood(Fitted, Reported):
    """The training rows `x`, of which the `k` nearest, and any tied with them, predict.

    Attributes
    ----------
    k : int
    """

    k: int
    x: Array
    names: tuple[str, ...]
    outcome: Outcome
    notes: tuple[str, ...] = ()

    @cached_property
    def _averager(self) -> "Averager":
        return Averager.of(self.x, self.outcome, np.array([self.k]))

    def predictions(self, examples: Examples) -> Array:
        return _predict(self._averager, examples)[0]

    def to_frame(self) -> pd.DataFrame:
        """The training rows, as distances are measured on them, and then their response."""
        response = pd.Series(self.outcome.labelled(self.outcome.y), name=self.outcome.name)
        return pd.concat([pd.DataFrame(self.x, columns=self.names, copy=True), response], axis=1)

    def _report(self) -> list[Part]:
        return [f"{self.k}-nearest neighbours on {plural(len(self.x), 'row')}"]


class _ManySearches(FoldFits):
    """A search for each split. The one among all rows is shared between threads."""

    def __init__(self, trial: Trial) -> None:
        super().__init__(trial)
        self.ks = _ks(trial.candidates)

    @cached_property
    def all_rows(self) -> "Averager":
        examples = self.trial.processing(self.trial.examples)(self.trial.examples)
        return Averager.of(examples.x, examples.outcome, self.ks)

    def fitted(self) -> Array:
        averager, width = self.all_rows, _width(self.ks.max())
        parts = self._on_all_points(lambda queries: averager.means(queries, width), width)
        return self._predictions(np.concatenate(parts, axis=1)[:, averager.space.point_of])

    def _on_all_points(self, task: Callable[[Array], T], width: int) -> list[T]:
        space = self.all_rows.space
        blocks = (space.points[part] for part in space.chunks(len(space), width))
        return self.trial.engine.run(task, blocks, len(space))

    def _predictions(self, means: Array) -> Array:
        return with_choice(means) if self.trial.examples.outcome.levels else means


class _OneSearch(_ManySearches):
    """One search among all rows serves every split.

    Where each split rescales the columns, it measures the neighbours that were found again, in
    its own units. A split that would drop a column, or stretch one far, gets a search of its own.
    """

    def __init__(self, trial: Trial) -> None:
        super().__init__(trial)
        self.space, self.values = self.all_rows.space, _values(trial.examples.outcome)
        self.is_rescaled = bool(set(trial.steps) - {"center"})
        self.width = _width(self.ks.max() / _training_share(trial.splits))
        self.known, space, width = None, self.space, self.width
        if len(space) * width <= _MOST_REMEMBERED:
            self.known = Nearest.join(self._on_all_points(lambda q: space.search(q, width), width))

    @property
    def block_size(self) -> int:
        columns = self.space.points.shape[1] if self.is_rescaled else 1
        return max(1, BLOCK_CELLS // (self.width * int(self.splits.sizes.max()) * columns))

    def predict(self, block: Array) -> HeldOut:
        if not self.splits.leaves_one_out:
            return super().predict(block)
        rows = self.splits.test[block]
        stretch = self._stretches_without[rows] if self.is_rescaled else None
        hard = np.empty(0, np.intp) if stretch is None else _far_stretched(stretch)
        if stretch is not None:
            stretch[hard] = 1
        found = self._predict_rows(self.all_rows, rows, self._totals_of_others[rows], stretch)
        return self.with_plain_fits(block, found, hard)

    @cached_property
    def _totals_of_others(self) -> Array:
        return self.space.totals_of_others(self.values)

    @cached_property
    def _stretches_without(self) -> Array:
        return stretches_without_each(self.trial.steps, self.space.points[self.space.point_of])

    def predict_split(self, split: int) -> HeldOut:
        train, test, stretch = self.splits.train_rows(split), self.splits.test_rows(split), None
        if self.is_rescaled:
            x = self.space.points[self.space.point_of[train]]
            stretch = np.broadcast_to(stretches(self.trial.steps, x), (len(test), x.shape[1]))
            if len(_far_stretched(stretch[:1])):
                return super().predict_split(split)
        averager = Averager(self.space, self.space.totals(self.values, train), self.ks)
        return HeldOut(self._predict_rows(averager, test, None, stretch))

    def fitted(self) -> Array:
        return self._predict_rows(self.all_rows, slice(None)) if self.known else super().fitted()

    def _predict_rows(
        self,
        averager: "Averager",
        rows: Array | slice,
        own: Array | None = None,
        stretch: Array | None = None,
    ) -> Array:
        points = self.space.point_of[rows]
        known = self.known.take(points) if self.known else None
        means = averager.means(self.space.points[points], self.width, known, own, stretch)
        return self._predictions(means)


def _training_share(splits: Splits) -> float:
    """The least share of the rows that a split trains on, judged by the first and the last."""
    if splits.train is None:
        return float(splits.training_sizes.min() / splits.n)
    return min(np.count_nonzero(np.bincount(splits.train[i])) for i in (0, -1)) / splits.n


def _far_stretched(stretch: Array) -> Array:
    return np.flatnonzero(~(stretch <= _MOST_STRETCH).all(axis=1))


def _predict(averager: "Averager", examples: Examples) -> Array:
    queries, point_of = distinct_rows(examples.x)
    means = averager.means(queries, _width(averager.ks.max()))
    return (with_choice(means) if examples.outcome.levels else means)[:, point_of]


def _values(outcome: Outcome) -> Array:
    """What neighbours average: the number, or an indicator of each class."""
    column = outcome.y[:, None]
    return column == np.arange(len(outcome.levels)) if outcome.levels else column


def _ks(candidates: Sequence[Settings]) -> Array:
    return np.array([settings["k"] for settings in candidates], dtype=np.intp)


def _width(needed: float) -> int:
    """How many neighbours to search for at first: enough for nearly every query."""
    return int(needed + 2 * needed**0.5 + 2)


@dataclass(frozen=True)
class Averager:
    """Averages the response over the k nearest rows, for each of `ks`.

    `totals` counts and sums the training rows on each point of `space`.
    """

    space: Space
    totals: Array
    ks: Array

    @classmethod
    def of(cls, x: Array, outcome: Outcome, ks: Array) -> "Averager":
        space = Space(x)
        return cls(space, space.totals(_values(outcome)), ks)

    def means(
        self,
        queries: Array,
        width: int,
        known: Nearest | None = None,
        own: Array | None = None,
        stretch: Array | None = None,
        is_retry: bool = False,
    ) -> Array:
        """For each k and query, the mean of the values over the neighbours.

        `known` is an earlier search. `own` replaces the totals of each query's own point, and
        `stretch` has each query's multipliers of the columns.
        """
        means = np.empty((len(self.ks), len(queries), self.totals.shape[1] - 1))
        for part in self.space.chunks(len(queries), width, self.totals.shape[1]):
            nearest = (
                known.take(part) if known else self.space.search(queries[part], width, is_retry)
            )
            if stretch is not None:
                nearest = self.space.measured(
                    queries[part], nearest.points, nearest.horizon, stretch[part]
                )
            means[:, part], is_sure = self._means_within(nearest, _rows(own, part))
            if len(again := np.flatnonzero(~is_sure) + part.start):
                theirs = _rows(own, again), _rows(stretch, again)
                means[:, again] = self.means(
                    queries[again], 2 * width, None, *theirs, is_retry=True
                )
        return means

    def _means_within(self, nearest: Nearest, own: Array | None) -> tuple[Array, Array]:
        """The means, and for which queries the search went far enough."""
        running = self.totals[nearest.points]
        if own is not None:
            running[:, 0] = own
        np.cumsum(running, axis=1, out=running)
        rows = np.arange(len(running))[:, None]
        kth = _last_within(running[..., 0], self.ks - 0.5) + 1
        limits = nearest.distances[rows, np.minimum(kth, running.shape[1] - 1)] * _TIED
        sums = running[rows, _last_within(nearest.distances, limits)].swapaxes(0, 1)
        is_sure = (running[:, -1, 0] >= self.ks.max()) & (limits.max(axis=1) < nearest.horizon)
        is_sure |= running.shape[1] == len(self.space)
        return sums[..., 1:] / np.maximum(sums[..., :1], 1), is_sure


def _rows(array: Array | None, rows: Array | slice) -> Array | None:
    return None if array is None else array[rows]


def _last_within(ordered: Array, limits: Array) -> Array:
    """In each sorted row, the last place that does not exceed each of the row's limits."""
    rows = np.arange(len(ordered))[:, None]
    # Complex numbers sort by their real part first, so that one search serves all the rows.
    places = np.searchsorted((rows + 1j * ordered).ravel(), rows + 1j * limits, side="right")
    return places - rows * ordered.shape[1] - 1
