"""Statistics that are functions of another's values: those of `derive` and `predict`.

Their replicates are mapped from the other's. They are statistics in their own right too, so that
the jackknife can compute them.
"""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pyboot.blockwise import (
    BlockEvaluator,
    ByBlocks,
    FixedParts,
    Numbers,
    Resamples,
    Traced,
    Unknown,
    block_size_for,
)
from pyboot.bootstrap.run import Run
from pyboot.bootstrap.statistics.base import Context, Statistic, Values, locate
from pyboot.bootstrap.statistics.calling import name_of
from pyboot.bootstrap.statistics.coefficients import Coefficients
from pyboot.bootstrap.statistics.expression import named_parts
from pyboot.bootstrap.statistics.function_of_fits import FunctionOfFits, with_response
from pyboot.bootstrap.statistics.outputs import output_of
from pyboot.bootstrap.statistics.trials import is_close
from pyboot.bootstrap.units import Units
from pyboot.checks import Array, must_fit, plural, show
from pyboot.context import changed_context
from pyboot.data import Table
from pyboot.engine import Weights
from pyboot.language import Call, Name, Node, bind, mentions, parse, variables_for, walk, within
from pyboot.models import Fit

# A term is linear in the coefficients if it is so at these many standard errors from the estimate,
_DISTANCES = (0.1, 1, 10, 1000)
# in this many directions for each,
_DIRECTIONS = 8
# to this share of its move, or to this share of its own size, which is rounding.
_LINEAR, _ROUNDING = 1e-7, 1e-12


class Derived(Statistic):
    """A subclass sets `names` and `t0`, and maps the `parent`'s values in `mapped`."""

    def __init__(self, parent: Statistic, what: str) -> None:
        self.parent, self.description = parent, f"{what}\n{parent.description}"
        self.n, self.rows, self.stype = parent.n, parent.rows, parent.stype
        self.is_batched, self.takes_positions = parent.is_batched, parent.takes_positions
        self.has_closed_jackknife, self.is_smooth = parent.has_closed_jackknife, parent.is_smooth
        self.has_estimate, self.notes = parent.has_estimate, parent.notes

    def mapped(self, t: Array) -> Array:
        """A row of its values for each row of the parent's."""
        raise NotImplementedError

    def of_run(self, run: Run) -> Values:
        """Its replicates, from a run of the parent."""
        R, k = len(run.values.t), len(self.t0)
        must_fit(f"R={R:,} replicates of {plural(k, 'value')}", 8 * R * k, "Ask for fewer.")
        return self._of_values(run.values)

    def on_resamples(self, resamples: Resamples, context: Context) -> Values:
        return self._of_values(self.parent.on_resamples(resamples, context))

    def _of_values(self, values: Values) -> Values:
        """A replicate that failed stays NaN, though a comparison would make a number of it."""
        t = np.full((len(values.t), len(self.t0)), np.nan)
        has_value = ~np.isnan(values.t).all(axis=1)
        if has_value.any():
            t[has_value] = self.mapped(values.t[has_value])
        return replace(values, t=t)

    def block_size(self, count: int) -> int:
        return self.parent.block_size(count)

    def by_blocks(self) -> "Derived | None":
        if (faster := self.parent.by_blocks()) is None:
            return None
        other = copy.copy(self)
        other.parent = faster
        return other

    def check_unchanged(self, units: Units) -> None:
        self.parent.check_unchanged(units)
        # A function that differs from call to call cannot be checked.
        now, again = (self.mapped(self.parent.t0[None])[0] for _ in range(2))
        if self.has_estimate and is_close(now, again) and not is_close(now, self.t0):
            raise ValueError(
                "The derived values of the estimate are no longer what they were: a variable that "
                "the function uses has changed. Bind it as a default argument."
            )

    @property
    def _root(self) -> Statistic:
        return self.parent._root if isinstance(self.parent, Derived) else self.parent

    def _of_root(self, t: Array) -> Array:
        return self.mapped(self.parent._of_root(t) if isinstance(self.parent, Derived) else t)

    @property
    def has_several_predictors(self) -> bool:
        """Whether it comes from the coefficients of a model of more than one column."""
        if not isinstance(root := self._root, Coefficients):
            return root.is_model
        formula = root.model.design.formula
        return len(formula.scope.used_by(formula.terms.inputs)) > 1

    @cached_property
    def contrasts(self) -> Array | None:
        """Each term's slopes in the coefficients; NaN for a term that is not linear in them."""
        if not isinstance(root := self._root, Coefficients):
            return None
        steps = np.nan_to_num(Fit(root.model, is_glm=False, is_subset=False).se.to_numpy())
        directions = np.random.default_rng(0).normal(size=(_DIRECTIONS, len(steps)))
        moves = np.vstack([side * size * directions for size in _DISTANCES for side in (-1, 1)])
        try:
            with np.errstate(all="ignore"):
                slopes = self._of_root(root.t0 + np.diag(steps)) - self.t0
                errors = abs(self._of_root(root.t0 + moves * steps) - self.t0 - moves @ slopes)
                allowed = abs(moves) @ (_LINEAR * abs(slopes) + _ROUNDING * abs(self.t0))
        except Exception:  # a function that fails far from the estimate is not linear
            return None
        is_linear = (errors <= allowed).all(axis=0) | np.isnan(self.t0)
        slopes = np.nan_to_num(slopes) / np.where(steps > 0, steps, np.inf)[:, None]
        return np.where(is_linear, slopes, np.nan)


