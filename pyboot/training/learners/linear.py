"""`lm` and `glm` as methods, refitted on the batched solver."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pyboot.checks import Array
from pyboot.crossval import Outcome, cross_fit
from pyboot.formula import Design, build, formula_on
from pyboot.models import Family, Fit, Model, Status, family_of
from pyboot.training.final import Final
from pyboot.training.final_model import ProcessedFit
from pyboot.training.grid import Settings
from pyboot.training.learners.base import Batch, Finished, Job, Learner, Refits
from pyboot.training.pre_process import RESCALINGS
from pyboot.training.samples import Sample, joined

_TROUBLES = {
    Status.SEPARATED: "The classes are separated, so predictions are those of the last iteration.",
    Status.UNCONVERGED: "The fit did not converge, so predictions are those of the last iteration.",
}


@dataclass(frozen=True)
class LinearPredictor:
    public: Fit

    @property
    def notes(self) -> tuple[str, ...]:
        status = self.public.model.solution.status
        return (_TROUBLES[status],) if status in _TROUBLES else ()

    def predictions(self, sample: Sample) -> Array:
        model, x = self.public.model, sample.x
        x = np.column_stack([np.ones(len(x)), x]) if sample.intercept else x
        eta = model.solution.linear(x) + (0 if sample.offset is None else sample.offset)
        means = np.where(model.solution.fit.can_predict(x), model.family.mean(eta), np.nan)
        return _predictions(means, sample.outcome)


class Linear(Learner):
    takes_weights = takes_offset = True
    needs_predictors = False

    def __init__(self, name: str, family: Family | None) -> None:
        """Without a family, it is binomial for classes and gaussian for numbers."""
        self.name, self.family = name, family
        self.is_glm = self.takes_classes = name == "glm"
        self.title = "generalized linear model" if self.is_glm else "linear regression"
        self.formula_settings = () if self.is_glm else ("intercept",)

    @property
    def infers_task(self) -> bool:
        return self.takes_classes and self.family is None

    def described(self, outcome: Outcome) -> dict[str, object]:
        return {"Family": self._family(outcome)} if self.is_glm else {}

    def _family(self, outcome: Outcome) -> Family:
        return self.family or family_of("binomial" if outcome.levels else "gaussian")

    def model(self, design: Design, outcome: Outcome) -> Model:
        return Model(design, self._family(outcome))

    def final_model(self, final: Final, fitted: LinearPredictor) -> Fit | ProcessedFit:
        return ProcessedFit.of(final, fitted.public) if final.job.steps else fitted.public

    def check(self, sample: Sample, settings: Settings, fewest: int) -> None:
        # The family's own checks on the response are made as it is read.
        _ = self.model(_design(sample), sample.outcome).response

    def fit(self, sample: Sample, settings: Settings, seed: int) -> LinearPredictor:
        model = self.model(_design(sample), sample.outcome)
        return LinearPredictor(Fit(model, is_glm=self.is_glm, is_subset=False))

    def refits(self, job: Job) -> Refits:
        if job.steps and not (job.sample.intercept and RESCALINGS.issuperset(job.steps)):
            return Refits(job)
        outcome = job.sample.outcome
        model = self.model(job.design, outcome)
        held = cross_fit(model, job.plan, job.engine, strict=False)
        failures = {(split, 0): why for split, why in held.failures.items()}
        notes = Counter({why: int((held.status == s).sum()) for s, why in _TROUBLES.items()})
        batch = Batch(_predictions(held.predictions, outcome)[None], failures, +notes)
        return Finished(job, batch, Batch(_predictions(model.mu, outcome)[None]))


def _design(sample: Sample) -> Design:
    if sample.design is not None:
        return sample.design
    y = pd.Series(sample.outcome.labelled(sample.y), name=sample.outcome.name)
    frame, response = joined(pd.DataFrame(sample.x, columns=sample.names), y)
    formula = formula_on(f"{response} ~ .", frame, sample.weights, sample.offset)
    return build(replace(formula, terms=replace(formula.terms, intercept=sample.intercept)))


def _predictions(means: Array, outcome: Outcome) -> Array:
    if not outcome.levels:
        return means[:, None]
    # caret gives an even chance to the second class, and rounding must not take it away.
    return np.column_stack([np.heaviside(means - (0.5 - 1e-9), 1), 1 - means, means])
