"""Sums over all the rows, for many fits that are each very near one fit.

Leaving out one of n rows moves each linear predictor by about 1/n. A smooth function of the
predictor is then a short Taylor series in the move, and the series of all the rows add up to one
polynomial, which costs the same to evaluate however many rows there are. A row whose series is not
accurate enough, because it has high leverage or lies near a kink, is evaluated in full.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations_with_replacement, pairwise

import numpy as np
from numpy.polynomial import chebyshev

from pyboot.checks import Array
from pyboot.engine import inner, scratch_array, tiles
from pyboot.models.absorbed import dense

# A row's series comes from its values at Chebyshev's points, which include both ends of its range
# and the middle. The last two coefficients only measure the remainder: a kink shows in one or both.
_POINTS = np.sin(np.pi * np.arange(-3, 4) / 6)
_HIGHEST_ORDER = len(_POINTS) - 3
_TO_CHEBYSHEV = np.linalg.inv(chebyshev.chebvander(_POINTS, len(_POINTS) - 1))
_TO_POWERS = np.linalg.solve(
    np.vander(_POINTS, increasing=True), chebyshev.chebvander(_POINTS, len(_POINTS) - 1)
)
_ROUNDING = 8 * np.finfo(float).eps  # the relative error of a term, and of a linear predictor
_NEGLIGIBLE = 1e-3  # a coefficient below this share of a row's allowed error is taken for rounding

# A few moves are far longer than the rest, so moves are put in tiers, each with its own polynomial.
_TIER_RATIO = 16  # each tier has this many times fewer moves than the one before
_LONGEST_MOVES = 32  # summing so many in full costs about as much as making a polynomial
_MARGIN = 1.05  # a move can turn out this much longer than was expected, and stay in its tier

# Costs, in units of one product of a monomial and a coefficient.
_MONOMIAL_COST, _TERM_COST = 12, 60
_MOST_COEFFICIENTS = 2**22  # 32 MB
_ARRAYS_IN_TERM = 4  # a term makes about so many arrays, which should stay in the cache together

# Takes linear predictors, with some rows of the data on the last axis, and those rows.
Term = Callable[[Array, Array | slice], Array]


@dataclass(frozen=True)
class _Expansion:
    """The sum over all but the `other_rows`, as a polynomial in move / radius."""

    coefficients: list[Array]  # for each degree, by sum and monomial
    other_rows: Array

    def __call__(self, moves: Array) -> Array:
        sums = np.zeros((len(self.coefficients[0]), len(moves)))
        for part in tiles(self.coefficients[-1].shape[1], len(moves)):
            by_degree = zip(self.coefficients, _monomials(moves[part].T), strict=False)
            for coefficients, monomials in by_degree:
                sums[:, part] += coefficients @ monomials
        return sums.T


class ExpandedSums:
    """For any move, the sum over the rows of `factors` times `term(eta + move @ q)`.

    `factors` has a row for each sum. Each row's term may be off by its `allowed` error at the ends
    of its range, and by less in proportion nearer the middle. `sizes` are the lengths of the moves
    to expect, which affect only the speed. `q` is sparse where a factor is absorbed.
    """

    def __init__(
        self, q: Array, eta: Array, term: Term, factors: Array, allowed: Array, sizes: Array
    ) -> None:
        self.q, self.eta, self.term, self.factors, self.allowed = q, eta, term, factors, allowed
        self.radii, self.counts = _tiers(sizes)
        self._expansions: dict[int, _Expansion] = {}

    def __call__(self, moves: Array) -> Array:
        tiers = np.searchsorted(self.radii, np.sqrt(np.vecdot(moves, moves)))
        sums = np.empty((len(moves), len(self.factors)))
        with np.errstate(all="ignore"):
            for tier in np.flatnonzero(np.bincount(tiers)).tolist():
                sums[tiers == tier] = self._of_tier(tier, moves[tiers == tier])
        return sums

    def _of_tier(self, tier: int, moves: Array) -> Array:
        if tier == len(self.radii):
            return self._in_full(moves, slice(None))
        if tier not in self._expansions:
            self._expansions[tier] = self._expand(self.radii[tier], self.counts[tier])
        expansion = self._expansions[tier]
        return expansion(moves / self.radii[tier]) + self._in_full(moves, expansion.other_rows)

    def _in_full(self, moves: Array, rows: Array | slice) -> Array:
        sums, n = np.zeros((len(moves), len(self.factors))), len(self.eta[rows])
        for some in tiles(max(n, 1), len(moves)):
            for part in tiles(_ARRAYS_IN_TERM * len(moves[some]), n):
                own = part if isinstance(rows, slice) else rows[part]
                if isinstance(self.q, np.ndarray):
                    eta = scratch_array((len(moves[some]), part.stop - part.start))
                    np.matmul(moves[some], self.q[:, own], out=eta)
                else:
                    eta = moves[some] @ self.q[:, own]
                eta += self.eta[own]
                sums[some] += inner(self.term(eta, own), self.factors[:, own])
        return sums

    def _expand(self, radius: float, count: int) -> _Expansion:
        """The polynomial for `count` moves that are no longer than `radius`."""
        lengths = np.sqrt((self.q * self.q).sum(axis=0))
        parts = tiles(_ARRAYS_IN_TERM * len(_POINTS), len(lengths))
        series = np.hstack([self._series(rows, radius * lengths[rows]) for rows in parts])
        remainders = np.cumsum(abs(series[:0:-1]), axis=0)[::-1]
        highest = _HIGHEST_ORDER if isinstance(self.q, np.ndarray) else 1
        is_accurate = remainders[: highest + 1] <= self.allowed
        order = self._cheapest_order(np.count_nonzero(~is_accurate, axis=1), count)
        series = np.where(is_accurate[order], series[: order + 1], 0)
        coefficients = _summed(series, self.q, np.where(lengths > 0, lengths, 1), self.factors)
        return _Expansion(coefficients, np.flatnonzero(~is_accurate[order]))

    def _series(self, rows: slice, reach: Array) -> Array:
        """Each row's Taylor coefficients, in the change of its predictor divided by its `reach`."""
        eta = self.eta[rows]
        values = self.term(eta + _POINTS[:, None] * reach, rows)
        middle = values[len(_POINTS) // 2]
        coefficients = _TO_CHEBYSHEV @ (values - middle)
        slope = abs(coefficients[1]) / np.where(reach > 0, reach, 1)
        noise = _ROUNDING * (abs(middle) + slope * abs(eta)) + _NEGLIGIBLE * self.allowed[rows]
        coefficients[2:] *= abs(coefficients[2:]) > noise
        series = _TO_POWERS @ coefficients
        series[0] = middle
        return series

    def _cheapest_order(self, other_rows: Array, count: int) -> int:
        """A higher order has more monomials, but leaves fewer rows to evaluate in full."""
        (rank, n), sums = self.q.shape, len(self.factors)
        monomials = np.array([float(math.comb(rank + k, k)) for k in range(len(other_rows))])
        costs = monomials * (_MONOMIAL_COST + sums) * (n + count)
        costs += other_rows * float(_TERM_COST + rank + sums) * count
        return int(np.where(monomials * sums <= _MOST_COEFFICIENTS, costs, np.inf).argmin())


def _tiers(sizes: Array) -> tuple[Array, list[int]]:
    """The radius of each tier, and about how many of the moves it has."""
    ordered, longer = np.sort(sizes[np.isfinite(sizes) & (sizes > 0)]), [len(sizes)]
    while longer[-1] > _LONGEST_MOVES:
        fewer = longer[-1] // _TIER_RATIO
        longer.append(fewer if fewer > _TIER_RATIO * _LONGEST_MOVES else _LONGEST_MOVES)
    tiers = [(a - b, ordered[-b]) for a, b in pairwise(longer) if b <= len(ordered)]
    return _MARGIN * np.array([radius for _, radius in tiers]), [count for count, _ in tiers]


def _summed(series: Array, q: Array, lengths: Array, factors: Array) -> list[Array]:
    """The coefficients of the rows' sum of `factors` times a series in move @ q / length."""
    orderings = _orderings(q.shape[0], len(series))
    totals = [np.zeros((len(factors), len(each))) for each in orderings]
    for rows in tiles(max(len(orderings[-1]), q.shape[0]), len(lengths)):
        directions = dense(q[:, rows]) / lengths[rows]
        by_degree = zip(totals, series[:, rows], _monomials(directions), strict=False)
        for total, coefficients, monomials in by_degree:
            total += inner(factors[:, rows] * coefficients, monomials)
    return [total * each for total, each in zip(totals, orderings, strict=True)]


def _monomials(x: Array) -> Iterator[Array]:
    """The products of 0, 1, 2 and so on of the rows of `x`, in lexicographic order."""
    x, lower = np.ascontiguousarray(x), np.ones((1, x.shape[1]))
    yield lower
    yield (lower := x)
    counts = np.ones(len(x), np.intp)  # of the monomials that begin with each row
    while True:
        counts = np.cumsum(counts[::-1])[::-1]
        higher, start = scratch_array((int(counts.sum()), x.shape[1])), 0
        for row, count in zip(x, counts.tolist(), strict=True):
            np.multiply(row, lower[-count:], out=higher[start : start + count])
            start += count
        yield (lower := higher)


def _orderings(rank: int, degrees: int) -> list[Array]:
    """The multinomial coefficient of each of the `_monomials`."""
    found = []
    for degree in range(degrees):
        rows = np.array(list(combinations_with_replacement(range(rank), degree)))
        repeats = [(rows[:, : k + 1] == rows[:, k, None]).sum(axis=1) for k in range(degree)]
        found.append(np.atleast_1d(math.factorial(degree) / np.prod(repeats, axis=0)))
    return found
