"""`lm` and `glm` as learners, refitted on the batched solver."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from pyboot.checks import Array
from pyboot.crossval import GlmPredictor, HeldOut
from pyboot.data import Table
from pyboot.formula import Design, build, formula_on
from pyboot.models import Family, Fit, Model, Status, family_of
from pyboot.training.inputs import Examples, Outcome, joined
from pyboot.training.learners.base import FoldFits, Learner, Settings, Traits, Trial, Wrapper
from pyboot.training.pre_process import RESCALINGS

_TROUBLES = {
    Status.SEPARATED: "The classes are separated, so predictions are those of the last iteration.",
    Status.UNCONVERGED: "The fit did not converge, so predictions are those of the last iteration.",
}
# caret gives an even chance to the second class, and rounding must not take it away.
_EVEN_CHANCE = 0.5 - 1e-9


class LinearFit(Wrapper):
    model: Fit

    def predictions(self, examples: Examples) -> Array:
        model, x = self.model.model, examples.x
        x = np.column_stack([np.ones(len(x)), x]) if examples.intercept else x
        eta = model.solution.linear(x) + (0 if examples.offset is None else examples.offset)
        means = np.where(model.solution.fit.can_predict(x), model.family.mean(eta), np.nan)
        return _predictions(means, examples.outcome)


class Linear(Learner):
    name, title = "lm", "linear regression"
    traits = Traits(
        numbers=True,
        weights=True,
        offset=True,
        tunes_intercept=True,
        no_predictors=True,
        needs_terms=True,
        ignores_basis=True,
        is_deterministic=True,
    )

    def __init__(self, family: Family | None = None) -> None:
        """Without a family, it is binomial for classes and gaussian for numbers."""
        self.family = family

    def fit(self, examples: Examples, settings: Settings, seed: int) -> LinearFit:
        model = self._model(examples)
        notes = tuple(why for status, why in _TROUBLES.items() if status == model.solution.status)
        return LinearFit(Fit(model, is_glm=self.name == "glm", is_subset=False), notes)

    def check(self, examples: Examples, settings: Settings, fewest: int) -> None:
        # The family's own checks on the response are made as it is read.
        if examples.design is None:
            examples = replace(examples, x=examples.x[:, :1], names=examples.names[:1])
        _ = self._model(examples).response

    def shortcut(self, trial: Trial) -> FoldFits | None:
        # With an intercept, shifting and stretching columns changes no prediction.
        if trial.steps and not (trial.examples.intercept and RESCALINGS.issuperset(trial.steps)):
            return None
        return _BatchedFits(trial, self._model(trial.examples))

    def _model(self, examples: Examples) -> Model:
        usual = "binomial" if examples.outcome.levels else "gaussian"
        return Model(_design(examples), self.family or family_of(usual))


class GeneralizedLinear(Linear):
    name, title = "glm", "generalized linear model"
    traits = replace(Linear.traits, classes=True, probabilities=True, tunes_intercept=False)


class _GlmMeans(GlmPredictor):
    troubles = _TROUBLES


class _BatchedFits(FoldFits):
    """The refits of `cv_glm`, with their means turned into classes where there are classes."""

    def __init__(self, trial: Trial, model: Model) -> None:
        super().__init__(trial)
        self.model, self.means = model, _GlmMeans(model, trial.splits)

    def blocks(self) -> Iterator[Array]:
        return self.means.blocks()

    def predict(self, block: Array) -> HeldOut:
        held, outcome = self.means.predict(block), self.trial.examples.outcome
        return replace(held, predictions=_predictions(held.predictions[0, :, 0], outcome)[None])

    def fitted(self) -> Array:
        return _predictions(self.model.mu, self.trial.examples.outcome)[None]


def _design(examples: Examples) -> Design:
    """The design that the examples came from, or for changed ones a design of their columns."""
    if examples.design is not None:
        return examples.design
    y = pd.Series(examples.outcome.labelled(examples.y), name=examples.outcome.name)
    frame, response = joined(pd.DataFrame(examples.x, columns=examples.names), y)
    formula = formula_on(f"{response} ~ .", Table(frame), examples.weights, examples.offset)
    return build(replace(formula, terms=replace(formula.terms, intercept=examples.intercept)))


def _predictions(means: Array, outcome: Outcome) -> Array:
    if not outcome.levels:
        return means[:, None]
    return np.column_stack([np.heaviside(means - _EVEN_CHANCE, 1), 1 - means, means])
