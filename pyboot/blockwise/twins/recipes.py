"""Operations that other operations of the vocabulary can define.

A recipe is plain NumPy and pandas, and runs on stand-ins just as a user's function does. So it may
call only the vocabulary, and it raises `NotImplementedError` for a case that it does not cover.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from pyboot.blockwise.tracing.operands import (
    as_array,
    as_operand,
    columns,
    has_same_axes,
    is_pandas,
    ndim,
    row_by_row,
)
from pyboot.blockwise.tracing.rounding import is_close
from pyboot.blockwise.tracing.screening import Screen, as_callback
from pyboot.blockwise.tracing.standins import performed, unwrapped_result, wrapped
from pyboot.blockwise.tracing.trace import Mismatch, Operation, Record, Traced, require
from pyboot.blockwise.tracing.vocabulary import Twin, functions, methods

# A search for more values than this is quicker by bisection, one replicate at a time.
_MOST_SOUGHT = 32


def by_recipe(recipe: Callable[..., Any]) -> Twin:
    """The twin that follows a recipe. A dict stands for a result with named parts."""

    def twin(call: Operation, /, *args: Any, **keywords: Any) -> Any:
        args, keywords = wrapped(call.trace, (args, keywords))
        found = unwrapped_result(call.trace, Screen(call.trace).function(recipe)(*args, **keywords))
        if isinstance(found, Traced):
            _check(found.real, call.result)
        return Record(found) if isinstance(found, dict) else found

    return twin


def _check(ours: Any, real: Any) -> None:
    require(np.shape(ours) == np.shape(real))
    if is_pandas(real):
        require(has_same_axes(ours, real))
    if not is_close(as_array(ours, gaps=True), as_array(real, gaps=True)):
        raise Mismatch


# pandas


def _autocorr(x: Any, lag: int = 1) -> Any:
    return x.corr(x.shift(lag))


def _describe(x: Any) -> Any:
    numbers = x if x.ndim == 1 else x.select_dtypes("number")
    parts = {"count": numbers.count(), "mean": numbers.mean(), "std": numbers.std()}
    parts["min"] = numbers.min()
    parts |= {f"{share:.0%}": numbers.quantile(share) for share in (0.25, 0.5, 0.75)}
    parts["max"] = numbers.max()
    return pd.Series(parts) if x.ndim == 1 else pd.DataFrame(parts).T


def _pivot_table(
    data: Any, values: str, index: str, columns: Any = None, aggfunc: Any = "mean", **settings: Any
) -> Any:
    if settings.keys() - {"observed"}:
        raise NotImplementedError
    if columns is None:
        return data.groupby(index, **settings)[[values]].agg(aggfunc)
    return data.groupby([index, columns], **settings)[values].agg(aggfunc).unstack()


def _apply(call: Operation, x: Any, func: Any, axis: Any = 0) -> Any:
    """To each value or row, or else to each column."""
    require(callable(func))
    if ndim(x) == 1:
        return row_by_row(call, x)
    if axis in (1, "columns"):
        rows = (found := as_operand(row_by_row(call, x), call.result)).value
        own = rows.data.take(rows.selection.first()).set_axis(call.result.index)
        require(own.astype(object).equals(call.result.astype(object)), "a use of the row's label")
        return found
    require(call.varying == [x] and x.real.columns.is_unique)
    results = dict(zip(x.real.columns, map(as_callback(call, func), columns(x)), strict=True))
    return by_recipe(_collected)(call, results, call.result.ndim)


def _collected(results: dict[Any, Any], depth: int) -> Any:
    return pd.Series(results) if depth == 1 else pd.DataFrame(results)


def _corrwith(x: Any, other: Any) -> Any:
    return pd.Series({name: x[name].corr(other) for name in x.columns})


# NumPy


def _select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        default = np.where(condition, choice, default)
    return default


def _trapezoid(y: Any, x: Any = None, dx: Any = 1.0) -> Any:
    y = np.asarray(y)
    return np.sum((dx if x is None else np.diff(np.asarray(x))) * (y[1:] + y[:-1]) / 2)


def _searchsorted(a: Any, v: Any, side: str = "left") -> Any:
    a, v = np.asarray(a), np.asarray(v)
    if v.size > _MOST_SOUGHT or v.ndim > 1 or np.isnan(v).any() or not np.all(a[1:] >= a[:-1]):
        raise NotImplementedError
    below = [np.sum(a < each if side == "left" else a <= each) for each in np.atleast_1d(v)]
    return np.array(below) if v.ndim else below[0]


def _correlate(a: Any, v: Any) -> Any:
    if len(a) != len(v):
        raise NotImplementedError
    return np.array([np.dot(np.asarray(a), np.asarray(v))])


def _isclose(a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8) -> Any:
    if not np.all(np.isfinite(b)):
        raise NotImplementedError
    return np.less_equal(np.abs(a - b), atol + rtol * np.abs(b))


# SciPy


def _winsorize(a: Any, limits: Any) -> Any:
    low, high = limits if np.ndim(limits) else (limits, limits)
    a, ordered, n = np.asarray(a), np.sort(a), len(a)
    if a.ndim > 1 or np.isnan(ordered[-1]):
        raise NotImplementedError
    return np.clip(a, ordered[int((low or 0) * n)], ordered[n - int((high or 0) * n) - 1])


def _normal_fit(data: Any) -> Any:
    data = np.asarray(data)
    return data.mean(), data.std()


def _description(a: Any, *, ddof: int = 1, bias: bool = True) -> Any:
    from scipy.stats import kurtosis, skew

    a = np.asarray(a)
    moments = {"mean": a.mean(axis=0), "variance": a.var(axis=0, ddof=ddof)}
    shape = {"skewness": skew(a, bias=bias), "kurtosis": kurtosis(a, bias=bias)}
    return {"nobs": len(a), "minmax": (a.min(axis=0), a.max(axis=0))} | moments | shape


def _interval(call: Operation, confidence: float, *args: Any, **named: Any) -> Any:
    distribution: Any = call.function
    ends = (1 - confidence) / 2, (1 + confidence) / 2
    name = call.name.replace("interval", "ppf")
    return tuple(
        performed(call, name, distribution.__self__.ppf, end, *args, **named) for end in ends
    )


def _chi2_contingency(observed: Any, correction: bool = True) -> Any:
    from scipy.stats import chi2

    observed = np.asarray(observed)
    height, width = observed.shape
    expected = np.outer(observed.sum(axis=1), observed.sum(axis=0)) / observed.sum()
    dof, gaps = (height - 1) * (width - 1), np.abs(observed - expected)
    if not dof or observed.min() < 0:
        raise NotImplementedError
    if correction and dof == 1:
        gaps = np.maximum(gaps - 0.5, 0)
    statistic = np.sum(gaps**2 / expected)
    test = {"statistic": statistic, "pvalue": chi2.sf(statistic, dof)}
    return test | {"dof": dof, "expected_freq": expected}


# The standard library


def _of_floats(summary: Callable[..., Any], **options: Any) -> Twin:
    """`statistics` would cut a summary of NumPy's whole numbers to a whole number."""

    def recipe(data: Any) -> Any:
        if isinstance(data, np.ndarray) and data.dtype.kind != "f":
            raise NotImplementedError
        return summary(np.asarray(data), **options)

    return by_recipe(recipe)


