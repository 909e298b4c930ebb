"""What is resampled: rows or whole clusters of them, within strata."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pyboot.checks import Array, plural
from pyboot.data import Samples, Table, members, strata_of_groups
from pyboot.engine import ByGroup, Grouping, Weights

# With fewer, resampling clusters rejects far too often (Cameron, Gelbach and Miller 2008).
_FEW_CLUSTERS = 30


class Place(NamedTuple):
    """A column of the data, or a level of its index."""

    position: int
    is_level: bool = False


@dataclass(frozen=True)
class Units:
    """The units of data with `rows` rows: the rows themselves, unless there are `clusters`.

    `clusters` numbers each row's cluster, and `strata` each unit's stratum. `places` are where the
    data holds the clusters' names, which a function must see changed when one is drawn twice.
    The strata of a tuple's rows `are_samples`.
    """

    rows: int
    strata: Array | None = None
    clusters: Array | None = None
    places: tuple[Place, ...] = ()
    are_samples: bool = False

    @cached_property
    def size(self) -> int:
        return self.rows if self.clusters is None else int(self.clusters.max()) + 1

    @property
    def is_survey(self) -> bool:
        return self.strata is not None and self.clusters is not None

    @property
    def has_few_clusters(self) -> bool:
        return self.clusters is not None and self.size < _FEW_CLUSTERS

    @property
    def position_type(self) -> np.dtype[Any]:
        """The smallest type that holds a unit's position."""
        return np.min_scalar_type(self.size - 1)

    @cached_property
    def stratum_codes(self) -> Array:
        return np.zeros(self.size, dtype=np.uint8) if self.strata is None else self.strata

    @cached_property
    def by_stratum(self) -> list[Array]:
        return [np.arange(self.size)] if self.strata is None else members(self.strata)

    @cached_property
    def stratum_sizes(self) -> Array:
        """For each unit, the number of units in its stratum."""
        return np.bincount(self.stratum_codes)[self.stratum_codes]

    def weights(self, by_unit: Array, total: float | None = None) -> Weights:
        """The rows' weights from those of the units."""
        return self.row_weights(Weights(by_unit, total))

    def row_weights(self, by_unit: Weights) -> Weights:
        """As `weights`, from a block of any kind."""
        return by_unit if self.clusters is None else ByGroup(by_unit, self._cluster_groups)

    def sums(self, features: Array) -> Array:
        """Each unit's sums over its rows, along the last axis."""
        return features if self.clusters is None else self._cluster_groups.sums(features)

    def rows_of(self, units: Array) -> Array:
        """The rows of some units, one unit after another."""
        if self.clusters is None:
            return units
        groups = self._cluster_groups
        sizes = groups.sizes[units]
        shifts = groups.starts[units] - (sizes.cumsum() - sizes)
        return groups.order[shifts.repeat(sizes) + np.arange(sizes.sum())]

    @cached_property
    def are_even(self) -> bool:
        """Whether the units of each stratum are of one size, and so can swap row for row."""
        if self.clusters is None:
            return True
        sizes = np.bincount(self.clusters)
        return not any(np.ptp(sizes[members]) for members in self.by_stratum)

    def row_orders(self, permutations: Array) -> Array:
        """The row whose value each row takes. A cluster of uneven size lends its first row's."""
        if self.clusters is None:
            return permutations.astype(np.intp, order="C", copy=False)
        groups = self._cluster_groups
        firsts = groups.starts[permutations[:, self.clusters]]
        return groups.order.take(firsts + self._ranks_in_clusters if self.are_even else firsts)

    def is_constant_in_clusters(self, values: Array) -> bool:
        groups = self._cluster_groups
        first_rows = groups.order[groups.starts]
        return np.array_equal(values, values[first_rows[self.clusters]], equal_nan=True)

    @cached_property
    def _ranks_in_clusters(self) -> Array:
        groups = self._cluster_groups
        return np.argsort(groups.order) - groups.starts[self.clusters]

    @cached_property
    def _cluster_groups(self) -> Grouping:
        return Grouping(np.asarray(self.clusters))

    @cached_property
    def stratum_groups(self) -> Grouping:
        return Grouping(self.stratum_codes)

    @cached_property
    def row_strata(self) -> Array | None:
        if self.strata is None or self.clusters is None:
            return self.strata
        return self.strata[self.clusters]

    @cached_property
    def _rows_by_stratum(self) -> Grouping:
        return Grouping(np.asarray(self.row_strata))

    def proportions(self, weights: Array) -> Array:
        """Row weights, along the last axis, scaled to add up to 1 in each stratum."""
        if (strata := self.row_strata) is None:
            return weights / weights.sum(axis=-1, keepdims=True)
        return weights / self._rows_by_stratum.sums(weights).take(strata, -1)

    def __str__(self) -> str:
        clusters = "" if self.clusters is None else f" in {plural(self.size, 'cluster')}"
        noun = "samples" if self.are_samples else "strata"
        strata = "" if self.strata is None else f" within {len(self.by_stratum):,} {noun}"
        return plural(self.rows, "row") + clusters + strata


