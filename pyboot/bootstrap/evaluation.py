"""Evaluates a statistic on a run's blocks: in threads, in workers, or in step with R's stream."""

import pickle
import random
import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import cloudpickle
import numpy as np

from pyboot.bootstrap.run import REPLICATES, Block, Run, aside
from pyboot.bootstrap.schemes.base import Scheme
from pyboot.bootstrap.statistics.base import Context, Statistic, Values
from pyboot.checks import must_fit, plural
from pyboot.engine import Engine
from pyboot.random import SERIAL_ONLY, NeedsSerial, NumpySource, RStream, Source


def replicate(
    statistic: Statistic, scheme: Scheme, source: Source, engine: Engine, first: int, R: int
) -> tuple[Run, Values]:
    """Draw replicates from `first` on. The first run also estimates, at the point where R does."""
    _check_size(first + R, 1)
    original = Context(scheme.units, aside(source, 0), noun="")
    if not first and scheme.estimates_first:
        statistic.estimate(original)
    run = Run(scheme, source.copy() if isinstance(source, RStream) else source, first, R)
    task = _Task.of(run, statistic, source)
    blocks = run.blocks(task.size, source)
    if not first and not scheme.estimates_first:
        statistic.estimate(original)
    _check_size(first + R, len(statistic.t0))
    return run, _values(task, blocks, engine)


def evaluate(run: Run, statistic: Statistic, engine: Engine) -> Values:
    """Another statistic of the same replicates."""
    source = run.source.copy() if isinstance(run.source, RStream) else run.source
    task = _Task.of(run, statistic, source)
    return _values(task, run.blocks(task.size, source), engine)


def _check_size(R: int, terms: int) -> None:
    must_fit(f"R={R:,} replicates of {plural(terms, 'value')}", 8 * R * terms, "Lower R.")


@dataclass(frozen=True)
class _Task:
    run: Run
    statistic: Statistic
    context: Context

    @classmethod
    def of(cls, run: Run, statistic: Statistic, source: Source) -> "_Task":
        own = source.child(REPLICATES) if isinstance(source, NumpySource) else source
        return cls(run, statistic, Context(run.scheme.units, own))

    @property
    def is_batched(self) -> bool:
        return self.statistic.is_batched and not self.run.scheme.runs_callers_code

    @property
    def is_in_step(self) -> bool:
        """Whether the scheme and the caller's code take turns on R's stream."""
        shares_stream = isinstance(self.run.source, RStream) and not self.is_batched
        return shares_stream and self.run.scheme.draws_as_it_goes

    @property
    def size(self) -> int:
        if self.is_in_step and self.run.scheme.resamples_rows:
            return 1
        return self.statistic.block_size(self.run.R)

    def __call__(self, block: Block) -> Values:
        context = replace(self.context, first=block.first)
        return self.run.scheme.evaluate(self.statistic, self.run.draws(block), context)


def _values(task: _Task, blocks: Iterator[Block], engine: Engine) -> Values:
    R = task.run.R
    if task.is_batched:
        return Values.join(engine.run(task, blocks, R))
    is_serial = task.is_in_step or task.statistic.has_drawn or task.size >= R
    if not is_serial and engine.uses_workers(threads=False):
        try:
            return _in_workers(task, blocks, engine)
        except _NeedsSerialError:
            blocks = task.run.blocks(task.size)
    return Values.join(engine.serial(task, blocks, R))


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
    # A Dask worker runs tasks in side threads, and draws from Python's generator itself.
    is_alone = threading.current_thread() is threading.main_thread()
    return pickle.dumps((np.random.get_state(), is_alone and random.getstate()))  # noqa: NPY002
