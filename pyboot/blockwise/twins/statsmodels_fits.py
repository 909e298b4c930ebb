"""Twins of statsmodels' OLS, WLS, GLM, Logit, Probit and Poisson, and of their results."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from pyboot.blockwise.tracing.operands import (
    columns,
    common_labels,
    fixed_rows,
    is_pandas,
    labels_of,
    ndim,
    on_all_rows,
    row_by_row,
    with_labels,
)
from pyboot.blockwise.tracing.rounding import CANCELLED
from pyboot.blockwise.tracing.standins import operate, performed
from pyboot.blockwise.tracing.trace import LabelHistory, Operation, Trace, Traced, real_of, require
from pyboot.blockwise.tracing.vocabulary import ADAPTERS, functions, methods
from pyboot.blockwise.twins import summaries
from pyboot.blockwise.twins.patsy_formulas import (
    new_vectors_of,
    require_by_row,
    vectors_of,
    with_screened_formula,
)
from pyboot.blockwise.twins.regression import (
    Regression,
    normal_log_likelihood,
    predicted,
    require_well_conditioned,
)
from pyboot.blockwise.twins.shapes import side_by_side
from pyboot.blockwise.twins.statsmodels_glm import IteratedFits
from pyboot.blockwise.values import Numbers
from pyboot.checks import Array
from pyboot.models import Family, family_of

_FAMILIES = {"OLS": "gaussian", "WLS": "gaussian", "Poisson": "poisson"}
_FAMILIES |= {"Logit": "binomial", "Probit": 'binomial("probit")'}
# Newton's method gives up after 35 steps. If the guide needs this few, no regular fit comes near.
_FEW_STEPS = 15
# It overshoots a Poisson rate this many times the mean, and then needs many steps to come back.
_HIGHEST_RELATIVE_RATE = 20
# It stops at steps of 1e-8, which is the optimum only if some standard error is far larger.
_SMALLEST_LARGEST_ERROR = 1e-3
# The power of 1 - leverage by which each kind of sandwich divides a squared residual.
_SANDWICHES = {"HC0": 0, "HC1": 0, "HC2": 1, "HC3": 2}
# A leverage nearer to 1 than this leaves too few digits in the square of 1 - leverage.
_LEVERAGE_MARGIN = CANCELLED**0.5


def _add_constant(
    call: Operation, data: Traced, prepend: bool = True, has_constant: str = "skip"
) -> Any:
    parts, is_added = columns(data), np.shape(call.result)[1] > len(columns(data))
    call.doubt_guide(not is_added)
    for part in parts if has_constant != "add" else ():
        summaries.along(call, part, summaries.variance, skipna=True)  # which doubts a constant
    if fixed_rows(data):
        return with_labels(on_all_rows(call), data.labels)
    if not is_pandas(data.real):
        ones = np.ones(len(data.real))
        return side_by_side(call, [ones, data] if prepend else [data, ones])
    if ndim(data) == 1:
        data = performed(call, "Series.to_frame", pd.Series.to_frame, data)
    added = performed(call, "DataFrame.assign", pd.DataFrame.assign, data, const=1.0)
    names = list(call.result.columns)
    return performed(call, "DataFrame.__getitem__", pd.DataFrame.__getitem__, added, names)


# Models


@dataclass(frozen=True)
class _Unfitted:
    """A model's data, and the history of the labels that its results for each row have."""

    data: Regression
    labels: LabelHistory | None
    has_frequencies: bool


def _model(
    call: Operation,
    predictors: list[Any],
    y: Any,
    labels: Any,
    *,
    missing: str,
    family: Any = None,
    weights: Any = None,
    var_weights: Any = None,
    freq_weights: Any = None,
    offset: Any = None,
    exposure: Any = None,
) -> _Unfitted:
    kind = type(call.result).__name__
    require(weights is None or kind == "WLS", "weights")
    require(kind == "GLM" or (var_weights is None and freq_weights is None), "weights")
    require(kind in ("GLM", "Poisson") or (offset is None and exposure is None), "an offset")
    priors = [each for each in (weights, var_weights, freq_weights) if each is not None]
    require(len(priors) < 2 and (offset is None or exposure is None), "two weights or offsets")
    shift = offset if exposure is None else exposure
    data = Regression.of(call, predictors, y, weights=priors[0] if priors else None, offset=shift)
    if exposure is not None and data.offset is not None:
        data = replace(data, offset=np.log(data.offset))
    if missing == "drop" and (gaps := np.isnan(data.x).any(axis=-1) | np.isnan(data.y)).any():
        data = replace(data, selection=data.selection.where(~gaps[0] if len(gaps) == 1 else ~gaps))
        labels = LabelHistory("masked", labels, data.selection)
    require(np.shape(call.result.exog)[1] == len(predictors))
    return _Unfitted(data, labels, freq_weights is not None)


