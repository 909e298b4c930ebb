"""Text, HTML and plots. Nothing here computes a statistic."""

from pyboot.display.bands import plot_bands
from pyboot.display.diagnostics import plot_diagnostics
from pyboot.display.intervals import plot_intervals
from pyboot.display.jackknife import plot_jackknife
from pyboot.display.replicates import plot_replicates
from pyboot.display.report import Part, Reported, facts, first_few, number, numbers, percent
from pyboot.display.tuning import Curves, plot_tuning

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
    "plot_diagnostics",
    "plot_intervals",
    "plot_jackknife",
    "plot_replicates",
    "plot_tuning",
]
