import pickle
import subprocess
import sys

import joblib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from distributed import Client
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC

from pyboot import (
    PybootWarning,
    confusion_matrix,
    create_data_partition,
    create_folds,
    cv_glm,
    lm,
    runif,
    set_seed,
    train,
    train_control,
)
from pyboot.datasets import load
from pyboot.training.learners import base, knn

Auto, iris, Wage = load("Auto"), load("iris"), load("Wage")[:300]
CV, NONE = train_control("cv", number=4), train_control("none")
close = np.testing.assert_allclose


def on_auto(method="lm", formula="mpg ~ weight", data=Auto, **options):
    return train(formula, data, method, **{"tr_control": CV, "rng": 1} | options)


def on_iris(method="knn", **options):
    return on_auto(method, "Species ~ .", iris, **options)


@pytest.mark.parametrize(
    "control",
    [CV, train_control("repeatedcv", 3, 2), train_control("LGOCV", 1), train_control("boot", 3)],
    ids=repr,
)
@pytest.mark.parametrize("rng", [None, 5])
def test_cv_glm_shares_the_plans(control, rng):
    set_seed(1)
    fit = on_auto(tr_control=control, metric="MSE", rng=rng)
    set_seed(1)
    close(cv_glm(Auto, "mpg ~ weight", folds=control, rng=rng).fold_costs, fit.resample.MSE)


def test_an_unseeded_result_records_its_seed_and_rng_leaves_rs_stream():
    first = on_iris(rng=None, tune_grid={"k": [2, 4]})
    set_seed(1)
    again = on_iris(rng=first.seed, tune_grid={"k": [2, 4]})
    pd.testing.assert_frame_equal(first.results, again.results)
    assert first.predict(iris).equals(again.predict(iris))
    close(runif(1), 0.2655086631)
    assert {len(rows) for rows in first.index_out} == {37, 38}


@pytest.mark.parametrize("method", ["knn", "lda", RandomForestClassifier(3)], ids=str)
def test_results_do_not_depend_on_n_jobs_or_blocks(method, monkeypatch):
    one = on_iris(method, n_jobs=1)
    monkeypatch.setattr(base, "_BLOCK_CELLS", 1)
    monkeypatch.setattr(knn, "BLOCK_CELLS", 1)
    pd.testing.assert_frame_equal(one.results, on_iris(method, n_jobs=2).results, check_exact=True)


def test_dask_gives_the_serial_digits(monkeypatch):
    monkeypatch.setattr(base, "_BLOCK_CELLS", 1)
    monkeypatch.setattr(knn, "BLOCK_CELLS", 1)
    serial = [on_iris(method).results for method in ("knn", "qda")]
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    with Client(processes=False, n_workers=1, **local), joblib.parallel_config(backend="dask"):
        assert all(map(pd.DataFrame.equals, serial, (on_iris(m).results for m in ("knn", "qda"))))


@pytest.mark.parametrize(
    "control",
    [
        CV,
        train_control("LOOCV"),
        train_control("LGOCV", 3),
        train_control("boot", 3),
        GroupKFold(3),
    ],
    ids=str,
)
def test_a_group_stays_on_one_side(control):
    fit, year = on_auto(tr_control=control, groups="year"), Auto.year.to_numpy()
    for kept, held in zip(fit.index, fit.index_out, strict=True):
        assert not set(year[kept]) & set(year[held])


def test_strata_replace_the_response():
    folds = on_auto(strata="origin").index_out
    counts = np.array([np.bincount(Auto.origin.iloc[rows]) for rows in folds])
    assert np.ptp(counts, axis=0).max() == 1
    for rows in on_auto(strata="origin", tr_control=train_control("boot", 2)).index:
        assert (np.bincount(Auto.origin.iloc[rows]) == np.bincount(Auto.origin)).all()


