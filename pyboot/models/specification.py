"""The model that a formula, a fit of ours or a statsmodels fit specifies on some rows."""

from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array, show
from pyboot.formula.columns import as_frame
from pyboot.formula.design import Formula, build, formula_on
from pyboot.models.families import Family, family_of
from pyboot.models.fit import Fit
from pyboot.models.model import Model

_DISCRETE = {"Logit": "binomial", "Probit": "binomial(probit)", "Poisson": "poisson"}
_SUPPORTED = {"OLS": "gaussian", "WLS": "gaussian", "GLM": None, **_DISCRETE}
_FOR_INDEPENDENT_ROWS = {"nonrobust", "hc0", "hc1", "hc2", "hc3", "fixed scale", "fixed_scale"}


def is_fit(value: Any) -> bool:
    return isinstance(value, Fit) or (hasattr(value, "model") and hasattr(value, "params"))


def model_on(
    frame: pd.DataFrame, specification: Any, family: Any = None, grouped: bool = False
) -> Model:
    """A fit lends its formula, family, weights and offset; `frame` gives the rows.

    `grouped` says that the caller keeps dependent rows together, as in clusters.
    """
    if not is_fit(specification):
        return Model(build(formula_on(specification, frame)), family_of(family))
    if family is not None:
        raise ValueError(f"family={show(family)} cannot go with a fitted model, which has its own.")
    if not isinstance(specification, Fit):
        formula, family = _from_statsmodels(specification)
        if not grouped:
            _refuse_dependence(specification)
        model = Model(build(formula.on(frame)), family)
        _refuse_subset(formula.table.index, model.design.index)
        return model
    if specification.is_subset:
        raise ValueError(
            "The fit was made with subset=, so it is unclear which rows to resample. "
            "Fit it without, and pass those rows as the data."
        )
    return Model(build(specification.model.design.formula.on(frame)), specification.model.family)


def _refuse_dependence(result: Any) -> None:
    """Resampling single rows allows for unequal variances, but not for rows that go together."""
    cov_type = getattr(result, "cov_type", "nonrobust")
    if cov_type.lower() not in _FOR_INDEPENDENT_ROWS:
        raise ValueError(
            f"The fit has cov_type={cov_type!r}, so its rows are not independent. Name the "
            "clusters, as cluster= to boot or groups= to cv_glm. For a time series, use tsboot, "
            "or folds= in time order."
        )


def _refuse_subset(fitted: pd.Index, complete: pd.Index) -> None:
    """statsmodels keeps no record of subset=, so a fit to part of the rows may have had one."""
    known = complete.isin(fitted)
    if known.any() and not known.all():
        raise ValueError(
            f"The statsmodels fit has only {known.sum():,} of the data's "
            f"{len(complete):,} rows, as "
            "if made with subset=. Pass its rows as the data, or to use all, pass the formula."
        )


def _from_statsmodels(result: Any) -> tuple[Formula, Family]:
    theirs, kind = result.model, type(result.model).__name__
    if kind not in _SUPPORTED or not isinstance(getattr(theirs, "formula", None), str):
        raise TypeError(
            f"A statsmodels fit must come from a formula and be one of {', '.join(_SUPPORTED)}; "
            f"this {kind} is not."
        )
    if np.any(getattr(theirs, "freq_weights", 1) != 1):
        raise ValueError("The fit has freq_weights. Repeat the rows, so that each can be drawn.")
    weights = theirs.weights if kind == "WLS" else getattr(theirs, "var_weights", 1)
    offsets = [getattr(theirs, key, None) for key in ("offset", "exposure")]
    offsets = [part for part in offsets if part is not None]
    formula = formula_on(
        _with_counts(theirs),
        as_frame(theirs.data.frame),
        weights=None if np.all(weights == 1) else _on_all_rows(weights, theirs.data),
        offset=_on_all_rows(sum(offsets), theirs.data) if offsets else None,
    )
    family = family_of(_SUPPORTED[kind] or theirs.family)
    model = Model(build(formula, _used_rows(theirs.data)), family)
    _check_same_fit(model, np.asarray(result.predict()), theirs.formula)
    return formula, family


def _used_rows(data: Any) -> Array:
    dropped = getattr(data, "missing_row_idx", [])
    return np.delete(np.arange(len(as_frame(data.frame))), dropped)


def _on_all_rows(values: Any, data: Any) -> Array:
    """Values for the rows that statsmodels kept, and missing in those that it dropped."""
    spread = np.full(len(as_frame(data.frame)), np.nan)
    spread[_used_rows(data)] = values
    return spread


def _with_counts(theirs: Any) -> str:
    """The formula, with statsmodels' `successes + failures` as R's cbind."""
    response, _, terms = theirs.formula.partition("~")
    is_counts = theirs.data.orig_endog.shape[1:] == (2,) and "+" in response
    return f"cbind({', '.join(theirs.data.ynames)}) ~{terms}" if is_counts else theirs.formula


def _check_same_fit(model: Model, fitted: Any, formula: str) -> None:
    # statsmodels takes the first of two labels as the success, and R the second.
    candidates = [model.mu, 1 - model.mu][: 1 + (model.family.base == "binomial")]
    tolerance = 1e-3 * np.std(fitted) + 1e-8
    if not any(len(mu) == len(fitted) and abs(mu - fitted).max() < tolerance for mu in candidates):
        raise ValueError(
            f"Refitting {formula!r} does not give the statsmodels fit: it is penalized or "
            "unconverged, a variable has changed, or the formula means something else in R's "
            "dialect. Pass the formula itself."
        )
