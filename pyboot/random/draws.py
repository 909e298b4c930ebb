"""R's `sample`, `runif`, `rnorm` and the other draws of one variable: arguments and recycling."""

import math
import numbers
import sys
from collections.abc import Callable, Sized
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyboot.checks import Array, flag, must_fit, plural, show, whole
from pyboot.random.seeding import current
from pyboot.spelling import python_spelling

_LARGEST = sys.float_info.max
# So few draws need no check of their memory, which keeps small calls quick.
_SURELY_FITS = 2**24
# R's own limit.
_LARGEST_POPULATION = 4_500_000_000_000_000


@dataclass(frozen=True)
class _Domain:
    """The closed range of a parameter, and its name in an error message."""

    words: str
    low: float = -_LARGEST
    high: float = _LARGEST
    integral: bool = False

    def holds(self, values: Any) -> Any:
        inside = (values >= self.low) & (values <= self.high)
        return inside & (np.floor(values) == values) if self.integral else inside


FINITE = _Domain("finite")
NON_NEGATIVE = _Domain("finite and at least 0", low=0)
_POSITIVE = _Domain("above 0", low=math.ulp(0), high=math.inf)
_PROBABILITY = _Domain("between 0 and 1", low=0, high=1)
_TRIALS = _Domain("a whole number from 0 to 2**53", low=0, high=2**53, integral=True)
_MEAN_COUNT = _Domain("between 0 and 2**53", low=0, high=2**53)


@python_spelling
def sample(
    x: ArrayLike,
    size: int | None = None,
    replace: bool = False,
    prob: ArrayLike | None = None,
    *,
    rng: Any = None,
) -> Array:
    """Draw a random sample or a permutation.

    Parameters
    ----------
    x : int or array_like
        The values to draw from: a list, range, array, Series or Index. An integer means the
        positions ``0..x-1``. Unlike in R, a vector of one number is only that number.
    size : int, optional
        The number of draws; by default, as many as there are values.
    replace : bool
        Whether a value may be drawn again.
    prob : array_like, optional
        A weight for each value. The weights need not sum to 1.
    rng : int or numpy.random.Generator, optional
        Use NumPy's draws from this seed, whatever `set_seed` said.

    Returns
    -------
    numpy.ndarray
        The values, in the order drawn.

    Examples
    --------
    >>> from pyboot.random import set_seed
    >>> set_seed(1)
    >>> sample(392, 5)
    array([323, 166, 128, 298, 269])
    >>> sample(["heads", "tails"], 3, replace=True).tolist()
    ['tails', 'heads', 'heads']
    >>> set_seed(None)
    """
    n, values = _population(x)
    count = _how_many("size", n if size is None else size)
    _check_enough(count, n, flag("replace", replace), f"{plural(n, 'value')} in x")
    if prob is not None:
        chances = _chances(prob, n, count, replace)
        positions = current(rng).weighted(chances, count, replace)
    elif replace and count:
        positions = current(rng).indices(n, count).astype(np.intp, copy=False)
    else:
        positions = current(rng).distinct(n, count)
    if isinstance(values, range):
        return np.asarray(values.start + values.step * positions)
    return positions if values is None else values[positions]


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
    size = _draw_count(n)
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
    size = _draw_count(n)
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
    size = _draw_count(n)
    scale = 1 / parameter("rate", rate, size, _POSITIVE)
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
    count = _draw_count(n)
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
    size = _draw_count(n)
    means = np.full(size, parameter("lambda_", lambda_, size, _MEAN_COUNT))
    return current(rng).poissons(means)


@python_spelling
def rgamma(
    n: ArrayLike,
    shape: ArrayLike,
    rate: ArrayLike | None = None,
    scale: ArrayLike | None = None,
    *,
    rng: Any = None,
) -> Array:
    """Draw from the gamma distribution.

    Parameters
    ----------
    n : int or array_like
        The number of draws, or a vector of that length.
    shape : float or array_like
        Vectors are recycled, as in R.
    rate, scale : float or array_like, optional
        One of them, by default 1. The mean is ``shape / rate``, or ``shape * scale``.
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
    >>> rgamma(2, 2.5, rate=2).round(4)
    array([0.6061, 2.1614])
    >>> set_seed(None)
    """
    size = _draw_count(n)
    if rate is not None and scale is not None:
        raise ValueError("scale is 1 / rate. Pass one of them, not both.")
    if scale is None:
        scales = 1 / parameter("rate", 1 if rate is None else rate, size, _POSITIVE)
    else:
        scales = parameter("scale", scale, size, NON_NEGATIVE)
    # Where the scale is 0, R draws nothing, as for a shape of 0.
    shapes = np.full(size, parameter("shape", shape, size, NON_NEGATIVE) * (scales > 0))
    return np.asarray(scales * current(rng).gammas(shapes))


@python_spelling
def rchisq(n: ArrayLike, df: ArrayLike, ncp: ArrayLike = 0, *, rng: Any = None) -> Array:
    """Draw from the chi-squared distribution.

    Parameters
    ----------
    n : int or array_like
        The number of draws, or a vector of that length.
    df, ncp : float or array_like
        The degrees of freedom and the noncentrality. Vectors are recycled, as in R.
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
    >>> rchisq(2, 4).round(4)
    array([1.6617, 7.1415])
    >>> set_seed(None)
    """
    size = _draw_count(n)
    degrees = np.full(size, parameter("df", df, size, NON_NEGATIVE))
    shifts = np.full(size, parameter("ncp", ncp, size, _MEAN_COUNT))
    if shifts.any():
        return current(rng).noncentral_chisquares(degrees, shifts)
    return 2 * current(rng).gammas(degrees / 2)


