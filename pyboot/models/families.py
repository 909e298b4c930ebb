"""Families and links: R's names for them, and what the solvers need to know of each.

`eta` is a linear predictor and `mu` a mean. A family that is not one of R's is fitted by the
functions of its statsmodels object.
"""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from inspect import signature
from typing import Any, NamedTuple

import numpy as np

from pyboot.checks import Array, one_of, show
from pyboot.language import Call, Constant, Node, parse

_EPSILON = np.finfo(float).eps
_TINY = 1e-300  # keeps 0 / 0 out of a mean that has underflowed
_NEAR_CERTAIN = 1e-6  # a probability this near 0 or 1 has lost six digits of its complement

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
_POWERS = {"gaussian": 0, "poisson": 1, "Gamma": 2, "inverse.gaussian": 3}


# Links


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


def _custom_link(link: Any) -> Link:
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


# Families


class End(NamedTuple):
    """One end of the range of the linear predictor, and the mean there."""

    eta: float
    mean: float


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
        return self.is_quasi or self._ancestor not in {"binomial", "poisson", "NegativeBinomial"}

    @cached_property
    def _ancestor(self) -> str:
        """The family that this one is, or is a subclass of."""
        return self.base if self.given is None else _ancestry(self.given)[0]

    @property
    def bounds(self) -> tuple[float, float]:
        if self._ancestor in _FAMILIES:
            return _FAMILIES[self._ancestor][2]
        positive = self._ancestor == "NegativeBinomial" or getattr(self.given, "var_power", 0) >= 1
        return (0 if positive else -np.inf, np.inf)

    @cached_property
    def ends(self) -> tuple[End, End]:
        """The least and the greatest linear predictor that give a possible mean."""
        means = np.clip(np.array(self.bounds, dtype=float), *self._link.means)
        if means[0] < 0 and (self.link == "inverse" or self.link not in LINKS):
            return End(-np.inf, np.nan), End(np.inf, np.nan)
        etas = self.linear(means)
        if self.link not in LINKS:
            # statsmodels clips a mean, so its link is finite even at an end that is a limit.
            far = np.sign(etas - etas[::-1]) * np.inf
            etas = np.where(np.isclose(self.mean(far), means), far, etas)
        first, last = sorted(map(End, etas.tolist(), means.tolist()))
        return first, last

    def sides(self, y: Array) -> Array:
        """-1 or 1 for a row that is fitted best by that sign of infinity, and else 0."""
        sides = np.zeros(y.shape, dtype=np.int8)
        for sign, end, other in zip((-1, 1), self.ends, self.ends[::-1], strict=True):
            if np.isinf(end.eta) and np.isfinite(end.mean):
                sides += np.int8(sign) * (y <= end.mean if end.mean < other.mean else y >= end.mean)
        return sides

    def can_reach(self, end: End, y: Array) -> Array:
        """Whether each row can have its mean at a finite end, with a finite deviance."""
        if self.base == "gaussian":
            return np.full(y.shape, np.isfinite(end).all())
        if (self.base, self.link) == ("inverse.gaussian", "inverse"):
            return np.full(y.shape, np.isfinite(end.eta))
        return (y == end.mean) & np.isfinite(end.eta)

    @property
    def _link(self) -> Link:
        return LINKS.get(self.link) or _custom_link(self.given.link)

    def mean(self, eta: Array) -> Array:
        """The inverse link."""
        with np.errstate(all="ignore"):
            return self._link.inverse(eta)

    def linear(self, mu: Any) -> Array:
        """The link."""
        with np.errstate(all="ignore"):
            return self._link.forward(mu)

    def slope(self, eta: Array) -> Array:
        """The derivative of the mean."""
        with np.errstate(all="ignore"):
            return np.broadcast_to(self._link.slope(eta, self.mean(eta)), eta.shape)

    def variance(self, mu: Array) -> Array:
        """The variance function. statsmodels' own clips the mean, whatever its units."""
        if self.base == "binomial" and self.link in LINKS:  # another link's slope is clipped too
            return np.maximum(mu, _TINY) * np.maximum(1 - mu, _EPSILON)
        if self.base in _POWERS:
            return np.maximum(abs(mu) ** _POWERS[self.base], _TINY)
        return np.maximum(self.sm.variance(mu), _TINY)

    def _variance_slope(self, mu: Array) -> Any:
        if self.base == "binomial":
            return 1 - 2 * mu
        if (power := _POWERS.get(self.base)) is not None:
            return power and power * mu ** (power - 1)
        return self.sm.variance.deriv(abs(mu))

    def can_give(self, mu: Array) -> Array:
        """Whether each mean is in the range of the inverse link."""
        low, high = self._link.means
        return (mu > low) & (mu < high)

    def is_valid(self, eta: Array, mu: Array) -> Array:
        """Whether each mean is possible, and not on the boundary."""
        (first, last), (low, high) = self.ends, self.bounds
        valid = (eta > first.eta) & (eta < last.eta) & np.isfinite(mu)
        return valid if self.link in LINKS else valid & (mu >= low) & (mu <= high)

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
        ratio = slope / self.variance(mu)
        ratio[~self.is_valid(eta, mu)] = np.nan
        score, information = residual * ratio, slope * ratio
        if observed and not self.is_canonical:
            information -= score * (self._link.bend(eta, mu) - ratio * self._variance_slope(mu))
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
        far = abs(mu - 0.5) > 0.5 - _NEAR_CERTAIN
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
            if self.base == "Gamma":
                return np.maximum(2 * (y / mu - 1 - np.log(y / mu)), 0)
            if self.base == "inverse.gaussian":
                return np.square(y / mu - 1) / y
            return np.where(y == mu, 0, np.square(self.sm.resid_dev(y, mu)))  # theirs has 0 / 0


