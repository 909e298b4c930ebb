"""Permutations of rows or whole clusters within strata: a statistic under no association."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from pyboot.bootstrap.intervals.permutation_test import coefficient_p_values
from pyboot.bootstrap.intervals.terms import PValues
from pyboot.bootstrap.schemes.base import BootCall, Replay, Scheme, drawn_in_parts
from pyboot.bootstrap.statistics.base import Context, Statistic, Values
from pyboot.bootstrap.statistics.coefficients import Coefficients
from pyboot.bootstrap.statistics.shuffled import Shuffled
from pyboot.checks import Array, show
from pyboot.data import cells
from pyboot.random import Source

# Values this close differ only by the order of their sums.
_UNCHANGED = 1e-12


@dataclass(frozen=True)
class Permutation(Scheme):
    """Shuffles one `column` against the others. With None, a function gets the order itself."""

    column: str | None

    sim = "permutation"
    title = "DATA PERMUTATION"
    options = ("strata", "cluster", "permute")
    takes_surveys = draws_under_null = has_frequencies = has_positions = True
    why_no_intervals = (
        "permutations show the statistic under no association, not its uncertainty. "
        "Use boot_pval, or the ordinary bootstrap"
    )

    @classmethod
    def from_call(cls, call: BootCall) -> Scheme:
        statistic, column = call.statistic, call.permute
        if call.units.are_samples:
            if column is not None:
                raise ValueError("permute= cannot go with a tuple, whose samples trade whole rows.")
            return PooledSamples(call.units, None)
        if column is not None and not isinstance(column, str):
            raise TypeError(f"permute must be a column's name, not {show(column)}.")
        if isinstance(statistic, Coefficients):
            shuffled = Shuffled.of(statistic.model, column)
            scheme: Permutation = ModelPermutation(call.units, column, shuffled)
        else:
            statistic.check_permute(column)
            scheme = Permutation(call.units, column)
        if not call.units.are_even:
            scheme._check_uneven_clusters(call)
        return scheme

    def _check_uneven_clusters(self, call: BootCall) -> None:
        values = self._shuffled_values(call)
        if values is None or not self.units.is_constant_in_clusters(values):
            raise ValueError(
                "Clusters of different sizes can swap only a column that is constant within each. "
                "Name one as permute=, or pass the clusters as strata= to shuffle within them."
            )

    def _shuffled_values(self, call: BootCall) -> Array | None:
        if self.column is None:
            return None
        codes = call.table.series(self.column).factorize()[0]
        return codes if call.statistic.rows is None else codes[call.statistic.rows]

    def draw(self, source: Source, R: int, keep: slice) -> Array:
        drawn = self.empty(R, keep)
        for members in self.units.by_stratum:
            order = partial(_permuted, source, members.astype(drawn.dtype))
            drawn[:, members] = drawn_in_parts(order, len(members), R, keep)
        return drawn

    def evaluate(self, statistic: Statistic, draws: Array, context: Context) -> Values:
        return statistic.on_shuffles(self.column, self.units.row_orders(draws), context)

    @property
    def detail(self) -> str:
        return f"shuffling {self.column}" if self.column else ""

    def notes_on_values(self, t0: Array, t: Array) -> list[str]:
        if len(t) == 1 or not np.allclose(t, t0, rtol=_UNCHANGED, atol=0):
            return []
        return [
            "No permutation changed the statistic. Name a column that matters to it as permute=."
        ]


@dataclass(frozen=True)
class PooledSamples(Permutation):
    """Deals the rows of several samples anew, into samples of the same sizes."""

    def test_description(self, statistic: Statistic) -> str:
        return (
            "The p-values are two-sided, and test that the samples come from one distribution.\n"
            "To test equal means alone, divide their difference by its standard error."
        )

    @property
    def detail(self) -> str:
        return "from the pooled samples"

    def notes_on_values(self, t0: Array, t: Array) -> list[str]:
        return ["No permutation changed the statistic."] * len(super().notes_on_values(t0, t))


@dataclass(frozen=True)
class ModelPermutation(Permutation):
    """For a model's coefficients. Without a `column`, the response is shuffled."""

    shuffled: Shuffled

    def test_description(self, statistic: Statistic) -> str:
        if not statistic.is_model:
            return super().test_description(statistic)
        return "The p-values are two-sided, and each allows for the other terms (Freedman-Lane)."

    def _shuffled_values(self, call: BootCall) -> Array:
        return np.asarray(cells(self.shuffled.values))

    def evaluate(self, statistic: Statistic, draws: Array, context: Context) -> Values:
        assert isinstance(statistic, Coefficients)
        orders = self.units.row_orders(draws)
        if self.shuffled.moves_only_y:
            return statistic.on_responses(statistic.model.problem.y[orders])
        return self.shuffled.fits(orders)

    def test_coefficient(self, position: int, replay: Replay) -> PValues:
        return coefficient_p_values(self.shuffled, self.units, replay, position)


def _permuted(source: Source, members: Array, count: int) -> Array:
    if len(members) == 1:
        return np.tile(members, (count, 1))
    return members[source.permutations(len(members), count)]
