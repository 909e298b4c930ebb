import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from recorded import agree

from pyboot import boot, cv_glm, glm, lm
from pyboot.data import Table
from pyboot.models import model_on

pytestmark = pytest.mark.filterwarnings("ignore:.*Dropped")
families = sm.families
NEGATIVE_BINOMIAL = families.NegativeBinomial(alpha=0.5)


@pytest.fixture(params=["complete", "missing", "missing, with repeated labels"])
def d(request):
    rng = np.random.default_rng(1)
    x, t, n = rng.normal(size=90), rng.uniform(1, 3, 90), rng.integers(3, 9, 90)
    s, count = rng.binomial(n, 1 / (1 + np.exp(-x))), rng.poisson(t * np.exp(x / 2))
    columns = {"x": x, "t": t, "s": s, "f": n - s, "count": count, "hit": 1.0 * (s > 2)}
    data = pd.DataFrame(columns | {"y": rng.gamma(4, np.exp(x / 3)), "z": rng.normal(size=90)})
    if "missing" in request.param:
        data.loc[[4, 17], "z"] = np.nan
    return data.set_axis(data.index // 2 if "repeated" in request.param else data.index[::-1])


PAIRS = {
    "ols": lambda d: (smf.ols("y ~ center(x) + z", d), lm("y ~ center(x) + z", d)),
    "knots": lambda d: (smf.ols("y ~ bs(x, df=5) + z", d), lm("y ~ bs(x, df=5) + z", d)),
    "wls": lambda d: (smf.wls("y ~ z", d, weights=d.t), lm("y ~ z", d, weights="t")),
    "logit": lambda d: (smf.logit("hit ~ z", d), glm("hit ~ z", d, "binomial")),
    "probit": lambda d: (smf.probit("hit ~ z", d), glm("hit ~ z", d, "binomial", "probit")),
    "exposure": lambda d: (
        smf.poisson("count ~ z", d, exposure=d.t),
        glm("count ~ z + offset(log(t))", d, "poisson"),
    ),
    "offset and exposure": lambda d: (
        smf.glm("count ~ z", d, family=families.Poisson(), exposure=d.t, offset=d.x / 2),
        glm("count ~ z + offset(log(t) + x/2)", d, "poisson"),
    ),
    "var_weights": lambda d: (
        smf.glm("y ~ z", d, family=families.Gamma(families.links.Log()), var_weights=d.t),
        glm("y ~ z", d, "Gamma", "log", weights="t"),
    ),
    "counts": lambda d: (
        smf.glm("s + f ~ z", d, family=families.Binomial()),
        glm("cbind(s, f) ~ z", d, "binomial"),
    ),
    "computed counts": lambda d: (
        smf.glm("I(s + 1) + Q('f') ~ z", d, family=families.Binomial()),
        glm("cbind(s + 1, f) ~ z", d, "binomial"),
    ),
}


def results(d, fit):
    return [cv_glm(d, fit, 4, rng=1).delta, boot(d, fit, 5, rng=1).t]


@pytest.mark.parametrize("kind", PAIRS)
def test_a_statsmodels_fit_lends_its_specification(d, kind):
    theirs, ours = PAIRS[kind](d)
    agree(results(d, theirs.fit()), results(d, pickle.loads(pickle.dumps(ours))))


def test_array_weights_follow_their_rows(d):
    d = d.reset_index(drop=True)
    fit, rows = smf.wls("y ~ z", d, weights=d.t).fit(), d[70::-1]
    agree(results(rows, fit), results(rows, lm("y ~ z", d, weights="t")))
    with pytest.raises(ValueError, match="weights as an array"):
        cv_glm(rows.reset_index(drop=True), fit)


@pytest.mark.parametrize(
    "family", [families.NegativeBinomial(alpha=0.5), families.Tweedie(var_power=1.5)]
)
def test_any_statsmodels_family(d, family):
    theirs, ours = (
        smf.glm("count ~ x", d, family=family).fit(tol=1e-14),
        glm("count ~ x", d, family),
    )
    got = [ours.coef, ours.se, ours.deviance, ours.null_deviance]
    agree(got, [theirs.params, theirs.bse, theirs.deviance, theirs.null_deviance], rtol=1e-6)


class OLS(sm.OLS):
    """Has the name of statsmodels' class, but is free to fit in another way."""


def test_a_subclass_is_refitted_by_statsmodels(d):
    assert "in statsmodels" in cv_glm(d, OLS.from_formula("y ~ x", d).fit(), 2, rng=1).method


def emptied(fit):
    fit.remove_data()
    return fit


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda d: sm.OLS(d.y, d.x).fit(), "from a formula"),
        (lambda d: smf.glm("y ~ x", d, freq_weights=d.s + 1).fit(), "freq_weights"),
        (lambda d: smf.ols("y ~ I(s ^ 2)", d).fit(), "means something else"),
        (lambda d: smf.ols("y ~ x", d).fit_regularized(alpha=0.5), "penalized"),
        (lambda d: smf.ols("y ~ x", d).fit_regularized(alpha=1e-7), "penalized"),
        (lambda d: smf.ols("y ~ x", d).fit_regularized(alpha=1e-7, refit=True), "penalized"),
        (lambda d: smf.ols("y ~ x", d).fit(cov_type="HAC", cov_kwds={"maxlags": 2}), "HAC"),
        (lambda d: smf.ols("y ~ x", d).fit().get_robustcov_results("cluster", groups=d.s), "clus"),
        (lambda d: smf.ols("y ~ x", d).fit(cov_type="fixed scale"), "fixed scale"),
        (lambda d: smf.glm("y ~ x", d).fit(scale=1.0), "scale=1,"),
        (lambda d: smf.glm("s ~ x", d, family=families.Poisson()).fit(scale="dev"), "scale="),
        (lambda d: smf.glm("s ~ x", d, family=NEGATIVE_BINOMIAL).fit(scale="X2"), "scale="),
        (lambda d: emptied(smf.ols("y ~ x", d).fit()), "remove_data"),
        (lambda d: emptied(smf.glm("y ~ x", d).fit()), "remove_data"),
        (lambda d: lm("y ~ x", d, subset=range(50)), "subset="),
    ],
)
@pytest.mark.parametrize("d", ["missing"], indirect=True)
def test_fits_that_cannot_be_repeated_are_refused(d, make, message):
    fit = make(d)
    with pytest.raises((ValueError, TypeError), match=message):
        cv_glm(d, fit)


