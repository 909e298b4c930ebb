"""Multivariate normal draws, as MASS makes them."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyboot.checks import Array, flag, must_fit, show, whole
from pyboot.random.draws import FINITE, NON_NEGATIVE, numeric, parameter
from pyboot.random.seeding import current
from pyboot.spelling import python_spelling

# Correlations that differ by less than this are the same, but for rounding or typing.
_ASYMMETRY = 1e-6
# R's draws are kept if their variances and correlations are this close to those asked for.
_R_IS_RIGHT = 1e-5
# A variance this far below 0, relative to the largest, is a 0 that was rounded.
_ROUNDED_ZERO = 16 * np.finfo(float).eps


@python_spelling
def mvrnorm(
    n: int = 1,
    mu: ArrayLike | None = None,
    Sigma: ArrayLike | None = None,
    tol: float = 1e-6,
    empirical: bool = False,
    *,
    rng: Any = None,
) -> Array:
    """Draw from the multivariate normal distribution.

    Parameters
    ----------
    n : int
        The number of draws.
    mu : array_like
        The p means. Required.
    Sigma : array_like
        The p by p covariance matrix. Required.
    tol : float
        How far below 0 an eigenvalue of the correlations may be, relative to the largest.
    empirical : bool
        Make `mu` and `Sigma` the sample's own mean and covariance. It needs n > p.
    rng : int or numpy.random.Generator, optional
        Use NumPy's draws from this seed, whatever `set_seed` said.

    Returns
    -------
    numpy.ndarray
        An n by p matrix, or a vector of p values if n is 1.

    Examples
    --------
    >>> from pyboot.random import set_seed
    >>> set_seed(1)
    >>> mvrnorm(2, [0, 10], [[2, 1], [1, 2]]).round(4)
    array([[-0.1764,  8.6419],
           [-0.9031, 11.353 ]])
    >>> set_seed(None)
    """
    size, means = whole("n", n, 0), _means(mu)
    p = len(means)
    covariance = _covariance(Sigma, p)
    root = _square_root(covariance, parameter("tol", tol, 1, NON_NEGATIVE))
    if flag("empirical", empirical) and size <= p:
        raise ValueError(f"n must be above the {p} variables when empirical=True, not {size}.")
    must_fit(f"n={size:,} draws", 8 * size * p, "Draw them in parts.")
    source = current(rng)
    if source.follows_r and _reproduces(rs_root := _rs_root(covariance), root):
        root = rs_root
    normals = source.normals(size * p).reshape(p, size).T
    values: Array = means + (_whitened(normals) if empirical else normals) @ root.T
    return values[0] if size == 1 else values


def _means(mu: Any) -> Array:
    means = np.atleast_1d(numeric("mu", mu, FINITE).squeeze())
    if means.ndim > 1 or not means.size:
        raise ValueError(f"mu must be a vector of means, not {show(mu)}.")
    return means


def _covariance(Sigma: Any, p: int) -> Array:
    matrix = np.atleast_2d(numeric("Sigma", Sigma, FINITE))
    if matrix.shape != (p, p):
        raise ValueError(f"Sigma must be {p} by {p} to match mu, not of shape {matrix.shape}.")
    variances = matrix.diagonal()
    if variances.min() < -_ROUNDED_ZERO * variances.max():
        raise ValueError(
            f"Sigma must be positive semi-definite, but it has the variance {variances.min():.6g}."
        )
    gaps = abs(_correlations(matrix - matrix.T, _scales(variances)))
    if gaps.max() > _ASYMMETRY:
        i, j = divmod(int(gaps.argmax()), p)
        raise ValueError(
            f"Sigma must be symmetric, not {show(matrix[i, j])} at [{i}, {j}] "
            f"and {show(matrix[j, i])} at [{j}, {i}]."
        )
    return matrix


def _scales(variances: Array) -> Array:
    """The standard deviations. A constant has no scale of its own, and takes the largest."""
    return np.sqrt(np.where(variances > 0, variances, max(variances.max(), 0) or 1))


def _correlations(matrix: Array, scales: Array) -> Array:
    return matrix / scales / scales[:, None]


def _square_root(matrix: Array, tol: float) -> Array:
    """From the symmetric root of the correlations, which is the same in any units."""
    variances = np.maximum(matrix.diagonal(), 0)
    values, vectors = np.linalg.eigh(_correlations(matrix, _scales(variances)))
    if values[0] < -tol * abs(values[-1]):
        raise ValueError(
            "Sigma must be positive semi-definite, but its correlations have the eigenvalue "
            f"{values[0]:.6g}. If that comes from rounding, add a little to its diagonal."
        )
    return np.sqrt(variances)[:, None] * (vectors * np.sqrt(np.maximum(values, 0))) @ vectors.T


def _rs_root(matrix: Array) -> Array:
    """Scaled eigenvectors, largest first. R's LAPACK routine gives them R's signs."""
    from scipy.linalg import eigh

    values, vectors = eigh(matrix, lower=True, driver="evr", check_finite=False)
    return (vectors * np.sqrt(np.maximum(values, 0)))[:, ::-1]


def _reproduces(root: Array, accurate: Array) -> bool:
    """Whether two roots give one covariance. In mixed units, R's loses the small variables."""
    wanted = accurate @ accurate.T
    errors = _correlations(root @ root.T - wanted, _scales(wanted.diagonal()))
    return bool(abs(errors).max() <= _R_IS_RIGHT)


def _whitened(normals: Array) -> Array:
    """The principal components, each with sample mean 0 and variance 1."""
    centred = normals - normals.mean(axis=0)
    scores = centred @ np.linalg.svd(centred, full_matrices=False).Vh.T
    white: Array = scores / scores.std(axis=0, ddof=1)
    return white
