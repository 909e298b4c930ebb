"""Each method against scikit-learn, SciPy or plain refitting."""

import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import make_smoothing_spline
from scipy.spatial.distance import cdist
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pyboot import PybootWarning, glm, lm, train, train_control
from pyboot.datasets import load
from pyboot.training.learners import knn
from pyboot.training.learners.spline import Smoother, Spline

Auto, iris = load("Auto"), load("iris")
NONE, LOOCV, CV = train_control("none"), train_control("LOOCV"), train_control("cv", number=4)


def close(got, want, rtol=1e-8, atol=1e-10):
    np.testing.assert_allclose(np.asarray(got, float), want, rtol=rtol, atol=atol)


def plain_knn(x, y, new, k):
    distances = cdist(new, x, "sqeuclidean")
    counts = distances <= np.sort(distances)[:, [k - 1]] * (1 + 1e-4)
    return counts @ y / counts.sum(axis=1)


SPACES = {
    "small": lambda r: r.normal(size=(60, 3)),
    "lattice": lambda r: r.integers(3, size=(300, 4)) * 1.0,
    "heaps": lambda r: r.integers(2, size=(200, 1)) * 1.0,
    "tree": lambda r: r.normal(size=(2200, 2)).round(2),
    "wide": lambda r: r.normal(size=(1500, 12)),
    "distant clusters": lambda r: r.normal(size=(150, 3)) + 1e9 * r.integers(2, size=(150, 1)),
}


@pytest.mark.parametrize("space", SPACES)
@pytest.mark.parametrize("control", [CV, train_control("boot", 2)], ids=["cv", "boot"])
def test_one_search_gives_each_splits_own_neighbours(space, control):
    r = np.random.default_rng(0)
    x = SPACES[space](r)
    y = r.normal(size=len(x))
    control = train_control(control.method, control.number, save_predictions="all")
    fit = train(x, y, "knn", tune_grid={"k": [1, 7]}, tr_control=control, rng=1)
    for k, held in fit.pred.groupby("k"):
        splits = zip(fit.index, fit.index_out, strict=True)
        close(held.pred, np.concatenate([plain_knn(x[i], y[i], x[o], k) for i, o in splits]))
    close(fit.predict(x[:20] + 0.5), plain_knn(x, y, x[:20] + 0.5, fit.best_tune["k"]))
    close(fit.results.MAETrain[1], abs(plain_knn(x, y, x, 7) - y).mean())


@pytest.mark.parametrize("remembered", [0, 2**23])
@pytest.mark.parametrize("space", ["small", "lattice", "heaps"])
def test_knn_leaves_one_out_in_chunks(space, remembered, monkeypatch):
    monkeypatch.setattr(knn, "_MOST_REMEMBERED", remembered)
    monkeypatch.setattr(knn, "_BLOCK_CELLS", 500)
    r = np.random.default_rng(1)
    x = SPACES[space](r)
    y = r.normal(size=len(x))
    want = [plain_knn(np.delete(x, i, 0), np.delete(y, i), x[[i]], 3)[0] for i in range(len(x))]
    close(train(x, y, "knn", tune_grid={"k": 3}, tr_control=LOOCV).pred.pred, want)


@pytest.mark.parametrize(
    ("formula", "steps"), [("y ~ a + b", ["center", "scale"]), ("y ~ scale(a) + scale(b)", None)]
)
def test_scaling_is_learned_inside_each_fold(formula, steps):
    d = pd.DataFrame(np.random.default_rng(2).lognormal(size=(80, 3)), columns=["a", "b", "y"])
    fit = train(formula, d, "knn", tune_grid={"k": 4}, pre_process=steps, tr_control=KFold(4))
    pipeline = make_pipeline(StandardScaler(), KNeighborsRegressor(4))
    scoring = "neg_mean_absolute_error"
    close(fit.resample.MAE, -cross_val_score(pipeline, d[["a", "b"]], d.y, cv=4, scoring=scoring))


def test_lda_is_scikit_learns_but_for_its_divisor():
    x, y = iris.iloc[:, :4], iris.Species
    theirs = LinearDiscriminantAnalysis(solver="lsqr").fit(x, y).decision_function(x)
    odds = np.exp((theirs - theirs.max(axis=1, keepdims=True)) * 147 / 150)
    found = train(x, y, "lda", tr_control=NONE).predict(type="prob")
    close(found, odds / odds.sum(axis=1, keepdims=True))


@pytest.mark.parametrize("method", ["lda", "qda"])
def test_discriminants_do_not_depend_on_units_or_origin(method):
    x = iris.iloc[:, :4]
    one, other = (
        train(v, iris.Species, method, tr_control=NONE).predict(type="prob")
        for v in (x, x * [1e-8, 1, 1e8, 1] + [0, 1e5, 0, 0])
    )
    close(one, other, atol=1e-8)


@pytest.mark.parametrize("method", ["lda", "qda"])
@pytest.mark.parametrize("rows", [slice(None), slice(44, 120)], ids=["even", "uneven"])
def test_discriminants_leave_one_out_as_refits_do(method, rows):
    d = iris[rows]
    index = [np.delete(np.arange(len(d)), i) for i in range(len(d))]
    controls = (train_control("LOOCV", index=given, class_probs=True) for given in (None, index))
    quick, plain = (train("Species ~ .", d, method, tr_control=c, rng=1).pred for c in controls)
    pd.testing.assert_frame_equal(quick, plain, rtol=1e-8, atol=1e-12)


