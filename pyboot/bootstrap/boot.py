"""The functions that draw replicates, `boot`, `tsboot` and `censboot`, and `boot_array`.

Each checks its arguments, makes a statistic and a scheme of them, and starts a run.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from pyboot.bootstrap.arguments import as_bootstrap
from pyboot.bootstrap.influence import given_influence, jackknife
from pyboot.bootstrap.result import Bootstrap
from pyboot.bootstrap.run import Run, estimate_context, keeping_finished
from pyboot.bootstrap.schemes import scheme_named
from pyboot.bootstrap.schemes.base import BootCall, Scheme
from pyboot.bootstrap.schemes.block_length import automatic_length
from pyboot.bootstrap.schemes.resampling import Cases
from pyboot.bootstrap.schemes.series import calendar_of, series_scheme
from pyboot.bootstrap.statistics.base import Context, Definition
from pyboot.bootstrap.statistics.calling import accepts, parameters, takes
from pyboot.bootstrap.statistics.forms import kept_rows, statistic_of
from pyboot.bootstrap.statistics.function_of_fits import FunctionOfFits
from pyboot.bootstrap.units import units_of
from pyboot.checks import Array, must_fit, one_of, show, warn, whole
from pyboot.data import Samples, Table
from pyboot.engine import Engine
from pyboot.random import Source, resolve, using
from pyboot.spelling import python_spelling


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
    m: Any = None,
    on_error: str | None = None,
    rng: Any = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **kwargs: Any,
) -> Bootstrap:
    """Draw bootstrap replicates of a statistic.

    Parameters
    ----------
    data : array, Series, data frame, or a tuple of them
        A row for each observation. A tuple is independent samples, each resampled by itself or
        pooled by ``sim="permutation"``. A function gets an argument for each, and an expression
        calls them x, y and z.
    statistic : callable, str or fitted model
        A function of the data and positions, ``lambda d, i: d.x[i].mean()``; a function of the
        resampled rows, ``np.median``; an R expression, ``"cor(x, y)"``; or a formula or a fit,
        for its coefficients. Expressions, formulas and most functions run on whole blocks of
        replicates. Expressions and formulas drop the rows in which a variable is missing, and a
        fit those of weight 0.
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
        `strata` may be a list of columns, for their combinations.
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
    m : int or list of int, optional
        A function gets this many more positions as a third argument, to simulate errors of
        prediction. A list has a number for each stratum. For `t0` they are all 0, as in R.
    on_error : {"raise", "nan"}, optional
        By default an exception ends the run, and has the finished replicates as its `partial`,
        as Ctrl-C does. With "nan", that replicate is NaN, and the errors are counted and quoted.
    rng : int or numpy.random.Generator, optional
        Draw from NumPy, block by block, even after `set_seed`.
    n_jobs : int, optional
        The number of processes for a function (by default one), or of threads for an
        expression or a formula (by default all cores). The result does not depend on it.
    progress : bool, optional
        Show or hide the progress bar. By default it appears for long, interactive work.
    **kwargs
        Passed on to a function, as `m` and `on_error` are to one that has such a parameter.
        With a formula or a fit, ``f=`` is a function of each refitted model, whose values replace
        the coefficients, as in car's ``Boot``. With a statsmodels fit, ``fit_options={...}`` has
        the arguments of its fit method that the result does not record.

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
    table, R, engine = Table.of(data), whole("R", R), Engine(n_jobs, progress)
    m = _counts_to_predict(m, statistic, kwargs)
    skips = _skips_errors(on_error, statistic, kwargs)
    options = {"strata": strata, "cluster": cluster, "permute": permute, "L": L, "m": m}
    kind = scheme_named(sim, options | {"ran_gen": ran_gen, "mle": mle, "simple": simple or None})
    if isinstance(table, Samples):
        table = _samples_for(kind, table)
    definition = statistic_of(
        boot, statistic, table, kwargs, stype, family, cluster is not None, predicted=sum(m or ())
    )
    units, source = units_of(table, definition.rows, strata, cluster), resolve(rng)
    if "L" in kind.options:
        L = _influence(L, sim, definition, table, Context(units, source))
    call = BootCall(table, definition, units, source, permute, L, ran_gen, mle, bool(simple), m)
    return _result(table, definition, kind.from_call(call), source, engine, R, skips)


