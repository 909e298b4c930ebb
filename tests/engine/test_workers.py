"""Workers repeat no draws and keep the caller's settings. R's stream is safe under threads."""

import io
import os
import random
import subprocess
import sys
import types
import warnings
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
import sklearn
from distributed import Client
from scipy.stats import norm

from pyboot import boot, boot_array, cv_glm, rexp, rnorm, runif, set_seed, train, train_control
from pyboot.bootstrap.statistics.function import Function
from pyboot.datasets import load

Auto = load("Auto")
X = Auto.mpg.to_numpy()
LOCAL = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}

MODULE = """
import functools, random, numpy as np
generator = np.random.default_rng(1)
late = functools.cache(lambda: random.Random(1))
"""


def seeded_draws():
    np.random.seed(1)  # noqa: NPY002
    random.seed(1)
    return {
        "Random": (lambda own=random.Random(1): own.random()),  # noqa: B008
        "Generator": np.random.default_rng(1).random,
        "RandomState": np.random.RandomState(1).normal,
        "NumPy's global": lambda: np.random.random(),  # noqa: NPY002
        "Python's global": lambda: random.random(),
    }


def rarely(kind, **options):
    """Replicates that draw now and then, though not on the original data."""
    draw = seeded_draws()[kind]
    return boot(X, lambda x, i: draw() if i[0] > 300 else 0.0, 60, rng=1, **options).t


KINDS = ["Random", "Generator", "RandomState", "NumPy's global", "Python's global"]


@pytest.mark.parametrize("backend", ["loky", "threading"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_function_that_draws_gives_the_serial_digits(kind, backend):
    serial = rarely(kind)
    with joblib.parallel_config(backend=backend):
        np.testing.assert_array_equal(rarely(kind, n_jobs=2), serial)


@pytest.mark.parametrize("held", ["generator", "late()"])
def test_a_generator_in_an_imported_module_is_not_repeated(held, tmp_path, monkeypatch):
    name = f"noise_{len(held)}"
    (tmp_path / f"{name}.py").write_text(f"{MODULE}draw = lambda: {held}.random()")
    monkeypatch.syspath_prepend(tmp_path)

    def statistic(x, i):
        sys.path.append(str(tmp_path))
        return __import__(name).draw() if i[0] > 300 else 0.0

    t = boot(X, statistic, 60, rng=1, n_jobs=2).t
    assert len(set(t[t > 0])) == np.count_nonzero(t) > 5


def test_nor_is_a_supply_of_seeds():
    seeds = iter(range(99)).__next__
    assert len(set(boot(X, lambda x: random.Random(seeds()).random(), 40, n_jobs=2).t[:, 0])) == 40


def test_a_cost_draws_from_rs_stream():
    def delta(n_jobs):
        set_seed(1)
        return cv_glm(
            Auto, "mpg ~ ns(year, 3)", 7, cost=lambda *_: runif(1)[0], n_jobs=n_jobs
        ).delta

    np.testing.assert_array_equal(delta(2), delta(1))


def test_a_generator_that_is_not_drawn_from_leaves_a_run_parallel():
    idle = np.random.default_rng(1)

    def statistic(x):
        own = np.random.default_rng(2).random() + rnorm(1)[0]
        return os.getpid(), norm.cdf(own), idle is None

    assert os.getpid() not in boot(X, statistic, 20, rng=1, n_jobs=2).t[:, 0]


def test_the_callers_settings_hold_in_workers():
    def settings(x):
        try:
            warnings.warn("strict", FutureWarning, stacklevel=1)
        except FutureWarning:
            return (
                os.getpid(),
                sklearn.get_config()["working_memory"],
                np.geterr()["over"] == "raise",
            )
        return 0, 0, 0

    with (
        warnings.catch_warnings(),
        sklearn.config_context(working_memory=7),
        np.errstate(over="raise"),
    ):
        warnings.simplefilter("ignore")
        warnings.filterwarnings("error", "strict")
        t = boot(X, settings, 8, n_jobs=2).t
    assert os.getpid() not in t[:, 0]
    assert (t[:, 1:] == [7, 1]).all()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("threads", "processes"), [(1, False), (2, False), (2, True)])
def test_dask_gives_the_serial_digits(threads, processes, tmp_path):
    def digits():
        return [boot(X, "mean(x)", 9000, rng=1).t, *map(rarely, KINDS[:-1])]

    serial = digits()
    size = {
        "n_workers": 1,
        "threads_per_worker": threads,
        "processes": processes,
        "protocol": "tcp",
    }
    with Client(local_directory=tmp_path, **size, **LOCAL), joblib.parallel_config(backend="dask"):
        np.testing.assert_array_equal(np.vstack(digits()), np.vstack(serial))
        # Dask draws from Python's generator in this process too, and so moves it on.
        t = rarely("Python's global")
    assert len(set(t[t > 0])) == np.count_nonzero(t) > 5


@pytest.fixture
def _eager_switching():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(usual)


def in_threads(call):
    set_seed(1)
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(lambda _: call(), range(8)))


