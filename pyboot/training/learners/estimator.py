"""Any scikit-learn estimator or pipeline as a method."""

import inspect
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from pyboot.checks import Array, optional
from pyboot.crossval import LARGEST_INTEGER, needs_seed
from pyboot.training.final import Final
from pyboot.training.final_model import FinalModel
from pyboot.training.grid import Settings
from pyboot.training.learners.base import Learner
from pyboot.training.learners.recording import warnings_as_notes
from pyboot.training.samples import Sample


@dataclass(frozen=True)
class FittedEstimator:
    public: Any
    notes: tuple[str, ...]

    def predictions(self, sample: Sample) -> Array:
        x, levels = _features(sample), pd.Index(sample.outcome.levels)
        found = np.full((len(x), sample.outcome.width), np.nan)
        values = np.ravel(self.public.predict(x))
        found[:, 0] = levels.get_indexer(values) if len(levels) else values
        if len(levels) and found[:, 0].min() < 0:
            raise ValueError("The estimator predicts a label that is none of the classes.")
        if len(levels) and hasattr(self.public, "predict_proba"):
            found[:, 1:] = 0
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
        # A stack has neither method until a fit has chosen its final estimator.
        is_settled = hasattr(estimator, "predict")
        self.gives_probabilities = hasattr(estimator, "predict_proba") or not is_settled
        self.takes_weights = _weights_keyword(estimator) is not None

    def completed(self, settings: Settings) -> Settings:
        return {**self._with(settings).get_params(), **settings}

    def fit(self, sample: Sample, settings: Settings, seed: int) -> FittedEstimator:
        estimator, levels = self._with(settings), sample.outcome.levels
        _seed_parts(estimator, _seeds(seed))
        y = np.array(levels)[sample.y] if levels else sample.y.copy()
        with warnings_as_notes() as notes:
            metadata = _weights(estimator, sample) | _groups(estimator, sample)
            estimator.fit(_features(sample), y, **metadata)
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


def _seeds(first: int) -> Iterator[int]:
    """`first`, and then as many other seeds as an estimator has random parts."""
    yield first
    generator = np.random.default_rng(first)
    yield from (int(generator.integers(LARGEST_INTEGER)) for _ in itertools.count())


def _seed_parts(part: Any, seeds: Iterator[int]) -> None:
    """Give a seed of its own to whatever in a fresh clone would draw from NumPy's global state."""
    if needs_seed(part):
        part.random_state = next(seeds)
    elif isinstance(part, dict | list | tuple):
        # A search keeps estimators in its grid, where get_params does not look.
        for item in part.values() if isinstance(part, dict) else part:
            _seed_parts(item, seeds)
    elif hasattr(part, "get_params") and not isinstance(part, type):
        for name, value in part.get_params().items():
            if value is None and name.rpartition("__")[2] == "random_state":
                part.set_params(**{name: next(seeds)})
        for value in part.get_params().values():
            if not hasattr(value, "get_params"):
                _seed_parts(value, seeds)


def _features(sample: Sample) -> Any:
    """A copy, since an estimator may work in place. Columns without names go as an array."""
    if isinstance(sample.x, pd.DataFrame) or not sample.names:
        return sample.x.copy()
    return pd.DataFrame(sample.x, columns=sample.names, copy=True)


def _is_routing() -> bool:
    from sklearn import get_config

    return bool(get_config()["enable_metadata_routing"])


def _weights_keyword(estimator: Any) -> str | None:
    """The argument of `fit` for weights.

    Without metadata routing, a pipeline hands them to its last step, and a wrapper such as a
    search passes its keywords on to the estimator that it wraps.
    """
    from sklearn.pipeline import Pipeline

    if isinstance(estimator, Pipeline) and not _is_routing():
        name, last = estimator.steps[-1]
        inner = _weights_keyword(last)
        return f"{name}__{inner}" if inner else None
    if not hasattr(estimator, "fit"):
        return None
    parameters = inspect.signature(estimator.fit).parameters
    if "sample_weight" in parameters:
        return "sample_weight"
    if not any(p.kind is p.VAR_KEYWORD for p in parameters.values()):
        return None
    wrapped = getattr(estimator, "estimator", getattr(estimator, "regressor", None))
    return "sample_weight" if wrapped is None or _is_routing() else _weights_keyword(wrapped)


def _weights(estimator: Any, sample: Sample) -> dict[str, Array]:
    if sample.weights is None:
        return {}
    # A grid can put another last step in a pipeline.
    if (keyword := _weights_keyword(estimator)) is None:
        raise ValueError("This candidate takes no weights.")
    return {keyword: sample.weights.copy()}


def _groups(estimator: Any, sample: Sample) -> dict[str, Array]:
    """Under metadata routing, an inner splitter such as GroupKFold asks for the groups."""
    from sklearn.utils.metadata_routing import get_routing_for_object

    if sample.groups is None or not _is_routing():
        return {}
    is_wanted = get_routing_for_object(estimator).consumes("fit", ["groups"])
    return {"groups": sample.groups.copy()} if is_wanted else {}
