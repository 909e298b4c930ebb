"""A curve within its pointwise and overall bands."""

from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array
from pyboot.display.axes import axes, plain, span
from pyboot.display.report import percent

_MOST_LABELS = 10


def plot_bands(table: pd.DataFrame, levels: tuple[float, float], x: Any, ax: Any) -> Any:
    (ax,) = axes(ax)
    table = table.assign(x=_named_places(ax, table["term"]) if x is None else np.asarray(x))
    table = table.sort_values("x")
    if len(table) == 1:  # a band needs some width to be seen
        table = pd.concat([table.assign(x=table["x"] + side) for side in (-0.4, 0.4)])
    ends = span(table.drop(columns=["term", "x"]))
    bands = ("overall", "overall", levels[1], 0.2), ("point", "pointwise", levels[0], 0.4)
    for band, name, level, alpha in bands:
        lower, upper = (table[f"{band}_{side}"].clip(*ends) for side in ("lower", "upper"))
        label = f"{name} {percent(level)}"
        ax.fill_between(table["x"], lower, upper, color="C0", alpha=alpha, lw=0, label=label)
    if table["estimate"].notna().any():
        ax.plot(table["x"], table["estimate"], color="0.1", label="estimate")
    ax.set(ylabel="statistic", ylim=ends)
    ax.legend(fontsize="small", loc="best")
    return ax


def _named_places(ax: Any, terms: pd.Series) -> Array:
    places, step = np.arange(len(terms)), -(-len(terms) // _MOST_LABELS)
    labels = [plain(term, 24) for term in terms.iloc[::step]]
    is_crowded = max(map(len, labels)) * len(labels) > 60
    ax.set_xticks(places[::step], labels, **({"rotation": 35, "ha": "right"} if is_crowded else {}))
    return places
