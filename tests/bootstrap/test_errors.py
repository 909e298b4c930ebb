"""Long work is not lost: skipped errors, and the replicates that were finished before one."""

from collections import deque

import numpy as np
import pytest

from pyboot import PybootWarning, boot, boot_array, empinf, rnorm, set_seed, tsboot

X = np.arange(30.0)


def fragile(x):
    if x.max() < 29:
        raise RuntimeError("no fit")
    return x.mean()


def stopping(after, kind):
    calls = deque()

    def mean(x):
        calls.append(None)
        if len(calls) == after + 2:  # the first call is the estimate
            raise kind("stop")
        return x.mean()

    return mean


@pytest.mark.parametrize("n_jobs", [None, 2])
@pytest.mark.parametrize("statistic", [fragile, "fragile(x)"])
def test_a_failing_replicate_is_counted_and_quoted(statistic, n_jobs):
    with pytest.warns(PybootWarning, match="raised an error: .*no fit") as caught:
        b = boot(X, statistic, 99, on_error="nan", rng=1, n_jobs=n_jobs)
    lacks = boot_array(b)[:, -1] == 0
    np.testing.assert_allclose(b.t[:, 0], np.where(lacks, np.nan, boot_array(b) @ X / 30))
    assert b.failed == lacks.sum()
    assert f"{b.failed} of 99 replicates raised" in str(caught[0].message)


@pytest.mark.filterwarnings("ignore::pyboot.PybootWarning")
def test_errors_are_skipped_in_the_jackknife_in_extensions_and_in_series():
    b = boot(X, fragile, 20, on_error="nan", rng=1).extend(20)
    assert np.flatnonzero(np.isnan(empinf(b, type="jack"))).tolist() == [29]
    assert [note.split(" rep")[0] for note in b.notes if "raised" in note] == [f"{b.failed} of 40"]
    assert 0 < tsboot(X, fragile, 40, 3, "fixed", on_error="nan", rng=1).failed < 40


@pytest.mark.filterwarnings("ignore::pyboot.PybootWarning")
def test_an_error_of_ran_gen_is_skipped_on_rs_stream():
    def generate(data, mle):
        if (drawn := rnorm(3))[0] > 1:
            raise ValueError("too large")
        return drawn

    set_seed(1)
    drawn = rnorm(90).reshape(30, 3)
    set_seed(1)
    b = boot(X, "mean(x)", 30, sim="parametric", ran_gen=generate, on_error="nan")
    np.testing.assert_allclose(b.t[:, 0], np.where(drawn[:, 0] > 1, np.nan, drawn.mean(axis=1)))


def test_an_error_on_the_data_is_never_skipped():
    with pytest.raises(RuntimeError, match="original data"):
        boot(X[:5], fragile, 9, on_error="nan")


@pytest.mark.parametrize("kind", [RuntimeError, KeyboardInterrupt])
@pytest.mark.parametrize("rng", [1, None])
def test_the_finished_replicates_can_be_had(kind, rng):
    set_seed(1)
    whole = boot(X, lambda x: x.mean(), 500, rng=rng)
    set_seed(1)
    with pytest.raises(kind, match=r"sys\.last_value\.partial") as caught:
        boot(X, stopping(203, kind), 500, rng=rng)
    partial = caught.value.partial
    np.testing.assert_allclose(partial.t, whole.t[:203])
    np.testing.assert_array_equal(boot_array(partial), boot_array(whole)[:203])
    longer = partial.extend(297)
    np.testing.assert_allclose(longer.t[:, 0], boot_array(longer) @ X / 30)
    assert np.allclose(longer.t, whole.t) == (rng is not None)


def test_ctrl_c_is_not_skipped():
    with pytest.raises(KeyboardInterrupt):
        boot(X, stopping(5, KeyboardInterrupt), 20, on_error="nan")


@pytest.mark.filterwarnings("ignore::pyboot.PybootWarning")
def test_a_function_that_fails_now_and_then_still_runs_by_blocks():
    b = boot((X, X), lambda x, y: fragile(x) - y.mean(), 200, on_error="nan", rng=1)
    assert b.run.values.computed == "by blocks"
    assert len(b.run.values.errors) == b.failed == (boot_array(b)[:, 29] == 0).sum()
