"""`cv_glm` and its result."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array, fraction, plural, show, warn, whole
from pyboot.crossval.compare import SplitScores
from pyboot.crossval.control import TrainControl, as_control, splits_of
from pyboot.crossval.given import given_splits, is_splitter, needs_seed
from pyboot.crossval.losses import Loss, cost_of, title_of
from pyboot.crossval.nested import ErrorLimits, NestedFolds
from pyboot.crossval.own_cost import OwnCost
from pyboot.crossval.partitions import cv_glm_splits
from pyboot.crossval.refits import GlmPredictor
from pyboot.crossval.runner import HeldOut, run_folds
from pyboot.crossval.scores import score_cost
from pyboot.crossval.splits import Observations, Splits
from pyboot.crossval.statsmodels_refits import StatsmodelsScoring
from pyboot.data import Factor, Logical, Table
from pyboot.display import Part, Reported, facts, plot_fold_costs
from pyboot.engine import Engine, one_blas_thread
from pyboot.formula import Relearning
from pyboot.models import (
    Model,
    Status,
    model_on,
    needs_statsmodels,
    on_weighted_rows,
    statsmodels_model,
)
from pyboot.random import Source, resolve
from pyboot.spelling import python_spelling


@python_spelling
def cv_glm(
    data: Any,
    formula: Any,
    K: int | None = None,
    *,
    family: Any = None,
    cost: Any = None,
    folds: Any = None,
    strata: Any = None,
    groups: Any = None,
    repeats: int = 1,
    fit_options: Mapping[str, Any] | None = None,
    rng: Any = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> "CrossValidation":
    """Estimate the prediction error of a linear or generalized linear model.

    Parameters
    ----------
    data : data frame
        Rows with a missing value in the model's variables, or a weight of 0, are dropped and
        counted.
    formula : str or fitted model
        A fit, pyboot's or a statsmodels formula fit, lends its formula, family, weights and
        offset. Whatever a term learns from data, it learns from each training set.
    K : int, optional
        The number of folds. By default each row, or each of the `groups`, is left out in turn.
    family : str or statsmodels family, optional
        As for `glm`; gaussian by default.
    cost : str or callable, optional
        ``cost(y, predicted_mean)``, or "mse" (the default), "rmse", "mae", "deviance",
        "brier", "log_loss", "auc", "misclassification", "accuracy", "balanced_accuracy",
        "kappa", "f1", "sensitivity" or "specificity", whose event is a success.
        See `misclassification` for thresholds and unequal costs.
        If a fold has only one row, a function gets all the held-out predictions together.
    folds : optional
        Your own: a label for each row or a column's name, a list of held-out positions or of
        (training, held-out) pairs, a scikit-learn splitter, or a `train_control`.
    strata, groups : str or array, optional
        Spread each stratum evenly over the folds, and keep each group within one fold.
    repeats : int
        How many times to draw the folds.
    fit_options : dict, optional
        For a statsmodels fit, the arguments of its fit method that the result does not record.
    rng : int or numpy.random.Generator, optional
        Draw from NumPy, even after `set_seed`.
    n_jobs : int, optional
        The number of threads (by default, all cores), or of processes for your own `cost`.
    progress : bool, optional
        Show or hide the progress bar. By default it appears for long, interactive work.

    Returns
    -------
    CrossValidation

    Examples
    --------
    >>> from pyboot.datasets import load
    >>> cv_glm(load("Auto"), "mpg ~ poly(horsepower, 2)").delta.round(5)
    array([19.24821, 19.24787])
    """
    table, engine = Table.of_frame(data), Engine(n_jobs, progress)
    if callable(K):
        raise TypeError("The third argument is K. Pass the cost function as cost=.")
    with one_blas_thread():
        grouped = groups is not None or folds is not None
        scoring: _GlmScoring | StatsmodelsScoring
        if needs_statsmodels(formula, fit_options):
            theirs = statsmodels_model(formula, table, fit_options, family, grouped)
            scoring = StatsmodelsScoring(theirs, cost)
        else:
            scoring = _GlmScoring(model_on(table, formula, family, grouped), cost, progress)
        rows = Observations.of(table, scoring.positions, scoring.response, strata, groups)
        with resolve(rng).reserved() as source:
            randomness = source.label
            splits = _splits(rows, K, whole("repeats", repeats), folds, source)
        held = run_folds(scoring.predictor(splits), engine)
        result = _result(scoring, splits, held, rows, source.seed, randomness, progress)
    warn(result.notes)
    return result


@dataclass(frozen=True, repr=False, eq=False)
class CrossValidation(Reported):
    """The cross-validated error of one model.

    Attributes
    ----------
    delta : numpy.ndarray
        The estimate of prediction error, raw and adjusted for the smaller training sets.
        The adjusted one is NaN unless the folds are known to be exchangeable.
    se : float
        The standard deviation of the fold costs over √K, averaged over repeats.
    K, repeats : int
    fold_costs : numpy.ndarray
        The cost of each fold that is not empty. Of a pooled cost, its pseudo-value.
    folds, predictions : pandas.Series
        Each row's fold (from 0) and its held-out predicted mean; with repeats, a data frame
        with a column for each. A row that is not held out has -1 and NaN.
    seed : int or None
        Passed as `rng`, it repeats folds that NumPy drew.
    dropped, failed : int
        Rows with a missing value or a weight of 0, and training fits that were separated or
        unconverged.
    notes : tuple of str
    """

    delta: Array
    se: float
    K: int
    fold_costs: Array
    formula: str
    cost: str
    method: str
    seed: int | None
    dropped: int
    failed: int
    notes: tuple[str, ...]
    _splits: Splits
    _is_pooled: bool
    _predictions: Array
    _observed: Array
    _scoring: "_GlmScoring | StatsmodelsScoring | None"
    _groups: Factor | None
    _index: pd.Index
    _description: str
    _randomness: str

    @property
    def repeats(self) -> int:
        return self._splits.repeats

    @property
    def folds(self) -> pd.Series | pd.DataFrame:
        return self._by_row(np.repeat(self._splits.fold, self._splits.sizes), -1, "fold")

    @property
    def predictions(self) -> pd.Series | pd.DataFrame:
        return self._by_row(self._predictions, np.nan, "prediction")

    def _by_row(self, values: Array, fill: float, name: str) -> pd.Series | pd.DataFrame:
        splits = self._splits
        table = np.full((splits.n, splits.repeats), fill)
        table[splits.test, np.repeat(splits.repeat, splits.sizes)] = values
        if splits.repeats == 1:
            return pd.Series(table[:, 0], self._index, name=name)
        return pd.DataFrame(table, self._index).rename_axis(columns="repeat")

    def to_frame(self) -> pd.DataFrame:
        """One row, with the columns `formula, cost, K, repeats, delta, adjusted, se`."""
        row = {"formula": self.formula, "cost": self.cost, "K": self.K, "repeats": self.repeats}
        return pd.DataFrame(
            [row | {"delta": self.delta[0], "adjusted": self.delta[1], "se": self.se}]
        )

    @python_spelling
    def confint(
        self,
        level: float = 0.95,
        *,
        repeats: int = 200,
        rng: Any = None,
        n_jobs: int | None = None,
        progress: bool | None = None,
    ) -> ErrorLimits:
        """Limits for the error that the fit to all rows makes on new ones.

        They come from nested cross-validation (Bates, Hastie and Tibshirani 2024), on 10 folds
        of its own. It takes the rows, or any `groups`, to be independent.

        Parameters
        ----------
        level : float
        repeats : int
            How many times to draw the folds. Each takes 55 refits.
        rng : int or numpy.random.Generator, optional
            By default a result always gives the same limits, and R's stream does not move.
        n_jobs, progress : optional
            As for `cv_glm`.

        Returns
        -------
        named tuple of `lower` and `upper`

        Examples
        --------
        >>> from pyboot.datasets import load
        >>> lower, upper = cv_glm(load("Auto"), "mpg ~ horsepower").confint(0.9)
        >>> round(lower), round(upper)
        (21, 27)
        """
        level, repeats, scoring = fraction("level", level), whole("repeats", repeats), self._scoring
        if scoring is None:
            raise ValueError(
                f"confint needs a named cost that is a mean over the rows, not {self.cost}. Use "
                "'mse', 'rmse', 'mae', 'deviance', 'log_loss' or misclassification(...)."
            )
        if not self._splits.are_exchangeable:
            raise ValueError("confint shuffles the rows, but these folds may not be exchangeable.")
        if self._groups is None and not (self._splits.is_shuffled or self._splits.leaves_one_out):
            warn(["confint draws its own folds. If yours keep related rows together, use groups=."])
        units = np.arange(self._splits.n) if self._groups is None else self._groups.codes
        nested = NestedFolds(partial(scoring.predictor, is_nested=True), scoring.loss, units)
        source = resolve((self.seed or 0) if rng is None else rng).substream(1)
        with one_blas_thread():
            return nested.limits(level, repeats, source, Engine(n_jobs, progress))

    def plot(self, ax: Any = None) -> Any:
        """Draw the cost of each fold, around the estimate and its standard error.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional

        Returns
        -------
        matplotlib.axes.Axes
        """
        splits = self._splits
        folds = np.arange(len(splits)) if splits.are_independent else splits.fold
        labels = f"fold ({splits.label})", self.cost + ", as pseudo-values" * self._is_pooled
        return plot_fold_costs(folds, self.fold_costs, self.delta[0], self.se, labels, ax)

    def _split_scores(self, metric: str | None) -> SplitScores:
        if metric is not None and not self.cost.startswith(title_of(metric)):
            raise ValueError(f"metric={metric!r} is not this cv_glm result's cost, {self.cost}.")
        return SplitScores(
            self.cost, self.delta[0], "by size", self.fold_costs, self._splits, self._observed
        )

    def _report(self) -> list[Part]:
        splits = self._splits
        unadjusted = "no, as the folds may not be exchangeable"
        about = {
            "Folds": splits.description,
            "Seed": self._randomness,
            "Cost": self.cost + (", pooled over the folds" if self._is_pooled else ""),
            "Adjusted": "" if splits.are_exchangeable else unadjusted,
            "Computed": self.method,
        }
        table = pd.DataFrame([[*self.delta, self.se]], [""], ["delta", "adjusted", "std. error"])
        return ["CROSS-VALIDATION", f"{self._description}\n{facts(about)}", table]


class _GlmScoring:
    """A model for the batched solver, and its loss. `StatsmodelsScoring` offers the same."""

    def __init__(self, model: Model, cost: Any, progress: bool | None) -> None:
        self.model = model = on_weighted_rows(model)
        self.loss, design = cost_of(cost, model.family, model.problem.y), model.design
        is_labelled = isinstance(design.response, Factor | Logical)
        self.response = design.response if is_labelled else model.problem.y
        self.positions, self.index, self.dropped = design.positions, design.index, design.dropped
        self.formula, self.progress = design.formula.terms.text, progress
        self.relearning = Relearning(design)

    def apparent_error(self) -> float:
        """Of the fit to all rows, with terms that have learned from no dropped row."""
        model = self.model
        if model.design.dropped and self.relearning.is_needed:
            model = replace(model, design=self.relearning.on(np.arange(len(model))))
        return self.loss(model.problem.y, model.mu)

    def method(self, splits: Splits) -> str:
        if self.relearning.is_needed:
            return "by refits, with terms learned from each training set"
        if splits.leaves_one_out and self.model.family.is_linear:
            return "from one fit, through its leverages"
        return "by refits"

    def predictor(self, splits: Splits, is_nested: bool = False) -> GlmPredictor:
        if is_nested:
            return GlmPredictor(self.model, splits)
        adjusting = self.loss if splits.are_exchangeable else None
        return GlmPredictor(self.model, splits, adjusting, strict=True, progress=self.progress)


def _splits(rows: Observations, K: Any, repeats: int, folds: Any, source: Source) -> Splits:
    if folds is None:
        return cv_glm_splits(rows, None if K is None else whole("K", K, minimum=2), repeats, source)
    _refuse_unused(rows, K, repeats, folds)
    if not isinstance(folds, TrainControl) and not needs_seed(folds):
        return given_splits(folds, rows)
    control = as_control(folds)
    if control.method == "none":
        raise ValueError("folds=train_control('none') has no splits.")
    return splits_of(control, rows, source)


def _refuse_unused(rows: Observations, K: Any, repeats: int, folds: Any) -> None:
    unused = {"K": K, "repeats": None if repeats == 1 else repeats}
    if not is_splitter(folds) and not isinstance(folds, TrainControl):
        unused |= {"strata": rows.strata and "...", "groups": rows.given_groups and "..."}
    for name, value in unused.items():
        if value is not None:
            raise ValueError(
                f"{name}={show(value)} cannot go with folds=, which settles the splits."
            )


def _result(
    scoring: _GlmScoring | StatsmodelsScoring,
    splits: Splits,
    held: HeldOut,
    rows: Observations,
    seed: int | None,
    randomness: str,
    progress: bool | None,
) -> CrossValidation:
    model, cost = scoring.model, scoring.loss
    score = score_cost(cost, np.asarray(held.observed), held.predictions, splits, progress)
    delta = score.mean[0] + np.array([0, _adjustment(scoring, splits, held)])
    failures = (GlmPredictor.troubles[s] for s in (Status.SEPARATED, Status.UNCONVERGED))
    return CrossValidation(
        delta=delta,
        se=float(score.se[0]),
        K=splits.K,
        fold_costs=np.asarray(score.by_split)[0],
        formula=scoring.formula,
        cost=cost.title,
        method=scoring.method(splits) + _how_it_ran(cost),
        seed=seed if splits.is_seeded else None,
        dropped=scoring.dropped,
        failed=sum(held.notes[note] for note in failures),
        notes=(*model.notes, *splits.notes, *_notes(held, splits, delta, cost)),
        _splits=splits,
        _is_pooled=score.is_pooled,
        _predictions=held.predictions.ravel(),
        _observed=np.asarray(held.observed),
        # Only `confint` needs it, and a function as cost might not pickle.
        _scoring=None if cost.form == "whole" else scoring,
        _groups=rows.groups,
        _index=scoring.index,
        _description=model.description,
        _randomness=randomness if splits.is_seeded else "",
    )


def _adjustment(scoring: _GlmScoring | StatsmodelsScoring, splits: Splits, held: HeldOut) -> float:
    """Burman (1989): the full fit's apparent error, less that of the fits to fewer rows."""
    if held.overall is None:
        return np.nan
    return scoring.apparent_error() - float(np.average(held.overall[0], weights=splits.sizes))


def _notes(held: HeldOut, splits: Splits, delta: Array, cost: Loss) -> list[str]:
    fits, troubles = plural(len(splits), "training fit"), GlmPredictor.troubles.values()
    notes = [f"{held.notes[note]:,} of {fits} {note}." for note in troubles if held.notes[note]]
    if not np.isfinite(delta[1] if splits.are_exchangeable else delta[0]):
        notes.append("The cost is not finite for some predictions.")
        if cost.form == "whole" and cost.response != "numbers":
            notes.append("It needs both classes in every fold: use fewer folds, or strata=.")
    return notes


def _how_it_ran(cost: Loss) -> str:
    how = cost.measure.how if isinstance(cost.measure, OwnCost) else ""
    return f"; the cost {how}" if how else ""
