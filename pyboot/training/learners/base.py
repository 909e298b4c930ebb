"""What `train` asks of a learner, and the plain way to try one: a fit for each split and candidate.

A learner needs a name, a title, its traits, any parameters, and `fit`. docs/architecture.md has an
example.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from pyboot.checks import Array
from pyboot.crossval import FoldPredictor, HeldOut, Splits
from pyboot.engine import Engine, checkpoint
from pyboot.formula import Design, Relearning, build
from pyboot.random import Source, resolve
from pyboot.training import pre_process
from pyboot.training.inputs import Examples
from pyboot.training.seeds import BalancedRows, Seeds, TieRule

# One candidate: a value for each parameter.
Settings = dict[str, Any]

# A block of splits covers about this many cells of x: enough work to be worth a thread's time.
_BLOCK_CELLS = 2**17


@dataclass(frozen=True)
class Traits:
    """What a learner accepts, and what may be assumed of it. `train` refuses anything else."""

    # It predicts numbers; classes; the classes' probabilities.
    numbers: bool = False
    classes: bool = False
    probabilities: bool = False
    # It uses `examples.weights`; `examples.offset`; `examples.intercept`, which a grid may tune.
    weights: bool = False
    offset: bool = False
    tunes_intercept: bool = False
    # It fits a formula with no predictor; the caller's own `x`, with its labels and gaps.
    no_predictors: bool = False
    raw_x: bool = False
    # It fits a formula, so each column of `x` must be a term of one.
    needs_terms: bool = False
    # It would gain nothing from `pre_process`, which is then refused.
    refuses_pre_process: bool = False
    # Any basis of the same columns predicts the same, so `poly` need not relearn in each split.
    ignores_basis: bool = False
    # It measures distances, so rescaling must drop a constant column, which keeps its own units.
    measures_distances: bool = False
    # It seldom or never draws, so the seed is not worth printing.
    is_deterministic: bool = False
    # It runs the caller's Python code, which needs processes rather than threads.
    runs_callers_code: bool = False
    # How to draw among tied classes. Without a rule, the fit's own choice stands.
    ties: TieRule | None = None


@dataclass(frozen=True)
class Parameter:
    """A tuning parameter. `usual(tune_length)` gives the values to try if the grid has none.

    `complexity` is 1 if a larger value makes a more complex model, -1 if a smaller one does, and
    0 if that is not known. Rules such as "oneSE" prefer the simpler model.
    """

    usual: Callable[[int], Iterable[Any]] | None = None
    complexity: int = 0


class Fitted(ABC):
    """What `Learner.fit` returns. `final_model` has its attributes."""

    notes: tuple[str, ...] = ()

    @abstractmethod
    def predictions(self, examples: Examples) -> Array:
        """Each example's number, or its class's position in `examples.outcome.levels`.

        To give probabilities too, return `inputs.with_choice` of a matrix of them.
        """


def predictions_of(fitted: Fitted, examples: Examples) -> Array:
    """The fit's predictions as a matrix, with NaN for probabilities that it does not give."""
    given = np.asarray(fitted.predictions(examples), dtype=float).reshape(len(examples), -1)
    width = examples.outcome.width
    if given.shape[1] == width:
        return given
    if given.shape[1] != 1:
        raise ValueError(f"Each prediction has {given.shape[1]} values, which does not suit y.")
    return np.column_stack([given, np.full((len(given), width - 1), np.nan)])


@dataclass(frozen=True)
class Wrapper(Fitted):
    """A fit that wraps a `model` with an interface of its own, which the caller gets instead."""

    model: Any
    notes: tuple[str, ...] = ()