def _has_parameter(statistic: Any, parameter: str) -> bool:
    return callable(statistic) and any(p.name == parameter for p in parameters(statistic))


def _skips_errors(on_error: str | None, statistic: Any, keywords: dict[str, Any]) -> bool:
    """A function with its own `on_error` gets it among the `keywords` instead."""
    if on_error is not None and _has_parameter(statistic, "on_error"):
        keywords["on_error"] = on_error
        return False
    return on_error is not None and one_of("on_error", on_error, ["raise", "nan"]) == "nan"


def _counts_to_predict(m: Any, statistic: Any, keywords: dict[str, Any]) -> tuple[int, ...] | None:
    """A function with its own `m`, or with ** and no third argument, gets it in `keywords`."""
    if m is None:
        return None
    takes_keyword = callable(statistic) and accepts(statistic, "m")
    if takes_keyword and (_has_parameter(statistic, "m") or not takes(3, statistic, keywords)):
        keywords["m"] = m
        return None
    counts = tuple(whole("m", count, 0) for count in np.ravel(m).tolist())
    return counts if any(counts) else None


def _samples_for(kind: type[Scheme], samples: Samples) -> Samples:
    if not kind.has_frequencies:
        raise ValueError(
            f"sim={kind.sim!r} cannot go with a tuple of samples. Join them in one frame."
        )
    return samples.pooled() if kind.draws_under_null else samples


def _one_table(data: Any) -> Table:
    if isinstance(table := Table.of(data), Samples):
        raise ValueError("Only boot takes a tuple of samples. Make them the columns of a frame.")
    return table


def _influence(L: Any, sim: str, definition: Definition, table: Table, context: Context) -> Array:
    """The user's influence values, or else the jackknife's for the first term."""
    if L is not None:
        if context.units.size == len(table):
            table.per_row("L", L)  # which refuses a Series that is labelled unlike the data
        return given_influence(L, context.units)
    if not (definition.is_batched or isinstance(definition, FunctionOfFits)):
        raise ValueError(f"sim={sim!r} needs L=, the influence values. empinf computes them.")
    return np.nan_to_num(jackknife(definition.estimate(context), context, Engine())[:, 0])


def _result(
    table: Table,
    definition: Definition,
    scheme: Scheme,
    source: Source,
    engine: Engine,
    R: int,
    skips_errors: bool,
) -> Bootstrap:
    def result_of(run: Run) -> Bootstrap:
        return Bootstrap(run, dropped=len(table) - run.statistic.n)

    with keeping_finished(result_of):
        result = result_of(Run.start(definition, scheme, source, engine, R, skips_errors))
    warn(result.notes)
    return result


