"""k nearest neighbours, for classes and for numbers: exact, and for many k from one search."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array, plural, whole
from pyboot.crossval import HeldOut
from pyboot.display import Part, Reported
from pyboot.engine import checkpoint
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
from pyboot.training.seeds import TieRule

# As in caret, a row within this factor of the k-th squared distance counts as well.
_TIED = 1 + 1e-4
# Neighbours handled at once: 4 MB of them stay in the processor's cache.
_BLOCK_CELLS = 2**19
# The most distances that are computed at once, and that are kept from a search: 64 MB each.
_MOST_DISTANCES = _MOST_REMEMBERED = 2**23
# A k-d tree beats a matrix product only with few columns and many rows.
_WIDEST_TREE, _SMALLEST_TREE = 8, 2000
# Distances are screened in groups of this many, by their minima.
_GROUP = 16
# The first search is widened for the rows that a split holds out, but at most tenfold.
_LEAST_TRAINING_SHARE = 0.1
# A generous bound on the relative rounding error that each column adds to a distance.
_ROUNDING = 16 * np.finfo(float).eps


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
        return None if trial.steps or trial.relearning.is_needed else _OneSearch(trial)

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


class _OneSearch(FoldFits):
    """Where every split has the same distances, one search among all rows serves them all."""

    def __init__(self, trial: Trial) -> None:
        super().__init__(trial)
        examples, ks, most_held = trial.examples, _ks(trial.candidates), trial.splits.sizes.max()
        self.all_rows = Averager.of(examples.x, examples.outcome, ks)
        self.space, self.values = self.all_rows.space, _values(examples.outcome)
        self.width = _width(ks.max() / max(1 - most_held / len(examples), _LEAST_TRAINING_SHARE))
        self.known = self._search() if len(self.space) * self.width <= _MOST_REMEMBERED else None

    @property
    def block_size(self) -> int:
        return max(1, _BLOCK_CELLS // (self.width * int(self.splits.sizes.max())))

    def _search(self) -> "Nearest":
        space, width = self.space, self.width
        blocks = (space.points[part] for part in space.chunks(len(space), width))
        parts = self.trial.engine.run(
            lambda queries: space.search(queries, width), blocks, len(space)
        )
        return Nearest.join(parts)

    def predict(self, block: Array) -> HeldOut:
        if not self.splits.leaves_one_out:
            return super().predict(block)
        rows = self.splits.test[block]
        return HeldOut(self._predict_rows(self.all_rows, rows, self._totals_of_others[rows]))

    @cached_property
    def _totals_of_others(self) -> Array:
        return self.space.totals_of_others(self.values)

    def predict_split(self, split: int) -> HeldOut:
        totals = self.space.totals(self.values, self.splits.train_rows(split))
        averager = Averager(self.space, totals, self.all_rows.ks)
        return HeldOut(self._predict_rows(averager, self.splits.test_rows(split)))

    def fitted(self) -> Array:
        return self._predict_rows(self.all_rows, slice(None))

    def _predict_rows(
        self, averager: "Averager", rows: Array | slice, own: Array | None = None
    ) -> Array:
        points = self.space.point_of[rows]
        known = self.known.take(points) if self.known else None
        means = averager.means(self.space.points[points], self.width, known, own)
        return with_choice(means) if self.trial.examples.outcome.levels else means


def _predict(averager: "Averager", examples: Examples) -> Array:
    queries, point_of = _distinct_rows(examples.x)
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
class Nearest:
    """Each query's nearest points, by rising squared distance. No other is within `horizon`."""

    points: Array
    distances: Array
    horizon: Array

    def take(self, queries: Array | slice) -> "Nearest":
        return Nearest(self.points[queries], self.distances[queries], self.horizon[queries])

    @classmethod
    def join(cls, parts: list["Nearest"]) -> "Nearest":
        return cls(*map(np.concatenate, zip(*(vars(p).values() for p in parts), strict=True)))


@dataclass(frozen=True)
class Averager:
    """Averages the response over the k nearest rows, for each of `ks`.

    `totals` counts and sums the training rows on each point of `space`.
    """

    space: "Space"
    totals: Array
    ks: Array

    @classmethod
    def of(cls, x: Array, outcome: Outcome, ks: Array) -> "Averager":
        space = Space(x)
        return cls(space, space.totals(_values(outcome)), ks)

    def means(
        self, queries: Array, width: int, known: Nearest | None = None, own: Array | None = None
    ) -> Array:
        """For each k and query, the mean of the values over the neighbours.

        `known` is an earlier search. `own` replaces the totals of each query's own point.
        """
        means = np.empty((len(self.ks), len(queries), self.totals.shape[1] - 1))
        for part in self.space.chunks(len(queries), width):
            nearest = known.take(part) if known else self.space.search(queries[part], width)
            means[:, part], is_sure = self._means_within(
                nearest, None if own is None else own[part]
            )
            if len(again := np.flatnonzero(~is_sure) + part.start):
                theirs = None if own is None else own[again]
                means[:, again] = self.means(queries[again], 2 * width, own=theirs)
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


