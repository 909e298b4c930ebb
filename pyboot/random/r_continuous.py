"""R's normal, exponential, gamma and t draws. Numbers without a name are those of the papers."""

import copy
import math
from bisect import bisect_left
from collections.abc import Callable
from functools import cache, lru_cache
from itertools import accumulate

import numpy as np

from pyboot.checks import Array
from pyboot.random.twister import CHUNK, Twister, chunks

# One uniform picks among this many cells of probability, and the next a place in the cell.
_NORMAL_CELLS = 2**27

_LN2 = math.log(2)
# Added up one by one, as in R, for each number of leading zeros that 32 bits can have.
_MULTIPLES = list(accumulate([_LN2] * 33, initial=0.0))
_SERIES = [*accumulate(_LN2**k / math.factorial(k) for k in range(1, 16)), 1.0]
# A power of two counts as the top of the binade below it.
_JUST_UNDER = 1 - 2.0**-40
# Up to this many are quicker one by one.
_FEW_EXPONENTIALS = 100
# A stride is 2**3 draws, which balances the walk in Python against the passes in NumPy.
_DOUBLINGS = 3

# GD's q0, as a series in 1 / shape.
_Q = (0.04166669, 0.02083148, 0.00801191, 0.00144121, -0.00007388, 0.00024511, 0.0002424)


# Normal: by inversion.


def normal(twister: Twister) -> float:
    cell = int(_NORMAL_CELLS * twister.uniform())
    return float(_ndtri()((cell + twister.uniform()) / _NORMAL_CELLS))


def normals(twister: Twister, size: int) -> Array:
    if size > CHUNK:
        return np.concatenate([normals(twister, part.stop - part.start) for part in chunks(size)])
    values: Array = _ndtri()(twister.fine_uniforms(size, _NORMAL_CELLS))
    return values


def normals_from(first: Array, second: Array) -> Array:
    """The normal that each pair of uniforms makes."""
    values: Array = _ndtri()((np.floor(first * _NORMAL_CELLS) + second) / _NORMAL_CELLS)
    return values


@cache
def _ndtri() -> np.ufunc:
    from scipy import special

    ndtri: np.ufunc = special.ndtri
    return ndtri


# Exponential: algorithm SA of Ahrens and Dieter (1972). A uniform's leading zero bits count whole
# multiples of ln 2. Its other bits are the remainder if they are at most ln 2; otherwise they say
# of how many more uniforms to take the least.


def exponential(twister: Twister) -> float:
    return _exponential_from(twister.uniform(), [], twister)


def _exponential_from(first: float, ahead: list[float], twister: Twister) -> float:
    """One draw, whose first uniform and perhaps some more have been read already."""
    zeros = -math.frexp(first * _JUST_UNDER)[1]
    rest = math.ldexp(first, zeros + 1) - 1
    if rest > _LN2:
        for _ in range(bisect_left(_SERIES, rest) + 1 - len(ahead)):
            ahead.append(twister.uniform())
        rest = min(ahead) * _LN2
    return _MULTIPLES[zeros] + rest


def exponentials(twister: Twister, size: int) -> Array:
    found, done = np.empty(size), 0
    while size - done > _FEW_EXPONENTIALS:
        # A draw takes at least one uniform, so this never reads too far.
        values = _exponentials_from(twister.uniforms(min(size - done, CHUNK)), twister)
        found[done : done + len(values)] = values
        done += len(values)
    found[done:] = [exponential(twister) for _ in range(size - done)]
    return found


def _exponentials_from(uniforms: Array, twister: Twister) -> Array:
    """The draws that start among these uniforms. The last may need to read on."""
    extra, exponentials_at = _candidates(uniforms)
    starts = _starts(extra + 1)
    last = starts[-1]
    final = _exponential_from(uniforms[last], uniforms[last + 1 :].tolist(), twister)
    return np.append(exponentials_at(starts[:-1]), final)


def _candidates(uniforms: Array) -> tuple[Array, Callable[[Array], Array]]:
    """How many more uniforms a draw from each place takes, and a function for the draws at some."""
    zeros = -np.frexp(uniforms * _JUST_UNDER)[1]
    rest = np.ldexp(uniforms, zeros + 1) - 1
    long = np.flatnonzero(rest > _LN2)
    extra = np.zeros(len(uniforms), np.intp)
    extra[long] = np.searchsorted(_SERIES, rest[long]) + 1

    def exponentials_at(starts: Array) -> Array:
        long = starts.compress(extra[starts] > 0)
        rest[long] = _least(uniforms, long + 1, extra[long]) * _LN2
        values: Array = np.take(_MULTIPLES, zeros[starts]) + rest[starts]
        return values

    return extra, exponentials_at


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


