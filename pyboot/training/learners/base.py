"""What `train` asks of a method, and the plain refits that a method may take a shortcut to."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

import numpy as np

from pyboot.checks import Array
from pyboot.crossval import Outcome, Plan
from pyboot.engine import Engine, checkpoint
from pyboot.formula import Design
from pyboot.random import Source
from pyboot.training import pre_process
from pyboot.training.final_model import FinalModel
from pyboot.training.grid import Settings
from pyboot.training.samples import Sample
from pyboot.training.seeds import Seeds

if TYPE_CHECKING:
    from pyboot.training.final import Final

_BLOCK_CELLS = 2**17


class Predictor(Protocol):
    @property
    def notes(self) -> tuple[str, ...]: ...

    def predictions(self, sample: Sample) -> Array:
        """A prediction, as `Outcome` defines it, for each row."""


@dataclass
class Batch:
    """Each candidate's predictions for some splits' rows.

    `failures` maps a split and a candidate to the reason, and `notes` counts fits.
    """

    predictions: Array
    failures: dict[tuple[int, int], str] = field(default_factory=dict)
    notes: Counter[str] = field(default_factory=Counter)

    @classmethod
    def blank(cls, candidates: int, sample: Sample, rows: int) -> "Batch":
        return cls(np.full((candidates, rows, sample.outcome.width), np.nan))

    @classmethod
    def join(cls, parts: Sequence["Batch"]) -> "Batch":
        whole = cls(np.concatenate([part.predictions for part in parts], axis=1))
        for part in parts:
            whole.failures |= part.failures
            whole.notes.update(part.notes)
        return whole


class Learner:
    """A method.

    `parameters` maps each name to 1 if a smaller value is simpler, -1 if a larger one is, and 0
    if that is not known.
    """

    name: str
    title: str
    parameters: Mapping[str, int] = {}
    # What a grid may set in the formula, besides its variables.
    formula_settings: tuple[str, ...] = ()
    takes_numbers = takes_classes = gives_probabilities = True
    takes_weights = takes_offset = False
    takes_pre_process = needs_predictors = True
    # Whether it can get the caller's `x` with its labels and gaps.
    takes_raw_x = False
    # Whether its fits or its votes commonly draw, so that the seed is worth printing.
    is_random = False
    # Whether other combinations of the same columns, and a constant, predict the same.
    ignores_basis = True
    measures_distances = False
    # Whether it spends its time in NumPy, so that threads can share it.
    threads = True
    # Probabilities within this share of the largest are tied. None leaves ties to the fit.
    tie_tolerance: float | None = None
    errors: ClassVar[tuple[type[Exception], ...]] = (ValueError, np.linalg.LinAlgError)

    @property
    def infers_task(self) -> bool:
        """Whether only the response's type says if it is to classify."""
        return self.takes_classes

    def described(self, outcome: Outcome) -> dict[str, object]:
        """Lines for the printout of a result."""
        return {}

    def completed(self, settings: Settings) -> Settings:
        """The settings, with the values that the other parameters then have, if they have any."""
        return settings

    def usual_grid(self, length: int) -> dict[str, Any]:
        return {}

    def check(self, sample: Sample, settings: Settings, fewest: int) -> None:
        """Refuse what no split could fit. The smallest training set has `fewest` rows."""

    def fit(self, sample: Sample, settings: Settings, seed: int) -> Predictor:
        raise NotImplementedError

    def break_ties(self, probabilities: Array, source: Source) -> Array:
        """The rows' classes, with the draws that R would make for them."""
        raise NotImplementedError

    def refits(self, job: "Job") -> "Refits":
        return Refits(job)

    def attempt(
        self, train: Sample, test: Sample, settings: Settings, seed: int
    ) -> tuple[Array, tuple[str, ...]]:
        """One fit's predictions, and its notes."""
        fitted = self.fit(train, settings, seed)
        return fitted.predictions(test), fitted.notes

    def final_model(self, final: "Final", fitted: Any) -> Any:
        """What `fit` returned for the chosen candidate, as the caller gets it."""
        return FinalModel(final, fitted)

    def predict_all(
        self, train: Sample, test: Sample, candidates: Sequence[Settings], seeds: Array, split: int
    ) -> Batch:
        batch = Batch.blank(len(candidates), train, len(test))
        for i, settings in enumerate(candidates):
            checkpoint()
            try:
                batch.predictions[i], notes = self.attempt(train, test, settings, int(seeds[i]))
                batch.notes.update(notes)
            except self.errors as error:
                batch.failures[split, i] = str(error) or type(error).__name__
        return batch


