"""A run of replicates: its draws, cut into blocks, and their evaluation. It can be replayed."""

import pickle
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import cloudpickle
import numpy as np

from pyboot.bootstrap.schemes.balanced import Balanced
from pyboot.bootstrap.schemes.base import Scheme
from pyboot.bootstrap.statistics.base import Context, Statistic, Values
from pyboot.checks import Array
from pyboot.engine import Engine
from pyboot.random import SERIAL_ONLY, NeedsSerial, NumpySource, RStream, Source

# After set_seed, this many bytes of R's array of draws are held at most.
MEMORY_BUDGET = 2**29
MAX_REPLAYS = 64

# The keys of NumPy's substreams.
_DRAWS, _REPLICATES, _OTHER = range(3)


@dataclass(frozen=True)
class Block:
    """Replicates from `first` on. Under NumPy, whoever runs a block draws it."""

    first: int
    size: int
    drawn: Array | None = None

    def __len__(self) -> int:
        return self.size


@dataclass(frozen=True)
class Run:
    """Replicates `first` to `first + R`. `source` stays as it was before their draws."""

    scheme: Scheme
    source: Source
    first: int
    R: int

    def blocks(self, size: int, stream: RStream | None = None) -> Iterator[Block]:
        """On R's stream, `stream` is left as the draws leave it; without it they are replayed."""
        if isinstance(self.source, RStream):
            return self._cut(self._slabs(size, stream or self.source.copy()), size)
        assert isinstance(self.source, NumpySource)
        if isinstance(self.scheme, Balanced):
            return self._cut(
                self.scheme.chunks(self.source.child(_DRAWS, self.first), self.R), size
            )
        chunk, end = self.scheme.chunk, self.first + self.R
        size = size if size < chunk else size // chunk * chunk
        return (Block(i, min(size, end - i)) for i in range(self.first, end, size))

    def draws(self, block: Block) -> Array:
        if block.drawn is not None:
            return np.ascontiguousarray(block.drawn)
        assert isinstance(self.source, NumpySource)
        chunk, start, stop = self.scheme.chunk, block.first, block.first + block.size
        drawn = None
        for first in range(start - start % chunk, stop, chunk):
            source, skipped = self.source.child(_DRAWS, first // chunk), max(start - first, 0)
            part = self.scheme.draw(source, chunk, slice(skipped, stop - first))
            if len(part) == block.size:
                return part
            drawn = np.empty((block.size, part.shape[1]), part.dtype) if drawn is None else drawn
            drawn[first + skipped - start :][: len(part)] = part
        return np.asarray(drawn)

    def _cut(self, slabs: Iterator[Array], size: int) -> Iterator[Block]:
        first = self.first
        for slab in slabs:
            for start in range(0, len(slab), size):
                part = slab[start : start + size]
                # A view would keep its slab alive while the next one is drawn.
                yield Block(first, len(part), part if len(slab) == self.R else part.copy())
                first += len(part)
            del slab, part

    def _slabs(self, size: int, stream: RStream) -> Iterator[Array]:
        scheme, R = self.scheme, self.R
        if scheme.draws_as_it_goes:
            return (scheme.draw(stream, min(size, R - i), slice(None)) for i in range(0, R, size))
        rows = max(1, MEMORY_BUDGET // scheme.bytes_each)
        if rows * MAX_REPLAYS < R:
            raise ValueError(
                f"After set_seed, R={R:,} replicates of {scheme.width:,} rows need R's array of "
                f"{R * scheme.bytes_each / 2**30:,.0f} GiB, past the limit of "
                f"{MEMORY_BUDGET * MAX_REPLAYS // 2**30} GiB. Pass rng= to draw block by block."
            )
        return _replayed(scheme, stream.copy(), [scheme.draw(stream, R, slice(rows))], R, rows)


def _replayed(
    scheme: Scheme, start: RStream, ready: list[Array], R: int, rows: int
) -> Iterator[Array]:
    yield ready.pop()
    for first in range(rows, R, rows):
        yield scheme.draw(start.copy(), R, slice(first, first + rows))


def aside(source: Source, purpose: int) -> Source:
    """A source for the statistic's own draws outside the replicates."""
    return source.child(_OTHER, purpose) if isinstance(source, NumpySource) else source


def evaluate(
    run: Run,
    statistic: Statistic,
    engine: Engine,
    stream: RStream | None = None,
    prepare: Callable[[], None] = lambda: None,
) -> Values:
    """The run's replicates. `prepare` is called between the draws and the first replicate."""
    scheme = run.scheme
    threads = statistic.is_batched and not scheme.runs_callers_code
    if isinstance(run.source, RStream):
        stream = stream or run.source.copy()
    in_step = stream is not None and scheme.draws_as_it_goes and not threads
    size = 1 if in_step and scheme.resamples_rows else statistic.block_size(run.R)
    blocks = run.blocks(size, stream)
    prepare()
    source = run.source.child(_REPLICATES) if isinstance(run.source, NumpySource) else stream
    task = _Task(run, statistic, Context(scheme.units, source or SERIAL_ONLY))
    if threads:
        return Values.join(engine.run(task, blocks, run.R))
    if not (in_step or statistic.has_drawn) and size < run.R and engine.uses_workers(threads=False):
        try:
            return _in_workers(task, blocks, engine)
        except _NeedsSerialError:
            blocks = run.blocks(size)
    return Values.join(engine.serial(task, blocks, run.R))


@dataclass(frozen=True)
class _Task:
    run: Run
    statistic: Statistic
    context: Context

    def __call__(self, block: Block) -> Values:
        context = replace(self.context, first=block.first)
        return self.run.scheme.evaluate(self.statistic, self.run.draws(block), context)


class _NeedsSerialError(Exception):
    """The statistic draws from a stream of which each worker would have its own copy."""


def _in_workers(task: _Task, blocks: Iterator[Block], engine: Engine) -> Values:
    if isinstance(task.context.source, RStream):
        task = replace(task, context=replace(task.context, source=SERIAL_ONLY))
    if _holds_generator((task.statistic, task.run.scheme)):
        raise _NeedsSerialError
    return Values.join(engine.run(partial(_guarded, task), blocks, task.run.R, threads=False))


def _holds_generator(value: object) -> bool:
    """Whether a NumPy generator of the caller's is among what would go to the workers."""
    # With a buffer callback, the contents of arrays are left out of the pickle.
    return b"__bit_generator_ctor" in cloudpickle.dumps(
        value, protocol=5, buffer_callback=lambda _: None
    )


def _guarded(task: _Task, block: Block) -> Values:
    before = _global_state()
    try:
        values = task(block)
    except NeedsSerial:
        raise _NeedsSerialError from None
    if _global_state() != before:
        raise _NeedsSerialError
    return values


def _global_state() -> bytes:
    return pickle.dumps(np.random.get_state())  # noqa: NPY002