# Gamma: Ahrens and Dieter's algorithms GS (1974) and GD (1982).


def gamma(twister: Twister, shape: float) -> float:
    if shape == 0:
        return 0.0
    return (
        _gamma_of_small_shape(twister, shape)
        if shape < 1
        else _gamma_of_large_shape(twister, shape)
    )


def _gamma_of_small_shape(twister: Twister, shape: float) -> float:
    """GS: a power law below 1, and an exponential tail above."""
    b = 1 + shape / math.e
    while True:
        p = b * twister.uniform()
        # NumPy's functions, so that a draw has the same last bit alone and in an array.
        x = float(np.exp(np.log(p) / shape) if p < 1 else -np.log((b - p) / shape))
        if exponential(twister) >= (x if p < 1 else (1 - shape) * math.log(x)):
            return x


def gammas_of_small_shape(twister: Twister, shape: float, most: int) -> Array:
    """GS on arrays: the draws from up to `most` attempts, each a uniform and an exponential."""
    places, b = 2 * most, 1 + shape / math.e
    uniforms = copy.copy(twister).uniforms(places + 1 + len(_SERIES))
    extra, exponentials_at = _candidates(uniforms)
    lengths = 2 + extra[1 : places + 1]
    starts = _starts(lengths)
    twister.words(starts[-1] + lengths[starts[-1]])
    p = b * uniforms[starts]
    with np.errstate(all="ignore"):
        x = np.where(p < 1, np.exp(np.log(p) / shape), -np.log((b - p) / shape))
        return x[exponentials_at(starts + 1) >= np.where(p < 1, x, (1 - shape) * np.log(x))]


def _gamma_of_large_shape(twister: Twister, shape: float) -> float:
    """GD: the draw is (s + t / 2)^2, for a t that is nearly normal."""
    s, t = math.sqrt(shape - 0.5), normal(twister)
    if t < 0 and not _keeps_normal(twister.uniform(), shape, s, t):
        t = _from_laplace(twister, shape, s)
    root = s + t / 2
    return root * root


def _keeps_normal(u: float, shape: float, s: float, t: float) -> bool:
    """Steps 3 to 7."""
    if (4 * math.sqrt(2) - 12 * s) * u <= t**3:
        return True
    return s + t / 2 > 0 and math.log(1 - u) <= _log_quotient(shape, s, t)


def _from_laplace(twister: Twister, shape: float, s: float) -> float:
    """Steps 8 to 11."""
    centre, spread, height = _hat(shape, s)
    while True:
        e, u = exponential(twister), 2 * twister.uniform() - 1
        t = centre + math.copysign(spread * e, u)
        if t >= -0.71874483771719:
            q = _log_quotient(shape, s, t)
            if q > 0 and height * abs(u) <= math.expm1(q) * math.exp(e - t * t / 2):
                return t


def _hat(shape: float, s: float) -> tuple[float, float, float]:
    """Step 4: the paper's b, sigma and c."""
    if shape <= 3.686:
        return 0.463 + s + 0.178 * (shape - 0.5), 1.235, 0.195 / s - 0.079 + 0.16 * s
    if shape <= 13.022:
        return 1.654 + 0.0076 * (shape - 0.5), 1.68 / s + 0.275, 0.062 / s + 0.024
    return 1.77, 0.75, 0.1515 / s


def _log_quotient(shape: float, s: float, t: float) -> float:
    """Step 6: the log of the density of t over the normal density."""
    return _q0(shape) - s * t + t * t / 4 + 2 * s * s * math.log1p(t / (2 * s))


@lru_cache(maxsize=256)
def _q0(shape: float) -> float:
    return sum(term * shape**-power for power, term in enumerate(_Q, 1))


def student(twister: Twister, df: float) -> float:
    """A normal over the root of a mean square, which may underflow to 0 for a tiny `df`."""
    z = normal(twister)
    root = 1.0 if math.isinf(df) else math.sqrt(2 * gamma(twister, df / 2) / df)
    return z / root if root else z * math.inf
