import gc
import threading
import tracemalloc

import numpy as np
import pytest

from pyboot import boot, cv_glm
from pyboot.datasets import load
from pyboot.engine import Engine, Weights, count, reusing_scratch, scratch_array

SHAPE = (100, 1000)


def address(array):
    return array.ctypes.data


def test_a_run_gives_each_block_the_memory_of_the_one_before():
    def task(block):
        array = scratch_array(SHAPE)
        was_reused = (array == 12.5).all()
        array.fill(12.5)
        return was_reused

    assert all(Engine(n_jobs=1).run(task, [[0]] * 5, 5)[1:])


@pytest.mark.parametrize(
    "view", [lambda a: a, lambda a: a[3].T[::2], lambda a: a.view(np.uint8), memoryview]
)
def test_memory_is_not_lent_again_while_any_view_of_it_lives(view):
    with reusing_scratch():
        array = scratch_array(SHAPE)
        first, kept = address(array), view(array)
        del array
        assert not np.shares_memory(scratch_array(SHAPE), np.asarray(kept))
        del kept
        assert address(scratch_array(SHAPE)) == first


def test_results_that_are_scratch_arrays_outlive_their_run():
    def task(block):
        array = scratch_array(SHAPE, np.int32)
        array.fill(block[0])
        return array

    results = Engine(n_jobs=2).run(task, [[i] for i in range(60)], 60)
    assert all((array == i).all() for i, array in enumerate(results))


def test_threads_do_not_share_scratch_memory():
    found = []
    with reusing_scratch():
        mine = address(scratch_array(SHAPE))
        thread = threading.Thread(target=lambda: found.append(address(scratch_array(SHAPE))))
        thread.start()
        thread.join()
    assert found != [mine]


def test_runs_leave_at_most_32_mib_however_many_threads_they_had():
    barrier = threading.Barrier(4)

    def task(block):
        arrays = [scratch_array((2**19,)) for _ in range(10)]
        barrier.wait(10)
        return len(arrays)

    Engine(n_jobs=2).run(len, [[0]] * 2, 2)
    tracemalloc.start()
    Engine(n_jobs=4).run(task, [[0]] * 4, 4)
    left, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert left < 33 * 2**20 < peak


def test_the_next_run_takes_up_what_the_last_one_left():
    with reusing_scratch():
        scratch_array((2**21,))
    tracemalloc.start()
    with reusing_scratch():
        scratch_array((2**21,))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**20


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(("n", "drawn"), [(1, 300), (255, 255), (700, 30), (70_000, 70_000)])
def test_counts_and_sums_are_right_in_used_memory(n, drawn, order):
    generator = np.random.default_rng(n)
    with reusing_scratch():
        for size in (2**18 // max(n, drawn), 2**17 // max(n, drawn)):
            indices = np.asarray(generator.integers(n, size=(size, drawn)), order=order)
            expected = np.array([np.bincount(row, minlength=n) for row in indices])
            features = generator.normal(size=(2, n))
            weights = Weights(count(indices, n))
            assert (weights.array == expected).all()
            assert np.allclose(weights.sums(features), expected @ features.T)


def test_arrays_of_mixed_sizes_and_lives_never_overlap():
    generator, alive = np.random.default_rng(1), {}
    with reusing_scratch():
        for stamp in range(200):
            array = scratch_array((int(2 ** generator.uniform(12, 20)),), np.int32)
            array.fill(stamp)
            alive[generator.integers(12)] = stamp, array
            assert all(kept[0] == kept[-1] == own for own, kept in alive.values())


def test_results_hold_little_scratch_memory():
    data = load("Default")

    def results():
        formula = "default ~ balance"
        return (
            boot(data, formula, 40, family="binomial", rng=1),
            boot(data, "median(income)", 200, rng=1),
            cv_glm(data, formula, 5, family="binomial", rng=1),
        )

    results()
    tracemalloc.start()
    kept = list(results())
    held = tracemalloc.get_traced_memory()[0]
    kept.clear()
    gc.collect()
    held -= tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 2**23
