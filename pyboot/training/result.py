"""The result of `train`: its tables, predictions, scores on a test set, plot and printout."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array, must_fit, one_of, plural, show, warn
from pyboot.crossval import METRICS, Splits, SplitScores, TrainControl, known_mean, score_cost
from pyboot.data import Table, Value, is_missing, read, take
from pyboot.display import Curves, Part, Reported, facts, plot_tuning
from pyboot.engine import reduced
from pyboot.formula import Design
from pyboot.language import Evaluator
from pyboot.spelling import python_spelling
from pyboot.training.final_model import FinalFit
from pyboot.training.grid import Grid, spelled
from pyboot.training.inputs import Layout, joined
from pyboot.training.learners import Trial
from pyboot.training.metrics import Metrics, carets_name, offered_for
from pyboot.training.tuning import Tuning, describe_rule


@dataclass(frozen=True, repr=False, eq=False)
class Training(Reported):
    """Candidates with their resampled scores, and the chosen one fitted to all rows.

    Attributes
    ----------
    results : pandas.DataFrame
        A row for each candidate. Beside a metric such as `RMSE` are `RMSESD`, its standard
        deviation over the splits; `RMSESE`, its standard error, which repeats do not shrink;
        and `RMSETrain`, its value on the rows that were fitted. `Failed` counts splits.
        "boot632" and "optimism_boot" add `RMSEApparent`, and the latter `RMSEOptimism`.
    best_tune : dict
    best_index : int
        The chosen candidate's row of `results`.
    final_model
        A `Fit` for "lm" and "glm", and for an estimator its fitted copy. For other methods, and
        after `pre_process`, it has the fit's attributes and a `predict` that takes raw rows.
        If the final fit failed, this and `predict` raise an error with the reason.
    resample : pandas.DataFrame or None
        The chosen candidate's metrics on each split. Pooled metrics have none.
    pred : pandas.DataFrame or None
        The held-out predictions that `save_predictions` kept; `rowIndex` is a position.
    best_pred : pandas.DataFrame
        The chosen candidate's part of `pred`.
    index, index_out : list of numpy.ndarray
        Each split's training and held-out positions in the data.
    metric : str
    maximize : bool
    levels : list
        The classes, if any.
    control : TrainControl
    seed : int or None
        Passed as `rng`, it repeats a result that NumPy drew.
    dropped, failed : int
        Rows with a missing value or a weight of 0, and fits that failed.
    notes : tuple of str
    """

    control: TrainControl
    seed: int | None
    notes: tuple[str, ...]
    _grid: Grid
    _metrics: Metrics
    _trials: list[Trial]
    _tuning: Tuning
    _final: FinalFit
    _randomness: str

    def __reduce__(self) -> tuple[Any, ...]:
        # A metric, a pipeline or a value in the grid may be a lambda.
        return reduced(self)

    @property
    def results(self) -> pd.DataFrame:
        return self._tuning.results

    @property
    def best_index(self) -> int:
        return self._tuning.best_index

    @property
    def _splits(self) -> Splits:
        return self._tuning.estimate.splits

    @property
    def best_tune(self) -> dict[str, Any]:
        return dict(self._grid.rows[self._tuning.best_row])

    @property
    def final_model(self) -> Any:
        return self._final.final_model()

    @property
    def metric(self) -> str:
        return self._metrics.chosen

    @property
    def maximize(self) -> bool:
        return self._metrics.maximize

    @property
    def levels(self) -> list[Any]:
        return list(self._metrics.outcome.levels)

    @property
    def dropped(self) -> int:
        return self._final.trial.design.dropped

    @property
    def failed(self) -> int:
        return int(np.sum(self.results.get("Failed", 0)))

    @property
    def index(self) -> list[Array]:
        splits, positions = self._splits, self._final.trial.design.positions
        advice = "index_out has the rows that each split holds out."
        must_fit("index", 8 * splits.training_sizes.sum(), advice)
        return [positions[splits.train_rows(split)] for split in range(len(splits))]

    @property
    def index_out(self) -> list[Array]:
        splits, positions = self._splits, self._final.trial.design.positions
        return [positions[splits.test_rows(split)] for split in range(len(splits))]

    @property
    def resample(self) -> pd.DataFrame | None:
        row, scores = self._tuning.best_row, self._tuning.scores.items()
        columns = {name: s.by_split[row] for name, s in scores if s.by_split is not None}
        return pd.DataFrame(columns | {"Resample": self._splits.names}) if columns else None

    @property
    def pred(self) -> pd.DataFrame | None:
        if not self._keeps_predictions:
            return None
        return pd.concat(map(self._held_out, self._tuning.saved), ignore_index=True)

    @property
    def _keeps_predictions(self) -> bool:
        """The chosen candidate's are saved even if not, since `compare` reads them."""
        return bool(self._tuning.saved) and self.control.save_predictions != "none"

    def _held_out(self, row: int) -> pd.DataFrame:
        splits, outcome = self._splits, self._metrics.outcome
        frame = outcome.frame(outcome.y[splits.test], self._tuning.saved[row])
        frame["rowIndex"] = self._final.trial.design.positions[splits.test]
        for name, value in self._grid.rows[row].items():
            frame[name] = value if np.isscalar(value) else [value] * len(frame)
        return frame.assign(Resample=np.repeat(self._splits.names, splits.sizes))

    @property
    def best_pred(self) -> pd.DataFrame:
        if not self._keeps_predictions:
            raise ValueError(f"{self.control!r} keeps no held-out predictions.")
        return self._held_out(self._tuning.best_row)

    @python_spelling
    def predict(self, newdata: Any = None, type: str = "raw") -> pd.Series | pd.DataFrame:
        """Predict with the final model, for new rows or for its own.

        Parameters
        ----------
        newdata : data frame or matrix, optional
        type : {"raw", "prob"}
            Numbers or classes; or a column of probabilities for each class.

        Returns
        -------
        pandas.Series or pandas.DataFrame
            On the index of `newdata`. A row with a missing value gets NaN.

        Examples
        --------
        >>> from pyboot import train
        >>> from pyboot.datasets import load
        >>> iris = load("iris")
        >>> train("Species ~ .", iris, method="lda").predict(iris[70:71], type="prob").round(3)
            setosa  versicolor  virginica
        70     0.0       0.253      0.747
        """
        return self._final.predict(newdata, type)

    def score(self, test: Any) -> pd.DataFrame:
        """Fit every candidate to all the training rows, and measure it on a test set.

        Parameters
        ----------
        test : data frame, or a pair of `x` and `y`

        Returns
        -------
        pandas.DataFrame
            The parameters and the metrics, in the rows of `results`.

        Examples
        --------
        >>> from pyboot import train
        >>> from pyboot.datasets import load
        >>> Auto = load("Auto")
        >>> fit = train("mpg ~ poly(weight, d)", Auto[::2], method="lm", tune_grid={"d": [1, 2]})
        >>> fit.score(Auto[1::2]).columns.tolist()
        ['d', 'RMSE', 'Rsquared', 'MAE']
        """
        scores = _score_on(test, self._trials, self._final.layout, self._metrics)
        table = pd.DataFrame(self._grid.columns() | scores)
        return table.iloc[self._tuning.order].reset_index(drop=True)

    @python_spelling
    def plot(
        self,
        ax: Any = None,
        *,
        metric: str | None = None,
        repeats: bool = False,
        training: bool = False,
        test: Any = None,
    ) -> Any:
        """Draw a metric against the tuning parameter, with standard errors and the choice.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
        metric : str, optional
            One of those in `results`; by default the one that chose.
        repeats, training : bool
            Add a curve for each repeat, and the curve of the training rows.
        test : data frame, or a pair of `x` and `y`, optional
            Add the curve of this test set.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> from pyboot import train
        >>> from pyboot.datasets import load
        >>> train("Species ~ .", load("iris"), method="knn").plot(training=True).get_xlabel()
        'k'
        """
        if not self._tuning.scores:
            raise ValueError("method='none' does not resample, so there is no curve to plot.")
        name = self._measured(metric or self.metric)
        others = {"training": self.results[f"{name}Train"].to_numpy()} if training else {}
        if test is not None:
            others["test"] = self.score(test)[name].to_numpy()
        curves = Curves(
            name,
            self._splits.label,
            self.results[name].to_numpy(),
            self.results[f"{name}SE"].to_numpy(),
            self._by_repeat(name) if repeats else [],
            others,
        )
        return plot_tuning(self.results[self._grid.names], curves, self.best_index, ax)

    def _measured(self, metric: str) -> str:
        metric = metric if metric in self._tuning.scores else carets_name(metric)
        if metric not in self._tuning.scores and metric in offered_for(self._metrics.outcome):
            raise ValueError(
                f"{metric} is measured only on request. Pass metric={metric!r} to train, or plot "
                f"one of {', '.join(self._tuning.scores)}."
            )
        return one_of("metric", metric, self._tuning.scores)

    def _by_repeat(self, name: str) -> list[Array]:
        splits = self._splits
        if splits.repeats < 2:
            raise ValueError(f"repeats=True needs repeats, and {self.control!r} has none.")
        if (by_split := self._tuning.scores[name].by_split) is None:
            raise ValueError("repeats=True needs each split's scores, but these were pooled.")
        table = by_split[self._tuning.order]
        return [known_mean(table[:, splits.repeat == repeat]) for repeat in range(splits.repeats)]

    def _split_scores(self, metric: str | None) -> SplitScores:
        """The chosen candidate's scores, for `compare`."""
        if not self._tuning.scores:
            raise ValueError("method='none' does not resample, so there is nothing to compare.")
        name = self._measured(metric or self.metric)
        row, splits = self._tuning.best_row, self._splits
        score, y = self._tuning.scores[name], self._metrics.outcome.y[splits.test]
        loss, by_split = METRICS[name] if name in self._metrics.named else None, score.by_split
        if by_split is not None:
            by_split = by_split[row]
        elif loss and (loss.form == "mean" or loss.response == "numbers"):
            cost = score_cost(loss, y, self._tuning.saved[row][None], splits)
            by_split = np.asarray(cost.by_split)[0]
        else:
            raise ValueError(f"{name} was pooled, so it has no score by split. Use larger folds.")
        # A corrected estimate has no value by split, so the out-of-bag scores stand for it.
        estimate = known_mean(by_split[None])[0] if self._tuning.estimate.title else score.mean[row]
        return SplitScores(loss.title if loss else name, estimate, "equally", by_split, splits, y)

    def to_frame(self) -> pd.DataFrame:
        """A copy of `results`."""
        return self.results.copy()

    def _report(self) -> list[Part]:
        title, choice = self._final.trial.learner.title, spelled(self.best_tune)
        parts: list[Part] = [title[0].upper() + title[1:], self._description()]
        if self._tuning.scores:
            shown = [*self._grid.names, *self._tuning.shown, f"{self.metric}SE"]
            shown += [f"{self.metric}Train", *(["Failed"] if self.failed else [])]
            parts.append(self.results[shown].set_axis([""] * len(self.results)))
        if len(self._grid) > 1:
            choice += f", {describe_rule(self.control.selection_function, self._metrics)}"
        return [*parts, facts({"Chosen" if self._final.has_failed else "Final model": choice})]

    def _description(self) -> str:
        trial, splits = self._final.trial, self._splits
        predictors = plural(trial.examples.width, "predictor column")
        noun = "slices" if self.control.horizon else "repeats"
        repeated = f", {splits.repeats} {noun}" if len(splits) and splits.repeats > 1 else ""
        pooled = ", scored pooled" if self._splits.is_pooled and not splits.leaves_one_out else ""
        sampling, traits = self.control.sampling, trial.learner.traits
        is_drawn = splits.is_seeded or sampling or not traits.is_deterministic
        return facts(
            {
                "Formula": "" if self._final.layout.columns else trial.design.formula.terms.text,
                "Family": self._final.family,
                "Data": f"{plural(splits.n, 'row')}, {predictors}",
                "Classes": self.levels and show(self.levels)[1:-1],
                "Pre-processing": ", ".join(trial.steps),
                "Resampling": splits.label + repeated + pooled,
                "Scores": self._tuning.estimate.title,
                "Training rows": _span(splits.training_sizes),
                "Sampling": sampling and f"{sampling}, within each training set",
                "Seed": self._randomness if is_drawn else "",
            }
        )


