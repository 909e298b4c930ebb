"""R's functions of a whole sample: summaries such as `mean`, and `rank`.

Each is written once, for a `Sample` under a block of `Weights`, and gives a row of values for each
replicate. An expression passes the resamples' weights, and a formula one row of ones.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyboot.checks import Array, one_of, show
from pyboot.data import Factor, Value, is_missing, numeric
from pyboot.engine import Sample, Weights, area_under_roc

# The arguments that hold data. All others are options.
DATA_ARGUMENTS = ("x", "y", "w")
# The arguments that say what to do about missing values.
MISSING_ARGUMENTS = ("na_rm", "use")

_SKIPPING_USES = ["complete.obs", "na.or.complete", "pairwise.complete.obs"]
_USES = ["everything", "all.obs", *_SKIPPING_USES]
# As in R, a probability may pass 1 by the rounding of a sum such as 0.1 + 0.2 + 0.7.
_PROBABILITY_ROUNDING = 1e-14
# R's rounding of 1 / qnorm(0.75), which makes the MAD estimate a normal standard deviation.
_MAD_CONSTANT = 1.4826


def _columns(values: list[Value]) -> list[Array]:
    columns = [np.atleast_1d(numeric(value)) for value in values]
    if len({column.shape[-1] for column in columns}) > 1:
        raise ValueError("its arguments have different lengths.")
    return columns


@dataclass(frozen=True)
class OfSample:
    """A function `compute(sample, weights, **options)`.

    `arguments` are R's, in order. Without x, it pools all that have no name, as `max` does.
    `columns` makes the sample's columns from the data arguments.
    It `is_smooth` if it has derivatives with respect to the weights and the values, and it
    `has_closed_jackknife` if it never reads `weights.array`. Both hold unless one of the
    `rough_options` is changed from the value given there.
    """

    compute: Callable[..., Array]
    arguments: str = "x na_rm"
    columns: Callable[[list[Value]], list[Array]] = _columns
    is_smooth: bool = False
    has_closed_jackknife: bool = False
    rough_options: tuple[tuple[str, Any], ...] = ()

    @property
    def pools(self) -> bool:
        return "x" not in self.arguments.split()

    @property
    def may_skip_missing(self) -> bool:
        return any(name in MISSING_ARGUMENTS for name in self.arguments.split())

    def matched(self, args: Sequence[Any], keywords: dict[str, Any]) -> dict[str, Any]:
        """The arguments by name, as R matches them."""
        names = ["x"] * self.pools + self.arguments.split()
        for key in keywords:
            one_of("an argument", key, names)
        free = [name for name in names if name not in keywords]
        if len(args) > len(free):
            raise TypeError(f"there are more arguments than {', '.join(names)}.")
        given = dict(zip(free, args, strict=False)) | keywords
        if "x" not in given:
            raise TypeError("it needs a column.")
        return given

    def sample(self, given: dict[str, Value], keep: Array | None = None) -> Sample:
        """The data arguments, in the rows of `keep` that are not skipped as missing."""
        columns = self.columns([given[name] for name in DATA_ARGUMENTS if name in given])
        if _skips_missing(given):
            # As in R, a missing weight is not skipped.
            present = ~np.isnan(columns[0])
            present = present & ~np.isnan(columns[1]) if "y" in given else present
            keep = present if keep is None else keep & present
        return Sample(columns, keep)

    def apply(self, sample: Sample, weights: Weights, given: dict[str, Value]) -> Array:
        handled = (*DATA_ARGUMENTS, *MISSING_ARGUMENTS, "names")
        return self.compute(sample, weights, **{k: v for k, v in given.items() if k not in handled})

    def unweighted(self, given: dict[str, Value], replicates: int = 1) -> Array:
        """The values when each row counts once."""
        sample = self.sample(given)
        return self.apply(sample, Weights.ones(replicates, sample.columns[0].shape[-1]), given)

    def is_rough(self, given: dict[str, Value]) -> bool:
        return any(np.any(given.get(key, usual) != usual) for key, usual in self.rough_options)


def _skips_missing(given: dict[str, Value]) -> bool:
    use = given.get("use", _USES[0])
    use = one_of("use", next((full for full in _USES if full.startswith(str(use))), use), _USES)
    return bool(given.get("na_rm")) or use in _SKIPPING_USES


def presence(values: list[Value]) -> list[Array]:
    """The column that `length` counts, which any kind of value has."""
    return _columns([1.0 * is_missing(values[0])])


# Summaries


def mean(sample: Sample, weights: Weights, trim: Value = 0) -> Array:
    trim = float(numeric(trim))
    if not trim >= 0:
        raise ValueError(f"trim must be a share of the values, not {show(trim)}.")
    if trim >= 0.5:
        return median(sample, weights)
    return sample.trimmed_mean(weights, trim) if trim else sample.means(weights).T


def total(sample: Sample, weights: Weights) -> Array:
    return sample.sums(weights).T


def length(sample: Sample, weights: Weights) -> Array:
    return sample.count(weights)[:, None]


def weighted_columns(values: list[Value]) -> list[Array]:
    x, w = _pair(_columns(values))
    return [np.where(w == 0, 0, x * np.nan_to_num(w)), w]


def weighted_mean(sample: Sample, weights: Weights) -> Array:
    products, prior = sample.sums(weights)
    return (products / prior)[:, None]


def cov(sample: Sample, weights: Weights, method: str = "pearson") -> Array:
    """Of two columns, or the variance of one."""
    products = _by_method(sample, weights, method).products(weights)
    xy, size = products[len(products) // 2], sample.count(weights)
    if not weights.are_counts:
        scale = _rows_per_weight(sample, weights)
        xy, size = xy * scale, np.round(size * scale)
    return np.where(size > 1, xy / (size - 1), np.nan)[:, None]


def sd(sample: Sample, weights: Weights) -> Array:
    return np.sqrt(cov(sample, weights))


def cor(sample: Sample, weights: Weights, method: str = "pearson") -> Array:
    _pair(sample.columns)
    xx, xy, yy = _by_method(sample, weights, method).products(weights)
    ratio = np.clip(xy / (np.sqrt(xx) * np.sqrt(yy)), -1, 1)
    return np.where((xx > 0) & (yy > 0), ratio, np.nan)[:, None]


def _pair(columns: list[Any]) -> list[Any]:
    if len(columns) != 2:
        raise TypeError("it needs two columns.")
    return columns


def _by_method(sample: Sample, weights: Weights, method: str) -> Sample:
    if one_of("method", method, ["pearson", "spearman"]) == "pearson":
        return sample
    return Sample([rank(Sample([x], sample.keep), weights) for x in sample.columns], sample.keep)


def _rows_per_weight(sample: Sample, weights: Weights) -> Array:
    """Under weights that are not counts, every row is present, whatever its weight."""
    return sample.count(Weights.ones(1, sample.columns[0].shape[-1])) / sample.count(weights)


def quantile(sample: Sample, weights: Weights, probs: Value = None, type: int = 7) -> Array:
    if type != 7:
        raise ValueError(f"there is only type = 7. For {show(type)}, write a function.")
    probs = np.linspace(0, 1, 5) if probs is None else numeric(probs)
    if not ((probs >= 0) & (probs <= 1 + _PROBABILITY_ROUNDING)).all():
        raise ValueError(f"probs must be between 0 and 1, not {show(probs.tolist())}.")
    return sample.quantiles(weights, np.atleast_1d(np.minimum(probs, 1)))


def quantiles_at(*probs: float) -> Callable[[Sample, Weights], Array]:
    return lambda sample, weights: sample.quantiles(weights, np.array(probs))


median = quantiles_at(0.5)


def iqr(sample: Sample, weights: Weights, type: int = 7) -> Array:
    return np.diff(quantile(sample, weights, np.array([0.25, 0.75]), type))


def mad(
    sample: Sample, weights: Weights, center: Value = None, constant: Value = _MAD_CONSTANT
) -> Array:
    center = median(sample, weights) if center is None else numeric(center)
    distances = Sample([abs(sample.columns[0] - center)], sample.keep)
    return numeric(constant) * median(distances, weights)


def scores_and_events(values: list[Value]) -> list[Array]:
    """The columns for `auc`. Of two labels, the second is the event, as in `glm`."""
    score, y = _pair(values)
    if isinstance(y, Factor):
        y.check(as_numbers=False)
        if len((y := y.used()).levels) == 2:
            return _columns([score, y.spread([0.0, 1.0])])
    elif (np.isin(events := numeric(y), (0, 1)) | np.isnan(events)).all():
        return _columns([score, events])
    raise ValueError(
        "its first argument must be two labels, 0 and 1, or a condition, and its second the score."
    )


def auc(sample: Sample, weights: Weights) -> Array:
    scores, events = sample.columns
    is_gap = np.isnan(scores) | np.isnan(events)
    if not is_gap.any():
        return area_under_roc(sample, weights)[:, None]
    filled = Sample([np.where(np.isnan(x), 0, x) for x in sample.columns], sample.keep)
    gaps = Sample([1.0 * is_gap], sample.keep).sums(weights)[0]
    return np.where(gaps > 0, np.nan, area_under_roc(filled, weights))[:, None]


# Row values that depend on the whole sample


def rank(sample: Sample, weights: Weights, ties_method: str = "average") -> Array:
    """A missing value has no rank. R ranks it by its position, which weights do not have."""
    x = sample.columns[0]
    below, equal = sample.ranks(weights)
    if not weights.are_counts:
        scale = _rows_per_weight(sample, weights)[:, None]
        below, equal = below * scale, equal * scale
    shares = {"average": 0.5, "min": 0, "max": 1}
    share = shares[one_of("ties.method", ties_method, list(shares))]
    return np.where(np.isnan(x), np.nan, below + 1 + share * (equal - 1))
