"""The functions that make factors. They remember their levels, which new rows may not all have."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pyboot.checks import nearest, show
from pyboot.data import Factor, Value, as_factor, is_number, label, listed, numeric, to_number
from pyboot.language.contrasts import TRENDS, PatsyContrast, contrast_of
from pyboot.language.transforms import Learned, Reach, flag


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
    if ordered is None:
        return _Levels(chosen, found.ordered, found.contrast if found.ordered else None, names)
    return _Levels(chosen, flag("ordered", ordered), TRENDS if ordered else None, names)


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
    import patsy

    contrast = contrast_of(contrast)
    if not (isinstance(contrast, PatsyContrast) and contrast.kind is patsy.Treatment):
        return replace(learned, contrast=contrast)
    # Putting the reference first gives patsy's columns under R's names.
    has_column = np.any(contrast.code(learned.levels, full=False)[0], axis=1)
    return _Levels(tuple(learned.levels[i] for i in np.argsort(has_column, kind="stable")))


@dataclass
class _Numbers(Learned):
    """A column's labels as the numbers that they are, and other levels as their rank from 1."""

    levels: tuple[Any, ...] | None
    truncate: bool = False
    reach = Reach.NOTHING

    def __call__(self, x: Value) -> Value:
        if self.levels is not None:
            ranked = _Levels(self.levels)(x)
            if len(ranked.levels) > len(self.levels):
                raise ValueError(f"the level {ranked.labels[-1]!r} is new.")
            return ranked.spread(np.arange(1, len(self.levels) + 1))
        if isinstance(x, Factor) and None not in (numbers := _as_numbers(x)):
            x = x.spread(numbers)
        return np.trunc(numeric(x)) if self.truncate else numeric(x)


def as_integer(x: Value) -> Learned:
    return replace(as_numeric(x), truncate=True)


def as_numeric(x: Value) -> _Numbers:
    if not isinstance(x, Factor):
        return _Numbers(None)
    # As in R, a factor that the formula makes gives ranks even if its labels are numbers.
    if (x.is_text or x.column is not None) and None not in _as_numbers(x):
        return _Numbers(None)
    x.check()
    if x.column is not None and any(map(is_number, x.levels)):
        word = next(level for level in x.levels if not is_number(level))
        raise ValueError(
            f"column {x.column!r} holds numbers as categories, among labels such as {word!r}. "
            f"Recode those, or for the levels' ranks, write as.numeric(factor({x.column}))."
        )
    return _Numbers(x.levels)


def _as_numbers(x: Factor) -> list[float | None]:
    return [float(level) if is_number(level) else to_number(label(level)) for level in x.levels]
