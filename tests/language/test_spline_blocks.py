"""Splines that learn by blocks, against SciPy's for one replicate at a time."""

from functools import partial

import numpy as np
import pytest

from pyboot.data import cells
from pyboot.engine import Weights
from pyboot.language.bases import bs, ns

N, SIZE = 60, 12
RNG = np.random.default_rng(2)
COLUMNS = {
    "normal": RNG.normal(3, 1.5, N),
    "skewed": RNG.lognormal(0, 3, N),
    "tied": 1.0 * RNG.poisson(3, N),
    "mostly 0": RNG.exponential(3, N) * (RNG.random(N) < 0.65),
    "missing": np.where(RNG.random(N) < 0.1, np.nan, RNG.normal(3, 1.5, N)),
}
COUNTS = RNG.multinomial(N, np.full(N, 1 / N), SIZE)
SPLINES = [
    *(partial(ns, df=df) for df in (1, 2, 3, 4, 6)),
    *(partial(ns, df=df, intercept=True) for df in (2, 3, 4, 5)),
    *(partial(bs, df=6, degree=degree) for degree in (1, 2, 3, 5)),
    partial(ns, df=3, boundary_knots=np.array([1.0, 5])),
    partial(ns, knots=np.array([2.0, 2, 4])),
    partial(bs, df=5, lower_bound=0.5, intercept=True),
]


@pytest.mark.parametrize("column", COLUMNS)
@pytest.mark.parametrize("learn", SPLINES)
def test_each_replicate_has_the_columns_that_it_would_learn_alone(learn, column):
    x = COLUMNS[column]
    spline = learn(x)
    block, is_valid = spline.by_blocks(spline.sample_of(x), Weights(COUNTS))
    found = cells(block(x)).reshape(SIZE, N, -1)
    for i, counts in enumerate(COUNTS):
        try:
            alone = learn(x.repeat(counts))
        except ValueError:
            assert not is_valid[i]
            continue
        most_tied = np.unique(alone.interior, return_counts=True)[1].max(initial=0)
        assert is_valid[i] == (most_tied <= alone.degree)
        if is_valid[i]:
            np.testing.assert_allclose(found[i], cells(alone(x)).reshape(N, -1), 1e-9, 1e-11)
