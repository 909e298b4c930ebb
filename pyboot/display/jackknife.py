"""The jackknife-after-bootstrap plot."""

from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array
from pyboot.display.axes import axes, name_points, plain, span

_MOST_NAMED = 5
_MOST_JOINED = 100


def plot_jackknife(
    term: str, value_name: str, values: Array, quantiles: pd.DataFrame, overall: pd.Series, ax: Any
) -> Any:
    if overall.isna().any():
        raise ValueError(f"{term} has no finite replicates to plot.")
    (ax,) = axes(ax)
    order = np.argsort(values)
    style, size = (".-", 4) if len(values) <= _MOST_JOINED else (".", 2)
    ax.plot(values[order], quantiles.to_numpy()[order], style, color="C0", lw=0.8, markersize=size)
    ax.set(xlim=span(values), ylim=span(np.vstack([quantiles, overall]), 0.1))
    _mark_overall(ax, overall)
    extreme = np.argsort(-abs(values))[:_MOST_NAMED]
    name_points(ax, values[extreme], quantiles.iloc[extreme].max(axis=1), quantiles.index[extreme])
    ax.set_xlabel(f"{value_name} (positions in red)")
    ax.set_ylabel("quantiles without the unit, less their mean")
    ax.set_title(plain(term, 60), fontsize="medium")
    return ax


def _mark_overall(ax: Any, overall: pd.Series) -> None:
    """A dashed line for each quantile of all replicates, named where there is room."""
    named: dict[str, float] = {}
    for label, value in overall.items():
        ax.axhline(value, color="0.6", linestyle="--", linewidth=0.8, zorder=0)
        if all(abs(value - other) > 0.03 * np.ptp(ax.get_ylim()) for other in named.values()):
            named[str(label)] = value
    ax.secondary_yaxis("right").set_yticks(list(named.values()), list(named), fontsize="small")
