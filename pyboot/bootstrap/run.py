"""Running replicates: cutting a scheme's draws into blocks, computing them, and replaying them.

Draws are never stored. Under NumPy each chunk of replicates has a substream, so any thread or
worker can draw any block. R has one stream, so its draws are made in order, and are replayed from
a bookmark.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from pyboot.bootstrap.schemes.base import ALL, Scheme
from pyboot.bootstrap.statistics.base import (
    UNFINISHED,
    Context,
    Definition,
    Statistic,
    Values,
    described,
    fastest,
)
from pyboot.bootstrap.units import Units
from pyboot.checks import Array, must_fit, plural
from pyboot.display import facts
from pyboot.engine import Engine, NeedsSerial, scratch_array
from pyboot.random import Source

T = TypeVar("T")

# After set_seed, this many bytes of R's array of draws are held at a time.
MEMORY_BUDGET = 2**30
# R fills that array by column, so each further part of it costs a pass over all the draws.
_MOST_PASSES = 32
# A replayed block has at most this many draws, and this many replicates, to bound its memory.
_REPLAYED_DRAWS, _REPLAYED_REPLICATES = 2**22, 2**12
# Two values of one replicate that are this close differ only by the order of their sums.
_SAME_VALUE = 1e-8
# A note quotes this many of the skipped errors' messages.
_ERRORS_QUOTED = 3
# The attribute by which an error carries its run's finished replicates to `keeping_finished`.
_FINISHED = "_finished_run"
_HOW_TO_KEEP = (
    "are not lost: the result so far is this exception's `partial` (at a prompt, "
    "sys.last_value.partial), and its extend() draws more."
)

# NumPy's substreams: for the scheme, and for the statistic's own draws in and outside replicates.
_SCHEME, _IN_REPLICATES, _OUTSIDE_REPLICATES = range(3)


@dataclass(frozen=True, eq=False)
class Run:
    """The `values` of a statistic's replicates, and all that it takes to draw them again.

    `batches` has the first draws and those of each extension. `source` goes on after them.
    With `skips_errors`, a replicate that raises an error is NaN.
    """

    statistic: Statistic
    batches: tuple["_Batch", ...]
    values: Values
    source: Source
    engine: Engine
    skips_errors: bool = False
    _memo: dict[str, Any] = field(default_factory=dict, init=False)

    @classmethod
    def start(
        cls,
        definition: Definition,
        scheme: Scheme,
        source: Source,
        engine: Engine,
        R: int,
        skips_errors: bool = False,
    ) -> "Run":
        """Draw `R` replicates, and compute the estimate at the point where R does."""
        _check_size(R, 1)
        context = estimate_context(scheme.units, source)
        if scheme.estimates_first:
            definition = definition.estimate(context)
        with _stream_for(definition, scheme, source) as stream:
            scheme = _fastest_scheme(definition, scheme, source, engine)
            batch, blocks = _Batch.draw(scheme, stream, 0, R)
            statistic = definition.estimate(context)
            _check_size(R, len(statistic.t0))
            no_values = Values(np.empty((0, len(statistic.t0))))
            empty = cls(statistic, (), no_values, source, engine, skips_errors)
            return empty._with_batch(batch, blocks)

    def extended(self, R: int) -> "Run":
        """This run with `R` more replicates."""
        done, statistic = len(self.values.t), self.statistic
        statistic.check_unchanged(self.scheme.units)
        _check_size(done + R, len(statistic.t0))
        with _stream_for(statistic, self.scheme, self.source) as stream:
            scheme = _fastest_scheme(statistic, self.scheme, self.source, self.engine)
            return self._with_batch(*_Batch.draw(scheme, stream, done, R))

    def _with_batch(self, batch: "_Batch", blocks: "_Blocks") -> "Run":
        """This run with a new batch. An error carries the run up to the replicate that it ended."""
        task = _Task.of(batch, self.statistic, self.source, self.skips_errors)
        done: list[Values] = []
        try:
            return self._joined(batch, _compute(task, blocks, self.engine, done))
        except BaseException as error:
            end = batch.first + sum(len(part.t) for part in done)
            first, last_part = vars(error).pop(UNFINISHED, (None, None))
            if first == end and len(last_part.t):
                done.append(last_part)
            if done:
                values = Values.join(done)
                vars(error)[_FINISHED] = self._joined(replace(batch, kept=len(values.t)), values)
            raise

    def _joined(self, batch: "_Batch", more: Values) -> "Run":
        values = Values.join([self.values, more]) if self.batches else more
        if values.errors:
            others = [note for note in values.cautions if note != _error_note(self.values)]
            values = replace(values, cautions=(_error_note(values), *others))
        batch = replace(batch, scheme=batch.scheme.as_positions)
        return replace(self, batches=(*self.batches, batch), values=values)

    @property
    def scheme(self) -> Scheme:
        return self.batches[0].scheme

    def replay(self) -> Iterator[Array]:
        """The draws again, a block at a time."""
        size = max(1, min(_REPLAYED_DRAWS // self.scheme.width, _REPLAYED_REPLICATES))
        return (batch.draws(block, {}) for batch in self.batches for block in batch.replay(size))

    def frequencies(self) -> Iterator[Array]:
        return map(self.scheme.frequencies, self.replay())

    def evaluate(self, statistic: Statistic) -> Values:
        """Another statistic of the same replicates."""
        tasks = (
            _Task.of(batch, statistic, batch.start.bookmark(), self.skips_errors)
            for batch in self.batches
        )
        return Values.join([task.run(task.batch.replay, self.engine, []) for task in tasks])

    def context(self, units: Units | None = None) -> Context:
        """For computing the statistic outside the replicates, as the jackknife does."""
        self.statistic.check_unchanged(self.scheme.units)
        source = self.source.substream(_OUTSIDE_REPLICATES, 1)
        return Context(units or self.scheme.units, source, skips_errors=self.skips_errors)

    def remembered(self, key: str, compute: Callable[[], T]) -> T:
        """A costly value that depends on this run alone, computed once."""
        if key not in self._memo:
            self._memo[key] = compute()
        return self._memo[key]

    def about(self, names_scheme: bool = True) -> str:
        """The lines of a printout that say what was computed."""
        scheme = self.scheme
        lines = {
            "Scheme": names_scheme and scheme.name,
            "Replicates": f"{len(self.values.t):,}, of {scheme.units} {scheme.detail}".rstrip(),
            "Computed": self.values.computed,
            "Seed": self.batches[0].start.label,
        }
        return f"{self.statistic.description}\n{facts(lines)}"

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_memo": {}}


@contextmanager
def keeping_finished(result_of: Callable[[Run], Any]) -> Iterator[None]:
    """Give an error or a Ctrl-C that ends a run the result so far, and a note on how to get it."""
    try:
        yield
    except BaseException as error:
        if (run := vars(error).pop(_FINISHED, None)) is not None:
            # A bootstrap inside the statistic may have left its own.
            notes = [note for note in getattr(error, "__notes__", ()) if _HOW_TO_KEEP not in note]
            vars(error).update(partial=result_of(run), __notes__=notes)
            note = f"Finished replicates ({len(run.values.t):,}) {_HOW_TO_KEEP}"
            can_skip = isinstance(error, Exception) and not run.statistic.is_batched
            error.add_note(note + " To go on past errors, pass on_error='nan'." * can_skip)
        raise


def _error_note(values: Values) -> str:
    counts = Counter(values.errors)
    quoted = [f"{text} ({plural(n, 'time')})" for text, n in counts.most_common(_ERRORS_QUOTED)]
    return (
        f"{len(values.errors):,} of {plural(len(values.t), 'replicate')} raised an error: "
        f"{'; '.join(quoted)}{'; and others' * (len(counts) > _ERRORS_QUOTED)}."
    )


def estimate_context(units: Units, source: Source) -> Context:
    """For computing a statistic on the original data."""
    return Context(units, source.substream(_OUTSIDE_REPLICATES, 0), noun="")


def _check_size(R: int, terms: int) -> None:
    must_fit(f"R={R:,} replicates of {plural(terms, 'value')}", 8 * R * terms, "Lower R.")


def _fastest_scheme(
    statistic: Definition, scheme: Scheme, source: Source, engine: Engine
) -> Scheme:
    return scheme.as_frequencies(source, engine) if statistic.is_batched else scheme


def _stream_for(
    statistic: Definition, scheme: Scheme, source: Source
) -> AbstractContextManager[Source]:
    """Keeps other threads' draws from coming between those of a scheme that draws as it goes.

    The user's code may wait for threads that draw, so it always runs with the stream free.
    """
    runs_user_code = scheme.runs_callers_code or not statistic.is_batched
    is_reserved = scheme.draws_as_it_goes and not runs_user_code
    return source.reserved() if is_reserved else nullcontext(source)


# Drawing


@dataclass(frozen=True)
class _Block:
    """`size` replicates from `first` on. If they are not `drawn`, whoever runs them draws them."""

    first: int
    size: int
    drawn: Array | None = None

    def __len__(self) -> int:
        return self.size

    def up_to(self, end: int) -> "_Block":
        size = min(self.size, end - self.first)
        return _Block(self.first, size, None if self.drawn is None else self.drawn[:size])


# Gives a batch's blocks, in order, when told their largest size. Unless the scheme draws as it
# goes, a second call gives the same draws.
_Blocks = Callable[[int], Iterator[_Block]]


@dataclass(frozen=True)
class _Batch:
    """`R` replicates from `first` on. `start` stays as the source was before their draws.

    Where a scheme draws as it goes, the statistic may use R's stream between its draws. `resumed`
    has the stream as the scheme found it then, by the number of replicates drawn so far.
    A batch that an error ended has only its first `kept` replicates, though R drew them all.
    """

    scheme: Scheme
    start: Source
    first: int
    R: int
    resumed: dict[int, Source] = field(default_factory=dict)
    kept: int | None = None

    @classmethod
    def draw(cls, scheme: Scheme, source: Source, first: int, R: int) -> tuple["_Batch", _Blocks]:
        """A new batch and its blocks. R's stream moves on, now or as they are taken, as in R."""
        with source.reserved() as stream:
            batch = cls(scheme, stream.bookmark(), first, R)
            if not source.follows_r:
                return batch, batch.replay
            if scheme.draws_as_it_goes:
                return batch, lambda size: batch._cut(batch._drawn_in_turn(source, size), size)
            # Drawing the first part moves the stream past the whole array.
            ready = [scheme.draw(stream, R, slice(batch._part_size))]
            return batch, lambda size: batch._cut(batch._array_in_parts(ready), size)

    def replay(self, size: int) -> Iterator[_Block]:
        """The blocks again, with no effect on R's stream."""
        end = self.first + (self.kept or self.R)
        for block in self._all_blocks(size):
            yield block.up_to(end)
            if block.first + block.size >= end:
                return
            del block  # which may hold a large part of R's array

    def _all_blocks(self, size: int) -> Iterator[_Block]:
        if not self.start.follows_r:
            return self._numpy_blocks(size)
        if self.scheme.draws_as_it_goes:
            return self._cut(self._replayed_in_turn(size), size)
        return self._cut(self._array_in_parts([]), size)

    def draws(self, block: _Block, latest: dict[int, Array]) -> Array:
        """A block's draws. Under NumPy they are its share of each chunk that it overlaps.

        `latest` keeps the last chunk drawn, so that the small blocks within it draw it only once.
        """
        if block.drawn is not None:
            return block.drawn
        chunk, start, stop = self.scheme.chunk, block.first, block.first + block.size
        drawn = None
        for first in range(start - start % chunk, stop, chunk):
            skipped = max(start - first, 0)
            part = self._chunk(first, latest)[skipped : stop - first]
            if len(part) == block.size:
                return part
            if drawn is None:
                drawn = scratch_array((block.size, part.shape[1]), part.dtype)
            drawn[first + skipped - start :][: len(part)] = part
        return np.asarray(drawn)

    def _chunk(self, first: int, latest: dict[int, Array]) -> Array:
        if (drawn := latest.get(first)) is None:
            latest.clear()
            size, wanted = self.scheme.chunk, slice(self.first + self.R - first)
            drawn = self.scheme.draw(self.start.substream(_SCHEME, first // size), size, wanted)
            latest[first] = drawn
        return drawn

    def _numpy_blocks(self, size: int) -> Iterator[_Block]:
        chunks = self.scheme.dependent_chunks(self.start.substream(_SCHEME, self.first), self.R)
        if chunks is not None:
            return self._cut(chunks, size)
        chunk, end = self.scheme.chunk, self.first + self.R
        size = size if size < chunk else size // chunk * chunk
        return (_Block(first, min(size, end - first)) for first in range(self.first, end, size))

    def _cut(self, parts: Iterator[Array], size: int) -> Iterator[_Block]:
        first = self.first
        for part in parts:
            for start in range(0, len(part), size):
                rows = part[start : start + size]
                # A view would keep its part alive while the next one is drawn.
                yield _Block(first, len(rows), rows if len(part) == self.R else rows.copy("K"))
                first += len(rows)
            del part, rows

    def _array_in_parts(self, ready: list[Array]) -> Iterator[Array]:
        """R's array of all draws. `ready` may hold its first part, and keeps it if that is all."""
        size = self._part_size
        for first in range(0, self.R, size):
            if ready:
                yield ready[0] if size >= self.R else ready.pop()
            else:
                yield self.scheme.draw(self.start.bookmark(), self.R, slice(first, first + size))

    @property
    def _part_size(self) -> int:
        """How many rows of R's array fit in memory at a time."""
        scheme, R = self.scheme, self.R
        rows = max(1, MEMORY_BUDGET // scheme.bytes_each)
        if rows * _MOST_PASSES < R:
            raise ValueError(
                f"After set_seed, R={R:,} replicates of {scheme.width:,} rows need R's array of "
                f"{R * scheme.bytes_each / 2**30:,.0f} GiB, past the limit of "
                f"{MEMORY_BUDGET * _MOST_PASSES // 2**30} GiB. Pass rng= to draw block by block."
            )
        return rows

    def _drawn_in_turn(self, source: Source, size: int) -> Iterator[Array]:
        mark = self.start.mark()
        for done in range(0, self.R, size):
            with source.reserved() as stream:
                if stream.mark() != mark and self.scheme.has_positions:
                    self.resumed[done] = stream.bookmark()
                drawn = self.scheme.draw(stream, min(size, self.R - done), ALL)
                mark = stream.mark()
            yield drawn

    def _replayed_in_turn(self, size: int) -> Iterator[Array]:
        stream = self.start.bookmark()
        for start, stop in pairwise(sorted({*range(0, self.R, size), *self.resumed, self.R})):
            stream = self.resumed[start].bookmark() if start in self.resumed else stream
            yield self.scheme.draw(stream, stop - start, ALL)


# Computing


def _compute(task: "_Task", blocks: _Blocks, engine: Engine, done: list[Values]) -> Values:
    """A new batch's values: by the statistic's faster form, or else by the statistic itself."""
    if task.must_run_in_order or task.batch.scheme.runs_callers_code:
        return task.run(blocks, engine, done)
    values, why = fastest(
        task.statistic, lambda form: replace(task, statistic=form).run(blocks, engine, done)
    )
    if not why:
        return values
    return replace(
        values, computed=f"one replicate at a time, because of {why[0]}", cautions=why[1:]
    )


@dataclass(frozen=True)
class _Task:
    """Computes a statistic on the blocks of a batch, in a thread or in a worker."""

    batch: _Batch
    statistic: Statistic
    context: Context
    is_in_worker: bool = False
    _latest_chunk: dict[int, Array] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, batch: _Batch, statistic: Statistic, source: Source, skips_errors: bool) -> "_Task":
        own = source.substream(_IN_REPLICATES)
        return cls(batch, statistic, Context(batch.scheme.units, own, skips_errors=skips_errors))

    @property
    def is_batched(self) -> bool:
        return self.statistic.is_batched and not self.batch.scheme.runs_callers_code

    @property
    def takes_turns(self) -> bool:
        """Whether the scheme and the user's code take turns on R's stream."""
        shares_stream = self.batch.start.follows_r and not self.is_batched
        return shares_stream and self.batch.scheme.draws_as_it_goes

    @property
    def must_run_in_order(self) -> bool:
        return self.takes_turns or self.statistic.has_drawn

    def run(self, blocks: _Blocks, engine: Engine, done: list[Values]) -> Values:
        """`done` holds the values of this attempt's first blocks, even after an error."""
        done.clear()
        scheme, R = self.batch.scheme, self.batch.R
        is_one_by_one = self.takes_turns and scheme.has_positions
        size = 1 if is_one_by_one else scheme.block_size(self.statistic, R)
        if self.must_run_in_order:
            return Values.join(engine.serial(self, blocks(size), R, done))
        return Values.join(engine.run(self, blocks(size), R, threads=self.is_batched, done=done))

    def __call__(self, block: _Block) -> Values:
        values = self._evaluate(block)
        if block.first == self.batch.first and not self.is_batched and self.is_in_worker:
            self._check_repeatable(block, values.t[0])
        return values

    def _draws(self, block: _Block) -> Array:
        return self.batch.draws(block, self._latest_chunk)

    def _evaluate(self, block: _Block) -> Values:
        context, draws = replace(self.context, first=block.first), self._draws(block)
        if self.is_batched or self.statistic.can_skip_errors or not context.skips_errors:
            return self.batch.scheme.evaluate(self.statistic, draws, context)
        return Values.join([self._or_nan(block.first + i, draws[[i]]) for i in range(len(draws))])

    def _or_nan(self, replicate: int, draws: Array) -> Values:
        context = replace(self.context, first=replicate)
        try:
            return self.batch.scheme.evaluate(self.statistic, draws, context)
        except Exception as error:
            return Values(np.full((1, len(self.statistic.t0)), np.nan), errors=[described(error)])

    def _check_repeatable(self, block: _Block, value: Array) -> None:
        """Finds state that workers cannot watch: a counter, or another library's generator."""
        again = self._evaluate(_Block(block.first, 1, self._draws(block)[:1])).t[0]
        if not np.allclose(again, value, rtol=_SAME_VALUE, atol=0, equal_nan=True):
            raise NeedsSerial

    def __getstate__(self) -> dict[str, Any]:
        """The copy for a worker, which cannot draw from R's stream."""
        context = replace(self.context, source=self.context.source.for_worker())
        return vars(self) | {"context": context, "is_in_worker": True, "_latest_chunk": {}}
