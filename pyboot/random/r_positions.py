"""The positions that R's `sample` draws: with replacement, without, and with unequal chances."""

import sys

import numpy as np

from pyboot.checks import Array
from pyboot.random.twister import CHUNK, Twister, as_uniforms, chunks

# Up to this n, an attempt is the top half of one output. It is below n exactly when the
# output is below n * 2^16, so `Twister.words_below` can run the whole rejection loop.
_ONE_WORD = 2**15
# A falling limit drops by at most 1/16 in a batch, so that few values need a second look.
_FALLING_SHARE = 16
# That loop beats filtering arrays for this few indices, or where it accepts this share of the
# attempts, since its branch is then predictable.
_FEW_INDICES = 2048
_MOSTLY_ACCEPTED = 0.95
# Dealing all rows in step is quickest from this many rows on, and one by one up to this many items.
_MANY_ROWS = 64
_FEW_ITEMS = 800
# The picks of several permutations that are drawn together, to stay in the cache.
_PICKS_AT_ONCE = 2**18
# Above this many items, R takes up to half of them by drawing again whenever one repeats.
_REDRAWS_ABOVE = 10**7
# R uses Walker's aliases when more than this many chances are above this share of the mean chance.
_MOST_WITHOUT_ALIASES, _SIZEABLE_SHARE = 200, 0.1


