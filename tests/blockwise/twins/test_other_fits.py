"""The fits of NumPy, SciPy, statsmodels and scikit-learn, by blocks and by the libraries."""

import numpy as np
import pandas as pd
import pytest
import scipy.linalg
import statsmodels.api as sm
import statsmodels.formula.api as smf
from by_blocks import function, how_it_ran, mixed_data
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from pyboot import boot

DATA = mixed_data()
NAMES = {"sm": sm, "smf": smf, "F": sm.families, "LinearRegression": LinearRegression}
NAMES |= {
    "np": np,
    "scipy": scipy,
    "POWER": 2,
    "new": pd.DataFrame({"x": [0, 1.0], "g": ["a", "c"]}),
}
NAMES |= {"Ridge": Ridge, "scaler": StandardScaler, "powers": PolynomialFeatures}
NAMES |= {"given": LogisticRegression().fit(DATA[["x"]], DATA.g)}
NAMES |= {"old": smf.ols("y ~ C(g) + np.log(w)", DATA).fit()}
NAMES |= {"X": sm.add_constant(DATA[["x", "w"]]), "Y": DATA.y}


def ran(source, arguments="d", data=DATA, R=12, **options):
    return how_it_ran(data, function(source, arguments, **NAMES), R, **options)


def parts(model, names):
    each = ", ".join(f"np.ravel(m.{name})" for name in names.split())
    return f"(lambda m: np.concatenate([{each}]))({model})"


TESTS = "params bse tvalues pvalues conf_int(0.1) cov_params() nobs df_resid "
LINEAR = TESTS + "rsquared rsquared_adj fvalue llf aic bic scale resid resid_pearson fittedvalues"
GLM = TESTS + "deviance pearson_chi2 scale resid_deviance resid_pearson predict()"


@pytest.mark.parametrize(
    ("model", "names"),
    [
        ("smf.ols('y ~ x * C(g) + I(np.log(w) ** POWER)', d).fit()", LINEAR),
        ("sm.WLS(d.y, sm.add_constant(d.x), d.w).fit()", LINEAR + " HC0_se HC1_se HC2_se"),
        ("sm.OLS(d.y, sm.add_constant(d.x - d.x.mean())).fit(cov_type='HC3')", TESTS),
        ("smf.glm('c ~ x + w', d, family=F.Binomial(F.links.CLogLog())).fit()", GLM + " aic"),
        ("smf.glm('w ~ x', d, family=F.Gamma(F.links.Log()), var_weights=d.k + 1).fit()", GLM),
        ("sm.GLM(d.k, sm.add_constant(d.x), F.Poisson(), exposure=d.w).fit()", GLM + " llf"),
        ("sm.GLM(d.y, d[['x', 'w']] / d.w.mean(), freq_weights=d.k).fit()", GLM),
        ("sm.Logit(d.t, sm.add_constant(d.x)).fit(disp=0)", TESTS + "aic fittedvalues resid_dev"),
        ("smf.probit('I(1 * t) ~ x', d).fit(disp=False)", TESTS + "llf predict()"),
        ("smf.poisson('k ~ x', d, offset=d.y / 9).fit(disp=0)", TESTS + "bic fittedvalues resid"),
    ],
)
def test_results_are_statsmodels_own(model, names):
    assert ran(parts(model, names)) == "by blocks"


