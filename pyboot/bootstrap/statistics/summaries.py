"""R's summaries of a sample. Each gives a row of values for each replicate of a block."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pyboot.bootstrap.statistics.samples import Sample
from pyboot.checks import Array, show
from pyboot.formula.transforms import probabilities
from pyboot.formula.values import Value, numeric
from pyboot.weights import Weights


def mean(sample: Sample, weights: Weights, trim: Value = 0) -> Array:
    trim = float(numeric(trim))
    if not 0 <= trim < 0.5:
        raise ValueError(f"trim must be at least 0 and below 0.5, not {show(trim)}.")
    return sample.trimmed_mean(weights, trim) if trim else sample.moments(weights).means.T


def total(sample: Sample, weights: Weights) -> Array:
    return sample.moments(weights).sums.T


def weighted_mean(sample: Sample, weights: Weights) -> Array:
    """Of a sample whose columns are x * w and w."""
    products, prior = sample.moments(weights).sums
    return (products / prior)[:, None]


def cov(sample: Sample, weights: Weights) -> Array:
    moments = sample.moments(weights, second=True)
    between = moments.products[len(moments.products) // 2]
    return np.where(moments.count > 1, between / (moments.count - 1), np.nan)[:, None]


def cor(sample: Sample, weights: Weights, method: str = "pearson") -> Array:
    if method != "pearson":
        raise ValueError(
            f"an expression has only method 'pearson'. For {show(method)}, write a function."
        )
    xx, xy, yy = sample.moments(weights, second=True).products
    return np.where(xx * yy > 0, np.clip(xy / (np.sqrt(xx) * np.sqrt(yy)), -1, 1), np.nan)[:, None]


def quantile(sample: Sample, weights: Weights, probs: Value = None, names: bool = False) -> Array:
    return sample.quantiles(weights, np.atleast_1d(probabilities(probs)))


def _at(*probs: float) -> Callable[[Sample, Weights], Array]:
    return lambda sample, weights: sample.quantiles(weights, np.array(probs))


class Summary(NamedTuple):
    """`columns` names the arguments that are data. One with none of them pools all it gets."""

    compute: Callable[..., Array]
    columns: tuple[str, ...] = ("x",)
    is_smooth: bool = True


SUMMARIES = {
    "mean": Summary(mean),
    "var": Summary(cov),
    "sd": Summary(lambda sample, weights: np.sqrt(cov(sample, weights))),
    "length": Summary(lambda sample, weights: sample.count(weights)[:, None]),
    "cov": Summary(cov, ("x", "y")),
    "cor": Summary(cor, ("x", "y")),
    "weighted.mean": Summary(weighted_mean, ("x", "w")),
    "median": Summary(_at(0.5), is_smooth=False),
    "quantile": Summary(quantile, is_smooth=False),
    "IQR": Summary(
        lambda sample, weights: np.diff(_at(0.25, 0.75)(sample, weights)), is_smooth=False
    ),
    "range": Summary(_at(0, 1), is_smooth=False),
    "sum": Summary(total, ()),
    "min": Summary(_at(0), (), is_smooth=False),
    "max": Summary(_at(1), (), is_smooth=False),
}
SUMMARIES |= {f"np.{name}": SUMMARIES[name] for name in ("mean", "median", "quantile")}
