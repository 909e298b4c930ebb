"""`boot`."""

from collections.abc import Callable
from typing import Any

from pyboot.bootstrap.result import Bootstrap, bootstrap
from pyboot.bootstrap.schemes.choice import Options
from pyboot.bootstrap.statistics.calling import as_data
from pyboot.bootstrap.statistics.forms import statistic_of
from pyboot.bootstrap.units import units_of
from pyboot.checks import whole
from pyboot.engine import Engine
from pyboot.random import resolve


def boot(
    data: Any,
    statistic: Any,
    R: int,
    *,
    sim: str = "ordinary",
    stype: str = "i",
    strata: Any = None,
    cluster: Any = None,
    permute: str | None = None,
    family: Any = None,
    L: Any = None,
    ran_gen: Callable[[Any, Any], Any] | None = None,
    mle: Any = None,
    simple: bool = False,
    rng: Any = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **kwargs: Any,
) -> Bootstrap:
    """Draw bootstrap replicates of a statistic.

    Parameters
    ----------
    data : array, Series or data frame
        A row for each observation.
    statistic : callable, str or fitted model
        A function of the data and positions, ``lambda d, i: d.x[i].mean()``; a function of the
        resampled rows, ``np.median``; an R expression, ``"cor(x, y)"``; or a formula or a fit,
        for its coefficients. Expressions and formulas run by blocks, far faster than functions,
        and drop the rows in which one of their variables is missing.
    R : int
        The number of replicates.
    sim : str
        "ordinary", "balanced", "antithetic", "permutation", "parametric", "bayesian", and for
        a linear model, "residual" or "wild".
    stype : {"i", "f", "w"}
        What a function's second argument is: positions, frequencies, or weights that add up
        to 1 in each stratum.
    strata, cluster : str or array, optional
        Resample within strata, and resample or permute whole clusters. Together they are a survey
        design, in which each replicate leaves out one cluster of a stratum and draws from the rest.
    permute : str, optional
        The column that ``sim="permutation"`` shuffles; by default a formula's response.
        A formula's p-values are for the terms made from it, and allow for the other terms.
    family : str or statsmodels family, optional
        For a formula, as in `glm`.
    L : array, optional
        The influence values by which ``sim="antithetic"`` ranks the rows. An expression or a
        formula defaults to those of its first value.
    ran_gen, mle : optional
        For ``sim="parametric"``, ``ran_gen(data, mle)`` returns a simulated data set. Without
        it, a formula's responses are drawn from its fit.
    simple : bool
        After `set_seed`, draw one replicate at a time, as R's ``simple=TRUE`` does.
    rng : int or numpy.random.Generator, optional
        Draw from NumPy, block by block, even after `set_seed`.
    n_jobs : int, optional
        The number of processes for a function (by default one), or of threads for an
        expression or a formula (by default all cores). The result does not depend on it.
    progress : bool, optional
        Show or hide the progress bar. By default it appears for long, interactive work.
    **kwargs
        Passed on to a function.

    Returns
    -------
    Bootstrap

    Examples
    --------
    >>> from pyboot import set_seed
    >>> from pyboot.datasets import load
    >>> set_seed(1)
    >>> boot(load("Auto"), "mpg ~ horsepower", 1000).se.round(5)
    array([0.84393, 0.00737])
    """
    data, R, engine = as_data(data), whole("R", R), Engine(n_jobs, progress)
    options = Options(sim, strata, cluster, permute, L, ran_gen, mle, simple or None)
    compiled = statistic_of(
        boot, statistic, data, kwargs, stype, family, grouped=cluster is not None
    )
    units, source = units_of(data, compiled.rows, strata, cluster), resolve(rng)
    return bootstrap(
        compiled, options.scheme(compiled, data, units, source), source, engine, R, len(data)
    )
