"""Twins of `lm` and `glm`, and of what a statistic reads from their fits."""

import inspect
import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, reduce
from typing import Any

import numpy as np
import pandas as pd

from pyboot.blockwise.fits import Fits
from pyboot.blockwise.selection import Drawn, Selection
from pyboot.blockwise.tracing.operands import (
    dense_for_each,
    fixed_rows,
    for_each_replicate,
    labels_of,
    with_labels,
)
from pyboot.blockwise.tracing.standins import operate, performed
from pyboot.blockwise.tracing.trace import (
    LabelHistory,
    Operation,
    Trace,
    Traced,
    real_of,
    require,
    varying_in,
)
from pyboot.blockwise.tracing.vocabulary import ADAPTERS, functions, methods
from pyboot.blockwise.twins.formulas import (
    Columns,
    Learned,
    agree_on_levels,
    columns_of,
    evaluated,
    learn,
    levels_held,
    matrix_of,
    offset_of,
    variables_of,
)
from pyboot.blockwise.twins.regression import doubt_fits, normal_log_likelihood
from pyboot.blockwise.values import Frame, Numbers, Rows
from pyboot.checks import Array
from pyboot.data import Factor, Matrix, Value, as_factor, cells, is_missing, numeric, take
from pyboot.language import called_from
from pyboot.models import Model, lined_up

# A count this far from a whole number is a fraction, whatever the rounding.
_FRACTION = 0.01
# The same row's prediction can round otherwise in a product of another shape.
_LINEAR_PREDICTOR_ERROR = 1e-13


@dataclass(frozen=True)
class BlockFit:
    """The value of a `Fit` or its summary. `model` is the guide's.

    The fits are to `rows`, which have these `labels`, after `dropped` others were left out.
    `variables` are the caller's, for new rows.
    """

    model: Model
    fits: Fits
    rows: Selection
    labels: LabelHistory | None
    dropped: Array
    learned: Learned
    variables: dict[str, Any]
    error: Any

    @classmethod
    def refitting(
        cls, full: Model, guide: Model, rows: Selection, y: Array | None, cache: dict[Any, Any]
    ) -> "BlockFit":
        """The fits of a model's own design to some of its `rows`, or to each row of `y`."""
        p = full.problem
        given = p.x, p.y if y is None else y, p.family, p.weights, p.offset
        fits = Fits(rows, *given, intercept=p.intercept, cache=cache)
        labels = None if rows.is_whole else LabelHistory("drawn", full.design.index, rows)
        dropped = np.full(fits.size, guide.design.dropped)
        return cls(guide, fits, rows, labels, dropped, {}, {}, fits.error)


# Fitting


def _with_variables(
    trace: Trace, name: str, function: Any, args: tuple[Any, ...], keywords: dict[str, Any]
) -> Any:
    """Make the caller's variables an argument, so that the real call sees them and no stand-in."""
    given = _signature(function).bind_partial(*args, **keywords).arguments
    try:
        values, tools = variables_of(trace, given["formula"], given["data"])
    except Exception:  # the function must not catch what a plain call might not raise
        trace.refuse(name)

    def fit(variables: dict[str, Any], /, **given: Any) -> Any:
        return called_from(variables | tools, function, **given)

    return operate(trace, name, fit, (values,), dict(given))


_signature = cache(inspect.signature)


def _fit(
    call: Operation,
    variables: dict[str, Any],
    /,
    formula: str,
    data: Any,
    family: Any = None,
    link: Any = None,
    subset: Any = None,
    weights: Any = None,
    offset: Any = None,
) -> BlockFit:
    require(not varying_in((family, link)))
    model, data = call.result.model, _as_frame(call, data)
    design, scope = model.design, model.design.formula.scope
    lent = variables | {"(weights)": weights, "(offset)": offset}
    columns = columns_of(call, scope, scope.columns, data, lent)
    weighted = _has_weight(model, columns)
    learned = learn(design, columns, columns.selection.narrowed(weighted))
    values = {n.text: evaluated(design, columns, learned, n) for n in design.formula.variables}
    picked = _subset(call, columns.selection, subset)
    rows, usable = _usable_rows(model, columns, picked, values, weighted)
    y, prior = _response(model, columns, values, rows, usable)
    x, shift = matrix_of(design, columns, values), offset_of(design, columns, values)
    width, has_own_design = x.shape[-1], x.ndim == 3 or getattr(shift, "ndim", 1) == 2
    call.reserve(2 * width * max(width, picked.n * has_own_design))
    given = picked.narrowed(usable), x, y, model.family, prior, shift
    fits = Fits(*given, intercept=model.problem.intercept, cache=call.trace.cache)
    doubt_fits(call, fits, rank=model.rank)
    labels = _labels(data, None if subset is None else picked, rows if design.dropped else None)
    error = np.maximum(fits.error, columns.error)
    dropped = picked.lengths - rows.lengths
    return BlockFit(model, fits, rows, labels, dropped, learned, variables, error)


