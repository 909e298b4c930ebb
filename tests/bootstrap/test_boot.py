"""What holds for a formula under any scheme, and the limit on size."""

import numpy as np
import pandas as pd
import pytest
from recorded import agree

from pyboot import (
    boot,
    boot_array,
    glm,
    set_seed,
)

SIMS = ["ordinary", "balanced", "antithetic", "bayesian"]


def regression(seed):
    r = np.random.default_rng(seed)
    n = r.integers(120, 200)
    d = pd.DataFrame({"x": r.normal(size=n), "z": r.uniform(1, 2, n), "g": np.arange(n) % 30})
    d = d.assign(f=r.choice(["a", "b", "c"], n), y=r.poisson(np.exp(1 + d.x / 3)), s=d.g % 3)
    return d, str(r.choice(["y ~ x + f", "y ~ x * z", "y ~ f + x:f + log(z)", "y ~ 0 + f + x"]))


def test_r_arrays_past_the_limit_are_refused_at_once():
    set_seed(1)
    with pytest.raises(ValueError, match="Pass rng="):
        boot(np.zeros(100_000), np.mean, 10**6)


@pytest.mark.parametrize("family", [None, "poisson"])
@pytest.mark.parametrize(
    ("seed", "options"),
    list(
        enumerate(
            [
                *({"sim": s, **o} for s in SIMS for o in ({}, {"strata": "s"}, {"cluster": "g"})),
                {"strata": "s", "cluster": "g"},
            ]
        )
    ),
)
def test_a_replicate_is_the_fit_under_its_frequencies(seed, options, family):
    d, formula = regression(seed)
    b = boot(d, formula, 4, family=family, rng=seed, **options)
    weights = boot_array(b)[:, d.g if "cluster" in options else slice(None)]
    agree(b.t, [glm(formula, d, family, weights=w).coef for w in weights], rtol=1e-7)


@pytest.mark.parametrize(
    ("seed", "sim"), list(enumerate([*SIMS, "residual", "wild", "parametric", "permutation"]))
)
def test_replicates_follow_the_responses_units_and_not_the_threads(seed, sim):
    d, formula = regression(seed)
    plain = boot(d, formula, 30, sim=sim, rng=seed, n_jobs=1)
    scaled = boot(d.assign(y=d.y * 2.0**30), formula, 30, sim=sim, rng=seed, n_jobs=2)
    agree(scaled.t / 2**30, plain.t, rtol=1e-8)
