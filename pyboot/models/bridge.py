"""A statsmodels result as a model of ours, for the batched solver to refit."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array, show
from pyboot.data import Table
from pyboot.formula import Formula, build, formula_on
from pyboot.models.families import Family, family_of
from pyboot.models.model import Model

# statsmodels' models, each with its family unless it has one of its own.
_SUPPORTED = {"OLS": "gaussian", "WLS": "gaussian", "GLM": None}
_SUPPORTED |= {"Logit": "binomial", "Probit": "binomial(probit)", "Poisson": "poisson"}
_FOR_INDEPENDENT_ROWS = {"nonrobust", "hc0", "hc1", "hc2", "hc3", "eim", "oim"}
# statsmodels stops sooner than we do. The fits may differ by this share of the means' spread.
_AGREEMENT = 1e-3
_CONSTANT_AGREEMENT = 1e-8  # or by this share of their size, for means that have no spread


def model_from_statsmodels(result: Any, table: Table, grouped: bool) -> Model:
    """The same model on the rows of `table`. An option that refits could not follow is refused."""
    formula, family = _formula_and_family(result)
    check_covariance(result, grouped)
    model = Model(build(formula.on(table)), family)
    if len(formula.scope.index) != len(table):
        _refuse_subset(formula.scope.index, model.design.index)
    return model


def _formula_and_family(result: Any) -> tuple[Formula, Family]:
    theirs, kind = result.model, type(result.model).__name__
    if not is_covered(result) or not has_formula(theirs):
        raise TypeError(
            "A statsmodels fit must come from a formula, and here be one of statsmodels' own "
            f"{', '.join(_SUPPORTED)}, with no penalty or constraint; this {kind} is not."
        )
    check_rows(result)
    weights = theirs.weights if kind == "WLS" else getattr(theirs, "var_weights", 1)
    offsets = [getattr(theirs, key, None) for key in ("offset", "exposure")]
    offsets = [part for part in offsets if part is not None]
    formula = formula_on(
        _with_counts(theirs),
        Table.of_frame(theirs.data.frame),
        weights=None if np.all(weights == 1) else _on_all_rows(weights, theirs.data),
        offset=_on_all_rows(sum(offsets), theirs.data) if offsets else None,
    )
    family = family_of(_SUPPORTED[kind] or theirs.family)
    if kind == "GLM":
        family = _with_scale(family, result)
    model = Model(build(formula, used_rows(theirs.data)), family)
    _check_same_fit(model, np.asarray(result.predict()), theirs.formula)
    return formula, family


def refuse_family(family: Any) -> None:
    if family is not None:
        raise ValueError(f"family={show(family)} cannot go with a fitted model, which has its own.")


def check_covariance(result: Any, grouped: bool) -> None:
    """Resampling single rows allows for unequal variances, but not for rows that go together."""
    cov_type = getattr(result, "cov_type", "nonrobust")
    if cov_type.lower() in {"fixed scale", "fixed_scale"}:
        raise ValueError(
            f"The fit has cov_type={cov_type!r}, but each refit estimates its own scale. "
            "Fit it without."
        )
    if not grouped and cov_type.lower() not in _FOR_INDEPENDENT_ROWS:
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
            f"The statsmodels fit has only {known.sum():,} of the data's {len(complete):,} rows, "
            "as if made with subset=. Pass its rows as the data, or to use all, pass the formula."
        )


def has_formula(theirs: Any) -> bool:
    """Whether statsmodels made the model from a formula and a frame."""
    return isinstance(getattr(theirs, "formula", None), str) and hasattr(theirs.data, "frame")


def is_covered(result: Any) -> bool:
    """Whether the batched solver can refit it. A subclass or a namesake may fit anything at all."""
    from statsmodels.discrete.discrete_model import Logit, Poisson, Probit
    from statsmodels.genmod.generalized_linear_model import GLM
    from statsmodels.regression.linear_model import OLS, WLS

    is_known = type(result.model) in (OLS, WLS, GLM, Logit, Probit, Poisson)
    return is_known and not is_penalised(result) and not is_constrained(result)


def is_penalised(result: Any) -> bool:
    """A slight penalty leaves the fit much the same, but not the refits."""
    from statsmodels.base.elastic_net import RegularizedResults

    optimizer = (getattr(result, "mle_settings", None) or {}).get("optimizer")
    is_elastic_net = isinstance(getattr(result, "_results", result), RegularizedResults)
    return is_elastic_net or hasattr(result, "regularized") or optimizer in ("l1", "l1_cvxopt_cp")


def is_constrained(result: Any) -> bool:
    return hasattr(result, "results_constrained")


def check_rows(result: Any) -> None:
    """Refuse a fit whose rows cannot be drawn one by one."""
    if result.model.endog is None:
        raise ValueError(
            "The statsmodels fit lost its rows, weights and offset to remove_data(). "
            "Fit it again, or pass its formula."
        )
    if np.any(getattr(result.model, "freq_weights", 1) != 1):
        raise ValueError("The fit has freq_weights. Repeat the rows, so that each can be drawn.")


def _with_scale(family: Family, result: Any) -> Family:
    """The family whose dispersion is the fit's scale. scale="X2" makes it a quasi family.

    The scale's value tells, since the model records only the option of its latest fit.
    """
    if not family.has_dispersion and result.scale == 1:
        return family
    squares = np.square(result.model.endog - result.mu) * result.model.iweights
    pearson = np.sum(squares / result.family.variance(result.mu)) / (result.df_resid or np.nan)
    if not result.df_resid or np.isclose(result.scale, pearson, atol=0):
        if family.has_dispersion:
            return family
        if family.name in {"binomial", "poisson"}:
            return replace(family, name=f"quasi{family.name}")
    raise ValueError(
        f"The fit has scale={float(result.scale):.4g}, which its refits cannot follow. Fit it "
        'with the default scale, or if it is binomial or Poisson, with scale="X2"; or pass '
        'fit_options={"scale": ...}.'
    )


def used_rows(data: Any) -> Array:
    """The positions in a statsmodels model's frame of the rows that it kept."""
    index = Table.of_frame(data.frame).index
    rows = np.delete(np.arange(len(index)), getattr(data, "missing_row_idx", []))
    if len(rows) != len(data.endog) and index.is_unique and data.row_labels is not None:
        rows = index.get_indexer(data.row_labels)  # a GEE keeps only their labels
    if len(rows) != len(data.endog) or (rows < 0).any():
        raise ValueError(
            "It is not known which of its frame's rows the statsmodels fit used. Fit it to "
            "complete rows, or write a function that fits it."
        )
    return rows


