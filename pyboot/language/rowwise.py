"""R's operators and the functions that work row by row. A missing value stays missing."""

import operator
import re
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd
import scipy  # which loads each of its modules on first use

from pyboot.checks import Array, must_fit, nearest, show, whole
from pyboot.data import (
    Dates,
    Factor,
    Logical,
    Matrix,
    Value,
    as_factor,
    collation_key,
    dates,
    folded_label,
    is_missing,
    listed,
    numeric,
    read,
    take,
    text_factor,
)

# Arithmetic and vectors

_Binary = Callable[[Any, Any], Any]

# As in R, a sequence reaches its end even if rounding leaves it this share of a step short.
_STEP_ROUNDING = 1e-10
# A double of this size has no digits after the point.
_NO_FRACTION = 2**52


def _elementwise(function: Callable[[Array], Array]) -> Callable[[Value], Array]:
    return lambda x: function(numeric(x))


def _arithmetic(function: _Binary, sign: float = 1) -> Callable[..., Array]:
    def fold(*operands: Value) -> Array:
        if len(operands) == 1:
            return sign * numeric(operands[0])
        return reduce(function, map(numeric, operands))

    return fold


def _special(name: str) -> Callable[[Value], Array]:
    return lambda x: getattr(scipy.special, name)(numeric(x))


def _power(base: Array, exponent: Array) -> Array:
    if np.ndim(exponent) == 0 and exponent > 0:
        return base ** float(exponent)
    return np.where(np.isnan(base) | np.isnan(exponent), np.nan, base**exponent)


def _extreme(plain: _Binary, skipping: _Binary) -> Callable[..., Array]:
    return lambda *parts, na_rm=False: reduce(skipping if na_rm else plain, map(numeric, parts))


def _round(x: Value, digits: Value = 0) -> Array:
    """As R's help describes: the nearer of the two candidates as doubles, and else the even one."""
    x, scale = numeric(x), 10.0 ** np.round(numeric(digits))
    below = np.floor(x * scale)
    low, high = (
        np.where(scale < 1, k * np.round(1 / scale), k / scale) for k in (below, np.ceil(x * scale))
    )
    goes_up = (high - x < x - low) | ((high - x == x - low) & (below % 2 == 1))
    return np.where(abs(below) < _NO_FRACTION, np.where(goes_up, high, low), x)


def _signif(x: Value, digits: Value = 6) -> Array:
    x = numeric(x)
    power = np.maximum(numeric(digits), 1) - 1 - np.floor(np.log10(abs(x)))
    scale = 10.0 ** abs(power)
    rounded = np.where(power < 0, np.round(x / scale) * scale, np.round(x * scale) / scale)
    return np.where(np.isfinite(scale), rounded, x)


def combine(*parts: Value) -> Value:
    if any(isinstance(part, Factor | str) for part in parts):
        factors = map(as_factor, parts)
        return read(np.concatenate([np.ravel(f.spread(f.labels, "")) for f in factors]))
    return np.concatenate([np.ravel(numeric(part)) for part in parts or [np.empty(0)]])


def seq(start: Value, to: Value, by: Value = None, length_out: Value = None) -> Array:
    first, last = float(numeric(start)), float(numeric(to))
    step = np.copysign(1, last - first) if by is None else float(numeric(by))
    steps = np.floor(np.divide(last - first, step) + _STEP_ROUNDING)
    count = steps + 1 if length_out is None else length_out
    if not 1 <= count < np.inf:
        raise ValueError(f"steps of {step:g} do not lead from {first:g} to {last:g}.")
    must_fit("This sequence", 8 * count, "Make it shorter.")
    if length_out is not None:
        return np.linspace(first, last, int(count))
    return first + step * np.arange(count)


def _named_column(x: Value, name: str) -> Matrix:
    return x if isinstance(x, Matrix) else Matrix(numeric(x).reshape(-1, 1), (name,))


def _cbind(*parts: Value) -> Value:
    matrices = [_named_column(part, "") for part in parts]
    columns = np.column_stack(np.broadcast_arrays(*(x for m in matrices for x in m.values.T)))
    names = tuple(name for matrix in matrices for name in matrix.suffixes)
    return Matrix(columns, names) if any(names) and len(names) > 1 else read(columns)


def log(x: Value, base: Value = None) -> Array:
    return np.log(numeric(x)) if base is None else np.log(numeric(x)) / np.log(numeric(base))