@pytest.mark.parametrize(
    "source",
    [
        "np.polyfit(d.x, d.y, 3, w=d.w)",
        "np.polyval(np.polyfit(d.x - d.x.mean(), d.y, 2), [0, 1])",
        "(d.y - np.poly1d(np.polyfit(d.x, d.y, 2))(d.x)).std()",
        "np.linalg.lstsq(np.c_[d.x, np.ones(len(d))], d.y, rcond=None)[0]",
        "scipy.linalg.lstsq(d[['x', 'w']], d.y)[1]",
        "LinearRegression().fit(d[['x', 'w']], d.y, sample_weight=d.k).coef_",
        "LinearRegression(fit_intercept=False).fit(d[['x']], d.y).predict(new[['x']])",
        "LinearRegression().fit(d[['x']], d[['y']]).score(d[['x']], d.w)",
        "Ridge(9).fit(scaler().fit_transform(d[['x', 'w']]), d.y).predict([[0, 0], [1, 2]])",
        "Ridge(3).fit(powers(2, include_bias=False).fit_transform(d[['w']]), d.y).intercept_",
        "given.score(d[['x']], d.g), given.predict_proba(d[['x']])[:, 1].mean()",
        "smf.ols('y ~ x + g', d).fit().predict(new)",
        "smf.ols('y ~ x * g', d).fit().predict(d.assign(g='b')).mean()",
        "(d.y - old.predict(d)).abs().mean()",
        "smf.ols('y ~ gap', d).fit().resid.abs().mean()",
        "smf.ols('y ~ g', d[d.g != 'a']).fit().params",
        "smf.ols('y ~ r + g', d.assign(r=smf.ols('w ~ x', d).fit().resid)).fit().params",
        "sm.OLS(d.y, sm.add_constant(d.gap), missing='drop').fit().bse",
        "sm.OLS.from_formula('y ~ np.sqrt(w)', data=d).fit().predict({'w': [1, 2]})",
    ],
)
def test_a_fit_runs_by_blocks(source):
    assert ran(source) == "by blocks"


@pytest.mark.parametrize(
    ("source", "stype"),
    [
        ("sm.OLS(Y.values[i], X).fit().params", "i"),
        ("sm.OLS(Y.iloc[i], X.iloc[i]).fit().predict([1, 2, 3])", "i"),
        ("smf.wls('y ~ x', d, weights=i).fit().bse", "w"),
        ("smf.glm('k ~ x', d, family=F.Poisson(), freq_weights=i).fit().bse", "f"),
    ],
)
def test_the_callers_arrays_and_weights_are_fitted_by_blocks(source, stype):
    assert ran(source, "d, i", stype=stype) == "by blocks"


@pytest.mark.parametrize(
    "term", ["center(x)", "I(x - x.mean())", "I(x / np.std(x))", "I(x@x * x)", "Y", "bs(x, 3)"]
)
def test_a_term_that_looks_beyond_its_row_means_the_plain_loop(term):
    assert f"{term} in a statsmodels formula" in ran(f"smf.ols('w ~ {term}', d).fit().params", R=8)


@pytest.mark.parametrize(
    "source",
    [
        "smf.ols('y ~ C(few)', d).fit().params.iloc[-1]",
        "sm.OLS(d.y, sm.add_constant(1 + d.few)).fit().params.iloc[0]",
        "smf.glm('t ~ x + few', d, family=F.Binomial()).fit().params",
        "smf.logit('few ~ x', d).fit(disp=0).params if d.few.any() else [0, 0]",
        "LinearRegression().fit(np.c_[d.x * 1e7, d.w], d.y).coef_",
        "np.polyfit(d.few + d.t, d.y, 2)",
    ],
)
def test_a_lost_level_separation_or_a_cut_rank_gives_the_librarys_answer(source):
    ran(source, data=DATA.head(24).assign(few=lambda d: 1 * d.index.isin([2, 5])), R=24)


def test_rounding_does_not_decide_the_sign_of_a_coefficient():
    source = "smf.glm('I(1 * t) ~ c', d, family=F.Binomial()).fit().params > 0"
    assert ran(source, data=mixed_data(5, 30), R=30) == "by blocks"


def test_a_fit_that_prints_does_so_for_every_replicate(capsys):
    result = boot(DATA, lambda d: sm.Logit(d.t, d.x).fit().params, 12, rng=1)
    assert "without disp=0" in str(result)
    assert capsys.readouterr().out.count("Optimization terminated") >= 13


def test_an_estimator_is_fitted_in_place_and_the_callers_is_left_to_the_plain_loop():
    def own(d):
        model = LinearRegression()
        model.fit(d[["x"]], d.y)
        return model.intercept_, model.coef_[0]

    shared = LinearRegression()
    assert how_it_ran(DATA, own) == "by blocks"
    assert "shared" in how_it_ran(DATA, lambda d: shared.fit(d[["x"]], d.y).coef_)
