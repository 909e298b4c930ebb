"""Splines in a formula learn by blocks, with the plain loop's values."""

import pytest

from tests.by_blocks import function, how_it_ran, mixed_data

DATA = mixed_data(n=120)


@pytest.mark.parametrize(
    "line",
    [
        'lm("y ~ ns(k, 3) + bs(gap, df = 5, degree = 2)", d).coef',
        'lm("y ~ ns(pmin(k, 4), 3)", d).coef',
        'lm("y ~ ns(log(w), 2):g", d, weights="k").se',
        'lm("y ~ ns(x, 4, Boundary.knots = c(-1, 1))", d).predict(DATA[:5])',
        'lm("y ~ ns(r, 3)", d.assign(r=d.x - d.w.mean() * d.w)).coef',
        'glm("t ~ ns(x, 3) + w", d, "binomial").coef',
    ],
)
def test_splines_learn_without_a_loop(line, monkeypatch):
    monkeypatch.setattr("pyboot.blockwise.twins.formulas._one_by_one", None)
    assert how_it_ran(DATA, function(line, DATA=DATA), R=24) == "by blocks"
