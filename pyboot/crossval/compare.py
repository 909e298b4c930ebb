"""`compare`: the paired differences between models that were resampled on the same splits."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array, fraction, plural, show, warn
from pyboot.crossval.splits import Splits
from pyboot.display import Part, Reported, facts, percent, plot_differences

_COLUMNS = ["first", "second", "difference", "se", "lower", "upper", "p_value"]
# Scores within this share of each other are the same to the accuracy of a refit.
_SAME_SCORE = 1e-8


@dataclass(frozen=True)
class SplitScores:
    """What `compare` needs of a result, which gives it by its method `_split_scores(metric)`.

    `observed` follows `splits.test`. `averaging` says how `estimate` came from the scores
    `by_split`. Estimates that came in different ways do not compare.
    """

    measure: str
    estimate: float
    averaging: str
    by_split: Array
    splits: Splits
    observed: Array


def compare(
    *results: Any, metric: str | None = None, level: float = 0.95, **named: Any
) -> "Comparison":
    """Compare models that `cv_glm` or `train` resampled on the same splits, pair by pair.

    Parameters
    ----------
    *results, **named : CrossValidation or Training
        Two or more, on the same rows, response and splits. A keyword names its model.
        Of a `train` result, the chosen candidate is compared.
    metric : str, optional
        For `train` results, any metric that they all measured. By default, the one that chose.
    level : float
        The confidence level of each interval, on its own.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> from pyboot import cv_glm
    >>> from pyboot.datasets import load
    >>> Auto = load("Auto")
    >>> line = cv_glm(Auto, "mpg ~ horsepower")
    >>> curve = cv_glm(Auto, "mpg ~ poly(horsepower, 2)")
    >>> compare(line=line, curve=curve).to_frame().round(2)
      first second  difference    se  lower  upper  p_value
    0  line  curve        4.98  1.56   1.91   8.06      0.0
    """
    level, models = fraction("level", level), _scores_by_name(results, named, metric)
    (name, first), *others = models.items()
    for other in others:
        _check_pair(name, first, *other)
    splits = first.splits
    scores = pd.DataFrame({name: model.by_split for name, model in models.items()})
    scores = scores[np.isfinite(scores).all(axis=1)].rename_axis("split")
    if len(scores) < 2:
        raise ValueError(
            f"An interval needs two splits on which every model has a {first.measure}, but there "
            f"are {len(scores)}. Use more splits, or larger folds."
        )
    estimates = pd.Series({name: model.estimate for name, model in models.items()})
    if len(scores) < len(splits) or len({model.averaging for model in models.values()}) > 1:
        estimates = scores.mean()
    table = _differences(estimates, scores, _overlap(splits), level)
    notes = _notes(splits, len(scores))
    warn(notes)
    return Comparison(first.measure, level, estimates, scores, notes, table, splits)


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Reported):
    """The differences in resampled performance between models.

    Attributes
    ----------
    measure : str
        The cost or metric.
    level : float
    estimates : pandas.Series
        Each model's performance.
    scores : pandas.DataFrame
        Each model's score on each split.
    notes : tuple of str
    """

    measure: str
    level: float
    estimates: pd.Series
    scores: pd.DataFrame
    notes: tuple[str, ...]
    _table: pd.DataFrame
    _splits: Splits

    def to_frame(self) -> pd.DataFrame:
        """A row for each pair: `first, second, difference, se, lower, upper, p_value`.

        The difference is the first model's estimate less the second's.
        """
        return self._table.copy()

    def plot(self, ax: Any = None) -> Any:
        """Draw each pair's difference with its interval, against a line at no difference.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional

        Returns
        -------
        matplotlib.axes.Axes
        """
        return plot_differences(self._by_pair(), self.measure, self.level, ax)

    def _by_pair(self) -> pd.DataFrame:
        table = self._table
        return table[_COLUMNS[2:]].set_axis(list(table["first"] + " - " + table["second"]))

    def _report(self) -> list[Part]:
        about = {
            "Measure": self.measure,
            "Splits": self._splits.description,
            "Intervals": f"{percent(self.level)} each, allowing for overlapping training sets",
        }
        pairs = self._by_pair().rename(columns={"se": "std. error", "p_value": "p-value"})
        return ["MODEL COMPARISON", facts(about), self.estimates.to_frame("estimate"), pairs]


def _scores_by_name(
    results: tuple[Any, ...], named: dict[str, Any], metric: str | None
) -> dict[str, SplitScores]:
    models = {f"model {i + 1}": result for i, result in enumerate(results)} | named
    for name, result in models.items():
        if not hasattr(type(result), "_split_scores"):
            raise TypeError(f"{name} must be a result of cv_glm or train, not {show(result)}.")
    if len(models) < 2:
        raise ValueError(f"compare needs two results or more, not {len(models)}.")
    return {name: result._split_scores(metric) for name, result in models.items()}


def _check_pair(name: str, model: SplitScores, other_name: str, other: SplitScores) -> None:
    both = f"{name} and {other_name}"
    if model.splits.n != other.splits.n:
        raise ValueError(
            f"{both} used {model.splits.n:,} and {other.splits.n:,} rows, so their folds differ. "
            "Drop the rows that either model lacks first."
        )
    if not _are_same(model.splits, other.splits):
        raise ValueError(
            f"{both} have different folds. Give cv_glm the other's, as folds=cv.folds, or make "
            "both with the same seed and the same plan."
        )
    if not np.array_equal(_in_order(model), _in_order(other)):
        raise ValueError(f"{both} predict different responses or rows, so they do not compare.")
    if model.measure != other.measure:
        raise ValueError(
            f"{both} measure different things: {model.measure} and {other.measure}. "
            "Give them the same cost or metric."
        )


def _row_order(splits: Splits) -> Array:
    """The places in `test`, with each split's rows sorted."""
    return np.lexsort([splits.test, np.repeat(np.arange(len(splits)), splits.sizes)])


