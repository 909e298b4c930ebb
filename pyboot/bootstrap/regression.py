"""The regression of a bootstrap's replicates on how often each unit was drawn.

For n units, the normal equations cost n^2 for each replicate. But the frequencies are nearly
orthogonal, so with many units a few dozen steps of conjugate gradients, at n each, are faster.
"""

from collections.abc import Callable, Iterator

import numpy as np
import scipy  # which loads each of its modules on first use

from pyboot.bootstrap.run import Run
from pyboot.checks import LARGEST_ARRAY, Array, must_fit
from pyboot.engine import TILE, Grouping, one_blas_thread

# With fewer replicates than this for each unit, the slopes are mostly noise.
_REPLICATES_PER_UNIT = 1.5
# Below this reciprocal condition number, the frequencies do not determine the slopes.
_SINGULAR = 1e-10

# Conjugate gradients are the faster with this many units, and this many more for each term.
_FEWEST_UNITS, _UNITS_PER_TERM = 2000, 200
# They would not notice collinear frequencies, which it takes many failed replicates to cause.
_MOSTLY_FINITE = 0.9
# They stop at this relative residual. The slopes' error is then some ten times as large.
_TOLERANCE = 2e-10
# A round in single precision shrinks the residual this much, in about half of these steps.
_ROUND_GAIN, _STEPS_IN_ROUND, _MOST_ROUNDS = 1e-5, 120, 4


def is_sound(replicates: int, n: int) -> bool:
    """Whether the regression on `n` units fits in memory and is not mostly noise."""
    return replicates >= _REPLICATES_PER_UNIT * n and _direct_bytes(n) <= LARGEST_ARRAY


def _direct_bytes(n: int) -> int:
    """Three square matrices of floats."""
    return 3 * 8 * n**2


def slopes_on_frequencies(run: Run, t: Array, guess: Callable[[], Array | None]) -> Array:
    """The slopes of each column of `t`, which sum to zero in each stratum.

    `guess()` may give values that are about proportional to them, which only saves time.
    """
    n, strata = run.scheme.units.size, run.scheme.units.stratum_groups
    must_fit(f"The regression on {n:,} frequencies", _direct_bytes(n), "Use the jackknife.")
    finite, slopes = np.isfinite(t), np.full((n, t.shape[1]), np.nan)
    # Terms that lack the same replicates share one regression.
    for pattern in {column.tobytes() for column in finite.T}:
        used = np.frombuffer(pattern, dtype=bool)
        terms = (finite == used[:, None]).all(axis=0)
        if used.sum() <= n - len(strata.sizes):
            continue
        centred = t[used][:, terms] - t[used.argmax(), terms]
        centred -= centred.mean(axis=0)
        found = None
        if _suits_iteration(run, used, centred.shape[1]):
            start = guess()
            found = _iterated(run, used, centred.T, None if start is None else start.T[terms])
        slopes[:, terms] = _direct(run, used, centred) if found is None else found.T
    return slopes


def _frequencies(run: Run, used: Array) -> Iterator[tuple[slice, Array]]:
    """Blocks of the `used` replicates' frequencies, each with its place among those replicates."""
    seen = kept = 0
    with run.engine.bar(len(used)) as bar:
        for block in run.frequencies():
            counts = block[used[seen : (seen := seen + len(block))]]
            yield slice(kept, kept := kept + len(counts)), counts
            bar.advance(len(block))


# By the normal equations.


def _direct(run: Run, used: Array, centred: Array) -> Array:
    """Least squares, from sums of products that are made a block at a time."""
    units = run.scheme.units
    n = units.size
    gram, right, total = np.zeros((n, n)), np.zeros((n, centred.shape[1])), np.zeros(n)
    for rows, block in _frequencies(run, used):
        # Sums of products of small counts are exact in single precision, at half the cost.
        counts = block.astype(np.float32 if block.dtype.kind != "f" else float)
        gram += counts.T @ counts
        total += counts.sum(axis=0)
        right += (centred[rows].T @ counts).T
    gram -= np.outer(total, total / used.sum())
    # A stratum's frequencies have a fixed sum. This picks the slopes that sum to zero within it.
    together = units.stratum_codes == units.stratum_codes[:, None]
    gram += together * (used.sum() / units.stratum_sizes)
    return _solved(gram, right)


def _solved(gram: Array, right: Array) -> Array:
    """NaN if the frequencies are collinear, when rounding would decide the slopes."""
    lapack = scipy.linalg.lapack
    factor, has_failed = lapack.dpotrf(gram)
    if has_failed or lapack.dpocon(factor, np.linalg.norm(gram, 1))[0] < _SINGULAR:
        return np.full_like(right, np.nan)
    return lapack.dpotrs(factor, right)[0]