class Learner(ABC):
    """A method of `train`. Of its own methods, only `fit` is required."""

    name: str
    title: str
    traits: Traits
    parameters: Mapping[str, Parameter] = {}

    @abstractmethod
    def fit(self, examples: Examples, settings: Settings, seed: int) -> Fitted:
        """Fit one candidate. A ValueError counts as a failed fit, and its message is reported."""

    def check(self, examples: Examples, settings: Settings, fewest: int) -> None:  # noqa: B027
        """Refuse what no split could fit. The smallest training set has `fewest` rows."""

    def shortcut(self, trial: "Trial") -> "FoldFits | None":
        """A faster way to exactly the predictions of `FoldFits(trial)`, where there is one."""
        return None

    def completed(self, settings: Settings) -> Settings:
        """The settings, with the values that the parameters left out of them then take."""
        return settings

    def predict_all(
        self, train: Examples, test: Examples, candidates: Sequence[Settings], seeds: Array
    ) -> HeldOut:
        """Every candidate's predictions on one split. Override it if they can share work."""
        return fit_each(self, train, test, candidates, seeds)


def first_line(message: str) -> str:
    """The start of an error's or a warning's message, as a sentence."""
    return message.strip().partition("\n")[0].rstrip(".:") + "."


def fit_each(
    learner: Learner,
    train: Examples,
    test: Examples,
    candidates: Sequence[Settings],
    seeds: Array,
    failure: type[Exception] = ValueError,
    recording: Callable[[], AbstractContextManager[list[str]]] = lambda: nullcontext([]),
) -> HeldOut:
    """Fit the candidates in turn, as split 0. `recording` gathers more notes on each of them."""
    held = HeldOut.blank(len(candidates), len(test), train.outcome.width)
    for i, settings in enumerate(candidates):
        checkpoint()
        try:
            with recording() as notes:
                fitted = learner.fit(train, settings, int(seeds[i]))
                held.predictions[i] = predictions_of(fitted, test)
            held.notes.update(dict.fromkeys([*fitted.notes, *notes], 1))
        except failure as error:
            held.failures[0, i] = str(error) or type(error).__name__
    return held


@dataclass(frozen=True)
class Trial:
    """The `candidates` that share one design, which are these `rows` of the grid, on `splits`.

    With `sampling` a trial has one candidate, and its splits train on the `balanced` rows.
    """

    learner: Learner
    rows: Array
    candidates: list[Settings]
    design: Design
    examples: Examples
    steps: tuple[str, ...]
    splits: Splits
    seeds: Seeds
    engine: Engine
    balanced: BalancedRows | None = None

    def balancing(self, sampling: str, final_rows: Array) -> Iterator["Trial"]:
        """A trial for each candidate, on training rows whose classes are evened out."""
        for i, settings in enumerate(self.candidates):
            seeds = self.seeds.of(np.array([i]))
            rows = BalancedRows(sampling, self.examples.y, self.splits, seeds, final_rows)
            one = replace(self, rows=self.rows[[i]], candidates=[settings], seeds=seeds)
            yield replace(one, splits=replace(self.splits, train=rows), balanced=rows)

    @property
    def final_examples(self) -> Examples:
        """What a fit to all the data trains on."""
        if self.balanced is None:
            return self.examples
        design, rows = self.design, self.balanced.final
        examples = self.examples.take(rows)
        if self.examples.design is None:
            return examples
        own = build(design.formula, design.positions[rows], design.memory, design.coding)
        return replace(examples, design=own)

    def source_after_fit(self, split: int, candidate: int) -> Source:
        """A fit's source, after the draws that come before it predicts."""
        source = self.seeds.for_split(split, candidate)
        if self.balanced is not None:
            self.balanced.draw(split, source)
        return source

    @cached_property
    def relearning(self) -> Relearning:
        """The formula's transforms that must be learned afresh from each training set."""
        basis_matters = not self.learner.traits.ignores_basis or "pca" in self.steps
        return Relearning(self.design, basis_matters)

    def split(self, split: int) -> tuple[Examples, Examples]:
        """The training and the held-out rows, with terms and steps learned from the former."""
        examples, rows = self.examples, self.splits.train_rows(split)
        if self.relearning.is_needed:
            design = self.relearning.on(rows)
            examples = replace(Examples.of(design, examples.outcome), groups=examples.groups)
        train, test = examples.take(rows), examples.take(self.splits.test_rows(split))
        process = self.processing(train)
        return process(train), process(test)

    def processing(self, train: Examples) -> Callable[[Examples], Examples]:
        """The steps of `pre_process`, learned from `train`."""
        steps = self.steps
        if self.learner.traits.measures_distances and {"scale", "range"} & set(steps):
            steps = ("zv", *steps)
        return pre_process.learn(steps, train.x) if steps else unchanged

    def predict(self, test: Examples) -> Array:
        """The predictions of each candidate's fit to all rows."""
        examples, count = self.final_examples, len(self.candidates)
        try:
            process = self.processing(examples)
        except ValueError:
            return HeldOut.blank(count, len(test), examples.outcome.width).predictions
        train = process(examples)
        test = train if test is examples else process(test)
        task = partial(_predict_each, self.learner, train, test, self.seeds.final)
        if not self.learner.traits.runs_callers_code:
            return task(self.candidates)
        blocks = ([settings] for settings in self.candidates)
        return np.concatenate(self.engine.run(task, blocks, count, threads=False))

    @property
    def ties(self) -> TieRule | None:
        return self.learner.traits.ties if self.examples.outcome.levels else None

    def with_ties_broken(self, predictions: Array) -> Array:
        """For fits to all rows. caret makes no such predictions, so R's stream is not used."""
        if rule := self.ties:
            for own, tied in zip(predictions, rule.are_tied(predictions), strict=True):
                if tied.any():
                    own[tied, 0] = rule.choose(own[tied, 1:], resolve(self.seeds.final))
        return predictions


