"""Runs a task on blocks, in threads or in workers, with a progress bar. It knows no statistics."""

import itertools
import numbers
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

from pyboot.checks import show
from pyboot.context import call_context
from pyboot.engine.threads import in_threads, one_blas_thread
from pyboot.engine.workers import dask_client, in_workers

B = TypeVar("B", bound=Sized)
T = TypeVar("T")

# A bar that came sooner would only flicker.
_SECONDS_BEFORE_BAR = 1.5


@dataclass(frozen=True)
class Engine:
    """The caller's `n_jobs` and `progress`. Results never depend on them."""

    n_jobs: int | None = None
    progress: bool | None = None

    def __post_init__(self) -> None:
        is_count = isinstance(self.n_jobs, numbers.Integral) and self.n_jobs != 0
        if not (is_count or self.n_jobs is None):
            raise ValueError(
                f"n_jobs must be a number of workers, or -1 for all cores, not {show(self.n_jobs)}."
            )
        if self.progress not in (None, True, False):
            raise ValueError(f"progress must be True, False or None, not {show(self.progress)}.")

    def run(
        self,
        task: Callable[[B], T],
        blocks: Iterable[B],
        total: int,
        *,
        threads: bool = True,
        done: list[T] | None = None,
    ) -> list[T]:
        """The task's result on each block, in order. The blocks' lengths add up to `total`.

        `threads` says that the task spends its time in NumPy, so that threads can share it.
        Otherwise it runs the caller's code: in other processes, under the caller's warning filters
        and scikit-learn configuration, or here from the first block that draws from a generator.

        The results are added to `done`, which after an error holds those of the first blocks.
        """
        blocks, done = iter(blocks), [] if done is None else done
        first = next(blocks)
        is_one_block, blocks = len(first) >= total, itertools.chain([first], blocks)
        if not is_one_block and self._uses_workers(threads):
            with self.bar(total) as bar:
                rest = in_workers(task, blocks, self.n_jobs, bar.advance, threads, done)
                return in_threads(task, rest, 1, bar.advance, done)
        if not threads:
            return self.serial(task, blocks, total, done)
        count = 1 if is_one_block else self._threads()
        with one_blas_thread(), self.bar(total) as bar:
            return in_threads(task, blocks, count, bar.advance, done)

    def serial(
        self, task: Callable[[B], T], blocks: Iterable[B], total: int, done: list[T] | None = None
    ) -> list[T]:
        """As `run`, in this thread, and taking each block only once the one before is done."""
        with self.bar(total) as bar:
            return in_threads(task, iter(blocks), 1, bar.advance, [] if done is None else done)

    def bar(self, total: int) -> "ProgressBar":
        """A context whose `advance` shows the progress of `total` steps."""
        return ProgressBar(total, self.progress)

    def _uses_workers(self, threads: bool) -> bool:
        """Whether `run` would send blocks to joblib's or Dask's workers."""
        import joblib

        if call_context().is_in_worker or (threads and dask_client() is None):
            return False
        # With one worker, even a cluster's, joblib would make the calls in this thread.
        return bool(joblib.effective_n_jobs(self.n_jobs) > 1)

    def _threads(self) -> int:
        wanted = -1 if self.n_jobs is None else self.n_jobs
        return wanted if wanted > 0 else max(1, _cores() + 1 + wanted)


@cache
def _cores() -> int:
    import joblib

    return joblib.cpu_count()


class ProgressBar:
    """A tqdm bar that by default appears only for long work with someone watching.

    Only the thread that made it draws it. Ctrl-C can leave tqdm's lock held, and any other
    thread would then wait for it forever.
    """

    def __init__(self, total: int, wanted: bool | None) -> None:
        self.is_wanted = bool(wanted)
        if wanted is None:
            with self._unless_stderr_fails():
                self.is_wanted = "ipykernel" in sys.modules or sys.stderr.isatty()
        self.due = time.monotonic() + (0 if wanted else _SECONDS_BEFORE_BAR)
        self.total, self.owner = total, threading.get_ident()
        self.done: dict[int, int] = {}
        self.tqdm: Any = None

    def advance(self, size: int) -> None:
        thread = threading.get_ident()
        self.done[thread] = self.done.get(thread, 0) + size
        if self.is_wanted and thread == self.owner and time.monotonic() >= self.due:
            done = sum(self.done.copy().values())
            with self._unless_stderr_fails():
                if self.tqdm is None:
                    self.tqdm = _tqdm(total=self.total, initial=done, leave=False, miniters=1)
                self.tqdm.update(done - self.tqdm.n)

    @contextmanager
    def _unless_stderr_fails(self) -> Iterator[None]:
        """Go on without a bar if standard error is absent, closed, or not quite a file."""
        try:
            yield
        except (AttributeError, OSError, TypeError, ValueError):
            self.is_wanted = False

    def __enter__(self) -> "ProgressBar":
        return self

    def __exit__(self, *_: object) -> None:
        if self.tqdm is not None:
            with self._unless_stderr_fails():
                self.tqdm.close()


def _tqdm(**options: Any) -> Any:
    from tqdm import tqdm

    # A write that fails inside tqdm would leave its lock held, so one is tried first.
    sys.stderr.write("")
    without_monitor_thread = type("tqdm", (tqdm,), {"monitor_interval": 0})
    return without_monitor_thread(**options)
