"""What a scheme may ask of a statistic."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pyboot.bootstrap.units import Units
from pyboot.checks import Array
from pyboot.engine import Weights
from pyboot.random import NumpySource, Source, using


@dataclass(frozen=True)
class Context:
    """Which replicates a block holds, and where a statistic's own random draws come from."""

    units: Units
    source: Source
    first: int = 0
    noun: str = "replicate"

    def source_for(self, replicate: int) -> Source:
        return self.source.child(replicate) if isinstance(self.source, NumpySource) else self.source


@dataclass
class Values:
    """A block's values, a row for each replicate, with how its fits ended and what they noted."""

    t: Array
    status: Array | None = None
    notes: list[str] = field(default_factory=list)

    @classmethod
    def join(cls, parts: list["Values"]) -> "Values":
        ended = [part.status for part in parts if part.status is not None]
        notes = [note for part in parts for note in part.notes]
        return cls(
            np.concatenate([p.t for p in parts]), np.concatenate(ended) if ended else None, notes
        )


# Makes one data set each time it is called, so that its draws belong to that replicate.
Maker = Callable[[], Any]


class Statistic:
    """Maps blocks of replicates to numbers.

    `rows` are the positions of the rows that it uses, if it has dropped any. `names` and `t0`
    exist once `estimate` has run.
    """

    n: int
    names: tuple[str, ...]
    t0: Array
    description: str
    rows: Array | None = None
    notes: tuple[str, ...] = ()
    stype = "i"
    is_batched = True
    takes_positions = False
    has_closed_jackknife = False
    is_smooth = True
    has_drawn = False
    has_estimate = True

    def estimate(self, context: Context) -> None:
        """Compute the statistic of the original data."""

    def omit_estimate(self, example: Maker) -> None:
        """Leave `t0` NaN. `example()` is a data set such as the replicates will be."""
        self.has_estimate, self.t0 = False, np.full(len(self.t0), np.nan)

    def check_unchanged(self, units: Units) -> None:
        """Refuse to go on if the statistic is no longer the one that gave `t0`."""

    def block_size(self, count: int) -> int:
        """How many of `count` replicates to compute at a time."""
        raise NotImplementedError

    def on_weights(self, weights: Weights, context: Context) -> Values:
        raise NotImplementedError

    def on_positions(self, positions: Iterable[Array], context: Context) -> Values:
        """For a statistic that `takes_positions`."""
        raise NotImplementedError

    def check_permute(self, column: str | None) -> None:
        """Refuse a column to shuffle, or the lack of one, that would test nothing."""
        raise NotImplementedError

    def on_shuffles(self, column: str | None, orders: Array, context: Context) -> Values:
        """With one column's rows put in each of the `orders`."""
        raise NotImplementedError

    def on_datasets(self, makers: Iterable[Maker], context: Context) -> Values:
        raise NotImplementedError


def made(makers: Iterable[Maker], context: Context) -> Iterator[Any]:
    """Each replicate's data set, made from that replicate's own stream."""
    for replicate, maker in enumerate(makers, context.first):
        with using(context.source_for(replicate)):
            try:
                data = maker()
            except Exception as error:
                locate(error, f"{context.noun} {replicate}")
                raise
        yield data


def locate(error: Exception, place: str) -> None:
    """Say in a user's exception where it happened, keeping its type and traceback."""
    if len(error.args) == 1 and str(error) == error.args[0]:
        error.args = (f"{error} (in {place})",)
    if place not in str(error):
        error.add_note(f"This happened in {place}.")
