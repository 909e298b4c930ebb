"""Twins of the operations that work cell by cell: arithmetic, comparisons, ufuncs and choices."""

import math
import operator
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd

from pyboot.blockwise.selection import Selection
from pyboot.blockwise.tracing.operands import (
    Aligned,
    aligned,
    as_operand,
    as_plain_vector,
    common_labels,
    dense,
    dense_for_each,
    error_of,
    fixed_rows,
    float_troubles,
    for_each_replicate,
    is_pandas,
    labels_of,
    ndim,
    on_all_rows,
    row_by_row,
    shared_selection,
    with_labels,
)
from pyboot.blockwise.tracing.rounding import (
    CANCELLED,
    LARGEST_WHOLE,
    MARGIN,
    after_cancelling,
    has_chance_ties,
    is_exact,
    typical_size,
)
from pyboot.blockwise.tracing.trace import Operation, Traced, real_of, require, varying_in
from pyboot.blockwise.tracing.vocabulary import TWINS, Twin, functions, methods
from pyboot.blockwise.values import ROUNDING, Numbers, Rows
from pyboot.checks import Array

# Among more cells than this, some small differences are to be expected, and carry no weight.
_FEW_CELLS = 64
_COMPARISONS = (np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal)
_JUMPS = (np.floor, np.ceil, np.trunc, np.rint, np.sign, np.floor_divide, np.remainder, np.fmod)
_OPERATORS: dict[str, Any] = {
    **{"add": np.add, "sub": np.subtract, "mul": np.multiply, "truediv": np.true_divide},
    **{"floordiv": np.floor_divide, "mod": np.remainder, "pow": operator.pow},
    **dict(zip(("lt", "le", "gt", "ge", "eq", "ne"), _COMPARISONS, strict=True)),
}
_SIGNS: dict[str, Any] = {"neg": np.negative, "pos": np.positive, "abs": np.abs}
_LOGIC = {"and_": np.bitwise_and, "or_": np.bitwise_or, "xor": np.bitwise_xor, "invert": np.invert}


def by_cell(
    call: Operation, function: Any, *operands: Any, jumps: bool = False, aligns: bool = True
) -> Any:
    """The twin of a call that does to each cell what `function` does to arrays.

    A function that `jumps` is discontinuous. A call that `aligns` matches pandas' row labels.
    """
    reals = call.result, *(x.real for x in operands if isinstance(x, Traced))
    require(not any(type(real) in (list, tuple) for real in reals), "a list")
    labels = common_labels(*operands) if aligns else None
    if are_fixed_rows(call, *operands):
        return with_labels(on_all_rows(call), labels)
    result = np.asarray(call.result)
    require(result.dtype in (bool, np.int64, np.uint64, float))
    inputs = aligned(call, *operands)
    call.reserve(inputs.selection.n * result[:1].size if inputs.selection else result.size)
    arrays: list[Any] = inputs.arrays
    if result.dtype != bool and function is not np.where:
        arrays = _widened(arrays, result.dtype)
    if function is operator.pow and np.isscalar(operands[1]):
        arrays[1] = operands[1]  # NumPy has fast ways to square, and to take a root
    cells = _computed(call, function, arrays, inputs)
    if np.any(inputs.error):
        call.doubt(inputs.held(_within_rounding(function, arrays, cells, inputs.error, jumps)))
        if function in (np.add, np.subtract):
            call.doubt(has_chance_ties(call, cells == 0) & (inputs.error > 0))
            inputs = replace(inputs, error=after_cancelling(call, arrays, cells, inputs.error))
    if cells.dtype == bool:
        inputs = replace(inputs, error=0.0)
    return with_labels(inputs.value(cells, ROUNDING if function is operator.pow else 0.0), labels)


def are_fixed_rows(call: Operation, *operands: Any) -> bool:
    """Whether all that varies is which rows are picked, so that the real function can serve."""
    is_fixed = all(map(fixed_rows, call.varying))
    is_whole_call = set(varying_in(operands)) == set(call.varying)
    return is_fixed and is_whole_call and shared_selection(*operands) is not None