def _geometric_mean(data: Any) -> Any:
    return math.exp(np.log(np.asarray(data)).mean())


methods("Series", "autocorr", by_recipe(_autocorr))
methods("Series DataFrame", "describe", by_recipe(_describe))
methods("DataFrame", "pivot_table", by_recipe(_pivot_table))
functions("pandas", "pivot_table", by_recipe(_pivot_table))
methods("Series DataFrame", "apply", _apply)
methods("DataFrame", "corrwith", by_recipe(_corrwith))

functions("numpy", "select", by_recipe(_select))
functions("numpy", "trapezoid", by_recipe(_trapezoid))
functions("numpy", "searchsorted", by_recipe(_searchsorted))
methods("ndarray Series", "searchsorted", by_recipe(_searchsorted))
functions("numpy", "correlate", by_recipe(_correlate))
functions("numpy", "isclose", by_recipe(_isclose))

functions("scipy.integrate", "trapezoid", by_recipe(_trapezoid))
functions("scipy.stats.mstats", "winsorize", by_recipe(_winsorize))
functions("scipy.stats", "describe", by_recipe(_description))
functions("scipy.stats", "norm.interval t.interval", _interval)
functions("scipy.stats", "norm.fit", by_recipe(_normal_fit))
functions("scipy.stats", "chi2_contingency", by_recipe(_chi2_contingency))

functions("statistics", "mean fmean", _of_floats(np.mean))
functions("statistics", "median", _of_floats(np.median))
functions("statistics", "variance", _of_floats(np.var, ddof=1))
functions("statistics", "stdev", _of_floats(np.std, ddof=1))
functions("statistics", "pvariance", _of_floats(np.var))
functions("statistics", "pstdev", _of_floats(np.std))
functions("statistics", "geometric_mean", by_recipe(_geometric_mean))
functions("statistics", "correlation", by_recipe(lambda x, y: np.corrcoef(x, y)[0, 1]))
functions("statistics", "covariance", by_recipe(lambda x, y: np.cov(x, y)[0, 1]))
