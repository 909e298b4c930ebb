"""`boot_array` and `empinf`: what the resamples were, and how much each unit matters."""

from typing import Any

import numpy as np

from pyboot.bootstrap import influence
from pyboot.bootstrap.acceleration import METHODS, influence_values, usual_method
from pyboot.bootstrap.request import as_bootstrap
from pyboot.bootstrap.result import Bootstrap
from pyboot.bootstrap.standalone import standalone
from pyboot.checks import Array, must_fit, one_of, position_of, warn
from pyboot.engine import Engine
from pyboot.spelling import python_spelling, refuse_unknown


@python_spelling
def boot_array(b: Bootstrap, indices: bool = False) -> Array:
    """The resamples of a bootstrap, drawn again.

    Parameters
    ----------
    b : Bootstrap
    indices : bool
        Give each resample's positions instead of each unit's frequency.

    Returns
    -------
    numpy.ndarray
        A row for each replicate. The units are the rows that were kept, or the clusters in
        sorted order. A Bayesian bootstrap has weights for frequencies, and no positions.

    Examples
    --------
    >>> from pyboot import boot, set_seed
    >>> set_seed(1)
    >>> boot_array(boot([2, 3, 5, 7], "mean(x)", 2))
    array([[2, 1, 1, 0],
           [1, 0, 2, 1]])
    """
    as_bootstrap(b).require_resamples("Arrays of resamples")
    if indices and b.sim == "bayesian":
        raise ValueError("indices=True cannot go with sim='bayesian', which draws weights.")
    must_fit(f"The array of R={b.R:,} resamples", 8 * b.R * b.scheme.width, "Lower R.")
    drawn = np.concatenate(
        list(map(b.scheme.positions, b.replay()) if indices else b.frequencies())
    )
    return drawn if drawn.dtype.kind == "f" else drawn.astype(np.intp, copy=False)


def empinf(
    b: Bootstrap | None = None,
    data: Any = None,
    statistic: Any = None,
    type: str | None = None,
    *,
    index: int | str = 0,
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
    index : int or str
        The term.
    stype, strata, cluster, family, **kwargs
        With `data`, as for `boot`. Without `stype`, a function's second argument is weights,
        as in R, unless it has a name such as `i` or `index`.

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
    if b is None:
        compiled, context = standalone(
            empinf, data, statistic, kwargs, stype, strata, cluster, family
        )
        method = type or ("inf" if compiled.stype == "w" else "jack")
        if method == "reg":
            raise ValueError("type='reg' needs b, a bootstrap result.")
        term = position_of("index", index, compiled.names)
        values = influence.PERTURBATIONS[method](compiled, context, Engine())
    else:
        refuse_unknown("empinf", kwargs, ["b", "type", "index"])
        if any(option is not None for option in (data, statistic, stype, strata, cluster, family)):
            raise ValueError(
                "b has its own data, statistic, stype, strata, cluster and family. Pass "
                "only type and index."
            )
        term = position_of("index", index, as_bootstrap(b).names)
        values = influence_values(b, type or usual_method(b))
    if failed := np.count_nonzero(~np.isfinite(values[:, term])):
        warn([f"{failed:,} of the influence values are not finite."])
    return values[:, term].copy()
