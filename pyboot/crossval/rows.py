"""The rows that `cv_glm` and `train` split, and the plans that both make of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array, plural
from pyboot.crossval.folds import first_copies
from pyboot.crossval.plans import Plan, from_labels, leave_one_out
from pyboot.data import Factor, Value, as_factor, copies_in, groups_of, strata_of_groups, take
from pyboot.formula import Design, build


def without_weightless(design: Design, weights: Array | None) -> Design:
    """The design less its rows of weight 0, which then reach no term, fold or score."""
    if weights is None or weights.all():
        return design
    if not weights.any():
        raise ValueError("Every row has a weight of 0.")
    formula, weightless = design.formula, design.positions[weights == 0]
    others = formula.table.take(np.delete(np.arange(len(formula.table.index)), weightless))
    memory = build(replace(formula, table=others)).memory
    kept = build(formula, design.positions[weights != 0], memory)
    notes = (*design.notes, f"Dropped {plural(len(weightless), 'row')} of weight 0.")
    return replace(kept, dropped=design.dropped + kept.dropped + len(weightless), notes=notes)


@dataclass(frozen=True)
class Rows:
    """What is split: the `positions` of the rows of `frame` that are used, with their response.

    Inside `boot`, a row can have copies, and `originals` then has the first copy of each row.
    `groups` are what no split may part: the `given_groups`, joined wherever they share copies.
    """

    frame: pd.DataFrame
    positions: Array
    y: Value
    strata: Factor | None = None
    given_groups: Factor | None = None
    originals: Array | None = None

    @classmethod
    def of(
        cls, frame: pd.DataFrame, positions: Array, y: Value, strata: Any, groups: Any
    ) -> "Rows":
        """`strata` and `groups` are as the caller gave them."""

        def read(argument: str, given: Any) -> Factor | None:
            return None if given is None else groups_of(argument, given, frame, positions)

        copies = copies_in(frame)
        originals = None if copies is None else first_copies(copies[positions])
        return cls(frame, positions, y, read("strata", strata), read("groups", groups), originals)

    def __len__(self) -> int:
        return len(self.positions)

    @cached_property
    def groups(self) -> Factor | None:
        if self.originals is None:
            return self.given_groups
        if self.given_groups is None:
            return as_factor(self.originals.astype(float))
        return _joined(self.given_groups, self.originals)

    @cached_property
    def distinct(self) -> Array:
        """The rows that are no copy of an earlier one."""
        return np.arange(len(self)) if self.originals is None else np.unique(self.originals)

    @property
    def units(self) -> int:
        return len(self if self.groups is None else self.groups.levels)

    @property
    def unit_classes(self) -> Value:
        """What is spread evenly over the splits: a value for each row, or for each group."""
        if self.given_groups is None or self.groups is None:
            return take(self.y if self.strata is None else self.strata, self.distinct)
        if self.strata is None:
            return as_factor(np.zeros(self.units))
        return replace(self.strata, codes=strata_of_groups(self.strata, self.groups, "group"))

    def fold_count(self, argument: str, k: int | None) -> int:
        """`k` folds, or by default one for each unit. Copies can leave room for only that many."""
        most = len(self if self.given_groups is None else self.given_groups.levels)
        if (k or 2) > most or self.units < 2:
            noun = "rows" if self.given_groups is None else "groups"
            count = most if (k or 2) > most else self.units
            raise ValueError(
                f"{argument}={k or 2} folds need as many {noun}, but there are {count}."
            )
        return min(k or most, self.units)

    def distinct_sizes(self, plan: Plan) -> Array:
        """How many rows each split holds out, with copies counted once."""
        if self.originals is None:
            return plan.sizes
        return np.add.reduceat(self.originals[plan.test] == plan.test, plan.bounds[:-1], dtype=int)

    def needs_pooling(self, plan: Plan) -> bool:
        """Whether some folds are single rows, on which an RMSE or an AUC is not what it says.

        Among splits that stand alone, such as bootstrap resamples, a stray one does not count.
        """
        is_single = self.distinct_sizes(plan) == 1
        return bool(is_single.all() if len(plan) == plan.repeats else is_single.any())

    def leave_each_out(self) -> Plan:
        if self.groups is None:
            return leave_one_out(len(self))
        return from_labels([self.groups.codes], "leave-one-group-out")

    def k_fold(self, runs: Sequence[Array], k: int, is_stratified: bool) -> Plan:
        """The plan of each repeat's fold for each row."""
        grouped = f"{k}-fold" if self.groups is None else f"grouped {k}-fold"
        return from_labels(runs, f"stratified {grouped}" if is_stratified else grouped)


def _joined(groups: Factor, originals: Array) -> Factor:
    """The groups, with any that share copies of a row made one, under the label of the first."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    pairs, count = (groups.codes, groups.codes[originals]), len(groups.levels)
    links = coo_array((np.ones(len(originals)), pairs), shape=(count, count))
    joined = connected_components(links, directed=False)[1]
    firsts = np.unique(joined, return_index=True)[1]
    return Factor(joined[groups.codes].astype(np.intp), tuple(groups.levels[i] for i in firsts))
