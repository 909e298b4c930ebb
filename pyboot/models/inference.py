"""Inference beyond the usual standard errors: sandwich covariances and profile intervals."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pyboot.checks import Array, one_of, show, warn
from pyboot.formula import Indicators
from pyboot.models.absorbed import AbsorbedFit, dense
from pyboot.models.clusters import cells_of, cluster_sums, members_by_size, singular_vectors
from pyboot.models.cold_fit import solve
from pyboot.models.model import EXACT_FIT, Model
from pyboot.models.originals import lined_up
from pyboot.models.problem import Status

_MAX_DOUBLINGS = 30  # a profile that is still flat a billion steps away has no limit
_LIMIT_TOLERANCE = 1e-9  # as a share of a step, which is about a standard error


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
    (q, to_coef), fit = _orthonormal(model), model.solution.fit
    n, residuals, df_residual = model.nobs, model.working_residuals, model.df_residual or np.nan
    if clusters is None:
        label = one_of("vcov", kind, ["HC0", "HC1", "HC2", "HC3"])
        _check_leverages(model, kind)
        if kind in ("HC2", "HC3"):  # MacKinnon and White (1985)
            residuals = residuals / (1 - model.leverages) ** (0.5 if kind == "HC2" else 1)
        correction, clusters = n / df_residual if kind == "HC1" else 1, np.arange(n)
        df, moments = np.inf if is_glm else model.df_residual, None
    else:
        kind = one_of("With cluster=, vcov", kind or ("HC0" if is_glm else "HC1"), ["HC0", "HC1"])
        if (count := clusters.max() + 1) < 2:
            raise ValueError("cluster must have two clusters or more.")
        correction = count / (count - 1) * ((n - 1) / df_residual if kind == "HC1" else 1)
        rows, owners = _condensed(model, q, clusters)
        found = np.transpose([_cluster_moments(rows, each, owners) for each in dense(to_coef).T])
        bias, own_df = (lined_up(model, fit.spread(each))[1] for each in found)
        df, label = count - 1, f"{kind}, in {count:,} clusters"
        moments = correction * bias, own_df
    scores = cluster_sums(q, residuals, clusters)
    variances = correction * (scores.T @ scores @ to_coef * to_coef).sum(axis=0)
    return Sandwich(fit.spread(np.sqrt(np.maximum(variances, 0))), df, label, moments)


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
    if kind in ("HC2", "HC3") and model.leverages.max() > 1 - EXACT_FIT:
        row = model.design.index[model.used][model.leverages.argmax()]
        raise ValueError(
            f"vcov={kind!r} is undefined, since row {show(row)} has a leverage of 1, as when it "
            "is alone in its level."
        )


def profile_limits(model: Model, level: float) -> Array:
    """For each coefficient, the two values that the likelihood-ratio test just rejects."""
    from scipy import stats

    if model.solution.on_boundary:
        raise ValueError("A fit on the boundary has no profile intervals. Use boot_ci.")
    limits = np.full((len(model.names), 2), np.nan)
    rise = stats.chi2.ppf(level, 1) * model.dispersion
    if not rise > 0:  # the fit is exact
        return limits
    for k, j in enumerate(model.solution.fit.kept):
        try:
            limits[j] = [_profile_limit(model, k, rise, side) for side in (-1, 1)]
        except _NoProfile:
            warn([f"The profile of {model.names[j]} did not converge, so its limits are NaN."])
    return limits


class _NoProfile(Exception):
    """A fit with one coefficient held fixed did not converge."""


def _profile_limit(model: Model, k: int, rise: float, side: int) -> float:
    """Where on one side of kept coefficient `k` the least deviance has risen by `rise`."""
    from scipy.optimize import brentq

    solution = model.solution
    j, step = solution.fit.kept[k], np.linalg.norm(solution.root[:, k]) * np.sqrt(rise)
    if solution.drift is not None and solution.drift[k] != 0:
        if solution.drift[k] != -side:
            return side * np.inf
        step = 1 / abs(model.problem.x[model.used, j]).max()

    def excess(steps: float) -> float:
        value = solution.coef[j] + side * step * steps
        return min(_least_deviance(model, k, value) - model.deviance - rise, rise)

    near, far = 0.0, 1.0
    for _ in range(_MAX_DOUBLINGS):
        if excess(far) > 0:
            steps = brentq(excess, near, far, xtol=_LIMIT_TOLERANCE)
            return float(solution.coef[j] + side * step * steps)
        near, far = far, 2 * far
    return side * np.inf


def _least_deviance(model: Model, k: int, value: float) -> float:
    """With kept coefficient `k` held at `value`. Infinite if that allows no possible means."""
    problem, kept = model.problem, model.solution.fit.kept
    held = replace(
        problem,
        x=problem.x[:, np.delete(kept, k)],
        offset=problem.shifted(value * problem.x[:, kept[k]]),
        intercept=problem.intercept and k > 0,
    )
    eta, status = held.shifted(np.zeros(len(model))), Status.CONVERGED
    if len(kept) > 1:
        try:
            solution = solve(held)
        except ValueError:
            return np.inf
        eta, status = held.shifted(solution.linear(held.x)), solution.status
    if status == Status.UNCONVERGED:
        raise _NoProfile
    first, last = model.family.ends
    with np.errstate(all="ignore"):
        inside = np.clip(eta, first.eta, last.eta)
        if len(kept) == 1 and (inside != eta)[model.used].any():
            return np.inf
        return float(np.nan_to_num(model.deviances(model.family.mean(inside)).sum(), nan=np.inf))
