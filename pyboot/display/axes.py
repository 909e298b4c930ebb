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
