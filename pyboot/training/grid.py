"""The grid of candidates: each a value for the learner's parameters and the formula's variables.

Candidates that agree on the variables share one design, and form a `Variant`.
"""

import itertools
import numbers
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array, must_fit, nearest, show, whole
from pyboot.data import same
from pyboot.formula import Design
from pyboot.training.inputs import Examples, Inputs, Outcome
from pyboot.training.learners import Learner, Settings

# caret's default `tuneLength`.
_USUAL_LENGTH = 3
# A larger grid is a mistake, and merely listing it could fill the memory.
_MOST_CANDIDATES = 100_000
_ADVICE = "Try a coarse grid first, and then a finer one near its best."


@dataclass(frozen=True)
class Grid:
    """The candidates. `rows` are in the caller's order, in which caret deals out its seeds."""

    rows: list[Settings]

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def names(self) -> list[str]:
        return list(self.rows[0])

    def crossed(self, values: Mapping[str, Any]) -> "Grid":
        return Grid(_limited(row | more for more in _product(values) for row in self.rows))

    def order(self, signs: Mapping[str, int]) -> Array:
        """Sort the rows by the numeric columns in `signs`: rising for 1, falling for -1."""
        keys = [
            [signs[name] * row[name] for row in self.rows]
            for name in self.names
            if name in signs and all(isinstance(row[name], numbers.Real) for row in self.rows)
        ]
        return np.lexsort([np.arange(len(self)), *reversed(keys)])

    def sharing(self, names: list[str]) -> list[Array]:
        """The groups of rows that agree on `names`."""
        groups: dict[Any, list[int]] = {}
        for position, row in enumerate(self.rows):
            groups.setdefault(tuple(_identity(row[name]) for name in names), []).append(position)
        return [np.array(group) for group in groups.values()]

    def columns(self) -> dict[str, Any]:
        """A column for each parameter. None stays None, and is not made a missing number."""
        found = {name: [row[name] for row in self.rows] for name in self.names}
        return {
            name: values if all(map(np.isscalar, values)) else np.fromiter(values, object)
            for name, values in found.items()
        }


def spelled(settings: Settings) -> str:
    return ", ".join(f"{name} = {show(value)}" for name, value in settings.items())


def full_grid(
    learner: Learner, inputs: Inputs, tune_grid: object, tune_length: object, is_single: bool
) -> Grid:
    """The caller's grid, with the usual values of any of the method's parameters that it lacks."""
    rows = _rows_of(tune_grid)
    _check_names(_names_in(rows), learner, inputs)
    grid = _grid_of(rows, learner.completed)
    usual = 1 if is_single else _USUAL_LENGTH
    length = usual if tune_length is None else whole("tune_length", tune_length)
    if length > _MOST_CANDIDATES and any(p.usual for p in learner.parameters.values()):
        raise ValueError(
            f"tune_length={length} is past the limit of {_MOST_CANDIDATES:,} candidates. {_ADVICE}"
        )
    lacking = {
        name: parameter.usual(length)
        for name, parameter in learner.parameters.items()
        if parameter.usual and name not in grid.names
    }
    # As in caret, a method with nothing to tune has one candidate at any length.
    if tune_length is not None and learner.parameters and not lacking:
        why = "tune_grid gives the values" if grid.names else f"{learner.name} has no usual grid"
        raise ValueError(f"tune_length={length} has nothing to do, because {why}.")
    grid = grid.crossed(lacking)
    if is_single and len(grid) > 1:
        raise ValueError(f"method='none' cannot choose among {len(grid)} candidates. Give one.")
    return grid


def _rows_of(tune_grid: Any) -> list[Settings]:
    """A dict is crossed, like R's expand.grid; a data frame or a ParameterGrid gives the rows."""
    if tune_grid is None:
        return [{}]
    if isinstance(tune_grid, pd.DataFrame):
        return _limited(tune_grid.to_dict("records"))
    if isinstance(tune_grid, Mapping):
        return _product(tune_grid)
    if hasattr(tune_grid, "param_grid") and isinstance(tune_grid, Iterable):
        return _limited(tune_grid)
    if isinstance(tune_grid, list | tuple) and all(isinstance(p, Mapping) for p in tune_grid):
        return _limited(row for part in tune_grid for row in _product(_as_axes(part)))
    raise TypeError(
        f"tune_grid must be a dict such as {{'k': [1, 3]}} or a data frame, not {show(tune_grid)}."
    )


def _as_axes(part: Mapping[str, Any]) -> dict[str, Any]:
    """In a list of dicts a tuple is one value, such as the sizes of a network's layers."""
    axes = list | range | np.ndarray | pd.Series | pd.Index
    return {name: value if isinstance(value, axes) else [value] for name, value in part.items()}