def test_own_folds_in_every_form():
    pairs = list(KFold(4).split(Auto))
    kept, held = zip(*pairs, strict=True)
    forms = [{"index": kept}, {"index": kept, "index_out": held}, {"folds": np.arange(392) // 98}]
    for form in [*forms, {"method": "cv", "number": 4, "index": dict(enumerate(kept))}]:
        close(
            on_auto(tr_control=train_control(**form)).results, on_auto(tr_control=KFold(4)).results
        )


def test_a_resample_that_holds_out_nothing_is_noted():
    with pytest.warns(PybootWarning, match="held out no row"):
        on_auto("knn", data=Auto[:3], tune_grid={"k": 1}, tr_control=train_control("boot"))


def test_a_pipeline_gets_x_as_it_is_and_agrees_with_grid_search():
    x = Wage[["age", "education"]].assign(age=Wage.age.mask(Wage.age > 60))
    encode = make_column_transformer((OneHotEncoder(), ["education"]), (SimpleImputer(), ["age"]))
    pipeline, grid = make_pipeline(encode, Ridge()), {"ridge__alpha": [100.0, 1.0]}
    fit = train(x, Wage.wage, pipeline, tune_grid=grid, metric="MSE", tr_control=KFold(3))
    search = GridSearchCV(pipeline, grid, cv=3, scoring="neg_mean_squared_error").fit(x, Wage.wage)
    close(fit.results.MSE, -search.cv_results_["mean_test_score"])
    close(fit.predict(Wage.assign(age=x.age)), search.predict(x))
    assert fit.best_tune == search.best_params_
    assert not hasattr(pipeline[-1], "coef_")


def test_a_classifier_takes_integer_labels_and_gives_probabilities():
    x, y = Wage[["age", "wage"]].to_numpy(), np.where(Wage.jobclass.str.contains("1"), 7, 3)
    fit = train(x=x, y=y, method=LogisticRegression(), metric="ROC", tr_control=CV, rng=1)
    close(fit.results.ROCTrain, roc_auc_score(y, fit.predict(x, type="prob")[7]))
    assert fit.levels == [3, 7]
    assert (fit.predict(x) == fit.final_model.predict(x)).all()


def test_a_text_pipeline_gets_one_column():
    pipeline = make_pipeline(CountVectorizer(), Ridge())
    fit = train(Auto.name, Auto.mpg, pipeline, tr_control=CV)
    close(fit.predict(["ford pinto"]), pipeline.fit(Auto.name, Auto.mpg).predict(["ford pinto"]))


def test_a_candidate_cannot_win_by_failing():
    d = pd.DataFrame({"x": [*range(8)] * 4 + [8.0]}).assign(y=lambda d: d.x % 2)
    options = {"tune_grid": {"df": [2, 9]}, "tr_control": KFold(4)}
    with pytest.warns(PybootWarning, match="more failures than another"):
        fit = on_auto("smooth_spline", "y ~ x", d, **options)
    assert (fit.results.RMSE.argmin(), fit.best_index) == (1, 0)


def test_failures_and_warnings_of_an_estimator_are_counted_in_one_warning():
    with pytest.warns(PybootWarning, match=r"4 of 8.*C = -1.*ConvergenceWarning") as caught:
        fit = on_iris(LogisticRegression(max_iter=2), tune_grid={"C": [-1, 1]})
    assert (len(caught), fit.failed, fit.best_tune) == (1, 4, {"C": 1})
    assert fit.results.Failed.tolist() == [4, 0]
    assert "Failed" in repr(fit)


@pytest.mark.parametrize("control", [CV, train_control("LOOCV")], ids=repr)
def test_a_fold_that_lacks_a_level_fails_alone(control):
    d = Auto.assign(kind=["rare", *["a", "b"] * 195, "a"])
    with pytest.warns(PybootWarning, match="1 of .* failed.*'rare'"):
        fit = on_auto(formula="mpg ~ weight + kind", data=d, tr_control=control)
    assert np.isfinite(fit.results.RMSE).all()


def test_dropped_rows_are_counted_and_positions_stay_the_datas():
    d = Auto.assign(weight=Auto.weight.mask(np.arange(392) < 2)).set_index("name")
    with pytest.warns(PybootWarning, match="Dropped 2 rows"):
        fit = on_auto("knn", data=d)
    assert fit.dropped == 2
    close(fit.pred.obs, d.mpg.iloc[fit.pred.rowIndex])
    assert fit.predict(d[:3]).isna().tolist() == [True, True, False]
    assert fit.predict(d[:3]).index.equals(d.index[:3])
    with pytest.warns(PybootWarning, match="Dropped 2 test rows"):
        close(fit.score(d).RMSE, fit.results.RMSETrain)


def test_two_numbers_as_a_response_are_noted():
    with pytest.warns(PybootWarning, match="taken as numbers"):
        on_auto("knn", "I(0 + (mpg > 20)) ~ weight + horsepower")
    assert on_auto("glm", "I(mpg > 20) ~ weight").levels == [False, True]


def test_own_metrics_and_selection():
    def worst(observed, predicted):
        return abs(observed - predicted).max()

    fit = on_auto("knn", metric=worst, maximize=False)
    assert fit.best_index == fit.results.worst.argmin()
    summary = train_control(
        "cv",
        4,
        summary_function=lambda d: {"worst": worst(d.obs, d.pred)},
        selection_function=lambda results: results.worst.argmax(),
    )
    other = on_auto("knn", metric="worst", maximize=False, tr_control=summary)
    close(other.results.worst, fit.results.worst)
    assert pickle.loads(pickle.dumps(other)).best_index == fit.results.worst.argmax()


def test_leave_one_out_has_a_standard_error_and_one_se_takes_the_lowest_degree():
    control = train_control("LOOCV", selection_function="oneSE")
    options = {"tune_grid": {"d": [7, 2, 1]}, "metric": "MSE", "tr_control": control}
    fit = on_auto(formula="mpg ~ poly(horsepower, d)", **options)
    assert (fit.best_tune, fit.results.d.tolist()) == ({"d": 2}, [1, 2, 7])
    close(fit.results.MSESE[1], cv_glm(Auto, "mpg ~ poly(horsepower, 2)").se)
    close(fit.final_model.coef, lm("mpg ~ poly(horsepower, 2)", Auto).coef)


def test_formula_variables_cross_with_parameters():
    fit = on_auto("knn", "mpg ~ acceleration + I(weight / s)", tune_grid={"s": [1, 100]})
    assert fit.results[["s", "k"]].to_numpy().tolist() == [
        [s, k] for s in (1, 100) for k in (5, 7, 9)
    ]
    close(fit.results.RMSE[3:], on_auto("knn", "mpg ~ acceleration + I(weight / 100)").results.RMSE)
    through_zero = on_auto(tune_grid={"intercept": [False]})
    close(through_zero.final_model.coef, lm("mpg ~ weight - 1", Auto).coef)


def test_other_frames_and_arrays_give_the_same():
    want, x = on_iris().results, iris.iloc[:, :4]
    for given in (x, x.to_numpy(), x.to_numpy().tolist(), pl.from_pandas(x)):
        fit = train(given, iris.Species.tolist(), "knn", tr_control=CV, rng=1)
        close(fit.results, want)
        assert fit.predict(given).equals(fit.predict(x.to_numpy()))
        assert fit.predict(given).equals(fit.predict(x))


@pytest.mark.parametrize("method", ["lm", "knn", "smooth_spline", Ridge()], ids=str)
def test_a_result_pickles_shows_itself_and_outlives_its_data(method):
    d = Auto[["mpg", "weight"]].astype(float)
    fit = on_auto(method, data=d)
    want = fit.predict(Auto), fit.score(Auto)
    d.iloc[:, :] = 0.0
    for each in (fit, pickle.loads(pickle.dumps(fit))):
        close(each.predict(), want[0])
        close(each.score(Auto), want[1])
        assert "<table" in each._repr_html_()
        assert repr(each.final_model)
    assert fit.to_frame().equals(fit.results)


def test_plot_draws_each_curve():
    fit = on_iris(tr_control=train_control("repeatedcv", 3, 2))
    ax = fit.plot(repeats=True, training=True, test=(iris.iloc[::2, :4], iris.Species[::2]))
    lines = {line.get_label(): line.get_ydata() for line in ax.lines}
    close(lines["training"], fit.results.AccuracyTrain)
    close(lines["test"], fit.score(iris[::2]).Accuracy)
    close(lines[f"chosen k = {fit.best_tune['k']}"], fit.results.Accuracy.max())
    grid = {"kernel": ["rbf", "linear", "poly"], "class_weight": [None, "balanced"]}
    labels = on_iris(SVC(), tune_grid=grid).plot().get_xticklabels()
    assert [label.get_text() for label in labels] == grid["kernel"]
    plt.close("all")


def test_built_in_methods_need_no_scikit_learn():
    script = """
import sys, pyboot
assert not {"scipy", "statsmodels", "sklearn", "matplotlib"} & set(sys.modules)
sys.modules["sklearn"] = None
d = pyboot.datasets.load("Auto")
for method in ("lm", "glm", "knn", "smooth_spline", "lda", "qda"):
    y = "origin" if method.endswith("da") else "mpg"
    pyboot.train(y + " ~ weight", d, method, tr_control=pyboot.train_control("cv", 2), rng=1)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


REFUSALS = {
    "method must be one of.*RandomForest": lambda: on_auto("rf"),
    "not its class": lambda: on_auto(Ridge),
    "k=300 is more than the 294": lambda: on_auto("knn", tune_grid={"k": [1, 300]}),
    "k must be a whole": lambda: on_auto("knn", tune_grid={"k": [1.5]}),
    "Did you mean 'k'": lambda: on_auto("knn", tune_grid={"K": [1]}),
    "column of the data": lambda: on_auto(tune_grid={"weight": [1]}),
    "both a parameter": lambda: on_auto("knn", "mpg ~ poly(weight, k)", tune_grid={"k": [1]}),
    "more than once": lambda: on_auto("knn", tune_grid={"k": [1, 1]}),
    "tune_grid needs rows": lambda: on_auto("knn", tune_grid={"k": []}),
    "tune_grid must be": lambda: on_auto("knn", tune_grid=[1, 2]),
    "tune_length=2 has nothing": lambda: on_auto("knn", tune_grid={"k": 1}, tune_length=2),
    "cannot choose among 2": lambda: on_auto("knn", tune_length=2, tr_control=NONE),
    "the response changes": lambda: on_auto("lm", "I(mpg^a) ~ weight", tune_grid={"a": [1, 2]}),
    "df must be from 2": lambda: on_auto("smooth_spline", tune_grid={"df": 1}),
    "one predictor": lambda: on_auto("smooth_spline", "mpg ~ weight + year"),
    "predicts classes": lambda: on_auto("lda"),
    "predicts numbers": lambda: on_iris("lm"),
    "needs two labels": lambda: on_iris("glm"),
    "takes no weights": lambda: on_auto("knn", weights="year"),
    "takes no offset": lambda: on_auto("knn", "mpg ~ weight + offset(year)"),
    "only with method='glm'": lambda: on_auto(family="poisson"),
    "does not suit": lambda: on_auto(metric="Accuracy"),
    "has 3 classes": lambda: on_iris(metric="ROC"),
    "maximize must be": lambda: on_auto(metric=lambda a, b: 0),
    "no probabilities": lambda: on_iris(SVC(), metric="logLoss"),
    "type='prob' needs": lambda: on_auto().predict(type="prob"),
    "rescales twice": lambda: on_auto(pre_process=["range", "scale"]),
    "In pyboot it is tr_control": lambda: on_auto(trControl=CV),
    "In pyboot it is tune_grid": lambda: on_auto(tuneGrid={}),
    "In pyboot it is class_probs": lambda: train_control(classProbs=True),
    "tr_control must be": lambda: on_auto(tr_control="cv"),
    "repeats=3 has no meaning": lambda: train_control("cv", repeats=3),
    "number=3 cannot go": lambda: train_control("cv", 3, index=[[0], [1]]),
    "index must be a list": lambda: train_control(index=[0, 1]),
    "number=400 folds": lambda: on_auto(tr_control=train_control("cv", 400)),
    "strata cannot go": lambda: on_auto(tr_control=train_control("LOOCV"), strata="year"),
    "needs a standard error": lambda: on_auto(
        tr_control=train_control("LGOCV", 1, selection_function="oneSE")
    ),
    "holds the response": lambda: train(iris, iris.Species, "knn"),
    "y must have one value": lambda: train(iris, [1, 2], "knn"),
    "either a formula": lambda: train("mpg ~ weight", method="lm"),
    "Pass metric='MSE' to train": lambda: on_auto().plot(metric="MSE"),
    "Pass metric='Error' to train": lambda: on_iris().plot(metric="Error"),
    "one lacks 'k'": lambda: on_auto("knn", tune_grid=[{"k": 1}, {}]),
    "reference has ..Yes": lambda: confusion_matrix(["yes"], ["Yes"]),
    "needs repeats": lambda: on_auto().plot(repeats=True),
    "Pass the share as p": lambda: create_data_partition(Auto.mpg, 0.5),
    "missing or infinite": lambda: create_folds([1, np.nan, 2], 2),
    "k=5 folds": lambda: create_folds([1, 2], 5),
    "such as probabilities": lambda: confusion_matrix([0.2, 0.9], [0, 1]),
    "but reference has": lambda: confusion_matrix([0, 1], ["a", "b"]),
    "has no splits": lambda: cv_glm(Auto, "mpg ~ weight", folds=NONE),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_impossible_requests_are_refused(message):
    with pytest.raises((ValueError, TypeError), match=message):
        REFUSALS[message]()
