"""Twins of pandas' summaries by group: `groupby`, `value_counts` and `crosstab`."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pyboot.blockwise.selection import Drawn, Selection, gathered
from pyboot.blockwise.tracing.operands import (
    Keys,
    aligned,
    as_rows,
    by_row,
    column,
    dense,
    error_of,
    is_pandas,
    labels_as_rows,
    labels_of,
    ndim,
    require_same_labels,
    spread,
    with_labels,
)
from pyboot.blockwise.tracing.standins import Callback, performed
from pyboot.blockwise.tracing.trace import Operation, Traced, real_of, require
from pyboot.blockwise.tracing.vocabulary import Twin, methods
from pyboot.blockwise.twins.picking import masked
from pyboot.blockwise.twins.shapes import reset_index
from pyboot.blockwise.twins.summaries import SUMMARIES, Summary, count, quantile, sample_of
from pyboot.blockwise.values import Numbers, Rows
from pyboot.checks import Array
from pyboot.engine import Sample, Weights

# Up to this many groups are summarized one by one. More are padded to one size and done at once.
_FEW_GROUPS = 16
_GROUPBYS = "SeriesGroupBy DataFrameGroupBy"
# Before pandas 3, a category without rows is a group by default.
_OBSERVED = int(pd.__version__.partition(".")[0]) >= 3


@dataclass(frozen=True)
class Binned:
    """The value of a categorical column that was computed. It can serve only as a key."""

    codes: Traced
    levels: pd.Index


@dataclass(frozen=True)
class Groups:
    """The value of a `groupby`. `codes` has each row's place among the `keys`, or -1.

    With `as_index=False`, `indexed` is the same `groupby` without that.
    """

    source: Any
    codes: Traced
    keys: pd.Index
    is_sorted: bool = True
    indexed: Traced | None = None

    def as_first_seen(self, call: Operation) -> Selection:
        """The keys in the order in which each replicate comes to them, and then the others."""
        selection, size = self.codes.value.selection, len(self.keys)
        call.reserve(selection.n)
        positions, codes = selection.resamples.positions, by_row(call, self.codes)
        codes = codes if selection.keep is None else np.where(selection.keep, codes, -1)
        seen, length = np.where(positions < 0, -1, gathered(codes, positions)), positions.shape[1]
        first = np.full((call.size, size + 1), length)
        # Of several values for one cell, the last stays.
        np.put_along_axis(first, seen[:, ::-1], np.arange(length)[::-1], axis=1)
        return Selection(Drawn(np.argsort(first[:, :-1], axis=1), size))

    def sizes(self, call: Operation) -> Array:
        return self.summarized(call, self.codes, count, skipna=False).cells

    def summarized(self, call: Operation, x: Any, summary: Summary, skipna: bool = True) -> Numbers:
        """A value for each replicate and key."""
        both, weights = sample_of(call, x, self.codes)
        values, codes = both.columns
        keep = np.ones(codes.shape[-1], bool) if both.keep is None else both.keep
        if skipna and np.isnan(values).any():
            keep = keep & ~np.isnan(values)
        call.reserve(codes.shape[-1])
        if codes.ndim == 2:
            call.reserve(codes.shape[1] * max(len(self.keys) // _FEW_GROUPS, 1))
            parts = [summary(Sample([values], keep & (codes == g)), weights) for g in self._places]
        elif len(self.keys) <= _FEW_GROUPS:
            members = (np.flatnonzero(codes == g) for g in self._places)
            parts = [_of_rows(summary, values, keep, weights, rows) for rows in members]
        else:
            return _all_at_once(
                call, summary, values, keep & (codes >= 0), weights, codes, len(self.keys)
            )
        error = np.max(np.broadcast_arrays(error_of(x), *(part.error for part in parts)), axis=0)
        return Numbers(np.stack([part.cells for part in parts], axis=1), error)

    def series(self, call: Operation, found: Numbers) -> Any:
        """A result by group. A replicate that lacks a group has no row for it."""
        held = self.sizes(call) > 0
        is_held = held.reshape(*held.shape, *[1] * (found.cells.ndim - 2))
        call.doubt(~np.isfinite(found.cells) & is_held)
        order = Selection.in_place(*held.shape) if self.is_sorted else self.as_first_seen(call)
        selection = order if held.all() else order.where(held)
        require(call.result.index.equals(self.keys[_first_positions(selection)]), "empty groups")
        if self.is_sorted and (held == held[0])[call.trace.alive].all():
            return replace(found, cells=found.cells[:, held[0]])
        return with_labels(Rows(selection, found), ("keyed", Keys(self.keys), selection))

    def parts(self, call: Operation) -> list[Traced]:
        """The rows of each group that the guide has. Other replicates must have the same groups."""
        held = self.sizes(call) > 0
        call.agree(held)
        found = []
        for g in np.flatnonzero(held[0]).tolist():
            mask = performed(call, "operator.eq", np.equal, self.codes, g)
            rows = masked(call, self.source, mask)
            found.append(Traced(real_of(self.source)[mask.real], rows.value, rows.labels))
        return found

    @property
    def _places(self) -> range:
        return range(len(self.keys))


def _of_rows(summary: Summary, x: Array, keep: Array, weights: Weights, rows: Array) -> Numbers:
    kept = keep[..., rows]
    sample = Sample([x[..., rows]], None if kept.all() else kept)
    return summary(sample, Weights(weights.array.take(rows, axis=1)))


def _all_at_once(
    call: Operation,
    summary: Summary,
    x: Array,
    keep: Array,
    weights: Weights,
    codes: Array,
    groups: int,
) -> Numbers:
    """Each group of each replicate becomes a replicate, padded with rows of no weight."""
    sizes = np.bincount(codes[codes >= 0].astype(np.intp), minlength=groups)
    is_real = np.arange(sizes.max()) < sizes[:, None]
    call.reserve(is_real.size)
    rows = np.zeros(is_real.shape, np.intp)
    rows[is_real] = np.argsort(codes, kind="stable")[np.count_nonzero(codes < 0) :]
    counts = (weights.array * keep).take(rows, axis=1) * is_real
    values = np.broadcast_to(x[..., rows], counts.shape).reshape(-1, sizes.max())
    found = summary(Sample([values]), Weights(counts.reshape(values.shape)))
    error = np.broadcast_to(found.error, len(values)).reshape(call.size, -1).max(axis=1)
    return Numbers(found.cells.reshape(call.size, groups, *found.cells.shape[1:]), error)


def grouped(call: Operation, source: Any, keys: list[Any], dropna: bool = True) -> Groups:
    """`keys` have a value for each row of `source`."""
    require(all(ndim(key) == 1 for key in keys))
    for key in keys:
        if is_pandas(real_of(key)) and is_pandas(real_of(source)):
            require_same_labels(source, key)
    coded = [_coded(call, key, dropna) for key in keys]
    lined = aligned(call, *(codes for codes, _ in coded))
    shape = [len(levels) for _, levels in coded]
    arrays = np.broadcast_arrays(*lined.arrays)
    cells = np.ravel_multi_index(arrays, shape, mode="clip")
    cells[np.any([array < 0 for array in arrays], axis=0)] = -1
    index = coded[0][1]
    if len(keys) > 1:
        used, codes = np.unique(np.append(-1, cells), return_inverse=True)
        cells, places = codes[1:].reshape(cells.shape) - 1, np.unravel_index(used[1:], shape)
        index = pd.MultiIndex.from_arrays([c[1][p] for c, p in zip(coded, places, strict=True)])
    selection = lined.selection or Selection.in_place(call.size, cells.shape[1])
    value = Rows(selection, cells[0] if len(cells) == 1 else Numbers(cells))
    real = gathered(cells[:1], _first_positions(selection)[None])[0]
    return Groups(source, Traced(real, value), index)


def _first_positions(selection: Selection) -> Array:
    rows = selection.resamples.one(0)
    return rows if selection.keep is None else rows[np.atleast_2d(selection.keep)[0][rows]]


def _coded(call: Operation, key: Any, dropna: bool) -> tuple[Traced, pd.Index]:
    """A key as the places of its values among their sorted levels."""
    if isinstance(key, Traced) and isinstance(key.value, Binned):
        return key.value.codes, key.value.levels
    rows: Any = as_rows(call, key if isinstance(key, Traced) else pd.Series(key))
    values = rows.data if rows.is_fixed else rows.data.cells.ravel()
    require(rows.is_fixed or values.dtype.kind in "bi", "computed groups")
    codes, levels = pd.factorize(values, sort=True, use_na_sentinel=dropna)
    data = codes if rows.is_fixed else Numbers(codes.reshape(rows.data.cells.shape))
    return Traced(np.zeros(len(real_of(key)), int), Rows(rows.selection, data)), pd.Index(levels)


def _groupby(
    call: Operation,
    x: Any,
    by: Any = None,
    *,
    level: Any = None,
    as_index: bool = True,
    sort: bool = True,
    dropna: bool = True,
    **settings: Any,
) -> Groups:
    require(settings.keys() <= {"observed", "group_keys"} and (by is None or level is None))
    given = level if by is None else by
    keys = [
        _key(call, x, key, by is None) for key in (given if isinstance(given, list) else [given])
    ]
    groups = grouped(call, x, keys, dropna)
    require(not groups.keys.to_frame().isna().any(axis=None) or sort, "missing keys")
    if not settings.get("observed", _OBSERVED) and any(map(_is_categorical, keys)):
        call.doubt(groups.sizes(call) == 0)
    indexed = None
    if not as_index:
        indexed = performed(
            call, call.name, call.function, *call.args, **call.keywords | {"as_index": True}
        )
    return replace(groups, is_sorted=sort, indexed=indexed)


def _key(call: Operation, x: Any, key: Any, is_level: bool) -> Any:
    """A key that is a name stands for a column, or else for a level of the row labels."""
    real = real_of(x)
    if not np.isscalar(key):
        return key
    if not is_level and ndim(x) == 2 and key in real.columns:
        return column(x, real.columns.get_loc(key))
    if labels_of(x) is None:
        return real.index.get_level_values(key)
    labels = labels_as_rows(call, x)
    return Traced(
        real.index.get_level_values(key), replace(labels, data=labels.data.get_level_values(key))
    )


def _is_categorical(key: Any) -> bool:
    return isinstance(getattr(real_of(key), "dtype", None), pd.CategoricalDtype)


def _chosen(call: Operation, x: Traced, key: Any) -> Groups:
    groups = x.value
    source = performed(call, "DataFrame.__getitem__", operator.getitem, groups.source, key)
    indexed = groups.indexed and performed(call, call.name, operator.getitem, groups.indexed, key)
    return replace(groups, source=source, indexed=indexed)


def _columns_named(x: Traced, names: Any) -> list[Any]:
    source = x.value.source
    if ndim(source) == 1:
        return [source] * len(names)
    return [column(source, real_of(source).columns.get_loc(name)) for name in names]


def _summary(how: Any, call: Operation, groups: Groups, x: Any, **options: Any) -> Numbers:
    """One column by group. `how` is a name, a summary, or the statistic's own function."""
    if isinstance(how, Callback):
        return _applied(call, replace(groups, source=x), how)
    if how in ("size", "count"):
        known = groups.codes if how == "size" else performed(call, "pandas.notna", pd.notna, x)
        return groups.summarized(call, known, count if how == "size" else SUMMARIES["sum"])
    return groups.summarized(call, x, partial(SUMMARIES.get(how, how), **options))