def _as_frame(call: Operation, data: Any) -> Any:
    if isinstance(data, dict):
        is_one_row = all(np.isscalar(real_of(each)) for each in data.values())
        data = {name: [each] for name, each in data.items()} if is_one_row else data
        data = performed(call, "pandas.DataFrame", pd.DataFrame, data)
    require(isinstance(real_of(data), pd.DataFrame))
    return data


def _has_weight(model: Model, columns: Columns) -> Array:
    """The rows that transforms learn from, and that can give a factor its levels."""
    formula, found = model.design.formula, np.ones(1, bool)
    if formula.weights:
        found = columns.unstacked(numeric(columns.values[formula.weights.name]) != 0)
    if isinstance(model.design.response, Matrix):
        counts = evaluated(model.design, columns, {}, formula.terms.response)
        found = found & columns.unstacked(counts.values.any(axis=1))
    return found


def _subset(call: Operation, selection: Selection, subset: Any) -> Selection:
    """The rows that `subset` picks among these, found by picking from their numbers."""
    if subset is None:
        return selection
    numbers: Any = np.arange(selection.n)
    if not selection.is_whole:
        numbers = Traced(selection.first(), Rows(selection, numbers))
    if np.asarray(real_of(subset)).dtype != bool and varying_in(subset):
        rows = fixed_rows(subset)
        if not (rows and np.min(rows.data) >= 0):  # `lm` refuses a negative one
            call.doubt(dense_for_each(call, subset) < 0)
    picked = performed(call, "ndarray.__getitem__", operator.getitem, numbers, subset)
    rows = fixed_rows(picked)
    if rows and np.array_equal(rows.data, np.arange(selection.n)):
        return rows.selection
    return Selection(Drawn(dense_for_each(call, picked), selection.n))


def _usable_rows(
    model: Model, columns: Columns, picked: Selection, values: dict[str, Value], weighted: Array
) -> tuple[Selection, Array]:
    """The complete rows, and a mask of all rows that suit the guide's design.

    The pass goes on with the replicates whose notes and levels are the guide's.
    """
    call, design = columns.call, model.design
    gaps = [gap for v in values.values() if (gap := columns.unstacked(is_missing(v))).any()]
    for gap in gaps:
        call.agree(picked.holds_any(gap))
    usable = ~reduce(np.logical_or, gaps, np.zeros(picked.n, bool))
    rows = picked.where(usable) if design.dropped else picked
    for text, value in values.items():
        if text in design.coding.levels or isinstance(value, Factor):
            usable = usable & agree_on_levels(columns, rows, value)
            if not weighted.all():  # `lm` drops the rows of a level that has no weight
                with_weight = levels_held(columns, rows.where(weighted), value)
                call.doubt(with_weight != levels_held(columns, rows, value))
    return rows, usable


