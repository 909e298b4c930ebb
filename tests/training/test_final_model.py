import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from pyboot import cv_glm, glm, lm, train, train_control
from pyboot.datasets import load

Auto, iris = load("Auto"), load("iris")
SCALED = ["center", "scale"]
close = np.testing.assert_allclose


def fitted(formula, data, method, **options):
    return train(formula, data, method, tr_control=train_control("none"), rng=1, **options)


@pytest.mark.parametrize("steps", [SCALED, "range", "pca"], ids=str)
@pytest.mark.parametrize("formula", ["mpg ~ weight", "mpg ~ poly(weight, 2)"])
def test_a_processed_lm_predicts_raw_rows(formula, steps):
    model = fitted(formula, Auto, "lm", pre_process=steps).final_model
    new = Auto[:3].assign(weight=[3000, np.nan, 2000]).set_index("name")
    for options in ({"interval": "prediction"}, {"se_fit": True}):
        want = lm(formula, Auto).predict(new, **options)
        pd.testing.assert_frame_equal(model.predict(new, **options), want, rtol=1e-8)
    assert all("pre-processed" in repr(shown) for shown in (model, model.summary()))


def test_a_processed_glm_keeps_its_scales_and_lends_no_raw_model():
    formula = "I(mpg > 20) ~ weight"
    model, plain = (
        fitted(formula, Auto, "glm", pre_process=SCALED).final_model,
        glm(formula, Auto, "binomial"),
    )
    for scale in ("link", "response"):
        close(model.predict(Auto, scale), plain.predict(Auto, scale))
    close(model.coef["weight"], plain.coef["weight"] * Auto.weight.std())
    with pytest.raises(AttributeError, match="processed columns"):
        _ = model.sm
    with pytest.raises(TypeError):
        cv_glm(Auto, model)


def test_a_processed_estimator_predicts_raw_rows_or_refuses():
    pipeline = make_pipeline(FunctionTransformer(lambda x: x), Ridge())
    fit = fitted("mpg ~ weight", Auto, pipeline, pre_process=SCALED)
    close(pickle.loads(pickle.dumps(fit.final_model)).predict(Auto), fit.predict(Auto))
    model = fitted("Species ~ .", iris, LogisticRegression(), pre_process=SCALED).final_model
    assert model.coef_.shape == (3, 4)
    assert "pre-processed" in repr(model)
    with pytest.raises(AttributeError, match="processed columns"):
        model.predict_proba(iris)


@pytest.mark.parametrize("steps", [None, SCALED], ids=str)
@pytest.mark.parametrize(("method", "shape"), [("knn", (150, 5)), ("lda", (3, 5)), ("qda", (3, 5))])
def test_a_classifier_predicts_and_has_a_frame(method, shape, steps):
    fit = fitted("Species ~ .", iris, method, pre_process=steps)
    model = pickle.loads(pickle.dumps(fit.final_model))
    assert model.predict(iris).equals(fit.predict(iris))
    assert model.predict(iris, type="prob").equals(fit.predict(iris, type="prob"))
    assert model.to_frame().shape == shape
    assert ("pre-processed" in repr(model)) == bool(steps)


def test_a_spline_predicts_and_has_a_frame():
    model = fitted("mpg ~ horsepower", Auto, "smooth_spline").final_model
    table = model.to_frame()
    close(model.predict({"horsepower": table.knot}), table.value)
    close(model(table.knot), table.value)


def test_a_series_of_another_name_is_refused():
    for x in (Auto[["weight"]], Auto.weight):
        fit = fitted(x, Auto.mpg, "lm")
        with pytest.raises(ValueError, match="Series named 'horsepower'"):
            fit.predict(Auto.horsepower[:3])
        close(fit.predict(Auto.weight.rename(None)), fit.predict(Auto.weight))
    close(fitted(Auto.weight.to_numpy(), Auto.mpg, "lm").predict(Auto.weight), fit.predict())
