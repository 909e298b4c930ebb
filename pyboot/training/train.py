"""`train`: check the request, draw the splits and seeds, tune, and fit the choice to all rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from pyboot.checks import Array, warn
from pyboot.crossval import (
    Observations,
    Splits,
    TrainControl,
    as_control,
    draw_balanced,
    draw_splits,
)
from pyboot.engine import Engine, one_blas_thread
from pyboot.random import Source, resolve
from pyboot.spelling import python_spelling
from pyboot.training.corrections import estimate_of
from pyboot.training.final_model import FinalFit
from pyboot.training.grid import Variant, full_grid, variants_of
from pyboot.training.inputs import Examples, Inputs, Outcome
from pyboot.training.learners import Learner, Trial, learner_of
from pyboot.training.metrics import Metrics, metrics_of
from pyboot.training.pre_process import steps_of
from pyboot.training.result import Training
from pyboot.training.seeds import Seeds, skip_carets_trial_run
from pyboot.training.tuning import check_room, tune


@python_spelling
def train(
    formula: Any = None,
    data: Any = None,
    method: Any = None,
    *,
    x: Any = None,
    y: Any = None,
    tr_control: Any = None,
    tune_grid: Any = None,
    tune_length: int | None = None,
    metric: Any = None,
    maximize: bool | None = None,
    pre_process: Any = None,
    family: Any = None,
    link: str | None = None,
    weights: Any = None,
    strata: Any = None,
    groups: Any = None,
    rng: Any = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Training:
    """Score candidate models on the same resamples, choose one, and fit it to all rows.

    Parameters
    ----------
    formula, data : str and data frame
        Or, in their place or by name, the predictors `x` and the response `y`. Rows with a
        missing value or a weight of 0 are dropped and counted. Labels are classes; numbers are
        not, except to a method that only classifies.
    method : str or scikit-learn estimator
        "lm", "glm", "knn" (tuned by `k`), "lda", "qda" or "smooth_spline" (tuned by `df`).
        With `x` and `y`, an estimator or pipeline gets `x` as it is, but not a sparse one.
    tr_control : TrainControl or scikit-learn splitter, optional
        See `train_control`. By default, 25 bootstrap resamples.
    tune_grid : dict or data frame, optional
        Values of the method's parameters and of the formula's variables. A dict's values are
        crossed, as are those of each dict in a list; a data frame or a ParameterGrid has a row
        for each candidate.
    tune_length : int, optional
        How many of the usual values to try (3): k = 5, 7, 9... or df = 3, 5, 7...
    metric : str or callable, optional
        What chooses: "RMSE" (the default), "Rsquared", "MAE" or "MSE" for numbers; "Accuracy"
        (the default), "Kappa", "Error" or "logLoss" for classes, and for two of them "ROC",
        "Sens", "Spec", "F1" or "Balanced_Accuracy"; a name of `cv_glm`'s, such as "auc"; a name
        from `summary_function`; or ``metric(observed, predicted)``, which gets predicted classes
        and not their probabilities.
    maximize : bool, optional
        Whether a larger `metric` is better. Your own metric needs it.
    pre_process : list of str, optional
        "center", "scale", "range", "pca", "zv" or "nzv", learned from each training set.
    family, link : optional
        For "glm", as for `glm`. By default binomial for classes, and gaussian for numbers.
    weights : str or array, optional
        For "lm", "glm" and estimators that take them. They weight the fits, not the metrics.
    strata, groups : str or array, optional
        Spread these evenly over the splits in place of the response, and keep each group on
        one side of every split.
    rng : int or numpy.random.Generator, optional
        Draw from NumPy, even after `set_seed`.
    n_jobs : int, optional
        The number of threads (by default, all cores), or of processes for an estimator.
    progress : bool, optional
        Show or hide the progress bar. By default it appears for long, interactive work.

    Returns
    -------
    Training

    Examples
    --------
    >>> from pyboot import train_control
    >>> from pyboot.datasets import load
    >>> fit = train("mpg ~ poly(horsepower, d)", load("Auto"), method="lm",
    ...             tune_grid={"d": [1, 2, 3]}, tr_control=train_control("LOOCV"))
    >>> fit.results[["d", "RMSE", "RMSETrain"]].round(3)
       d   RMSE  RMSETrain
    0  1  4.923      4.893
    1  2  4.387      4.357
    2  3  4.397      4.353
    >>> fit.best_tune
    {'d': 2}
    """
    learner, control = learner_of(method, family, link), as_control(tr_control)
    steps, engine = steps_of(pre_process), Engine(n_jobs, progress)
    is_raw = learner.traits.raw_x and not steps
    needs_terms = learner.traits.needs_terms and "pca" not in steps
    inputs = Inputs.of(*_pair(formula, data, x, y), weights, is_raw, needs_terms)
    grid = full_grid(learner, inputs, tune_grid, tune_length, control.method == "none")
    with one_blas_thread():
        variants = variants_of(learner, inputs, grid)
        design, examples = variants[0].design, variants[0].examples
        _check_accepted(learner, examples, steps)
        outcome = examples.outcome
        metrics = metrics_of(metric, maximize, control.summary_function, outcome, learner.name)
        rows = Observations.of(inputs.table, design.positions, outcome.value, strata, groups)

        with resolve(rng).reserved() as source:
            randomness, splits = source.label, draw_splits(control, rows, source)
            _check_scoring(learner, metrics, control, splits)
            estimate, seed = estimate_of(control.method, splits), source.seed
            check_room(estimate, len(grid), metrics, control)
            seeds = _draw_seeds(source, control, estimate.predicted, examples, len(grid))
            final_rows = _final_rows(source, control, outcome)

        trials = _trials(learner, variants, steps, rows, estimate.predicted, seeds, engine)
        if control.sampling:
            trials = [t for each in trials for t in each.balancing(control.sampling, final_rows)]
        _check_candidates(trials)
        tuning = tune(trials, estimate, grid, metrics, control)
        final = FinalFit.of(trials, tuning.best_row, inputs.layout)

    hint = _two_values_note(outcome) if learner.traits.classes and family is None else ()
    notes = (*design.notes, *hint, *splits.notes, *tuning.notes, *final.notes)
    warn(notes)
    return Training(control, seed, notes, grid, metrics, trials, tuning, final, randomness)


def _pair(formula: Any, data: Any, x: Any, y: Any) -> tuple[Any, Any]:
    first, second = ([v for v in pair if v is not None] for pair in ((formula, x), (data, y)))
    if len(first) != 1 or len(second) != 1:
        raise TypeError("train takes either a formula and data, or x and y.")
    return first[0], second[0]


def _check_accepted(learner: Learner, examples: Examples, steps: tuple[str, ...]) -> None:
    """Refuse what the learner's traits do not allow."""
    outcome, traits, start = examples.outcome, learner.traits, f"The method {learner.name}"
    if not (traits.classes if outcome.levels else traits.numbers):
        has, needs = ("classes", "numbers") if outcome.levels else ("numbers", "classes")
        raise ValueError(f"{start} predicts {needs}, but the response {outcome.name} has {has}.")
    if examples.weights is not None and not traits.weights:
        raise ValueError(f"{start} takes no weights.")
    if examples.offset is not None and not traits.offset:
        raise ValueError(f"{start} takes no offset.")
    if not examples.width and (steps or not traits.no_predictors):
        raise ValueError(f"{'pre_process' if steps else start} needs at least one predictor.")
    if steps and traits.refuses_pre_process:
        raise ValueError(f"{start} does not depend on the scale of x, so it takes no pre_process.")


