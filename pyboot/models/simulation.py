"""New responses from a fitted model, drawn replicate by replicate as R's `simulate` does."""

from collections.abc import Callable
from functools import partial

import numpy as np

from pyboot.checks import Array
from pyboot.models.model import Model
from pyboot.models.problem import Status
from pyboot.random import Source

_LEAST_GAMMA = 1e-300  # a draw of tiny shape underflows to 0, which no Gamma fit accepts

Simulator = Callable[[Source, int], Array]


def simulator(model: Model) -> Simulator:
    """A function that draws `count` rows of responses."""
    family, prior = model.family, model.problem.prior
    is_negative_binomial = family.name == "NegativeBinomial"
    draw = (
        partial(_negative_binomial, family.sm.alpha)
        if is_negative_binomial
        else _DRAWS.get(family.name)
    )
    if draw is None:
        raise ValueError(
            f"The {family.name} family has no distribution to draw from. Give "
            "ran_gen=, or resample rows."
        )
    is_optimum = model.solution.status in {Status.CONVERGED, Status.BOUNDARY}
    if not (is_optimum and model.dispersion > 0 and np.isfinite(model.mu[model.used]).all()):
        raise ValueError(
            "The fit is separated, unconverged or exact, or has an infinite mean, so it cannot "
            "be simulated from."
        )
    if family.name == "binomial" and not np.allclose(prior, np.round(prior), atol=0):
        raise ValueError(
            "To simulate a binomial response, its weights must be whole numbers of trials."
        )
    return partial(_rows, draw, model)


def _rows(
    draw: Callable[[Source, Array, Array], Array], model: Model, source: Source, count: int
) -> Array:
    mu, precision = model.mu, model.problem.prior / model.dispersion
    return draw(source, np.tile(mu, count), np.tile(precision, count)).reshape(count, -1)


# One draw for each mean. `precision` is the row's weight over the dispersion.


def _gaussian(source: Source, mu: Array, precision: Array) -> Array:
    return mu + source.normals(len(mu)) / np.sqrt(precision)


def _binomial(source: Source, mu: Array, trials: Array) -> Array:
    return source.binomials(np.round(trials).astype(np.int64), mu) / trials


def _poisson(source: Source, mu: Array, precision: Array) -> Array:
    return source.poissons(mu * precision) / precision


def _gamma(source: Source, mu: Array, precision: Array) -> Array:
    return np.maximum(source.gammas(precision) * mu / precision, _LEAST_GAMMA)


def _inverse_gaussian(source: Source, mu: Array, precision: Array) -> Array:
    """By the two roots of a chi-squared draw (Michael, Schucany and Haas 1976)."""
    half = mu * source.normals(len(mu)) ** 2 / (2 * precision)
    ratio = 1 + half + np.sqrt(half * (half + 2))
    return np.where(source.uniforms(len(mu)) * (1 + ratio) <= ratio, mu / ratio, mu * ratio)


def _negative_binomial(alpha: float, source: Source, mu: Array, precision: Array) -> Array:
    return _poisson(source, _gamma(source, mu, precision / alpha), precision)


_DRAWS: dict[str, Callable[[Source, Array, Array], Array]] = {
    "gaussian": _gaussian,
    "binomial": _binomial,
    "poisson": _poisson,
    "Gamma": _gamma,
    "inverse.gaussian": _inverse_gaussian,
}
