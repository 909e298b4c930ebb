"""R's operators and the functions that work row by row. A missing value stays missing."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from pyboot.checks import Array, must_fit
from pyboot.data import Factor, Matrix, Value, as_factor, numeric, read
from pyboot.language.logic import LOGIC
from pyboot.language.text import TEXT_FUNCTIONS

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
    return np.where(abs(below) < 2**52, np.where(goes_up, high, low), x)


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
    steps = np.floor(np.divide(last - first, step) + 1e-10)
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


_MATHS = "exp expm1 log2 log10 log1p sqrt abs sign floor trunc sin cos tan sinh cosh tanh"
_SPECIAL = {"plogis": "expit", "qlogis": "logit", "pnorm": "ndtr", "qnorm": "ndtri"}
_SPECIAL |= {"gamma": "gamma", "lgamma": "gammaln"}

FUNCTIONS: dict[str, Callable[..., Value]] = {
    **{name: _elementwise(getattr(np, name)) for name in _MATHS.split()},
    **{f"a{name}": _elementwise(getattr(np, f"arc{name}")) for name in _MATHS.split()[-6:]},
    **{name: _special(ours) for name, ours in _SPECIAL.items()},
    **LOGIC,
    **TEXT_FUNCTIONS,
    **dict.fromkeys(["(", "I", "offset"], lambda x: x),
    "=": lambda x, name: x,
    "+": _arithmetic(np.add),
    "-": _arithmetic(np.subtract, sign=-1),
    "*": _arithmetic(np.multiply),
    "/": _arithmetic(np.divide),
    "^": _arithmetic(_power),
    "%%": _arithmetic(np.mod),
    "%/%": _arithmetic(np.floor_divide),
    "pmin": _extreme(np.minimum, np.fmin),
    "pmax": _extreme(np.maximum, np.fmax),
    "atan2": _arithmetic(np.arctan2),
    ":": lambda start, to: seq(start, to),
    "seq": seq,
    "c": combine,
    "[[": lambda *rows: read(np.array(list(map(numeric, rows)))),
    "cbind": _cbind,
    "=column": _named_column,
    "log": log,
    "ceiling": _elementwise(np.ceil),
    "round": _round,
    "signif": _signif,
    "factorial": lambda x: _special("gamma")(numeric(x) + 1),
}
