"""The histogram and the normal quantile plot of replicates."""

from statistics import NormalDist
from typing import Any

import numpy as np

from pyboot.checks import Array
from pyboot.display.axes import axes, plain

_MOST_POINTS = 2000


def plot_replicates(
    name: str, t0: float, t: Array, ends: list[float] | None, conf: float, ax: Any
) -> Any:
    finite = t[np.isfinite(t)]
    if not len(finite):
        raise ValueError(f"{name} has no finite replicates to plot.")
    panels = axes(ax, 1 if ax is not None and np.size(ax) == 1 else 2, (9, 3.8))
    left = panels[0]
    left.hist(
        finite, bins=_bins(finite), density=True, color="0.75", edgecolor="white", linewidth=0.4
    )
    left.set(xlabel=plain(name), ylabel="density")
    if hidden := len(t) - len(finite):
        left.set_title(f"{hidden:,} infinite replicates not shown", fontsize="medium")
    marks = [left.axvline]
    if len(panels) > 1:
        normal_quantiles(panels[1], finite)
        panels[1].set_ylabel(plain(name, 30))
        marks.append(panels[1].axhline)
    for mark in marks:
        mark(t0, color="C3", label="estimate")
        for i, end in enumerate(ends or []):
            mark(
                end,
                color="C0",
                linestyle="--",
                label=None if i else f"{100 * conf:g}% percentile interval",
            )
    panels[-1].legend(fontsize="small", loc="best")
    return panels[0] if len(panels) == 1 else np.array(panels)


def _bins(ordered: Array) -> Any:
    """One bin for each value of a statistic that has few, and else bins of even width."""
    distinct = np.unique(ordered.round(12) if np.ptp(ordered) > 1e-6 else ordered)
    step = np.diff(distinct).min(initial=np.inf)
    if 1 < len(distinct) <= 60 and np.ptp(distinct) <= 80 * step:
        return np.arange(distinct[0] - step / 2, distinct[-1] + step, step)
    return (
        int(np.clip(len(ordered) ** 0.5, 5, 50))
        if np.ptp(ordered) > 100 * np.spacing(abs(ordered[0]))
        else ordered[0] + np.array([-0.5, 0.5])
    )


def normal_quantiles(ax: Any, ordered: Array) -> None:
    """Sorted values against normal scores, with the line of their mean and standard deviation."""
    n = len(ordered)
    ranks = np.arange(n)
    if n > _MOST_POINTS:
        ranks = np.unique(np.r_[:200, n - 200 : n, np.linspace(0, n - 1, _MOST_POINTS).astype(int)])
    scores = np.array([NormalDist().inv_cdf((rank + 0.5) / n) for rank in ranks])
    ax.plot(scores, ordered.mean() + ordered.std() * scores, color="0.6", linewidth=1)
    ax.plot(scores, ordered[ranks], ".", color="0.2", markersize=3)
    ax.set_xlabel("standard normal quantile")
