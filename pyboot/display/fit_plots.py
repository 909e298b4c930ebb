"""The four panels of R's `plot` of a linear or generalized linear model."""

from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array
from pyboot.display.plots import _POINTS, _THRESHOLD, _axes, _name_points, _normal_quantiles

_NAMED = 3  # the most extreme rows, as in R
_COOK_CONTOURS = (0.5, 1.0)
_SMOOTHED_IN = 100  # the smoother interpolates within this many steps of the range


def plot_fit(table: pd.DataFrame, rank: int, is_glm: bool, ax: Any) -> Any:
    """`table` has each row's `eta`, `residual`, leverage `h`, and standardized `rp` and `rd`."""
    if table["rd"].isna().all():
        raise ValueError("The fit is exact or on the boundary, so it has no residuals to plot.")
    residuals, quantiles, spread, leverage = panels = _axes(ax, 4, (9, 7))
    eta, h, rp = table["eta"].to_numpy(), table["h"].to_numpy(), table["rp"]
    across, kind = ("linear predictor", "Pearson ") if is_glm else ("fitted value", "")
    residuals.axhline(0, color="0.6", linewidth=1)
    _scatter(residuals, eta, table["residual"], abs(table["residual"]))
    residuals.set(xlabel=across, ylabel=f"{kind}residual")
    _normal_quantiles(quantiles, np.sort(table["rd"].dropna()))
    quantiles.set_ylabel(f"standardized {'deviance ' * is_glm}residual")
    _scatter(spread, eta, np.sqrt(abs(rp)), abs(rp))
    spread.set(xlabel=across, ylabel=f"√|standardized {kind}residual|")
    _scatter(leverage, h, rp, rp**2 * h / (1 - h))
    _cook_contours(leverage, rank)
    leverage.set(xlabel="leverage", ylabel=f"standardized {kind}residual")
    return np.array(panels)


def _scatter(ax: Any, x: Array, y: pd.Series, importance: pd.Series) -> None:
    """The points, a smooth curve through them, and the labels of the most important."""
    from statsmodels.nonparametric.smoothers_lowess import lowess

    ax.plot(x, y.to_numpy(), **_POINTS)
    with np.errstate(all="ignore"):
        # No robustness steps, which would follow a binary response's commoner value.
        curve = lowess(y.to_numpy(), x, it=0, delta=np.ptp(x) / _SMOOTHED_IN)
    ax.plot(*curve.T, color="C3", linewidth=1)
    ax.margins(0.08)
    ax.locator_params("x", nbins=5)
    named = np.argsort(-importance.to_numpy())[:_NAMED]
    _name_points(ax, x[named], y.iloc[named], y.index[named])


def _cook_contours(ax: Any, rank: int) -> None:
    ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim())
    h = np.linspace(0, min(ax.get_xlim()[1], 1))[1:]
    for distance in _COOK_CONTOURS:
        residual = np.sqrt(distance * rank * (1 - h) / h)
        ax.plot(h, residual, h, -residual, **_THRESHOLD)
