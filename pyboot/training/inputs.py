"""The caller's formula and data, or `x` and `y`, as the examples that a learner is given."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array, plural, show
from pyboot.data import (
    Factor,
    Logical,
    Matrix,
    Table,
    Value,
    as_factor,
    as_numbers,
    from_foreign,
    numeric,
    read,
)
from pyboot.formula import Design, Formula, build, formula_on
from pyboot.language import MAX_COLUMNS, mentions, name, parse
from pyboot.models import without_weightless

# Text with more distinct values than this may be numbers that were read as text.
_MOST_TEXT_CLASSES = 20
# More columns of numbers than this are read as one matrix, far faster than as a formula's terms.
_MOST_SEPARATE_COLUMNS = 100


@dataclass(frozen=True)
class Outcome:
    """The response: numbers, or the codes of classes. `levels` is empty for numbers."""

    name: str
    y: Array
    levels: tuple[Any, ...] = ()

    @classmethod
    def of(cls, name: str, value: Value, as_classes: bool) -> "Outcome":
        """With `as_classes`, whole numbers are labels too."""
        if isinstance(value, Matrix):
            raise ValueError(f"train needs a response of one column, which {name} is not.")
        if not isinstance(value, Factor | Logical) and not (as_classes and is_whole(value)):
            return cls(name, numeric(value).copy())
        classes = as_factor(value).used()
        classes.check(as_numbers=classes.is_text and len(classes.levels) > _MOST_TEXT_CLASSES)
        if len(classes.levels) < 2:
            raise ValueError(f"The response {name} has only the class {show(classes.labels[0])}.")
        return cls(name, classes.codes, plain_levels(classes))

    @property
    def value(self) -> Value:
        return Factor(self.y, self.levels) if self.levels else self.y

    @property
    def width(self) -> int:
        """The length of a prediction, as `crossval/runner` defines it."""
        return 1 + len(self.levels)

    def labelled(self, values: Array) -> Any:
        """Numbers as they are, and codes as a categorical."""
        if not self.levels:
            return np.array(values)
        codes = np.nan_to_num(values, nan=-1).astype(np.intp)
        return pd.Categorical.from_codes(codes, self.levels)

    def frame(self, y: Array, predictions: Array) -> pd.DataFrame:
        """caret's table of `pred`, `obs` and any probabilities."""
        columns = {"pred": self.labelled(predictions[:, 0]), "obs": self.labelled(y)}
        probabilities = dict(zip(self.levels, predictions.T[1:], strict=False))
        return pd.concat([pd.DataFrame(columns), pd.DataFrame(probabilities)], axis=1)

    def coded(self, value: Value) -> Array:
        """The response of other rows, in these terms."""
        if not self.levels:
            return numeric(value)
        found = as_factor(value)
        codes = found.with_levels(self.levels).codes
        if (codes < 0).any():
            new = found.labels[found.codes[codes.argmin()]]
            raise ValueError(f"{self.name} has the new class {new!r}.")
        return codes


def is_whole(value: Value) -> bool:
    return not (np.nan_to_num(numeric(value)) % 1).any()


def plain_levels(classes: Factor) -> tuple[Any, ...]:
    """The levels, with whole numbers as integers again."""
    levels = classes.levels
    return tuple(int(v) if isinstance(v, float) and v.is_integer() else v for v in levels)


def with_choice(probabilities: Array) -> Array:
    """The prediction of the likeliest class, from each class's probability."""
    return np.concatenate([probabilities.argmax(axis=-1)[..., None], probabilities], axis=-1)


