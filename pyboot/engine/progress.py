"""The progress bar."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_SECONDS_BEFORE_BAR = 1.5


class Bar:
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

    def __enter__(self) -> "Bar":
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
