"""The options of `boot_ci`, `boot_pval` and `summary`: checked once, then applied to each term.

This is where a bootstrap result meets the formulas. It supplies what a `Term` does not have: the
types of interval that the scheme allows, the variances, and the influence values.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from math import isfinite
from typing import Any

import numpy as np
import pandas as pd

from pyboot.blockwise import Resamples
from pyboot.bootstrap import influence
from pyboot.bootstrap.arguments import (
    as_bootstrap,
    one_number,
    one_term,
    per_replicate,
    positions_of,
)
from pyboot.bootstrap.intervals import validity
from pyboot.bootstrap.intervals.acceleration import Acceleration, acceleration_of, from_values
from pyboot.bootstrap.intervals.limits import Limits, SampleSize, widened
from pyboot.bootstrap.intervals.terms import (
    PValues,
    Scale,
    SchemeTest,
    Term,
    WithoutReplicates,
    notes_on,
)
from pyboot.bootstrap.replicates import Replicates
from pyboot.bootstrap.schemes.base import Scheme
from pyboot.bootstrap.units import Units
from pyboot.checks import Array, one_of, plural, show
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
    "expanded": "Expanded percentile",
}
# Those that R has, and that "all" stands for.
_GENERAL_TYPES = ("norm", "basic", "stud", "perc", "bca")

# The share of a value by which two ways to compute it may differ.
_ROUNDING = 1e-9
# With fewer degrees of freedom, the plain percentile test of a mean rejects over 6% at 5%.
_SMALL_SAMPLE = 40


class _UnknownScheme(Scheme):
    """The scheme of replicates that come with no result."""

    sim = "unknown"
    has_intervals = has_bca_given_L = True


@dataclass
class IntervalOptions:
    """The arguments of those names, where `result` is `b`. `terms` are those that they ask for."""

    result: Replicates | None
    index: Any = None
    t0: Any = None
    t: Any = None
    scale: Scale = field(default_factory=Scale)
    var_index: Any = None
    var_t0: Any = None
    var_t: Any = None
    L: Any = None
    influence: str = "auto"
    ties: str = "half"

    def __post_init__(self) -> None:
        self._check_options()
        variances = self._variance_positions()
        if self.result is None:
            self.scheme: Scheme = _UnknownScheme(Units(np.size(self.L)))
            self.terms = self._terms_without_result()
        else:
            self.scheme = self.b.scheme
            self.terms = (
                self._terms_of_result(variances) if self.t is None else [self._callers_term()]
            )
        self._check_counts(len(variances))
        self._variance_position = dict(zip(self.terms, variances, strict=False))
        self._are_coefficients = self.t0 is None and self.b.statistic.is_model
        # For each term that got a BCa interval, where its influence values came from.
        self._influence_sources: dict[Term, str] = {}

    @property
    def b(self) -> Replicates:
        return as_bootstrap(self.result)

    # Reading the arguments.

    def _check_options(self) -> None:
        one_of("ties", self.ties, ["half", "strict"])
        one_of("influence", self.influence, ["auto", *influence.METHODS])
        if self.L is not None and self.influence != "auto":
            raise ValueError(
                f"influence={self.influence!r} cannot go with L=, which gives the values."
            )
        if self.result is None:
            self._check_without_result()
        elif (self.t0 is None) != (self.t is None):
            raise ValueError("t0= and t= go together, in place of index=.")
        if self.var_t is not None and (self.var_t0 is None) == (self.var_index is None):
            raise ValueError("var_t= needs the variance on the data too: var_t0= or var_index=.")
        if self.var_t0 is not None:
            self.var_t0 = one_number("var_t0", self.var_t0)
            _refuse_negative("var_t0", np.array(self.var_t0))

    def _check_without_result(self) -> None:
        if self.t0 is None or (self.t is None and self.var_t0 is None):
            raise ValueError("Pass b, a bootstrap result, or t0= with t= or var_t0=.")
        if self.var_index is not None or self.influence != "auto":
            raise ValueError("var_index= and influence= need b, a bootstrap result.")
        if self.index is not None and self.t is None:
            raise ValueError("index= needs b, a bootstrap result, or t=.")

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
        return [
            Term(names[j], b.t0[j], b.t[:, j], j, self.scale, self._contrast(j)) for j in positions
        ]

    def _contrast(self, position: int) -> Array | None:
        contrasts = self.b.contrasts if self.scheme.own_interval else None
        if contrasts is None or np.isnan(contrasts[:, position]).any():
            return None
        return contrasts[:, position]

    def _terms_without_result(self) -> list[Term]:
        """`t` may be a whole result's, with a column for each value of `t0`."""
        if self.t is None:
            return [WithoutReplicates("t", one_number("t0", self.t0), self.var_t0, self.scale)]
        t0, t = np.ravel(self.t0), np.asarray(self.t)
        t = t[:, None] if t.ndim == 1 else t
        if t.shape[1:] != t0.shape or not t.size or {t.dtype.kind, t0.dtype.kind} - set("biuf"):
            raise ValueError(
                "t must have a row of numbers for each replicate, and a column for each number "
                f"in t0, not {show(self.t)} for {show(self.t0)}."
            )
        names = [f"t{j + 1}" for j in range(len(t0))] if len(t0) > 1 else ["t"]
        if isinstance(self.t, pd.DataFrame):
            names = list(map(str, self.t.columns))
            if isinstance(self.t0, pd.Series) and not self.t0.index.equals(self.t.columns):
                raise ValueError("The labels of t0 must be the columns of t, in their order.")
        return [
            Term(names[j], t0[j], t[:, j].astype(float), None, self.scale)
            for j in positions_of("index", self.index, names)
        ]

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
        if count > 1 and (single := self._options_set().keys() & {"L", "var_t0", "var_t"}):
            raise ValueError(f"{min(single)}= describes one term. Name it with index=.")

    def _options_set(self) -> dict[str, list[str]]:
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
        for name, users in self._options_set().items():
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
        """The type that inverts the scheme's own test, which is of coefficients and contrasts."""
        are_linear = all(term.contrast is not None for term in self.terms)
        return self.scheme.own_interval if are_linear else ""

    @property
    def caution(self) -> str:
        """Why no type that can be had holds its level, if so."""
        if self.t is not None:
            return ""
        scheme, units = self.scheme, self.scheme.units
        if not (units.has_few_clusters and scheme.own_interval) or self._own_interval:
            return scheme.caution
        return (
            f"On {units.size} clusters only the wild test holds its level, and it is for values "
            "that are linear in the coefficients. Other intervals are too short. For a monotone "
            "function of such a value, derive the value and pass the function as hinv=."
        )

    @property
    def has_replicates(self) -> bool:
        return self.result is not None or self.t is not None

    @property
    def usual_intervals(self) -> list[str]:
        """The types that "all" stands for."""
        if not self.has_replicates:
            return ["norm"]
        general = [kind for kind in _GENERAL_TYPES if kind != "stud" or self.has_variances]
        return [self._own_interval, *general] if self._own_interval else general

    @property
    def usual_test(self) -> str:
        """The type that `boot_pval` inverts. With degrees of freedom, "norm" is the t test."""
        if self.caution:
            raise ValueError(f"{self.caution} To accept such a p-value, name a type=.")
        is_normal = isfinite(self.scheme.degrees_of_freedom) or not self.has_replicates
        is_small = self._size is not None and self._size.degrees_of_freedom < _SMALL_SAMPLE
        return self._own_interval or ("norm" if is_normal else "expanded" if is_small else "perc")

    @cached_property
    def _size(self) -> SampleSize | None:
        return None if self.result is None else self.scheme.sample_size(self.b.statistic)

    def require(self, kind: str) -> None:
        if reason := self.obstacle(kind):
            raise ValueError(f"type={kind!r} is not available: {reason}.")

    def obstacle(self, kind: str) -> str:
        """Why this type of interval cannot be made, if so."""
        if not self.scheme.has_intervals:
            return f"with sim={self.scheme.sim!r}, {self.scheme.why_no_intervals}"
        if kind == "expanded":
            return "" if self._size else "it needs a scheme that tells the size of the sample"
        if kind not in (*_GENERAL_TYPES, self._own_interval):
            return (
                f"it is for the coefficients of a bootstrap with sim={kind!r}, and their contrasts"
            )
        if kind != "norm" and not self.has_replicates:
            return "it needs replicates: pass t="
        if kind == "bca":
            return self._bca_obstacle()
        if kind != "perc" and self.scheme.why_only_percentile and self.t is None:
            return self.scheme.why_only_percentile
        if kind == "stud" and not (self.has_variances or self._are_coefficients):
            return "it needs a variance: pass var_index=, or var_t0= and var_t="
        uses_variance = kind == "stud" or (kind == "norm" and self.var_t0 is not None)
        if uses_variance and self.scale.h and not self.scale.hdot:
            return "its variance needs the derivative hdot= on the scale of h="
        return ""

    def _bca_obstacle(self) -> str:
        scheme = self.scheme
        if self.result is None and self.L is None:
            return "with no result, it needs the influence values as L="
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

    def tests(self, kind: str | None, null: Any) -> tuple[str, list[PValues]]:
        """The type that is inverted, or none for permutations, and each term's p-values."""
        nulls = self.nulls(null)
        if self.scheme.draws_under_null:
            self._check_for_permutations(kind, nulls)
            kind, found = "", [self.b.null_test(term) for term in self.terms]
        else:
            is_default = kind is None and self.result is not None
            kind = one_of("type", self.usual_test if kind is None else kind, TYPES)
            self.require(kind)
            self.refuse_unused([kind])
            test = self._default_p_values if is_default else self._p_values
            found = [test(kind, *pair) for pair in zip(self.terms, nulls, strict=True)]
        for term, p in zip(self.terms, found, strict=True):
            if p.remark:
                term.remark(p.remark)
        return kind, found

    def nulls(self, null: Any) -> Array:
        names = [term.name for term in self.terms]
        if null is None and not np.isfinite(null := self.scale.null):
            raise ValueError(f"The default null is hinv(0), which is {null}. Pass null=.")
        is_named = isinstance(null, pd.Series | dict)
        values = np.asarray([null.get(name, np.nan) for name in names] if is_named else null)
        is_numeric = values.dtype.kind in "iuf" and np.isfinite(values).all()
        if not is_numeric or values.shape not in ((), (len(names),)):
            raise ValueError(
                f"null must be a number, or one for each of {show(names)}, not {show(null)}."
            )
        return np.broadcast_to(values, len(names))

    def _check_for_permutations(self, kind: str | None, nulls: Array) -> None:
        has_null = (nulls != self.scale.null).any()
        if kind is not None or has_null or self.scale.h or self.has_variances:
            raise ValueError(
                "null=, type= and the options of intervals cannot go with "
                f"sim={self.scheme.sim!r}, whose null is no association."
            )
        self.refuse_unused([])

    def _default_p_values(self, kind: str, term: Term, null: float) -> PValues:
        """A caller who names no type gets no p-value that is known to be far too small."""
        if kind != self._own_interval and (reason := validity.why_no_test(self.b, term, null)):
            return PValues(remark=reason)
        if warning := validity.variance_warning(self.b, term):
            term.remark(warning)
        return self._p_values(kind, term, null)

    def _p_values(self, kind: str, term: Term, null: float) -> PValues:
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
        if kind == "expanded" and self._size:
            return term.expanded(self._size)
        if kind == "perc" or term.is_constant:
            return term.percentile()
        if kind == "stud":
            return term.studentized(*self._variances(term))
        found = self._acceleration(term)
        self._influence_sources[term] = found.source
        if found.missing:
            term.remark("Influence values that are not finite are left out", found.missing)
        return term.bca(found.value, self.ties)

    def _acceleration(self, term: Term) -> Acceleration:
        if self.result is not None:
            return acceleration_of(self.result, term, self.influence, self.L)
        L = influence.given_influence(self.L, self.scheme.units)
        return from_values(L[:, None], self.scheme.units, as_in_r=True, source="L")[0]

    def _variances(self, term: Term) -> tuple[float, Array]:
        """On the data and in each replicate. `var_t0` and `var_t` each replace their part."""
        if (j := self._variance_position.get(term)) is not None:
            original, replicates = self.b.t0[j], self.b.t[:, j]
        elif self.var_t is None:
            table = self.b.run.remembered("variances", lambda: _coefficient_variances(self.b))
            original, replicates = table[0, term.position], table[1:, term.position]
        if self.var_t is not None:
            replicates = per_replicate("var_t", self.var_t, len(term.t))
            _refuse_negative("var_t", replicates)
        return original if self.var_t0 is None else self.var_t0, replicates

    @property
    def about(self) -> str:
        """For the printout, where the replicates came from."""
        if self.result is not None:
            return self.result.run.about()
        return f"Replicates: {len(self.terms[0].t):,}" if self.has_replicates else "No replicates"

    def new_notes(self) -> list[str]:
        """What the limits and p-values made so far have to add to the result's own notes."""
        return [*notes_on(self.terms), *filter(None, [self.caution])]

    @property
    def lasting_notes(self) -> tuple[str, ...]:
        return () if self.result is None else self.result.lasting_notes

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


def _coefficient_variances(b: Replicates) -> Array:
    """The variances of the coefficients on the data, and below them in each replicate."""
    if b.scheme.runs_callers_code:
        _require_same_data(b)
    variances, n = b.statistic.variances(), b.statistic.n
    original = variances.on_resamples(Resamples(Weights.ones(1, n), n), b.run.context())
    return np.vstack([original.t, b.run.evaluate(variances).t])


def _require_same_data(b: Replicates) -> None:
    """Variances of other data sets than the replicates' would give a wrong interval."""
    again = b.run.evaluate(b.statistic).t
    if not np.allclose(again, b.t, rtol=_ROUNDING, atol=0, equal_nan=True):
        raise ValueError(
            "type='stud' needs the replicates' data again, and ran_gen made other data. "
            "Let it draw with pyboot's rnorm, sample and the like."
        )
