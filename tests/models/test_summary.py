import pickle

from pyboot import glm, lm
from pyboot.datasets import load


def words(result):
    return " ".join(repr(result).split())


def test_lm_summary_has_rs_lines():
    formula = "mpg ~ horsepower + factor(origin) + I(2 * horsepower) + acceleration"
    text = words(lm(formula, load("Auto")).summary())
    for line in [
        "Residuals -12.1079 -3.1704 -0.6836 2.3944 15.5759",
        "Not estimable (they depend on earlier terms): I(2 * horsepower)",
        "factor(origin)2 2.311163 0.664583 3.478 0.000563 ***",
        "Residual standard error: 4.461 on 387 degrees of freedom",
        "Multiple R-squared: 0.6766, Adjusted R-squared: 0.6733",
        "F-statistic: 202.4 on 4 and 387 DF",
    ]:
        assert line in text


def test_glm_summary_has_rs_lines_after_pickling():
    fit = glm("default ~ balance + income + student", load("Default"), "binomial")
    assert fit.sm.nobs == 10000
    text = words(pickle.loads(pickle.dumps(fit)).summary())
    for line in [
        "Success: 'Yes'",
        "studentYes -6.468e-01 2.363e-01 -2.738 0.00619 **",
        "Null deviance: 2920.6 on 9999 degrees of freedom",
        "AIC: 1579.5",
    ]:
        assert line in text


def test_degenerate_fits_print():
    auto = load("Auto")
    assert lm("mpg ~ 1", auto).r_squared == 0
    assert "24.71 on 392" in words(lm("mpg ~ 0", auto).summary())
    assert "perfect" in words(lm("mpg ~ weight", auto[:2]).summary())
    assert "perfect" in lm("I(2 * weight) ~ weight", auto).summary()._repr_html_()
