"""Measures of a classifier for a block of replicates: from tables of classes, and from scores.

A sample's columns are the scores, which must not be NaN, and 1 for an event or 0 for none.
A replicate that lacks a kind of row that the measure needs gets NaN.
"""

import numpy as np

from pyboot.checks import Array
from pyboot.engine.samples import Sample
from pyboot.engine.weights import Weights


def kappa(counts: Array, power: int = 0) -> Array:
    """Cohen (1960, 1968), for the square tables on the last two axes.

    A disagreement costs this `power` of the distance between the two classes.
    """
    counts, places = counts.astype(float), np.arange(counts.shape[-1])
    distances = abs(places[:, None] - places)
    costs = np.where(distances, distances**power, 0)
    observed = counts.sum(axis=(-2, -1)) * (counts * costs).sum(axis=(-2, -1))
    by_chance = np.vecdot(counts.sum(axis=-2) @ costs, counts.sum(axis=-1))
    return (by_chance - observed) / np.where(by_chance > 0, by_chance, np.nan)


def area_under_roc(sample: Sample, weights: Weights) -> Array:
    """The share of pairs in the right order, with ties as half (Hanley and McNeil 1982)."""
    scores, (events, others) = sample.columns[0], _events_and_others(sample)
    held, below, through = _rivals_below(sample, events, others, weights)
    below += through
    pairs = held.sum(axis=1) * Sample([scores], others).count(weights)
    return np.einsum("ij,ij->i", held, below, dtype=float) / np.where(pairs > 0, 2 * pairs, np.nan)


def average_precision(sample: Sample, weights: Weights) -> Array:
    """The mean, over the events, of the events' share of the rows that score at least as high."""
    falling, (events, others) = Sample([-sample.columns[0]]), _events_and_others(sample)
    held, _, hits = _rivals_below(falling, events, events, weights)
    alarms = hits + _rivals_below(falling, events, others, weights)[2]
    count = held.sum(axis=1)
    return np.vecdot(held, hits / np.where(alarms, alarms, 1)) / np.where(count, count, np.nan)


def _events_and_others(sample: Sample) -> tuple[Array, Array]:
    is_event, keep = sample.columns[1] == 1, True if sample.keep is None else sample.keep
    return is_event & keep, ~is_event & keep


def _rivals_below(
    sample: Sample, rows: Array, rivals: Array, weights: Weights
) -> tuple[Array, Array, Array]:
    """The weight of each of some `rows`; of the `rivals` below it; and of those not above it."""
    scores = sample.columns[0]
    if scores.ndim > 1 and rows.ndim == 1 and (order := sample.strict_order) is not None:
        # Without ties, one running sum in each replicate's own order does it.
        ordered = np.take_along_axis(weights.array, order, 1).astype(float, copy=False)
        equal = ordered * rivals.take(order)
        through = equal.cumsum(axis=1)
        return ordered * rows.take(order), through - equal, through
    if scores.ndim > 1 or rows.ndim > 1:
        below, equal = Sample([scores], rivals).ranks(weights)
        return np.multiply(weights.array, rows, dtype=float), below, below + equal
    order = np.flatnonzero(rivals)[np.argsort(scores[rivals])]
    running = np.zeros((len(weights), len(order) + 1), np.int32 if weights.are_counts else float)
    np.cumsum(weights.array.take(order, 1), axis=1, dtype=running.dtype, out=running[:, 1:])
    below, through = (scores[order].searchsorted(scores[rows], side) for side in ("left", "right"))
    return weights.array.compress(rows, 1), running.take(below, 1), running.take(through, 1)
