"""A curve within its pointwise and overall bands."""

from typing import Any

import numpy as np
import pandas as pd

from pyboot.display.axes import axes, plain

_MOST_LABELS = 10


def plot_bands(table: pd.DataFrame, levels: tuple[float, float], x: Any, ax: Any) -> Any:
    (ax,) = axes(ax)
    if x is None:
        x = np.arange(len(table))
        step = -(-len(table) // _MOST_LABELS)
        labels = [plain(term, 24) for term in table["term"][::step]]
        slanted = {"rotation": 35, "ha": "right"} if sum(map(len, labels)) > 50 else {}
        ax.set_xticks(x[::step], labels, **slanted)
    table = table.assign(x=np.asarray(x)).sort_values("x")
    for band, name, level, alpha in (
        ("overall", "overall", levels[1], 0.2),
        ("point", "pointwise", levels[0], 0.4),
    ):
        limits = table[f"{band}_lower"], table[f"{band}_upper"]
        ax.fill_between(
            table["x"],
            *limits,
            color="C0",
            alpha=alpha,
            linewidth=0,
            label=f"{name} {100 * level:g}%",
        )
    if table["estimate"].notna().any():
        ax.plot(table["x"], table["estimate"], color="0.1", label="estimate")
    ax.set_ylabel("statistic")
    ax.legend(fontsize="small")
    return ax
