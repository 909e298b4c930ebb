"""The values in a block. One that is the same in every replicate is just the real object."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from pyboot.blockwise.selection import Selection
from pyboot.checks import Array

# The relative rounding error of a sum, beside the same sum in another order.
ROUNDING = 1e-14
# A spread that is this small a share of the values has too few digits for two ways to agree.
FLAT = 1e-6


@dataclass(frozen=True, eq=False)
class Numbers:
    """An array whose first axis is the replicate.

    `error` is how far, relatively, the cells may be from those of a plain computation: for all
    replicates, or for each. At 0 they are the same to the last bit, so ties among them are real.
    """

    cells: Array
    error: float | Array = 0.0


@dataclass(frozen=True, eq=False)
class Rows:
    """Values of the rows that a selection picks.

    `data` covers all the rows, picked or not: a real column, array or frame, or where the values
    differ between replicates, `Numbers` whose second axis is the row.
    """

    selection: Selection
    data: Any

    @property
    def is_fixed(self) -> bool:
        return not isinstance(self.data, Numbers)


@dataclass(frozen=True, eq=False)
class Frame:
    """The `rows` of a data frame, with some `columns` that were replaced or added since.

    Each of those is a function that gives its value, since most are never used.
    """

    rows: Rows
    columns: dict[Any, Callable[[], Rows | Numbers]] = field(default_factory=dict)

    @classmethod
    def of(cls, rows: Rows, columns: dict[Any, Any]) -> "Frame":
        """From columns whose values are already known."""
        return cls(rows, {name: partial(columns.__getitem__, name) for name in columns})
