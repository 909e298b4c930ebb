"""anova, robust errors, profile intervals, update and fit.sm, against R and against refitting."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from recorded import agree, answers
from scipy import stats
from statsmodels.genmod.families import NegativeBinomial
from statsmodels.stats.anova import anova_lm

from pyboot import anova, boot, glm, lm
from pyboot.datasets import load

pytestmark = pytest.mark.filterwarnings("ignore::pyboot.PybootWarning")

R = answers("inference")
D = load("Auto")[:150]
D = D.assign(o=D.origin.astype("category"), w=D.cylinders / 4, twice=2 * D.weight, good=D.mpg > 20)
D.loc[[2, 76], "acceleration"] = np.nan
FITS = {
    "plain": lambda: lm("mpg ~ poly(weight, 2) + o * acceleration", D),
    "weighted": lambda: lm("mpg ~ weight + twice + o + offset(year / 2)", D, weights="w"),
    "nested": lambda: lm("mpg ~ o + o:weight - 1", D),
    "logit": lambda: glm("good ~ acceleration + horsepower", D, "binomial"),
    "probit": lambda: glm("good ~ acceleration + horsepower", D, "binomial", "probit"),
    "rate": lambda: glm("cylinders ~ weight + twice + o + offset(log(year))", D, "poisson"),
    "gamma": lambda: glm("mpg ~ weight + o", D, "Gamma", weights="w"),
    "quasi": lambda: glm("horsepower ~ weight * o", D, "quasipoisson"),
}
each_fit = pytest.mark.parametrize("name", FITS)


@each_fit
def test_anova_and_the_likelihood_are_rs(name):
    fit, want = FITS[name](), R[name]
    table = anova(fit).to_frame()
    assert table.term.tolist() == want["terms"]
    agree([table.df, table.p_value], [want["df"], want["p"]], rtol=1e-6, atol=0)
    agree([fit.loglik, fit.bic], want["measures"])
    assert "NaN" not in repr(anova(fit))


@each_fit
def test_robust_errors_are_sandwichs(name):
    fit = FITS[name]()
    found = [fit.summary(vcov=f"HC{k}") for k in range(4)] + [fit.summary(cluster="year")]
    agree([each.to_frame().se.dropna() for each in found], R[name]["se"], rtol=1e-6)


@pytest.mark.parametrize("kind", ["HC0", "HC1", "HC2", "HC3", "cluster"])
def test_robust_errors_of_a_linear_model_are_statsmodels(kind):
    ours = {"cluster": "year"} if kind == "cluster" else {"vcov": kind}
    options = {"groups": D.year} if kind == "cluster" else {}
    theirs = smf.wls("mpg ~ o + weight", D, weights=D.w).fit(cov_type=kind, cov_kwds=options)
    agree(lm("mpg ~ o + weight", D, weights="w").summary(**ours).to_frame().se, theirs.bse)


@each_fit
def test_intervals_are_rs_to_the_accuracy_of_its_interpolation(name):
    found, want = FITS[name]().confint(0.9).dropna().to_numpy(), np.array(R[name]["limits"], float)
    width = np.diff(want)
    agree(found / width, want / width, rtol=0, atol=1e-3)


def test_at_a_profile_limit_the_test_just_rejects_even_in_separated_data():
    cells = pd.DataFrame({"x": [0] * 8 + [1] * 5, "y": [0, 1] * 4 + [1] * 5})
    fit = glm("y ~ x", cells, "binomial")
    lower, upper = fit.confint().loc["x"]
    held = glm("y ~ 1", cells, "binomial", offset=lower * cells.x)
    agree(held.deviance - fit.deviance, stats.chi2.ppf(0.95, 1), rtol=1e-6)
    assert upper == np.inf


def test_nested_fits_in_any_order_are_rs():
    small = lm("mpg ~ weight", D, weights="w")
    fits = small, small.update(". ~ . + o"), small.update(". ~ poly(weight, 2) * o"), small
    table, want = anova(*fits).to_frame(), R["several"]
    agree([table.df, table.rss, table.p_value], [want["df"], want["rss"], want["p"]], atol=0)
    large = FITS["quasi"]()
    last = anova(large, large.update("~ . - weight:o")).to_frame().iloc[1]
    agree([last.deviance, last.statistic, last.p_value], R["reversed"], rtol=1e-6)


@pytest.mark.parametrize(
    ("formula", "changes", "why"),
    [
        (". ~ . + acceleration", {}, "150 and 148 rows"),
        ("log(.) ~ . + o", {}, "responses"),
        (". ~ . + o", {"weights": "w"}, "weights"),
        (". ~ . + o", {"family": "Gamma"}, "families"),
        (". ~ o + year", {}, "nested"),
        (". ~ . + o + offset(year)", {}, "nested"),
    ],
)
def test_fits_that_are_not_comparable_are_refused(formula, changes, why):
    fit = glm("mpg ~ weight", D)
    with pytest.raises(ValueError, match=why):
        anova(fit, fit.update(formula, **changes))


def test_families_that_differ_in_a_parameter_are_not_compared():
    one, other = (glm("horsepower ~ weight", D, NegativeBinomial(alpha=a)) for a in (0.1, 0.2))
    with pytest.raises(ValueError, match="families"):
        anova(one, other.update(". ~ . + o"))


def test_units_and_rows_of_no_weight_do_not_matter():
    far = pd.concat([D.assign(weight=1e9 + D.weight * 1e-2), D[:9].assign(w=0)])
    one, other = (lm("mpg ~ weight + o", data, weights="w") for data in (D, far))
    for options in ({"vcov": "HC1"}, {"vcov": "HC3"}, {"cluster": "year"}):
        agree(*(f.summary(**options).to_frame().p_value[1:] for f in (one, other)), rtol=1e-5)
    agree(*(anova(f.update(". ~ weight"), f).to_frame().p_value for f in (one, other)), rtol=1e-5)


def test_the_cluster_test_of_a_mean_of_equal_clusters_is_the_t_test_of_their_means():
    y = D.acceleration[3:63].to_numpy() - 13
    summary = lm("y ~ 1", {"y": y}).summary(cluster=np.arange(60) // 10)
    agree(summary.to_frame().p_value, [stats.ttest_1samp(y.reshape(6, 10).mean(axis=1), 0).pvalue])
    assert "in 6 clusters" in repr(summary)


def test_cluster_tests_hold_their_level_with_few_unequal_clusters():
    rng, g = np.random.default_rng(1), np.repeat(np.arange(8), [3, 4, 6, 9, 13, 20, 30, 45])
    rejected = 0
    for _ in range(300):
        data = {"t": rng.permutation(8)[g] < 3, "y": rng.normal(size=8)[g] + rng.normal(size=130)}
        rejected += lm("y ~ t", data).summary(cluster=g).coefficients.iloc[1, 3] < 0.05
    assert 5 <= rejected <= 27  # a t test on 7 degrees of freedom rejects twice that


def test_update_keeps_the_call_and_refuses_changed_data():
    def made(data, k=2):
        weights = data.w.to_numpy()
        return lm("mpg ~ poly(weight, k) + (year > 72)", data, data.origin < 3, weights)

    fit = made(D)
    want = lm("mpg ~ poly(weight, 2) + (year > 72) + o", D, D.origin < 3, "w")
    agree(fit.update(". ~ . + o").coef, want.coef)
    with pytest.raises(ValueError, match="for the old rows"):
        fit.update(data=D[::-1])
    data = D[["mpg", "weight", "year"]].copy()
    fit = lm("mpg ~ .", data)
    assert list(fit.update(". ~ . - year").coef.index) == ["(Intercept)", "weight"]
    data["mpg"] = data.mpg.to_numpy()[::-1]
    for use in (fit.update, lambda: fit.summary(cluster="year")):
        with pytest.raises(ValueError, match="have changed"):
            use()


def test_weighted_prediction_intervals_are_rs():
    fit = lm("mpg ~ weight", D, weights="w")
    for given in ({"newdata": D[:3]}, {}, {"newdata": D[["weight"]][:3], "weights": 2}):
        agree(fit.predict(interval="prediction", **given)[:3], R["prediction"])


@each_fit
def test_the_statsmodels_result_predicts_and_tests_by_name_even_after_pickling(name):
    fit, new = FITS[name](), D[:9]
    for result in (fit.sm, pickle.loads(pickle.dumps(fit.sm))):
        agree(result.predict(new), fit.predict(new, "response"), rtol=1e-6)
        agree(result.fittedvalues, fit.fitted, rtol=1e-6)
    want = fit.predict(new[3:], "response", se_fit=True)
    found = fit.sm.get_prediction(new[3:])
    agree([found.predicted_mean, found.se_mean], [want.fit, want.se_fit], rtol=1e-5)
    last = fit.to_frame().dropna().iloc[-1]
    agree(fit.sm.t_test(f"{last.term} = 0").pvalue, last.p_value, rtol=1e-4)
    agree(*(boot(D, each, 5, rng=1).t for each in (fit, fit.sm)))


def test_the_statsmodels_result_has_the_terms_of_statsmodels_own():
    formula = "mpg ~ o * weight + year"
    ours, theirs = lm(formula, D).sm, smf.ols(formula, D).fit()
    for typ in (2, 3):
        want = anova_lm(theirs, typ=typ)
        agree(anova_lm(ours, typ=typ).loc[want.index], want, rtol=1e-6)
    theirs = smf.logit("I(1 * good) ~ horsepower", D).fit(disp=0)
    ours = glm("good ~ horsepower", D, "binomial").sm
    agree(ours.get_margeff().margeff, theirs.get_margeff().margeff, rtol=1e-6)


def test_the_plot_shows_the_residuals_and_leverages():
    figure = pytest.importorskip("matplotlib.figure").Figure()
    fit = lm("mpg ~ weight", D)
    first, *_, last = fit.plot(ax=figure.subplots(2, 2))
    agree(first.lines[1].get_data(), [fit.fitted, fit.residuals])
    influence = smf.ols("mpg ~ weight", D).fit().get_influence()
    want = influence.hat_matrix_diag, influence.resid_studentized_internal
    agree(last.lines[0].get_data(), want)


def test_a_term_that_update_writes_reads_the_variable_as_it_is_now():
    k = 1
    fit = lm("mpg ~ poly(weight, k)", D)
    for k in (2, 3):
        agree(fit.update(". ~ poly(weight, k)").fitted, lm(f"mpg ~ poly(weight, {k})", D).fitted)
        agree(fit.update(". ~ . + year").fitted, lm("mpg ~ weight + year", D).fitted)
        with pytest.raises(ValueError, match="'k' has changed"):
            fit.update(". ~ . + poly(year, k)")
    age = 82 - D.year
    fit = lm("mpg ~ age", D)
    agree(fit.update(". ~ . + o").fitted, lm("mpg ~ year + o", D).fitted)
    age = age**2
    with pytest.raises(ValueError, match="'age' has changed"):
        fit.update(". ~ . + o")


def test_anova_ignores_a_row_of_no_weight_that_only_one_fit_keeps():
    more = pd.concat([D[:1].assign(w=0, origin=9), D])
    fits = [lm("mpg ~ weight + factor(origin)", data, weights="w") for data in (D, more)]
    agree(*(anova(fit.update(". ~ weight"), fit).to_frame().p_value for fit in fits))


@pytest.mark.parametrize("weights", [None, "origin"])
def test_the_statsmodels_result_has_the_likelihood_of_binomial_counts(weights):
    fit = glm("cbind(cylinders, 9 - cylinders) ~ weight + o", D, "binomial", weights=weights)
    found = fit.sm
    agree([found.llf, found.aic, found.deviance], [fit.loglik, fit.aic, fit.deviance])
    agree(found.null_deviance, fit.null_deviance)
    agree([found.params, found.bse], [fit.coef, fit.se], rtol=1e-6)
    agree(found.predict(D[:3]), fit.fitted[:3])


def test_update_keeps_a_response_whole_and_notices_a_changed_offset():
    agree(
        lm("mpg / year ~ weight", D).update("I(1 / .) ~ .").coef, lm("year / mpg ~ weight", D).coef
    )
    data = D.copy()
    fit = lm("mpg ~ weight + offset(year)", data)
    data["year"] = data.year * 2
    with pytest.raises(ValueError, match="have changed"):
        fit.update()