def _applied(call: Operation, groups: Groups, function: Callable[[Any], Any]) -> Numbers:
    results = [function(part) for part in groups.parts(call)]
    require(all(labels_of(result) is None for result in results))
    found = spread(call, dense(call, results))
    cells = np.zeros((call.size, len(groups.keys), *found.shape[2:]))
    cells[:, groups.sizes(call)[0] > 0] = found
    return Numbers(cells, error_of(results))


def _table(call: Operation, x: Traced, pairs: list[tuple[Any, Any]], **options: Any) -> Any:
    """A column of the result for each pair of a column's name and a summary."""
    names, hows = zip(*pairs, strict=True)
    each = zip(hows, _columns_named(x, names), strict=True)
    parts = [_summary(how, call, x.value, values, **options) for how, values in each]
    error = np.max(np.broadcast_arrays(*(part.error for part in parts)), axis=0)
    cells = (
        np.stack([part.cells for part in parts], -1) if call.result.ndim == 2 else parts[0].cells
    )
    return x.value.series(call, Numbers(cells, error))


def _each_column(
    how: Any, call: Operation, x: Traced, numeric_only: bool = False, **options: Any
) -> Any:
    if how == "size":
        return x.value.series(call, Numbers(x.value.sizes(call)))
    names = call.result.columns if call.result.ndim == 2 else [None]
    return _table(call, x, [(name, how) for name in names], **options)