_TRIGONOMETRY = ["sin", "cos", "tan", "sinh", "cosh", "tanh"]
_LOGS_AND_POWERS = ["exp", "expm1", "log2", "log10", "log1p", "sqrt"]
_SPECIAL = {"plogis": "expit", "qlogis": "logit", "pnorm": "ndtr", "qnorm": "ndtri"}
_SPECIAL |= {"gamma": "gamma", "lgamma": "gammaln"}

SMOOTH: dict[str, Callable[..., Value]] = {
    **{name: _elementwise(getattr(np, name)) for name in _LOGS_AND_POWERS + _TRIGONOMETRY},
    **{f"a{name}": _elementwise(getattr(np, f"arc{name}")) for name in _TRIGONOMETRY},
    **{name: _special(scipys) for name, scipys in _SPECIAL.items()},
    **dict.fromkeys(["(", "I", "offset"], lambda x: x),
    "=": lambda x, name: x,  # a named part of c()
    "+": _arithmetic(np.add),
    "-": _arithmetic(np.subtract, sign=-1),
    "*": _arithmetic(np.multiply),
    "/": _arithmetic(np.divide),
    "^": _arithmetic(_power),
    "atan2": _arithmetic(np.arctan2),
    "log": log,
    "factorial": lambda x: scipy.special.gamma(numeric(x) + 1),
    "c": combine,
}

ROUGH: dict[str, Callable[..., Value]] = {
    **{name: _elementwise(getattr(np, name)) for name in ("abs", "sign", "floor", "trunc")},
    "ceiling": _elementwise(np.ceil),
    "round": _round,
    "signif": _signif,
    "%%": _arithmetic(np.mod),
    "%/%": _arithmetic(np.floor_divide),
    "pmin": _extreme(np.minimum, np.fmin),
    "pmax": _extreme(np.maximum, np.fmax),
    ":": lambda start, to: seq(start, to),
    "seq": seq,
    "[[": lambda *rows: read(np.array(list(map(numeric, rows)))),  # Python's [[1, 0], [0, 1]]
    "cbind": _cbind,
    "=column": _named_column,  # a named part of cbind()
}


# Comparisons and three-valued logic, on numbers, labels and dates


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


# Text and crossed factors. Each function works on the levels, not on every row.


def _by_label(function: Callable[[str], str]) -> Callable[[Value], Factor]:
    def apply(x: Value) -> Factor:
        found = as_factor(x)
        return text_factor(found.codes, list(map(function, found.labels)), found.column)

    return apply


def _substr(x: Value, start: Value, stop: Value) -> Factor:
    part, found = slice(whole("start", start) - 1, whole("stop", stop)), as_factor(x)
    return text_factor(found.codes, [text[part] for text in found.labels])


def _nchar(x: Value) -> Array:
    found = as_factor(x)
    return found.spread([len(text) for text in found.labels])


def _grepl(pattern: str, x: Value, ignore_case: bool = False, *, fixed: bool = False) -> Logical:
    if "[:" in pattern and not fixed:
        raise ValueError(
            "patterns are Python's, which have \\d and \\w for [:digit:] and the like."
        )
    search = re.compile(re.escape(pattern) if fixed else pattern, re.I * ignore_case).search
    found = as_factor(x)
    return Logical(found.spread([search(text) is not None for text in found.labels]))


def _cross(sep: str, a: Factor, b: Factor) -> Factor:
    """The pairs that occur, with the first factor's levels changing fastest."""
    missing = (a.codes < 0) | (b.codes < 0)
    pairs = as_factor(np.where(missing, np.nan, a.codes + len(a.levels) * b.codes))
    slow, fast = np.divmod(np.array(pairs.levels, dtype=int), len(a.levels))
    left, right = a.labels, b.labels
    texts = [left[i] + sep + right[j] for i, j in zip(fast, slow, strict=True)]
    # Two pairs can spell the same label.
    return Factor(pairs.codes, tuple(texts)).with_levels(list(dict.fromkeys(texts)))


def _interaction(*variables: Value, sep: str = ".", drop: bool = True) -> Factor:
    factors = [as_factor(variable) for variable in variables]
    for factor in factors:
        factor.check()
    return reduce(partial(_cross, sep), factors)


def _paste(*variables: Value, sep: str = " ") -> Factor:
    joined = _interaction(*variables, sep=sep)
    return text_factor(joined.codes, joined.labels)


TEXT: dict[str, Callable[..., Value]] = {
    "as.character": _by_label(str),
    "tolower": _by_label(str.lower),
    "toupper": _by_label(str.upper),
    "trimws": _by_label(str.strip),
    "substr": _substr,
    "nchar": _nchar,
    "grepl": _grepl,
    "interaction": _interaction,
    "paste": _paste,
    "paste0": partial(_paste, sep=""),
}
