import numpy as np
import pandas as pd
import pytest
from recorded import agree, answers

from pyboot import cv_glm, lm, set_seed

R = answers("formulas")
FORMULAS = [text for text in R if "~" in text]
degree, knots = 3, [80, 120]


def new_rows(cars):
    inside = cars.iloc[[1, 49, 119]].assign(x=lambda d: d.x + 0.5, z=lambda d: d.z - 0.25)
    return pd.concat([inside, inside.assign(x=[20, 260, 300], z=[30, 5, 26], w=[0.9, 6, 7])])


@pytest.mark.filterwarnings("ignore:Dropped", "ignore:As in R, K has moved")
@pytest.mark.parametrize("formula", FORMULAS)
def test_formula_agrees_with_r(cars, formula):
    want, fit = R[formula], lm(formula, cars)
    assert ";".join(fit.coef.index) == want["names"]
    agree(fit.coef, np.array(want["coef"], dtype=float))
    if "predicted" in want:
        agree(fit.predict(new_rows(cars)), want["predicted"])
    if "delta" in want:
        set_seed(1)
        agree(cv_glm(cars, formula, 5).delta, want["delta"])


def test_text_levels_sort_as_in_r():
    data = {"y": np.arange(len(R["levels"])), "f": sorted(R["levels"])}
    names = lm("y ~ 0 + factor(f)", data).coef.index
    assert [name.removeprefix("factor(f)") for name in names] == R["levels"]


def test_rounding_is_rs():
    x, digits = [0.15, 0.25, 0.35, 0.45, 0.55, 0.65, -1.15, 2.5, 2.675, 1250], [1] * 8 + [2, -2]
    agree(lm("round(x, d) ~ 0", {"x": x, "d": digits}).residuals, R["rounding"])


def test_trends_of_many_ordered_levels_are_orthonormal():
    data = {"y": np.arange(90.0), "o": pd.Categorical(range(90), ordered=True)}
    x = lm("y ~ o", data).model.design.x[:, 1:]
    agree(x.T @ x, np.eye(89))


def test_a_removed_variable_drops_no_rows(cars):
    assert lm("y ~ . - m", cars).nobs == len(cars)


def test_outer_bins_are_open(cars):
    fit = lm("y ~ cut(x, 3)", cars)
    agree(fit.predict({"x": [-1000, 1000]}), fit.predict({"x": [cars.x.min(), cars.x.max()]}))


def test_an_interaction_without_margins_has_no_redundant_column(cars):
    fit = lm("y ~ l:g", cars)
    assert list(fit.coef.index) == ["(Intercept)", "gb", "lTRUE:ga", "lTRUE:gb"]
    agree(fit.fitted, cars.y.groupby([cars.l, cars.g]).transform("mean"))
