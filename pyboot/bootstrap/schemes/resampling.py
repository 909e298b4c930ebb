"""Schemes that resample independent units: ordinary, survey, balanced, antithetic and Bayesian."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from pyboot.blockwise import Resamples
from pyboot.bootstrap.intervals.limits import SampleSize
from pyboot.bootstrap.schemes import frequencies
from pyboot.bootstrap.schemes.base import ALL, DRAWS_AT_ONCE, BootCall, Scheme, drawn_in_parts
from pyboot.bootstrap.statistics.base import Context, Statistic, Values
from pyboot.bootstrap.units import Units
from pyboot.checks import Array, must_fit, show
from pyboot.engine import ByGroup, Engine, Grouping, Weights
from pyboot.random import Source

# The share of the variance that strata may cost without a warning. Strata of 20 cost just 5%.
_SMALL_SHORTFALL = 0.05 + 1e-10
# With more strata, one call of NumPy for all of them beats a call for each.
_MANY_STRATA = 32
# With more units, counting positions misses the cache, and drawing the counts is faster.
_MANY_UNITS = 2**15
# Balanced and antithetic chunks have a cost of their own, which this many replicates repay.
_SHORTEST_CHUNK = 16
# NumPy's multivariate hypergeometric draws take no more items than this.
_MOST_BALANCED = 10**9
# R's balanced draws pass through about four arrays of 64-bit integers.
_BALANCED_BYTES = 32


@dataclass(frozen=True)
class Resampling(Scheme):
    """What these schemes share: each stratum's units stand for its population."""

    options: ClassVar[tuple[str, ...]] = ("strata", "cluster")
    has_intervals = has_bca = has_influence = omits_units = True
    has_frequencies = has_positions = can_lose_coefficients = True

    def _by_frequencies(self, draws: Array) -> Resamples:
        """Resamples that are known by their frequencies, with the rows in the data's order."""
        return Resamples(self.units.weights(self.frequencies(draws), self.width), self.units.rows)

    def variance_shares(self, sizes: Array) -> Array:
        """The share of a mean's unbiased variance that it gives a stratum of each size."""
        return (sizes - 1) / sizes

    def sample_size(self, statistic: Statistic) -> SampleSize | None:
        """Satterthwaite's, for a contrast of the strata's means when they have one variance."""
        sizes = np.bincount(self.units.stratum_codes)
        if not len(sizes := sizes[sizes > 1]):
            return None
        parts, n = 1 / sizes, sizes.sum()
        left = (n - (statistic.rank if self.units.clusters is None else 1)) / (n - 1)
        degrees_of_freedom = parts.sum() ** 2 / (parts**2 / (sizes - 1)).sum()
        share = np.average(self.variance_shares(sizes), weights=parts)
        return SampleSize.if_positive(left * degrees_of_freedom, left * share)

    @property
    def notes(self) -> tuple[str, ...]:
        units = self.units
        if units.has_few_clusters:
            return (
                f"Resampling only {units.size} clusters makes intervals too short and p-values "
                "too small. For a linear model, sim='wild' with cluster= holds its level.",
            )
        if units.strata is None or units.are_samples or len(sizes := np.bincount(units.strata)) < 2:
            return ()
        shortfall = 1 - float(np.average(self.variance_shares(sizes), weights=sizes))
        if shortfall <= _SMALL_SHORTFALL:
            return ()
        return (
            f"Resampling within {len(sizes):,} small strata makes a variance about "
            f"{shortfall:.0%} too small, and a standard error {1 - (1 - shortfall) ** 0.5:.0%}. "
            "To correct that, make each row a cluster: cluster=range(len(data)).",
        )


@dataclass(frozen=True)
class Ordinary(Resampling):
    """Units drawn with replacement within their strata."""

    sim = "ordinary"
    title = "ORDINARY NONPARAMETRIC BOOTSTRAP"
    options = ("strata", "cluster", "simple", "m")
    takes_surveys = True

    @classmethod
    def from_call(cls, call: BootCall) -> Scheme:
        units = call.units
        if call.m is not None:
            return Predicting.from_call(call)
        if units.is_survey:
            return Bootknife(units)
        if call.source.follows_r:
            return Simple(units) if call.simple else Ordinary(units)
        if not (call.statistic.is_batched and units.size > _MANY_UNITS):
            return Ordinary(units)
        return Frequencies(units) if units.strata is None else StratifiedFrequencies(units)

    def as_frequencies(self, source: Source, engine: Engine) -> Scheme:
        is_large = source.follows_r and self.units.size > _MANY_UNITS
        return RFrequencies(self.units, engine) if is_large and type(self) is Ordinary else self

    def draw(self, source: Source, R: int, keep: slice) -> Array:
        return resample(self.units, source, R, keep)


