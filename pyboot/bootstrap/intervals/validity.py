"""Where the plain percentile test does not hold its level, and what is done about it.

A small sample gets wider limits. A p-value that nothing can repair is withheld, and a model that
the data contradict is warned of.
"""

import math

import numpy as np

from pyboot.bootstrap.intervals.limits import SampleSize
from pyboot.bootstrap.intervals.terms import Term
from pyboot.bootstrap.replicates import Replicates
from pyboot.bootstrap.schemes.base import Scheme
from pyboot.bootstrap.schemes.resampling import Resampling
from pyboot.bootstrap.schemes.series import Blocks, FixedBlocks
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


def sample_size(b: Replicates) -> SampleSize | None:
    """What the replicates' variance rests on, if the scheme makes that known."""
    scheme, statistic = b.scheme, b.statistic
    if isinstance(scheme, Blocks):
        blocks = scheme.units.rows / scheme.length
        if isinstance(scheme, FixedBlocks):  # overlap gains half as much again (Künsch 1989)
            return _known(1.5 * (blocks - 1), 1 - 1 / blocks)
        return _known(blocks - 1, 1 - 2 * (1 - (1 - math.exp(-blocks)) / blocks) / blocks)
    rank = len(statistic.model.solution.fit.kept) if isinstance(statistic, Coefficients) else 1
    if isinstance(scheme, Resampling) and not scheme.units.is_survey:
        return _of_strata(scheme, rank if scheme.units.clusters is None else 1)
    if (model := _simulated_model(b)) and model.family.is_linear:
        return _known(int(np.count_nonzero(model.problem.prior)) - rank, 1)
    return None


def _of_strata(scheme: Resampling, rank: int) -> SampleSize | None:
    """Satterthwaite's degrees of freedom for a contrast of the strata's means, at one variance."""
    sizes = np.bincount(scheme.units.stratum_codes)
    if not len(sizes := sizes[sizes > 1]):
        return None
    parts, n = 1 / sizes, sizes.sum()
    left = (n - rank) / (n - 1)
    degrees_of_freedom = parts.sum() ** 2 / (parts**2 / (sizes - 1)).sum()
    share = np.average(scheme.variance_shares(sizes), weights=parts)
    return _known(left * degrees_of_freedom, left * share)


def _known(degrees_of_freedom: float, share: float) -> SampleSize | None:
    return SampleSize(float(degrees_of_freedom), float(share)) if degrees_of_freedom > 0 else None


def _simulated_model(b: Replicates) -> Model | None:
    """The model whose own errors the scheme draws, if the terms are its coefficients."""
    scheme, statistic = b.scheme, b.statistic
    draws_errors = scheme.sim in ("residual", "parametric") and not scheme.runs_callers_code
    return statistic.model if draws_errors and isinstance(statistic, Coefficients) else None


def other_length(scheme: Scheme) -> str:
    """Why the replicates do not vary as the estimate does, if they are series of another length."""
    if not isinstance(scheme, Blocks) or scheme.size == scheme.units.rows or scheme.finish:
        return ""
    return (
        f"The replicates have n_sim={scheme.size:,} rows, so their spread is not that of an "
        f"estimate from {scheme.units.rows:,}. For intervals and tests, leave n_sim out."
    )


def why_no_test(b: Replicates, term: Term, null: float) -> str:
    """Why the default test of a term would reject true nulls far too often, if so."""
    is_lost = np.isnan(term.t).mean() > _MOST_LOST and math.isfinite(term.t0)
    if is_lost and b.statistic.is_model and isinstance(b.scheme, Resampling):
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


def contradicted(b: Replicates, term: Term) -> str:
    """A warning if the scheme draws errors from a model, and the residuals are too large for it."""
    model = _simulated_model(b)
    if model is None or term.position is None or b.units.strata is not None:
        return ""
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
