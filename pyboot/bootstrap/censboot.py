"""`censboot`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pyboot.bootstrap.result import Bootstrap, bootstrap
from pyboot.bootstrap.schemes.ordinary import Ordinary
from pyboot.bootstrap.statistics.calling import as_data
from pyboot.bootstrap.statistics.forms import statistic_of
from pyboot.bootstrap.units import units_of
from pyboot.checks import Array, show, whole
from pyboot.engine import Engine
from pyboot.random import resolve


@dataclass(frozen=True)
class _Cases(Ordinary):
    title = "CASE RESAMPLING BOOTSTRAP FOR CENSORED DATA"
    estimates_first = True

    def positions(self, draws: Array) -> Array:
        """As in R, the cases keep their order, so that sorted times stay sorted."""
        return np.sort(super().positions(draws), axis=1)


def censboot(
    data: Any,
    statistic: Any,
    R: int,
    *,
    strata: Any = None,
    sim: str = "ordinary",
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
    rng, n_jobs, progress, **kwargs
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
    data, R, engine = as_data(data), whole("R", R), Engine(n_jobs, progress)
    if sim != "ordinary":
        raise ValueError(
            f"sim must be 'ordinary', the only scheme that censboot has, not {show(sim)}."
        )
    if data.ndim != 2 or data.shape[1] < 2:
        raise ValueError(f"data needs columns for the time and for censoring, not {show(data)}.")
    compiled = statistic_of(censboot, statistic, data, kwargs)
    return bootstrap(
        compiled, _Cases(units_of(data, compiled.rows, strata)), resolve(rng), engine, R, len(data)
    )
