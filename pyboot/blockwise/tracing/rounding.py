"""A twin rounds otherwise than a plain call. This finds the replicates in which that matters."""

from typing import Any

import numpy as np

from pyboot.blockwise.tracing.operands import as_array, dense_for_each, error_of, for_each_replicate
from pyboot.blockwise.tracing.trace import Mismatch, Operation, Traced, require
from pyboot.blockwise.values import ROUNDING, Numbers
from pyboot.checks import Array

# A twin must give the guide's real result to this share of its largest cell.
TOLERANCE = 1e-8
# Values this many times their error apart are surely in the same order in a plain call.
MARGIN = 100
# A difference that is this small a share of its terms has too few digits for two ways to agree.
CANCELLED = 1e-7
# The largest whole number up to which floats hold them all.
LARGEST_WHOLE = 2.0**53
# About how many cells to look at for their typical size.
_LOOKED_AT = 101


def is_exact(*operands: Any) -> bool:
    """Whether their values are a plain call's to the last bit."""
    return not np.any(error_of(operands))


def rounded(cells: Array, *operands: Any) -> Numbers:
    """Cells that were computed from these operands, in another order than a plain call's."""
    return Numbers(cells, np.maximum(ROUNDING, error_of(operands)))


def finite(call: Operation, found: Numbers, *operands: Any) -> Numbers:
    """A summary of these operands. A replicate in which it is not finite gets a plain call."""
    call.doubt(~np.isfinite(found.cells))
    return Numbers(found.cells, np.maximum(found.error, error_of(operands)))


def is_close(ours: Array, real: Array, among: Array | None = None) -> bool:
    """A value that happens to be near 0 is judged by the size of those that it is `among`."""
    if ours.shape != real.shape:
        return False
    if (ours == real).all():
        return True
    size = abs(real[np.isfinite(real)].astype(float)).max(initial=0)
    if np.allclose(ours, real, rtol=0, atol=TOLERANCE * size, equal_nan=True):
        return True
    size = 0.0 if among is None else typical_size(among)
    return np.allclose(ours, real, rtol=0, atol=TOLERANCE * size, equal_nan=True)


def typical_size(cells: Any) -> float:
    """A middling size of the cells that are not 0. The rounding of a small sum goes by that."""
    cells = np.asarray(cells)
    step = cells.size // _LOOKED_AT | 1  # odd, so that it does not keep to one column of a pair
    sizes = np.sort(abs(cells.flat[::step].astype(float)))
    sizes = sizes[(sizes > 0) & (sizes < np.inf)]
    return float(sizes[len(sizes) // 2]) if len(sizes) else 0.0


def checked(call: Operation, real: Any, numbers: Numbers) -> Numbers:
    """A twin's numbers in the real result's shape and type, once the guide's agree with it."""
    expected = as_array(real, gaps=True)
    cells = for_each_replicate(call, numbers.cells).reshape(call.size, *expected.shape)
    if cells.dtype != expected.dtype:
        cells = _converted(call, cells, expected.dtype)
    if not is_close(cells[0], expected, among=cells):
        raise Mismatch
    return Numbers(cells, numbers.error)


def _converted(call: Operation, cells: Array, dtype: np.dtype[Any]) -> Array:
    """The cells as the guide's type, unless that loses a fraction, as for `max(0, x)`."""
    if cells.dtype.kind == "f":
        call.doubt(~(abs(cells) < LARGEST_WHOLE))
    converted = call.sanitized(cells).astype(dtype)
    return converted if np.array_equal(converted, call.sanitized(cells)) else cells


def agreed_value(call: Operation, x: Traced, as_truth: bool = False) -> Any:
    """The guide's real value. The replicates that have another leave the pass."""
    require(np.size(x.real) == 1)
    cells, error = dense_for_each(call, x).reshape(call.size), error_of(x)
    if cells.dtype.kind == "f":
        is_unsure = not as_truth or abs(cells) <= error * typical_size(cells)
        call.doubt(np.isnan(cells) | ((error > 0) & is_unsure))
    call.agree(cells != 0 if as_truth else cells)
    return x.real


def has_chance_ties(call: Operation, ties: Array) -> Array:
    """The replicates that have more `ties` than some other has.

    Rounded values that are equal in all replicates were computed alike, and are equal in a plain
    call too. Those that are equal in only some are so by chance, and rounding may part them.
    """
    counts = for_each_replicate(call, ties).reshape(call.size, -1).sum(axis=1)
    return counts > counts[call.trace.alive].min()


def doubt_near_ties(call: Operation, x: Array, error: Any) -> None:
    """Values that differ by rounding alone may be in another order, or equal, in a plain call."""
    if np.any(error):
        ordered = np.sort(for_each_replicate(call, np.atleast_2d(x)), axis=1)
        gaps, sizes = np.diff(ordered, axis=1), np.maximum(abs(ordered[:, 1:]), typical_size(x))
        call.doubt((gaps > 0) & (gaps <= np.reshape(error, (-1, 1)) * sizes))
        call.doubt(has_chance_ties(call, gaps == 0) & (error > 0))


def after_cancelling(call: Operation, terms: list[Array], sums: Array, error: Any) -> Any:
    """The error of sums, which is a larger share of them than of their terms if those cancel."""
    if not np.any(error):
        return error
    growth = min(map(typical_size, terms)) / (typical_size(sums) or np.inf)
    call.doubt((growth > 1 / CANCELLED) & (error > 0))
    return error * max(growth, 1)
