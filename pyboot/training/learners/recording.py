"""Recording one thread's warnings, while other threads record theirs or go on as usual.

`warnings.catch_warnings` swaps state that the whole process shares, and threads that leave it out
of order restore each other's. So the first recorder enters it for all, and the last one leaves.
"""

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any


class _Thread(threading.local):
    notes: list[str] | None = None


_thread, _lock = _Thread(), threading.Lock()
_shared, _recorders = ExitStack(), 0


class _WhileRecording(type):
    def __subclasscheck__(cls, subclass: type) -> bool:
        return _thread.notes is not None


class _Recorded(Warning, metaclass=_WhileRecording):
    """In a filter, it matches every warning of a thread that records, and none of another's."""


@contextmanager
def warnings_as_notes() -> Iterator[list[str]]:
    """A list that gets a sentence for each distinct warning of this thread."""
    notes: list[str] = []
    outer, _thread.notes = _thread.notes, notes
    _count(1)
    try:
        yield notes
    finally:
        _thread.notes = outer
        _count(-1)


def _count(change: int) -> None:
    global _recorders
    with _lock:
        if not _recorders:
            _divert()
        _recorders += change
        if not _recorders:
            _shared.close()


def _divert() -> None:
    _shared.enter_context(warnings.catch_warnings())
    usual = warnings.showwarning

    def show(message: Any, category: type[Warning], *where: Any, **more: Any) -> None:
        if _thread.notes is None:
            return usual(message, category, *where, **more)
        first_line = str(message).strip().partition("\n")[0].rstrip(".:")
        if (note := f"{category.__name__}: {first_line}.") not in _thread.notes:
            _thread.notes.append(note)
        return None

    warnings.showwarning = show
    warnings.simplefilter("always", _Recorded)
