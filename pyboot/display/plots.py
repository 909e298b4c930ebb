"""The plots, drawn with Matplotlib from plain arrays and tables."""

import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array, optional, plural
from pyboot.display.report import percent

_POINTS = {"marker": ".", "linestyle": "", "color": "0.2", "markersize": 3}
_THRESHOLD = {"color": "C0", "linestyle": "--", "linewidth": 0.8}
_LEGEND_ABOVE = {
    "loc": "lower right",
    "bbox_to_anchor": (1, 1),
    "frameon": False,
    "fontsize": "small",
}
_CURVE_STYLES = {"training": ("C2", "--", "s"), "test": ("C1", "-.", "^")}

# As many as stay legible.
_MOST_X_LABELS, _MOST_Y_LABELS, _MOST_PANELS = 10, 60, 20
_NAMED_BY_COOK, _NAMED_IN_JACKKNIFE, _MOST_JOINED = 3, 5, 100
_MOST_VALUE_BINS = 80
# A quantile plot is thinned where its points overlap, but shows all of each tail.
_MOST_POINTS, _TAIL_POINTS = 2000, 200
# A histogram reaches this many widths of the central 95% from their middle.
_FAR_OUT = 2
# Replicates differ only by rounding within this many last digits, or this share of their range.
_ROUNDING_STEPS, _SAME_VALUE = 100, 1e-9
# A parameter whose values span this ratio may need a logarithmic axis.
_LOG_RATIO = 100
# The share of a calibration plot's height that its histogram takes.
_HISTOGRAM_HEIGHT = 0.12


# Replicates: a histogram and a normal quantile plot.


def plot_replicates(name: str, t0: float, t: Array, ends: list[float], conf: float, ax: Any) -> Any:
    """`ends` are the limits of the percentile interval at `conf`, if there is one."""
    ordered = np.sort(t[np.isfinite(t)])
    if not len(ordered):
        raise ValueError(f"{name} has no finite replicates to plot.")
    panels = _axes(ax, 1 if ax is not None and np.size(ax) == 1 else 2, (9, 3.8))
    _histogram(panels[0], ordered, len(t))
    panels[0].set(xlabel=_plain(name), ylabel="density")
    _mark_estimate(panels[0].axvline, t0, ends, conf)
    if len(panels) > 1:
        _normal_quantiles(panels[1], ordered)
        panels[1].set_ylabel(_plain(name, 30))
        _mark_estimate(panels[1].axhline, t0, ends, conf)
    if np.isfinite([t0, *ends]).any():
        panels[-1].legend(fontsize="small", loc="best")
    return panels[0] if len(panels) == 1 else np.array(panels)


def _mark_estimate(line: Callable[..., Any], t0: float, ends: list[float], conf: float) -> None:
    if np.isfinite(t0):
        line(t0, color="C3", label="estimate")
    for i, end in enumerate(filter(np.isfinite, ends)):
        label = None if i else f"{percent(conf)} percentile interval"
        line(end, color="C0", linestyle="--", label=label)


def _histogram(ax: Any, ordered: Array, R: int) -> None:
    """A few wild replicates would squeeze all the others into one bar, so they are left off."""
    low, high = np.quantile(ordered, [0.025, 0.975])
    near = (
        ordered[abs(ordered - (low + high) / 2) <= _FAR_OUT * (high - low)]
        if low < high
        else ordered
    )
    edges = _bin_edges(near)
    heights = np.histogram(near, edges)[0] / (len(ordered) * np.diff(edges))
    ax.bar(edges[:-1], heights, np.diff(edges), align="edge", color="0.75", ec="white", lw=0.4)
    ax.locator_params("x", nbins=6)
    hidden = {"not finite": R - len(ordered), "far out": len(ordered) - len(near)}
    if told := [f"{plural(count, 'replicate')} {why}" for why, count in hidden.items() if count]:
        ax.set_title(f"Not shown: {', '.join(told)}", fontsize="small")


