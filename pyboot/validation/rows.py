"""The rows that `cv_glm` and `train` split, and the plans that both make of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array
from pyboot.formula.groups import groups_of, strata_of_groups
from pyboot.formula.values import Factor, Value, as_factor
from pyboot.validation.plans import Plan, from_labels, leave_one_out


@dataclass(frozen=True)
class Rows:
    """What is split: the `positions` of the complete rows of `frame`, with their response."""

    frame: pd.DataFrame
    positions: Array
    y: Value
    strata: Factor | None = None
    groups: Factor | None = None

    @classmethod
    def of(
        cls, frame: pd.DataFrame, positions: Array, y: Value, strata: Any, groups: Any
    ) -> "Rows":
        """`strata` and `groups` are as the caller gave them."""

        def read(argument: str, given: Any) -> Factor | None:
            return None if given is None else groups_of(argument, given, frame, positions)

        return cls(frame, positions, y, read("strata", strata), read("groups", groups))

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def units(self) -> int:
        return len(self if self.groups is None else self.groups.levels)

    @property
    def unit_classes(self) -> Value:
        """What is spread evenly over the splits: a value for each row, or for each group."""
        if self.groups is None:
            return self.y if self.strata is None else self.strata
        if self.strata is None:
            return as_factor(np.zeros(self.units))
        return replace(self.strata, codes=strata_of_groups(self.strata, self.groups, "group"))

    def check_folds(self, argument: str, k: int) -> None:
        if k > self.units:
            noun = "rows" if self.groups is None else "groups"
            raise ValueError(
                f"{argument}={k} folds need as many {noun}, but there are {self.units}."
            )

    def leave_each_out(self) -> Plan:
        if self.groups is None:
            return leave_one_out(len(self))
        return from_labels([self.groups.codes], "leave-one-group-out")

    def k_fold(self, runs: Sequence[Array], k: int, is_stratified: bool) -> Plan:
        """The plan of each repeat's fold for each row."""
        grouped = f"{k}-fold" if self.groups is None else f"grouped {k}-fold"
        return from_labels(runs, f"stratified {grouped}" if is_stratified else grouped)
