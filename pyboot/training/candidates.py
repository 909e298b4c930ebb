"""The candidates of one call of `train`, checked, and grouped by the design that they share."""

from dataclasses import dataclass

import numpy as np

from pyboot.checks import Array, nearest, show, whole
from pyboot.crossval import Outcome
from pyboot.data import same
from pyboot.formula import Design
from pyboot.training.grid import Grid, Settings, grid_of, names_in, rows_of, spelled
from pyboot.training.inputs import Inputs
from pyboot.training.learners.base import Learner
from pyboot.training.samples import Sample

_USUAL_LENGTH = 3


@dataclass(frozen=True)
class Variant:
    """The formula at one value of its variables, and the grid's `rows` that have that value."""

    rows: Array
    settings: list[Settings]
    design: Design
    sample: Sample


def full_grid(
    learner: Learner, inputs: Inputs, tune_grid: object, tune_length: object, is_single: bool
) -> Grid:
    """The caller's grid, with the usual values of any of the method's parameters that it lacks."""
    rows = rows_of(tune_grid)
    _check_names(names_in(rows), learner, inputs)
    grid = grid_of(rows, learner.completed)
    usual = 1 if is_single else _USUAL_LENGTH
    length = usual if tune_length is None else whole("tune_length", tune_length)
    lacking = {k: v for k, v in learner.usual_grid(length).items() if k not in grid.names}
    # As in caret, a method with nothing to tune has one candidate at any length.
    if tune_length is not None and learner.parameters and not lacking:
        why = "tune_grid gives the values" if grid.names else f"{learner.name} has no usual grid"
        raise ValueError(f"tune_length={length} has nothing to do, because {why}.")
    grid = grid.crossed(lacking)
    if is_single and len(grid) > 1:
        raise ValueError(f"method='none' cannot choose among {len(grid)} candidates. Give one.")
    return grid


def _check_names(names: list[str], learner: Learner, inputs: Inputs) -> None:
    variables = inputs.variables
    known = [*learner.parameters, *variables, *learner.formula_settings]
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
    if name in inputs.frame:
        return " It is a column of the data."
    return nearest(name, known) or (f" They are {show(known)}." if known else "")


def simplicity(learner: Learner, grid: Grid) -> dict[str, int]:
    """1 for a name whose smaller values are simpler, -1 for larger, and 0 if it is not known."""
    return {name: learner.parameters.get(name, 1) for name in grid.names}


def variants_of(learner: Learner, inputs: Inputs, grid: Grid) -> list[Variant]:
    names = [name for name in grid.names if name not in learner.parameters]
    variants: list[Variant] = []
    for rows in grid.sharing(names):
        variables = {name: grid.rows[rows[0]][name] for name in names}
        intercept = None if "intercept" in inputs.variables else variables.pop("intercept", None)
        design = inputs.design(variables, intercept)
        if variants:
            _check_comparable(variants[0].design, design, variables)
        outcome = variants[0].sample.outcome if variants else _outcome(design, learner)
        settings = [{k: v for k, v in grid.rows[row].items() if k not in names} for row in rows]
        variants.append(Variant(rows, settings, design, inputs.sample(design, outcome)))
    return variants


def _outcome(design: Design, learner: Learner) -> Outcome:
    response = design.formula.terms.response
    if design.learns(response):
        raise ValueError(
            f"The response {response.text} learns from the data, so each split would have its "
            "own. Make it a column first."
        )
    return Outcome.of(response.text, design.response, as_classes=not learner.takes_numbers)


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
