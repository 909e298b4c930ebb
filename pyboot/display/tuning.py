"""A metric against a tuning parameter."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array
from pyboot.display.axes import axes, plain

_STYLES = {"training": ("C2", "--", "s"), "test": ("C1", "-.", "^")}
_LOG_RATIO = 100


@dataclass(frozen=True)
class Curves:
    """Each array has a value for each candidate. `others` are the training and test curves."""

    metric: str
    label: str
    means: Array
    errors: Array
    repeats: list[Array]
    others: dict[str, Array]


def plot_tuning(grid: pd.DataFrame, curves: Curves, chosen: int, ax: Any) -> Any:
    """The parameter with the most values runs along x, and the others each get a colour."""
    (ax,) = axes(ax)
    texts = grid.map(_text)
    along = texts.nunique().idxmax() if len(grid.columns) else None
    x = _positions(ax, pd.Series([""]) if along is None else grid[along])
    rest = [name for name in grid if name != along and texts[name].nunique() > 1]
    labels = np.array([", ".join(f"{k} = {row[k]}" for k in rest) for _, row in texts.iterrows()])
    for i, label in enumerate(dict.fromkeys(labels)):
        rows = np.flatnonzero(labels == label)
        _draw(ax, x, rows[np.argsort(x[rows])], curves, label, i)
    choice = ", ".join(f"{name} = {text}" for name, text in texts.iloc[chosen].items())
    ring = {"markersize": 13, "fillstyle": "none", "markeredgewidth": 1.8, "zorder": 4}
    if len(grid) > 1:
        ax.plot(x[chosen], curves.means[chosen], "oC3", label=plain(f"chosen {choice}"), **ring)
    ax.set(xlabel=plain(along or ""), ylabel=plain(curves.metric))
    ax.legend(fontsize="small")
    return ax


def _text(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _positions(ax: Any, values: pd.Series) -> Array:
    if values.dtype.kind not in "iuf" or not np.isfinite(values).all():
        codes, labels = pd.factorize(values.map(_text))
        ax.set_xticks(range(len(labels)), [plain(label, 16) for label in labels])
        return codes
    x = values.to_numpy(dtype=float)
    if x.min() > 0 and x.max() >= _LOG_RATIO * x.min() and np.median(x) < x.max() / 4:
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter("{x:g}")
    elif values.dtype.kind != "f":
        ax.xaxis.get_major_locator().set_params(integer=True)
    return x


def _draw(ax: Any, x: Array, rows: Array, curves: Curves, label: str, number: int) -> None:
    colour, x, is_first = f"C{number}", x[rows], number == 0
    for i, repeat in enumerate(curves.repeats):
        name = "each repeat" if is_first and i == 0 else None
        ax.plot(x, repeat[rows], ".-", color=colour, alpha=0.3, lw=0.8, markersize=2, label=name)
    for name, values in curves.others.items():
        own, dashes, marker = _STYLES[name]
        style = {"color": colour if label else own, "linestyle": dashes, "marker": marker}
        ax.plot(x, values[rows], fillstyle="none", label=name if is_first else None, **style)
    name = label or curves.label + " ± 1 SE" * bool(np.isfinite(curves.errors).any())
    bars = {"color": colour, "marker": "o", "markersize": 4, "capsize": 2, "elinewidth": 0.8}
    ax.errorbar(x, curves.means[rows], curves.errors[rows], label=plain(name), zorder=3, **bars)