@dataclass(frozen=True)
class Job:
    """The candidates that share one design, with the plan that they are tried on."""

    learner: Learner
    design: Design
    sample: Sample
    steps: tuple[str, ...]
    candidates: list[Settings]
    plan: Plan
    seeds: Seeds
    engine: Engine

    @cached_property
    def pupil(self) -> Design:
        """The design, with as its learners every term whose lesson matters to this method."""
        if self.learner.ignores_basis and "pca" not in self.steps:
            return self.design
        formula = self.design.formula
        alone = tuple((text,) for text in formula.terms.predictors)
        # With no intercept or margin to absorb it, a change of basis counts as learning.
        terms = replace(formula.terms, intercept=False, terms=alone)
        return replace(self.design, formula=replace(formula, terms=terms))

    def split(self, split: int) -> tuple[Sample, Sample]:
        """The training and the held-out rows, under what the terms learn from the former."""
        sample, train = self.sample, self.plan.train_rows(split)
        if self.pupil.learners:
            design = self.design.with_memory(self.pupil.learn_from(train))
            sample = replace(Sample.of(design, sample.outcome), groups=sample.groups)
        return sample.take(train), sample.take(self.plan.test_rows(split))

    def processing(self, train: Sample) -> Callable[[Sample], Sample]:
        steps = self.steps
        # A constant column cannot be rescaled, so its units would count in every distance.
        if self.learner.measures_distances and {"scale", "range"} & set(steps):
            steps = ("zv", *steps)
        return pre_process.learn(steps, train.x) if steps else _unchanged

    def predict(self, test: Sample) -> Batch:
        """The predictions of each candidate's fit to all rows."""
        process, seeds = (
            self.processing(self.sample),
            np.full(len(self.candidates), self.seeds.final),
        )
        train = process(self.sample)
        test = train if test is self.sample else process(test)
        return self.learner.predict_all(train, test, self.candidates, seeds, split=-1)


def _unchanged(sample: Sample) -> Sample:
    return sample


class Refits:
    """A job done the plain way: one fit for each split and candidate."""

    def __init__(self, job: Job) -> None:
        self.job = job

    @property
    def block_size(self) -> int:
        cells = len(self.job.sample) * (self.job.sample.width + 1)
        return max(1, _BLOCK_CELLS // cells) if self.job.learner.threads else 1

    def held_out(self, splits: Array) -> Batch:
        return Batch.join([self.one(split) for split in splits.tolist()])

    def one(self, split: int) -> Batch:
        job, count = self.job, len(self.job.candidates)
        try:
            train, test = job.split(split)
            process = job.processing(train)
        except ValueError as error:
            batch = Batch.blank(count, job.sample, job.plan.sizes[split])
            return replace(batch, failures={(split, i): str(error) for i in range(count)})
        seeds = job.seeds.table[split]
        return job.learner.predict_all(process(train), process(test), job.candidates, seeds, split)

    def fitted(self) -> Batch:
        return self.job.predict(self.job.sample)


class Finished(Refits):
    """A job whose held-out predictions a shortcut has made all at once."""

    def __init__(self, job: Job, held: Batch, fitted: Batch) -> None:
        self.job, self.held, self._fitted = job, held, fitted

    @property
    def block_size(self) -> int:
        return len(self.job.plan)

    def held_out(self, splits: Array) -> Batch:
        return self.held

    def fitted(self) -> Batch:
        return self._fitted