def _quantile(call: Operation, x: Traced, q: float = 0.5) -> Any:
    require(np.isscalar(q))
    return _each_column(quantile, call, x, q=q)


def _agg(call: Operation, x: Traced, func: Any = None, **named: Any) -> Any:
    if func is None:
        pairs = [how if isinstance(how, tuple) else (None, how) for how in named.values()]
    elif isinstance(func, dict):
        listed = {name: how if isinstance(how, list) else [how] for name, how in func.items()}
        pairs = [(name, how) for name, hows in listed.items() for how in hows]
    elif isinstance(func, list):
        pairs = [(name, how) for name in call.result.columns.unique(0) for how in func]
        pairs = pairs if ndim(x.value.source) == 2 else [(None, how) for how in func]
    else:
        return _each_column(func, call, x, **named)
    require(func is None or not named)
    return _table(call, x, pairs)


def _apply(call: Operation, x: Traced, func: Any, include_groups: bool = False) -> Any:
    """A frame's function may see its key columns or not, so it must not notice."""
    source = x.value.source
    require(x.value.indexed is None, "as_index=False")
    if ndim(source) == 2:
        seen: list[Any] = []
        call.trace.really(x.real.apply, (lambda part: seen.append(list(part)),), call.keywords)
        x = replace(x, value=_chosen(call, x, seen[0]))
    return x.value.series(call, _applied(call, x.value, func))


