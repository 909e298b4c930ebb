"""The `Model` that `boot`, `cv_glm` and `validate` resample, from the caller's formula or fit."""

from dataclasses import replace
from typing import Any

import numpy as np

from pyboot.checks import Array, plural
from pyboot.data import Table
from pyboot.formula import Design, build, formula_on
from pyboot.models.bridge import is_covered, model_from_statsmodels, refuse_family
from pyboot.models.families import family_of
from pyboot.models.fit import Fit
from pyboot.models.model import Model


def is_fit(value: Any) -> bool:
    """Whether it is a fit of ours or a statsmodels result."""
    return isinstance(value, Fit) or (hasattr(value, "model") and hasattr(value, "params"))


def needs_statsmodels(specification: Any, fit_options: Any = None) -> bool:
    """Whether refits must be statsmodels' own, so that `model_on` will not do."""
    specification = _unwrapped(specification)
    is_theirs = is_fit(specification) and not isinstance(specification, Fit)
    return fit_options is not None or (is_theirs and not is_covered(specification))


def model_on(table: Table, specification: Any, family: Any = None, grouped: bool = False) -> Model:
    """The model that a formula or a fit specifies, on the rows of `table`.

    A fit lends its formula, family, weights and offset. `grouped` says that the caller keeps
    dependent rows together, as in clusters.
    """
    if not is_fit(specification):
        return Model(build(formula_on(specification, table)), family_of(family))
    refuse_family(family)
    specification = _unwrapped(specification)
    if not isinstance(specification, Fit):
        return model_from_statsmodels(specification, table, grouped)
    if specification.is_subset:
        raise ValueError(
            "The fit was made with subset=, so it is unclear which rows to resample. "
            "Fit it without, and pass those rows as the data."
        )
    model = specification.model
    return replace(model, design=build(model.design.formula.on(table)))


def _unwrapped(specification: Any) -> Any:
    """Our own fit, if this is its `sm`. Anything else stays as it is."""
    if isinstance(specification, Fit):
        return specification
    return getattr(specification, "pyboot_fit", specification)


def on_weighted_rows(model: Model) -> Model:
    """The model less its rows of weight 0, or with no trials."""
    design = without_weightless(model.design, model.response.weights)
    return model if design is model.design else replace(model, design=design)


def without_weightless(design: Design, weights: Array | None) -> Design:
    """The design less its rows of weight 0, which then reach no term, fold or score."""
    if weights is None or weights.all():
        return design
    if not weights.any():
        raise ValueError("Every row has a weight of 0.")
    formula, weightless = design.formula, design.positions[weights == 0]
    others = formula.scope.take(np.delete(np.arange(len(formula.scope.index)), weightless))
    memory = build(formula.with_scope(others)).memory
    kept = build(formula, design.positions[weights != 0], memory)
    notes = (*design.notes, f"Dropped {plural(len(weightless), 'row')} of weight 0.")
    return replace(kept, dropped=design.dropped + kept.dropped + len(weightless), notes=notes)
