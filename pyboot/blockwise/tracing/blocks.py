"""Computes a block of a user's function: in passes on stand-ins, and the rest by plain calls."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, Protocol

import numpy as np

import pyboot.blockwise.twins  # noqa: F401  (it fills the vocabulary)
from pyboot.blockwise.tracing.operands import by_label, dense, for_each_replicate
from pyboot.blockwise.tracing.rounding import is_close
from pyboot.blockwise.tracing.screening import WARNINGS_LOCK, Screen
from pyboot.blockwise.tracing.standins import performed, run_twin, unwrapped_result, wrapped
from pyboot.blockwise.tracing.trace import (
    FEWEST_REPLICATES,
    GuideFailed,
    Mismatch,
    Operation,
    Record,
    Stop,
    TooLarge,
    Trace,
    Traced,
    Unknown,
    real_of,
    require,
    reserve,
    substituted,
)
from pyboot.blockwise.twins.shapes import Codes
from pyboot.checks import Array
from pyboot.context import changed_context
from pyboot.engine import LeaveOut, checkpoint

# How many guides may fail in a row before the function is taken to fail on most resamples.
_MOST_FAILED_GUIDES = 8
# Replicates times rows: enough to spread the cost of the guide's real calls, and little memory.
_CELLS_IN_BLOCK, _LARGEST_BLOCK = 2**20, 2**13
# The guide costs a plain call, so even a block of very many rows needs this many replicates.
_SMALLEST_BLOCK = 3 * FEWEST_REPLICATES
# The passes of the first block that have a replicate checked against the function itself.
_CHECKED_PASSES = 3


class BlockArguments(Protocol):
    """What the function gets in each replicate of a block."""

    def __len__(self) -> int: ...

    def real(self, replicate: int) -> tuple[Any, ...]:
        """The arguments of one plain call."""

    def traced(self, replicates: Array) -> tuple[Any, ...]:
        """Those of the first of these replicates, with `Traced` for each that varies."""


@dataclass
class _Progress:
    """A block's values so far, each replicate's notes, and the replicates of each pass."""

    t: Array
    notes: dict[int, list[str]] = field(default_factory=dict)
    passes: list[Array] = field(default_factory=list)


class BoundedLeaveOut(LeaveOut):
    """A jackknife block of any size. One that needs more than the closed forms is cut up."""

    @cached_property
    def array(self) -> Array:  # type: ignore[override]
        reserve(len(self), self.n)
        return LeaveOut(self.rows, self.n).array

    def take(self, replicates: Array) -> "BoundedLeaveOut":
        return BoundedLeaveOut(self.rows[replicates], self.n)

    def tile(self, columns: slice, rows: Array | slice = slice(None)) -> Array:
        reserve(len(self.rows[rows]), self.n)
        return super().tile(columns, rows)


def block_size_for(rows: int) -> int:
    return min(max(_CELLS_IN_BLOCK // rows, _SMALLEST_BLOCK), _LARGEST_BLOCK)


@dataclass(frozen=True)
class ByBlocks:
    """`row` turns what `function` returns into its `width` numbers.

    Nothing here has a side effect. Where the plain loop must take over, it raises `Unknown`.
    """

    function: Callable[..., Any]
    row: Callable[[Any], Any]
    width: int
    cache: dict[Any, Any] = field(default_factory=dict)

    def __call__(
        self, arguments: BlockArguments, checks: bool = True, errors: list[Exception] | None = None
    ) -> tuple[Array, list[str]]:
        """A row of values for each replicate, and the notes that their fits made.

        Given a list of `errors`, a replicate that raises adds to it, and its values are NaN.
        """
        require(np.geterr()["under"] == "ignore", "NumPy's setting for underflow")
        progress = _Progress(np.empty((len(arguments), self.width)))
        singles, cause = self._in_passes(arguments, progress)
        if len(singles) > max(len(arguments) // 2, FEWEST_REPLICATES):
            raise Unknown(cause)
        for replicate in sorted(singles):
            with changed_context(notes=progress.notes.setdefault(replicate, [])):
                progress.t[replicate] = self._plain_call(partial(arguments.real, replicate), errors)
        for done in progress.passes[:_CHECKED_PASSES] if checks else ():
            self._check(arguments, done[-1], progress.t)
        return progress.t, [note for _, notes in sorted(progress.notes.items()) for note in notes]

    def _check(self, arguments: BlockArguments, replicate: int, t: Array) -> None:
        """Compare a replicate with a call of the function itself, which has no side effect."""
        try:
            with changed_context(notes=[]), WARNINGS_LOCK:
                real = self.row(self.function(*arguments.real(replicate)))
        except Exception as error:
            raise Unknown("an exception") from error
        if not is_close(t[replicate], np.broadcast_to(real, self.width), among=t):
            raise Mismatch("the result")

    def _in_passes(self, arguments: BlockArguments, progress: _Progress) -> tuple[list[int], str]:
        """Fill in what passes can. Returns the other replicates, and what left them out."""
        waiting, singles, cause, failures = [np.arange(len(arguments))], [], "", 0
        while waiting:
            checkpoint()
            group = waiting.pop()
            if len(group) < FEWEST_REPLICATES:
                singles += group.tolist()
                continue
            trace = Trace(len(group), self.cache)
            try:
                self._pass(trace, arguments, group, progress)
                failures = 0
            except TooLarge as large:
                waiting += _cut_up(group, large.args[0])
                continue
            except GuideFailed:
                if (failures := failures + 1) > _MOST_FAILED_GUIDES:
                    singles += group.tolist()
                    cause, failures = trace.cause or "an exception", 0
                    continue
                trace.alive[0], trace.groups[0] = False, -1
                waiting.append(group[trace.alive])
            waiting += [group[trace.groups == way] for way in range(trace.groups.max() + 1)]
            singles += group[~trace.alive & (trace.groups < 0)].tolist()
            cause = trace.cause or cause
        return singles, cause

    def _pass(
        self, trace: Trace, arguments: BlockArguments, group: Array, progress: _Progress
    ) -> None:
        notes: list[str] = []
        try:
            with changed_context(notes=notes):
                returned = self._run(trace, arguments.traced(group))
            expected = np.broadcast_to(self.row(real_of(returned)), self.width)
        except Exception:
            raise GuideFailed from None
        call = Operation(trace, "the result", self.row, (returned,), result=expected)
        t = run_twin(call, self._rows)
        done = group[trace.alive]
        progress.t[done] = t[trace.alive]
        progress.notes[done[0]] = notes * len(done)
        progress.passes.append(done)

    def _rows(self, call: Operation, returned: Any) -> Array:
        """What the function returned, as a row of numbers for each replicate."""
        returned = substituted(returned, partial(_unpacked, call))
        if not self._ignores_labels(returned, call.result):
            returned = substituted(returned, partial(by_label, call))
        codes = Codes(call, lambda x: dense(call, x, gaps=True))
        coded = self.row(substituted(returned, codes))
        t = codes.cells(np.broadcast_to(coded, self.width)) if codes.parts else call.result[None]
        if not is_close(t[0], call.result, among=t):
            raise Mismatch
        # A value that no replicate changes must tie with the estimate, so it is the real one.
        is_constant = (call.sanitized(t) == t[0]).all(axis=0)
        return for_each_replicate(call, np.where(is_constant, call.result, t))

    def _ignores_labels(self, returned: Any, expected: Array) -> bool:
        """Whether a result whose labels vary is taken by position, and not by name."""

        def relabelled(x: Traced) -> Any:
            if x.labels is None:
                return x.real
            return x.real.set_axis([object() for _ in x.real.index])

        try:
            return is_close(np.atleast_1d(self.row(substituted(returned, relabelled))), expected)
        except ValueError:
            return False

    def _plain_call(self, arguments: Callable[[], Any], errors: list[Exception] | None) -> Any:
        """A plain call of the screened copy. The plain loop will raise any error in its turn."""
        try:
            return self.row(self._run(Trace(1, {}), arguments()))
        except Exception as error:
            if errors is None:
                raise Unknown("an exception") from error
        # The message may name a stand-in, so the error to record is the function's own.
        try:
            self.row(self.function(*arguments()))
        except Exception as error:
            errors.append(error)
            return np.nan
        raise Unknown("an exception")

    def _run(self, trace: Trace, arguments: tuple[Any, ...]) -> Any:
        try:
            return unwrapped_result(trace, Screen(trace)(self.function)(*wrapped(trace, arguments)))
        finally:
            # The pass stops even if the function caught the `Stop`.
            trace.refuse_changes()
            if isinstance(trace.stopped, Stop):
                raise trace.stopped


def _cut_up(group: Array, most: int) -> list[Array]:
    """Even parts of at most so many replicates, unless those are too few to beat the plain loop."""
    if most < _SMALLEST_BLOCK:
        raise Unknown("the size of its arrays") from None
    return np.array_split(group, math.ceil(len(group) / most))


def _unpacked(call: Operation, x: Traced) -> Any:
    """A test's result, as its parts."""
    return performed(call, "result.__iter__", list, x) if isinstance(x.value, Record) else x
