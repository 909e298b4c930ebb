import numpy as np
import pytest
from statsmodels.genmod import families

from pyboot.models.families import LINKS, family_of

ETA = np.linspace(0.2, 0.9, 8)


@pytest.mark.parametrize("link", LINKS.values(), ids=LINKS)
def test_closed_forms_are_statsmodels_own(link):
    theirs, mu = getattr(families.links, link.statsmodels_name)(), link.inverse(ETA)
    np.testing.assert_allclose(mu, theirs.inverse(ETA))
    np.testing.assert_allclose(link.slope(ETA, mu), theirs.inverse_deriv(ETA))
    np.testing.assert_allclose(
        link.log_slope_rate(ETA, mu),
        theirs.inverse_deriv2(ETA) / theirs.inverse_deriv(ETA),
        rtol=1e-6,
    )


@pytest.mark.parametrize(
    "given",
    [
        "binomial",
        "poisson",
        "binomial(probit)",
        "Gamma(log)",
        families.Binomial(families.links.LogLog()),
        families.Tweedie(var_power=1.5),
    ],
)
def test_score_and_observed_information_are_derivatives_of_the_deviance(given):
    family, y, h = family_of(given), np.linspace(0.9, 0.1, 8), 1e-4
    down, middle, up = (
        family.sm.resid_dev(y, family.mean(ETA + k * h)) ** 2 / 2 for k in (-1, 0, 1)
    )
    score, information = family.working(ETA, y, observed=True)
    np.testing.assert_allclose(family.deviances(y, family.mean(ETA)), 2 * middle)
    np.testing.assert_allclose(score, (down - up) / (2 * h), rtol=1e-5)
    np.testing.assert_allclose(information, (down - 2 * middle + up) / h**2, rtol=1e-5)
