"""`f=`: a user's function of each refitted model as the statistic, as in car's `Boot`.

Every refit has the columns of the fit to all rows, and its terms keep what they learned there.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any, Protocol, runtime_checkable

import numpy as np

from pyboot.blockwise import Drawn, Resamples
from pyboot.bootstrap.statistics.base import Context, Definition, Maker, Statistic, Values
from pyboot.bootstrap.statistics.calling import Arguments
from pyboot.bootstrap.statistics.coefficients import Coefficients
from pyboot.bootstrap.statistics.function import Function, PlainLoop
from pyboot.bootstrap.statistics.outputs import output_of
from pyboot.bootstrap.statistics.shuffled import Shuffled, on_scope
from pyboot.checks import Array, show, warn
from pyboot.data import Table, take
from pyboot.language import name
from pyboot.models import Fit, Model, Originals


@runtime_checkable
class TakesResponses(Protocol):
    def on_responses(self, y: Array, context: Context) -> Values:
        """The values with each row of `y` in place of the response."""


class FunctionOfFits(PlainLoop):
    """`f` gets a real fit in each replicate, and its notes are counted."""

    def __init__(self, coefficients: Definition, f: Any, is_glm: bool) -> None:
        if not callable(f):
            raise TypeError(f"f must be a function of a fit, not {show(f)}.")
        if not isinstance(coefficients, Coefficients):
            raise TypeError("f= needs a formula, or a fit that lm or glm can make.")
        self.coefficients, self.model, self.is_glm = coefficients, coefficients.model, is_glm
        definition = Function(f, Table(self.model.design.positions), "i", {})
        arguments, originals, notes = Arguments(None, 1), Originals(), list(coefficients.notes)
        with (
            definition.running(notes, originals),
            definition.located(arguments, "the original fit"),
        ):
            output = output_of(f(Fit(self.model, is_glm, is_subset=False)))
        if not output.numbers.size:
            raise ValueError("f returned no values.")
        originals.is_recording = False
        super().__init__(definition, arguments, output, originals, notes, has_drawn=False)
        self.n, self.rows, self.takes_positions = coefficients.n, coefficients.rows, False
        self.description = f"{self.description} of the fit\n{coefficients.description}"
        self._shuffled: Shuffled | None = None

    def check_permute(self, column: str | None) -> None:
        self._shuffled = Shuffled.of(self.model, column)

    def by_blocks(self) -> Statistic:
        return self

    def on_resamples(self, resamples: Resamples, context: Context) -> Values:
        return self._of_models(
            partial(_resampled, self.model, resamples), range(len(resamples)), context
        )

    def on_responses(self, y: Array, context: Context) -> Values:
        return self._of_models(partial(_with_response, self.model), y, context)

    def on_shuffles(self, column: str | None, orders: Array, context: Context) -> Values:
        assert self._shuffled is not None
        return self._of_models(partial(_permuted, self._shuffled), orders, context)

    def on_datasets(self, makers: Iterable[Maker], context: Context) -> Values:
        return self._of_models(lambda maker: self.coefficients.model_of(maker()), makers, context)

    def _of_seconds(self, seconds: list[Array], context: Context) -> Values:
        """`check_unchanged` asks for the value on all rows."""
        return self._of_models(lambda _: self.model, seconds, context)

    def _of_models(
        self, model_of: Callable[[Any], Model], inputs: Iterable[Any], context: Context
    ) -> Values:
        def value(given: Any) -> Any:
            model = model_of(given)
            warn(
                [
                    note
                    for note in model.notes
                    if note not in model.design.notes + model.response.notes
                ]
            )
            return self.definition.function(Fit(model, self.is_glm, is_subset=True))

        return self._values(list(inputs), value, context)


def _resampled(model: Model, resamples: Resamples, replicate: int) -> Model:
    """The model of one resample's rows, or with fractional frequencies as weights."""
    design = model.design
    if not isinstance(resamples, Drawn):
        counts = resamples.weights.take(np.array([replicate])).array[0]
        if (counts % 1).any():
            weights = counts if design.weights is None else counts * design.weights
            return replace(model, design=replace(design, weights=weights))
        rows = np.repeat(np.arange(len(counts)), counts.astype(np.intp))
    else:
        rows = resamples.one(replicate)
    offset, weights = (None if v is None else v[rows] for v in (design.offset, design.weights))
    values = {text: take(value, rows) for text, value in design.values.items()}
    taken = replace(design, values=values, x=design.x[rows], offset=offset, weights=weights)
    return replace(model, design=replace(taken, rows=design.positions[rows]))


def _with_response(model: Model, y: Array, weights: Array | None = None) -> Model:
    """The response becomes a column of its own, so that whatever reads the formula finds it."""
    design, formula = model.design, model.design.formula
    response = name(formula.terms.response.text)
    scope = formula.scope.take(design.positions).with_column(response.name, y)
    formula = replace(formula, terms=replace(formula.terms, response=response), scope=scope)
    weights = model.problem.weights if weights is None else weights
    values = design.values | {response.text: y}
    design = replace(design, formula=formula, values=values, weights=weights, rows=None)
    return replace(model, design=design)


def _permuted(shuffled: Shuffled, order: Array) -> Model:
    if shuffled.column is None:
        problem = shuffled.stack(order[None])
        has_weights = shuffled.model.problem.weights is not None
        return _with_response(shuffled.model, problem.y, problem.weights if has_weights else None)
    moved = take(shuffled.values, order)
    return on_scope(shuffled.model, shuffled.scope.with_column(shuffled.column, moved))
