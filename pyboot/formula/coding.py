"""Which columns each term gets. patsy chooses the contrasts; the names and order are R's."""

import itertools
import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from pyboot.checks import Array, must_fit, show
from pyboot.formula.terms import Terms
from pyboot.formula.transforms import MAX_COLUMNS, poly
from pyboot.formula.values import Factor, Logical, Matrix, Value, as_factor, numeric

INTERCEPT = "(Intercept)"
MAX_FACTORS_IN_TERM = 10


@dataclass(frozen=True)
class _Part:
    """One variable's columns in one term. A factor without `contrast` gets dummies."""

    variable: str
    suffixes: tuple[str, ...]
    contrast: Array | None = None

    def columns(self, value: Value) -> Array:
        """The columns, as the rows of a matrix."""
        if not isinstance(value, Factor):
            return value.values.T if isinstance(value, Matrix) else numeric(value)[None]
        if self.contrast is not None:
            return self.contrast.T[:, value.codes]
        count = len(value.levels)
        return value.codes == np.arange(count - len(self.suffixes), count)[:, None]


@dataclass(frozen=True)
class Coding:
    """The recipe for a design matrix, as plain data that pickles."""

    blocks: tuple[tuple[_Part, ...], ...]
    levels: dict[str, tuple[Any, ...]]
    names: tuple[str, ...]

    def matrix(self, values: dict[str, Value], rows: int) -> Array:
        must_fit("The design matrix", 8 * rows * len(self.names), "Use fewer rows or terms.")
        columns, start = np.empty((len(self.names), rows)), 0
        for block in self.blocks:
            product = block[0].columns(values[block[0].variable]) if block else np.ones((1, 1))
            for part in block[1:]:
                product = (part.columns(values[part.variable])[:, None] * product).reshape(-1, rows)
            columns[start : start + len(product)] = product
            start += len(product)
        return columns.T

    def conform(self, values: dict[str, Value]) -> dict[str, Value]:
        """New rows' values, with the levels that the coding has."""
        return {variable: self._conform(variable, value) for variable, value in values.items()}

    def _conform(self, variable: str, value: Value) -> Value:
        if variable not in self.levels:
            return value if isinstance(value, Matrix) else numeric(value)
        found = as_factor(value)
        conformed = found.with_levels(self.levels[variable])
        new = found.codes[(conformed.codes < 0) & (found.codes >= 0)]
        if len(new):
            raise ValueError(
                f"{variable} has the new level {found.labels[new[0]]!r}; "
                f"the fit knows {show(conformed.labels)}."
            )
        return conformed

    def baselines(self) -> dict[str, tuple[Any, ...]]:
        """For each coefficient whose meaning rests on a factor's levels, the levels it rests on."""
        found, names = {}, iter(self.names)
        for block in self.blocks:
            own = {part.variable for part in block}
            wider = (b for b in self.blocks if own <= {part.variable for part in b})
            anchors = tuple(self._anchor(part) for b in wider for part in b)
            for name in itertools.islice(names, _width(block)):
                found[name] = tuple(anchor for anchor in anchors if anchor)
        return found

    def _anchor(self, part: _Part) -> tuple[Any, ...]:
        levels = self.levels.get(part.variable, ())
        return (
            levels
            if part.contrast is not None
            else levels[: max(len(levels) - len(part.suffixes), 0)]
        )


def code(terms: Terms, values: dict[str, Value]) -> tuple[Coding, dict[str, Value]]:
    """The coding for these values of the predictors, and the values with unused levels gone."""
    factors = {
        text: _contrastable(value)
        for text, value in values.items()
        if isinstance(value, Factor | Logical)
    }
    values = values | factors
    layout = _layout(terms.terms, terms.intercept, frozenset(factors))
    blocks = tuple(tuple(_part(text, values[text], full) for text, full in b) for b in layout)
    _check_width(blocks)
    names = tuple(name for block in blocks for name in _names(block))
    return Coding(blocks, {text: f.levels for text, f in factors.items()}, names), values


def _contrastable(value: Value) -> Factor:
    if isinstance(value, Logical):
        return as_factor(value)
    value.check()
    used = value.used()
    # A level that stands alone is kept beside an unused one: its coefficient is then NaN.
    return used if len(used.levels) > 1 else used.with_levels([*used.levels, " (other)"])


@lru_cache(maxsize=512)
def _layout(
    terms: tuple[tuple[str, ...], ...], intercept: bool, factors: frozenset[str]
) -> list[list[tuple[str, bool]]]:
    """Each block's variables, and for each whether it keeps a column for every level."""
    terms = ((),) * intercept + terms
    if not factors:
        return [[(text, True) for text in term] for term in terms]
    if max(len(factors.intersection(term)) for term in terms) > MAX_FACTORS_IN_TERM:
        raise ValueError(f"A term may cross at most {MAX_FACTORS_IN_TERM} factors.")
    import patsy

    sample = {text: ["a", "b"] if text in factors else [0.0, 1.0] for t in terms for text in t}
    described = [patsy.Term([patsy.LookupFactor(text) for text in term]) for term in terms]
    (info,) = patsy.design_matrix_builders(
        [described], lambda: iter([sample]), patsy.EvalEnvironment([{}])
    )
    return [
        [(f.name(), _is_full(subterm.contrast_matrices.get(f))) for f in subterm.factors]
        for term in described
        for subterm in info.term_codings[term]
    ]


def _is_full(contrast: Any) -> bool:
    return contrast is None or contrast.matrix.shape[1] == 2


def _part(text: str, value: Value, full: bool) -> _Part:
    if not isinstance(value, Factor):
        return _Part(text, value.suffixes if isinstance(value, Matrix) else ("",))
    if value.contrast is not None:
        from patsy.contrasts import code_contrast_matrix

        given = value.contrast.values if isinstance(value.contrast, Matrix) else value.contrast
        coded = code_contrast_matrix(full, value.labels, given)
        return _Part(text, tuple(coded.column_suffixes), coded.matrix)
    if full or not value.ordered:
        return _Part(text, tuple(value.labels[not full :]))
    scores = np.arange(float(len(value.levels)))
    trends = poly(scores, len(scores) - 1)(scores)
    suffixes = (".L", ".Q", ".C", *(f"^{k}" for k in range(4, len(scores))))[: len(scores) - 1]
    return _Part(text, suffixes, trends.values if isinstance(trends, Matrix) else trends[:, None])


def _width(block: tuple[_Part, ...]) -> int:
    return math.prod(len(part.suffixes) for part in block)


def _check_width(blocks: tuple[tuple[_Part, ...], ...]) -> None:
    width = sum(map(_width, blocks))
    if width > MAX_COLUMNS:
        widest = ":".join(part.variable for part in max(blocks, key=_width))
        raise ValueError(
            f"The model has {width:,} columns, past the limit of {MAX_COLUMNS:,}. "
            f"Its widest term is {widest}."
        )


def _names(block: tuple[_Part, ...]) -> list[str]:
    columns = [[part.variable + suffix for suffix in part.suffixes] for part in reversed(block)]
    return [":".join(reversed(row)) or INTERCEPT for row in itertools.product(*columns)]
