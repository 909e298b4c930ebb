"""Rows of weight 0, which are dropped before any resampling so that none is drawn or scored."""

from dataclasses import replace

import numpy as np

from pyboot.checks import Array, plural
from pyboot.formula import Design, build
from pyboot.models.model import Model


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
