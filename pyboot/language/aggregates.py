"""Aggregates inside a term, as in `I(x - mean(x))`. Each learns one value from the rows."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pyboot.checks import Array
from pyboot.data import Value, is_missing, numeric
from pyboot.language.functions import combine
from pyboot.language.transforms import Learned, Summary, known, probabilities, quantiles


def _present(*columns: Value) -> list[Array]:
    complete = ~np.any([is_missing(column) for column in columns], axis=0)
    return [known(numeric(column)[complete]) for column in columns]


def _aggregate(function: Callable[..., Any]) -> Callable[..., Learned]:
    # Rows with a missing value are dropped from the model, so na.rm changes nothing.
    return lambda *columns, na_rm=True: Summary(function(*_present(*columns)))


def _pooled(function: Callable[[Array], Any]) -> Callable[..., Learned]:
    return lambda *parts, na_rm=True: Summary(function(*_present(combine(*parts))))


def quantile(x: Value, probs: Value = None, na_rm: bool = True) -> Learned:
    return Summary(quantiles(np.sort(_present(x)[0]), probabilities(probs)))


def _mean(x: Value, trim: Value = 0, na_rm: bool = True) -> Learned:
    (values,), share = _present(x), float(numeric(trim))
    if share >= 0.5:
        return Summary(np.median(values))
    ends = int(len(values) * share)
    return Summary((np.sort(values)[ends:-ends] if ends > 0 else values).mean())


def _length(x: Value) -> Learned:
    return Summary(len(is_missing(x)))


AGGREGATES: dict[str, Callable[..., Learned]] = {
    "mean": _mean,
    "median": _aggregate(lambda x: np.median(x)),
    "var": _aggregate(lambda x: x.var(ddof=1)),
    "sd": _aggregate(lambda x: x.std(ddof=1)),
    "mad": _aggregate(lambda x: 1.4826 * np.median(abs(x - np.median(x)))),
    "IQR": _aggregate(lambda x: np.ptp(np.quantile(x, [0.25, 0.75]))),
    "cov": _aggregate(lambda x, y: np.cov(x, y)[0, 1]),
    "cor": _aggregate(lambda x, y: np.corrcoef(x, y)[0, 1]),
    "weighted.mean": _aggregate(lambda x, w: np.average(x, weights=w)),
    "sum": _pooled(np.sum),
    "min": _pooled(np.min),
    "max": _pooled(np.max),
    "range": _pooled(lambda x: np.array([x.min(), x.max()])),
    "length": _length,
    "quantile": quantile,
}
