import os
import random
import signal
import subprocess
import sys
import threading
import time

import joblib
import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster
from threadpoolctl import threadpool_info

from pyboot import boot, cv_glm, lm, rnorm, runif, set_seed
from pyboot.datasets import load
from pyboot.engine.running import Engine

Auto = load("Auto")
X = Auto.mpg.to_numpy()


def same(compute, rng):
    """The digits, and the state left behind, for one worker and for two."""
    results = []
    for n_jobs in (1, 2):
        set_seed(1)
        results.append(np.append(compute(rng=rng, n_jobs=n_jobs), runif(1)))
    np.testing.assert_array_equal(*results)


@pytest.mark.parametrize("rng", [None, 1])
@pytest.mark.parametrize(
    ("statistic", "R"),
    [
        ("cor(mpg, weight)", 6000),
        ("mpg ~ weight", 6000),
        (lambda d, i: d.mpg.to_numpy()[i].mean(), 40),
        (lambda d, i: d.mpg[i].mean() + rnorm(1), 40),
        (lambda d, i: rnorm(1) if i[0] > 300 else 0.0, 40),
    ],
)
def test_results_do_not_depend_on_n_jobs(statistic, R, rng):
    same(lambda **options: boot(Auto, statistic, R, **options).t, rng)


@pytest.mark.parametrize("cost", ["mae", lambda y, p: np.median(abs(y - p))])
def test_nor_does_cross_validation(cost):
    same(lambda **options: cv_glm(Auto, "mpg ~ ns(weight, 3)", 7, cost=cost, **options).delta, 1)


def test_workers_are_other_processes_and_get_the_callers_variables():
    degree = 2  # noqa: F841
    b = boot(
        Auto, lambda d: (os.getpid(), len(lm("mpg ~ poly(year, degree)", d).coef)), 8, n_jobs=2
    )
    assert os.getpid() not in b.t[:, 0]
    assert (b.t[:, 1] == 3).all()


def test_a_callers_own_generator_is_not_copied_into_workers():
    def held(**options):
        generator = np.random.default_rng(1)
        return boot(X, lambda x: generator.random(), 40, **options).t

    def shared(**options):
        np.random.seed(1)  # noqa: NPY002
        return boot(X, lambda x: np.random.random(), 40, **options).t  # noqa: NPY002

    def pythons(**options):
        random.seed(1)
        return boot(X, lambda x: random.random(), 40, **options).t

    same(pythons, 1)
    same(held, 1)
    same(shared, 1)


@pytest.mark.parametrize("backend", ["threading", "multiprocessing"])
@pytest.mark.filterwarnings("ignore:.*fork")
def test_joblibs_other_backends(backend):
    with joblib.parallel_config(backend=backend):
        same(lambda **options: boot(X, lambda x: x.mean() + rnorm(1), 40, **options).t, 1)


def test_an_exception_in_a_worker_names_the_replicate():
    with pytest.raises(ZeroDivisionError, match="replicate"):
        boot(X, lambda x, i: 1 / int(i[0] == 0), 8, rng=1, n_jobs=2)


def test_a_failure_in_a_thread_ends_the_run_and_restores_blas():
    def task(block):
        time.sleep(0.01)
        if threading.current_thread() is not threading.main_thread():
            raise KeyError("in a helper")

    blas, threads = [pool["num_threads"] for pool in threadpool_info()], set(threading.enumerate())
    with pytest.raises(KeyError, match="in a helper"):
        Engine(2).run(task, [[0]] * 1000, 1000)
    assert [pool["num_threads"] for pool in threadpool_info()] == blas
    # Threads that earlier tests left may end meanwhile.
    assert set(threading.enumerate()) <= threads


def test_the_bar_shows_on_request_or_in_a_terminal_only(capsys, monkeypatch):
    monkeypatch.setattr("pyboot.engine.running._SECONDS_BEFORE_BAR", 0)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)

    def shown(**options):
        boot(X, lambda x: 0, 50, **options)
        return "/50" in capsys.readouterr().err

    assert (shown(), shown(progress=True)) == (False, True)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert (shown(), shown(progress=False)) == (True, False)


ENDLESS = """
import signal, numpy as np, pyboot
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits "ignore"
x = np.arange(1e5)
try:
    pyboot.boot(x, {}, 10**6, rng=1, n_jobs=2, progress=True)
except KeyboardInterrupt:
    print("stopped", flush=True)
    input()
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("statistic", ["np.median", "lambda x: np.median(x)"])
def test_ctrl_c_leaves_no_workers(statistic):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", ENDLESS.format(statistic)], **pipes) as process:
        watchdog = threading.Timer(60, process.kill)  # a hang must fail, not stall the suite
        watchdog.start()
        process.stderr.read(1)  # the bar appears with the first finished block
        process.send_signal(signal.SIGINT)
        said = process.stdout.readline()
        watchdog.cancel()
        assert said.strip() == b"stopped"
        children = psutil.Process(process.pid).children()
        assert not [child for child in children if "popen_loky" in " ".join(child.cmdline())]
        process.communicate(b"\n")


@pytest.mark.filterwarnings("ignore")
def test_dask_gives_the_serial_digits_even_when_a_worker_dies(tmp_path):
    def mean(x, i, workers=()):
        if i[0] == 0 and os.getpid() in workers and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            psutil.Process().kill()
        return x[i].mean() + rnorm(1)

    def after_set_seed():
        set_seed(1)
        return boot(Auto, "mpg ~ weight", 9000).t

    jobs = [
        lambda: boot(Auto, "cor(mpg, weight)", 9000, rng=1).t,
        after_set_seed,
        lambda: cv_glm(Auto, "mpg ~ ns(weight, 3)", 5, repeats=150, rng=1).delta,
        lambda: boot(X, mean, 2000, rng=1).t,
    ]
    serial = [job() for job in jobs]
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, scheduler_port=0, local_directory=tmp_path, **options) as cluster,
        Client(cluster) as client,
        joblib.parallel_config(backend="dask"),
    ):
        for job, expected in zip(jobs, serial, strict=True):
            done = cluster.scheduler.n_tasks
            np.testing.assert_array_equal(job(), expected)
            assert cluster.scheduler.n_tasks > done
        workers = set(client.run(os.getpid).values())
        assert set(boot(X, lambda x: os.getpid(), 500).t[:, 0]) == workers
        np.testing.assert_array_equal(boot(X, mean, 2000, rng=1, workers=workers).t, serial[-1])
    assert (tmp_path / "killed").exists()
