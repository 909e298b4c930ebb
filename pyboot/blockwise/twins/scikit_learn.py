"""Twins of scikit-learn's estimators: those that a function fits, and those that it is given."""

from typing import Any

import numpy as np

from pyboot.blockwise.tracing.operands import columns, row_by_row
from pyboot.blockwise.tracing.standins import operate, performed, replace_held
from pyboot.blockwise.tracing.trace import Operation, Record, Trace, Traced, real_of, require
from pyboot.blockwise.tracing.vocabulary import ADAPTERS, functions, methods
from pyboot.blockwise.twins import summaries
from pyboot.blockwise.twins.regression import WORST_CONDITION, Regression, predicted
from pyboot.blockwise.values import Numbers, Rows
from pyboot.checks import Array

# A condition number within this factor of the cut-off for the rank is left to scikit-learn.
_NEAR_CUT_OFF = 2


def _fit_in_place(trace: Trace, name: str, _: Any, args: Any, keywords: Any) -> Any:
    """A copy is fitted and takes the estimator's place, so an abandoned pass leaves no mark."""
    from sklearn.base import clone

    def fit(estimator: Any, *args: Any, **keywords: Any) -> Any:
        if not (getattr(estimator, "copy", True) and getattr(estimator, "copy_X", True)):
            trace.refuse(f"{name} without a copy")
        return clone(estimator).fit(*args, **keywords)

    replace_held(args[0], operate(trace, name, fit, args, keywords))
    return args[0]


def _fit_and_transform(trace: Trace, name: str, _: Any, args: Any, keywords: Any) -> Any:
    if keywords or len(args) != 2:
        trace.refuse(name)
    return args[0].fit(args[1]).transform(args[1])


def _learned(call: Operation, estimator: Traced) -> Any:
    return estimator.value.parts[call.name.partition(".")[2]]


# Linear models


def _fit(call: Operation, _: Any, X: Any, y: Any, sample_weight: Any = None) -> Record:
    estimator, response = call.result, columns(y)
    require(not estimator.positive, "positive=True")
    require(len(response) == 1, "several responses")
    data = Regression.of(call, columns(X), response[0], weights=sample_weight)
    first = int(estimator.fit_intercept)
    fits = (data.with_intercept() if first else data).fitted(call)
    coef, inverse = fits.coef, call.sanitized(fits.unscaled_covariance)[..., first:]
    if hasattr(estimator, "alpha"):
        require(estimator.solver in ("auto", "cholesky", "svd"), "an iterative solver")
        coef = _ridge(coef, inverse, estimator.alpha, first)
    else:
        # LinearRegression cuts the rank of the centred columns at `tol`.
        cut_off = max(getattr(estimator, "tol", 0), 1 / WORST_CONDITION)
        call.doubt(np.sqrt(np.linalg.cond(inverse[:, first:])) * cut_off * _NEAR_CUT_OFF > 1)
    found = data.numbers(call, coef, fits.error)
    slopes = Numbers(coef[:, first:], found.error)
    intercept = Numbers(coef[:, 0], found.error) if first else 0.0
    return Record({"all": found, "coef_": slopes, "intercept_": intercept})


def _ridge(coef: Array, inverse: Array, alpha: Any, first: int) -> Array:
    """Ridge's slopes, from column `first` on, are least squares' over I + alpha (X'X)^-1."""
    shrinking = np.eye(inverse.shape[2]) + alpha * inverse[:, first:]
    slopes = np.linalg.solve(shrinking, coef[:, first:, None])
    intercept = coef[:, :first] - alpha * (inverse[:, :first] @ slopes)[..., 0]
    return np.hstack([intercept, slopes[..., 0]])


def _predict(call: Operation, estimator: Any, X: Any) -> Any:
    if isinstance(estimator, Traced):
        coef = estimator.value.parts["all"]
    else:
        coef = Numbers(np.append(estimator.intercept_, estimator.coef_)[None])
        require(coef.cells.size == estimator.n_features_in_ + 1, "several responses")
    found = predicted(call, columns(X), coef)
    if isinstance(found, Rows) and np.ndim(call.result) == 2:
        return Rows(found.selection, Numbers(found.data.cells[..., None], found.data.error))
    return found


def _score(call: Operation, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> Any:
    from sklearn import base, metrics

    kind = type(real_of(estimator))
    found = performed(call, f"{kind.__name__}.predict", kind.predict, estimator, X)
    name = "accuracy_score" if base.is_classifier(real_of(estimator)) else "r2_score"
    (y,), (found,), metric = columns(y), columns(found), getattr(metrics, name)
    return performed(call, f"sklearn.metrics.{name}", metric, y, found, sample_weight=sample_weight)


# Transformers, and estimators that no resample changes


def _fit_scaler(call: Operation, _: Any, X: Traced) -> Record:
    require(call.result.with_mean and call.result.with_std)
    mean, sd = (summaries.along(call, X, f, 0) for f in (summaries.mean, summaries.deviation))
    return Record({"mean_": mean, "scale_": sd})


def _scaled(call: Operation, scaler: Any, X: Any) -> Any:
    require(isinstance(call.result, np.ndarray))
    mean, sd = (
        Traced(getattr(scaler.real, name), scaler.value.parts[name])
        if isinstance(scaler, Traced)
        else getattr(scaler, name)
        for name in ("mean_", "scale_")
    )
    require(real_of(scaler).with_mean)
    cells = performed(call, "numpy.asarray", np.asarray, X)
    centred = performed(call, "ufunc", np.subtract, cells, mean)
    return performed(call, "ufunc", np.divide, centred, sd)


def _by_row(call: Operation, _: Any, X: Any) -> Any:
    require(isinstance(call.result, np.ndarray))
    return row_by_row(call, X)


_LINEAR, _TRANSFORMERS = "LinearRegression Ridge", "StandardScaler PolynomialFeatures"
_FITTED_OUTSIDE = "LogisticRegression Lasso DecisionTreeClassifier DecisionTreeRegressor"

functions("sklearn.linear_model", _LINEAR)
functions("sklearn.preprocessing", _TRANSFORMERS)
for _kind in f"{_LINEAR} {_TRANSFORMERS}".split():
    ADAPTERS[f"{_kind}.fit"] = _fit_in_place
for _kind in _TRANSFORMERS.split():
    ADAPTERS[f"{_kind}.fit_transform"] = _fit_and_transform
methods(_LINEAR, "fit", _fit)
methods(_LINEAR, "predict", _predict)
methods(_LINEAR, "coef_ intercept_", _learned)
methods(f"{_LINEAR} {_FITTED_OUTSIDE}", "score", _score)
methods(_FITTED_OUTSIDE, "predict", _by_row)
methods("LogisticRegression DecisionTreeClassifier", "predict_proba", _by_row)
methods("LogisticRegression", "decision_function", _by_row)
methods("StandardScaler", "fit", _fit_scaler)
methods("StandardScaler", "transform", _scaled)
methods("StandardScaler", "mean_ scale_", _learned)
methods("PolynomialFeatures", "fit", lambda call, *_: call.result)
methods("PolynomialFeatures", "transform", _by_row)
