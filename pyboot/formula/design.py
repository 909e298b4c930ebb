"""From a formula and a table to a design matrix.

`formula_on` finds what the formula's names stand for, and `build` evaluates its variables, drops
the incomplete rows and codes the terms. The `Design` can then do the same to new rows.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array, nearest, plural, show
from pyboot.data import Factor, Table, Value, as_numbers, cells, is_missing, take
from pyboot.formula.coding import Coding, Indicators, code
from pyboot.formula.terms import Terms, expand
from pyboot.language import Call, Evaluator, Memory, Name, Node, Opaque, Scope, bind, name, walk


@dataclass(frozen=True)
class Formula:
    """An expanded formula, bound to its columns and the caller's variables."""

    terms: Terms
    scope: Scope
    weights: Name | None = None
    offset: Name | None = None

    @property
    def offsets(self) -> tuple[Node, ...]:
        return self.terms.offsets + ((self.offset,) if self.offset else ())

    @property
    def variables(self) -> tuple[Node, ...]:
        """Everything that a row needs a value of."""
        given = filter(None, (self.offset, self.weights))
        return (self.terms.response, *self.terms.inputs, *given)

    @cached_property
    def has_weight(self) -> Array | None:
        """Which rows have a weight and, for counts, a trial. None if the rows are all alike."""
        mask, response = None, self.terms.response
        if self.weights:
            mask = as_numbers(self.weights.text, self.scope.columns[self.weights.name]) != 0
        if isinstance(response, Call) and response.function == "cbind":
            counts = np.asarray(cells(_evaluate([response], self.scope, {})[response.text]))
            has_trials = counts.reshape(len(counts), -1).any(axis=1)
            mask = has_trials if mask is None else mask & has_trials
        return mask if mask is not None and mask.any() and not mask.all() else None

    def with_scope(self, scope: Scope) -> "Formula":
        """The same formula on other values of its columns."""
        return replace(self, scope=scope)

    def on(self, table: Table) -> "Formula":
        """The same formula on other rows."""
        return self.with_scope(self.scope.rebind(table, self.scope.columns))


def formula_on(
    source: Any,
    table: Table,
    weights: Any = None,
    offset: Any = None,
    variables: Mapping[str, Any] = {},
) -> Formula:
    """Bind a formula's text to a table. `variables` come before the caller's own."""
    if not isinstance(source, str):
        raise TypeError(f"formula must be text such as 'y ~ x', not {show(source)}.")
    terms = expand(source, table.names if "." in source else ())
    for node in terms.removed:
        if isinstance(node, Name) and node.name not in table:
            hint = nearest(node.name, table.names)
            raise ValueError(f"{node.name!r} is no column to remove.{hint}")
    scope, weights = _with_argument(bind(terms.names, table, variables), table, "weights", weights)
    scope, offset = _with_argument(scope, table, "offset", offset)
    return Formula(terms, scope, weights, offset)


def _with_argument(
    scope: Scope, table: Table, argument: str, given: Any
) -> tuple[Scope, Name | None]:
    """The scope with the weights or the offset as a column, and that column's name."""
    if given is None:
        return scope, None
    values = table.value(argument, given)
    if isinstance(given, str):
        return scope.with_column(given, values), name(given)
    return scope.with_array(f"({argument})", values, table), name(f"({argument})")


@dataclass(frozen=True)
class Design:
    """A model's matrix `x`, with what is needed to make the same columns of other rows.

    `memory` has what the transforms learned, and `values` each variable by its text. `rows` are
    the positions in the data of the rows that were kept; None is all of them. With a large factor,
    `x` is `Indicators`.
    """

    formula: Formula
    memory: Memory
    coding: Coding
    values: dict[str, Value]
    x: Array
    offset: Array | None
    weights: Array | None
    rows: Array | None
    dropped: int = 0
    notes: tuple[str, ...] = ()

    @property
    def response(self) -> Value:
        return self.values[self.formula.terms.response.text]

    @property
    def positions(self) -> Array:
        return np.arange(len(self.x)) if self.rows is None else self.rows

    @property
    def index(self) -> pd.Index:
        index = self.formula.scope.index
        return index if self.rows is None else index[self.rows]

    def new_rows(self, table: Table, compact: bool = False) -> tuple[Array, Array]:
        """The design matrix and offset of other rows. Incomplete ones are NaN."""
        formula = self.formula
        nodes = (*formula.terms.predictors.values(), *formula.offsets)
        scope = formula.scope.rebind(table, formula.scope.used_by(nodes))
        values = _evaluate(nodes, scope, dict(self.memory))
        refuse_infinite(values, table.index, None)
        inputs = self.coding.conform({text: values[text] for text in formula.terms.predictors})
        x = (self.coding.compact if compact else self.coding.matrix)(inputs, len(table))
        for gaps in map(is_missing, values.values()):
            if isinstance(x, Indicators):
                x.codes[gaps] = -1
            else:
                x[gaps] = np.nan
        offset = _total(formula.offsets, values)
        return x, np.zeros(len(table)) if offset is None else offset

    def learns(self, node: Node) -> bool:
        """Whether a variable may have other values for each set of training rows."""
        inside = (self.memory[each.text] for each in walk(node) if each.text in self.memory)
        return any(each.reach and not isinstance(each, Opaque) for each in inside)