def tsboot(
    tseries: Any,
    statistic: Any,
    R: int,
    l: float | str | None = None,  # noqa: E741
    sim: str = "model",
    *,
    endcorr: bool = True,
    n_sim: int | None = None,
    orig_t: bool = True,
    ran_gen: Callable[[Any, int, Any], Any] | None = None,
    ran_args: Any = None,
    family: Any = None,
    on_error: str | None = None,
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
    l : number or "auto", optional
        The length of the blocks, or for "geom" their mean length. "auto" is Politis and White's
        choice: the longest for the columns that the statistic uses, or for a model's scores.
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
    family, on_error, rng, n_jobs, progress, **kwargs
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
    table, R, engine = _one_table(tseries), whole("R", R), Engine(n_jobs, progress)
    skips = _skips_errors(on_error, statistic, kwargs)
    n_sim = None if n_sim is None else whole("n_sim", n_sim)
    calendar = None if ran_gen else partial(calendar_of, table.index, max(n_sim or 0, len(table)))
    definition = statistic_of(
        tsboot, statistic, table, kwargs, family=family, grouped=True, calendar=calendar
    )
    series, size = kept_rows(table, definition), n_sim or definition.n
    source = resolve(rng)
    is_automatic = isinstance(l, str) and l == "auto" and sim in ("fixed", "geom")
    length = automatic_length(definition, series, sim, source) if is_automatic else l
    scheme = series_scheme(sim, series, size, length, endcorr, ran_gen, ran_args)
    if not orig_t:
        own = estimate_context(scheme.units, source).source.bookmark()
        example = partial(_example, series, size, ran_gen, ran_args, own)
        definition = definition.without_estimate(example)
    return _result(table, definition, scheme, source, engine, R, skips)


def _example(series: Any, size: int, ran_gen: Any, arguments: Any, source: Source) -> Any:
    """A series from which to learn the statistic's names."""
    if ran_gen is None:
        return series
    with using(source):
        return ran_gen(series.copy(), size, arguments)


def censboot(
    data: Any,
    statistic: Any,
    R: int,
    *,
    strata: Any = None,
    sim: str = "ordinary",
    on_error: str | None = None,
    rng: Any = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **kwargs: Any,
) -> Bootstrap:
    """Draw bootstrap replicates of a statistic of censored data, by resampling cases.

    Parameters
    ----------
    data : array or data frame
        A row for each case, with its time and its censoring indicator.
    statistic : callable or str
        A function of the resampled rows, or an expression.
    R : int
        The number of replicates.
    strata : str or array, optional
    sim : "ordinary"
        R's conditional, model-based and weird bootstraps are not available.
    on_error, rng, n_jobs, progress, **kwargs
        As for `boot`.

    Returns
    -------
    Bootstrap

    Examples
    --------
    >>> from pyboot.datasets import load
    >>> censboot(load("aml"), "sum(time) / sum(cens)", 999, rng=1).t0.round(2)
    array([37.67])
    """
    table, R, engine = _one_table(data), whole("R", R), Engine(n_jobs, progress)
    skips = _skips_errors(on_error, statistic, kwargs)
    if sim != "ordinary":
        raise ValueError(
            f"sim must be 'ordinary', the only scheme that censboot has, not {show(sim)}."
        )
    if table.data.ndim != 2 or table.data.shape[1] < 2:
        raise ValueError(
            f"data needs columns for the time and for censoring, not {show(table.data)}."
        )
    definition = statistic_of(censboot, statistic, table, kwargs)
    scheme = Cases(units_of(table, definition.rows, strata))
    return _result(table, definition, scheme, resolve(rng), engine, R, skips)


@python_spelling
def boot_array(b: Bootstrap, indices: bool | None = None) -> Array:
    """The resamples of a bootstrap, drawn again.

    Parameters
    ----------
    b : Bootstrap
    indices : bool, optional
        Give each resample's positions instead of each unit's frequency. As in R, that is the
        default for `tsboot` alone.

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
    array([[1, 1, 2, 0],
           [2, 0, 1, 1]])
    """
    scheme = as_bootstrap(b).scheme
    if not scheme.has_frequencies:
        raise ValueError(
            f"boot_array needs frequencies, for which sim={scheme.sim!r} does not declare support."
        )
    if indices is None:
        indices = scheme.shows_positions
    if indices and not scheme.has_positions:
        raise ValueError(
            f"sim={scheme.sim!r} does not declare support for indices=True. "
            "Without it, boot_array gives the weights or frequencies."
        )
    must_fit(f"The array of R={b.R:,} resamples", 8 * b.R * scheme.width, "Lower R.")
    convert = scheme.positions if indices else scheme.frequencies
    drawn = np.concatenate([convert(draws) for draws in b.run.replay()])
    return drawn if drawn.dtype.kind == "f" else drawn.astype(np.intp, copy=False)