def resample(units: Units, source: Source, R: int, keep: slice = ALL) -> Array:
    """Positions of units, drawn with replacement within their strata, in R's order."""
    n = units.size
    if units.strata is None:
        return source.index_matrix(n, R, n, keep) if n > 1 else np.zeros((R, 1), np.uint8)[keep]
    if not source.follows_r and len(units.by_stratum) > _MANY_STRATA:
        strata = units.stratum_groups
        ranks = source.generator.integers(units.stratum_sizes, size=(R, n))
        return strata.order[strata.starts[units.strata] + ranks[keep]]
    drawn = np.empty((n, len(range(R)[keep])), units.position_type)
    for members in units.by_stratum:
        m, members = len(members), members.astype(drawn.dtype)
        drawn[members] = members[source.index_matrix(m, R, m, keep).T] if m > 1 else members
    return drawn.T


@dataclass(frozen=True)
class Simple(Ordinary):
    """R's `simple=TRUE`, which draws one replicate at a time."""

    draws_as_it_goes = True

    def draw(self, source: Source, R: int, keep: slice) -> Array:
        if self.units.strata is None:
            return source.indices(self.width, R * self.width).reshape(R, -1)[keep]
        return np.vstack([resample(self.units, source, 1) for _ in range(R)])[keep]


@dataclass(frozen=True)
class Predicting(Ordinary):
    """R's `m`: each resample is followed by positions to predict, `m[k]` from the k-th stratum.

    As in R, a single number of them is drawn from all rows, whatever the strata.
    """

    m: tuple[int, ...]

    has_bca = has_influence = omits_units = False
    why_no_bca = "a prediction error has no estimate whose influence values could be found"
    why_only_percentile = (
        "it is built on the estimate, and with m= that only predicts the first row"
    )

    @classmethod
    def from_call(cls, call: BootCall) -> Scheme:
        units, m = call.units, call.m or ()
        if call.simple or units.clusters is not None:
            raise ValueError("m= cannot go with simple=True or cluster=.")
        if len(m) not in (1, len(units.by_stratum)):
            raise ValueError(f"m must be one number, or one for each stratum, not {show(m)}.")
        return cls(units, m)

    def draw(self, source: Source, R: int, keep: slice) -> Array:
        pools = self.units.by_stratum if len(self.m) > 1 else [np.arange(self.units.size)]
        parts = [resample(self.units, source, R, keep)]
        for rows, m in zip(pools, self.m, strict=True):
            if m:
                parts.append(rows[source.index_matrix(len(rows), R, m, keep)])
        return np.hstack(parts, dtype=self.units.position_type, casting="unsafe")

    @property
    def width(self) -> int:
        return self.units.size + sum(self.m)

    def evaluate(self, statistic: Statistic, draws: Array, context: Context) -> Values:
        rows, predicted = np.hsplit(draws, [self.units.size])
        return super().evaluate(
            statistic, rows, replace(context, predicted=predicted.astype(np.intp))
        )

    def positions(self, draws: Array) -> Array:
        return super().positions(draws[:, : self.units.size])

    def frequencies(self, draws: Array) -> Array:
        return super().frequencies(draws[:, : self.units.size])

    @property
    def detail(self) -> str:
        return f"with {sum(self.m):,} to predict"


