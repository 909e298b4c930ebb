"""The model: a design with a family, its checked response, and its fit to all rows.

`lm`, `glm`, `boot`, `cv_glm` and `train` all work on a `Model`. Everything in it is a plain array,
computed on first use, so a fit inside a statistic pays only for what is read from it.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pyboot.checks import Array, plural, show
from pyboot.data import Factor, Matrix, numeric
from pyboot.display import facts
from pyboot.formula import Design, Indicators
from pyboot.models.cold_fit import solve
from pyboot.models.families import Family
from pyboot.models.problem import Problem, Solution, Status

# A row this near the boundary, as a share of the largest linear predictor, is off it by rounding.
_TOUCHING = 1e-11
_COPIES_IN_FIT, _COPIES_IN_QR = 2.5, 6.5  # of the design, that each holds at its peak
EXACT_FIT = 1e-10  # a row whose leverage is this near 1 has a residual of rounding alone
_WHOLE = 1e-7  # the rounding allowed in a count, relative to its size
_WHOLE_SUCCESSES = 1e-3  # and in a proportion times its trials


@dataclass(frozen=True)
class Response:
    """`weights` are the prior weights times any binomial `trials`; `labels` name 0 and 1."""

    y: Array
    weights: Array | None
    trials: Array | None = None
    labels: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Model:
    """`eta` and `mu` are the fit's linear predictor and means.

    `start` has the user's starting coefficients, by name.
    """

    design: Design
    family: Family
    start: Mapping[str, float] | None = None

    def __len__(self) -> int:
        return len(self.design.x)

    @property
    def names(self) -> tuple[str, ...]:
        return self.design.coding.names

    @cached_property
    def column_terms(self) -> list[tuple[str, ...]]:
        """Each column's term, as its variables. The intercept has none."""
        terms = self.design.formula.terms
        order = [()] * terms.intercept + list(terms.terms)
        # A term's blocks come together. The last has all its variables, and the others fewer.
        found: list[tuple[str, ...]] = []
        for block in self.design.coding.blocks:
            found += [order[0]] * math.prod(len(part.suffixes) for part in block)
            if len(block) == len(order[0]):
                del order[0]
        return found

    @cached_property
    def response(self) -> Response:
        return _response_of(self.design, self.family)

    @property
    def is_absorbed(self) -> bool:
        """Whether the fit does without the columns of a large factor."""
        return isinstance(self.design.x, Indicators) and self.family.is_linear

    def expanded(self) -> "Model":
        """The same model, with a column for each level."""
        if not isinstance(self.design.x, Indicators):
            return self
        return replace(self, design=replace(self.design, x=np.asarray(self.design.x)))

    @cached_property
    def problem(self) -> Problem:
        design, response = self.design, self.response
        intercept = design.formula.terms.intercept
        x = design.x
        if isinstance(x, Indicators) and not self.is_absorbed:
            x = x.expanded(_COPIES_IN_FIT)
        problem = Problem(x, response.y, response.weights, design.offset, self.family, intercept)
        if self.start is None:
            return problem
        coef = np.array([self.start.get(name, 0.0) for name in self.names])
        return replace(problem, start=problem.shifted(x @ coef))

    @cached_property
    def solution(self) -> Solution:
        """The fit to all rows."""
        return solve(self.problem)

    @cached_property
    def eta(self) -> Array:
        with np.errstate(all="ignore"):  # a row of weight 0 can be anywhere
            eta = self.problem.shifted(self.solution.linear(self.problem.x))
        return self.onto_boundary(eta)

    def onto_boundary(self, eta: Array) -> Array:
        """A linear predictor that is on the boundary but for rounding, put exactly on it."""
        if self.solution.on_boundary:
            fitted = self.solution.linear(self.problem.x[self.used])
            size = max(abs(fitted).max(), np.ptp(self.problem.y[self.used]) == 0)
            for end in self.family.ends:
                eta = np.where(abs(eta - end.eta) <= _TOUCHING * size, end.eta, eta)
        return eta

    @cached_property
    def used(self) -> Array:
        """Whether each row counts in the fit, as it does unless its weight is 0."""
        return self.problem.prior > 0

    @cached_property
    def mu(self) -> Array:
        return self.family.mean(self.eta)

    @cached_property
    def nobs(self) -> int:
        return int(np.count_nonzero(self.used))

    @property
    def rank(self) -> int:
        return len(self.solution.fit.kept)

    @property
    def df_residual(self) -> int:
        return self.nobs - self.rank

    @property
    def df_null(self) -> int:
        return self.nobs - self.problem.intercept

    @cached_property
    def pearson_residuals(self) -> Array:
        with np.errstate(all="ignore"):
            scaled = (self.problem.y - self.mu) / np.sqrt(self.family.variance(self.mu))
        return np.where(self.used & np.isfinite(self.mu), scaled, 0) * np.sqrt(self.problem.prior)

    def deviances(self, mu: Array) -> Array:
        """Each row's share of the deviance of these means."""
        with np.errstate(all="ignore"):
            shares = self.problem.prior * self.family.deviances(self.problem.y, mu)
        return np.where(self.used, shares, 0)

    def deviance_at(self, eta: Array) -> float:
        """The deviance of another linear predictor, which is first kept to the possible means."""
        return float(self.deviances(self.family.mean(self.family.clipped(eta))).sum())

    @cached_property
    def deviance(self) -> float:
        return float(self.deviances(self.mu).sum())

    @cached_property
    def null_deviance(self) -> float:
        """The deviance with only the offset and any intercept."""
        problem = self.problem
        if not problem.intercept:
            return self.deviance_at(problem.offsets)
        null = replace(problem, x=np.ones((len(self), 1)), start=None)
        return self.deviance_at(null.shifted(solve(null).linear(null.x)))

    @property
    def r_squared(self) -> float:
        """The share of the null deviance that is explained."""
        if self.rank == self.problem.intercept:
            return 0.0
        return 1 - self.deviance / self.null_deviance if self.null_deviance else np.nan

    @property
    def deviance_residuals(self) -> Array:
        is_below = self.used & (self.problem.y < self.mu)
        return np.where(is_below, -1, 1) * np.sqrt(self.deviances(self.mu))

    @cached_property
    def dispersion(self) -> float:
        """Pearson's estimate, or 1 where the family fixes it."""
        if not self.family.has_dispersion:
            return 1.0
        return float(np.square(self.pearson_residuals).sum() / (self.df_residual or np.nan))

    @cached_property
    def loglik(self) -> float:
        """NaN for a quasi family, and for a Tweedie family with eql=True, which have none."""
        if self.family.is_quasi or getattr(self.family.given, "eql", False):
            return np.nan
        with np.errstate(all="ignore"):
            return float(_log_likelihood(self))

    def criterion(self, penalty: float) -> float:
        """AIC for a penalty of 2. As in R, an estimated dispersion counts as a parameter."""
        return penalty * (self.rank + self.family.has_dispersion) - 2 * self.loglik

    # The last least-squares step, on the rows that have weight

    @cached_property
    def _working(self) -> tuple[Array, Array]:
        """Each row's score and Fisher information."""
        used, prior = self.used, self.problem.prior[self.used]
        with np.errstate(all="ignore"):
            score, information = self.family.working(self.eta[used], self.problem.y[used])
        return prior * score, np.nan_to_num(prior * information)

    @property
    def working_residuals(self) -> Array:
        """Scaled by the roots of the working weights."""
        score, information = self._working
        return np.divide(score, np.sqrt(information), np.zeros(len(score)), where=information > 0)

    @property
    def working_qr(self) -> tuple[Array, Array]:
        """The QR factors of the centred design, scaled likewise."""
        self.design.coding.check_room(len(self), _COPIES_IN_QR)
        x = self.solution.fit.centred(self.problem.x[self.used])
        return np.linalg.qr(x * np.sqrt(self._working[1])[:, None])

    @cached_property
    def leverages(self) -> Array:
        """By QR. statsmodels' come from a pseudo-inverse, which depends on the columns' units."""
        if self.solution.on_boundary:
            return np.full(self.nobs, np.nan)
        if self.is_absorbed:
            return (self.problem.prior * self.solution.fit.lengths(self.problem.x) ** 2)[self.used]
        return np.square(self.working_qr[0]).sum(axis=1)

    def standardized(self, residuals: Array) -> Array:
        """Residuals of the rows that have weight, over their standard deviations."""
        room = np.where(self.leverages < 1 - EXACT_FIT, 1 - self.leverages, np.nan)
        with np.errstate(all="ignore"):
            return residuals[self.used] / np.sqrt(self.dispersion * room)

    @property
    def aliased(self) -> list[str]:
        """The columns that depend on earlier ones, and so have no coefficient."""
        kept = set(self.solution.fit.kept.tolist())
        return [name for j, name in enumerate(self.names) if j not in kept]

    @property
    def notes(self) -> tuple[str, ...]:
        """What the user must know about the rows and about the fit to all of them."""
        solution, notes = self.solution, self.design.notes + self.response.notes
        if solution.drift is not None:
            drifting = ", ".join(np.array(self.names)[solution.fit.kept[solution.drift != 0]])
            notes += (f"The data are separated, so there is no finite estimate of {drifting}.",)
        if solution.on_boundary:
            notes += (
                "The optimum is on the boundary of the possible means, so it has no standard "
                "errors or tests.",
            )
        if solution.status == Status.UNCONVERGED:
            notes += ("The fit to all rows did not converge.",)
        return notes

    @property
    def description(self) -> str:
        formula, labels = self.design.formula, self.response.labels
        return facts(
            {
                "Formula": formula.terms.text,
                "With": formula.scope.settings(),
                "Family": "" if self.family.is_linear else self.family,
                "Success": repr(labels[1]) if labels else "",
                "Weights": formula.weights and formula.weights.name.replace("(weights)", "given"),
                "Offset": formula.offset and formula.offset.name.replace("(offset)", "given"),
                "Not estimable (they depend on earlier terms)": ", ".join(self.aliased),
            }
        )


