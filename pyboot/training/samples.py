"""Rows as a learner gets them, from a formula or from `x` and `y`."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array, show
from pyboot.crossval import Outcome
from pyboot.data import as_frame, column_keys, from_foreign, per_row
from pyboot.formula import Design
from pyboot.language import name


@dataclass(frozen=True)
class Sample:
    """`x` has no column for the intercept. For an estimator it may be the caller's own frame.

    `outcome` has the response, unless the rows are only to be predicted. `design` is the
    one that these are the rows of, for as long as they are all its rows, unchanged.
    """

    x: Any
    names: tuple[str, ...]
    outcome: Outcome
    intercept: bool = True
    weights: Array | None = None
    offset: Array | None = None
    design: Design | None = None
    groups: Array | None = None

    @classmethod
    def of(cls, design: Design, outcome: Outcome) -> "Sample":
        intercept = design.formula.terms.intercept
        x, names = design.x[:, int(intercept) :], design.coding.names[intercept:]
        return cls(x, names, outcome, intercept, design.weights, design.offset, design)

    def __len__(self) -> int:
        return len(self.x)

    @property
    def width(self) -> int:
        return math.prod(self.x.shape[1:])

    @property
    def y(self) -> Array:
        return self.outcome.y

    @cached_property
    def _by_row(self) -> Any:
        return self.x.iloc if isinstance(self.x, pd.DataFrame) else np.ascontiguousarray(self.x)

    def take(self, rows: Array) -> "Sample":
        columns = self.weights, self.offset, self.groups
        weights, offset, groups = (None if v is None else v[rows] for v in columns)
        outcome = Outcome(self.outcome.name, self.y[rows], self.outcome.levels)
        x = self._by_row[rows]
        return Sample(x, self.names, outcome, self.intercept, weights, offset, groups=groups)

    def unlabelled(self, x: Any, offset: Array | None = None) -> "Sample":
        """Other rows, which are to be predicted."""
        return replace(self, x=x, offset=offset, weights=None, design=None, groups=None)


def as_predictors(x: Any, argument: str, names: Any = None) -> pd.DataFrame:
    """A frame of a frame, a column or a matrix. A matrix's columns get `names`, or x1, x2..."""
    if hasattr(x, "tocsr"):
        raise TypeError(
            f"{argument} cannot be a sparse matrix. Pass {argument}.toarray(), or pass the raw "
            "columns to a pipeline that makes the sparse ones."
        )
    x = from_foreign(x)
    if isinstance(x, pd.Series):
        label = names[0] if names and len(names) == 1 else "x1" if x.name is None else x.name
        return x.to_frame(label)
    if not isinstance(x, np.ndarray | list | tuple) or getattr(x, "dtype", np.dtype(int)).names:
        return as_frame(x, argument)
    if np.ndim(x) not in (1, 2):
        raise ValueError(f"{argument} must be a data frame or a matrix, not {show(x)}.")
    frame = pd.DataFrame(x).infer_objects()
    if names and len(names) != frame.shape[1]:
        raise ValueError(f"{argument} must have {len(names)} columns, not {frame.shape[1]}.")
    return frame.set_axis(names or [f"x{j + 1}" for j in range(frame.shape[1])], axis=1)


def joined(x: pd.DataFrame, y: Any) -> tuple[pd.DataFrame, str]:
    """One frame of the predictors and the response, and the response's text in a formula."""
    y = from_foreign(y)
    if np.ndim(y) == 2 and np.shape(y)[1] == 1:
        y = pd.DataFrame(y).iloc[:, 0]
    if np.ndim(y) != 1 or len(y) != len(x):
        raise ValueError(f"y must have one value for each of the {len(x):,} rows, not {show(y)}.")
    column = pd.Series(per_row("y", y, x)).set_axis(x.index)
    key = column.name if isinstance(column.name, str) else "y"
    if key in x and x[key].equals(column):
        raise ValueError(f"x holds the response {key!r} itself. Drop that column.")
    while key in column_keys(x):
        key += "_"
    return pd.concat([x, column.rename(key)], axis=1), name(key).text
