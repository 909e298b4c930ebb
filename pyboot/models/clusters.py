"""Linear algebra on each cluster's rows, for robust errors and for the wild test."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from pyboot.checks import Array


def cluster_sums(rows: Any, multipliers: Array, clusters: Array) -> Any:
    """For each cluster, the sum of its `rows` times their multipliers. Sparse rows stay so."""
    from scipy.sparse import csr_array

    return csr_array((multipliers, (clusters, np.arange(len(clusters))))) @ rows


def members_by_size(clusters: Array, used: Array) -> Iterator[tuple[Array, Array]]:
    """For each size, the clusters' numbers, and a row of each one's members among `used`."""
    order, sizes = used[np.argsort(clusters[used], kind="stable")], np.bincount(clusters[used])
    starts = sizes.cumsum() - sizes
    for size in np.unique(sizes[sizes > 0]):
        ids = np.flatnonzero(sizes == size)
        yield ids, order[starts[ids, None] + np.arange(size)]


def cells_of(clusters: Array, levels: Array) -> tuple[Array, Array]:
    """Each row's cell, of those that share a cluster and a level, and each cell's cluster."""
    count = levels.max() + 1
    pairs, cells = np.unique(clusters * count + levels, return_inverse=True)
    return cells, pairs // count


def singular_vectors(x: Array, stacks: Iterable[tuple[Array, Array]]) -> tuple[Array, Any, Array]:
    """The left singular vectors of each cluster's rows of `x`, as the rows of a sparse matrix.

    Before it comes each vector's cluster, and after it each one's singular value.
    """
    from scipy import sparse

    owners, vectors, values = [], [], []
    for ids, rows in stacks:
        u, singular, _ = np.linalg.svd(x[rows], full_matrices=False)
        count, starts = singular.shape[1], np.arange(singular.size + 1) * rows.shape[1]
        entries = u.mT.ravel(), rows.repeat(count, axis=0).ravel(), starts
        owners.append(ids.repeat(count))
        vectors.append(sparse.csr_array(entries, (singular.size, len(x))))
        values.append(singular.ravel())
    return np.concatenate(owners), sparse.vstack(vectors, "csr"), np.concatenate(values)
