"""Learning a design's transforms again from a fold's training rows.

A transform is a call that learns from data, such as `scale(x)` or `ns(x, 4)`. If it learned from
all rows, the held-out ones would leak into the fit.
"""

import hashlib
import pickle
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np
import pandas as pd

from pyboot.checks import Array
from pyboot.data import Matrix, Value, cells, numeric, take
from pyboot.engine import Engine, Sample, Weights
from pyboot.formula.design import Design, build
from pyboot.language import (
    Call,
    Evaluator,
    Memory,
    Node,
    Opaque,
    Reach,
    RegressionSpline,
    Scope,
    Stateful,
    walk,
)


class Relearning:
    """The `transforms` of a design that each fold must learn again, innermost first.

    A regression predicts the same from any basis of the same columns, so it need not relearn
    `poly(x, 2)` or `scale(x)`. Say that the `basis_matters` to a method that measures distances
    or penalises coefficients.
    """

    def __init__(self, design: Design, basis_matters: bool = False) -> None:
        self.design = design
        self.transforms = _transforms(design, basis_matters)

    @property
    def is_needed(self) -> bool:
        """If not, the design serves every fold as it is."""
        return bool(self.transforms)

    def on(self, training_rows: Array) -> Design:
        """All the design's rows, with the transforms learned from these positions among them."""
        if not self.is_needed:
            return self.design
        memory = self._learn(training_rows, self.transforms)
        design = build(self.design.formula, self.design.rows, memory)
        if design.dropped:
            raise ValueError(
                "Terms that learn from a training set leave some rows without a value. "
                f"{design.notes[0]} A cut() at quantiles needs include.lowest = TRUE."
            )
        return design

    @property
    def changes_only_numbers(self) -> bool:
        """Whether each fold has the same response, offset and columns, but for numbers in those."""
        design, formula = self.design, self.design.formula
        others = {node.text for node in (formula.terms.response, *formula.offsets)}
        return (
            isinstance(design.x, np.ndarray)
            and not others & self._variables.keys()
            and all(isinstance(design.values[t], np.ndarray | Matrix) for t in self._variables)
            and not any(isinstance(design.memory[node.text], Opaque) for node in self.transforms)
        )

    def matrices(self, counts: Weights, training_rows: Iterable[Array]) -> tuple[Array, Array]:
        """The `x` that `on` gives for each of a block of folds, if it `changes_only_numbers`.

        Also returns for which folds that holds. The others must go through `on`.
        """
        design, size, n = self.design, len(counts), len(self.design.x)
        values, is_valid = self._one_by_one(training_rows, size)
        if (has_weight := design.formula.has_weight) is not None:
            counts = Weights(counts.array * has_weight[design.positions])
        for text, (spline, sample) in self._splines.items():
            block, has_knots = spline.by_blocks(sample, counts)
            values[text], is_valid = block(sample.columns[0]), is_valid & has_knots
        rows = np.tile(np.arange(n), size)
        values |= {text: take(value, rows) for text, value in self._fixed_values.items()}
        return design.coding.matrix(values, size * n).reshape(size, n, -1), is_valid

    def _one_by_one(self, folds: Iterable[Array], size: int) -> tuple[dict[str, Value], Array]:
        """The stacked values of the variables that learn by their own code, and where valid."""
        nodes = [node for text, node in self._variables.items() if text not in self._splines]
        inside = {each.text for node in nodes for each in walk(node)}
        transforms = [node for node in self.transforms if node.text in inside]
        n = len(self.design.x)
        rows = np.tile(np.arange(n), size if nodes else 0)
        values = {node.text: take(self.design.values[node.text], rows) for node in nodes}
        is_valid = np.full(size, not nodes)
        for i, training_rows in enumerate(folds if nodes else ()):
            with suppress(ValueError):
                evaluator = Evaluator(self._inputs, self._learn(training_rows, transforms))
                found = [np.asarray(cells(evaluator.variable(node))) for node in nodes]
                for value, own in zip(values.values(), found, strict=True):
                    np.asarray(cells(value))[i * n : (i + 1) * n] = own
                is_valid[i] = all(np.isfinite(own).all() for own in found)
        return values, is_valid

    def leave_one_out_groups(self, rows: Array, progress: bool | None = False) -> Array:
        """A code for each of `rows`, equal where leaving them out gives the same design."""
        if any(isinstance(self.design.memory[node.text], Stateful) for node in self.transforms):
            return np.arange(len(rows))
        everyone = np.arange(len(self.design.x))
        memory = self._learn(everyone, self.transforms)
        keys = [key for node in self.transforms for key in self._leave_out_keys(node, memory)]
        # Of rows with equal keys, only the first needs to be tried.
        table = pd.DataFrame(np.column_stack([np.zeros(len(everyone)), *keys])[rows])
        equal_to = table.groupby(list(table), dropna=False).ngroup().to_numpy()
        firsts = np.unique(equal_to, return_index=True)[1]
        digests = Engine(progress=progress).serial(
            lambda row: self._digest(np.delete(everyone, row)), rows[firsts, None], len(firsts)
        )
        return np.unique(digests, return_inverse=True)[1][equal_to]

    def _leave_out_keys(self, node: Call, memory: Memory) -> list[Array]:
        """Columns that are equal in two rows only if the transform learns the same without each."""
        transform, has_weight = memory[node.text], self.design.formula.has_weight
        all_teach = has_weight is None or has_weight[self.design.positions].all()
        if isinstance(transform, RegressionSpline) and all_teach and self._reads_one_column(node):
            x = Evaluator(self._inputs, memory)(node.args[0])
            if isinstance(x, np.ndarray):
                return [transform.leave_out_codes(x)]
        columns = self._inputs.columns
        return [np.asarray(cells(columns[key])) for key in self._inputs.used_by([node])]

    def _reads_one_column(self, node: Call) -> bool:
        """Whether only its first argument reads the data, and that row by row."""
        others = [*node.args[1:], *dict(node.keywords).values()]
        inner = (each for arg in node.args[:1] for each in walk(arg))
        is_plain = not any(each.text in self.design.memory for each in inner)
        return bool(node.args) and is_plain and not self._inputs.used_by(others)

    def _digest(self, training_rows: Array) -> str:
        memory = self._learn(training_rows, self.transforms)
        learned = [vars(memory[node.text]) for node in self.transforms]
        return hashlib.sha256(pickle.dumps(learned)).hexdigest()

    def _learn(self, rows: Array, transforms: Sequence[Call]) -> Memory:
        design, has_weight = self.design, self.design.formula.has_weight
        stale = {node.text for node in transforms if self._is_relearned(node)}
        memory = {text: learned for text, learned in design.memory.items() if text not in stale}
        if has_weight is not None:
            rows = rows[has_weight[design.positions[rows]]]
        evaluator = Evaluator(self._inputs.take(rows), memory)
        for node in transforms:
            if node.text not in stale:
                evaluator.check_on(node, self._positions_among_weighted[rows])
            else:
                evaluator.study(node)
        return memory

    def _is_relearned(self, node: Node) -> bool:
        """A Python call on plain columns cannot be: it keeps its values, or is refused."""
        return not isinstance(self.design.memory[node.text], Opaque) or self.design.learns(node)

    @cached_property
    def _variables(self) -> dict[str, Node]:
        """The formula's variables that have one of the transforms in them."""
        texts = {node.text for node in self.transforms}
        variables = self.design.formula.variables
        return {v.text: v for v in variables if any(node.text in texts for node in walk(v))}

    @cached_property
    def _splines(self) -> dict[str, tuple[RegressionSpline, Sample]]:
        """The variables that are splines which learn by blocks, each with its argument."""
        found, memory = {}, self.design.memory
        for node in self.transforms:
            spline = memory[node.text]
            is_plain = node.text in self._variables and self._reads_one_column(node)
            if is_plain and isinstance(spline, RegressionSpline) and spline.learns_by_blocks:
                x = numeric(Evaluator(self._inputs, dict(memory)).variable(node.args[0]))
                found[node.text] = spline, spline.sample_of(x)
        return found

    @cached_property
    def _fixed_values(self) -> dict[str, Value]:
        design = self.design
        fixed = design.formula.terms.predictors.keys() - self._variables.keys()
        return design.coding.conform({text: design.values[text] for text in fixed})

    @cached_property
    def _inputs(self) -> Scope:
        """The columns that those variables read, in the design's rows."""
        scope = self.design.formula.scope
        columns = {key: scope.columns[key] for key in scope.used_by(self._variables.values())}
        unlabelled = Scope(columns, scope.variables, pd.RangeIndex(len(scope.index)))
        return unlabelled.take(self.design.positions)

    @cached_property
    def _positions_among_weighted(self) -> Array:
        """Each row's position among those that the transforms first learned from."""
        mask, positions = self.design.formula.has_weight, self.design.positions
        return positions if mask is None else (np.cumsum(mask) - 1)[positions]


def _transforms(design: Design, basis_matters: bool) -> tuple[Call, ...]:
    terms, memory = design.formula.terms, design.memory

    def reach(node: Node) -> Reach:
        return memory[node.text].reach if node.text in memory else Reach.NOTHING

    found: dict[str, Call] = {}
    for variable in design.formula.variables if memory else ():
        calls = [n for n in walk(variable) if isinstance(n, Call) and n.text in memory]
        calls = [call for call in calls if any(map(reach, walk(call)))]
        changes_only_basis = (
            calls == [variable]
            and reach(variable) == Reach.BASIS
            and variable != terms.response
            and terms.has_margins(variable.text)
        )
        if basis_matters or not changes_only_basis:
            found |= {call.text: call for call in calls}
    return tuple(found.values())
