"""Folds and training sets drawn at random: caret's stratified ones, and those of R's cv.glm."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array, fraction, must_fit, show, whole
from pyboot.crossval.splits import Observations, Splits, check_size, first_copies
from pyboot.data import (
    Factor,
    Logical,
    Value,
    as_factor,
    collation_key,
    copies_in,
    from_foreign,
    is_missing,
    members,
    numeric,
    read,
    strata_of_groups,
    take,
)
from pyboot.language import interval_labels, quantiles
from pyboot.random import Source, resolve
from pyboot.spelling import python_spelling

# caret cuts a numeric response into classes at this many quantiles at most, the ends included.
_MOST_QUANTILES = 5


@python_spelling
def create_data_partition(y: Any, times: int = 1, p: float = 0.5, *, rng: Any = None) -> Any:
    """Draw a training set that has the same share of each class.

    Parameters
    ----------
    y : array
        Classes, or numbers, whose quartile groups then serve as classes.
    times : int
        How many training sets to draw.
    p : float
        The share of each class to take, rounded up.
    rng : int or numpy.random.Generator, optional
        Draw from NumPy, even after `set_seed`.

    Returns
    -------
    numpy.ndarray, or a list of them if `times` is above 1
        Sorted positions from 0.

    Examples
    --------
    >>> from pyboot.datasets import load
    >>> iris = load("iris")
    >>> rows = create_data_partition(iris.Species, p=0.8, rng=1)
    >>> iris.drop(index=iris.index[rows]).Species.value_counts().tolist()
    [10, 10, 10]
    """
    if isinstance(times, float) and 0 < times < 1:
        raise ValueError(f"The second argument is times. Pass the share as p={times}.")
    outcome, times, p = _outcome(y), whole("times", times), fraction("p", p)
    check_size(len(y), times)
    distinct, owners = _distinct_rows(y)
    with resolve(rng).reserved() as source:
        drawn = draw_partitions(source, take(outcome, distinct), times, p)
    if len(distinct) < len(y):
        drawn = [np.flatnonzero(np.isin(owners, chosen)) for chosen in drawn]
    return drawn[0] if times == 1 else drawn


@python_spelling
def create_folds(
    y: Any, k: int = 10, *, return_train: bool = False, rng: Any = None
) -> list[Array]:
    """Split rows into folds that have about the same share of each class.

    Parameters
    ----------
    y : array
        Classes, or numbers, which are cut into classes at their quantiles.
    k : int
        The number of folds. After `set_seed`, as in caret, classes of fewer than `k` rows
        can leave a fold empty, and it is then left out.
    return_train : bool
        Give each fold's training rows, as ``train_control(index=)`` takes them.
    rng : int or numpy.random.Generator, optional
        Draw from NumPy, even after `set_seed`.

    Returns
    -------
    list of numpy.ndarray
        Each fold's held-out positions, from 0.

    Examples
    --------
    >>> from pyboot.datasets import load
    >>> [len(fold) for fold in create_folds(load("iris").Species, k=4, rng=1)]
    [38, 38, 37, 37]
    """
    outcome, k = _outcome(y), whole("k", k, minimum=2)
    if k > len(y):
        raise ValueError(f"k={k} folds need as many rows, but y has {len(y)}.")
    if return_train:
        advice = "Leave out return_train, and give the folds to train_control(folds=)."
        must_fit(f"The training rows of {k:,} folds", 8 * len(y) * (k - 1), advice)
    distinct, owners = _distinct_rows(y)
    with resolve(rng).reserved() as source:
        labels = draw_folds(source, take(outcome, distinct), min(k, len(distinct)))[owners]
    folds = members(np.unique(labels, return_inverse=True)[1])
    return [np.delete(np.arange(len(y)), fold) for fold in folds] if return_train else folds


def _distinct_rows(y: Any) -> tuple[Array, Array]:
    """The rows to split, and which of them each row is. Inside `boot`, some are copies."""
    copies = copies_in(pd.DataFrame({"y": y}))
    if copies is None or (originals := first_copies(copies)) is None:
        return np.arange(len(y)), np.arange(len(y))
    return np.unique(originals, return_inverse=True)


def _outcome(y: Any) -> Value:
    y = from_foreign(y)
    if np.ndim(y) != 1 or len(y) < 2:
        raise ValueError(f"y must be one column of two values or more, not {show(y)}.")
    outcome = read(y, "y")
    wrong = is_missing(outcome) if isinstance(outcome, Factor) else ~np.isfinite(numeric(outcome))
    if wrong.any():
        raise ValueError(f"y is missing or infinite at position {wrong.argmax()}.")
    return outcome


def draw_partitions(source: Source, y: Value, times: int, p: float) -> list[Array]:
    """Training sets with the share `p` of each class, rounded up."""
    classes = members(_classes(y, _MOST_QUANTILES).codes)

    def share(rows: Array) -> Array:
        return rows[source.distinct(len(rows), math.ceil(len(rows) * p))] if len(rows) > 1 else rows

    return [np.sort(np.concatenate(list(map(share, classes)))) for _ in range(times)]


def draw_folds(source: Source, y: Value, k: int) -> Array:
    """Each row's fold, from 0, with each class spread evenly."""
    n = len(is_missing(y))
    if k == n:
        return np.arange(n)
    classes = _classes(y, min(max(n // k, 2), _MOST_QUANTILES))
    if not source.follows_r:
        return _dealt(source, n, k, classes.codes)
    labels = np.empty(n, dtype=np.intp)
    for rows in members(classes.with_levels(sorted(classes.labels, key=collation_key)).codes):
        labels[rows] = _folds_of_class(source, len(rows), k)
    return labels


def draw_balanced(source: Source, classes: Array, sampling: str) -> Array:
    """Positions that have each class equally often, by caret's downSample or upSample."""
    by_class = [rows for rows in members(classes) if len(rows)]
    sizes = list(map(len, by_class))
    if sampling == "down":
        return np.concatenate([rows[source.distinct(len(rows), min(sizes))] for rows in by_class])
    extras = (rows[source.indices(len(rows), max(sizes) - len(rows))] for rows in by_class)
    return np.concatenate([part for pair in zip(by_class, extras, strict=True) for part in pair])


def _folds_of_class(source: Source, size: int, k: int) -> Array:
    spare = source.distinct(k, size % k) if size % k else np.empty(0, np.intp)
    if size < k:
        return spare
    return np.append(np.tile(np.arange(k), size // k), spare)[source.distinct(size, size)]


def _classes(y: Value, cuts: int) -> Factor:
    """The classes that have rows. Numbers are cut at `cuts` quantiles, the ends included."""
    if isinstance(y, Factor | Logical):
        return as_factor(y).used()
    values = numeric(y)
    edges = np.unique(quantiles(np.sort(values), np.linspace(0, 1, min(cuts, len(values)))))
    labels = interval_labels(edges, right=True, closed=True) if len(edges) > 1 else ("all",)
    return Factor(np.searchsorted(edges[1:-1], values), labels).used()


# The folds of `cv_glm`


def cv_glm_splits(rows: Observations, K: int | None, repeats: int, source: Source) -> Splits:
    """R's folds after `set_seed`, and otherwise even ones. Without `K`, each unit is left out."""
    n, K = len(rows), rows.fold_count("K", K)
    if rows.units == K:
        return _leave_each_out(rows, repeats, source)
    check_size(n, repeats)
    if rows.strata is not None or rows.groups is not None or not source.follows_r:
        labels = [_even_folds(rows, K, source) for _ in range(repeats)]
        return Splits.k_fold(rows, labels, K, is_stratified=rows.strata is not None)
    moved = _nearest_even_split(n, K)
    labels = [source.distinct(moved * math.ceil(n / moved), n) % moved for _ in range(repeats)]
    note = f"As in R, K has moved from {K} to {moved}, to suit {n} rows."
    splits = Splits.k_fold(rows, labels, moved, is_stratified=False)
    return splits if moved == K else replace(splits, notes=(note,))


def _leave_each_out(rows: Observations, repeats: int, source: Source) -> Splits:
    if repeats > 1 or rows.strata is not None:
        option = "repeats" if repeats > 1 else "strata"
        raise ValueError(f"{option} cannot change leave-one-out. Give a smaller K.")
    if rows.groups is None:
        # R shuffles the rows even so, which moves its stream.
        source.skip_distinct(len(rows), len(rows))
    return Splits.leave_each_out(rows)


def _nearest_even_split(n: int, K: int) -> int:
    """The K to which R's cv.glm moves: the nearest rounded n / j, and the larger on a tie."""
    choices = np.round(n / np.arange(1, n // 2 + 1))
    return int(choices[np.argmin(abs(choices - K))])


def _even_folds(rows: Observations, K: int, source: Source) -> Array:
    strata, groups = rows.strata, rows.groups
    if groups is None:
        return _dealt(source, len(rows), K, None if strata is None else strata.codes)
    within = None if strata is None else strata_of_groups(strata, groups, "group")
    return _dealt(source, rows.units, K, within)[groups.codes]


def _dealt(source: Source, n: int, K: int, strata: Array | None) -> Array:
    """Shuffle, and deal round the folds one stratum after another."""
    order = source.distinct(n, n)
    if strata is not None:
        order = order[np.argsort(strata[order], kind="stable")]
    labels = np.empty(n, dtype=np.intp)
    labels[order] = np.arange(n) % K
    return labels