def _bin_edges(ordered: Array) -> Array:
    """One bin for each value of a statistic that has few, and else bins of even width."""
    low, high = ordered[[0, -1]]
    if high - low <= _ROUNDING_STEPS * np.spacing(max(abs(low), abs(high))):
        return low + (abs(low) or 1) * np.array([-0.5, -0.01, 0.01, 0.5])
    gaps = np.diff(ordered)
    step = gaps[gaps > _SAME_VALUE * (high - low)].min()
    if high - low <= _MOST_VALUE_BINS * step:
        return low + step * (np.arange(round((high - low) / step) + 2) - 0.5)
    return np.linspace(low, high, int(np.clip(len(ordered) ** 0.5, 5, 50)) + 1)


def _normal_quantiles(ax: Any, ordered: Array) -> None:
    """Sorted values against normal scores, with the line of their mean and standard deviation."""
    from scipy.special import ndtri

    n = len(ordered)
    ranks = np.arange(n)
    if n > _MOST_POINTS:
        spaced = np.linspace(0, n - 1, _MOST_POINTS).astype(int)
        ranks = np.unique(np.r_[:_TAIL_POINTS, n - _TAIL_POINTS : n, spaced])
    scores = ndtri((ranks + 0.5) / n)
    ax.plot(scores, ordered.mean() + ordered.std() * scores, color="0.6", linewidth=1)
    ax.plot(scores, ordered[ranks], **_POINTS)
    ax.set_xlabel("standard normal quantile")


# Intervals of several terms, side by side.


def plot_intervals(table: pd.DataFrame, separate: bool, ax: Any, null: float = 0) -> Any:
    """With `separate`, each term has its own axes and so its own scale. A line marks `null`."""
    parts = [rows for _, rows in table.groupby("term", sort=False)] if separate else [table]
    if len(parts) > _MOST_PANELS:
        raise ValueError(f"separate=True is for up to {_MOST_PANELS} terms, not {len(parts)}.")
    each = max(0.2 if table["term"].str.len().max() <= 40 else 0.5, 0.14 * table["type"].nunique())
    height = np.clip(0.9 + 0.4 * len(parts) + each * table["term"].nunique(), 2, 14)
    panels = _axes(ax, len(parts), (8, height), columns=1)
    for panel, rows in zip(panels, parts, strict=True):
        _draw_intervals(panel, rows, null)
    panels[0].legend(ncols=min(table["type"].nunique(), 4), columnspacing=1, **_LEGEND_ABOVE)
    panels[-1].set_xlabel("estimate and interval")
    return np.array(panels) if separate else panels[0]