def derived(parent: Statistic, statistic: Any) -> Derived:
    if isinstance(statistic, str):
        return _OfExpression(parent, statistic)
    if not callable(statistic):
        raise TypeError(f"derive takes a function or an expression, not {show(statistic)}.")
    return _OfFunction(parent, statistic)


# A user's function


class _OfFunction(Derived):
    """It runs by blocks if it can, and otherwise once for each replicate."""

    def __init__(self, parent: Statistic, function: Callable[[pd.Series], Any]) -> None:
        name = name_of(function)
        super().__init__(parent, f"Derived: {name or 'a function'}")
        self.function, self.variables = function, variables_for(function, ())
        self.index, self.is_batched = pd.Index(parent.names), False
        self.output = output_of(self._called(_TermsInBlock(parent.t0[None], self.index), 0))
        if not self.output.numbers.size:
            raise ValueError("The function returned no values.")
        self.names = self.output.names(name)
        self.t0 = self.output.numbers if self.has_estimate else np.full(len(self.names), np.nan)

    def mapped(self, t: Array) -> Array:
        size, row = block_size_for(max(t.shape[1], len(self.t0))), self.output.conformed
        blocks = [_TermsInBlock(t[i : i + size], self.index) for i in range(0, len(t), size)]
        try:
            with changed_context(variables=self.variables), np.errstate(all="ignore"):
                engine = ByBlocks(self.function, row, len(self.t0))
                return np.vstack([engine(block)[0] for block in blocks])
        except Unknown:
            terms, values = _TermsInBlock(t, self.index), np.empty((len(t), len(self.t0)))
        for i in range(len(t)):
            values[i] = row(self._called(terms, i))
        return values

    def _called(self, terms: "_TermsInBlock", replicate: int) -> Any:
        try:
            with changed_context(variables=self.variables), np.errstate(all="ignore"):
                return self.function(*terms.real(replicate))
        except Exception as error:
            if isinstance(error, KeyError):
                error.add_note(
                    f"The function gets a Series of {show(self.index.tolist())}. "
                    "For a position, use .iloc."
                )
            locate(error, f"the function of {show(terms.t[replicate].tolist())}")
            raise


@dataclass(frozen=True)
class _TermsInBlock:
    """The function's argument in each replicate of a block."""

    t: Array
    index: pd.Index

    def __len__(self) -> int:
        return len(self.t)

    def real(self, replicate: int) -> tuple[pd.Series]:
        return (pd.Series(self.t[replicate], self.index, copy=True),)

    def traced(self, replicates: Array) -> tuple[Traced]:
        return (Traced(*self.real(replicates[0]), Numbers(self.t[replicates])),)


# An expression