def _log_likelihood(model: Model) -> float:
    """Under R's conventions for weights, with the dispersion that the deviance gives."""
    from scipy.stats import binom

    family, used, deviance = model.family, model.used, np.float64(model.deviance)
    y, mu, weights = model.problem.y[used], model.mu[used], model.problem.prior[used]
    if family.base == "gaussian":  # weights are precisions
        if not deviance:
            return np.inf
        return family.sm.loglike_obs(y, mu, weights, deviance / len(y)).sum()
    if family.base == "binomial":  # weights are trials, unless the response has its own
        trials = model.response.trials
        trials = weights if trials is None or trials.max() <= 1 else trials[used]
        return (weights / trials) @ binom.logpmf(np.round(trials * y), np.round(trials), mu)
    # Weights are frequencies. statsmodels gives one NaN for a Tweedie likelihood that it lacks.
    dispersion = deviance / weights.sum() if family.has_dispersion else 1.0
    return np.sum(weights * family.sm.loglike_obs(y, mu, scale=dispersion))


# The response, as numbers that its family can have


def _response_of(design: Design, family: Family) -> Response:
    value, weights = design.response, design.weights
    if weights is not None:
        _refuse_rows(design, weights, weights < 0, "weights cannot be negative", "weights")
        if not weights.any():
            raise ValueError("weights are all zero.")
    if isinstance(value, Matrix):
        return _counts(design, value.values, family)
    if isinstance(value, Factor):
        response = _two_labels(design, value, family)
    else:
        response = Response(_in_range(design, numeric(value), family), weights)
    if family.name == "binomial" and weights is not None:
        return replace(response, notes=_fractional_successes(response.y * weights))
    return response


