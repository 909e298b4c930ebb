"""Twins of pandas' `groupby`, and the grouping that tallies use too."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pyboot.blockwise.selection import Drawn, Selection, gathered
from pyboot.blockwise.tracing.operands import (
    IS_PANDAS_3,
    aligned,
    as_rows,
    by_row,
    column_named,
    dense_for_each,
    error_of,
    for_each_replicate,
    has_same_labels,
    is_pandas,
    labels_as_rows,
    labels_of,
    largest_error,
    ndim,
    require_same_labels,
    with_labels,
)
from pyboot.blockwise.tracing.rounding import finite
from pyboot.blockwise.tracing.screening import as_callback
from pyboot.blockwise.tracing.standins import performed
from pyboot.blockwise.tracing.trace import LabelHistory, Operation, Traced, real_of, require
from pyboot.blockwise.tracing.vocabulary import Twin, methods
from pyboot.blockwise.twins.picking import masked
from pyboot.blockwise.twins.shapes import reset_index
from pyboot.blockwise.twins.summaries import (
    SUMMARIES,
    Summary,
    cached_sample,
    count,
    quantile,
    sample_of,
    stacked,
)
from pyboot.blockwise.values import Numbers, Rows
from pyboot.checks import Array
from pyboot.engine import LeaveOut, Sample, Weights

# Up to this many groups are summarized one by one. More are padded to one size and done at once.
_FEW_GROUPS = 16
_GROUPBYS = "SeriesGroupBy DataFrameGroupBy"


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
    _sizes: list[Array] = field(default_factory=list)

    def by_first_appearance(self, call: Operation) -> Selection:
        """The keys in order of first appearance in each replicate, and then the absent ones."""
        selection, size = self.codes.value.selection, len(self.keys)
        call.reserve(selection.n)
        positions, codes = selection.resamples.positions, by_row(call, self.codes)
        codes = codes if selection.keep is None else np.where(selection.keep, codes, -1)
        seen, length = np.where(positions < 0, -1, gathered(codes, positions)), positions.shape[1]
        first = np.full((call.size, size + 1), length)
        cells = seen + 1 + (size + 1) * np.arange(call.size)[:, None]
        np.minimum.at(first.ravel(), cells.ravel(), np.tile(np.arange(length), call.size))
        return Selection(Drawn(np.argsort(first[:, 1:], axis=1), size))

    def sizes(self, call: Operation) -> Array:
        """How many rows each replicate has of each key."""
        if not self._sizes:
            self._sizes.append(self.summarized(call, self.codes, count, skipna=False).cells)
        return self._sizes[0]

    def summarized(self, call: Operation, x: Any, summary: Summary, skipna: bool = True) -> Numbers:
        """A value for each replicate and key."""
        found = self._summarized(call, x, summary, skipna)
        return replace(found, error=np.maximum(found.error, error_of(x)))

    def _summarized(self, call: Operation, x: Any, summary: Summary, skipna: bool) -> Numbers:
        both, weights = sample_of(call, x, self.codes)
        (values, codes), groups = both.columns, range(len(self.keys))
        keep = np.ones(codes.shape[-1], bool) if both.keep is None else both.keep
        if skipna and np.isnan(values).any():
            keep = keep & ~np.isnan(values)
        is_few = len(groups) <= _FEW_GROUPS
        masked_samples = (Sample([values], keep & (codes == g)) for g in groups)
        if isinstance(weights, LeaveOut) and is_few and both.is_fixed:  # which has closed forms
            parts = [summary(cached_sample(call, sample), weights) for sample in masked_samples]
        elif codes.ndim == 2:  # a row's group differs between replicates
            call.reserve(codes.shape[1] * max(len(groups) // _FEW_GROUPS, 1))
            parts = [summary(sample, weights) for sample in masked_samples]
        elif is_few:
            members = (np.flatnonzero(codes == g) for g in groups)
            parts = [_of_rows(summary, values, keep, weights, rows) for rows in members]
        else:
            keep = keep & (codes >= 0)
            return _all_at_once(call, summary, values, keep, weights, codes, len(groups))
        return stacked(parts, axis=1)

    def series(self, call: Operation, found: Numbers) -> Any:
        """A result by group. A replicate that lacks a group has no row for it."""
        held = self.sizes(call) > 0
        is_held = held.reshape(*held.shape, *[1] * (found.cells.ndim - 2))
        call.doubt(~np.isfinite(found.cells) & is_held)
        order = (
            Selection.in_place(*held.shape) if self.is_sorted else self.by_first_appearance(call)
        )
        selection = order.narrowed(held)
        require(call.result.index.equals(self.keys[selection.first()]), "empty groups")
        if self.is_sorted and (held == held[0])[call.trace.alive].all():
            return replace(found, cells=found.cells[:, held[0]])
        keys = self.keys.set_names(call.result.index.names)
        return with_labels(Rows(selection, found), LabelHistory("keyed", keys, selection))

    def parts(self, call: Operation) -> list[Traced]:
        """The rows of each group that the guide has. Other replicates must have the same groups."""
        held = self.sizes(call) > 0
        call.agree(held)
        return [self.part(call, g) for g in np.flatnonzero(held[0]).tolist()]

    def part(self, call: Operation, place: int) -> Traced:
        mask = performed(call, "operator.eq", np.equal, self.codes, place)
        rows = masked(call, self.source, mask)
        return Traced(real_of(self.source)[mask.real], rows.value, rows.labels)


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
    inputs = aligned(call, *(codes for codes, _ in coded))
    cells, index = _crossed(inputs.arrays, [levels for _, levels in coded])
    selection = inputs.selection or Selection.in_place(call.size, cells.shape[1])
    value = Rows(selection, cells[0] if len(cells) == 1 else Numbers(cells))
    real = gathered(cells[:1], selection.first()[None])[0]
    return Groups(source, Traced(real, value), index)


def _crossed(codes: list[Array], levels: list[pd.Index]) -> tuple[Array, pd.Index]:
    """The codes and levels of the combinations of keys that occur. A missing key has code -1."""
    if len(codes) == 1:
        return codes[0], levels[0]
    arrays, shape = np.broadcast_arrays(*codes), [len(each) for each in levels]
    cells = np.ravel_multi_index(arrays, shape, mode="clip")
    cells[np.any([array < 0 for array in arrays], axis=0)] = -1
    used, places = np.unique(np.append(-1, cells), return_inverse=True)
    pairs = zip(levels, np.unravel_index(used[1:], shape), strict=True)
    index = pd.MultiIndex.from_arrays([each[picked] for each, picked in pairs])
    return places[1:].reshape(cells.shape) - 1, index


def _coded(call: Operation, key: Any, dropna: bool) -> tuple[Traced, pd.Index]:
    """A key as the places of its values among their sorted levels."""
    if isinstance(key, Traced) and isinstance(key.value, Binned):
        return key.value.codes, key.value.levels
    rows: Any = as_rows(call, key if isinstance(key, Traced) else pd.Series(key))
    values = rows.data if rows.is_fixed else rows.data.cells.ravel()
    require(rows.is_fixed or values.dtype.kind in "bi", "computed groups")
    codes, levels = _factorized(call, values, dropna)
    data = codes if rows.is_fixed else Numbers(codes.reshape(rows.data.cells.shape))
    return Traced(np.zeros(len(real_of(key)), int), Rows(rows.selection, data)), pd.Index(levels)


def _factorized(call: Operation, values: Any, dropna: bool) -> tuple[Array, Any]:
    """A column of text takes long to code, so that is done once for all blocks."""
    is_text = isinstance(values, pd.Series) and values.dtype.kind == "O"
    is_text = is_text and not _is_categorical(values)
    known = call.trace.cache.setdefault(("levels", dropna), []) if is_text else []
    for other, found in known:
        if other.dtype == values.dtype and other.equals(values):
            return found
    found = pd.factorize(values, sort=True, use_na_sentinel=dropna)
    if is_text and call.trace.may_keep(len(values)):
        known.append((values, found))
    return found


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
    is_level = by is None
    keys = [_key(call, x, key, is_level) for key in _as_list(level if is_level else by)]
    require(sort or dropna, "missing keys")
    groups = grouped(call, x, keys, dropna)
    if not settings.get("observed", IS_PANDAS_3) and any(map(_is_categorical, keys)):
        call.doubt(groups.sizes(call) == 0)
    indexed = None
    if not as_index:
        keywords = call.keywords | {"as_index": True}
        indexed = performed(call, call.name, call.function, *call.args, **keywords)
    return replace(groups, is_sorted=sort, indexed=indexed)


def _as_list(given: Any) -> list[Any]:
    return given if isinstance(given, list) else [given]


def _key(call: Operation, x: Any, key: Any, is_level: bool) -> Any:
    """A key that is a name stands for a column, or else for a level of the row labels."""
    real = real_of(x)
    if not np.isscalar(key):
        return key
    if not is_level and ndim(x) == 2 and key in real.columns:
        return column_named(x, key)
    if labels_of(x) is None:
        return real.index.get_level_values(key)
    labels = labels_as_rows(call, x)
    level = Rows(labels.selection, labels.data.get_level_values(key))
    return Traced(real.index.get_level_values(key), level)


def _is_categorical(key: Any) -> bool:
    return isinstance(getattr(real_of(key), "dtype", None), pd.CategoricalDtype)


def _choose_columns(call: Operation, x: Traced, key: Any) -> Groups:
    groups = x.value
    source = performed(call, "DataFrame.__getitem__", operator.getitem, groups.source, key)
    indexed = groups.indexed and performed(call, call.name, operator.getitem, groups.indexed, key)
    return replace(groups, source=source, indexed=indexed)


def _columns_named(x: Traced, names: Any) -> list[Any]:
    source = x.value.source
    if ndim(source) == 1:
        return [source] * len(names)
    return [column_named(source, name) for name in names]


def _summary(how: Any, call: Operation, groups: Groups, x: Any, **options: Any) -> Numbers:
    """One column by group. `how` is a name, a summary, or the statistic's own function."""
    if not isinstance(how, str) and how is not quantile:
        require(not options)
        return _applied(call, replace(groups, source=x), as_callback(call, how))
    if how in ("size", "count"):
        known = groups.codes if how == "size" else performed(call, "pandas.notna", pd.notna, x)
        return groups.summarized(call, known, count if how == "size" else SUMMARIES["sum"])
    summary = SUMMARIES[how] if isinstance(how, str) else how
    return groups.summarized(call, x, partial(summary, **options))


