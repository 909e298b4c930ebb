"""A statsmodels formula fit that the batched solver does not cover, refitted by statsmodels.

It is kept as plain arrays and options, which can go to other processes. The options are read from
the result or given by the user, and are trusted only once they have reproduced the fit.
"""

import copy
import inspect
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array, plural, show
from pyboot.data import Table
from pyboot.display import facts
from pyboot.models.bridge import (
    check_covariance,
    check_rows,
    has_formula,
    is_constrained,
    is_penalised,
    refuse_family,
    used_rows,
)
from pyboot.models.least_squares import least_squares
from pyboot.models.patsy_terms import PatsyTerms, terms_of

# The arguments of statsmodels' models that have a value for each row.
_PER_ROW = {"weights", "var_weights", "freq_weights", "n_trials", "offset", "exposure", "groups"}
_PER_ROW |= {"status", "entry", "strata", "time", "dep_data", "exog_infl", "exog_re"}
_PER_ROW |= {"exog_precision"}
# Those that came from the formula, which the arrays replace.
_OF_FORMULA = {"self", "endog", "exog", "formula", "design_info", "model_spec", "missing_idx"}
_OF_FORMULA |= {"missing", "kwargs", "kwds", "args"}
# The optimizer's settings that bear on the estimates.
_SETTINGS = {"maxiter", "tol", "gtol", "xtol", "ftol", "pgtol", "factr", "maxfun", "min_method"}
_SETTINGS |= {"alpha", "trim_mode", "auto_trim_tol", "size_trim_tol", "qc_tol", "acc"}
# An optimizer that starts elsewhere stops within this share of a parameter and its standard error.
_AGREEMENT = 1e-4
_ROUNDING = 1e-12  # as a share of the largest parameter


class RefitFailed(Exception):
    """Some rows have no fit. The message says why, as in "the resample lost a level"."""


@dataclass(frozen=True)
class StatsmodelsRefit:
    """`params` has one number for each of the model's `names`."""

    result: Any
    params: Array
    converged: bool


@dataclass(frozen=True)
class StatsmodelsModel:
    """The fit is ``kind(endog, exog, **per_row, **settings).method(**options)``.

    `positions` are those of its rows in the data, and `index` has their labels.
    """

    kind: type
    endog: Array
    exog: Array
    per_row: dict[str, Array]
    settings: dict[str, Any]
    method: str
    options: dict[str, Any]
    names: tuple[str, ...]
    params: Array
    formula: str
    terms: PatsyTerms | None
    positions: Array
    index: pd.Index
    dropped: int
    converged: bool = True

    def __len__(self) -> int:
        return len(self.endog)

    @property
    def notes(self) -> tuple[str, ...]:
        dropped = (f"Dropped {plural(self.dropped, 'row')} with a missing value.",)
        unconverged = ("The fit to all rows did not converge.",)
        return dropped * bool(self.dropped) + unconverged * (not self.converged)

    @property
    def call(self) -> str:
        options = ", ".join(f"{key}={show(value)}" for key, value in self.options.items())
        return f"{self.kind.__name__}.{self.method}({options})"

    @property
    def description(self) -> str:
        return facts({"Formula": self.formula, "Refitted by statsmodels": self.call})

    def refit(self, rows: Array, exog: Array | None = None) -> StatsmodelsRefit:
        """The fit to these rows, which may repeat, of the model's design or of `exog`."""
        x = (self.exog if exog is None else exog)[rows]
        # statsmodels would give a number for a coefficient that the rows cannot estimate.
        if self.method != "fit_regularized" and _rank(x) < self._rank:
            raise RefitFailed("lost a level, or cannot estimate every coefficient")
        if self.endog.ndim == 2 and (self.endog[rows].any(axis=0) != self.endog.any(axis=0)).any():
            raise RefitFailed("lost a class of the response")
        per_row = {name: values[rows] for name, values in self.per_row.items()}
        if "groups" in per_row:
            per_row["groups"] = _drawn_groups(self.per_row["groups"], rows)
        refit = self._fit(self.endog[rows], x, per_row)
        if refit.params.shape != self.params.shape:
            raise RefitFailed("lost a class of the response")
        if not np.isfinite(refit.params).all():
            raise RefitFailed("gave parameters that are not finite")
        return refit

    def _fit(self, y: Array, x: Array, per_row: dict[str, Array]) -> StatsmodelsRefit:
        from statsmodels.tools import sm_exceptions as theirs

        # A fit changes some of its arguments, such as a GEE's working correlation.
        settings, options = copy.deepcopy((self.settings, self.options))
        with warnings.catch_warnings(record=True) as caught, np.errstate(all="ignore"):
            warnings.simplefilter("always")
            try:
                model = self.kind(y, x, **per_row, **settings)
                result = getattr(model, self.method)(**options)
            except (ValueError, ArithmeticError, theirs.PerfectSeparationError) as error:
                raise RefitFailed(f"raised {type(error).__name__}({show(str(error))})") from error
        failures: tuple[type, ...] = (theirs.IterationLimitWarning, theirs.PerfectSeparationWarning)
        converged = _has_converged(result)
        if converged is None:  # as for a Cox model, which only warns
            failures, converged = (*failures, theirs.ConvergenceWarning), True
        has_warned = any(issubclass(warning.category, failures) for warning in caught)
        return StatsmodelsRefit(result, _flat(result.params), converged and not has_warned)

    @cached_property
    def _rank(self) -> int:
        return _rank(self.exog)


