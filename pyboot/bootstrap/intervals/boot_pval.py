"""`boot_pval`."""

from typing import Any

import numpy as np
import pandas as pd

from pyboot.bootstrap.arguments import alternative_of, as_bootstrap
from pyboot.bootstrap.intervals.acceleration import Acceleration
from pyboot.bootstrap.intervals.limits import Method, Tails, last_true, rounding
from pyboot.bootstrap.intervals.options import TYPES, IntervalOptions
from pyboot.bootstrap.intervals.permutation_test import permutation_p_values
from pyboot.bootstrap.intervals.scale import Scale, Transform
from pyboot.bootstrap.intervals.terms import Term, notes_on
from pyboot.bootstrap.intervals.variances import Variances
from pyboot.bootstrap.intervals.wild_test import Inverted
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
    h: Transform | None = None,
    hdot: Transform | None = None,
    hinv: Transform | None = None,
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
    variances, acceleration = Variances(b, var_index, var_t0, var_t), Acceleration(b, influence, L)
    options = IntervalOptions(b, index, Scale(h, hdot, hinv), variances, acceleration, ties, t0, t)
    names = [term.name for term in options.terms]
    nulls = _nulls(null, options.scale, names)
    if b.sim == "permutation":
        values = _by_permutation(options, type, nulls, alternative)
    else:
        values = _by_inversion(options, type, nulls, alternative)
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


def _by_permutation(
    options: IntervalOptions, kind: str | None, nulls: Array, alternative: str
) -> list[float]:
    if kind is not None or nulls.any() or str(options.scale) or options.variances.are_named:
        raise ValueError(
            "null=, type= and the options of intervals cannot go with sim='permutation', "
            "whose null is no association."
        )
    options.refuse_unused([])
    return [_permuted(options.b, term, alternative) for term in options.terms]


def _permuted(b: Bootstrap, term: Term, alternative: str) -> float:
    found = permutation_p_values(b, term.position, term.t0, term.t)
    if found.remark:
        term.remark(found.remark)
    return {"less": found.less, "greater": found.greater}.get(alternative, found.two_sided)


def _by_inversion(
    options: IntervalOptions, kind: str | None, nulls: Array, alternative: str
) -> list[float]:
    kind = one_of("type", options.usual_test if kind is None else kind, TYPES)
    options.require(kind)
    options.refuse_unused([kind])
    return [
        _against(alternative, *_inverted(term, options.method(kind, order), nulls[order]))
        for order, term in enumerate(options.terms)
    ]


def _against(alternative: str, less: float, greater: float) -> float:
    two_sided = float(np.minimum(2 * min(less, greater), 1))
    return {"less": less, "greater": greater}.get(alternative, two_sided)


def _inverted(term: Term, method: Method, null: float) -> Tails:
    """The largest tails at which the upper limit, and the lower, still reach the null."""

    def limit(tail: float) -> float:
        return term.shown(method.limit(term.level(tail)))

    if not term.check_replicates():
        return np.nan, np.nan
    if isinstance(method, Inverted):
        return method.tails(null)
    if np.isnan(limit(0.5)):
        return np.nan, np.nan
    # A limit that ties with the null reaches it, whichever way it was rounded.
    slack = rounding(term.scale.back(term.scale.forward(term.t)), null)
    less = last_true(lambda tail: not limit(1 - tail) < null - slack)
    greater = last_true(lambda tail: not limit(tail) > null + slack)
    return max(less, method.resolution), max(greater, method.resolution)
