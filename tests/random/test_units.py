"""Draws in any units."""

import numpy as np
import pytest

from pyboot import mvrnorm, rexp, rnorm, runif, sample, set_seed

CORRELATIONS = np.array([[1, 0.5, 0.3], [0.5, 1, 0.4], [0.3, 0.4, 1]])


@pytest.mark.parametrize("rng", [None, 1])
@pytest.mark.parametrize("unit", [1e-30, 3e-7, 1e30])
@pytest.mark.parametrize(
    "draw",
    [
        lambda u, rng: rnorm(9, 5 * u, u, rng=rng) / u,
        lambda u, rng: runif(9, u, 3 * u, rng=rng) / u,
        lambda u, rng: rexp(9, 1 / u, rng=rng) / u,
        lambda u, rng: sample(4, 9, True, np.array([1, 2, 3, 5]) * u, rng=rng),
        # R's eigenvectors can change sign with the units, so its stream is left out here.
        lambda u, rng: mvrnorm(9, [u, 0, -u], CORRELATIONS * u**2, rng=2) / u,
    ],
)
def test_draws_scale_with_their_parameters(draw, unit, rng):
    set_seed(1)
    plain = draw(1, rng)
    set_seed(1)
    np.testing.assert_allclose(draw(unit, rng), plain, atol=1e-10)


@pytest.mark.parametrize("rng", [None, 1])
@pytest.mark.parametrize("widest", [3, 6, 30])
def test_mixed_units_keep_the_covariance(widest, rng):
    set_seed(1)
    for sd in 10 ** np.random.default_rng(widest).uniform(-widest, widest, (20, 3)):
        x = mvrnorm(9, 5 * sd, CORRELATIONS * np.outer(sd, sd), empirical=True, rng=rng)
        np.testing.assert_allclose(np.cov((x / sd).T), CORRELATIONS, atol=1e-5)


@pytest.mark.parametrize(
    ("small", "message"),
    [([[1, 2], [2, 1]], "definite"), ([[1, 0], [0, -1]], "definite"), ([[1, 0.5], [0, 1]], "symm")],
)
def test_a_large_variable_hides_no_fault_in_the_small_ones(small, message):
    covariance = np.diag([1e12, 0, 0])
    covariance[1:, 1:] = small
    with pytest.raises(ValueError, match=message):
        mvrnorm(1, [0, 0, 0], covariance)
