"""Twins of sums, moments, quantiles and correlations, each in its own library's meaning."""

import operator
from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd

from pyboot.blockwise.tracing.operands import (
    LARGEST_WHOLE,
    Aligned,
    aligned,
    by_chance,
    columns,
    common_labels,
    dense,
    error_of,
    is_pandas,
    labels_of,
    largest,
    ndim,
    on_all_rows,
    rows_of,
    selection_of,
    spread,
    typical,
    with_labels,
)
from pyboot.blockwise.tracing.screening import Screen
from pyboot.blockwise.tracing.standins import Callback, operate, performed
from pyboot.blockwise.tracing.trace import Operation, Trace, Traced, real_of, require
from pyboot.blockwise.tracing.vocabulary import ADAPTERS, TWINS, Twin, functions, methods
from pyboot.blockwise.twins.cells import CANCELLED, np_like, traced
from pyboot.blockwise.values import FLAT, ROUNDING, Numbers, Rows
from pyboot.checks import Array
from pyboot.engine import Sample, Weights

# Gives a row of values for each row of weights. NaN marks one that a plain call must settle.
Summary = Callable[[Sample, Weights], Numbers]
# A rank this near to a whole number may fall on either side of it in a plain call.
_NEAR_WHOLE = 1e-9
# With more rows than this, a table of all their pairs is no quicker than a sort for each replicate.
_MOST_PAIRED = 1500
# About the logarithm of the largest float.
_LARGEST_LOG = 700


def sample_of(call: Operation, *operands: Any, skipna: bool = False) -> tuple[Sample, Weights]:
    """Columns of the same length as a sample, with the weights of its rows."""
    lined = aligned(call, *operands, gaps=skipna)
    arrays = [x[0] if len(x) == 1 else x for x in lined.arrays]
    if lined.selection is None:
        weights, keep = Weights.ones(call.size, arrays[0].shape[-1]), None
    else:
        weights, keep = lined.selection.resamples.weights, lined.selection.keep
    sample = _sample(arrays, keep, skipna)
    if not sample.is_linear:
        call.reserve(arrays[0].shape[-1] * len(arrays))
    return (remembered(call, sample) if sample.is_fixed else sample), weights


def _sample(arrays: list[Array], keep: Array | None, skipna: bool) -> Sample:
    require(all(map(_is_like_floats, arrays)), "whole numbers that are too large for their type")
    arrays = [x.astype(float, copy=False) for x in arrays]
    for x in arrays if skipna else ():
        if (gaps := np.isnan(x)).any():
            keep = ~gaps if keep is None else keep & ~gaps
    return Sample(arrays, keep)


def _is_like_floats(x: Array) -> bool:
    """Whether floats hold the values, and the difference of two does not wrap round."""
    if x.dtype.kind not in "iu":
        return True
    low, high = int(x.min(initial=0)), int(x.max(initial=0))
    return high - low <= min(np.iinfo(x.dtype).max, LARGEST_WHOLE)


def remembered(call: Operation, sample: Sample) -> Sample:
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
        parts = [summary(*sample_of(call, each, skipna=skipna)) for each in _used_columns(call, x)]
        found = stacked(parts, axis=-1)
    elif depth == 2 and axis == 1 and (rows := rows_of(x)) and rows.is_fixed:
        return with_labels(on_all_rows(call), x.labels)
    else:
        found = _along_cells(spread(call, dense(call, x, skipna)), summary, axis, skipna)
        if depth == 2 and axis == 1:
            return with_labels(settled(call, found, x), labels_of(x))
    return settled(call, found, x)


def stacked(parts: list[Numbers], axis: int) -> Numbers:
    cells = np.stack([part.cells for part in parts], axis)
    return Numbers(cells, largest(part.error for part in parts))


def _used_columns(call: Operation, x: Any) -> list[Any]:
    """With `numeric_only`, the result names the columns that were used."""
    if not (call.keywords.get("numeric_only") and is_pandas(call.result)):
        return columns(x)
    return [each for each in columns(x) if real_of(each).name in call.result.T.index]