def _from_arrays(call: Operation, endog: Any, exog: Any, *third: Any, **options: Any) -> _Unfitted:
    if third:
        name = {"WLS": "weights", "GLM": "family"}[type(call.result).__name__]
        (options[name],) = third
    response, predictors = columns(endog), columns(exog)
    require(len(response) == 1, "several responses")
    labels = common_labels(response[0], predictors[0])
    return _model(call, predictors, response[0], labels, **{"missing": "none"} | options)


def _from_formula(call: Operation, formula: str, data: Any, **options: Any) -> _Unfitted:
    predictors, y = vectors_of(call, formula, data)
    # Once rows are dropped, statsmodels matches the other vectors with the rest by their labels.
    if labelled := [x for x in options.values() if is_pandas(real_of(x))]:
        common_labels(columns(data)[0], *labelled)
    return _model(call, predictors, y, labels_of(data), **{"missing": "drop"} | options)


def _unless_it_prints(trace: Trace, name: str, function: Any, args: Any, keywords: Any) -> Any:
    if len(args) > 1 or not isinstance(keywords.get("disp", 1), int) or keywords.get("disp", 1):
        trace.refuse(f"{name} without disp=0, since it prints")
    return operate(trace, name, function, args, keywords)


def _fit(
    call: Operation,
    model: Traced,
    *,
    cov_type: str = "nonrobust",
    use_t: Any = None,
    disp: Any = 0,
    maxiter: int = 100,
) -> "_Results":
    real, data, kind = model.real, model.value.data, type(model.real).__name__
    require(maxiter >= 2 * _FEW_STEPS, "few iterations")
    is_linear = kind in ("OLS", "WLS")
    require(cov_type == "nonrobust" or (is_linear and cov_type in _SANDWICHES), cov_type)
    if kind == "GLM":
        family = family_of(real.family)
        require("custom" not in f"{family.name} {family.link}", "a custom family")
        fits: Any = IteratedFits(call, data, family, model.value.has_frequencies)
    else:
        fits = data.fitted(call, family := family_of(_FAMILIES[kind]))
    require_well_conditioned(getattr(real, "wexog", real.exog))
    if not is_linear and kind != "GLM":
        _doubt_slow_newton(call, data, fits)
    return _Results(call, model.value, kind, family, fits)


def _doubt_slow_newton(call: Operation, data: Regression, fits: Any) -> None:
    call.doubt_guide(call.result.mle_retvals["iterations"] > _FEW_STEPS)
    require(np.max(call.result.bse) > _SMALLEST_LARGEST_ERROR, "tiny standard errors")
    if fits.family.base == "poisson":
        exposure = np.ones(1) if data.offset is None else np.exp(data.offset)
        highest = np.where(data.selection.counts > 0, fits.mu / exposure, 0).max(axis=1)
        call.doubt(highest > _HIGHEST_RELATIVE_RATE * fits.total(data.y) / fits.total(exposure))
    else:
        require(((data.y == 0) | (data.y == 1) | np.isnan(data.y)).all(), "shares")


# Results


