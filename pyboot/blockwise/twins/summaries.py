"""Twins of sums, moments and quantiles, each in its own library's meaning."""

import operator
from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd

from pyboot.blockwise.tracing.operands import (
    aligned,
    as_operand,
    as_plain_vector,
    block_axis,
    columns,
    dense,
    dense_for_each,
    error_of,
    fixed_rows,
    is_pandas,
    labels_of,
    largest_error,
    ndim,
    on_all_rows,
    selection_of,
    with_labels,
)
from pyboot.blockwise.tracing.rounding import CANCELLED, LARGEST_WHOLE, finite, is_exact, rounded
from pyboot.blockwise.tracing.standins import operate, performed
from pyboot.blockwise.tracing.trace import Operation, Trace, Traced, real_of, require
from pyboot.blockwise.tracing.vocabulary import ADAPTERS, TWINS, Twin, functions, methods
from pyboot.blockwise.values import FLAT, ROUNDING, Numbers, Rows
from pyboot.checks import Array
from pyboot.engine import Sample, Weights

# Gives a row of values for each row of weights. NaN marks one that needs a plain call.
Summary = Callable[[Sample, Weights], Numbers]
# A rank this near to a whole number may fall on either side of it in a plain call.
_NEAR_WHOLE = 1e-9
# About the logarithm of the largest float.
_LARGEST_LOG = 700


def sample_of(call: Operation, *operands: Any, skipna: bool = False) -> tuple[Sample, Weights]:
    """Columns of the same length as a sample, with the weights of its rows."""
    inputs = aligned(call, *operands, gaps=skipna)
    arrays = [x[0] if len(x) == 1 else x for x in inputs.arrays]
    if inputs.selection is None:
        weights, keep = Weights.ones(call.size, arrays[0].shape[-1]), None
    else:
        weights, keep = inputs.selection.resamples.weights, inputs.selection.keep
    sample = _sample(arrays, keep, skipna)
    if not sample.is_linear:
        call.reserve(arrays[0].shape[-1] * len(arrays))
    return (cached_sample(call, sample) if sample.is_fixed else sample), weights


def _sample(arrays: list[Array], keep: Array | None, skipna: bool) -> Sample:
    require(all(map(_fits_in_floats, arrays)), "whole numbers that are too large for their type")
    arrays = [x.astype(float, copy=False) for x in arrays]
    for x in arrays if skipna else ():
        if (gaps := np.isnan(x)).any():
            keep = ~gaps if keep is None else keep & ~gaps
    return Sample(arrays, keep)


def _fits_in_floats(x: Array) -> bool:
    """Whether floats hold the values, and the difference of two does not wrap round."""
    if x.dtype.kind not in "iu":
        return True
    low, high = int(x.min(initial=0)), int(x.max(initial=0))
    return high - low <= min(np.iinfo(x.dtype).max, LARGEST_WHOLE)


def cached_sample(call: Operation, sample: Sample) -> Sample:
    """The same sample from an earlier operation or block, which is already sorted and so on."""
    known = call.trace.cache.setdefault("samples", [])
    for other in known:
        ours, theirs = ([*each.columns, each.keep] for each in (sample, other))
        if len(ours) == len(theirs) and all(map(_are_equal, ours, theirs)):
            return other
    if call.trace.may_keep(sum(map(np.size, sample.columns))):
        known.append(sample)
    return sample


def _are_equal(one: Array | None, other: Array | None) -> bool:
    if one is None or other is None:
        return one is other
    return one.shape == other.shape and one[-1] == other[-1] and np.array_equal(one, other)


def along(call: Operation, x: Any, summary: Summary, axis: Any = None, skipna: bool = False) -> Any:
    """A summary along an axis. Any axis of the summary's own comes first, as with `quantile`."""
    depth, axis = ndim(x), {"index": 0, "columns": 1}.get(axis, axis)
    if depth == 1 and isinstance(x, Traced):
        found = summary(*sample_of(call, x, skipna=skipna))
    elif depth == 2 and axis == 0 and (selection_of(x) or is_pandas(real_of(x))):
        parts = [summary(*sample_of(call, each, skipna=skipna)) for each in used_columns(call, x)]
        found = stacked(parts, axis=-1)
    elif depth == 2 and axis == 1 and fixed_rows(x):
        return with_labels(on_all_rows(call), x.labels)
    else:
        found = _along_cells(dense_for_each(call, x, skipna), summary, axis, skipna)
        if depth == 2 and axis == 1:
            return with_labels(finite(call, found, x), labels_of(x))
    return finite(call, found, x)


