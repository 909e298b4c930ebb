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
from pyboot.engine import scratch_array
from pyboot.language import Call, Constant, Node, parse

_EPSILON = np.finfo(float).eps
_TINY = 1e-300  # keeps 0 / 0 out of a mean that has underflowed
_NEAR_CERTAIN = 1e-6  # a probability this near 0 or 1 has lost six digits of its complement
_LARGEST_ETA = 300  # exp of it can still be squared
_SMALLEST_ETA = -700  # exp of it is not yet 0
_LINEAR_TAIL = -40  # below it, the log of a cloglog mean is eta to the last digit

# R's name: statsmodels' class, the default link, and the range of the mean.
_FAMILIES = {
    "gaussian": ("Gaussian", "identity", (-np.inf, np.inf)),
    "binomial": ("Binomial", "logit", (0, 1)),
    "poisson": ("Poisson", "log", (0, np.inf)),
    "Gamma": ("Gamma", "inverse", (0, np.inf)),
    "inverse.gaussian": ("InverseGaussian", "1/mu^2", (0, np.inf)),
}
# The variance functions of R's `quasi`, and the family that has each.
_VARIANCES = {"constant": "gaussian", "mu(1-mu)": "binomial", "mu": "poisson"}
_VARIANCES |= {"mu^2": "Gamma", "mu^3": "inverse.gaussian"}
_NAMES = [*_FAMILIES, "quasibinomial", "quasipoisson", "quasi"]
_PROBABILITY_LINKS = ("logit", "probit", "cloglog", "cauchit")
# The power of the mean that a family's variance is.
_POWERS = {"gaussian": 0, "poisson": 1, "Gamma": 2, "inverse.gaussian": 3}
# Besides its default link, those under which a family's log-likelihood is concave.
_CONCAVE_LINKS = {
    "binomial": {"probit", "cloglog", "log", "identity"},
    "poisson": {"identity", "sqrt"},
    "Gamma": {"log"},
    "NegativeBinomial": {"log"},
}


# Links


class Link(NamedTuple):
    """A link, with two derivatives that take both eta and mu.

    `slope` is d mu / d eta, `log_slope_rate` the derivative of its log, and `means` the range
    of the inverse. R's links are in closed form because every Newton step calls them. Given mu,
    most are 2 to 5 times as fast as statsmodels', which also clip a mean whatever its units.
    """

    statsmodels_name: str
    forward: Callable[[Array], Array]
    inverse: Callable[[Array], Array]
    slope: Callable[[Array, Array], Any]
    log_slope_rate: Callable[[Array, Array], Any]
    means: tuple[float, float] = (-np.inf, np.inf)


def _logistic(eta: Array) -> Array:
    """Three times as fast as SciPy's `expit` on a block, since NumPy's exp is vectorised."""
    odds = np.negative(eta, out=scratch_array(eta.shape))
    np.exp(odds, out=odds)
    odds += 1
    return np.divide(1, odds, out=odds)


def _logistic_slope(eta: Array, mu: Array) -> Array:
    slope = np.subtract(1, mu, out=scratch_array(mu.shape))
    slope *= mu
    return slope


def _exp(eta: Array) -> Array:
    return np.exp(eta, out=scratch_array(np.shape(eta)))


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
    "log": Link("Log", np.log, _exp, lambda eta, mu: mu, lambda eta, mu: 1, (0, np.inf)),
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
        _logistic_slope,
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
        lambda eta, mu: 1 - np.exp(np.minimum(eta, _LARGEST_ETA)),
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

    scale, z = np.sqrt(2 / np.pi), eta / np.sqrt(2)
    return scale / erfcx(-z), scale / erfcx(z)


def _cloglog_logs(eta: Array) -> tuple[Array, Array]:
    rate = np.exp(np.minimum(eta, _LARGEST_ETA))
    return np.where(eta < _LINEAR_TAIL, eta, np.log(-np.expm1(-rate))), -rate


def _cloglog_hazards(eta: Array) -> tuple[Array, Array]:
    rate = np.exp(np.clip(eta, _SMALLEST_ETA, _LARGEST_ETA))
    return rate / np.expm1(rate), rate