def _widened(arrays: list[Array], dtype: np.dtype[Any]) -> list[Array]:
    """The arrays as the result's type, which must lose no fractions."""
    require(dtype.kind == "f" or all(array.dtype.kind != "f" for array in arrays))
    return [array.astype(dtype, copy=False) for array in arrays]


def _computed(call: Operation, function: Any, arrays: list[Array], inputs: Aligned) -> Array:
    """The cells. A replicate that would warn, or that needs Python's long ints, is in doubt."""
    with float_troubles() as troubles:
        cells = for_each_replicate(call, np.asarray(function(*arrays)))
    if troubles:
        require(cells.dtype.kind == "f", "whole numbers that fail")
        call.doubt(inputs.held(~np.isfinite(cells)))
    if type(call.result) is int:
        call.doubt(abs(function(*(1.0 * np.asarray(array) for array in arrays))) > LARGEST_WHOLE)
    return cells


def _within_rounding(
    function: Any, arrays: list[Array], cells: Array, error: Any, jumps: bool
) -> Array:
    """The cells whose value hangs on the rounding of an operand."""
    margin = MARGIN * np.reshape(error, (-1, *[1] * (cells.ndim - 1)))
    if function in _COMPARISONS:
        a, b = (array.astype(float, copy=False) for array in arrays)
        return (abs(a - b) <= margin * _scale(_fewest_cells(a, b), a, b)) & (margin > 0)
    if function in (np.add, np.subtract):
        share = np.where(margin > 0, CANCELLED, 0) if cells[0].size <= _FEW_CELLS else margin
        return (abs(cells) < share * abs(_fewest_cells(*arrays))) & (cells != 0)
    if jumps or function in _JUMPS:
        x, *rest = arrays
        reach = margin * np.where(x == 0, 1, _scale(x, x))
        low, high = function(x - reach, *rest), function(x + reach, *rest)
        return abs(1.0 * high - low) > 2 * MARGIN * reach
    return np.zeros(len(cells), bool)


def _scale(cells: Array, *others: Array) -> Array:
    return np.maximum(abs(cells), max(map(typical_size, others)))


def _fewest_cells(*arrays: Array) -> Array:
    return min(arrays, key=lambda array: array.size)


def _twin_of(function: Any, **options: bool) -> Twin:
    return lambda call, *operands: by_cell(call, function, *operands, **options)


def _ufunc(call: Operation, *operands: Any) -> Any:
    ufunc: Any = call.function
    require(len(operands) == ufunc.nin and ufunc.nout == 1 and ufunc.signature is None)
    return by_cell(call, ufunc, *operands)


def _ufunc_outer(call: Operation, a: Any, b: Any) -> Any:
    require(ndim(a) == ndim(b) == 1)
    down = Numbers(dense_for_each(call, a)[..., None], error_of(a))
    ufunc: Any = call.function
    return by_cell(call, ufunc.__self__, Traced(np.c_[real_of(a)], down), b, aligns=False)


def _math(function: Any, call: Operation, *operands: Any) -> Numbers:
    """Python's own functions may round otherwise than NumPy's."""
    found = by_cell(call, function, *operands)
    return Numbers(found.cells, np.maximum(found.error, ROUNDING))


def _to_int(function: Any, call: Operation, x: Any) -> Any:
    """Python's rounding to an int. The result becomes one once the cells are checked."""
    require(np.size(x.real) == 1)
    as_float = replace(call, keywords={}, result=float(call.result))
    return Numbers(by_cell(as_float, function, x).cells)


def _round(call: Operation, x: Any, decimals: int = 0) -> Any:
    if type(call.result) is int and not isinstance(x.real, int):
        return _to_int(np.rint, call, x)
    # Python rounds a float's exact decimal value, and NumPy its product with a power of ten.
    pythons = np.vectorize(lambda x, decimals: round(float(x), decimals), [float])
    function = pythons if type(x.real) is float else np.round
    return by_cell(call, partial(function, decimals=decimals), x, jumps=True)


