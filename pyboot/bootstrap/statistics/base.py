"""What the schemes and the runner may ask of a statistic, whatever its form."""

import copy
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from pyboot.blockwise import Resamples
from pyboot.bootstrap.units import Units
from pyboot.checks import Array
from pyboot.random import Source, using

T = TypeVar("T")
# Makes one data set each time it is called, so that its draws belong to that replicate.
Maker = Callable[[], Any]
# The attribute of an error that has its block's first replicate, and the values up to the error.
UNFINISHED = "_unfinished_block"
# A note quotes this many characters of an error's message.
_LONGEST_MESSAGE = 200


@dataclass(frozen=True)
class Context:
    """Which replicates a block holds, and where a statistic's own random draws come from.

    An error message calls the block's first replicate "`noun` `first`". With `skips_errors`, a
    replicate that raises one is NaN. `predicted` has each replicate's positions for `boot`'s `m`.
    """

    units: Units
    source: Source
    first: int = 0
    noun: str = "replicate"
    skips_errors: bool = False
    predicted: Array | None = None

    def source_for(self, replicate: int) -> Source:
        return self.source.substream(replicate)


@dataclass(frozen=True)
class Values:
    """A block's values, with a row of `t` for each replicate.

    `status` says how each replicate's fit ended, and `notes` are those of the fits that a function
    made. `computed` tells the user how the statistic ran, where there was a choice, and
    `cautions` are what else the user must be told of it. `errors` describes each that was skipped.
    """

    t: Array
    status: Array | None = None
    notes: list[str] = field(default_factory=list)
    computed: str = ""
    cautions: tuple[str, ...] = ()
    errors: list[str] = field(default_factory=list)

    @classmethod
    def join(cls, parts: list["Values"]) -> "Values":
        are_fits = any(part.status is not None for part in parts)
        return cls(
            np.concatenate([part.t for part in parts]),
            np.concatenate([part._statuses for part in parts]) if are_fits else None,
            [note for part in parts for note in part.notes],
            "; ".join(dict.fromkeys(part.computed for part in parts if part.computed)),
            tuple(dict.fromkeys(caution for part in parts for caution in part.cautions)),
            [error for part in parts for error in part.errors],
        )

    @property
    def _statuses(self) -> Array:
        """A replicate that raised an error has no fit whose ending could be reported."""
        return np.zeros(len(self.t), np.int8) if self.status is None else self.status


class Definition:
    """A statistic that has not yet been computed on the data: enough to choose a scheme and draw.

    R draws its resamples first and computes the estimate afterwards. A function that makes random
    draws of its own gets R's digits only in that order, so `estimate` is a step of its own.
    """

    # The number of rows that it uses, and their positions if it has dropped any.
    n: int
    rows: Array | None = None
    # What a function's second argument is, as in `boot`.
    stype = "i"
    # Whether NumPy computes a whole block at once, with none of the user's code.
    is_batched = True
    # Whether it needs actual rows, so that fractional weights will not do.
    takes_positions = False

    def estimate(self, context: Context) -> "Statistic":
        """The statistic, with its value on the original data."""
        raise NotImplementedError

    def without_estimate(self, example: Maker) -> "Definition":
        """A copy whose `t0` will be NaN. `example()` is a data set like the replicates'."""
        raise NotImplementedError

    def check_permute(self, column: str | None) -> None:
        """Refuse a column to shuffle, or the lack of one, that would test nothing."""
        raise NotImplementedError


class Statistic(Definition):
    """Maps blocks of replicates to numbers. `t0` has its values on the data, one for each name."""

    names: tuple[str, ...]
    t0: Array
    description: str
    notes: tuple[str, ...] = ()
    # False if the user asked for none, so that a `t0` of NaN is no failure.
    has_estimate = True
    # Whether the values are a model's coefficients. They have `variances`, and may be infinite.
    is_model = False
    # The degrees of freedom that its estimate uses up: for a model, the rank of the design.
    rank = 1
    # Whether leaving out each row in turn costs about one evaluation.
    has_closed_jackknife = False
    # Whether it reads the weights only through sums of fixed columns. Changing one unit's weight
    # then costs a few operations, and no pass over the rows.
    is_of_sums = False
    # Whether it has derivatives in the weights.
    is_smooth = True
    # Whether it has drawn from R's stream, so that its replicates must run in order.
    has_drawn = False
    # Whether it heeds `Context.skips_errors` itself. If not, the run gives it single replicates.
    can_skip_errors = False

    def estimate(self, context: Context) -> "Statistic":
        return self

    def without_estimate(self, example: Maker) -> "Statistic":
        other = copy.copy(self)
        other.has_estimate, other.t0 = False, np.full(len(self.t0), np.nan)
        return other

    def check_unchanged(self, units: Units) -> None:
        """Refuse to go on if the statistic is no longer the one that gave `t0`."""

    def variances(self) -> "Statistic":
        """For a model's coefficients, the statistic whose values are their variances."""
        raise NotImplementedError

    def by_blocks(self) -> "Statistic | None":
        """A batched statistic with the same values, to try first. It may raise `NeedsPlainLoop`."""
        return None

    def block_size(self, count: int) -> int:
        """How many of `count` replicates to compute at a time."""
        raise NotImplementedError

    def on_resamples(self, resamples: Resamples, context: Context) -> Values:
        """The values on resampled or reweighted rows."""
        raise NotImplementedError

    def on_shuffles(self, column: str | None, orders: Array, context: Context) -> Values:
        """The values with one column's rows put in each of the `orders`."""
        raise NotImplementedError

    def on_datasets(self, makers: Iterable[Maker], context: Context) -> Values:
        """The values on simulated data sets."""
        raise NotImplementedError


class NeedsPlainLoop(Exception):
    """A statistic cannot run by blocks. The arguments are the cause, then notes for the user."""


def fastest(statistic: Statistic, compute: Callable[[Statistic], T]) -> tuple[T, tuple[str, ...]]:
    """Compute by the statistic's faster form, or else by itself, and then also say why."""
    try:
        return compute(statistic.by_blocks() or statistic), ()
    except NeedsPlainLoop as cause:
        why = cause.args
    return compute(statistic), why


def datasets_of(makers: Iterable[Maker], context: Context) -> Iterator[Any]:
    """Each replicate's data set, made from that replicate's own stream."""
    for replicate, maker in enumerate(makers, context.first):
        with using(context.source_for(replicate)):
            try:
                data = maker()
            except Exception as error:
                locate(error, f"{context.noun} {replicate}")
                raise
        yield data


def described(error: Exception) -> str:
    """An error's type and the first line of its message."""
    line = str(error).strip().partition("\n")[0][:_LONGEST_MESSAGE]
    return f"{type(error).__name__}: {line}" if line else type(error).__name__


def locate(error: Exception, place: str) -> None:
    """Say in a user's exception where it happened, keeping its type and traceback."""
    if len(error.args) == 1 and str(error) == error.args[0]:
        error.args = (f"{error} (in {place})",)
    if place not in str(error):
        error.add_note(f"This happened in {place}.")
