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
from pyboot.training.learners import base, discriminant, knn, linear, spline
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


@pytest.mark.parametrize("steps", [["center", "scale"], ["range"], ["center"], ["zv", "scale"]])
@pytest.mark.parametrize("plan", [("LOOCV",), ("cv", 12), ("boot", 12)])
@pytest.mark.parametrize("response", ["y", "kind"])
def test_one_search_with_rescaled_columns(response, plan, steps, monkeypatch):
    d = hard(len(steps) + len(plan), 72)
    # Without one row, a column is constant, and another nearly so.
    d["lone"], d["spike"] = np.arange(72) == 5, np.r_[1e12, np.arange(71) % 7]
    d["flat"], d["far"] = 3.0, 1e6 + np.arange(72) % 5
    control = train_control(*plan, save_predictions="all", class_probs=response == "kind")
    options = {"tr_control": control, "tune_grid": {"k": [1, 4]}, "pre_process": steps, "rng": 1}
    call = f"{response} ~ a + b + c + lone + spike + flat + far", d, "knn"
    spaces = counted(monkeypatch, knn.Space, "__init__")
    quick = train(*call, **options)
    assert len(spaces) <= (11 if plan[0] == "boot" else 4)
    plainly(monkeypatch, knn.NearestNeighbours)
    same_predictions(quick, train(*call, **options))


@pytest.mark.parametrize("unit", [1, 1e-60, 1e60])
@pytest.mark.parametrize("gap", [0, 1e6], ids=["one cloud", "too fine for single precision"])
def test_screening_by_groups_finds_the_nearest(gap, unit):
    r = np.random.default_rng(0)
    x, y = r.normal(size=(1503, 10)) + gap * r.integers(2, size=(1503, 1)), r.normal(size=1503)
    new = np.r_[x[:40] + r.normal(size=(40, 10)), np.full((1, 10), 1e30)]
    distances = cdist(new, x, "sqeuclidean")
    votes = distances <= np.sort(distances)[:, 2:3] * (1 + 1e-4)
    fit = train(x * unit, y, "knn", tune_grid={"k": 3}, tr_control=NONE)
    np.testing.assert_allclose(fit.predict(new * unit), votes @ y / votes.sum(axis=1), rtol=1e-8)


@pytest.mark.parametrize(
    "control",
    [
        train_control("optimism_boot", 5),
        train_control("timeslice", initial_window=30, horizon=4, skip=5),
        train_control("cv", 4, sampling="up"),
        train_control("LOOCV", sampling="down"),
    ],
    ids=repr,
)
@pytest.mark.parametrize("learner", [linear.GeneralizedLinear, knn.NearestNeighbours])
def test_shortcuts_follow_corrections_slices_and_sampling(learner, control, monkeypatch):
    call = (
        "factor(kind == 'p') ~ scale(a) + b" if control.horizon else "factor(kind == 'p') ~ a + b"
    )
    options = {"tr_control": control, "metric": "logLoss", "rng": 2}
    quick = train(call, hard(1, 48), learner.name, **options)
    plainly(monkeypatch, learner)
    plain = train(call, hard(1, 48), learner.name, **options)
    same_predictions(quick, plain)
    pd.testing.assert_frame_equal(quick.results, plain.results, rtol=1e-7)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "control",
    [
        train_control("cv", 6, save_predictions="all"),
        train_control("boot", 6, save_predictions="all"),
        train_control("timeslice", initial_window=24, horizon=6, save_predictions="all"),
    ],
    ids=lambda control: control.method,
)
@pytest.mark.parametrize("power", [0.5, 3], ids=["batched", "too far apart"])
def test_spline_batches(power, control, seed, monkeypatch):
    d = hard(seed).sort_values("a")
    d["a"] = np.sign(d.a) * abs(d.a) ** power
    options = {"tune_grid": {"df": [2.5, 5, 12]}, "tr_control": control, "rng": seed}
    fits = counted(monkeypatch, spline.SmoothingSpline, "fit")
    quick = train("y ~ a", d, "smooth_spline", **options)
    assert (len(fits) == 1) == (power < 1)
    plainly(monkeypatch, spline.SmoothingSpline)
    same_predictions(quick, train("y ~ a", d, "smooth_spline", **options))
    assert len(fits) > 18
