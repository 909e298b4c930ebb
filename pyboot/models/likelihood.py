"""Akaike's criterion under R's conventions for weights and dispersion."""

import numpy as np

from pyboot.checks import Array
from pyboot.models.model import Model


def aic(model: Model, deviance: float) -> float:
    family = model.family
    # A Tweedie family with eql=True has only an extended quasi-likelihood.
    if family.is_quasi or getattr(family.given, "eql", False):
        return np.nan
    with np.errstate(all="ignore"):
        log_likelihood = _log_likelihood(model, np.float64(deviance))
    return float(2 * (len(model.solution.fit.kept) + family.has_dispersion - log_likelihood))


def _log_likelihood(model: Model, deviance: float) -> float:
    family, used = model.family, model.problem.prior > 0
    y, mu, weights = model.problem.y[used], model.mu[used], model.problem.prior[used]
    if family.base == "gaussian":
        return (np.log(weights).sum() - len(y) * (np.log(2 * np.pi * deviance / len(y)) + 1)) / 2
    if family.base == "binomial":
        trials = model.response.trials
        trials = weights if trials is None or trials.max() <= 1 else trials[used]
        return float((weights / trials) @ _binomial(np.round(trials * y), np.round(trials), mu))
    # The other families count weights as frequencies, and take the deviance's dispersion.
    dispersion = deviance / weights.sum() if family.has_dispersion else 1.0
    # statsmodels gives one NaN for a Tweedie power whose likelihood it lacks.
    return np.sum(weights * family.sm.loglike_obs(y, mu, scale=dispersion))


def _binomial(successes: Array, trials: Array, mu: Array) -> Array:
    from scipy.stats import binom

    return binom.logpmf(successes, trials, mu)
