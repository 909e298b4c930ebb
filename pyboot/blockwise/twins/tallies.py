"""Twins of the operations that count values, list the distinct ones, or put them in bins."""

import operator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pyboot.blockwise.selection import Drawn, Selection
from pyboot.blockwise.tracing.operands import (
    aligned,
    fixed_rows,
    for_each_replicate,
    labels_of,
    ndim,
    renumbered,
    row_by_row,
    with_labels,
)
from pyboot.blockwise.tracing.rounding import is_exact
from pyboot.blockwise.tracing.standins import performed
from pyboot.blockwise.tracing.trace import LabelHistory, Operation, Traced, real_of, require
from pyboot.blockwise.tracing.vocabulary import functions, methods
from pyboot.blockwise.twins.elementwise import are_fixed_rows, by_cell
from pyboot.blockwise.twins.groups import Binned, grouped
from pyboot.blockwise.twins.recipes import by_recipe
from pyboot.blockwise.twins.summaries import along, quantile, sample_of, total
from pyboot.blockwise.values import Numbers, Rows


def _value_counts(
    call: Operation, x: Traced, normalize: bool = False, sort: bool = True, dropna: bool = True
) -> Any:
    """Equal counts may come in any order, which only their labels would show."""
    groups = grouped(call, x, [x], dropna)
    counts = groups.sizes(call)
    shows_zeros = isinstance(x.real.dtype, pd.CategoricalDtype)
    if shows_zeros:
        require(len(groups.keys) == len(call.result), "unused categories")
    call.doubt(counts.sum(axis=1) == 0)
    cells = counts / counts.sum(axis=1, keepdims=True) if normalize else counts.astype(np.int64)
    if sort:
        order = Selection(Drawn(np.argsort(-counts, axis=1, kind="stable"), counts.shape[1]))
    else:
        order = (
            Selection.in_place(*counts.shape) if shows_zeros else groups.by_first_appearance(call)
        )
    selection = order if shows_zeros else order.narrowed(counts > 0)
    ordered = np.sort(counts, axis=1)
    is_shown = (ordered[:, 1:] > 0) | shows_zeros
    ties = ((ordered[:, 1:] == ordered[:, :-1]) & is_shown).any(axis=1)
    labels = LabelHistory("keyed", groups.keys, selection, ties if sort else None)
    return with_labels(Rows(selection, Numbers(cells)), labels)


def _crosstab(call: Operation, index: Any, columns: Any, normalize: Any = False) -> Numbers:
    groups, table = grouped(call, index, [index, columns]), call.result
    counts = groups.sizes(call)
    for level in range(2):
        codes = groups.keys.codes[level]
        call.agree(counts @ (codes[:, None] == np.arange(codes.max() + 1)) > 0)
    places = groups.keys.get_indexer(pd.MultiIndex.from_product([table.index, table.columns]))
    cells = np.where(places < 0, 0, counts[:, places]).reshape(-1, *table.shape)
    if normalize is False:
        return Numbers(cells)
    require(isinstance(normalize, bool | str))
    axes = {"index": (2,), "columns": (1,)}.get(normalize, (1, 2))
    return Numbers(cells / cells.sum(axis=axes, keepdims=True))


def _sorted_unique(call: Operation, ar: Traced, return_counts: bool = False) -> Any:
    groups = grouped(call, ar, [ar], dropna=False)
    require(not groups.keys.hasnans and not isinstance(groups.keys, pd.CategoricalIndex))
    counts = groups.sizes(call).astype(np.int64)
    selection = Selection.in_place(*counts.shape).narrowed(counts > 0)
    levels = np.asarray(groups.keys, (call.result[0] if return_counts else call.result).dtype)
    found = Rows(selection, levels)
    return (found, Rows(selection, Numbers(counts))) if return_counts else found


def _unique(call: Operation, x: Traced) -> Rows:
    groups = grouped(call, x, [x], dropna=False)
    require(not groups.keys.hasnans, "missing values")
    held, order = groups.sizes(call) > 0, groups.by_first_appearance(call)
    is_array = isinstance(call.result, np.ndarray)
    levels = np.asarray(groups.keys, call.result.dtype) if is_array else groups.keys.array
    return Rows(order.narrowed(held), levels)


def _mode(call: Operation, x: Traced) -> Any:
    groups = grouped(call, x, [x])
    counts = groups.sizes(call)
    most = counts.max(axis=1, keepdims=True)
    call.doubt(most == 0)
    selection = Selection.in_place(*counts.shape).where(counts == most)
    return with_labels(Rows(selection, pd.Series(groups.keys)), renumbered(selection))


def _bincount(call: Operation, x: Any, weights: Any = None, minlength: int = 0) -> Any:
    groups = grouped(call, np.asarray(real_of(x)), [x])
    values, sizes = np.asarray(groups.keys, np.intp), groups.sizes(call)
    require(values.min() >= 0)
    found = Numbers(sizes.astype(np.int64))
    if weights is not None:
        found = groups.summarized(call, weights, total, skipna=False)
        call.doubt(~np.isfinite(found.cells))
    call.reserve(width := max(values.max() + 1, minlength))
    cells = np.zeros((call.size, width), found.cells.dtype)
    cells[:, values] = found.cells
    lengths = np.maximum(((sizes > 0) * (values + 1)).max(axis=1), minlength)
    selection = Selection.in_place(*cells.shape).where(np.arange(width) < lengths[:, None])
    found = replace(found, cells=cells)
    return found if (lengths == width).all() else Rows(selection, found)


