"""Twins of the operations to which the order of the rows matters: sorts, ranks and running sums."""

from functools import partial
from typing import Any

import numpy as np

from pyboot.blockwise.tracing.operands import dense, error_of, labels_of, ndim, spread, with_labels
from pyboot.blockwise.tracing.trace import Operation, Traced, require
from pyboot.blockwise.tracing.vocabulary import functions, methods
from pyboot.blockwise.twins.shapes import moved_by_position
from pyboot.blockwise.twins.summaries import doubt_near_ties, ranked
from pyboot.blockwise.values import Numbers


def _axis(x: Any, axis: int | None) -> int:
    """The axis of a block's cells. NumPy's None flattens, which a vector does not notice."""
    require(axis is not None or ndim(x) == 1)
    return -1 if axis is None else axis + (axis >= 0)


def _sort(call: Operation, a: Any, axis: int | None = -1, kind: Any = None) -> Numbers:
    return Numbers(np.sort(dense(call, a), axis=_axis(a, axis)), error_of(a))


def _running(function: Any, call: Operation, a: Any, axis: int | None = None) -> Any:
    """They add in the same order as a plain call. pandas would skip a gap."""
    cells = dense(call, a)
    if hasattr(getattr(a, "real", None), "index"):
        call.doubt(spread(call, np.isnan(cells)))
        axis = axis or 0
    return with_labels(Numbers(function(cells, axis=_axis(a, axis)), error_of(a)), labels_of(a))


def _differences(call: Operation, a: Any, n: int = 1, axis: int = -1) -> Numbers:
    return Numbers(np.diff(dense(call, a), n, axis=_axis(a, axis)), error_of(a))


def _shift(call: Operation, x: Traced, periods: int = 1) -> Any:
    found = moved_by_position(call)
    return with_labels(getattr(found, "value", found), x.labels)


def _lagged(combine: Any, call: Operation, x: Traced, periods: int = 1) -> Any:
    cells = dense(call, x)
    require(cells.dtype.kind in "if" and cells.itemsize == 8 and 0 < periods < cells.shape[1])
    found = np.full(cells.shape, np.nan)
    found[:, periods:] = combine(cells[:, periods:], cells[:, :-periods])
    return with_labels(Numbers(found, error_of(x)), x.labels)


def _rank(call: Operation, x: Traced, method: str = "average") -> Any:
    require(ndim(x) == 1)
    return with_labels(ranked(call, x, skipna=True, method=method)[0].value, x.labels)


def _place_of(function: Any, call: Operation, a: Any) -> Numbers:
    cells = spread(call, dense(call, a))
    require(ndim(a) == 1)
    call.doubt(np.isnan(cells))
    doubt_near_ties(call, cells, error_of(a))
    return Numbers(function(cells, axis=1))


functions("numpy", "sort", _sort)
methods("ndarray", "sort", _sort)
for _name in ("cumsum", "cumprod"):
    functions("numpy", _name, partial(_running, getattr(np, _name)))
    methods("ndarray Series DataFrame", _name, partial(_running, getattr(np, _name)))
methods("Series DataFrame", "cummax", partial(_running, np.maximum.accumulate))
methods("Series DataFrame", "cummin", partial(_running, np.minimum.accumulate))
functions("numpy", "diff", _differences)
methods("Series DataFrame", "shift", _shift)
methods("Series DataFrame", "diff", partial(_lagged, np.subtract))
methods("Series", "rank", _rank)
for _name in ("argmin", "argmax"):
    functions("numpy", _name, partial(_place_of, getattr(np, _name)))
    methods("ndarray Series", _name, partial(_place_of, getattr(np, _name)))
