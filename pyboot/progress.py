"""The progress bar."""

import sys
import threading
import time
from typing import Any

import numpy as np

_SECONDS_BEFORE_BAR = 1.5


class Bar:
    """A tqdm bar that by default appears only for long work with someone watching."""

    def __init__(self, total: int, wanted: bool | None) -> None:
        watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        delay = 0 if wanted else _SECONDS_BEFORE_BAR if watched and wanted is None else np.inf
        self.due, self.total, self.done = time.monotonic() + delay, total, 0
        self.lock = threading.Lock()
        self.tqdm: Any = None

    def advance(self, size: int) -> None:
        with self.lock:
            self.done += size
            if self.tqdm is not None:
                self.tqdm.update(size)
            elif time.monotonic() >= self.due:
                from tqdm import tqdm

                self.tqdm = tqdm(total=self.total, initial=self.done, leave=False)

    def __enter__(self) -> "Bar":
        return self

    def __exit__(self, *_: object) -> None:
        if self.tqdm is not None:
            self.tqdm.close()