def _along_cells(cells: Array, summary: Summary, axis: int | None, skipna: bool) -> Numbers:
    size = len(cells)
    cells = cells.reshape(size, -1) if axis is None else np.moveaxis(cells, axis + (axis >= 0), -1)
    lines = cells.reshape(-1, cells.shape[-1])
    found = summary(_sample([lines], None, skipna), Weights.ones(*lines.shape))
    values = found.cells.reshape(*cells.shape[:-1], -1)
    error = np.broadcast_to(found.error, len(lines)).reshape(size, -1).max(axis=1)
    return Numbers(np.moveaxis(values, -1, 1), error)


def settled(call: Operation, found: Numbers, *operands: Any) -> Numbers:
    """A summary's value, less the replicates where it is not finite."""
    call.doubt(~np.isfinite(found.cells))
    return Numbers(found.cells, np.maximum(found.error, error_of(*operands)))


def _rounding(sample: Sample) -> float:
    """Whole numbers add up exactly, in any order."""
    x = sample.columns[0]
    return 0.0 if sample.is_whole and abs(x).max(initial=0) * x.shape[-1] < 2**52 else ROUNDING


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
    squares, room = sample.products(weights)[0], sample.count(weights) - ddof
    is_clear = ~_is_flat(sample, weights, squares[None])[0] & (room > 0)
    return Numbers(np.where(is_clear, squares / room, np.nan), ROUNDING)


def _is_flat(sample: Sample, weights: Weights, squares: Array) -> Array:
    """For each column and replicate, whether a plain call's spread owes too much to rounding."""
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
    is_on = (between == 0) & (shares * 4 % 1 == 0)
    is_flat = (low == high) & (np.minimum(between, 1 - between) > _NEAR_WHOLE)
    error = np.where((is_on | is_flat).all(axis=1), 0, ROUNDING)
    cells = low + (high - low) * between
    return Numbers(cells if np.ndim(q) else cells[:, 0], error)


def _spread(sample: Sample, weights: Weights) -> Numbers:
    return Numbers(np.diff(quantile(sample, weights, [0, 1]).cells)[:, 0])


def _any(sample: Sample, weights: Weights) -> Numbers:
    return Numbers(_nonzero(sample, weights).cells > 0)


def _all(sample: Sample, weights: Weights) -> Numbers:
    return Numbers(_nonzero(sample, weights).cells == sample.count(weights))


def _nonzero(sample: Sample, weights: Weights) -> Numbers:
    return Numbers(Sample([1.0 * (sample.columns[0] != 0)], sample.keep).sums(weights)[0])


def _product(sample: Sample, weights: Weights) -> Numbers:
    """In another order, a product of very large and very small factors may leave the floats."""
    x, counts = sample.columns[0], sample.counts(weights)
    reach = np.vecdot(counts, np.nan_to_num(abs(np.log(abs(x))), posinf=0))
    return Numbers(np.where(reach < _LARGEST_LOG, (x**counts).prod(axis=1), np.nan), ROUNDING)


def _distinct(sample: Sample, weights: Weights) -> Numbers:
    counts = sample.counts(weights)
    equal = sample.ranks(weights)[1]
    return Numbers(np.rint((counts / np.maximum(equal, 1)).sum(axis=1)))


def of_numpy(summary: Any, skipna: bool | None = None, **defaults: Any) -> Twin:
    """By default as `np.mean`, which hands a pandas object to the method that skips gaps."""

    def twin(
        call: Operation, x: Any, axis: Any = None, *, keepdims: bool = False, **options: Any
    ) -> Any:
        defers = skipna is None and is_pandas(real_of(x))
        axis = 0 if defers and axis is None and is_pandas(call.result) else axis
        require(not (keepdims and axis == 1))
        return along(call, x, partial(summary, **defaults | options), axis, bool(skipna or defers))

    return twin


