"""From a formula and rows to a design matrix, for fitting, for folds and for new rows."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array, nearest, plural, show
from pyboot.data import (
    Factor,
    Table,
    Value,
    as_numbers,
    cells,
    column_keys,
    is_missing,
    take,
)
from pyboot.formula.coding import Coding, code
from pyboot.formula.terms import Terms, expand
from pyboot.language import (
    Call,
    Evaluator,
    Memory,
    Name,
    Node,
    Opaque,
    Reach,
    Scope,
    bind,
    name,
    walk,
)


@dataclass(frozen=True)
class Formula:
    """An expanded formula, bound to its columns and the caller's variables."""

    terms: Terms
    table: Scope
    weights: Name | None = None
    offset: Name | None = None

    @property
    def offsets(self) -> tuple[Node, ...]:
        return self.terms.offsets + ((self.offset,) if self.offset else ())

    @property
    def variables(self) -> tuple[Node, ...]:
        given = filter(None, (self.offset, self.weights))
        return (self.terms.response, *self.terms.inputs, *given)

    @cached_property
    def has_weight(self) -> Array | None:
        """Which rows have a weight, and any binomial trials. None if all do, or none."""
        mask, response = None, self.terms.response
        if self.weights:
            mask = as_numbers(self.weights.text, self.table.columns[self.weights.name]) != 0
        if isinstance(response, Call) and response.function == "cbind":
            counts = np.asarray(cells(_evaluate([response], self.table, {})[response.text]))
            has_trials = counts.reshape(len(counts), -1).any(axis=1)
            mask = has_trials if mask is None else mask & has_trials
        return mask if mask is not None and mask.any() and not mask.all() else None

    def on(self, data: Table) -> "Formula":
        """The same formula on other rows."""
        return replace(self, table=self.table.rebind(Table.of_frame(data), self.table.columns))


def formula_on(
    source: Any,
    data: Table,
    weights: Any = None,
    offset: Any = None,
    variables: Mapping[str, Any] = {},
) -> Formula:
    """Bind a formula's text to a frame. `variables` come before the caller's own."""
    if not isinstance(source, str):
        raise TypeError(f"formula must be text such as 'y ~ x', not {show(source)}.")
    data = Table.of_frame(data)
    keys = column_keys(data)
    terms = expand(source, tuple(keys) if "." in source else ())
    for node in terms.removed:
        if isinstance(node, Name) and node.name not in keys:
            raise ValueError(f"{node.name!r} is no column to remove.{nearest(node.name, keys)}")
    table, extras = bind(terms.names, data, variables), {}
    for argument, given in (("weights", weights), ("offset", offset)):
        if given is not None:
            is_array = not isinstance(given, str)
            key = f"({argument})" if is_array else given
            values = data.value(argument, given)
            table = (
                table.with_array(key, values, data) if is_array else table.with_column(key, values)
            )
            extras[argument] = name(key)
    return Formula(terms, table, **extras)