def _histogram(
    call: Operation, a: Traced, bins: Any = 10, range: Any = None, density: bool = False
) -> tuple[Numbers, Any]:
    require(ndim(a) == 1 and call.varying == [a] and not isinstance(bins, str))
    require(is_exact(a), "computed values")
    sample, weights = sample_of(call, a)
    x, edges = sample.columns[0], call.result[1][None]
    call.reserve(x.shape[-1])
    if varies := (np.ndim(bins) == 0 and range is None):
        low, high = quantile(sample, weights, [0, 1]).cells.T
        call.doubt(~(low < high) | ~np.isfinite(high - low))
        edges = np.linspace(call.sanitized(low), call.sanitized(high), bins + 1, axis=1)
    held = sample.counts(weights)
    passed = [x >= edge[:, None] for edge in edges.T[:-1]] + [x > edges[:, -1:]]
    counts = -np.diff([(held * each).sum(axis=1, dtype=np.int64) for each in passed], axis=0).T
    cells = counts / np.diff(edges) / counts.sum(axis=1, keepdims=True) if density else counts
    call.doubt(~np.isfinite(cells))
    return Numbers(cells), Numbers(edges) if varies else call.result[1]


def _cut(call: Operation, x: Any, bins: Any, **settings: Any) -> Any:
    require(np.ndim(real_of(bins)) == 1 and not settings.get("retbins"), "a number of bins")
    if call.varying == [x] and are_fixed_rows(call, x):
        return row_by_row(call, x)
    require(call.varying == [x] and settings.keys() <= {"labels", "right"})
    return _binned(call, x, list(bins), settings.get("right", True))


def _qcut(call: Operation, x: Traced, q: Any, labels: Any = None) -> Any:
    """Without `labels`, the bins would be named after edges that vary."""
    require(labels is not None, "bins without labels")
    shares = np.linspace(0, 1, q + 1) if np.ndim(q) == 0 else np.asarray(q)
    require(shares[0] == 0 and shares[-1] == 1)
    edges = [along(call, x, partial(quantile, q=p), skipna=True) for p in shares]
    cells = np.column_stack([edge.cells for edge in edges])
    call.doubt(np.isclose(cells[:, 1:], cells[:, :-1], atol=0))  # pandas refuses equal edges
    inner = [Traced(edge.cells[0], edge) for edge in edges[1:-1]]
    return _binned(call, x, [-np.inf, *inner, np.inf], right=True)


def _binned(call: Operation, x: Traced, edges: list[Any], right: bool) -> Any:
    passes = operator.gt if right else operator.ge
    passed = [performed(call, f"operator.{passes.__name__}", passes, x, edge) for edge in edges]
    inputs = aligned(call, *passed)
    codes = for_each_replicate(call, np.sum(np.broadcast_arrays(*inputs.arrays), axis=0) - 1)
    outside = (codes < 0) | (codes == len(edges) - 1)
    call.doubt(inputs.held(outside))
    value: Any = inputs.value(np.where(outside, 0, codes))
    if isinstance(dtype := call.result.dtype, pd.CategoricalDtype):
        levels = pd.CategoricalIndex(dtype.categories, dtype=dtype)
        value = Binned(Traced(np.zeros(len(x.real), int), value), levels)
    return with_labels(value, labels_of(x))


def _digitize(call: Operation, x: Any, bins: Any, right: bool = False) -> Any:
    if call.varying == [x] and are_fixed_rows(call, x):
        return row_by_row(call, x)
    return by_recipe(_edges_passed)(call, x, bins, right)


def _edges_passed(x: Any, bins: Any, right: bool) -> Any:
    x, bins = np.asarray(x), np.asarray(bins)
    if np.isnan(x).any() or not np.all(bins[1:] > bins[:-1]):
        raise NotImplementedError
    found = 0
    for edge in bins:
        found = found + (x > edge if right else x >= edge)
    return found


def _isin(call: Operation, x: Any, values: Any) -> Any:
    if fixed_rows(x):
        return row_by_row(call, x)
    require(call.varying == [x] and is_exact(x), "computed values")
    require(not np.isnan(known := np.asarray(values)).any())
    return by_cell(call, lambda cells: np.isin(cells, known), x)


methods("Series", "value_counts", _value_counts)
functions("pandas", "crosstab", _crosstab)
functions("numpy", "unique", _sorted_unique)
functions("pandas", "unique", _unique)
methods("Series", "unique", _unique)
methods("Series", "mode", _mode)
functions("numpy", "bincount", _bincount)
functions("numpy", "histogram", _histogram)
functions("pandas", "cut", _cut)
functions("pandas", "qcut", _qcut)
functions("numpy", "digitize", _digitize)
functions("numpy", "isin", _isin)
methods("Series", "isin", _isin)
