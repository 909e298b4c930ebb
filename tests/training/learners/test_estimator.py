import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import joblib
import numpy as np
import pytest
from scipy.sparse import csr_matrix
from sklearn import config_context, ensemble, metrics
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import Lasso, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, ParameterGrid
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import ExtraTreeRegressor

from pyboot import PybootWarning, cv_glm, train, train_control
from pyboot.datasets import load
from pyboot.training.grid import _rows_of
from pyboot.training.learners.estimator import warnings_as_notes

Auto, iris = load("Auto"), load("iris")
X, THRIFTY = Auto[["acceleration", "year"]], (Auto.mpg > 23).astype(int)
close = np.testing.assert_allclose


def trained(method, y=Auto.mpg, **options):
    return train(X, y, method, **{"tr_control": KFold(3)} | options)


def test_threads_count_their_warnings_and_silence_no_later_one():
    options = {"tr_control": train_control("cv", 20), "n_jobs": 2, "rng": 1}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        before = list(warnings.filters), warnings.showwarning
        with joblib.parallel_config(backend="threading"):
            train("Species ~ .", iris, LogisticRegression(max_iter=2), **options)
        assert (warnings.filters, warnings.showwarning) == before
        warnings.warn("later", stacklevel=1)
    assert [each.category for each in caught] == [PybootWarning, UserWarning]
    assert "In 20 of 20 training fits: ConvergenceWarning" in str(caught[0].message)


def test_recorders_may_leave_in_the_order_that_they_entered():
    entered, left = threading.Event(), threading.Event()

    def second():
        with warnings_as_notes() as notes:
            entered.set()
            left.wait(10)
            warnings.warn("second", stacklevel=1)
        return notes

    with ThreadPoolExecutor(1) as pool:
        with warnings_as_notes() as first:
            future = pool.submit(second)
            entered.wait(10)
            warnings.warn("first", stacklevel=1)
        # The suite turns warnings into errors, and a thread that does not record keeps that.
        with pytest.raises(UserWarning, match="unrecorded"):
            warnings.warn("unrecorded", stacklevel=1)
        left.set()
    assert (first, future.result()) == (["UserWarning: first."], ["UserWarning: second."])


@pytest.mark.parametrize(
    "metric",
    [
        metrics.roc_auc_score,
        metrics.log_loss,
        metrics.brier_score_loss,
        metrics.average_precision_score,
        partial(metrics.log_loss, labels=[0, 1]),
        metrics.make_scorer(metrics.f1_score),
    ],
)
def test_a_metric_that_cannot_take_classes_is_refused(metric):
    with pytest.raises((ValueError, TypeError), match=r"'ROC'.*'logLoss'.*summary_function"):
        trained(LogisticRegression(), THRIFTY, metric=metric, maximize=True)


def test_a_metric_of_classes_is_accepted():
    fit = trained(LogisticRegression(), THRIFTY, metric=metrics.accuracy_score, maximize=True)
    close(fit.results.accuracy_score, fit.results.Accuracy)


def test_a_scorer_is_no_cost():
    with pytest.raises(TypeError, match="scorer"):
        cv_glm(Auto, "mpg ~ year", cost=metrics.get_scorer("r2"))


@pytest.mark.parametrize(
    "summary",
    [
        lambda data, lev, model: {
            "m": metrics.roc_auc_score(data.obs, data[lev[1]]) * (model == "lda")
        },
        lambda data, lev=None, model=None: {"m": metrics.roc_auc_score(data.obs, data[lev[1]])},
        lambda data, column=1: {"m": metrics.roc_auc_score(data.obs, data[column])},
    ],
)
def test_a_summary_function_may_take_carets_arguments(summary):
    control = train_control(KFold(3), summary_function=summary, class_probs=True)
    fit = trained("lda", THRIFTY, tr_control=control, metric="m", maximize=True)
    close(fit.results.m, trained("lda", THRIFTY, metric="ROC").results.ROC)


@pytest.mark.parametrize(
    "grid",
    [
        [{"m__alpha": [1, 10]}],
        [{"m__alpha": [2, 10]}, {"m__alpha": np.array([3.0]), "m__fit_intercept": [False]}],
        [{"m__alpha": [2]}, {"m": [Lasso(alpha=0.5)]}],
    ],
)
@pytest.mark.parametrize("form", [list, ParameterGrid])
def test_grids_are_read_as_grid_search_reads_them(grid, form):
    pipeline = Pipeline([("m", Ridge())])
    search = GridSearchCV(pipeline, grid, cv=3, scoring="neg_mean_squared_error").fit(X, Auto.mpg)
    fit = trained(pipeline, tune_grid=form(grid), metric="MSE")
    close(fit.results.MSE, -search.cv_results_["mean_test_score"])


