"""The bootstrap's two corrected estimates, "boot632" and "optimism_boot", as caret makes them.

Both need more predictions than those of the held-out rows. So the learner is given longer
splits, and the held-out rows are picked from its predictions afterwards.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pyboot.checks import Array, must_fit
from pyboot.crossval import HeldOut, Score, Scorer, Splits, bounds_of, known_mean

# The share of the rows that a large resample holds, or 0.632 (Efron 1983).
_IN_BAG = 1 - np.exp(-1)
# Each method's title, and how many sets of rows the fit to a resample predicts.
_METHODS = {"boot632": (".632 estimate", 1), "optimism_boot": ("corrected for optimism", 3)}

# The columns that a correction adds to the results.
Columns = dict[str, Array]


@dataclass(frozen=True)
class Estimate:
    """The plain estimate: the fit to each of the `splits` predicts its held-out rows."""

    splits: Splits

    @property
    def title(self) -> str:
        return ""

    @property
    def predicted(self) -> Splits:
        """The rows that each fit trains on, and all those that it predicts."""
        return self.splits

    def set_bounds(self, split: int) -> Array:
        """The bounds, within a split of `predicted`, of each set that caret predicts at once."""
        return np.array([0, self.splits.sizes[split]])

    def held_out(self, held: HeldOut) -> HeldOut:
        """The part of the predictions that is for the held-out rows."""
        return held

    def corrected(
        self, scores: dict[str, Score], scorer: Scorer, y: Array, predictions: Array
    ) -> tuple[dict[str, Score], Columns]:
        """The held-out `scores`, corrected with the `predictions` that follow `predicted`."""
        return scores, {}

    @property
    def suffixes(self) -> tuple[str, ...]:
        """What the added columns' names have after the metric's."""
        return ()


@dataclass(frozen=True)
class CorrectedEstimate(Estimate):
    """A first split trains on all rows and predicts them, which gives the apparent score.

    For the optimism, the fit to each resample then predicts three sets of rows: those that it
    holds out, all of them, and its own.
    """

    method: str

    @property
    def title(self) -> str:
        return _METHODS[self.method][0]

    @property
    def _sets(self) -> int:
        return _METHODS[self.method][1]

    @cached_property
    def _sizes(self) -> Array:
        """For each resample, the size of each set of rows."""
        splits = self.splits
        sizes = splits.sizes, np.full(len(splits), splits.n), splits.training_sizes
        return np.column_stack(sizes[: self._sets])

    @cached_property
    def predicted(self) -> Splits:
        splits, rows = self.splits, np.arange(self.splits.n)
        must_fit("The predicted rows", 8 * self._sizes.sum(), "Use fewer resamples.")
        trains = [splits.train_rows(split) for split in range(len(splits))]
        sets = [(splits.test_rows(i), rows, own)[: self._sets] for i, own in enumerate(trains)]
        return replace(
            splits,
            test=np.concatenate([rows, *(part for parts in sets for part in parts)]),
            bounds=bounds_of(np.append(splits.n, self._sizes.sum(axis=1))),
            train=[rows, *trains],
            repeat=np.arange(len(splits) + 1),
            usable=np.append(True, splits.usable),
        )

    def set_bounds(self, split: int) -> Array:
        return bounds_of(self._sizes[split - 1] if split else np.array([self.splits.n]))

    @cached_property
    def _is_held_out(self) -> Array:
        is_first = np.tile(np.arange(self._sets) == 0, len(self.splits))
        return np.repeat(np.append(False, is_first), np.append(self.splits.n, self._sizes))

    def held_out(self, held: HeldOut) -> HeldOut:
        failures = {(split - 1, i): why for (split, i), why in held.failures.items() if split}
        return HeldOut(held.predictions[:, self._is_held_out], failures, held.notes)

    @property
    def suffixes(self) -> tuple[str, ...]:
        return ("Apparent",) if self.method == "boot632" else ("Apparent", "Optimism")

    def corrected(
        self, scores: dict[str, Score], scorer: Scorer, y: Array, predictions: Array
    ) -> tuple[dict[str, Score], Columns]:
        others, bounds = ~self._is_held_out, bounds_of(np.append(len(y), self._sizes[:, 1:]))
        tables = scorer.by_part(y[self.predicted.test[others]], predictions[:, others], bounds)
        corrected, columns = {}, {}
        for name, score in scores.items():
            table = tables.get(name, np.full((len(predictions), len(bounds) - 1), np.nan))
            apparent = columns[f"{name}Apparent"] = table[:, 0]
            if self.method == "boot632":
                change = _IN_BAG * (score.mean - apparent)
            else:
                change = columns[f"{name}Optimism"] = known_mean(table[:, 1::2] - table[:, 2::2])
            corrected[name] = replace(score, mean=apparent + change)
        return corrected, columns


def estimate_of(method: str, splits: Splits) -> Estimate:
    return CorrectedEstimate(splits, method) if method in _METHODS else Estimate(splits)
