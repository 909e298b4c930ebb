"""Evaluates a statistic on a run's blocks: in threads, in workers, or in step with R's stream."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pyboot.bootstrap.run import REPLICATES, Block, Run, aside
from pyboot.bootstrap.schemes.base import Scheme
from pyboot.bootstrap.statistics.base import Context, Statistic, Values
from pyboot.checks import Array, must_fit, plural
from pyboot.engine import Engine
from pyboot.random import SERIAL_ONLY, NeedsSerial, NumpySource, RStream, Source

# Two values of one replicate that are this close differ only by the order of their sums.
_SAME_VALUE = 1e-8


def replicate(
    statistic: Statistic, scheme: Scheme, source: Source, engine: Engine, first: int, R: int
) -> tuple[Run, Values]:
    """Draw replicates from `first` on. The first run also estimates, at the point where R does."""
    _check_size(first + R, 1)
    original = Context(scheme.units, aside(source, 0), noun="")
    if not first and scheme.estimates_first:
        statistic.estimate(original)
    with source.reserved() as own:
        run = Run(scheme, own.copy() if isinstance(own, RStream) else own, first, R)
        task = _Task.of(run, statistic, source)
        if task.is_batched and scheme.draws_as_it_goes:
            return run, _estimate_and_run(task, run.blocks(task.size, own), original, engine)
        # The caller's code may wait for threads that draw, so it runs with the stream free.
        blocks = run.blocks(task.size, source if scheme.draws_as_it_goes else own)
    return run, _estimate_and_run(task, blocks, original, engine)


def _estimate_and_run(
    task: "_Task", blocks: Iterator[Block], original: Context, engine: Engine
) -> Values:
    run, statistic = task.run, task.statistic
    if not run.first and not run.scheme.estimates_first:
        statistic.estimate(original)
    _check_size(run.first + run.R, len(statistic.t0))
    return _values(task, blocks, engine)


def evaluate(run: Run, statistic: Statistic, engine: Engine) -> Values:
    """Another statistic of the same replicates."""
    source = run.source.copy() if isinstance(run.source, RStream) else run.source
    task = _Task.of(run, statistic, source)
    return _values(task, run.blocks(task.size), engine)


def _check_size(R: int, terms: int) -> None:
    must_fit(f"R={R:,} replicates of {plural(terms, 'value')}", 8 * R * terms, "Lower R.")


@dataclass(frozen=True)
class _Task:
    run: Run
    statistic: Statistic
    context: Context
    is_copy: bool = False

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
        return self.run.scheme.block_size(self.statistic, self.run.R)

    def __getstate__(self) -> dict[str, Any]:
        """The copy for a worker, which has no stream of R's to draw from."""
        source = SERIAL_ONLY if isinstance(self.context.source, RStream) else self.context.source
        return vars(self) | {"context": replace(self.context, source=source), "is_copy": True}

    def __call__(self, block: Block) -> Values:
        values = self._evaluate(block)
        if block.first == self.run.first and not self.is_batched and self.is_copy:
            self._check_repeatable(block, values.t[0])
        return values

    def _evaluate(self, block: Block) -> Values:
        context = replace(self.context, first=block.first)
        return self.run.scheme.evaluate(self.statistic, self.run.draws(block), context)

    def _check_repeatable(self, block: Block, value: Array) -> None:
        """Finds state that workers cannot watch: a counter, or another library's generator."""
        again = self._evaluate(Block(block.first, 1, self.run.draws(block)[:1])).t[0]
        if not np.allclose(again, value, rtol=_SAME_VALUE, atol=0, equal_nan=True):
            raise NeedsSerial


def _values(task: _Task, blocks: Iterator[Block], engine: Engine) -> Values:
    if not task.is_batched and (task.is_in_step or task.statistic.has_drawn):
        return Values.join(engine.serial(task, blocks, task.run.R))
    return Values.join(engine.run(task, blocks, task.run.R, threads=task.is_batched))