def of_pandas(summary: Any, **defaults: Any) -> Twin:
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
    require(ndim(x) == 1 and not np.any(error_of(x)))
    if (rows := rows_of(x)) and rows.is_fixed:
        codes = pd.factorize(rows.data)[0]
        x = Traced(x.real, Rows(rows.selection, np.where(codes < 0, np.nan, codes)))
    return along(call, x, _distinct, skipna=True)


def _builtin_sum(call: Operation, x: Any) -> Any:
    if not isinstance(x, Traced) and any(is_pandas(real_of(item)) for item in x):
        return reduce(partial(performed, call, "operator.add", operator.add), x, 0)
    return along(call, np_like(x) if isinstance(x, Traced) else x, total, axis=0)


def _lazily(trace: Trace, name: str, function: Any, args: Any, keywords: Any) -> Any:
    """Python's `any` and `all` leave the rest of an iterator alone, once they know the answer."""
    if args and isinstance(args[0], Iterator):
        return function(*args, **keywords)
    return operate(trace, name, function, args, keywords)


def _average(call: Operation, a: Any, axis: Any = None, weights: Any = None) -> Any:
    if weights is None:
        return along(call, a, mean, axis)
    require(ndim(weights) == 1 and (ndim(a) == 1 or axis == 0))
    sums = [_weighted_total(call, each, weights) for each in (1, *columns(a))]
    cells = np.stack([each.cells / sums[0].cells for each in sums[1:]], axis=-1)
    return settled(call, Numbers(cells, ROUNDING), a, weights)


def _weighted_total(call: Operation, x: Any, weights: Any) -> Numbers:
    lined = aligned(call, x, weights)
    products = lined.value(np.multiply(*lined.arrays, dtype=float))
    return total(*sample_of(call, traced(call, products, real_of(weights))))


def covariances(
    call: Operation, parts: list[Any], ddof: float, skipna: bool, scaled: bool
) -> Numbers:
    """The matrix of covariances or, `scaled`, of correlations. pandas skips gaps pair by pair."""
    k = len(parts)
    call.reserve(k * k)
    sample, weights = sample_of(call, *parts, skipna=skipna)
    if k > 2 and skipna and any(np.isnan(x).any() for x in sample.columns):
        return _pair_by_pair(call, parts, ddof, scaled)
    matrix, correlations = _matrices(call, sample, sample.products(weights))
    room = sample.count(weights)[:, None, None] - ddof
    call.doubt(_is_flat(sample, weights, matrix.diagonal(0, 1, 2).T).T | (room[:, 0] <= 0))
    return settled(call, Numbers(correlations if scaled else matrix / room, ROUNDING), parts)


def _matrices(call: Operation, sample: Sample, products: Array) -> tuple[Array, Array]:
    """The sums of centred products, and the correlations. Near 0 or 1, those are in doubt."""
    matrix = np.empty((call.size, len(sample.columns), len(sample.columns)))
    first, second = np.array(sample.pairs).T
    matrix[:, first, second] = matrix[:, second, first] = products.T
    roots = np.sqrt(matrix.diagonal(0, 1, 2))
    correlations = matrix / roots[:, None] / roots[:, :, None]
    apart = abs(correlations[:, first, second][:, first != second])
    call.doubt(np.c_[~(apart > CANCELLED) | (apart > 1 - CANCELLED), ~(roots > 0)])
    return matrix, correlations


def _pair_by_pair(call: Operation, parts: list[Any], ddof: float, scaled: bool) -> Numbers:
    matrix = np.empty((call.size, len(parts), len(parts)))
    for i, j in zip(*np.triu_indices(len(parts)), strict=True):
        pair = [parts[i]] if i == j else [parts[i], parts[j]]
        matrix[:, i, j] = matrix[:, j, i] = covariances(call, pair, ddof, True, scaled).cells[
            :, 0, -1
        ]
    return Numbers(matrix, np.maximum(ROUNDING, error_of(parts)))


