"""LDA and QDA against scikit-learn and plain refitting."""

import numpy as np
import pandas as pd
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from pyboot import PybootWarning, train, train_control
from pyboot.datasets import load

iris = load("iris")
NONE = train_control("none")
LOOCV = train_control("LOOCV")
CV = train_control("cv", number=4)


def close(got, want, rtol=1e-8, atol=1e-10):
    np.testing.assert_allclose(np.asarray(got, float), want, rtol=rtol, atol=atol)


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