def units_of(table: Table, rows: Array | None, strata: Any = None, cluster: Any = None) -> Units:
    """The units among `rows` of the data; None is all rows."""
    n = len(table) if rows is None else len(rows)
    if isinstance(table, Samples):
        if strata is not None or cluster is not None:
            raise ValueError(
                "strata= and cluster= cannot go with a tuple of samples. Put the samples in one "
                "frame, and add the column that tells them apart to strata=."
            )
        codes = table.codes if rows is None else table.codes[rows]
        return Units(n, None if table.is_pooled else codes, are_samples=True)
    strata = None if strata is None else table.groups("strata", strata, rows)
    if cluster is None:
        return Units(n, None if strata is None else strata.codes)
    if table.several_columns(cluster):
        raise ValueError("cluster must be one column. Make one that names each cluster.")
    if isinstance(cluster, str) and cluster not in table and cluster in table.index.names:
        cluster = table.index.get_level_values(cluster)
    clusters = table.groups("cluster", cluster, rows)
    if len(clusters.levels) < 2:
        raise ValueError(f"cluster must have two groups or more, not only {clusters.labels[0]!r}.")
    within = None if strata is None else strata_of_groups(strata, clusters, "cluster")
    places = _places(table.data, pd.Index(table.per_row("cluster", cluster)))
    return Units(n, within, clusters.codes, places)


def values_at(data: Any, place: Place) -> pd.Index:
    if place.is_level:
        return data.index.get_level_values(place.position)
    columns = data if isinstance(data, np.ndarray) else data.iloc
    values = columns[:, place.position]
    # An index cannot hold half precision.
    return pd.Index(values, dtype=float if values.dtype == np.float16 else None)


def _places(data: Any, given: pd.Index) -> tuple[Place, ...]:
    """The column or level that the clusters were `given` as, or else all with their values."""
    names: dict[Place, Any] = {}
    if data.ndim == 2:
        columns = getattr(data, "columns", range(data.shape[1]))
        names |= {Place(j): name for j, name in enumerate(columns)}
    if not isinstance(data, np.ndarray):
        names |= {Place(j, is_level=True): name for j, name in enumerate(data.index.names)}
    named = [place for place, name in names.items() if name is not None and name == given.name]
    for candidates in (named, names):
        if found := tuple(place for place in candidates if _holds(data, place, given)):
            return found
    return ()


def _holds(data: Any, place: Place, values: pd.Index) -> bool:
    # The first row alone rules out most columns.
    first = data[:1] if isinstance(data, np.ndarray) else data.iloc[:1]
    return all(
        values_at(rows, place).astype(object).equals(values[: len(rows)].astype(object))
        for rows in (first, data)
    )