def test_a_pearson_scale_makes_a_quasi_family(d):
    theirs = smf.glm("count ~ z", d, family=families.Poisson(), var_weights=d.t)
    scaled, plain = theirs.fit(scale="X2"), theirs.fit()
    assert model_on(Table(d), scaled).dispersion == pytest.approx(scaled.scale, rel=1e-5)
    assert model_on(Table(d), plain).dispersion == 1
    counts = smf.glm("s + f ~ z", d, family=families.Binomial()).fit(scale="X2")
    assert model_on(Table(d), counts).family.name == "quasibinomial"


def test_a_clustered_fit_needs_its_clusters(d):
    theirs = smf.ols("y ~ x", d)
    clustered = theirs.fit(cov_type="cluster", cov_kwds={"groups": d.s})
    with pytest.raises(ValueError, match="cluster="):
        boot(d, clustered, 5)
    agree(boot(d, clustered, 5, cluster="y", rng=1).t, boot(d, "y ~ x", 5, cluster="y", rng=1).t)
    agree(cv_glm(d, clustered, groups="s").delta, cv_glm(d, "y ~ x", groups="s").delta)
    agree(results(d, theirs.fit(cov_type="HC3")), results(d, theirs.fit()))


@pytest.mark.parametrize("options", [{"var_power": 2.5}, {"var_power": 1.5, "eql": True}])
def test_a_tweedie_fit_without_a_likelihood_has_no_aic(d, options):
    assert np.isnan(glm("y ~ x", d, families.Tweedie(**options)).aic)
    assert np.isfinite(glm("y ~ x", d, families.Tweedie(var_power=1.5)).aic)