def _fractional_successes(successes: Array) -> tuple[str, ...]:
    if not (count := np.count_nonzero(abs(successes - np.round(successes)) > _WHOLE_SUCCESSES)):
        return ()
    return (
        f"The successes are not a whole number in {plural(int(count), 'row')}. Binomial weights "
        "count trials; for other weights, use family='quasibinomial'.",
    )


def _two_labels(design: Design, value: Factor, family: Family) -> Response:
    name = design.formula.terms.response.text
    if design.weights is not None and len(value.levels) > 2:
        unseen = ~np.isin(value.codes, value.codes[design.weights > 0])
        value = value.recoded(_with_placeholder(design, value.codes, unseen), value.levels)
    used = value.used()
    value.check(as_numbers=family.base != "binomial" or len(used.levels) > 2)
    if family.base != "binomial":
        raise ValueError(
            f"The response {name} has labels such as {used.labels[0]!r}, but the {family.name} "
            "family needs numbers. For two labels, use family='binomial'."
        )
    value = value if len(value.levels) == 2 else used
    if len(value.levels) != 2:
        raise ValueError(
            f"A binomial response needs two labels, but {name} has {len(value.levels)}: "
            f"{show(value.labels)}."
        )
    return Response(value.codes.astype(float), design.weights, labels=tuple(value.labels))


