"""Intervals of several terms, side by side."""

from typing import Any

import numpy as np
import pandas as pd

from pyboot.display.axes import axes, plain


def plot_intervals(table: pd.DataFrame, ax: Any) -> Any:
    places = {term: i for i, term in enumerate(dict.fromkeys(table["term"]))}
    kinds = table.groupby(["type", "conf"], sort=False)
    height = np.clip(1.2 + len(places) * max(0.3, 0.13 * len(kinds)), 2.4, 40)
    (ax,) = axes(ax, size=(8, height))
    values = table[["estimate", "lower", "upper"]].to_numpy()
    finite = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
    margin = 0.06 * (np.ptp(finite) or 1)
    low, high = finite.min() - margin, finite.max() + margin
    for i, ((kind, conf), rows) in enumerate(kinds):
        y = rows["term"].map(places).to_numpy() + 0.7 * ((i + 0.5) / len(kinds) - 0.5)
        color = f"C{i}"
        ax.hlines(
            y,
            rows["lower"].clip(low, high),
            rows["upper"].clip(low, high),
            color,
            label=f"{kind} {100 * conf:g}%",
        )
        ax.plot(rows["estimate"], y, "o", color=color, markersize=3.5)
        for column, edge, arrow in (("lower", low, "<"), ("upper", high, ">")):
            unbounded = y[np.isinf(rows[column])]
            ax.plot(np.full(len(unbounded), edge), unbounded, arrow, color=color, clip_on=False)
    if low < 0 < high:
        ax.axvline(0, color="0.7", linewidth=0.8, zorder=0)
    ax.set_yticks(range(len(places)), [plain(term) for term in places])
    ax.set(xlim=(low, high), ylim=(len(places) - 0.5, -0.5), xlabel="estimate and interval")
    ax.legend(fontsize="small", loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return ax