def _last_within(ordered: Array, limits: Array) -> Array:
    """In each sorted row, the last place that does not exceed each of the row's limits."""
    rows = np.arange(len(ordered))[:, None]
    # Complex numbers sort by their real part first, so that one search serves all the rows.
    places = np.searchsorted((rows + 1j * ordered).ravel(), rows + 1j * limits, side="right")
    return places - rows * ordered.shape[1] - 1


class Space:
    """The distinct rows of `x` as points, so that many equal rows are searched as one."""

    def __init__(self, x: Array) -> None:
        self.points, self.point_of = _distinct_rows(x)

    def __len__(self) -> int:
        return len(self.points)

    def totals(self, values: Array, rows: Array | slice = slice(None)) -> Array:
        """For each point, how many of `rows` lie on it, and then their sums of `values`."""
        point_of = self.point_of[rows]
        columns = [None, *values[rows].T]
        return np.column_stack([np.bincount(point_of, c, len(self)) for c in columns]).astype(float)

    def totals_of_others(self, values: Array) -> Array:
        """For each row, the `totals` of the other rows on its point."""
        others = self.totals(values)[self.point_of] - np.column_stack(
            [np.ones(len(values)), values]
        )
        # Subtracting a point's largest value could cancel the rest, so those are summed afresh.
        order = np.lexsort([-abs(values[:, 0].astype(float)), self.point_of])
        firsts = np.searchsorted(self.point_of[order], np.arange(len(self)))
        others[order[firsts]] = self.totals(values, np.delete(order, firsts))
        return others

    def chunks(self, count: int, width: int) -> Iterator[slice]:
        step = max(1, _BLOCK_CELLS // (min(width, len(self)) * max(self.points.shape[1], 4)))
        step = step if self._has_tree else min(step, max(1, _MOST_DISTANCES // len(self)))
        for start in range(0, count, step):
            checkpoint()
            yield slice(start, min(start + step, count))

    def search(self, queries: Array, width: int) -> Nearest:
        if width >= len(self):
            found = np.broadcast_to(np.arange(len(self)), (len(queries), len(self)))
            return self._measured(queries, found, np.full(len(queries), np.inf))
        if self._has_tree:
            lengths, found = self._tree.query(queries, width)
            return Nearest(found, lengths**2, lengths[:, -1] ** 2)
        return self._measured(queries, *self._screen(queries, width))

    @property
    def _has_tree(self) -> bool:
        return len(self) >= _SMALLEST_TREE and self.points.shape[1] <= _WIDEST_TREE

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(self.points, balanced_tree=False)

    @cached_property
    def _expansion(self) -> tuple[Array, Array]:
        """The centre, and columns whose product with (q, 1) is |p - q|² - |q|²."""
        centre = self.points.mean(axis=0)
        centred = self.points - centre
        expansion = np.zeros((len(centre) + 1, -(-len(self) // _GROUP) * _GROUP))
        expansion[:-1, : len(self)] = -2 * centred.T
        expansion[-1] = np.finfo(float).max
        expansion[-1, : len(self)] = np.einsum("ij,ij->i", centred, centred)
        return centre, expansion

    def _screen(self, queries: Array, width: int) -> tuple[Array, Array]:
        """Likely neighbours from one matrix product, and a horizon that allows for its rounding."""
        centre, expansion = self._expansion
        centred = queries - centre
        found, farthest = _smallest(
            np.column_stack([centred, np.ones(len(queries))]) @ expansion, width
        )
        own = np.einsum("ij,ij->i", centred, centred)
        rounding = _ROUNDING * len(expansion) * (own + abs(farthest + own))
        return found, farthest + own - rounding

    def _measured(self, queries: Array, found: Array, horizon: Array) -> Nearest:
        gaps = self.points[found]
        gaps -= queries[:, None]
        distances = np.einsum("ijk,ijk->ij", gaps, gaps)
        order = np.arange(len(found))[:, None], distances.argsort(axis=1)
        return Nearest(found[order], distances[order], horizon)


def _distinct_rows(x: Array) -> tuple[Array, Array]:
    """The distinct rows, in an order that is not the data's, and which of them each row is."""
    rows = np.ascontiguousarray(x + 0.0)
    keys = rows.view(np.dtype((np.void, rows.itemsize * rows.shape[1]))).ravel()
    _, firsts, point_of = np.unique(keys, return_index=True, return_inverse=True)
    return rows[firsts], point_of


def _smallest(values: Array, count: int) -> tuple[Array, Array]:
    """The columns of each row's `count` smallest values, and the largest of those values."""
    rows, stride = np.arange(len(values))[:, None], values.shape[1] // _GROUP
    columns = np.broadcast_to(np.arange(values.shape[1]), values.shape)
    if stride > 4 * count:
        # They lie in the groups with the smallest minima, which are much faster to find.
        groups = values.reshape(-1, _GROUP, stride).min(axis=1).argpartition(count, axis=1)
        columns = (groups[:, :count, None] + stride * np.arange(_GROUP)).reshape(len(values), -1)
        values = values[rows, columns]
    best = values.argpartition(count - 1, axis=1)[:, :count]
    return columns[rows, best], values[rows[:, 0], best[:, -1]]