class _Results:
    """A block's results. The public attributes have statsmodels' names and meanings."""

    def __init__(
        self, call: Operation, model: _Unfitted, kind: str, family: Family, fits: Any
    ) -> None:
        self.call, self.kind, self.family, self.fits = call, kind, family, fits
        self.data, self.labels, self.real = model.data, model.labels, call.result
        self.is_linear, self.p = kind in ("OLS", "WLS"), model.data.x.shape[-1]
        self.params, self.nobs = fits.coef, 1.0 * model.data.selection.lengths
        self.df_resid = fits.df_residual if kind == "GLM" else self.nobs - self.p
        self.has_frequencies = model.has_frequencies

    # Coefficients

    @cached_property
    def scale(self) -> Array:
        has_scale = self.family.has_dispersion
        return self.fits.pearson / self.df_resid if has_scale else np.ones(len(self.nobs))

    @cached_property
    def cov_params(self) -> Array:
        unscaled = self.fits.unscaled_covariance
        if self.real.cov_type != "nonrobust":
            return self._sandwich(self.real.cov_type)
        if self.kind == "Probit":  # which has the observed information, and not the expected
            observed = self.family.working(self.fits.eta, self.fits.y, observed=True)[1]
            return unscaled @ np.linalg.solve(self.call.sanitized(self._meat(observed)), unscaled)
        return unscaled * self.scale[:, None, None]

    @cached_property
    def _bread(self) -> Array:
        """Each row of the design times the unscaled covariance."""
        self.call.reserve(self.data.selection.n * self.p)
        return self.fits.x @ self.fits.unscaled_covariance

    def _meat(self, terms: Array) -> Array:
        counts = self.data.selection.counts
        return (self._bread.mT * np.where(counts > 0, counts * terms, 0)[:, None]) @ self._bread

    def _sandwich(self, kind: str) -> Array:
        terms = np.square(self.fits.prior * (self.fits.y - self.fits.mu))
        if power := _SANDWICHES[kind]:
            room = 1 - self.fits.prior * np.vecdot(self._bread, self.fits.x)
            terms /= np.where(room > _LEVERAGE_MARGIN, room, np.nan) ** power
        correction = self.nobs / self.df_resid if kind == "HC1" else 1
        factor = np.where(np.isnan(self.scale), np.nan, correction)
        return self._meat(terms) * factor[:, None, None]

    def robust_se(self, kind: str) -> Array:
        return np.sqrt(self._sandwich(kind).diagonal(0, 1, 2))

    @property
    def bse(self) -> Array:
        return np.sqrt(self.cov_params.diagonal(0, 1, 2))

    @property
    def tvalues(self) -> Array:
        return self.params / self.bse

    @property
    def pvalues(self) -> Array:
        from scipy.special import ndtr, stdtr

        tail = -abs(self.tvalues)
        return 2 * (stdtr(self.df_resid[:, None], tail) if self.real.use_t else ndtr(tail))

    def conf_int(self, alpha: float) -> Array:
        from scipy.special import ndtri, stdtrit

        level = 1 - alpha / 2
        reach = stdtrit(self.df_resid[:, None], level) if self.real.use_t else ndtri(level)
        return self.params[..., None] + (reach * self.bse)[..., None] * [-1, 1]

    # Each row

    @property
    def mu(self) -> Array:
        return self.fits.mu

    @property
    def fittedvalues(self) -> Array:
        """For Logit, Probit and Poisson it is the linear predictor, less any offset."""
        if self.is_linear or self.kind == "GLM":
            return self.mu
        return self.fits.eta - (0 if self.data.offset is None else self.data.offset)

    @property
    def resid_response(self) -> Array:
        return self.fits.residuals

    resid = resid_response

    @property
    def wresid(self) -> Array:
        return self.resid * np.sqrt(self.fits.prior)

    @property
    def resid_pearson(self) -> Array:
        if self.is_linear:
            return self.wresid / np.sqrt(self.scale)[:, None]
        return self.resid * np.sqrt(self._variance_weights / self.family.variance(self.mu))

    @property
    def resid_deviance(self) -> Array:
        deviances = self.family.deviances(self.fits.y, self.mu)
        return np.sign(self.resid) * np.sqrt(self._variance_weights * deviances)

    resid_dev = resid_deviance

    @property
    def _variance_weights(self) -> Any:
        return 1 if self.has_frequencies else self.fits.prior

    # Measures of fit

    @property
    def deviance(self) -> Array:
        return self.fits.deviance

    ssr = deviance

    @property
    def pearson_chi2(self) -> Array:
        return self.fits.pearson

    @property
    def mse_resid(self) -> Array:
        return self.scale

    @cached_property
    def centered_tss(self) -> Array:
        total, y = self.fits.total, self.fits.y
        return total(np.square(y - (total(y) / total(np.ones(1)))[:, None]))

    @property
    def rsquared(self) -> Array:
        x = self.data.x
        require(((x == 1) | np.isnan(x)).all(axis=(0, 1)).any(), "a model without a constant")
        share = 1 - self.ssr / self.centered_tss
        return np.where(share > CANCELLED, share, np.nan)

    @property
    def rsquared_adj(self) -> Array:
        return 1 - (1 - self.rsquared) * (self.nobs - 1) / self.df_resid

    @property
    def ess(self) -> Array:
        return self.rsquared * self.centered_tss

    @property
    def fvalue(self) -> Array:
        require(self.real.cov_type == "nonrobust", "a robust covariance")
        return self.ess / (self.p - 1) / self.scale

    @property
    def llf(self) -> Array:
        if not self.is_linear:
            require(self.family.name in ("binomial", "poisson"), "a family with a scale")
            return self.fits.total(self.family.sm.loglike_obs(self.fits.y, self.mu))
        prior = self.fits.prior
        logs = self.fits.total(np.log(prior) / prior) if prior.all() else np.nan
        return normal_log_likelihood(self.ssr, self.nobs, logs)

    @property
    def aic(self) -> Array:
        return 2 * self.p - 2 * self.llf

    @property
    def bic(self) -> Array:
        return np.log(self.nobs) * self.p - 2 * self.llf


