"""Intervals of several terms, side by side."""

from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array
from pyboot.display.axes import axes, plain, span
from pyboot.display.report import percent

_MOST_LABELS = 60
_MOST_PANELS = 20
_ABOVE = {"loc": "lower right", "bbox_to_anchor": (1, 1), "frameon": False, "fontsize": "small"}


def plot_intervals(table: pd.DataFrame, separate: bool, ax: Any, null: float = 0) -> Any:
    """With `separate`, each term has its own axes and so its own scale. A line marks `null`."""
    parts = [rows for _, rows in table.groupby("term", sort=False)] if separate else [table]
    if len(parts) > _MOST_PANELS:
        raise ValueError(f"separate=True is for up to {_MOST_PANELS} terms, not {len(parts)}.")
    each = max(0.2 if table["term"].str.len().max() <= 40 else 0.5, 0.14 * table["type"].nunique())
    height = np.clip(0.9 + 0.4 * len(parts) + each * table["term"].nunique(), 2, 14)
    panels = axes(ax, len(parts), (8, height), columns=1)
    for panel, rows in zip(panels, parts, strict=True):
        _draw(panel, rows, null)
    panels[0].legend(ncols=min(table["type"].nunique(), 4), columnspacing=1, **_ABOVE)
    panels[-1].set_xlabel("estimate and interval")
    return np.array(panels) if separate else panels[0]


def _draw(ax: Any, table: pd.DataFrame, null: float) -> None:
    """A colour for each type. The intervals of lower levels are thicker, inside the others."""
    places, terms = pd.factorize(table["term"])
    shades, kinds = pd.factorize(table["type"])
    y = places + 0.7 * ((shades + 0.5) / len(kinds) - 0.5)
    ends = span(table[["estimate", "lower", "upper"]])
    for shade, kind in enumerate(kinds):
        for thickness, conf in enumerate(sorted(set(table["conf"]), reverse=True)):
            chosen = (shades == shade) & (table["conf"] == conf).to_numpy()
            style = {"color": f"C{shade}", "linewidth": 1.2 + 1.6 * thickness}
            _lines(ax, table[chosen], y[chosen], ends, f"{kind} {percent(conf)}", style)
    ax.plot(table["estimate"], y, "o", color="0.1", markersize=3 if len(terms) <= 60 else 1.5)
    if ends[0] < null < ends[1]:
        ax.axvline(null, color="0.7", linewidth=0.8, zorder=0)
    step = -(-len(terms) // _MOST_LABELS)
    ax.set_yticks(range(0, len(terms), step), [plain(term) for term in terms[::step]])
    ax.set(xlim=ends, ylim=(len(terms) - 0.5, -0.5))


def _lines(
    ax: Any, rows: pd.DataFrame, y: Array, ends: tuple[float, float], label: str, style: Any
) -> None:
    """An unbounded side ends in an arrow at the edge."""
    ax.hlines(y, rows["lower"].clip(*ends), rows["upper"].clip(*ends), label=label, **style)
    for side, edge, arrow in zip(("lower", "upper"), ends, "<>", strict=True):
        if len(unbounded := y[np.isinf(rows[side])]):
            ax.plot(np.full(len(unbounded), edge), unbounded, arrow, clip_on=False, **style)
