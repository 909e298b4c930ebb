"""Counts of small mean, each found by placing one uniform among the cumulative probabilities.

For both the binomial and the Poisson law, P(k) = P(k - 1) (a / k - b).
"""

from collections.abc import Callable, Sequence
from itertools import repeat

import numpy as np

from pyboot.checks import Array
from pyboot.random.twister import Twister, chunks

_LONG_RUN = 48


def search(uniform: float, at_zero: float, a: float, b: float) -> int:
    count, mass = 0, at_zero
    while uniform >= mass:
        uniform -= mass
        count += 1
        mass *= a / count - b
    return count


def search_all(uniforms: Array, at_zero: Array, a: Array, b: Array | float) -> Array:
    """`search` for every element. It overwrites `uniforms` and `at_zero`."""
    counts, mass, step = np.zeros(len(uniforms), np.uint8), at_zero, 0
    beyond = uniforms >= mass
    while beyond.any():
        counts += beyond
        uniforms -= mass
        step += 1
        mass *= a / step - b
        beyond &= uniforms >= mass
    return counts


def in_order(
    twister: Twister,
    one: Callable[..., int],
    invert: Callable[..., Array],
    small: Array,
    *parameters: Array,
) -> Array:
    """A draw per element: long runs of `small` ones by `invert`, and the others by `one`."""
    if len(small) < _LONG_RUN:
        return _one_by_one(twister, one, parameters)
    counts, done = np.empty(len(small), np.int64), 0
    for start, stop in [*_long_runs(small), (len(small), len(small))]:
        counts[done:start] = _one_by_one(twister, one, [each[done:start] for each in parameters])
        for part in chunks(stop - start):
            run = (values[start:stop][part] for values in parameters)
            counts[start:stop][part] = invert(twister, *run)
        done = stop
    return counts


def _one_by_one(twister: Twister, one: Callable[..., int], parameters: Sequence[Array]) -> Array:
    return np.fromiter(map(one, repeat(twister), *[each.tolist() for each in parameters]), np.int64)


def _long_runs(mask: Array) -> list[list[int]]:
    runs = np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)
    long: list[list[int]] = runs[runs[:, 1] - runs[:, 0] >= _LONG_RUN].tolist()
    return long


def uniforms_where(twister: Twister, live: Array) -> Array:
    """A uniform for each live element. The others draw nothing, and get a 0 that counts 0."""
    if live.all():
        return twister.uniforms(len(live))
    uniforms = np.zeros(len(live))
    uniforms[live] = twister.uniforms(int(np.count_nonzero(live)))
    return uniforms
