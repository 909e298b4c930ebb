"""R's comparisons and three-valued logic, on numbers, labels and dates."""

import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array, nearest, show
from pyboot.data import (
    Dates,
    Factor,
    Logical,
    Value,
    as_factor,
    collation_key,
    dates,
    folded_label,
    is_missing,
    listed,
    numeric,
    take,
    text_factor,
)


def _truth(holds: Array, unknown: Array) -> Logical:
    return Logical(np.where(unknown, np.nan, holds))


def _compare(relation: Callable[[Any, Any], Any], left: Value, right: Value) -> Logical:
    if isinstance(left, Dates) or isinstance(right, Dates):
        zone = (left if isinstance(left, Dates) else right).original.tz
        left, right = (_instant(side, zone) for side in (left, right))
    elif isinstance(left, Factor | str) or isinstance(right, Factor | str):
        left, right = _ranks(left, right, by_order=relation not in (operator.eq, operator.ne))
    a, b = numeric(left), numeric(right)
    return _truth(relation(a, b), np.isnan(a) | np.isnan(b))


def _instant(value: Value, zone: Any) -> Value:
    if not isinstance(value, str):
        return value
    return dates(pd.DatetimeIndex([pd.to_datetime(value, format="ISO8601")], tz=zone)).values[0]


def _ranks(left: Value, right: Value, by_order: bool) -> tuple[Array, Array]:
    """Both sides' labels as positions in one list of levels."""
    a, b = as_factor(left), as_factor(right)
    _check_match(a, b)
    _check_match(b, a)
    levels = sorted({*a.labels, *b.labels}, key=collation_key)
    if by_order:
        scale = a if a.ordered else b
        if not scale.ordered or len(levels) > len(scale.levels):
            numeric(left if isinstance(left, Factor) else right)
            raise TypeError("only the levels of an ordered factor can be compared by size.")
        levels = scale.labels
    positions = np.arange(len(levels))
    return a.with_levels(levels).spread(positions), b.with_levels(levels).spread(positions)


def _check_match(column: Factor, wanted: Factor) -> None:
    """Refuse a comparison that stray case, spaces or text among numbers would make false."""
    column.check(as_numbers=not wanted.is_text or wanted.column is not None)
    if column.column is None or wanted.column is not None:
        return
    folded = {folded_label(text) for text in column.labels}
    for text in set(wanted.labels) - set(column.labels):
        if folded_label(text) in folded:
            raise ValueError(
                f"column {column.column!r} has no label {text!r}.{nearest(text, column.labels)}"
            )


def _and(*operands: Value) -> Logical:
    values = list(map(numeric, operands))
    false = reduce(np.logical_or, [x == 0 for x in values])
    return _truth(~false, ~false & reduce(np.logical_or, map(np.isnan, values)))


def _not(x: Value) -> Logical:
    return _truth(numeric(x) == 0, is_missing(x))


def _is_in(x: Value, table: Value) -> Logical:
    if isinstance(x, Dates) and isinstance(table, Factor | str):
        table = np.array([_instant(text, x.original.tz) for text in listed(table)])
    elif isinstance(x, Factor | str) or isinstance(table, Factor | str):
        x, table = as_factor(x), as_factor(table)
        _check_match(x, table)
        return Logical(x.spread(np.isin(x.labels, table.used().labels)))
    return _truth(np.isin(numeric(x), numeric(table)), is_missing(x))


def ifelse(test: Value, yes: Value, no: Value) -> Value:
    def choose(a: Array, b: Array, missing: float) -> Array:
        return np.where(is_missing(test), missing, np.where(numeric(test) != 0, a, b))

    if isinstance(yes, Factor | str) or isinstance(no, Factor | str):
        a, b = as_factor(yes), as_factor(no)
        a.check()
        b.check()
        levels = list({*a.used().labels, *b.used().labels})
        return text_factor(
            choose(a.with_levels(levels).codes, b.with_levels(levels).codes, -1), levels
        )
    chosen = choose(numeric(yes), numeric(no), np.nan)
    return Logical(chosen) if all(isinstance(x, Logical | bool) for x in (yes, no)) else chosen


def _as_date(x: Value) -> Value:
    if isinstance(x, Dates):
        return dates(x.original.tz_localize(None).normalize())
    if isinstance(x, str):
        return _instant(x, None)
    if not isinstance(x, Factor):
        raise TypeError(f"expected dates written as 2024-01-31, not {show(x)}.")
    return take(dates(pd.to_datetime([*x.labels, None], format="ISO8601")), x.codes)


_RELATIONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_RELATIONS |= {"==": operator.eq, "!=": operator.ne}

LOGIC: dict[str, Callable[..., Value]] = {
    **{symbol: partial(_compare, relation) for symbol, relation in _RELATIONS.items()},
    "&": _and,
    "|": lambda *operands: _not(_and(*map(_not, operands))),
    "!": _not,
    "xor": lambda x, y: _compare(operator.ne, _not(x), _not(y)),
    "%in%": _is_in,
    "ifelse": ifelse,
    "np.where": ifelse,
    "is.na": lambda x: Logical(np.asarray(is_missing(x), dtype=float)),
    "as.logical": lambda x: _not(_not(x)),
    "as.Date": _as_date,
}
