"""Which rows of a resample are copies of one original row.

A statistic may cross-validate its resample. A row that is held out while its copy is trained on
makes the error too small, so every split keeps copies together.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pyboot.checks import Array
from pyboot.context import call_context

# Where rows cannot be traced, equal rows are kept together, which keeps all copies together.
# That is refused if it leaves under this share of the groups that the true copies would make.
_FEWEST_DISTINCT = 0.5


class Draw(NamedTuple):
    """The replicate being computed: the `positions` of its rows in the original `data`.

    The `renamed` columns give each copy of a cluster its own name, so copies differ in them.
    """

    data: Any
    positions: Array
    renamed: tuple[Any, ...] = ()
    # Whether the copies of a row reach the statistic under that row's label.
    keeps_labels: bool = True
    # In a bootstrap within a bootstrap, the replicate that `data` came from.
    outer: "Draw | None" = None

    @property
    def distinct_share(self) -> float:
        """The share of the rows that are not copies; about that, if there is an outer draw."""
        own = np.count_nonzero(np.bincount(self.positions)) / len(self.positions)
        return float(own * (self.outer.distinct_share if self.outer else 1))


def copies_in(frame: pd.DataFrame) -> Array | None:
    """A code for each row, equal for copies of one original row.

    None outside a replicate, or if no row repeats. The statistic may have made `frame` in any
    way, so its rows are traced by their order or their labels, and then checked against the values.
    If no tracing passes, all equal rows count as copies.
    """
    draw = call_context().draw
    if draw is None or draw.distinct_share == 1 or frame.empty:
        return None
    columns = [(name, _codes(x)) for name, x in frame.items() if name not in draw.renamed]
    repeating = [codes for _, codes in columns if _repeats(codes)]
    if not repeating:
        return None
    if draw.outer and draw.outer.distinct_share < 1:
        return _equal_rows(columns, draw)
    for origins in map(_codes, _possible_origins(frame.index, draw)):
        if _repeats(origins) and _values_agree(repeating, origins):
            return origins
    return _equal_rows(columns, draw)


def _equal_rows(columns: list[tuple[Any, Array]], draw: Draw) -> Array | None:
    # A new column in which nothing repeats, such as a row number, would hide the copies.
    given = getattr(draw.data, "columns", ())
    if any(name in given for name, _ in columns):
        columns = [(name, codes) for name, codes in columns if name in given or _repeats(codes)]
    table = np.column_stack([codes for _, codes in columns])
    equal = np.unique(table, axis=0, return_inverse=True)[1].ravel()
    if equal.max() + 1 < _FEWEST_DISTINCT * draw.distinct_share * len(equal):
        raise ValueError(
            "A split must keep the copies of a resampled row together, but these rows cannot be "
            "traced, and too many are equal. Pass a pandas object with the resample's row labels"
        )
    return equal if _repeats(equal) else None


def _possible_origins(labels: pd.Index, draw: Draw) -> Iterator[Any]:
    """Each row's original, if rows are in the replicate's order, or else going by their labels.

    A label is the original row's, or after `reset_index` a position in the replicate.
    """
    size = len(draw.positions)
    if len(labels) == size:
        yield draw.positions
    if draw.keeps_labels and labels.has_duplicates:
        yield labels.to_flat_index()
    elif labels.dtype.kind == "i" and labels.min() >= 0 and labels.max() < size:
        yield draw.positions[labels]


def _values_agree(columns: list[Array], origins: Array) -> bool:
    """Whether the supposed copies agree in every column, or in one that tells all rows apart."""
    first = np.unique(origins, return_index=True)[1][origins]
    agreeing = [codes for codes in columns if np.array_equal(codes, codes[first])]
    return len(agreeing) == len(columns) or any(c.max() == origins.max() for c in agreeing)


def _codes(values: Any) -> Array:
    try:
        return np.asarray(pd.factorize(values, use_na_sentinel=False)[0])
    except TypeError:  # cells that cannot be hashed, such as lists
        return _codes(values.map(repr))


def _repeats(codes: Array) -> bool:
    return bool(np.bincount(codes).max() > 1)
