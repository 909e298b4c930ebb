"""rgamma, rchisq and rt, and the walk that makes gamma and Poisson draws in bulk."""

import numpy as np
import pytest
from scipy import stats

from pyboot import rchisq, rgamma, rpois, rt, runif, set_seed
from pyboot.random import r_continuous, r_counts, r_walk
from pyboot.random.twister import Twister
from tests.recorded import agree, answers

R_SAYS = answers("designs")
CALLS = {
    **{f"gamma {a}": lambda n, a=a: rgamma(n, a, rate=2) for a in (0.3, 1, 2.5, 8, 40)},
    "gamma mixed": lambda n: rgamma(n, [0, 0.5, 1.2, 20, 3], scale=[1, 0, 2]),
    "chisq": lambda n: rchisq(n, [1, 4, 0]),
    "chisq ncp": lambda n: rchisq(n, [3, 0], ncp=[2, 0, 30]),
    "t": lambda n: rt(n, [5, 1, np.inf]),
    "t ncp": lambda n: rt(n, 4, ncp=1),
    **{f"poisson {mean:g}": lambda n, mean=mean: rpois(n, mean) for mean in (10, 37.5, 1e6)},
    "poisson mixed": lambda n: rpois(n, [0, 3, 10.2, 55, 9.9, 400, 12]),
}


@pytest.mark.parametrize("n", [5, 20000])
@pytest.mark.parametrize("name", CALLS)
def test_the_draws_and_the_state_left_are_rs(name, n):
    set_seed(2)
    x = CALLS[name](n)
    agree([x[:3], x[-3:], x @ np.arange(1.0, n + 1), runif(1)], R_SAYS[f"{name} {n}"], rtol=1e-11)


@pytest.mark.parametrize(
    ("bulk", "one"), [(r_walk.gammas, r_continuous.gamma), (r_walk.poissons, r_counts.poisson)]
)
@pytest.mark.parametrize("decades", [(-1, 2), (1, 1.3), (0, 15)])
def test_the_walk_equals_the_draws_one_by_one(bulk, one, decades):
    parameters = 10 ** np.random.default_rng(1).uniform(*decades, 6000)
    walked, stepped = Twister.seeded(3), Twister.seeded(3)
    agree(
        bulk(walked, parameters),
        np.array([one(stepped, x) for x in parameters.tolist()]),
        rtol=1e-12,
    )
    assert walked.uniform() == stepped.uniform()


def test_few_draws_are_made_one_by_one(monkeypatch):
    calls, poisson = [], r_counts.poisson
    monkeypatch.setattr(r_counts, "poisson", lambda *args: calls.append(1) or poisson(*args))
    r_walk.poissons(Twister.seeded(1), np.linspace(20, 80, 5000))
    assert 0 < len(calls) < 500


@pytest.mark.parametrize(
    ("draws", "law"),
    [
        (lambda: rgamma(2000, 2, scale=3, rng=1), stats.gamma(2, scale=3)),
        (lambda: rchisq(2000, 3, ncp=4, rng=1), stats.ncx2(3, 4)),
        (lambda: rt(2000, 3, rng=1), stats.t(3)),
        (lambda: rt(2000, np.inf, rng=1), stats.norm()),
        (lambda: rt(2000, 3, ncp=2, rng=1), stats.nct(3, 2)),
    ],
)
def test_numpys_draws_have_the_same_laws(draws, law):
    assert stats.kstest(draws(), law.cdf).pvalue > 0.01


def test_rate_and_scale_exclude_each_other():
    with pytest.raises(ValueError, match="not both"):
        rgamma(1, 1, rate=2, scale=2)