@dataclass(frozen=True)
class Design:
    """A model's numbers. `rows` are their positions in the formula's table; None is all."""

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
        index = self.formula.table.index
        return index if self.rows is None else index[self.rows]

    def new_rows(self, data: Table) -> tuple[Array, Array]:
        """The design matrix and offset of other rows. Incomplete ones are NaN."""
        formula, frame = self.formula, Table.of_frame(data)
        nodes = (*formula.terms.predictors.values(), *formula.offsets)
        table = formula.table.rebind(frame, formula.table.used_by(nodes))
        values = _evaluate(nodes, table, dict(self.memory))
        refuse_infinite(values, table.index, None)
        inputs = self.coding.conform({text: values[text] for text in formula.terms.predictors})
        x = self.coding.matrix(inputs, len(frame))
        for value in values.values():
            x[is_missing(value)] = np.nan
        offset = _total(formula.offsets, values)
        return x, np.zeros(len(frame)) if offset is None else offset

    @cached_property
    def learners(self) -> tuple[Call, ...]:
        """The calls whose learning from other rows would change predictions, innermost first."""
        terms = self.formula.terms
        found: dict[str, Call] = {}
        for variable in self.formula.variables:
            calls = [n for n in walk(variable) if isinstance(n, Call) and n.text in self.memory]
            calls = [n for n in calls if any(self._reach(inner) for inner in walk(n))]
            harmless = (
                calls == [variable]
                and self._reach(variable) == Reach.BASIS
                and variable != terms.response
                and terms.has_margins(variable.text)
            )
            found |= {} if harmless else {node.text: node for node in calls}
        return tuple(found.values())

    def _reach(self, node: Node) -> Reach:
        return self.memory[node.text].reach if node.text in self.memory else Reach.NOTHING

    @cached_property
    def learning_table(self) -> Scope:
        """The columns that the learners read, in the design's rows."""
        table = self.formula.table
        columns = {key: table.columns[key] for key in table.used_by(self.learners)}
        return Scope(columns, table.variables, pd.RangeIndex(len(table.index))).take(self.positions)

    def learn_from(self, rows: Array) -> Memory:
        """What the learners make of some of the design's rows."""
        stale = {node.text for node in self.learners if self._is_relearned(node)}
        memory = {text: learned for text, learned in self.memory.items() if text not in stale}
        if self.formula.has_weight is not None:
            rows = rows[self.formula.has_weight[self.positions[rows]]]
        evaluator = Evaluator(self.learning_table.take(rows), memory)
        for node in self.learners:
            if node.text not in stale:
                evaluator.check_on(node, self._learning_positions[rows])
            else:
                evaluator.study(node)
        return memory

    def _is_relearned(self, node: Node) -> bool:
        """An opaque call on plain columns learns nothing: it keeps its values or is refused."""
        return not isinstance(self.memory[node.text], Opaque) or self.learns(node)

    def learns(self, node: Node) -> bool:
        """Whether a variable may have other values for each training set."""
        inside = (each for each in walk(node) if self._reach(each))
        return any(not isinstance(self.memory[each.text], Opaque) for each in inside)

    @cached_property
    def _learning_positions(self) -> Array:
        """Each row's position among those that the terms learned from."""
        mask = self.formula.has_weight
        return self.positions if mask is None else (np.cumsum(mask) - 1)[self.positions]

    def with_memory(self, memory: Memory) -> "Design":
        """The same rows under what was learned from some of them."""
        design = build(self.formula, self.rows, memory)
        if design.dropped:
            raise ValueError(
                "Terms that learn from a training set leave some rows without a value. "
                f"{design.notes[0]} A cut() at quantiles needs include.lowest = TRUE."
            )
        return design


def build(
    formula: Formula,
    rows: Array | None = None,
    memory: Memory | None = None,
    coding: Coding | None = None,
) -> Design:
    """Evaluate the terms on all rows, as R does, and then keep the complete ones among `rows`.

    Rows of weight 0 have no say in what the terms learn, and bring no level.
    """
    memory, index, has_weight = memory or {}, formula.table.index, formula.has_weight
    if has_weight is not None and not memory:
        _evaluate(formula.variables, formula.table.take(has_weight), memory)
    values = _evaluate(formula.variables, formula.table, memory)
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
    x, offset = coding.matrix(inputs, kept), _total(formula.offsets, values)
    weights = _total((formula.weights,), values) if formula.weights else None
    notes += coding.notes
    return Design(
        formula, memory, coding, inputs | values, x, offset, weights, rows, size - kept, notes
    )


def _drop_weightless_levels(
    terms: Terms, has_weight: Array, values: dict[str, Value], rows: Array | None
) -> tuple[dict[str, Value], Array | None, tuple[str, ...]]:
    """A level that only rows of weight 0 have would move the baseline and the contrasts."""
    counts = has_weight if rows is None else has_weight[rows]
    factors = {t: values[t] for t in terms.predictors if isinstance(values[t], Factor)}
    lone = {text: ~np.isin(each.codes, each.codes[counts]) for text, each in factors.items()}
    where = ", ".join(text for text, found in lone.items() if found.any())
    if not where or not counts.any():
        return values, rows, ()
    kept = np.flatnonzero(~np.any(list(lone.values()), axis=0))
    dropped = plural(len(counts) - len(kept), "row")
    note = f"Dropped {dropped} of weight 0 with a level of {where} that no other row has."
    values = {text: take(value, kept) for text, value in values.items()}
    return values, kept if rows is None else rows[kept], (note,)


def _drop_incomplete(
    values: dict[str, Value], index: pd.Index, rows: Array | None
) -> tuple[dict[str, Value], Array | None, tuple[str, ...]]:
    if all(map(_is_plain, values.values())):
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


def _evaluate(nodes: Iterable[Node], table: Scope, memory: Memory) -> dict[str, Value]:
    evaluator, values = Evaluator(table, memory), {}
    for node in nodes:
        values[node.text] = value = evaluator.variable(node)
        if not evaluator.is_column(value):
            raise ValueError(
                f"{node.text} must have a value for each of the {len(table.index):,} rows, "
                f"but it is {show(value if cells(value) is None else cells(value))}."
            )
    return values


def _is_plain(value: Value) -> bool:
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