def _predict_each(
    learner: Learner, train: Examples, test: Examples, seed: int, candidates: list[Settings]
) -> Array:
    return learner.predict_all(train, test, candidates, np.full(len(candidates), seed)).predictions


def unchanged(examples: Examples) -> Examples:
    return examples


class FoldFits(FoldPredictor):
    """A trial done the plain way. A shortcut is a subclass that overrides some of it."""

    def __init__(self, trial: Trial) -> None:
        super().__init__(trial.splits)
        self.trial = trial

    @property
    def threads(self) -> bool:
        return not self.trial.learner.traits.runs_callers_code

    @property
    def block_size(self) -> int:
        cells = len(self.trial.examples) * (self.trial.examples.width + 1)
        return max(1, _BLOCK_CELLS // cells) if self.threads else 1

    def predict(self, block: Array) -> HeldOut:
        """Every candidate's predictions for the held-out rows of a block of splits."""
        return HeldOut.join([self.predict_split(split) for split in block.tolist()])

    def predict_split(self, split: int) -> HeldOut:
        trial, count = self.trial, len(self.trial.candidates)
        try:
            train, test = trial.split(split)
        except ValueError as error:
            held = HeldOut.blank(count, self.splits.sizes[split], trial.examples.outcome.width)
            return replace(held, failures={(split, i): str(error) for i in range(count)})
        held = trial.learner.predict_all(train, test, trial.candidates, trial.seeds.table[split])
        return replace(held, failures={(split, i): why for (_, i), why in held.failures.items()})

    def with_plain_fits(self, block: Array, predictions: Array, hard: Array) -> HeldOut:
        """A shortcut's leave-one-out predictions, with those at `hard` made the plain way."""
        if not len(hard):
            return HeldOut(predictions)
        held = HeldOut.join([FoldFits.predict_split(self, i) for i in block[hard].tolist()])
        predictions[:, hard] = held.predictions
        return replace(held, predictions=predictions)

    def fitted(self) -> Array:
        """The predictions of each candidate's fit to all rows, for those same rows."""
        return self.trial.predict(self.trial.examples)
