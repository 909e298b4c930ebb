"""Running blocks in other processes, joblib's or Dask's, and pickling what they need.

A worker has its own copy of each random generator, so its draws would repeat another worker's.
It therefore compares the generators' states before and after a block of the caller's code, and
hands back any block that changed one. The caller then runs the rest itself.
"""

import gc
import itertools
import os
import pickle
import random
import sys
import threading
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sized
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass, fields
from functools import partial
from typing import Any, TypeVar

import cloudpickle
import numpy as np

from pyboot.context import changed_context
from pyboot.engine.threads import one_blas_thread, reusing_scratch

B = TypeVar("B", bound=Sized)
T = TypeVar("T")

_GENERATORS = (random.Random, np.random.RandomState, np.random.BitGenerator)
_PYTHONS_GENERATOR: Any = random.random.__self__  # type: ignore[attr-defined]
_INTERPRETER = uuid.uuid4()

# Generators and warning filters belong to a whole process, so its threads take turns.
_turn = threading.Lock()
# The task that this worker last unpickled.
_received = threading.local()


class NeedsSerial(BaseException):
    """A worker used R's stream or another generator, which only a serial run keeps in order.

    It is no `Exception`, so that a statistic's own handlers let it through.
    """


def in_workers(
    task: Callable[[B], T],
    blocks: Iterator[B],
    n_jobs: int | None,
    advance: Callable[[int], None],
    threads: bool,
    results: list[T],
) -> Iterator[B]:
    """Add to `results` until a worker hands a block back. Returns the blocks from there on."""
    import joblib

    unfinished: deque[B] = deque()
    handed_back = threading.Event()

    def calls(find: Callable[[], Any]) -> Iterator[Any]:
        while not handed_back.is_set() and (block := next(blocks, None)) is not None:
            unfinished.append(block)
            yield joblib.delayed(_in_worker)(find, block, threads)

    form = "generator" if _backend().supports_return_generator else "list"
    with _shipped(task if threads else _WatchedTask(task)) as find:
        for is_done, result in joblib.Parallel(n_jobs, return_as=form, batch_size=1)(calls(find)):
            if not is_done:
                handed_back.set()
            if not handed_back.is_set():
                results.append(result)
                advance(len(unfinished.popleft()))
    return itertools.chain(unfinished, blocks)


def _shipped(task: Any) -> AbstractContextManager[Callable[[], Any]]:
    """Sends a task to each worker once, and gives the function by which a worker finds it."""
    name, pickled = f"pyboot-{uuid.uuid4().hex}", cloudpickle.dumps(task)
    if (client := dask_client()) is not None:
        from pyboot.engine.cluster import installed

        return installed(client, name, pickled)
    # As one array, it is written once to memory that joblib's processes share.
    return nullcontext(partial(_unpacked, name, np.frombuffer(pickled, np.uint8)))


def _unpacked(name: str, pickled: Any) -> Any:
    if getattr(_received, "name", None) != name:
        _received.task, _received.name = pickle.loads(pickled), name
    return _received.task


def _in_worker(find: Callable[[], Any], block: Sized, threads: bool) -> tuple[bool, Any]:
    """Whether the block could be done here, and its result."""
    try:
        with (
            changed_context(is_in_worker=True, source=None),
            reusing_scratch(),
            one_blas_thread() if threads else nullcontext(),
        ):
            return True, find()(block)
    except NeedsSerial:
        return False, None


def _backend() -> Any:
    from joblib.parallel import get_active_backend

    return get_active_backend()[0]


def dask_client() -> Any:
    return getattr(_backend(), "client", None)


class _WatchedTask:
    """A task that runs the caller's code. It raises `NeedsSerial` where only the caller can."""

    def __init__(self, task: Callable[[Any], Any]) -> None:
        self.task, self.settings, self.caller = task, _CallersSettings(), _process()
        self.generators: list[Any] | None = None
        self.modules_searched = 0

    def __call__(self, block: Any) -> Any:
        # The caller's own threads would draw from the real generators, in no fixed order.
        if _process() == self.caller:
            raise NeedsSerial
        with _turn, self.settings.applied():
            if self.generators is None:
                self.generators = _live_generators()
            result = self._without_draws(block, self.generators)
            # The first block, or one that imports a module, may have made a generator and used it.
            if self.modules_searched != len(sys.modules):
                known, self.generators = set(map(id, self.generators)), _live_generators()
                self.modules_searched = len(sys.modules)
                if not known.issuperset(map(id, self.generators)):
                    self._without_draws(block, self.generators)
            return result

    def _without_draws(self, block: Any, generators: list[Any]) -> Any:
        import joblib

        before = list(map(_state, generators))
        result = self.task(block)
        drawn = [g for g, state in zip(generators, before, strict=True) if _state(g) != state]
        # Dask itself draws from Python's generator. Draws that are not the task's change no result.
        if drawn == [_PYTHONS_GENERATOR] and threading.current_thread() != threading.main_thread():
            if joblib.hash(self.task(block)) != joblib.hash(result):
                raise NeedsSerial
        elif drawn:
            raise NeedsSerial
        return result


def _process() -> tuple[uuid.UUID, int]:
    """Differs between machines, and between a process and its forks."""
    return _INTERPRETER, os.getpid()


def _live_generators() -> list[Any]:
    """Every generator of NumPy's or Python's in this process, whoever holds it."""
    objects = gc.get_objects()
    kinds = {kind for kind in set(map(type, objects)) if issubclass(kind, _GENERATORS)}
    return [each for each in objects if type(each) in kinds]


def _state(generator: Any) -> object:
    if isinstance(generator, random.Random):
        return random.Random.getstate(generator)
    return pickle.dumps(generator.__getstate__())


class _CallersSettings:
    """The caller's warning filters, NumPy's error handling and scikit-learn's configuration."""

    def __init__(self) -> None:
        contexts = [partial(np.errstate, **np.geterr())]
        if sklearn := sys.modules.get("sklearn"):
            contexts.append(partial(sklearn.config_context, **sklearn.get_config()))
        self.contexts = list(map(cloudpickle.dumps, contexts))
        self.filters = list(map(cloudpickle.dumps, warnings.filters))

    @contextmanager
    def applied(self) -> Iterator[None]:
        # Loading comes first, since a package may add filters as it is imported.
        contexts, filters = list(_loaded(self.contexts)), list(_loaded(self.filters))
        with warnings.catch_warnings(), ExitStack() as stack:
            warnings.resetwarnings()
            warnings.filters.extend(filters)  # type: ignore[attr-defined]
            for context in contexts:
                stack.enter_context(context())
            yield


def _loaded(pickles: list[bytes]) -> Iterator[Any]:
    for pickled in pickles:
        # The setting of a package that this worker lacks has nothing to act on.
        with suppress(ImportError):
            yield pickle.loads(pickled)


@dataclass(frozen=True)
class Portable:
    """A stand-in that pickles as its value, even if that holds a lambda or a local function."""

    value: Any

    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.loads, (cloudpickle.dumps(self.value),)


def reduced(result: Any) -> tuple[Any, ...]:
    """The `__reduce__` of a dataclass that may hold such functions anywhere."""
    state = {field.name: getattr(result, field.name) for field in fields(result) if field.init}
    return _restored, (type(result), Portable(state))


def _restored(kind: type, state: dict[str, Any]) -> Any:
    return kind(**state)
