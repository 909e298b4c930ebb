"""The result of `boot_ci` and `abc_ci`."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pyboot.checks import Array
from pyboot.display import Part, Reported, numbers, percent, plot_intervals

TITLES = {"wild": "Wild t", "norm": "Normal", "basic": "Basic", "stud": "Studentized"}
TITLES |= {"perc": "Percentile", "bca": "BCa", "abc": "ABC"}
_R_NAMES = {"normal": "norm", "student": "stud", "percent": "perc"}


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
    wild, norm, basic, stud, perc, bca, abc : numpy.ndarray
        The lower and upper limit, so that ``lower, upper = ci.bca``. With several terms or
        levels there is a row for each, in the order of `to_frame`.
    notes : tuple of str
    null : float
        Where the plot draws its line of no effect: 0, or ``hinv(0)``.
    """

    title: str
    about: str
    rows: tuple[Interval, ...]
    notes: tuple[str, ...]
    null: float = 0.0

    def __getattr__(self, kind: str) -> Array:
        if kind not in TITLES:
            hint = f". In pyboot it is {_R_NAMES[kind]!r}." if kind in _R_NAMES else ""
            raise AttributeError(f"'Intervals' object has no attribute {kind!r}{hint}")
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
            seeds. Four times the replicates halve them. They are NaN where R is too small to tell.

        Examples
        --------
        >>> from pyboot import boot, boot_ci
        >>> ci = boot_ci(boot([2, 3, 5, 7, 11], "mean(x)", 999, rng=1))
        >>> ci.to_frame(mc_error=True).shape
        (4, 8)
        """
        width = None if mc_error else -2
        return pd.DataFrame([row[:width] for row in self.rows], columns=Interval._fields[:width])

    def plot(self, *, separate: bool = False, ax: Any = None) -> Any:
        """Draw the intervals of all terms side by side.

        Parameters
        ----------
        separate : bool
            Give each term its own axes, for terms on different scales.
        ax : matplotlib axes, optional
            With `separate`, one for each term.

        Returns
        -------
        The axes.

        Examples
        --------
        >>> from pyboot import boot, boot_ci
        >>> ax = boot_ci(boot([2, 3, 5, 7, 11], "c(mean(x), sd(x))", 999, rng=1)).plot()
        """
        terms = [term for term, rows in self._by_term().items() for _ in rows]
        table = self.to_frame()
        return plot_intervals(
            table.assign(term=terms, type=table["type"].map(TITLES)), separate, ax, self.null
        )

    def _by_term(self) -> dict[str, list[Interval]]:
        """The rows of each term. Terms that share a name are numbered."""
        seen: Counter[tuple[str, str, float]] = Counter()
        groups: dict[str, list[Interval]] = {}
        for row in self.rows:
            seen[key := (row.term, row.type, row.conf)] += 1
            groups.setdefault(row.term + f" ({seen[key]})" * (seen[key] > 1), []).append(row)
        return groups

    def _report(self) -> list[Part]:
        lines = {
            (term, percent(conf)): cells
            for term, rows in self._by_term().items()
            for conf, cells in _lines(rows).items()
        }
        index = pd.MultiIndex.from_tuples(list(lines), names=[None, "Level"])
        return [self.title, self.about, pd.DataFrame(list(lines.values()), index)]


def _lines(rows: list[Interval]) -> dict[float, dict[str, str]]:
    """One term's cells: a line for each level, with a column for each type."""
    texts = numbers([limit for row in rows for limit in (row.lower, row.upper)], _digits(rows))
    lines: dict[float, dict[str, str]] = {row.conf: {} for row in rows}
    for row, lower, upper in zip(rows, texts[::2], texts[1::2], strict=True):
        lines[row.conf][TITLES[row.type]] = f"({lower}, {upper})"
    return lines


def _digits(rows: list[Interval]) -> int:
    """Four significant digits, or as many as tell the limits apart."""
    bounded = [row for row in rows if 0 < row.upper - row.lower < np.inf]
    ratio = max((abs(row.lower) / (row.upper - row.lower) for row in bounded), default=0)
    return int(np.clip(np.log10(max(ratio, 1)) + 3, 4, 15))
