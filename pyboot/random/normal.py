"""R's normal draws, by inversion."""

from functools import cache
from statistics import NormalDist

import numpy as np

from pyboot.checks import Array
from pyboot.random.twister import CHUNK, Twister, chunks

_CELLS = 2**27
_quantile = NormalDist().inv_cdf


@cache
def _quantiles() -> np.ufunc:
    from scipy.special import ndtri

    quantiles: np.ufunc = ndtri
    return quantiles


def one(twister: Twister) -> float:
    return _quantile((int(_CELLS * twister.uniform()) + twister.uniform()) / _CELLS)


def many(twister: Twister, size: int) -> Array:
    if size > CHUNK:
        return np.concatenate([many(twister, part.stop - part.start) for part in chunks(size)])
    values: Array = _quantiles()(twister.fine_uniforms(size, _CELLS))
    return values