def _applied(call: Operation, groups: Groups, function: Callable[[Any], Any]) -> Numbers:
    results = [function(part) for part in groups.parts(call)]
    require(all(labels_of(result) is None for result in results))
    found = dense_for_each(call, results)
    cells = np.zeros((call.size, len(groups.keys), *found.shape[2:]))
    cells[:, groups.sizes(call)[0] > 0] = found
    return Numbers(cells, error_of(results))


def _table(call: Operation, x: Traced, pairs: list[tuple[Any, Any]], **options: Any) -> Any:
    """A column of the result for each pair of a column's name and a summary."""
    names, hows = zip(*pairs, strict=True)
    each = zip(hows, _columns_named(x, names), strict=True)
    parts = [_summary(how, call, x.value, values, **options) for how, values in each]
    return x.value.series(call, stacked(parts, axis=-1) if call.result.ndim == 2 else parts[0])


def _each_column(
    how: Any, call: Operation, x: Traced, numeric_only: bool = False, **options: Any
) -> Any:
    if how == "size":
        return x.value.series(call, Numbers(x.value.sizes(call)))
    names = call.result.columns if call.result.ndim == 2 else [None]
    return _table(call, x, [(name, how) for name in names], **options)


def _quantile(call: Operation, x: Traced, q: Any = 0.5) -> Any:
    if np.isscalar(q):
        return _each_column(quantile, call, x, q=q)
    groups = x.value
    require(groups.is_sorted and ndim(groups.source) == 1)
    call.agree(held := groups.sizes(call) > 0)
    found = _summary(quantile, call, groups, groups.source, q=q)
    return finite(call, replace(found, cells=found.cells[:, held[0]]))