def _response(
    model: Model, columns: Columns, values: dict[str, Value], rows: Selection, usable: Array
) -> tuple[Array, Array | None]:
    """The response as numbers, and the prior weights."""
    design, formula = model.design, model.design.formula
    own = {"y": values[formula.terms.response.text]}
    require(type(own["y"]) is type(design.response), "a column of mixed types")
    if formula.weights:
        own["w"] = numeric(values[formula.weights.text])
    if model.family.base == "gaussian":
        weights = columns.unstacked(own["w"]) if "w" in own else None
        return columns.unstacked(numeric(own["y"])), weights
    # The model's own checks see all rows at once, with a usable one in place of each that is not.
    alike, count = columns.alike(own)
    n = usable.shape[-1]
    if count == n:  # the replicates share their values
        usable = np.asarray(np.atleast_2d(usable).any(axis=0))
    is_usable = np.broadcast_to(usable, (count // n, n)).ravel()
    places = np.where(is_usable, np.arange(count), is_usable.argmax())
    y, weights = (take(alike[key], places) if key in alike else None for key in "yw")
    whole = replace(design, values={formula.terms.response.text: y}, weights=weights)
    response = Model(whole, model.family).response
    require(response.labels == model.response.labels)
    if response.notes:  # of fractional successes, which a replicate must have to share the note
        successes = columns.unstacked(response.y * response.weights)
        columns.call.doubt(~rows.holds_any(abs(successes - successes.round()) > _FRACTION))
    y = columns.unstacked(response.y)
    y = y[0] if y.ndim == 2 and (y == y[0]).all() else y
    return y, None if response.weights is None else columns.unstacked(response.weights)


def _labels(data: Any, subset: Selection | None, complete: Selection | None) -> LabelHistory | None:
    """Those of the fitted rows, after any `subset`, and after any incomplete rows are dropped."""
    labels, index = labels_of(data), real_of(data).index
    if subset is not None:
        is_drawn = not varying_in(data) and subset.keep is None and subset.n == len(index)
        labels = LabelHistory("drawn", index, subset) if is_drawn else LabelHistory("unknown")
    if complete is None:
        return labels
    return LabelHistory("masked", labels or LabelHistory("keyed", index), complete)


# Reading a fit


def _numbers(call: Operation, fit: BlockFit, found: Array) -> Numbers:
    """A NaN is in doubt, but for those that the guide's real result has too."""
    found = for_each_replicate(call, found)
    is_nan = np.isnan(np.asarray(call.result, float)).reshape(found.shape[1:])
    call.doubt(np.isnan(found) != is_nan)
    call.doubt(is_nan.all())
    return Numbers(found, fit.error)


def _by_term(fit: BlockFit, values: Array) -> Array:
    """With the coefficients of the original fit along each axis but the first."""
    places = lined_up(fit.model, np.arange(1.0 * len(fit.model.names)))[1]
    places = np.nan_to_num(places, nan=-1).astype(np.intp)
    for axis in range(1, values.ndim):
        gap = np.full_like(values.take([0], axis), np.nan)
        values = np.concatenate([values, gap], axis).take(places, axis)
    return values


def _by_row(call: Operation, fit: BlockFit, found: Array) -> Any:
    if (is_nan := np.isnan(found)).any():
        call.doubt(fit.rows.holds_any(is_nan))
    return with_labels(Rows(fit.rows, Numbers(found, fit.error)), fit.labels)


def _residuals(call: Operation, x: Traced) -> Any:
    fits = x.value.fits
    return _by_row(call, x.value, fits.deviance_residuals if x.real.is_glm else fits.residuals)


def _aic(fit: BlockFit) -> Array:
    fits, family = fit.fits, fit.model.family
    if family.base == "gaussian":
        log_weights = fits.total(np.log(fits.prior) / fits.prior)
        return 2 * (fits.rank + 1 - normal_log_likelihood(fits.deviance, fits.nobs, log_weights))
    if family.base == "binomial":
        from scipy.stats import binom

        has_both = fit.model.response.trials is not None and fit.model.design.weights is not None
        require(not has_both, "both trials and weights")
        logs = binom.logpmf(np.round(fits.prior * fits.y), np.round(fits.prior), fits.mu)
        return 2 * (fits.rank - fits.total(logs / fits.prior))
    scale = (fits.deviance / fits.total(np.ones(1)))[:, None] if family.has_dispersion else 1.0
    likelihood = fits.total(family.sm.loglike_obs(fits.y, fits.mu, scale=scale))
    return 2 * (fits.rank + family.has_dispersion - likelihood)


def _adjusted_r_squared(fit: BlockFit) -> Array:
    fits = fit.fits
    return 1 - (1 - fits.r_squared) * (fits.nobs - fits.intercept) / fits.df_residual


def _f_statistic(fit: BlockFit) -> Array:
    fits = fit.fits
    return (fits.null_deviance - fits.deviance) / ((fits.rank - fits.intercept) * fits.dispersion)


def _coefficients(fit: BlockFit) -> Array:
    from scipy import special

    coef, se = _by_term(fit, fit.fits.coef), _by_term(fit, fit.fits.se)
    below, df = -abs(coef / se), fit.fits.df_residual[:, None]
    tail = special.stdtr(df, below) if fit.model.family.has_dispersion else special.ndtr(below)
    return np.stack([coef, se, coef / se, 2 * tail], axis=-1)


def _to_frame(call: Operation, x: Traced) -> Frame:
    real = call.result.iloc[:, 1:]
    table = _numbers(replace(call, result=real), x.value, _coefficients(x.value))
    parts = {name: Numbers(table.cells[..., j], table.error) for j, name in enumerate(real)}
    rows = Rows(Selection.in_place(call.size, len(real)), call.result)
    return Frame.of(rows, parts)


def _t_quantiles(fits: Fits, level: float) -> Array:
    from scipy import special

    distinct, places = np.unique(fits.df_residual, return_inverse=True)
    return special.stdtrit(distinct, (1 + level) / 2)[places, None]


def _confint(call: Operation, x: Traced, level: float = 0.95) -> Numbers:
    fit = x.value
    coef, half = _by_term(fit, fit.fits.coef), _by_term(fit, fit.fits.se)
    half *= _t_quantiles(fit.fits, level)
    return _numbers(call, fit, np.stack([coef - half, coef + half], axis=-1))


# Predictions


def _predict(
    call: Operation,
    x: Any,
    newdata: Any = None,
    type: str = "link",
    *,
    se_fit: bool = False,
    interval: str = "none",
    level: float = 0.95,
) -> Any:
    require(not varying_in((se_fit, level)))
    has_errors, model = se_fit or interval != "none", real_of(x).model
    # Whether a row is estimable is a question for each fit.
    call.doubt(bool(model.aliased))
    if not isinstance(x, Traced):
        require(not has_errors and not model.solution.on_boundary)
        return _predict_from_fixed(call, model, newdata, type)
    fit, fits = x.value, x.value.fits
    if newdata is None:
        new, eta = _NewRows(fit.rows, fit.labels, fits.x, 0.0, 0.0), fits.eta
    else:
        new = _new_rows(call, model, fit.learned, fit.variables, newdata)
        eta = fits.linear(new.x) + new.offset
    found = [eta if type == "link" else model.family.mean(eta)]
    if not has_errors:
        return new.value(call, found[0], fit.error)
    call.reserve(new.rows.n * max(fits.rank, call.result.shape[1]))
    call.doubt(np.isnan(fits.dispersion))
    se = np.where(np.isnan(eta), np.nan, fits.linear_se(new.x))
    if interval != "none":
        noise = fits.dispersion[:, None] * (interval == "prediction")
        half = _t_quantiles(fits, level) * np.sqrt(se**2 + noise)
        found += [eta - half, eta + half]
    if se_fit:
        found.append(se if type == "link" else se * abs(model.family.slope(eta)))
    return new.value(call, np.stack(found, axis=-1), fit.error)


def _predict_from_fixed(call: Operation, model: Model, newdata: Any, type: str) -> Any:
    """One fit's predictions for rows that vary."""
    new = _new_rows(call, model, {}, {}, newdata)
    eta = model.solution.linear(new.x.reshape(-1, new.x.shape[-1])).reshape(new.x.shape[:-1])
    found = eta + new.offset if type == "link" else model.family.mean(eta + new.offset)
    return new.value(call, found, _LINEAR_PREDICTOR_ERROR)


@dataclass(frozen=True)
class _NewRows:
    """The `offset` of an incomplete row is NaN."""

    rows: Selection
    labels: LabelHistory | None
    x: Array
    offset: Any
    error: Any

    def value(self, call: Operation, found: Array, error: Any) -> Any:
        numbers = Numbers(
            for_each_replicate(call, np.atleast_2d(found)), np.maximum(error, self.error)
        )
        return with_labels(numbers if self.rows.is_whole else Rows(self.rows, numbers), self.labels)


def _new_rows(
    call: Operation, model: Model, learned: Learned, variables: dict[str, Any], newdata: Any
) -> _NewRows:
    design, data = model.design, _as_frame(call, newdata)
    formula, scope = design.formula, design.formula.scope
    nodes = (*formula.terms.predictors.values(), *formula.offsets)
    names = scope.used_by(nodes)
    require(all(name in real_of(data) for name in scope.borrowed & {*names}), "a fit to arrays")
    settings = {name: value for name, value in variables.items() if name in scope.variables}
    columns = columns_of(call, scope, names, data, settings)
    values = {node.text: evaluated(design, columns, learned, node) for node in nodes}
    gaps = wrong = np.zeros(columns.selection.n, bool)
    for text, value in values.items():
        gap = is_missing(value)
        if text in design.coding.levels:
            is_wrong = ~gap & (as_factor(value).with_levels(design.coding.levels[text]).codes < 0)
        else:
            is_wrong = np.isinf(np.asarray(cells(value))).reshape(len(gap), -1).any(axis=1)
        gaps, wrong = gaps | columns.unstacked(gap), wrong | columns.unstacked(is_wrong)
    if wrong.any():
        call.doubt(columns.selection.holds_any(wrong))
    offset = offset_of(design, columns, values)
    offset = np.where(gaps, np.nan, 0 if offset is None else offset)
    x = matrix_of(design, columns, values)
    return _NewRows(columns.selection, labels_of(data), x, offset, columns.error)


def _enter(names: str, twin: Callable[..., Any]) -> None:
    """Enter the twin of some attributes. A `BlockFit` may have been made outside the pass."""

    def checked(call: Operation, x: Any, *args: Any, **keywords: Any) -> Any:
        if isinstance(x, Traced):
            doubt_fits(call, x.value.fits, x.value.model.rank)
        return twin(call, x, *args, **keywords)

    for name in names.split():
        kind, attribute = name.split(".")
        methods(kind, attribute, checked)


def _enter_numbers(names: str, compute: Callable[[BlockFit], Array]) -> None:
    _enter(names, lambda call, x: _numbers(call, x.value, compute(x.value)))


functions("pyboot", "lm glm", _fit)
ADAPTERS.update(dict.fromkeys(("pyboot.lm", "pyboot.glm"), _with_variables))

_enter_numbers("Fit.coef", lambda fit: _by_term(fit, fit.fits.coef))
_enter_numbers("Fit.se", lambda fit: _by_term(fit, fit.fits.se))
_enter_numbers("Fit.vcov", lambda fit: _by_term(fit, fit.fits.covariance))
_enter_numbers("Fit.deviance", lambda fit: fit.fits.deviance)
_enter_numbers("Fit.null_deviance", lambda fit: fit.fits.null_deviance)
_enter_numbers("Fit.dispersion", lambda fit: fit.fits.dispersion)
_enter_numbers("Fit.aic", _aic)
_enter_numbers("Fit.r_squared FitSummary.r_squared", lambda fit: fit.fits.r_squared)
_enter_numbers("FitSummary.adj_r_squared", _adjusted_r_squared)
_enter_numbers("FitSummary.sigma", lambda fit: np.sqrt(fit.fits.dispersion))
_enter_numbers("FitSummary.f_statistic", _f_statistic)
_enter_numbers("FitSummary.coefficients", _coefficients)
_enter("Fit.nobs", lambda call, x: Numbers(x.value.fits.nobs))
_enter("Fit.df_residual", lambda call, x: Numbers(x.value.fits.df_residual))
_enter("Fit.dropped", lambda call, x: Numbers(x.value.dropped))
_enter("Fit.fitted", lambda call, x: _by_row(call, x.value, x.value.fits.mu))
_enter("Fit.residuals", _residuals)
_enter("Fit.summary", lambda call, x: x.value)
_enter("Fit.to_frame FitSummary.to_frame", _to_frame)
_enter("Fit.confint", _confint)
_enter("Fit.predict", _predict)
