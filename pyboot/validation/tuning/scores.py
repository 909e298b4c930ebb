"""From held-out predictions to caret's table of results."""

from dataclasses import dataclass

import numpy as np

from pyboot.checks import Array, plural
from pyboot.validation.metrics import Metrics, error_over_rows
from pyboot.validation.plans import Plan
from pyboot.validation.tuning.trials import Trials


@dataclass(frozen=True)
class Scores:
    """`columns` have an entry for each candidate, and `by_split` a row; it is empty if pooled."""

    names: list[str]
    columns: dict[str, Array]
    by_split: dict[str, Array]
    notes: tuple[str, ...] = ()


def score(metrics: Metrics, trials: Trials, plan: Plan, is_pooled: bool) -> Scores:
    y = metrics.outcome.y
    scorer = _pooled if is_pooled else _averaged
    scores = scorer(metrics, y[plan.test], trials.held.predictions, plan)
    training, blank = metrics(y, trials.fitted), np.full(len(trials.fitted), np.nan)
    scores.columns.update({f"{name}Train": training.get(name, blank) for name in scores.names})
    scores.columns["Failed"] = trials.failed()
    return scores


def _averaged(metrics: Metrics, y: Array, predictions: Array, plan: Plan) -> Scores:
    parts = list(map(slice, plan.bounds[:-1], plan.bounds[1:]))
    by_split = _stacked([metrics(y[part], predictions[:, part]) for part in parts])
    columns = {name: known_mean(table) for name, table in by_split.items()}
    columns |= {f"{name}SD": _deviation(table) for name, table in by_split.items()}
    columns |= {f"{name}SE": _errors(table, plan) for name, table in by_split.items()}
    worked = ~np.isnan(predictions[:, plan.bounds[:-1], 0])
    undefined = {name: int((np.isnan(table) & worked).sum()) for name, table in by_split.items()}
    notes = tuple(
        f"{name} is undefined for {count:,} of {plural(worked.size, 'training fit')}, which its "
        "mean leaves out."
        for name, count in undefined.items()
        if count
    )
    return Scores(list(by_split), columns, by_split, notes)


def _pooled(metrics: Metrics, y: Array, predictions: Array, plan: Plan) -> Scores:
    def one(own: Array) -> tuple[dict[str, Array], dict[str, Array]]:
        worked = ~np.isnan(own[:, 0])
        rows = y[worked], own[None, worked]
        found = metrics(*rows)
        return found, {f"{name}SE": error_over_rows(name, *rows) for name in found}

    values, errors = (_stacked(list(part)) for part in zip(*map(one, predictions), strict=True))
    return Scores(list(values), {name: table[0] for name, table in (values | errors).items()}, {})


def _stacked(found: list[dict[str, Array]]) -> dict[str, Array]:
    """A table for each metric, with a column for each of `found`, which is empty if it failed."""
    blanks = {name: np.full(len(v), np.nan) for name, v in max(found, key=len).items()}
    return {name: np.array([f.get(name, blank) for f in found]).T for name, blank in blanks.items()}


def known_mean(table: Array, ddof: int = 0) -> Array:
    """Each row's mean without its NaNs. Unlike NumPy's, it does not warn of an empty row."""
    counts = (~np.isnan(table)).sum(axis=1) - ddof
    return np.nansum(table, axis=1) / np.where(counts > 0, counts, np.nan)


def _deviation(table: Array) -> Array:
    with np.errstate(invalid="ignore"):
        return np.sqrt(known_mean(np.square(table - known_mean(table)[:, None]), ddof=1))


def _errors(table: Array, plan: Plan) -> Array:
    return np.array([plan.standard_error(row) for row in table])
