"""Any scikit-learn estimator or pipeline as a learner, with its seeds, weights and warnings."""

import inspect
import itertools
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array, optional
from pyboot.crossval import LARGEST_INTEGER, HeldOut, needs_seed
from pyboot.training.inputs import Examples
from pyboot.training.learners.base import (
    Learner,
    Parameter,
    Settings,
    Traits,
    Wrapper,
    first_line,
    fit_each,
)


class FittedEstimator(Wrapper):
    def predictions(self, examples: Examples) -> Array:
        x, levels = _features(examples), pd.Index(examples.outcome.levels)
        values = np.ravel(self.model.predict(x))
        if not len(levels):
            return values
        if (codes := levels.get_indexer(values)).min() < 0:
            raise ValueError("The estimator predicts a label that is none of the classes.")
        if not hasattr(self.model, "predict_proba"):
            return codes
        # A class that the training rows lack has probability 0.
        probabilities = np.zeros((len(x), len(levels)))
        probabilities[:, levels.get_indexer(self.model.classes_)] = self.model.predict_proba(x)
        return np.column_stack([codes, probabilities])


class Estimator(Learner):
    def __init__(self, estimator: Any) -> None:
        base = optional("sklearn.base", extra="learn")
        self.estimator = base.clone(estimator)
        self.name = self.title = type(estimator).__name__
        self.parameters = dict.fromkeys(estimator.get_params(), Parameter())
        self.traits = Traits(
            numbers=not base.is_classifier(estimator),
            classes=not base.is_regressor(estimator),
            # A stack has neither method until a fit has chosen its final estimator.
            probabilities=hasattr(estimator, "predict_proba") or not hasattr(estimator, "predict"),
            weights=_weights_keyword(estimator) is not None,
            raw_x=True,
            runs_callers_code=True,
        )

    def fit(self, examples: Examples, settings: Settings, seed: int) -> FittedEstimator:
        estimator, levels = self._with(settings), examples.outcome.levels
        _seed_parts(estimator, _seeds(seed))
        y = np.array(levels)[examples.y] if levels else examples.y.copy()
        with warnings_as_notes() as notes:
            metadata = _weights(estimator, examples) | _groups(estimator, examples)
            estimator.fit(_features(examples), y, **metadata)
        return FittedEstimator(estimator, tuple(notes))

    def completed(self, settings: Settings) -> Settings:
        return {**self._with(settings).get_params(), **settings}

    def predict_all(
        self, train: Examples, test: Examples, candidates: Sequence[Settings], seeds: Array
    ) -> HeldOut:
        # An estimator may fail with any exception, and may warn as it predicts too.
        return fit_each(self, train, test, candidates, seeds, Exception, warnings_as_notes)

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


def _features(examples: Examples) -> Any:
    """A copy, since an estimator may work in place. Columns without names go as an array."""
    if isinstance(examples.x, pd.DataFrame) or not examples.names:
        return examples.x.copy()
    return pd.DataFrame(examples.x, columns=examples.names, copy=True)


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


def _weights(estimator: Any, examples: Examples) -> dict[str, Array]:
    if examples.weights is None:
        return {}
    # A grid can put another last step in a pipeline.
    if (keyword := _weights_keyword(estimator)) is None:
        raise ValueError("This candidate takes no weights.")
    return {keyword: examples.weights.copy()}


def _groups(estimator: Any, examples: Examples) -> dict[str, Array]:
    """Under metadata routing, an inner splitter such as GroupKFold asks for the groups."""
    from sklearn.utils.metadata_routing import get_routing_for_object

    if examples.groups is None or not _is_routing():
        return {}
    is_wanted = get_routing_for_object(estimator).consumes("fit", ["groups"])
    return {"groups": examples.groups.copy()} if is_wanted else {}


class _Thread(threading.local):
    notes: list[str] | None = None


_thread, _lock = _Thread(), threading.Lock()
_shared, _recorders = ExitStack(), 0


class _WhileRecording(type):
    def __subclasscheck__(cls, subclass: type) -> bool:
        return _thread.notes is not None


class _Recorded(Warning, metaclass=_WhileRecording):
    """In a filter, it matches every warning of a thread that records, and none of another's."""


@contextmanager
def warnings_as_notes() -> Iterator[list[str]]:
    """A list that gets a sentence for each distinct warning of this thread.

    `warnings.catch_warnings` swaps state that the whole process shares, and threads that leave it
    out of order restore each other's. So the first recorder enters it for all, and the last leaves.
    """
    notes: list[str] = []
    outer, _thread.notes = _thread.notes, notes
    _count_recorders(1)
    try:
        yield notes
    finally:
        _thread.notes = outer
        _count_recorders(-1)


def _count_recorders(change: int) -> None:
    global _recorders
    with _lock:
        if not _recorders:
            _divert_warnings()
        _recorders += change
        if not _recorders:
            _shared.close()


def _divert_warnings() -> None:
    _shared.enter_context(warnings.catch_warnings())
    usual = warnings.showwarning

    def show(message: Any, category: type[Warning], *where: Any, **more: Any) -> None:
        if _thread.notes is None:
            return usual(message, category, *where, **more)
        if (note := f"{category.__name__}: {first_line(str(message))}") not in _thread.notes:
            _thread.notes.append(note)
        return None

    warnings.showwarning = show
    warnings.simplefilter("always", _Recorded)
