"""boot and cv_glm of any statsmodels fit, against fitting its formula to each set of rows."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from recorded import agree
from statsmodels.miscmodels.ordinal_model import OrderedModel

from pyboot import PybootWarning, boot, boot_array, cv_glm

pytestmark = pytest.mark.filterwarnings("ignore::Warning:statsmodels")

_rng = np.random.default_rng(5)
N = 90
D = pd.DataFrame({"x": _rng.normal(size=N), "f": _rng.choice(list("abc"), N)})
D = D.assign(g=np.arange(N) % 15, t=_rng.uniform(1, 3, N), event=_rng.binomial(1, 0.7, N))
D["y"] = D.x + _rng.normal(size=15)[D.g] + _rng.standard_t(4, N)
D["n"] = _rng.negative_binomial(2, 1 / (1 + D.t * np.exp(D.x / 2)))
D["k"] = np.digitize(D.y, [-0.7, 0.7])
D["grade"] = pd.Categorical.from_codes(D.k, ["low", "mid", "high"], ordered=True)
D.index = D.index[::-1] * 2
LASSO = {"alpha": 0.1, "L1_wt": 0.5}
HUBER = {"update_scale": False}

# Each has a way to fit it, and the options that its result does not record.
MODELS = {
    "negative binomial": (
        lambda d: smf.negativebinomial("n ~ x + f", d, exposure=d.t).fit(disp=0, maxiter=99),
        None,
    ),
    "quantile": (lambda d: smf.quantreg("y ~ x", d).fit(q=0.8), None),
    "robust": (lambda d: smf.rlm("y ~ x", d, M=sm.robust.norms.TukeyBiweight()).fit(), None),
    "fixed scale": (lambda d: smf.rlm("y ~ x", d).fit(**HUBER), HUBER),
    "elastic net": (lambda d: smf.ols("y ~ x + f", d).fit_regularized(**LASSO), LASSO),
    "l1": (lambda d: smf.logit("event ~ x + t", d).fit_regularized(alpha=0.5, disp=0), None),
    "constrained": (
        lambda d: smf.glm("n ~ x + t", d, family=sm.families.Poisson()).fit_constrained("x = t"),
        None,
    ),
    "multinomial": (lambda d: smf.mnlogit("k ~ x", d).fit(disp=0), None),
    "ordinal": (
        lambda d: OrderedModel.from_formula("grade ~ x", d, distr="logit").fit(
            method="bfgs", disp=0
        ),
        None,
    ),
    "cox": (
        lambda d: smf.phreg("t ~ x + f", d, status="event", strata="k", ties="efron").fit(),
        None,
    ),
}
GROUPED = {
    "gee": lambda d: smf.gee("y ~ x", "g", d, cov_struct=sm.cov_struct.Exchangeable()).fit(),
    "mixed": lambda d: smf.mixedlm("y ~ x", d, groups="g").fit(reml=False),
}


def params(result):
    return np.ravel(result.params, order="F")


@pytest.mark.parametrize("name", MODELS)
def test_a_replicate_is_the_fit_to_its_rows(name):
    fit, options = MODELS[name]
    b = boot(D, fit(D), 2, rng=1, fit_options=options)
    agree(b.t0, params(fit(D)))
    assert len(b.names) == len(b.t0)
    for t, rows in zip(b.t, boot_array(b, indices=True), strict=True):
        agree(t, params(fit(D.iloc[rows].reset_index())), rtol=1e-6)


@pytest.mark.filterwarnings("ignore:Resampling only 15 clusters")
@pytest.mark.parametrize("name", GROUPED)
def test_a_group_that_is_drawn_twice_is_two_groups(name):
    fit = GROUPED[name](D)
    b = boot(D, fit, 1, cluster="g", rng=1)
    drawn = [D[D.g == g].assign(g=i) for i, g in enumerate(boot_array(b, indices=True)[0])]
    agree(b.t[0], params(GROUPED[name](pd.concat(drawn, ignore_index=True))), rtol=1e-4)
    for cluster in (None, "f"):
        with pytest.raises(ValueError, match="has groups"):
            boot(D, fit, 2, cluster=cluster, rng=1)


FOLDS = np.arange(N) % 3


def held_out(fit, predict=lambda result, rows: result.predict(rows)):
    return pd.concat([predict(fit(D[k != FOLDS]), D[k == FOLDS]) for k in range(3)]).loc[D.index]


def test_held_out_rows_are_predicted_with_their_exposures():
    fit = MODELS["negative binomial"][0]
    want = held_out(fit, lambda result, rows: result.predict(rows, exposure=rows.t))
    cv = cv_glm(D, fit(D), folds=FOLDS)
    agree([cv.predictions, cv.delta[0]], [want, np.mean((D.n - want) ** 2)], rtol=1e-6)


def test_a_stateful_transform_learns_from_the_training_rows_and_another_is_refused():
    def fit(d, term="standardize(np.exp(x))"):
        return smf.ols(f"y ~ {term} + f", d).fit_regularized(**LASSO)

    agree(cv_glm(D, fit(D), folds=FOLDS, fit_options=LASSO).predictions, held_out(fit))
    with pytest.raises(ValueError, match="uses other rows"):
        cv_glm(D, fit(D, "I(x - x.mean())"), 3, fit_options=LASSO)


def test_classes_are_scored_as_classes():
    fit = MODELS["multinomial"][0]
    chances = held_out(fit).to_numpy()
    found = [cv_glm(D, fit(D), folds=FOLDS, cost=cost).delta[0] for cost in (None, "log_loss")]
    agree(found, [np.mean(chances.argmax(1) != D.k), -np.log(chances[range(N), D.k]).mean()])
    assert boot(D, fit(D), 2, rng=1).names[1:3] == ["1:x", "2:Intercept"]


@pytest.mark.parametrize(
    ("name", "options"),
    [("elastic net", None), ("elastic net", {"alpha": 0.1}), ("fixed scale", {})],
)
def test_an_option_that_is_missing_or_wrong_is_refused(name, options):
    with pytest.raises(ValueError, match="fit_options"):
        boot(D, MODELS[name][0](D), 2, fit_options=options)


@pytest.mark.parametrize("model", [smf.ols, smf.rlm])
def test_a_filtered_frame_works_when_it_is_the_data(model):
    part = D[D.t > 1.5].assign(x=lambda d: d.x.mask(d.x > 1.5))
    fit = model("y ~ x", part).fit()
    for data in (part, part.reset_index(drop=True)):
        with pytest.warns(PybootWarning, match="Dropped"):
            b = boot(data, fit, 2, rng=1)
        rows = part.dropna().iloc[boot_array(b, indices=True)[0]]
        agree(b.t[0], model("y ~ x", rows).fit().params)
    with pytest.raises(ValueError, match="rows"):
        boot(D, fit, 2)


def test_a_result_pickles_whatever_its_formula_uses():
    b = boot(D, smf.rlm("y ~ center(np.log(t))", D).fit(), 2, rng=1)
    agree(pickle.loads(pickle.dumps(b)).extend(1).t, b.extend(1).t)


def test_other_rows_are_refused():
    data = D.copy()
    fit = smf.rlm("y ~ x", data).fit()
    with pytest.raises(ValueError, match="made on another y"):
        boot(D.assign(y=D.t), fit, 2)
    data["x"] = data.t
    with pytest.raises(ValueError, match="have changed"):
        boot(data, fit, 2)


def test_a_resample_that_loses_a_level_has_no_value():
    data = D.assign(f=["rare", *D.f[1:]])
    with pytest.warns(PybootWarning, match="lost a level"):
        b = boot(data, smf.rlm("y ~ f", data).fit(), 8, rng=1)
    assert (np.isnan(b.t[:, 0]) == (boot_array(b)[:, 0] == 0)).all()


def test_refits_that_do_not_converge_are_counted():
    with pytest.warns(Warning, match="converge"):
        fit = smf.negativebinomial("n ~ x", D).fit(disp=0, maxiter=2)
    with pytest.warns(PybootWarning, match="all rows did not converge"):
        assert boot(D, fit, 3, rng=1).failed == 3


def test_a_fit_that_depends_on_the_order_of_its_rows_is_refused():
    fit = smf.glsar("y ~ x", D, rho=1).iterative_fit()
    for resample in (boot, cv_glm):
        with pytest.raises(ValueError, match="order of its rows"):
            resample(D, fit, 5)


def test_held_out_rows_keep_their_exposures():
    def fit(d):
        return sm.NegativeBinomialP.from_formula("n ~ x", d, p=1, exposure=d.t).fit(disp=0)

    held = np.arange(N) % 2 == 0
    found = cv_glm(D, fit(D), folds=held * 1).predictions[held]
    intercept, slope, _ = fit(D[~held]).params
    agree(found, (D.t * np.exp(intercept + slope * D.x))[held], rtol=1e-4)
