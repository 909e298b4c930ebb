"""The chosen candidate fitted to all rows, and the forms in which the caller gets that fit."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array, one_of, plural, warn
from pyboot.display import Part, Reported
from pyboot.engine import reduced
from pyboot.models import Fit
from pyboot.spelling import no_attribute, python_spelling
from pyboot.training.inputs import Examples, Layout
from pyboot.training.learners import Fitted, Trial, Wrapper, first_line, predictions_of, unchanged

# The methods of a fit that take no rows.
_REPORTS = ("summary", "confint", "to_frame")
# Through these, raw rows could reach coefficients that are for processed ones.
_INNER_MODELS = ("model", "sm")


@dataclass(frozen=True)
class _Failure(Fitted):
    """Stands for a final fit that raised an error."""

    reason: str

    @property
    def message(self) -> str:
        return f"The final fit failed, so there are results but no final model: {self.reason}"

    def predictions(self, examples: Examples) -> Array:
        raise ValueError(self.message)


@dataclass(frozen=True)
class FinalFit:
    """The fit to all rows, with the way from the caller's raw rows to its columns."""

    trial: Trial
    layout: Layout
    process: Callable[[Examples], Examples]
    fitted: Fitted

    @classmethod
    def of(cls, trials: list[Trial], row: int, layout: Layout) -> "FinalFit":
        """Fit the candidate in this row of the grid. A failure must not lose the scores."""
        trial = next(trial for trial in trials if row in trial.rows)
        settings = trial.candidates[trial.rows.tolist().index(row)]
        examples = trial.final_examples
        try:
            process = trial.processing(examples)
            fitted = trial.learner.fit(process(examples), settings, trial.seeds.final)
        except Exception as error:
            if not len(trial.splits):
                raise
            return cls(trial, layout, unchanged, _Failure(first_line(str(error) or repr(error))))
        return cls(trial, layout, process, fitted)

    @property
    def has_failed(self) -> bool:
        return isinstance(self.fitted, _Failure)

    @property
    def notes(self) -> tuple[str, ...]:
        if isinstance(self.fitted, _Failure):
            return (self.fitted.message,)
        return tuple(f"In the final fit: {note}" for note in self.fitted.notes)

    @property
    def processing_notes(self) -> tuple[str, ...]:
        if not self.trial.steps:
            return ()
        return (
            f"The predictors were pre-processed ({', '.join(self.trial.steps)}), and this model "
            "describes the processed columns. Its predict takes raw rows.",
        )

    def final_model(self) -> Any:
        """A wrapped model as it is, if it can take raw rows. Any other goes behind `FinalModel`."""
        if isinstance(self.fitted, _Failure):
            raise ValueError(self.fitted.message)
        if not isinstance(self.fitted, Wrapper):
            return (FinalCurve if callable(self.fitted) else FinalModel)(self, self.fitted)
        model = self.fitted.model
        if not self.trial.steps:
            return model
        return ProcessedFit.of(self, model) if isinstance(model, Fit) else FinalModel(self, model)

    @property
    def family(self) -> object:
        """The family of a generalized linear model, and otherwise the empty string."""
        fit = self.fitted.model if isinstance(self.fitted, Wrapper) else None
        return fit.model.family if isinstance(fit, Fit) and fit.is_glm else ""

    def predict(self, newdata: Any, type: str) -> pd.Series | pd.DataFrame:
        outcome, learner = self.trial.examples.outcome, self.trial.learner
        wants_probabilities = one_of("type", type, ["raw", "prob"]) == "prob"
        examples, rows, index = self._read(newdata)
        found = np.full((len(index), outcome.width), np.nan)
        if len(rows):
            found[rows] = self._predictions(examples)
        if wants_probabilities:
            if not outcome.levels or (np.isnan(found[:, -1]) > np.isnan(found[:, 0])).any():
                raise ValueError(
                    f"type='prob' needs probabilities, and this {learner.name} has none."
                )
            return pd.DataFrame(found[:, 1:], index, list(outcome.levels))
        return pd.Series(outcome.labelled(found[:, 0]), index)

    def columns(self, newdata: Any) -> pd.DataFrame:
        """The processed columns of raw rows, which are NaN in an incomplete row."""
        examples, rows, index = self._read(newdata)
        examples = self.process(examples)
        complete = pd.DataFrame(examples.x, rows, list(examples.names))
        return complete.reindex(range(len(index))).set_axis(index)

    def _read(self, newdata: Any) -> tuple[Examples, Array, pd.Index]:
        """The complete rows, their positions, and the labels of all the rows."""
        design, examples = self.trial.design, self.trial.examples
        if newdata is None:
            return examples, np.arange(len(examples)), design.index
        frame = self.layout.frame(newdata, "newdata")
        return *self.layout.new_rows(design, examples, frame), frame.index

    def _predictions(self, examples: Examples) -> Array:
        found = predictions_of(self.fitted, self.process(examples))
        if lost := int(np.isnan(found[:, 0]).sum()):
            warn([f"{plural(lost, 'row')} got NaN for needing what the fit could not estimate."])
        elif rule := self.trial.ties:
            found[:, 0] = rule.choose(found[:, 1:], self.trial.seeds.for_predict())
        return found


