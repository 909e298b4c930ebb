"""Twins of covariances and correlations, each with its own library's rule for missing values."""

from typing import Any

import numpy as np

from pyboot.blockwise.tracing.operands import columns, common_labels, error_of, ndim
from pyboot.blockwise.tracing.rounding import CANCELLED, doubt_near_ties, finite, rounded
from pyboot.blockwise.tracing.trace import Operation, Traced, require
from pyboot.blockwise.tracing.vocabulary import functions, methods
from pyboot.blockwise.twins.summaries import is_flat, sample_of, used_columns
from pyboot.blockwise.values import ROUNDING, Numbers
from pyboot.checks import Array
from pyboot.engine import Sample

# With more rows than this, a table of all their pairs is no quicker than a sort for each replicate.
_MOST_PAIRED = 1500


def covariances(
    call: Operation, parts: list[Any], ddof: float, skipna: bool, scaled: bool
) -> Numbers:
    """The matrix of covariances or, `scaled`, of correlations. pandas skips gaps pair by pair."""
    k = len(parts)
    call.reserve(k * k)
    sample, weights = sample_of(call, *parts, skipna=skipna)
    if k > 2 and skipna and _has_gaps(sample):
        return _pair_by_pair(call, parts, ddof, scaled)
    matrix, correlations = _matrices(call, sample, sample.products(weights))
    df = sample.count(weights)[:, None, None] - ddof
    call.doubt(is_flat(sample, weights, matrix.diagonal(0, 1, 2).T).T | (df[:, 0] <= 0))
    return finite(call, Numbers(correlations if scaled else matrix / df, ROUNDING), parts)


def _has_gaps(sample: Sample) -> bool:
    return any(np.isnan(x).any() for x in sample.columns)


def _matrices(call: Operation, sample: Sample, products: Array) -> tuple[Array, Array]:
    """The sums of centred products, and the correlations. Near 0 or 1, those are in doubt."""
    matrix = np.empty((call.size, len(sample.columns), len(sample.columns)))
    first, second = np.array(sample.pairs).T
    matrix[:, first, second] = matrix[:, second, first] = products.T
    roots = np.sqrt(matrix.diagonal(0, 1, 2))
    correlations = matrix / roots[:, None] / roots[:, :, None]
    off_diagonal = abs(correlations[:, first, second][:, first != second])
    is_clear = (off_diagonal > CANCELLED) & (off_diagonal <= 1 - CANCELLED)
    call.doubt(~np.c_[is_clear, roots > 0])
    return matrix, correlations


def _pair_by_pair(call: Operation, parts: list[Any], ddof: float, scaled: bool) -> Numbers:
    matrix = np.empty((call.size, len(parts), len(parts)))
    for i, j in zip(*np.triu_indices(len(parts)), strict=True):
        pair = [parts[i]] if i == j else [parts[i], parts[j]]
        own = covariances(call, pair, ddof, skipna=True, scaled=scaled)
        matrix[:, i, j] = matrix[:, j, i] = own.cells[:, 0, -1]
    return rounded(matrix, parts)


def correlations(call: Operation, parts: list[Any], method: str, skipna: bool) -> Numbers:
    require(method in ("pearson", "spearman"), f"method={method!r}")
    if method == "pearson":
        return covariances(call, parts, 0, skipna, scaled=True)
    sample, weights = sample_of(call, *parts, skipna=skipna)
    require((skipna and len(parts) == 2) or not _has_gaps(sample), "missing values")
    call.reserve(sample.columns[0].shape[-1] * len(parts))
    for x, part in zip(sample.columns, parts, strict=True):
        doubt_near_ties(call, x, error_of(part))
    matrix = _matrices(call, sample, sample.rank_products(weights))[1]
    return finite(call, Numbers(matrix, ROUNDING))


def kendall(call: Operation, x: Any, y: Any, skipna: bool) -> Numbers:
    """Kendall's tau-b. Each of its sums over pairs of rows is a quadratic form in the counts."""
    require(ndim(x) == ndim(y) == 1)
    sample, weights = sample_of(call, x, y, skipna=skipna)
    require(all(c.ndim == 1 and len(c) <= _MOST_PAIRED for c in sample.columns), "these values")
    require(skipna or not _has_gaps(sample), "missing values")
    call.reserve(len(sample.columns[0]))
    a, b = (1.0 * (c[:, None] > c) - (c[:, None] < c) for c in sample.columns)
    counts = 1.0 * sample.counts(weights)
    untied = [
        counts.sum(axis=1) ** 2 - np.vecdot(counts, Sample([c], sample.keep).ranks(weights)[1])
        for c in sample.columns
    ]
    tau = np.vecdot(counts @ (a * b), counts) / np.sqrt(untied[0] * untied[1])
    return finite(call, Numbers(tau, ROUNDING))


def of_pair(matrix: Numbers) -> Numbers:
    return Numbers(matrix.cells[:, 0, 1], matrix.error)


def _variables(x: Any, rowvar: bool) -> list[Any]:
    """The vectors in one of NumPy's arguments, which are its rows if `rowvar`."""
    if x is None:
        return []
    if isinstance(x, list | tuple) and ndim(x) == 2:
        require(rowvar)
        return list(x)
    if ndim(x) == 1 or not rowvar:
        return columns(x)
    flipped = Numbers(np.swapaxes(x.value.cells, 1, 2), x.value.error)
    return columns(Traced(np.asarray(x.real).T, flipped))


def _numpy_cov(
    call: Operation, m: Any, y: Any = None, rowvar: bool = True, bias: Any = False, ddof: Any = None
) -> Any:
    parts = _variables(m, rowvar) + _variables(y, rowvar)
    if ddof is None:
        ddof = 0 if bias else 1
    return covariances(call, parts, ddof, skipna=False, scaled=False)


def _numpy_corrcoef(call: Operation, x: Any, y: Any = None, rowvar: bool = True) -> Any:
    parts = _variables(x, rowvar) + _variables(y, rowvar)
    return covariances(call, parts, ddof=0, skipna=False, scaled=True)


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
    return correlations(call, used_columns(call, x), method, skipna=True)


def _frame_cov(call: Operation, x: Any, numeric_only: bool = False) -> Any:
    parts = used_columns(call, x)
    if _has_gaps(sample_of(call, *parts, skipna=True)[0]):
        return _pair_by_pair(call, parts, ddof=1, scaled=False)
    return covariances(call, parts, ddof=1, skipna=False, scaled=False)


functions("numpy", "cov", _numpy_cov)
functions("numpy", "corrcoef", _numpy_corrcoef)
methods("Series", "corr", _series_corr)
methods("Series", "cov", _series_cov)
methods("DataFrame", "corr", _frame_corr)
methods("DataFrame", "cov", _frame_cov)
