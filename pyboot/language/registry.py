"""The one registry of R's functions, which formulas and expressions both read.

An entry's class is its kind, which decides how it is evaluated:

| Kind       | Example | In a formula                     | In an expression                 |
|------------|---------|----------------------------------|----------------------------------|
| RowWise    | log     | applied to any rows              | applied to the columns           |
| Summary    | mean    | remembered from training rows    | computed for each replicate      |
| Learned    | poly    | fitted on training rows          | refused, if the rows matter      |
| SampleWise | rank    | refused for new or held-out rows | computed for each replicate      |

An entry `is_smooth` only if it has no jump or kink. Leave it unset when in doubt.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from pyboot.data import Value
from pyboot.language import bases, factors, rowwise, summaries, transforms
from pyboot.language.summaries import OfSample, quantiles_at


@dataclass(frozen=True)
class RowWise:
    """Makes each row's value from that row alone. The rows are the last axis of an argument."""

    compute: Callable[..., Value]
    is_smooth: bool = False


class Summary(OfSample):
    """Makes a few numbers of a sample."""


class SampleWise(OfSample):
    """Makes a value for each row, which depends on the other rows but not on their order."""


@dataclass(frozen=True)
class Learned:
    """`fit` takes the call's arguments on the training rows, and returns a `Transform`."""

    fit: Callable[..., transforms.Transform]


RFunction = RowWise | Summary | SampleWise | Learned

_moment = partial(Summary, is_smooth=True, has_closed_jackknife=True)
_order_statistic = partial(Summary, has_closed_jackknife=True)
_PEARSON = (("method", "pearson"),)

FUNCTIONS: dict[str, RFunction] = {
    **{name: RowWise(function, is_smooth=True) for name, function in rowwise.SMOOTH.items()},
    **{name: RowWise(function) for name, function in rowwise.ROUGH.items()},
    **{name: RowWise(function) for name, function in (rowwise.LOGIC | rowwise.TEXT).items()},
    "mean": _moment(summaries.mean, "x trim na_rm", rough_options=(("trim", 0),)),
    "var": _moment(summaries.cov, "x y na_rm use"),
    "sd": _moment(summaries.sd),
    "cov": _moment(summaries.cov, "x y use method", rough_options=_PEARSON),
    "cor": _moment(summaries.cor, "x y use method", rough_options=_PEARSON),
    "weighted.mean": _moment(summaries.weighted_mean, "x w na_rm", summaries.weighted_columns),
    "sum": _moment(summaries.total, "na_rm"),
    "length": _moment(summaries.length, "x", summaries.presence),
    "median": _order_statistic(summaries.median),
    "quantile": _order_statistic(summaries.quantile, "x probs na_rm names type"),
    "IQR": _order_statistic(summaries.iqr, "x na_rm type"),
    "min": _order_statistic(quantiles_at(0), "na_rm"),
    "max": _order_statistic(quantiles_at(1), "na_rm"),
    "range": _order_statistic(quantiles_at(0, 1), "na_rm"),
    "mad": Summary(summaries.mad, "x center constant na_rm"),
    "auc": Summary(summaries.auc, "y x na_rm", summaries.scores_and_events),
    "rank": SampleWise(summaries.rank, "x ties_method"),
    "poly": Learned(bases.poly),
    "polym": Learned(bases.poly),
    "bs": Learned(bases.bs),
    "ns": Learned(bases.ns),
    "cut": Learned(factors.cut),
    "scale": Learned(transforms.scale),
    "center": Learned(partial(transforms.scale, scale=False)),
    "standardize": Learned(transforms.standardize),
    "factor": Learned(factors.factor),
    "as.factor": Learned(factors.factor),
    "droplevels": Learned(factors.factor),
    "ordered": Learned(partial(factors.factor, ordered=True)),
    "as.ordered": Learned(partial(factors.factor, ordered=True)),
    "relevel": Learned(factors.relevel),
    "C": Learned(factors.categorical),
    "as.numeric": Learned(factors.as_numeric),
    "as.double": Learned(factors.as_numeric),
    "as.integer": Learned(factors.as_integer),
}

CONSTANTS: dict[str, object] = {"T": True, "F": False, "pi": np.pi, "Inf": np.inf, "NA": np.nan}
CONSTANTS |= {"np": np, "pd": pd, **factors.R_CONTRASTS}

PATSY_NAMES = frozenset({"cr", "cc", "te", "Treatment", "Sum", "Helmert", "Poly", "Diff"})

# R's names for arguments, where lower case and underscores do not already give ours.
_ARGUMENTS = {"from": "start", "length": "length_out", "deg": "degree", "score": "x"}


def argument_name(key: str) -> str:
    """The Python parameter for one of R's argument names."""
    return _ARGUMENTS.get(key) or key.replace(".", "_").lower()
