"""R's operators and the functions that work row by row. A missing value stays missing."""

import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array, must_fit, nearest, show
from pyboot.formula.columns import dates, read
from pyboot.formula.labels import collation_key, label
from pyboot.formula.values import (
    Dates,
    Factor,
    Logical,
    Value,
    as_factor,
    is_missing,
    numeric,
    take,
    text_factor,
)

_Binary = Callable[[Any, Any], Any]


def _elementwise(function: Callable[[Array], Array]) -> Callable[[Value], Array]:
    return lambda x: function(numeric(x))


def _arithmetic(function: _Binary, sign: float = 1) -> Callable[..., Array]:
    def fold(*operands: Value) -> Array:
        if len(operands) == 1:
            return sign * numeric(operands[0])
        return reduce(function, map(numeric, operands))

    return fold


def _special(name: str) -> Callable[[Value], Array]:
    def function(x: Value) -> Array:
        import scipy.special

        return getattr(scipy.special, name)(numeric(x))

    return function


def _power(base: Array, exponent: Array) -> Array:
    if np.ndim(exponent) == 0 and exponent > 0:
        return base ** float(exponent)
    return np.where(np.isnan(base) | np.isnan(exponent), np.nan, base**exponent)


def _truth(holds: Array, unknown: Array) -> Logical:
    return Logical(np.where(unknown, np.nan, holds))


def _compare(relation: _Binary, left: Value, right: Value) -> Logical:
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
    column.check(as_numbers=not wanted.is_text)
    if column.column is None or wanted.column is not None:
        return
    folded = {"".join(text.split()).casefold(): text for text in column.labels}
    for text in set(wanted.labels) - set(column.labels):
        if "".join(text.split()).casefold() in folded:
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
    if isinstance(x, Factor | str) or isinstance(table, Factor | str):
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


def combine(*parts: Value) -> Value:
    if any(isinstance(part, Factor | str) for part in parts):
        factors = map(as_factor, parts)
        return read(np.concatenate([np.ravel(f.spread(f.labels, "")) for f in factors]))
    return np.concatenate([np.ravel(numeric(part)) for part in parts or [np.empty(0)]])


def seq(start: Value, to: Value, by: Value = None, length_out: Value = None) -> Array:
    first, last = float(numeric(start)), float(numeric(to))
    step = np.copysign(1, last - first) if by is None else float(numeric(by))
    count = np.floor((last - first) / step + 1e-10) + 1 if length_out is None else length_out
    must_fit("This sequence", 8 * count, "Make it shorter.")
    if length_out is not None:
        return np.linspace(first, last, int(count))
    return first + step * np.arange(count)


def cbind(*columns: Value) -> Value:
    return read(np.column_stack(np.broadcast_arrays(*map(numeric, columns))))


def log(x: Value, base: Value = None) -> Array:
    return np.log(numeric(x)) if base is None else np.log(numeric(x)) / np.log(numeric(base))


def _interaction(*variables: Value, sep: str = ".", drop: bool = True) -> Factor:
    def cross(a: Factor, b: Factor) -> Factor:
        codes = np.where((a.codes < 0) | (b.codes < 0), np.nan, a.codes + len(a.levels) * b.codes)
        pairs = as_factor(codes)
        slow, fast = np.divmod(np.array(pairs.levels, dtype=int), len(a.levels))
        texts = (
            label(a.levels[i]) + sep + label(b.levels[j]) for i, j in zip(fast, slow, strict=True)
        )
        return Factor(pairs.codes, tuple(texts))

    factors = [as_factor(variable) for variable in variables]
    for factor in factors:
        factor.check()
    return reduce(cross, factors)


def _as_date(x: Value) -> Value:
    if isinstance(x, Dates):
        return dates(x.original.tz_localize(None).normalize())
    if isinstance(x, str):
        return _instant(x, None)
    if not isinstance(x, Factor):
        raise TypeError(f"expected dates written as 2024-01-31, not {show(x)}.")
    return take(dates(pd.to_datetime([*x.labels, None], format="ISO8601")), x.codes)


_MATHS = "exp expm1 log2 log10 log1p sqrt abs sign floor trunc sin cos tan sinh cosh tanh"
_SPECIAL = {"plogis": "expit", "qlogis": "logit", "pnorm": "ndtr", "qnorm": "ndtri"}
_SPECIAL |= {"gamma": "gamma", "lgamma": "gammaln"}
_RELATIONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_RELATIONS |= {"==": operator.eq, "!=": operator.ne}

FUNCTIONS: dict[str, Callable[..., Value]] = {
    **{name: _elementwise(getattr(np, name)) for name in _MATHS.split()},
    **{f"a{name}": _elementwise(getattr(np, f"arc{name}")) for name in _MATHS.split()[-6:]},
    **{name: _special(ours) for name, ours in _SPECIAL.items()},
    **{symbol: partial(_compare, relation) for symbol, relation in _RELATIONS.items()},
    **dict.fromkeys(["(", "I", "offset"], lambda x: x),
    "=": lambda x, name: x,
    "+": _arithmetic(np.add),
    "-": _arithmetic(np.subtract, sign=-1),
    "*": _arithmetic(np.multiply),
    "/": _arithmetic(np.divide),
    "^": _arithmetic(_power),
    "%%": _arithmetic(np.mod),
    "%/%": _arithmetic(np.floor_divide),
    "pmin": _arithmetic(np.minimum),
    "pmax": _arithmetic(np.maximum),
    "atan2": _arithmetic(np.arctan2),
    "&": _and,
    "|": lambda *operands: _not(_and(*map(_not, operands))),
    "!": _not,
    "xor": lambda x, y: _compare(operator.ne, _not(x), _not(y)),
    "%in%": _is_in,
    ":": lambda start, to: seq(start, to),
    "seq": seq,
    "c": combine,
    "cbind": cbind,
    "ifelse": ifelse,
    "np.where": ifelse,
    "log": log,
    "ceiling": _elementwise(np.ceil),
    "round": lambda x, digits=0: np.round(numeric(x), int(digits)),
    "is.na": lambda x: Logical(np.asarray(is_missing(x), dtype=float)),
    "as.logical": lambda x: _not(_not(x)),
    "as.Date": _as_date,
    "interaction": _interaction,
}