def _transform(call: Operation, x: Traced, func: str) -> Any:
    groups = x.value
    require(isinstance(func, str) and ndim(groups.source) == 1)
    found = _summary(func, call, groups, groups.source)
    call.doubt(~np.isfinite(found.cells) & (groups.sizes(call) > 0))
    lined = aligned(call, groups.codes)
    require(lined.arrays[0].min() >= 0, "missing keys")
    cells = gathered(found.cells, spread(call, lined.arrays[0]))
    return with_labels(lined.value(cells, found.error), labels_of(groups.source))


def _iterated(call: Operation, x: Traced) -> Any:
    require(x.value.is_sorted, "sort=False")
    return [(key, part) for (key, _), part in zip(call.result, x.value.parts(call), strict=True)]


def _number_of_groups(call: Operation, x: Traced) -> Numbers:
    return Numbers(np.count_nonzero(x.value.sizes(call), axis=1))


def _with_keys_as_columns(twin: Twin) -> Twin:
    """Lets a twin serve `as_index=False` too."""

    def either(call: Operation, x: Traced, /, *args: Any, **keywords: Any) -> Any:
        if (indexed := x.value.indexed) is None:
            return twin(call, x, *args, **keywords)
        return reset_index(
            call, performed(call, call.name, call.function, indexed, *args, **keywords)
        )

    return either


methods("Series DataFrame", "groupby", _groupby)
methods("DataFrameGroupBy", "__getitem__", _chosen)
for _name in (*SUMMARIES, "size", "count"):
    methods(_GROUPBYS, _name, _with_keys_as_columns(partial(_each_column, _name)))
methods(_GROUPBYS, "quantile", _with_keys_as_columns(_quantile))
methods(_GROUPBYS, "agg aggregate", _with_keys_as_columns(_agg))
methods(_GROUPBYS, "apply", _apply)
methods(_GROUPBYS, "transform", _transform)
methods(_GROUPBYS, "__iter__", _iterated)
methods(_GROUPBYS, "ngroups", _number_of_groups)
