"""The four diagnostic panels of a generalized linear model."""

from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array
from pyboot.display.axes import axes, name_points
from pyboot.display.replicates import POINTS, normal_quantiles

_MOST_NAMED = 3
_THRESHOLD = {"color": "C0", "linestyle": "--", "linewidth": 0.8}


def plot_diagnostics(table: pd.DataFrame, eta: Array, rank: int, ax: Any) -> Any:
    if table["rd"].isna().all():
        raise ValueError("The fit is exact, so it has no residuals to plot.")
    residuals, quantiles, leverage, cases = panels = axes(ax, 4, (9, 7))
    residuals.axhline(0, color="0.6", linewidth=1)
    residuals.plot(eta, table["res"], **POINTS)
    residuals.set(xlabel="linear predictor", ylabel="jackknife residual")
    normal_quantiles(quantiles, np.sort(table["rd"].dropna()))
    quantiles.set_ylabel("standardized deviance residual")
    # The usual thresholds are those of a residual of 2 at twice the mean leverage.
    if (spare := len(table) - 2 * rank) > 0:
        leverage.axvline(2 * rank / spare, **_THRESHOLD)
        leverage.axhline(8 / spare, **_THRESHOLD)
        cases.axhline(8 / spare, **_THRESHOLD)
    _cook(leverage, (table["h"] / (1 - table["h"])).to_numpy(), "h / (1 - h)", table["cook"])
    _cook(cases, np.arange(len(table)), "position", table["cook"])
    return np.array(panels)


def _cook(ax: Any, x: Array, name: str, cook: pd.Series) -> None:
    ax.plot(x, cook.to_numpy(), **POINTS)
    ax.set(xlabel=name, ylabel="Cook's distance")
    ax.margins(0.08)
    ax.locator_params("x", nbins=5)
    largest = np.argsort(-cook.to_numpy())[:_MOST_NAMED]
    name_points(ax, x[largest], cook.iloc[largest], cook.index[largest])
