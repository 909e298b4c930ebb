"""Permutations within strata, which give a statistic's distribution under no association."""

from dataclasses import dataclass
from functools import partial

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
        return statistic.on_shuffles(self.column, self.positions(draws), context)

    @property
    def detail(self) -> str:
        return f"shuffling {self.column}" if self.column else ""


def _permuted(source: Source, members: Array, count: int) -> Array:
    if len(members) == 1:
        return np.tile(members, (count, 1))
    return members[source.permutations(len(members), count)]
