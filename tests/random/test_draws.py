"""What the public draws accept, return and refuse."""

import re

import numpy as np
import pandas as pd
import pytest

from pyboot.random import mvrnorm, rbinom, resolve, rexp, rnorm, rpois, runif, sample, set_seed

SIGMA = [[9, -4.5], [-4.5, 4]]


@pytest.mark.parametrize(
    "values",
    [
        [10, 20, 30],
        ("a", "bb", "c"),
        range(30, 0, -7),
        np.array([0.5, 1.5]),
        pd.Series([10, 20, 30], index=[2, 0, 1]),
        pd.Series(["a", "b", "c"], dtype="category"),
        pd.Index(["x", "y"]),
        [1, "a", None],
        [(1, 2), (3, 4)],
        [7],
        [],
    ],
)
def test_a_sample_has_the_values_at_the_drawn_positions(values):
    drawn = sample(values, rng=1)
    assert type(drawn) is np.ndarray
    assert drawn.tolist() == [list(values)[i] for i in sample(len(values), rng=1)]


@pytest.mark.parametrize("seed", [1, None])
def test_positions_are_safe_to_do_arithmetic_on(seed):
    set_seed(seed)
    assert sample(200, 5, replace=True).dtype == sample(200, 5).dtype == np.intp
    assert sample(0, replace=True).tolist() == sample(0).tolist() == []
    assert sample(range(10**12), 2).max() < 10**12


def test_the_callers_arrays_never_change():
    set_seed(1)
    values = np.array([0.1, 0.2, 0.3, 0.4] * 20)
    values.flags.writeable = False
    sample(values, 50, prob=values)
    rbinom(80, 3, values), rpois(80, values), rnorm(80, values, values), rexp(80, values)


def test_weights_may_have_any_scale():
    drawn = [sample(2, 50, True, [scale, scale], rng=1).tolist() for scale in (1, 1e308, 1e-320)]
    assert drawn[0] == drawn[1] == drawn[2]


def test_n_is_a_count_or_a_vector_as_in_r():
    assert [len(runif(n)) for n in (1e2, np.int8(3), [4], [9, 9], [], 0)] == [100, 3, 4, 2, 0, 0]


def test_parameters_recycle_by_position():
    means = pd.Series([1, 2, 3], index=[2, 1, 0])
    assert rnorm(5, means, 0).tolist() == [1, 2, 3, 1, 2]
    assert rnorm(2, means, 0).tolist() == [1, 2]


def test_degenerate_draws_use_nothing():
    set_seed(1)
    mark = resolve(None).mark()
    drawn = rnorm(1, 5, 0), runif(1, 2, 2), rexp(1, np.inf), rpois(1, 0), rbinom(2, [3, 0], 1)
    assert np.concatenate(drawn).tolist() == [5, 2, 0, 0, 3, 0]
    assert resolve(None).mark() == mark


@pytest.mark.parametrize(
    ("draw", "arguments", "mean", "variance"),
    [
        (runif, (2, 8), 5, 3),
        (rnorm, (-1, 3), -1, 9),
        (rexp, (4,), 1 / 4, 1 / 16),
        (rbinom, (20, 0.25), 5, 3.75),
        (rpois, (12,), 12, 12),
    ],
)
def test_numpys_draws_take_rs_parameters(draw, arguments, mean, variance):
    values = draw(40_000, *arguments, rng=1)
    assert values.mean() == pytest.approx(mean, abs=4 * np.sqrt(variance / 40_000))
    assert values.var() == pytest.approx(variance, rel=0.05)


def test_mvrnorm_has_the_given_moments():
    values = mvrnorm(40_000, [1, 2], SIGMA, rng=1)
    np.testing.assert_allclose(values.mean(axis=0), [1, 2], atol=0.06)
    np.testing.assert_allclose(np.cov(values.T), SIGMA, rtol=0.04)
    exact = mvrnorm(3, [1, 2], SIGMA, empirical=True, rng=1)
    np.testing.assert_allclose(exact.mean(axis=0), [1, 2])
    np.testing.assert_allclose(np.cov(exact.T), SIGMA)