def build(
    formula: Formula,
    rows: Array | None = None,
    memory: Memory | None = None,
    coding: Coding | None = None,
) -> Design:
    """Evaluate the terms on all rows, as R does, and then keep the complete ones among `rows`.

    Transforms learn from the rows that have weight, unless `memory` has what they learned before.
    A given `coding` fixes the columns and levels.
    """
    memory, index, has_weight = memory or {}, formula.scope.index, formula.has_weight
    if has_weight is not None and not memory:
        _evaluate(formula.variables, formula.scope.take(has_weight), memory)  # fills the memory
    values = _evaluate(formula.variables, formula.scope, memory)
    if rows is not None:
        values = {text: take(value, rows) for text, value in values.items()}
    size = len(index if rows is None else rows)
    values, rows, notes = _drop_incomplete(values, index, rows)
    if has_weight is not None and coding is None:
        values, rows, more = _drop_weightless_levels(formula.terms, has_weight, values, rows)
        notes += more
    kept = len(index if rows is None else rows)
    if not kept:
        raise ValueError(" ".join(("The model has no rows.", *notes)))
    inputs = {text: values[text] for text in formula.terms.predictors}
    if coding is None:
        coding, inputs = code(formula.terms, inputs)
    else:
        inputs = coding.conform(inputs)
    x, offset = coding.compact(inputs, kept), _total(formula.offsets, values)
    weights = _total((formula.weights,), values) if formula.weights else None
    notes += coding.notes
    return Design(
        formula, memory, coding, inputs | values, x, offset, weights, rows, size - kept, notes
    )


def _drop_weightless_levels(
    terms: Terms, has_weight: Array, values: dict[str, Value], rows: Array | None
) -> tuple[dict[str, Value], Array | None, tuple[str, ...]]:
    """A level that only rows of weight 0 have would move the baseline and the contrasts."""
    weighted = has_weight if rows is None else has_weight[rows]
    factors = {t: values[t] for t in terms.predictors if isinstance(values[t], Factor)}
    lone = {text: ~np.isin(each.codes, each.codes[weighted]) for text, each in factors.items()}
    where = ", ".join(text for text, found in lone.items() if found.any())
    if not where or not weighted.any():
        return values, rows, ()
    kept = np.flatnonzero(~np.any(list(lone.values()), axis=0))
    dropped = plural(len(weighted) - len(kept), "row")
    note = f"Dropped {dropped} of weight 0 with a level of {where} that no other row has."
    values = {text: take(value, kept) for text, value in values.items()}
    return values, kept if rows is None else rows[kept], (note,)


def _drop_incomplete(
    values: dict[str, Value], index: pd.Index, rows: Array | None
) -> tuple[dict[str, Value], Array | None, tuple[str, ...]]:
    if all(map(_is_finite, values.values())):
        return values, rows, ()
    complete, notes = complete_rows(values)
    if notes:
        values = {text: take(value, complete) for text, value in values.items()}
        rows = complete if rows is None else rows[complete]
    refuse_infinite(values, index, rows)
    return values, rows, notes


def complete_rows(values: Mapping[str, Value]) -> tuple[Array, tuple[str, ...]]:
    """The positions of the rows that have every value, and a note on the others."""
    gaps = {text: is_missing(value) for text, value in values.items()}
    incomplete = np.any(list(gaps.values()), axis=0)
    where = ", ".join(text for text, gap in gaps.items() if gap.any())
    note = f"Dropped {plural(int(incomplete.sum()), 'row')} with a missing value in {where}."
    return np.flatnonzero(~incomplete), (note,) if where else ()


def _evaluate(nodes: Iterable[Node], scope: Scope, memory: Memory) -> dict[str, Value]:
    evaluator, values = Evaluator(scope, memory), {}
    for node in nodes:
        values[node.text] = value = evaluator.variable(node)
        if not evaluator.is_column(value):
            raise ValueError(
                f"{node.text} must have a value for each of the {len(scope.index):,} rows, "
                f"but it is {show(value if cells(value) is None else cells(value))}."
            )
    return values


def _is_finite(value: Value) -> bool:
    if isinstance(value, Factor):
        return value.codes.min(initial=0) >= 0
    array = value if isinstance(value, np.ndarray) else value.values
    return np.count_nonzero(np.isfinite(array)) == array.size


def refuse_infinite(values: Mapping[str, Value], index: pd.Index, rows: Array | None) -> None:
    for text, value in values.items():
        array = np.asarray(cells(value))
        found = np.argwhere(np.isinf(array))
        if len(found):
            row = found[0, 0] if rows is None else rows[found[0, 0]]
            raise ValueError(
                f"{text} is infinite ({array[tuple(found[0])]}) in row {show(index[row])}."
            )


def _total(nodes: tuple[Node, ...], values: Mapping[str, Value]) -> Array | None:
    """The sum of these variables in a new array, which no change to the data can reach."""
    if not nodes:
        return None
    return np.sum([as_numbers(node.text, values[node.text]) for node in nodes], axis=0)
