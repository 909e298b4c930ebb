"""The values of an expression that have an entry for each row of the data."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pyboot.checks import Array
from pyboot.data import Logical, Value, blank, is_missing, numeric
from pyboot.engine import Weights


@dataclass(frozen=True)
class Rows:
    """`keep` picks some of the rows, by the `conditions` in brackets.

    After c(), `parts` has the length of each part joined, or None for one with the data's rows.
    A value that is not `Rows` is a constant, or has a row for each replicate.
    """

    value: Value
    keep: Array | None = None
    conditions: tuple[str, ...] = ()
    parts: tuple[int | None, ...] = (None,)

    def where(self, condition: Logical, text: str) -> "Rows":
        """As in R, a condition that is missing picks a missing value."""
        keep, unknown = condition.values != 0, is_missing(condition)
        return Rows(
            blank(self.value, unknown) if unknown.any() else self.value,
            keep if self.keep is None else keep & self.keep,
            (*self.conditions, text),
            self.parts,
        )

    def weights(self, of_data: Weights) -> Weights:
        if self.parts == (None,):
            return of_data
        each = (
            of_data if size is None else Weights.ones(len(of_data), size) for size in self.parts
        )
        return Weights(np.hstack([weights.array for weights in each]))


def bare(value: Any) -> Value:
    return value.value if isinstance(value, Rows) else value


def alike(values: list[Any]) -> Rows | None:
    """The first of the values that has rows. All that have must have the same ones."""
    rows = [value for value in values if isinstance(value, Rows)]
    if len({(value.conditions, value.parts) for value in rows}) > 1:
        raise ValueError("it pairs values of different rows. Give each the same [condition].")
    return rows[0] if rows else None


def combined(values: list[Any]) -> Any:
    """R's c()."""
    if len(values) == 1:
        return values[0]
    arrays = [np.atleast_1d(numeric(bare(value))) for value in values]
    if not any(isinstance(value, Rows) for value in values):
        return _joined(arrays)
    rows = [
        v if isinstance(v, Rows) else Rows(v, parts=(x.shape[-1],))
        for v, x in zip(values, arrays, strict=True)
    ]
    keeps = [
        np.ones(x.shape[-1], bool) if r.keep is None else r.keep
        for r, x in zip(rows, arrays, strict=True)
    ]
    conditions = tuple(" ".join(each.conditions) for each in rows)
    return Rows(_joined(arrays), _joined(keeps), conditions, sum((each.parts for each in rows), ()))


def _joined(arrays: list[Array]) -> Array:
    replicates = np.broadcast_shapes(*(array.shape[:-1] for array in arrays))
    return np.concatenate([np.broadcast_to(x, (*replicates, x.shape[-1])) for x in arrays], axis=-1)
