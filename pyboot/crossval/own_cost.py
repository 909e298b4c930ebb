"""The caller's own cost: by blocks where it is needed many times, or else one call at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyboot.blockwise import (
    BlockArguments,
    ByBlocks,
    Numbers,
    Resamples,
    Rows,
    Selection,
    Traced,
    Unknown,
    block_size_for,
)
from pyboot.checks import Array, show
from pyboot.engine import Weights

# A block costs about as much as this many plain calls of a short function.
_FEWEST_CALLS = 16


class OwnCost:
    """``cost(y, predicted)`` as a measure. It gets copies, which it may change.

    `obstacle` is what rules out blocks, once that is known.
    """

    def __init__(self, function: Callable[[Array, Array], Any]) -> None:
        self.function, self.obstacle, self.has_run_blocks = function, "", False

    @property
    def how(self) -> str:
        """How it has run, for the printout. Of a few calls there is nothing to say."""
        if self.obstacle:
            return f"one call at a time, because of {self.obstacle}"
        return "by blocks" if self.has_run_blocks else ""

    def __call__(self, y: Array, predictions: Array) -> Array:
        """The cost of each row of predictions."""
        means, size = predictions[..., 0], block_size_for(len(y))
        blocks = (_Predictions(y, means[i : i + size]) for i in range(0, len(means), size))
        return np.concatenate([self._of_block(block, self._of_call) for block in blocks])

    def of_folds(self, y: Array, means: Array, bounds: Array) -> Array:
        """The cost of the rows between each two `bounds`. Folds of one size make a block."""
        sizes = np.diff(bounds)
        costs, is_done = np.empty(len(sizes)), np.zeros(len(sizes), bool)
        for size in np.unique(sizes):
            folds = np.flatnonzero(sizes == size)
            rows = bounds[folds, None] + np.arange(size)
            if (found := self._by_blocks(_Predictions(y[rows], means[rows]))) is not None:
                costs[folds], is_done[folds] = found, True
        for fold in np.flatnonzero(~is_done):
            rows = np.arange(bounds[fold], bounds[fold + 1])
            costs[fold] = self._of_call(y[rows], means[rows])
        return costs

    def of_subsets(self, y: Array, means: Array, keep: Array) -> Array:
        """The cost of the rows that each row of `keep` marks. It is NaN where it is undefined."""

        def unless_undefined(*arguments: Array) -> float:
            try:
                return self._of_call(*arguments)
            except (ValueError, ZeroDivisionError):
                return np.nan

        return self._of_block(_Subsets(y, means, keep), unless_undefined)

    def _of_block(self, block: BlockArguments, one_call: Callable[..., float]) -> Array:
        if (found := self._by_blocks(block)) is not None:
            return found
        return np.array([one_call(*block.real(i)) for i in range(len(block))])

    def _by_blocks(self, block: BlockArguments) -> Array | None:
        if len(block) < _FEWEST_CALLS or self.obstacle:
            return None
        try:
            costs, _ = ByBlocks(self.function, _number, 1)(block, checks=not self.has_run_blocks)
        except Unknown as unknown:
            self.obstacle = str(unknown)
            return None
        self.has_run_blocks = True
        return costs[:, 0]

    def _of_call(self, y: Array, means: Array) -> float:
        return _number(self.function(y, means))


def _number(value: Any) -> float:
    if (number := np.asarray(value)).size != 1 or number.dtype.kind not in "biuf":
        raise TypeError(f"cost must return one number, not {show(value)}.")
    return float(number.item())


@dataclass(frozen=True)
class _Predictions:
    """The cost's arguments for a block: a row of `means` for each call, and `y` or a row of it."""

    y: Array
    means: Array

    def __len__(self) -> int:
        return len(self.means)

    def real(self, replicate: int) -> tuple[Array, Array]:
        y = self.y[replicate] if self.y.ndim == 2 else self.y
        return y.copy(), self.means[replicate].copy()

    def traced(self, replicates: Array) -> tuple[Any, Traced]:
        y, means = self.real(replicates[0])
        rows = slice(None) if len(replicates) == len(self) else replicates
        observed = Traced(y, Numbers(self.y[rows])) if self.y.ndim == 2 else y
        return observed, Traced(means, Numbers(self.means[rows]))


@dataclass(frozen=True)
class _Subsets:
    """The cost's arguments for a block: the rows that each row of `keep` marks."""

    y: Array
    means: Array
    keep: Array

    def __len__(self) -> int:
        return len(self.keep)

    def real(self, replicate: int) -> tuple[Array, Array]:
        return self.y[self.keep[replicate]], self.means[self.keep[replicate]]

    def traced(self, replicates: Array) -> tuple[Traced, Traced]:
        y, means = self.real(replicates[0])
        selection = Selection(Resamples(Weights(self.keep[replicates].view(np.uint8)), len(self.y)))
        return Traced(y, Rows(selection, self.y)), Traced(means, Rows(selection, self.means))
