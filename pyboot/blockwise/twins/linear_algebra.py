"""Twins of small linear algebra."""

from typing import Any

import numpy as np

from pyboot.blockwise.tracing.operands import (
    block_axis,
    by_row,
    dense,
    dense_for_each,
    error_of,
    for_each_replicate,
    is_pandas,
    labels_of,
    ndim,
    require_same_labels,
    selection_of,
    with_labels,
)
from pyboot.blockwise.tracing.rounding import TOLERANCE, finite, rounded
from pyboot.blockwise.tracing.trace import Operation, Record, real_of, require
from pyboot.blockwise.tracing.vocabulary import TWINS, functions, methods
from pyboot.blockwise.twins.summaries import sum_of_products
from pyboot.blockwise.values import ROUNDING, Numbers, Rows
from pyboot.checks import Array

# A result that a nudge of this many roundings moves past the tolerance is left to a plain call.
_NUDGE = 10


def _product(call: Operation, a: Any, b: Any) -> Any:
    """`a @ b`. pandas would match the labels along the sum."""
    require(ndim(a) in (1, 2) and ndim(b) in (1, 2) and np.asarray(call.result).dtype == float)
    if is_pandas(real_of(a)) and is_pandas(real_of(b)):
        if ndim(a) == 1:
            require_same_labels(a, b)
        else:
            require(labels_of(b) is None and real_of(a).columns.equals(real_of(b).index))
    if ndim(a) == ndim(b) == 1:
        return finite(call, sum_of_products(call, a, b), a, b)
    selection = selection_of(a) if ndim(a) == 2 else None
    left, right = by_row(call, a) if selection else dense(call, a), dense(call, b)
    call.reserve(np.size(call.result) + (selection.n if selection else 0))
    if len(left) == 1 and ndim(b) == 1:
        cells = right @ left[0].T
    else:
        rows = left[:, None] if ndim(a) == 1 else left
        cells = rows @ (right[..., None] if ndim(b) == 1 else right)
        cells = cells.reshape(len(cells), *left.shape[1:-1], *right.shape[2:])
    found = rounded(for_each_replicate(call, cells), a, b)
    labels = labels_of(a) if ndim(a) == 2 else None
    return with_labels(Rows(selection, found) if selection else found, labels)


def _outer(call: Operation, a: Any, b: Any) -> Numbers:
    require(ndim(a) == ndim(b) == 1)
    call.reserve(np.size(call.result))
    return Numbers(dense(call, a)[:, :, None] * dense(call, b)[:, None], error_of(a, b))


def _trace(call: Operation, a: Any) -> Numbers:
    require(ndim(a) == 2)
    return rounded(np.trace(dense(call, a), axis1=1, axis2=2), a)


def _norm(call: Operation, x: Any, ord: Any = None, axis: int | None = None) -> Numbers:
    cells = dense(call, x)
    axes = tuple(range(1, cells.ndim)) if axis is None else block_axis(axis)
    return rounded(np.linalg.norm(cells, ord, axes), x)


def _on_stack(call: Operation, *given: Any, **options: Any) -> Any:
    """NumPy's own routine on the stack of matrices. A second run finds ill-conditioned ones."""
    require(ndim(given[0]) == 2 and all(ndim(x) for x in given))
    error = np.maximum(ROUNDING, error_of(given))
    arrays = [dense_for_each(call, x) for x in given]
    for cells in arrays:
        call.doubt(~np.isfinite(cells))
    if call.function in (np.linalg.inv, np.linalg.solve, np.linalg.cholesky):
        call.doubt(np.linalg.slogdet(call.sanitized(arrays[0]))[0] == 0)
    arrays = [call.sanitized(x if x.ndim == 3 else x[..., None]) for x in arrays]
    found = call.function(*arrays, **options)
    nudged = call.function(*(_nudged(x, error) for x in arrays), **options)
    if not isinstance(found, tuple):
        return _stable(call, found, nudged, error)
    parts = zip(call.result._fields, found, nudged, strict=True)
    return Record({name: _stable(call, cells, other, error) for name, cells, other in parts})


def _stable(call: Operation, cells: Array, nudged: Array, error: Any) -> Numbers:
    """A replicate whose result is complex, or was moved by the nudge, gets a plain call."""
    size = np.maximum(abs(cells), np.median(abs(cells), axis=0))
    call.doubt(~(abs(nudged - cells) <= TOLERANCE * size) | (cells.imag != 0))
    return Numbers(cells.real, error)


def _nudged(x: Array, error: Any) -> Array:
    """Each cell is moved by its own share of a few errors, but a symmetric matrix stays so."""
    shares = np.sin(np.outer(np.arange(x.shape[1]) + 1, np.arange(x.shape[2]) + 1))
    return x * (1 + _NUDGE * np.reshape(error, (-1, 1, 1)) * shares)


TWINS["operator.matmul"] = _product
functions("numpy", "dot", _product)
methods("ndarray Series DataFrame", "dot", _product)
functions("numpy", "outer", _outer)
functions("numpy", "trace", _trace)
methods("ndarray", "trace", _trace)
functions("numpy.linalg", "norm", _norm)
functions(
    "numpy.linalg", "inv pinv solve det slogdet cholesky eig eigvals eigh eigvalsh svd", _on_stack
)