def _on_all_rows(values: Any, data: Any) -> Array:
    """Values for the rows that statsmodels kept, and missing in those that it dropped."""
    spread = np.full(len(Table.of_frame(data.frame)), np.nan)
    spread[used_rows(data)] = values
    return spread


def _with_counts(theirs: Any) -> str:
    """The formula, with statsmodels' `successes + failures` as R's cbind."""
    response, _, terms = theirs.formula.partition("~")
    is_counts = theirs.data.orig_endog.shape[1:] == (2,) and "+" in response
    return f"cbind({', '.join(theirs.data.ynames)}) ~{terms}" if is_counts else theirs.formula


def _check_same_fit(model: Model, fitted: Any, formula: str) -> None:
    # statsmodels takes the first of two labels as the success, and R the second.
    candidates = [model.mu, 1 - model.mu][: 1 + (model.family.base == "binomial")]
    tolerance = _AGREEMENT * np.std(fitted) + _CONSTANT_AGREEMENT * abs(fitted).max()
    if not any(len(mu) == len(fitted) and abs(mu - fitted).max() < tolerance for mu in candidates):
        raise ValueError(
            f"Refitting {formula!r} does not give the statsmodels fit: it is "
            "unconverged, a variable has changed, or the formula means something else in R's "
            "dialect. Pass the formula itself."
        )