class _OfExpression(Derived):
    def __init__(self, parent: Statistic, source: str) -> None:
        self.tree, names = parse(source), parent.names
        super().__init__(parent, f"Derived: {self.tree.text}")
        _refuse_unquoted(self.tree, names)
        try:
            scope = bind(mentions((self.tree,)), Table(pd.DataFrame(columns=names, dtype=float)))
        except ValueError as error:
            error.add_note(f"The terms are {show(list(names))}.")
            raise
        self.positions = {name: names.index(name) for name in scope.columns if name in names}
        if not self.positions:
            raise ValueError(f"{self.tree.text!r} uses none of the terms {show(list(names))}.")
        self.fixed, self.parts = FixedParts(scope), named_parts(self.tree, None)
        values = self._parts_of(parent.t0[None])
        self.t0 = np.hstack(values)[0]
        self.names = tuple(
            label if part.size == 1 else f"{label}[{i}]"
            for (label, _), part in zip(self.parts, values, strict=True)
            for i in range(part.size)
        )

    def mapped(self, t: Array) -> Array:
        return np.hstack(self._parts_of(t))

    def _parts_of(self, t: Array) -> list[Array]:
        terms = {name: t[:, [j]] for name, j in self.positions.items()}
        evaluator = _TermEvaluator(self.fixed, Resamples(Weights.ones(len(t), 1), 1), terms)
        return within(self.tree, lambda: [evaluator.numbers(node) for _, node in self.parts])


class _TermEvaluator(BlockEvaluator):
    """What varies is one number for each replicate, and not a column."""

    def _evaluate(self, node: Node) -> Any:
        if isinstance(node, Name) and node.name in self.varying:
            return Numbers(self.varying[node.name])
        return super()._evaluate(node)


def _refuse_unquoted(tree: Node, names: tuple[str, ...]) -> None:
    """`I(x^2)` might be that term, or the square of the term `x`."""
    terms = {"".join(name.split()): name for name in names}
    for node in walk(tree):
        if isinstance(node, Call) and (term := terms.get("".join(node.text.split()))):
            raise ValueError(f"{term} is the name of a term. Put it in backticks: `{term}`.")


# Predictions


class NewPredictions(Derived):
    """A model's predictions for some rows, as its `predict` would give them in each replicate."""

    def __init__(self, parent: Statistic, newdata: Any, type: str) -> None:
        if not isinstance(parent, Coefficients):
            raise ValueError(
                "predict needs a bootstrap of the coefficients of a formula, or of a fit that lm "
                "or glm can make. For other terms, use derive."
            )
        super().__init__(parent, f"Predictions: on the scale of the {type}")
        self.model = model = parent.model
        notes = list[str]()
        with changed_context(notes=notes):
            estimate = Fit(model, is_glm=False, is_subset=False).predict(newdata, type)
        self.names, self.t0 = tuple(map(str, estimate.index)), estimate.to_numpy()
        self.notes = (*self.notes, *notes)
        self.kept, self.is_mean = model.solution.fit.kept, type != "link"
        if newdata is None:
            self.x, self.offset = model.design.x, model.problem.shifted(np.zeros(len(model)))
        else:
            self.x, self.offset = model.design.new_rows(Table.of_frame(newdata))

    def mapped(self, t: Array) -> Array:
        with np.errstate(all="ignore"):
            return self._on_scale(t[:, self.kept] @ self.x[:, self.kept].T)

    def _on_scale(self, eta: Array) -> Array:
        eta = np.where(np.isnan(self.t0), np.nan, eta + self.offset)
        return self.model.family.mean(eta) if self.is_mean else eta

    def of_run(self, run: Run) -> Values:
        """Coefficients that are not finite do not say what a fit predicts, so it is made again."""
        values, scheme = super().of_run(run), run.scheme
        lacking = np.any(~np.isfinite(run.values.t[:, self.kept]), axis=1)
        values.t[lacking] = np.nan
        if not lacking.any() or scheme.runs_callers_code or scheme.draws_under_null:
            return values
        # The solver's response is a copy, where the design's may be the caller's own column.
        model = with_response(self.model, self.model.problem.y)
        refits = FunctionOfFits(Coefficients(model), self._of_fit, is_glm=False)
        first, context = 0, run.context()
        for draws in run.replay():
            chosen = np.flatnonzero(lacking[first : first + len(draws)])
            if len(chosen):
                values.t[first + chosen] = scheme.evaluate(refits, draws[chosen], context).t
            first += len(draws)
        return values

    def _of_fit(self, fit: Fit) -> Array:
        solution = fit.model.solution
        eta = np.where(solution.fit.can_predict(self.x), solution.linear(self.x), np.nan)
        return self._on_scale(eta)