def _in_order(model: SplitScores) -> Array:
    return model.observed[_row_order(model.splits)]


def _are_same(a: Splits, b: Splits) -> bool:
    if not np.array_equal(a.bounds, b.bounds):
        return False
    given = range(0 if a.train is None and b.train is None else len(a))
    return np.array_equal(a.test[_row_order(a)], b.test[_row_order(b)]) and all(
        np.array_equal(np.sort(a.train_rows(i)), np.sort(b.train_rows(i))) for i in given
    )


def _overlap(splits: Splits) -> float:
    """The held-out rows for each distinct training row."""
    trained = splits.training_sizes
    if splits.train is not None:
        trained = np.array([len(np.unique(rows)) for rows in splits.train])
    return float(splits.sizes.sum() / trained.sum())


def _differences(
    estimates: pd.Series, scores: pd.DataFrame, overlap: float, level: float
) -> pd.DataFrame:
    """The corrected resampled t test (Nadeau and Bengio 2003; Bouckaert and Frank 2004).

    More splits of the same rows shrink only the first part of its variance.
    """
    from scipy.special import stdtr, stdtrit

    rows, df = [], len(scores) - 1
    for first, second in combinations(scores, 2):
        paired, difference = scores[first] - scores[second], estimates[first] - estimates[second]
        if (abs(paired) <= _SAME_SCORE * abs(scores[first])).all():
            rows.append((first, second, 0.0, 0.0, 0.0, 0.0, 1.0))
            continue
        se = paired.std() * np.sqrt(1 / len(scores) + overlap)
        width = stdtrit(df, (1 + level) / 2) * se
        p_value = 2 * stdtr(df, -abs(difference) / se) if se else 0.0
        limits = difference - width, difference + width
        rows.append((first, second, difference, se, *limits, p_value))
    return pd.DataFrame(rows, columns=_COLUMNS)


def _notes(splits: Splits, used: int) -> tuple[str, ...]:
    notes = []
    if used < len(splits):
        notes.append(f"Left out {plural(len(splits) - used, 'split')} where a model has no score.")
    if not splits.are_exchangeable:
        notes.append("The intervals assume exchangeable splits, which these may not be.")
    return tuple(notes)
