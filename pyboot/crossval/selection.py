"""Choosing among candidates, as caret's `best`, `oneSE` and `tolerance` do."""

import numbers
from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array, show

RULES = {
    "best": "the {best} {metric}",
    "oneSE": "the simplest within one standard error of the {best} {metric}",
    "tolerance": "the simplest within 1.5% of the {best} {metric}",
}
_TOLERANCE = 0.015
_ROUNDING = 1e-10


def choose(
    rule: Any, results: pd.DataFrame, metric: str, maximize: bool, simplest: Array, splits: int
) -> int:
    """The chosen row of `results`. `simplest` lists the rows from the simplest model on."""
    if callable(rule):
        return _own_choice(rule(results.copy()), results[metric].to_numpy())
    losses = results[metric].to_numpy() * (-1 if maximize else 1)
    # A candidate must not win by failing on the hard splits.
    failed = results["Failed"].to_numpy()
    losses[failed > failed[~np.isnan(losses)].min()] = np.nan
    best = _first_within(losses, np.nanmin(losses), simplest)
    if rule == "best" or len(results) == 1:
        return best
    if rule == "tolerance":
        return _first_within(losses, losses[best] + _TOLERANCE * abs(losses[best]), simplest)
    return _first_within(losses, losses[best] + _error(results, best, metric, splits), simplest)


def describe(rule: Any, metric: str, maximize: bool) -> str:
    if callable(rule):
        return "the choice of selection_function"
    return RULES[rule].format(best="largest" if maximize else "smallest", metric=metric)


def _first_within(losses: Array, limit: float, simplest: Array) -> int:
    return int(simplest[np.argmax(losses[simplest] <= limit + _ROUNDING * abs(limit))])


def _error(results: pd.DataFrame, row: int, metric: str, splits: int) -> float:
    """caret's error, over all the resamples. Pooled metrics have only the one over the rows."""
    if f"{metric}SD" in results:
        error = results[f"{metric}SD"].iloc[row] / splits**0.5
    else:
        error = results[f"{metric}SE"].iloc[row]
    if np.isnan(error):
        raise ValueError(f"selection_function='oneSE' finds no standard error of {metric}.")
    return float(error)


def _own_choice(row: Any, scores: Array) -> int:
    if not isinstance(row, numbers.Integral) or not 0 <= int(row) < len(scores):
        raise ValueError(
            f"selection_function must return a position from 0 to {len(scores) - 1}, "
            f"not {show(row)}."
        )
    if np.isnan(scores[int(row)]):
        raise ValueError(f"selection_function chose row {row}, which has no score.")
    return int(row)
