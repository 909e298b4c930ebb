"""Schemes for time series: blocks of fixed or geometric length, and simulation from a model."""

import math
import numbers
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from pyboot.bootstrap.intervals.limits import SampleSize
from pyboot.bootstrap.schemes.base import Scheme
from pyboot.bootstrap.schemes.simulation import Generated
from pyboot.bootstrap.statistics.base import Context, Statistic, Values
from pyboot.bootstrap.statistics.calling import has_default_labels, rows_at
from pyboot.bootstrap.units import Units
from pyboot.checks import Array, must_fit, one_of, show, whole
from pyboot.random import Source

_DEPENDENT = "its acceleration assumes independent rows"
# This many rows at a time stay in the processor's cache while blocks are joined.
_ROWS_AT_ONCE = 2**17
# Under NumPy, this many blocks beyond the expected number nearly always complete a series.
_SPARE_BLOCKS = 8
# Geometric blocks' lengths pass through about four arrays of 64-bit integers.
_BYTES_PER_BLOCK = 32


def series_scheme(
    sim: str, series: Any, size: int, length: Any, endcorr: bool, ran_gen: Any, ran_args: Any
) -> Scheme:
    """The scheme that `tsboot`'s arguments ask for, which makes series of `size` rows."""
    one_of("sim", sim, ["model", "fixed", "geom"])
    if ran_gen is None and ran_args is not None:
        raise ValueError("ran_args= is what ran_gen gets, so it needs ran_gen=.")
    units = Units(len(series))
    if sim != "model":
        kind = FixedBlocks if sim == "fixed" else GeometricBlocks
        length = _block_length(length, sim, endcorr, len(series))
        return kind(units, length, size, endcorr, series, ran_gen, ran_args)
    if not callable(ran_gen) or length is not None:
        raise ValueError(
            "sim='model' needs a function ran_gen= and takes no l=. For blocks, pass "
            "sim='fixed' or 'geom'."
        )
    return ModelBased(units, series, ran_gen, (size, ran_args))


def _block_length(given: Any, sim: str, endcorr: bool, n: int) -> float:
    if not isinstance(given, numbers.Real) or not 1 <= float(given) <= n:
        raise ValueError(f"l must be a block length from 1 to {n:,} or 'auto', not {show(given)}.")
    if sim == "geom" and not endcorr:
        raise ValueError("endcorr=False cannot go with sim='geom', whose blocks must wrap around.")
    return whole("l", given) if sim == "fixed" else float(given)


def calendar_of(index: pd.Index, size: int) -> pd.Index:
    """The labels of a replicate of `size` rows: the series' `index`, carried on if need be."""
    if size <= len(index):
        return index[:size]
    if isinstance(index, pd.PeriodIndex) and len(steps := np.unique(np.diff(index.asi8))) == 1:
        return pd.PeriodIndex(
            index[0] + steps[0] // index.freq.n * np.arange(size), name=index.name
        )
    if isinstance(index, pd.DatetimeIndex) and (step := index.freq or index.inferred_freq):
        return pd.date_range(index[0], periods=size, freq=step, name=index.name, unit=index.unit)
    if index.dtype.kind in "iufm" and len(steps := np.unique(np.diff(index))) == 1:
        return pd.Index(index[0] + steps[0] * np.arange(size), name=index.name)
    raise ValueError(
        f"n_sim={size:,} runs past the series' {len(index):,} labels, which have no regular "
        "step to go on by. Give it a regular index, or pass .reset_index(drop=True)."
    )


@dataclass(frozen=True)
class ModelBased(Generated):
    """Each series is simulated by the user's `ran_gen`."""

    sim = "model"
    title = "MODEL BASED BOOTSTRAP FOR TIME SERIES"
    why_no_bca = _DEPENDENT