@pytest.mark.filterwarnings("ignore::pyboot.PybootWarning")
@pytest.mark.parametrize(("method", "start"), [("lda", 49), ("lda", 48), ("qda", 45)])
def test_leave_one_out_refits_where_a_row_is_indispensable(method, start):
    d = iris[start:].assign(lone=lambda d: d["Petal.Width"] + (d.index == 70))
    formula = "Species ~ ." if method == "lda" else "Species ~ . - lone"
    d = d if method == "lda" else d.assign(**{"Petal.Width": np.sin(d.index)})
    index = [np.delete(np.arange(len(d)), i) for i in range(len(d))]
    controls = (train_control("LOOCV", index=given, class_probs=True) for given in (None, index))
    quick, plain = (train(formula, d, method, tr_control=c, rng=1) for c in controls)
    pd.testing.assert_frame_equal(quick.pred, plain.pred, rtol=1e-8, atol=1e-12)
    assert quick.notes == plain.notes != ()


def test_collinear_predictors_are_noted_by_lda_and_stop_qda():
    d = iris.assign(twice=2 * iris["Sepal.Width"])
    with pytest.warns(PybootWarning, match="collinear"):
        fit = train("Species ~ .", d, "lda", tr_control=CV, rng=1)
    close(fit.results.Kappa, train("Species ~ .", iris, "lda", tr_control=CV, rng=1).results.Kappa)
    with pytest.raises(ValueError, match=r"Every fit failed.*collinear"):
        train("Species ~ .", d, "qda", tr_control=CV)


@pytest.mark.parametrize("df", [2.5, 8, 40])
def test_spline_is_scipys_and_has_its_df(df):
    fit = train("mpg ~ horsepower", Auto, "smooth_spline", tune_grid={"df": df}, tr_control=NONE)
    spline, means = fit.final_model, Auto.groupby("horsepower").mpg.agg(["mean", "size"])

    def theirs(y):
        return make_smoothing_spline(spline.knots, y, w=means["size"], lam=spline.penalty)

    x = np.linspace(46, 230, 50)
    close(spline(x), theirs(means["mean"])(x), rtol=1e-7)
    units = np.eye(len(means))
    close(sum(theirs(u)(knot) for u, knot in zip(units, spline.knots, strict=True)), df, rtol=1e-7)


def test_spline_runs_from_a_line_to_interpolation():
    d = Auto.drop_duplicates("horsepower")[:25]
    line, curve = (
        train("mpg ~ horsepower", d, "smooth_spline", tune_grid={"df": df}, tr_control=NONE)
        for df in (2, 25)
    )
    new = {"horsepower": [0, 100, 400]}
    close(line.predict(new), lm("mpg ~ horsepower", d).predict(new), rtol=1e-7)
    close(curve.predict(), d.mpg, rtol=1e-7)


@pytest.mark.parametrize("df", [2, 5, 25])
def test_spline_leverages_give_the_refits_at_that_penalty(df):
    x, y = Auto.horsepower[:80].to_numpy(float), Auto.mpg[:80].to_numpy()
    fit = train(x, y, "smooth_spline", tune_grid={"df": df}, tr_control=LOOCV)

    def refit(i):
        rest, spline = Smoother.of(np.delete(x, i), np.delete(y, i)), fit.final_model
        return Spline(df, spline.penalty, rest.knots, *rest.solve(spline.penalty))(x[i])

    close(fit.pred.pred, list(map(refit, range(80))))


def test_spline_keeps_its_digits_when_knots_almost_coincide():
    x = Auto.horsepower.to_numpy(float)
    tied, apart = (
        train(v, Auto.mpg, "smooth_spline", tune_grid={"df": [3, 9]}, tr_control=LOOCV).results
        for v in (x, x + np.arange(len(x)) * 1e-12)
    )
    close(apart.RMSE, tied.RMSE)


@pytest.mark.parametrize("steps", [None, ["range"], ["zv"]])
def test_glm_with_weights_and_offset_gives_plain_refits(steps):
    formula, options = "cylinders ~ horsepower + offset(log(weight))", {"weights": "year"}
    options["family"] = "poisson"
    fit = train(formula, Auto, "glm", tr_control=CV, pre_process=steps, **options)
    want = [
        glm(formula, Auto.iloc[i], **options).predict(Auto.iloc[o], type="response")
        for i, o in zip(fit.index, fit.index_out, strict=True)
    ]
    close(fit.pred.pred, np.concatenate(want))
    close(fit.predict(Auto[:5]), glm(formula, Auto, **options).fitted[:5])


def test_knots_are_learned_inside_each_fold():
    fit = train("mpg ~ ns(weight, df = m)", Auto, "lm", tune_grid={"m": [4]}, tr_control=CV)
    want = [
        lm("mpg ~ ns(weight, df = 4)", Auto.iloc[i]).predict(Auto.iloc[o])
        for i, o in zip(fit.index, fit.index_out, strict=True)
    ]
    close(fit.pred.pred, np.concatenate(want))
