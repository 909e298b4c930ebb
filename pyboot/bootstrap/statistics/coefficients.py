"""A model's coefficients as the statistic, by the batched solver."""

import copy
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from pyboot.bootstrap.statistics.base import Context, Maker, Statistic, Values, made
from pyboot.checks import Array, nearest
from pyboot.formula.columns import as_frame
from pyboot.formula.design import build
from pyboot.formula.table import Table
from pyboot.formula.values import take
from pyboot.models.irls import solve
from pyboot.models.model import Model
from pyboot.models.problem import Problem
from pyboot.models.solver import Solver
from pyboot.weights import Weights


class Coefficients(Statistic):
    """With `as_variances`, the values are the variances of the coefficients instead."""

    def __init__(self, model: Model) -> None:
        self.model, self.solver = model, Solver(model)
        self.n, self.names, self.t0 = len(model), model.names, model.solution.limit()
        self.rows, self.notes, self.description = model.design.rows, model.notes, model.description
        self.has_closed_jackknife = model.family.is_linear
        self.as_variances = False

    def variances(self) -> "Coefficients":
        other = copy.copy(self)
        other.as_variances = True
        return other

    def block_size(self, count: int) -> int:
        return self.solver.block_size

    def on_weights(self, weights: Weights, context: Context, y: Array | None = None) -> Values:
        refits = self.solver.refit(weights, y)
        if self.as_variances:
            return Values(self.solver.variances(refits, weights, y))
        return Values(self.solver.coefficients(refits), refits.status)

    def on_responses(self, y: Array, context: Context) -> Values:
        return self.on_weights(Weights.ones(*y.shape), context, y)

    def check_permute(self, column: str | None) -> None:
        formula = self.model.design.formula
        if column is not None and column not in formula.table.columns:
            raise ValueError(
                f"permute={column!r} is not in the model.{nearest(column, formula.table.columns)}"
            )
        # Later blocks read these columns again, by which time the caller may have changed them.
        self.table = formula.table.take(self.model.design.positions)

    def on_shuffles(self, column: str | None, orders: Array, context: Context) -> Values:
        problem, table = self.model.problem, self.table
        if column not in (None, self.model.design.formula.terms.response.text):
            shuffled = (take(table.columns[str(column)], order) for order in orders)
            tables = (table.with_column(str(column), values) for values in shuffled)
            return Values.join([self._on_table(each, context) for each in tables])
        if problem.family.base != "binomial" or problem.weights is None:
            return self.on_responses(problem.y[orders], context)
        # A proportion takes its number of trials with it.
        moved = (replace(problem, y=problem.y[o], weights=problem.weights[o]) for o in orders)
        return Values.join(list(map(self._solved, moved)))

    def on_datasets(self, makers: Iterable[Maker], context: Context) -> Values:
        formula = self.model.design.formula
        frames = (as_frame(data, "What ran_gen returns") for data in made(makers, context))
        return Values.join([self._on_table(formula.on(frame).table, context) for frame in frames])

    def _on_table(self, table: Table, context: Context) -> Values:
        """The fit to other data, in the columns of the original fit."""
        design = self.model.design
        model = Model(
            build(replace(design.formula, table=table), None, dict(design.memory), design.coding),
            self.model.family,
        )
        if self.as_variances:
            return Coefficients(model).variances().on_weights(Weights.ones(1, len(model)), context)
        return self._solved(model.problem)

    def _solved(self, problem: Problem) -> Values:
        full = self.model.solution.fit
        solution = solve(replace(problem, x=problem.x[:, full.kept]))
        return Values(full.spread(solution.estimable()[None]), np.array([solution.status]))
