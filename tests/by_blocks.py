"""Holds a function that runs by blocks to the plain loop."""

import math
import warnings
from unittest import mock

import numpy as np
import pandas as pd
from scipy import stats

import pyboot
from pyboot import boot
from pyboot.bootstrap.statistics.function import PlainLoop

NAMES = {"np": np, "pd": pd, "math": math, "stats": stats, "lm": pyboot.lm, "glm": pyboot.glm}


def mixed_data(seed=0, n=80):
    """Numbers x, y, positive w, counts k and `gap`, with missing cells; groups g, t, c and id."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=n)
    return pd.DataFrame(
        {
            "x": x,
            "y": rng.normal(size=n),
            "w": rng.exponential(size=n) + 0.1,
            "k": rng.poisson(3, n),
            "g": rng.choice(list("abc"), n),
            "t": rng.random(n) < 0.5,
            "id": rng.integers(0, 25, n),
            "gap": np.where(rng.random(n) < 0.15, np.nan, x + rng.normal(size=n)),
            "c": pd.Categorical(rng.choice(["u", "v"], n), ["v", "u"]),
        }
    )


def function(source, arguments="d", **names):
    return eval(f"lambda {arguments}: ({source})", NAMES | names)


def plain_loop():
    return mock.patch.object(PlainLoop, "by_blocks", return_value=None)


def how_it_ran(data, statistic, R=24, run=boot, **options):
    """What the printout says, once the replicates and notes prove to be the plain loop's."""
    with warnings.catch_warnings(action="ignore"):
        fast = run(data, statistic, R, rng=1, **options)
        with plain_loop():
            plain = run(data, statistic, R, rng=1, **options)
    assert_same(fast.t, plain.t)
    assert set(plain.notes) <= set(fast.notes)
    computed = fast.run.values.computed
    assert "mismatch" not in computed
    return computed


def assert_same(found, wanted):
    size = np.where(np.isfinite(wanted), abs(wanted), 0).mean(axis=0)
    assert np.isclose(found, wanted, 1e-8, 1e-8 * size, equal_nan=True).all()
