"""`boot_ci`, and the table of intervals that it and `abc_ci` return."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pyboot.bootstrap.arguments import Level, levels_of, one_or_more
from pyboot.bootstrap.intervals.options import TYPES, IntervalOptions
from pyboot.bootstrap.intervals.terms import Mapper, Scale
from pyboot.bootstrap.result import Bootstrap
from pyboot.checks import Array, one_of, warn
from pyboot.display import Part, Reported, facts, number, numbers, percent, plot_intervals
from pyboot.spelling import python_spelling

_TITLES = TYPES | {"abc": "ABC"}
_R_NAMES = {"normal": "norm", "student": "stud", "percent": "perc"}
# Limits are printed as R prints them, or with more digits, up to all that a float has.
_FEWEST_DIGITS, _MOST_DIGITS = 4, 15
# Enough are added to show an interval's width to about this many.
_WIDTH_DIGITS = 3


class Interval(NamedTuple):
    """One row of `Intervals.to_frame`."""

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
    wild, norm, basic, stud, perc, bca, expanded, abc : numpy.ndarray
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
        if kind not in _TITLES:
            hint = f". In pyboot it is {_R_NAMES[kind]!r}." if kind in _R_NAMES else ""
            raise AttributeError(f"'Intervals' object has no attribute {kind!r}{hint}")
        limits = np.array([(row.lower, row.upper) for row in self.rows if row.type == kind])
        if not len(limits):
            raise AttributeError(f"No {kind!r} interval was computed. Ask for it with type=.")
        return limits[0] if len(limits) == 1 else limits

    def __dir__(self) -> list[str]:
        absent = _TITLES.keys() - {row.type for row in self.rows}
        return [name for name in super().__dir__() if name not in absent]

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
            table.assign(term=terms, type=table["type"].map(_TITLES)), separate, ax, self.null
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


@python_spelling
def boot_ci(
    b: Bootstrap | None = None,
    conf: Any = 0.95,
    type: Any = "all",
    index: Any = None,
    *,
    alternative: str = "two-sided",
    var_index: Any = None,
    var_t0: float | None = None,
    var_t: Any = None,
    t0: float | None = None,
    t: Any = None,
    L: Any = None,
    influence: str = "auto",
    ties: str = "half",
    h: Mapper | None = None,
    hdot: Mapper | None = None,
    hinv: Mapper | None = None,
) -> Intervals:
    """Compute bootstrap confidence intervals.

    Parameters
    ----------
    b : Bootstrap, optional
    conf : float or list of float
        The confidence levels.
    type : str or list of str
        "norm", "basic", "stud", "perc", "bca", "wild", or "all": those that are valid for the
        scheme, with "stud" only if a variance was named. For ``sim="wild"`` the first is "wild",
        which inverts the test of `boot_pval`. "expanded", the percentile interval widened for a
        small sample, must be named.
    index : int, str or list, optional
        Terms, by position from 0 or by name. By default all, but for those in `var_index`.
    alternative : {"two-sided", "less", "greater"}
        "less" gives only an upper limit, and "greater" only a lower one.
    var_index : int, str or list, optional
        For "stud", the term that is each term's variance. A formula has its own.
    var_t0, var_t : optional
        Or the variance on the data, and in each replicate. As in R, "norm" uses `var_t0` too.
    t0, t : optional
        An estimate and replicates to use instead of a term of `b`, or with no `b` at all. `t0`
        with `var_t0` alone gives the normal interval of R's ``norm.ci``.
    L : array, optional
        Influence values for BCa's acceleration.
    influence : {"auto", "jack", "reg", "inf", "pos"}
        How to find them otherwise; see `empinf`. "auto" follows R after `set_seed` (but for
        its regression when R < 1.5 n), and is otherwise the jackknife.
    ties : {"half", "strict"}
        In BCa's bias correction, count half of the replicates that equal the estimate as below
        it, or as R does, none.
    h, hdot, hinv : callable, optional
        Make the intervals on the scale of the monotone `h`, whose derivative `hdot` a variance
        needs, and map the limits by `hinv`. Alone, ``hinv=np.exp`` gives odds ratios.

    Returns
    -------
    Intervals

    Examples
    --------
    >>> from pyboot import boot, set_seed
    >>> from pyboot.datasets import load
    >>> set_seed(1)
    >>> b = boot(load("bigcity"), "sum(x) / sum(u)", 999)
    >>> boot_ci(b, type="bca").bca.round(3)
    array([1.182, 1.335])
    """
    levels = levels_of(conf, alternative)
    options = IntervalOptions(
        b, index, t0, t, Scale(h, hdot, hinv), var_index, var_t0, var_t, L, influence, ties
    )
    kinds, declined = _kinds(options, one_or_more("type", type))
    rows = tuple(_intervals(options, kinds, levels))
    warn(notes := options.new_notes())
    about = facts(options.facts(kinds) | {"Monte Carlo error of a limit": _precision(rows)})
    return Intervals(
        "BOOTSTRAP CONFIDENCE INTERVAL CALCULATIONS",
        f"{options.about}\n{about}".rstrip(),
        rows,
        (*options.lasting_notes, *notes, *declined),
        options.scale.null,
    )


def _kinds(options: IntervalOptions, asked: list[Any]) -> tuple[list[str], list[str]]:
    """The types to compute, and notes on those that "all" passes over."""
    for kind in asked:
        if one_of("type", kind, [*TYPES, "all"]) != "all" or not options.scheme.has_intervals:
            options.require(kind)
    if "all" in asked:
        asked = [*asked, *options.usual_intervals]
    options.refuse_unused(asked)
    reasons = {kind: options.obstacle(kind) for kind in TYPES if kind in asked}
    declined = [f"There is no {TYPES[k]} interval: {why}." for k, why in reasons.items() if why]
    return [kind for kind, why in reasons.items() if not why], declined


def _intervals(
    options: IntervalOptions, kinds: list[str], levels: list[Level]
) -> Iterator[Interval]:
    for term in options.terms:
        term.check_replicates()
        for kind in kinds:
            limits = options.limits(kind, term)
            for conf, *tails in levels:
                ends, errors = zip(*(term.limit_and_error(limits, p) for p in tails), strict=True)
                yield Interval(term.name, kind, conf, term.estimate, *ends, *errors)


def _precision(rows: tuple[Interval, ...]) -> str:
    """The largest Monte Carlo error of a bounded interval's limit, against its width."""
    shares = [
        100 * error / (row.upper - row.lower)
        for row in rows
        for error in (row.lower_mc_error, row.upper_mc_error)
        if 0 < row.upper - row.lower < math.inf and math.isfinite(error)
    ]
    return f"up to {number(max(shares), 2)}% of the interval's width" if any(shares) else ""


def _lines(rows: list[Interval]) -> dict[float, dict[str, str]]:
    """One term's cells: a line for each level, with the estimate and a column for each type."""
    limits = [limit for row in rows for limit in (row.lower, row.upper)]
    texts, estimate = numbers(limits, _digits(rows)), number(rows[0].estimate, _digits(rows))
    lines = {row.conf: {"Estimate": estimate} for row in rows}
    for row, lower, upper in zip(rows, texts[::2], texts[1::2], strict=True):
        lines[row.conf][_TITLES[row.type]] = f"({lower}, {upper})"
    return lines


def _digits(rows: list[Interval]) -> int:
    """Four significant digits, or as many as tell the limits apart."""
    bounded = [row for row in rows if 0 < row.upper - row.lower < np.inf]
    ratio = max((abs(row.lower) / (row.upper - row.lower) for row in bounded), default=0)
    return int(np.clip(np.log10(max(ratio, 1)) + _WIDTH_DIGITS, _FEWEST_DIGITS, _MOST_DIGITS))
