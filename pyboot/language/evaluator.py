"""Evaluates a syntax tree on the rows of a scope, fitting its transforms on the way.

A call is either R's, from the registry, or Python's: NumPy's, pandas', patsy's or the caller's.
"""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array
from pyboot.data import (
    Logical,
    Matrix,
    Value,
    blank,
    cells,
    from_python,
    has_rows,
    is_missing,
    joined,
    numeric,
    same,
    take,
    to_python,
)
from pyboot.language.factors import Bins
from pyboot.language.registry import Learned, RowWise, SampleWise, Summary, argument_name
from pyboot.language.rowwise import combine
from pyboot.language.scope import Scope, resolve
from pyboot.language.summaries import DATA_ARGUMENTS, OfSample
from pyboot.language.syntax import Call, Constant, Name, Node, call, constant, name
from pyboot.language.transforms import Remembered, Transform, known
from pyboot.spelling import refuse_unknown

# The fitted transforms, by the text of their calls.
Memory = dict[str, Transform]

# New rows go through an opaque call again in this many groups, to show whether they affect each
# other. Each group costs a call on all the training rows.
_GROUPS_OF_NEW_ROWS = 8


@dataclass
class Opaque(Transform):
    """A call that may mix rows, with the columns that it was fitted on and its value there."""

    columns: dict[str, Value]
    value: Value

    @classmethod
    def on(cls, scope: Scope, used: list[str], value: Value) -> "Opaque":
        return cls({key: scope.columns[key] for key in used}, value)

    @property
    def rows(self) -> int:
        return len(np.asarray(cells(self.value)))

    def has_rows_of(self, scope: Scope) -> bool:
        pairs = ((old, scope.columns[key]) for key, old in self.columns.items())
        return all(type(old) is type(new) and same(old, new) for old, new in pairs)


