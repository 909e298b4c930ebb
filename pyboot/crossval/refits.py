"""A model refitted on every split of a plan, on the batched solver."""

import hashlib
import pickle
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from pyboot.checks import Array, plural, show
from pyboot.crossval.costs import Cost, OwnCost, squared_error
from pyboot.crossval.plans import Plan
from pyboot.data import Factor, Logical, as_factor, cells, members
from pyboot.engine import Engine, tiles
from pyboot.formula import Design
from pyboot.language import Stateful
from pyboot.models import LeastSquares, Model, Refits, Solver, Status

_NOTES = {
    Status.SEPARATED: "were separated; their predictions are those of the last iteration",
    Status.UNCONVERGED: "were unconverged; their predictions are those of the last iteration",
    Status.BOUNDARY: "lie on the boundary, with some means at the end of their range",
}


@dataclass
class HeldOut:
    """`y` and `predictions` follow `plan.test`. The rest has an entry for each split.

    `overall` is the cost of the split's model on all rows. A split in `failures` has NaN.
    """

    y: Array
    predictions: Array
    status: Array
    overall: Array
    failures: dict[int, str] = field(default_factory=dict)

    @classmethod
    def blank(cls, rows: int, splits: int) -> "HeldOut":
        y, predictions, overall = (np.full(size, np.nan) for size in (rows, rows, splits))
        return cls(y, predictions, np.zeros(splits, dtype=np.int8), overall)

    @classmethod
    def join(cls, parts: list["HeldOut"]) -> "HeldOut":
        columns = zip(*((p.y, p.predictions, p.status, p.overall) for p in parts), strict=True)
        y, predictions, status, overall = map(np.concatenate, columns)
        failures = {split: why for part in parts for split, why in part.failures.items()}
        return cls(y, predictions, status, overall, failures)

    @property
    def notes(self) -> tuple[str, ...]:
        counts, total = np.bincount(self.status, minlength=len(Status)), len(self.status)
        return tuple(
            f"{counts[status]:,} of {plural(total, 'training fit')} {note}."
            for status, note in _NOTES.items()
            if counts[status]
        )


def cross_fit(
    model: Model,
    plan: Plan,
    engine: Engine,
    cost: Cost | OwnCost | None = None,
    strict: bool = True,
) -> HeldOut:
    """Predict each split's held-out rows. One that cannot be is an error, if `strict`."""
    task = _Task(model, plan, cost, strict)
    blocks = list(task.blocks())
    parts = engine.run(task, blocks, len(plan), threads=not isinstance(cost, OwnCost))
    whole = HeldOut.blank(len(plan.test), len(plan))
    for splits, part in zip(blocks, parts, strict=True):
        places = plan.places(splits)
        whole.y[places], whole.predictions[places] = part.y, part.predictions
        whole.status[splits], whole.overall[splits] = part.status, part.overall
        whole.failures |= part.failures
    return whole


def relearned(model: Model, rows: Array) -> Model:
    """The model on all its rows, with terms that have learned from `rows` alone."""
    design = model.design
    if not design.learners:
        return model
    return replace(model, design=design.with_memory(design.learn_from(rows)))


