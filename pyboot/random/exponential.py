"""R's exponential draws: algorithm SA of Ahrens and Dieter (1972).

A uniform's leading zero bits count whole multiples of ln 2. Its other bits are the remainder
if they are at most ln 2; otherwise they say of how many more uniforms to take the least.
"""

import math
from bisect import bisect_left
from itertools import accumulate

import numpy as np

from pyboot.checks import Array
from pyboot.random.twister import CHUNK, Twister

_LN2 = math.log(2)
_MULTIPLES = list(accumulate([_LN2] * 33, initial=0.0))
_SERIES = [*accumulate(_LN2**k / math.factorial(k) for k in range(1, 16)), 1.0]
# A power of two counts as the top of the binade below it.
_JUST_UNDER = 1 - 2.0**-40
_FEW = 100
_DOUBLINGS = 3


def one(twister: Twister) -> float:
    return _starting_with(twister.uniform(), [], twister)


def _starting_with(first: float, ahead: list[float], twister: Twister) -> float:
    """One draw, whose first uniform and perhaps some more have been read already."""
    zeros = -math.frexp(first * _JUST_UNDER)[1]
    rest = math.ldexp(first, zeros + 1) - 1
    if rest > _LN2:
        for _ in range(bisect_left(_SERIES, rest) + 1 - len(ahead)):
            ahead.append(twister.uniform())
        rest = min(ahead) * _LN2
    return _MULTIPLES[zeros] + rest


def many(twister: Twister, size: int) -> Array:
    found, done = np.empty(size), 0
    while size - done > _FEW:
        # A draw takes at least one uniform, so this never reads too far.
        values = _from_uniforms(twister.uniforms(min(size - done, CHUNK)), twister)
        found[done : done + len(values)] = values
        done += len(values)
    found[done:] = [one(twister) for _ in range(size - done)]
    return found


def _from_uniforms(uniforms: Array, twister: Twister) -> Array:
    """The draws that start among these uniforms. The last may need to read on."""
    zeros = -np.frexp(uniforms * _JUST_UNDER)[1]
    rest = np.ldexp(uniforms, zeros + 1) - 1
    long = np.flatnonzero(rest > _LN2)
    extra = np.zeros(len(uniforms), np.intp)
    extra[long] = np.searchsorted(_SERIES, rest[long]) + 1
    starts = _starts(extra + 1)
    whole, last = starts[:-1], starts[-1]
    long = whole.compress(extra[whole] > 0)
    rest[long] = _least(uniforms, long + 1, extra[long]) * _LN2
    final = _starting_with(uniforms[last], uniforms[last + 1 :].tolist(), twister)
    return np.append(np.take(_MULTIPLES, zeros[whole]) + rest[whole], final)


def _least(values: Array, starts: Array, lengths: Array) -> Array:
    """The minimum of each run of at least two values."""
    least: Array = np.minimum(values[starts], values[starts + 1])
    runs, offset = np.flatnonzero(lengths > 2), 2
    while len(runs):
        least[runs] = np.minimum(least[runs], values[starts[runs] + offset])
        offset += 1
        runs = runs[lengths[runs] > offset]
    return least


def _starts(lengths: Array) -> Array:
    """Where draws start, from 0 on, if one that starts at i takes `lengths[i]` uniforms."""
    end = len(lengths)
    step = np.append(np.minimum(np.arange(end) + lengths, end), end)
    # Only the walk in long strides is sequential; the steps between are filled in together.
    stride = step
    for _ in range(_DOUBLINGS):
        stride = stride[stride]
    marks, place, following = [], 0, stride.data
    while place < end:
        marks.append(place)
        place = following[place]
    columns = [np.array(marks)]
    for _ in range(2**_DOUBLINGS - 1):
        columns.append(step[columns[-1]])
    starts = np.column_stack(columns).ravel()
    return starts[: starts.searchsorted(end)]
