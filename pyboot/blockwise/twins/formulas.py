"""A formula by blocks: the caller's variables that it reads, and its values on every row.

The formula's own evaluator does the work. What is the same in all replicates is evaluated once, on
all rows of the data. What differs is evaluated on the replicates' rows *stacked* end to end.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial, reduce
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from pyboot.blockwise.selection import Selection
from pyboot.blockwise.tracing.operands import (
    as_rows,
    column,
    dense,
    error_of,
    for_each_replicate,
    is_pandas,
    largest_error,
    ndim,
    positions_of,
    require_same_labels,
)
from pyboot.blockwise.tracing.standins import Callback, ReadOnly, unwrapped_result
from pyboot.blockwise.tracing.trace import Operation, Trace, real_of, require, varying_in
from pyboot.blockwise.tracing.vocabulary import TWINS, name_of
from pyboot.blockwise.values import FLAT, Rows
from pyboot.checks import Array
from pyboot.data import Factor, Logical, Matrix, Table, Value, as_factor, cells, numeric, read, take
from pyboot.engine import Weights, scratch_array
from pyboot.formula import Design, expand
from pyboot.language import (
    FUNCTIONS,
    Call,
    Evaluator,
    Memory,
    Node,
    Opaque,
    RegressionSpline,
    Remembered,
    Scope,
    caller_namespace,
    columns_and_others,
    look_up,
    resolve,
    walk,
)

# Calls that have no jump, though the registry does not say so of a transform.
_SMOOTH_TRANSFORMS = ("scale", "center", "standardize", "poly", "ns", "offset")
# Calls that make one vector of all their arguments' rows, or pick among them.
_POOLING = ("c", "[", "[[", "seq", ":")
# For the transforms that only shift and scale: what is taken from the count for the variance.
_SCALINGS = {"scale": 1, "standardize": 0, "center": None}


# The caller's variables


def variables_of(trace: Trace, formula: Any, data: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """The values and the functions that a formula in a screened function takes from its caller.

    Any function that could have a side effect means the plain loop.
    """
    table = Table.of_frame(real_of(unwrapped_result(trace, data)))
    terms = expand(formula, table.names if "." in formula else ())
    _, others = columns_and_others(terms.names, table)
    found = look_up(others, {}, table) if others else {}
    tools = {
        k: _library_object(v) for k, v in found.items() if _is_tool(unwrapped_result(trace, v))
    }
    values = {name: value for name, value in found.items() if name not in tools}
    nodes = (node for each in (terms.response, *terms.inputs) for node in walk(each))
    for name in {node.function for node in nodes if isinstance(node, Call)}:
        if resolve(name, values) or not _is_harmless(trace, name, tools, table):
            trace.refuse(f"the function {name} in a formula")
    return values, tools


def _is_tool(held: Any) -> bool:
    return isinstance(held, ModuleType) or callable(held)


def _library_object(value: Any) -> Any:
    """The function or module itself. A screened module holds its screen too."""
    held = value._held if isinstance(value, ReadOnly) else value
    return held[0] if isinstance(held, tuple) else held


def _is_harmless(trace: Trace, name: str, tools: dict[str, Any], table: Table) -> bool:
    if root := resolve(name, tools):
        function = reduce(getattr, name[len(root) :].split(".")[1:], tools[root])
        is_patsys = str(getattr(function, "__module__", "")).startswith("patsy.")
        is_numeric = isinstance(function, np.ufunc) and not all("O" in t for t in function.types)
        return is_patsys or is_numeric or name_of(function) is not None
    if name in FUNCTIONS:  # unless a screened function of the user's hides it
        own = caller_namespace().get(name) if name.isidentifier() else None
        return not (
            isinstance(own, ReadOnly) and isinstance(unwrapped_result(trace, own), Callback)
        )
    if resolve(name, table, is_call=True):
        return f"Series.{name.rpartition('.')[2]}" in TWINS
    return name != "()"


# The columns


@dataclass(frozen=True)
class Columns:
    """What a formula reads. Each value covers the rows of `selection`, or is stacked.

    `errors` has the rounding error of each column that has any.
    """

    call: Operation
    selection: Selection
    values: dict[str, Value]
    variables: dict[str, Any]
    errors: dict[str, Any]

    @property
    def error(self) -> Any:
        return largest_error(self.errors.values())

    def is_stacked(self, value: Value) -> bool:
        return len(np.asarray(cells(value))) != self.selection.n

    def stacked(self, value: Value) -> Value:
        if self.is_stacked(value):
            return value
        return take(value, np.tile(np.arange(self.selection.n), self.call.size))

    def alike(self, values: dict[str, Value]) -> tuple[dict[str, Value], int]:
        """The values, all stacked if any is, and their number of rows."""
        if not any(map(self.is_stacked, values.values())):
            return values, self.selection.n
        return {k: self.stacked(v) for k, v in values.items()}, self.call.size * self.selection.n

    def unstacked(self, array: Array) -> Array:
        """An array with an axis of replicates in front, if it is stacked."""
        n = self.selection.n
        return array if len(array) == n else array.reshape(-1, n, *array.shape[1:])

    def scope(self, node: Node) -> Scope:
        used = Scope(self.values, {}, pd.RangeIndex(0)).used_by([node])
        values, rows = self.alike({name: self.values[name] for name in used})
        return Scope(values, self.variables, pd.RangeIndex(rows))

    def is_constant(self, node: Node) -> bool:
        """Whether every replicate has the very same rows for it."""
        return self.selection.is_whole and len(self.scope(node).index) == self.selection.n


def columns_of(
    call: Operation, scope: Scope, names: Iterable[str], data: Any, lent: Any
) -> Columns:
    """These columns of a frame, or of the arrays that it was `lent`, and any numbers that vary."""
    frame = real_of(data)
    places = {str(label): j for j, label in enumerate(frame.columns)}
    given = {name: lent[name] if name in lent else column(data, places[name]) for name in names}
    for name in given.keys() & lent.keys():
        if is_pandas(real_of(lent[name])):
            require_same_labels(data, lent[name])
    sources = {name: _rows(call, each) for name, each in given.items()}
    first = (next(iter(sources.values()), None) or _rows(call, column(data, 0))).selection
    is_shared = all(first.is_same(rows.selection) for rows in sources.values())
    selection = first if is_shared else Selection.in_place(call.size, len(frame))
    call.reserve(selection.n)
    values = {name: _value(call, name, rows, selection) for name, rows in sources.items()}
    for name in (name for name in scope.variables if varying_in(lent.get(name))):
        given[name] = number = lent[name]
        require(ndim(number) == 0 and dense(call, number).dtype != bool, f"{name}, which varies")
        values[name] = np.repeat(1.0 * for_each_replicate(call, dense(call, number)), selection.n)
    errors = {name: error for name, each in given.items() if np.any(error := error_of(each))}
    return Columns(call, selection, values, scope.variables, errors)


def _rows(call: Operation, x: Any) -> Rows:
    rows = as_rows(call, x)
    assert isinstance(rows, Rows)
    return rows


def _value(call: Operation, name: str, rows: Rows, selection: Selection) -> Value:
    """A column's value for the rows of `selection`: its own, or else the places in a replicate."""
    own, n = rows.selection, rows.selection.n
    if rows.is_fixed:
        value, starts = read(rows.data, name), np.zeros((call.size, 1), np.intp)
    else:
        flat = call.sanitized(for_each_replicate(call, rows.data.cells)).reshape(call.size * n)
        value = Logical(1.0 * flat) if flat.dtype == bool else flat.astype(float, copy=False)
        starts = n * np.arange(call.size)[:, None]
    return (
        value if own.is_same(selection) else take(value, (positions_of(call, own) + starts).ravel())
    )


