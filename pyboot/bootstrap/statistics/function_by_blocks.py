"""A user's function, run once for each block on stand-ins. It gives the plain loop's values."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pyboot.blockwise import (
    BlockArguments,
    BoundedLeaveOut,
    ByBlocks,
    Drawn,
    Frame,
    LabelHistory,
    Misaligned,
    Mismatch,
    Numbers,
    Resamples,
    Rows,
    Selection,
    Traced,
    Unknown,
    block_size_for,
    renumbered,
    unlabelled,
)
from pyboot.bootstrap.statistics.base import Context, NeedsPlainLoop, Statistic, Values, described
from pyboot.bootstrap.statistics.calling import Arguments, has_default_labels, scratch
from pyboot.checks import Array
from pyboot.engine import LeaveOut

_MISALIGNED = (
    "The statistic pairs resampled rows with rows that were not resampled, and pandas matches "
    "them by label, which undoes the resampling. Resample both, or use .to_numpy() to pair them "
    "by position."
)


class FunctionByBlocks(Statistic):
    """The fast form of `plain`, whose `function` runs within the context that `running()` makes.

    For frequencies or weights, `scaled` turns a block's counts into what the function gets.
    """

    def __init__(
        self,
        plain: Statistic,
        function: Callable[..., Any],
        arguments: Arguments,
        row: Callable[[Any], Any],
        running: Callable[[], AbstractContextManager[Any]],
        scaled: Callable[..., Array],
    ) -> None:
        if arguments.clusters is not None or arguments.refusal:
            raise NeedsPlainLoop("its use of the clusters' names")
        self.n, self.t0, self.names = plain.n, plain.t0, plain.names
        self.arguments, self.running, self.scaled = arguments, running, scaled
        # A function that needs more than the closed forms cuts the jackknife's large blocks up.
        self.takes_positions = self.has_closed_jackknife = plain.takes_positions
        self.engine = ByBlocks(function, row, len(plain.t0))

    def block_size(self, count: int) -> int:
        """Each block costs a plain call, so they are of even size, with no small one at the end."""
        return -(-count // max(1, round(count / block_size_for(self.n))))

    def on_resamples(self, resamples: Resamples, context: Context) -> Values:
        if self.takes_positions:
            if not isinstance(resamples, Drawn) and isinstance(left := resamples.weights, LeaveOut):
                resamples = Resamples(BoundedLeaveOut(left.rows, left.n), resamples.n)
            return self._values(Positions(self.arguments, resamples), context)
        scaled = partial(self.scaled, units=context.units)
        return self._values(_Weighted(self.arguments.data, resamples, scaled), context)

    def on_shuffles(self, column: str | None, orders: Array, context: Context) -> Values:
        if column is None:
            return self.on_resamples(Drawn(orders, self.n), context)
        return self._values(_Shuffles(self.arguments, column, orders), context)

    def _values(self, block: BlockArguments, context: Context) -> Values:
        errors: list[Exception] | None = [] if context.skips_errors else None
        try:
            with self.running():
                t, notes = self.engine(block, not context.first, errors)
        except Misaligned as unknown:
            raise NeedsPlainLoop(str(unknown), _MISALIGNED) from unknown
        except Mismatch as unknown:
            raise NeedsPlainLoop(f"a mismatch in {unknown}") from unknown
        except Unknown as unknown:
            raise NeedsPlainLoop(str(unknown)) from unknown
        return Values(
            t, notes=notes, computed="by blocks", errors=list(map(described, errors or ()))
        )


@dataclass(frozen=True)
class Positions:
    arguments: Arguments
    resamples: Resamples

    def __len__(self) -> int:
        return len(self.resamples)

    def real(self, replicate: int) -> tuple[Any, ...]:
        return self.arguments.of_positions(self.resamples.one(replicate))

    def traced(self, replicates: Array) -> tuple[Any, ...]:
        is_all, data = len(replicates) == len(self), self.arguments.data
        selection = Selection(self.resamples if is_all else self.resamples.take(replicates))
        *first, last = self.real(replicates[0])
        if first:
            return *first, Traced(last, Rows(selection, np.arange(len(data))))
        return (Traced(last, Rows(selection, unlabelled(data)), self._labels(selection)),)

    def _labels(self, selection: Selection) -> LabelHistory | None:
        data = self.arguments.data
        if isinstance(data, np.ndarray):
            return None
        if has_default_labels(data) or self.arguments.calendar is not None:
            return renumbered(selection)
        return LabelHistory("drawn", data.index, selection)


@dataclass(frozen=True)
class _Weighted:
    data: Any
    resamples: Resamples
    scaled: Callable[[Array], Array]

    def __len__(self) -> int:
        return len(self.resamples)

    def real(self, replicate: int) -> tuple[Any, ...]:
        return scratch(self.data), self._cells(np.array([replicate]))[0]

    def traced(self, replicates: Array) -> tuple[Any, ...]:
        cells = self._cells(replicates)
        return scratch(self.data), Traced(cells[0].copy(), Numbers(cells))

    def _cells(self, replicates: Array) -> Array:
        return self.scaled(self.resamples.weights.take(replicates).array.astype(float))


@dataclass(frozen=True)
class _Shuffles:
    arguments: Arguments
    column: str
    orders: Array

    def __len__(self) -> int:
        return len(self.orders)

    def real(self, replicate: int) -> tuple[pd.DataFrame]:
        return (self.arguments.shuffled(self.column, self.orders[replicate]),)

    def traced(self, replicates: Array) -> tuple[Any, ...]:
        data = unlabelled(self.arguments.data)
        rows = Rows(Selection.in_place(len(replicates), len(data)), data)
        moved = Rows(Selection(Drawn(self.orders[replicates], len(data))), data[self.column])
        return (Traced(*self.real(replicates[0]), Frame(rows, {self.column: lambda: moved})),)
