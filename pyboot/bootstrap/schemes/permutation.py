"""Permutations of rows or whole clusters within strata: a statistic under no association."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from pyboot.bootstrap.schemes.base import Scheme, by_row
from pyboot.bootstrap.statistics.base import Context, Statistic, Values
from pyboot.checks import Array
from pyboot.random import Source


@dataclass(frozen=True)
class Permutation(Scheme):
    column: str | None

    sim = "permutation"
    title = "DATA PERMUTATION"
    no_intervals = (
        "permutations show the statistic under no association, not its uncertainty. "
        "Use boot_pval, or the ordinary bootstrap"
    )

    def draw(self, source: Source, R: int, keep: slice) -> Array:
        drawn = self.empty(R, keep)
        for members in self.units.by_stratum:
            order = partial(_permuted, source, members.astype(drawn.dtype))
            drawn[:, members] = by_row(order, len(members), R, keep)
        return drawn

    def evaluate(self, statistic: Statistic, draws: Array, context: Context) -> Values:
        return statistic.on_shuffles(self.column, self.row_orders(draws), context)

    @cached_property
    def moves_rows(self) -> bool:
        """Whether the units of a stratum are of one size, so that they can swap row for row."""
        if self.units.clusters is None:
            return True
        sizes = np.bincount(self.units.clusters)
        return not any(np.ptp(sizes[members]) for members in self.units.by_stratum)

    def row_orders(self, draws: Array) -> Array:
        """The row whose value each row takes. A cluster of uneven size lends its first row's."""
        if self.units.clusters is None:
            return self.positions(draws)
        rows, starts, ranks = self._layout
        return rows[starts[draws[:, self.units.clusters]] + ranks * self.moves_rows]

    def is_constant_in_clusters(self, values: Array) -> bool:
        rows, starts, _ = self._layout
        return np.array_equal(values, values[rows[starts[self.units.clusters]]], equal_nan=True)

    @cached_property
    def _layout(self) -> tuple[Array, Array, Array]:
        """The rows sorted by cluster, where each cluster starts, and each row's rank in its own."""
        clusters = np.asarray(self.units.clusters)
        rows = np.argsort(clusters, kind="stable")
        starts = clusters[rows].searchsorted(np.arange(self.units.size))
        return rows, starts, np.argsort(rows) - starts[clusters]

    @property
    def row_strata(self) -> Array | None:
        strata, clusters = self.units.strata, self.units.clusters
        return strata if strata is None or clusters is None else strata[clusters]

    @property
    def detail(self) -> str:
        return f"shuffling {self.column}" if self.column else ""


def _permuted(source: Source, members: Array, count: int) -> Array:
    if len(members) == 1:
        return np.tile(members, (count, 1))
    return members[source.permutations(len(members), count)]
