"""The histogram and the normal quantile plot of replicates."""

from collections.abc import Callable
from statistics import NormalDist
from typing import Any

import numpy as np

from pyboot.checks import Array, plural
from pyboot.display.axes import axes, plain
from pyboot.display.report import percent

POINTS = {"marker": ".", "linestyle": "", "color": "0.2", "markersize": 3}
_MOST_POINTS = 2000


def plot_replicates(name: str, t0: float, t: Array, ends: list[float], conf: float, ax: Any) -> Any:
    """`ends` are the limits of the percentile interval at `conf`, if there is one."""
    ordered = np.sort(t[np.isfinite(t)])
    if not len(ordered):
        raise ValueError(f"{name} has no finite replicates to plot.")
    panels = axes(ax, 1 if ax is not None and np.size(ax) == 1 else 2, (9, 3.8))
    _histogram(panels[0], ordered, len(t))
    panels[0].set(xlabel=plain(name), ylabel="density")
    _mark(panels[0].axvline, t0, ends, conf)
    if len(panels) > 1:
        normal_quantiles(panels[1], ordered)
        panels[1].set_ylabel(plain(name, 30))
        _mark(panels[1].axhline, t0, ends, conf)
    if np.isfinite([t0, *ends]).any():
        panels[-1].legend(fontsize="small", loc="best")
    return panels[0] if len(panels) == 1 else np.array(panels)


def _mark(line: Callable[..., Any], t0: float, ends: list[float], conf: float) -> None:
    if np.isfinite(t0):
        line(t0, color="C3", label="estimate")
    for i, end in enumerate(filter(np.isfinite, ends)):
        label = None if i else f"{percent(conf)} percentile interval"
        line(end, color="C0", linestyle="--", label=label)


def _histogram(ax: Any, ordered: Array, R: int) -> None:
    """A few wild replicates would squeeze all the others into one bar, so they are left off."""
    low, high = np.quantile(ordered, [0.025, 0.975])
    near = ordered[abs(ordered - (low + high) / 2) <= 2 * (high - low)] if low < high else ordered
    edges = _bins(near)
    heights = np.histogram(near, edges)[0] / (len(ordered) * np.diff(edges))
    ax.bar(edges[:-1], heights, np.diff(edges), align="edge", color="0.75", ec="white", lw=0.4)
    ax.locator_params("x", nbins=6)
    hidden = {"not finite": R - len(ordered), "far out": len(ordered) - len(near)}
    if told := [f"{plural(count, 'replicate')} {why}" for why, count in hidden.items() if count]:
        ax.set_title(f"Not shown: {', '.join(told)}", fontsize="small")


def _bins(ordered: Array) -> Array:
    """One bin for each value of a statistic that has few, and else bins of even width."""
    low, high = ordered[[0, -1]]
    if high - low <= 100 * np.spacing(max(abs(low), abs(high))):
        return low + (abs(low) or 1) * np.array([-0.5, -0.01, 0.01, 0.5])
    gaps = np.diff(ordered)
    step = gaps[gaps > 1e-9 * (high - low)].min()
    if high - low <= 80 * step:
        return low + step * (np.arange(round((high - low) / step) + 2) - 0.5)
    return np.linspace(low, high, int(np.clip(len(ordered) ** 0.5, 5, 50)) + 1)


def normal_quantiles(ax: Any, ordered: Array) -> None:
    """Sorted values against normal scores, with the line of their mean and standard deviation."""
    n = len(ordered)
    ranks = np.arange(n)
    if n > _MOST_POINTS:
        ranks = np.unique(np.r_[:200, n - 200 : n, np.linspace(0, n - 1, _MOST_POINTS).astype(int)])
    scores = np.array([NormalDist().inv_cdf((rank + 0.5) / n) for rank in ranks])
    ax.plot(scores, ordered.mean() + ordered.std() * scores, color="0.6", linewidth=1)
    ax.plot(scores, ordered[ranks], **POINTS)
    ax.set_xlabel("standard normal quantile")