@dataclass(frozen=True)
class Blocks(Scheme):
    """Series of `size` rows. With `wraps`, a block that runs off the end goes on at the start.

    `ran_gen`, if given, makes each replicate's data from its resampled rows of `data`.
    """

    length: float
    size: int
    wraps: bool
    data: Any
    ran_gen: Any
    ran_args: Any

    has_intervals = has_frequencies = has_positions = shows_positions = estimates_first = True
    why_no_bca = _DEPENDENT

    def evaluate(self, statistic: Statistic, draws: Array, context: Context) -> Values:
        if self.ran_gen is None:
            return super().evaluate(statistic, draws, context)
        return statistic.on_datasets([partial(self._generated, rows) for rows in draws], context)

    def _generated(self, rows: Array) -> Any:
        return self.ran_gen(rows_at(self.data, rows, self._calendar), self.size, self.ran_args)

    @cached_property
    def _calendar(self) -> pd.Index | None:
        return None if has_default_labels(self.data) else calendar_of(self.data.index, self.size)

    @property
    def runs_callers_code(self) -> bool:
        return self.ran_gen is not None

    @property
    def width(self) -> int:
        return self.size

    @property
    def caution(self) -> str:
        if self.size == self.units.rows or self.runs_callers_code:
            return ""
        return (
            f"The replicates have n_sim={self.size:,} rows, so their spread is not that of an "
            f"estimate from {self.units.rows:,}. For intervals and tests, leave n_sim out."
        )

    def joined(self, starts: Array, lengths: Array) -> Array:
        """The rows of each replicate's blocks, whose lengths add up to the series' size."""
        drawn, step = self.empty(len(starts)), _ROWS_AT_ONCE // self.size + 1
        for first in range(0, len(starts), step):
            part = slice(first, first + step)
            shifts = starts[part] - (lengths[part].cumsum(axis=1) - lengths[part])
            rows = np.repeat(shifts.ravel(), lengths[part].ravel()).reshape(-1, self.size)
            rows += np.arange(self.size)
            drawn[part] = self._wrapped_rows.take(rows)
        return drawn

    @cached_property
    def _wrapped_rows(self) -> Array:
        """The row at each position, counting on from the start after the last row."""
        return np.arange(self.units.rows + self.size) % self.units.rows


@dataclass(frozen=True)
class FixedBlocks(Blocks):
    """The moving-block bootstrap (Künsch 1989). The last block is cut short."""

    sim = "fixed"
    title = "BLOCK BOOTSTRAP FOR TIME SERIES"

    def draw(self, source: Source, R: int, keep: slice) -> Array:
        length, n = int(self.length), self.units.rows
        lengths = np.diff(np.arange(0, self.size, length), append=self.size)
        starts = source.index_matrix(n if self.wraps else n - length + 1, R, len(lengths), keep)
        return self.joined(starts, np.broadcast_to(lengths, starts.shape))

    def sample_size(self, statistic: Statistic) -> SampleSize | None:
        """Overlapping blocks have half as many degrees of freedom again as disjoint ones."""
        blocks = self.units.rows / self.length
        return SampleSize.if_positive(1.5 * (blocks - 1), 1 - 1 / blocks)

    @property
    def detail(self) -> str:
        return f"in blocks of {self.length:g}"


@dataclass(frozen=True)
class GeometricBlocks(Blocks):
    """The stationary bootstrap (Politis and Romano 1994)."""

    sim = "geom"
    title = "STATIONARY BOOTSTRAP FOR TIME SERIES"

    def draw(self, source: Source, R: int, keep: slice) -> Array:
        needed = _BYTES_PER_BLOCK * R * (int(self.size / self.length) + 1)
        must_fit(f"R's block lengths for R={R:,}", needed, "Pass rng=, or lower R.")
        rounds, totals = [], np.zeros(R, dtype=np.int64)
        while (short := self.size - totals.min()) > 0:
            # R's stream must stop at the very round that completes every series.
            count = 1 if source.follows_r else int(short / self.length) + _SPARE_BLOCKS
            rounds.append(1 + source.geometrics(1 / self.length, count * R).reshape(count, R))
            totals += rounds[-1].sum(axis=0)
        ends = np.minimum(np.vstack(rounds).T[keep].cumsum(axis=1), self.size)
        starts = source.index_matrix(self.units.rows, R, ends.shape[1], keep)
        return self.joined(starts, np.diff(ends, axis=1, prepend=0))

    def sample_size(self, statistic: Statistic) -> SampleSize | None:
        blocks = self.units.rows / self.length
        share = 1 - 2 * (1 - (1 - math.exp(-blocks)) / blocks) / blocks
        return SampleSize.if_positive(blocks - 1, share)

    @property
    def detail(self) -> str:
        return f"in blocks of {self.length:g} on average"
