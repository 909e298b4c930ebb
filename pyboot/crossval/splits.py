"""`Splits`, the one type for folds and resamples, and `Observations`, the rows that they divide.

Splits are a plain value that knows no model. They are made in `partitions` (as R's cv.glm does),
`control` (as caret does) and `given` (the caller's own).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from pyboot.checks import Array, must_fit, plural
from pyboot.data import Factor, Table, Value, as_factor, copies_in, strata_of_groups, take
from pyboot.engine import LeaveOut, Weights

# What drawing one repeat holds: two positions for each row, and the arrays' own overhead.
_BYTES_PER_ROW, _BYTES_PER_REPEAT = 16, 1000


@dataclass(frozen=True, eq=False)
class Splits:
    """Divisions of `n` rows into training rows and held-out rows.

    Attributes
    ----------
    test, bounds
        Split `i` holds out the rows `test[bounds[i]:bounds[i + 1]]`.
    train
        Each split's training rows, which may recur. None means all that it does not hold out.
    repeat
        Each split's repeat, within which no row is held out twice.
    K
        The number of folds in a repeat, including any that R's draws leave empty.
    usable
        A mark for each split that was drawn or given: False if it was left out as empty.
    originals
        As for `Observations`.
    is_seeded, is_shuffled
        Whether the splits depend on the call's seed, and whether they are random at all.
    is_always_pooled
        Whether metrics are pooled whatever the folds' sizes, as under caret's "LOOCV".
    never_held_out
        How many rows the plan keeps for training alone, such as the first window of time slices.
    """

    n: int
    test: Array
    bounds: Array
    train: Sequence[Array] | None
    repeat: Array
    K: int
    label: str
    usable: Array
    originals: Array | None = None
    notes: tuple[str, ...] = ()
    is_seeded: bool = False
    is_shuffled: bool = False
    is_always_pooled: bool = False
    never_held_out: int = 0

    @classmethod
    def from_labels(cls, rows: "Observations", labels: Sequence[Array], label: str) -> "Splits":
        """From each repeat's fold numbers, one for each row. Fold -1 is never held out."""
        orders = [np.argsort(run, kind="stable")[np.count_nonzero(run < 0) :] for run in labels]
        sizes = [counts[counts > 0] for counts in (np.bincount(run[run >= 0]) for run in labels)]
        repeat = np.repeat(np.arange(len(sizes)), list(map(len, sizes)))
        test, bounds = np.concatenate(orders), bounds_of(np.concatenate(sizes))
        K, usable = len(repeat) // len(labels), np.ones(len(repeat), dtype=bool)
        return cls(len(rows), test, bounds, None, repeat, K, label, usable, rows.originals)

    @classmethod
    def from_positions(
        cls,
        rows: "Observations",
        tests: Sequence[Array],
        trains: Sequence[Array] | None,
        label: str,
        *,
        are_independent: bool = False,
    ) -> "Splits":
        """From each split's held-out and training rows. Splits that hold none out are left out.

        Splits that `are_independent` are never read as the folds of a repeat.
        """
        n, usable = len(rows), np.array([len(test) > 0 for test in tests])
        kept = np.flatnonzero(usable).tolist()
        for i in kept:
            if len(tests[i]) >= n or (trains is not None and not len(trains[i])):
                raise ValueError(f"Split {i} needs both training rows and held-out rows.")
        tests, train = [tests[i] for i in kept], trains and [trains[i] for i in kept]
        test, bounds = np.concatenate(tests), bounds_of(np.array(list(map(len, tests))))
        repeat = np.arange(len(tests)) if are_independent else _repeats(n, tests)
        K, lost = len(tests) // (int(repeat[-1]) + 1), len(usable) - len(kept)
        notes = (f"Left out {plural(lost, 'resample')} that held out no row.",) if lost else ()
        return cls(n, test, bounds, train, repeat, K, label, usable, rows.originals, notes)

    @classmethod
    def k_fold(
        cls, rows: "Observations", labels: Sequence[Array], K: int, is_stratified: bool
    ) -> "Splits":
        """From the fold numbers that were drawn for each repeat."""
        label = "stratified " * is_stratified + "grouped " * (rows.groups is not None) + f"{K}-fold"
        return replace(cls.from_labels(rows, labels, label), K=K, is_seeded=True, is_shuffled=True)

    @classmethod
    def leave_each_out(cls, rows: "Observations") -> "Splits":
        if rows.groups is not None:
            return cls.from_labels(rows, [rows.groups.codes], "leave-one-group-out")
        n = len(rows)
        repeat, usable = np.zeros(n, dtype=np.intp), np.ones(n, dtype=bool)
        return cls(n, np.arange(n), np.arange(n + 1), None, repeat, n, "leave-one-out", usable)

    @classmethod
    def none(cls, rows: "Observations") -> "Splits":
        return cls.from_labels(rows, [np.full(len(rows), -1)], "none")

    def __len__(self) -> int:
        return len(self.repeat)

    @property
    def repeats(self) -> int:
        return int(self.repeat[-1]) + 1

    @property
    def description(self) -> str:
        repeated = f", {self.repeats} repeats" if self.repeats > 1 else ""
        return f"{self.label}{repeated}, on {self.n:,} rows"

    @property
    def fold(self) -> Array:
        """Each split's number within its repeat."""
        return np.arange(len(self)) - np.searchsorted(self.repeat, self.repeat)

    @property
    def names(self) -> list[str]:
        """caret's names, which count from 1."""
        if self.are_independent:
            return _numbered("Resample", np.flatnonzero(self.usable))
        folds = _numbered("Fold", self.fold)
        if self.repeats == 1:
            return folds
        return list(map(".".join, zip(folds, _numbered("Rep", self.repeat), strict=True)))

    @cached_property
    def sizes(self) -> Array:
        """How many rows each split holds out."""
        return np.diff(self.bounds)

    @property
    def distinct_sizes(self) -> Array:
        """As `sizes`, with the copies of a row counted once."""
        if self.originals is None:
            return self.sizes
        return np.add.reduceat(self.originals[self.test] == self.test, self.bounds[:-1], dtype=int)

    @property
    def training_sizes(self) -> Array:
        return self.n - self.sizes if self.train is None else np.array(list(map(len, self.train)))

    @cached_property
    def leaves_one_out(self) -> bool:
        return self.train is None and len(self.test) == len(self)

    @property
    def are_independent(self) -> bool:
        """Whether each split is a repeat of its own, as a bootstrap resample is."""
        return len(self) == self.repeats

    @cached_property
    def are_exchangeable(self) -> bool:
        """Whether they are known to treat all rows alike, which splits in time do not."""
        if self.is_shuffled:
            return True
        is_even = np.ptp(np.bincount(self.test, minlength=self.n)) == 0
        return bool(is_even and (self.training_sizes + self.sizes == self.n).all())

    @property
    def has_single_rows(self) -> bool:
        """Whether some folds are one row, on which an RMSE or an AUC is not what it says.

        Among independent splits, a stray one does not count.
        """
        is_single = self.distinct_sizes == 1
        return bool(is_single.all() if self.are_independent else is_single.any())

    @cached_property
    def is_pooled(self) -> bool:
        """Whether metrics are computed on each of the `pools`, and not on each split."""
        return len(self) > 0 and (self.is_always_pooled or self.has_single_rows)

    @property
    def pools(self) -> list[Array]:
        """The splits to score together: each repeat's, or all if they are independent."""
        return np.split(np.arange(len(self)), self.pool_bounds[1:-1])

    @property
    def pool_bounds(self) -> Array:
        """The first split of each pool, and then the number of splits."""
        sizes = np.array([len(self)]) if self.are_independent else np.bincount(self.repeat)
        return bounds_of(sizes)

    def test_rows(self, split: int) -> Array:
        return self.test[self.bounds[split] : self.bounds[split + 1]]

    def train_rows(self, split: int) -> Array:
        if self.train is not None:
            return self.train[split]
        return np.delete(np.arange(self.n), self.test_rows(split))

    def places(self, block: Array) -> Array:
        """Where in `test` the held-out rows of a block of splits are."""
        sizes = self.sizes[block]
        shifts = self.bounds[block] - (np.cumsum(sizes) - sizes)
        return np.repeat(shifts, sizes) + np.arange(sizes.sum())

    def weights(self, block: Array) -> Weights:
        """For each split of a block, how often it trains on each row."""
        if self.leaves_one_out:
            return LeaveOut(self.test[block], self.n)
        if self.train is not None:
            return Weights(np.array([np.bincount(self.train[i], minlength=self.n) for i in block]))
        kept = np.ones((len(block), self.n), dtype=np.uint8)
        kept[np.repeat(np.arange(len(block)), self.sizes[block]), self.test[self.places(block)]] = 0
        return Weights(kept)


