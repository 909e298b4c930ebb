"""R's summaries of a sample. Each gives a row of values for each replicate of a block."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from pyboot.checks import Array, one_of, show
from pyboot.data import Value, is_missing, numeric
from pyboot.engine import Sample, Weights
from pyboot.language.transforms import probabilities

_USES = ["everything", "all.obs", "complete.obs", "na.or.complete", "pairwise.complete.obs"]
# The options that may be given only with R's default value.
_ONLY = {"method": "pearson", "type": 7}


def mean(sample: Sample, weights: Weights, trim: Value = 0) -> Array:
    trim = float(numeric(trim))
    if not trim >= 0:
        raise ValueError(f"trim must be a share of the values, not {show(trim)}.")
    if trim >= 0.5:
        return quantile(sample, weights, 0.5)
    return sample.trimmed_mean(weights, trim) if trim else sample.means(weights).T


def total(sample: Sample, weights: Weights) -> Array:
    return sample.sums(weights).T


def length(sample: Sample, weights: Weights) -> Array:
    return sample.count(weights)[:, None]


def weighted_mean(sample: Sample, weights: Weights) -> Array:
    """Of a sample whose columns are x * w and w."""
    products, prior = sample.sums(weights)
    return (products / prior)[:, None]


def cov(sample: Sample, weights: Weights) -> Array:
    products, weight = sample.products(weights), sample.count(weights)
    between, size = products[len(products) // 2], weight
    if not weights.are_counts:  # every row is present, whatever its weight
        size = sample.count(Weights.ones(*weights.array.shape))
        between = between * size / weight
    return np.where(size > 1, between / (size - 1), np.nan)[:, None]


def cor(sample: Sample, weights: Weights) -> Array:
    xx, xy, yy = sample.products(weights)
    return np.where((xx > 0) & (yy > 0), np.clip(xy / (np.sqrt(xx) * np.sqrt(yy)), -1, 1), np.nan)[
        :, None
    ]


def quantile(sample: Sample, weights: Weights, probs: Value = None) -> Array:
    return sample.quantiles(weights, np.atleast_1d(probabilities(probs)))


def _at(*probs: float) -> Callable[[Sample, Weights], Array]:
    return lambda sample, weights: sample.quantiles(weights, np.array(probs))


class Summary(NamedTuple):
    """`arguments` are R's, in order; x, y and w are data. Without x, it pools all that it gets."""

    compute: Callable[..., Array]
    arguments: str = "x na_rm"
    is_smooth: bool = True

    @property
    def pools(self) -> bool:
        return not self.arguments.startswith("x")

    def matched(self, args: Sequence[Any], keywords: dict[str, Any]) -> dict[str, Any]:
        """The arguments by name, as R matches them."""
        names = ["x"] * self.pools + self.arguments.split()
        for key in keywords:
            one_of("an argument", key, names)
        free = [name for name in names if name not in keywords]
        if len(args) > len(free):
            raise TypeError(f"there are more arguments than {', '.join(names)}.")
        return dict(zip(free, args, strict=False)) | keywords

    def sample(self, values: list[Value], keep: Array | None, skip_missing: bool) -> Sample:
        if self.compute is length:
            values = [1.0 * is_missing(values[0])]
        if len(values) < 2 and self.compute in (cor, weighted_mean):
            raise TypeError("it needs two columns.")
        columns = [np.atleast_1d(numeric(value)) for value in values]
        if len({column.shape[-1] for column in columns}) > 1:
            raise ValueError("its arguments have different lengths.")
        if skip_missing:
            present = ~np.isnan(columns[0] if self.compute is weighted_mean else sum(columns))
            keep = present if keep is None else keep & present
        if self.compute is weighted_mean:
            columns[0] = np.where(columns[1] == 0, 0, columns[0] * columns[1])
        return Sample(columns, keep)


def settled(options: dict[str, Any]) -> tuple[dict[str, Any], bool]:
    """The options that a summary takes itself, and whether it is to skip missing values."""
    for key, only in _ONLY.items():
        if options.get(key, only) != only:
            raise ValueError(
                f"an expression has only {key} = {only!r}. For "
                f"{show(options[key])}, write a function."
            )
    use = options.get("use", _USES[0])
    use = one_of("use", next((full for full in _USES if full.startswith(str(use))), use), _USES)
    own = {key: value for key, value in options.items() if key in ("trim", "probs")}
    return own, bool(options.get("na_rm")) or use in _USES[2:]


SUMMARIES = {
    "mean": Summary(mean, "x trim na_rm"),
    "var": Summary(cov, "x y na_rm use"),
    "sd": Summary(lambda sample, weights: np.sqrt(cov(sample, weights))),
    "length": Summary(length, "x"),
    "cov": Summary(cov, "x y use method"),
    "cor": Summary(cor, "x y use method"),
    "weighted.mean": Summary(weighted_mean, "x w na_rm"),
    "median": Summary(_at(0.5), is_smooth=False),
    "quantile": Summary(quantile, "x probs na_rm names type", is_smooth=False),
    "IQR": Summary(
        lambda *given: np.diff(_at(0.25, 0.75)(*given)), "x na_rm type", is_smooth=False
    ),
    "sum": Summary(total, "na_rm"),
    "range": Summary(_at(0, 1), "na_rm", is_smooth=False),
    "min": Summary(_at(0), "na_rm", is_smooth=False),
    "max": Summary(_at(1), "na_rm", is_smooth=False),
}
SUMMARIES |= {f"np.{name}": SUMMARIES[name] for name in ("mean", "median", "quantile")}
