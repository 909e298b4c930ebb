"""The options that `boot_ci` and `boot_pval` share: checked once, then applied to each term.

This is where a bootstrap result meets the formulas. It supplies what a `Term` does not have: the
types of interval that the scheme allows, the variances, and the influence values.
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from math import isfinite
from typing import Any

import numpy as np

from pyboot.blockwise import Resamples
from pyboot.bootstrap import influence
from pyboot.bootstrap.arguments import one_number, one_term, per_replicate, positions_of
from pyboot.bootstrap.intervals.acceleration import acceleration_of
from pyboot.bootstrap.intervals.limits import Limits, widened
from pyboot.bootstrap.intervals.terms import PValues, Scale, SchemeTest, Term
from pyboot.bootstrap.result import Bootstrap
from pyboot.checks import Array, one_of, plural
from pyboot.display import first_few
from pyboot.engine import Weights

# Each `type=` and its title, in the order of the printout.
TYPES = {
    "wild": "Wild t",
    "norm": "Normal",
    "basic": "Basic",
    "stud": "Studentized",
    "perc": "Percentile",
    "bca": "BCa",
}
# Any other type is a scheme's own.
_GENERAL_TYPES = ("norm", "basic", "stud", "perc", "bca")

# The share of a value by which two ways to compute it may differ.
_ROUNDING = 1e-9


@dataclass
class IntervalOptions:
    """The arguments of those names. `terms` are the terms that they ask for."""

    b: Bootstrap
    index: Any
    t0: Any
    t: Any
    scale: Scale
    var_index: Any
    var_t0: Any
    var_t: Any
    L: Any
    influence: str
    ties: str

    def __post_init__(self) -> None:
        self._check_options()
        self.scheme = self.b.scheme
        variances = self._variance_positions()
        self.terms = self._terms_of_result(variances) if self.t is None else [self._callers_term()]
        self._check_counts(len(variances))
        self._variance_position = dict(zip(self.terms, variances, strict=False))
        self._are_coefficients = self.b.statistic.is_model and self.t is None
        # For each term that got a BCa interval, where its influence values came from.
        self._influence_sources: dict[Term, str] = {}

    # Reading the arguments.

    def _check_options(self) -> None:
        one_of("ties", self.ties, ["half", "strict"])
        one_of("influence", self.influence, ["auto", *influence.METHODS])
        if self.L is not None and self.influence != "auto":
            raise ValueError(
                f"influence={self.influence!r} cannot go with L=, which gives the values."
            )
        if (self.t0 is None) != (self.t is None):
            raise ValueError("t0= and t= go together, in place of index=.")
        if self.var_t is not None and (self.var_t0 is None) == (self.var_index is None):
            raise ValueError("var_t= needs the variance on the data too: var_t0= or var_index=.")
        if self.var_t0 is not None:
            self.var_t0 = one_number("var_t0", self.var_t0)
            _refuse_negative("var_t0", np.array(self.var_t0))

    def _variance_positions(self) -> list[int]:
        if self.var_index is None:
            return []
        positions = positions_of("var_index", self.var_index, self.b.names)
        for j in positions:
            _refuse_negative(f"var_index names {self.b.names[j]}, which", self.b.t[:, j])
        return positions

    def _terms_of_result(self, variances: list[int]) -> list[Term]:
        b, names = self.b, self.b.names
        positions = positions_of("index", self.index, names)
        if self.index is None:
            positions = [j for j in positions if j not in variances]
        return [Term(names[j], b.t0[j], b.t[:, j], j, self.scale) for j in positions]

    def _callers_term(self) -> Term:
        name, _, t = one_term(self.b, self.index, self.t)
        return Term(name, one_number("t0", self.t0), t, None, self.scale)

    def _check_counts(self, variances: int) -> None:
        count = len(self.terms)
        if variances and variances != count:
            raise ValueError(
                f"var_index names {plural(variances, 'variance')} for {plural(count, 'term')}. "
                "With index=, name a term for each."
            )
        if count > 1 and (single := self._given().keys() & {"L", "var_t0", "var_t"}):
            raise ValueError(f"{min(single)}= describes one term. Name it with index=.")

    def _given(self) -> dict[str, list[str]]:
        """The options that the caller set, each with the types that use it."""
        options = {
            "L": (self.L is not None, ["bca"]),
            "influence": (self.influence != "auto", ["bca"]),
            "ties": (self.ties != "half", ["bca"]),
            "var_t0": (self.var_t0 is not None, ["norm", "stud"]),
            "var_t": (self.var_t is not None, ["stud"]),
        }
        return {name: kinds for name, (is_set, kinds) in options.items() if is_set}

    def refuse_unused(self, kinds: Collection[str]) -> None:
        for name, users in self._given().items():
            if not set(users) & set(kinds):
                wanted = " or ".join(map(repr, users))
                raise ValueError(f"{name}= is for type={wanted}, which is not asked for.")

    # Which types can be made.

    @property
    def has_variances(self) -> bool:
        """Whether the caller gave the replicates' variances."""
        return self.var_index is not None or self.var_t is not None

    @property
    def _own_interval(self) -> str:
        """The type that inverts the scheme's own test, which is of coefficients alone."""
        return self.scheme.own_interval if self._are_coefficients else ""

    @property
    def usual_intervals(self) -> list[str]:
        """The types that "all" stands for."""
        general = [kind for kind in _GENERAL_TYPES if kind != "stud" or self.has_variances]
        return [self._own_interval, *general] if self._own_interval else general

    @property
    def usual_test(self) -> str:
        """The type that `boot_pval` inverts. With degrees of freedom, "norm" is the t test."""
        return self._own_interval or (
            "norm" if isfinite(self.scheme.degrees_of_freedom) else "perc"
        )

    def require(self, kind: str) -> None:
        if reason := self.obstacle(kind):
            raise ValueError(f"type={kind!r} is not available: {reason}.")

    def obstacle(self, kind: str) -> str:
        """Why this type of interval cannot be made, if so."""
        if not self.scheme.has_intervals:
            return f"with sim={self.scheme.sim!r}, {self.scheme.why_no_intervals}"
        if kind not in (*_GENERAL_TYPES, self._own_interval):
            return f"it is for the coefficients of a bootstrap with sim={kind!r}"
        if kind == "bca":
            return self._bca_obstacle()
        if kind == "stud" and not (self.has_variances or self._are_coefficients):
            return "it needs a variance: pass var_index=, or var_t0= and var_t="
        uses_variance = kind == "stud" or (kind == "norm" and self.var_t0 is not None)
        if uses_variance and self.scale.h and not self.scale.hdot:
            return "its variance needs the derivative hdot= on the scale of h="
        return ""

    def _bca_obstacle(self) -> str:
        scheme = self.scheme
        if not (scheme.has_bca or (scheme.has_bca_given_L and self.L is not None)):
            return f"with sim={scheme.sim!r}, {scheme.why_no_bca}"
        if self.t is None or self.L is not None or self.influence == "reg":
            return ""
        if self.influence == "auto" and influence.can_regress(self.b, self.terms[0].t):
            return ""
        return "your own t= needs L=, or R of at least 1.5 n for the regression"

    # Making them.

    def limits(self, kind: str, term: Term) -> Limits:
        if kind == self._own_interval:
            return self._own_test.limits(term)
        limits = self._general_limits(kind, term)
        return widened(limits, term.working_t0, self.scheme.degrees_of_freedom)

    def p_values(self, kind: str, term: Term, null: float) -> PValues:
        if kind == self._own_interval:
            return self._own_test.p_values(term, null)
        return term.p_values(self.limits(kind, term), null)

    @cached_property
    def _own_test(self) -> SchemeTest:
        return self.scheme.own_test(self.b.run.replay)

    def _general_limits(self, kind: str, term: Term) -> Limits:
        if kind == "norm":
            return term.normal(self.var_t0)
        if kind == "basic":
            return term.basic()
        if kind == "perc" or term.is_constant:
            return term.percentile()
        if kind == "stud":
            return term.studentized(*self._variances(term))
        found = acceleration_of(self.b, term, self.influence, self.L)
        self._influence_sources[term] = found.source
        if found.missing:
            term.remark("Influence values that are not finite are left out", found.missing)
        return term.bca(found.value, self.ties)

    def _variances(self, term: Term) -> tuple[float, Array]:
        """On the data and in each replicate. `var_t0` and `var_t` each replace their part."""
        b = self.b
        if (j := self._variance_position.get(term)) is not None:
            original, replicates = b.t0[j], b.t[:, j]
        elif self.var_t is None:
            table = b.run.remembered("variances", lambda: _coefficient_variances(b))
            original, replicates = table[0, term.position], table[1:, term.position]
        if self.var_t is not None:
            replicates = per_replicate("var_t", self.var_t, b)
            _refuse_negative("var_t", replicates)
        return original if self.var_t0 is None else self.var_t0, replicates

    def facts(self, kinds: Collection[str]) -> dict[str, str]:
        """For the printout, how the intervals of these types were made."""
        facts = {"Scale": str(self.scale)}
        if self._own_interval in kinds:
            facts[TYPES[self._own_interval]] = self._own_test.description
        if sources := dict.fromkeys(self._influence_sources.values()):
            facts["BCa influence values"] = f"from {' and '.join(sources)}"
        if tied := [f"{t.ties:,} of {t.name}" for t in self._influence_sources if t.ties]:
            is_half = self.ties == "half"
            rule = "counted half, where R counts none" if is_half else "not counted, as in R"
            facts["BCa ties with the estimate"] = f"{first_few(tied)}; {rule}"
        return facts


def _refuse_negative(what: str, values: Array) -> None:
    """A variance of zero can come out just below it by rounding."""
    finite = values[np.isfinite(values)]
    if (lowest := finite.min(initial=0)) < -_ROUNDING * finite.max(initial=0):
        raise ValueError(f"{what} has the negative value {lowest:.4g}, so it is no variance.")


def _coefficient_variances(b: Bootstrap) -> Array:
    """The variances of the coefficients on the data, and below them in each replicate."""
    if b.scheme.runs_callers_code:
        _require_same_data(b)
    variances, n = b.statistic.variances(), b.statistic.n
    original = variances.on_resamples(Resamples(Weights.ones(1, n), n), b.run.context())
    return np.vstack([original.t, b.run.evaluate(variances).t])


def _require_same_data(b: Bootstrap) -> None:
    """Variances of other data sets than the replicates' would give a wrong interval."""
    again = b.run.evaluate(b.statistic).t
    if not np.allclose(again, b.t, rtol=_ROUNDING, atol=0, equal_nan=True):
        raise ValueError(
            "type='stud' needs the replicates' data again, and ran_gen made other data. "
            "Let it draw with pyboot's rnorm, sample and the like."
        )
