"""`boot_pval`: p-values by inverting an interval, or by counting permutations."""

from typing import Any

import numpy as np
import pandas as pd

from pyboot.bootstrap.arguments import alternative_of, as_bootstrap
from pyboot.bootstrap.intervals.options import TYPES, IntervalOptions
from pyboot.bootstrap.intervals.terms import Mapper, PValues, Scale, notes_on
from pyboot.bootstrap.result import Bootstrap
from pyboot.checks import Array, one_of, show, warn
from pyboot.spelling import python_spelling


@python_spelling
def boot_pval(
    b: Bootstrap,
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
    b : Bootstrap
    null : float, array or dict, optional
        The value under the null hypothesis, for all terms or for each, on the limits' scale.
        By default it is 0, or ``hinv(0)``: 1 for an odds ratio.
    type : {"perc", "norm", "basic", "stud", "bca", "wild"}, optional
        The interval to invert; by default "perc", but "wild" for ``sim="wild"``, and "norm" for
        a survey design of `strata` with `cluster`.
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
    b, alternative = as_bootstrap(b), alternative_of(alternative)
    options = IntervalOptions(
        b, index, t0, t, Scale(h, hdot, hinv), var_index, var_t0, var_t, L, influence, ties
    )
    names = [term.name for term in options.terms]
    nulls = _nulls(null, options.scale, names)
    if b.scheme.draws_under_null:
        found = _by_counting(options, type, nulls)
    else:
        found = _by_inversion(options, type, nulls)
    for term, p in zip(options.terms, found, strict=True):
        if p.remark:
            term.remark(p.remark)
    values = [getattr(p, alternative.replace("-", "_")) for p in found]
    warn(notes_on(options.terms))
    return pd.Series(values, pd.Index(names, name="term"), float, "p_value")


def _nulls(null: Any, scale: Scale, names: list[str]) -> Array:
    if null is None and not np.isfinite(null := scale.null):
        raise ValueError(f"The default null is hinv(0), which is {null}. Pass null=.")
    is_named = isinstance(null, pd.Series | dict)
    values = np.asarray([null.get(name, np.nan) for name in names] if is_named else null)
    is_numeric = values.dtype.kind in "iuf" and np.isfinite(values).all()
    if not is_numeric or values.shape not in ((), (len(names),)):
        raise ValueError(
            f"null must be a number, or one for each of {show(names)}, not {show(null)}."
        )
    return np.broadcast_to(values, len(names))


def _by_counting(options: IntervalOptions, kind: str | None, nulls: Array) -> list[PValues]:
    """For replicates that were drawn under the null, as permutations are."""
    if kind is not None or nulls.any() or not options.scale.is_identity or options.has_variances:
        raise ValueError(
            f"null=, type= and the options of intervals cannot go with sim={options.scheme.sim!r}, "
            "whose null is no association."
        )
    options.refuse_unused([])
    return [options.b.run.p_values(term) for term in options.terms]


def _by_inversion(options: IntervalOptions, kind: str | None, nulls: Array) -> list[PValues]:
    kind = one_of("type", options.usual_test if kind is None else kind, TYPES)
    options.require(kind)
    options.refuse_unused([kind])
    return [options.p_values(kind, *pair) for pair in zip(options.terms, nulls, strict=True)]
