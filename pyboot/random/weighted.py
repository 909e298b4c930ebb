"""R's sampling with unequal probabilities."""

import numpy as np

from pyboot.checks import Array
from pyboot.random.twister import Twister


def draw(twister: Twister, prob: Array, size: int, replace: bool) -> Array:
    if replace and np.count_nonzero(len(prob) * prob > 0.1) > 200:
        return _by_alias(prob, twister.uniforms(size))
    order = _falling_order(prob)[: np.count_nonzero(prob)]
    place = _with_replacement if replace else _without_replacement
    return order[place(prob[order], twister.uniforms(size))]


def _with_replacement(prob: Array, uniforms: Array) -> Array:
    return prob[:-1].cumsum().searchsorted(uniforms)


def _without_replacement(prob: Array, uniforms: Array) -> Array:
    left, mass = list(range(len(prob))), 1.0
    sums, found = np.empty_like(prob), []
    for uniform in uniforms.tolist():
        last = len(left) - 1
        place = int(prob[:last].cumsum(out=sums[:last]).searchsorted(mass * uniform))
        found.append(left.pop(place))
        mass -= prob[place]
        prob[place:last] = prob[place + 1 : last + 1]
    return np.array(found, np.intp)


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


def _by_alias(prob: Array, uniforms: Array) -> Array:
    """Walker (1977): a uniform picks a cell, then the cell's own position or its alias."""
    shares, aliases = _alias_table(prob)
    points = uniforms * len(prob)
    cells = points.astype(np.intp)
    return np.where(points < shares[cells] + cells, cells, aliases[cells])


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
