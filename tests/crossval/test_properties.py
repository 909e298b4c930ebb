"""What must not change an answer: units, origin, the order of rows, labels and weightless rows."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

from pyboot import (
    PybootWarning,
    confusion_matrix,
    cv_glm,
    glm,
    lm,
    set_seed,
    train,
    train_control,
)

N = 48
UNITS = [1e-30, 1e30]
PLANS = {"LOOCV": train_control("LOOCV"), "folds": train_control(folds="fold")}
STANDARD = ["center", "scale"]
MODELS = {
    "lm": ("y ~ a + b + I(a^2) + g", "lm", None),
    "glm": ("kind ~ a + b", "glm", None),
    "pca": ("y ~ a + b + c", "lm", ["pca"]),
    "knn": ("y ~ a + b", "knn", STANDARD),
    "knn range": ("y ~ a + b", "knn", ["range"]),
    "knn search": ("y ~ a", "knn", None),
    "lda": ("kind ~ a + b + c", "lda", None),
    "qda": ("kind ~ a + b + c", "qda", None),
    "spline": ("y ~ a", "smooth_spline", None),
}


def close(got, want, rtol=1e-8):
    np.testing.assert_allclose(np.asarray(got, float), np.asarray(want, float), rtol, 0, False)


def rows(seed):
    """The numbers are multiples of 2^-16, so that a shift by 2^30 is exact."""
    r = np.random.default_rng(seed)
    a, b, c, noise = np.round(r.standard_t(5, (4, N)) * 2**16) / 2**16
    d = pd.DataFrame({"a": a, "b": b + a, "c": c, "y": a - b + noise, "w": r.integers(1, 4, N)})
    kind = np.where(a + 2 * noise > 0, "p", "q")
    return d.assign(kind=kind, g=r.permutation(list("uvw") * (N // 3)), fold=np.arange(N) % 4)


def results(d, model, plan):
    formula, method, steps = MODELS[model]
    options = {"metric": "logLoss"} if formula.startswith("kind") else {}
    fit = train(formula, d, method, pre_process=steps, tr_control=PLANS[plan], rng=1, **options)
    return fit.results.filter(regex="^(RMSE|MAE|Rsquared|logLoss|Accuracy|Kappa)(Train)?$")


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("plan", PLANS)
def test_train_ignores_units_origin_order_and_labels(model, plan):
    d = rows(len(model))[: 24 if plan == "LOOCV" and MODELS[model][2] else N]
    want = results(d, model, plan)
    for unit in UNITS:
        got = results(d.assign(a=d.a * unit, b=d.b / unit, y=d.y * unit), model, plan)
        close(got, want * np.where(want.columns.str.contains("RMSE|MAE"), unit, 1))
    if MODELS[model][1] not in ("lm", "glm") or model == "pca":
        close(results(d.assign(a=d.a + 2**30, b=d.b - 2**30), model, plan), want, 1e-5)
    close(results(d.assign(y=d.y + 2**20), model, plan), want, 1e-7)
    renamed = d.replace({"kind": {"p": "z"}, "g": {"u": "x"}})
    close(results(renamed.sample(frac=1, random_state=0), model, plan), want)


def root_mean_square(y, predicted):
    return np.sqrt(np.mean((y - predicted) ** 2))


@pytest.mark.parametrize("folds", [None, "fold"])
@pytest.mark.parametrize(("cost", "power"), [("mse", 2), ("mae", 1), (root_mean_square, 1)])
def test_cv_glm_ignores_units_origin_order_and_labels(folds, cost, power):
    def found(d):
        cv = cv_glm(d, "y ~ a + I(a^2) + poly(b, 2) + g", folds=folds, cost=cost)
        return np.append(cv.delta, cv.se)

    d = rows(1)
    for unit in UNITS:
        close(found(d.assign(a=d.a / unit, b=d.b * unit, y=d.y * unit)), found(d) * unit**power)
    close(found(d.assign(b=d.b + 2**20, y=d.y + 2**20)), found(d), 1e-7)
    close(found(d.replace({"g": {"u": "x"}}).sample(frac=1, random_state=0)), found(d))


def test_weights_predict_as_repeated_rows_do():
    d = rows(2)
    repeated = d.loc[d.index.repeat(d.w)].reset_index()
    firsts = ~repeated["index"].duplicated().to_numpy()
    fit = glm("kind ~ a + b", d, family="binomial", weights="w")
    plain = cv_glm(repeated, "kind ~ a + b", family="binomial", groups="index")
    close(cv_glm(d, fit).predictions, plain.predictions[firsts])
    for method in ("lm", Ridge(10)):
        weighted = train("y ~ a + b", d, method, weights="w", tr_control=PLANS["folds"])
        plain = train("y ~ a + b", repeated, method, tr_control=PLANS["folds"])
        close(weighted.pred.pred, plain.pred.pred[firsts[plain.pred.rowIndex]])


def with_weightless_row(d):
    wild = d[:1].assign(a=1e6, b=-1e9, y=1e12, g="new", w=0)
    return pd.concat([d[:5], wild, d[5:]], ignore_index=True)


@pytest.mark.parametrize("options", [{}, {"K": 4}, {"folds": "fold"}, {"cost": root_mean_square}])
def test_a_row_of_weight_0_has_no_say_in_cv_glm(options):
    def found(d):
        set_seed(1)
        return cv_glm(d, lm("y ~ ns(a, 2) + b + g", d, weights="w"), **options)

    want = found(rows(3))
    with pytest.warns(PybootWarning, match="Dropped 1 row of weight 0"):
        got = found(with_weightless_row(rows(3)))
    close([*got.delta, got.se], [*want.delta, want.se])
    assert got.dropped == 1


@pytest.mark.parametrize(
    ("formula", "method", "steps"),
    [
        ("y ~ ns(a, 2) + g", "lm", None),
        ("y ~ a + b + c", "lm", ["pca"]),
        ("y ~ scale(a)", Ridge(9), None),
    ],
)
def test_a_row_of_weight_0_has_no_say_in_train(formula, method, steps):
    def found(d):
        control = train_control("cv", 3)
        return train(formula, d, method, weights="w", pre_process=steps, tr_control=control, rng=1)

    d = rows(4)
    with pytest.warns(PybootWarning, match="weight 0"):
        got = found(with_weightless_row(d))
    close(got.results, found(d).results)
    close(got.predict(d), found(d).predict(d))


def test_a_count_of_no_trials_has_no_say():
    d = rows(5).assign(s=lambda d: d.w - 1, f=lambda d: d.fold % 2)
    with pytest.warns(PybootWarning, match="weight 0"):
        got = cv_glm(d, "cbind(s, f) ~ a", family="binomial")
    close(got.delta, cv_glm(d[d.s + d.f > 0], "cbind(s, f) ~ a", family="binomial").delta)


def test_confusion_ignores_order_and_labels_and_counts_repeats():
    d = pd.DataFrame({"predicted": rows(7).g, "true": rows(8).g})
    want = confusion_matrix(d.predicted, d.true)
    other = d.replace("u", "x").sample(frac=1, random_state=0)
    got = confusion_matrix(other.predicted, other.true)
    close(got.overall, want.overall)
    close(got.by_class.loc[["x", "v", "w"]], want.by_class)
    twice = confusion_matrix(np.tile(d.predicted, 2), np.tile(d.true, 2))
    close(twice.table, 2 * want.table)
    close(twice.by_class, want.by_class)


def test_the_units_of_a_column_that_is_constant_in_training_do_not_reach_the_neighbours():
    d = rows(9).assign(b=np.arange(N) == 0)
    close(*(results(d.assign(b=d.b * unit), "knn", "folds") for unit in UNITS))
