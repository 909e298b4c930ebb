"""What a scheme is: a way to draw replicates, and a declaration of what they are valid for."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from pyboot.blockwise import Drawn, Resamples
from pyboot.bootstrap.intervals.limits import SampleSize
from pyboot.bootstrap.intervals.terms import PValues, SchemeTest
from pyboot.bootstrap.statistics.base import Context, Definition, Statistic, Values
from pyboot.bootstrap.units import Units
from pyboot.checks import Array
from pyboot.data import Table
from pyboot.engine import Engine, Weights, count
from pyboot.random import Source

# This many draws at a time stay in the processor's cache, and repay the start of a substream.
DRAWS_AT_ONCE = 2**19
# With few units, a longer chunk would mostly hold replicates that nobody asked for.
_LONGEST_CHUNK = 1024

ALL = slice(None)

# Gives a run's draws again, a block at a time.
Replay = Callable[[], Iterator[Array]]


@dataclass(frozen=True)
class BootCall:
    """What a call of `boot` offers the scheme that it names. Options not given are None."""

    table: Table
    statistic: Definition
    units: Units
    source: Source
    permute: Any
    L: Array | None
    ran_gen: Any
    mle: Any
    simple: bool
    m: tuple[int, ...] | None = None


@dataclass(frozen=True)
class Scheme:
    """Draws an array with a row for each replicate, and computes a statistic from it.

    A subclass needs `sim`, `title` and `draw`. By default the draws are positions of `units`, and
    every capability is off: the scheme turns on those that theory supports.
    """

    units: Units

    # Its name as the argument `sim`, and the heading of its printout.
    sim: ClassVar[str]
    title: ClassVar[str]

    # Which of boot's strata, cluster, permute, L, ran_gen, mle, simple and m it takes.
    options: ClassVar[tuple[str, ...]] = ()
    # Whether it is right for strata and cluster together.
    takes_surveys: ClassVar[bool] = False

    # Whether the replicates' spread is the estimate's uncertainty, which `boot_ci` needs.
    has_intervals: ClassVar[bool] = False
    why_no_intervals: ClassVar[str] = "the scheme does not support intervals"
    # Whether BCa is valid, or at least when the user supplies the influence values.
    has_bca: ClassVar[bool] = False
    has_bca_given_L: ClassVar[bool] = False
    why_no_bca: ClassVar[str] = "the scheme does not support BCa"
    # If the estimate is not what the replicates vary about, why only "perc" can be had.
    why_only_percentile: ClassVar[str] = ""
    # Whether it weights independent units, so that `empinf` applies.
    has_influence: ClassVar[bool] = False
    # Whether the resamples that lack a unit are a bootstrap without it: `jack_after_boot`.
    omits_units: ClassVar[bool] = False
    # Whether a resample can lose a coefficient, by lacking the few units that determine it.
    can_lose_coefficients: ClassVar[bool] = False
    # Whether it trusts a model's variances, so that the residuals must be checked against them.
    assumes_model: ClassVar[bool] = False
    # Whether it draws under a null hypothesis, and so prints p-values and not standard errors.
    draws_under_null: ClassVar[bool] = False
    # The `type=` of the interval that inverts its own test of coefficients, if it has one.
    own_interval: ClassVar[str] = ""

    # What `boot_array` can show, and whether its default is the positions.
    has_frequencies: ClassVar[bool] = False
    has_positions: ClassVar[bool] = False
    shows_positions: ClassVar[bool] = False

    # Whether R computes the statistic of the original data before it draws.
    estimates_first: ClassVar[bool] = False
    # Whether R draws each replicate just before its statistic, and not all of them beforehand.
    draws_as_it_goes: ClassVar[bool] = False
    # How many replicates are worth one independent replicate, for the Monte Carlo error.
    replicates_per_draw: ClassVar[int] = 1

    @classmethod
    def from_call(cls, call: BootCall) -> "Scheme":
        """The scheme for a call of `boot`, which has only the `options` that it takes."""
        return cls(call.units)

    # Drawing

    def draw(self, source: Source, R: int, keep: slice) -> Array:
        """Make the draws of `R` replicates, and return those of the replicates in `keep`."""
        raise NotImplementedError

    def dependent_chunks(self, source: Source, R: int) -> Iterator[Array] | None:
        """Under NumPy, all the draws in order, if chunks cannot be drawn independently."""
        return None

    def as_frequencies(self, source: Source, engine: Engine) -> "Scheme":
        """The same resamples, drawn as frequencies if that is faster than as positions."""
        return self

    @property
    def as_positions(self) -> "Scheme":
        """Undoes `as_frequencies`, so that a replay gives the order of the draws."""
        return self

    @property
    def width(self) -> int:
        """The number of draws in a replicate."""
        return self.units.size

    @property
    def bytes_each(self) -> int:
        """The memory that one replicate's draws take."""
        return self.width * self.units.position_type.itemsize

    @property
    def chunk(self) -> int:
        """How many replicates share one of NumPy's substreams."""
        return min(max(1, DRAWS_AT_ONCE // max(self.width, self.bytes_each // 2)), _LONGEST_CHUNK)

    def empty(self, R: int, keep: slice = ALL) -> Array:
        """An array for the positions of the replicates in `keep`."""
        return np.empty((len(range(R)[keep]), self.width), self.units.position_type)

    # Computing

    def evaluate(self, statistic: Statistic, draws: Array, context: Context) -> Values:
        return statistic.on_resamples(self.resamples(draws), context)

    def resamples(self, draws: Array) -> Resamples:
        """The rows that a block of draws stands for."""
        if self.units.clusters is None:
            return Drawn(draws, self.units.rows)
        return _DrawnClusters(draws, self.units)

    def positions(self, draws: Array) -> Array:
        return draws.astype(np.intp, order="C", copy=False)

    def frequencies(self, draws: Array) -> Array:
        return count(draws, self.units.size)

    def block_size(self, statistic: Statistic, R: int) -> int:
        """How many of `R` replicates to compute at a time."""
        return statistic.block_size(R)

    @property
    def runs_callers_code(self) -> bool:
        """Whether `evaluate` calls a function of the user's, such as `ran_gen`."""
        return False

    # Inference

    @property
    def known_influence(self) -> Array | None:
        """The first term's influence values, if the scheme was built on them."""
        return None

    @property
    def degrees_of_freedom(self) -> float:
        """Those of the replicates' variance, where limits must allow for them."""
        return math.inf

    def sample_size(self, statistic: Statistic) -> SampleSize | None:
        """What the replicates' variance rests on, if known. A small sample gets wider limits."""
        return None

    @property
    def caution(self) -> str:
        """Why the replicates do not vary as the estimate does, if so."""
        return ""

    def own_test(self, replay: Replay) -> SchemeTest:
        """For a scheme with an `own_interval`, the test that the interval inverts."""
        raise NotImplementedError

    def test_coefficient(self, position: int, replay: Replay) -> PValues:
        """For a scheme that `draws_under_null`. Any other term's replicates are just counted."""
        raise NotImplementedError

    # Printing

    @property
    def name(self) -> str:
        """The title, as it reads within a line."""
        return self.title.lower()

    def test_description(self, statistic: Statistic) -> str:
        """For a scheme that `draws_under_null`, what its p-values test."""
        return "The p-values are two-sided."

    @property
    def detail(self) -> str:
        """What follows the number of replicates and units, such as "in blocks of 20"."""
        return ""

    @property
    def notes(self) -> tuple[str, ...]:
        """What the user must know about this scheme on these units."""
        return ()

    def notes_on_values(self, t0: Array, t: Array) -> list[str]:
        """What the user must know about how the replicates came out."""
        return []


class _DrawnClusters(Drawn):
    """Resamples of whole clusters. Their rows are listed only for a statistic that needs them."""

    def __init__(self, draws: Array, units: Units) -> None:
        self._draws, self._units, self.n = draws, units, units.rows

    def __len__(self) -> int:
        return len(self._draws)

    @property
    def length(self) -> None:
        return None

    def one(self, replicate: int) -> Array:
        return self._units.rows_of(self._draws[replicate]).astype(np.intp)

    def take(self, replicates: Array) -> "_DrawnClusters":
        return _DrawnClusters(self._draws[replicates], self._units)

    @cached_property
    def drawn(self) -> list[Array]:  # type: ignore[override]
        return [self._units.rows_of(clusters) for clusters in self._draws]

    @cached_property
    def weights(self) -> Weights:  # type: ignore[override]
        return self._units.weights(count(self._draws, self._units.size))


def drawn_in_parts(draw: Callable[[int], Array], width: int, R: int, keep: slice) -> Array:
    """Rows `keep` of an array that `draw(count)` makes `count` whole rows at a time."""
    start, stop, _ = keep.indices(R)
    step = max(1, DRAWS_AT_ONCE // width)
    kept = None
    for first in range(0, R, step):
        part = draw(min(step, R - first))
        if len(part) == R:
            return part[keep]
        kept = np.empty((stop - start, width), part.dtype) if kept is None else kept
        wanted = part[max(start - first, 0) : max(stop - first, 0)]
        kept[max(first - start, 0) :][: len(wanted)] = wanted
    return np.asarray(kept)
