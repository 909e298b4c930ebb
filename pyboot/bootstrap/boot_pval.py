"""`boot_pval`."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from pyboot.bootstrap.limits import tie_tolerance
from pyboot.bootstrap.request import TYPES, Request, alternative_of
from pyboot.bootstrap.result import Bootstrap
from pyboot.bootstrap.terms import Scale, Term, Transform
from pyboot.checks import one_of, show, warn
from pyboot.spelling import python_spelling


@python_spelling
def boot_pval(
    b: Bootstrap,
    null: Any = 0,
    type: str | None = None,
    alternative: str = "two-sided",
    index: Any = None,
    *,
    var_index: Any = None,
    var_t0: float | None = None,
    var_t: Any = None,
    L: Any = None,
    influence: str = "auto",
    ties: str = "half",
    h: Transform | None = None,
    hdot: Transform | None = None,
    hinv: Transform | None = None,
) -> pd.Series:
    """Compute p-values by inverting a bootstrap interval, or from permutations.

    The p-value is below ``1 - conf`` just when `boot_ci`'s interval at `conf` leaves out `null`.
    Except for "norm", no tail's is below 1 / (R + 1).

    For ``sim="permutation"`` it is the share of the replicates, the original among them, that
    are at least as extreme as the original. Two-sided, it is twice the smaller tail's.

    Parameters
    ----------
    b : Bootstrap
    null : float or array
        The value under the null hypothesis, for all terms or for each.
    type : {"perc", "norm", "basic", "stud", "bca"}, optional
        The interval to invert; "perc" by default.
    alternative : {"two-sided", "less", "greater"}
    index, var_index, var_t0, var_t, L, influence, ties, h, hdot, hinv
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
    request = Request(
        b, index, var_index, var_t0, var_t, None, None, L, influence, ties, Scale(h, hdot, hinv)
    )
    alternative, terms = alternative_of(alternative), request.terms()
    names = [term.name for _, term in terms]
    nulls = _nulls(null, names)
    if b.sim != "permutation":
        kind = one_of("type", "perc" if type is None else type, TYPES)
        request.require(kind)
        found = [
            _inverted(request, kind, j, term, x) for (j, term), x in zip(terms, nulls, strict=True)
        ]
    elif type is None and not nulls.any():
        found = [_permuted(term) for _, term in terms]
    else:
        raise ValueError(
            "null= and type= cannot go with sim='permutation', whose null is no association."
        )
    warn([note for _, term in terms for note in term.notes])
    less, greater = np.array(found).T
    values = {"less": less, "greater": greater, "two-sided": 2 * np.minimum(less, greater)}[
        alternative
    ]
    return pd.Series(np.minimum(values, 1), pd.Index(names, name="term"), name="p_value")


def _nulls(null: Any, names: list[str]) -> Any:
    if isinstance(null, pd.Series | dict):
        null = [null.get(name, np.nan) for name in names]
    values = np.asarray(null)
    if (
        values.dtype.kind not in "iuf"
        or values.shape not in ((), (len(names),))
        or not np.isfinite(values).all()
    ):
        raise ValueError(
            f"null must be a number, or one for each of {show(names)}, not {show(null)}."
        )
    return np.broadcast_to(values, len(names))


def _permuted(term: Term) -> tuple[float, float]:
    t, tolerance = term.ordered, tie_tolerance(term.ordered, term.centre)
    counts = (t <= term.centre + tolerance).sum(), (t >= term.centre - tolerance).sum()
    less, greater = ((1 + count) / (1 + len(t)) if len(t) else np.nan for count in counts)
    return less, greater


def _inverted(
    request: Request, kind: str, position: int, term: Term, null: float
) -> tuple[float, float]:
    """The largest tails at which the upper limit, and the lower, still reach the null."""
    method = request.method(kind, position, term)
    if np.isnan(term.reported(method, 0.5)):
        return np.nan, np.nan
    floor = 0 if kind == "norm" else 1 / (len(term.ordered) + 1)
    less = _last_true(lambda tail: term.reported(method, 1 - tail) >= null)
    greater = _last_true(lambda tail: term.reported(method, tail) <= null)
    return max(less, floor), max(greater, floor)


def _last_true(holds: Callable[[float], bool]) -> float:
    """By bisection, the level up to which a condition holds."""
    low, high = 0.0, 1.0
    for _ in range(52):
        middle = (low + high) / 2
        low, high = (middle, high) if holds(middle) else (low, middle)
    return high