def _entropy(y: Array, mu: Array) -> Array:
    """y log(y / mu), which is 0 where y is."""
    return y * np.log((y + (y == 0)) / (mu + _TINY))


GAUSSIAN = Family("gaussian", "gaussian", "identity")


# Reading the user's `family=` and `link=`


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
    name, link = _name_of(family), _link_name(family.link)
    family = copy.deepcopy(family)
    if hasattr(family, "n"):
        family.n = 1  # a binomial family remembers the trials of its last fit
    return Family(name, name, link, family)


def _ancestry(family: Any) -> tuple[str, Any]:
    """Our name for the statsmodels family that this one is an instance of, and its class."""
    from statsmodels.genmod import families

    names = {name: theirs for name, (theirs, *_) in _FAMILIES.items()}
    names |= {"NegativeBinomial": "NegativeBinomial", "Tweedie": "Tweedie"}
    classes = ((name, getattr(families, theirs)) for name, theirs in names.items())
    return next((each for each in classes if isinstance(family, each[1])), ("", None))


def _name_of(family: Any) -> str:
    """A known name only for statsmodels' own class, unchanged. Any other uses its own functions."""
    name, parent = _ancestry(family)
    if parent is not None:
        options = {"alpha", "var_power"} & signature(parent).parameters.keys()
        usual = parent(**{key: getattr(family, key) for key in options})
        keeps_deviance = getattr(family._resid_dev, "__func__", None) is parent._resid_dev
        keeps_variance = _is_same(family.variance, usual.variance)
        if keeps_deviance and not keeps_variance:
            raise ValueError(
                f"This {type(family).__name__} family has another variance function than its "
                "deviance belongs to. Choose a variance with "
                """family='quasi(link = "log", variance = "mu^2")', or use Tweedie."""
            )
        if keeps_variance and type(family) is parent and vars(family).keys() <= vars(usual).keys():
            return name
    return f"custom {type(family).__name__}"


def _link_name(link: Any) -> str:
    from statsmodels.genmod.families import links

    for name, ours in LINKS.items():
        if _is_same(link, getattr(links, ours.statsmodels_name)()):
            return name
    return f"custom {type(link).__name__}"


def _is_same(part: Any, usual: Any) -> bool:
    """Whether a link or a variance function has the usual one's class and settings."""
    return type(part) is type(usual) and _settings(part) == _settings(usual)


def _settings(part: Any) -> dict[str, Any]:
    # A SciPy distribution equals none of its copies, so it goes by its class.
    found = {key: value for key, value in vars(part).items() if key != "__doc__"}
    return found | {"dbn": type(found.get("dbn"))}
