"""After set_seed, the draws and the state that they leave are R's."""

import numpy as np
import pytest
from recorded import agree, answers

from pyboot.random import (
    mvrnorm,
    rbinom,
    resolve,
    rexp,
    rnorm,
    rpois,
    runif,
    sample,
    set_seed,
)
from pyboot.random.r_stream import RStream

R = answers("random")


def weighted(n, size, replace, levels, power):
    return sample(n, size, replace, [1, *np.floor(runif(n - 1) * levels) ** power])


def normal_rows(n, Sigma, empirical):
    return mvrnorm(n, np.arange(len(Sigma)) + 1, Sigma, empirical=empirical).T


DRAWS = {
    "indices": lambda n, size: sample(n, size, replace=True),
    "distinct": sample,
    "shuffles": sample,
    "permutations": lambda n, count: resolve(None).permutations(n, count),
    "weighted": weighted,
    "runif": runif,
    "rnorm": rnorm,
    "rexp": rexp,
    "rbinom": rbinom,
    "rbinom_runs": lambda n, size, prob, each: rbinom(n, np.repeat(size, each), prob),
    "rpois": rpois,
    "rpois_runs": lambda n, mean, each: rpois(n, np.repeat(mean, each)),
    "geometrics": lambda prob, size: resolve(None).geometrics(prob, size),
    "gammas": lambda n, shape: resolve(None).gammas(np.resize(shape, n)),
    "mvrnorm": normal_rows,
}


def cases(*topics):
    return [
        pytest.param(topic, case, id=f"{topic}-{case['kind']}-{case['args']!s:.50}")
        for topic in topics
        for case in R[topic]
    ]


@pytest.mark.parametrize(("topic", "case"), cases(*DRAWS))
def test_draws_and_state_are_rs(topic, case):
    set_seed(case["seed"], case["kind"])
    drawn = DRAWS[topic](*case["args"]).ravel()
    whole = (drawn == drawn.round()).all()
    terms = drawn % 9973 if whole else abs(drawn)
    total = (terms * (np.arange(1, len(drawn) + 1) % 101 + 1)).sum()
    *digest, following = case["digest"]
    assert runif(1)[0] * 2**32 == following
    agree([len(drawn), np.fmod(drawn[:2], 1e12), total], digest, rtol=0 if whole else 1e-11)


@pytest.mark.parametrize(("topic", "case"), cases("distinct", "shuffles"))
def test_skipping_leaves_rs_state(topic, case):
    stream = RStream(case["seed"], case["kind"])
    stream.skip_distinct(int(case["args"][0]), int(case["args"][-1]))
    assert stream.uniforms(1)[0] * 2**32 == case["digest"][-1]


@pytest.mark.parametrize("row", R["seeds"])
def test_any_seed_of_rs(row):
    set_seed(row[0])
    assert (runif(1250)[[0, 623, 624, 1249]] * 2**32).tolist() == row[1:]
