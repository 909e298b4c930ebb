"""R's random stream: one twister that threads take turns on, and R's algorithm for each draw."""

import copy
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from itertools import repeat
from typing import Any, Self, TypeVar, cast

import numpy as np

from pyboot.checks import Array
from pyboot.random import r_continuous, r_counts, r_positions, r_walk
from pyboot.random.source import SERIAL_ONLY, Source
from pyboot.random.twister import Twister, chunks

# Bounds the memory that the unwanted rows of a matrix take.
_INDICES_AT_ONCE = 2**20

M = TypeVar("M", bound=Callable[..., Any])


class _ThreadsOwn(threading.local):
    reads = 0


_this_thread = _ThreadsOwn()


def _atomic(method: M) -> M:
    """Keep other threads off the stream while a method runs."""

    @wraps(method)
    def locked(self: "RStream", *args: Any, **kwargs: Any) -> Any:
        with self._lock:
            before = self._twister.reads
            result = method(self, *args, **kwargs)
            _this_thread.reads += self._twister.reads - before
            return result

    return cast(M, locked)


class RStream(Source):
    """The draws that R makes after `set.seed(seed, sample.kind=sample_kind)`."""

    follows_r = True

    def __init__(self, seed: int, sample_kind: str = "rejection") -> None:
        self._lock = threading.RLock()
        self._start(seed, sample_kind, reads=0)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_lock"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.RLock())

    def _start(self, seed: int, sample_kind: str, reads: int) -> None:
        self._seed, self.sample_kind = seed, sample_kind
        self._kind = r_positions.SAMPLE_KINDS[sample_kind]
        self._twister = Twister.seeded(seed, reads)
        self._mark_at_seed = reads

    @contextmanager
    def reserved(self) -> Iterator[Self]:
        with self._lock:
            # The same twister under another lock, so that the holder's helper threads can draw.
            yield copy.copy(self)

    def diverge(self, seed: int) -> None:
        """In a forked process, leave the parent's draws, and a lock that its threads may hold."""
        self._lock = threading.RLock()
        self.jump(seed)

    @_atomic
    def restart(self, seed: int, sample_kind: str) -> None:
        """Reseed in place, for everyone who holds this stream. It counts as a draw."""
        self._start(seed, sample_kind, self.mark() + 1)

    @_atomic
    def jump(self, seed: int) -> None:
        """Go on as from `seed`, under the label of the seed that the caller set."""
        self._twister.reseed(seed)

    @property
    def label(self) -> str:
        kind = "" if self.sample_kind == "rejection" else f', sample_kind="{self.sample_kind}"'
        advanced = "" if self.mark() == self._mark_at_seed else ", after earlier draws"
        return f"set_seed({self._seed}{kind}){advanced}"

    @_atomic
    def bookmark(self) -> "RStream":
        twin = copy.copy(self)
        twin._twister = copy.copy(self._twister)
        return twin

    def reseeded(self, seed: int) -> "RStream":
        return RStream(int(seed), self.sample_kind)

    def for_worker(self) -> Source:
        return SERIAL_ONLY

    def mark(self) -> int:
        return self._twister.reads

    def own_mark(self) -> int:
        return _this_thread.reads

    @_atomic
    def uniforms(self, size: int) -> Array:
        return self._twister.uniforms(size)

    @_atomic
    def normals(self, size: int) -> Array:
        return r_continuous.normals(self._twister, size)

    @_atomic
    def exponentials(self, size: int) -> Array:
        return r_continuous.exponentials(self._twister, size)

    @_atomic
    def indices(self, n: int, size: int) -> Array:
        return self._kind.below(self._twister, int(n), int(size))

    @_atomic
    def index_matrix(self, n: int, rows: int, columns: int, keep: slice) -> Array:
        wanted = len(range(rows)[keep])
        if wanted == rows:
            return self.indices(n, rows * columns).reshape(columns, rows).T
        kept = np.empty((columns, wanted), np.min_scalar_type(n - 1))
        for part in chunks(columns, _INDICES_AT_ONCE // rows + 1):
            kept[part] = self.indices(n, rows * (part.stop - part.start)).reshape(-1, rows)[:, keep]
        return kept.T

    @_atomic
    def distinct(self, n: int, size: int) -> Array:
        return r_positions.distinct(self._twister, self._kind, int(n), int(size))

    @_atomic
    def skip_distinct(self, n: int, size: int) -> None:
        r_positions.skip_distinct(self._twister, self._kind, int(n), int(size))

    @_atomic
    def permutations(self, n: int, count: int) -> Array:
        return r_positions.permutations(self._twister, self._kind, int(n), count)

    @_atomic
    def weighted(self, prob: Array, size: int, replace: bool) -> Array:
        return r_positions.weighted(self._twister, self._kind, prob, size, replace)

    @_atomic
    def binomials(self, trials: Array, prob: Array) -> Array:
        trials, prob = np.asarray(trials, np.int64), np.asarray(prob, float)
        return r_counts.binomials(self._twister, trials, prob)

    @_atomic
    def poissons(self, mean: Array) -> Array:
        return r_walk.poissons(self._twister, np.asarray(mean, float))

    @_atomic
    def geometrics(self, prob: float, size: int) -> Array:
        return np.array([r_counts.geometric(self._twister, prob) for _ in range(size)], np.int64)

    @_atomic
    def gammas(self, shape: Array) -> Array:
        return r_walk.gammas(self._twister, np.asarray(shape, float))

    @_atomic
    def students(self, df: Array) -> Array:
        return np.fromiter(map(r_continuous.student, repeat(self._twister), df.tolist()), float)

    @_atomic
    def noncentral_chisquares(self, df: Array, ncp: Array) -> Array:
        pairs = zip(df.tolist(), ncp.tolist(), strict=True)
        return np.array([r_counts.noncentral_chisquare(self._twister, *pair) for pair in pairs])
