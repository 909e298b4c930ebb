"""Robust and clustered standard errors, and the sums by cluster that the wild test shares.

These do not come from statsmodels, which needs a dense design and whose GLM gives HC0 under every
name. An absorbed factor needs the sums written here anyway, and they serve every other fit as well.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyboot.checks import Array, one_of, show
from pyboot.formula import Indicators
from pyboot.models.absorbed import AbsorbedFit, dense
from pyboot.models.model import EXACT_FIT, Model
from pyboot.models.originals import lined_up


@dataclass(frozen=True)
class Sandwich:
    """Robust standard errors, and the degrees of freedom of their tests: infinite for z tests.

    With clusters, `moments` has for each coefficient its variance's mean, as a share of the true
    variance, and its own degrees of freedom, which are at most `df`.
    """

    se: Array
    df: float
    label: str
    moments: tuple[Array, Array] | None = None

    def tails(self, ratios: Array) -> Array:
        """One-sided p-values for the estimates over their errors."""
        from scipy import stats

        bias, df = self.moments or (1.0, self.df)
        return np.asarray(stats.t.sf(abs(ratios) * np.sqrt(bias), df))


def sandwich(model: Model, is_glm: bool, kind: Any, clusters: Array | None) -> Sandwich:
    """R's `vcovHC`, or its `vcovCL` if `clusters` numbers those of the rows that have weight."""
    if model.solution.on_boundary or model.solution.drift is not None:
        raise ValueError("A fit that is separated or on the boundary has no robust errors.")
    if clusters is not None:
        return _clustered(model, kind or ("HC0" if is_glm else "HC1"), clusters)
    one_of("vcov", kind, ["HC0", "HC1", "HC2", "HC3"])
    n, residuals = model.nobs, model.working_residuals
    if kind in ("HC2", "HC3"):  # MacKinnon and White (1985)
        _check_leverages(model, kind)
        residuals = residuals / (1 - model.leverages) ** (0.5 if kind == "HC2" else 1)
    correction = n / (model.df_residual or np.nan) if kind == "HC1" else 1
    q, to_coef = _orthonormal(model)
    se = _errors(model, cluster_sums(q, residuals, np.arange(n)), to_coef, correction)
    return Sandwich(se, np.inf if is_glm else model.df_residual, kind)


def _clustered(model: Model, kind: Any, clusters: Array) -> Sandwich:
    one_of("With cluster=, vcov", kind, ["HC0", "HC1"])
    if (count := clusters.max() + 1) < 2:
        raise ValueError("cluster must have two clusters or more.")
    correction = count / (count - 1)
    if kind == "HC1":
        correction *= (model.nobs - 1) / (model.df_residual or np.nan)
    q, to_coef = _orthonormal(model)
    se = _errors(model, cluster_sums(q, model.working_residuals, clusters), to_coef, correction)
    rows, owners = _condensed(model, q, clusters)
    moments = np.transpose([_cluster_moments(rows, each, owners) for each in dense(to_coef).T])
    bias, df = (lined_up(model, model.solution.fit.spread(each))[1] for each in moments)
    return Sandwich(se, count - 1, f"{kind}, in {count:,} clusters", (correction * bias, df))


def _errors(model: Model, scores: Any, to_coef: Any, correction: float) -> Array:
    """The standard errors, from each row's or cluster's score in the orthonormal basis."""
    variances = correction * (scores.T @ scores @ to_coef * to_coef).sum(axis=0)
    return model.solution.fit.spread(np.sqrt(np.maximum(variances, 0)))


def _orthonormal(model: Model) -> tuple[Any, Any]:
    """The weighted rows in a basis that is free of units, and the map from it to coefficients."""
    fit, problem = model.solution.fit, model.problem
    if isinstance(fit, AbsorbedFit):
        q = fit.coordinates(problem.x[model.used]) * np.sqrt(problem.prior[model.used])
        return q.T.tocsr(), fit.sparse_to_coef
    q, r = model.working_qr
    return q, fit.uncentred(np.linalg.inv(r).T)


