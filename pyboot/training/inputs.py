"""The caller's formula and data, or `x` and `y`, as samples: for training and for new rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array, show
from pyboot.crossval import Outcome, without_weightless
from pyboot.data import as_frame, column_keys, from_foreign
from pyboot.formula import Design, build, formula_on
from pyboot.language import mentions, parse
from pyboot.training.grid import Settings
from pyboot.training.samples import Sample, as_predictors, joined


@dataclass(frozen=True)
class Layout:
    """How predictors arrive: through a formula or, if there are `columns`, as `x`.

    `x` came as a "frame", an "array" or one column of "text". It is `untouched` where an
    estimator gets it so, for its own pipeline to encode labels and fill gaps. It `is_named`
    if the caller named its columns, which new rows must then match.
    """

    columns: tuple[Any, ...] = ()
    kind: str = "frame"
    untouched: bool = False
    is_named: bool = False

    def frame(self, newdata: Any, argument: str) -> pd.DataFrame:
        if not self.columns:
            return as_frame(newdata, argument)
        newdata = from_foreign(newdata)
        if self.is_named and _has_name(newdata) and self.columns != (newdata.name,):
            raise ValueError(
                f"{argument} is a Series named {show(newdata.name)}, but the model was trained on "
                f"{show(list(self.columns))}. Pass a data frame that has those columns."
            )
        frame = as_predictors(newdata, argument, list(self.columns))
        is_by_position = self.kind == "array" and frame.shape[1] == len(self.columns)
        if is_by_position and set(frame) != set(self.columns):
            return frame.set_axis(self.columns, axis=1)
        return frame

    def own_columns(self, frame: pd.DataFrame) -> Any:
        if absent := [key for key in self.columns if key not in frame]:
            raise ValueError(f"The data has no column {absent[0]!r}.")
        x = frame[list(self.columns)].copy()
        if self.kind == "text":
            return x.to_numpy()[:, 0]
        return x if self.kind == "frame" else x.to_numpy()

    def new_rows(self, design: Design, like: Sample, frame: pd.DataFrame) -> tuple[Sample, Array]:
        """The rows that are complete, and their positions."""
        if self.untouched:
            return like.unlabelled(self.own_columns(frame)), np.arange(len(frame))
        x, offset = design.new_rows(frame)
        rows = np.flatnonzero(~np.isnan(x).any(axis=1) & ~np.isnan(offset))
        return like.unlabelled(x[rows, int(like.intercept) :], offset[rows]), rows


def _has_name(column: Any) -> bool:
    return isinstance(column, pd.Series) and column.name not in (None, "")


@dataclass(frozen=True)
class Inputs:
    """`frame` is a copy, because a result goes back to its columns long after `train`."""

    formula: str
    frame: pd.DataFrame
    layout: Layout
    weights: Any

    @classmethod
    def of(cls, first: Any, second: Any, weights: Any, untouched: bool) -> "Inputs":
        if isinstance(first, str):
            return cls(first, as_frame(second).copy(), Layout(), weights)
        if isinstance(second, str):
            raise TypeError(
                f"train takes a formula and then the data, or x and then y, not y={show(second)}."
            )
        first = from_foreign(first)
        x = as_predictors(first, "x")
        kind = "array" if isinstance(first, np.ndarray | list | tuple) else "frame"
        if kind == "array" and isinstance(second, pd.Series) and len(second) == len(x):
            x.index = second.index
        if np.ndim(first) == 1 and pd.api.types.is_string_dtype(x.iloc[:, 0]):
            kind = "text"
        frame, response = joined(x, second)
        is_named = _has_name(first) or not isinstance(first, pd.Series | np.ndarray | list | tuple)
        layout = Layout(tuple(x.columns), kind, untouched, is_named)
        formula = f"{response} ~ {'1' if untouched else '.'}"
        return cls(formula, frame.copy(), layout, weights)

    @property
    def variables(self) -> list[str]:
        """The names in the formula that are no columns, and can so be tuned."""
        columns, named = column_keys(self.frame), mentions((parse(self.formula),))
        return [name for name, is_call in named if not is_call and name not in (*columns, ".")]

    def design(self, variables: Settings, intercept: Any = None) -> Design:
        formula = formula_on(self.formula, self.frame, self.weights, variables=variables)
        if intercept is not None:
            if not isinstance(intercept, bool):
                raise ValueError(f"intercept must be True or False, not {show(intercept)}.")
            formula = replace(formula, terms=replace(formula.terms, intercept=intercept))
        design = build(formula)
        return without_weightless(design, design.weights)

    def sample(self, design: Design, outcome: Outcome) -> Sample:
        if not self.layout.untouched:
            return Sample.of(design, outcome)
        x = self.layout.own_columns(self.frame.iloc[design.positions])
        return Sample(x, (), outcome, weights=design.weights)