def stacked(parts: list[Numbers], axis: int) -> Numbers:
    cells = np.stack([part.cells for part in parts], axis)
    return Numbers(cells, largest_error(part.error for part in parts))


def used_columns(call: Operation, x: Any) -> list[Any]:
    """With `numeric_only`, the result names the columns that were used."""
    if not (call.keywords.get("numeric_only") and is_pandas(call.result)):
        return columns(x)
    return [each for each in columns(x) if real_of(each).name in call.result.T.index]


def _along_cells(cells: Array, summary: Summary, axis: int | None, skipna: bool) -> Numbers:
    size = len(cells)
    cells = cells.reshape(size, -1) if axis is None else np.moveaxis(cells, block_axis(axis), -1)
    lines = cells.reshape(-1, cells.shape[-1])
    found = summary(_sample([lines], None, skipna), Weights.ones(*lines.shape))
    values = found.cells.reshape(*cells.shape[:-1], -1)
    error = np.broadcast_to(found.error, len(lines)).reshape(size, -1).max(axis=1)
    return Numbers(np.moveaxis(values, -1, 1), error)


def _rounding(sample: Sample) -> float:
    """Whole numbers add up exactly, in any order, while floats can hold their sum."""
    x = sample.columns[0]
    if sample.has_whole_numbers and abs(x).max(initial=0) * x.shape[-1] < LARGEST_WHOLE / 2:
        return 0.0
    return ROUNDING


def _unless_cancelled(values: Array, sums: Array, sample: Sample, weights: Weights) -> Numbers:
    """A sum that is tiny beside its terms is mostly rounding."""
    x, error = sample.columns[0], _rounding(sample)
    low, high = np.nanmin(x, initial=0), np.nanmax(x, initial=0)
    if error and low < 0 < high and (abs(sums) < CANCELLED * max(-low, high) * x.shape[-1]).any():
        sizes = Sample([abs(x)], sample.keep).sums(weights)[0]
        values = np.where(abs(sums) < CANCELLED * sizes, np.nan, values)
    return Numbers(values, error)


def total(sample: Sample, weights: Weights) -> Numbers:
    sums = sample.sums(weights)[0]
    return _unless_cancelled(sums, sums, sample, weights)


def mean(sample: Sample, weights: Weights) -> Numbers:
    sums = sample.sums(weights)[0]
    return _unless_cancelled(sums / sample.count(weights), sums, sample, weights)


def count(sample: Sample, weights: Weights) -> Numbers:
    return Numbers(sample.count(weights))


def variance(sample: Sample, weights: Weights, ddof: float = 0) -> Numbers:
    squares, df = sample.products(weights)[0], sample.count(weights) - ddof
    is_clear = ~is_flat(sample, weights, squares[None])[0] & (df > 0)
    return Numbers(np.where(is_clear, squares / df, np.nan), ROUNDING)


def is_flat(sample: Sample, weights: Weights, squares: Array) -> Array:
    """For each column and replicate, whether its spread is too small beside its mean."""
    spreads = np.sqrt(squares / sample.count(weights))
    if not (spreads <= FLAT * sample.largest[:, None]).any():
        return np.isnan(spreads)
    return ~(spreads > FLAT * abs(sample.means(weights)))


def deviation(sample: Sample, weights: Weights, ddof: float = 0) -> Numbers:
    return Numbers(np.sqrt(variance(sample, weights, ddof).cells), ROUNDING)


def standard_error(sample: Sample, weights: Weights, ddof: float = 1) -> Numbers:
    return Numbers(np.sqrt(variance(sample, weights, ddof).cells / sample.count(weights)), ROUNDING)


def skewness(sample: Sample, weights: Weights, bias: bool = True) -> Numbers:
    n, g = sample.count(weights), _standard_moment(sample, weights, 3)
    g = np.where(abs(g) < CANCELLED, np.nan, g)
    return Numbers(g if bias else g * np.sqrt(n * (n - 1)) / (n - 2), ROUNDING)


def excess_kurtosis(sample: Sample, weights: Weights, bias: bool = True) -> Numbers:
    n, g = sample.count(weights), _standard_moment(sample, weights, 4) - 3
    return Numbers(g if bias else ((n + 1) * g + 6) * (n - 1) / ((n - 2) * (n - 3)), ROUNDING)