@dataclass(frozen=True)
class Frequencies(Ordinary):
    """For many units under NumPy. The draws are the frequencies themselves."""

    def draw(self, source: Source, R: int, keep: slice) -> Array:
        return frequencies.multinomial(source.generator, self.width, R)[keep]

    def resamples(self, draws: Array) -> Resamples:
        return self._by_frequencies(draws)

    def frequencies(self, draws: Array) -> Array:
        return draws

    def positions(self, draws: Array) -> Array:
        return np.array([np.repeat(np.arange(self.width), row) for row in draws])

    @property
    def chunk(self) -> int:
        # A frequency takes one byte, and so half the room of a short position.
        return max(1, 2 * DRAWS_AT_ONCE // self.width)


@dataclass(frozen=True)
class StratifiedFrequencies(Frequencies):
    """The draws have the strata side by side. For sums, the data is put in that order instead."""

    def draw(self, source: Source, R: int, keep: slice) -> Array:
        return frequencies.stratified(source.generator, self.units.stratum_groups, R)[keep]

    @cached_property
    def _places(self) -> Grouping:
        """Each row's place among the draws."""
        places = np.empty(self.width, np.intp)
        places[self.units.stratum_groups.order] = np.arange(self.width)
        return Grouping(places)

    def resamples(self, draws: Array) -> Resamples:
        return Resamples(ByGroup(Weights(draws), self._places, self.width), self.width)

    def frequencies(self, draws: Array) -> Array:
        return draws.take(self._places.codes, axis=1)

    def positions(self, draws: Array) -> Array:
        """As with fewer rows, each is drawn from the stratum of the row whose place it takes."""
        order = self.units.stratum_groups.order
        return np.array([order.repeat(row) for row in draws]).take(self._places.codes, axis=1)


@dataclass(frozen=True)
class RFrequencies(Frequencies):
    """R's own draws of many units, as frequencies. Those take a quarter of the positions' room."""

    engine: Engine

    def draw(self, source: Source, R: int, keep: slice) -> Array:
        # The later parts of R's array are drawn under the replicates' own bar.
        with (Engine(progress=False) if keep.start else self.engine).bar(self.width) as bar:
            return frequencies.as_in_r(self.units, source, R, keep, bar.advance)

    @property
    def bytes_each(self) -> int:
        return self.width

    @property
    def as_positions(self) -> Scheme:
        return Ordinary(self.units)


@dataclass(frozen=True)
class Cases(Ordinary):
    """`censboot`'s scheme. As in R, the cases keep their order, so sorted times stay sorted."""

    title = "CASE RESAMPLING BOOTSTRAP FOR CENSORED DATA"
    estimates_first = True

    def resamples(self, draws: Array) -> Resamples:
        return self._by_frequencies(draws)

    def positions(self, draws: Array) -> Array:
        return np.sort(super().positions(draws), axis=1)


@dataclass(frozen=True)
class Bootknife(Ordinary):
    """For a survey design, of clusters within strata: Hesterberg's (2004) bootknife.

    Drawing m of a stratum's m clusters gives (m - 1) / m of the unbiased variance, which is half
    of it in the usual design of two. Drawing m after leaving one out at random gives all of it.
    """

    title = "SURVEY BOOTSTRAP"

    def __post_init__(self) -> None:
        if lonely := int((self.units.stratum_sizes == 1).sum()):
            raise ValueError(
                f"{lonely:,} of the {len(self.units.by_stratum):,} strata have only one cluster, "
                "which shows nothing of their variance. Merge each with a similar stratum, or if "
                "its cluster was certain to be sampled, use the units within that as its clusters."
            )

    def draw(self, source: Source, R: int, keep: slice) -> Array:
        return drawn_in_parts(lambda count: self._replicates(source, count), self.width, R, keep)

    def _replicates(self, source: Source, count: int) -> Array:
        drawn = self.empty(count)
        for members in self.units.by_stratum:
            m = len(members)
            left_out = source.indices(m, count)[:, None]
            picks = source.indices(m - 1, count * m).reshape(count, m)
            drawn[:, members] = members[picks + (picks >= left_out)]
        return drawn

    @property
    def degrees_of_freedom(self) -> float:
        return self.units.size - len(self.units.by_stratum)

    def sample_size(self, statistic: Statistic) -> None:
        """None: all its limits are already widened, by the `degrees_of_freedom`."""

    @property
    def detail(self) -> str:
        return f"(degrees of freedom: {self.degrees_of_freedom:,})"

    @property
    def notes(self) -> tuple[str, ...]:
        """None: the degrees of freedom allow for few clusters, and the draws for small strata."""
        return ()


@dataclass(frozen=True)
class Balanced(Resampling):
    """Over all replicates, each unit is drawn equally often."""

    sim = "balanced"
    title = "BALANCED BOOTSTRAP"

    def draw(self, source: Source, R: int, keep: slice) -> Array:
        advice = "Pass rng= to draw it block by block, or lower R."
        must_fit(f"R's balanced array for R={R:,}", _BALANCED_BYTES * R * self.width, advice)
        drawn = self.empty(R, keep)
        for members in self.units.by_stratum:
            size = len(members)
            picks = source.distinct(size * R, size * R).reshape(R, size)[keep] if size > 1 else 0
            drawn[:, members] = members[picks % size]
        return drawn

    def dependent_chunks(self, source: Source, R: int) -> Iterator[Array]:
        """Each chunk takes its share of the copies of the units that are left."""
        if R * self.width >= _MOST_BALANCED:
            raise ValueError(
                f"A balanced bootstrap is limited to 10^9 draws, and R={R:,} needs "
                f"{R * self.width:,}. At that size the ordinary bootstrap is as good."
            )
        generator, left = source.generator, np.full(self.width, R)
        for start in range(0, R, self.chunk):
            drawn = self.empty(min(self.chunk, R - start))
            for members in self.units.by_stratum:
                size = len(members) * len(drawn)
                taken = generator.multivariate_hypergeometric(left[members], size)
                left[members] -= taken
                copies = generator.permutation(members.repeat(taken))
                drawn[:, members] = copies.reshape(len(drawn), -1)
            yield drawn

    @property
    def chunk(self) -> int:
        return max(_SHORTEST_CHUNK, DRAWS_AT_ONCE // self.width)


@dataclass(frozen=True)
class Antithetic(Resampling):
    """Each resample has a mirror, in which the ranks of the units' `influence` are reversed."""

    influence: Array

    sim = "antithetic"
    title = "ANTITHETIC BOOTSTRAP"
    options = ("strata", "cluster", "L")
    # A resample and its mirror lie about equally far out.
    replicates_per_draw = 2

    @classmethod
    def from_call(cls, call: BootCall) -> Scheme:
        return cls(call.units, np.asarray(call.L))

    @property
    def known_influence(self) -> Array:
        return self.influence

    @property
    def chunk(self) -> int:
        return max(_SHORTEST_CHUNK, super().chunk // 2 * 2)

    def draw(self, source: Source, R: int, keep: slice) -> Array:
        return (self._in_halves if source.follows_r else self._in_pairs)(source, R)[keep]

    def _in_pairs(self, source: Source, R: int) -> Array:
        """Each resample followed by its mirror. Ties in influence are ranked at random."""
        drawn = resample(self.units, source, R // 2)
        order = np.lexsort([source.uniforms(self.width), self.influence, self.units.stratum_codes])
        starts, sizes = self.units.stratum_groups.starts, self.units.stratum_groups.sizes
        opposite = np.empty(self.width, dtype=np.intp)
        opposite[order] = order[np.repeat(2 * starts + sizes - 1, sizes) - np.arange(self.width)]
        return np.stack([drawn, opposite[drawn]], axis=1).reshape(R, -1)

    def _in_halves(self, source: Source, R: int) -> Array:
        """R's order: half the resamples, their mirrors, and one more if `R` is odd."""
        advice = "Pass rng=, or lower R."
        must_fit(f"R's antithetic array for R={R:,}", 3 * R * self.bytes_each, advice)
        drawn, half = self.empty(R), R // 2
        for members in self.units.by_stratum:
            m = len(members)
            picks = source.indices(m, half * m).reshape(m, half).T
            opposite = _opposites(self.influence[members], source)
            odd = source.indices(m, R % 2 * m).reshape(-1, m)
            drawn[:half, members] = members[picks]
            drawn[half : 2 * half, members] = members[opposite][picks]
            drawn[2 * half :, members] = members[odd]
        return drawn


def _opposites(influence: Array, source: Source) -> Array:
    """For each unit, the one of the reverse rank. Ties are broken by R's draws."""
    order = np.argsort(influence, kind="stable")
    _, starts, sizes = np.unique(influence[order], return_index=True, return_counts=True)
    for start, size in zip(starts[sizes > 1], sizes[sizes > 1], strict=True):
        tied = order[start : start + size].copy()
        order[start + source.distinct(size, size)] = tied
    opposite = np.empty_like(order)
    opposite[order] = order[::-1]
    return opposite


@dataclass(frozen=True)
class Bayesian(Resampling):
    """Rubin's (1981) Dirichlet weights, under which no unit is ever absent."""

    sim = "bayesian"
    title, name = "BAYESIAN BOOTSTRAP", "Bayesian bootstrap"
    has_bca = omits_units = has_positions = False
    why_no_bca = "its corrections are made for multinomial weights, not Dirichlet ones"

    @classmethod
    def from_call(cls, call: BootCall) -> Scheme:
        if call.statistic.takes_positions:
            raise ValueError(
                "sim='bayesian' draws weights, not rows. Write a function of the data and "
                "weights, and pass stype='w'."
            )
        return cls(call.units)

    def resamples(self, draws: Array) -> Resamples:
        return self._by_frequencies(draws)

    def draw(self, source: Source, R: int, keep: slice) -> Array:
        n = self.width
        return drawn_in_parts(
            lambda count: -np.log1p(-source.uniforms(count * n)).reshape(-1, n), n, R, keep
        )

    def frequencies(self, draws: Array) -> Array:
        """The weights, scaled to add up to each stratum's number of units."""
        if self.units.strata is None:
            return draws / draws.mean(axis=1, keepdims=True)
        strata = self.units.stratum_groups
        return draws / (strata.sums(draws) / strata.sizes).take(strata.codes, axis=1)

    def variance_shares(self, sizes: Array) -> Array:
        return (sizes - 1) / (sizes + 1)

    @property
    def bytes_each(self) -> int:
        return 8 * self.width
