"""The residual, wild and parametric schemes, against theory and statsmodels."""

import pytest
import statsmodels.formula.api as smf
from recorded import agree
from statsmodels.genmod.families import NegativeBinomial

from pyboot import (
    boot,
    glm,
    lm,
    rnorm,
    set_seed,
)
from pyboot.datasets import load

Auto = load("Auto")
LINE = "mpg ~ horsepower"


@pytest.mark.parametrize("rng", [None, 1])
@pytest.mark.parametrize(
    ("options", "covariance"),
    [
        ({"sim": "residual"}, {}),
        ({"sim": "parametric"}, {}),
        ({"sim": "wild"}, {"cov_type": "HC2"}),
        (
            {"sim": "wild", "cluster": "year"},
            {"cov_type": "cluster", "cov_kwds": {"groups": Auto.year}},
        ),
    ],
)
def test_new_responses_give_the_matching_sandwich(options, covariance, rng):
    set_seed(1)
    b = boot(Auto, lm(LINE, Auto, weights="weight"), 4000, rng=rng, **options)
    agree(b.se, smf.wls(LINE, Auto, weights=Auto.weight).fit(**covariance).bse, rtol=0.04)
    assert (abs(b.bias) < 0.06 * b.se).all()


@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("cbind(cylinders, 9 - cylinders) ~ year", "binomial"),
        ("cylinders ~ year + offset(log(weight))", "poisson"),
        ("mpg ~ year", "Gamma(log)"),
        ("mpg ~ year", "inverse.gaussian"),
        ("cylinders ~ year", NegativeBinomial(alpha=0.5)),
    ],
)
def test_simulated_responses_give_the_models_own_errors(formula, family):
    fit = glm(formula, Auto, family)
    agree(boot(Auto, fit, 1500, sim="parametric", rng=1).se, fit.se, rtol=0.06)


@pytest.mark.parametrize("statistic", ["cor(mpg, horsepower)", LINE])
def test_a_generator_serves_expressions_and_formulas(statistic):
    def noisy(d, sd):
        return d.assign(mpg=d.mpg + rnorm(len(d), 0, sd))

    plain = (
        (lambda d: lm(LINE, d).coef) if "~" in statistic else (lambda d: d.mpg.corr(d.horsepower))
    )
    fast, slow = (
        boot(Auto, s, 6, sim="parametric", ran_gen=noisy, mle=3, rng=1) for s in (statistic, plain)
    )
    agree(fast.t, slow.t)
