"""The fold predictor for linear and generalized linear models, on the batched solver."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from pyboot.checks import Array, plural, show
from pyboot.crossval.losses import Loss
from pyboot.crossval.runner import FoldPredictor, HeldOut
from pyboot.crossval.splits import Splits
from pyboot.data import Factor, Logical, as_factor, members
from pyboot.engine import TILE, tiles
from pyboot.formula import Design, Relearning, build
from pyboot.models import LeastSquares, Model, Refits, Solver, Status

# The multiplications in a block of closed-form deletions: a few milliseconds' work, so that
# threads share a wide design's blocks.
_CLOSED_FORM_WORK = 2**22
# Each block whose terms relearn builds a design and a solver, so there are few and large ones.
_RELEARNED_BLOCKS = 4
_SMALLEST_RELEARNED_BLOCK = 256


class GlmPredictor(FoldPredictor):
    """Refits one model to each split's training rows, and predicts the held-out means.

    With a `cost`, it also scores each refit on all rows. If `strict`, a split that cannot be
    predicted is an error, and otherwise a failure.
    """

    # The notes on refits that did not simply converge.
    troubles: ClassVar[Mapping[Status, str]] = {
        Status.SEPARATED: "were separated; their predictions are those of the last iteration",
        Status.UNCONVERGED: "were unconverged; their predictions are those of the last iteration",
        Status.BOUNDARY: "lie on the boundary, with some means at the end of their range",
    }

    def __init__(
        self, model: Model, splits: Splits, cost: Loss | None = None, *, strict: bool = False
    ) -> None:
        super().__init__(splits)
        self.model, self.cost, self.strict = model, cost, strict
        self.relearning = Relearning(model.design)
        # Unless terms learn from the training rows, one design serves every split.
        self._shared = None if self.relearning.is_needed else Refitter(model)

    @property
    def threads(self) -> bool:
        return self.cost is None or not self.cost.is_own

    def blocks(self) -> Iterator[Array]:
        """Blocks of splits whose terms learn the same, and which can so share a design."""
        splits = self.splits
        if self._shared:
            groups, size = [np.arange(len(splits))], self._batch_size(self._shared.solver)
        elif splits.leaves_one_out:
            groups = members(self.relearning.leave_one_out_groups(splits.test))
            size = max(len(splits) // _RELEARNED_BLOCKS, _SMALLEST_RELEARNED_BLOCK)
        else:
            groups, size = [np.arange(len(splits))], 1
        for group in groups:
            yield from np.array_split(group, -(-len(group) // size))

    def predict(self, block: Array) -> HeldOut:
        splits = self.splits
        try:
            refitter = self._shared or Refitter(self.relearned(splits.train_rows(block[0])))
        except ValueError as error:
            if self.strict:
                raise
            return self._failed(block, str(error))
        size = self._batch_size(refitter.solver)
        batches = (block[start : start + size] for start in range(0, len(block), size))
        return HeldOut.join([self._refit(refitter, batch) for batch in batches])

    def relearned(self, rows: Array) -> Model:
        """The model on all its rows, with terms that have learned from `rows` alone."""
        if not self.relearning.is_needed:
            return self.model
        return replace(self.model, design=self.relearning.on(rows))

    def _batch_size(self, solver: Solver) -> int:
        is_closed_form = self.splits.leaves_one_out and solver.family.is_linear
        if is_closed_form and (self.cost is None or self.cost.is_mean_square):
            return min(TILE // solver.basis.rank, _CLOSED_FORM_WORK // solver.basis.rank**2) + 1
        return solver.block_size

    def _failed(self, block: Array, why: str) -> HeldOut:
        rows = self.splits.sizes[block].sum()
        return replace(
            HeldOut.blank(1, rows, 1),
            observed=np.full(rows, np.nan),
            failures={(split, 0): why for split in block.tolist()},
            overall=None if self.cost is None else np.full((1, len(block)), np.nan),
        )

    def _refit(self, refitter: "Refitter", block: Array) -> HeldOut:
        splits, solver = self.splits, refitter.solver
        refits = solver.refit(splits.weights(block))
        failures = self._failures(refitter.model, refits, block)
        if splits.leaves_one_out:
            rows = splits.test[block]
            means = solver.predict_each(refits, rows)
        else:
            tests = list(map(splits.test_rows, block))
            rows = np.concatenate(tests)
            means = np.concatenate([solver.predict_one(refits, *test) for test in enumerate(tests)])
        overall = None if self.cost is None else refitter.overall(refits, self.cost)[None]
        if failures:
            failed = np.isin(block, [split for split, _ in failures])
            means[np.repeat(failed, splits.sizes[block])] = np.nan
        notes = self._troubles_of(refits)
        return HeldOut(means[None, :, None], failures, notes, solver.problem.y[rows], overall)

    def _troubles_of(self, refits: Refits) -> Counter[str]:
        counts = np.bincount(refits.status, minlength=len(Status))
        return +Counter({note: int(counts[status]) for status, note in self.troubles.items()})

    def _failures(self, model: Model, refits: Refits, block: Array) -> dict[tuple[int, int], str]:
        failures = {}
        for i, solution in refits.hard.items():
            if why := _why_unpredictable(model, solution.fit, self.splits, block[i]):
                if self.strict:
                    raise ValueError(why)
                failures[int(block[i]), 0] = why
        return failures


def without_weightless(design: Design, weights: Array | None) -> Design:
    """The design less its rows of weight 0, which then reach no term, fold or score."""
    if weights is None or weights.all():
        return design
    if not weights.any():
        raise ValueError("Every row has a weight of 0.")
    formula, weightless = design.formula, design.positions[weights == 0]
    others = formula.scope.take(np.delete(np.arange(len(formula.scope.index)), weightless))
    memory = build(formula.with_scope(others)).memory
    kept = build(formula, design.positions[weights != 0], memory)
    notes = (*design.notes, f"Dropped {plural(len(weightless), 'row')} of weight 0.")
    return replace(kept, dropped=design.dropped + kept.dropped + len(weightless), notes=notes)


class Refitter:
    """The solver of one design, which can score its refits on all rows."""

    def __init__(self, model: Model) -> None:
        self.model, self.solver = model, Solver(model)

    def overall(self, refits: Refits, cost: Loss) -> Array:
        solver, y = self.solver, self.model.problem.y

        def of_refit(i: int) -> float:
            return cost(y, solver.predict_one(refits, i))

        if cost.form == "whole":
            return cost.measure(y, solver.predict(refits)[..., None])
        if cost.is_mean_square and solver.family.is_linear:
            (total, gradient, gram), moves = self._quadratic, refits.moves
            costs = (total + np.vecdot(moves @ gram - 2 * gradient, moves)) / len(y)
            costs[list(refits.hard)] = list(map(of_refit, refits.hard))
            return costs
        totals = sum(
            cost.measure(y[rows], solver.predict(refits, rows)[..., None]).sum(axis=1)
            for rows in tiles(len(refits), len(y))
        )
        return cost.from_mean(np.asarray(totals) / len(y))

    @cached_property
    def _quadratic(self) -> tuple[float, Array, Array]:
        """The unweighted sum of squares as a quadratic in the distance from the full fit."""
        q, residuals = self.solver.basis.q, self.model.problem.y - self.model.mu
        return residuals @ residuals, q @ residuals, q @ q.T


def _why_unpredictable(model: Model, fit: LeastSquares, splits: Splits, split: int) -> str | None:
    """Why a split's training fit cannot predict one of its held-out rows, if so."""
    design, test = model.design, splits.test_rows(split)
    known = fit.can_predict(design.x[test])
    if known.all():
        return None
    row, train = test[known.argmin()], splits.train_rows(split)
    start = f"Held-out row {show(design.index[row])} cannot be predicted: its training rows"
    for text in design.formula.terms.predictors:
        if isinstance(design.values[text], Factor | Logical):
            factor = as_factor(design.values[text])
            if factor.codes[row] not in factor.codes[train]:
                return (
                    f"{start} lack the level {factor.labels[factor.codes[row]]!r} of {text}. "
                    "Merge rare levels, or stratify the folds by it."
                )
    needed = fit.null[np.argmax(abs(fit.null @ design.x[row]))]
    return f"{start} cannot estimate {model.names[np.flatnonzero(needed)[-1]]}."