# By conjugate gradients. Arrays have a row for each term.


def _suits_iteration(run: Run, used: Array, terms: int) -> bool:
    """Whether the frequencies are many, well conditioned, and small enough to keep as bytes."""
    n, count = run.scheme.units.size, int(used.sum())
    is_regular = is_sound(count, n) and count >= _MOSTLY_FINITE * len(used)
    is_large = n >= _FEWEST_UNITS + _UNITS_PER_TERM * terms
    return is_large and is_regular and run.scheme.has_positions and count * n <= _direct_bytes(n)


def _iterated(run: Run, used: Array, centred: Array, start: Array | None) -> Array | None:
    """Steps in single precision, corrected by residuals in double. None if they do not arrive."""
    counts = _Counts(run, used)
    sizes = np.hypot.reduce(centred, axis=1, keepdims=True)
    # With all terms at one length, one tolerance serves, and single precision has the range.
    t = np.divide(centred, sizes, out=np.zeros_like(centred), where=sizes > 0)
    slopes = np.zeros((len(t), counts.n)) if start is None else counts.best_multiple(start, t)
    with one_blas_thread(), run.engine.bar(_STEPS_IN_ROUND) as bar:
        for _ in range(_MOST_ROUNDS):
            residual = counts.gradient(slopes, t)
            # With no slopes, the gradient's length is about the root of the number of replicates.
            excess = np.linalg.norm(residual) / (_TOLERANCE * np.sqrt(t.shape[1]))
            if excess <= 1:
                return slopes * sizes
            slopes += counts.solve(residual, max(_ROUND_GAIN, 0.5 / excess), bar.advance)
    return None


class _Counts:
    """The frequencies of the `used` replicates, a byte each, as the design of a regression."""

    def __init__(self, run: Run, used: Array) -> None:
        self.n = run.scheme.units.size
        self.strata: Grouping = run.scheme.units.stratum_groups
        self.cells, total = np.empty((used.sum(), self.n), np.uint8), np.zeros(self.n)
        for rows, block in _frequencies(run, used):
            self.cells[rows] = block
            total += block.sum(axis=0, dtype=np.uint32)
        self.means = total / len(self.cells)

    def _tiles(self, dtype: np.dtype[np.floating]) -> Iterator[tuple[slice, Array]]:
        """A few rows at a time, as floats that stay in the cache for two products."""
        size = max(TILE * 2 // dtype.itemsize // self.n, 1)
        floats = np.empty((size, self.n), dtype)
        for start in range(0, len(self.cells), size):
            part = self.cells[start : start + size]
            floats[: len(part)] = part
            yield slice(start, start + size), floats[: len(part)]

    def best_multiple(self, slopes: Array, t: Array) -> Array:
        """The multiple of some slopes that fits `t` best, or 0 where they are of no use."""
        with np.errstate(all="ignore"):
            slopes = self.strata.centred(slopes)
            slopes /= abs(slopes).max(axis=1, keepdims=True)
            fitted = np.hstack([slopes @ tile.T for _, tile in self._tiles(slopes.dtype)])
            fitted -= fitted.mean(axis=1, keepdims=True)
            slopes *= (np.vecdot(fitted, t) / np.vecdot(fitted, fitted))[:, None]
        return np.where(np.isfinite(slopes), slopes, 0)

    def gradient(self, slopes: Array, t: Array | None = None) -> Array:
        """The centred frequencies' products with the residuals, in the precision of `slopes`."""
        intercepts = (slopes @ self.means).astype(slopes.dtype)[:, None]
        total, left = np.zeros(slopes.shape), np.zeros((len(slopes), 1))
        for rows, tile in self._tiles(slopes.dtype):
            residuals = intercepts - slopes @ tile.T
            if t is not None:
                residuals += t[:, rows]
            total += residuals @ tile
            left += residuals.sum(axis=1, keepdims=True)
        return self.strata.centred(total - left * self.means)

    def solve(self, right: Array, tolerance: float, advance: Callable[[int], None]) -> Array:
        """The normal equations of all terms as one system, in single precision."""
        size, linalg = np.linalg.norm(right), scipy.sparse.linalg

        def product(slopes: Array) -> Array:
            advance(1)
            return -self.gradient(slopes.reshape(right.shape).astype(np.float32)).ravel()

        operator = linalg.LinearOperator((right.size, right.size), product, dtype=float)
        found, _ = linalg.cg(
            operator, right.ravel() / size, rtol=tolerance, maxiter=_STEPS_IN_ROUND
        )
        return size * found.reshape(right.shape)
