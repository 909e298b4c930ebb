"""statsmodels' own iteration for a GLM, for a block of replicates.

It stops once the deviance changes by 1e-8, and takes the covariance from the step before. That is
up to 1e-4 standard errors from the optimum, so only the same steps give the same numbers.
"""

from functools import cached_property

import numpy as np

from pyboot.blockwise.tracing.rounding import CANCELLED
from pyboot.blockwise.tracing.trace import Operation
from pyboot.blockwise.twins.regression import Regression, linear_predictor
from pyboot.blockwise.values import ROUNDING
from pyboot.checks import Array
from pyboot.engine import checkpoint
from pyboot.models import Family

# statsmodels' default tolerance.
_CHANGE_IN_DEVIANCE = 1e-8
# A fit with less scaled deviance than this is perfect, or nearly, and statsmodels may warn of it.
_LEAST_DEVIANCE = 1e-2
# A slower fit is left to statsmodels. A separated one stops sooner, having lost its information.
_MOST_STEPS = 30
# In the guide's basis, a replicate's information may be this much less in one direction.
_WORST_CONDITION = 1e6
# Replicates are iterated in batches of so many cells, which stay in the cache.
_BATCH_CELLS = 2**16
# The products of pairs of columns are stored if they have no more cells than this (32 MiB).
_MOST_PRODUCTS = 2**22


class IteratedFits:
    """The part of `Fits` that results need. Replicates in doubt leave the pass."""

    # The relative error of the results, beside those of statsmodels' same steps.
    error = 1e-11

    def __init__(
        self, call: Operation, data: Regression, family: Family, has_frequencies: bool
    ) -> None:
        self.family, self._counts = family, data.selection.counts
        self._take_usable_rows(call, data)
        self._weights = self._counts if data.weights is None else self._counts * self.prior
        cases = self._weights if has_frequencies else self._counts
        self.df_residual = cases.sum(axis=1, dtype=float) - self.x.shape[-1]
        to_coef = self._guides_basis(call)
        self._q, step = self.x @ to_coef, _BATCH_CELLS // data.selection.n + 1
        batches = [self._iterate(slice(i, i + step)) for i in range(0, call.size, step)]
        self._solutions, grams = map(np.concatenate, zip(*batches, strict=True))
        call.doubt(~np.isfinite(self._solutions))
        sizes = np.linalg.eigvalsh(call.sanitized(grams))
        call.doubt(~(sizes[:, 0] * _WORST_CONDITION > sizes[:, -1]))
        self.coef = self._solutions @ to_coef.T
        self.unscaled_covariance = to_coef @ np.linalg.inv(call.sanitized(grams)) @ to_coef.T
        # Discrete data can make a coefficient 0, and then rounding decides its sign.
        call.doubt(abs(self.coef) < CANCELLED * abs(call.sanitized(self.coef)).mean(axis=0))

    def _take_usable_rows(self, call: Operation, data: Regression) -> None:
        """A row that no fit can have gets harmless values, and its replicates plain calls."""
        offset = 0 if data.offset is None else data.offset
        prior, (low, high) = 1 if data.weights is None else data.weights, self.family.bounds
        usable = np.isfinite(data.x.sum(axis=-1) + data.y + offset + prior)
        usable &= (prior >= 0) & (data.y >= low) & (data.y <= high)
        if not usable.all():
            call.doubt(~usable & (self._counts > 0))
        self.x = data.x if usable.all() else np.where(np.isfinite(data.x), data.x, 0)
        self.y, self.prior = np.where(usable, data.y, 1), np.where(usable, prior, 0)
        self.offset = np.where(usable, offset, 0)

    def _guides_basis(self, call: Operation) -> Array:
        """The basis in which the guide's design is orthonormal, and others well conditioned."""
        triangle = np.linalg.qr(self.x[0] * np.sqrt(1.0 * self._weights[0])[:, None], mode="r")
        lengths = np.linalg.norm(triangle, axis=0)
        call.doubt_guide(not (abs(np.diag(triangle)) > CANCELLED * lengths).all())
        return np.linalg.inv(triangle)

    @cached_property
    def mu(self) -> Array:
        return self.family.mean(linear_predictor(self._q, self._solutions) + self.offset)

    @property
    def residuals(self) -> Array:
        residuals = self.y - self.mu
        return np.where(abs(residuals) > self.error * abs(self.y), residuals, np.nan)

    @property
    def deviance(self) -> Array:
        return self.total(self.family.deviances(self.y, self.mu))

    @property
    def pearson(self) -> Array:
        return self.total(np.square(self.y - self.mu) / self.family.variance(self.mu))

    def total(self, terms: Array) -> Array:
        return _total(self._weights, terms)

    def _iterate(self, batch: slice) -> tuple[Array, Array]:
        """The last step's solutions, which are NaN if in doubt, and its Gram matrices."""
        checkpoint()
        family, weights, p = self.family, 1.0 * self._weights[batch], self.x.shape[-1]
        q, y, offset = (v if len(v) == 1 else v[batch] for v in (self._q, self.y, self.offset))
        solutions, grams = np.full((len(weights), p), np.nan), np.zeros((len(weights), p, p))
        counts, active = self._counts[batch], np.ones(len(weights), bool)
        mean = (_total(counts, y) / counts.sum(axis=1))[:, None]
        mu = (y + (0.5 if family.base == "binomial" else mean)) / 2
        eta, scale = family.linear(mu), self._scale(weights, y, mu, batch)
        before = _total(weights, family.deviances(y, mu)) / scale
        for _ in range(_MOST_STEPS):
            score, information = family.working(eta, y, mu=mu)
            weighted_z = information * (eta - offset) + score
            gram, solution = self._step(q, weights * information, weights * weighted_z)
            mu = family.mean(eta := linear_predictor(q, solution) + offset)
            deviance = _total(weights, family.deviances(y, mu))
            after, scale = deviance / scale, self._scale(weights, y, mu, batch)
            excess, before = abs(after - before) - _CHANGE_IN_DEVIANCE, after
            is_clear = (abs(excess) > ROUNDING * after) & (after > _LEAST_DEVIANCE)
            done = active & is_clear & (excess < 0)
            solutions[done], grams[done] = solution[done], gram[done]
            if not (active := active & is_clear & ~done).any():
                break
        return solutions, grams

    def _scale(self, weights: Array, y: Array, mu: Array, batch: slice) -> Array | float:
        if not self.family.has_dispersion:
            return 1.0
        pearson = _total(weights, np.square(y - mu) / self.family.variance(mu))
        return pearson / self.df_residual[batch]

    def _step(self, q: Array, information: Array, weighted_z: Array) -> tuple[Array, Array]:
        """Weighted least squares, on z = `weighted_z / information`. NaN where singular."""
        p = q.shape[-1]
        if len(q) == 1 and q.size * p <= _MOST_PRODUCTS:
            gram, right = (information @ self._products).reshape(-1, p, p), weighted_z @ q[0]
        else:
            gram, right = (q.mT * information[:, None]) @ q, (weighted_z[:, None] @ q)[:, 0]
        is_singular = ~np.isfinite(np.linalg.slogdet(gram).logabsdet)
        gram[is_singular], right[is_singular] = np.eye(p), np.nan
        return gram, np.linalg.solve(gram, right[..., None])[..., 0]

    @cached_property
    def _products(self) -> Array:
        q = self._q[0]
        return (q[:, :, None] * q[:, None]).reshape(len(q), -1)


def _total(weights: Array, terms: Array) -> Array:
    return np.vecdot(weights, terms if np.isfinite(terms).all() else np.where(weights, terms, 0))
