"""Sampling without replacement, given the picks.

Pick k is a place among the n - k items left. The item there is dealt, and the last one left
moves into the gap. The three methods here give the same result, and suit different shapes.
"""

import numpy as np

from pyboot.checks import Array

MANY_ROWS = 64
_SHORT = 800


def deal(n: int, picks: Array) -> Array:
    """The items of `range(n)` that each row of picks deals."""
    if len(picks) >= MANY_ROWS:
        return _deal_in_step(n, picks)
    method = _deal_one_by_one if n <= _SHORT else _deal_by_tracing
    dealt = np.empty(picks.shape, np.intp)
    for row in range(len(picks)):
        dealt[row] = method(n, picks[row].astype(np.intp, copy=False))
    return dealt


def _deal_one_by_one(n: int, picks: Array) -> list[int]:
    left, dealt = list(range(n)), []
    for place in picks.tolist():
        dealt.append(left[place])
        left[place] = left[-1]
        left.pop()
    return dealt


def _deal_in_step(n: int, picks: Array) -> Array:
    """Make each pick for all the rows at once."""
    count = len(picks)
    left: Array = np.arange(n, dtype=np.min_scalar_type(n)).repeat(count)
    places = picks.T.astype(np.intp, order="C")
    places *= count
    places += np.arange(count)
    dealt = np.empty(places.shape, left.dtype)
    for step, last, out in zip(places, left.reshape(n, count)[::-1], dealt, strict=False):
        out[:] = left[step]
        left[step] = last
    return dealt.T


def _deal_by_tracing(n: int, picks: Array) -> Array:
    """A pick deals the place's own item, or else the one that its previous pick moved there."""
    size = len(picks)
    shift = size.bit_length()
    keys = np.sort(picks << shift | np.arange(size))
    places, steps = keys >> shift, keys & ((1 << shift) - 1)
    repeats = np.flatnonzero(places[1:] == places[:-1])
    dealt = picks.copy()
    dealt[steps[repeats + 1]] = _moved_items(n, picks)[steps[repeats]]
    return dealt


def _moved_items(n: int, picks: Array) -> Array:
    """The item that each step k moves out of place n - 1 - k."""
    size = len(picks)
    # Each step's item came from the latest step that filled its place, or else was there all along.
    fillers: Array = np.flatnonzero(picks >= n - size).astype(np.int32 if size < 2**31 else np.intp)
    origin = np.full(size, -1, fillers.dtype)
    np.maximum.at(origin, n - 1 - picks[fillers], fillers)
    unsettled = np.flatnonzero(origin >= 0)
    origin = np.where(origin < 0, np.arange(size, dtype=origin.dtype), origin)
    # Follow each item back to the step that first moved it, doubling the stride on each pass.
    while len(unsettled):
        known = origin.take(unsettled)
        origin[unsettled] = earlier = origin.take(known)
        unsettled = unsettled.compress(earlier != known)
    return n - 1 - origin.astype(np.intp)
