"""The headline jobs as other Python libraries do them, each with its best settings."""

import sys
from typing import Any

import numpy as np
import pandas as pd


def scipy_bootstrap(
    samples: tuple[Any, ...], statistic: Any, R: int, method: str, batch: int
) -> Any:
    from scipy.stats import bootstrap

    options = {"n_resamples": R, "method": method, "batch": batch, "rng": 1}
    return bootstrap(samples, statistic, vectorized=True, paired=len(samples) > 1, **options)


def correlation(x: Any, y: Any, axis: int = -1) -> Any:
    x, y = x - x.mean(axis, keepdims=True), y - y.mean(axis, keepdims=True)
    return np.vecdot(x, y) / np.sqrt(np.vecdot(x, x) * np.vecdot(y, y))


def rapidstats_mean(x: Any, R: int) -> Any:
    import rapidstats

    lower, _, upper = rapidstats.Bootstrap(iterations=R, method="percentile", seed=1).mean(x)
    return upper - lower


def bare_loop(data: Any, statistic: Any, R: int) -> Any:
    rng, n = np.random.default_rng(1), len(data)
    return np.std([statistic(data, rng.integers(n, size=n)) for _ in range(R)], axis=0, ddof=1)


def statsmodels_line(x: Any, y: Any, R: int) -> Any:
    from statsmodels.api import OLS, add_constant

    return bare_loop(add_constant(x), lambda d, i: OLS(y[i], d[i]).fit().params, R)


def wildboottest_p(x: Any, y: Any, clusters: Any, R: int) -> float:
    """Its default and fastest test, of the last column. Its variances are CV1, and ours CV3."""
    sys.modules["coverage"] = None  # or numba would take our coverage.py for the package
    from statsmodels.api import OLS, add_constant
    from wildboottest.wildboottest import wildboottest

    options = {"cluster": clusters, "seed": 1, "show": False}
    table = wildboottest(OLS(y, add_constant(x)), R, param=x.columns[-1], **options)
    return float(table["p-value"].item())


def glum_logistic(x: Any, y: Any, R: int) -> Any:
    from glum import GeneralizedLinearRegressor

    model = GeneralizedLinearRegressor(family="binomial", alpha=0, warm_start=True)
    return bare_loop(x, lambda d, i: model.fit(d[i], y[i]).coef_.copy(), R)


def sklearn_brier(x: Any, y: Any, folds: Any) -> float:
    """Without a penalty, with Newton's method and warm starts, on scaled columns."""
    import sklearn
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(C=np.inf, solver="newton-cholesky", warm_start=True, tol=1e-8)
    x, predictions = (x - x.mean(axis=0)) / x.std(axis=0), np.empty(len(y))
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        for fold in np.unique(folds):
            held = folds == fold
            predictions[held] = model.fit(x[~held], y[~held]).predict_proba(x[held])[:, 1]
    return float(np.mean((y - predictions) ** 2))


def sklearn_knn(iris: pd.DataFrame) -> float:
    from sklearn.model_selection import GridSearchCV, RepeatedStratifiedKFold
    from sklearn.neighbors import KNeighborsClassifier

    folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=5, random_state=1)
    search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": range(1, 26)}, cv=folds)
    return search.fit(iris.iloc[:, :4].to_numpy(), iris.Species.factorize()[0]).best_score_