class Evaluator:
    """`memory` holds what each call has learned, by the call's text, and grows as calls learn."""

    def __init__(self, scope: Scope, memory: Memory) -> None:
        self.scope = scope
        self.memory = memory

    def variable(self, node: Node) -> Value:
        if isinstance(node, Name) and node.name in self.scope.columns:
            return self.scope.columns[node.name]
        return within(node, lambda: self(node))

    def study(self, node: Call) -> None:
        """Fit a call's transform, without computing its value unless that is how it learns."""
        if isinstance(function := self.scope.r_function(node), Learned):
            within(node, lambda: self.fit(node, function, self.arguments(node)))
        else:
            self.variable(node)

    def __call__(self, node: Node) -> Value:
        if isinstance(node, Constant):
            return node.value
        if isinstance(node, Name):
            owner = node.name.removesuffix(".cat.codes")
            if owner == node.name or node.name in self.scope.columns:
                return self.named(node.name)
            # Codes depend on the other rows' levels, so they are checked as a call is.
            return self.foreign(call(node.text, ".", name(owner), constant("cat.codes")))
        if isinstance(transform := self.memory.get(node.text), Remembered):
            return transform.value
        match self.scope.r_function(node):
            case RowWise(compute):
                return compute(*map(self, node.args), **self.keywords(node, compute))
            case Learned() as function:
                args = self.arguments(node)
                return (transform or self.fit(node, function, args))(*args)
            case Summary() as function:
                return self.summary(node, function)
            case SampleWise() as function:
                return self.sample_wise(node, function)
        return self.foreign(node)

    def summary(self, node: Call, function: Summary) -> Value:
        """Rows with a missing value are dropped from the model, so they are always skipped."""
        given = self.matched(node, function)
        if function.may_skip_missing:
            data = {k: np.atleast_1d(numeric(given[k])) for k in DATA_ARGUMENTS if k in given}
            complete = ~np.any(list(map(np.isnan, data.values())), axis=0)
            # With an axis of replicates, the `Sample` spends no time on preparing for more.
            given |= {name: known(values[complete])[None] for name, values in data.items()}
        values = function.unweighted(given)[0]
        self.memory[node.text] = Remembered(value := values.squeeze())
        return value

    def sample_wise(self, node: Call, function: SampleWise) -> Value:
        """Such values, like ranks, cannot be compared between samples, so new rows are refused."""
        fitted = self.memory.get(node.text)
        if isinstance(fitted, Opaque):
            if not fitted.has_rows_of(self.scope):
                raise mixes_rows(node.text)
            return fitted.value
        value = function.unweighted(self.matched(node, function))[0]
        if used := self.scope.used_by([node]):
            self.memory[node.text] = Opaque.on(self.scope, used, value)
        return value

    def matched(self, node: Call, function: OfSample) -> dict[str, Value]:
        args = list(map(self, node.args))
        keywords = {argument_name(key): self(value) for key, value in node.keywords}
        return function.matched([combine(*args)] if function.pools and args else args, keywords)

    def arguments(self, node: Call) -> list[Value]:
        """What a transform is applied to. R lets the first go by the name x."""
        return [self(arg) for arg in (*(v for k, v in node.keywords if k == "x"), *node.args)]

    def keywords(self, node: Call, function: Any, skip: str = "") -> dict[str, Value]:
        given = {argument_name(key): value for key, value in node.keywords if key != skip}
        if given:
            refuse_unknown(node.function, given, _parameters(function))
        return {key: self(value) for key, value in given.items()}

    def fit(self, node: Call, function: Learned, args: list[Value]) -> Transform:
        transform = function.fit(*args, **self.keywords(node, function.fit, skip="x"))
        if isinstance(transform, Bins):
            breaks = dict(node.keywords).get("breaks") or node.args[len(node.args) + 1 - len(args)]
            transform.close_at(self.constants_in(breaks) if numeric(self(breaks)).size > 1 else [])
        self.memory[node.text] = transform
        return transform

    def constants_in(self, node: Node) -> list[float]:
        """The numbers of a vector that do not come from the data."""
        if not self.scope.used_by([node]):
            return list(np.ravel(numeric(self(node))))
        parts = node.args if isinstance(node, Call) and node.function == "c" else ()
        return [number for part in parts for number in self.constants_in(part)]

    def named(self, name: str) -> Value:
        if name in self.scope.columns:
            return self.scope.columns[name]
        if name in self.scope.variables:
            return self.scope.variable(name)
        root = resolve(name, self.scope.columns.keys() | self.scope.variables.keys())
        if root is None:
            raise ValueError(f"The data has no column {name!r}.")
        return attribute(self.named(root), name[len(root) + 1 :])

    def foreign(self, node: Call) -> Value:
        """A call into Python, whose first value is remembered if other rows might change it."""
        learned = self.memory.get(node.text)
        if isinstance(learned, Opaque):
            return self.beside_training_rows(node, learned)
        if learned is not None:
            return learned(*map(self.python_argument, node.args))
        function, value = self.python(node)
        used = self.scope.used_by([node])
        if node.text in self.memory or not used or function is subscript or is_row_by_row(function):
            return value
        if self.is_column(value):
            self.memory[node.text] = Opaque.on(self.scope, used, value)
        elif cells(value) is not None or isinstance(value, int | float | str):
            self.memory[node.text] = Remembered(value)
        return value

    def beside_training_rows(self, node: Call, fitted: Opaque) -> Value:
        """The call's value for these rows, provided that the training rows' values stay."""
        if fitted.has_rows_of(self.scope):
            return fitted.value
        training = np.arange(fitted.rows)
        new = len(training) + np.arange(len(self.scope.index))
        columns = {key: joined(old, self.scope.columns[key]) for key, old in fitted.columns.items()}
        both = Scope(columns, self.scope.variables, pd.RangeIndex(len(training) + len(new)))
        value = _Unchecked(both, self.memory).column(node)
        if not same(take(value, training), fitted.value):
            raise mixes_rows(node.text)
        for first in range(min(len(new), _GROUPS_OF_NEW_ROWS)):
            # In front and in reverse, so that a running total or a lag cannot agree.
            rows = np.append(new[first::_GROUPS_OF_NEW_ROWS][::-1], training)
            if not same(_Unchecked(both.take(rows), self.memory).column(node), take(value, rows)):
                raise mixes_rows(node.text)
        return take(value, new)

    def check_on(self, node: Call, rows: Array) -> None:
        """Refuse an opaque call if these rows, repeats and all, get other values on their own."""
        fitted = self.memory[node.text]
        assert isinstance(fitted, Opaque)
        scope = Scope(fitted.columns, self.scope.variables, pd.RangeIndex(fitted.rows)).take(rows)
        value = within(node, lambda: _Unchecked(scope, self.memory).column(node))
        if not same(value, take(fitted.value, rows)):
            raise mixes_rows(node.text)

    def python(self, node: Call) -> tuple[Any, Value]:
        """The function that a node calls, and its value."""
        if node.function in _ACCESSORS:
            return _ACCESSORS[node.function], _ACCESSORS[node.function](*map(self, node.args))
        args = list(map(self.python_argument, node.args))
        function = args.pop(0) if node.function == "()" else self.function(node.function)
        if not callable(function):
            raise TypeError(f"{node.function} is not a function.")
        keywords = {key: self.python_argument(value) for key, value in node.keywords}
        if hasattr(function, "__patsy_stateful_transform__"):
            self.memory[node.text] = stateful(function, args, keywords)
            return function, self.memory[node.text](*args)
        return function, invoke(function, args, keywords, len(self.scope.index))

    def python_argument(self, node: Node) -> Value:
        """A list or tuple keeps its items apart, where R's `c` would join them."""
        if isinstance(node, Call) and node.function == "c" and node.text[0] in "[(":
            return list(map(self, node.args))
        return self(node)

    def function(self, name: str) -> Any:
        return self.scope.variable(name) if name in self.scope.variables else self.named(name)

    def is_column(self, value: Value) -> bool:
        return has_rows(value, len(self.scope.index))


