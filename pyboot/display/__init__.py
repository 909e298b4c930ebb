"""Text, HTML and plots. Nothing here computes a statistic."""

from pyboot.display.fit_plots import plot_fit
from pyboot.display.plots import (
    Curves,
    plot_bands,
    plot_calibration,
    plot_diagnostics,
    plot_differences,
    plot_fold_costs,
    plot_intervals,
    plot_jackknife,
    plot_replicates,
    plot_tuning,
)
from pyboot.display.report import Part, Reported, facts, first_few, number, numbers, percent

__all__ = [
    "Curves",
    "Part",
    "Reported",
    "facts",
    "first_few",
    "number",
    "numbers",
    "percent",
    "plot_bands",
    "plot_calibration",
    "plot_diagnostics",
    "plot_differences",
    "plot_fit",
    "plot_fold_costs",
    "plot_intervals",
    "plot_jackknife",
    "plot_replicates",
    "plot_tuning",
]
