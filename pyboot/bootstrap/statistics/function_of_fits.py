"""`f=`: a user's function of each refitted model as the statistic, as in car's `Boot`.

Every refit has the columns of the fit to all rows, and its terms keep what they learned there.
"""

import copy
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from pyboot.blockwise import BlockFit, Drawn, Resamples, Selection, Traced
from pyboot.bootstrap.statistics.base import Context, Maker, NeedsPlainLoop, Values
from pyboot.bootstrap.statistics.calling import Arguments
from pyboot.bootstrap.statistics.coefficients import Coefficients
from pyboot.bootstrap.statistics.function import Function, PlainLoop
from pyboot.bootstrap.statistics.function_by_blocks import FunctionByBlocks
from pyboot.bootstrap.statistics.outputs import output_of
from pyboot.bootstrap.statistics.shuffled import Shuffled, on_scope
from pyboot.checks import Array, show, warn
from pyboot.data import Table, take
from pyboot.language import name
from pyboot.models import Fit, Model, Originals, Status


class FunctionOfFits(PlainLoop):
    """`f` gets a real fit in each replicate, and the fits' notes are counted."""

    def __init__(self, coefficients: Coefficients, f: Any, is_glm: bool) -> None:
        if not callable(f):
            raise TypeError(f"f must be a function of a fit, not {show(f)}.")
        self.coefficients, self.model = coefficients, _with_own_columns(coefficients.model)
        self.is_glm = is_glm or not self.model.family.is_linear
        definition = Function(f, Table(self.model.design.positions), "i", {})
        definition.block_form = FitsByBlocks
        arguments, originals, notes = Arguments(None, 1), Originals(), list(coefficients.notes)
        running = definition.running(notes, originals)
        with running, definition.locating_errors(arguments, "the first fit"):
            output = output_of(f(Fit(self.model, self.is_glm, is_subset=False)))
        if not output.numbers.size:
            raise ValueError("f returned no values.")
        originals.is_recording = False
        super().__init__(definition, arguments, output, originals, notes, has_drawn=False)
        self.rows, self.takes_positions = coefficients.rows, False
        self.description = f"{self.description}, of each fit\n{coefficients.description}"
        self.shuffled: Shuffled | None = None

    def check_permute(self, column: str | None) -> None:
        self.shuffled = Shuffled.of(self.model, column)

    def fit_of(self, model: Model) -> Fit:
        """A replicate's fit. The notes on the data were given once, with the first fit."""
        if model.solution.status != Status.CONVERGED:
            warn(model.notes[len(model.design.notes + model.response.notes) :])
        return Fit(model, self.is_glm, is_subset=True)

    def on_resamples(self, resamples: Resamples, context: Context) -> Values:
        resampled = partial(_resampled, self.model, resamples)
        return self._of_models(resampled, range(len(resamples)), context)

    def on_responses(self, y: Array, context: Context) -> Values:
        """The values with each row of `y` in place of the response."""
        return self._of_models(partial(with_response, self.model), y, context)

    def on_shuffles(self, column: str | None, orders: Array, context: Context) -> Values:
        assert self.shuffled is not None
        return self._of_models(partial(_permuted, self.shuffled), orders, context)

    def on_datasets(self, makers: Iterable[Maker], context: Context) -> Values:
        return self._of_models(lambda maker: self.coefficients.model_of(maker()), makers, context)

    def _called_with(self, second_arguments: list[Array], context: Context) -> Values:
        """`check_unchanged` asks for the value on all rows."""
        return self._of_models(lambda _: self.model, second_arguments, context)

    def _of_models(
        self, model_of: Callable[[Any], Model], inputs: Iterable[Any], context: Context
    ) -> Values:
        f = self.definition.function
        return self._values(list(inputs), lambda given: f(self.fit_of(model_of(given))), context)


class FitsByBlocks(FunctionByBlocks):
    """The fast form, for replicates that keep the model's design."""

    def __init__(self, plain: FunctionOfFits, *others: Any) -> None:
        super().__init__(plain, *others)
        self.of_fits = plain

    def on_resamples(self, resamples: Resamples, context: Context) -> Values:
        if not isinstance(resamples, Drawn) and (resamples.weights.array % 1).any():
            raise NeedsPlainLoop("weights that are not whole numbers")
        return self._values(_Refitted(self.of_fits, resamples, None, self.engine.cache), context)

    def on_responses(self, y: Array, context: Context) -> Values:
        in_place = Selection.in_place(*y.shape).resamples
        return self._values(_Refitted(self.of_fits, in_place, y, self.engine.cache), context)

    def on_shuffles(self, column: str | None, orders: Array, context: Context) -> Values:
        if (shuffled := self.of_fits.shuffled) is None or not shuffled.moves_only_y:
            raise NeedsPlainLoop("a shuffle of more than the response")
        return self.on_responses(shuffled.model.problem.y[orders], context)


@dataclass(frozen=True)
class _Refitted:
    """The fit that `f` gets in each replicate of a block: to a resample, or to a row of `y`."""

    plain: FunctionOfFits
    resamples: Resamples
    y: Array | None
    cache: dict[Any, Any]

    def __len__(self) -> int:
        return len(self.resamples)

    def real(self, replicate: int) -> tuple[Fit]:
        model = self.plain.model
        if self.y is None:
            return (self.plain.fit_of(_resampled(model, self.resamples, replicate)),)
        return (self.plain.fit_of(with_response(model, self.y[replicate])),)

    def traced(self, replicates: Array) -> tuple[Traced]:
        (guide,), is_all = self.real(replicates[0]), len(replicates) == len(self)
        rows = Selection(self.resamples if is_all else self.resamples.take(replicates))
        y = None if self.y is None else self.y[replicates]
        fits = BlockFit.refitting(self.plain.model, guide.model, rows, y, self.cache)
        return (Traced(guide, fits),)


# A replicate's model


def _with_own_columns(model: Model) -> Model:
    """The model with its own copy of the columns, which the caller may change before a refit."""
    design, scope = model.design, model.design.formula.scope
    values, columns = copy.deepcopy((design.values, scope.columns))
    formula = design.formula.with_scope(replace(scope, columns=columns))
    return replace(model, design=replace(design, formula=formula, values=values))


def _resampled(model: Model, resamples: Resamples, replicate: int) -> Model:
    """The model of one resample's rows. Frequencies that are not whole numbers become weights."""
    design = model.design
    if isinstance(resamples, Drawn):
        rows = resamples.one(replicate)
    elif ((counts := resamples.weights.take(np.array([replicate])).array[0]) % 1).any():
        weights = counts if design.weights is None else counts * design.weights
        return replace(model, design=replace(design, weights=weights))
    else:
        rows = np.repeat(np.arange(len(counts)), counts.astype(np.intp))
    offset, prior = (None if v is None else v[rows] for v in (design.offset, design.weights))
    values = {text: take(value, rows) for text, value in design.values.items()}
    taken = replace(design, values=values, x=design.x[rows], offset=offset, weights=prior)
    return replace(model, design=replace(taken, rows=design.positions[rows]))


def with_response(model: Model, y: Array, weights: Array | None = None) -> Model:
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
        return with_response(shuffled.model, problem.y, problem.weights if has_weights else None)
    moved = take(shuffled.values, order)
    return on_scope(shuffled.model, shuffled.scope.with_column(shuffled.column, moved))
