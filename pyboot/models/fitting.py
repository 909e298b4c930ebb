"""`lm` and `glm`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array, show, warn
from pyboot.data import as_frame, per_row
from pyboot.formula import build, formula_on
from pyboot.models.families import GAUSSIAN, Family, family_of
from pyboot.models.fit import Fit
from pyboot.models.model import Model
from pyboot.spelling import python_spelling

_ROUNDING = 1e-10  # by which the coefficients of a fit on the boundary may overstep it


@python_spelling
def lm(formula: str, data: Any, subset: Any = None, weights: Any = None, offset: Any = None) -> Fit:
    """Fit a linear model.

    Parameters
    ----------
    formula : str
        In R's dialect or patsy's. It sees the columns of `data`, then the caller's variables.
    data : data frame
        Of pandas, polars or pyarrow, or a dict of columns. Rows with a missing value in the
        model's variables are dropped and counted.
    subset : array, optional
        Positions from 0 (repeats are allowed) or a mask. As in R, it applies after the terms
        are built on all rows.
    weights, offset : str or array, optional
        A column's name, or a value for each row.

    Returns
    -------
    Fit

    Examples
    --------
    >>> from pyboot.datasets import load
    >>> lm("mpg ~ horsepower + I(horsepower^2)", load("Auto")).coef
    (Intercept)        56.900100
    horsepower         -0.466190
    I(horsepower^2)     0.001231
    dtype: float64
    """
    return _fit(formula, data, GAUSSIAN, subset, weights, offset, is_glm=False)


@python_spelling
def glm(
    formula: str,
    data: Any,
    family: Any = "gaussian",
    link: str | None = None,
    subset: Any = None,
    weights: Any = None,
    offset: Any = None,
    *,
    start: Any = None,
) -> Fit:
    """Fit a generalized linear model.

    Parameters
    ----------
    formula, data, subset, weights, offset
        As for `lm`. A binomial response is 0 and 1, logical, two labels (the second is the
        success), ``cbind(successes, failures)``, or proportions with the trials as `weights`.
    family : str or statsmodels family
        "gaussian", "binomial", "poisson", "Gamma", "inverse.gaussian", "quasibinomial",
        "quasipoisson", or R's call as text: ``'quasi(link = "log", variance = "mu^2")'``.
    link : str, optional
        "identity", "log", "inverse", "sqrt", "1/mu^2", "logit", "probit", "cloglog" or "cauchit".
    start : array, pandas.Series or dict, optional
        Coefficients to begin from, in order or by name. They matter only where the likelihood
        has several optima. Refits by `boot` and `cv_glm` begin there too.

    Returns
    -------
    Fit

    Examples
    --------
    >>> from pyboot.datasets import load
    >>> glm("default ~ balance", load("Default"), family="binomial").coef
    (Intercept)   -10.651331
    balance         0.005499
    dtype: float64
    """
    family = family_of(family, link)
    return _fit(formula, data, family, subset, weights, offset, is_glm=True, start=start)


def _fit(
    formula: str,
    data: Any,
    family: Family,
    subset: Any,
    weights: Any,
    offset: Any,
    is_glm: bool,
    start: Any = None,
) -> Fit:
    frame = as_frame(data)
    rows = None if subset is None else _positions(subset, frame)
    model = Model(build(formula_on(formula, frame, weights, offset), rows), family)
    if start is not None:
        model = replace(model, start=_by_name(start, list(model.names)))
        _check_start(model)
    warn(model.notes)
    return Fit(model, is_glm, is_subset=subset is not None)


def _by_name(start: Any, names: list[str]) -> dict[str, float]:
    """Starting values. NaN counts as 0, so that a fit's `coef` will do."""
    is_named = isinstance(start, Mapping) or (
        isinstance(start, pd.Series) and not pd.api.types.is_integer_dtype(start.index)
    )
    if is_named and set(start.keys()) == set(names):
        start, is_named = [start[name] for name in names], False
    values = np.atleast_1d(np.asarray(None if is_named else start))
    if values.dtype.kind not in "iuf" or values.shape != (len(names),) or np.isinf(values).any():
        raise ValueError(
            f"start must have a finite number for each of {show(names)}, not {show(start)}."
        )
    return dict(zip(names, np.nan_to_num(values).tolist(), strict=True))


def _check_start(model: Model) -> None:
    eta, (first, last) = model.problem.start, model.family.ends
    assert eta is not None
    slack = _ROUNDING * abs(eta[model.used]).max()
    if (wrong := model.used & ((eta < first.eta - slack) | (eta > last.eta + slack))).any():
        raise ValueError(
            f"start gives row {show(model.design.index[wrong.argmax()])} a mean that "
            f"{model.family} cannot have. Leave it out, and a possible start is found."
        )


def _positions(subset: Any, frame: pd.DataFrame) -> Array:
    rows = subset if isinstance(subset, np.ndarray) else _array(subset)
    if rows.dtype.kind == "b":
        per_row("subset", subset, frame)
        return np.flatnonzero(rows)
    if rows.dtype.kind not in "iu" or rows.ndim != 1 or not len(rows):
        raise ValueError(f"subset must be positions or a mask of the rows, not {show(subset)}.")
    if rows.min() < 0 or rows.max() >= len(frame):
        wrong = rows.min() if rows.min() < 0 else rows.max()
        raise ValueError(
            f"subset has {wrong}, but positions run from 0 to {len(frame) - 1}. "
            "To leave rows out, as R's negative positions do, pass a mask."
        )
    if isinstance(subset, pd.Index) and not frame.index[rows].equals(subset):
        raise ValueError(
            "subset takes positions, not row labels. Pass data.index.get_indexer(labels)."
        )
    return rows.astype(np.intp)


def _array(subset: Any) -> Array:
    if pd.api.types.is_bool_dtype(getattr(subset, "dtype", None)):
        return pd.Series(subset).fillna(False).to_numpy(dtype=bool)
    return np.asarray(subset)
