"""KNN against a search by brute force, and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pyboot import train, train_control
from pyboot.training.learners import knn, neighbour_search

LOOCV = train_control("LOOCV")
CV = train_control("cv", number=4)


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
    monkeypatch.setattr(knn, "BLOCK_CELLS", 500)
    monkeypatch.setattr(neighbour_search, "BLOCK_CELLS", 500)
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