# The variables

# What a variable learned in each replicate, as a function that gives its value on any columns.
Learned = dict[str, Callable[[Columns], Value]]


def learn(design: Design, columns: Columns, rows: Selection) -> Learned:
    """Let each replicate's transforms learn from its own `rows`, as the guide's did."""
    learned: Learned = {}
    for node in design.formula.variables:
        if columns.is_constant(node) and rows.keep is None:
            continue
        for inner in walk(node):
            state = design.memory.get(inner.text)
            require(not isinstance(state, Opaque), inner.text)
            if isinstance(inner, Call) and getattr(state, "levels", None) is not None:
                labels = evaluated(design, columns, learned, inner.children[0])
                agree_on_levels(columns, columns.selection, labels)
        if design.learns(node):
            learned[node.text] = _relearned(design, columns, rows, node)
    return learned


def evaluated(design: Design, columns: Columns, learned: Learned, node: Node) -> Value:
    scope = columns.scope(node)
    calls = [inner for inner in walk(node) if isinstance(inner, Call)]
    if scope.columns.keys() & columns.errors.keys():
        require(all(_is_smooth(scope, inner) for inner in calls), f"{node.text} on rounded values")
    if not columns.is_constant(node):
        require(_keeps_rows_apart(design, scope, node), node.text)
    if node.text in learned:
        return learned[node.text](columns)
    return Evaluator(scope, dict(design.memory)).variable(node)


