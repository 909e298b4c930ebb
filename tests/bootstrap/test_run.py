"""Running replicates: the faster form of a statistic, and R's order of draws."""

import numpy as np
import pytest

from pyboot import boot, boot_array, runif, set_seed
from pyboot.bootstrap import run
from pyboot.bootstrap.result import Bootstrap
from pyboot.bootstrap.schemes.resampling import Balanced, Ordinary
from pyboot.bootstrap.statistics.base import NeedsPlainLoop, Statistic, Values
from pyboot.bootstrap.units import Units
from pyboot.engine import Engine
from pyboot.random import resolve

X = np.arange(12.0) ** 2


class Total(Statistic):
    n, names, t0, description = len(X), ("total",), X.sum(keepdims=True), "Statistic: total"

    def block_size(self, count):
        return 16


class BatchedTotal(Total):
    def __init__(self, gives_up_at):
        self.gives_up_at = gives_up_at

    def on_resamples(self, resamples, context):
        if context.first >= self.gives_up_at:
            raise NeedsPlainLoop("`Series.ewm`")
        return Values(resamples.weights.sums(X[None]), computed="by blocks")


class PlainTotal(Total):
    is_batched = False

    def __init__(self, faster=None):
        self.faster, self.calls = faster, 0

    def by_blocks(self):
        return self.faster

    def on_resamples(self, resamples, context):
        self.calls += len(resamples)
        return Values(np.array([[X[resamples.one(i)].sum()] for i in range(len(resamples))]))


def replicates(statistic, scheme, rng):
    """The result, and the next draw of R's stream after it."""
    set_seed(3)
    started = run.Run.start(statistic, scheme(Units(len(X))), resolve(rng), Engine(), 100)
    return Bootstrap(started, dropped=0), runif(1)


@pytest.mark.parametrize("rng", [None, 1])
@pytest.mark.parametrize("scheme", [Ordinary, Balanced])
@pytest.mark.parametrize(
    ("gives_up_at", "calls", "computed"),
    [(100, 0, "by blocks"), (50, 100, "one replicate at a time, because of `Series.ewm`")],
)
def test_a_faster_form_changes_neither_values_nor_stream(
    monkeypatch, rng, scheme, gives_up_at, calls, computed
):
    monkeypatch.setattr(run, "MEMORY_BUDGET", 30 * len(X))
    statistic = PlainTotal(BatchedTotal(gives_up_at))
    plain, plain_next = replicates(PlainTotal(), scheme, rng)
    fast, fast_next = replicates(statistic, scheme, rng)
    np.testing.assert_array_equal(fast.t, plain.t)
    assert (fast_next, statistic.calls) == (plain_next, calls)
    assert f"Computed: {computed}\n" in repr(fast)
    assert "Computed" not in repr(plain)


@pytest.mark.parametrize("simple", [False, True])
def test_the_draws_of_a_statistic_that_draws_are_replayed_after_extending(simple):
    set_seed(1)
    b = boot(X, lambda x, i: [x[i].sum(), runif(1)[0]], 20, simple=simple).extend(15)
    np.testing.assert_array_equal(boot_array(b) @ X, b.t[:, 0])


def test_small_blocks_draw_their_chunk_once(monkeypatch):
    calls, draw = [], Ordinary.draw
    monkeypatch.setattr(Ordinary, "draw", lambda *args: (calls.append(1), draw(*args))[1])
    result, _ = replicates(PlainTotal(), Ordinary, rng=1)
    assert len(calls) == 1
    np.testing.assert_array_equal(boot_array(result) @ X, result.t[:, 0])
