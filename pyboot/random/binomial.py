"""R's binomial draws: algorithms BINV and BTPE of Kachitvichyanukul and Schmeiser (1988)."""

import math
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np

from pyboot.checks import Array
from pyboot.random import inversion
from pyboot.random.twister import CHUNK, Twister

_SMALL_MEAN = 30
_HUGE = 2**31 - 1
_FEW = 200


def many(twister: Twister, trials: Array, prob: Array) -> Array:
    small = (trials * np.minimum(prob, 1 - prob) < _SMALL_MEAN) & (trials < _HUGE)
    if len(small) > _FEW and not small[0] and trials[0] < _HUGE and _constant(trials, prob):
        n, chance = int(trials[0]), float(prob[0])
        rarer = _envelope(n, min(chance, 1 - chance)).draws(twister, len(small))
        return n - rarer if chance > 0.5 else rarer
    return inversion.in_order(twister, _one, _invert, small, trials, prob)


def _constant(*parameters: Array) -> bool:
    return all((values == values[0]).all() for values in parameters)


def _invert(twister: Twister, trials: Array, prob: Array) -> Array:
    p = np.minimum(prob, 1 - prob)
    odds = p / (1 - p)
    uniforms = inversion.uniforms_where(twister, trials * p > 0)
    rarer = inversion.search_all(uniforms, np.exp(trials * np.log1p(-p)), (trials + 1) * odds, odds)
    return np.where(prob > 0.5, trials - rarer, rarer)


def _one(twister: Twister, n: int, prob: float) -> int:
    p = min(prob, 1 - prob)
    if n * p == 0:
        rarer = 0
    elif n >= _HUGE:
        return _upper_quantile(twister.uniform(), n, prob)
    elif n * p < _SMALL_MEAN:
        odds = p / (1 - p)
        at_zero = math.exp(n * math.log1p(-p))
        rarer = inversion.search(twister.uniform(), at_zero, (n + 1) * odds, odds)
    else:
        rarer = _envelope(n, p).draw(twister)
    return n - rarer if prob > 0.5 else rarer


def _upper_quantile(tail: float, n: int, prob: float) -> int:
    from scipy.stats import binom

    return int(binom.isf(tail, n, prob))


class _Envelope:
    """BTPE's triangle, parallelograms and exponential tails, in the paper's notation."""

    def __init__(self, n: int, p: float) -> None:
        q, peak = 1 - p, n * p + p
        self.n, self.p, self.q, self.variance, self.mode = n, p, q, n * p * q, int(peak)
        self.p1 = int(2.195 * math.sqrt(self.variance) - 4.6 * q) + 0.5
        self.xm = self.mode + 0.5
        self.xl, self.xr = self.xm - self.p1, self.xm + self.p1
        self.c = 0.134 + 20.5 / (15.3 + self.mode)
        left, right = (peak - self.xl) / (peak - self.xl * p), (self.xr - peak) / (self.xr * q)
        self.left_rate, self.right_rate = left * (1 + left / 2), right * (1 + right / 2)
        self.p2 = self.p1 * (1 + 2 * self.c)
        self.p3 = self.p2 + self.c / self.left_rate
        self.p4 = self.p3 + self.c / self.right_rate

    def draw(self, twister: Twister) -> int:
        while True:
            u, v = twister.uniform() * self.p4, twister.uniform()
            if u <= self.p1:
                return int(self._triangle(u, v))
            x, height = self._regions[(u > self.p2) + (u > self.p3)](self, u, v)
            if height <= self._ceiling(int(x)):
                return int(x)

    def draws(self, twister: Twister, size: int) -> Array:
        found, done = np.empty(size, np.int64), 0
        while done < size:
            # A draw takes at least one attempt, so this never reads too far.
            pairs = twister.uniforms(2 * min(size - done, CHUNK))
            values = self._accepted(pairs[::2] * self.p4, pairs[1::2])
            found[done : done + len(values)] = values
            done += len(values)
        return found

    def _accepted(self, u: Array, v: Array) -> Array:
        x, heights = self._triangle(u, v), np.zeros(len(u))
        edges = pairwise((self.p1, self.p2, self.p3, self.p4))
        for region, (low, high) in zip(self._regions, edges, strict=True):
            inside = np.flatnonzero((u > low) & (u <= high))
            x[inside], heights[inside] = region(self, u[inside], v[inside])
        candidates: Array = x.astype(np.int64)
        tested = np.flatnonzero(u > self.p1)
        seen, which = np.unique(candidates[tested], return_inverse=True)
        ceilings = np.array([self._ceiling(y) for y in seen.tolist()])
        return np.delete(candidates, tested[heights[tested] > ceilings[which]])

    # Steps 1 to 4, for floats or arrays: a candidate and, outside the triangle, its height.

    def _triangle(self, u: Any, v: Any) -> Any:
        return self.xm - self.p1 * v + u

    def _parallelograms(self, u: Any, v: Any) -> tuple[Any, Any]:
        x = self.xl + (u - self.p1) / self.c
        return x, v * self.c + 1 - abs(self.xm - x) / self.p1

    def _left_tail(self, u: Any, v: Any) -> tuple[Any, Any]:
        return self.xl + np.log(v) / self.left_rate, v * (u - self.p2) * self.left_rate

    def _right_tail(self, u: Any, v: Any) -> tuple[Any, Any]:
        return self.xr - np.log(v) / self.right_rate, v * (u - self.p3) * self.right_rate

    _regions = (_parallelograms, _left_tail, _right_tail)

    def _ceiling(self, y: int) -> float:
        """Step 5: the greatest height that accepts y, which is P(y) / P(mode).

        Beyond 46,340 from the mode R accepts too much, and its draws are too widely spread.
        """
        k, variance = abs(y - self.mode), self.variance
        if not 0 <= y <= self.n:
            return -math.inf
        if k <= 20 or k >= variance / 2 - 1:
            return self._ratio(y)
        slack = k / variance * ((k * (k / 3 + 0.625) + 1 / 6) / variance + 0.5)
        normal = -k * k / (2 * variance)
        return math.exp(min(max(self._log_ratio(y), normal - slack), normal + slack, 0))

    def _ratio(self, y: int) -> float:
        odds = self.p / self.q
        between = range(min(y, self.mode) + 1, max(y, self.mode) + 1)
        product = math.prod([(self.n + 1) * odds / i - odds for i in between])
        return product if y > self.mode else 1 / product

    def _log_ratio(self, y: int) -> float:
        x1, f1, z, w = y + 1, self.mode + 1, self.n + 1 - self.mode, self.n + 1 - y
        return (
            self.xm * math.log(f1 / x1)
            + (self.n - self.mode + 0.5) * math.log(z / w)
            + (y - self.mode) * math.log(w * self.p / (x1 * self.q))
            + sum(map(_stirling_remainder, (f1, z, x1, w)))
        )


_envelope = lru_cache(maxsize=256)(_Envelope)


def _stirling_remainder(x: float) -> float:
    square = x * x
    return (13860 - (462 - (132 - (99 - 140 / square) / square) / square) / square) / x / 166320