def _agg(call: Operation, x: Traced, func: Any = None, **named: Any) -> Any:
    if func is None:
        pairs = [how if isinstance(how, tuple) else (None, how) for how in named.values()]
    elif isinstance(func, dict):
        pairs = [(name, how) for name, hows in func.items() for how in _as_list(hows)]
    elif isinstance(func, list):
        names = call.result.columns.unique(0) if ndim(x.value.source) == 2 else [None]
        pairs = [(name, how) for name in names for how in func]
    else:
        return _each_column(func, call, x, **named)
    require(func is None or not named)
    return _table(call, x, pairs)


def _apply(call: Operation, x: Traced, func: Any, include_groups: bool = False) -> Any:
    """Whether a frame's function sees the key columns depends on pandas, so pandas is asked."""
    source = x.value.source
    require(x.value.indexed is None, "as_index=False")
    if ndim(source) == 2:
        seen: list[Any] = []
        call.trace.call_library(
            x.real.apply, (lambda part: seen.append(list(part)),), call.keywords
        )
        x = replace(x, value=_choose_columns(call, x, seen[0]))
    return x.value.series(call, _applied(call, x.value, as_callback(call, func)))


def _transform(call: Operation, x: Traced, func: Any) -> Any:
    groups = x.value
    if not isinstance(func, str):
        return _transformed(call, groups, as_callback(call, func))
    found = _summary(func, call, groups, groups.source)
    call.doubt(~np.isfinite(found.cells) & (groups.sizes(call) > 0))
    inputs = aligned(call, groups.codes)
    require(inputs.arrays[0].min() >= 0, "missing keys")
    cells = gathered(found.cells, for_each_replicate(call, inputs.arrays[0]))
    return with_labels(inputs.value(cells, found.error), labels_of(groups.source))


