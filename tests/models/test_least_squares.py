import numpy as np
import pandas as pd
import pytest

from pyboot import lm


@pytest.mark.parametrize("seed", range(20))
def test_a_cubic_in_house_prices_fits_as_well_as_one_in_standard_units(seed):
    rng = np.random.default_rng(seed)
    price = np.round(3e5 * rng.lognormal(0, 0.6, 200))
    y = np.log(price) + 0.3 * rng.normal(size=200)
    fit = lm("y ~ x + I(x^2) + I(x^3)", pd.DataFrame({"x": price, "y": y}))
    np.testing.assert_allclose(fit.fitted, np.polynomial.Polynomial.fit(price, y, 3)(price), 1e-10)
