"""A plan of splits into training and held-out rows. It is a plain value that knows no model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pyboot.checks import Array, must_fit
from pyboot.engine import LeaveOut, Weights


@dataclass(frozen=True)
class Plan:
    """Split `i` holds out `test[bounds[i]:bounds[i + 1]]` of `n` rows, and is in `repeat[i]`.

    It trains on `train[i]`, in which rows may recur, or without `train` on all other rows.
    No row is held out twice in one repeat.
    """

    n: int
    test: Array
    bounds: Array
    repeat: Array
    label: str
    train: Sequence[Array] | None = None

    def __len__(self) -> int:
        return len(self.repeat)

    @cached_property
    def sizes(self) -> Array:
        return np.diff(self.bounds)

    @property
    def training_sizes(self) -> Array:
        return self.n - self.sizes if self.train is None else np.array(list(map(len, self.train)))

    @property
    def repeats(self) -> int:
        return int(self.repeat[-1]) + 1

    @cached_property
    def leaves_one_out(self) -> bool:
        return self.train is None and len(self.test) == len(self)

    @property
    def is_symmetric(self) -> bool:
        """Whether all rows are held out equally often, and each split trains on all others."""
        is_even = np.ptp(np.bincount(self.test, minlength=self.n)) == 0
        return bool(is_even and (self.training_sizes + self.sizes == self.n).all())

    @property
    def pools(self) -> list[Array]:
        """The splits to score together: each repeat's, or all, where each split stands alone."""
        splits = np.arange(len(self))
        if len(self) == self.repeats:
            return [splits]
        return np.split(splits, np.flatnonzero(np.diff(self.repeat)) + 1)

    def test_rows(self, split: int) -> Array:
        return self.test[self.bounds[split] : self.bounds[split + 1]]

    def train_rows(self, split: int) -> Array:
        if self.train is not None:
            return self.train[split]
        return np.delete(np.arange(self.n), self.test_rows(split))

    def places(self, splits: Array) -> Array:
        """Where in `test` the held-out rows of these splits are."""
        sizes = self.sizes[splits]
        return np.repeat(self.bounds[splits] - np.cumsum(sizes) + sizes, sizes) + np.arange(
            sizes.sum()
        )

    def weights(self, splits: Array) -> Weights:
        if self.leaves_one_out:
            return LeaveOut(self.test[splits], self.n)
        if self.train is not None:
            return Weights(np.array([np.bincount(self.train[i], minlength=self.n) for i in splits]))
        kept = np.ones((len(splits), self.n), dtype=np.uint8)
        kept[
            np.repeat(np.arange(len(splits)), self.sizes[splits]), self.test[self.places(splits)]
        ] = 0
        return Weights(kept)

    def standard_error(self, scores: Array) -> float:
        """The splits' standard deviation over √K, averaged over the repeats.

        Where each split stands alone, 1 / K is the share of the rows that one holds out.
        """
        scored = np.isfinite(scores)
        if len(self) == self.repeats:
            share = self.sizes.mean() / self.n
            return float(scores[scored].std(ddof=1) * share**0.5) if scored.sum() > 1 else np.nan
        runs = [scores[scored & (self.repeat == repeat)] for repeat in range(self.repeats)]
        errors = [run.std(ddof=1) / len(run) ** 0.5 for run in runs if len(run) > 1]
        return float(np.mean(errors)) if errors else np.nan


def check_size(n: int, repeats: int) -> None:
    must_fit(f"{repeats:,} repeats on {n:,} rows", 8 * n * repeats, "Use fewer repeats.")


def leave_one_out(n: int) -> Plan:
    return Plan(n, np.arange(n), np.arange(n + 1), np.zeros(n, dtype=np.intp), "leave-one-out")


def from_labels(labels: Sequence[Array], label: str) -> Plan:
    """A plan from each repeat's fold numbers, one for each row; -1 is never held out."""
    orders = [np.argsort(run, kind="stable")[np.count_nonzero(run < 0) :] for run in labels]
    sizes = [counts[counts > 0] for counts in (np.bincount(run[run >= 0]) for run in labels)]
    repeat = np.repeat(np.arange(len(sizes)), list(map(len, sizes)))
    bounds = np.append(0, np.cumsum(np.concatenate(sizes)))
    return Plan(len(labels[0]), np.concatenate(orders), bounds, repeat, label)


def from_splits(n: int, tests: Sequence[Array], trains: Sequence[Array] | None, label: str) -> Plan:
    """A plan from each split's held-out positions and, optionally, its training positions."""
    if not len(tests):
        raise ValueError("folds has no splits.")
    for split, test in enumerate(tests):
        if not 0 < len(test) < n or (trains is not None and not len(trains[split])):
            raise ValueError(f"Split {split} needs both training rows and held-out rows.")
    bounds = np.append(0, np.cumsum(list(map(len, tests))))
    return Plan(n, np.concatenate(tests), bounds, _repeats(n, tests), label, trains)


def _repeats(n: int, tests: Sequence[Array]) -> Array:
    """Runs of splits that share no row are repeats, if each run holds out all rows."""
    repeat, seen, current = [], np.zeros(n, dtype=bool), 0
    for test in tests:
        if seen[test].any():
            if not seen.all():
                return np.arange(len(tests))
            seen[:], current = False, current + 1
        seen[test] = True
        repeat.append(current)
    return np.array(repeat)
