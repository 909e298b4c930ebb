"""Every candidate's scores on a test set."""

from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array, plural, warn
from pyboot.crossval import Metrics
from pyboot.data import Value, is_missing, read, take
from pyboot.language import Evaluator
from pyboot.training.inputs import Layout
from pyboot.training.learners.base import Job
from pyboot.training.samples import joined
from pyboot.training.trials import settled


def score_on(
    test: Any, jobs: list[tuple[Array, Job]], layout: Layout, metrics: Metrics
) -> dict[str, Array]:
    frame, response = _with_response(test, jobs[0][1], layout)
    count, labelled = sum(len(rows) for rows, _ in jobs), np.flatnonzero(~is_missing(response))
    predictions = np.full((count, len(labelled), metrics.outcome.width), np.nan)
    used = np.zeros(len(labelled), dtype=bool)
    for candidates, job in jobs:
        sample, rows = layout.new_rows(job.design, job.sample, frame.iloc[labelled])
        if not len(rows):
            raise ValueError("test has no complete row.")
        predictions[np.ix_(candidates, rows)] = settled(job, job.predict(sample).predictions)
        used[rows] = True
    y, predictions = metrics.outcome.coded(take(response, labelled[used])), predictions[:, used]
    failed = int(np.isnan(predictions[..., 0]).any(axis=1).sum())
    if failed == count:
        raise ValueError("No candidate can predict every row of test.")
    warn(_notes(len(frame) - len(y), failed))
    return metrics(y, predictions)


def _notes(dropped: int, failed: int) -> list[str]:
    notes = []
    if dropped:
        notes.append(f"Dropped {plural(dropped, 'test row')} with a missing value.")
    if failed:
        notes.append(f"{plural(failed, 'candidate')} could not predict the test set.")
    return notes


def _with_response(test: Any, job: Job, layout: Layout) -> tuple[pd.DataFrame, Value]:
    if isinstance(test, tuple) and len(test) == 2:
        x = layout.frame(test[0], "test")
        return x, read(joined(x[[]], test[1])[0].iloc[:, 0])
    frame, formula = layout.frame(test, "test"), job.design.formula
    node = formula.terms.response
    table = formula.table.rebind(frame, formula.table.used_by([node]))
    return frame, Evaluator(table, dict(job.design.memory)).variable(node)
