"""Learning a design's transforms again from a fold's training rows.

A transform is a call that learns from data, such as `scale(x)` or `ns(x, 4)`. If it learned from
all rows, the held-out ones would leak into the fit.
"""

import hashlib
import pickle
from functools import cached_property

import numpy as np
import pandas as pd

from pyboot.checks import Array
from pyboot.data import cells
from pyboot.engine import Engine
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
        design = build(self.design.formula, self.design.rows, self._learn(training_rows))
        if design.dropped:
            raise ValueError(
                "Terms that learn from a training set leave some rows without a value. "
                f"{design.notes[0]} A cut() at quantiles needs include.lowest = TRUE."
            )
        return design

    def leave_one_out_groups(self, rows: Array, progress: bool | None = False) -> Array:
        """A code for each of `rows`, equal where leaving them out gives the same design."""
        if any(isinstance(self.design.memory[node.text], Stateful) for node in self.transforms):
            return np.arange(len(rows))
        everyone = np.arange(len(self.design.x))
        memory = self._learn(everyone)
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
        memory = self._learn(training_rows)
        learned = [vars(memory[node.text]) for node in self.transforms]
        return hashlib.sha256(pickle.dumps(learned)).hexdigest()

    def _learn(self, rows: Array) -> Memory:
        design, has_weight = self.design, self.design.formula.has_weight
        stale = {node.text for node in self.transforms if self._is_relearned(node)}
        memory = {text: learned for text, learned in design.memory.items() if text not in stale}
        if has_weight is not None:
            rows = rows[has_weight[design.positions[rows]]]
        evaluator = Evaluator(self._inputs.take(rows), memory)
        for node in self.transforms:
            if node.text not in stale:
                evaluator.check_on(node, self._positions_among_weighted[rows])
            else:
                evaluator.study(node)
        return memory

    def _is_relearned(self, node: Node) -> bool:
        """A Python call on plain columns cannot be: it keeps its values, or is refused."""
        return not isinstance(self.design.memory[node.text], Opaque) or self.design.learns(node)

    @cached_property
    def _inputs(self) -> Scope:
        """The columns that the transforms read, in the design's rows."""
        scope = self.design.formula.scope
        columns = {key: scope.columns[key] for key in scope.used_by(self.transforms)}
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
