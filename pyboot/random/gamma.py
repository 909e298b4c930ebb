"""R's gamma draws: Ahrens and Dieter's algorithms GS (1974) and GD (1982)."""

import math

from pyboot.random import exponential, normal
from pyboot.random.twister import Twister

# GD's q0, as a series in 1 / shape.
_Q = (0.04166669, 0.02083148, 0.00801191, 0.00144121, -0.00007388, 0.00024511, 0.0002424)


def one(twister: Twister, shape: float) -> float:
    if shape == 0:
        return 0.0
    return _small_shape(twister, shape) if shape < 1 else _large_shape(twister, shape)


def _small_shape(twister: Twister, shape: float) -> float:
    """GS: a power law below 1, and an exponential tail above."""
    b = 1 + shape / math.e
    while True:
        p = b * twister.uniform()
        x = math.exp(math.log(p) / shape) if p < 1 else -math.log((b - p) / shape)
        if exponential.one(twister) >= (x if p < 1 else (1 - shape) * math.log(x)):
            return x


def _large_shape(twister: Twister, shape: float) -> float:
    """GD: the draw is (s + t / 2)^2, for a t that is nearly normal."""
    s, t = math.sqrt(shape - 0.5), normal.one(twister)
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
        e, u = exponential.one(twister), 2 * twister.uniform() - 1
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
    q0 = sum(term * shape**-power for power, term in enumerate(_Q, 1))
    return q0 - s * t + t * t / 4 + 2 * s * s * math.log1p(t / (2 * s))