class _Task:
    def __init__(self, model: Model, plan: Plan, cost: Cost | OwnCost | None, strict: bool) -> None:
        self.model, self.plan, self.cost, self.strict = model, plan, cost, strict
        self.shared = None if model.design.learners else _Refitter(model)

    def blocks(self) -> Iterator[Array]:
        """Groups of splits whose terms learn the same, and which can so share a design."""
        if self.shared:
            groups, size = [np.arange(len(self.plan))], self.block_size(self.shared.solver)
        else:
            groups = members(_lessons(self.model.design, self.plan))
            size = max(len(self.plan) // 4, 256)
        for group in groups:
            yield from np.array_split(group, -(-len(group) // size))

    def block_size(self, solver: Solver) -> int:
        is_closed_form = self.plan.leaves_one_out and solver.family.is_linear
        if is_closed_form and (self.cost is None or _is_squared_error(self.cost)):
            return min(2**18 // solver.basis.rank, 2**22 // solver.basis.rank**2) + 1
        return solver.block_size

    def __call__(self, splits: Array) -> HeldOut:
        try:
            refitter = self.shared or _Refitter(
                relearned(self.model, self.plan.train_rows(splits[0]))
            )
        except ValueError as error:
            if self.strict:
                raise
            part = HeldOut.blank(self.plan.sizes[splits].sum(), len(splits))
            part.failures = dict.fromkeys(splits.tolist(), str(error))
            return part
        size = self.block_size(refitter.solver)
        parts = [self.refit(refitter, splits[i : i + size]) for i in range(0, len(splits), size)]
        return HeldOut.join(parts)

    def refit(self, refitter: "_Refitter", splits: Array) -> HeldOut:
        plan, solver = self.plan, refitter.solver
        refits, failures = solver.refit(plan.weights(splits)), {}
        for i, solution in refits.hard.items():
            if why := refitter.obstacle(solution.fit, plan, splits[i]):
                if self.strict:
                    raise ValueError(why)
                failures[int(splits[i])] = why
        rows = plan.test[plan.places(splits)]
        if plan.leaves_one_out:
            predictions = solver.predict_each(refits, rows)
        else:
            tests = enumerate(map(plan.test_rows, splits))
            predictions = np.concatenate([solver.predict_one(refits, *test) for test in tests])
        overall = refitter.overall(refits, self.cost)
        if failures:
            failed = np.isin(splits, list(failures))
            overall[failed] = predictions[np.repeat(failed, plan.sizes[splits])] = np.nan
        return HeldOut(solver.problem.y[rows], predictions, refits.status, overall, failures)


class _Refitter:
    """One design's solver, with what cross-validation asks of its refits."""

    def __init__(self, model: Model) -> None:
        self.model, self.solver = model, Solver(model)
        if not model.aliased:
            return
        known = model.solution.fit.can_predict(model.design.x) | (model.problem.prior > 0)
        if not known.all():
            raise ValueError(
                f"Row {show(model.design.index[known.argmin()])} cannot be predicted: only rows "
                f"of weight 0 tell of {', '.join(model.aliased)}. Leave them out of the data."
            )

    def overall(self, refits: Refits, cost: Cost | OwnCost | None) -> Array:
        """The cost of each refit on all rows."""
        solver, y = self.solver, self.model.problem.y
        if cost is None:
            return np.full(len(refits), np.nan)
        if isinstance(cost, OwnCost):
            return np.array([cost(y, solver.predict_one(refits, i)) for i in range(len(refits))])
        if solver.family.is_linear and _is_squared_error(cost):
            (total, gradient, gram), moves = self._quadratic, refits.moves
            costs = (total + np.vecdot(moves @ gram - 2 * gradient, moves)) / len(y)
            costs[list(refits.hard)] = [cost(y, solver.predict_one(refits, i)) for i in refits.hard]
            return costs
        sums = (
            cost.losses(y[c], solver.predict(refits, c)).sum(axis=1)
            for c in tiles(len(refits), len(y))
        )
        return np.sum(list(sums), axis=0) / len(y)

    @cached_property
    def _quadratic(self) -> tuple[float, Array, Array]:
        """The unweighted sum of squares as a quadratic in the distance from the full fit."""
        q, residuals = self.solver.basis.q, self.model.problem.y - self.model.mu
        return residuals @ residuals, q @ residuals, q @ q.T

    def obstacle(self, fit: LeastSquares, plan: Plan, split: int) -> str | None:
        """Why a training fit cannot predict one of its held-out rows, if so."""
        design, test = self.model.design, plan.test_rows(split)
        known = fit.can_predict(design.x[test])
        if known.all():
            return None
        row, train = test[known.argmin()], plan.train_rows(split)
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
        return f"{start} cannot estimate {self.model.names[np.flatnonzero(needed)[-1]]}."


def _is_squared_error(cost: Cost | OwnCost) -> bool:
    return isinstance(cost, Cost) and cost.losses is squared_error


def _lessons(design: Design, plan: Plan) -> Array:
    """A number for each split, which is the same where the terms learn the same."""
    learned = [design.memory[node.text] for node in design.learners]
    if not plan.leaves_one_out or any(isinstance(lesson, Stateful) for lesson in learned):
        return np.arange(len(plan))
    # Leaving out one or another of two equal rows teaches the same.
    columns = np.column_stack(
        [np.asarray(cells(value)) for value in design.learning_table.columns.values()]
        or [np.zeros(plan.n)]
    )
    _, firsts, twins = np.unique(columns[plan.test], axis=0, return_index=True, return_inverse=True)
    digests = []
    for split in firsts:
        memory = design.learn_from(plan.train_rows(split))
        lesson = [vars(memory[node.text]) for node in design.learners]
        digests.append(hashlib.sha256(pickle.dumps(lesson)).hexdigest())
    return np.unique(digests, return_inverse=True)[1][twins.ravel()]
