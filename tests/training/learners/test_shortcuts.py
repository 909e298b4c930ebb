"""Each shortcut against the plain computation on hard data, and counted as really taken."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pyboot import train, train_control
from pyboot.training.learners import base, discriminant, knn, linear
from pyboot.training.learners.spline import FittedSpline, Smoother

pytestmark = pytest.mark.filterwarnings("ignore::pyboot.PybootWarning")
LOOCV, NONE = train_control("LOOCV", class_probs=True), train_control("none")


def hard(seed, n=36):
    """Heavy tails, a row of high leverage, near collinearity, ties and wild units."""
    r = np.random.default_rng(seed)
    x = r.standard_t(2, (n, 3))
    x[0] *= 30
    x[:, 2] = x[:, 1] + 0.2 * x[:, 2]
    x[-3:] = x[-4]
    d = pd.DataFrame(x * 10.0 ** r.integers(-30, 30, 3), columns=list("abc"))
    kind = r.permutation(np.repeat(list("pqr"), [n - 18, 12, 6]))
    return d.assign(y=x[:, 0] + r.standard_cauchy(n), kind=kind, w=10 ** r.uniform(-3, 3, n))


def counted(monkeypatch, owner, name):
    calls, real = [], getattr(owner, name)

    def counting(*args, **options):
        calls.append(name)
        return real(*args, **options)

    monkeypatch.setattr(owner, name, counting)
    return calls


def plainly(monkeypatch, learner):
    monkeypatch.setattr(learner, "shortcut", base.Learner.shortcut)


def same_predictions(quick, plain):
    pd.testing.assert_frame_equal(quick.pred, plain.pred, rtol=1e-8, atol=1e-9)
    assert quick.failed == plain.failed


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "learner", [discriminant.LinearDiscriminant, discriminant.QuadraticDiscriminant]
)
def test_downdates(learner, seed, monkeypatch):
    call = "kind ~ a + b + c", hard(seed), learner.name
    fits = counted(monkeypatch, learner, "fit")
    quick = train(*call, tr_control=LOOCV, rng=1)
    assert len(fits) <= 8
    plainly(monkeypatch, learner)
    same_predictions(quick, train(*call, tr_control=LOOCV, rng=1))
    assert len(fits) > 36


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("plan", [("LOOCV",), ("cv", 12), ("boot", 12)])
def test_one_search(plan, seed, monkeypatch):
    d = hard(seed)
    d.loc[35, "y"] = 1e30
    control = train_control(*plan, save_predictions="all")
    options = {"tr_control": control, "tune_grid": {"k": [1, 4]}, "rng": 1}
    spaces = counted(monkeypatch, knn.Space, "__init__")
    quick = train("y ~ a + b + c", d, "knn", **options)
    assert len(spaces) == 1
    plainly(monkeypatch, knn.NearestNeighbours)
    same_predictions(quick, train("y ~ a + b + c", d, "knn", **options))
    assert len(spaces) > 12


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("plan", [("LOOCV",), ("boot", 5)])
@pytest.mark.parametrize(
    ("formula", "method"), [("y ~ a + b + c", "lm"), ("factor(kind == 'p') ~ a + b", "glm")]
)
def test_linear_refits(formula, method, plan, seed, monkeypatch):
    d = hard(seed, 24)
    control = train_control(*plan, class_probs=method == "glm")
    options = {"tr_control": control, "weights": "w" if method == "lm" else None, "rng": 1}
    fits = counted(monkeypatch, linear.Linear, "fit")
    quick = train(formula, d, method, **options)
    assert len(fits) == 1
    plainly(monkeypatch, linear.Linear)
    same_predictions(quick, train(formula, d, method, **options))
    assert len(fits) > 5


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("df", [2.5, 12])
def test_spline_leverages(df, seed, monkeypatch):
    d = hard(seed)
    x, y = d.a.to_numpy(), d.y.to_numpy()
    solves = counted(monkeypatch, Smoother, "solve")
    fit = train(x, y, "smooth_spline", tune_grid={"df": df}, tr_control=train_control("LOOCV"))
    assert len(solves) == 2
    penalty = fit.final_model.penalty
    for i, got in enumerate(fit.pred.pred):
        rest = Smoother.of(np.delete(x, i), np.delete(y, i))
        assert got == pytest.approx(
            FittedSpline(df, penalty, rest.knots, *rest.solve(penalty))(x[i]), 1e-8
        )


@pytest.mark.parametrize("shape", [(40, 6), (12, 30), (9, 9)], ids=["tall", "wide", "square"])
def test_principal_components_are_scikit_learns(shape):
    r = np.random.default_rng(0)
    n, p = shape
    x = r.normal(size=(n + 5, 4)) * [4, 3, 2, 1] @ r.normal(size=(4, p)) + r.normal(size=(n + 5, p))
    y = r.normal(size=n)
    theirs = make_pipeline(StandardScaler(), PCA(0.95), LinearRegression()).fit(x[:n], y)
    fit = train(x[:n], y, "lm", pre_process="pca", tr_control=NONE)
    assert 2 < len(fit.final_model.coef) - 1 == theirs["pca"].n_components_ < min(n - 1, p)
    np.testing.assert_allclose(fit.predict(x[n:]), theirs.predict(x[n:]), rtol=1e-8)


def test_rounding_error_is_no_second_component():
    x, y = np.random.default_rng(1).normal(size=(2, 30))
    fit = train(np.c_[x, 1.8 * x + 32], y, "lm", pre_process="pca", tr_control=NONE)
    np.testing.assert_allclose(fit.predict(), np.polyval(np.polyfit(x, y, 1), x))


def test_a_distant_class_does_not_blur_the_near_ones():
    kind = np.repeat([0, 1, 2], [20, 10, 10])
    x = (np.random.default_rng(2).normal(size=40) + np.array([2.0**40, 0, 1])[kind])[:, None]
    centres = np.array([x[kind == code].mean(axis=0) for code in range(3)])
    variance = np.square(x - centres[kind]).sum() / 37
    want = softmax(np.log([20, 10, 10]) - cdist(x, centres, "sqeuclidean") / variance / 2, axis=1)
    got = train(x, kind, "lda", tr_control=NONE).predict(type="prob")
    np.testing.assert_allclose(got, want, atol=1e-6)
