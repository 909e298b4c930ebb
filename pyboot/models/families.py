"""R's names for statsmodels' families and links, and what a solver needs of them."""

import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pyboot.checks import Array, one_of, show
from pyboot.formula.parser import parse
from pyboot.formula.syntax import Call, Constant, Node
from pyboot.models.links import LINKS, TAILS, Link, from_statsmodels

_EPSILON = np.finfo(float).eps

# R's name: statsmodels' class, the default link, and the range of the mean.
_FAMILIES = {
    "gaussian": ("Gaussian", "identity", (-np.inf, np.inf)),
    "binomial": ("Binomial", "logit", (0, 1)),
    "poisson": ("Poisson", "log", (0, np.inf)),
    "Gamma": ("Gamma", "inverse", (0, np.inf)),
    "inverse.gaussian": ("InverseGaussian", "1/mu^2", (0, np.inf)),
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

        link = getattr(families.links, self._link.statsmodels_name)()
        return getattr(families, _FAMILIES[self.base][0])(link, check_link=False)

    @property
    def is_linear(self) -> bool:
        return self.base == "gaussian" and self.link == "identity"

    @property
    def is_quasi(self) -> bool:
        return self.name.startswith("quasi")

    @property
    def is_canonical(self) -> bool:
        return self.base in _FAMILIES and self.link == _FAMILIES[self.base][1]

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

    @property
    def _link(self) -> Link:
        return LINKS.get(self.link) or from_statsmodels(self.given.link)

    def mean(self, eta: Array) -> Array:
        """The inverse link."""
        with np.errstate(all="ignore"):
            return self._link.inverse(eta)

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

    def working(self, eta: Array, y: Array, observed: bool = False) -> tuple[Array, Array]:
        """Each row's score and information for `eta`; NaN where the mean is impossible.

        The information is Fisher's, unless the `observed` one is asked for.
        """
        mu = self.mean(eta)
        if self.is_linear:
            return y - mu, np.ones_like(mu)
        slope, residual = self._link.slope(eta, mu), y - mu
        if self.is_exponential:
            return residual, slope
        ratio = slope / self.sm.variance(mu)
        ratio[~self.is_valid(eta, mu)] = np.nan
        score, information = residual * ratio, slope * ratio
        if observed and not self.is_canonical:
            information -= score * (
                self._link.bend(eta, mu) - ratio * self.sm.variance.deriv(abs(mu))
            )
        if (far := self._far(mu)) is not None:
            eta, y = eta[far], np.broadcast_to(y, far.shape)[far]
            (up, down), bend = TAILS[self.link].hazards(eta), self._link.bend(eta, mu[far])
            score[far] = y * up - (1 - y) * down
            curved = y * up * (up - bend) + (1 - y) * down * (down + bend)
            information[far] = curved if observed else up * down
        return score, information

    def _far(self, mu: Array) -> Array | None:
        """Where a probability is so near 0 or 1 that the plain formulas lose their digits."""
        if self.base != "binomial" or self.link not in TAILS:
            return None
        far = abs(mu - 0.5) > 0.5 - 1e-6
        return far if far.any() else None

    def exact_deviances(self, y: Array, eta: Array, mu: Array) -> Array:
        """As `deviances`, but without the ceiling that R puts on a badly mispredicted row's."""
        deviances = self.deviances(y, mu)
        if (far := self._far(mu)) is not None:
            y, (success, failure) = y[far], TAILS[self.link].logs(eta[far])
            best = _entropy(y, np.ones(1)) + _entropy(1 - y, np.ones(1))
            deviances[far] = 2 * (best - y * success - (1 - y) * failure)
        return deviances

    def deviances(self, y: Array, mu: Array) -> Array:
        """Each row's share of the deviance, at unit weight."""
        if self.base == "gaussian":
            return np.square(y - mu)
        with np.errstate(all="ignore"):
            if self.base == "binomial":
                mu = np.clip(mu, _EPSILON, 1 - _EPSILON)
                if not (y * (1 - y)).any():
                    return -2 * np.log(abs(1 - y - mu))
                return np.maximum(2 * (_entropy(y, mu) + _entropy(1 - y, 1 - mu)), 0)
            if self.base == "poisson":
                return np.maximum(2 * (_entropy(y, mu) - y + mu), 0)
            return np.square(self.sm.resid_dev(y, mu))


def _entropy(y: Array, mu: Array) -> Array:
    """y log(y / mu), which is 0 where y is."""
    return y * np.log((y + (y == 0)) / (mu + 1e-300))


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
    links = list(LINKS)[: None if base == "binomial" or name == "quasi" else 5]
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
        name,
        name,
        next((r for r, ours in LINKS.items() if ours.statsmodels_name == link), link),
        family,
    )
