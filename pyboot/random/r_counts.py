"""R's binomial, Poisson and geometric draws. Numbers without a name are those of the papers."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import pairwise, repeat
from typing import Any

import numpy as np

from pyboot.checks import Array
from pyboot.random.r_continuous import exponential, gamma, normal
from pyboot.random.twister import CHUNK, Twister, chunks

# R inverts the distribution below these means, and from this many trials on.
_SMALL_BINOMIAL_MEAN = 30
SMALL_POISSON_MEAN = 10
_HUGE_TRIALS = 2**31 - 1
# Up to this many draws by rejection are quicker one by one.
_FEW_BINOMIALS = 200
# From this many draws in a row, inversion is quicker on arrays.
_LONG_RUN = 48
_DENSITY_AT_ZERO = 1 / math.sqrt(2 * math.pi)


# Binomial: algorithms BINV and BTPE of Kachitvichyanukul and Schmeiser (1988).


def binomials(twister: Twister, trials: Array, prob: Array) -> Array:
    small = (trials * np.minimum(prob, 1 - prob) < _SMALL_BINOMIAL_MEAN) & (trials < _HUGE_TRIALS)
    if (
        len(small) > _FEW_BINOMIALS
        and not small[0]
        and trials[0] < _HUGE_TRIALS
        and _constant(trials, prob)
    ):
        n, chance = int(trials[0]), float(prob[0])
        rarer = _binomial_hat(n, min(chance, 1 - chance)).draws(twister, len(small))
        return n - rarer if chance > 0.5 else rarer
    return _in_order(twister, _binomial, _invert_binomials, small, trials, prob)


def _constant(*parameters: Array) -> bool:
    return all((values == values[0]).all() for values in parameters)


def _invert_binomials(twister: Twister, trials: Array, prob: Array) -> Array:
    p = np.minimum(prob, 1 - prob)
    odds = p / (1 - p)
    uniforms = _uniforms_where(twister, trials * p > 0)
    rarer = _search_all(uniforms, np.exp(trials * np.log1p(-p)), (trials + 1) * odds, odds)
    return np.where(prob > 0.5, trials - rarer, rarer)


def _binomial(twister: Twister, n: int, prob: float) -> int:
    p = min(prob, 1 - prob)
    if n * p == 0:
        rarer = 0
    elif n >= _HUGE_TRIALS:
        return _upper_quantile(twister.uniform(), n, prob)
    elif n * p < _SMALL_BINOMIAL_MEAN:
        odds = p / (1 - p)
        at_zero = math.exp(n * math.log1p(-p))
        rarer = _search(twister.uniform(), at_zero, (n + 1) * odds, odds)
    else:
        rarer = _binomial_hat(n, p).draw(twister)
    return n - rarer if prob > 0.5 else rarer


def _upper_quantile(tail: float, n: int, prob: float) -> int:
    from scipy.stats import binom

    return int(binom.isf(tail, n, prob))


class _BinomialHat:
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


_binomial_hat = lru_cache(maxsize=256)(_BinomialHat)


def _stirling_remainder(x: float) -> float:
    square = x * x
    return (13860 - (462 - (132 - (99 - 140 / square) / square) / square) / square) / x / 166320


# Poisson: algorithm PD of Ahrens and Dieter (1982), with the paper's step names.


def small_poissons(twister: Twister, mean: Array) -> Array:
    return _in_order(twister, poisson, _invert_poissons, mean < SMALL_POISSON_MEAN, mean)


def _invert_poissons(twister: Twister, mean: Array) -> Array:
    return poisson_quantiles(_uniforms_where(twister, mean > 0), mean)


def poisson_quantiles(uniforms: Array, mean: Array) -> Array:
    return _search_all(uniforms, np.exp(-mean), mean, 0.0)


def poisson(twister: Twister, mean: float) -> int:
    if mean < SMALL_POISSON_MEAN:
        return _search(twister.uniform(), math.exp(-mean), mean, 0.0) if mean else 0
    count = math.floor(mean + math.sqrt(mean) * normal(twister))
    if count >= 0 and _keeps_normal(twister, mean, count):
        return count
    return _from_laplace(twister, mean)


def _keeps_normal(twister: Twister, mean: float, count: int) -> bool:
    """Steps I, S and Q."""
    if count >= math.floor(mean - 1.1484):
        return True
    u = twister.uniform()
    if 6 * mean * mean * u >= (mean - count) ** 3:
        return True
    px, py, fx, fy = _densities(mean, count)
    return fy * (1 - u) <= py * math.exp(px - fx)


def _from_laplace(twister: Twister, mean: float) -> int:
    """Steps E and H."""
    while True:
        e, u = exponential(twister), 2 * twister.uniform() - 1
        t = 1.8 + math.copysign(e, u)
        if t > -0.6744:
            count = math.floor(mean + math.sqrt(mean) * t)
            px, py, fx, fy = _densities(mean, count)
            if 0.1069 / mean * abs(u) <= py * math.exp(px + e) - fy * math.exp(fx + e):
                return count


def _densities(mean: float, count: int) -> tuple[float, float, float, float]:
    """Procedure F: the Poisson probability is py exp(px), and the discrete normal's fy exp(fx)."""
    b1 = 1 / (24 * mean)
    b2 = 0.3 * b1 * b1
    c3 = b1 * b2 / 7
    c2, c1, c0 = b2 - 15 * c3, b1 - 6 * b2 + 45 * c3, 1 - b1 + 3 * b2 - 15 * c3
    square = (count - mean + 0.5) ** 2 / mean
    fy = _DENSITY_AT_ZERO / math.sqrt(mean) * (((c3 * square + c2) * square + c1) * square + c0)
    return *_poisson_factors(mean, count), -square / 2, fy


