"""One pass of a function over a block: the replicates that are still in it, and its operations.

The block's first replicate is the *guide*. Every operation is call_library made on the guide's real
objects, which gives the types, shapes and labels, and checks the operation's blockwise twin.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, NoReturn
from weakref import WeakValueDictionary

import numpy as np

from pyboot.checks import Array

# A pass costs several plain calls, so fewer replicates than this get those instead.
FEWEST_REPLICATES = 8
# No array of a pass has more cells than this (64 MiB). A block that needs more is cut up.
MOST_CELLS = 2**23
# An operation costs as much as hundreds of plain ones on numbers, so a long loop cannot pay.
_FREE_OPERATIONS, _OPERATIONS_PER_REPLICATE = 500, 2
# The cells that the cache may hold. Even a small entry counts, since entries are searched.
_MOST_KEPT, _CELLS_OF_AN_ENTRY = 2**22, 2**16


class Stop(BaseException):
    """Ends a pass. It is no `Exception`, so that a statistic's own handlers let it through."""


class Unknown(Stop):
    """The function does something that has no twin. The argument, if any, says what."""


class Mismatch(Unknown):
    """A twin's answer is not the real call's. That is a fault, though the plain loop hides it."""


class Misaligned(Unknown):
    """pandas matches resampled rows, by their labels, with rows that were not resampled."""


class GuideFailed(Stop):
    """The guide raised an error or proved doubtful, so another replicate must be the guide."""


class TooLarge(Stop):
    """The argument is the number of replicates whose arrays would fit."""


class Trace:
    """`alive` marks the replicates that are still in the pass.

    A replicate that takes another branch than the guide gets a number in `groups`, which it shares
    with those that go its way. One that is neither alive nor in a group is doubtful.
    """

    def __init__(self, size: int, cache: dict[Any, Any]) -> None:
        self.size, self.cache = size, cache
        self.alive, self.groups = np.ones(size, bool), np.full(size, -1)
        self.stopped: Stop | None = None
        self.cause = ""
        self.operations = 0
        self.in_real_call = False
        # Whether the function asks `is True`, and whether it is within `catch_warnings`.
        self.needs_real_bools = self.catches_warnings = False
        self.standins: WeakValueDictionary[int, Any] = WeakValueDictionary()
        self._watched: list[tuple[Any, list[Any]]] = []

    def watched(self, container: Any) -> Any:
        """A copy of a list, set or dict of the caller's, which the function must not change."""
        self._watched.append((container, contents(container)))
        return container

    def refuse_changes(self) -> None:
        for container, before in self._watched:
            if not are_same(contents(container), before):
                self.refuse(f"a change to a {type(container).__name__} of the caller's")

    def stop(self, why: Stop) -> NoReturn:
        """Remember the reason, in case the function catches even this."""
        self.stopped = self.stopped or why
        raise self.stopped

    def refuse(self, what: str) -> NoReturn:
        self.stop(Unknown(what))

    def call_library(self, function: Callable[..., Any], args: Any, keywords: Any) -> Any:
        """Call a library, which may call back into the function."""
        was_in_real_call, self.in_real_call = self.in_real_call, True
        try:
            return function(*args, **keywords)
        finally:
            self.in_real_call = was_in_real_call

    def may_keep(self, cells: int) -> bool:
        """Whether the cache, which serves all blocks, has room for this many more cells."""
        self.cache["cells"] = self.cache.get("cells", 0) + cells + _CELLS_OF_AN_ENTRY
        return self.cache["cells"] <= _MOST_KEPT

    def count_operation(self) -> None:
        self.operations += 1
        if self.operations > _FREE_OPERATIONS + _OPERATIONS_PER_REPLICATE * self.size:
            self.refuse("a long Python loop")


@dataclass(frozen=True, eq=False)
class LabelHistory:
    """How row labels that differ between replicates came about. Equal histories mean equal labels.

    "drawn": the data's own labels, `source`, of the selected `rows`.
    "keyed": the keys `source`, such as the names of groups. The replicates marked in `ties` may
        have them in another order in a plain call.
    "fixed": the labels `source`, whichever rows a replicate holds.
    "renumbered": 0, 1, 2... for as many `rows` as a replicate holds.
    "masked", "taken": those of the history `source`, for the `rows` that were picked from it.
    "unknown": labels that are known to be the same only as themselves.
    """

    step: Literal["drawn", "keyed", "fixed", "renumbered", "masked", "taken", "unknown"]
    source: Any = None
    rows: Any = None
    ties: Array | None = None