@pytest.mark.usefixtures("_eager_switching")
@pytest.mark.parametrize(
    "call",
    [
        lambda: rexp(500),
        lambda: cv_glm(Auto, "mpg ~ weight", 5, repeats=4).delta,
        lambda: train(
            "mpg ~ weight", Auto, method="lm", tr_control=train_control("cv", 3)
        ).results.to_numpy(float),
        lambda: boot(Auto, "mean(mpg)", 200, strata="year").t,
        lambda: boot(Auto, "mean(mpg)", 20, strata="year", simple=True).t,
        lambda: boot(X, lambda x: x.mean(), 50).t,
    ],
)
def test_threads_take_turns_on_rs_stream(call):
    set_seed(1)
    serial = {call().tobytes() for _ in range(8)}
    assert {values.tobytes() for values in in_threads(call)} == serial


@pytest.mark.usefixtures("_eager_switching")
@pytest.mark.parametrize("statistic", ["mean(x)", lambda x: x.mean()])
@pytest.mark.parametrize("simple", [False, True])
def test_the_resamples_replayed_are_those_used(statistic, simple):
    for b in in_threads(lambda: boot(X, statistic, 50, simple=simple)):
        np.testing.assert_allclose(boot_array(b) @ X / len(X), b.t[:, 0])


def test_another_threads_draw_is_not_taken_for_the_statistics(monkeypatch):
    call = Function.call

    def interrupted(*arguments):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(runif, 1).result(30)
        return call(*arguments)

    monkeypatch.setattr(Function, "call", interrupted)
    set_seed(1)
    assert "by blocks" in repr(boot(X, lambda x: x.mean(), 50))


def test_a_statistic_may_wait_for_a_thread_that_draws():
    set_seed(1)
    with ThreadPoolExecutor(1) as pool:
        b = boot(X, lambda x: pool.submit(runif, 1).result(30), 5, simple=True)
    assert len(set(b.t[:, 0])) == 5


def test_the_seed_line_says_when_the_stream_had_advanced():
    set_seed(1)
    first, second = (boot(X, "mean(x)", 9) for _ in range(2))
    assert "Seed: set_seed(1)\n" in repr(first)
    assert "Seed: set_seed(1), after earlier draws\n" in repr(second)
    assert (boot_array(first) != boot_array(second)).any()


def output_of(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
def test_forked_processes_leave_rs_stream_and_say_so():
    done = output_of("""
import os
from pyboot.random import runif, set_seed
set_seed(1)
for _ in range(2):
    if not os.fork():
        break
    os.wait()
print(runif(1)[0])
""")
    assert len(set(done.stdout.split())) == 3
    assert done.stdout.split()[-1].startswith("0.26550866")
    assert done.stderr.count("forked after set_seed") == 2


def test_scipys_blas_is_held_though_it_loads_late():
    done = output_of("""
from threadpoolctl import threadpool_info
from pyboot.engine import one_blas_thread
with one_blas_thread():
    import scipy.linalg
    print(*{pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"})
""")
    assert done.stdout.split() == ["1"]


def closed():
    stream = io.StringIO()
    stream.close()
    return stream


@pytest.mark.parametrize("progress", [None, True])
@pytest.mark.parametrize("stream", [None, closed(), types.SimpleNamespace(write=len)])
def test_any_standard_error_will_do(stream, progress, monkeypatch):
    monkeypatch.setattr(sys, "stderr", stream)
    assert boot([1, 2, 6], lambda x: x.mean(), 9, progress=progress).t0 == 3
