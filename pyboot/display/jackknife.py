"""The jackknife-after-bootstrap plot."""

from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array
from pyboot.display.axes import axes, plain

_MOST_NAMED = 5


def plot_jackknife(
    term: str, value_name: str, values: Array, quantiles: pd.DataFrame, overall: pd.Series, ax: Any
) -> Any:
    (ax,) = axes(ax)
    order = np.argsort(values)
    for label, column in quantiles.items():
        ax.axhline(overall[label], color="0.6", linestyle="--", linewidth=0.8)
        ax.plot(
            values[order],
            column.iloc[order],
            ".-" if len(values) <= 100 else ".",
            color="C0",
            linewidth=0.8,
            markersize=4,
        )
    ax.secondary_yaxis("right").set_yticks(overall.to_numpy(), overall.index, fontsize="small")
    for unit in np.argsort(-abs(values))[:_MOST_NAMED]:
        top = values[unit], quantiles.iloc[unit].max()
        ax.annotate(
            str(unit), top, xytext=(0, 5), textcoords="offset points", ha="center", color="C3"
        )
    ax.margins(y=0.1)
    ax.set(
        xlabel=f"{value_name} (positions in red)",
        ylabel="quantiles without the unit, less their mean",
        title=plain(term, 60),
    )
    return ax
