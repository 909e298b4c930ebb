"""The `final_model` of a fit that cannot read the caller's rows by itself."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from pyboot.display import Part, Reported
from pyboot.engine import reduced
from pyboot.models import Fit
from pyboot.spelling import no_attribute, python_spelling

if TYPE_CHECKING:
    from pyboot.training.final import Final

_REPORTS = ("summary", "confint", "to_frame")
# Through these, raw rows could reach coefficients that are for processed ones.
_INNER_MODELS = ("model", "sm")


@dataclass(frozen=True, repr=False, eq=False)
class FinalModel(Reported):
    """A fit behind the formula and the pre-processing that make its columns.

    It has the fit's attributes. Of its methods it has only those that take no rows.
    """

    _final: "Final"
    _fitted: Any

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced(self)

    @property
    def notes(self) -> tuple[str, ...]:  # type: ignore[override]
        return (*self._final.predictor.notes, *self._final.processing_notes)

    @python_spelling
    def predict(self, newdata: Any = None, type: str = "raw") -> pd.Series | pd.DataFrame:
        """Predict for raw rows, as the result of `train` does."""
        return self._final.predict(newdata, type)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(self._fitted, name):
            raise no_attribute(self, name)
        value = getattr(self._fitted, name)
        if name in _INNER_MODELS or (callable(value) and name not in _REPORTS):
            raise AttributeError(
                f"final_model has no {name}, which would need the processed columns. "
                "Its predict takes raw rows, and gives probabilities by its type=."
            )
        return value

    def __dir__(self) -> list[str]:
        offered = (name for name in dir(self._fitted) if not name.startswith("_"))
        return sorted({*super().__dir__(), *offered})

    def _report(self) -> list[Part]:
        fitted = self._fitted
        return fitted._report() if isinstance(fitted, Reported) else [repr(fitted)]


class FinalCurve(FinalModel):
    """Calling it evaluates the curve."""

    def __call__(self, x: Any) -> Any:
        return self._fitted(x)


@dataclass(frozen=True, repr=False, eq=False)
class _NotedFit(Fit):
    """A fit whose summary says more than its model knows."""

    more: tuple[str, ...]

    @property
    def notes(self) -> tuple[str, ...]:  # type: ignore[override]
        return (*self.model.notes, *self.more)


class ProcessedFit(FinalModel):
    """An `lm` or `glm` on processed columns."""

    @classmethod
    def of(cls, final: "Final", fit: Fit) -> "ProcessedFit":
        return cls(final, _NotedFit(fit.model, fit.is_glm, fit.is_subset, final.processing_notes))

    @property
    def notes(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(self._fitted.notes)

    def predict(self, newdata: Any = None, type: str = "link", **options: Any) -> Any:
        """As `Fit.predict`, for raw rows."""
        if newdata is not None and self._final.job.sample.offset is not None:
            raise ValueError("With an offset and pre_process, use predict of train's result.")
        columns = None if newdata is None else self._final.columns(newdata)
        return self._fitted.predict(columns, type, **options)
