"""The options that `boot_ci` and `boot_pval` share, checked and turned into methods of limits."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from pyboot.bootstrap.arguments import one_number, one_term, positions_of
from pyboot.bootstrap.intervals.acceleration import Acceleration
from pyboot.bootstrap.intervals.limits import Method
from pyboot.bootstrap.intervals.scale import Scale
from pyboot.bootstrap.intervals.terms import Term
from pyboot.bootstrap.intervals.variances import Variances
from pyboot.bootstrap.intervals.wild_test import WildTest
from pyboot.bootstrap.result import Bootstrap
from pyboot.bootstrap.schemes.survey import Widened
from pyboot.checks import one_of, plural

TYPES = ("wild", "norm", "basic", "stud", "perc", "bca")


@dataclass
class IntervalOptions:
    """`sources` gathers where BCa's influence values came from."""

    b: Bootstrap
    index: Any
    scale: Scale
    variances: Variances
    acceleration: Acceleration
    ties: str
    t0: Any = None
    t: Any = None
    sources: list[str] = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        one_of("ties", self.ties, ["half", "strict"])
        if (self.t0 is None) != (self.t is None):
            raise ValueError("t0= and t= go together, in place of index=.")
        self.is_model = self.b.is_of_fits and self.t is None
        self.terms = self._terms_of_b() if self.t is None else [self._own_term()]
        self._check_counts()

    def _terms_of_b(self) -> list[Term]:
        b, names = self.b, self.b.names
        positions = positions_of("index", self.index, names)
        if self.index is None:
            positions = [j for j in positions if j not in self.variances.positions]
        return [Term(names[j], j, float(b.t0[j]), b.t[:, j], self.scale) for j in positions]

    def _own_term(self) -> Term:
        name, _, t = one_term(self.b, self.index, self.t)
        return Term(name, None, one_number("t0", self.t0), t, self.scale)

    def _check_counts(self) -> None:
        count, named = len(self.terms), len(self.variances.positions)
        if named and named != count:
            raise ValueError(
                f"var_index names {plural(named, 'variance')} for {plural(count, 'term')}. "
                "With index=, name a term for each."
            )
        if count > 1 and (single := self._given().keys() & {"L", "var_t0", "var_t"}):
            raise ValueError(f"{min(single)}= describes one term. Name it with index=.")

    def _given(self) -> dict[str, list[str]]:
        """The options that the caller set, each with the types that use it."""
        options = {
            "L": (self.acceleration.L is not None, ["bca"]),
            "influence": (self.acceleration.influence != "auto", ["bca"]),
            "ties": (self.ties != "half", ["bca"]),
            "var_t0": (self.variances.var_t0 is not None, ["norm", "stud"]),
            "var_t": (self.variances.var_t is not None, ["stud"]),
        }
        return {name: kinds for name, (is_set, kinds) in options.items() if is_set}

    def refuse_unused(self, kinds: Collection[str]) -> None:
        for name, users in self._given().items():
            if not set(users) & set(kinds):
                wanted = " or ".join(map(repr, users))
                raise ValueError(f"{name}= is for type={wanted}, which is not asked for.")

    @property
    def is_wild(self) -> bool:
        """Whether the terms are coefficients that the wild bootstrap-t can test."""
        return self.b.sim == "wild" and self.is_model

    @property
    def is_survey(self) -> bool:
        return math.isfinite(self.b.scheme.degrees_of_freedom)

    @property
    def usual_test(self) -> str:
        """The type that `boot_pval` inverts by default. A survey's is Student's t test."""
        return "wild" if self.is_wild else "norm" if self.is_survey else "perc"

    @cached_property
    def wild_test(self) -> WildTest:
        return WildTest(self.b)

    def obstacle(self, kind: str) -> str:
        """Why this type of interval cannot be made, if so."""
        if self.b.scheme.no_intervals:
            return f"with sim={self.b.sim!r}, {self.b.scheme.no_intervals}"
        if kind == "wild" and not self.is_wild:
            return "it is for the coefficients of a bootstrap with sim='wild'"
        if kind == "bca":
            return self.acceleration.obstacle(self.terms[0])
        if kind == "stud" and not (self.variances.are_named or self.is_model):
            return "it needs a variance: pass var_index=, or var_t0= and var_t="
        uses_variance = kind == "stud" or (kind == "norm" and self.variances.var_t0 is not None)
        if uses_variance and self.scale.h and not self.scale.hdot:
            return "its variance needs the derivative hdot= on the scale of h="
        return ""

    def require(self, kind: str) -> None:
        if reason := self.obstacle(kind):
            raise ValueError(f"type={kind!r} is not available: {reason}.")

    def method(self, kind: str, order: int) -> Method:
        """How to make one type of limit for the term that was asked for in `order`."""
        method = self._plain_method(kind, order)
        if self.is_survey:
            return Widened(method, self.terms[order].centre, self.b.scheme.degrees_of_freedom)
        return method

    def _plain_method(self, kind: str, order: int) -> Method:
        term = self.terms[order]
        if kind == "wild":
            return self.wild_test.method(term)
        if kind == "norm":
            return term.normal(self.variances.given_t0)
        if kind == "basic":
            return term.basic()
        if kind == "perc" or term.is_constant:
            return term.percentile()
        if kind == "stud":
            return term.studentized(*self.variances.of(order, term.position))
        acceleration, source = self.acceleration.of(term)
        self.sources.append(source)
        return term.bca(acceleration, self.ties)
