"""The former interface, until `training` has moved to `Splits` and `run_folds`."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from pyboot.crossval.control import splits_of
from pyboot.crossval.refits import GlmPredictor
from pyboot.crossval.runner import run_folds
from pyboot.crossval.scores import _standard_errors
from pyboot.crossval.splits import Observations, Splits

Plan = Resamples = Splits
Rows = Observations
Splits.standard_error = lambda self, row: _standard_errors(row[None], self)[0]  # type: ignore


def draw_resamples(*arguments: Any) -> Any:
    s = splits_of(*arguments)
    names = s.names if len(s) else []
    return SimpleNamespace(
        plan=s,
        usable=s.usable,
        sizes=s.distinct_sizes,
        is_pooled=s.is_pooled,
        notes=s.notes,
        names=names,
    )


def cross_fit(model: Any, plan: Splits, engine: Any, strict: bool) -> Any:
    held = run_folds(GlmPredictor(model, plan), engine)
    status = np.array(
        [s for s, note in GlmPredictor.troubles.items() for _ in range(held.notes[note])]
    )
    failures = {split: why for (split, _), why in held.failures.items()}
    return SimpleNamespace(predictions=held.predictions.ravel(), failures=failures, status=status)
