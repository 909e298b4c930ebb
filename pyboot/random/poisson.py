"""R's Poisson draws: algorithm PD of Ahrens and Dieter (1982), with the paper's step names."""

import math

import numpy as np

from pyboot.checks import Array
from pyboot.random import exponential, inversion, normal
from pyboot.random.twister import Twister

_SMALL_MEAN = 10
_DENSITY_AT_ZERO = 1 / math.sqrt(2 * math.pi)


def many(twister: Twister, mean: Array) -> Array:
    return inversion.in_order(twister, one, _invert, mean < _SMALL_MEAN, mean)


def _invert(twister: Twister, mean: Array) -> Array:
    uniforms = inversion.uniforms_where(twister, mean > 0)
    return inversion.search_all(uniforms, np.exp(-mean), mean, 0.0)


def one(twister: Twister, mean: float) -> int:
    if mean < _SMALL_MEAN:
        return inversion.search(twister.uniform(), math.exp(-mean), mean, 0.0) if mean else 0
    count = math.floor(mean + math.sqrt(mean) * normal.one(twister))
    if count >= 0 and _keeps_normal(twister, mean, count):
        return count
    return _from_laplace(twister, mean)


def _keeps_normal(twister: Twister, mean: float, count: int) -> bool:
    """Steps I, S and Q."""
    if count >= math.floor(mean - 1.1484):
        return True
    u = twister.uniform()
    if 6 * mean * mean * u >= (mean - count) ** 3:
        return True
    px, py, fx, fy = _densities(mean, count)
    return fy * (1 - u) <= py * math.exp(px - fx)


def _from_laplace(twister: Twister, mean: float) -> int:
    """Steps E and H."""
    while True:
        e, u = exponential.one(twister), 2 * twister.uniform() - 1
        t = 1.8 + math.copysign(e, u)
        if t > -0.6744:
            count = math.floor(mean + math.sqrt(mean) * t)
            px, py, fx, fy = _densities(mean, count)
            if 0.1069 / mean * abs(u) <= py * math.exp(px + e) - fy * math.exp(fx + e):
                return count


def _densities(mean: float, count: int) -> tuple[float, float, float, float]:
    """Procedure F: the Poisson probability is py exp(px), and the discrete normal's fy exp(fx)."""
    b1 = 1 / (24 * mean)
    b2 = 0.3 * b1 * b1
    c3 = b1 * b2 / 7
    c2, c1, c0 = b2 - 15 * c3, b1 - 6 * b2 + 45 * c3, 1 - b1 + 3 * b2 - 15 * c3
    square = (count - mean + 0.5) ** 2 / mean
    fy = _DENSITY_AT_ZERO / math.sqrt(mean) * (((c3 * square + c2) * square + c1) * square + c0)
    return *_poisson_factors(mean, count), -square / 2, fy


def _poisson_factors(mean: float, count: int) -> tuple[float, float]:
    if count < 10:
        return -mean, mean**count / math.factorial(count)
    delta, gap = 1 / (12 * count), mean - count
    px = count * math.log1p(gap / count) - gap - (delta - 4.8 * delta**3)
    return px, _DENSITY_AT_ZERO / math.sqrt(count)
