"""A model's coefficients as the statistic, refitted by the batched solver or by statsmodels."""

import copy
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np

from pyboot.blockwise import Resamples
from pyboot.bootstrap.statistics.base import Context, Maker, Statistic, Values, datasets_of
from pyboot.bootstrap.statistics.shuffled import cold_values, on_scope
from pyboot.checks import Array
from pyboot.data import Table
from pyboot.display import facts, first_few
from pyboot.engine import Weights
from pyboot.models import Model, RefitFailed, StatsmodelsModel, Status, solver_of

# Its refits take milliseconds, so small blocks keep every worker busy and the progress bar moving.
_STATSMODELS_BLOCK = 16


class Coefficients(Statistic):
    """With `as_variances`, the values are the variances of the coefficients instead."""

    is_model = True
    as_variances = False

    def __init__(self, model: Model) -> None:
        self.model, self.solver = model, solver_of(model)
        self.n, self.names, self.t0 = len(model), model.names, model.solution.limit()
        self.rows, self.notes = model.design.rows, model.notes
        self.rank = model.rank
        learned = [text for text, state in model.design.memory.items() if state.reach]
        self.description = _description(model.description, learned)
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
        return Values.join([self._on_dataset(data) for data in datasets_of(makers, context)])

    def model_of(self, data: Any) -> Model:
        """The model on a simulated data set."""
        table = Table.of_frame(data, "What ran_gen returns")
        return on_scope(self.model, self.model.design.formula.on(table).scope)

    def _on_dataset(self, data: Any) -> Values:
        model = self.model_of(data)
        if self.as_variances:
            return Coefficients(model).variances()._refitted(Weights.ones(1, len(model)))
        return cold_values(self.model, model.problem)


class StatsmodelsParams(Statistic):
    """A replicate that has no fit is NaN. One that did not converge has its last iteration."""

    is_batched = False
    is_smooth = False
    takes_positions = True

    def __init__(self, model: StatsmodelsModel) -> None:
        self.model = replace(model, terms=None)  # whose variables may not pickle
        self.n, self.names, self.t0 = len(model), model.names, model.params
        self.rows, self.notes = model.positions if model.dropped else None, model.notes
        learned = model.terms.learned if model.terms else []
        self.description = _description(model.description, learned)

    def block_size(self, count: int) -> int:
        return _STATSMODELS_BLOCK

    def on_resamples(self, resamples: Resamples, context: Context) -> Values:
        t = np.full((len(resamples), len(self.t0)), np.nan)
        status, cautions = np.full(len(t), Status.CONVERGED), []
        for i in range(len(t)):
            try:
                refit = self.model.refit(resamples.one(i))
            except RefitFailed as why:
                cautions.append(f"A resample that {why} has no value.")
                continue
            t[i] = refit.params
            status[i] = Status.CONVERGED if refit.converged else Status.UNCONVERGED
        return Values(t, status, cautions=tuple(dict.fromkeys(cautions)))

    def check_permute(self, column: str | None) -> None:
        self._refuse()

    def on_datasets(self, makers: Iterable[Maker], context: Context) -> Values:
        self._refuse()

    def _refuse(self) -> NoReturn:
        raise ValueError(
            f"This statsmodels {self.model.kind.__name__} can be refitted only to resamples of its "
            "rows. To permute or simulate, write a function that fits it."
        )


def _description(of_model: str, learned: list[str]) -> str:
    """The model's own, and the transforms that no replicate learns again, such as `scale(x)`."""
    kept = facts({"Kept at their full-data values": first_few(learned)})
    return f"{of_model}\n{kept}".rstrip()
