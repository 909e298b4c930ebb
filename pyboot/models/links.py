"""R's inverse links in closed form, without the checks and copies that slow statsmodels' own."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from pyboot.checks import Array


class Link(NamedTuple):
    """`slope` is d mu / d eta and `bend` the derivative of its log. Both take eta and mu.

    `means` is the range of the inverse.
    """

    statsmodels_name: str
    forward: Callable[[Array], Array]
    inverse: Callable[[Array], Array]
    slope: Callable[[Array, Array], Any]
    bend: Callable[[Array, Array], Any]
    means: tuple[float, float] = (-np.inf, np.inf)


def _logistic(eta: Array) -> Array:
    odds = np.negative(eta)
    np.exp(odds, out=odds)
    odds += 1
    return np.divide(1, odds, out=odds)


def _normal(eta: Array) -> Array:
    from scipy.special import ndtr

    return ndtr(eta)


def _normal_quantile(mu: Array) -> Array:
    from scipy.special import ndtri

    return ndtri(mu)


LINKS = {
    "identity": Link(
        "Identity", lambda mu: mu, lambda eta: eta, lambda eta, mu: 1, lambda eta, mu: 0
    ),
    "log": Link("Log", np.log, np.exp, lambda eta, mu: mu, lambda eta, mu: 1, (0, np.inf)),
    "inverse": Link(
        "InversePower",
        lambda mu: 1 / mu,
        lambda eta: 1 / eta,
        lambda eta, mu: -mu * mu,
        lambda eta, mu: -2 * mu,
    ),
    "sqrt": Link(
        "Sqrt", np.sqrt, np.square, lambda eta, mu: 2 * eta, lambda eta, mu: 1 / eta, (0, np.inf)
    ),
    "1/mu^2": Link(
        "InverseSquared",
        lambda mu: 1 / (mu * mu),
        lambda eta: 1 / np.sqrt(eta),
        lambda eta, mu: -0.5 * mu / eta,
        lambda eta, mu: -1.5 / eta,
        (0, np.inf),
    ),
    "logit": Link(
        "Logit",
        lambda mu: np.log(mu / (1 - mu)),
        _logistic,
        lambda eta, mu: (1 - mu) * mu,
        lambda eta, mu: 1 - 2 * mu,
        (0, 1),
    ),
    "probit": Link(
        "Probit",
        _normal_quantile,
        _normal,
        lambda eta, mu: np.exp(-0.5 * eta * eta) / np.sqrt(2 * np.pi),
        lambda eta, mu: -eta,
        (0, 1),
    ),
    "cloglog": Link(
        "CLogLog",
        lambda mu: np.log(-np.log1p(-mu)),
        lambda eta: -np.expm1(-np.exp(eta)),
        lambda eta, mu: np.exp(eta - np.exp(eta)),
        lambda eta, mu: 1 - np.exp(np.minimum(eta, 300)),
        (0, 1),
    ),
    "cauchit": Link(
        "Cauchy",
        lambda mu: np.sign(mu - 0.5) / np.tan(np.pi * np.minimum(mu, 1 - mu)),
        lambda eta: np.arctan2(1, -eta) / np.pi,
        lambda eta, mu: 1 / (np.pi * (1 + eta * eta)),
        lambda eta, mu: -2 * eta / (1 + eta * eta),
        (0, 1),
    ),
}


def from_statsmodels(link: Any) -> Link:
    """Any other link, by the functions that statsmodels' own fit would call."""
    return Link(
        type(link).__name__,
        link,
        link.inverse,
        lambda eta, mu: 1 / link.deriv(mu),
        lambda eta, mu: np.nan_to_num(-link.deriv2(mu) / np.square(link.deriv(mu))),
    )


class Tails(NamedTuple):
    """For a probability too near 0 or 1 to hold its digits: two functions of eta.

    `logs` gives log mu and log(1 - mu), and `hazards` the slope over mu and over 1 - mu.
    """

    logs: Callable[[Array], tuple[Array, Array]]
    hazards: Callable[[Array], tuple[Array, Array]]


def _normal_logs(eta: Array) -> tuple[Array, Array]:
    from scipy.special import log_ndtr

    return log_ndtr(eta), log_ndtr(-eta)


def _normal_hazards(eta: Array) -> tuple[Array, Array]:
    from scipy.special import erfcx

    return np.sqrt(2 / np.pi) / erfcx(-eta / np.sqrt(2)), np.sqrt(2 / np.pi) / erfcx(
        eta / np.sqrt(2)
    )


def _extreme_logs(eta: Array) -> tuple[Array, Array]:
    rate = np.exp(np.minimum(eta, 300))
    return np.where(eta < -40, eta, np.log(-np.expm1(-rate))), -rate


def _extreme_hazards(eta: Array) -> tuple[Array, Array]:
    rate = np.exp(np.clip(eta, -700, 300))
    return rate / np.expm1(rate), rate


TAILS = {
    "logit": Tails(
        lambda eta: (-np.logaddexp(0, -eta), -np.logaddexp(0, eta)),
        lambda eta: (_logistic(-eta), _logistic(eta)),
    ),
    "probit": Tails(_normal_logs, _normal_hazards),
    "cloglog": Tails(_extreme_logs, _extreme_hazards),
}