def _clip(call: Operation, x: Any, lower: Any = None, upper: Any = None, **named: Any) -> Any:
    require(named.keys() <= {"a_min", "a_max", "min", "max"})
    lower = named.get("a_min", named.get("min", lower))
    upper = named.get("a_max", named.get("max", upper))
    limits = (-np.inf if lower is None else lower), (np.inf if upper is None else upper)
    if is_pandas(real_of(x)):  # which ignores a missing limit, and swaps two in the wrong order
        inputs = aligned(call, *limits)
        call.doubt(inputs.held(~np.less_equal(*inputs.arrays)))
    return by_cell(call, np.clip, x, *limits)


def _numpy_where(call: Operation, test: Any, *choices: Any) -> Any:
    if not choices:
        return _nonzero(call, test)
    return by_cell(call, np.where, test, *choices, aligns=False)


def _nonzero(call: Operation, a: Any) -> Any:
    require(ndim(a) == 1 and is_exact(a))
    marks = for_each_replicate(call, dense(call, a) != 0)
    found = Rows(Selection.in_place(*marks.shape).where(marks), np.arange(marks.shape[1]))
    return (found,) if isinstance(call.result, tuple) else found


def _where(call: Operation, x: Any, cond: Any, other: Any = np.nan) -> Any:
    return by_cell(call, np.where, cond, x, other)


def _mask(call: Operation, x: Any, cond: Any, other: Any = np.nan) -> Any:
    return by_cell(call, np.where, cond, other, x)


def _between(call: Operation, x: Any, left: Any, right: Any, inclusive: str = "both") -> Any:
    if are_fixed_rows(call, x, left, right):
        return by_cell(call, None, x, left, right)
    above = np.greater_equal if inclusive in ("both", "left") else np.greater
    below = np.less_equal if inclusive in ("both", "right") else np.less
    sides = by_cell(call, above, x, left), by_cell(call, below, x, right)
    return by_cell(call, np.logical_and, *(as_operand(side, call.result) for side in sides))


def _fill(call: Operation, x: Any, value: Any) -> Any:
    if isinstance(value, dict):
        return row_by_row(call, x)
    return by_cell(call, lambda x, value: np.where(np.isnan(x), value, x), x, value)


def _as_type(call: Operation, x: Any, dtype: Any, copy: bool = True) -> Any:
    for wanted in dtype.values() if isinstance(dtype, dict) else [dtype]:
        finds_categories = str(wanted) == "category" and getattr(wanted, "categories", None) is None
        require(not finds_categories, "categories that follow the resample")
    if are_fixed_rows(call, x):
        # One missing value turns a column's ints into floats, and so "1" into "1.0".
        is_float = np.asarray(x.value.data[:0]).dtype.kind == "f"
        require(not is_float or np.asarray(call.result).dtype.kind in "biuf", "floats as text")
        return row_by_row(call, x)
    inputs, kind = aligned(call, x), np.asarray(call.result).dtype
    require(kind in (bool, np.int64, float), f"{kind} values")
    if kind.kind != "f" and inputs.arrays[0].dtype.kind == "f":
        call.doubt(inputs.held(~np.isfinite(inputs.arrays[0])))
        require(not np.any(inputs.error), "rounded values")
    return with_labels(inputs.value(inputs.arrays[0].astype(kind)), labels_of(x))


def _replace(call: Operation, x: Any, to_replace: Any, *value: Any) -> Any:
    """Given no value, pandas 2 would fill from the row before."""
    require(value or isinstance(to_replace, dict))
    return row_by_row(call, x)


def _builtin_extreme(function: Any, call: Operation, *given: Any) -> Any:
    """Python's `min` and `max` of some numbers, whose answer to a NaN depends on its place."""
    numbers = given[0] if len(given) == 1 else given
    if not isinstance(numbers, list | tuple):
        of_numpy: Any = TWINS[call.name.replace("builtins", "numpy")]
        return of_numpy(call, as_plain_vector(numbers))
    inputs = aligned(call, *numbers)
    require(max(map(ndim, numbers)) == 0)
    cells = np.broadcast_to(reduce(function, inputs.arrays), call.size)
    call.doubt(np.isnan(cells))
    return inputs.value(cells)


