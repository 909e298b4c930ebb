"""The fold predictor for linear and generalized linear models, on the batched solver."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial
from itertools import pairwise
from typing import ClassVar

import numpy as np

from pyboot.blockwise import Fits, Resamples, Selection
from pyboot.checks import Array, show
from pyboot.crossval.losses import Loss
from pyboot.crossval.runner import FoldPredictor, HeldOut
from pyboot.crossval.splits import Splits
from pyboot.data import Factor, Logical, as_factor, members
from pyboot.formula import Relearning
from pyboot.models import (
    ExpandedSums,
    LeastSquares,
    Model,
    Problem,
    Refits,
    SeparatedSolver,
    Solver,
    Status,
    solver_of,
)

# The error allowed in a row's expanded loss, as a share of the mean loss.
_TOLERANCE = 1e-9
# With fewer rows left out of one design, scoring each refit on all rows is faster than expanding.
_FEWEST_EXPANDED = 200
# Each block whose terms relearn builds a design and a solver, so there are few and large ones.
_RELEARNED_BLOCKS = 4
_SMALLEST_RELEARNED_BLOCK = 256
# The cells of the designs that are fitted together, which then stay in the cache, and the most
# that one of them may have.
_STACKED_CELLS, _LARGEST_STACKED = 2**19, 2**22
_LARGEST_THREADED = 2**26  # 64 MB: a larger design is built again in only one thread at a time
# The copies of a design that refits need: a basis and a cold fit's rows, then a basis of that fit's
# own for a GLM, and a new design and its columns for terms that relearn.
_COPIES, _GLM_COPIES, _RELEARNED_COPIES = 2, 1, 2
_BYTES_PER_ROW = 256  # for its scores, means, predictions and so on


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
        self,
        model: Model,
        splits: Splits,
        cost: Loss | None = None,
        *,
        strict: bool = False,
        progress: bool | None = False,
    ) -> None:
        super().__init__(splits)
        self.model, self.cost, self.strict, self.progress = model, cost, strict, progress
        self.relearning = Relearning(model.design)
        _require_memory(model, self.relearning.is_needed)
        # Unless terms learn from the training rows, one design serves every split.
        self._shared = None if self.relearning.is_needed else self._refitter(model, len(splits))
        self._stacks = self.relearning.is_needed and self._can_stack()

    @property
    def threads(self) -> bool:
        if self.relearning.is_needed and _bytes_of(self.model) > _LARGEST_THREADED:
            return False
        return self.cost is None or not self.cost.is_own

    def blocks(self) -> Iterator[Array]:
        """Blocks of splits that share a design, or whose own designs are fitted together."""
        splits = self.splits
        if self._shared:
            groups, size = [np.arange(len(splits))], self._batch_size(self._shared.solver)
        elif splits.leaves_one_out:
            groups = members(self.relearning.leave_one_out_groups(splits.test, self.progress))
            size = max(len(splits) // _RELEARNED_BLOCKS, _SMALLEST_RELEARNED_BLOCK)
        else:
            size = _STACKED_CELLS // self.model.design.x.size + 1 if self._stacks else 1
            groups = [np.arange(len(splits))]
        for group in groups:
            yield from np.array_split(group, -(-len(group) // size))

    def predict(self, block: Array) -> HeldOut:
        return self._on_own_designs(block) if self._stacks else self._on_one_design(block)

    def _can_stack(self) -> bool:
        """Whether the splits' designs can be fitted together, from the fit to all rows."""
        model = self.model
        return (
            not self.splits.leaves_one_out
            and self.relearning.changes_only_numbers
            and model.design.x.size <= _LARGEST_STACKED
            and model.family.is_concave
            and model.solution.status == Status.CONVERGED
            and model.rank == len(model.names)
        )

    def _on_own_designs(self, block: Array) -> HeldOut:
        """A split whose design or fit is in doubt is refitted alone."""
        problem, counts = self.model.problem, self.splits.weights(block)
        with np.errstate(all="ignore"):
            x, is_valid = self.relearning.matrices(counts, map(self.splits.train_rows, block))
            given = x, problem.y, problem.family, problem.weights, problem.offset
            selection = Selection(Resamples(counts, self.splits.n))
            fits = Fits(selection, *given, intercept=problem.intercept, near=self.model)
            eta, alone = fits.eta, np.flatnonzero(fits.doubtful | ~is_valid)
        parts = [
            self._on_one_design(block[start:stop])
            if start in alone
            else self._held_out(block[start:stop], eta[start:stop], counts.array[start:stop])
            for start, stop in pairwise(np.unique([0, *alone, *alone + 1, len(block)]))
        ]
        return HeldOut.join(parts)

    def _held_out(self, block: Array, eta: Array, counts: Array) -> HeldOut:
        """From the linear predictors of regular fits, which were trained on these counts."""
        splits, y, mean = self.splits, self.model.problem.y, self.model.family.mean
        rows = splits.test[splits.places(block)]
        means = mean(eta[np.repeat(np.arange(len(block)), splits.sizes[block]), rows])
        overall = None if self.cost is None else _costs(self.cost, y, mean(eta))[None]
        return HeldOut(means[None, :, None], observed=y[rows], overall=overall)

    def _on_one_design(self, block: Array) -> HeldOut:
        splits = self.splits
        try:
            refitter = self._shared or self._refitter(
                self.relearned(splits.train_rows(block[0])), len(block)
            )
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

    def _refitter(self, model: Model, count: int) -> "Refitter":
        expands = self.splits.leaves_one_out and count >= _FEWEST_EXPANDED
        return Refitter(model, self.cost, expands)

    def _batch_size(self, solver: Solver) -> int:
        if self.splits.leaves_one_out and (self.cost is None or self.cost.is_of_sums):
            return solver.leave_out_block_size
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
        if failures:
            failed = np.isin(block, [split for split, _ in failures])
            means[np.repeat(failed, splits.sizes[block])] = np.nan
        notes, overall = self._troubles_of(refits), refitter.overall(refits)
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


