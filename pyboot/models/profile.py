"""Profile-likelihood intervals, which `confint` gives for a `glm`."""

from dataclasses import replace

import numpy as np

from pyboot.checks import Array, warn
from pyboot.models.cold_fit import solve
from pyboot.models.model import Model
from pyboot.models.problem import Status

_MAX_DOUBLINGS = 30  # a profile that is still flat a billion steps away has no limit
_LIMIT_TOLERANCE = 1e-9  # as a share of a step, which is about a standard error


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
    eta = held.offsets
    if len(kept) > 1:
        try:
            solution = solve(held)
        except ValueError:
            return np.inf
        if solution.status == Status.UNCONVERGED:
            raise _NoProfile
        eta = held.shifted(solution.linear(held.x))
    elif (model.family.clipped(eta) != eta)[model.used].any():
        return np.inf
    with np.errstate(all="ignore"):
        return float(np.nan_to_num(model.deviance_at(eta), nan=np.inf))