def _only_value(call: Operation, x: Any, *_: Any) -> Any:
    require(np.size(real_of(x)) == 1 and varying_in(x) == call.varying)
    return Numbers(dense(call, x), error_of(x))


for _name, _function in (_OPERATORS | _SIGNS | _LOGIC).items():
    TWINS[f"operator.{_name}"] = _twin_of(_function)
for _name, _function in _OPERATORS.items():
    methods("Series DataFrame", _name, _twin_of(_function))
methods("Series DataFrame", "div divide", _twin_of(np.true_divide))
methods("Series DataFrame", "multiply", _twin_of(np.multiply))
methods("Series DataFrame", "subtract", _twin_of(np.subtract))
methods("Series DataFrame", "abs", _twin_of(np.abs))
functions("builtins", "abs", _twin_of(np.abs))
functions("builtins", "pow", _twin_of(operator.pow))
functions("builtins", "float", _only_value)
methods("scalar ndarray Series", "item", _only_value)
functions("builtins", "bool", lambda call, x: by_cell(call, np.not_equal, x, 0))
functions("builtins", "min", partial(_builtin_extreme, np.minimum))
functions("builtins", "max", partial(_builtin_extreme, np.maximum))
functions("builtins", "int", partial(_to_int, np.trunc))
functions("numpy", "float64", lambda call, x: _as_type(call, x, float))
TWINS["ufunc"] = _ufunc
TWINS["ufunc.outer"] = _ufunc_outer

for _name in "sqrt exp expm1 log2 log10 log1p sin cos tan sinh cosh tanh fabs hypot".split():  # noqa: SIM905
    functions("math", _name, partial(_math, getattr(np, _name)))
for _name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "tan2"):
    functions("math", f"a{_name}", partial(_math, getattr(np, f"arc{_name}")))
for _name in ("floor", "ceil", "trunc"):
    functions("math", _name, partial(_to_int, getattr(np, _name)))
functions("math", "log", partial(_math, lambda x, base=math.e: np.log(x) / np.log(base)))
functions("math", "pow", partial(_math, np.power))
functions("math", "isnan", _twin_of(np.isnan))
functions("math", "isfinite", _twin_of(np.isfinite))
functions("math", "isinf", _twin_of(np.isinf))

functions("builtins", "round", _round)
functions("numpy", "round around", _round)
methods("scalar ndarray Series DataFrame", "round", _round)
functions("numpy", "clip", _clip)
methods("scalar ndarray Series DataFrame", "clip", _clip)
functions("numpy", "where", _numpy_where)
functions("numpy", "nonzero flatnonzero", _nonzero)
methods("ndarray", "nonzero", _nonzero)
functions("numpy", "nan_to_num", _twin_of(np.nan_to_num))
methods("Series DataFrame", "where", _where)
methods("Series DataFrame", "mask", _mask)
methods("Series", "between", _between)
methods("Series DataFrame", "fillna", _fill)
methods("scalar ndarray Series DataFrame", "astype", _as_type)
functions("pandas", "isna", _twin_of(pd.isna))
functions("pandas", "notna", _twin_of(pd.notna))
methods("Series DataFrame", "isna isnull", _twin_of(pd.isna))
methods("Series DataFrame", "notna notnull", _twin_of(pd.notna))

functions("numpy", "interp", row_by_row)
functions("pandas", "to_numeric", lambda call, arg, errors="raise": row_by_row(call, arg))
methods("Series", "map str dt", row_by_row)
methods("DataFrame", "map", row_by_row)
methods("Series DataFrame", "replace", _replace)
methods("StringMethods", "contains startswith endswith lower upper strip len replace", row_by_row)
methods("DatetimeProperties", "year month day hour dayofweek weekday quarter dayofyear", row_by_row)
methods("TimedeltaProperties", "days total_seconds", row_by_row)
