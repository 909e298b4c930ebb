"""`boot_pval`: p-values by inverting an interval, or by counting permutations."""

from typing import Any

import pandas as pd

from pyboot.bootstrap.arguments import alternative_of
from pyboot.bootstrap.intervals.options import IntervalOptions
from pyboot.bootstrap.intervals.terms import Mapper, Scale, notes_on
from pyboot.bootstrap.result import Bootstrap
from pyboot.checks import warn
from pyboot.spelling import python_spelling


@python_spelling
def boot_pval(
    b: Bootstrap | None = None,
    null: Any = None,
    type: str | None = None,
    alternative: str = "two-sided",
    index: Any = None,
    *,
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
) -> pd.Series:
    """Compute p-values by inverting a bootstrap interval, or from permutations.

    The p-value is below ``1 - conf`` just when `boot_ci`'s interval at `conf` leaves out `null`.
    Except for "norm", no tail's is below 1 / (R + 1); `boot_ci` warns of such a level.

    For ``sim="wild"`` the default is the bootstrap-t test with the null imposed, on variances
    that are robust by cluster, or without clusters by row.

    There is no p-value if the replicates are constant, or all lie to one side of the estimate.

    For ``sim="permutation"`` it is the share of the replicates, the original among them, that
    are at least as extreme as the original. Two-sided, it is twice the smaller tail's, but for a
    coefficient, whose test is of |t| and allows for the other terms. A term not tested has NaN.

    Parameters
    ----------
    b : Bootstrap, optional
    null : float, array or dict, optional
        The value under the null hypothesis, for all terms or for each, on the limits' scale.
        By default it is 0, or ``hinv(0)``: 1 for an odds ratio.
    type : {"perc", "norm", "basic", "stud", "bca", "wild", "expanded"}, optional
        The interval to invert; by default "perc", but "expanded" on fewer than 40 degrees of
        freedom, "wild" for ``sim="wild"``, and "norm" for a survey design of `strata` with
        `cluster`. The default gives no p-value where it is known to be far too small.
    alternative : {"two-sided", "less", "greater"}
    index, var_index, var_t0, var_t, t0, t, L, influence, ties, h, hdot, hinv
        As for `boot_ci`.

    Returns
    -------
    pandas.Series
        By term.

    Examples
    --------
    >>> from pyboot import boot
    >>> from pyboot.datasets import load
    >>> b = boot(load("Auto"), "cor(mpg, year)", 999, sim="permutation", permute="year", rng=1)
    >>> boot_pval(b, alternative="greater")
    term
    cor(mpg, year)    0.001
    Name: p_value, dtype: float64
    """
    alternative, scale = alternative_of(alternative), Scale(h, hdot, hinv)
    options = IntervalOptions(b, index, t0, t, scale, var_index, var_t0, var_t, L, influence, ties)
    if options.scheme.draws_under_null and hinv:
        raise ValueError(f"hinv= cannot go with sim={options.scheme.sim!r}, which has no limits.")
    _, found = options.tests(type, null)
    values = [getattr(p, alternative.replace("-", "_")) for p in found]
    warn(notes_on(options.terms))
    names = pd.Index([term.name for term in options.terms], name="term")
    return pd.Series(values, names, float, "p_value")