class _Unchecked(Evaluator):
    """Runs opaque calls on the scope as it stands, and remembers nothing."""

    def foreign(self, node: Call) -> Value:
        learned = self.memory.get(node.text)
        if learned is None or isinstance(learned, Opaque):
            return self.python(node)[1]
        return super().foreign(node)

    def column(self, node: Call) -> Value:
        if not self.is_column(value := self(node)):
            raise mixes_rows(node.text)
        return value


def within(node: Node, compute: Callable[[], Any]) -> Any:
    """Compute something of `node`, with its text in any error."""
    try:
        with np.errstate(all="ignore"):
            return compute()
    except (ValueError, TypeError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"In {node.text}: {error}") from error


@cache
def _parameters(function: Callable[..., Any]) -> frozenset[str]:
    found = inspect.signature(function).parameters.values()
    return frozenset(p.name for p in found if p.kind != p.VAR_POSITIONAL)


# Calls into Python

# Library functions are known by identity, since a user's own may have any name.
_FOR_MISSING_VALUES = (
    *(pd.Series.fillna, pd.Series.isna, pd.Series.notna, pd.Series.isnull, pd.Series.notnull),
    *(pd.isna, pd.notna, np.isnan, np.nan_to_num),
)
_ROW_BY_ROW = (
    *(abs, np.clip, np.round, np.around, np.where, np.column_stack, np.nan_to_num),
    *(pd.Series.abs, pd.Series.clip, pd.Series.round, pd.Series.between, pd.Series.astype),
    *(pd.Series.isna, pd.Series.notna, pd.Series.isnull, pd.Series.notnull, pd.isna, pd.notna),
)


def _is_among(function: Any, known: tuple[Any, ...]) -> bool:
    function = function.function if isinstance(function, _ColumnMethod) else function
    function = getattr(function, "__func__", function)
    return any(function is each for each in known)


def is_row_by_row(function: Any) -> bool:
    """Whether a function is known to make each row's value from that row alone."""
    if isinstance(function, np.ufunc):
        return function.signature is None
    return _is_among(function, _ROW_BY_ROW)