def _counts(design: Design, counts: Array, family: Family) -> Response:
    if family.base != "binomial" or counts.shape[1] != 2:
        raise ValueError(
            f"The response {design.formula.terms.response.text} has {counts.shape[1]} columns. "
            "Only family='binomial' takes two: cbind(successes, failures)."
        )
    for column in counts.T:
        _refuse_rows(design, column, column < 0, "counts cannot be negative")
        if not family.is_quasi:
            _refuse_rows(design, column, _is_fractional(column), "counts must be whole numbers")
    counts = np.maximum(counts, 0)
    trials = counts.sum(axis=1)
    weights = trials if design.weights is None else trials * design.weights
    if not weights.any():
        raise ValueError(f"The response {design.formula.terms.response.text} has no trials.")
    y = np.divide(counts[:, 0], trials, out=np.zeros(len(trials)), where=trials > 0)
    return Response(y, weights, trials)


def _in_range(design: Design, y: Array, family: Family) -> Array:
    """A checked copy. In a row of weight 0, a response that is out of range is replaced."""
    low, high = family.bounds
    if high == 1:
        _refuse_rows(design, y, (y < 0) | (y > 1), "a binomial response must be between 0 and 1")
    elif low == 0:
        _refuse_rows(design, y, y < 0, f"a {family.name} response cannot be negative")
    if family.needs_positive_response:
        _refuse_rows(design, y, y == 0, f"a {family.name} response must be positive")
    if family.name == "poisson":
        advice = "use family='quasipoisson', or model counts with an offset"
        _refuse_rows(
            design, y, _is_fractional(y), f"a poisson response must be a whole number ({advice})"
        )
    if family.name == "binomial" and design.weights is None:
        advice = "give the numbers of trials as weights=, or use family='quasibinomial'"
        _refuse_rows(design, y, _is_fractional(y), f"a binomial response must be 0 or 1 ({advice})")
    if design.weights is None:
        return y.copy()
    outside = (y < low) | (y > high) | ((y == 0) & family.needs_positive_response)
    return _with_placeholder(design, y, outside)


def _with_placeholder(design: Design, values: Array, unused: Array) -> Array:
    """The values, with the heaviest row's in place of the `unused` ones, which have weight 0."""
    assert design.weights is not None
    return np.where(unused, values[design.weights.argmax()], values)


def _is_fractional(values: Array) -> Array:
    return abs(values - np.round(values)) > _WHOLE * np.maximum(1, abs(values))


def _refuse_rows(design: Design, values: Array, wrong: Array, rule: str, name: str = "") -> None:
    """Raise for the first `wrong` row that has weight."""
    if design.weights is not None:
        wrong = wrong & (design.weights != 0)
    if wrong.any():
        row = wrong.argmax()
        raise ValueError(
            f"{name or design.formula.terms.response.text} is {values[row]:g} in row "
            f"{show(design.index[row])}, but {rule}."
        )
