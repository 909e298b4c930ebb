"""R's names for statsmodels' families and links, and what a solver needs of them."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pyboot.checks import Array, one_of, show
from pyboot.formula.parser import parse
from pyboot.formula.syntax import Call, Constant, Node

_EPSILON = np.finfo(float).eps

# R's name: statsmodels' class, the default link, and the range of the mean.
_FAMILIES = {
    "gaussian": ("Gaussian", "identity", (-np.inf, np.inf)),
    "binomial": ("Binomial", "logit", (0, 1)),
    "poisson": ("Poisson", "log", (0, np.inf)),
    "Gamma": ("Gamma", "inverse", (0, np.inf)),
    "inverse.gaussian": ("InverseGaussian", "1/mu^2", (0, np.inf)),
}
_LINKS = {
    **{"identity": "Identity", "log": "Log", "inverse": "InversePower", "sqrt": "Sqrt"},
    **{"1/mu^2": "InverseSquared", "logit": "Logit", "probit": "Probit"},
    **{"cloglog": "CLogLog", "cauchit": "Cauchy"},
}
_VARIANCES = {"constant": "gaussian", "mu(1-mu)": "binomial", "mu": "poisson"}
_VARIANCES |= {"mu^2": "Gamma", "mu^3": "inverse.gaussian"}
_NAMES = [*_FAMILIES, "quasibinomial", "quasipoisson", "quasi"]


@dataclass(frozen=True)
class Family:
    """`base` is the family whose variance function a quasi family has."""

    name: str
    base: str
    link: str
    given: Any = None

    def __str__(self) -> str:
        return f"{self.name}({self.link})"

    @cached_property
    def sm(self) -> Any:
        """The statsmodels family. Linear, logistic and log-linear fits spare its slow import."""
        if self.given is not None:
            return self.given
        from statsmodels.genmod import families

        link = getattr(families.links, _LINKS[self.link])()
        return getattr(families, _FAMILIES[self.base][0])(link, check_link=False)

    @property
    def is_linear(self) -> bool:
        return self.base == "gaussian" and self.link == "identity"

    @property
    def is_quasi(self) -> bool:
        return self.name.startswith("quasi")

    @property
    def is_exponential(self) -> bool:
        """Whether it is logistic or log-linear, for which Newton's error has a known bound."""
        return (self.base, self.link) in {("binomial", "logit"), ("poisson", "log")}

    @property
    def has_dispersion(self) -> bool:
        return self.name not in {"binomial", "poisson", "NegativeBinomial"}

    @property
    def bounds(self) -> tuple[float, float]:
        if self.base in _FAMILIES:
            return _FAMILIES[self.base][2]
        positive = self.base == "NegativeBinomial" or getattr(self.given, "var_power", 0) >= 1
        return (0 if positive else -np.inf, np.inf)

    def mean(self, eta: Array) -> Array:
        """The inverse link."""
        with np.errstate(all="ignore"):
            return (
                _INVERSES[self.link](eta) if self.link in _INVERSES else self.sm.link.inverse(eta)
            )

    def linear(self, mu: Any) -> Array:
        """The link."""
        if self.is_exponential:
            return np.log(mu / (1 - mu) if self.link == "logit" else mu)
        return self.sm.link(mu)

    def is_valid(self, eta: Array, mu: Array) -> Array:
        low, high = self.bounds
        if self.link in {"identity", "inverse", "sqrt"} or (self.link == "log" and high == 1):
            return (mu > low) & (mu < high) & ((eta > 0) | (self.link != "sqrt"))
        return (mu >= low) & (mu <= high) & np.isfinite(mu)

    def working(self, eta: Array, y: Array) -> tuple[Array, Array]:
        """Each row's score and Fisher information for `eta`; NaN where the mean is impossible."""
        mu = self.mean(eta)
        if self.is_linear:
            return y - mu, np.ones_like(mu)
        if self.is_exponential:
            return y - mu, mu - mu * mu if self.link == "logit" else mu
        slope = (
            _SLOPES[self.link](eta, mu) if self.link in _SLOPES else self.sm.link.inverse_deriv(eta)
        )
        ratio = np.where(self.is_valid(eta, mu), slope / self.sm.variance(mu), np.nan)
        return (y - mu) * ratio, slope * ratio

    def deviances(self, y: Array, mu: Array) -> Array:
        """Each row's share of the deviance, at unit weight."""
        if self.base == "gaussian":
            return np.square(y - mu)
        with np.errstate(all="ignore"):
            if self.base == "binomial":
                mu = np.clip(mu, _EPSILON, 1 - _EPSILON)
                return np.maximum(2 * (_entropy(y, mu) + _entropy(1 - y, 1 - mu)), 0)
            if self.base == "poisson":
                return np.maximum(2 * (_entropy(y, mu) - y + mu), 0)
            return np.square(self.sm.resid_dev(y, mu))


