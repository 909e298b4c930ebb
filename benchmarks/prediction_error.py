"""How often `cv.confint` covers a fit's true error, and how often `compare` rejects a true null.

python benchmarks/prediction_error.py [SAMPLES]
"""

import sys
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special, stats

from pyboot import PybootWarning, compare, cv_glm, glm, train_control

LEVEL = 0.9
# A quarter of the default, to save time. It only makes the limits noisier.
REPEATS = 50
# Gauss-Hermite quadrature for the mean of a function of a standard normal.
NODES, MASSES = special.roots_hermitenorm(200)
MASSES /= MASSES.sum()


@dataclass(frozen=True)
class Regression:
    """Standard normal columns, of which the first has the coefficient `signal`, and the rest 0."""

    rows: int
    columns: int
    family: str = "gaussian"
    signal: float = 1

    def draw(self, generator: np.random.Generator) -> pd.DataFrame:
        x = generator.normal(size=(self.rows, self.columns))
        eta, data = self.signal * x[:, 0], pd.DataFrame(x).add_prefix("x")
        if self.family == "gaussian":
            return data.assign(y=eta + generator.normal(size=self.rows))
        return data.assign(y=generator.binomial(1, special.expit(eta)))

    def error(self, coef: np.ndarray) -> float:
        """The mean squared error or error rate of these coefficients, on new rows."""
        intercept, first, rest = coef[0], coef[1], np.linalg.norm(coef[2:])
        if self.family == "gaussian":
            return 1 + intercept**2 + (first - self.signal) ** 2 + rest**2
        called, chance = (
            special.ndtr((intercept + first * NODES) / rest),
            special.expit(self.signal * NODES),
        )
        return MASSES @ (called * (1 - chance) + (1 - called) * chance)


REGRESSIONS = {
    "Least squares, 100 x 20": Regression(100, 20),
    "Least squares, 200 x 5": Regression(200, 5),
    "Logistic, 100 x 20": Regression(100, 20, "binomial"),
    "Logistic, 200 x 5": Regression(200, 5, "binomial"),
}
PLANS = {
    "10-fold": train_control("cv", 10),
    "10 x 10-fold": train_control("repeatedcv", 10, 10),
    "leave-one-out": train_control("LOOCV"),
    "25 bootstraps": train_control("boot"),
}


def covers(problem: Regression, seed: int) -> list[bool]:
    """Whether `delta` ± z `se` covers the true error, and whether the nested interval does."""
    data = problem.draw(np.random.default_rng(seed))
    truth = problem.error(np.asarray(glm("y ~ .", data, family=problem.family).coef))
    cost = "mse" if problem.family == "gaussian" else "misclassification"
    cv = cv_glm(data, "y ~ .", 10, family=problem.family, cost=cost, rng=seed, n_jobs=1)
    lower, upper = cv.confint(LEVEL, repeats=REPEATS, n_jobs=1)
    naive = abs(cv.delta[0] - truth) <= stats.norm.ppf((1 + LEVEL) / 2) * cv.se
    return [naive, lower <= truth <= upper]


def rejects(plan: Any, signal: float, seed: int) -> list[bool]:
    """At 5%, by a plain paired t test and by `compare`, of two models that are equally good."""
    x = np.random.default_rng(seed).normal(size=(100, 7))
    data = pd.DataFrame(x).add_prefix("x").assign(y=x[:, 6] + signal * (x[:, 0] + x[:, 3]))
    formulas = "y ~ x0 + x1 + x2", "y ~ x3 + x4 + x5"
    a, b = (cv_glm(data, formula, folds=plan, rng=seed, n_jobs=1) for formula in formulas)
    plain = stats.ttest_rel(a.fold_costs, b.fold_costs).pvalue
    return [plain < 0.05, compare(a, b).to_frame().p_value[0] < 0.05]


def _cells(trial: Any, samples: int, *arguments: Any) -> str:
    with warnings.catch_warnings(action="ignore", category=PybootWarning):
        shares = np.mean([trial(*arguments, seed) for seed in range(samples)], axis=0)
    return " | ".join(f"{100 * share:.1f}" for share in shares)


def markdown(samples: int) -> Iterator[str]:
    yield "| Models compared | Splits | paired t | `compare` |\n|---|---|--:|--:|"
    for name, signal in {"equally good": 1, "both useless": 0}.items():
        for label, plan in PLANS.items():
            yield f"| {name} | {label} | {_cells(rejects, samples, plan, signal)} |"
    yield f"\n| {LEVEL:.0%} interval for the error | naive | `confint` |\n|---|--:|--:|"
    for name, problem in REGRESSIONS.items():
        yield f"| {name} | {_cells(covers, samples, problem)} |"


if __name__ == "__main__":
    for line in markdown(int(sys.argv[1]) if len(sys.argv) > 1 else 400):
        print(line, flush=True)
