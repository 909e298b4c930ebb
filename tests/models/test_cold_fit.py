"""What must not change a fit, its predictions or its diagnostics."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats

from pyboot import PybootWarning, boot, glm, glm_diag, lm

F, L = sm.families, sm.families.links
FORMULA = "y ~ x + g"
POSITIVE = [
    "lm",
    "gaussian(log)",
    "gaussian(inverse)",
    "quasipoisson",
    "quasipoisson(identity)",
    "quasipoisson(sqrt)",
    "Gamma",
    "Gamma(log)",
    "Gamma(identity)",
    "inverse.gaussian",
    "inverse.gaussian(log)",
]
BINARY = [f"quasibinomial({link})" for link in ("logit", "probit", "cloglog", "cauchit", "log")]
every_family = pytest.mark.parametrize("family", POSITIVE + BINARY)


def data(family, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(size=60)
    if "binomial" in family:
        y = rng.binomial(1, 0.25 + 0.2 * x)
    else:
        y = rng.poisson(2 + x) if "poisson" in family else rng.gamma(9, (2 + x) / 9)
    g, w = rng.choice(list("abc"), 60), rng.integers(1, 4, 60)
    return pd.DataFrame({"y": 1.0 * y, "x": x, "g": g, "w": 1.0 * w})


def fitted(family, d):
    return lm(FORMULA, d, weights="w") if family == "lm" else glm(FORMULA, d, family, weights="w")


def unitless(family, d, rows=range(60), y_unit=1):
    fit = fitted(family, d)
    assert not fit.notes
    table = fit.predict(d.loc[rows], "response", se_fit=True) / y_unit
    t = abs(fit.coef["x"] / fit.se["x"])
    diagnostics = glm_diag(fit).to_frame().loc[rows]
    return np.r_[t, fit.r_squared, table.to_numpy().ravel(), diagnostics.to_numpy().ravel()]


def same(got, want):
    np.testing.assert_allclose(got, want, rtol=1e-7, atol=1e-9)


@every_family
def test_units_and_origins(family):
    d = data(family, seed=1)
    want = unitless(family, d)
    for unit in (1e-30, 1e30):
        same(unitless(family, d.assign(x=(d.x + 1e3) * unit)), want)
        same(unitless(family, d.assign(w=d.w * unit)), want)
        if family in POSITIVE:
            same(unitless(family, d.assign(y=d.y * unit), y_unit=unit), want)


@every_family
def test_order_of_rows_and_names_of_levels(family):
    d = data(family)
    other = d.sample(frac=1, random_state=1).replace({"g": {"a": "z"}})
    same(unitless(family, other), unitless(family, d))


@every_family
def test_weights_are_repeated_rows(family):
    d = data(family)
    a, b = fitted(family, d), fitted(family, d.loc[d.index.repeat(d.w)].assign(w=1))
    same(*([*f.coef, *f.se / f.dispersion**0.5, f.deviance, f.null_deviance] for f in (a, b)))


@every_family
def test_a_row_of_weight_zero_has_no_say(family):
    d = data(family)
    idle = pd.DataFrame({"y": [-7.5, 1e30], "x": [-1e30, 1e9], "g": "b", "w": 0.0}, [60, 61])
    more = pd.concat([idle, d])
    same(unitless(family, more), unitless(family, d))
    a, b = fitted(family, more), fitted(family, d)
    same([a.aic, a.nobs, a.dispersion], [b.aic, b.nobs, b.dispersion])
    assert repr(a.summary()) == repr(b.summary())
    assert glm_diag(a).h.index.equals(d.index)


@pytest.mark.filterwarnings("ignore:Dropped 1 row of weight 0")
def test_a_row_of_weight_zero_takes_no_draw():
    d = data("poisson")
    more = pd.concat([pd.DataFrame({"y": -1.5, "x": 1e9, "g": "b", "w": 0.0}, [60]), d])
    fits = (fitted("poisson", rows) for rows in (d, more))
    same(
        *(
            boot(rows, f, 5, sim="parametric", rng=1).t
            for rows, f in zip((d, more), fits, strict=True)
        )
    )


def test_a_level_of_weight_zero_is_not_the_reference():
    d = data("lm")
    more = pd.concat([pd.DataFrame({"y": 1.5, "x": 1, "g": "0", "w": 0.0}, [60]), d])
    with pytest.warns(PybootWarning, match="Dropped 1 row of weight 0"):
        same(fitted("lm", more).coef, fitted("lm", d).coef)


def test_a_third_label_of_weight_zero():
    d = data("binomial").assign(y=lambda d: d.y.map({0: "no", 1: "yes"}))
    d.loc[0, ["y", "w"]] = "maybe", 0
    same(fitted("binomial", d).coef, fitted("binomial", d[1:]).coef)


def test_groups_of_very_different_sizes():
    d = pd.DataFrame({"g": list("aaabbb"), "y": [1, 2, 3, 1e9, 2e9, 3e9]})
    fit = glm("y ~ 0 + g", d, "Gamma(identity)")
    same([fit.coef, fit.se], [[2, 2e9], np.array([1, 1e9]) / 3**0.5])


def test_one_huge_response():
    d = data("Gamma")
    d.loc[3, "y"] = 1e12
    fit = fitted("Gamma(log)", d)
    same(fit.model.problem.x.T @ (d.w * (d.y / fit.fitted - 1)), 0)


def test_fractional_successes_warn():
    d = data("binomial")
    with pytest.warns(PybootWarning, match="not a whole number"):
        fitted("binomial", d.assign(w=d.w / 2))
    assert not fitted("binomial", d.assign(y=d.y / d.w)).notes


def base_two():
    class Log(L.Link):
        def __call__(self, mu):
            return np.log2(mu)

        def inverse(self, eta):
            return 2**eta

        def deriv(self, mu):
            return 1 / (mu * np.log(2))

    return F.Poisson(Log(), check_link=False)


def misnamed():
    return type("Poisson", (F.NegativeBinomial,), {})(alpha=2)


def other_distribution():
    link = L.Probit()
    link.dbn = stats.logistic
    return F.Binomial(link)


def other_root():
    link = L.Sqrt()
    link.power = 0.25
    return F.Poisson(link)


def other_power():
    link = L.InverseSquared()
    link.power = -0.5
    return F.Poisson(link, check_link=False)


@pytest.mark.filterwarnings("ignore:.*does not respect the domain")
@pytest.mark.parametrize("make", [base_two, misnamed, other_distribution, other_root, other_power])
def test_a_family_is_its_functions_and_not_its_name(make):
    d = data("binomial" if isinstance(make(), F.Binomial) else "poisson")
    theirs = smf.glm(FORMULA, d, family=make()).fit(tol=1e-12, tol_criterion="params")
    ours = glm(FORMULA, d, make())
    same([ours.coef["x"], ours.se["x"]], [theirs.params["x"], theirs.bse["x"]])
    same(ours.deviance, theirs.deviance)


def test_a_variance_that_the_deviance_does_not_match_is_refused():
    family = F.Poisson()
    family.variance = F.varfuncs.mu_squared
    with pytest.raises(ValueError, match="variance"):
        glm(FORMULA, data("poisson"), family)
