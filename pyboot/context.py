"""The call context: what pyboot's functions must know when a user's statistic calls them."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple


class CallContext(NamedTuple):
    """Outside a statistic, everything is unset. Each field is read by the module that it names."""

    # Where the notes of inner fits go, to be counted and not warned about: `checks`.
    notes: list[str] | None = None
    # The source of draws that have no `rng=`: `random.seeding`.
    source: Any = None
    # The variables that the statistic's formulas may need, which a worker lacks: `language`.
    variables: Any = None
    # The fits that the statistic made of the original data: `models.originals`.
    original_fits: Any = None
    # The rows of the replicate, so that a split can keep copies together: `data.copies`.
    draw: Any = None
    # Whether this is a worker, which starts no workers of its own: `engine`.
    is_in_worker: bool = False


_current: ContextVar[CallContext] = ContextVar("pyboot.context", default=CallContext())  # noqa: B039
call_context = _current.get


def change_context(**changes: Any) -> None:
    """The change lasts until the enclosing `changed_context` ends."""
    _current.set(_current.get()._replace(**changes))


@contextmanager
def changed_context(**changes: Any) -> Iterator[None]:
    token = _current.set(_current.get()._replace(**changes))
    try:
        yield
    finally:
        _current.reset(token)
