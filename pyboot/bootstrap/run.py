"""A run of replicates: its draws, cut into blocks. It can be replayed."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from pyboot.bootstrap.schemes.balanced import Balanced
from pyboot.bootstrap.schemes.base import Scheme
from pyboot.checks import Array
from pyboot.random import NumpySource, RStream, Source

# After set_seed, this many bytes of R's array of draws are held at most.
MEMORY_BUDGET = 2**29
MAX_REPLAYS = 64

# The keys of NumPy's substreams.
_DRAWS, REPLICATES, _OTHER = range(3)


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
    """Replicates `first` to `first + R`. `source` stays as it was before their draws.

    Where a scheme draws as it goes, others may use R's stream between its draws. `resumed` has
    the stream as the scheme found it then, by the number of replicates drawn so far.
    """

    scheme: Scheme
    source: Source
    first: int
    R: int
    resumed: dict[int, RStream] = field(default_factory=dict)

    def blocks(self, size: int, live: Source | None = None) -> Iterator[Block]:
        """R's `live` stream is left as the draws leave it. Without it, they are replayed."""
        if isinstance(self.source, RStream):
            stream = live if isinstance(live, RStream) else self.source.copy()
            if self.scheme.draws_as_it_goes:
                draw = self._as_it_goes if stream is live else self._as_it_went
                return self._cut(draw(size, stream), size)
            return self._cut(self._slabs(stream), size)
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
            return block.drawn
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
                yield Block(first, len(part), part if len(slab) == self.R else part.copy("K"))
                first += len(part)
            del slab, part

    def _as_it_goes(self, size: int, stream: RStream) -> Iterator[Array]:
        assert isinstance(self.source, RStream)
        mark = self.source.mark()
        for done in range(0, self.R, size):
            with stream.reserved() as own:
                if own.mark() != mark and self.scheme.resamples_rows:
                    self.resumed[done] = own.copy()
                drawn = self.scheme.draw(own, min(size, self.R - done), slice(None))
                mark = own.mark()
            yield drawn

    def _as_it_went(self, size: int, stream: RStream) -> Iterator[Array]:
        for start, stop in pairwise(sorted({*range(0, self.R, size), *self.resumed, self.R})):
            stream = self.resumed[start].copy() if start in self.resumed else stream
            yield self.scheme.draw(stream, stop - start, slice(None))

    def _slabs(self, stream: RStream) -> Iterator[Array]:
        scheme, R = self.scheme, self.R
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
