"""Keeps the coefficients of a fit inside a user's statistic the same from replicate to replicate.

A resample that lacks a level has fewer coefficients, and one that lacks the reference level has
others under the same names. So each fit is lined up with the same model's on the original data.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pyboot.checks import Array
from pyboot.context import call_context
from pyboot.models.model import Model

# For each coefficient in order, what it is measured against.
_Baselines = dict[str, tuple[Any, ...]]


@dataclass
class Originals:
    """The fits that a statistic made of the original data, by their formulas."""

    fits: dict[Any, list[_Baselines]] = field(default_factory=dict)
    is_recording: bool = True

    def line_up(self, model: Model) -> tuple[tuple[str, ...], Array] | None:
        """The original's names, and the position of each here or -1; None if nothing changed."""
        formula, own = model.design.formula, _baselines(model)
        key = formula.terms.response.text, formula.terms.terms, formula.scope.settings()
        known = self.fits.get(key, [])
        if own in known:
            return None
        if self.is_recording:
            self.fits[key] = [*known, own]
            return None
        original = min(
            (other for other in known if own.keys() <= other.keys()), key=len, default={}
        )
        if not original:
            return None
        places = {name: j for j, name in enumerate(own) if own[name] == original[name]}
        return tuple(original), np.array([places.get(name, -1) for name in original])


def lined_up(model: Model, values: Array) -> tuple[tuple[str, ...], Array]:
    """The names and the values of an array with a model's coefficients along each axis."""
    active = call_context().original_fits
    if active is None or (found := active.line_up(model)) is None:
        return model.names, values
    names, places = found
    return names, np.pad(values, (0, 1), constant_values=np.nan)[np.ix_(*[places] * values.ndim)]


def _baselines(model: Model) -> _Baselines:
    coding, null = model.design.coding, model.solution.fit.null
    found: _Baselines = coding.baselines() if coding.levels else dict.fromkeys(model.names, ())
    # A coefficient also changes its meaning when it absorbs one that is not estimable.
    for lost, combination in zip(model.aliased if len(null) else (), null, strict=True):
        for j in np.flatnonzero(combination):
            found[model.names[j]] += (lost,)
    return found
