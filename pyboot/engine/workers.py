"""What happens in a worker process: the caller's settings hold, and no generator is drawn from.

A worker has its own copy of each random generator, so its draws would repeat another worker's.
It therefore compares the generators' states before and after a block, and hands back to the
caller any block that changed one.
"""

import gc
import os
import pickle
import random
import sys
import threading
import uuid
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

import cloudpickle
import numpy as np

_GENERATORS = (random.Random, np.random.RandomState, np.random.BitGenerator)
_PYTHONS_GENERATOR: Any = random.random.__self__  # type: ignore[attr-defined]
_INTERPRETER = uuid.uuid4()

# Generators and warning filters belong to a whole process, so its threads take turns.
_turn = threading.Lock()


class NeedsSerial(BaseException):
    """A worker used R's stream or another generator, which only a serial run keeps in order.

    It is no `Exception`, so that a statistic's own handlers let it through.
    """


class Guarded:
    """A task that runs the caller's code. It raises `NeedsSerial` where only the caller can."""

    def __init__(self, task: Callable[[Any], Any]) -> None:
        self.task, self.settings, self.caller = task, _Settings(), _process()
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


class _Settings:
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