def test_a_tuple_in_a_list_of_dicts_is_one_value():
    assert _rows_of([{"sizes": (4, 2)}]) == [{"sizes": (4, 2)}]


def test_a_pipelines_parameter_is_suggested():
    with pytest.raises(ValueError, match="Did you mean 'ridge__alpha'"):
        trained(make_pipeline(StandardScaler(), Ridge()), tune_grid={"alpha": [1]})


def test_a_pipeline_gives_weights_to_its_last_step():
    pipeline = make_pipeline(StandardScaler(), Ridge())
    fit = trained(pipeline, weights=Auto.cylinders)
    close(fit.predict(X), pipeline.fit(X, Auto.mpg, ridge__sample_weight=Auto.cylinders).predict(X))


def test_a_sparse_matrix_is_refused():
    with pytest.raises(TypeError, match=r"sparse matrix. Pass x.toarray"):
        train(csr_matrix(X), Auto.mpg, Ridge())


def test_each_random_part_has_its_own_seed():
    trees = [ExtraTreeRegressor(), ExtraTreeRegressor(), ExtraTreeRegressor(random_state=7)]
    votes = ensemble.VotingRegressor(list(zip("abc", trees, strict=True)))
    search = GridSearchCV(votes, {"a": [ExtraTreeRegressor()]}, cv=KFold(2, shuffle=True))
    first, again = (trained(search, rng=1, tr_control=KFold(2)) for _ in range(2))
    close(first.results.RMSE, again.results.RMSE)
    fitted = first.final_model
    seeds = [part.random_state for part in (*fitted.best_estimator_.estimators_, fitted.cv)]
    assert len(set(seeds) - {None}) == 4
    assert seeds[2] == 7
    assert search.cv.random_state is trees[0].random_state is None


def test_the_configuration_reaches_the_workers():
    by_name = FunctionTransformer(lambda frame: frame[["year"]])
    pipeline = make_pipeline(StandardScaler(), by_name, Ridge())
    with config_context(transform_output="pandas"):
        close(trained(pipeline, n_jobs=2).results.RMSE, trained(pipeline).results.RMSE)


def test_a_stack_gives_probabilities_if_its_fit_does():
    stack = ensemble.StackingClassifier([("a", LogisticRegression())], cv=2)
    fit = trained(stack, THRIFTY, metric="ROC")
    close(fit.predict(X, type="prob"), stack.fit(X, THRIFTY).predict_proba(X))


def test_a_candidate_without_probabilities_fails():
    grid = {"m": [LogisticRegression(), LinearSVC()]}
    with pytest.warns(PybootWarning, match="no probabilities"):
        fit = trained(Pipeline([("m", grid["m"][0])]), THRIFTY, tune_grid=grid, metric="logLoss")
    assert fit.results.Failed.tolist() == [0, 3]


@pytest.mark.parametrize(
    ("estimator", "keyword"),
    [
        (ensemble.VotingRegressor([("a", Ridge())]), "sample_weight"),
        (ensemble.StackingRegressor([("a", Ridge())], cv=2), "sample_weight"),
        (TransformedTargetRegressor(make_pipeline(Ridge())), "ridge__sample_weight"),
        (GridSearchCV(Ridge(), {"alpha": [1]}, cv=2), "sample_weight"),
    ],
)
def test_weights_pass_through_wrappers(estimator, keyword):
    want = clone(estimator).fit(X, Auto.mpg, **{keyword: Auto.cylinders}).predict(X)
    close(trained(estimator, weights=Auto.cylinders).predict(X), want)


def test_weights_that_would_reach_no_fit_are_refused():
    with pytest.raises(ValueError, match="takes no weights"):
        trained(GridSearchCV(KNeighborsRegressor(), {}), weights=Auto.cylinders)


def test_weights_and_groups_are_routed():
    with config_context(enable_metadata_routing=True):
        scaler = StandardScaler().set_fit_request(sample_weight=True)
        ridge = Ridge(500).set_fit_request(sample_weight=True)
        pipeline = make_pipeline(scaler, ridge.set_score_request(sample_weight=True))
        search = GridSearchCV(pipeline, {}, cv=GroupKFold(2))
        fit = trained(search, weights=Auto.cylinders, groups=Auto.year, tr_control=GroupKFold(2))
        search.fit(X, Auto.mpg, sample_weight=Auto.cylinders, groups=Auto.year)
    close(fit.predict(X), search.predict(X))
    close(fit.final_model.best_score_, search.best_score_)
