"""A model's fits when its design changes between replicates, as when a predictor is shuffled.

The batched solver needs one design for all. Here a block's data sets are stacked, built once, and
solved together by Newton's method. A fit that this leaves in doubt gets the cold fit.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from pyboot.bootstrap.statistics.base import Values
from pyboot.checks import Array, nearest
from pyboot.data import Value, take
from pyboot.engine import TILE
from pyboot.formula import build
from pyboot.language import Scope
from pyboot.models import Model, Problem, Status, solve

# Newton's method takes about six steps. A fit that needs more may be separated.
_MAX_STEPS = 12
# A step this small against the coefficients leaves an error near its square.
_LAST_STEP = 1e-8
# Up to this condition number, the normal equations keep twelve digits.
_WORST_CONDITION = 1e4


@dataclass(frozen=True)
class Shuffled:
    """A model with one `column` to shuffle; None is the whole response.

    `scope` has the data's columns, in the model's rows.
    """

    model: Model
    column: str | None
    scope: Scope

    @classmethod
    def of(cls, model: Model, column: str | None) -> "Shuffled":
        formula = model.design.formula
        if column is not None and column not in formula.scope.columns:
            raise ValueError(
                f"permute={column!r} is not in the model.{nearest(column, formula.scope.columns)}"
            )
        # Later blocks read these columns again, by which time the caller may have changed them.
        scope = formula.scope.take(model.design.positions)
        return cls(model, None if column == formula.terms.response.text else column, scope)

    @property
    def values(self) -> Value:
        """What is shuffled."""
        if self.column is None:
            return self.model.design.response
        return self.scope.columns[self.column]

    @property
    def is_response(self) -> bool:
        response = self.model.design.formula.terms.response
        is_in_response = self.column in self.scope.used_by([response])
        return self.column is None or (is_in_response and not self._predictors)

    @property
    def moves_only_y(self) -> bool:
        """Whether the design and the weights stay in place, so that the batched solver serves."""
        problem = self.model.problem
        has_trials = problem.family.base == "binomial" and problem.weights is not None
        return self.column is None and not has_trials

    @property
    def _predictors(self) -> set[str]:
        """The predictors that are made from the column."""
        predictors = self.model.design.formula.terms.predictors.items()
        return {text for text, node in predictors if self.column in self.scope.used_by([node])}

    @cached_property
    def tested(self) -> list[bool]:
        """For each coefficient, whether the shuffle breaks its association with the response."""
        design = self.model.design
        moved = set(design.formula.terms.predictors) if self.is_response else self._predictors
        return [
            any(part.variable in moved for part in block)
            for block in design.coding.blocks
            for _ in range(np.prod([len(part.suffixes) for part in block], dtype=int))
        ]

    @property
    def stack_size(self) -> int:
        """How many data sets make a design of about one tile."""
        return max(1, TILE // self.model.design.x.size)

    def stack(self, orders: Array) -> Problem:
        """The data sets with the column in each of the `orders`, one below another."""
        problem, moved = self.model.problem, orders.ravel()
        rows = np.tile(np.arange(len(self.model)), len(orders))
        if self.column is None:
            # A proportion takes its number of trials with it.
            trials = problem.prior[moved if problem.family.base == "binomial" else rows]
            return replace(problem.take(rows), y=problem.y[moved], weights=trials)
        columns = {
            name: take(value, moved if name == self.column else rows)
            for name, value in self.scope.columns.items()
        }
        stacked = replace(self.scope, columns=columns, index=pd.RangeIndex(len(rows)))
        return on_scope(self.model, stacked).problem

    def fits(self, orders: Array) -> Values:
        size = self.stack_size
        return Values.join([self._fits(orders[i : i + size]) for i in range(0, len(orders), size)])

    def _fits(self, orders: Array) -> Values:
        stack, full = self.stack(orders), self.model.solution.fit
        theta, is_solved = np.zeros((len(orders), len(full.kept))), np.zeros(len(orders), bool)
        # A term such as log(x - z) can lose rows to a shuffle, which leaves the stack uneven.
        # Where there can be several optima, only the cold fit is sure to end where `glm` does.
        if len(stack.y) == orders.size and stack.family.is_concave and not self.model.is_absorbed:
            with np.errstate(all="ignore"):
                theta, is_solved = _newton(stack, full.centred(stack.x) @ full.inverse, len(orders))
        t, status = full.spread(theta @ full.to_coef), np.full(len(orders), Status.CONVERGED)
        for i in np.flatnonzero(~is_solved):
            hard = cold_values(self.model, self.stack(orders[i : i + 1]))
            t[i : i + 1], status[i : i + 1] = hard.t, np.asarray(hard.status)
        return Values(t, status)


def on_scope(model: Model, scope: Scope) -> Model:
    """The model on other data, in its own columns and with what its terms have learned."""
    design = model.design
    formula = design.formula.with_scope(scope)
    return replace(model, design=build(formula, None, dict(design.memory), design.coding))


def cold_values(model: Model, problem: Problem) -> Values:
    """The cold fit to other data of the coefficients that `model` can estimate."""
    full = model.solution.fit
    solution = solve(replace(problem, x=problem.x[:, full.kept]) if len(full.null) else problem)
    return Values(full.spread(solution.estimable()[None]), np.array([solution.status]))


def _newton(stack: Problem, basis: Array, count: int) -> tuple[Array, Array]:
    """Each data set's coefficients in `basis`, and whether they were safely reached."""
    family, q = stack.family, basis.reshape(count, -1, basis.shape[1])
    y, prior = stack.y.reshape(count, -1), stack.prior.reshape(count, -1)
    offset = stack.shifted(np.zeros(y.size)).reshape(count, -1)
    if family.is_linear:
        return _step(q, prior, prior * (y - offset))
    eta = family.linear((y + np.average(y, axis=1, weights=prior, keepdims=True)) / 2)
    score, information = family.working(eta, y)
    theta, is_sound = _step(q, prior * information, prior * (score + information * (eta - offset)))
    for _ in range(_MAX_STEPS):
        score, information = family.working((q @ theta[..., None])[..., 0] + offset, y, True)
        step, is_safe = _step(q, prior * information, prior * score)
        theta, is_sound = theta + step, is_sound & is_safe
        is_done = np.vecdot(step, step) <= _LAST_STEP**2 * np.vecdot(theta, theta)
        if (is_done | ~is_sound).all():
            break
    return theta, is_sound & is_done


def _step(q: Array, information: Array, score: Array) -> tuple[Array, Array]:
    """The solutions of the normal equations, and which of them are well conditioned."""
    grams, gradients = q.mT @ (q * information[..., None]), (score[:, None] @ q).mT
    is_finite = np.isfinite(grams).all(axis=(1, 2)) & np.isfinite(gradients).all(axis=(1, 2))
    grams[~is_finite] = 0
    eigenvalues = np.linalg.eigvalsh(grams)
    is_safe = eigenvalues[:, 0] * _WORST_CONDITION > abs(eigenvalues[:, -1])
    grams[~is_safe], gradients[~is_safe] = np.eye(q.shape[2]), 0
    return np.linalg.solve(grams, gradients)[..., 0], is_safe