def _numbers(call: Operation, results: Traced, cells: Array) -> Numbers:
    own = results.value
    return own.data.numbers(call, cells, own.fits.error)


def _attribute(name: str, call: Operation, results: Traced) -> Numbers:
    cells = getattr(results.value, name)
    return Numbers(cells) if name == "nobs" else _numbers(call, results, cells)


def _of_each_row(name: str, call: Operation, results: Traced) -> Any:
    own = results.value
    return with_labels(own.data.by_row(call, getattr(own, name), own.fits.error), own.labels)


def _robust_se(kind: str, call: Operation, results: Traced) -> Numbers:
    return _numbers(call, results, results.value.robust_se(kind))


def _conf_int(call: Operation, results: Traced, alpha: float = 0.05) -> Numbers:
    return _numbers(call, results, results.value.conf_int(alpha))


def _predict(call: Operation, results: Any, exog: Any = None) -> Any:
    if exog is None:
        return _of_each_row("mu", call, results)
    if not isinstance(results, Traced):
        require_by_row(results.model, real_of(exog))
        require(ndim(exog) == 2)
        return row_by_row(call, exog)
    own, model = results.value, results.real.model
    require(own.data.offset is None, "an offset")
    if hasattr(model, "formula"):
        predictors = new_vectors_of(call, model, exog)
    else:
        require(ndim(exog) == 2 or not isinstance(exog, Traced))
        predictors = columns(exog if ndim(exog) == 2 else np.reshape(exog, (-1, own.p)))
    means = predicted(call, predictors, _numbers(call, results, own.params), own.family.mean)
    return with_labels(means, labels_of(exog))


functions("statsmodels.tools.tools", "add_constant", _add_constant)
functions(
    "statsmodels.genmod.families",
    "Gaussian Binomial Poisson Gamma InverseGaussian NegativeBinomial links.Identity links.Log "
    "links.Logit links.Probit links.CLogLog links.InversePower links.Sqrt",
)
for _module, _kinds in {
    "statsmodels.regression.linear_model": "OLS WLS",
    "statsmodels.genmod.generalized_linear_model": "GLM",
    "statsmodels.discrete.discrete_model": "Logit Probit Poisson",
}.items():
    functions(_module, _kinds, _from_arrays)
    methods(_kinds, "fit", _fit)
    for _kind in _kinds.split():
        for _place, _name in (
            (_module, f"{_kind}.from_formula"),
            ("statsmodels.formula.api", _kind.lower()),
        ):
            functions(_place, _name, _from_formula)
            ADAPTERS[f"{_place}.{_name}"] = with_screened_formula
ADAPTERS.update(dict.fromkeys(("Logit.fit", "Probit.fit", "Poisson.fit"), _unless_it_prints))

_LINEAR, _GLM = "RegressionResultsWrapper", "GLMResultsWrapper"
_RESULTS = f"{_LINEAR} {_GLM} BinaryResultsWrapper PoissonResultsWrapper"
# For some classes of results, their attributes: those of the whole fit, and those of each row.
for _kinds, _of_fit, _of_rows in (
    (_RESULTS, "params bse tvalues pvalues cov_params scale nobs df_resid llf aic", "fittedvalues"),
    (_LINEAR, "bic ssr ess centered_tss mse_resid rsquared rsquared_adj fvalue", "resid wresid"),
    (_LINEAR, "", "resid_pearson"),
    (_GLM, "deviance pearson_chi2", "mu resid_response resid_pearson resid_deviance"),
    ("BinaryResultsWrapper", "bic", "resid_response resid_pearson resid_dev"),
    ("PoissonResultsWrapper", "bic", "resid resid_response resid_pearson"),
):
    for _name in _of_fit.split():
        methods(_kinds, _name, partial(_attribute, _name))
    for _name in _of_rows.split():
        methods(_kinds, _name, partial(_of_each_row, _name))
for _name in _SANDWICHES:
    methods(_LINEAR, f"{_name}_se", partial(_robust_se, _name))
methods(_RESULTS, "conf_int", _conf_int)
methods(_RESULTS, "predict", _predict)
