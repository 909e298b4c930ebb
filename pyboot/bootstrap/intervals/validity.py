"""Where the default test does not hold its level.

A p-value that nothing can repair is withheld, and a model that the data contradict is warned of.
"""

import math

import numpy as np

from pyboot.bootstrap.intervals.terms import Term
from pyboot.bootstrap.replicates import Replicates
from pyboot.bootstrap.statistics.coefficients import Coefficients
from pyboot.checks import Array
from pyboot.models import Model

# A resample lacks all of k given units with a chance of about exp(-k), so this is k = 3.
_MOST_LOST = 0.05
# With this many replicates, some pass any value that is two standard errors from the estimate.
_ENOUGH_TO_CROSS = 199
# One standard error below the centre of a normal distribution, the centre, and one above it.
_CENTRAL_LEVELS = (0.16, 0.5, 0.84)
# A model is contradicted if the residuals ask for this many times a term's variance, at which a
# test at 5% rejects 10%, and the excess is this many of its own standard errors.
_LARGEST_RATIO, _BEYOND_CHANCE = 1.4, 2.5


def why_no_test(b: Replicates, term: Term, null: float) -> str:
    """Why the default test of a term would reject true nulls far too often, if so."""
    is_lost = np.isnan(term.t).mean() > _MOST_LOST and math.isfinite(term.t0)
    if is_lost and b.statistic.is_model and b.scheme.can_lose_coefficients:
        return (
            "A coefficient that so many resamples lose rests on about three rows or clusters at "
            "most, which cannot show its variance, so there is no p-value"
        )
    if null == 0 and term.scale.is_identity and not b.statistic.is_model and _stops_at_zero(term):
        return (
            "The replicates cannot pass 0, as those of a square or a distance cannot, so they do "
            "not test it and there is no p-value. Use sim='permutation', or another null="
        )
    return ""


def _stops_at_zero(term: Term) -> bool:
    """Whether no replicate passes 0, although the estimate less its bias lies near it."""
    t = term.t[np.isfinite(term.t)] * math.copysign(1, term.t0)
    if len(t) < _ENOUGH_TO_CROSS or t.min() <= 0:
        return False
    low, centre, high = np.quantile(t, _CENTRAL_LEVELS)
    return bool(2 * abs(term.t0) - centre < high - low)


def variance_warning(b: Replicates, term: Term) -> str:
    """A warning if the scheme draws errors from a model, and the residuals are too large for it."""
    is_checked = b.scheme.assumes_model and b.units.strata is None
    if not (is_checked and isinstance(b.statistic, Coefficients)) or term.position is None:
        return ""
    model = b.statistic.model
    with np.errstate(all="ignore"):
        shares, squares = _variance_parts(model, term.position)
        ratio = shares @ squares / np.nanvar(term.t)
        excess = (1 - 1 / ratio) * (shares @ squares)
        error = squares.std() * np.linalg.norm(shares - model.family.is_linear * shares.mean())
    if not (ratio > _LARGEST_RATIO and excess > _BEYOND_CHANCE * error):
        return ""
    return (
        f"The residuals vary more than sim={b.scheme.sim!r} assumes, so p-values are too small. "
        "Resample rows, or for a linear model use sim='wild'"
    )


def _variance_parts(model: Model, position: int) -> tuple[Array, Array]:
    """Each row's weight in a coefficient's sandwich variance, and its squared Pearson residual."""
    problem, fit = model.problem, model.solution.fit
    eta = problem.shifted(model.solution.linear(problem.x))
    score, information = problem.family.working(eta, problem.y)
    x = problem.x[:, fit.kept] * np.sqrt(problem.prior * information)[:, None]
    if position not in fit.kept or not np.isfinite(x).all():
        return np.full(1, np.nan), np.full(1, np.nan)
    lengths, column = np.linalg.norm(x, axis=0), list(fit.kept).index(position)
    shares = (np.linalg.pinv(x / lengths)[column] / lengths[column]) ** 2
    return shares, score**2 * problem.prior / information
