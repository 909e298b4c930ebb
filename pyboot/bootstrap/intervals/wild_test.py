"""The wild bootstrap-t test of a coefficient, with the null imposed, and its interval.

Each replicate multiplies every cluster's residuals under the null by one weight, refits, and
divides by a cluster-robust standard error (Cameron, Gelbach and Miller 2008). That error is the
jackknife's, CV3, which holds the level best where clusters are few and uneven. The variant is
WCR-V of MacKinnon, Nielsen and Webb (2023). Without clusters each row is one, and CV3 is HC3.

Nothing is refitted. A replicate's estimate is linear in the null and its variance is quadratic,
so five numbers for each replicate serve every null (Roodman et al. 2019).
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from pyboot.bootstrap.intervals.limits import Limits, last_true
from pyboot.bootstrap.intervals.terms import PValues, Term
from pyboot.checks import Array
from pyboot.engine import checkpoint, one_blas_thread
from pyboot.models import (
    AbsorbedSolver,
    Solver,
    cells_of,
    cluster_sums,
    members_by_size,
    singular_vectors,
)

# A leverage this near to 1 is 1 but for rounding, and leaves its row no residual.
NO_RESIDUAL = 1e-10

# Fewer clusters leave next to nothing from which to estimate a variance.
_FEWEST_CLUSTERS = 4
# Five clusters have 16 patterns of signs, too few for p < 0.05, so they get Webb's six weights.
_MOST_FOR_WEBB = 5
_WEBB = np.sqrt([0.5, 1, 1.5])
# Up to here all patterns of signs, 4,096 at most, cost no more than a usual R.
_MOST_ENUMERATED = 13
# With fewer effective clusters than this, and than a third of them all, the level is not assured.
_FEWEST_EFFECTIVE = 3

# A share of a sum of squares that is this small is rounding.
_ROUNDING = 1e-13
# Two t statistics, or two p-values, that differ by this share are equal.
_TIE = 1e-9
# This many weights at a time stay in the processor's cache.
_WEIGHTS_IN_BLOCK = 2**16
# With an absorbed factor, the test holds this many copies of the other columns.
_SPARSE_COPIES = 13
# The t statistics among which a limit is first sought. Past the last, the interval is unbounded.
_SEARCHED = np.r_[0:8:0.25, 2 ** np.arange(3, 20, 0.5)]


class WildTest:
    """The tests of all coefficients of one linear model, computed in its orthonormal basis.

    `clusters` has each row's cluster, if there are any. `is_exact` says that the residuals are only
    rounding. `replay()` gives the bootstrap's draws again: a 0 or 1 for each cluster's sign.
    """

    @one_blas_thread()
    def __init__(
        self,
        solver: Solver,
        residuals: Array,
        clusters: Array | None,
        is_exact: bool,
        replay: Callable[[], Iterator[Array]],
    ) -> None:
        self._solver, self._is_exact, self._replay = solver, is_exact, replay
        self._unit = "row" if clusters is None else "cluster"
        codes = np.arange(len(residuals)) if clusters is None else clusters
        if isinstance(solver, AbsorbedSolver):
            self._clusters = _sparse_clusters(solver, residuals, codes)
        else:
            parts = [_Clusters.of(*stack) for stack in _stacks_by_size(solver, residuals, codes)]
            self._clusters = _Clusters(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def _is_enumerated(self) -> bool:
        return len(self._clusters.ids) <= _MOST_ENUMERATED

    @property
    def description(self) -> str:
        count = len(self._clusters.ids)
        if count < _FEWEST_CLUSTERS:
            return ""
        if count <= _MOST_FOR_WEBB:
            weights = f"all {6**count:,} patterns of Webb's weights"
        elif self._is_enumerated:
            weights = f"all {2**count:,} patterns of signs"
        else:
            weights = "random signs"
        return f"null imposed, jackknife variances by {self._unit}, {weights}"

    def p_values(self, term: Term, null: float) -> PValues:
        test = self._test(term)
        return test.p_values(null) if term.check_replicates() and test else PValues()

    def limits(self, term: Term) -> Limits:
        return self._test(term) or Limits()

    @one_blas_thread()
    def _test(self, term: Term) -> "_CoefficientTest | None":
        """The test of a coefficient or a contrast, or None, with a remark that says why."""
        solver = self._solver
        if term.contrast is None or not math.isfinite(term.working_t0):
            return None
        to_coef = solver.basis.to_coef @ term.contrast[solver.full.fit.kept]
        if not (length := math.hypot(*to_coef)):
            return None
        direction = to_coef / length
        if reason := self._obstacle(direction):
            term.remark(reason)
            return None
        if caution := self._caution(direction):
            term.remark(caution)
        se, table = self._replicates(direction)
        return _CoefficientTest(term, length * se, table, self._is_enumerated)

    def _obstacle(self, direction: Array) -> str:
        if len(self._clusters.ids) < _FEWEST_CLUSTERS:
            return f"The wild test needs {_FEWEST_CLUSTERS} {self._unit}s or more, so there is none"
        if np.square(self._clusters.absorbed @ direction).sum() > _ROUNDING:
            return (
                f"No wild test or interval is valid for a coefficient that needs one {self._unit}, "
                f"such as its fixed effect, or a treatment of that {self._unit} alone"
            )
        return "The fit is exact, so there is no wild test" if self._is_exact else ""

    def _caution(self, direction: Array) -> str:
        """Each cluster's share of the information on a coefficient is its partial leverage."""
        clusters = self._clusters
        count = len(clusters.ids)
        shares = clusters.sums(np.square(clusters.basis @ direction))
        if count <= _MOST_FOR_WEBB:
            return f"With so few {self._unit}s, a test at 5% can reject 10% of true nulls"
        if 1 / (shares @ shares) < min(_FEWEST_EFFECTIVE, count / 3):
            return (
                f"One or two {self._unit}s hold most of the information, as when only two are "
                "treated, so the wild test can reject far too seldom, or too often"
            )
        return ""

    def _replicates(self, direction: Array) -> tuple[float, Array]:
        """The standard error, and the `table` of a `_CoefficientTest`."""
        clusters = self._clusters
        basis, residuals = clusters.basis, clusters.residuals
        jackknifed = clusters.jackknifed @ direction
        se = float(np.linalg.norm(clusters.sums(jackknifed * residuals)))
        # Under a null that is t standard errors away, the residuals are the first + t * the second.
        parts = residuals / se, basis @ direction
        sums = _ClusterSums(
            list(map(clusters.basis_sums, parts)),
            np.array([clusters.sums(part * jackknifed) for part in parts]),
            clusters.basis_sums(jackknifed),
        )
        return se, np.hstack([sums.replicates(v, direction) for v in self._weights()])

    def _weights(self) -> Iterator[Array]:
        """Blocks with a row for each replicate and a column for each cluster."""
        if self._is_enumerated:
            yield _all_patterns(len(self._clusters.ids))
            return
        step = max(_WEIGHTS_IN_BLOCK // len(self._clusters.ids), 1)
        for draws in self._replay():
            checkpoint()
            for start in range(0, len(draws), step):
                yield 2.0 * draws[start : start + step].take(self._clusters.ids, axis=1) - 1


def _all_patterns(count: int) -> Array:
    """A pattern and its negative give the same |t|, so the first weight can stay positive."""
    positive = _WEBB if count <= _MOST_FOR_WEBB else np.ones(1)
    return np.array(list(product(positive, *[[*positive, *-positive]] * (count - 1))))


def _stacks_by_size(
    solver: Solver, residuals: Array, clusters: Array
) -> Iterator[tuple[Array, Array]]:
    """For each size, the clusters' numbers, and their weighted basis and residuals as a stack."""
    prior = solver.problem.prior
    rows = np.column_stack([solver.basis.q.T, residuals]) * np.sqrt(prior)[:, None]
    # Take out what the rounding of large fitted values left of the model in the residuals.
    rows[:, -1] -= rows[:, :-1] @ (rows[:, -1] @ rows[:, :-1])
    for ids, members in members_by_size(clusters, np.flatnonzero(prior > 0)):
        stack, is_tall = rows[members], members.shape[1] > rows.shape[1]
        # Only a cluster's sums of products matter, and its triangular factor has the same ones.
        yield ids, np.asarray(np.linalg.qr(stack, mode="r")) if is_tall else stack


class _Clusters(NamedTuple):
    """The clusters that have residuals, with their rows one cluster after another.

    `basis` and `residuals` are weighted. `jackknifed` is the basis with each cluster's rows
    multiplied by the inverse of their block of I - H. `absorbed` has the directions in the basis
    that one cluster alone determines, such as its fixed effect.
    """

    ids: Array
    sizes: Array
    basis: Array
    residuals: Array
    jackknifed: Any
    absorbed: Array

    @classmethod
    def of(cls, ids: Array, stack: Array) -> "_Clusters":
        """From a stack of clusters of one size."""
        basis, (_, size, width) = stack[..., :-1], stack.shape
        values, vectors = np.linalg.eigh(np.eye(size) - basis @ basis.swapaxes(1, 2))
        along, is_absorbed = vectors.swapaxes(1, 2) @ basis, values < NO_RESIDUAL
        jackknifed = vectors @ (along / np.where(is_absorbed, np.inf, values)[..., None])
        kept = ~is_absorbed.all(axis=1)
        return cls(
            ids[kept],
            np.full(kept.sum(), size),
            basis[kept].reshape(-1, width - 1),
            stack[kept, :, -1].ravel(),
            jackknifed[kept].reshape(-1, width - 1),
            along[is_absorbed],
        )

    def sums(self, values: Array) -> Array:
        """By cluster, of a value for each row."""
        return np.add.reduceat(values, self.sizes.cumsum() - self.sizes)

    def basis_sums(self, multipliers: Array) -> Any:
        """By cluster, of the rows of the basis times these."""
        return cluster_sums(self.basis, multipliers, np.arange(len(self.ids)).repeat(self.sizes))


def _sparse_clusters(solver: AbsorbedSolver, residuals: Array, clusters: Array) -> _Clusters:
    """The clusters of a model with an absorbed factor. No block of I - H is ever made.

    The block is A - WW', where A is the levels' part and W has the few other basis vectors. So it
    is inverted as S (I - VV')⁻¹ S, where S is the inverse root of A, and V = SW.
    """
    from scipy import sparse

    solver.indicators.check_room(_SPARSE_COPIES)
    roots, rank = np.sqrt(solver.problem.prior), solver.within_rank
    basis, residuals = sparse.csr_array(solver.basis.q.T * roots[:, None]), residuals * roots
    residuals -= basis @ (residuals @ basis)
    # A shrinks one direction for each cell.
    of_level = basis[:, rank:].sum(axis=1)
    cells, cluster_of = cells_of(clusters, solver.indicators.codes)
    shares = np.bincount(cells, of_level**2)
    unit = of_level / np.sqrt(np.where(shares > 0, shares, 1))[cells]
    root = _MatrixPower(sparse.csr_array((unit, (cells, np.arange(len(cells))))), 1 - shares, -0.5)
    stacks = list(members_by_size(clusters, np.flatnonzero(roots)))
    owners, vectors, singular = singular_vectors(root @ basis[:, :rank].toarray(), stacks)
    middle = _MatrixPower(vectors, 1 - singular**2, -1)
    absorbed = sparse.vstack([root.absorbed, (root @ middle.absorbed.T).T])
    owners = np.append(cluster_of[root.is_absorbed], owners[middle.is_absorbed])
    counts = np.bincount(owners, minlength=clusters.max() + 1)
    kept = [(ids[has := counts[ids] < rows.shape[1]], rows[has]) for ids, rows in stacks]
    order = np.concatenate([rows.ravel() for _, rows in kept])
    return _Clusters(
        np.concatenate([ids for ids, _ in kept]),
        np.concatenate([np.full(*rows.shape) for _, rows in kept]),
        basis[order],
        residuals[order],
        _Jackknifed(basis, root, middle, order),
        absorbed @ basis,
    )


@dataclass(frozen=True)
class _MatrixPower:
    """A `power` of the matrix that has these eigenvalues and sparse eigenvectors, and otherwise 1.

    As in a pseudo-inverse, an eigenvalue of 0 stays 0.
    """

    vectors: Any
    values: Array
    power: float

    @property
    def is_absorbed(self) -> Array:
        return self.values < NO_RESIDUAL

    @property
    def absorbed(self) -> Any:
        return self.vectors[np.flatnonzero(self.is_absorbed)]

    @cached_property
    def _changes(self) -> Any:
        return self.vectors.T * (np.where(self.is_absorbed, np.inf, self.values) ** self.power - 1)

    def __matmul__(self, columns: Any) -> Any:
        return columns + self._changes @ (self.vectors @ columns)


class _Jackknifed(NamedTuple):
    """The `jackknifed` of sparse clusters, which is only ever multiplied by a direction."""

    basis: Any
    root: _MatrixPower
    middle: _MatrixPower
    order: Array

    def __matmul__(self, direction: Array) -> Array:
        return (self.root @ (self.middle @ (self.root @ (self.basis @ direction))))[self.order]


@dataclass(frozen=True)
class _ClusterSums:
    """What a test needs of each cluster, for each of the two parts of the null's residuals.

    Weights v move the fit by ``v @ scores``. Leaving out a cluster then moves the coefficient by
    its ``v * changes``, less its `leverages` times the move of the fit.
    """

    scores: list[Any]
    changes: Array
    leverages: Array

    def replicates(self, v: Array, direction: Array) -> Array:
        moves = np.array([v @ scores for scores in self.scores])
        first, second = v * self.changes[:, None]
        first -= moves[0] @ self.leverages.T
        second -= moves[1] @ self.leverages.T
        variance = np.vecdot(first, first), 2 * np.vecdot(first, second), np.vecdot(second, second)
        return np.vstack([moves @ direction, *variance])


@dataclass(frozen=True)
class _CoefficientTest(Limits):
    """One coefficient's test of any null. Its limits are the farthest nulls that it retains.

    Under a null that is t standard errors below the estimate, a replicate's t statistic is
    (a + b t) / sqrt(c + d t + e t²). `table` has those five as its rows.
    """

    term: Term
    se: float
    table: Array
    is_enumerated: bool

    def _tail(self, t: float) -> float:
        """The share of the replicates that are as far out as `t`, on its side."""
        a, b, c, d, e = self.table
        is_as_far = np.square(a + b * t) >= ((1 - _TIE) * t) ** 2 * (c + t * (d + t * e))
        # All patterns include the data's own. Among random ones, the data count as one more.
        own = 0 if self.is_enumerated else 1
        return max(int(is_as_far.sum()) + own, 1) / (len(a) + own) / 2

    def p_values(self, null: float) -> PValues:
        t = (self.term.t0 - self.term.from_reported(null, self.se)) / self.se
        tail = self._tail(min(max(t, -_SEARCHED[-1]), _SEARCHED[-1]))
        less, greater = (1 - tail, tail) if null < self.term.estimate else (tail, 1 - tail)
        return PValues.of_tails(less, greater)

    def limit(self, level: float) -> float:
        side = 1 if (level > 0.5) != self.term.h_reverses else -1
        t = self._largest_retained(-side, min(level, 1 - level))
        return self.term.to_working(self.term.t0 + side * t * self.se)

    def _largest_retained(self, sign: int, tail: float) -> float:
        """The largest |t| that is not rejected. The p-value need not fall steadily on the way."""

        def is_retained(t: float) -> bool:
            return self._tail(sign * t) > tail * (1 + _TIE)

        last = next((i for i in reversed(range(len(_SEARCHED))) if is_retained(_SEARCHED[i])), 0)
        if last == len(_SEARCHED) - 1:
            return math.inf
        return last_true(is_retained, _SEARCHED[last], _SEARCHED[last + 1])

    def shortfall(self, level: float) -> str:
        if self._tail(_SEARCHED[-1]) <= min(level, 1 - level) * (1 + _TIE):
            return ""
        cause = "There are too few clusters" if self.is_enumerated else "R is too small"
        return f"{cause} to reject any null at the level, so the wild interval is unbounded"

    def mc_error(self, level: float) -> float:
        if self.is_enumerated:
            return 0.0
        tail = min(level, 1 - level)
        error = math.sqrt(tail * (0.5 - tail) / self.table.shape[1])
        change = abs(self.limit(level + error) - self.limit(level - error)) / 2
        return change if math.isfinite(change) else np.nan
