"""A model's coefficients as the statistic, by the batched solver."""

import copy
from collections.abc import Iterable
from typing import Any

from pyboot.blockwise import Resamples
from pyboot.bootstrap.statistics.base import Context, Maker, Statistic, Values, made
from pyboot.bootstrap.statistics.shuffled import cold_values, on_scope
from pyboot.checks import Array
from pyboot.data import Table
from pyboot.display import facts, first_few
from pyboot.engine import Weights
from pyboot.models import Model, solver_of


class Coefficients(Statistic):
    """With `as_variances`, the values are the variances of the coefficients instead."""

    is_model = True
    as_variances = False

    def __init__(self, model: Model) -> None:
        self.model, self.solver = model, solver_of(model)
        self.n, self.names, self.t0 = len(model), model.names, model.solution.limit()
        self.rows, self.notes = model.design.rows, model.notes
        self.rank = model.rank
        self.description = _description(model)
        self.has_closed_jackknife = self.solver.has_closed_leave_out

    def variances(self) -> "Coefficients":
        other = copy.copy(self)
        other.as_variances = True
        return other

    def block_size(self, count: int) -> int:
        return self.solver.block_size

    def on_resamples(self, resamples: Resamples, context: Context) -> Values:
        return self._refitted(resamples.weights)

    def on_responses(self, y: Array, context: Context | None = None) -> Values:
        """The values with each row of `y` in place of the response."""
        return self._refitted(Weights.ones(*y.shape), y)

    def _refitted(self, weights: Weights, y: Array | None = None) -> Values:
        refits = self.solver.refit(weights, y)
        if self.as_variances:
            return Values(self.solver.variances(refits, weights, y))
        return Values(self.solver.coefficients(refits), refits.status)

    def on_datasets(self, makers: Iterable[Maker], context: Context) -> Values:
        return Values.join([self._on_dataset(data) for data in made(makers, context)])

    def model_of(self, data: Any) -> Model:
        """The model on a simulated data set."""
        table = Table.of_frame(data, "What ran_gen returns")
        return on_scope(self.model, self.model.design.formula.on(table).scope)

    def _on_dataset(self, data: Any) -> Values:
        model = self.model_of(data)
        if self.as_variances:
            return Coefficients(model).variances()._refitted(Weights.ones(1, len(model)))
        return cold_values(self.model, model.problem)


def _description(model: Model) -> str:
    """The model's own, and the terms that no replicate learns again, such as `scale(x)`."""
    learned = [text for text, state in model.design.memory.items() if state.reach]
    kept = facts({"Kept at their full-data values": first_few(learned)})
    return f"{model.description}\n{kept}".rstrip()
