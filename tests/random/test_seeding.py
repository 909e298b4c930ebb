"""Which source a draw comes from."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from pyboot.context import call_context
from pyboot.engine import NeedsSerial
from pyboot.random import (
    resolve,
    rnorm,
    runif,
    sample,
    set_seed,
    using,
)
from pyboot.random.r_stream import RStream
from pyboot.random.source import SERIAL_ONLY, NumpySource


def test_rng_beats_the_seed_and_leaves_its_stream_alone():
    set_seed(1)
    with using(NumpySource(2)):
        assert runif(1, rng=3) == NumpySource(3).uniforms(1)
        assert resolve(np.int64(3)).label == "rng=3"
    assert runif(1) == RStream(1).uniforms(1)


@pytest.mark.parametrize("kind", [np.random.default_rng, np.random.PCG64])
def test_a_generator_advances(kind):
    generator = kind(1)
    first, second = resolve(generator).seed, resolve(generator).seed
    assert first != second
    assert resolve(kind(1)).seed == first


@pytest.mark.parametrize("seed", [np.random.SeedSequence(1), [1, 2]])
def test_other_seeds_of_numpys_repeat(seed):
    assert runif(1, rng=seed) == runif(1, rng=seed)


def test_an_unseeded_source_records_a_seed_that_repeats_it():
    set_seed(1)
    set_seed(None)
    source = resolve(None)
    assert 0 <= source.seed < 2**63
    assert source.seed != resolve(None).seed
    assert source.uniforms(1) == resolve(source.seed).uniforms(1)
    assert runif(1) != runif(1)


def test_the_override_beats_the_seed_until_it_ends():
    set_seed(1)
    with using(NumpySource(2)):
        assert [*runif(1), *runif(1)] == NumpySource(2).uniforms(2).tolist()
    assert call_context().source is None
    assert runif(1) == RStream(1).uniforms(1)


def test_nested_calls_differ_from_each_other_but_repeat():
    def seeds():
        with using(NumpySource(2)):
            return resolve(None).seed, resolve(None).seed

    assert seeds() == seeds()
    assert len(set(seeds())) == 2


def test_the_override_is_the_threads_own():
    with using(NumpySource(2)), ThreadPoolExecutor(1) as pool:
        assert pool.submit(call_context).result().source is None


def test_a_seed_under_an_override_replaces_only_the_override():
    set_seed(1)
    with using(NumpySource(2)):
        set_seed(3)
        assert runif(1) == RStream(3).uniforms(1)
        set_seed(None)
        assert isinstance(resolve(None), NumpySource)
    assert runif(1) == RStream(1).uniforms(1)


def test_a_seed_under_the_stream_itself_restarts_it_for_its_holder():
    set_seed(1)
    stream = resolve(None)
    for seed in (3, 4):
        mark = stream.mark()
        with using(stream):
            set_seed(seed)
            assert stream.mark() != mark
            inside = runif(1)
    assert [*inside, *stream.uniforms(1), *runif(1)] == RStream(4).uniforms(3).tolist()


def test_the_stream_can_end_under_itself():
    set_seed(1)
    with using(resolve(None)):
        set_seed(None)
        assert isinstance(resolve(None), NumpySource)
    assert isinstance(resolve(None), NumpySource)


@pytest.mark.parametrize(
    "action",
    [
        lambda: rnorm(1),
        lambda: sample(3),
        lambda: resolve(None),
        lambda: set_seed(1),
        lambda: set_seed(None),
        lambda: SERIAL_ONLY.indices(3, 3),
    ],
)
def test_a_worker_may_not_use_the_stream(action):
    with using(pickle.loads(pickle.dumps(SERIAL_ONLY))):
        assert runif(1, rng=1) == NumpySource(1).uniforms(1)
        with pytest.raises(NeedsSerial) as caught:
            action()
    assert not isinstance(caught.value, Exception)


def run(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    return done.stdout.split()


def test_importing_leaves_scipy_unloaded():
    assert run("import sys, pyboot.random; print('scipy' in sys.modules)") == ["False"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
def test_forked_processes_make_different_unseeded_draws():
    code = """
import os
from pyboot.random import runif
runif(1)
if os.fork():
    os.wait()
print(runif(1)[0])
"""
    assert len(set(run(code))) == 2