@dataclass(frozen=True, eq=False)
class Observations:
    """What is split: the `positions` of the rows of `table` that are used, with their response.

    Inside `boot`, a row can have copies, and `originals` then has the first copy of each row.
    """

    table: Table
    positions: Array
    y: Value
    strata: Factor | None = None
    given_groups: Factor | None = None
    originals: Array | None = None

    @classmethod
    def of(
        cls, table: Table, positions: Array, y: Value, strata: Any, groups: Any
    ) -> "Observations":
        """`strata` and `groups` are as the caller gave them."""

        def read(argument: str, given: Any) -> Factor | None:
            return None if given is None else table.groups(argument, given, positions)

        copies = copies_in(table.data)
        originals = None if copies is None else first_copies(copies[positions])
        return cls(table, positions, y, read("strata", strata), read("groups", groups), originals)

    def __len__(self) -> int:
        return len(self.positions)

    @cached_property
    def groups(self) -> Factor | None:
        """The rows that must stay together: the `given_groups`, and the copies of a row."""
        if self.originals is None:
            return self.given_groups
        if self.given_groups is None:
            return as_factor(self.originals.astype(float))
        return _merged_by_copies(self.given_groups, self.originals)

    @cached_property
    def distinct(self) -> Array:
        """The rows that are no copy of an earlier one."""
        return np.arange(len(self)) if self.originals is None else np.unique(self.originals)

    @property
    def units(self) -> int:
        """How many things are dealt to the splits: groups if there are any, and otherwise rows."""
        return len(self if self.groups is None else self.groups.levels)

    @property
    def unit_classes(self) -> Value:
        """What is spread evenly over the splits, with a value for each unit."""
        if self.given_groups is None or self.groups is None:
            return take(self.y if self.strata is None else self.strata, self.distinct)
        if self.strata is None:
            return as_factor(np.zeros(self.units))
        return replace(self.strata, codes=strata_of_groups(self.strata, self.groups, "group"))

    def fold_count(self, argument: str, k: int | None) -> int:
        """`k`, but no more than the units that copies leave. By default, a fold for each unit."""
        most = len(self if self.given_groups is None else self.given_groups.levels)
        if (k or 2) > most or self.units < 2:
            noun = "rows" if self.given_groups is None else "groups"
            count = most if (k or 2) > most else self.units
            raise ValueError(
                f"{argument}={k or 2} folds need as many {noun}, but there are {count}."
            )
        return min(k or most, self.units)