@dataclass(frozen=True, eq=False)
class Traced:
    """What a twin gets for an argument that varies: the guide's real object, and the block's value.

    `labels` is None if every replicate has the row labels of `real`.
    """

    real: Any
    value: Any
    labels: LabelHistory | None = None


@dataclass(frozen=True)
class Labelled:
    """What a twin returns for a pandas object whose row labels differ between replicates."""

    value: Any
    labels: LabelHistory


@dataclass(frozen=True)
class Record:
    """The value of a result with named parts. A part may be a function that makes it."""

    parts: dict[str, Any]


@dataclass(frozen=True)
class Operation:
    """One operation, as its twin sees it. `result` is what the real `function` gave the guide."""

    trace: Trace
    name: str
    function: Callable[..., Any]
    args: tuple[Any, ...]
    keywords: dict[str, Any] = field(default_factory=dict)
    result: Any = None

    @property
    def size(self) -> int:
        return self.trace.size

    @property
    def varying(self) -> list[Traced]:
        return varying_in((self.args, self.keywords))

    def rerun(self, substitute: Callable[[Traced], Any]) -> Any:
        """The real function's result with something else in place of each varying argument."""
        args, keywords = substituted((self.args, self.keywords), substitute)
        return self.trace.call_library(self.function, args, keywords)

    def doubt(self, marks: Any) -> None:
        """Leave to plain calls the replicates that have a mark. One row of marks is for all."""
        marked = np.any(marks, axis=tuple(range(1, np.ndim(marks)))) & self.trace.alive
        if marked.any():
            self.trace.alive &= ~marked
            self.trace.cause = self.name
            if marked[0]:
                raise GuideFailed

    def doubt_guide(self, is_doubtful: Any) -> None:
        """Give the guide alone a plain call, so that the next replicate becomes the guide."""
        self.doubt((np.arange(self.size) == 0) & bool(is_doubtful))

    def agree(self, facts: Array) -> None:
        """Go on with the replicates whose `facts` are the guide's, and group the others by them."""
        trace, facts = self.trace, facts.reshape(self.size, -1)
        others = (facts != facts[0]).any(axis=1) & trace.alive
        if others.any():
            ways = np.unique(facts[others], axis=0, return_inverse=True)[1].ravel()
            trace.groups[others] = trace.groups.max() + 1 + ways
            trace.alive &= ~others
            trace.cause = self.name

    def sanitized(self, cells: Array) -> Array:
        """The cells, with the guide's in place of the junk of replicates that left the pass."""
        alive = self.trace.alive
        if alive.all() or len(cells) == 1:
            return cells
        return np.where(alive.reshape(-1, *[1] * (cells.ndim - 1)), cells, cells[0])

    def reserve(self, cells_each: int) -> None:
        """Ask before making an array with this many cells for each replicate."""
        reserve(self.size, cells_each)


def reserve(replicates: int, cells_each: int) -> None:
    if replicates > 1 and cells_each * replicates > MOST_CELLS:
        raise TooLarge(MOST_CELLS // cells_each)


def contents(container: Any) -> list[Any]:
    return [*container, *container.values()] if type(container) is dict else list(container)


def are_same(ones: list[Any], others: list[Any]) -> bool:
    return len(ones) == len(others) and all(map(operator.is_, ones, others))


def substituted(given: Any, substitute: Callable[[Traced], Any]) -> Any:
    """Arguments, however nested, with a substitute for each that varies."""
    if isinstance(given, Traced):
        return substitute(given)
    if type(given) in (tuple, list):
        return type(given)([substituted(item, substitute) for item in given])
    if type(given) is dict:
        return {key: substituted(item, substitute) for key, item in given.items()}
    return given


def varying_in(given: Any) -> list[Traced]:
    found: list[Traced] = []
    substituted(given, found.append)
    return found


def real_of(given: Any) -> Any:
    return substituted(given, lambda traced: traced.real)


def require(condition: Any, what: str = "") -> None:
    """Give up, in a twin, on a case that it was not written for."""
    if not condition:
        raise Unknown(what)
