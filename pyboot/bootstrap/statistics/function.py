"""A user's Python function as the statistic. It runs once for each replicate."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from pyboot.bootstrap.statistics.base import Context, Maker, Statistic, Values, locate
from pyboot.bootstrap.statistics.calling import bound, rows_at, scratch, snapshot
from pyboot.bootstrap.statistics.outputs import output_of
from pyboot.bootstrap.units import Units
from pyboot.checks import Array, collected, show
from pyboot.formula.columns import per_row
from pyboot.formula.environment import carried, variables_for
from pyboot.models.originals import Originals, originals
from pyboot.random import SERIAL_ONLY, NeedsSerial, RStream, override
from pyboot.weights import Weights


class Function(Statistic):
    is_batched = False

    def __init__(
        self, function: Callable[..., Any], data: Any, stype: str, keywords: Mapping[str, Any]
    ) -> None:
        self.function, self.arity = bound(function, keywords, wants_second=stype != "i")
        if stype != "i" and self.arity == 1:
            raise TypeError(
                f"With stype={stype!r}, the statistic must take the data and the weights."
            )
        self.data, self.n, self.stype = snapshot(data), len(data), stype
        self.takes_positions, self.is_smooth = stype == "i", stype != "i"
        self.variables, self.originals = variables_for(function, keywords.values()), Originals()
        self.name = getattr(function, "__name__", "").replace("<lambda>", "")
        self.description = f"Statistic: {self.name or 'a function'}"

    def estimate(self, context: Context) -> None:
        whole = self._whole(context)
        try:
            notes = self._each([whole], self._with, context, self._remember)
        except KeyError:
            # Text and date labels are kept for the functions that use them, but d.x[i] does not.
            if isinstance(getattr(self.data, "index", pd.RangeIndex(0)), pd.RangeIndex):
                raise
            self.data = self.data.reset_index(drop=True)
            notes = self._each([whole], self._with, context, self._remember)
        self.notes, self.originals.is_recording = tuple(dict.fromkeys(notes)), False

    def check_unchanged(self, units: Units) -> None:
        context = Context(units, SERIAL_ONLY, noun="")
        # A function that draws, or that differs from call to call, cannot be checked.
        with suppress(NeedsSerial):
            values = (
                self._values([self._whole(context)], self._with, context).t[0] for _ in range(3)
            )
            now = next(values)
            if not _is_close(now, self.t0) and all(_is_close(now, again) for again in values):
                raise ValueError(
                    f"The statistic now gives {show(now.tolist())} on the original data, not "
                    f"{show(self.t0.tolist())}: a variable that it uses has changed. Pass that "
                    "variable to boot as a keyword, or bind it as a default argument."
                )

    def _whole(self, context: Context) -> Array:
        return np.arange(self.n) if self.takes_positions else self._scaled(np.ones(self.n), context)

    def _remember(self, _: int, value: Any) -> None:
        self.output = output_of(value)
        self.t0, self.names = self.output.numbers, self.output.names(self.name)
        if not self.names:
            raise ValueError("The statistic returned no values")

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
            return (
                self.function(data)
                if self.arity == 1
                else self.function(data, np.arange(len(data)))
            )

        return self._values(list(makers), generated, context)

    def _scaled(self, weights: Array, context: Context) -> Array:
        return context.units.proportions(weights) if self.stype == "w" else weights

    def _with(self, second: Array) -> Any:
        if self.arity == 1:
            return self.function(rows_at(self.data, second))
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
        tokens = [
            collected.set(notes),
            carried.set(self.variables),
            originals.set(self.originals),
            override.set(None),
        ]
        try:
            for i, given in enumerate(inputs):
                override.set(context.source_for(context.first + i))
                store(i, compute(given))
        except Exception as error:
            locate(
                error,
                f"{context.noun} {context.first + i}" if context.noun else "the original data",
            )
            raise
        finally:
            for token in tokens:
                token.var.reset(token)  # type: ignore[attr-defined]
        self.has_drawn |= mark != _mark(context)
        return notes


def _is_close(one: Array, other: Array) -> bool:
    return np.allclose(
        one,
        other,
        rtol=1e-9,
        atol=1e-12 * np.nan_to_num(abs(other), posinf=0).max(),
        equal_nan=True,
    )


def _mark(context: Context) -> int:
    return context.source.mark() if isinstance(context.source, RStream) else 0
