"""The four diagnostic panels of a generalized linear model."""

from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array
from pyboot.display.axes import axes, plain
from pyboot.display.replicates import normal_quantiles

_MOST_NAMED = 3
_POINTS = {"color": "0.2", "markersize": 3}


def plot_diagnostics(table: pd.DataFrame, eta: Array, rank: int, ax: Any) -> Any:
    residuals, quantiles, leverage, cases = panels = axes(ax, 4, (9, 7))
    residuals.axhline(0, color="0.6", linewidth=1)
    residuals.plot(eta, table["res"], ".", **_POINTS)
    residuals.set(xlabel="linear predictor", ylabel="jackknife residual")
    normal_quantiles(quantiles, np.sort(table["rd"].dropna()))
    quantiles.set_ylabel("standardized deviance residual")
    spare, cook = len(table) - 2 * rank, table["cook"].to_numpy()
    odds = (table["h"] / (1 - table["h"])).to_numpy()
    for panel, x, name in (
        (leverage, odds, "h / (1 - h)"),
        (cases, np.arange(len(table)), "position"),
    ):
        panel.plot(x, cook, ".", **_POINTS)
        panel.set(xlabel=name, ylabel="Cook's distance")
        panel.margins(0.08)
        for i in np.argsort(-cook)[:_MOST_NAMED]:
            panel.annotate(
                plain(table.index[i], 20),
                (x[i], cook[i]),
                xytext=(0, 3),
                textcoords="offset points",
                ha="center",
                fontsize="small",
                color="C3",
            )
        if spare > 0:  # the usual thresholds: a residual of 2 at twice the mean leverage
            panel.axhline(8 / spare, color="C0", linestyle="--", linewidth=0.8)
    if spare > 0:
        leverage.axvline(2 * rank / spare, color="C0", linestyle="--", linewidth=0.8)
    return np.array(panels)