def _draw_intervals(ax: Any, table: pd.DataFrame, null: float) -> None:
    """A colour for each type. The intervals of lower levels are thicker, inside the others."""
    places, terms = pd.factorize(table["term"])
    shades, kinds = pd.factorize(table["type"])
    y = places + 0.7 * ((shades + 0.5) / len(kinds) - 0.5)
    ends = _span(table[["estimate", "lower", "upper"]])
    for shade, kind in enumerate(kinds):
        for thickness, conf in enumerate(sorted(set(table["conf"]), reverse=True)):
            chosen = (shades == shade) & (table["conf"] == conf).to_numpy()
            style = {"color": f"C{shade}", "linewidth": 1.2 + 1.6 * thickness}
            _interval_lines(ax, table[chosen], y[chosen], ends, f"{kind} {percent(conf)}", style)
    ax.plot(
        table["estimate"],
        y,
        "o",
        color="0.1",
        markersize=3 if len(terms) <= _MOST_Y_LABELS else 1.5,
    )
    if ends[0] < null < ends[1]:
        ax.axvline(null, color="0.7", linewidth=0.8, zorder=0)
    step = -(-len(terms) // _MOST_Y_LABELS)
    ax.set_yticks(range(0, len(terms), step), [_plain(term) for term in terms[::step]])
    ax.set(xlim=ends, ylim=(len(terms) - 0.5, -0.5))


def _interval_lines(
    ax: Any, rows: pd.DataFrame, y: Array, ends: tuple[float, float], label: str, style: Any
) -> None:
    """An unbounded side ends in an arrow at the edge."""
    ax.hlines(y, rows["lower"].clip(*ends), rows["upper"].clip(*ends), label=label, **style)
    for side, edge, arrow in zip(("lower", "upper"), ends, "<>", strict=True):
        if len(unbounded := y[np.isinf(rows[side])]):
            ax.plot(np.full(len(unbounded), edge), unbounded, arrow, clip_on=False, **style)


# A curve within its pointwise and overall bands.


def plot_bands(table: pd.DataFrame, levels: tuple[float, float], x: Any, ax: Any) -> Any:
    """`levels` are the pointwise and the overall one. Without `x`, terms are evenly spaced."""
    (ax,) = _axes(ax)
    table = table.assign(x=_term_ticks(ax, table["term"]) if x is None else np.asarray(x))
    table = table.sort_values("x")
    if len(table) == 1:  # a band needs some width to be seen
        table = pd.concat([table.assign(x=table["x"] + side) for side in (-0.4, 0.4)])
    ends = _span(table.drop(columns=["term", "x"]))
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


def _term_ticks(ax: Any, terms: pd.Series) -> Array:
    places, step = np.arange(len(terms)), -(-len(terms) // _MOST_X_LABELS)
    labels = [_plain(term, 24) for term in terms.iloc[::step]]
    is_crowded = max(map(len, labels)) * len(labels) > 60
    ax.set_xticks(places[::step], labels, **({"rotation": 35, "ha": "right"} if is_crowded else {}))
    return places


# Jackknife after bootstrap.


def plot_jackknife(
    term: str, value_name: str, values: Array, quantiles: pd.DataFrame, overall: pd.Series, ax: Any
) -> Any:
    """The quantiles without each unit, against its value. `overall` has those of all replicates."""
    if overall.isna().any():
        raise ValueError(f"{term} has no finite replicates to plot.")
    (ax,) = _axes(ax)
    order = np.argsort(values)
    style, size = (".-", 4) if len(values) <= _MOST_JOINED else (".", 2)
    ax.plot(values[order], quantiles.to_numpy()[order], style, color="C0", lw=0.8, markersize=size)
    ax.set(xlim=_span(values), ylim=_span(np.vstack([quantiles, overall]), 0.1))
    _mark_overall(ax, overall)
    extreme = np.argsort(-abs(values))[:_NAMED_IN_JACKKNIFE]
    _name_points(ax, values[extreme], quantiles.iloc[extreme].max(axis=1), quantiles.index[extreme])
    ax.set_xlabel(f"{value_name} (positions in red)")
    ax.set_ylabel("quantiles without the unit, less their mean")
    ax.set_title(_plain(term, 60), fontsize="medium")
    return ax


def _mark_overall(ax: Any, overall: pd.Series) -> None:
    """A dashed line for each quantile of all replicates, named where there is room."""
    named: dict[str, float] = {}
    for label, value in overall.items():
        ax.axhline(value, color="0.6", linestyle="--", linewidth=0.8, zorder=0)
        if all(abs(value - other) > 0.03 * np.ptp(ax.get_ylim()) for other in named.values()):
            named[str(label)] = value
    ax.secondary_yaxis("right").set_yticks(list(named.values()), list(named), fontsize="small")


# The diagnostics of a generalized linear model.


def plot_diagnostics(table: pd.DataFrame, eta: Array, rank: int, ax: Any) -> Any:
    """Two panels of residuals and two of Cook's distances. `eta` is the linear predictor."""
    if table["rd"].isna().all():
        raise ValueError("The fit is exact, so it has no residuals to plot.")
    residuals, quantiles, leverage, cases = panels = _axes(ax, 4, (9, 7))
    residuals.axhline(0, color="0.6", linewidth=1)
    residuals.plot(eta, table["res"], **_POINTS)
    residuals.set(xlabel="linear predictor", ylabel="jackknife residual")
    _normal_quantiles(quantiles, np.sort(table["rd"].dropna()))
    quantiles.set_ylabel("standardized deviance residual")
    # The usual thresholds are those of a residual of 2 at twice the mean leverage.
    if (spare := len(table) - 2 * rank) > 0:
        leverage.axvline(2 * rank / spare, **_THRESHOLD)
        leverage.axhline(8 / spare, **_THRESHOLD)
        cases.axhline(8 / spare, **_THRESHOLD)
    _cooks_distances(
        leverage, (table["h"] / (1 - table["h"])).to_numpy(), "h / (1 - h)", table["cook"]
    )
    _cooks_distances(cases, np.arange(len(table)), "position", table["cook"])
    return np.array(panels)


def _cooks_distances(ax: Any, x: Array, name: str, cook: pd.Series) -> None:
    ax.plot(x, cook.to_numpy(), **_POINTS)
    ax.set(xlabel=name, ylabel="Cook's distance")
    ax.margins(0.08)
    ax.locator_params("x", nbins=5)
    largest = np.argsort(-cook.to_numpy())[:_NAMED_BY_COOK]
    _name_points(ax, x[largest], cook.iloc[largest], cook.index[largest])


# A metric against a tuning parameter.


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
    (ax,) = _axes(ax)
    texts = grid.map(_parameter_text)
    along = texts.nunique().idxmax() if len(grid.columns) else None
    x = _parameter_axis(ax, pd.Series([""]) if along is None else grid[along])
    rest = [name for name in grid if name != along and texts[name].nunique() > 1]
    labels = np.array([", ".join(f"{k} = {row[k]}" for k in rest) for _, row in texts.iterrows()])
    for i, label in enumerate(dict.fromkeys(labels)):
        rows = np.flatnonzero(labels == label)
        _draw_curves(ax, x, rows[np.argsort(x[rows])], curves, label, i)
    choice = ", ".join(f"{name} = {text}" for name, text in texts.iloc[chosen].items())
    ring = {"markersize": 13, "fillstyle": "none", "markeredgewidth": 1.8, "zorder": 4}
    if len(grid) > 1:
        ax.plot(x[chosen], curves.means[chosen], "oC3", label=_plain(f"chosen {choice}"), **ring)
    ax.set(xlabel=_plain(along or ""), ylabel=_plain(curves.metric))
    ax.legend(fontsize="small")
    return ax


def _parameter_text(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _parameter_axis(ax: Any, values: pd.Series) -> Array:
    if values.dtype.kind not in "iuf" or not np.isfinite(values).all():
        codes, labels = pd.factorize(values.map(_parameter_text))
        ax.set_xticks(range(len(labels)), [_plain(label, 16) for label in labels])
        return codes
    x = values.to_numpy(dtype=float)
    if x.min() > 0 and x.max() >= _LOG_RATIO * x.min() and np.median(x) < x.max() / 4:
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter("{x:g}")
    elif values.dtype.kind != "f":
        ax.xaxis.get_major_locator().set_params(integer=True)
    return x


def _draw_curves(ax: Any, x: Array, rows: Array, curves: Curves, label: str, number: int) -> None:
    colour, x, is_first = f"C{number}", x[rows], number == 0
    for i, repeat in enumerate(curves.repeats):
        name = "each repeat" if is_first and i == 0 else None
        ax.plot(x, repeat[rows], ".-", color=colour, alpha=0.3, lw=0.8, markersize=2, label=name)
    for name, values in curves.others.items():
        own, dashes, marker = _CURVE_STYLES[name]
        style = {"color": colour if label else own, "linestyle": dashes, "marker": marker}
        ax.plot(x, values[rows], fillstyle="none", label=name if is_first else None, **style)
    name = label or curves.label + " ± 1 SE" * bool(np.isfinite(curves.errors).any())
    bars = {"color": colour, "marker": "o", "markersize": 4, "capsize": 2, "elinewidth": 0.8}
    ax.errorbar(x, curves.means[rows], curves.errors[rows], label=_plain(name), zorder=3, **bars)


# Validation: the costs of the folds, calibration, and differences between models.


def plot_fold_costs(
    folds: Array, costs: Array, estimate: float, se: float, labels: tuple[str, str], ax: Any
) -> Any:
    """Each fold's cost, around the estimate. `labels` name the folds and the cost."""
    if not np.isfinite(costs).any():
        raise ValueError("No fold has a finite cost to plot.")
    (ax,) = _axes(ax)
    size = 9 if len(costs) <= _MOST_JOINED else 3
    ax.plot(folds, costs, label="cost of a fold", **_POINTS | {"markersize": size})
    if np.isfinite(estimate):
        ax.axhline(estimate, color="C3", label="estimate")
    if np.isfinite(estimate + se):
        ax.axhspan(estimate - se, estimate + se, color="C3", alpha=0.15, lw=0, label="± 1 SE")
    ax.xaxis.get_major_locator().set_params(integer=True)
    ax.set(xlabel=_plain(labels[0]), ylabel=_plain(labels[1]))
    ax.legend(ncols=3, **_LEGEND_ABOVE)
    return ax


def plot_calibration(curves: pd.DataFrame, predicted: Array, noun: str, ax: Any) -> Any:
    """The `apparent` and `corrected` curves, with a low histogram of the `predicted` means."""
    (ax,) = _axes(ax, size=(5.4, 5.4))
    ends, x = _span(curves), curves["predicted"]
    counts, edges = np.histogram(predicted, 50, ends)
    heights = _HISTOGRAM_HEIGHT * counts / counts.max()
    at_foot = {"transform": ax.get_xaxis_transform(), "fill": True, "color": "0.85"}
    ax.stairs(heights, edges, label="predictions", **at_foot)
    ax.plot(ends, ends, color="0.5", linewidth=0.8, label="ideal")
    ax.plot(x, curves["apparent"], "--", color="C1", label="apparent")
    ax.plot(x, curves["corrected"], color="C0", label="corrected")
    ax.set(xlim=ends, xlabel=_plain(f"predicted {noun}", 60))
    ax.set(ylim=ends, ylabel=_plain(f"observed {noun}", 60))
    ax.legend(fontsize="small", loc="upper left")
    return ax


def plot_differences(pairs: pd.DataFrame, measure: str, level: float, ax: Any) -> Any:
    """The `difference` of each pair in the index, between its `lower` and `upper` limits."""
    (ax,) = _axes(ax, size=(6.4, min(1.4 + 0.45 * len(pairs), 14)))
    y = np.arange(len(pairs))
    ax.axvline(0, color="0.7", linewidth=0.8)
    ax.hlines(y, pairs["lower"], pairs["upper"], color="C0", linewidth=2)
    ax.plot(pairs["difference"], y, "o", color="0.1", markersize=5)
    ax.set_yticks(y, [_plain(pair) for pair in pairs.index])
    label = f"difference in {measure}, with {percent(level)} interval"
    ax.set(ylim=(len(pairs) - 0.5, -0.5), xlabel=_plain(label, 60))
    ax.locator_params("x", nbins=6)
    return ax


# What every plot needs: axes to draw on, and labels that stay text.


def _axes(ax: Any, count: int = 1, size: tuple[float, float] = (6.4, 4.4), columns: int = 2) -> Any:
    """The caller's `count` axes as a list, or those of a new figure."""
    if ax is None:
        shape = -(-count // columns), min(count, columns)
        pyplot = optional("matplotlib.pyplot", extra="plot")
        ax = pyplot.subplots(*shape, figsize=size, layout="constrained")[1]
    found = list(np.ravel(ax))
    if len(found) != count:
        raise ValueError(f"ax must hold {count} axes for this plot, not {len(found)}.")
    return found


def _plain(label: object, width: int = 40) -> str:
    """A user's text, wrapped, and safe from being read as mathematics or hidden from a legend."""
    text = textwrap.fill(str(label), width, max_lines=3, placeholder="...").replace("$", r"\$")
    return " " + text if text.startswith("_") else text


def _span(values: Any, margin: float = 0.06) -> tuple[float, float]:
    """The limits of an axis that shows all the finite values, and at whose ends the rest stop."""
    values = np.asarray(values, dtype=float)
    finite = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
    room = margin * (np.ptp(finite) or abs(finite[0]) or 1)
    return finite.min() - room, finite.max() + room


def _name_points(ax: Any, x: Any, y: Any, labels: Any) -> None:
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
            ax.annotate(_plain(text), point, xytext=(0, 4), ha=side, **style)
