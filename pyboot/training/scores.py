"""From held-out predictions to caret's table of results."""

from dataclasses import dataclass, replace

import numpy as np

from pyboot.checks import Array, plural
from pyboot.crossval import Metrics, Plan, Resamples, pooled_error
from pyboot.training.trials import Trials

# Two points always lie on a line.
_FEWEST_FOR_CORRELATION = 3


@dataclass(frozen=True)
class Scores:
    """`columns` have an entry for each candidate, and `by_split` a row; it is empty if pooled."""

    names: list[str]
    columns: dict[str, Array]
    by_split: dict[str, Array]
    notes: tuple[str, ...] = ()


def score(metrics: Metrics, trials: Trials, resamples: Resamples) -> Scores:
    y, plan = metrics.outcome.y, resamples.plan
    held = metrics, y[plan.test], trials.held.predictions, plan
    if resamples.is_pooled:
        scores = _pooled(*held)
    elif "Rsquared" in metrics.named and resamples.sizes.min() < _FEWEST_FOR_CORRELATION:
        scores = _averaged(*held, pooled=("Rsquared",))
    else:
        scores = _averaged(*held)
    training, blank = metrics(y, trials.fitted), np.full(len(trials.fitted), np.nan)
    scores.columns.update({f"{name}Train": training.get(name, blank) for name in scores.names})
    scores.columns["Failed"] = trials.failed()
    return scores


def _averaged(
    metrics: Metrics, y: Array, predictions: Array, plan: Plan, pooled: tuple[str, ...] = ()
) -> Scores:
    """The means over the splits, but for the `pooled` metrics, which no split has by itself."""
    parts = list(map(slice, plan.bounds[:-1], plan.bounds[1:]))
    by_split = _stacked([metrics(y[part], predictions[:, part]) for part in parts])
    columns = {name: known_mean(table) for name, table in by_split.items()}
    for name in pooled:
        by_split[name][:] = np.nan
        columns[name] = _pooled(metrics, y, predictions, plan).columns[name]
    columns |= {f"{name}SD": _deviation(table) for name, table in by_split.items()}
    columns |= {f"{name}SE": _errors(table, plan) for name, table in by_split.items()}
    worked = ~np.isnan(predictions[:, plan.bounds[:-1], 0])
    undefined = {name: int((np.isnan(table) & worked).sum()) for name, table in by_split.items()}
    notes = tuple(
        f"{name} is undefined for {count:,} of {plural(worked.size, 'training fit')}, which its "
        "mean leaves out."
        for name, count in undefined.items()
        if count and name not in pooled
    )
    return Scores(list(by_split), columns, by_split, notes)


def _pooled(metrics: Metrics, y: Array, predictions: Array, plan: Plan) -> Scores:
    """The metrics of each repeat's predictions taken together, averaged over the repeats."""

    def of_candidate(own: Array, splits: Array) -> dict[str, Array]:
        splits = splits[~np.isnan(own[plan.bounds[splits], 0])]
        places = plan.places(splits)
        held, sizes = (y[places], own[None, places]), plan.sizes[splits]
        found = metrics(*held)
        errors = {f"{n}SE": _error(metrics, score, n, *held, sizes) for n, score in found.items()}
        return found | errors

    def of_pool(splits: Array) -> dict[str, Array]:
        tables = _stacked([of_candidate(own, splits) for own in predictions])
        return {name: table[0] for name, table in tables.items()}

    by_pool = list(map(of_pool, plan.pools))
    columns = {name: known_mean(table) for name, table in _stacked(by_pool).items()}
    return Scores(list(columns)[: len(columns) // 2], columns, {})


def _error(
    metrics: Metrics, score: Array, name: str, y: Array, predictions: Array, sizes: Array
) -> Array:
    """A caller's metric may have taken the name of one of ours, whose error is then not its own."""
    ours = replace(metrics, summary=None)(y, predictions).get(name) if metrics.summary else score
    if ours is None or not np.allclose(ours, score, atol=0):
        return np.full(len(score), np.nan)
    return pooled_error(name, y, predictions, sizes)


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