def check_size(n: int, repeats: int) -> None:
    size = repeats * (_BYTES_PER_ROW * n + _BYTES_PER_REPEAT)
    must_fit(f"{repeats:,} repeats on {n:,} rows", size, "Use fewer repeats.")


def bounds_of(sizes: Array) -> Array:
    """Where consecutive runs of these sizes start, and where the last one ends."""
    return np.concatenate([[0], sizes.cumsum()])


def first_copies(copies: Array) -> Array | None:
    """For each row, the first one that has its code. None if no two rows share a code."""
    _, firsts, owners = np.unique(copies, return_index=True, return_inverse=True)
    return firsts[owners] if len(firsts) < len(copies) else None


def _numbered(prefix: str, positions: Array) -> list[str]:
    width = len(str(positions.max() + 1))
    return [f"{prefix}{position + 1:0{width}}" for position in positions.tolist()]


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


def _merged_by_copies(groups: Factor, originals: Array) -> Factor:
    """The groups, with any that share copies of a row made one, under the label of the first."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    pairs, count = (groups.codes, groups.codes[originals]), len(groups.levels)
    links = coo_array((np.ones(len(originals)), pairs), shape=(count, count))
    merged = connected_components(links, directed=False)[1]
    firsts = np.unique(merged, return_index=True)[1]
    return Factor(merged[groups.codes].astype(np.intp), tuple(groups.levels[i] for i in firsts))
