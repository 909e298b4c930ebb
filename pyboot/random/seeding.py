"""`set_seed`, and which source a draw comes from.

It is the first of these that exists: the call's `rng=`; the source that `using` has put in the call
context, as for a replicate's statistic; R's stream; and fresh entropy.
"""

import numbers
import os
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import numpy as np

from pyboot.checks import one_of, show, warn, whole
from pyboot.context import call_context, change_context, changed_context
from pyboot.engine import NeedsSerial
from pyboot.random.r_positions import SAMPLE_KINDS
from pyboot.random.r_stream import RStream
from pyboot.random.source import SERIAL_ONLY, NumpySource, Source
from pyboot.spelling import python_spelling

_LARGEST_SEED = 2**31 - 1

_stream: RStream | None = None
_lost_stream_in_fork = False


def using(source: Source | None) -> AbstractContextManager[None]:
    """Make draws without `rng=` come from `source`, in this thread or task."""
    return changed_context(source=source)


@python_spelling
def set_seed(seed: int | None, sample_kind: str = "rejection") -> None:
    """Start R's random stream, as `set.seed` does.

    From then on draws, resamples and folds are R's, except in calls that pass `rng=`.

    Parameters
    ----------
    seed : int or None
        A whole number, at most ``2**31 - 1`` in size. None returns to NumPy's unseeded draws.
    sample_kind : {"rejection", "rounding"}
        How positions are drawn. ``"rounding"`` is R before 3.6.

    Notes
    -----
    In a statistic that runs under `rng=`, the seed holds for that replicate only.
    Threads share the stream. Another process, even a forked one, needs a seed of its own.

    Examples
    --------
    >>> from pyboot.random import runif
    >>> set_seed(1)
    >>> runif(3)
    array([0.26550866, 0.3721239 , 0.57285336])
    >>> set_seed(None)
    """
    global _lost_stream_in_fork
    # R spells the kinds with a capital.
    kind = sample_kind.lower() if isinstance(sample_kind, str) else sample_kind
    one_of("sample_kind", kind, SAMPLE_KINDS)
    if seed is None:
        _end_stream()
    else:
        _start_stream(_checked_seed(seed), kind)
    _lost_stream_in_fork = False


def _checked_seed(seed: object) -> int:
    number = whole("seed", seed, -_LARGEST_SEED)
    if number > _LARGEST_SEED:
        raise ValueError(f"seed must be at most {_LARGEST_SEED}, as in R, not {show(seed)}.")
    return number


def _start_stream(seed: int, kind: str) -> None:
    global _stream
    active = _context_source()
    if active is None:
        _stream = RStream(seed, kind)
    elif _stream is not None and active is _stream:
        # The function that installed the stream goes on drawing from this same object.
        _stream.restart(seed, kind)
    else:
        change_context(source=RStream(seed, kind))


def _end_stream() -> None:
    global _stream
    active = _context_source()
    if active is None or active is _stream:
        _stream = None
    if isinstance(active, RStream):
        change_context(source=_from_entropy())


def _context_source() -> Source | None:
    context = call_context()
    active: Source | None = context.source
    # A worker may draw only from a source that its task was given.
    if active is SERIAL_ONLY or (active is None and context.is_in_worker):
        raise NeedsSerial
    return active


def resolve(rng: Any) -> Source:
    """The source for one call of a resampling function."""
    if rng is not None:
        return _from_argument(rng)
    active = _active()
    if isinstance(active, NumpySource):
        return _seeded_by(active.generator)
    return active or _from_entropy()


def current(rng: Any) -> Source:
    """The source for one plain draw, which needs no seed of its own to record."""
    if rng is not None:
        return _from_argument(rng)
    return _active() or _unseeded()


def _active() -> Source | None:
    global _lost_stream_in_fork
    active = _context_source() or _stream
    if active is None and _lost_stream_in_fork:
        _lost_stream_in_fork = False
        note = (
            "This process was forked after set_seed. Its draws are unseeded, so that they do not "
            "repeat those of other processes. Call set_seed in it, or pass rng=."
        )
        warn([note])
    return active


def _from_argument(rng: Any) -> Source:
    if isinstance(rng, Source):
        return rng
    if isinstance(rng, numbers.Real):
        return NumpySource(whole("rng", rng, 0))
    try:
        generator = np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"rng must be a whole number or a NumPy Generator, not {show(rng)}.") from None
    return _seeded_by(generator)


def _seeded_by(generator: np.random.Generator) -> NumpySource:
    return NumpySource(int(generator.integers(2**63)))


def _from_entropy() -> NumpySource:
    return NumpySource(int.from_bytes(os.urandom(8)) >> 1)


_unseeded = cache(_from_entropy)


def _after_fork() -> None:
    """Forked processes would otherwise all make the same draws."""
    global _stream, _lost_stream_in_fork
    _unseeded.cache_clear()
    change_context(source=None, is_in_worker=False)
    if _stream is not None:
        # Earlier results still hold the stream, to be extended from it.
        _stream.diverge(_from_entropy().seed)
        _stream, _lost_stream_in_fork = None, True


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