def _transformed(call: Operation, groups: Groups, function: Callable[[Any], Any]) -> Any:
    """Each group's rows get the function's values for them."""
    inputs, errors = aligned(call, groups.codes), []
    codes, held = inputs.arrays[0], np.flatnonzero(groups.sizes(call)[0])
    call.reserve(codes.shape[1])
    require(groups.codes.value.selection.is_same(groups.source.value.selection))
    cells = np.full((call.size, codes.shape[1]), np.nan)
    for g, part in zip(held, groups.parts(call), strict=True):
        own = aligned(call, found := function(part), part)
        require(own.selection and (ndim(found) == 0 or has_same_labels(found, part)))
        cells = np.where(codes == g, own.arrays[0], cells)
        errors.append(own.error)
    require(call.result.dtype == float)
    return with_labels(inputs.value(cells, largest_error(errors)), labels_of(groups.source))


def _iterated(call: Operation, x: Traced) -> Any:
    require(x.value.is_sorted, "sort=False")
    return [(key, part) for (key, _), part in zip(call.result, x.value.parts(call), strict=True)]


def _get_group(call: Operation, x: Traced, name: Any) -> Traced:
    require(call.varying == [x])
    call.doubt(x.value.sizes(call)[:, place := x.value.keys.get_loc(name)] == 0)
    return x.value.part(call, place)


def _number_of_groups(call: Operation, x: Traced) -> Numbers:
    return Numbers(np.count_nonzero(x.value.sizes(call), axis=1))


def _with_keys_as_columns(twin: Twin) -> Twin:
    """Lets a twin serve `as_index=False` too."""

    def either(call: Operation, x: Traced, /, *args: Any, **keywords: Any) -> Any:
        if (indexed := x.value.indexed) is None:
            return twin(call, x, *args, **keywords)
        by_key = performed(call, call.name, call.function, indexed, *args, **keywords)
        return reset_index(call, by_key)

    return either


methods("Series DataFrame", "groupby", _groupby)
methods("DataFrameGroupBy", "__getitem__", _choose_columns)
for _name in {*SUMMARIES, "size", "count"} - {"kurtosis"}:
    methods(_GROUPBYS, _name, _with_keys_as_columns(partial(_each_column, _name)))
methods(_GROUPBYS, "quantile", _with_keys_as_columns(_quantile))
methods(_GROUPBYS, "agg aggregate", _with_keys_as_columns(_agg))
methods(_GROUPBYS, "apply", _apply)
methods("DataFrameGroupBy", "transform")
methods("SeriesGroupBy", "transform", _transform)
methods(_GROUPBYS, "__iter__", _iterated)
methods(_GROUPBYS, "get_group", _get_group)
methods(_GROUPBYS, "ngroups", _number_of_groups)
