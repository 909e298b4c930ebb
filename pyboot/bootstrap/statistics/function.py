"""A user's Python function as the statistic. It runs once for each replicate."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pyboot.bootstrap.statistics import readings
from pyboot.bootstrap.statistics.base import Context, Maker, Statistic, Values, locate
from pyboot.bootstrap.statistics.calling import (
    add_hint,
    as_data,
    bound,
    scratch,
    second_parameter,
    snapshot,
)
from pyboot.bootstrap.statistics.outputs import output_of
from pyboot.bootstrap.statistics.readings import is_close
from pyboot.bootstrap.statistics.resamples import Resamples, has_default_labels
from pyboot.bootstrap.units import Units
from pyboot.checks import Array, show
from pyboot.context import change_context, changed_context
from pyboot.data import Draw, per_row
from pyboot.engine import Weights
from pyboot.language import variables_for
from pyboot.models import Originals
from pyboot.random import SERIAL_ONLY, NeedsSerial, RStream


class Function(Statistic):
    is_batched = False
    # For a time series: the labels of a replicate, whose making may fail if they are needed.
    calendar: Callable[[], pd.Index] | None = None

    def __init__(
        self, function: Callable[..., Any], data: Any, stype: str, keywords: Mapping[str, Any]
    ) -> None:
        self.function, self.second = bound(function, keywords), second_parameter(function, keywords)
        if stype != "i" and self.second is None:
            raise TypeError(
                f"With stype={stype!r}, the statistic must take the data and the weights."
            )
        self.is_optional = stype == "i" and bool(
            self.second and self.second.default is not self.second.empty
        )
        self.resamples = Resamples(snapshot(data), 2 if self.second and not self.is_optional else 1)
        self.n, self.stype = len(data), stype
        self.takes_positions, self.is_smooth = stype == "i", stype != "i"
        self.variables, self.originals = variables_for(function, keywords.values()), Originals()
        self.name = getattr(function, "__name__", "").replace("<lambda>", "")
        self.description = f"Statistic: {self.name or 'a function'}"

    @property
    def data(self) -> Any:
        return self.resamples.data

    @property
    def arity(self) -> int:
        return self.resamples.arity

    def omit_estimate(self, example: Maker) -> None:
        data = as_data(example())
        self.has_estimate, self.resamples = False, replace(self.resamples, data=data)

    def estimate(self, context: Context) -> None:
        context = context if self.has_estimate else _off_stream(context)
        trial, whole, values = partial(self.trial, context), self._whole(context), []
        if self.second and self.is_optional:
            arity = readings.arity_with_optional(trial, self.data, self.second.name)
            self.resamples = replace(self.resamples, arity=arity)
        second = (whole,) * (self.arity - 1)
        self._settle_labels(readings.reads_labels(trial, self.resamples, second))
        self.originals = Originals()

        def remember(_: int, value: Any) -> None:
            values.append(value)
            if not output_of(value).numbers.size:
                raise ValueError("The statistic returned no values")

        notes = self._each([whole], self._with, context, remember)
        self.notes, self.originals.is_recording = tuple(dict.fromkeys(notes)), False
        by_row = readings.parts_labelled_by_row(trial, self.data, second, values[0])
        if self.takes_positions:
            self.resamples = readings.with_clusters(trial, self.resamples, context.units)
            by_row |= readings.parts_labelled_by_cluster(trial, self.resamples, values[0])
        self.output = output_of(values[0], by_row)._replace(by_row=by_row)
        self.names = self.output.names(self.name)
        self.t0 = self.output.numbers if self.has_estimate else np.full(len(self.names), np.nan)

    def _settle_labels(self, are_data: bool) -> None:
        self.resets_labels = not are_data and not has_default_labels(self.data)
        if self.resets_labels:
            self.resamples = replace(self.resamples, data=self.data.reset_index(drop=True))
        elif are_data and self.calendar is not None:
            if self.arity == 2:
                raise ValueError(
                    "Positions cannot put a replicate on the series' calendar, which the "
                    "statistic uses. Write it as a function of the resampled series alone."
                )
            self.resamples = replace(self.resamples, calendar=self.calendar())

    def trial(self, context: Context, data: Any, *second: Array, draw: Draw | None = None) -> Any:
        """The function's value, or None if it fails. R's stream stays where it is."""
        values: list[Any] = []

        def call(_: None) -> Any:
            change_context(draw=draw)
            return self.function(scratch(data), *map(np.copy, second))

        with suppress(Exception), warnings.catch_warnings(action="ignore"):
            self._each([None], call, _off_stream(context), lambda _, value: values.append(value))
            output_of(values[0])  # which refuses what is not numbers
            return values[0]
        return None

    def check_unchanged(self, units: Units) -> None:
        context = Context(units, SERIAL_ONLY, noun="")
        # A function that draws, or that differs from call to call, cannot be checked.
        with suppress(NeedsSerial):
            values = (
                self._values([self._whole(context)], self._with, context).t[0] for _ in range(3)
            )
            now, before = next(values), self.output.numbers
            if not is_close(now, before) and all(is_close(now, again) for again in values):
                raise ValueError(
                    f"The statistic now gives {show(now.tolist())} on the original data, not "
                    f"{show(before.tolist())}: a variable that it uses has changed. Pass that "
                    "variable to boot as a keyword, or bind it as a default argument."
                )

    def _whole(self, context: Context) -> Array:
        if self.takes_positions:
            return np.arange(len(self.data))
        return self._scaled(np.ones(self.n), context)

    def block_size(self, count: int) -> int:
        return max(1, min(-(-count // 64), 2**18 // self.n))

    def on_positions(self, positions: Iterable[Array], context: Context) -> Values:
        return self._values(list(positions), self._with, context)

    def on_weights(self, weights: Weights, context: Context) -> Values:
        if self.takes_positions:
            return self.on_positions(
                (np.repeat(np.arange(self.n), row) for row in weights.array), context
            )
        return self._values(
            [self._scaled(row, context) for row in weights.tile(slice(None))], self._with, context
        )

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
            per_row("permute", column, self.data)

    def on_shuffles(self, column: str | None, orders: Array, context: Context) -> Values:
        def shuffled(order: Array) -> Any:
            return self.function(
                self.data.assign(**{str(column): self.data[column].array.take(order)})
            )

        return self._values(list(orders), self._with if column is None else shuffled, context)

    def on_datasets(self, makers: Iterable[Maker], context: Context) -> Values:
        def generated(maker: Maker) -> Any:
            data = maker()
            if self.resets_labels and isinstance(data, pd.DataFrame | pd.Series):
                data = data.reset_index(drop=True)
            return self.function(*self.resamples.of_dataset(data))

        return self._values(list(makers), generated, context)

    def _scaled(self, weights: Array, context: Context) -> Array:
        return context.units.proportions(weights) if self.stype == "w" else weights

    def _with(self, second: Array) -> Any:
        """Call the function for one replicate's positions, frequencies or weights."""
        if self.takes_positions:
            change_context(draw=self.resamples.draw(second))
            return self.function(*self.resamples.arguments(second))
        if self.stype == "f":
            change_context(draw=Draw(self.data, np.repeat(np.arange(self.n), second.astype(int))))
        return self.function(scratch(self.data), second)

    def _values(self, inputs: list[Any], compute: Callable[[Any], Any], context: Context) -> Values:
        t, row = np.empty((len(inputs), self.t0.size)), self.output.conformed

        def store(i: int, value: Any) -> None:
            t[i] = row(value)

        return Values(t, notes=self._each(inputs, compute, context, store))

    def _each(
        self,
        inputs: list[Any],
        compute: Callable[[Any], Any],
        context: Context,
        store: Callable[[int, Any], None],
    ) -> list[str]:
        """Run the function on each input, and return the notes of the fits that it made."""
        notes: list[str] = []
        mark = _mark(context)
        try:
            with changed_context(
                notes=notes, variables=self.variables, original_fits=self.originals
            ):
                for i, given in enumerate(inputs):
                    change_context(source=context.source_for(context.first + i))
                    store(i, compute(given))
        except Exception as error:
            add_hint(error, self.arity == 2 and self.takes_positions)
            locate(
                error,
                f"{context.noun} {context.first + i}" if context.noun else "the original data",
            )
            raise
        self.has_drawn |= mark != _mark(context)
        return notes


def _off_stream(context: Context) -> Context:
    source = context.source
    return replace(context, source=source.copy()) if isinstance(source, RStream) else context


def _mark(context: Context) -> int:
    return context.source.mark() if isinstance(context.source, RStream) else 0
