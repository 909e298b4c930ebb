"""The fold runner: it has a predictor predict every split's held-out rows, a block at a time.

A *prediction* is an array whose last axis has the number, the GLM's mean or the class's code,
and then, if they were kept, the probabilities of the classes. One that failed is NaN.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from pyboot.checks import Array
from pyboot.crossval.splits import Splits
from pyboot.engine import Engine


@dataclass
class HeldOut:
    """What one or more candidate models predict for the held-out rows of some splits.

    Attributes
    ----------
    predictions
        A prediction for each candidate and row.
    failures
        Why a fit failed, under its split and candidate.
    notes
        How many fits each remark concerns.
    observed
        Each row's response, if that can differ between splits, as `y > median(y)` does.
    overall
        If it was asked for, each fit's loss on all the rows, by candidate and split.
    """

    predictions: Array
    failures: dict[tuple[int, int], str] = field(default_factory=dict)
    notes: Counter[str] = field(default_factory=Counter)
    observed: Array | None = None
    overall: Array | None = None

    @classmethod
    def blank(cls, candidates: int, rows: int, width: int) -> "HeldOut":
        return cls(np.full((candidates, rows, width), np.nan))

    @classmethod
    def join(cls, parts: Sequence["HeldOut"]) -> "HeldOut":
        """The parts' splits, one after another."""
        if len(parts) == 1:
            return parts[0]
        notes: Counter[str] = Counter()
        for part in parts:
            notes.update(part.notes)
        return cls(
            np.concatenate([part.predictions for part in parts], axis=1),
            {fit: why for part in parts for fit, why in part.failures.items()},
            notes,
            _side_by_side([part.observed for part in parts]),
            _side_by_side([part.overall for part in parts]),
        )


class FoldPredictor(ABC):
    """Fits candidates to the training rows of `splits`, and predicts the held-out rows."""

    def __init__(self, splits: Splits) -> None:
        self.splits = splits

    @property
    def threads(self) -> bool:
        """Whether it spends its time in NumPy, so that threads can share the work."""
        return True

    @property
    def block_size(self) -> int:
        return 1

    def blocks(self) -> Iterator[Array]:
        """The numbers of the splits, in the blocks that `predict` is to get. Any order will do."""
        count, size = len(self.splits), self.block_size
        return (np.arange(start, min(start + size, count)) for start in range(0, count, size))

    @abstractmethod
    def predict(self, block: Array) -> HeldOut:
        """The predictions for each of these splits' held-out rows, one split after another."""


def run_folds(predictor: FoldPredictor, engine: Engine) -> HeldOut:
    """The predictions for all the splits, with rows in the order of `splits.test`."""
    splits, blocks = predictor.splits, list(predictor.blocks())
    parts = engine.run(predictor.predict, blocks, len(splits), threads=predictor.threads)
    held, order = HeldOut.join(parts), np.concatenate(blocks)
    if (np.diff(order) < 0).any():
        rows = np.argsort(splits.places(order))
        held.predictions = held.predictions[:, rows]
        held.observed = None if held.observed is None else held.observed[rows]
        held.overall = None if held.overall is None else held.overall[:, np.argsort(order)]
    return held


def _side_by_side(parts: list[Array | None]) -> Array | None:
    arrays = [part for part in parts if part is not None]
    return np.concatenate(arrays, axis=-1) if arrays else None