def mixes_rows(text: str) -> ValueError:
    return ValueError(
        f"{text} makes each row's value from other rows too, so it cannot be applied to new or "
        "held-out rows, or to rows of weight 0. Make it a column of the data first."
    )


@dataclass
class Stateful(Transform):
    """A patsy transform, taken apart because it refuses to be pickled."""

    kind: type
    state: dict[str, Any]
    keywords: dict[str, Any]

    def __call__(self, *args: Value) -> Value:
        transform: Any = object.__new__(self.kind)
        vars(transform).update(self.state)
        complete = ~gaps_in(args)
        found = np.asarray(transform.transform(*_rows(args, complete), **self.keywords), float)
        result = np.full((len(complete), *found.shape[1:]), np.nan)
        result[complete] = found
        return from_python(result)


def stateful(function: Any, args: list[Value], keywords: dict[str, Value]) -> Stateful:
    transform = function.__patsy_stateful_transform__()
    named = {key: to_python(value) for key, value in keywords.items()}
    transform.memorize_chunk(*_rows(args, ~gaps_in(args)), **named)
    transform.memorize_finish()
    return Stateful(type(transform), vars(transform), named)


def _rows(args: Sequence[Value], kept: Array) -> list[Any]:
    return [to_python(take(arg, kept) if has_rows(arg, len(kept)) else arg) for arg in args]


def gaps_in(values: Sequence[Value], rows: int | None = None) -> Array:
    """The rows in which any of the columns among `values` is missing. The first has all rows."""
    rows = len(is_missing(values[0])) if rows is None else rows
    items = (item for value in values for item in (value if isinstance(value, list) else [value]))
    columns = (item for item in items if has_rows(item, rows))
    return reduce(np.logical_or, map(is_missing, columns), np.zeros(rows, dtype=bool))


@dataclass(frozen=True)
class _ColumnMethod:
    """A pandas method, with the column that it belongs to."""

    function: Callable[..., Any]
    owner: Value

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        return self.function(*args, **keywords)


def invoke(function: Any, args: list[Value], keywords: dict[str, Value], rows: int) -> Value:
    """Call a Python function. A row that was missing stays so, whatever it makes of that."""
    inputs = [*args, *keywords.values()]
    if isinstance(function, _ColumnMethod):
        function, inputs = function.function, [function.owner, *inputs]
    if isinstance(function, np.ufunc) and not keywords:
        value = from_python(function(*map(numeric, args)))
    else:
        named = {key: to_python(value) for key, value in keywords.items()}
        value = from_python(function(*map(to_python, args), **named))
    if _is_among(function, _FOR_MISSING_VALUES):
        return value
    return _with_gaps(value, gaps_in(inputs, rows))


def _with_gaps(value: Value, gaps: Array) -> Value:
    return blank(value, gaps) if has_rows(value, len(gaps)) and gaps.any() else value


def attribute(owner: Value, path: str) -> Value:
    """What a dotted path, such as `dt.year`, leads to."""
    found, is_column = to_python(owner), getattr(cells(owner), "ndim", 0) > 0
    for part in path.split("."):
        if is_column and part in ("size", "shape", "index"):
            raise ValueError(
                f".{part} differs between sets of rows. For their number, use length()."
            )
        if part.startswith("__") or not hasattr(found, part):
            raise ValueError(f"there is no attribute {part!r}.")
        found = getattr(found, part)
    if not is_column:
        return from_python(found)
    if callable(found):
        return _ColumnMethod(found, owner)
    return _with_gaps(from_python(found), is_missing(owner))


def subscript(owner: Value, *keys: Value) -> Value:
    if len(keys) == 1 and isinstance(keys[0], Logical):
        return take(owner, keys[0].values == 1)
    if cells(owner) is None or (isinstance(owner, Matrix) and len(keys) == 2):
        return from_python(to_python(owner)[keys[0] if len(keys) == 1 else keys])
    raise TypeError("the brackets need a condition, because R counts from 1 and Python from 0.")


_ACCESSORS: dict[str, Callable[..., Value]] = {".": attribute, "[": subscript}