def _rank(x: Array) -> int:
    """With an intercept, which a Cox or an ordinal model has without showing it."""
    with_ones = np.column_stack([np.ones(len(x)), x])
    return len(least_squares(with_ones, np.zeros(len(x)), None, True).kept)


def _drawn_groups(groups: Array, rows: Array) -> Array:
    """The groups of these rows. One that was drawn twice is two groups."""
    counts, of_group = np.bincount(rows, minlength=len(groups)), np.zeros(groups.max() + 1, int)
    of_group[groups] = counts
    if (counts != of_group[groups]).any():
        raise ValueError(
            "The statsmodels fit has groups, which must be kept whole. Pass them as cluster= to "
            "boot or as groups= to cv_glm."
        )
    copies = pd.Series(rows).groupby(rows).cumcount().to_numpy()
    return groups[rows] + copies * len(of_group)


def _has_converged(result: Any) -> bool | None:
    """None if the result does not say."""
    result = getattr(result, "results_constrained", result)
    converged = (getattr(result, "mle_retvals", None) or {}).get("converged")
    converged = getattr(result, "converged", converged)
    # A hurdle model has one for each part, and an L1 fit has text.
    return None if converged is None else all(str(each) == "True" for each in np.ravel(converged))


def _flat(params: Any) -> Array:
    """A multinomial model has a column for each class, and they come one after another."""
    return np.array(params, dtype=float).ravel(order="F")


# Reading a result


def statsmodels_model(
    result: Any, table: Table, options: Any = None, family: Any = None, grouped: bool = False
) -> StatsmodelsModel:
    """The model of a statsmodels result that was fitted to `table`.

    `options` are the user's arguments of its fit method. `grouped` says that the caller keeps
    dependent rows together.
    """
    _check_arguments(result, options)
    refuse_family(family)
    check_rows(result)
    _check_groups(result.model, grouped)
    check_covariance(result, grouped)
    theirs, positions = result.model, used_rows(result.model.data)
    terms = terms_of(theirs, table, positions)
    per_row, settings = _model_arguments(theirs)
    method, options = _fit_arguments(result, options or {})
    model = StatsmodelsModel(
        kind=type(theirs),
        endog=_response(theirs),
        exog=np.array(theirs.data.exog),
        per_row=per_row,
        settings=settings,
        method=method,
        options=options,
        names=_names(result),
        params=_flat(result.params),
        formula=theirs.formula,
        terms=terms,
        positions=positions,
        index=table.index[positions],
        dropped=len(table) - len(positions),
    )
    return replace(model, converged=_verified_refit(model).converged)


def _check_arguments(result: Any, options: Any) -> None:
    from statsmodels.regression.linear_model import GLSAR

    theirs = getattr(result, "model", None)
    if isinstance(theirs, GLSAR):
        raise ValueError(
            "A GLSAR fit depends on the order of its rows, which a resample or a fold breaks. "
            "Use tsboot with a function that fits it."
        )
    if not has_formula(theirs):
        raise TypeError(
            "Only a statsmodels fit that comes from a formula, as in statsmodels.formula.api, "
            "can be refitted by statsmodels or take fit_options=."
        )
    if not isinstance(options, Mapping | None):
        raise TypeError(f"fit_options must be a dict such as {{'q': 0.9}}, not {show(options)}.")


def _check_groups(theirs: Any, grouped: bool) -> None:
    if getattr(theirs, "groups", None) is not None and not grouped:
        raise ValueError(
            "The statsmodels fit has groups, so its rows are not independent. Pass them as "
            "cluster= to boot or as groups= to cv_glm."
        )


