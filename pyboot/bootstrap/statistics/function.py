"""A user's Python function as the statistic, called once for each replicate.

This plain loop defines the answer. `function_by_blocks` is the faster way to the same one.
"""

import copy
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pyboot.blockwise import Resamples
from pyboot.bootstrap.statistics import cluster_names, trials
from pyboot.bootstrap.statistics.base import (
    UNFINISHED,
    Context,
    Definition,
    Maker,
    Statistic,
    Values,
    described,
    locate,
)
from pyboot.bootstrap.statistics.calling import (
    Arguments,
    add_hint,
    bound,
    has_default_labels,
    name_of,
    scratch,
    second_parameter,
)
from pyboot.bootstrap.statistics.function_by_blocks import FunctionByBlocks
from pyboot.bootstrap.statistics.outputs import Output, Path, output_of
from pyboot.bootstrap.units import Units
from pyboot.checks import Array, show
from pyboot.context import call_context, change_context, changed_context
from pyboot.data import Draw, Table
from pyboot.engine import NeedsSerial
from pyboot.language import outer_values, variables_for
from pyboot.models import Originals
from pyboot.random import SERIAL_ONLY

# A run is cut into this many blocks, so that workers share it evenly and the progress bar moves.
_BLOCKS = 64
# The positions that one block may hold.
_MOST_POSITIONS = 2**18
# How often a function must give a new value on the data before it counts as changed.
_CONFIRMATIONS = 3


