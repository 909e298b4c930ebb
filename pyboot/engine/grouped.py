"""Weights that are alike within groups of rows, so that a sum need not visit every row."""

import weakref
from functools import cached_property
from typing import Any

import numpy as np

from pyboot.checks import Array
from pyboot.engine.weights import Weights, as_floats


class Grouping:
    """The group of each row, as `codes` from 0 of which none is unused."""

    def __init__(self, codes: Array) -> None:
        self.codes, self.sizes = codes, np.bincount(codes)
        self.starts = self.sizes.cumsum() - self.sizes
        # Codes of one or two bytes are sorted by radix, many times as fast.
        self.order = np.argsort(codes.astype(np.min_scalar_type(len(self.sizes))), kind="stable")
        self._known: dict[int, tuple[weakref.ref[Array], Array]] = {}

    def sums(self, features: Array) -> Array:
        """Each group's sums, along the last axis."""
        return np.add.reduceat(features.take(self.order, -1), self.starts, axis=-1)

    def centred(self, features: Array) -> Array:
        """The deviations from each group's means, along the last axis."""
        return features - (self.sums(features) / self.sizes).take(self.codes, -1)

    def fixed_sums(self, features: Array) -> Array:
        """As `sums`, of an array that never changes. They are kept for as long as it lives."""
        known, key = self._known, id(features)
        if key not in known:
            known[key] = weakref.ref(features, lambda _: known.pop(key, None)), self.sums(features)
        return known[key][1]

    def __reduce__(self) -> tuple[Any, ...]:
        return Grouping, (self.codes,)


class ByGroup(Weights):
    """Each row has its group's weight. Sums are taken by group first, once for all blocks."""

    def __init__(self, of_groups: Weights, groups: Grouping, total: float | None = None) -> None:
        self.of_groups, self.groups, self.total = of_groups, groups, total

    @property
    def are_counts(self) -> bool:
        return self.of_groups.are_counts

    def __len__(self) -> int:
        return len(self.of_groups)

    @cached_property
    def array(self) -> Array:  # type: ignore[override]
        return self.of_groups.array.take(self.groups.codes, axis=1)

    def take(self, replicates: Array) -> "ByGroup":
        return ByGroup(self.of_groups.take(replicates), self.groups, self.total)

    def tile(self, columns: slice, rows: Array | slice = slice(None)) -> Array:
        if isinstance(rows, slice) or "array" in vars(self):
            return super().tile(columns, rows)
        # The whole block may be far too large to spell out for the sake of a few replicates.
        return self.take(rows).tile(columns)

    def sums(self, features: Array) -> Array:
        return self.of_groups.sums(self.groups.fixed_sums(features))


class Nudged(Weights):
    """Unit weights, but for one of `rows` in each replicate, and for the rest of its stratum.

    That row gains the replicate's `change`, and all in the stratum gain its `shift` besides.
    """

    def __init__(self, rows: Array, change: Array, shift: Array, strata: Grouping) -> None:
        self.rows, self.change, self.shift, self.strata = rows, change, shift, strata
        self.total = None

    @property
    def are_counts(self) -> bool:
        return self.change.dtype.kind != "f"

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def array(self) -> Array:  # type: ignore[override]
        return self._columns(slice(None))

    def _columns(self, columns: slice) -> Array:
        codes = self.strata.codes
        start, stop, _ = columns.indices(len(codes))
        weights = 1 + self.shift[:, None] * (codes[columns] == codes[self.rows, None])
        inside = np.flatnonzero((self.rows >= start) & (self.rows < stop))
        weights[inside, self.rows[inside] - start] += self.change[inside]
        return weights

    def take(self, replicates: Array) -> "Nudged":
        rows, change, shift = (each[replicates] for each in (self.rows, self.change, self.shift))
        return Nudged(rows, change, shift, self.strata)

    def tile(self, columns: slice, rows: Array | slice = slice(None)) -> Array:
        return as_floats(self.take(np.arange(len(self))[rows])._columns(columns))

    def sums(self, features: Array) -> Array:
        by_stratum = self.strata.fixed_sums(features)
        shifted = self.shift * by_stratum[:, self.strata.codes[self.rows]]
        return by_stratum.sum(axis=1) + (self.change * features[:, self.rows] + shifted).T
