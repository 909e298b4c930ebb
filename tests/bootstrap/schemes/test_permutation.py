"""Shuffling one column."""

import numpy as np
import pandas as pd
import pytest
from recorded import agree
from statsmodels.genmod.families import Gamma, links

from pyboot import (
    PybootWarning,
    boot,
    boot_array,
    glm,
)
from pyboot.datasets import load

Auto = load("Auto")


@pytest.mark.parametrize(
    ("formula", "family"),
    [("I(mpg / year) ~ year", None), ("cbind(origin, year - origin) ~ year", "binomial")],
)
def test_a_response_is_shuffled_without_the_predictors_that_it_is_made_of(formula, family):
    b = boot(Auto, formula, 3, sim="permutation", family=family, rng=1)
    shuffled = Auto.iloc[boot_array(b, indices=True)[2]].assign(x=Auto.year.to_numpy())
    agree(b.t[2], glm(formula.replace("~ year", "~ x"), shuffled, family).coef)


def test_shuffled_labels():
    options = {"sim": "permutation", "permute": "student", "rng": 1}
    data = load("Default")[:50]
    plain = boot(data, lambda d: d.balance[d.student == "Yes"].median(), 10, **options)
    agree(boot(data, "median(balance[student == 'Yes'])", 10, **options).t, plain.t)


def test_permutations_that_change_nothing_are_noted():
    with pytest.warns(PybootWarning, match="permute="):
        boot(Auto, lambda d: d.mpg.corr(d.year), 9, sim="permutation")


def test_a_function_of_rows_can_have_one_column_shuffled():
    options = {"sim": "permutation", "permute": "year", "rng": 1}
    plain = boot(Auto, lambda d: d.mpg.corr(d.year), 10, **options)
    agree(plain.t, boot(Auto, "cor(mpg, year)", 10, **options).t)


@pytest.mark.filterwarnings("ignore")
def test_a_shuffled_fit_with_several_optima_ends_where_glm_does():
    rng, family = np.random.default_rng(1), Gamma(links.Identity())
    d = pd.DataFrame({"x": rng.standard_t(2, 14), "z": rng.normal(size=14)})
    d["y"] = rng.gamma(0.7, size=14) + 0.01
    b = boot(d, "y ~ x + z", 40, sim="permutation", permute="x", family=family, rng=1)
    for order, t in zip(boot_array(b, indices=True), b.t, strict=True):
        fit = glm("y ~ x + z", d.assign(x=d.x.to_numpy()[order]), family)
        np.testing.assert_allclose(t, fit.coef, rtol=1e-6)


def test_the_printout_says_what_is_tested():
    shuffle = {"R": 19, "sim": "permutation", "rng": 1}
    pooled = boot((Auto.mpg[:30], Auto.mpg[30:70]), "mean(x) - mean(y)", **shuffle)
    assert "come from one distribution" in repr(pooled)
    model = boot(Auto, "mpg ~ weight", **shuffle)
    assert "Freedman-Lane" in repr(model)
    assert "Freedman-Lane" not in repr(model.derive("2 * weight"))
