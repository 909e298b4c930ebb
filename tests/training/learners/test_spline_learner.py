"""Smoothing splines against SciPy's and plain refitting."""

import numpy as np
import pytest
from scipy.interpolate import make_smoothing_spline

from pyboot import lm, train, train_control
from pyboot.datasets import load
from pyboot.training.learners.spline import FittedSpline, Smoother

Auto = load("Auto")
NONE = train_control("none")
LOOCV = train_control("LOOCV")


def close(got, want, rtol=1e-8, atol=1e-10):
    np.testing.assert_allclose(np.asarray(got, float), want, rtol=rtol, atol=atol)


@pytest.mark.parametrize("df", [2.5, 8, 40])
def test_spline_is_scipys_and_has_its_df(df):
    fit = train("mpg ~ horsepower", Auto, "smooth_spline", tune_grid={"df": df}, tr_control=NONE)
    spline, means = fit.final_model, Auto.groupby("horsepower").mpg.agg(["mean", "size"])

    def theirs(y):
        return make_smoothing_spline(spline.knots, y, w=means["size"], lam=spline.penalty)

    x = np.linspace(46, 230, 50)
    close(spline(x), theirs(means["mean"])(x), rtol=1e-7)
    units = np.eye(len(means))
    close(sum(theirs(u)(knot) for u, knot in zip(units, spline.knots, strict=True)), df, rtol=1e-7)


def test_spline_runs_from_a_line_to_interpolation():
    d = Auto.drop_duplicates("horsepower")[:25]
    line, curve = (
        train("mpg ~ horsepower", d, "smooth_spline", tune_grid={"df": df}, tr_control=NONE)
        for df in (2, 25)
    )
    new = {"horsepower": [0, 100, 400]}
    close(line.predict(new), lm("mpg ~ horsepower", d).predict(new), rtol=1e-7)
    close(curve.predict(), d.mpg, rtol=1e-7)


@pytest.mark.parametrize("df", [2, 5, 25])
def test_spline_leverages_give_the_refits_at_that_penalty(df):
    x, y = Auto.horsepower[:80].to_numpy(float), Auto.mpg[:80].to_numpy()
    fit = train(x, y, "smooth_spline", tune_grid={"df": df}, tr_control=LOOCV)

    def refit(i):
        rest, spline = Smoother.of(np.delete(x, i), np.delete(y, i)), fit.final_model
        return FittedSpline(df, spline.penalty, rest.knots, *rest.solve(spline.penalty))(x[i])

    close(fit.pred.pred, list(map(refit, range(80))))


def test_spline_keeps_its_digits_when_knots_almost_coincide():
    x = Auto.horsepower.to_numpy(float)
    tied, apart = (
        train(v, Auto.mpg, "smooth_spline", tune_grid={"df": [3, 9]}, tr_control=LOOCV).results
        for v in (x, x + np.arange(len(x)) * 1e-12)
    )
    close(apart.RMSE, tied.RMSE)
