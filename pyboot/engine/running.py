"""Runs a task on blocks: in threads, in joblib's workers or on Dask. It knows no statistics."""

import itertools
import numbers
import pickle
import threading
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, TypeVar

import cloudpickle
import numpy as np

from pyboot.checks import show
from pyboot.context import call_context, changed_context
from pyboot.engine.progress import Bar
from pyboot.engine.workers import Guarded, NeedsSerial

B = TypeVar("B", bound=Sized)
T = TypeVar("T")

_thread = threading.local()


@dataclass(frozen=True)
class Engine:
    """The caller's `n_jobs` and `progress`. Results never depend on them."""

    n_jobs: int | None = None
    progress: bool | None = None

    def __post_init__(self) -> None:
        if self.n_jobs is not None and (
            not isinstance(self.n_jobs, numbers.Integral) or not self.n_jobs
        ):
            raise ValueError(
                f"n_jobs must be a number of workers, or -1 for all cores, not {show(self.n_jobs)}."
            )
        if self.progress not in (None, True, False):
            raise ValueError(f"progress must be True, False or None, not {show(self.progress)}.")

    def run(
        self, task: Callable[[B], T], blocks: Iterable[B], total: int, *, threads: bool = True
    ) -> list[T]:
        """The task's result on each block, in order. The blocks' lengths add up to `total`.

        `threads` says that the task spends its time in NumPy, so that threads can share it.
        Otherwise it runs the caller's code: in other processes, under the caller's warning filters
        and scikit-learn configuration, or here from the first block that draws from a generator.
        """
        blocks = iter(blocks)
        first = next(blocks)
        alone, blocks = len(first) >= total, itertools.chain([first], blocks)
        if not alone and self.uses_workers(threads):
            with Bar(total, self.progress) as bar:
                return _in_workers(task, blocks, self.n_jobs, bar, threads)
        if not threads:
            return self.serial(task, blocks, total)
        with one_blas_thread(), Bar(total, self.progress) as bar:
            return _in_threads(task, blocks, 1 if alone else self._threads(), bar)

    def serial(self, task: Callable[[B], T], blocks: Iterable[B], total: int) -> list[T]:
        """As `run`, in this thread, and taking each block only once the one before is done."""
        with Bar(total, self.progress) as bar:
            return _in_threads(task, iter(blocks), 1, bar)

    def uses_workers(self, threads: bool) -> bool:
        import joblib

        if call_context().is_in_worker or (threads and _dask_client() is None):
            return False
        # With one worker, even a cluster's, joblib would make the calls in this thread.
        return bool(joblib.effective_n_jobs(self.n_jobs) > 1)

    def _threads(self) -> int:
        wanted = -1 if self.n_jobs is None else self.n_jobs
        return wanted if wanted > 0 else max(1, _cores() + 1 + wanted)


def checkpoint() -> None:
    """Let a long block end early once its run has failed or been interrupted."""
    stop = getattr(_thread, "stop", None)
    if stop is not None and stop.is_set():
        raise CancelledError


def _in_threads(task: Callable[[B], T], blocks: Iterator[B], count: int, bar: Bar) -> list[T]:
    _recycle_memory()
    results: dict[int, T] = {}
    numbered, lock, stop = enumerate(blocks), threading.Lock(), threading.Event()

    def work() -> None:
        while not stop.is_set():
            with lock:
                item = next(numbered, None)
            if item is None:
                return
            results[item[0]] = task(item[1])
            bar.advance(len(item[1]))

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
    return [results[i] for i in range(len(results))]


def _in_workers(
    task: Callable[[B], T], blocks: Iterator[B], n_jobs: int | None, bar: Bar, threads: bool
) -> list[T]:
    import joblib

    results: list[T] = []
    unfinished: deque[B] = deque()
    handed_back = threading.Event()

    def calls(find: Callable[[], Any]) -> Iterator[Any]:
        while not handed_back.is_set() and (block := next(blocks, None)) is not None:
            unfinished.append(block)
            yield joblib.delayed(_in_worker)(find, block, threads)

    form = "generator" if _backend().supports_return_generator else "list"
    with _shipped(task if threads else Guarded(task)) as find:
        for is_done, result in joblib.Parallel(n_jobs, return_as=form, batch_size=1)(calls(find)):
            if not is_done:
                handed_back.set()
            if not handed_back.is_set():
                results.append(result)
                bar.advance(len(unfinished.popleft()))
    return results + _in_threads(task, itertools.chain(unfinished, blocks), 1, bar)


def _shipped(task: Any) -> AbstractContextManager[Callable[[], Any]]:
    """Sends a task to each worker once, and gives the function by which a worker finds it."""
    name, pickled = f"pyboot-{uuid.uuid4().hex}", cloudpickle.dumps(task)
    if (client := _dask_client()) is not None:
        from pyboot.engine.cluster import installed

        return installed(client, name, pickled)
    # As one array, it is written once to memory that joblib's processes share.
    return nullcontext(partial(_unpacked, name, np.frombuffer(pickled, np.uint8)))


def _unpacked(name: str, pickled: Any) -> Any:
    if getattr(_thread, "name", None) != name:
        _thread.task, _thread.name = pickle.loads(pickled), name
    return _thread.task


def _in_worker(find: Callable[[], Any], block: Sized, threads: bool) -> tuple[bool, Any]:
    """Whether the block could be done here, and its result."""
    try:
        with (
            changed_context(is_in_worker=True, source=None),
            one_blas_thread() if threads else nullcontext(),
        ):
            return True, find()(block)
    except NeedsSerial:
        return False, None


def _backend() -> Any:
    from joblib.parallel import get_active_backend

    return get_active_backend()[0]


def _dask_client() -> Any:
    return getattr(_backend(), "client", None)


@cache
def _cores() -> int:
    import joblib

    return joblib.cpu_count()


@cache
def _recycle_memory() -> None:
    """Once glibc has freed a large block it keeps smaller ones, sparing temporaries page faults."""
    np.empty(2**25 - 2**16, np.uint8)


@cache
def _blas() -> Any:
    # SciPy brings a BLAS of its own, and the controller sees only what is loaded.
    import scipy.linalg  # noqa: F401
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


_blas_lock = threading.Lock()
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
