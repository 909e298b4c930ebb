"""A design with a family: the thing that is fitted, once or many times."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pyboot.checks import Array
from pyboot.display import facts
from pyboot.formula import Design
from pyboot.models.families import Family
from pyboot.models.irls import solve
from pyboot.models.problem import Problem, Solution, Status
from pyboot.models.response import Response, response_of

_TOUCHING = 1e-11  # a distance from the boundary, as a share of the largest linear predictor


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
        with np.errstate(all="ignore"):  # a row of weight 0 can be anywhere
            eta = self.problem.shifted(self.solution.linear(self.design.x))
        return self.onto_boundary(eta)

    def onto_boundary(self, eta: Array) -> Array:
        """A linear predictor that is on the boundary but for rounding, put exactly on it."""
        if self.solution.on_boundary:
            fitted = self.solution.linear(self.design.x[self.used])
            size = max(abs(fitted).max(), np.ptp(self.problem.y[self.used]) == 0)
            for end in self.family.ends:
                eta = np.where(abs(eta - end.eta) <= _TOUCHING * size, end.eta, eta)
        return eta

    @cached_property
    def used(self) -> Array:
        """The rows that have a say: those whose weight is not 0."""
        return self.problem.prior > 0

    @cached_property
    def mu(self) -> Array:
        return self.family.mean(self.eta)

    @property
    def df_residual(self) -> int:
        return int(np.count_nonzero(self.problem.prior)) - len(self.solution.fit.kept)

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

    @property
    def aliased(self) -> list[str]:
        kept = set(self.solution.fit.kept.tolist())
        return [name for j, name in enumerate(self.names) if j not in kept]

    @property
    def notes(self) -> tuple[str, ...]:
        """What the user must know about the rows and about the fit to all of them."""
        solution, status = self.solution, self.solution.status
        notes = self.design.notes + self.response.notes
        if solution.drift is not None:
            drifting = ", ".join(np.array(self.names)[solution.fit.kept[solution.drift != 0]])
            notes += (f"The data are separated, so there is no finite estimate of {drifting}.",)
        if solution.on_boundary:
            notes += (
                "The optimum is on the boundary of the possible means, so it has no standard "
                "errors or tests.",
            )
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
