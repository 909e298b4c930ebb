"""`empinf`."""

from typing import Any

import numpy as np

from pyboot.bootstrap import influence
from pyboot.bootstrap.arguments import as_bootstrap, one_term
from pyboot.bootstrap.estimate import estimated
from pyboot.bootstrap.influence_choice import METHODS, term_influence
from pyboot.bootstrap.result import Bootstrap
from pyboot.checks import Array, one_of, position_of, warn
from pyboot.engine import Engine
from pyboot.spelling import refuse_unknown


def empinf(
    b: Bootstrap | None = None,
    data: Any = None,
    statistic: Any = None,
    type: str | None = None,
    *,
    index: int | str | None = None,
    t: Any = None,
    stype: str | None = None,
    strata: Any = None,
    cluster: Any = None,
    family: Any = None,
    **kwargs: Any,
) -> Array:
    """Compute empirical influence values.

    Parameters
    ----------
    b : Bootstrap, optional
    data, statistic : optional
        Instead of `b`, as for `boot`.
    type : {"jack", "inf", "pos", "reg"}, optional
        The jackknife, the infinitesimal jackknife, the positive jackknife, or the regression of
        the replicates on the frequencies. The default is "inf" for ``stype="w"``, "reg" for a
        result with R of at least 1.5 n, and otherwise "jack".
    index : int or str, optional
        The term; by default the first.
    t : array, optional
        Replicates to regress instead of a term of `b`.
    stype, strata, cluster, family, **kwargs
        With `data`, as for `boot`. Without `stype`, a function's second argument is positions
        or weights, whichever the function treats it as. If that is not clear, it is refused.

    Returns
    -------
    numpy.ndarray
        A value for each row, or for each cluster.

    Examples
    --------
    >>> empinf(data=[1, 2, 6], statistic="mean(x)")
    array([-2., -1.,  3.])
    """
    if type is not None:
        one_of("type", type, METHODS)
    options = {"stype": stype, "strata": strata, "cluster": cluster, "family": family}
    if b is not None:
        as_bootstrap(b)
        refuse_unknown("empinf", kwargs, ["b", "type", "index", "t"])
        for name, option in {"data": data, "statistic": statistic, **options}.items():
            if option is not None:
                raise ValueError(f"{name}= cannot go with b, which has its own.")
        values, notes = _of_result(b, type, index, t), []
    elif data is None or statistic is None:
        refuse_unknown("empinf", kwargs, ["b", "data", "statistic"])
        raise ValueError("empinf needs b, a bootstrap result, or both data= and statistic=.")
    elif type == "reg" or t is not None:
        raise ValueError("type='reg' and t= need b, a bootstrap result.")
    else:
        compiled, context = estimated(empinf, data, statistic, kwargs, **options)
        term = position_of("index", 0 if index is None else index, compiled.names)
        perturbed = influence.PERTURBATIONS[type or ("inf" if compiled.stype == "w" else "jack")]
        values, notes = perturbed(compiled, context, Engine())[:, term], list(compiled.notes)
    if failed := np.count_nonzero(~np.isfinite(values)):
        notes += [f"{failed:,} of the influence values are not finite."]
    warn(notes)
    return values.copy()


def _of_result(b: Bootstrap, method: str | None, index: Any, t: Any) -> Array:
    _, position, replicates = one_term(b, index, t)
    if position is None and method not in (None, "reg"):
        raise ValueError(f"t= can only be regressed, so it cannot go with type={method!r}.")
    return term_influence(b, position, replicates, method)
