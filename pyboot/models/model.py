"""A design with a family: the thing that is fitted, once or many times."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pyboot.checks import Array
from pyboot.display.report import facts
from pyboot.formula.design import Design
from pyboot.models.families import Family
from pyboot.models.irls import solve
from pyboot.models.problem import Problem, Solution, Status
from pyboot.models.response import Response, response_of


@dataclass(frozen=True)
class Model:
    """`start` has the user's starting coefficients, by name."""

    design: Design
    family: Family
    start: Mapping[str, float] | None = None

    def __len__(self) -> int:
        return len(self.design.x)

    @property
    def names(self) -> tuple[str, ...]:
        return self.design.coding.names

    @cached_property
    def response(self) -> Response:
        return response_of(self.design, self.family)

    @cached_property
    def problem(self) -> Problem:
        design, response = self.design, self.response
        intercept = design.formula.terms.intercept
        problem = Problem(
            design.x, response.y, response.weights, design.offset, self.family, intercept
        )
        if self.start is None:
            return problem
        coef = np.array([self.start.get(name, 0.0) for name in self.names])
        return replace(problem, start=problem.shifted(design.x @ coef))

    @cached_property
    def solution(self) -> Solution:
        """The fit to all rows."""
        return solve(self.problem)

    @cached_property
    def eta(self) -> Array:
        return self.problem.shifted(self.solution.linear(self.design.x))

    @cached_property
    def mu(self) -> Array:
        return self.family.mean(self.eta)

    @property
    def df_residual(self) -> int:
        return int(np.count_nonzero(self.problem.prior)) - len(self.solution.fit.kept)

    @cached_property
    def pearson_residuals(self) -> Array:
        variance = 1 if self.family.base == "gaussian" else self.family.sm.variance(self.mu)
        return (self.problem.y - self.mu) * np.sqrt(self.problem.prior / variance)

    def deviances(self, mu: Array) -> Array:
        """Each row's share of the deviance of these means."""
        prior = self.problem.prior
        return np.where(prior > 0, prior * self.family.deviances(self.problem.y, mu), 0)

    @property
    def deviance_residuals(self) -> Array:
        return np.sign(self.problem.y - self.mu) * np.sqrt(self.deviances(self.mu))

    @cached_property
    def dispersion(self) -> float:
        """Pearson's estimate, or 1 where the family fixes it."""
        if not self.family.has_dispersion:
            return 1.0
        return float(np.square(self.pearson_residuals).sum() / (self.df_residual or np.nan))

    @property
    def aliased(self) -> list[str]:
        kept = set(self.solution.fit.kept.tolist())
        return [name for j, name in enumerate(self.names) if j not in kept]

    @property
    def notes(self) -> tuple[str, ...]:
        """What the user must know about the rows and about the fit to all of them."""
        notes, status = self.design.notes, self.solution.status
        if status == Status.SEPARATED:
            drifting = ", ".join(np.array(self.names)[np.isinf(self.solution.limit())])
            notes += (f"The data are separated, so there is no finite estimate of {drifting}.",)
        if status == Status.UNCONVERGED:
            notes += ("The fit to all rows did not converge.",)
        return notes

    @property
    def description(self) -> str:
        formula, labels = self.design.formula, self.response.labels
        return facts(
            {
                "Formula": formula.terms.text,
                "With": formula.table.settings(),
                "Family": "" if self.family.is_linear else self.family,
                "Success": repr(labels[1]) if labels else "",
                "Weights": formula.weights and formula.weights.name.replace("(weights)", "given"),
                "Offset": formula.offset and formula.offset.name.replace("(offset)", "given"),
                "Not estimable (they depend on earlier terms)": ", ".join(self.aliased),
            }
        )