def _condensed(model: Model, q: Any, clusters: Array) -> tuple[Any, Array]:
    """Rows and their clusters with the same sums of products, but fewer if a factor is absorbed."""
    fit, x = model.solution.fit, model.problem.x
    if not (isinstance(fit, AbsorbedFit) and isinstance(x, Indicators)):
        return q, clusters
    (cells, cluster_of), rank = cells_of(clusters, x.codes[model.used]), fit.within_rank
    rows = np.column_stack([dense(q[:, :rank]), q[:, rank:].sum(axis=1)])
    owners, vectors, _ = singular_vectors(rows, members_by_size(cells, np.arange(len(cells))))
    return vectors @ q, cluster_of[owners]


def _cluster_moments(q: Array, direction: Array, clusters: Array) -> tuple[float, float]:
    """A clustered variance's mean, as a share of the true one, and its degrees of freedom.

    Where few clusters inform a coefficient, that variance is both too small and noisy. For errors
    that are independent, it is a quadratic form with the matrix ``diag(own) - u @ u.T``, and a
    scaled chi-squared is matched to its first two moments (Young 2016; Bell and McCaffrey 2002).
    """
    effects = q @ (direction / abs(direction).max())  # of each row on the coefficient
    effects /= np.linalg.norm(effects)
    own = np.bincount(clusters, effects**2)
    u = cluster_sums(q, effects, clusters)
    fitted = (u * u).sum(axis=1)
    if (mean := own.sum() - fitted.sum()) < EXACT_FIT:  # as for the mean of one cluster
        return np.nan, np.nan
    gram = u.T @ u if 2 * u.shape[0] > u.shape[1] else u @ u.T
    return mean, max(mean**2 / (own @ (own - 2 * fitted) + (gram * gram).sum()), 1)


def _check_leverages(model: Model, kind: str) -> None:
    if model.leverages.max() > 1 - EXACT_FIT:
        row = model.design.index[model.used][model.leverages.argmax()]
        raise ValueError(
            f"vcov={kind!r} is undefined, since row {show(row)} has a leverage of 1, as when it "
            "is alone in its level."
        )


# Linear algebra on each cluster's rows


def cluster_sums(rows: Any, multipliers: Array, clusters: Array) -> Any:
    """For each cluster, the sum of its `rows` times their multipliers. Sparse rows stay so."""
    from scipy.sparse import csr_array

    return csr_array((multipliers, (clusters, np.arange(len(clusters))))) @ rows


def members_by_size(clusters: Array, used: Array) -> Iterator[tuple[Array, Array]]:
    """For each size, the clusters' numbers, and a row of each one's members among `used`."""
    order, sizes = used[np.argsort(clusters[used], kind="stable")], np.bincount(clusters[used])
    starts = sizes.cumsum() - sizes
    for size in np.unique(sizes[sizes > 0]):
        ids = np.flatnonzero(sizes == size)
        yield ids, order[starts[ids, None] + np.arange(size)]


def cells_of(clusters: Array, levels: Array) -> tuple[Array, Array]:
    """Each row's cell, of those that share a cluster and a level, and each cell's cluster."""
    count = levels.max() + 1
    pairs, cells = np.unique(clusters * count + levels, return_inverse=True)
    return cells, pairs // count


def singular_vectors(x: Array, stacks: Iterable[tuple[Array, Array]]) -> tuple[Array, Any, Array]:
    """The left singular vectors of each cluster's rows of `x`, as the rows of a sparse matrix.

    It returns each vector's cluster, that matrix, and each vector's singular value.
    """
    from scipy import sparse

    owners, vectors, values = [], [], []
    for ids, rows in stacks:
        u, singular, _ = np.linalg.svd(x[rows], full_matrices=False)
        count, starts = singular.shape[1], np.arange(singular.size + 1) * rows.shape[1]
        entries = u.mT.ravel(), rows.repeat(count, axis=0).ravel(), starts
        owners.append(ids.repeat(count))
        vectors.append(sparse.csr_array(entries, (singular.size, len(x))))
        values.append(singular.ravel())
    return np.concatenate(owners), sparse.vstack(vectors, "csr"), np.concatenate(values)
