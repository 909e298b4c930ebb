"""Hands a task to each Dask worker once, including workers that join or restart later."""

import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from distributed import WorkerPlugin, get_worker


class _Holder(WorkerPlugin):  # type: ignore[misc,unused-ignore]
    """Unlike scattered data, a plugin survives the death of a worker."""

    def __init__(self, pickled: bytes) -> None:
        self.pickled = pickled

    def setup(self, worker: Any) -> None:
        self.task = pickle.loads(self.pickled)


@contextmanager
def installed(client: Any, name: str, pickled: bytes) -> Iterator[Callable[[], Any]]:
    """Gives a light function by which a worker finds the task."""
    client.register_plugin(_Holder(pickled), name=name)
    try:
        yield partial(_find, name)
    finally:
        client.unregister_worker_plugin(name)


def _find(name: str) -> Any:
    holder: Any = get_worker().plugins[name]
    return holder.task
