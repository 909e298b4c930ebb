"""Draws from the common distributions, with R's arguments."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyboot.checks import Array, show
from pyboot.random.arguments import FINITE, NON_NEGATIVE, Domain, draw_count, parameter
from pyboot.random.seeding import current
from pyboot.spelling import python_spelling

_RATE = Domain("above 0", low=math.ulp(0), high=math.inf)
_PROBABILITY = Domain("between 0 and 1", low=0, high=1)
_TRIALS = Domain("a whole number from 0 to 2**53", low=0, high=2**53, integral=True)
_MEAN_COUNT = Domain("between 0 and 2**53", low=0, high=2**53)


def _scaled(draw: Callable[[int], Array], size: int, location: Any, scale: Any) -> Array:
    """`location + scale * draw`. Where the scale is 0, R draws nothing."""
    if isinstance(scale, float):
        values = draw(size) if scale else np.zeros(size)
    else:
        values, live = np.zeros(size), scale != 0
        values[live] = draw(int(np.count_nonzero(live)))
    if not isinstance(scale, float) or scale != 1:
        values *= scale
    if not isinstance(location, float) or location != 0:
        values += location
    return values


@python_spelling
def runif(n: ArrayLike, min: ArrayLike = 0, max: ArrayLike = 1, *, rng: Any = None) -> Array:
    """Draw from the uniform distribution.

    Parameters
    ----------
    n : int or array_like
        The number of draws, or a vector of that length.
    min, max : float or array_like
        The ends of the range. Vectors are recycled, as in R.
    rng : int or numpy.random.Generator, optional
        Use NumPy's draws from this seed, whatever `set_seed` said.

    Returns
    -------
    numpy.ndarray
        `n` floats.

    Examples
    --------
    >>> from pyboot.random import set_seed
    >>> set_seed(1)
    >>> runif(3, 10, 20)
    array([12.65508663, 13.721239  , 15.72853363])
    >>> set_seed(None)
    """
    size = draw_count(n)
    low, high = parameter("min", min, size, FINITE), parameter("max", max, size, FINITE)
    width = high - low
    if (width if isinstance(width, float) else width.min(initial=0)) < 0:
        low, high = (np.resize(end, np.size(width))[np.argmin(width)] for end in (low, high))
        raise ValueError(f"max must be at least min, not max={show(high)} with min={show(low)}.")
    return _scaled(current(rng).uniforms, size, low, width)


@python_spelling
def rnorm(n: ArrayLike, mean: ArrayLike = 0, sd: ArrayLike = 1, *, rng: Any = None) -> Array:
    """Draw from the normal distribution.

    Parameters
    ----------
    n : int or array_like
        The number of draws, or a vector of that length.
    mean, sd : float or array_like
        The mean and the standard deviation. Vectors are recycled, as in R.
    rng : int or numpy.random.Generator, optional
        Use NumPy's draws from this seed, whatever `set_seed` said.

    Returns
    -------
    numpy.ndarray
        `n` floats.

    Examples
    --------
    >>> from pyboot.random import set_seed
    >>> set_seed(1)
    >>> rnorm(3)
    array([-0.62645381,  0.18364332, -0.83562861])
    >>> set_seed(None)
    """
    size = draw_count(n)
    location, scale = parameter("mean", mean, size, FINITE), parameter("sd", sd, size, NON_NEGATIVE)
    return _scaled(current(rng).normals, size, location, scale)


@python_spelling
def rexp(n: ArrayLike, rate: ArrayLike = 1, *, rng: Any = None) -> Array:
    """Draw from the exponential distribution.

    Parameters
    ----------
    n : int or array_like
        The number of draws, or a vector of that length.
    rate : float or array_like
        One over the mean. A vector is recycled, as in R.
    rng : int or numpy.random.Generator, optional
        Use NumPy's draws from this seed, whatever `set_seed` said.

    Returns
    -------
    numpy.ndarray
        `n` floats.

    Examples
    --------
    >>> from pyboot.random import set_seed
    >>> set_seed(1)
    >>> rexp(3)
    array([0.75518183, 1.18164278, 0.14570673])
    >>> set_seed(None)
    """
    size = draw_count(n)
    scale = 1 / parameter("rate", rate, size, _RATE)
    return _scaled(current(rng).exponentials, size, 0.0, scale)


@python_spelling
def rbinom(n: ArrayLike, size: ArrayLike, prob: ArrayLike, *, rng: Any = None) -> Array:
    """Draw from the binomial distribution.

    Parameters
    ----------
    n : int or array_like
        The number of draws, or a vector of that length.
    size, prob : float or array_like
        The number of trials and each one's chance of success. Vectors are recycled, as in R.
    rng : int or numpy.random.Generator, optional
        Use NumPy's draws from this seed, whatever `set_seed` said.

    Returns
    -------
    numpy.ndarray
        `n` integers.

    Examples
    --------
    >>> from pyboot.random import set_seed
    >>> set_seed(1)
    >>> rbinom(5, 10, 0.3)
    array([2, 2, 3, 5, 2])
    >>> set_seed(None)
    """
    count = draw_count(n)
    trials = np.full(count, parameter("size", size, count, _TRIALS), np.int64)
    chances = np.full(count, parameter("prob", prob, count, _PROBABILITY))
    return current(rng).binomials(trials, chances)


@python_spelling
def rpois(n: ArrayLike, lambda_: ArrayLike, *, rng: Any = None) -> Array:
    """Draw from the Poisson distribution.

    Parameters
    ----------
    n : int or array_like
        The number of draws, or a vector of that length.
    lambda_ : float or array_like
        The mean, R's `lambda`. A vector is recycled, as in R.
    rng : int or numpy.random.Generator, optional
        Use NumPy's draws from this seed, whatever `set_seed` said.

    Returns
    -------
    numpy.ndarray
        `n` integers.

    Examples
    --------
    >>> from pyboot.random import set_seed
    >>> set_seed(1)
    >>> rpois(5, 3)
    array([2, 2, 3, 5, 2])
    >>> set_seed(None)
    """
    size = draw_count(n)
    means = np.full(size, parameter("lambda_", lambda_, size, _MEAN_COUNT))
    return current(rng).poissons(means)
