"""caret's `preProcess`: changes to the predictors that are learned from training rows."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

from pyboot.checks import Array, one_of, show
from pyboot.training.inputs import Examples

# The steps that only shift and stretch each column.
RESCALINGS = frozenset({"center", "scale", "range"})

_STEPS = ("zv", "nzv", "center", "scale", "range", "pca")
# caret's `thresh`: the principal components that are kept hold this share of the variance.
_VARIANCE_KEPT = 0.95
# A component with less than this share of the first one's variance is rounding error.
_EMPTY_COMPONENT = 1e-13
# caret's `freqCut` and `uniqueCut`, for "nzv".
_FREQUENCY_RATIO, _ROWS_PER_VALUE = 19, 10


def steps_of(given: Any) -> tuple[str, ...]:
    """The steps in the order in which they run, whatever the order given."""
    names = [] if given is None else [given] if isinstance(given, str) else given
    if not isinstance(names, Iterable):
        raise TypeError(f"pre_process must be a list of names, not {show(given)}.")
    steps = {one_of("pre_process", name, _STEPS) for name in names}
    if "range" in steps and steps & {"center", "scale", "pca"}:
        raise ValueError(f"pre_process={show(given)} rescales twice. Leave out 'range'.")
    steps |= {"center", "scale"} if "pca" in steps else set()
    return tuple(step for step in _STEPS if step in steps)


@dataclass(frozen=True)
class Processing:
    """Learned steps. Calling it gives (x[:, kept] - centre) / spread @ rotation."""

    kept: Array
    centre: Array | float
    spread: Array | float
    rotation: Array | None = None

    def __call__(self, examples: Examples) -> Examples:
        x = examples.x if self.kept.all() else examples.x[:, self.kept]
        x = (x - self.centre) / self.spread
        names = list(compress(examples.names, self.kept.tolist()))
        if self.rotation is not None:
            x, names = x @ self.rotation, [f"PC{j + 1}" for j in range(self.rotation.shape[1])]
        return replace(examples, x=x, names=tuple(names), design=None)


def learn(steps: tuple[str, ...], x: Array) -> Processing:
    """What `steps` make of the training rows `x`."""
    low, width = x.min(axis=0), np.ptp(x, axis=0)
    kept = width > 0 if {"zv", "nzv", "pca"} & set(steps) else np.ones(len(low), dtype=bool)
    if "nzv" in steps:
        distinct = 1 + np.count_nonzero(np.diff(np.sort(x, axis=0), axis=0), axis=0)
        few = np.flatnonzero(kept & (distinct <= len(x) / _ROWS_PER_VALUE))
        kept[few] = [not _has_dominant_value(x[:, column]) for column in few]
    if not kept.any():
        raise ValueError("pre_process leaves no predictor.")
    x, low, width = (x if kept.all() else x[:, kept]), low[kept], width[kept]
    if "range" in steps:
        return Processing(kept, low, np.where(width > 0, width, 1))
    # Measured from each column's least value, a large shift costs the sums no digits.
    above = x - low
    centre = low + above.mean(axis=0) if "center" in steps else 0.0
    spread = np.where(width > 0, above.std(axis=0, ddof=len(x) > 1), 1) if "scale" in steps else 1.0
    rotation = _components((x - centre) / spread) if "pca" in steps else None
    return Processing(kept, centre, spread, rotation)


def stretches(steps: tuple[str, ...], x: Array) -> Array:
    """What rescaling would multiply each column of `x` by. Of a constant one, infinity."""
    width = np.ptp(x, axis=0)
    spread = width if "range" in steps else 1
    if "scale" in steps:
        spread = x.std(axis=0, ddof=len(x) > 1)
    with np.errstate(divide="ignore"):
        return 1 / np.where(width > 0, spread, 0)


def stretches_without_each(steps: tuple[str, ...], x: Array) -> Array:
    """For each row, the `stretches` of all the others. Large ones may be inexact or NaN."""
    ends = np.partition(x, [0, 1, -2, -1], axis=0)
    width = np.where(x == ends[-1], ends[-2], ends[-1]) - np.where(x == ends[0], ends[1], ends[0])
    spread = width if "range" in steps else 1
    with np.errstate(divide="ignore", invalid="ignore"):
        if "scale" in steps:
            # Measured from each column's least value, a large shift costs the sums no digits.
            n, above = len(x), x - ends[0]
            squares = np.square(above - above.mean(axis=0))
            spread = np.sqrt((squares.sum(axis=0) - squares * n / (n - 1)) / (n - 2))
        return 1 / np.where(width > 0, spread, 0)


def _has_dominant_value(column: Array) -> bool:
    """caret's rule for a column of few distinct values: one is far commoner than the next."""
    counts = np.sort(np.unique(column, return_counts=True)[1])
    return bool(counts[-1] > _FREQUENCY_RATIO * counts[-2])


def _components(x: Array) -> Array:
    """The directions that hold 95% of the variance and, as in caret, two if there are two."""
    if len(x) > x.shape[1]:
        variances, directions = (part[..., ::-1] for part in np.linalg.eigh(x.T @ x))
    else:
        variances, scores = (part[..., ::-1] for part in np.linalg.eigh(x @ x.T))
        directions = x.T @ scores
        directions /= np.maximum(np.linalg.norm(directions, axis=0), np.finfo(float).tiny)
    count = 1 + np.argmax(np.cumsum(variances) > _VARIANCE_KEPT * variances.sum())
    rank = np.count_nonzero(variances > _EMPTY_COMPONENT * variances[0])
    return directions[:, : min(max(count, 2), rank)]