@dataclass(frozen=True)
class Examples:
    """Rows to fit or to predict: the predictors `x`, their `names`, and the response `y`.

    `x` is a matrix with no column for the intercept, or the caller's own `x` for a learner that
    takes it raw. In rows that are only to be predicted, `y` means nothing. `design` is set only
    while these are all the rows of that design, unprocessed.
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
    def of(cls, design: Design, outcome: Outcome) -> "Examples":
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

    def take(self, rows: Array) -> "Examples":
        columns = self.weights, self.offset, self.groups
        weights, offset, groups = (None if v is None else v[rows] for v in columns)
        outcome = Outcome(self.outcome.name, self.y[rows], self.outcome.levels)
        x = self._by_row[rows]
        return Examples(x, self.names, outcome, self.intercept, weights, offset, groups=groups)

    def unlabelled(self, x: Any, offset: Array | None = None) -> "Examples":
        """Other rows, which are to be predicted."""
        return replace(self, x=x, offset=offset, weights=None, design=None, groups=None)


@dataclass(frozen=True)
class Layout:
    """The form in which the predictors came, which new rows must follow.

    With a formula there are no `columns`. Otherwise `x` was a "frame", an "array" or one column
    of "text". It `is_raw` if the learner gets it unchanged, to encode labels and fill gaps
    itself. It `is_named` if the caller named its columns. The `block` of columns bypasses the
    formula, and follows its columns as one matrix of numbers.
    """

    columns: tuple[Any, ...] = ()
    kind: str = "frame"
    is_raw: bool = False
    is_named: bool = False
    block: tuple[Any, ...] = ()

    @property
    def terms(self) -> str:
        """The right side of the formula that reads `x`."""
        if not self.block:
            return "1" if self.is_raw else "."
        block = set(self.block)
        return " + ".join(["1", *(name(str(key)).text for key in self.columns if key not in block)])

    def frame(self, newdata: Any, argument: str) -> pd.DataFrame:
        if not self.columns:
            return Table.of_frame(newdata, argument).data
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

    def raw_x(self, frame: pd.DataFrame) -> Any:
        """The predictors of `frame`, in the type in which the caller gave `x`."""
        x = _selected(frame, self.columns).copy()
        if self.kind == "text":
            return x.to_numpy()[:, 0]
        return x if self.kind == "frame" else x.to_numpy()

    def numbers(self, frame: pd.DataFrame) -> Array:
        """The `block` of `frame`, with NaN for what is missing."""
        block = _selected(frame, self.block)
        if not _are_numbers(block).all():
            block = block.apply(lambda column: as_numbers(str(column.name), read(column)))
        x = block.to_numpy(float, na_value=np.nan)
        if np.isinf(x).any():
            row, column = np.argwhere(np.isinf(x))[0]
            raise ValueError(f"{self.block[column]} is infinite in row {show(frame.index[row])}.")
        return x

    def new_rows(
        self, design: Design, like: Examples, frame: pd.DataFrame
    ) -> tuple[Examples, Array]:
        """The complete rows of `frame`, coded as `design` is, and their positions."""
        if self.is_raw:
            return like.unlabelled(self.raw_x(frame)), np.arange(len(frame))
        x, offset = design.new_rows(Table(frame))
        x = np.hstack([x, self.numbers(frame)]) if self.block else x
        rows = np.flatnonzero(~np.isnan(x).any(axis=1) & ~np.isnan(offset))
        return like.unlabelled(x[rows, int(like.intercept) :], offset[rows]), rows


def _selected(frame: pd.DataFrame, columns: tuple[Any, ...]) -> pd.DataFrame:
    labels = frame.columns.tolist()
    if tuple(labels[: len(columns)]) == columns and frame.columns.is_unique:
        return frame.iloc[:, : len(columns)]
    present = set(labels)
    if absent := [key for key in columns if key not in present]:
        raise ValueError(f"The data has no column {absent[0]!r}.")
    return frame[list(columns)]


def _are_numbers(frame: pd.DataFrame) -> Array:
    return np.array([dtype.kind in "fiu" for dtype in frame.dtypes.tolist()])


def _block_of(x: pd.DataFrame, needs_terms: bool) -> tuple[Any, ...]:
    """The columns of numbers, if they are many. A linear model `needs_terms` for them all."""
    if x.shape[1] <= _MOST_SEPARATE_COLUMNS:
        return ()
    if not x.columns.is_unique:
        twice = x.columns[x.columns.duplicated()][0]
        raise ValueError(f"x has more than one column named {twice!r}.")
    if needs_terms and x.shape[1] >= MAX_COLUMNS:
        raise ValueError(
            f"x has {x.shape[1]:,} columns, but lm and glm take fewer than {MAX_COLUMNS:,}. "
            "Use pre_process='pca', or a penalized estimator such as scikit-learn's Ridge."
        )
    block = tuple(x.columns[_are_numbers(x)].tolist())
    return block if len(block) > _MOST_SEPARATE_COLUMNS and not needs_terms else ()


def _has_name(column: Any) -> bool:
    return isinstance(column, pd.Series) and column.name not in (None, "")


@dataclass(frozen=True)
class Inputs:
    """The data of one call. `table` is a copy, because a result reads it long after `train`."""

    formula: str
    table: Table
    layout: Layout
    weights: Any

    @classmethod
    def of(cls, first: Any, second: Any, weights: Any, is_raw: bool, needs_terms: bool) -> "Inputs":
        if isinstance(first, str):
            return cls(first, Table.of_frame(second).copy(), Layout(), weights)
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
        block = () if is_raw else _block_of(x, needs_terms)
        layout = Layout(tuple(x.columns.tolist()), kind, is_raw, is_named, block)
        return cls(f"{response} ~ {layout.terms}", Table(frame).copy(), layout, weights)

    @property
    def variables(self) -> list[str]:
        """The names in the formula that are no columns, and can so be tuned."""
        names = (name for name, is_call in mentions((parse(self.formula),)) if not is_call)
        return [name for name in names if name != "." and name not in self.table]

    def design(self, variables: dict[str, Any], intercept: Any = None) -> Design:
        formula = formula_on(self.formula, self.table, self.weights, variables=variables)
        if intercept is not None:
            if not isinstance(intercept, bool):
                raise ValueError(f"intercept must be True or False, not {show(intercept)}.")
            formula = replace(formula, terms=replace(formula.terms, intercept=intercept))
        design = self._complete_in_block(formula) if self.layout.block else build(formula)
        return without_weightless(design, design.weights)

    @cached_property
    def _numbers(self) -> Array:
        return self.layout.numbers(self.table.data)

    def _complete_in_block(self, formula: Formula) -> Design:
        rows = np.flatnonzero(~np.isnan(self._numbers).any(axis=1))
        if not (dropped := len(self.table) - len(rows)):
            return build(formula)
        if not len(rows):
            raise ValueError("Every row of x has a missing value. Fill them in, or drop columns.")
        design = build(formula, rows)
        notes = (f"Dropped {plural(dropped, 'row')} with a missing value in x.", *design.notes)
        return replace(design, dropped=design.dropped + dropped, notes=notes)

    def examples(self, design: Design, outcome: Outcome) -> Examples:
        if self.layout.block:
            coded = Examples.of(design, outcome)
            x = np.hstack([coded.x, self._numbers[design.positions]])
            names = (*coded.names, *map(str, self.layout.block))
            return replace(coded, x=x, names=names, design=None)
        if not self.layout.is_raw:
            return Examples.of(design, outcome)
        x = self.layout.raw_x(self.table.take(design.positions).data)
        return Examples(x, (), outcome, weights=design.weights)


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
        return Table.of_frame(x, argument).data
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
    column = pd.Series(Table(x).per_row("y", y)).set_axis(x.index)
    key = column.name if isinstance(column.name, str) else "y"
    if key in x and x[key].equals(column):
        raise ValueError(f"x holds the response {key!r} itself. Drop that column.")
    while key in x:
        key += "_"
    return pd.concat([x, column.rename(key)], axis=1), name(key).text
