"""The chosen candidate, fitted to all rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array, one_of, plural, warn
from pyboot.random import NumpySource, RStream, Source, current
from pyboot.training.inputs import Layout
from pyboot.training.learners.base import Job, Predictor
from pyboot.training.samples import Sample


@dataclass(frozen=True)
class Final:
    job: Job
    layout: Layout
    process: Callable[[Sample], Sample]
    predictor: Predictor

    @classmethod
    def fit(cls, jobs: list[tuple[Array, Job]], row: int, layout: Layout) -> "Final":
        rows, job = next(pair for pair in jobs if row in pair[0])
        process, settings = job.processing(job.sample), job.candidates[rows.tolist().index(row)]
        predictor = job.learner.fit(process(job.sample), settings, job.seeds.final)
        return cls(job, layout, process, predictor)

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(f"In the final fit: {note}" for note in self.predictor.notes)

    @property
    def processing_notes(self) -> tuple[str, ...]:
        if not self.job.steps:
            return ()
        return (
            f"The predictors were pre-processed ({', '.join(self.job.steps)}), and this model "
            "describes the processed columns. Its predict takes raw rows.",
        )

    def predict(self, newdata: Any, type: str) -> pd.Series | pd.DataFrame:
        outcome, learner = self.job.sample.outcome, self.job.learner
        wants_probabilities = one_of("type", type, ["raw", "prob"]) == "prob"
        found, index = self.predictions(newdata)
        if wants_probabilities:
            if not outcome.levels or (np.isnan(found[:, -1]) > np.isnan(found[:, 0])).any():
                raise ValueError(
                    f"type='prob' needs probabilities, and this {learner.name} has none."
                )
            return pd.DataFrame(found[:, 1:], index, list(outcome.levels))
        return pd.Series(outcome.labelled(found[:, 0]), index)

    def columns(self, newdata: Any) -> pd.DataFrame:
        """The processed columns of raw rows, which are NaN in an incomplete row."""
        frame = self.layout.frame(newdata, "newdata")
        sample, rows = self.layout.new_rows(self.job.design, self.job.sample, frame)
        sample = self.process(sample)
        complete = pd.DataFrame(sample.x, rows, list(sample.names))
        return complete.reindex(range(len(frame))).set_axis(frame.index)

    def predictions(self, newdata: Any) -> tuple[Array, pd.Index]:
        """A prediction for each row, which is NaN if the row is incomplete, and the labels."""
        job = self.job
        if newdata is None:
            return self._predict(job.sample), job.design.index
        frame = self.layout.frame(newdata, "newdata")
        sample, rows = self.layout.new_rows(job.design, job.sample, frame)
        found = np.full((len(frame), job.sample.outcome.width), np.nan)
        if len(rows):
            found[rows] = self._predict(sample)
        return found, frame.index

    def _predict(self, sample: Sample) -> Array:
        found, learner = self.predictor.predictions(self.process(sample)), self.job.learner
        if lost := int(np.isnan(found[:, 0]).sum()):
            warn([f"{plural(lost, 'row')} got NaN for needing what the fit could not estimate."])
        elif sample.outcome.levels and learner.tie_tolerance is not None:
            found[:, 0] = learner.break_ties(found[:, 1:], self._source())
        return found

    def _source(self) -> Source:
        """R's stream if it ran the training and still runs, or else the fit's own seed."""
        source = current(None) if self.job.seeds.sample_kind else None
        return source if isinstance(source, RStream) else NumpySource(self.job.seeds.final)
