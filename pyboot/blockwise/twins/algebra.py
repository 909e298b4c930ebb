"""Twins of small linear algebra."""

from typing import Any

import numpy as np

from pyboot.blockwise.tracing.operands import (
    TOLERANCE,
    aligned,
    by_row,
    dense,
    error_of,
    is_pandas,
    labels_of,
    ndim,
    require_same_labels,
    selection_of,
    spread,
    with_labels,
)
from pyboot.blockwise.tracing.trace import Operation, Record, real_of, require
from pyboot.blockwise.tracing.vocabulary import TWINS, functions, methods
from pyboot.blockwise.twins.cells import traced
from pyboot.blockwise.twins.summaries import along, total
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
        lined = aligned(call, a, b)
        terms = lined.value(spread(call, np.multiply(*lined.arrays, dtype=float)))
        return along(call, traced(call, terms, np.zeros(len(real_of(a)))), total)
    selection = selection_of(a) if ndim(a) == 2 else None
    left, right = by_row(call, a) if selection else dense(call, a), dense(call, b)
    call.reserve(np.size(call.result) + (selection.n if selection else 0))
    if len(left) == 1 and ndim(b) == 1:
        cells = right @ left[0].T
    else:
        cells = (left[:, None] if ndim(a) == 1 else left) @ (
            right[..., None] if ndim(b) == 1 else right
        )
        cells = cells.reshape(len(cells), *left.shape[1:-1], *right.shape[2:])
    found = Numbers(spread(call, cells), np.maximum(ROUNDING, error_of(a, b)))
    return with_labels(
        Rows(selection, found) if selection else found, labels_of(a) if ndim(a) == 2 else None
    )


def _outer(call: Operation, a: Any, b: Any) -> Numbers:
    require(ndim(a) == ndim(b) == 1)
    call.reserve(np.size(call.result))
    return Numbers(dense(call, a)[:, :, None] * dense(call, b)[:, None], error_of(a, b))


def _trace(call: Operation, a: Any) -> Numbers:
    require(ndim(a) == 2)
    return Numbers(np.trace(dense(call, a), axis1=1, axis2=2), np.maximum(ROUNDING, error_of(a)))


def _norm(call: Operation, x: Any, ord: Any = None, axis: int | None = None) -> Numbers:
    cells = dense(call, x)
    axes = tuple(range(1, cells.ndim)) if axis is None else axis + (axis >= 0)
    return Numbers(np.linalg.norm(cells, ord, axes), np.maximum(ROUNDING, error_of(x)))


def _stacked(call: Operation, *given: Any, **options: Any) -> Any:
    """NumPy's own routine on the stack of matrices. A nudged run finds the unsteady ones."""
    require(ndim(given[0]) == 2 and all(ndim(x) for x in given))
    error = np.maximum(ROUNDING, error_of(given))
    arrays = [spread(call, dense(call, x)) for x in given]
    for cells in arrays:
        call.doubt(~np.isfinite(cells))
    if call.function in (np.linalg.inv, np.linalg.solve, np.linalg.cholesky):
        call.doubt(np.linalg.slogdet(call.sound(arrays[0]))[0] == 0)
    arrays = [call.sound(x if x.ndim == 3 else x[..., None]) for x in arrays]
    found, nudged = (call.function(*each, **options) for each in (arrays, _nudged(arrays, error)))
    parts = []
    for cells, other in zip(
        *(x if isinstance(x, tuple) else (x,) for x in (found, nudged)), strict=True
    ):
        typical = np.median(abs(cells), axis=0)
        call.doubt(
            ~(abs(other - cells) <= TOLERANCE * np.maximum(abs(cells), typical)) | (cells.imag != 0)
        )
        parts.append(Numbers(cells.real, error))
    fields = getattr(found, "_fields", None)
    return Record(dict(zip(fields, parts, strict=True))) if fields else parts[0]


def _nudged(arrays: list[Array], error: Any) -> list[Array]:
    """Each cell is moved in its own way, but a symmetric matrix stays so."""
    size = _NUDGE * np.reshape(error, (-1, 1, 1))
    ways = (
        np.sin(np.outer(np.arange(1, x.shape[1] + 1), np.arange(1, x.shape[2] + 1))) for x in arrays
    )
    return [x * (1 + size * way) for x, way in zip(arrays, ways, strict=True)]


TWINS["operator.matmul"] = _product
functions("numpy", "dot", _product)
methods("ndarray Series DataFrame", "dot", _product)
functions("numpy", "outer", _outer)
functions("numpy", "trace", _trace)
methods("ndarray", "trace", _trace)
functions("numpy.linalg", "norm", _norm)
functions(
    "numpy.linalg", "inv pinv solve det slogdet cholesky eig eigvals eigh eigvalsh svd", _stacked
)
