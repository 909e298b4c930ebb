"""Which columns each term gets. patsy chooses the contrasts; the names and order are R's."""

import itertools
import math
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, cast

import numpy as np

from pyboot.checks import LARGEST_ARRAY, Array, must_fit, show
from pyboot.data import Factor, Logical, Matrix, Value, as_factor, as_numbers, label, numeric
from pyboot.formula.terms import CACHED_FORMULAS, Terms
from pyboot.language import MAX_COLUMNS, R_CONTRASTS

INTERCEPT = "(Intercept)"
# Choosing the contrasts takes time that doubles with each factor in a term.
MAX_FACTORS_IN_TERM = 10
# From this many columns on, a factor is faster absorbed than expanded.
_FEWEST_ABSORBED = 64
_WORKING_MEMORY = 2 * LARGEST_ARRAY  # for all the copies of a design that has a large factor
_MOST_COPIES = 7.5  # as statsmodels holds, which is more than any other work does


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
class Indicators:
    """A design matrix that holds one large factor as codes, in place of its indicator columns.

    Those are the columns `span`, and `others` has the rest, as its rows. The reference level has
    the code `count`, and an incomplete row -1. Taking rows keeps this form. Whatever else reads it
    as an array expands it, if that fits in memory.
    """

    factor: str
    codes: Array
    span: slice
    others: Array

    @property
    def count(self) -> int:
        return int(self.span.stop - self.span.start)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), len(self.others) + self.count

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def other_positions(self) -> Array:
        return np.delete(np.arange(self.shape[1]), self.span)

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, tuple):
            return np.asarray(self)[key]
        if isinstance(key, int | np.integer):
            return np.asarray(self[[key]])[0]
        others = self.others[:, key] if isinstance(key, slice) else self.others.T[key].T
        return replace(self, codes=self.codes[key], others=others)

    def __matmul__(self, coef: Array) -> Array:
        """The product with one vector."""
        levels = np.append(coef[self.span], [0, np.nan])
        return coef[self.other_positions] @ self.others + levels[self.codes]

    def centred(self, centre: Array) -> "Indicators":
        """With a number subtracted from each of the other columns."""
        return replace(self, others=self.others - centre[self.other_positions, None])

    def check_room(self, copies: float) -> None:
        """Refuse work that would hold this many copies of the other columns, if too large."""
        what = f"The work on the {len(self.others):,} columns beside {self.factor}"
        advice = "Use fewer rows or terms, or merge their levels."
        must_fit(what, 8 * self.others.size * copies, advice, _WORKING_MEMORY)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return self.expanded(_MOST_COPIES)

    def expanded(self, copies: float) -> Array:
        """The plain matrix, for work that holds so many copies of it."""
        _check_expansion(self.factor, self.size * copies)
        columns = np.empty(self.shape[::-1])
        columns[self.other_positions] = self.others
        columns[self.span] = self.codes == np.arange(self.count)[:, None]
        columns[:, self.codes < 0] = np.nan
        return columns.T


@dataclass(frozen=True)
class Coding:
    """The recipe for a design matrix, as plain data that pickles.

    Each of the `blocks` is a run of columns: all products of one column from each of its parts.
    """

    blocks: tuple[tuple[_Part, ...], ...]
    levels: dict[str, tuple[Any, ...]]
    names: tuple[str, ...]

    def matrix(self, values: dict[str, Value], rows: int) -> Array:
        """The design matrix, stored by column, of values that have the coding's levels."""
        return _columns(self.blocks, len(self.names), values, rows).T

    def compact(self, values: dict[str, Value], rows: int) -> Array:
        """As `matrix`, but `Indicators` stand in for it if one factor has most of the columns."""
        if (place := self._large_factor()) is None:
            return self.matrix(values, rows)
        (part,), before = self.blocks[place], self.blocks[:place]
        start, count = sum(map(_width, before)), len(part.suffixes)
        codes = values[part.variable].codes.astype(np.intp)
        if count < len(self.levels[part.variable]):
            codes = np.where(codes == 0, count, np.maximum(codes - 1, -1))
        others = _columns(before + self.blocks[place + 1 :], len(self.names) - count, values, rows)
        return cast(Array, Indicators(part.variable, codes, slice(start, start + count), others))

    def check_room(self, rows: int, copies: float) -> None:
        """Refuse work that would hold this many copies of a large factor's columns, if too many."""
        factor = max(self.levels, key=lambda text: len(self.levels[text]), default="")
        if len(self.levels.get(factor, ())) >= _FEWEST_ABSORBED:
            _check_expansion(factor, rows * len(self.names) * copies)

    def _large_factor(self) -> int | None:
        """The block of plain indicators that is worth absorbing, if any."""
        fewest = max(_FEWEST_ABSORBED, len(self.names) / 2)
        for place, block in enumerate(self.blocks if len(self.names) >= fewest else ()):
            is_factor = len(block) == 1 and block[0].variable in self.levels
            if is_factor and block[0].contrast is None and _width(block) >= fewest:
                return place
        return None

    def conform(self, values: dict[str, Value]) -> dict[str, Value]:
        """New rows' values, with the levels that the coding has."""
        return {variable: self._conform(variable, value) for variable, value in values.items()}

    def _conform(self, variable: str, value: Value) -> Value:
        if variable not in self.levels:
            return value if isinstance(value, Matrix) else as_numbers(variable, value)
        found = as_factor(value)
        conformed = found.with_levels(self.levels[variable])
        new = found.codes[(conformed.codes < 0) & (found.codes >= 0)]
        if len(new):
            raise ValueError(
                f"{variable} has the new level {found.labels[new[0]]!r}; "
                f"the fit knows {show(conformed.labels)}."
            )
        return conformed

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(
            f"{text} has only the level {label(levels[0])!r}, so its effect cannot be estimated."
            for text, levels in self.levels.items()
            if len(levels) == 1
        )

    def baselines(self) -> dict[str, tuple[Any, ...]]:
        """For each coefficient, the levels that it is measured against.

        Two fits' coefficients of one name mean the same only if these agree. They come from the
        factors of its own term and of every term that contains it, as `x:f` contains `x`.
        """
        by_block = [
            ({part.variable for part in block}, levels)
            for block in self.blocks
            if (levels := tuple(filter(None, map(self._baseline, block))))
        ]
        found: dict[str, tuple[Any, ...]] = {}
        names = iter(self.names)
        for block in self.blocks:
            own = {part.variable for part in block}
            against = tuple(each for wider, levels in by_block if own <= wider for each in levels)
            found |= dict.fromkeys(itertools.islice(names, _width(block)), against)
        return found

    def _baseline(self, part: _Part) -> tuple[Any, ...]:
        """The level that dummies leave out. Other contrasts depend on all the levels."""
        levels = self.levels.get(part.variable, ())
        if part.contrast is not None:
            return levels
        return levels[: max(len(levels) - len(part.suffixes), 0)]


