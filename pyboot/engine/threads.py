"""Running blocks in threads, and what each thread has meanwhile: a stop signal and scratch memory.

BLAS is held to one thread of its own, so that it does not compete with these.
"""

import math
import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterator, Sized
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from itertools import takewhile
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from pyboot.checks import Array

B = TypeVar("B", bound=Sized)
T = TypeVar("T")

# Allocators reuse smaller arrays by themselves. Larger ones they may hand back to the system.
_SMALLEST_BUFFER = 2**16
# These two bound what a thread holds. Its tiles need a dozen buffers of 2 MiB or so.
_LARGEST_BUFFER = 2**24
_MOST_BUFFERS = 24
# A short run would spend a third of its time on the first touch of new buffers. So this many
# threads each leave up to this many bytes for the next run.
_SPARE_SETS, _SPARE_BYTES = 2, 2**24


class _ThreadState(threading.local):
    stop: threading.Event | None = None
    buffers: "list[_Buffer] | None" = None


_thread = _ThreadState()
_spare: "deque[list[_Buffer]]" = deque(maxlen=_SPARE_SETS)


def in_threads(
    task: Callable[[B], T],
    blocks: Iterator[B],
    count: int,
    advance: Callable[[int], None],
    done: list[T],
) -> list[T]:
    """Run the task in this thread and `count - 1` helpers, and add its results to `done` in order.

    After an error, those up to the first unfinished block are added.
    """
    results: dict[int, T] = {}
    numbered, lock, stop = enumerate(blocks), threading.Lock(), threading.Event()

    @reusing_scratch()
    def work() -> None:
        while not stop.is_set():
            with lock:
                item = next(numbered, None)
            if item is None:
                return
            results[item[0]] = task(item[1])
            advance(len(item[1]))

    def helper() -> None:
        _thread.stop = stop
        try:
            work()
        except BaseException:
            stop.set()
            raise

    with ThreadPoolExecutor(count) as pool:
        try:
            helpers = [pool.submit(helper) for _ in range(count - 1)]
            work()
            for future in helpers:
                future.result()
        finally:
            stop.set()
            done += [results[i] for i in takewhile(lambda i: i in results, range(len(results)))]
    return done


def checkpoint() -> None:
    """Let a long block end early once its run has failed or been interrupted."""
    if _thread.stop is not None and _thread.stop.is_set():
        raise CancelledError


def scratch_array(shape: tuple[int, ...], dtype: DTypeLike = float) -> Array:
    """As `np.empty`, for a large temporary that is made again for each block or tile.

    Fresh memory costs a page fault for every few kilobytes, which is more than the arithmetic on
    it. So during a run, the array takes the memory of an earlier one that nothing refers to now.
    """
    buffers, size = _thread.buffers, math.prod(shape) * np.dtype(dtype).itemsize
    if buffers is None or not _SMALLEST_BUFFER <= size <= _LARGEST_BUFFER:
        return np.empty(shape, dtype)
    free = (each for each in buffers if each.size >= size and each.is_free)
    buffer = min(free, key=lambda each: each.size, default=None)
    if buffer is None:
        buffers.append(buffer := _Buffer(size))
        del buffers[:-_MOST_BUFFERS]
    return buffer.lend(shape, dtype)


@contextmanager
def reusing_scratch() -> Iterator[None]:
    """Let `scratch_array` reuse memory in this thread. Every run is such a block."""
    if _thread.buffers is not None:
        yield
        return
    try:
        buffers = _spare.pop()
    except IndexError:
        buffers = []
    _thread.buffers = buffers
    try:
        yield
    finally:
        _thread.buffers = None
        _leave_for_next_run(buffers)


def _leave_for_next_run(buffers: "list[_Buffer]") -> None:
    """Keep the newest of those that no array is using."""
    free = [buffer for buffer in buffers if buffer.is_free]
    while sum(buffer.size for buffer in free) > _SPARE_BYTES:
        del free[0]
    if free:
        _spare.append(free)


class _Buffer:
    """Memory that is lent to one array at a time."""

    def __init__(self, size: int) -> None:
        # A power of two also fits the next tile, which may be a little larger.
        self.size = 1 << (size - 1).bit_length()
        self._memory = np.empty(self.size, np.uint8).data
        self._borrower: Callable[[], Array | None] = lambda: None

    @property
    def is_free(self) -> bool:
        return self._borrower() is None

    def lend(self, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        # Every view of this array has it as its base, so it lives as long as any of them.
        flat = np.frombuffer(self._memory, dtype, math.prod(shape))
        self._borrower = weakref.ref(flat)
        return flat.reshape(shape)


_blas_lock = threading.Lock()
# An entry for each open `one_blas_thread`. The first is the limit, which the last to close lifts.
_blas_users: list[Any] = []


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep BLAS's threads from competing with ours, and its rounding the same everywhere."""
    with _blas_lock:
        _blas_users.append(None if _blas_users else _blas().limit(limits=1))
    try:
        yield
    finally:
        with _blas_lock:
            if limit := _blas_users.pop():
                limit.restore_original_limits()


@cache
def _blas() -> Any:
    # SciPy brings a BLAS of its own, and the controller sees only what is loaded.
    import scipy.linalg  # noqa: F401
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