def _response(theirs: Any) -> Array:
    """As the model was given it. An ordinal model numbers its classes only afterwards."""
    from statsmodels.miscmodels.ordinal_model import OrderedModel

    return np.array(theirs.endog if isinstance(theirs, OrderedModel) else theirs.data.endog)


def _model_arguments(theirs: Any) -> tuple[dict[str, Array], dict[str, Any]]:
    """The arguments that made the model: those with a value for each row, and the others."""
    # statsmodels' own list leaves some out, such as a robust norm and the handling of ties.
    declared = inspect.signature(type(theirs).__init__).parameters
    found = {name: getattr(theirs, name) for name in declared if hasattr(theirs, name)}
    found |= theirs._get_init_kwds()
    found = {k: v for k, v in found.items() if k not in _OF_FORMULA and v is not None}
    if getattr(found.pop("exog_vc", None), "names", None):
        raise ValueError("A mixed model with vc_formula cannot be refitted. Write a function.")
    # A GEE that was given no times numbers each group's rows, but stores them in another order.
    if all((t.ravel() == np.arange(len(t))).all() for t in getattr(theirs, "time_li", [])):
        found.pop("time", None)
    per_row = {name: np.array(found.pop(name)) for name in _PER_ROW & found.keys()}
    size = len(theirs.data.endog)
    unknown = [name for name, value in found.items() if getattr(value, "shape", ())[:1] == (size,)]
    unknown += [name for name, value in per_row.items() if value.shape[:1] != (size,)]
    if unknown:
        raise ValueError(
            f"It is not known how {type(theirs).__name__}'s {unknown[0]}= follows the rows into a "
            "resample. Write a function that fits the model."
        )
    if "exposure" in per_row:  # which NegativeBinomialP cannot predict with
        per_row["offset"] = per_row.get("offset", 0) + np.log(per_row.pop("exposure"))
    if "groups" in per_row:
        per_row["groups"] = np.unique(per_row["groups"], return_inverse=True)[1]
    return per_row, copy.deepcopy(found, {id(theirs): None})  # which cuts links to the old model


def _fit_arguments(result: Any, given: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """The method that made the fit, and its arguments: those recorded, and those `given`."""
    settings = getattr(result, "mle_settings", None) or {}
    options = {key: settings[key] for key in sorted(_SETTINGS & settings.keys())}
    if "optimizer" in settings:
        options |= {"method": settings["optimizer"]}
    options |= {key: getattr(result, key) for key in ("q", "reml") if hasattr(result, key)}
    robust = getattr(result, "fit_options", {})
    options |= {key: robust[key] for key in ("scale_est", "conv") if key in robust}
    method = "fit"
    if is_penalised(result):
        method = "fit_regularized"
        if "alpha" not in options | dict(given):
            raise ValueError(
                "The statsmodels fit is penalized, and does not record its penalty. Pass the "
                "arguments of fit_regularized, as in fit_options={'alpha': 0.1, 'L1_wt': 1}."
            )
    elif is_constrained(result):
        constraints = result.constraints.coefs, result.constraints.constants
        method, options = "fit_constrained", {"constraints": constraints}
    fitter = result.model.fit_regularized if is_penalised(result) else result.model.fit
    if "disp" in inspect.signature(fitter).parameters:
        options["disp"] = 0
    return method, copy.deepcopy(options | dict(given))


def _names(result: Any) -> tuple[str, ...]:
    params, theirs = result.params, result.model
    if np.ndim(params) == 2:
        classes = list(theirs._ynames_map.values())[1:]
        return tuple(f"{label}:{name}" for label in classes for name in theirs.exog_names)
    return tuple(map(str, params.index if isinstance(params, pd.Series) else theirs.exog_names))


def _verified_refit(model: StatsmodelsModel) -> StatsmodelsRefit:
    """The refit to all rows, which must be the fit that the user has."""
    advice = (
        "Pass the arguments that it was fitted with as fit_options={...}, or write a function "
        "that fits it."
    )
    try:
        refit = model.refit(np.arange(len(model)))
    except (RefitFailed, TypeError) as error:
        raise ValueError(f"{model.call} failed on the fit's own rows: {error}. {advice}") from error
    with warnings.catch_warnings(action="ignore"):
        errors = np.nan_to_num(_flat(getattr(refit.result, "bse", 0)), posinf=0)
    size = abs(model.params)
    allowed = _AGREEMENT * (size + np.minimum(errors, size.max())) + _ROUNDING * size.max()
    if not (abs(refit.params - model.params) <= allowed).all():
        raise ValueError(f"{model.call} does not give the statsmodels fit again. {advice}")
    return refit