def _check_expansion(factor: str, cells: float) -> None:
    must_fit(
        f"This needs a column for each level of {factor}, and",
        8 * cells,
        "Merge levels, or use fewer rows. In lm, boot and cv_glm, a linear model needs no such "
        "columns for one factor that has most of its coefficients and the default contrasts.",
        _WORKING_MEMORY,
    )


def _columns(
    blocks: tuple[tuple[_Part, ...], ...], width: int, values: dict[str, Value], rows: int
) -> Array:
    must_fit("The design matrix", 8 * rows * width, "Use fewer rows or terms.")
    columns, start = np.empty((width, rows)), 0
    for block in blocks:
        stop = start + _width(block)
        _fill(columns[start:stop], [part.columns(values[part.variable]) for part in block])
        start = stop
    return columns


def _fill(out: Array, parts: list[Array]) -> None:
    """Write every product of one column from each part, the first part's changing fastest."""
    if len(parts) < 2:
        out[:] = parts[0] if parts else 1
        return
    earlier = parts[0]
    if len(parts) > 2:
        earlier = np.empty((math.prod(map(len, parts[:-1])), out.shape[1]))
        _fill(earlier, parts[:-1])
    grid = out.reshape(len(parts[-1]), len(earlier), out.shape[1])
    np.multiply(parts[-1][:, None], earlier, out=grid)


def code(terms: Terms, values: dict[str, Value]) -> tuple[Coding, dict[str, Value]]:
    """The coding for these values of the predictors, and the values with unused levels gone."""
    if all(type(value) is np.ndarray for value in values.values()):
        return _of_numbers(terms.terms, terms.intercept), values
    factors = {
        text: _checked_factor(text, value)
        for text, value in values.items()
        if isinstance(value, Factor | Logical)
    }
    values = values | factors
    layout = _layout(terms.terms, terms.intercept, frozenset(factors))
    blocks = tuple(tuple(_part(text, values[text], full) for text, full in b) for b in layout)
    return _coding(blocks, {text: f.levels for text, f in factors.items()}), values


@lru_cache(maxsize=CACHED_FORMULAS)
def _of_numbers(terms: tuple[tuple[str, ...], ...], intercept: bool) -> Coding:
    """Plain numeric columns are coded alike whatever their values."""
    blocks = tuple(tuple(_Part(text, ("",)) for text in term) for term in terms)
    return _coding(((),) * intercept + blocks, {})


def _coding(blocks: tuple[tuple[_Part, ...], ...], levels: dict[str, tuple[Any, ...]]) -> Coding:
    _check_width(blocks)
    return Coding(blocks, levels, tuple(name for block in blocks for name in _names(block)))


def _checked_factor(text: str, value: Value) -> Factor:
    if isinstance(value, Logical):
        return as_factor(value)
    value.check()
    used = value.used()
    if len(used.levels) > MAX_COLUMNS:
        raise ValueError(
            f"{text} has {len(used.levels):,} levels, such as {label(used.levels[0])!r}, "
            f"past the limit of {MAX_COLUMNS:,} columns."
        )
    return used


@lru_cache(maxsize=CACHED_FORMULAS)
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

    # The choice does not depend on the levels, so patsy makes it on two rows.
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
    default = R_CONTRASTS["contr.treatment"]
    contrast = value.contrast if value.contrast and len(value.levels) > 1 else default
    matrix, suffixes = contrast.code(value.levels, full)
    return _Part(text, suffixes, matrix)


def _width(block: tuple[_Part, ...]) -> int:
    return math.prod([len(part.suffixes) for part in block])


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
