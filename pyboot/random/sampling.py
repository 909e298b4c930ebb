"""R's `sample`."""

import numbers
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyboot.checks import Array, flag, plural, show, whole
from pyboot.random.arguments import NON_NEGATIVE, how_many, numeric
from pyboot.random.seeding import current
from pyboot.spelling import python_spelling

_LARGEST_POPULATION = 4_500_000_000_000_000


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
    count = how_many("size", n if size is None else size)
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
