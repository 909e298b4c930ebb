import numpy as np
import pandas as pd
import pytest
from recorded import agree, answers

from pyboot import glm, lm
from pyboot.datasets import load

R = answers("families")
CASES = [key for key in R if ";" in key]


@pytest.fixture(scope="module")
def d():
    auto, row = load("Auto")[:390:5], np.arange(1, 79)
    count, n = auto.year % 7 + auto.cylinders - 3, auto.year - 60
    return pd.DataFrame(
        {
            **{"y": auto.mpg, "x": auto.horsepower / 100, "f": auto.origin.astype("category")},
            **{"count": count, "n": n, "share": count / n, "rest": n - count, "some": row % 4},
            **{"hit": (auto.mpg > 22) != (row % 5 == 0), "w": auto.acceleration / 10},
            "shift": (auto.year - 70) / 1e5,
        }
    )


def fitted(d, case):
    family, formula, weights = case.split(";")
    if family == "lm":
        return lm(formula, d, weights=weights or None)
    return glm(formula, d, family, weights=weights or None)


def measures(fit, d):
    return [
        fit.summary().coefficients[1:3].T,
        [fit.deviance, fit.aic, fit.df_residual, fit.residuals.iloc[[0, 29]]],
        fit.predict(d[6:7], type="response", se_fit=True),
    ]


@pytest.mark.filterwarnings("ignore:The successes are not")
@pytest.mark.parametrize("case", [case for case in CASES if not case.startswith("lm")])
def test_glm_agrees_with_r(d, case):
    fit = fitted(d, case)
    got = [measures(fit, d), fit.null_deviance, fit.dispersion]
    agree(got, np.array(R[case], dtype=float), rtol=1e-7)


@pytest.mark.parametrize("case", [case for case in CASES if case.startswith("lm")])
def test_lm_agrees_with_r(d, case):
    fit = fitted(d, case)
    s = fit.summary()
    intervals = fit.confint(0.9).iloc[1], fit.predict(d[6:7], interval="confidence")
    got = [measures(fit, d), s.sigma, s.r_squared, s.adj_r_squared, s.f_statistic, intervals]
    agree(got, R[case])


@pytest.mark.filterwarnings("ignore:.*does not respect the domain")
@pytest.mark.parametrize("case", CASES[::4])
def test_statsmodels_result_is_the_same_fit(d, case):
    fit = fitted(d, case)
    table = fit.summary().coefficients
    assert list(fit.sm.params.index) == list(table.index)
    agree([fit.sm.params, fit.sm.bse, fit.sm.tvalues, fit.sm.pvalues], table.T, rtol=1e-6)


def test_null_model_without_an_intercept_is_the_offset(d):
    fit = glm("count ~ 0 + x", d, "poisson", offset="w")
    agree(fit.null_deviance, R["no intercept"][0])
    assert f"on {R['no intercept'][1]} degrees" in repr(fit.summary())


def test_prediction_interval(d):
    table = lm("y ~ x + f", d).predict(d[6:8], interval="prediction", level=0.8)
    agree(table.T, R["prediction interval"])


def test_intervals_that_would_not_be_exact_are_refused(d):
    with pytest.raises(ValueError, match="boot_ci"):
        glm("hit ~ x", d, "binomial").predict(interval="confidence")
    with pytest.raises(ValueError, match="weights"):
        lm("y ~ x", d, weights="w").predict(d[["x"]], interval="prediction")


@pytest.mark.parametrize(
    ("formula", "family", "message"),
    [
        ("I(count - 3) ~ x", "poisson", r"is -\d in row \d+.*negative"),
        ("share ~ x", "poisson", r"share is 0\.\d+ in row 0.*quasipoisson"),
        ("share ~ x", "binomial", r"share is 0\.\d+ in row 0.*weights="),
        ("count ~ x", "quasibinomial", "count is 5 in row 0.*between 0 and 1"),
        ("some ~ x", "Gamma", "some is 0 in row 15.*positive"),
        ("f ~ x", "binomial", "needs two labels, but f has 3"),
        ("f ~ x", "gaussian", "f has labels such as '1'"),
        ("cbind(y, x) ~ f", "gaussian", "2 columns"),
        ("cbind(count, count - n) ~ x", "binomial", "negative"),
        ("cbind(w, n) ~ x", "binomial", "whole numbers"),
        ("cbind(0 * n, 0 * n) ~ x", "binomial", "no trials"),
    ],
)
def test_response_that_the_family_cannot_have(d, formula, family, message):
    with pytest.raises(ValueError, match=message):
        glm(formula, d, family)


def test_bad_weights(d):
    with pytest.raises(ValueError, match=r"weights is -1 in row 15"):
        lm("y ~ x", d, weights=d.some - 1)
    with pytest.raises(ValueError, match="all zero"):
        lm("y ~ x", d, weights=0 * d.w)
    with pytest.raises(TypeError, match="'f' must be numbers"):
        lm("y ~ x", d, weights="f")
    with pytest.raises(ValueError, match="another order"):
        lm("y ~ x", d, weights=d.w[::-1])
