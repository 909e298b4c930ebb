"""The result of `boot_ci` and `abc_ci`."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pyboot.checks import Array
from pyboot.display.intervals import plot_intervals
from pyboot.display.report import Part, Reported, numbers

TITLES = {"norm": "Normal", "basic": "Basic", "stud": "Studentized", "perc": "Percentile"}
TITLES |= {"bca": "BCa", "abc": "ABC"}


class Interval(NamedTuple):
    term: str
    type: str
    conf: float
    estimate: float
    lower: float
    upper: float
    lower_mc_error: float = 0.0
    upper_mc_error: float = 0.0


@dataclass(frozen=True, repr=False, eq=False)
class Intervals(Reported):
    """Confidence intervals.

    Attributes
    ----------
    norm, basic, stud, perc, bca, abc : numpy.ndarray
        The lower and upper limit, so that ``lower, upper = ci.bca``. With several terms or
        levels there is a row for each, in the order of `to_frame`.
    notes : tuple of str
    """

    title: str
    about: str
    rows: tuple[Interval, ...]
    notes: tuple[str, ...]

    def __getattr__(self, kind: str) -> Array:
        if kind not in TITLES:
            raise AttributeError(f"'Intervals' object has no attribute {kind!r}")
        limits = np.array([(row.lower, row.upper) for row in self.rows if row.type == kind])
        if not len(limits):
            raise AttributeError(f"No {kind!r} interval was computed. Ask for it with type=.")
        return limits[0] if len(limits) == 1 else limits

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *{row.type for row in self.rows}]

    def to_frame(self, mc_error: bool = False) -> pd.DataFrame:
        """A row for each interval, with the columns `term, type, conf, estimate, lower, upper`.

        Parameters
        ----------
        mc_error : bool
            Add `lower_mc_error` and `upper_mc_error`: how much each limit would vary between
            seeds. Four times the replicates halve them.

        Examples
        --------
        >>> from pyboot import boot, boot_ci
        >>> ci = boot_ci(boot([2, 3, 5, 7, 11], "mean(x)", 999, rng=1))
        >>> ci.to_frame(mc_error=True).shape
        (4, 8)
        """
        return (
            pd.DataFrame(self.rows, columns=Interval._fields)
            .iloc[:, : None if mc_error else 6]
            .copy()
        )

    def plot(self, *, ax: Any = None) -> Any:
        """Draw the intervals of all terms side by side.

        Parameters
        ----------
        ax : matplotlib axes, optional

        Returns
        -------
        The axes.

        Examples
        --------
        >>> from pyboot import boot, boot_ci
        >>> ax = boot_ci(boot([2, 3, 5, 7, 11], "c(mean(x), sd(x))", 999, rng=1)).plot()
        """
        table = self.to_frame()
        return plot_intervals(table.assign(type=table["type"].map(TITLES)), ax)

    def _report(self) -> list[Part]:
        cells: dict[tuple[str, float], dict[str, str]] = {}
        for term in dict.fromkeys(row.term for row in self.rows):
            rows = [row for row in self.rows if row.term == term]
            texts = iter(
                numbers([limit for row in rows for limit in (row.lower, row.upper)], _digits(rows))
            )
            for row in rows:
                shown = cells.setdefault((term, row.conf), {"Level": f"{100 * row.conf:g}%"})
                shown[TITLES[row.type]] = f"({next(texts)}, {next(texts)})"
        return [
            self.title,
            self.about,
            pd.DataFrame(list(cells.values()), [term for term, _ in cells]),
        ]


def _digits(rows: list[Interval]) -> int:
    """Four significant digits, or as many as tell the limits apart."""
    with np.errstate(all="ignore"):
        needed = (
            np.log10([abs(np.float64(row.lower) / (row.upper - row.lower)) for row in rows]) + 2
        )
    return int(np.clip(needed[np.isfinite(needed)].max(initial=0), 4, 15))