def _span(sizes: Array) -> str:
    ends = dict.fromkeys([sizes.min(), sizes.max()] if len(sizes) else [])
    return " to ".join(f"{size:,}" for size in ends)


def _score_on(test: Any, trials: list[Trial], layout: Layout, metrics: Metrics) -> dict[str, Array]:
    """Every candidate's metrics on a test set, in the order of the grid."""
    frame, response = _with_response(test, trials[0].design, layout)
    count, labelled = sum(len(each.rows) for each in trials), np.flatnonzero(~is_missing(response))
    predictions = np.full((count, len(labelled), metrics.outcome.width), np.nan)
    used = np.zeros(len(labelled), dtype=bool)
    for trial in trials:
        examples, rows = layout.new_rows(trial.design, trial.examples, frame.iloc[labelled])
        if not len(rows):
            raise ValueError("test has no complete row.")
        predictions[np.ix_(trial.rows, rows)] = trial.with_ties_broken(trial.predict(examples))
        used[rows] = True
    y, predictions = metrics.outcome.coded(take(response, labelled[used])), predictions[:, used]
    failed = int(np.isnan(predictions[..., 0]).any(axis=1).sum())
    if failed == count:
        raise ValueError("No candidate can predict every row of test.")
    warn(_test_notes(len(frame) - len(y), failed))
    return metrics.scorer(y, predictions)


def _with_response(test: Any, design: Design, layout: Layout) -> tuple[pd.DataFrame, Value]:
    if isinstance(test, tuple) and len(test) == 2:
        x = layout.frame(test[0], "test")
        return x, read(joined(x[[]], test[1])[0].iloc[:, 0])
    frame, formula = layout.frame(test, "test"), design.formula
    node = formula.terms.response
    scope = formula.scope.rebind(Table(frame), formula.scope.used_by([node]))
    return frame, Evaluator(scope, dict(design.memory)).variable(node)


def _test_notes(dropped: int, failed: int) -> list[str]:
    notes = []
    if dropped:
        notes.append(f"Dropped {plural(dropped, 'test row')} with a missing value.")
    if failed:
        notes.append(f"{plural(failed, 'candidate')} could not predict the test set.")
    return notes