def _variables(x: Any, rowvar: bool) -> list[Any]:
    if isinstance(x, list | tuple) and ndim(x) == 2:
        require(rowvar)
        return list(x)
    if ndim(x) == 1 or not rowvar:
        return columns(x)
    flipped = Numbers(np.swapaxes(x.value.cells, 1, 2), x.value.error)
    return columns(Traced(np.asarray(x.real).T, flipped))


def _numpy_cov(
    call: Operation,
    m: Any,
    y: Any = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: Any = None,
) -> Any:
    parts = [part for x in (m, y) if x is not None for part in _variables(x, rowvar)]
    return covariances(call, parts, (not bias) if ddof is None else ddof, False, scaled=False)


def _numpy_corrcoef(call: Operation, x: Any, y: Any = None, rowvar: bool = True) -> Any:
    parts = [part for each in (x, y) if each is not None for part in _variables(each, rowvar)]
    return covariances(call, parts, 0, False, scaled=True)


def ranked(
    call: Operation, *operands: Any, skipna: bool = False, method: str = "average"
) -> list[Any]:
    """The ranks from 1 of each column, among the rows that all of them have."""
    sample, weights = sample_of(call, *operands, skipna=skipna)
    lined, found = aligned(call, *operands, gaps=skipna), []
    call.reserve(sample.columns[0].shape[-1] * len(operands))
    for x, operand in zip(sample.columns, operands, strict=True):
        require(skipna or not np.isnan(x).any(), "missing values")
        doubt_near_ties(call, x, error_of(operand))
        below, equal = Sample([x], sample.keep).ranks(weights)
        share = {"average": 0.5, "min": 0.0, "max": 1.0}[method]
        ranks = np.multiply(equal, share, out=equal)
        ranks += below
        ranks += 1 - share
        if skipna and sample.keep is not None:
            ranks = np.where(sample.keep, ranks, np.nan)
        value = Aligned([], lined.selection, 0.0).value(ranks)
        found.append(Traced(np.zeros(len(real_of(operand))), value))
    return found


def doubt_near_ties(call: Operation, x: Array, error: Any) -> None:
    """Values that differ by rounding alone may be in another order, or equal, in a plain call."""
    if np.any(error):
        ordered = np.sort(spread(call, np.atleast_2d(x)), axis=1)
        gaps, sizes = np.diff(ordered, axis=1), np.maximum(abs(ordered[:, 1:]), typical(x))
        call.doubt((gaps > 0) & (gaps <= np.reshape(error, (-1, 1)) * sizes))
        call.doubt(by_chance(call, gaps == 0) & (error > 0))


def correlations(call: Operation, parts: list[Any], method: str, skipna: bool) -> Numbers:
    require(method in ("pearson", "spearman"), f"method={method!r}")
    if method == "pearson":
        return covariances(call, parts, 0, skipna, scaled=True)
    sample, weights = sample_of(call, *parts, skipna=skipna)
    has_gaps = any(np.isnan(x).any() for x in sample.columns)
    require((skipna and len(parts) == 2) or not has_gaps, "missing values")
    call.reserve(sample.columns[0].shape[-1] * len(parts))
    for x, part in zip(sample.columns, parts, strict=True):
        doubt_near_ties(call, x, error_of(part))
    matrix = _matrices(call, sample, sample.rank_products(weights))[1]
    return settled(call, Numbers(matrix, ROUNDING))


def kendall(call: Operation, x: Any, y: Any, skipna: bool) -> Numbers:
    """Kendall's tau-b. Each of its sums over pairs of rows is a quadratic form in the counts."""
    require(ndim(x) == ndim(y) == 1)
    sample, weights = sample_of(call, x, y, skipna=skipna)
    require(all(c.ndim == 1 and len(c) <= _MOST_PAIRED for c in sample.columns), "these values")
    require(skipna or not np.isnan(sample.columns).any(), "missing values")
    call.reserve(len(sample.columns[0]))
    a, b = (1.0 * (c[:, None] > c) - (c[:, None] < c) for c in sample.columns)
    counts = 1.0 * sample.counts(weights)
    untied = [
        counts.sum(axis=1) ** 2 - np.vecdot(counts, Sample([c], sample.keep).ranks(weights)[1])
        for c in sample.columns
    ]
    tau = np.vecdot(counts @ (a * b), counts) / np.sqrt(untied[0] * untied[1])
    return settled(call, Numbers(tau, ROUNDING))