def _standard_moment(sample: Sample, weights: Weights, order: int) -> Array:
    return sample.central_moment(weights, order) / variance(sample, weights).cells ** (order / 2)


def quantile(sample: Sample, weights: Weights, q: Any) -> Numbers:
    """Between equal values, or right on one, it is that value to the last bit."""
    shares = np.atleast_1d(np.asarray(q, dtype=float))
    low, high, between = sample.brackets(weights, shares)
    is_on_value = (between == 0) & (shares * 4 % 1 == 0)  # a quartile's rank has no rounding
    is_within_tie = (low == high) & (np.minimum(between, 1 - between) > _NEAR_WHOLE)
    error = np.where((is_on_value | is_within_tie).all(axis=1), 0, ROUNDING)
    cells = low + (high - low) * between
    return Numbers(cells if np.ndim(q) else cells[:, 0], error)


def _range(sample: Sample, weights: Weights) -> Numbers:
    return Numbers(np.diff(quantile(sample, weights, [0, 1]).cells)[:, 0])


def _any(sample: Sample, weights: Weights) -> Numbers:
    return Numbers(_count_nonzero(sample, weights).cells > 0)


def _all(sample: Sample, weights: Weights) -> Numbers:
    return Numbers(_count_nonzero(sample, weights).cells == sample.count(weights))


def _count_nonzero(sample: Sample, weights: Weights) -> Numbers:
    return Numbers(Sample([1.0 * (sample.columns[0] != 0)], sample.keep).sums(weights)[0])


def _product(sample: Sample, weights: Weights) -> Numbers:
    """In another order, a product of very large and very small factors may overflow."""
    x, counts = sample.columns[0], sample.counts(weights)
    reach = np.vecdot(counts, np.nan_to_num(abs(np.log(abs(x))), posinf=0))
    return Numbers(np.where(reach < _LARGEST_LOG, (x**counts).prod(axis=1), np.nan), ROUNDING)


def _count_distinct(sample: Sample, weights: Weights) -> Numbers:
    counts = sample.counts(weights)
    equal = sample.ranks(weights)[1]
    return Numbers(np.rint((counts / np.maximum(equal, 1)).sum(axis=1)))


def _numpy_twin(summary: Any, skipna: bool | None = None, **defaults: Any) -> Twin:
    """By default as `np.mean`, which hands a pandas object to the method that skips gaps."""

    def twin(
        call: Operation, x: Any, axis: Any = None, *, keepdims: bool = False, **options: Any
    ) -> Any:
        defers = skipna is None and is_pandas(real_of(x))
        axis = 0 if defers and axis is None and is_pandas(call.result) else axis
        require(not (keepdims and axis == 1))
        return along(call, x, partial(summary, **defaults | options), axis, bool(skipna or defers))

    return twin


def _pandas_twin(summary: Any, **defaults: Any) -> Twin:
    def twin(
        call: Operation,
        x: Any,
        axis: Any = 0,
        *,
        skipna: bool = True,
        numeric_only: bool = False,
        **options: Any,
    ) -> Any:
        return along(call, x, partial(summary, **defaults | options), axis, skipna)

    return twin


def _numpy_quantile(
    whole: int,
    skipna: bool,
    call: Operation,
    a: Any,
    q: Any,
    axis: Any = None,
    method: str = "linear",
) -> Any:
    require(method == "linear", f"method={method!r}")
    return along(call, a, partial(quantile, q=np.divide(q, whole)), axis, skipna)


def _pandas_quantile(
    call: Operation, x: Any, q: Any = 0.5, axis: Any = 0, numeric_only: bool = False
) -> Any:
    return along(call, x, partial(quantile, q=q), axis, skipna=True)


def _count(call: Operation, x: Any) -> Any:
    return along(call, performed(call, "pandas.notna", pd.notna, x), total, 0)


def _nunique(call: Operation, x: Traced) -> Any:
    require(ndim(x) == 1 and is_exact(x))
    if rows := fixed_rows(x):
        codes = pd.factorize(rows.data)[0]
        x = Traced(x.real, Rows(rows.selection, np.where(codes < 0, np.nan, codes)))
    return along(call, x, _count_distinct, skipna=True)