# With replacement: by rejection since R 3.6, by rounding before.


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
        looped = 0 if n > _ONE_WORD else size if n > _MOSTLY_ACCEPTED * 2**bits else _FEW_INDICES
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
        count = min(len(found) - done, left - 2 ** (bits - 1), left // _FALLING_SHARE, CHUNK)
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


# Without replacement. Pick k is a place among the n - k items left. The item there is dealt, and
# the last one left moves into the gap. The three ways to deal give one result, at different speeds.


def distinct(twister: Twister, kind: SampleKind, n: int, size: int) -> Array:
    if _redraws_repeats(n, size):
        return _first_distinct(twister, kind, n, size)
    dealt: Array = _deal(n, kind.falling(twister, n, size))[0]
    return dealt


def skip_distinct(twister: Twister, kind: SampleKind, n: int, size: int) -> None:
    """Make the draws of `distinct`, without the work of dealing."""
    if _redraws_repeats(n, size):
        _first_distinct(twister, kind, n, size)
    else:
        kind.falling(twister, n, size)


def permutations(twister: Twister, kind: SampleKind, n: int, count: int) -> Array:
    rows, together = np.empty((count, n), np.intp), _PICKS_AT_ONCE // max(n, 1)
    for part in chunks(count, together if together >= _MANY_ROWS else 1):
        rows[part] = _deal(n, kind.falling(twister, n, n, part.stop - part.start))
    return rows


def _redraws_repeats(n: int, size: int) -> bool:
    return n > _REDRAWS_ABOVE and 2 * size <= n


def _first_distinct(twister: Twister, kind: SampleKind, n: int, size: int) -> Array:
    found = np.empty(0, np.intp)
    while len(found) < size:
        drawn = np.append(found, kind.below(twister, n, size - len(found)).astype(np.intp))
        found = drawn[np.sort(np.unique(drawn, return_index=True)[1])]
    return found


def _deal(n: int, picks: Array) -> Array:
    """The items of `range(n)` that each row of picks deals."""
    if len(picks) >= _MANY_ROWS:
        return _deal_in_step(n, picks)
    method = _deal_one_by_one if n <= _FEW_ITEMS else _deal_by_tracing
    dealt = np.empty(picks.shape, np.intp)
    for row in range(len(picks)):
        dealt[row] = method(n, picks[row].astype(np.intp, copy=False))
    return dealt


def _deal_one_by_one(n: int, picks: Array) -> list[int]:
    left, dealt = list(range(n)), []
    for place in picks.tolist():
        dealt.append(left[place])
        left[place] = left[-1]
        left.pop()
    return dealt


def _deal_in_step(n: int, picks: Array) -> Array:
    """Make each pick for all the rows at once."""
    count = len(picks)
    left: Array = np.arange(n, dtype=np.min_scalar_type(n)).repeat(count)
    places = picks.T.astype(np.intp, order="C")
    places *= count
    places += np.arange(count)
    dealt = np.empty(places.shape, left.dtype)
    for step, last, out in zip(places, left.reshape(n, count)[::-1], dealt, strict=False):
        out[:] = left[step]
        left[step] = last
    return dealt.T


def _deal_by_tracing(n: int, picks: Array) -> Array:
    """A pick deals the place's own item, or else the one that its previous pick moved there."""
    size = len(picks)
    shift = size.bit_length()
    keys = np.sort(picks << shift | np.arange(size))
    places, steps = keys >> shift, keys & ((1 << shift) - 1)
    repeats = np.flatnonzero(places[1:] == places[:-1])
    dealt = picks.copy()
    dealt[steps[repeats + 1]] = _moved_items(n, picks)[steps[repeats]]
    return dealt


def _moved_items(n: int, picks: Array) -> Array:
    """The item that each step k moves out of place n - 1 - k."""
    size = len(picks)
    # Each step's item came from the latest step that filled its place, or else was there all along.
    fillers: Array = np.flatnonzero(picks >= n - size).astype(np.int32 if size < 2**31 else np.intp)
    origin = np.full(size, -1, fillers.dtype)
    np.maximum.at(origin, n - 1 - picks[fillers], fillers)
    unsettled = np.flatnonzero(origin >= 0)
    origin = np.where(origin < 0, np.arange(size, dtype=origin.dtype), origin)
    # Follow each item back to the step that first moved it, doubling the stride on each pass.
    while len(unsettled):
        known = origin.take(unsettled)
        origin[unsettled] = earlier = origin.take(known)
        unsettled = unsettled.compress(earlier != known)
    return n - 1 - origin.astype(np.intp)


# With unequal chances.


def weighted(twister: Twister, kind: SampleKind, prob: Array, size: int, replace: bool) -> Array:
    if replace and np.count_nonzero(len(prob) * prob > _SIZEABLE_SHARE) > _MOST_WITHOUT_ALIASES:
        return _by_alias(prob, *kind.points(twister, len(prob), size))
    order = _falling_order(prob)[: np.count_nonzero(prob)]
    place = _with_replacement if replace else _without_replacement
    return order[place(prob[order], twister.uniforms(size))]


def _with_replacement(prob: Array, uniforms: Array) -> Array:
    return prob[:-1].cumsum().searchsorted(uniforms)


def _without_replacement(prob: Array, uniforms: Array) -> Array:
    tree, mass, found = _SumTree(prob), 1.0, []
    doubt = 8 * len(prob) * sys.float_info.epsilon
    for uniform in uniforms.tolist():
        place, into = tree.locate(mass * uniform)
        if place == len(prob) or not doubt < into < prob[place] - doubt:
            # This near an edge, the order of addition decides, so add as R does.
            left = np.flatnonzero(prob)
            place = int(left[_with_replacement(prob[left], mass * uniform)])
        taken, prob[place] = float(prob[place]), 0
        tree.subtract(place, taken)
        mass -= taken
        found.append(place)
    return np.array(found, np.intp)


class _SumTree:
    """Cumulative sums that are searched and changed in logarithmic time (Fenwick 1994)."""

    def __init__(self, weights: Array) -> None:
        totals, ends = np.append(0, weights.cumsum()), np.arange(len(weights) + 1)
        self._sums = (totals - totals[ends & (ends - 1)]).tolist()
        self._strides = [1 << bit for bit in reversed(range(len(weights).bit_length()))]

    def locate(self, point: float) -> tuple[int, float]:
        """The weight that covers `point`, and how far into it that is."""
        sums, place = self._sums, 0
        for stride in self._strides:
            if place + stride < len(sums) and sums[place + stride] < point:
                place += stride
                point -= sums[place]
        return place, point

    def subtract(self, place: int, amount: float) -> None:
        end = place + 1
        while end < len(self._sums):
            self._sums[end] -= amount
            end += end & -end


def _falling_order(prob: Array) -> Array:
    order = np.argsort(-prob)
    ranked = prob[order]
    tied = (ranked[1:] == ranked[:-1]) & (ranked[1:] > 0)
    return np.array(_heapsort(prob.tolist()), np.intp) if tied.any() else order


def _heapsort(keys: list[float]) -> list[int]:
    """Positions by falling key, with ties where a heapsort (Williams 1964) leaves them."""
    heap = list(range(len(keys)))
    for root in reversed(range(len(heap) // 2)):
        _sift(heap, keys, root, len(heap))
    for end in reversed(range(1, len(heap))):
        heap[0], heap[end] = heap[end], heap[0]
        _sift(heap, keys, 0, end)
    return heap


def _sift(heap: list[int], keys: list[float], hole: int, end: int) -> None:
    item = heap[hole]
    while (child := 2 * hole + 1) < end:
        if child + 1 < end and keys[heap[child + 1]] < keys[heap[child]]:
            child += 1
        if keys[item] <= keys[heap[child]]:
            break
        heap[hole], hole = heap[child], child
    heap[hole] = item


def _by_alias(prob: Array, cells: Array, heights: Array) -> Array:
    """Walker (1977): the height in a cell picks the cell's own position or its alias."""
    shares, aliases = _alias_table(prob)
    return np.where(heights < shares[cells], cells, aliases[cells])


def _alias_table(prob: Array) -> tuple[Array, Array]:
    """Top up each short cell from the last tall one, which may then be short itself."""
    scaled = prob * len(prob)
    short, tall = np.flatnonzero(scaled < 1).tolist(), np.flatnonzero(scaled >= 1).tolist()
    shares, aliases = scaled.tolist(), list(range(len(prob)))
    for cell in short:
        if not tall:
            break
        donor = aliases[cell] = tall[-1]
        shares[donor] += shares[cell] - 1
        if shares[donor] < 1:
            short.append(tall.pop())
    return np.array(shares), np.array(aliases, np.intp)
