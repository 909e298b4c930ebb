"""R's sampling with unequal probabilities."""

import sys

import numpy as np

from pyboot.checks import Array
from pyboot.random.indices import SampleKind
from pyboot.random.twister import Twister


def draw(twister: Twister, kind: SampleKind, prob: Array, size: int, replace: bool) -> Array:
    if replace and np.count_nonzero(len(prob) * prob > 0.1) > 200:
        return _by_alias(prob, *kind.points(twister, len(prob), size))
    order = _falling_order(prob)[: np.count_nonzero(prob)]
    place = _with_replacement if replace else _without_replacement
    return order[place(prob[order], twister.uniforms(size))]


def _with_replacement(prob: Array, uniforms: Array) -> Array:
    return prob[:-1].cumsum().searchsorted(uniforms)


def _without_replacement(prob: Array, uniforms: Array) -> Array:
    tree, mass, found = _SumTree(prob), 1.0, []
    doubt = 8 * len(prob) * sys.float_info.epsilon
    for uniform in uniforms.tolist():
        place, into = tree.locate(mass * uniform)
        if place == len(prob) or not doubt < into < prob[place] - doubt:
            # This near an edge, the order of addition decides, so add as R does.
            left = np.flatnonzero(prob)
            place = int(left[_with_replacement(prob[left], mass * uniform)])
        taken, prob[place] = float(prob[place]), 0
        tree.subtract(place, taken)
        mass -= taken
        found.append(place)
    return np.array(found, np.intp)


class _SumTree:
    """Cumulative sums that are searched and changed in logarithmic time (Fenwick 1994)."""

    def __init__(self, weights: Array) -> None:
        totals, ends = np.append(0, weights.cumsum()), np.arange(len(weights) + 1)
        self._sums = (totals - totals[ends & (ends - 1)]).tolist()
        self._strides = [1 << bit for bit in reversed(range(len(weights).bit_length()))]

    def locate(self, point: float) -> tuple[int, float]:
        """The weight that covers `point`, and how far into it that is."""
        sums, place = self._sums, 0
        for stride in self._strides:
            if place + stride < len(sums) and sums[place + stride] < point:
                place += stride
                point -= sums[place]
        return place, point

    def subtract(self, place: int, amount: float) -> None:
        end = place + 1
        while end < len(self._sums):
            self._sums[end] -= amount
            end += end & -end


def _falling_order(prob: Array) -> Array:
    order = np.argsort(-prob)
    ranked = prob[order]
    tied = (ranked[1:] == ranked[:-1]) & (ranked[1:] > 0)
    return np.array(_heapsort(prob.tolist()), np.intp) if tied.any() else order


def _heapsort(keys: list[float]) -> list[int]:
    """Positions by falling key, with ties where a heapsort (Williams 1964) leaves them."""
    heap = list(range(len(keys)))
    for root in reversed(range(len(heap) // 2)):
        _sift(heap, keys, root, len(heap))
    for end in reversed(range(1, len(heap))):
        heap[0], heap[end] = heap[end], heap[0]
        _sift(heap, keys, 0, end)
    return heap


def _sift(heap: list[int], keys: list[float], hole: int, end: int) -> None:
    item = heap[hole]
    while (child := 2 * hole + 1) < end:
        if child + 1 < end and keys[heap[child + 1]] < keys[heap[child]]:
            child += 1
        if keys[item] <= keys[heap[child]]:
            break
        heap[hole], hole = heap[child], child
    heap[hole] = item


def _by_alias(prob: Array, cells: Array, heights: Array) -> Array:
    """Walker (1977): the height in a cell picks the cell's own position or its alias."""
    shares, aliases = _alias_table(prob)
    return np.where(heights < shares[cells], cells, aliases[cells])


def _alias_table(prob: Array) -> tuple[Array, Array]:
    """Top up each short cell from the last tall one, which may then be short itself."""
    scaled = prob * len(prob)
    short, tall = np.flatnonzero(scaled < 1).tolist(), np.flatnonzero(scaled >= 1).tolist()
    shares, aliases = scaled.tolist(), list(range(len(prob)))
    for cell in short:
        if not tall:
            break
        donor = aliases[cell] = tall[-1]
        shares[donor] += shares[cell] - 1
        if shares[donor] < 1:
            short.append(tall.pop())
    return np.array(shares), np.array(aliases, np.intp)