def _poisson_factors(mean: float, count: int) -> tuple[float, float]:
    if count < 10:
        return -mean, mean**count / math.factorial(count)
    delta, gap = 1 / (12 * count), mean - count
    px = count * math.log1p(gap / count) - gap - (delta - 4.8 * delta**3)
    return px, _DENSITY_AT_ZERO / math.sqrt(count)


def geometric(twister: Twister, prob: float) -> int:
    """A Poisson count whose mean is exponential is geometric."""
    return poisson(twister, exponential(twister) * ((1 - prob) / prob))


def noncentral_chisquare(twister: Twister, df: float, ncp: float) -> float:
    """A chi-square of twice a Poisson count's degrees of freedom, and a central one."""
    return 2 * gamma(twister, poisson(twister, ncp / 2)) + 2 * gamma(twister, df / 2)


# Inversion: a count of small mean is found by placing one uniform among the cumulative
# probabilities. For both the binomial and the Poisson law, P(k) = P(k - 1) (a / k - b).


def _search(uniform: float, at_zero: float, a: float, b: float) -> int:
    count, mass = 0, at_zero
    while uniform >= mass:
        uniform -= mass
        count += 1
        mass *= a / count - b
    return count


def _search_all(uniforms: Array, at_zero: Array, a: Array, b: Array | float) -> Array:
    """`_search` for every element. It overwrites `uniforms` and `at_zero`."""
    counts, mass, step = np.zeros(len(uniforms), np.uint8), at_zero, 0
    beyond = uniforms >= mass
    while beyond.any():
        counts += beyond
        uniforms -= mass
        step += 1
        mass *= a / step - b
        beyond &= uniforms >= mass
    return counts


def _in_order(
    twister: Twister,
    one: Callable[..., int],
    invert: Callable[..., Array],
    small: Array,
    *parameters: Array,
) -> Array:
    """A draw per element: long runs of `small` ones by `invert`, and the others by `one`."""
    if len(small) < _LONG_RUN:
        return _one_by_one(twister, one, parameters)
    counts, done = np.empty(len(small), np.int64), 0
    for start, stop in [*_long_runs(small), (len(small), len(small))]:
        counts[done:start] = _one_by_one(twister, one, [each[done:start] for each in parameters])
        for part in chunks(stop - start):
            run = (values[start:stop][part] for values in parameters)
            counts[start:stop][part] = invert(twister, *run)
        done = stop
    return counts


def _one_by_one(twister: Twister, one: Callable[..., int], parameters: Sequence[Array]) -> Array:
    return np.fromiter(map(one, repeat(twister), *[each.tolist() for each in parameters]), np.int64)


def _long_runs(mask: Array) -> list[list[int]]:
    runs = np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)
    long: list[list[int]] = runs[runs[:, 1] - runs[:, 0] >= _LONG_RUN].tolist()
    return long


def _uniforms_where(twister: Twister, live: Array) -> Array:
    """A uniform for each live element. The others draw nothing, and get a 0 that counts 0."""
    if live.all():
        return twister.uniforms(len(live))
    uniforms = np.zeros(len(live))
    uniforms[live] = twister.uniforms(int(np.count_nonzero(live)))
    return uniforms
