"""What a user's function is given for one replicate. This is the definition of the plain loop."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pyboot.bootstrap.statistics.calling import scratch
from pyboot.bootstrap.units import Place, values_at
from pyboot.checks import Array
from pyboot.data import Draw


@dataclass(frozen=True)
class Resamples:
    """Makes a function's `arity` arguments from the positions of a replicate's rows.

    Default row labels stay 0, 1, 2... Others travel with their rows, unless there is a `calendar`.
    With `clusters`, each draw of a cluster gets a name of its own in the `places` that hold names.
    `refusal` says why no cluster may be drawn twice.
    """

    data: Any
    arity: int
    calendar: pd.Index | None = None
    clusters: Array | None = None
    places: tuple[Place, ...] = ()
    refusal: str = ""

    def arguments(self, positions: Array) -> tuple[Any, ...]:
        if self.refusal and np.bincount(positions).max() > 1:
            raise ValueError(self.refusal)
        if self.clusters is not None and not _is_permutation(positions, len(self.data)):
            return self.of_dataset(self.renamed(positions, draw_numbers(self.clusters, positions)))
        if self.arity == 2:
            return scratch(self.data), positions
        return (rows_at(self.data, positions, self.calendar),)

    def draw(self, positions: Array) -> Draw:
        """What a split inside the function needs, to tell which rows are copies."""
        return Draw(self.data, positions.copy(), self._renamed_columns, self._keeps_labels)

    @cached_property
    def _keeps_labels(self) -> bool:
        picks_own_rows = self.arity == 2 and self.clusters is None
        return picks_own_rows or not has_default_labels(self.data)

    @cached_property
    def _renamed_columns(self) -> tuple[Any, ...]:
        if not self.places or isinstance(self.data, np.ndarray):
            return ()
        return tuple(
            (self.data.index.names if is_level else self.data.columns)[position]
            for position, is_level in self.places
        )

    def of_dataset(self, data: Any) -> tuple[Any, ...]:
        return (data,) if self.arity == 1 else (data, np.arange(len(data)))

    def renamed(self, positions: Array, numbers: Array) -> Any:
        """The rows at `positions`, each under the name of the cluster with its number."""
        rows = rows_at(self.data, positions)
        first_rows = np.unique(np.asarray(self.clusters), return_index=True)[1]
        for place in self.places:
            names = values_at(self.data, place)[first_rows]
            if numbers.max() >= len(names):
                names = _with_spares(names, numbers.max() + 1 - len(names))
            rows = replaced(rows, place, names[numbers])
        return rows


def rows_at(data: Any, positions: Array, calendar: pd.Index | None = None) -> Any:
    if isinstance(data, np.ndarray):
        return data.take(positions, axis=0)
    taken = data.take(positions)
    if calendar is not None:
        taken.index = calendar[: len(taken)]
    elif has_default_labels(data):
        taken.index = data.index if len(data) == len(taken) else pd.RangeIndex(len(taken))
    return taken


def has_default_labels(data: Any) -> bool:
    if not isinstance(data, pd.DataFrame | pd.Series):
        return True
    index = data.index
    return index.name is None and index.dtype.kind == "i" and index.equals(pd.RangeIndex(len(data)))


def draw_numbers(clusters: Array, positions: Array) -> Array:
    """For each row of a resample, the draw that it came with: its second copy is another's."""
    earlier_copies = pd.Series(positions).groupby(positions).cumcount().to_numpy()
    draws = clusters[positions].astype(np.int64) * len(positions) + earlier_copies
    return np.unique(draws, return_inverse=True)[1]


def replaced(rows: Any, place: Place, values: pd.Index) -> Any:
    """Write `values` to a column or an index level of `rows`."""
    if isinstance(values, pd.CategoricalIndex):
        values = values.remove_unused_categories()
    if place.is_level:
        levels = [rows.index.get_level_values(j) for j in range(rows.index.nlevels)]
        levels[place.position] = values.rename(levels[place.position].name)
        rows.index = pd.MultiIndex.from_arrays(levels) if len(levels) > 1 else levels[0]
    elif isinstance(rows, np.ndarray):
        rows = rows.astype(np.result_type(rows, values.to_numpy()))
        rows[:, place.position] = values
    else:
        rows.isetitem(place.position, values.array)
    return rows


def _with_spares(names: pd.Index, count: int) -> pd.Index:
    if names.dtype.kind in "iuf":
        return names.append(pd.Index(names.max() + np.arange(1, count + 1)))
    return pd.Index([f"cluster {k}" for k in range(len(names) + count)])


def _is_permutation(positions: Array, n: int) -> bool:
    return len(positions) == n and np.bincount(positions).max() == 1
