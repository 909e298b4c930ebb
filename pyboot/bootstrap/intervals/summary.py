"""`Bootstrap.summary`: the table for a report, with one interval and its p-value for each term."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pyboot.bootstrap.intervals.options import TYPES, IntervalOptions
from pyboot.bootstrap.intervals.terms import Term
from pyboot.bootstrap.replicates import moments_of
from pyboot.checks import warn
from pyboot.display import Part, Reported, facts, first_few, number, numbers, percent

_COLUMNS = ["term", "estimate", "se", "lower", "upper", "p_value"]
# A report's digits: Monte Carlo error takes the later ones.
_DIGITS, _P_DIGITS = 4, 3


@dataclass(frozen=True, repr=False, eq=False)
class BootSummary(Reported):
    """Estimates, standard errors, intervals and two-sided p-values.

    Attributes
    ----------
    type : str
        The type of the intervals. It is empty for permutations, which have p-values alone.
    conf : float
    notes : tuple of str
    """

    table: pd.DataFrame
    type: str
    conf: float
    about: str
    notes: tuple[str, ...]

    def to_frame(self) -> pd.DataFrame:
        """A row for each term, with the columns `term, estimate, se, lower, upper, p_value`.

        Examples
        --------
        >>> import numpy as np
        >>> from pyboot import boot
        >>> boot(np.arange(20.0), "c(mean(x), sd(x))", 999, rng=1).summary().to_frame().shape
        (2, 6)
        """
        return self.table.copy()

    def _report(self) -> list[Part]:
        table = self.table
        titles = {"estimate": "Estimate"}
        if self.type:
            lower, upper = (percent((1 + side * self.conf) / 2) for side in (-1, 1))
            titles |= {"se": "Std. Error", "lower": lower, "upper": upper}
        cells = {title: numbers(table[column], _DIGITS) for column, title in titles.items()}
        cells["p-value"] = [number(p, _P_DIGITS) for p in table.p_value]
        return ["BOOTSTRAP SUMMARY", self.about, pd.DataFrame(cells, list(table.term))]


def summary_of(options: IntervalOptions, kind: str | None, conf: float, null: Any) -> BootSummary:
    kind, tests = options.tests(kind, null)
    rows = [
        (term.name, term.estimate, *_uncertainty(options, kind, term, conf), test.two_sided)
        for term, test in zip(options.terms, tests, strict=True)
    ]
    warn(notes := options.new_notes())
    each = [number(value) for value in options.nulls(null)]
    nulls = first_few(each) if len(set(each)) > 1 else each[0]
    if not kind:
        nulls = "one distribution" if options.scheme.units.are_samples else "no association"
    method = {"Intervals": TYPES.get(kind), "Null": nulls}
    about = f"{options.about}\n{facts(method | options.facts([kind] if kind else []))}"
    table = pd.DataFrame(rows, columns=_COLUMNS)
    return BootSummary(table, kind, conf, about, (*options.lasting_notes, *notes))


def _uncertainty(options: IntervalOptions, kind: str, term: Term, conf: float) -> list[float]:
    """The standard error and the limits. Permutations show neither."""
    if not kind:
        return [np.nan] * 3
    limits = options.limits(kind, term)
    ends = [term.limit_and_error(limits, (1 + side * conf) / 2)[0] for side in (-1, 1)]
    return [moments_of(term.scale.back(term.t))[1], *ends]
