"""One linear or generalized linear model, fitted to each replicate of a block.

Only regular fits are made here: those with a finite optimum, at the rank of the whole design.
Whoever asks must fit the `doubtful` replicates one at a time.
"""

from functools import cached_property
from typing import Any

import numpy as np

from pyboot.blockwise.selection import Selection
from pyboot.checks import Array
from pyboot.engine import Weights, scratch_array
from pyboot.models import Family, LeastSquares, Model, Problem, Solver, Status, refit_designs, solve

# How far, relatively, a result may be from that of a plain fit: of a linear model, and of another.
_LINEAR_ERROR, _ITERATED_ERROR = 1e-12, 1e-9
# Past this condition number of the centred and scaled columns, two fits share too few digits.
_WORST_CONDITION = 1e6
# Residuals that are this small a share of the response have too few digits to agree.
_PERFECT = 1e-6
# A coefficient or a residual that is this share of its natural size may be 0 but for rounding.
_NOISE = 1e-9
# After a move of more standard errors than this, as from a huge outlier, rounding hides the fit.
_FARTHEST_MOVE = 1e5
# What the cache of solvers may hold: so many, with so many cells in all their designs.
_MOST_SOLVERS, _MOST_CACHED_CELLS = 8, 2**22


class Fits:
    """The fits of `y` on `x` to the rows that `selection` picks.

    The arguments cover all rows, picked or not. `x` is rows by columns, and the others are
    vectors. Any of them may have an axis of replicates in front. With `intercept`, the first
    column is all ones. A `cache` that outlives the block saves fitting a fixed design anew.
    Designs that vary start from a model of the same `y` that is `near` them, if one is given.

    Every result has an axis of replicates, and means nothing for those that are `doubtful`. One
    that is NaN where a plain fit has a number, as the dispersion of a perfect fit, is in doubt too.
    """

    def __init__(
        self,
        selection: Selection,
        x: Array,
        y: Array,
        family: Family,
        weights: Array | None = None,
        offset: Array | None = None,
        *,
        intercept: bool = False,
        cache: dict[Any, Any] | None = None,
        near: Model | None = None,
    ) -> None:
        self.selection, self.family, self.intercept = selection, family, intercept
        self.size, self.cache = len(selection.resamples), {} if cache is None else cache
        self.error = _LINEAR_ERROR if family.is_linear else _ITERATED_ERROR
        self.x, self.y = _squeezed(x, 2), _squeezed(y, 1)
        self.weights, self.offset = (
            None if v is None else _squeezed(v, 1) for v in (weights, offset)
        )
        with np.errstate(all="ignore"):
            self.doubtful = self._set_aside_unusable_rows()
            has_own_design = self.x.ndim == 3 or getattr(self.offset, "ndim", 1) == 2
            is_shared = near is None and not has_own_design
            regular = self._fit_one_design() if is_shared else self._fit_each_design(near)
            self.doubtful |= ~regular | self._is_ill_conditioned() | self._has_noisy_zero()

    # Coefficients

    @property
    def rank(self) -> int:
        """A column that depends on earlier ones in all the rows has NaN for its coefficient."""
        return len(self._anchor.kept)

    @cached_property
    def coef(self) -> Array:
        first = self._anchor.uncentred(self._anchor.centred_coef)
        return self._anchor.spread(first + self._moves @ self._to_coef)

    @cached_property
    def unscaled_covariance(self) -> Array:
        """The inverse of Fisher's information, which is the covariance at a dispersion of 1."""
        kept = self._to_coef.T @ self._inverse_information @ self._to_coef
        return self._anchor.spread(self._anchor.spread(kept).mT)

    @property
    def covariance(self) -> Array:
        return self.unscaled_covariance * self.dispersion[:, None, None]

    @property
    def se(self) -> Array:
        return np.sqrt(self.covariance.diagonal(axis1=1, axis2=2))

    # The rows, picked or not, and new ones

    @cached_property
    def eta(self) -> Array:
        """The linear predictor, offset included."""
        q = self._q
        eta = self._moves @ q if q.ndim == 2 else (self._moves[:, None] @ q)[:, 0]
        eta += self._start
        return eta

    @cached_property
    def mu(self) -> Array:
        return self.family.mean(self.eta)

    @cached_property
    def residuals(self) -> Array:
        """The response less the mean; NaN where only rounding would give it a sign."""
        residuals = self.y - self.mu
        return np.where(
            abs(residuals) > _NOISE * np.std(self.y, -1, keepdims=True), residuals, np.nan
        )

    @property
    def deviance_residuals(self) -> Array:
        return np.sign(self.residuals) * np.sqrt(self.prior * self._deviances(self.mu))

    @property
    def pearson_residuals(self) -> Array:
        return self.residuals * np.sqrt(self.prior / self.family.variance(self.mu))

    def linear(self, x: Array) -> Array:
        """The linear predictor of new rows, without an offset. The fits must have full rank."""
        x, anchor = _squeezed(x, 2) - self._anchor.centre, self._anchor
        moved = self._moves @ self._to_coef
        moved[:, 0] += moved @ anchor.centre
        coef = anchor.centred_coef + moved
        return coef @ x.T if x.ndim == 2 else (x @ coef[..., None])[..., 0]

    def linear_se(self, x: Array) -> Array:
        """The standard errors of `linear(x)`."""
        q = _squeezed(x, 2) @ self._to_coef.T
        return np.sqrt(np.vecdot(q @ self._inverse_information, q) * self.dispersion[:, None])

    # Measures of fit

    @property
    def prior(self) -> Array:
        return np.ones(1) if self.weights is None else self.weights

    def total(self, terms: Array) -> Array:
        """Each replicate's sum over its rows, under the prior weights."""
        terms = np.broadcast_to(terms, self._row_weights.shape)
        found = np.vecdot(self._row_weights, terms)
        if np.isfinite(found).all():
            return found
        return np.vecdot(self._row_weights, np.where(self._row_weights > 0, terms, 0))

    @cached_property
    def nobs(self) -> Array:
        """The number of rows that have weight."""
        selection = self.selection
        return (selection if self.prior.all() else selection.where(self.prior > 0)).lengths

    @property
    def df_residual(self) -> Array:
        return self.nobs - self.rank

    @cached_property
    def deviance(self) -> Array:
        deviance = self.total(self._deviances(self.mu))
        size = self.total(np.square(self.y) / self.family.variance(self._mean))
        return np.where(deviance > _PERFECT**2 * size, deviance, np.nan)

    @cached_property
    def null_deviance(self) -> Array:
        """The deviance with only the offset and any intercept."""
        offset, n = self.offset, self.selection.n
        if self.intercept and offset is not None:
            given = np.ones((n, 1)), self.y, self.family, self.weights, offset
            null = Fits(self.selection, *given, intercept=True)
            return np.where(null.doubtful, np.nan, null.deviance)
        if self.intercept:
            mu = self._mean
        else:
            first, last = (end.eta for end in self.family.ends)
            mu = self.family.mean(np.clip(np.zeros(n) if offset is None else offset, first, last))
        return self.total(self._deviances(mu))

    @property
    def r_squared(self) -> Array:
        if self.rank == self.intercept:
            return np.zeros(self.size)
        return 1 - self.deviance / self.null_deviance

    @cached_property
    def pearson(self) -> Array:
        if self.family.is_linear:
            return self.deviance
        squares = self.total(np.square(self.y - self.mu) / self.family.variance(self.mu))
        return np.where(np.isnan(self.deviance), np.nan, squares)

    @cached_property
    def dispersion(self) -> Array:
        """Pearson's estimate, or 1 where the family fixes it."""
        return self.pearson / self.df_residual if self.family.has_dispersion else np.ones(self.size)

    @cached_property
    def _mean(self) -> Array:
        return (self.total(self.y) / self._row_weights.sum(axis=1))[:, None]

    def _deviances(self, mu: Array) -> Array:
        return self.family.deviances(self.y, mu)

    @cached_property
    def _row_weights(self) -> Array:
        return self.selection.counts * self.prior

    @cached_property
    def _inverse_information(self) -> Array:
        """In the basis, where it is well conditioned."""
        weights, q = self._row_weights, self._q
        if not self.family.is_linear:
            weights = np.where(weights > 0, weights * self.family.working(self.eta, self.y)[1], 0)
        if self._solver is None:
            grams = (q * weights[:, None]) @ q.mT
        else:
            basis = self._solver.basis
            grams = basis.unpack(basis.packed_grams(weights, slice(0, self.selection.n)))
        grams[self.doubtful] = np.eye(self.rank)
        return np.linalg.inv(grams)

    # Fitting. Each replicate's fit is a move from one cold fit, the anchor, in a basis `_q`.

    def _set_aside_unusable_rows(self) -> Array:
        """Give harmless values to rows that no fit can have. Returns the replicates with any."""
        (low, high), y, prior = self.family.bounds, self.y, self.prior
        usable = _within(y, low, high) & _within(prior, 0, np.inf) & np.ones(y.shape[-1], bool)
        if not np.isfinite(self.x.sum()):
            usable = usable & np.isfinite(self.x).all(axis=-1)
            self.x = np.where(np.isfinite(self.x), self.x, 0)
        if self.offset is not None:
            usable = usable & np.isfinite(self.offset)
            self.offset = np.where(np.isfinite(self.offset), self.offset, 0)
        self._usable = usable
        if usable.all():
            return np.zeros(self.size, bool)
        self.y = np.where(_within(y, low, high), y, np.clip(1, low, high))
        if self.weights is not None:
            self.weights = np.where(_within(prior, 0, np.inf), prior, 0)
        return self.selection.where(~usable).lengths > 0

    def _fit_one_design(self) -> Array:
        """The anchor is the fit to every row that may be picked, with the first response."""
        keep, weights, prior = self.selection.keep, self.selection.resamples.weights, self.prior
        factors = [v for v in (keep, prior, self._usable) if v is not None and not (v == 1).all()]
        shared = [1.0 * v for v in factors if v.ndim == 1]
        if len(shared) < len(factors):
            own = np.prod(
                np.broadcast_arrays(weights.array, *(v for v in factors if v.ndim == 2)), 0
            )
            weights = Weights(own / own.mean(axis=1, keepdims=True))  # in the anchor's units
        first = self.y if self.y.ndim == 1 else self.y[0]
        shared_prior = np.prod(shared, axis=0) if shared else None
        problem = Problem(self.x, first, shared_prior, self.offset, self.family, self.intercept)
        solver = self._solver_for(problem)
        self._solver: Solver | None = solver
        self._anchor, self._start = solver.full.fit, solver.eta
        self._q, self._to_coef = solver.basis.q, solver.basis.to_coef
        self._moves, regular = solver.regular_moves(weights, self.y if self.y.ndim == 2 else None)
        return regular

    def _solver_for(self, problem: Problem) -> Solver:
        known: list[Solver] = self.cache.setdefault(Solver, [])
        if found := next((each for each in known if _is_same(each.problem, problem)), None):
            return found
        solver = Solver(problem)
        cells = sum(each.problem.x.size for each in [*known, solver])
        if self.y.ndim == 1 and len(known) < _MOST_SOLVERS and cells <= _MOST_CACHED_CELLS:
            known.append(solver)
        return solver

    def _fit_each_design(self, near: Model | None) -> Array:
        weights = self._row_weights if self._usable.all() else self._row_weights * self._usable
        shape = self.size, self.selection.n
        x, y = np.broadcast_to(self.x, (*shape, self.x.shape[-1])), np.broadcast_to(self.y, shape)
        offset = None if self.offset is None else np.broadcast_to(self.offset, shape)[0]
        problem = Problem(x[0], y[0], weights[0], offset, self.family, self.intercept)
        first = solve(problem) if near is None else near.solution
        self._solver, self._anchor, self._to_coef = None, first.fit, first.fit.to_coef
        kept = self.x[..., first.fit.kept] if len(first.fit.null) else self.x
        centred = np.subtract(kept.mT, first.fit.centre[:, None], out=scratch_array(kept.mT.shape))
        self._q = np.matmul(first.fit.inverse.T, centred, out=scratch_array(centred.shape))
        linear = first.fit.centred_coef @ centred
        self._start = linear if self.offset is None else linear + self.offset
        q, start = (
            np.broadcast_to(self._q, (self.size, self.rank, shape[1])),
            np.broadcast_to(self._start, shape),
        )
        guess = None if near is None else near.eta
        self._moves, regular = refit_designs(q, start, y, weights, self.family, guess)
        if near is not None and self.family.is_linear:
            variance = self.total(np.square(y - self.eta)) / shape[1]
            regular &= np.vecdot(self._moves, self._moves) <= _FARTHEST_MOVE**2 * variance
        # Columns that depend on each other in one replicate's design need not in another's.
        return regular & (first.status == Status.CONVERGED and not len(first.fit.null))

    def _is_ill_conditioned(self) -> bool:
        """Whether the columns are so nearly dependent, or the response so nearly theirs."""
        inverse = self._anchor.inverse
        units = np.linalg.norm(inverse, axis=1, keepdims=True)
        rows = self.selection.take(np.zeros(1, np.intp)).counts[0] > 0
        y, eta = (np.atleast_2d(v)[0, rows] for v in (self.y, self._start))
        is_perfect = np.std(y - self.family.mean(eta)) < _PERFECT * np.std(y)
        return is_perfect or not np.linalg.cond(inverse / units) < _WORST_CONDITION

    def _has_noisy_zero(self) -> Array:
        """Discrete data can make a coefficient 0, and then rounding decides its sign.

        One that the model itself makes 0 throughout, as by centring, is let be.
        """
        natural = _natural_sizes(self._anchor, self._moves)
        is_zero = abs(self.coef[:, self._anchor.kept]) < _NOISE * natural
        return np.asarray((is_zero & ~is_zero.all(axis=0)).any(axis=1))


def _natural_sizes(anchor: LeastSquares, moves: Array) -> Array:
    """How much each coefficient changes in a typical move, of the replicates that move at all."""
    lengths = np.nan_to_num(np.linalg.norm(moves, axis=1), posinf=0)
    typical = np.median(lengths[lengths >= _NOISE * lengths.max()])
    return typical * np.linalg.norm(anchor.to_coef, axis=0)


def _within(values: Array, low: float, high: float) -> Any:
    """Which values are finite and in range, or just True if all are."""
    if np.isfinite(values.sum()) and low <= values.min() and values.max() <= high:
        return True
    return np.isfinite(values) & (values >= low) & (values <= high)


def _squeezed(values: Array, ndim: int) -> Array:
    """Floats, without an axis of replicates if it has length 1."""
    values = np.asarray(values, float)
    return values[0] if values.ndim > ndim and len(values) == 1 else values


def _is_same(one: Problem, other: Problem) -> bool:
    ours, theirs = ((p.y, p.weights, p.offset, p.x) for p in (one, other))
    is_same_model = (one.family, one.intercept) == (other.family, other.intercept)
    return is_same_model and all(map(np.array_equal, ours, theirs))  # type: ignore[arg-type]