def _bytes_of(model: Model) -> int:
    x = model.design.x
    return x.nbytes if isinstance(x, np.ndarray) else 0


def _require_memory(model: Model, relearns: bool) -> None:
    """Refuse at once if there is no room for the refits. Memory that is never written is free."""
    copies = _COPIES + _GLM_COPIES * (not model.family.is_linear) + _RELEARNED_COPIES * relearns
    rows, columns = model.design.x.shape
    size = copies * _bytes_of(model) + _BYTES_PER_ROW * rows
    try:
        np.empty(size, np.uint8)
    except MemoryError:
        raise ValueError(
            f"Refitting {rows:,} rows by {columns:,} columns needs {size / 2**30:,.1f} GiB more "
            "memory than the design, and there is not so much. Use fewer rows or terms."
        ) from None


class Refitter:
    """The solver of one design, which can score its refits on all rows.

    If it `expands`, its refits are to be many, and each without one row.
    """

    def __init__(self, model: Model, cost: Loss | None, expands: bool) -> None:
        self.model, self.cost = model, cost
        is_separated = expands and model.solution.status == Status.SEPARATED
        self.solver = SeparatedSolver(model) if is_separated else solver_of(model)
        self.expands = expands and self.solver.has_closed_leave_out

    def overall(self, refits: Refits) -> Array | None:
        """Each refit's cost on all rows, in a row as `HeldOut` has it."""
        solver, y, cost = self.solver, self.model.problem.y, self.cost
        if cost is None:
            return None
        if not cost.is_of_sums:
            return _costs(cost, y, solver.predict(refits))[None]
        if cost.is_squared_error and solver.family.is_linear:
            (total, gradient, gram), moves = self._quadratic, refits.moves
            squares = total + np.vecdot(moves @ gram - 2 * gradient, moves)
            costs = cost.from_mean(np.maximum(squares, 0) / len(y))
        else:
            sums, totals = self._sums
            costs = cost.from_sums(sums(refits.moves), totals)
        costs[list(refits.hard)] = [cost(y, solver.predict_one(refits, i)) for i in refits.hard]
        return costs[None]

    @cached_property
    def _sums(self) -> tuple[ExpandedSums, Array]:
        """The cost's sums for any move, and the totals of its factors."""
        assert self.cost is not None
        solver, y = self.solver, self.model.problem.y
        terms, factors = partial(_terms, self.cost, solver.problem), self.cost.factors(y)
        sizes, allowed = np.zeros(0), np.zeros(len(y))
        if self.expands:
            sizes = solver.leave_out_sizes
            allowed += _TOLERANCE * abs(terms(solver.eta[None], slice(None))).mean()
        sums = ExpandedSums(solver.basis.q, solver.eta, terms, factors, allowed, sizes)
        return sums, factors.sum(axis=1)

    @cached_property
    def _quadratic(self) -> tuple[float, Array, Array]:
        """The unweighted sum of squares as a quadratic in the distance from the full fit."""
        q, residuals = self.solver.basis.q, self.model.problem.y - self.model.mu
        return residuals @ residuals, q @ residuals, q @ q.T


def _costs(cost: Loss, y: Array, means: Array) -> Array:
    """The cost of each row of `means`."""
    found = cost.measure(y, means[..., None])
    return found if cost.form == "whole" else cost.from_mean(found.mean(axis=1))


def _terms(cost: Loss, problem: Problem, eta: Array, rows: Array | slice) -> Array:
    return cost.terms(problem.y[rows], problem.family.mean(eta))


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
