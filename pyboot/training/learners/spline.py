"""Smoothing splines, tuned by their degrees of freedom."""

import numbers
from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array, plural, show
from pyboot.display import Part, Reported, facts, number
from pyboot.training.final import Final
from pyboot.training.final_model import FinalCurve
from pyboot.training.grid import Settings
from pyboot.training.learners.base import Batch, Finished, Job, Learner, Refits
from pyboot.training.learners.smoother import Smoother
from pyboot.training.samples import Sample


@dataclass(frozen=True, repr=False, eq=False)
class Spline(Reported):
    """A natural cubic spline. Calling it evaluates it.

    Attributes
    ----------
    df, penalty : float
        The trace of the smoother, and the multiplier of ∫ f''² in the units of x.
    knots, values, slopes : numpy.ndarray
    """

    df: float
    penalty: float
    knots: Array
    values: Array
    slopes: Array
    notes: tuple[str, ...] = ()

    def __call__(self, x: Any) -> Array:
        from scipy.interpolate import CubicHermiteSpline

        x = np.asarray(x, dtype=float)
        inside = np.clip(x, self.knots[0], self.knots[-1])
        beyond = (x - inside) * np.where(x < inside, self.slopes[0], self.slopes[-1])
        return CubicHermiteSpline(self.knots, self.values, self.slopes)(inside) + beyond

    def predictions(self, sample: Sample) -> Array:
        return self(sample.x)

    def to_frame(self) -> pd.DataFrame:
        """A row for each `knot`, with the spline's `value` and `slope` there."""
        return pd.DataFrame({"knot": self.knots, "value": self.values, "slope": self.slopes})

    def _report(self) -> list[Part]:
        about = {"Degrees of freedom": number(self.df), "Penalty": number(self.penalty)}
        return [f"Smoothing spline with {plural(len(self.knots), 'knot')}", facts(about)]


class SmoothingSpline(Learner):
    name, title = "smooth_spline", "smoothing spline"
    parameters: Mapping[str, int] = MappingProxyType({"df": 1})
    takes_classes = takes_pre_process = False

    def usual_grid(self, length: int) -> dict[str, Any]:
        return {"df": range(3, 3 + 2 * length, 2)}

    def check(self, sample: Sample, settings: Settings, fewest: int) -> None:
        if len(sample.names) != 1:
            raise ValueError(f"smooth_spline takes one predictor, not {show(list(sample.names))}.")
        df, most = settings["df"], min(len(np.unique(sample.x)), fewest)
        if not isinstance(df, numbers.Real) or not 2 <= float(df) <= most:
            raise ValueError(
                f"df must be from 2 to {most}, the most distinct values of {sample.names[0]} that "
                f"the smallest training set can have, not {show(df)}."
            )

    def fit(self, sample: Sample, settings: Settings, seed: int) -> Spline:
        return _spline(Smoother.of(sample.x[:, 0], sample.y), settings["df"])

    def final_model(self, final: Final, fitted: Spline) -> FinalCurve:
        return FinalCurve(final, fitted)

    def refits(self, job: Job) -> Refits:
        if not job.plan.leaves_one_out or job.pupil.learners or len(np.unique(job.sample.x)) < 3:
            return Refits(job)
        x, y = job.sample.x[:, 0], job.sample.y
        smoother = Smoother.of(x, y)
        pairs = [_fitted_and_held_out(smoother, x, y, each["df"]) for each in job.candidates]
        fitted, held_out = np.swapaxes(pairs, 0, 1)[..., None]
        return Finished(job, Batch(held_out[:, job.plan.test]), Batch(fitted))


def _spline(smoother: Smoother, df: float) -> Spline:
    if len(smoother.knots) < max(df, 3):
        raise ValueError(f"A spline with df = {df} needs more distinct values of the predictor.")
    penalty = smoother.penalty_for(df)
    return Spline(df, penalty, smoother.knots, *smoother.solve(penalty))


def _fitted_and_held_out(smoother: Smoother, x: Array, y: Array, df: float) -> tuple[Array, Array]:
    """As in R, each row is left out at the penalty that gives all the rows this df."""
    spline, knots = _spline(smoother, df), np.searchsorted(smoother.knots, x)
    variances, fitted = smoother.variances(spline.penalty)[knots], spline.values[knots]
    weights = smoother.weights[knots]
    # One over one less the row's leverage, in a form that keeps its digits near leverage 1.
    inflation = (1 + weights * variances) / (1 + (weights - 1) * variances)
    return fitted, y - (y - fitted) * inflation