TAILS = {
    "logit": Tails(
        lambda eta: (-np.logaddexp(0, -eta), -np.logaddexp(0, eta)),
        lambda eta: (_logistic(-eta), _logistic(eta)),
    ),
    "probit": Tails(_normal_logs, _normal_hazards),
    "cloglog": Tails(_cloglog_logs, _cloglog_hazards),
}


# Families


class RangeEnd(NamedTuple):
    """One end of the range of the linear predictor, and the mean there."""

    eta: float
    mean: float


@dataclass(frozen=True)
class Family:
    """A distribution and a link, by R's names.

    `base` is `name`, except that for a quasi family it is the family with the same variance
    function. `given` is the user's statsmodels family, if there was one.
    """

    name: str
    base: str
    link: str
    given: Any = None

    def __str__(self) -> str:
        return f"{self.name}({self.link})"

    @cached_property
    def sm(self) -> Any:
        """The same family as a statsmodels object."""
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
    def is_logistic_or_log_linear(self) -> bool:
        """For these, the score is the residual and Newton's error has a known bound."""
        return (self.base, self.link) in {("binomial", "logit"), ("poisson", "log")}

    @property
    def is_concave(self) -> bool:
        """Whether the log-likelihood is known to be concave, and so to have one optimum."""
        if self.base == "Tweedie":
            return self.link == "log" and bool(1 <= self.given.var_power <= 2)
        return self.is_canonical or self.link in _CONCAVE_LINKS.get(self.base, ())

    @property
    def has_dispersion(self) -> bool:
        return self.is_quasi or self._parent not in {"binomial", "poisson", "NegativeBinomial"}

    @property
    def needs_positive_response(self) -> bool:
        return self.base in {"Gamma", "inverse.gaussian"}

    @cached_property
    def _parent(self) -> str:
        """The family that this one is, or is a subclass of."""
        return self.base if self.given is None else _parent_of(self.given)[0]

    @property
    def bounds(self) -> tuple[float, float]:
        """The range of the mean."""
        if self._parent in _FAMILIES:
            return _FAMILIES[self._parent][2]
        positive = self._parent == "NegativeBinomial" or getattr(self.given, "var_power", 0) >= 1
        return (0 if positive else -np.inf, np.inf)

    @cached_property
    def ends(self) -> tuple[RangeEnd, RangeEnd]:
        """The least and the greatest linear predictor that give a possible mean."""
        means = np.clip(np.array(self.bounds, dtype=float), *self._link.means)
        if means[0] < 0 and (self.link == "inverse" or self.link not in LINKS):
            return RangeEnd(-np.inf, np.nan), RangeEnd(np.inf, np.nan)
        etas = self.linear(means)
        if self.link not in LINKS:
            # statsmodels clips a mean, so its link is finite even at an end that is a limit.
            limits = np.sign(etas - etas[::-1]) * np.inf
            etas = np.where(np.isclose(self.mean(limits), means), limits, etas)
        first, last = sorted(map(RangeEnd, etas.tolist(), means.tolist()))
        return first, last

    def clipped(self, eta: Array, margin: Array | float = 0) -> Array:
        """The linear predictor, kept within the `ends` by this margin."""
        first, last = self.ends
        return np.minimum(np.maximum(eta, first.eta + margin), last.eta - margin)

    def sides(self, y: Array) -> Array:
        """For each row, -1 or 1 if it is fitted best by an eta of -inf or inf, and else 0."""
        sides = np.zeros(y.shape, dtype=np.int8)
        for sign, end, other in zip((-1, 1), self.ends, self.ends[::-1], strict=True):
            if np.isinf(end.eta) and np.isfinite(end.mean):
                sides += np.int8(sign) * (y <= end.mean if end.mean < other.mean else y >= end.mean)
        return sides

    def can_reach(self, end: RangeEnd, y: Array) -> Array:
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

    def working(
        self, eta: Array, y: Array, observed: bool = False, mu: Array | None = None
    ) -> tuple[Array, Array]:
        """Each row's score and information for `eta`; NaN where the mean is impossible.

        The information is Fisher's, unless the `observed` one is asked for. A caller who has
        the means already can pass them.
        """
        mu = self.mean(eta) if mu is None else mu
        if self.is_linear:
            return y - mu, np.ones_like(mu)
        slope = self._link.slope(eta, mu)
        residual = np.subtract(y, mu, out=scratch_array(np.broadcast(y, mu).shape))
        if self.is_logistic_or_log_linear:
            return residual, slope
        ratio = slope / self.variance(mu)
        ratio[~self.is_valid(eta, mu)] = np.nan
        score, information = np.multiply(residual, ratio, out=residual), slope * ratio
        if observed and not self.is_canonical:
            rate = self._link.log_slope_rate(eta, mu)
            information -= score * (rate - ratio * self._variance_slope(mu))
        if (tail := self._in_tails(mu)) is not None:
            eta, y = eta[tail], np.broadcast_to(y, tail.shape)[tail]
            up, down = TAILS[self.link].hazards(eta)
            rate = self._link.log_slope_rate(eta, mu[tail])
            score[tail] = y * up - (1 - y) * down
            curved = y * up * (up - rate) + (1 - y) * down * (down + rate)
            information[tail] = curved if observed else up * down
        return score, information

    def _in_tails(self, mu: Array) -> Array | None:
        """Where a probability is so near 0 or 1 that the plain formulas lose their digits."""
        if self.base != "binomial" or self.link not in TAILS:
            return None
        tail = (mu < _NEAR_CERTAIN) | (mu > 1 - _NEAR_CERTAIN)
        return tail if tail.any() else None

    def exact_deviances(self, y: Array, eta: Array, mu: Array) -> Array:
        """As `deviances`, but exact where a probability is near 0 or 1. There, R caps them."""
        deviances = self.deviances(y, mu)
        if (tail := self._in_tails(mu)) is not None:
            y, (success, failure) = y[tail], TAILS[self.link].logs(eta[tail])
            best = _y_log_ratio(y, np.ones(1)) + _y_log_ratio(1 - y, np.ones(1))
            deviances[tail] = 2 * (best - y * success - (1 - y) * failure)
        return deviances

    def deviances(self, y: Array, mu: Array) -> Array:
        """Each row's share of the deviance, at unit weight.

        R's families are in closed form, as every step of a cold fit needs them. These are 1.5 to 9
        times as fast as statsmodels' `resid_dev`, which also clips the ratio of y to mu.
        """
        if self.base == "gaussian":
            return np.square(y - mu)
        with np.errstate(all="ignore"):
            if self.base == "binomial":
                mu = np.clip(mu, _EPSILON, 1 - _EPSILON)
                if ((y == 0) | (y == 1)).all():
                    return -2 * np.log(abs(1 - y - mu))
                return np.maximum(2 * (_y_log_ratio(y, mu) + _y_log_ratio(1 - y, 1 - mu)), 0)
            if self.base == "poisson":
                return np.maximum(2 * (_y_log_ratio(y, mu) - y + mu), 0)
            if self.base == "Gamma":
                return np.maximum(2 * (y / mu - 1 - np.log(y / mu)), 0)
            if self.base == "inverse.gaussian":
                return np.square(y / mu - 1) / y
            return np.where(y == mu, 0, np.square(self.sm.resid_dev(y, mu)))  # theirs has 0 / 0


def _y_log_ratio(y: Array, mu: Array) -> Array:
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
        name, options = node.function, {key: _argument_text(value) for key, value in given.items()}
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
    takes_any = base == "binomial" or name == "quasi"
    links = [each for each in LINKS if takes_any or each not in _PROBABILITY_LINKS]
    return Family(name, base, one_of("link", default if link is None else link, links))


def _argument_text(node: Node) -> str:
    """An argument of R's call as text, since R takes it with or without quotes."""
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


def _parent_of(family: Any) -> tuple[str, Any]:
    """Our name for the statsmodels family that this one is an instance of, and its class."""
    from statsmodels.genmod import families

    names = {name: theirs for name, (theirs, *_) in _FAMILIES.items()}
    names |= {"NegativeBinomial": "NegativeBinomial", "Tweedie": "Tweedie"}
    classes = ((name, getattr(families, theirs)) for name, theirs in names.items())
    return next((each for each in classes if isinstance(family, each[1])), ("", None))


def _name_of(family: Any) -> str:
    """Our name for one of statsmodels' families. A subclass or an altered one is "custom"."""
    name, parent = _parent_of(family)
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