@dataclass(frozen=True, repr=False, eq=False)
class FinalModel(Reported):
    """A fit together with the formula and the pre-processing that make its columns.

    It has the fit's attributes. Of its methods it has only those that take no rows.

    Attributes
    ----------
    notes : tuple of str
    """

    _final: FinalFit
    _fitted: Any

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced(self)

    @property
    def notes(self) -> tuple[str, ...]:  # type: ignore[override]
        return (*self._final.fitted.notes, *self._final.processing_notes)

    @python_spelling
    def predict(self, newdata: Any = None, type: str = "raw") -> pd.Series | pd.DataFrame:
        """Predict for raw rows, as the result of `train` does."""
        return self._final.predict(newdata, type)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(self._fitted, name):
            raise no_attribute(self, name)
        value = getattr(self._fitted, name)
        if _takes_rows(name, value):
            raise AttributeError(
                f"final_model has no {name}, which would need the processed columns. "
                "Its predict takes raw rows, and gives probabilities by its type=."
            )
        return value

    def __dir__(self) -> list[str]:
        public, kind = (n for n in dir(self._fitted) if not n.startswith("_")), type(self._fitted)
        offered = (name for name in public if not _takes_rows(name, getattr(kind, name, None)))
        return sorted({*super().__dir__(), *offered})

    def _report(self) -> list[Part]:
        fitted = self._fitted
        return fitted._report() if isinstance(fitted, Reported) else [repr(fitted)]


def _takes_rows(name: str, member: Any) -> bool:
    return name in _INNER_MODELS or (callable(member) and name not in _REPORTS)


class FinalCurve(FinalModel):
    """The final model of a curve in one predictor. Calling it evaluates the curve."""

    def __call__(self, x: Any) -> Any:
        return self._fitted(x)


@dataclass(frozen=True, repr=False, eq=False)
class _NotedFit(Fit):
    """A fit with `more` notes, which its summary prints too."""

    more: tuple[str, ...]

    @property
    def notes(self) -> tuple[str, ...]:  # type: ignore[override]
        return (*self.model.notes, *self.more)


class ProcessedFit(FinalModel):
    """An `lm` or `glm` on processed columns."""

    @classmethod
    def of(cls, final: FinalFit, fit: Fit) -> "ProcessedFit":
        return cls(final, _NotedFit(fit.model, fit.is_glm, fit.is_subset, final.processing_notes))

    @property
    def notes(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(self._fitted.notes)

    def predict(self, newdata: Any = None, type: str = "link", **options: Any) -> Any:
        """As `Fit.predict`, for raw rows."""
        if newdata is not None and self._final.trial.examples.offset is not None:
            raise ValueError("With an offset and pre_process, use predict of train's result.")
        columns = None if newdata is None else self._final.columns(newdata)
        return self._fitted.predict(columns, type, **options)
