"""Holds a function that runs by blocks to the plain loop."""

import math
import warnings
from typing import NamedTuple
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


class Outcome(NamedTuple):
    """All that a user sees of a run. One that raised has an `error` and no values."""

    warned: set
    error: str = ""
    t: np.ndarray = np.empty((0, 0))
    notes: tuple = ()
    computed: str = ""


def outcome(run, *args, **options):
    """`run` returns a result, or a result and the values to compare in place of its replicates."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            found = run(*args, rng=1, **options)
        except Exception as error:
            seen = {"error": f"{type(error).__name__}: {error}"}
        else:
            b, t = found if type(found) is tuple else (found, found.t)
            seen = {"t": t, "notes": b.notes, "computed": b.run.values.computed}
    others = (each for each in caught if each.category is not pyboot.PybootWarning)
    return Outcome({str(each.message) for each in others}, **seen)


def held_to_plain_loop(data, statistic, R=24, run=boot, **options):
    """How it ran, or what it raised, once all that a user sees proves to be the plain loop's."""
    fast = outcome(run, data, statistic, R, **options)
    with plain_loop():
        plain = outcome(run, data, statistic, R, **options)
    assert fast.error == plain.error, (fast.error, plain.error)
    assert "mismatch" not in fast.computed, fast.computed
    if not fast.error:
        assert_same(fast.t, plain.t)
    assert fast.warned == plain.warned, (fast.warned - plain.warned, plain.warned - fast.warned)
    assert set(plain.notes) <= set(fast.notes), set(plain.notes) ^ set(fast.notes)
    return fast.computed or fast.error


def how_it_ran(*args, **options):
    """As `held_to_plain_loop`, for a statistic that must not raise."""
    computed = held_to_plain_loop(*args, **options)
    assert computed.startswith(("by blocks", "one replicate at a time")), computed
    return computed


def assert_same(found, wanted):
    size = np.where(np.isfinite(wanted), abs(wanted), 0).mean(axis=0)
    differs = ~np.isclose(found, wanted, 1e-8, 1e-8 * size, equal_nan=True)
    assert not differs.any(), f"{differs.sum()} differ: {found[differs][0]}, {wanted[differs][0]}"