def _entropy(y: Array, mu: Array) -> Array:
    """y log(y / mu), which is 0 where y is."""
    return y * np.log((y + (y == 0)) / (mu + 1e-300))


def _logistic(eta: Array) -> Array:
    odds = np.negative(eta)
    np.exp(odds, out=odds)
    odds += 1
    return np.divide(1, odds, out=odds)


def _normal(eta: Array) -> Array:
    from scipy.special import ndtr

    return ndtr(eta)


# The usual links, without the checks and copies that make statsmodels' own several times slower.
_INVERSES: dict[str, Callable[[Array], Array]] = {
    "identity": lambda eta: eta,
    "log": np.exp,
    "inverse": lambda eta: 1 / eta,
    "logit": _logistic,
    "probit": _normal,
    "cloglog": lambda eta: -np.expm1(-np.exp(eta)),
}
_SLOPES: dict[str, Callable[[Array, Array], Array]] = {
    "log": lambda eta, mu: mu,
    "inverse": lambda eta, mu: -mu * mu,
    "probit": lambda eta, mu: np.exp(-0.5 * eta * eta) / np.sqrt(2 * np.pi),
    "cloglog": lambda eta, mu: np.exp(eta - np.exp(eta)),
}

GAUSSIAN = Family("gaussian", "gaussian", "identity")


def family_of(family: Any, link: Any = None) -> Family:
    """The family for R's name or call, such as 'binomial("probit")', or for statsmodels' object."""
    if isinstance(family, Family):
        return family
    if family is None or isinstance(family, str):
        return _from_r(family or "gaussian", link)
    if link is not None:
        raise ValueError(
            f"link={show(link)} cannot go with a statsmodels family, which has its own."
        )
    return _from_statsmodels(family() if isinstance(family, type) else family)


def _from_r(text: str, link: Any) -> Family:
    name, options = text, {}
    if "(" in text and isinstance(node := parse(text), Call):
        given = dict(zip(("link", "variance"), node.args, strict=False)) | dict(node.keywords)
        name, options = node.function, {key: _word(value) for key, value in given.items()}
    name = one_of("family", name, _NAMES)
    if link is not None and "link" in options:
        raise ValueError(f"link={show(link)} cannot go with family={text!r}, which has its own.")
    link = options.pop("link", link)
    base = (
        name.removeprefix("quasi")
        or _VARIANCES[one_of("variance", options.pop("variance", "constant"), _VARIANCES)]
    )
    if options:
        raise ValueError(f"family={text!r} has no option {next(iter(options))!r}.")
    default = "identity" if name == "quasi" else _FAMILIES[base][1]
    links = list(_LINKS)[: None if base == "binomial" or name == "quasi" else 5]
    return Family(name, base, one_of("link", default if link is None else link, links))


def _word(node: Node) -> str:
    return str(node.value) if isinstance(node, Constant) else node.text.replace(" ", "")


def _from_statsmodels(family: Any) -> Family:
    from statsmodels.genmod.families import Family as Base

    if not isinstance(family, Base):
        raise TypeError(f"family must be R's name or a statsmodels family, not {show(family)}.")
    family = copy.deepcopy(family)
    if hasattr(family, "n"):
        family.n = 1  # a binomial family remembers the trials of its last fit
    kind, link = type(family).__name__, type(family.link).__name__
    name = next((r for r, (theirs, *_) in _FAMILIES.items() if theirs == kind), kind)
    return Family(
        name, name, next((r for r, theirs in _LINKS.items() if theirs == link), link), family
    )
