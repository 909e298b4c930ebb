"""Functions of more arguments: of several samples, or of the positions to predict as well.

The plain loop sees each as a function of the usual arguments. By blocks, the user's own function
gets a stand-in for every argument.
"""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from pyboot.blockwise import BlockArguments, Drawn, Resamples, Rows, Selection, Traced
from pyboot.bootstrap.statistics.base import Context, Statistic, Values
from pyboot.bootstrap.statistics.calling import Arguments, bound_to, rows_at, second_parameter
from pyboot.bootstrap.statistics.function import Function
from pyboot.bootstrap.statistics.function_by_blocks import FunctionByBlocks, Positions
from pyboot.bootstrap.statistics.outputs import Path, labelled_parts
from pyboot.bootstrap.statistics.trials import relabelled_parts
from pyboot.checks import Array
from pyboot.data import Samples, Table
from pyboot.engine import Weights

# Several samples


@dataclass(frozen=True)
class _OnSamples:
    """`function`, of the samples that some of the numbered rows make.

    A row goes back to its own sample, unless they are pooled: then its place decides.
    `labels` replace the rows' own.
    """

    function: Callable[..., Any]
    samples: Samples
    labels: pd.Index | None = None

    def __call__(self, rows: Array) -> Any:
        take = partial(rows_at, calendar=self.labels)
        return self.function(*map(take, self.origins, self._split(rows)))

    @cached_property
    def origins(self) -> list[Any]:
        """For each argument, the data from which its rows are taken."""
        samples = self.samples
        return [samples.stacked()] * len(samples.parts) if samples.is_pooled else samples.parts

    def _split(self, rows: Array) -> list[Array]:
        if self.samples.is_pooled:
            return [rows[span] for span in self.samples.spans]
        codes = self.samples.codes[rows]
        return [rows[codes == k] - span.start for k, span in enumerate(self.samples.spans)]

    def resamples_in(self, span: slice, whole: Resamples) -> Resamples:
        """One argument's share of a block. Draws keep each sample's rows in its own places."""
        size = span.stop - span.start
        if not isinstance(whole, Drawn):
            return Resamples(Weights(whole.weights.array[:, span]), size)
        if self.samples.is_pooled:
            return Drawn(whole.positions[:, span], whole.n)
        return Drawn(whole.positions[:, span] - span.start, size)


@dataclass(frozen=True)
class _SideBySide:
    """The arguments of several blocks of the same replicates, one after another."""

    blocks: list[BlockArguments]

    def __len__(self) -> int:
        return len(self.blocks[0])

    def real(self, replicate: int) -> tuple[Any, ...]:
        return tuple(each for block in self.blocks for each in block.real(replicate))

    def traced(self, replicates: Array) -> tuple[Any, ...]:
        return tuple(each for block in self.blocks for each in block.traced(replicates))


class _SamplesByBlocks(FunctionByBlocks):
    def __init__(self, plain: Statistic, adapter: Any, *others: Any) -> None:
        super().__init__(plain, adapter.function, *others)
        self.adapter: _OnSamples = adapter
        self.has_closed_jackknife = False

    def on_resamples(self, resamples: Resamples, context: Context) -> Values:
        adapter = self.adapter
        blocks: list[BlockArguments] = [
            Positions(Arguments(data, 1), adapter.resamples_in(span, resamples))
            for data, span in zip(adapter.origins, adapter.samples.spans, strict=True)
        ]
        return self._values(_SideBySide(blocks), context)


class FunctionOfSamples(Function):
    block_form = _SamplesByBlocks

    def __init__(
        self, function: Any, samples: Samples, stype: str, keywords: Mapping[str, Any]
    ) -> None:
        if stype != "i":
            raise ValueError(f"A function of several samples gets their rows, not stype={stype!r}.")
        if (second := second_parameter(function, keywords)) and second.name == "axis":
            raise TypeError(
                "A tuple is several samples, and the statistic would get the second as its axis. "
                "Write a function of all the samples, such as lambda x, y: x.mean() - y.mean()."
            )
        own = bound_to(len(samples.parts), function, keywords, "one for each sample of the tuple")
        adapter = _OnSamples(own, samples.copy())
        super().__init__(function, Table(samples.data), stype, keywords, adapter=adapter)

    def parts_by_row(self, context: Context, arguments: Arguments, value: Any) -> frozenset[Path]:
        """Those that change when the samples' rows get other labels."""
        adapter, other = self.function, copy.copy(self)
        assert isinstance(adapter, _OnSamples)
        if not any(labelled_parts(value)):
            return frozenset()
        other.function = replace(adapter, labels=pd.RangeIndex(-self.n, 0))
        found = other.trial(context, self.data)
        return frozenset() if found is None else relabelled_parts(value, found)


# Positions to predict


@dataclass(frozen=True)
class _Predicted:
    """A block's positions to predict, as one argument."""

    positions: Array
    n: int

    def __len__(self) -> int:
        return len(self.positions)

    def real(self, replicate: int) -> tuple[Array]:
        return (self.positions[replicate].copy(),)

    def traced(self, replicates: Array) -> tuple[Traced]:
        selection = Selection(Drawn(self.positions[replicates], self.n))
        return (Traced(*self.real(replicates[0]), Rows(selection, np.arange(self.n))),)


@dataclass(frozen=True)
class _WithPredicted:
    """`function`, which outside the replicates predicts the first row `count` times, as in R."""

    function: Callable[..., Any]
    count: int

    def __call__(self, data: Any, second: Array, predicted: Array | None = None) -> Any:
        rows = np.zeros(self.count, np.intp) if predicted is None else predicted
        return self.function(data, second, rows)


class _PredictingByBlocks(FunctionByBlocks):
    def __init__(self, plain: Statistic, adapter: Any, *others: Any) -> None:
        super().__init__(plain, adapter.function, *others)

    def _values(self, block: BlockArguments, context: Context) -> Values:
        assert context.predicted is not None
        return super()._values(_SideBySide([block, _Predicted(context.predicted, self.n)]), context)


class PredictingFunction(Function):
    block_form = _PredictingByBlocks

    def __init__(
        self, function: Any, table: Table, stype: str, keywords: Mapping[str, Any], count: int
    ) -> None:
        own = bound_to(3, function, keywords, "the data, i, and the positions that m= draws")
        super().__init__(function, table, stype, keywords, adapter=_WithPredicted(own, count))
        self.count = count

    def parts_by_row(self, context: Context, arguments: Arguments, value: Any) -> frozenset[Path]:
        """Also those that are labelled by the rows to predict."""
        last_row = np.full(self.count, self.n - 1)
        found = self.trial(context, arguments.data, self.original_second(context.units), last_row)
        moved = frozenset() if found is None else relabelled_parts(value, found)
        return super().parts_by_row(context, arguments, value) | moved
