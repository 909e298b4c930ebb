"""A block of fits, against a plain fit of each replicate."""

import numpy as np
import pandas as pd
import pytest

from pyboot import glm
from pyboot.blockwise import Drawn, Fits, Selection
from pyboot.models import family_of

SIZE, N = 6, 70
RESPONSES = {
    "gaussian": lambda rng, shape: rng.normal(50, 3, shape),
    "quasibinomial": lambda rng, shape: 1.0 * (rng.random(shape) < 0.4),
    "poisson": lambda rng, shape: 1.0 * rng.poisson(3, shape),
    "Gamma(log)": lambda rng, shape: rng.gamma(4, 1e-4, shape),
}


def drawn(rng, n=N, size=SIZE):
    return Selection(Drawn(rng.integers(0, n, (size, n)), n))


@pytest.mark.parametrize("family", RESPONSES)
@pytest.mark.parametrize("varying", ["", "y", "w", "x", "o", "y w keep", "x y w o keep"])
def test_each_replicate_is_its_plain_fit(family, varying):
    rng = np.random.default_rng(3)
    shape = {name: (SIZE, N) if name in varying.split() else (N,) for name in ["keep", *"xywo"]}
    columns = {
        "x": rng.normal(2000, 5, shape["x"]),
        "y": RESPONSES[family](rng, shape["y"]),
        "w": 1e-6 * rng.integers(0, 5, shape["w"]),
        "o": rng.normal(0, 0.1, shape["o"]),
    }
    selection = drawn(rng).where(rng.random(shape["keep"]) < 0.9)
    x = np.stack([np.ones(shape["x"]), columns["x"]], axis=-1)
    fits = Fits(
        selection, x, columns["y"], family_of(family), columns["w"], columns["o"], intercept=True
    )
    assert not fits.doubtful.any()
    for i in range(SIZE):
        rows = np.repeat(np.arange(N), selection.counts[i])
        data = pd.DataFrame({k: np.broadcast_to(v, (SIZE, N))[i, rows] for k, v in columns.items()})
        plain = glm("y ~ x", data, family, weights="w", offset="o")
        for name in ("coef", "se", "deviance", "null_deviance", "dispersion", "df_residual"):
            assert np.allclose(getattr(fits, name)[i], getattr(plain, name), 1e-8, 0), name
        assert np.allclose(fits.mu[i, rows], plain.fitted, 1e-8, 0)
        new = plain.predict({"x": [1990.0], "o": [0.0]}, se_fit=True).iloc[0]
        row = np.array([[1, 1990.0]])
        assert np.allclose([fits.linear(row)[i, 0], fits.linear_se(row)[i, 0]], new, 1e-8, 0)


@pytest.mark.parametrize("x_varies", [False, True])
def test_a_lost_column_and_separation_are_doubted(x_varies):
    rng = np.random.default_rng(0)
    selection, rare = drawn(rng, size=60), np.arange(N) < 4
    selection.resamples.drawn[0] = np.arange(N)
    x, y = np.column_stack([np.ones(N), rare]), np.arange(N) % 2
    fits = Fits(selection, np.tile(x, (60, 1, 1)) if x_varies else x, y, family_of("binomial"))
    lacks = [(selection.counts @ (rare & (y == outcome))) == 0 for outcome in (0, 1)]
    assert fits.doubtful[lacks[0] | lacks[1]].all()
    assert 0.3 < np.mean(~fits.doubtful) < 0.9


def test_a_fixed_design_is_solved_once_for_all_blocks():
    rng, cache = np.random.default_rng(0), {}
    x, y = rng.normal(size=(N, 2)), rng.normal(size=N)
    for response in (y, y.copy(), -y):
        Fits(drawn(rng), x.copy(), response, family_of(None), cache=cache)
    assert [len(solvers) for solvers in cache.values()] == [2]
