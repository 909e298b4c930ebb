"""lm and glm as learners, against plain refitting."""

import numpy as np
import pytest

from pyboot import glm, lm, train, train_control
from pyboot.datasets import load

Auto = load("Auto")
CV = train_control("cv", number=4)


def close(got, want, rtol=1e-8, atol=1e-10):
    np.testing.assert_allclose(np.asarray(got, float), want, rtol=rtol, atol=atol)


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