def _product(values: Mapping[str, Any]) -> list[Settings]:
    # `product` would first list each axis in full, however long.
    axes = [_limited(v) if _is_axis(v) else [v] for v in reversed(list(values.values()))]
    return _limited(
        dict(zip(values, reversed(row), strict=True)) for row in itertools.product(*axes)
    )


def _is_axis(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | Mapping)


def _limited(rows: Iterable[Any]) -> list[Settings]:
    first = list(itertools.islice(rows, _MOST_CANDIDATES + 1))
    if len(first) > _MOST_CANDIDATES:
        raise ValueError(
            f"tune_grid has over {_MOST_CANDIDATES:,} candidates, which is the limit. {_ADVICE}"
        )
    return first


def _names_in(rows: list[Settings]) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in row))


def _grid_of(rows: list[Settings], completed: Callable[[Settings], Settings]) -> Grid:
    """`completed` adds the method's own values to a row that lacks a name of the others."""
    if not rows:
        raise ValueError("tune_grid needs rows, but has none.")
    names = _names_in(rows)
    rows = [row if len(row) == len(names) else completed(row) for row in rows]
    if lacking := [name for name in names if any(name not in row for row in rows)]:
        raise ValueError(
            f"tune_grid needs rows that have the same names, but one lacks {lacking[0]!r}."
        )
    grid = Grid([{name: _plain(row[name]) for name in names} for row in rows])
    for group in grid.sharing(grid.names):
        if len(group) > 1:
            raise ValueError(f"tune_grid has {spelled(grid.rows[group[0]])} more than once.")
    return grid


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _identity(value: Any) -> Any:
    """A key that is equal for values that make the same candidate."""
    # To scikit-learn, 1 and 1.0 can be a count and a share.
    return repr(value) if np.isscalar(value) or isinstance(value, list | tuple) else id(value)


def _check_names(names: list[str], learner: Learner, inputs: Inputs) -> None:
    variables = inputs.variables
    known = [*learner.parameters, *variables] + ["intercept"] * learner.traits.tunes_intercept
    for name in names:
        if name in learner.parameters and name in variables:
            raise ValueError(
                f"tune_grid's {name!r} is both a parameter of {learner.name} and a variable of "
                "the formula. Rename the variable."
            )
        if name not in known:
            raise ValueError(
                f"tune_grid has {show(name)}, which is no parameter of {learner.name} and no "
                f"variable of the formula.{_hint(name, known, inputs)}"
            )


def _hint(name: str, known: list[str], inputs: Inputs) -> str:
    if nested := [other for other in known if other.endswith(f"__{name}")]:
        return f" Did you mean {' or '.join(map(repr, nested))}?"
    if name in inputs.table:
        return " It is a column of the data."
    return nearest(name, known) or (f" They are {show(known)}." if known else "")


@dataclass(frozen=True)
class Variant:
    """The formula at one value of its variables, and the grid's `rows` that have that value."""

    rows: Array
    settings: list[Settings]
    design: Design
    examples: Examples


def variants_of(learner: Learner, inputs: Inputs, grid: Grid) -> list[Variant]:
    names = [name for name in grid.names if name not in learner.parameters]
    variants: list[Variant] = []
    for rows in (groups := grid.sharing(names)):
        variables = {name: grid.rows[rows[0]][name] for name in names}
        intercept = None if "intercept" in inputs.variables else variables.pop("intercept", None)
        design = inputs.design(variables, intercept)
        # Each design holds its variables as well as its matrix.
        size = 2 * 8 * design.x.size * len(groups) if len(groups) > 1 else 0
        must_fit(f"The designs of {len(groups):,} versions of the formula", size, _ADVICE)
        if variants:
            _check_comparable(variants[0].design, design, variables)
        outcome = variants[0].examples.outcome if variants else _outcome(design, learner)
        settings = [{k: v for k, v in grid.rows[row].items() if k not in names} for row in rows]
        variants.append(Variant(rows, settings, design, inputs.examples(design, outcome)))
    return variants


def _outcome(design: Design, learner: Learner) -> Outcome:
    response = design.formula.terms.response
    if design.learns(response):
        raise ValueError(
            f"The response {response.text} learns from the data, so each split would have its "
            "own. Make it a column first."
        )
    return Outcome.of(response.text, design.response, as_classes=not learner.traits.numbers)


def _check_comparable(first: Design, other: Design, variables: Settings) -> None:
    if not np.array_equal(first.positions, other.positions):
        raise ValueError(
            f"With {spelled(variables)} other rows are incomplete, so the candidates cannot be "
            "compared. Drop those rows first."
        )
    if not same(first.response, other.response):
        raise ValueError(
            f"With {spelled(variables)} the response changes, so the errors cannot be compared."
        )
