"""The functions that make factors. They remember their levels, which new rows may not all have."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pyboot.checks import nearest, show
from pyboot.formula.contrasts import PatsyContrast, contrast_of
from pyboot.formula.labels import label, to_number
from pyboot.formula.transforms import Learned, Reach, flag
from pyboot.formula.values import Factor, Value, as_factor, listed, numeric


@dataclass
class _Levels(Learned):
    levels: tuple[Any, ...]
    ordered: bool = False
    contrast: Any = None
    labels: tuple[Any, ...] | None = None
    reach = Reach.NOTHING

    def __call__(self, x: Value, *_: Value) -> Factor:
        found, familiar = as_factor(x).used(), set(map(label, self.levels))
        new = tuple(level for level in found.levels if label(level) not in familiar)
        codes = found.with_levels(self.levels + new).codes
        names = (self.labels or self.levels) + new
        merged = Factor(codes, names, self.ordered, self.contrast)
        return merged.with_levels(list(dict.fromkeys(names))) if self.labels else merged


def factor(x: Value, levels: Value = None, labels: Value = None, *, ordered: Any = None) -> _Levels:
    if isinstance(x, np.ndarray) and (abs(x) >= 2**53).any():
        raise ValueError(
            f"numbers as large as {np.nanmax(abs(x)):.0f} cannot all be told apart. "
            "Convert the column to text first."
        )
    found = as_factor(x).used()
    chosen = found.levels if levels is None else listed(levels)
    if levels is not None:
        _check_levels(found, list(map(label, chosen)))
    names = None if labels is None else listed(labels)
    if names is not None and len(names) != len(chosen):
        raise ValueError(f"{len(chosen)} levels need as many labels, not {show(names)}.")
    is_ordered = found.ordered if ordered is None else flag("ordered", ordered)
    return _Levels(chosen, is_ordered, labels=names)


def _check_levels(found: Factor, chosen: list[str]) -> None:
    if unlisted := sorted(set(found.labels) - set(chosen)):
        raise ValueError(f"levels lacks {unlisted[0]!r}. List it, or drop its rows first.")
    if len(set(chosen)) < len(chosen):
        raise ValueError(f"levels must be distinct, not {show(chosen)}.")


def relevel(x: Value, ref: Value) -> _Levels:
    found = as_factor(x)
    found.check()
    if not isinstance(ref, str):
        raise TypeError(
            f"ref must be a level in quotes, such as {found.labels[0]!r}, not {show(ref)}."
        )
    if ref not in found.labels:
        raise ValueError(f"ref={ref!r} is no level.{nearest(ref, found.labels)}")
    return _Levels(tuple(sorted(found.levels, key=lambda level: label(level) != ref)))


def categorical(x: Value, contrast: Any = None, levels: Value = None) -> _Levels:
    """R's and patsy's `C`. As in patsy, it gives dummies unless told otherwise."""
    learned = factor(x, levels, ordered=False)
    if contrast is None:
        return learned
    contrast = contrast_of(contrast)
    if not (isinstance(contrast, PatsyContrast) and contrast.kind.__name__ == "Treatment"):
        return replace(learned, contrast=contrast)
    # Putting the reference first gives patsy's columns under R's names.
    has_column = np.any(contrast.code(learned.levels, full=False)[0], axis=1)
    return _Levels(tuple(learned.levels[i] for i in np.argsort(has_column, kind="stable")))


@dataclass
class _Numbers(Learned):
    """Text as the numbers that it spells, and a factor as its level's rank from 1."""

    levels: tuple[Any, ...] | None
    truncate: bool = False
    reach = Reach.NOTHING

    def __call__(self, x: Value) -> Value:
        if self.levels is not None:
            ranked = _Levels(self.levels)(x)
            if len(ranked.levels) > len(self.levels):
                raise ValueError(f"the level {ranked.labels[-1]!r} is new.")
            return ranked.spread(np.arange(1, len(self.levels) + 1))
        if isinstance(x, Factor) and None not in (numbers := list(map(to_number, x.labels))):
            x = x.spread(numbers)
        return np.trunc(numeric(x)) if self.truncate else numeric(x)


def as_integer(x: Value) -> Learned:
    return replace(as_numeric(x), truncate=True)


def as_numeric(x: Value) -> _Numbers:
    if not isinstance(x, Factor) or (x.is_text and None not in map(to_number, x.labels)):
        return _Numbers(None)
    x.check()
    return _Numbers(x.levels)
