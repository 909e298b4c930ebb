"""`train`."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array, warn
from pyboot.crossval import (
    Metrics,
    Resamples,
    Rows,
    TrainControl,
    as_control,
    choose,
    draw_resamples,
    metrics_of,
)
from pyboot.engine import Engine, one_blas_thread
from pyboot.random import NumpySource, Source, resolve
from pyboot.spelling import python_spelling
from pyboot.training.candidates import Variant, full_grid, simplicity, variants_of
from pyboot.training.final import Final
from pyboot.training.grid import Grid
from pyboot.training.inputs import Inputs
from pyboot.training.learners.base import Job, Learner
from pyboot.training.learners.catalogue import check_suits, learner_of
from pyboot.training.pre_process import steps_of
from pyboot.training.scores import Scores, score
from pyboot.training.seeds import Seeds, advance_without_resamples
from pyboot.training.train_result import Training
from pyboot.training.trials import Trials, run_trials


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
        "Sens" or "Spec"; a name from `summary_function`; or ``metric(observed, predicted)``,
        which gets predicted classes and not their probabilities.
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
    untouched = learner.takes_raw_x and not steps
    inputs = Inputs.of(*_pair(formula, data, x, y), weights, untouched)
    grid = full_grid(learner, inputs, tune_grid, tune_length, control.method == "none")
    with one_blas_thread():
        variants = variants_of(learner, inputs, grid)
        check_suits(learner, variants[0].sample, steps)
        outcome = variants[0].sample.outcome
        metrics = metrics_of(metric, maximize, control.summary_function, outcome, learner.name)
        study = _Study(learner, control, steps, engine, inputs, grid, variants, metrics)
        result = study.run(study.rows(strata, groups), resolve(rng))
    warn(result.notes)
    return result


def _pair(formula: Any, data: Any, x: Any, y: Any) -> tuple[Any, Any]:
    first, second = ([v for v in pair if v is not None] for pair in ((formula, x), (data, y)))
    if len(first) != 1 or len(second) != 1:
        raise TypeError("train takes either a formula and data, or x and y.")
    return first[0], second[0]


@dataclass(frozen=True)
class _Study:
    learner: Learner
    control: TrainControl
    steps: tuple[str, ...]
    engine: Engine
    inputs: Inputs
    grid: Grid
    variants: list[Variant]
    metrics: Metrics

    def rows(self, strata: Any, groups: Any) -> Rows:
        frame, positions = self.inputs.frame, self.variants[0].design.positions
        return Rows.of(frame, positions, self.metrics.outcome.value, strata, groups)

    def run(self, rows: Rows, source: Source) -> Training:
        with source.reserved() as drawing:
            randomness, resamples = drawing.label, draw_resamples(self.control, rows, drawing)
            self.check(resamples)
            jobs = self.jobs(resamples, self.seeds(drawing, resamples), rows)
        trials, scores = self.trials(jobs, resamples)
        signs = simplicity(self.learner, self.grid)
        order = self.grid.order({name: abs(sign) for name, sign in signs.items()})
        columns = self.grid.columns() | scores.columns
        results = pd.DataFrame(columns, range(len(order))).iloc[order].reset_index(drop=True)
        simplest = np.argsort(order)[self.grid.order(signs)]
        best = self.choose(results, simplest, len(resamples.plan))
        final = Final.fit(jobs, order[best], self.inputs.layout)
        failures = trials.notes(self.grid, len(resamples.plan)) if trials else ()
        return Training(
            results=results,
            best_index=best,
            control=self.control,
            seed=source.seed if isinstance(source, NumpySource) else None,
            notes=(*self.notes(), *resamples.notes, *failures, *scores.notes, *final.notes),
            _grid=self.grid,
            _order=order,
            _metrics=self.metrics,
            _scores=scores,
            _resamples=resamples,
            _final=final,
            _jobs=jobs,
            _saved=self.saved(trials, order, best),
            _randomness=randomness,
        )

    def check(self, resamples: Resamples) -> None:
        plan = resamples.plan
        fewest = plan.training_sizes.min() if len(plan) else plan.n
        for variant in self.variants:
            for settings in variant.settings:
                self.learner.check(variant.sample, settings, int(fewest))
        if self.keeps_probabilities and not self.metrics.outcome.levels:
            raise ValueError("class_probs=True needs a response of classes, not numbers.")
        if self.keeps_probabilities and not self.learner.gives_probabilities:
            raise ValueError(f"{self.learner.name} gives no probabilities, which this call needs.")
        has_error = self.metrics.has_pooled_error() if resamples.is_pooled else len(plan) > 1
        if self.control.selection_function == "oneSE" and not has_error:
            raise ValueError(
                f"selection_function='oneSE' needs a standard error, which {self.metrics.chosen} "
                f"does not have under {self.control!r}."
            )

    @property
    def keeps_probabilities(self) -> bool:
        return self.control.class_probs or self.metrics.need_probabilities

    def seeds(self, source: Source, resamples: Resamples) -> Seeds:
        if self.control.method == "none":
            classes = len(self.metrics.outcome.levels)
            columns = classes if self.control.class_probs else 0
            if self.inputs.weights is not None:
                columns += 1
            advance_without_resamples(source, resamples.plan.n, classes > 0, columns)
        return Seeds.draw(source, resamples, len(self.grid))

    def jobs(self, resamples: Resamples, seeds: Seeds, rows: Rows) -> list[tuple[Array, Job]]:
        groups = None if rows.groups is None else rows.groups.codes

        def job(v: Variant) -> Job:
            shared = resamples.plan, seeds.of(v.rows), self.engine
            sample = replace(v.sample, groups=groups)
            return Job(self.learner, v.design, sample, self.steps, v.settings, *shared)

        return [(variant.rows, job(variant)) for variant in self.variants]

    def trials(
        self, jobs: list[tuple[Array, Job]], resamples: Resamples
    ) -> tuple[Trials | None, Scores]:
        if not len(resamples.plan):
            return None, Scores([], {}, {})
        trials = run_trials(jobs, len(self.grid), self.keeps_probabilities)
        if (trials.failed() == len(resamples.plan)).all():
            raise ValueError(f"Every fit failed. {trials.reasons(self.grid)}")
        scores = score(self.metrics, trials, resamples)
        if np.isnan(scores.columns[self.metrics.chosen]).all():
            raise ValueError(f"metric={self.metrics.chosen!r} is undefined on every split.")
        return trials, scores

    def choose(self, results: pd.DataFrame, simplest: Array, splits: int) -> int:
        if not splits:
            return 0
        rule, metrics = self.control.selection_function, self.metrics
        return choose(rule, results, metrics.chosen, metrics.maximize, simplest, splits)

    def saved(self, trials: Trials | None, order: Array, best: int) -> dict[int, Array]:
        kept = {"all": order, "final": order[[best]], "none": order[:0]}
        rows = kept[self.control.save_predictions]
        return {int(row): trials.held.predictions[row].copy() for row in rows} if trials else {}

    def notes(self) -> tuple[str, ...]:
        outcome, notes = self.metrics.outcome, self.variants[0].design.notes
        if self.learner.infers_task and not outcome.levels and len(np.unique(outcome.y)) == 2:
            notes += (
                f"{outcome.name} has two values but is taken as numbers. To classify, make it a "
                f"categorical or write factor({outcome.name}).",
            )
        return notes
