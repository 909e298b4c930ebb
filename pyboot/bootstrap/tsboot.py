"""`tsboot`."""

import numbers
from collections.abc import Callable
from functools import partial
from typing import Any

from pyboot.bootstrap.result import Bootstrap, bootstrap
from pyboot.bootstrap.run import aside
from pyboot.bootstrap.schemes.base import Scheme
from pyboot.bootstrap.schemes.choice import kept_rows
from pyboot.bootstrap.schemes.series import FixedBlocks, GeometricBlocks, ModelBased, calendar_of
from pyboot.bootstrap.statistics.calling import as_data, snapshot
from pyboot.bootstrap.statistics.forms import statistic_of
from pyboot.bootstrap.statistics.function import Function
from pyboot.bootstrap.units import Units
from pyboot.checks import one_of, show, whole
from pyboot.engine import Engine
from pyboot.random import RStream, Source, resolve, using


def tsboot(
    tseries: Any,
    statistic: Any,
    R: int,
    l: float | None = None,  # noqa: E741
    sim: str = "model",
    *,
    endcorr: bool = True,
    n_sim: int | None = None,
    orig_t: bool = True,
    ran_gen: Callable[[Any, int, Any], Any] | None = None,
    ran_args: Any = None,
    family: Any = None,
    rng: Any = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **kwargs: Any,
) -> Bootstrap:
    """Draw bootstrap replicates of a statistic of a time series.

    Parameters
    ----------
    tseries : array, Series or data frame
        A row for each time, in order. Blocks of rows move, and the index stays in place.
    statistic : callable, str or fitted model
        A function of a series, or an expression or a formula as for `boot`.
    R : int
        The number of replicates.
    l : number, optional
        The length of the blocks, or for "geom" their mean length.
    sim : {"model", "fixed", "geom"}
        Simulate with `ran_gen`, or join blocks of fixed or geometric length.
    endcorr : bool
        Let blocks wrap from the end of the series to its start, as geometric ones must.
    n_sim : int, optional
        The length of each simulated series; by default that of `tseries`.
    orig_t : bool
        Whether `t0` is the statistic of `tseries`. Pass False if that holds residuals: `t0` is
        then NaN, and `boot_ci` needs ``t0=`` and ``t=``.
    ran_gen, ran_args : optional
        ``ran_gen(series, n_sim, ran_args)`` returns a simulated series. With blocks, it gets
        the resampled series (post-blackening).
    family, rng, n_jobs, progress, **kwargs
        As for `boot`.

    Returns
    -------
    Bootstrap

    Examples
    --------
    >>> from pyboot.datasets import load
    >>> b = tsboot(load("Weekly"), "sd(Today)", 999, l=20, sim="geom", rng=1)
    >>> b.t0.round(3), b.se.round(1)
    (array([2.357]), array([0.2]))
    """
    data, R, engine = as_data(tseries), whole("R", R), Engine(n_jobs, progress)
    one_of("sim", sim, ["model", "fixed", "geom"])
    if ran_gen is None and ran_args is not None:
        raise ValueError("ran_args= is what ran_gen gets, so it needs ran_gen=.")
    compiled = statistic_of(tsboot, statistic, data, kwargs, family=family, grouped=True)
    units, series = Units(compiled.n), kept_rows(data, compiled)
    size = compiled.n if n_sim is None else whole("n_sim", n_sim)
    if isinstance(compiled, Function) and ran_gen is None:
        compiled.calendar = partial(calendar_of, series, max(size, len(series)))
    scheme: Scheme
    if sim != "model":
        finish = ran_gen and partial(_generate, ran_gen, size, ran_args)
        kind = FixedBlocks if sim == "fixed" else GeometricBlocks
        scheme = kind(units, _length(l, sim, endcorr, compiled.n), size, endcorr, series, finish)
    elif callable(ran_gen) and l is None:
        scheme = ModelBased(units, series, ran_gen, (size, ran_args))
    else:
        raise ValueError(
            "sim='model' needs a function ran_gen= and takes no l=. For blocks, pass "
            "sim='fixed' or 'geom'."
        )
    source = resolve(rng)
    if not orig_t:
        compiled.omit_estimate(partial(_example, series, size, ran_gen, ran_args, source))
    return bootstrap(compiled, scheme, source, engine, R, len(data))


def _example(series: Any, size: int, ran_gen: Any, arguments: Any, source: Source) -> Any:
    """A series from which to learn the statistic's names. R's stream stays where it is."""
    if ran_gen is None:
        return series
    with using(source.copy() if isinstance(source, RStream) else aside(source, 0)):
        return ran_gen(snapshot(series), size, arguments)


def _generate(
    ran_gen: Callable[[Any, int, Any], Any], size: int, arguments: Any, series: Any
) -> Any:
    return ran_gen(series, size, arguments)


def _length(given: Any, sim: str, endcorr: bool, n: int) -> float:
    if not isinstance(given, numbers.Real) or not 1 <= float(given) <= n:
        raise ValueError(f"l must be a block length from 1 to {n:,}, not {show(given)}.")
    if sim == "geom" and not endcorr:
        raise ValueError("endcorr=False cannot go with sim='geom', whose blocks must wrap around.")
    return whole("l", given) if sim == "fixed" else float(given)