def _builtin_sum(call: Operation, x: Any) -> Any:
    if not isinstance(x, Traced) and any(is_pandas(real_of(item)) for item in x):
        return reduce(partial(performed, call, "operator.add", operator.add), x, 0)
    return along(call, as_plain_vector(x) if isinstance(x, Traced) else x, total, axis=0)


def _lazily(trace: Trace, name: str, function: Any, args: Any, keywords: Any) -> Any:
    """Python's `any` and `all` stop reading an iterator once they know the answer."""
    if args and isinstance(args[0], Iterator):
        return function(*args, **keywords)
    return operate(trace, name, function, args, keywords)


def _average(call: Operation, a: Any, axis: Any = None, weights: Any = None) -> Any:
    if weights is None:
        return along(call, a, mean, axis)
    require(ndim(weights) == 1 and (ndim(a) == 1 or axis == 0))
    weight, *sums = (sum_of_products(call, each, weights).cells for each in (1, *columns(a)))
    return finite(call, rounded(np.stack(sums, axis=-1) / weight[:, None], a, weights))


def sum_of_products(call: Operation, x: Any, vector: Any) -> Numbers:
    inputs = aligned(call, x, vector)
    products = inputs.value(np.multiply(*inputs.arrays, dtype=float))
    return total(*sample_of(call, as_operand(products, np.zeros(len(real_of(vector))))))


def _agg(call: Operation, x: Traced, func: Any) -> Any:
    """By the names of methods, as in `agg(["mean", "std"])`."""
    found = []
    for name in [func] if isinstance(func, str) else func:
        require(isinstance(name, str) and name in SUMMARIES)
        kind = type(x.real)
        found.append(performed(call, f"{kind.__name__}.{name}", getattr(kind, name), x))
    return Numbers(dense(call, found), error_of(found))


# pandas' summaries by name, which `groupby` has too.
SUMMARIES: dict[str, Any] = {
    "sum": total,
    "mean": mean,
    "prod": _product,
    "min": partial(quantile, q=0),
    "max": partial(quantile, q=1),
    "median": partial(quantile, q=0.5),
    "any": _any,
    "all": _all,
    "var": partial(variance, ddof=1),
    "std": partial(deviation, ddof=1),
    "sem": standard_error,
    "skew": partial(skewness, bias=False),
    "kurt": partial(excess_kurtosis, bias=False),
    "kurtosis": partial(excess_kurtosis, bias=False),
}
_OF_NUMPY = {name: SUMMARIES[name] for name in ("sum", "mean", "prod", "min", "max")}

for _name, _summary in SUMMARIES.items():
    methods("Series DataFrame", _name, _pandas_twin(_summary))
for _name, _summary in (_OF_NUMPY | {"var": variance, "std": deviation}).items():
    functions("numpy", _name, _numpy_twin(_summary))
    functions("numpy", f"nan{_name}", _numpy_twin(_summary, skipna=True))
    methods("ndarray", _name, _numpy_twin(_summary))
for _name in ("any", "all"):
    functions("numpy", _name, _numpy_twin(SUMMARIES[_name]))
    methods("scalar ndarray", _name, _numpy_twin(SUMMARIES[_name]))
    functions("builtins", _name, _numpy_twin(SUMMARIES[_name], skipna=False))
    ADAPTERS[f"builtins.{_name}"] = _lazily
functions("numpy", "amin", TWINS["numpy.min"])
functions("numpy", "amax", TWINS["numpy.max"])
functions("numpy", "median", _numpy_twin(SUMMARIES["median"], skipna=False))
functions("numpy", "nanmedian", _numpy_twin(SUMMARIES["median"], skipna=True))
functions("numpy", "ptp", _numpy_twin(_range, skipna=False))
functions("numpy", "count_nonzero", _numpy_twin(_count_nonzero, skipna=False))
functions("numpy", "quantile", partial(_numpy_quantile, 1, False))
functions("numpy", "percentile", partial(_numpy_quantile, 100, False))
functions("numpy", "nanquantile", partial(_numpy_quantile, 1, True))
functions("numpy", "nanpercentile", partial(_numpy_quantile, 100, True))
functions("numpy", "average", _average)
functions("builtins", "sum", _builtin_sum)
methods("Series DataFrame", "quantile", _pandas_quantile)
methods("Series DataFrame", "count", _count)
methods("Series DataFrame", "agg aggregate", _agg)
methods("Series", "nunique", _nunique)