def _keeps_rows_apart(design: Design, scope: Scope, node: Node) -> bool:
    """Whether, given what was learned, a row's value is the same among any other rows."""
    state = design.memory.get(node.text)
    if isinstance(state, Opaque):
        return False
    if not isinstance(node, Call) or isinstance(state, Remembered):
        return True
    if state is not None and scope.variables.keys() & scope.used_by([node]):
        return False  # a number that varies may be one of the transform's settings
    rowwise = node.children
    if node.function in _POOLING:
        rowwise = ()
    elif node.function == "%in%" or (state is not None and node.function != "poly"):
        rowwise = rowwise[:1]
    learns_its_settings = state is not None and state.reach
    if not learns_its_settings and scope.used_by(node.children[len(rowwise) :]):
        return False
    return all(_keeps_rows_apart(design, scope, each) for each in rowwise)


def _is_smooth(scope: Scope, node: Call) -> bool:
    if node.function in ("np.log", "np.exp", "np.sqrt", *_SMOOTH_TRANSFORMS):
        return True
    return getattr(scope.r_function(node), "is_smooth", False)


def levels_held(columns: Columns, rows: Selection, value: Value) -> Array:
    """For each replicate, whether its rows have each level."""
    factor = as_factor(value)
    codes, width = columns.unstacked(factor.codes) + 1, len(factor.levels) + 1
    columns.call.reserve(width)
    cell = codes + width * np.arange(columns.call.size)[:, None]
    counts = np.bincount(cell.ravel(), rows.counts.ravel(), columns.call.size * width)
    return counts.reshape(-1, width)[:, 1:] > 0


def agree_on_levels(columns: Columns, rows: Selection, value: Value) -> Array:
    """Go on with the replicates that have the guide's levels. Returns the rows that have one."""
    held = levels_held(columns, rows, value)
    columns.call.agree(held)
    return columns.unstacked(np.append(held[0], False)[as_factor(value).codes])


def _relearned(design: Design, columns: Columns, rows: Selection, node: Node) -> Any:
    assert isinstance(node, Call)
    first, *settings = node.args or [node]
    is_plain = not node.keywords and not design.learns(first)
    argument = partial(_numbers, design, first)
    if is_plain and not settings and node.function in _SCALINGS:
        return _scaling(columns, rows, argument, _SCALINGS[node.function])
    if not design.learns(first) and not any(columns.scope(n).columns for n in node.children[1:]):
        state: Any = design.memory.get(node.text)
        if isinstance(state, RegressionSpline) and state.learns_by_blocks:
            return _splines(columns, rows, argument, state)
        if is_plain and node.function == "poly" and len(settings) == len(state.bases) == 1:
            return _polynomials(columns, rows, argument, state.degree)
    return _one_by_one(columns, rows, node)


def _numbers(design: Design, node: Node, columns: Columns) -> Array:
    return np.atleast_2d(columns.unstacked(numeric(evaluated(design, columns, {}, node))))


def _known(columns: Columns, rows: Selection, x: Array) -> tuple[Array, Array, Array]:
    """The counts of the values that are not missing, those values less their mean, and the mean."""
    counts, is_known = Weights(rows.counts).tile(slice(None)), np.isfinite(x)
    if not is_known.all():
        columns.call.doubt(np.isinf(x) & (counts > 0))
        counts, x = counts * is_known, np.where(is_known, x, 0)
    mean = (np.vecdot(counts, x) / counts.sum(axis=1))[:, None]
    return counts, _less(x, mean), mean


def _less(x: Array, mean: Array) -> Array:
    return np.subtract(x, mean, out=scratch_array((len(mean), x.shape[1])))


def _scaling(columns: Columns, rows: Selection, argument: Any, ddof: int | None) -> Any:
    counts, deviations, mean = _known(columns, rows, argument(columns))
    squares = np.vecdot(counts, np.square(deviations, out=deviations))
    sd = np.sqrt(squares / (counts.sum(axis=1) - (ddof or 0)))[:, None]
    columns.call.doubt(~(sd > FLAT * abs(mean)) | np.isinf(sd))
    factor = 1 if ddof is None else 1 / sd

    def value(new: Columns) -> Value:
        deviations = _less(argument(new), mean)
        deviations *= factor
        return deviations.ravel()

    return value