def test_mvrnorm_shapes_and_singular_covariance():
    assert mvrnorm(mu=[1, 2], Sigma=SIGMA).shape == (2,)
    assert mvrnorm(0, [1, 2], SIGMA).shape == (0, 2)
    assert mvrnorm(3, 0, 4).shape == (3, 1)
    first, second = mvrnorm(5, [0, 0], [[1, 1], [1, 1]], rng=1).T
    np.testing.assert_allclose(first, second, atol=1e-7)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: set_seed(1.5), ValueError, "seed ... 1.5"),
        (lambda: set_seed(2**31), ValueError, "seed ... 2147483648"),
        (lambda: set_seed("1"), TypeError, "seed ... '1'"),
        (lambda: set_seed(1, "round"), ValueError, "sample_kind ... mean 'rounding'"),
        (lambda: runif(1, rng=-1), ValueError, "rng ... -1"),
        (lambda: runif(1, rng=True), TypeError, "rng ... True"),
        (lambda: runif(1, rng="a"), TypeError, "rng ... 'a'"),
        (lambda: runif(-1), ValueError, "n ... -1"),
        (lambda: runif(2.5), ValueError, "n ... 2.5"),
        (lambda: runif(None), TypeError, "n ... None"),
        (lambda: runif((2, 3)), TypeError, "n ... (2, 3)"),
        (lambda: runif(10**12), ValueError, "n=1,000,000,000,000 ... GiB"),
        (lambda: runif(2, 3), ValueError, "max ... max=1.0 with min=3.0"),
        (lambda: runif(2, [0, 3], 2), ValueError, "max ... max=2.0 with min=3.0"),
        (lambda: rnorm(2, np.nan), ValueError, "mean ... nan"),
        (lambda: rnorm(2, "1"), TypeError, "mean ... '1'"),
        (lambda: rnorm(2, pd.Series(["1", "2"])), TypeError, "mean ... Series"),
        (lambda: rnorm(2, []), ValueError, "mean ... []"),
        (lambda: rnorm(2, np.eye(2)), ValueError, "mean ... shape (2, 2)"),
        (lambda: rnorm(2, 0, [1, -2]), ValueError, "sd ... -2.0 at position 1"),
        (lambda: rexp(2, 0), ValueError, "rate ... 0.0"),
        (lambda: rbinom(2, 1.5, 0.5), ValueError, "size ... 1.5"),
        (lambda: rbinom(2, 1, 1.1), ValueError, "prob ... 1.1"),
        (lambda: rpois(2, -1), ValueError, "lambda_ ... -1.0"),
        (lambda: rpois(2, np.inf), ValueError, "lambda_ ... inf"),
        (lambda: sample(-1), ValueError, "x ... -1"),
        (lambda: sample(10**16, 1), ValueError, "x ... 10000000000000000"),
        (lambda: sample("abc"), TypeError, "x ... 'abc'"),
        (lambda: sample({1, 2}), TypeError, "x ... {1, 2}"),
        (lambda: sample(pd.DataFrame({"a": [1]})), ValueError, "x ... sample(len(x))"),
        (lambda: sample(3, 4), ValueError, "size ... 3 values in x unless replace=True, not 4"),
        (lambda: sample([], 1, True), ValueError, "size ... 0 values in x, not 1"),
        (lambda: sample(3, 2, "no"), TypeError, "replace ... 'no'"),
        (lambda: sample(3, prob=[1, 1]), ValueError, "prob ... [1, 1]"),
        (lambda: sample(2, prob=[1, -1]), ValueError, "prob ... -1.0"),
        (lambda: sample(2, prob=[0, 0]), ValueError, "prob ... [0, 0]"),
        (lambda: sample(2, prob=[0, 1]), ValueError, "size ... 1 weight above 0"),
        (lambda: mvrnorm(2), TypeError, "mu ... None"),
        (lambda: mvrnorm(2, SIGMA, SIGMA), ValueError, "mu ... [[9, -4.5]"),
        (lambda: mvrnorm(2, [0], SIGMA), ValueError, "Sigma ... (2, 2)"),
        (lambda: mvrnorm(2, [0, 0], [[1, 0], [0.5, 1]]), ValueError, "Sigma ... 0.5 at [1, 0]"),
        (lambda: mvrnorm(2, [0, 0], [[1, 2], [2, 1]]), ValueError, "Sigma ... eigenvalue -1"),
        (lambda: mvrnorm(2, [0, 0], SIGMA, empirical=True), ValueError, "n ... not 2"),
    ],
)
def test_bad_input_is_named(call, error, words):
    name, value = map(re.escape, words.split(" ... "))
    with pytest.raises(error, match=f"^{name} .*{value}"):
        call()