def of_pair(matrix: Numbers) -> Numbers:
    return Numbers(matrix.cells[:, 0, 1], matrix.error)


def _series_corr(call: Operation, x: Any, other: Any, method: str = "pearson") -> Any:
    common_labels(x, other)
    if method == "kendall":
        return kendall(call, x, other, skipna=True)
    return of_pair(correlations(call, [x, other], method, skipna=True))


def _series_cov(call: Operation, x: Any, other: Any, ddof: int = 1) -> Any:
    common_labels(x, other)
    return of_pair(covariances(call, [x, other], ddof, skipna=True, scaled=False))


def _frame_corr(
    call: Operation, x: Any, method: str = "pearson", numeric_only: bool = False
) -> Any:
    return correlations(call, _used_columns(call, x), method, skipna=True)


def _frame_cov(call: Operation, x: Any, numeric_only: bool = False) -> Any:
    parts = _used_columns(call, x)
    has_gaps = any(np.isnan(x).any() for x in sample_of(call, *parts, skipna=True)[0].columns)
    return (
        _pair_by_pair(call, parts, 1, False)
        if has_gaps
        else covariances(call, parts, 1, False, False)
    )


def as_callback(call: Operation, function: Any) -> Callback:
    """A function that was handed to pandas. pandas 2 would swap NumPy's divisor for its own."""
    if isinstance(function, Callback):
        return function
    require(callable(function) and function not in (np.std, np.var))
    return Callback(call.trace, Screen(call.trace)(function))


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
    methods("Series DataFrame", _name, of_pandas(_summary))
for _name, _summary in (_OF_NUMPY | {"var": variance, "std": deviation}).items():
    functions("numpy", _name, of_numpy(_summary))
    functions("numpy", f"nan{_name}", of_numpy(_summary, skipna=True))
    methods("ndarray", _name, of_numpy(_summary))
for _name in ("any", "all"):
    functions("numpy", _name, of_numpy(SUMMARIES[_name]))
    methods("scalar ndarray", _name, of_numpy(SUMMARIES[_name]))
    functions("builtins", _name, of_numpy(SUMMARIES[_name], skipna=False))
    ADAPTERS[f"builtins.{_name}"] = _lazily
functions("numpy", "amin", TWINS["numpy.min"])
functions("numpy", "amax", TWINS["numpy.max"])
functions("numpy", "median", of_numpy(SUMMARIES["median"], skipna=False))
functions("numpy", "nanmedian", of_numpy(SUMMARIES["median"], skipna=True))
functions("numpy", "ptp", of_numpy(_spread, skipna=False))
functions("numpy", "count_nonzero", of_numpy(_nonzero, skipna=False))
functions("numpy", "quantile", partial(_numpy_quantile, 1, False))
functions("numpy", "percentile", partial(_numpy_quantile, 100, False))
functions("numpy", "nanquantile", partial(_numpy_quantile, 1, True))
functions("numpy", "nanpercentile", partial(_numpy_quantile, 100, True))
functions("numpy", "average", _average)
functions("numpy", "cov", _numpy_cov)
functions("numpy", "corrcoef", _numpy_corrcoef)
functions("builtins", "sum", _builtin_sum)
methods("Series DataFrame", "quantile", _pandas_quantile)
methods("Series DataFrame", "count", _count)
methods("Series DataFrame", "agg aggregate", _agg)
methods("Series", "nunique", _nunique)
methods("Series", "corr", _series_corr)
methods("Series", "cov", _series_cov)
methods("DataFrame", "corr", _frame_corr)
methods("DataFrame", "cov", _frame_cov)
