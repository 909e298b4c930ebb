"""R's uniform indices: by rejection since R 3.6, by rounding before."""

import numpy as np

from pyboot.checks import Array
from pyboot.random.twister import CHUNK, Twister, as_uniforms, chunks

# Up to this n, an attempt is the top half of one output. It is below n exactly when the
# output is below n * 2^16, so `Twister.words_below` can run the whole rejection loop.
_ONE_WORD = 2**15
_FEW = 2048


def _bits(n: int) -> int:
    return (n - 1).bit_length()


def _attempts(twister: Twister, bits: int, count: int) -> Array:
    """Candidates of `bits` bits, each joined from the top halves of successive outputs."""
    width = bits // 16 + 1
    words: Array = twister.words(count * width).astype(np.uint32 if bits <= 32 else np.uint64)
    words >>= 16
    values = words[::width]
    for offset in range(1, width):
        values = values << 16
        values |= words[offset::width]
    values &= (1 << bits) - 1
    return values


class Rejection:
    """Draw just enough bits for an index below n, and try again while it is too large."""

    @staticmethod
    def below(twister: Twister, n: int, size: int) -> Array:
        found = np.empty(size, np.min_scalar_type(n - 1))
        bits, done = _bits(n), 0
        # With few rejections the loop's branch is predictable, and it beats filtering.
        looped = 0 if n > _ONE_WORD else size if n > 0.95 * 2**bits else _FEW
        while size - done > looped:
            # An index takes at least one attempt, so this never reads too far.
            values = _attempts(twister, bits, min(size - done, CHUNK))
            values = values.compress(values < n)
            found[done : done + len(values)] = values
            done += len(values)
        for part in chunks(size - done, 2 * CHUNK):
            words = twister.words_below(n << 16, part.stop - part.start)
            words >>= 16
            found[done:][part] = words
        return found

    @staticmethod
    def falling(twister: Twister, n: int, size: int, count: int = 1) -> Array:
        """`count` rows, each of an index below n, one below n - 1, and so on."""
        if n <= _ONE_WORD:
            limits = np.arange(n << 16, (n - size) << 16, -(1 << 16))
            words = twister.words_below(limits, (count, size))
            words >>= 16
            return words
        found = np.empty((count, size), np.intp)
        wide = min(size, n - _ONE_WORD)
        for row in found:
            _fill_falling(twister, n, row[:wide])
            row[wide:] = Rejection.falling(twister, _ONE_WORD, size - wide)[0]
        return found

    @staticmethod
    def points(twister: Twister, n: int, size: int) -> tuple[Array, Array]:
        """Indices below n, each with a uniform height that is drawn right after it."""
        if n <= _ONE_WORD:
            pairs = twister.words_below(np.array([n << 16, 2**32]), (size, 2))
            return (pairs[:, 0] >> 16).astype(np.intp), as_uniforms(pairs[:, 1])
        cells, heights = np.empty(size, np.intp), np.empty(size)
        for draw in range(size):
            cells[draw], heights[draw] = _one_below(twister, n), twister.uniform()
        return cells, heights


def _one_below(twister: Twister, n: int) -> int:
    bits = _bits(n)
    while True:
        value = 0
        for _ in range(bits // 16 + 1):
            value = value << 16 | int(twister.uniform() * 2**16)
        if (value := value & ((1 << bits) - 1)) < n:
            return value


def _fill_falling(twister: Twister, n: int, found: Array) -> None:
    done = 0
    while done < len(found):
        left = n - done
        bits = _bits(left)
        count = min(len(found) - done, left - 2 ** (bits - 1), left // 16, CHUNK)
        values = _accepted(_attempts(twister, bits, count).astype(np.int64), left)
        found[done : done + len(values)] = values
        done += len(values)


def _accepted(values: Array, limit: int) -> Array:
    """The values below a limit that falls by one with each value accepted."""
    values = values.compress(values < limit)
    doubtful = np.flatnonzero(values + np.arange(len(values)) >= limit)
    rejected: list[int] = []
    for place, value in zip(doubtful.tolist(), values[doubtful].tolist(), strict=True):
        if value >= limit - place + len(rejected):
            rejected.append(place)
    return np.delete(values, rejected) if rejected else values


class Rounding:
    """Scale a uniform by n and round down."""

    @staticmethod
    def below(twister: Twister, n: int, size: int) -> Array:
        found = np.empty(size, np.min_scalar_type(n - 1))
        for part in chunks(size):
            count = part.stop - part.start
            if n < 2**31:
                found[part] = n * twister.uniforms(count)
            else:
                found[part] = n * twister.fine_uniforms(count, 2**25)
        return found

    @staticmethod
    def falling(twister: Twister, n: int, size: int, count: int = 1) -> Array:
        """`count` rows, each of an index below n, one below n - 1, and so on."""
        uniforms = twister.uniforms(count * size).reshape(count, size)
        return (uniforms * np.arange(n, n - size, -1)).astype(np.intp)

    @staticmethod
    def points(twister: Twister, n: int, size: int) -> tuple[Array, Array]:
        """Indices below n, each with the fraction that its rounding dropped."""
        heights, cells = np.modf(n * twister.uniforms(size))
        return cells.astype(np.intp), heights


SampleKind = type[Rejection] | type[Rounding]
SAMPLE_KINDS: dict[str, SampleKind] = {"rejection": Rejection, "rounding": Rounding}
