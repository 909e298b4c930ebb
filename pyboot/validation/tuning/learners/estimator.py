"""Any scikit-learn estimator or pipeline as a method."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from pyboot.checks import Array, optional
from pyboot.pickling import Portable
from pyboot.validation.tuning.grid import Settings
from pyboot.validation.tuning.learners.base import Learner
from pyboot.validation.tuning.samples import Sample


@dataclass(frozen=True)
class FittedEstimator:
    public: Any
    notes: tuple[str, ...]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"public": Portable(self.public)}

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
    errors: ClassVar[tuple[type[Exception], ...]] = (Exception,)

    def __init__(self, estimator: Any) -> None:
        base = optional("sklearn.base", extra="learn")
        self.estimator = base.clone(estimator)
        self.name = self.title = type(estimator).__name__
        self.parameters = dict.fromkeys(estimator.get_params(), 0)
        self.takes_classes = not base.is_regressor(estimator)
        self.takes_numbers = not base.is_classifier(estimator)
        self.gives_probabilities = hasattr(estimator, "predict_proba")
        validation = optional("sklearn.utils.validation", extra="learn")
        self.takes_weights = validation.has_fit_parameter(estimator, "sample_weight")

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"estimator": Portable(self.estimator)}

    def fit(self, sample: Sample, settings: Settings, seed: int) -> FittedEstimator:
        estimator, levels = self._seeded(settings, seed), sample.outcome.levels
        y = np.array(levels)[sample.y] if levels else sample.y.copy()
        weights = {} if sample.weights is None else {"sample_weight": sample.weights}
        with _warnings_as_notes() as notes:
            estimator.fit(_features(sample), y, **weights)
        return FittedEstimator(estimator, tuple(dict.fromkeys(notes)))

    def _seeded(self, settings: Settings, seed: int) -> Any:
        """A fresh estimator, none of whose parts is left to draw from NumPy's global state."""
        from sklearn.base import clone

        estimator = clone(self.estimator).set_params(**clone(settings, safe=False))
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


@contextmanager
def _warnings_as_notes() -> Iterator[list[str]]:
    notes: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield notes
    for each in caught:
        first_line = str(each.message).strip().partition("\n")[0].rstrip(".:")
        notes.append(f"{each.category.__name__}: {first_line}.")