def _check_candidates(trials: list[Trial]) -> None:
    first = trials[0]
    sizes = first.splits.training_sizes
    fewest = int(sizes.min()) if len(sizes) else len(first.final_examples)
    for trial in trials:
        for settings in trial.candidates:
            trial.learner.check(trial.examples, settings, fewest)


def _check_scoring(
    learner: Learner, metrics: Metrics, control: TrainControl, splits: Splits
) -> None:
    if control.class_probs or metrics.scorer.needs_probabilities:
        if not metrics.outcome.levels:
            raise ValueError("class_probs=True needs a response of classes, not numbers.")
        if not learner.traits.probabilities:
            raise ValueError(f"{learner.name} gives no probabilities, which this call needs.")
    has_error = metrics.has_pooled_error if splits.is_pooled else len(splits) > 1
    if control.selection_function == "oneSE" and not has_error:
        raise ValueError(
            f"selection_function='oneSE' needs a standard error, which {metrics.chosen} "
            f"does not have under {control!r}."
        )


def _draw_seeds(
    source: Source, control: TrainControl, splits: Splits, examples: Examples, candidates: int
) -> Seeds:
    if control.method == "none":
        classes = len(examples.outcome.levels)
        columns = classes * control.class_probs + (examples.weights is not None)
        skip_carets_trial_run(source, splits.n, classes > 0, columns)
    return Seeds.draw(source, splits, candidates)


def _final_rows(source: Source, control: TrainControl, outcome: Outcome) -> Array:
    if control.sampling is None:
        return np.arange(len(outcome.y))
    if not outcome.levels:
        raise ValueError(
            f"sampling={control.sampling!r} evens out classes, but {outcome.name} is numbers. "
            f"To classify, write factor({outcome.name})."
        )
    return draw_balanced(source, outcome.y, control.sampling)


def _trials(
    learner: Learner,
    variants: list[Variant],
    steps: tuple[str, ...],
    rows: Observations,
    splits: Splits,
    seeds: Seeds,
    engine: Engine,
) -> list[Trial]:
    groups = None if rows.groups is None else rows.groups.codes
    return [
        Trial(
            learner=learner,
            rows=variant.rows,
            candidates=variant.settings,
            design=variant.design,
            examples=replace(variant.examples, groups=groups),
            steps=steps,
            splits=splits,
            seeds=seeds.of(variant.rows),
            engine=engine,
        )
        for variant in variants
    ]


def _two_values_note(outcome: Outcome) -> tuple[str, ...]:
    """For a method that could classify, a response of two numbers was perhaps meant as classes."""
    if outcome.levels or len(np.unique(outcome.y)) != 2:
        return ()
    return (
        f"{outcome.name} has two values but is taken as numbers. To classify, make it a "
        f"categorical or write factor({outcome.name}).",
    )
