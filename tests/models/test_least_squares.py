from functools import partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from pyboot import glm, lm
from pyboot.models.least_squares import least_squares


@pytest.mark.parametrize("seed", range(20))
def test_a_cubic_in_house_prices_fits_as_well_as_one_in_standard_units(seed):
    rng = np.random.default_rng(seed)
    price = np.round(3e5 * rng.lognormal(0, 0.6, 200))
    y = np.log(price) + 0.3 * rng.normal(size=200)
    fit = lm("y ~ x + I(x^2) + I(x^3)", pd.DataFrame({"x": price, "y": y}))
    np.testing.assert_allclose(fit.fitted, np.polynomial.Polynomial.fit(price, y, 3)(price), 1e-10)


@pytest.mark.parametrize("power", [-290, -160, -30, 30, 160, 290])
@pytest.mark.parametrize("intercept", [True, False])
def test_a_column_of_any_size_keeps_its_slope_and_its_alias(power, intercept):
    rng, units = np.random.default_rng(1), np.array([1, 10.0**power, 1, 10.0 ** (power / 2)])
    x = np.column_stack([np.ones(30), rng.normal(3, 1, (30, 2))])
    z, weights = rng.normal(size=30), rng.uniform(size=30)
    want = np.linalg.lstsq(x * np.sqrt(weights)[:, None], z * np.sqrt(weights))[0]
    x = np.column_stack([x, 5 + x[:, 1] - x[:, 2]]) * units
    for columns in (3, 4):
        fit = least_squares(x[:, :columns], z, weights, intercept)
        np.testing.assert_allclose(fit.uncentred(fit.centred_coef) * units[:3], want, rtol=1e-11)
    np.testing.assert_allclose(fit.null * units / units[3], [[-5, -1, 1, 1]], rtol=1e-11)
    assert fit.can_predict(x).all()
    assert not fit.can_predict(x * [1, 1, 1, 2]).any()


@pytest.mark.parametrize("origin", [0, 1e3, 1.7e9])
@pytest.mark.parametrize("line", [(0, 0), (0, 1), (0, 0.3), (7, 1)])
def test_which_rows_can_be_predicted_does_not_depend_on_the_origin(origin, line):
    start = np.array([*range(-10, 11), 500]) * 0.7
    x = np.column_stack([np.ones(22), origin + start, origin + line[0] + line[1] * start])
    fit = least_squares(x[:-1], start[:-1], None, intercept=True)
    assert fit.can_predict(x).all()
    assert not fit.can_predict(np.add(x, [0, 0, 0.1])).any()


def test_a_row_of_no_weight_is_not_read():
    x, z = np.array([[1, 0], [1, 1], [1, 2], [1, 1e308]]), np.array([1, 3, 5, np.nan])
    fit = least_squares(x, z, np.array([1.0, 1, 1, 0]), intercept=True)
    np.testing.assert_allclose(fit.uncentred(fit.centred_coef), [1, 2])


@pytest.mark.parametrize("unit", [1e-30, 3e5, 1e30])
@pytest.mark.parametrize("family", [None, "Gamma(log)"])
def test_the_statsmodels_result_is_right_in_any_units(family, unit):
    rng = np.random.default_rng(0)
    x, y, w = rng.lognormal(0, 0.6, (3, 50))
    fit = partial(glm, family=family) if family else lm
    plain, scaled = (
        fit("y ~ x + I(x^2) + I(x^3)", {"x": x * u, "y": y}, weights=w).sm for u in (1, unit)
    )
    assert (scaled.df_model, scaled.df_resid) == (3, 46)
    np.testing.assert_allclose(scaled.pvalues, plain.pvalues, rtol=1e-7)
    if not family:
        theirs = sm.WLS(y, np.vander(x, 4, increasing=True), w).fit()
        np.testing.assert_allclose(scaled.HC3_se * unit ** np.arange(4), theirs.HC3_se, rtol=1e-9)
