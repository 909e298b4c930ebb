"""What every plot needs: axes to draw on, and labels that stay text."""

import textwrap
from typing import Any

import numpy as np

from pyboot.checks import optional


def axes(ax: Any, count: int = 1, size: tuple[float, float] = (6.4, 4.4), columns: int = 2) -> Any:
    """The caller's `count` axes as a list, or those of a new figure."""
    if ax is None:
        shape = -(-count // columns), min(count, columns)
        pyplot = optional("matplotlib.pyplot", extra="plot")
        ax = pyplot.subplots(*shape, figsize=size, layout="constrained")[1]
    found = list(np.ravel(ax))
    if len(found) != count:
        raise ValueError(f"ax must hold {count} axes for this plot, not {len(found)}.")
    return found


def plain(label: object, width: int = 40) -> str:
    """A user's text, wrapped, and safe from being read as mathematics or hidden from a legend."""
    text = textwrap.fill(str(label), width, max_lines=3, placeholder="...").replace("$", r"\$")
    return " " + text if text.startswith("_") else text


def span(values: Any, margin: float = 0.06) -> tuple[float, float]:
    """The limits of an axis that shows all the finite values, and at whose ends the rest stop."""
    values = np.asarray(values, dtype=float)
    finite = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
    room = margin * (np.ptp(finite) or abs(finite[0]) or 1)
    return finite.min() - room, finite.max() + room


def name_points(ax: Any, x: Any, y: Any, labels: Any) -> None:
    """Label points, the most important first, but for those that would cover an earlier one."""
    (left, right), (bottom, top) = ax.get_xlim(), ax.get_ylim()
    taken: list[tuple[float, float, float]] = []
    for point, label in zip(zip(x, y, strict=True), labels, strict=True):
        text = textwrap.shorten(str(label), 24, placeholder="...")
        across, up = (point[0] - left) / (right - left), (point[1] - bottom) / (top - bottom)
        width = 0.02 * len(text)
        covers = any(abs(up - v) < 0.05 and abs(across - u) < (width + w) / 2 for u, v, w in taken)
        if np.isfinite(point).all() and not covers:
            taken.append((across, up, width))
            side = "left" if across < width / 2 else "right" if across > 1 - width / 2 else "center"
            style = {"textcoords": "offset points", "fontsize": "small", "color": "C3"}
            ax.annotate(plain(text), point, xytext=(0, 4), ha=side, **style)