class Function(Definition):
    """A function of the data, and perhaps of a second argument: positions, frequencies or weights.

    For a time series, `calendar()` gives the row labels of a replicate. A function of other
    arguments comes with an `adapter`, which takes these and calls it.
    """

    is_batched = False
    # The statistic that runs it by blocks.
    block_form: type[FunctionByBlocks] = FunctionByBlocks

    def __init__(
        self,
        function: Callable[..., Any],
        table: Table,
        stype: str,
        keywords: Mapping[str, Any],
        calendar: Callable[[], pd.Index] | None = None,
        adapter: Callable[..., Any] | None = None,
    ) -> None:
        called, given = (function, keywords) if adapter is None else (adapter, {})
        self.function, self.second = bound(called, given), second_parameter(called, given)
        if stype != "i" and self.second is None:
            raise TypeError(
                f"With stype={stype!r}, the statistic must take the data and the weights."
            )
        self.table, self.n, self.calendar = Table.of(table).copy(), len(table), calendar
        self.stype, self.takes_positions = stype, stype == "i"
        self.variables = variables_for(function, keywords.values())
        self.name = name_of(function)
        self._outer_values = partial(outer_values, function, keywords)
        self.has_estimate, self.outer_draw = True, call_context().draw

    @property
    def data(self) -> Any:
        return self.table.data

    @property
    def arity(self) -> int:
        """How many arguments it needs. Whether it wants an optional one is found out later."""
        if self.second is None:
            return 1
        return 2 if self.second.default is self.second.empty or not self.takes_positions else 1

    def without_estimate(self, example: Maker) -> "Function":
        other = copy.copy(self)
        other.table, other.has_estimate = Table.of(example()), False
        return other

    def check_permute(self, column: str | None) -> None:
        if not self.takes_positions:
            raise ValueError(
                f"A permutation changes no row's weight, so stype={self.stype!r} cannot see it."
            )
        if column is not None and self.arity == 2:
            raise ValueError(
                "permute= cannot go with a function of data and positions, which "
                "shuffles for itself."
            )
        if column is not None:
            self.table.per_row("permute", column)

    def estimate(self, context: Context) -> "PlainLoop":
        context = context if self.has_estimate else _off_stream(context)
        trial, source = partial(self.trial, context), context.source
        mark, own_mark = source.mark(), source.own_mark()
        arguments = self._arguments(trial, context.units)
        originals, notes = Originals(), list[str]()
        with self.running(notes, originals), self.locating_errors(arguments, "the original data"):
            change_context(source=context.source_for(context.first))
            value = self.call(arguments, self.original_second(context.units))
            if not output_of(value).numbers.size:
                raise ValueError("The statistic returned no values")
        originals.is_recording = False
        has_drawn = source.mark() != mark and source.own_mark() != own_mark
        by_row = self.parts_by_row(context, arguments, value)
        if self.takes_positions:
            outer = self._outer_values()
            arguments = cluster_names.with_clusters(trial, arguments, context.units, outer)
            by_row |= cluster_names.parts_labelled_by_cluster(trial, arguments, value)
        output = output_of(value, by_row)._replace(by_row=by_row)
        return PlainLoop(self, arguments, output, originals, notes, has_drawn)

    def parts_by_row(self, context: Context, arguments: Arguments, value: Any) -> frozenset[Path]:
        """The parts of its `value` on the data whose index holds row labels, not names."""
        trial, rest = partial(self.trial, context), self._after_data(arguments.arity, context.units)
        return trials.parts_labelled_by_row(trial, arguments.data, rest, value)

    def used_columns(self, context: Context) -> Any:
        """The data, less any columns of a frame without which the function gives the same."""
        rest = self._after_data(self.arity, context.units)
        return trials.used_columns(partial(self.trial, context), self.data, rest)

    def _arguments(self, trial: trials.Trial, units: Units) -> Arguments:
        """Decide whether it gets a second argument, and what becomes of the row labels."""
        arity = self.arity
        if self.second and arity == 1:
            arity = trials.arity_with_optional(trial, self.data, self.second.name)
        arguments = Arguments(self.data, arity)
        if has_default_labels(self.data):
            return arguments
        if not trials.reads_labels(trial, arguments, self._after_data(arity, units)):
            return replace(arguments, data=self.data.reset_index(drop=True))
        if self.calendar is not None and arity == 2:
            raise ValueError(
                "Positions cannot put a replicate on the series' calendar, which the "
                "statistic uses. Write it as a function of the resampled series alone."
            )
        return replace(arguments, calendar=self.calendar and self.calendar())

    def original_second(self, units: Units) -> Array:
        """The second argument that stands for the original data."""
        if self.takes_positions:
            return np.arange(len(self.data))
        return self.scaled(np.ones(self.n), units)

    def _after_data(self, arity: int, units: Units) -> tuple[Array, ...]:
        return (self.original_second(units),) if arity == 2 else ()

    def scaled(self, frequencies: Array, units: Units) -> Array:
        return units.proportions(frequencies) if self.stype == "w" else frequencies

    def call(self, arguments: Arguments, second: Array, *more: Array) -> Any:
        """The function's value for one replicate's positions, frequencies or weights."""
        if self.takes_positions:
            change_context(draw=arguments.draw(second)._replace(outer=self.outer_draw))
            return self.function(*arguments.of_positions(second), *more)
        if self.stype == "f":
            positions = np.repeat(np.arange(self.n), second.astype(int))
            change_context(draw=Draw(arguments.data, positions, outer=self.outer_draw))
        return self.function(scratch(arguments.data), second, *more)

    def trial(self, context: Context, data: Any, *second: Array, draw: Draw | None = None) -> Any:
        """The function's value, or None if it fails. R's stream stays where it is."""
        ignoring = warnings.catch_warnings(action="ignore")
        with suppress(Exception), ignoring, self.running([], Originals()):
            change_context(source=_off_stream(context).source_for(context.first), draw=draw)
            value = self.function(scratch(data), *map(np.copy, second))
            output_of(value)  # which refuses what is not numbers
            return value
        return None

    def running(self, notes: list[str], originals: Originals) -> Any:
        """The call context of the function. The notes of the fits that it makes go to `notes`."""
        return changed_context(notes=notes, variables=self.variables, original_fits=originals)

    @contextmanager
    def locating_errors(
        self, arguments: Arguments, place: str | Callable[[], str]
    ) -> Iterator[None]:
        """Say where the function's exception happened, and what may have caused it."""
        try:
            yield
        except Exception as error:
            add_hint(error, arguments.arity == 2 and self.takes_positions)
            locate(error, place() if callable(place) else place)
            raise