@python_spelling
def rt(n: ArrayLike, df: ArrayLike, ncp: ArrayLike | None = None, *, rng: Any = None) -> Array:
    """Draw from Student's t distribution.

    Parameters
    ----------
    n : int or array_like
        The number of draws, or a vector of that length.
    df : float or array_like
        The degrees of freedom, which may be infinite. Vectors are recycled, as in R.
    ncp : float or array_like, optional
        The noncentrality. As in R, giving it changes the order of the draws, even if it is 0.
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
    >>> rt(2, 5, ncp=3).round(4)
    array([3.7665, 3.1043])
    >>> set_seed(None)
    """
    size, source = _draw_count(n), current(rng)
    degrees = np.full(size, parameter("df", df, size, _POSITIVE))
    if ncp is None:
        return source.students(degrees)
    values, finite = parameter("ncp", ncp, size, FINITE) + source.normals(size), degrees < np.inf
    values[finite] /= np.sqrt(2 * source.gammas(degrees[finite] / 2) / degrees[finite])
    return np.asarray(values)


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


def _population(x: Any) -> tuple[int, Array | range | None]:
    """How many values there are, and the values unless they are positions."""
    if isinstance(x, numbers.Real):
        n = whole("x", x, 0)
        if n > _LARGEST_POPULATION:
            raise ValueError(f"x must be at most 4.5e15, as in R, not {show(x)}.")
        return n, None
    values = x if isinstance(x, range) else _vector(x)
    return len(values), values


def _vector(x: Any) -> Array:
    if isinstance(x, list | tuple) and not _all_alike(x):
        return np.fromiter(x, object, len(x))
    values = np.asarray(x)
    if values.ndim == 0:
        raise TypeError(f"x must be a whole number or a vector of values, not {show(x)}.")
    if values.ndim > 1:
        raise ValueError(
            f"x must be a vector, not {show(x)}. For rows, draw positions: sample(len(x))."
        )
    return values


def _all_alike(items: list[Any] | tuple[Any, ...]) -> bool:
    """Whether NumPy would keep the items as they are, and not turn numbers into text."""
    types = set(map(type, items))
    return any(
        all(issubclass(each, family) for each in types)
        for family in (str, (numbers.Number, np.bool_), np.datetime64)
    )


def _check_enough(size: int, available: int, replace: bool, what: str) -> None:
    if size and not available:
        raise ValueError(f"size must be 0 when there are {what}, not {size}.")
    if size > available and not replace:
        raise ValueError(f"size must be at most the {what} unless replace=True, not {size}.")


def _chances(prob: Any, n: int, size: int, replace: bool) -> Array:
    weights = numeric("prob", prob, NON_NEGATIVE)
    if weights.shape != (n,):
        raise ValueError(f"prob must have one weight for each of x's {n} values, not {show(prob)}.")
    if not weights.any():
        raise ValueError(f"prob must have a weight above 0, not {show(prob)}.")
    # A power of two prevents overflow and changes no digit. R adds from left to right.
    weights = np.ldexp(weights, -np.frexp(weights.max())[1])
    chances: Array = weights / weights.cumsum()[-1]
    positive = int(np.count_nonzero(chances))
    _check_enough(size, positive, replace, f"{plural(positive, 'weight')} above 0 in prob")
    return chances


def _how_many(name: str, value: Any) -> int:
    if type(value) is int and 0 <= value <= _SURELY_FITS:
        return value
    size = whole(name, value, 0)
    must_fit(f"{name}={size:,} draws", 8 * size, "Draw them in parts.")
    return size


def _draw_count(n: Any) -> int:
    """R's `n`: a number of draws, or a vector as long as the draws should be."""
    if isinstance(n, tuple):
        # NumPy's users would mean a shape, and R's rule would silently give its length.
        raise TypeError(f"n must be a number of draws, not {show(n)}. Reshape the draws after.")
    if type(n) is not int and np.ndim(n) == 1 and isinstance(n, Sized):
        return _how_many("n", np.asarray(n).item()) if len(n) == 1 else len(n)
    return _how_many("n", n)


def numeric(name: str, value: Any, domain: _Domain) -> Array:
    """`value` as an array of floats, all in the domain."""
    values = _floats(value)
    if values is None:
        raise TypeError(f"{name} must be numeric, not {show(value)}.")
    inside = domain.holds(values)
    if not inside.all():
        place = int(np.argmin(inside))
        where = f" at position {place}" if values.ndim == 1 else ""
        raise ValueError(f"{name} must be {domain.words}, not {show(values.flat[place])}{where}.")
    return values


def _floats(value: Any) -> Array | None:
    try:
        values = np.asarray(value)
        kind = values.dtype.kind
        has_text = kind == "O" and any(isinstance(each, str) for each in values.flat)
        if value is None or kind not in "biufO" or has_text:
            return None
        return values.astype(float, copy=False)
    except (TypeError, ValueError, OverflowError):
        return None


def parameter(name: str, value: Any, size: int, domain: _Domain) -> Any:
    """One float for all the draws, or an array recycled to one value for each."""
    if isinstance(value, int | float) and domain.holds(value):
        return float(value)
    values = numeric(name, value, domain)
    if values.size == 1:
        return values.item()
    if values.ndim > 1 or (size and not values.size):
        raise ValueError(f"{name} must be a number or a vector of numbers, not {show(value)}.")
    return values[:size] if len(values) >= size else np.tile(values, -(-size // len(values)))[:size]