def _polynomials(columns: Columns, rows: Selection, argument: Any, degree: int) -> Any:
    """R's orthonormal polynomials, by their three-term recurrence under each replicate's counts."""
    columns.call.reserve(rows.n * (degree + 2))
    counts, x, mean = _known(columns, rows, argument(columns))
    norms, shifts = [np.sqrt(counts.sum(axis=1, keepdims=True))], []
    before, current = 0.0, 1 / norms[0]
    for _ in range(degree):
        following = x * current - norms[-1] * before
        shifts.append(np.vecdot(counts, following * current)[:, None])
        following -= shifts[-1] * current
        norms.append(np.sqrt(np.vecdot(counts, np.square(following)))[:, None])
        columns.call.doubt(~(norms[-1] > FLAT * (norms[1] + abs(mean))))
        before, current = current, following / norms[-1]

    def value(new: Columns) -> Value:
        x, found = argument(new) - mean, [0.0, 1 / norms[0]]
        for shift, norm, next_norm in zip(shifts, norms, norms[1:], strict=False):
            found.append(((x - shift) * found[-1] - norm * found[-2]) / next_norm)
        table = np.reshape(found[2:], (degree, -1)).T
        return table[:, 0] if degree == 1 else Matrix(table, ())

    return value


def _splines(columns: Columns, rows: Selection, argument: Any, spline: RegressionSpline) -> Any:
    x = argument(columns)
    sample = spline.sample_of(x[0] if len(x) == 1 else x)
    block, is_valid = spline.by_blocks(sample, Weights(rows.counts))
    columns.call.doubt(~is_valid | (np.isinf(x) & (rows.counts > 0)).any(axis=1))

    def value(new: Columns) -> Value:
        new.call.reserve(new.selection.n * (len(spline.interior) + 3) * (spline.degree + 1))
        return block(argument(new))

    return value


def _one_by_one(columns: Columns, rows: Selection, node: Call) -> Any:
    """Any other transform learns by its own code, which still spares each replicate its fit."""
    call, scopes = columns.call, _scopes(columns, node)
    keep = np.broadcast_to(True if rows.keep is None else rows.keep, (call.size, rows.n))
    memories: dict[int, Memory] = {}
    for i in np.flatnonzero(call.trace.alive).tolist():
        own = rows.resamples.one(i)
        evaluator = Evaluator(scopes(i).take(own[keep[i, own]]), {})
        with suppress(ValueError):
            evaluator.study(node)
            memories[i] = evaluator.memory
    call.doubt(~np.isin(np.arange(call.size), list(memories)))

    def value(new: Columns) -> Value:
        scopes = _scopes(new, node)
        first = Evaluator(scopes(0), memories[0]).variable(node)
        require(not isinstance(first, Factor), node.text)
        new.call.reserve(np.asarray(cells(first)).size)
        each = [
            cells(Evaluator(scopes(i), memories[i]).variable(node) if i in memories else first)
            for i in range(call.size)
        ]
        joined = np.concatenate(list(map(np.asarray, each)))
        return joined if isinstance(first, np.ndarray) else replace(first, values=joined)

    return value


def _scopes(columns: Columns, node: Node) -> Callable[[int], Scope]:
    """Each replicate's scope of all rows."""
    scope, n = columns.scope(node), columns.selection.n
    require(not scope.columns.keys() & scope.variables.keys(), node.text)
    return lambda i: scope if len(scope.index) == n else scope.take(slice(i * n, (i + 1) * n))


# The design


def matrix_of(design: Design, columns: Columns, values: dict[str, Value]) -> Array:
    """The guide's columns for every row. A level that the guide lacks gives a row of no meaning."""
    coding = design.coding
    inputs = {text: values[text] for text in design.formula.terms.predictors}
    for text, value in inputs.items():
        guides = design.values[text]
        is_labels = isinstance(value, Factor | Logical)
        require(is_labels == isinstance(guides, Factor | Logical), "a column of mixed types")
        if is_labels:
            inputs[text] = as_factor(value).with_levels(coding.levels[text])
    if any(map(columns.is_stacked, inputs.values())):
        columns.call.reserve(columns.selection.n * len(coding.names) * 2)
    return columns.unstacked(coding.matrix(*columns.alike(inputs)))


def offset_of(design: Design, columns: Columns, values: dict[str, Value]) -> Array | None:
    parts = [columns.unstacked(numeric(values[node.text])) for node in design.formula.offsets]
    return reduce(np.add, parts) if parts else None
