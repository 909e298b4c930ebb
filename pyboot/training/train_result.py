"""The result of `train`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pyboot.checks import Array, one_of, plural, show
from pyboot.crossval import Metrics, Resamples, TrainControl, describe, offered_for
from pyboot.display import Curves, Part, Reported, facts, plot_tuning
from pyboot.engine import reduced
from pyboot.spelling import no_attribute, python_spelling
from pyboot.training.final import Final
from pyboot.training.grid import Grid, spelled
from pyboot.training.learners.base import Job
from pyboot.training.new_scores import score_on
from pyboot.training.scores import Scores, known_mean


@dataclass(frozen=True, repr=False, eq=False)
class Training(Reported):
    """Candidates with their resampled scores, and the chosen one fitted to all rows.

    Attributes
    ----------
    results : pandas.DataFrame
        A row for each candidate. Beside a metric such as `RMSE` are `RMSESD`, its standard
        deviation over the splits; `RMSESE`, its standard error, which repeats do not shrink;
        and `RMSETrain`, its value on the rows that were fitted. `Failed` counts splits.
    best_tune : dict
    best_index : int
        The chosen candidate's row of `results`.
    final_model
        A `Fit` for "lm" and "glm", and for an estimator its fitted copy. For other methods, and
        after `pre_process`, it has the fit's attributes and a `predict` that takes raw rows.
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

    results: pd.DataFrame
    best_index: int
    control: TrainControl
    seed: int | None
    notes: tuple[str, ...]
    _grid: Grid
    _order: Array
    _metrics: Metrics
    _scores: Scores
    _resamples: Resamples
    _final: Final
    _jobs: list[tuple[Array, Job]]
    _saved: dict[int, Array]
    _randomness: str

    def __reduce__(self) -> tuple[Any, ...]:
        # A metric, a pipeline or a value in the grid may be a lambda.
        return reduced(self)

    # A type checker that saw this would accept any attribute.
    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            raise no_attribute(self, name)

    @property
    def best_tune(self) -> dict[str, Any]:
        return dict(self._grid.rows[self._order[self.best_index]])

    @property
    def final_model(self) -> Any:
        return self._final.job.learner.final_model(self._final, self._final.predictor)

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
        return self._final.job.design.dropped

    @property
    def failed(self) -> int:
        return int(np.sum(self._scores.columns.get("Failed", 0)))

    @property
    def index(self) -> list[Array]:
        plan, positions = self._resamples.plan, self._final.job.design.positions
        return [positions[plan.train_rows(split)] for split in range(len(plan))]

    @property
    def index_out(self) -> list[Array]:
        plan, positions = self._resamples.plan, self._final.job.design.positions
        return [positions[plan.test_rows(split)] for split in range(len(plan))]

    @property
    def resample(self) -> pd.DataFrame | None:
        row, by_split = self._order[self.best_index], self._scores.by_split
        columns = {name: table[row] for name, table in by_split.items()}
        return pd.DataFrame(columns | {"Resample": self._resamples.names}) if columns else None

    @property
    def pred(self) -> pd.DataFrame | None:
        frames = [self._held_out(row) for row in self._saved]
        return pd.concat(frames, ignore_index=True) if frames else None

    def _held_out(self, row: int) -> pd.DataFrame:
        plan, outcome = self._resamples.plan, self._metrics.outcome
        frame = outcome.frame(outcome.y[plan.test], self._saved[row])
        frame["rowIndex"] = self._final.job.design.positions[plan.test]
        for name, value in self._grid.rows[row].items():
            frame[name] = value if np.isscalar(value) else [value] * len(frame)
        return frame.assign(Resample=np.repeat(self._resamples.names, plan.sizes))

    @property
    def best_pred(self) -> pd.DataFrame:
        if not self._saved:
            raise ValueError(f"{self.control!r} keeps no held-out predictions.")
        return self._held_out(int(self._order[self.best_index]))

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
        scores = score_on(test, self._jobs, self._final.layout, self._metrics)
        table = pd.DataFrame(self._grid.columns() | scores)
        return table.iloc[self._order].reset_index(drop=True)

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
        if not self._scores.names:
            raise ValueError("method='none' does not resample, so there is no curve to plot.")
        name = self._measured(metric or self.metric)
        others = {"training": self.results[f"{name}Train"].to_numpy()} if training else {}
        if test is not None:
            others["test"] = self.score(test)[name].to_numpy()
        curves = Curves(
            name,
            self._resamples.plan.label,
            self.results[name].to_numpy(),
            self.results[f"{name}SE"].to_numpy(),
            self._by_repeat(name) if repeats else [],
            others,
        )
        return plot_tuning(self.results[self._grid.names], curves, self.best_index, ax)

    def _measured(self, metric: str) -> str:
        if metric not in self._scores.names and metric in offered_for(self._metrics.outcome):
            raise ValueError(
                f"{metric} is measured only on request. Pass metric={metric!r} to train, or plot "
                f"one of {', '.join(self._scores.names)}."
            )
        return one_of("metric", metric, self._scores.names)

    def _by_repeat(self, name: str) -> list[Array]:
        plan = self._resamples.plan
        if plan.repeats < 2:
            raise ValueError(f"repeats=True needs repeats, and {self.control!r} has none.")
        if self._resamples.is_pooled:
            raise ValueError("repeats=True needs each split's scores, but these were pooled.")
        table = self._scores.by_split[name][self._order]
        return [known_mean(table[:, plan.repeat == repeat]) for repeat in range(plan.repeats)]

    def to_frame(self) -> pd.DataFrame:
        """A copy of `results`."""
        return self.results.copy()

    def _report(self) -> list[Part]:
        title, choice = self._final.job.learner.title, spelled(self.best_tune)
        parts: list[Part] = [title[0].upper() + title[1:], self._description()]
        if self._scores.names:
            shown = [*self._grid.names, *self._scores.names, f"{self.metric}SE"]
            shown += [f"{self.metric}Train", *(["Failed"] if self.failed else [])]
            parts.append(self.results[shown].set_axis([""] * len(self.results)))
        if len(self._grid) > 1:
            choice += f", {describe(self.control.selection_function, self.metric, self.maximize)}"
        return [*parts, facts({"Final model": choice})]

    def _description(self) -> str:
        job, plan = self._final.job, self._resamples.plan
        predictors = plural(job.sample.width, "predictor column")
        repeated = f", {plan.repeats} repeats" if len(plan) and plan.repeats > 1 else ""
        pooled = ", scored pooled" if self._resamples.is_pooled and not plan.leaves_one_out else ""
        is_drawn = self.control.is_random or job.learner.is_random
        return facts(
            {
                "Formula": "" if self._final.layout.columns else job.design.formula.terms.text,
                **job.learner.described(self._metrics.outcome),
                "Data": f"{plural(plan.n, 'row')}, {predictors}",
                "Classes": self.levels and show(self.levels)[1:-1],
                "Pre-processing": ", ".join(job.steps),
                "Resampling": plan.label + repeated + pooled,
                "Training rows": _span(plan.training_sizes),
                "Seed": self._randomness if is_drawn else "",
            }
        )


def _span(sizes: Array) -> str:
    ends = dict.fromkeys([sizes.min(), sizes.max()] if len(sizes) else [])
    return " to ".join(f"{size:,}" for size in ends)