class PlainLoop(Statistic):
    """A function with its estimate, whose `output` sets the form of every replicate's."""

    is_batched, can_skip_errors = False, True

    def __init__(
        self,
        definition: Function,
        arguments: Arguments,
        output: Output,
        originals: Originals,
        notes: list[str],
        has_drawn: bool,
    ) -> None:
        self.definition, self.arguments, self.output = definition, arguments, output
        self.originals, self.has_drawn = originals, has_drawn
        self.n, self.stype = definition.n, definition.stype
        self.takes_positions = definition.takes_positions
        self.is_smooth, self.has_estimate = not self.takes_positions, definition.has_estimate
        self.names, self.notes = output.names(definition.name), tuple(dict.fromkeys(notes))
        self.t0 = output.numbers if self.has_estimate else np.full(len(self.names), np.nan)
        self.description = f"Statistic: {definition.name or 'a function'}"

    def check_unchanged(self, units: Units) -> None:
        context = Context(units, SERIAL_ONLY, noun="")
        original = [self.definition.original_second(units)]
        values = (self._called_with(original, context).t[0] for _ in range(_CONFIRMATIONS))
        # A function that draws, or that differs from call to call, cannot be checked.
        with suppress(NeedsSerial):
            now, before = next(values), self.output.numbers
            if not trials.is_close(now, before) and all(trials.is_close(now, v) for v in values):
                raise ValueError(
                    f"The statistic now gives {show(now.tolist())} on the original data, not "
                    f"{show(before.tolist())}: a variable that it uses has changed. Pass that "
                    "variable to boot as a keyword, or bind it as a default argument."
                )

    def by_blocks(self) -> Statistic:
        definition, row = self.definition, self.output.conformed
        running = partial(definition.running, [], self.originals)
        return definition.block_form(
            self, definition.function, self.arguments, row, running, definition.scaled
        )

    def block_size(self, count: int) -> int:
        return max(1, min(-(-count // _BLOCKS), _MOST_POSITIONS // self.n))

    def on_resamples(self, resamples: Resamples, context: Context) -> Values:
        if self.takes_positions:
            return self._called_with(list(map(resamples.one, range(len(resamples)))), context)
        rows = self.definition.scaled(resamples.weights.array.astype(float), context.units)
        return self._called_with(list(rows), context)

    def on_shuffles(self, column: str | None, orders: Array, context: Context) -> Values:
        if column is None:
            return self._called_with(list(orders), context)
        function, shuffled = self.definition.function, partial(self.arguments.shuffled, column)
        return self._values(list(orders), lambda order: function(shuffled(order)), context)

    def on_datasets(self, makers: Iterable[Maker], context: Context) -> Values:
        resets_labels = self.arguments.data is not self.definition.data

        def generated(maker: Maker) -> Any:
            data = maker()
            if resets_labels and isinstance(data, pd.DataFrame | pd.Series):
                data = data.reset_index(drop=True)
            return self.definition.function(*self.arguments.of_dataset(data))

        return self._values(list(makers), generated, context)

    def _called_with(self, second_arguments: list[Array], context: Context) -> Values:
        call = partial(self.definition.call, self.arguments)
        if context.predicted is None:
            return self._values(second_arguments, call, context)
        pairs = list(zip(second_arguments, context.predicted, strict=True))
        return self._values(pairs, lambda pair: call(*pair), context)

    def _values(self, inputs: list[Any], compute: Callable[[Any], Any], context: Context) -> Values:
        t, mark = np.full((len(inputs), self.t0.size), np.nan), context.source.mark()
        notes, errors = list[str](), list[str]()

        def place() -> str:
            return f"{context.noun} {context.first + i}" if context.noun else "the original data"

        running = self.definition.running(notes, self.originals)
        with running, self.definition.locating_errors(self.arguments, place):
            for i, given in enumerate(inputs):
                try:
                    source = context.source_for(context.first + i)
                    if source is not call_context().source:
                        change_context(source=source)
                    t[i] = self.output.conformed(compute(given))
                except BaseException as error:
                    if not (context.skips_errors and isinstance(error, Exception)):
                        finished = Values(t[:i], notes=notes, errors=errors)
                        vars(error)[UNFINISHED] = context.first, finished
                        raise
                    errors.append(described(error))
        self.has_drawn |= mark != context.source.mark()
        return Values(t, notes=notes, errors=errors)


def _off_stream(context: Context) -> Context:
    return replace(context, source=context.source.bookmark())
