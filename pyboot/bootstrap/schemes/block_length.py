"""`tsboot`'s l="auto": the block length that best estimates the variance of a mean.

The rule is Politis and White's (2004), as corrected by Patton, Politis and White (2009). Where
the papers leave a choice, it is that of the `arch` package.
"""

import math

import numpy as np
import pandas as pd
import scipy  # which loads each of its modules on first use

from pyboot.bootstrap.run import estimate_context
from pyboot.bootstrap.statistics.base import Definition
from pyboot.bootstrap.statistics.coefficients import Coefficients
from pyboot.bootstrap.statistics.expression import Expression
from pyboot.bootstrap.statistics.function import Function
from pyboot.bootstrap.units import Units
from pyboot.checks import Array
from pyboot.data import Factor, cells
from pyboot.random import Source

# Dependence has ended once this many autocorrelations in a row are insignificant.
_QUIET_LAGS = 5
# A shorter series has too few lags to show that.
_SHORTEST = 12
# The papers' constant D, over the squared spectrum at 0.
_VARIANCE_FACTORS = {"fixed": 4 / 3, "geom": 2.0}


def automatic_length(statistic: Definition, data: object, sim: str, source: Source) -> float:
    """The longest that any of the statistic's series needs."""
    series = [x for x in _series_of(statistic, data, source) if not (x == x[0]).all()]
    if not series or statistic.n < _SHORTEST or not np.isfinite(series).all():
        raise ValueError(
            f"l='auto' needs a series of {_SHORTEST} or more numbers that vary, with none missing. "
            "Pass a length."
        )
    length = max(1.0, *(optimal_length(x, sim) for x in series))
    return round(length) if sim == "fixed" else length


def _series_of(statistic: Definition, data: object, source: Source) -> list[Array]:
    """The columns that it uses, or a model's scores, whose means move its coefficients."""
    if isinstance(statistic, Coefficients):
        model = statistic.model
        problem, fit = model.problem, model.solution.fit
        eta = problem.shifted(model.solution.linear(problem.x))
        scores = problem.prior * problem.family.working(eta, problem.y)[0]
        return list(fit.centred(problem.x).T * scores)
    if isinstance(statistic, Expression):
        values = statistic.fixed.scope.columns.values()
        return [
            np.asarray(cells(x), float)
            for x in values
            if not isinstance(x, Factor) or len(x.levels) == 2
        ]
    if isinstance(statistic, Function):
        data = statistic.used_columns(estimate_context(Units(statistic.n), source))
    numbers = pd.DataFrame(data).select_dtypes(["number", "bool"])
    return list(numbers.to_numpy(float, na_value=np.nan).T)


def optimal_length(x: Array, sim: str) -> float:
    n, centred = len(x), x - x.mean()
    centred /= abs(centred).max()
    quiet = max(_QUIET_LAGS, int(math.log10(n)))
    lags = np.arange(math.ceil(math.sqrt(n)) + quiet + 1)
    products = scipy.signal.correlate(centred, centred)[n - 1 + lags]
    window = _window(centred, products, quiet)
    # The flat-top kernel, counting each lag but 0 on both sides.
    weighted = np.clip(2 * (1 - lags / window), 0, 1) * np.where(lags, 2, 1) * products
    with np.errstate(divide="ignore"):
        ratio = 2 * (weighted @ lags) ** 2 / (_VARIANCE_FACTORS[sim] * weighted.sum() ** 2)
    return float(min((ratio * n) ** (1 / 3), math.ceil(min(3 * math.sqrt(n), n / 3))))


def _window(centred: Array, products: Array, quiet: int) -> int:
    """Twice the lag from which `quiet` autocorrelations in a row are insignificant."""
    n, longest = len(centred), len(products) - 1
    squares, overlaps = centred**2, n - 2 - np.arange(longest)
    scales = np.sqrt(squares.cumsum()[overlaps] * squares[::-1].cumsum()[overlaps])
    is_small = abs(products[:longest]) < 2 * math.sqrt(math.log10(n) / n) * scales
    runs = np.lib.stride_tricks.sliding_window_view(is_small, quiet).all(axis=1)
    return min(2 * max(int(runs.argmax()), 1), longest) if runs.any() else longest
