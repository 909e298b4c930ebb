"""Any scikit-learn estimator or pipeline as a method."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from pyboot.checks import Array, optional
from pyboot.validation.tuning.final import Final
from pyboot.validation.tuning.final_model import FinalModel
from pyboot.validation.tuning.grid import Settings
from pyboot.validation.tuning.learners.base import Learner
from pyboot.validation.tuning.learners.recording import warnings_as_notes
from pyboot.validation.tuning.samples import Sample


@dataclass(frozen=True)
class FittedEstimator:
    public: Any
    notes: tuple[str, ...]

    def predictions(self, sample: Sample) -> Array:
        x, levels = _features(sample), pd.Index(sample.outcome.levels)
        found = np.zeros((len(x), sample.outcome.width))
        values = np.ravel(self.public.predict(x))
        found[:, 0] = levels.get_indexer(values) if len(levels) else values
        if len(levels) and found[:, 0].min() < 0:
            raise ValueError("The estimator predicts a label that is none of the classes.")
        if len(levels) and hasattr(self.public, "predict_proba"):
            found[:, 1 + levels.get_indexer(self.public.classes_)] = self.public.predict_proba(x)
        return found


class Estimator(Learner):
    ignores_basis = threads = False
    takes_raw_x = is_random = True
    errors: ClassVar[tuple[type[Exception], ...]] = (Exception,)

    def __init__(self, estimator: Any) -> None:
        base = optional("sklearn.base", extra="learn")
        self.estimator = base.clone(estimator)
        self.name = self.title = type(estimator).__name__
        self.parameters = dict.fromkeys(estimator.get_params(), 0)
        self.takes_classes = not base.is_regressor(estimator)
        self.takes_numbers = not base.is_classifier(estimator)
        self.gives_probabilities = hasattr(estimator, "predict_proba")
        self.takes_weights = _weights_keyword(estimator) is not None

    def completed(self, settings: Settings) -> Settings:
        return {**self._with(settings).get_params(), **settings}

    def fit(self, sample: Sample, settings: Settings, seed: int) -> FittedEstimator:
        estimator, levels = self._seeded(settings, seed), sample.outcome.levels
        y = np.array(levels)[sample.y] if levels else sample.y.copy()
        with warnings_as_notes() as notes:
            estimator.fit(_features(sample), y, **_weights(estimator, sample))
        return FittedEstimator(estimator, tuple(notes))

    def attempt(
        self, train: Sample, test: Sample, settings: Settings, seed: int
    ) -> tuple[Array, tuple[str, ...]]:
        # scikit-learn swaps the warning filters as it predicts too, which threads must not leak.
        with warnings_as_notes() as later:
            predictions, notes = super().attempt(train, test, settings, seed)
        return predictions, tuple(dict.fromkeys([*notes, *later]))

    def final_model(self, final: Final, fitted: FittedEstimator) -> Any:
        return FinalModel(final, fitted.public) if final.job.steps else fitted.public

    def _with(self, settings: Settings) -> Any:
        from sklearn.base import clone

        return clone(self.estimator).set_params(**clone(settings, safe=False))

    def _seeded(self, settings: Settings, seed: int) -> Any:
        """A fresh estimator, none of whose parts is left to draw from NumPy's global state."""
        estimator = self._with(settings)
        unseeded = [
            name
            for name, value in estimator.get_params().items()
            if value is None and name.rpartition("__")[2] == "random_state"
        ]
        return estimator.set_params(**dict.fromkeys(unseeded, seed))


def _features(sample: Sample) -> Any:
    """A copy, since an estimator may work in place. Columns without names go as an array."""
    if isinstance(sample.x, pd.DataFrame) or not sample.names:
        return sample.x.copy()
    return pd.DataFrame(sample.x, columns=sample.names, copy=True)


def _weights_keyword(estimator: Any) -> str | None:
    """The argument of `fit` for weights. A pipeline hands them to its last step."""
    from sklearn.pipeline import Pipeline
    from sklearn.utils.validation import has_fit_parameter

    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        inner = _weights_keyword(last)
        return f"{name}__{inner}" if inner else None
    takes = hasattr(estimator, "fit") and has_fit_parameter(estimator, "sample_weight")
    return "sample_weight" if takes else None


def _weights(estimator: Any, sample: Sample) -> dict[str, Array]:
    if sample.weights is None:
        return {}
    # A grid can put another last step in a pipeline.
    if (keyword := _weights_keyword(estimator)) is None:
        raise ValueError("This candidate takes no weights.")
    return {keyword: sample.weights}
