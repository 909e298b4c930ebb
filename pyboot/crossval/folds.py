"""Drawing the folds of `cv_glm`: R's after `set_seed`, and otherwise even ones."""

import numpy as np

from pyboot.checks import Array
from pyboot.data import Factor, strata_of_groups
from pyboot.random import RStream, Source


def nearest_even_split(n: int, K: int) -> int:
    """The K to which R's cv.glm moves: the nearest rounded n / j, and the larger on a tie."""
    choices = np.round(n / np.arange(1, n // 2 + 1))
    return int(choices[np.argmin(abs(choices - K))])


def first_copies(copies: Array) -> Array | None:
    """For each row, the first one that has its code. None if no two rows share a code."""
    _, firsts, owners = np.unique(copies, return_index=True, return_inverse=True)
    return firsts[owners] if len(firsts) < len(copies) else None


def draw_labels(
    source: Source, n: int, K: int, strata: Factor | None = None, groups: Factor | None = None
) -> Array:
    """Each row's fold, from 0."""
    if groups is not None:
        within = None if strata is None else strata_of_groups(strata, groups, "group")
        return _dealt(source, len(groups.levels), K, within)[groups.codes]
    if strata is None and isinstance(source, RStream):
        return source.distinct(K * -(-n // K), n) % K
    return _dealt(source, n, K, None if strata is None else strata.codes)


def _dealt(source: Source, n: int, K: int, strata: Array | None) -> Array:
    """Shuffle, and deal round the folds one stratum after another."""
    order = source.distinct(n, n)
    if strata is not None:
        order = order[np.argsort(strata[order], kind="stable")]
    labels = np.empty(n, dtype=np.intp)
    labels[order] = np.arange(n) % K
    return labels
