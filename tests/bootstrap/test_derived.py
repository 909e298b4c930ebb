"""derive and predict, against R and against the same statistic bootstrapped directly."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from recorded import agree, answers

from pyboot import (
    PybootWarning,
    boot,
    boot_array,
    boot_ci,
    boot_pval,
    empinf,
    envelope,
    glm,
    lm,
    set_seed,
    tsboot,
)
from pyboot.bootstrap.statistics.derived import _OfFunction
from pyboot.datasets import load
from pyboot.models import Solver

R_SAYS = answers("derived")
CITIES, NODAL = load("bigcity"), load("nodal")
RANDOM = np.random.default_rng(1)
DATA = pd.DataFrame(RANDOM.normal(size=(60, 3)), columns=["x", "z", "e"])
DATA = DATA.assign(y=1 + DATA.x + 2 * DATA.z + DATA.e, g=np.arange(60) % 8)
RATIOS = ["`(Intercept)` / u", lambda k: k.iloc[0] / k["u"]]


def digest(b):
    return [b.t0, b.t[0], b.t[-1], b.se]


@pytest.mark.parametrize("ratio", RATIOS)
def test_a_ratio_and_its_bca_are_rs(ratio):
    set_seed(3)
    b = boot(CITIES, "x ~ u", 299).derive(ratio)
    agree([digest(b), boot_ci(b, type="bca").bca], R_SAYS["ratio"])


@pytest.mark.filterwarnings("ignore:. of 199 replicates are separated")
def test_predictions_are_rs():
    set_seed(4)
    b = boot(NODAL, "r ~ acid + xray", 199, family="binomial")
    agree(
        digest(b.predict({"acid": [0, 1], "xray": [0, 1]}, "response")), R_SAYS["predictions"], 1e-6
    )


@pytest.mark.parametrize(
    "options", [{}, {"sim": "balanced"}, {"strata": "g"}, {"cluster": np.arange(60) // 2}]
)
@pytest.mark.parametrize("ratio", ["a / b", lambda k: k.a / k.b])
@pytest.mark.filterwarnings("ignore:Resampling within")
def test_it_is_the_direct_bootstrap(options, ratio):
    b = boot(DATA, "c(a = mean(y), b = sd(x))", 199, rng=1, **options).derive(ratio)
    direct = boot(DATA, "mean(y) / sd(x)", 199, rng=1, **options)
    for read in (
        digest,
        empinf,
        lambda b: boot_ci(b, 0.8).bca,
        boot_pval,
        lambda b: b.extend(50).t,
    ):
        agree(read(b), read(direct))


@pytest.mark.parametrize("sim", ["ordinary", "bayesian", "residual", "wild", "parametric"])
def test_a_chain_extends_and_pickles_under_each_scheme(sim):
    def chain(R):
        b = boot(DATA, "y ~ x + z", R, sim=sim, rng=1).predict(DATA[:3])
        return b.derive(lambda p: p.diff().iloc[1:]).derive("c(`1`, exp(`2`))")

    longer = pickle.loads(pickle.dumps(chain(99))).extend(100)
    agree(longer.t, chain(199).t)
    assert envelope(longer, level=0.8).overall.shape == (2, 2)
    assert np.isfinite(longer.summary().to_frame().iloc[:, 1:]).all(axis=None)


def test_a_series_can_be_derived_from():
    b = tsboot(DATA.y, "c(m = mean(x), s = sd(x))", 20, l=5, sim="fixed", rng=1)
    agree(b.derive("max(m, s)").t, b.t.max(axis=1))


def test_nothing_is_refitted_and_a_function_runs_by_blocks(monkeypatch):
    b, calls = boot(DATA, "y ~ x + z", 999, rng=1), []
    plain = _OfFunction._called
    monkeypatch.setattr(Solver, "refit", None)
    monkeypatch.setattr(_OfFunction, "_called", lambda *a: calls.append(1) or plain(*a))
    agree(b.derive(np.exp).t, np.exp(b.t))
    agree(b.predict(DATA[:1]).t, b.t @ [1, DATA.x[0], DATA.z[0]])
    assert len(calls) == 1


def test_a_function_with_state_gets_each_replicate_once():
    b, seen = boot(DATA, "mean(y)", 50, rng=1), []
    b.derive(lambda k: seen.append(k.iloc[0]) or 1.0)
    agree(seen, [b.t0, b.t])


def test_a_changed_variable_is_refused():
    scale = 1
    b = boot(DATA, "mean(y)", 199, rng=1).derive(lambda k: scale * k.iloc[0])
    scale = 2
    for use in (boot_ci, lambda b: b.extend(5)):
        with pytest.raises(ValueError, match="has changed"):
            use(b)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.filterwarnings("ignore::pyboot.PybootWarning")
def test_predictions_outlive_lost_levels_and_separation(family):
    data = DATA.assign(y=1 * (DATA.e > 0), level=["a"] * 2 + ["b"] * 4 + ["c"] * 54)
    data.loc[:5, "y"] = [0, 1] * 3
    new = pd.DataFrame({"level": ["a", "b", "c"], "x": 0.5})
    b = boot(data, "y ~ level + x", 60, family=family, rng=1)
    found = b.predict(new, type="response").t
    changed = data.astype({"y": float})
    same = boot(changed, "y ~ level + x", 60, family=family, rng=1)
    changed.loc[7, "y"] = 1 - changed.y[7]
    agree(same.predict(new, type="response").t, found)
    assert not np.isfinite(b.t).all()
    for rows, predicted in zip(boot_array(b, indices=True), found, strict=True):
        held = new.level.isin(data.level[rows])
        fit = glm("y ~ level + x", data.iloc[rows], family)
        agree(predicted[held], fit.predict(new[held], "response"), atol=1e-7)
        assert np.isnan(predicted[~held]).all()


def test_predictions_keep_offsets_learned_terms_and_missing_rows():
    data = DATA.assign(count=np.round(DATA.y**2), twice=2 * DATA.z)
    fit = glm("count ~ poly(x, 2) + z + twice + offset(e)", data, "poisson")
    new = data[:4].assign(x=[0, np.nan, 1, 2])
    with warnings.catch_warnings(action="ignore"):
        b = boot(data, fit, 30, rng=1).predict(new, "response")
        direct = boot(data, fit, 30, rng=1, f=lambda m: m.predict(new, "response"))
    agree(digest(b), digest(direct), 1e-7)


def test_values_that_are_not_finite_are_counted():
    b = boot([0, 0, 0, 1, 2], "c(m = mean(x))", 99, rng=1)
    with pytest.warns(PybootWarning, match=f"{(b.t == 0).sum()} of 99 replicates are infinite"):
        assert np.isnan(b.derive("1 / m").se)


@pytest.mark.filterwarnings("ignore:.*have no value")
def test_a_failed_replicate_stays_missing():
    b = boot([0, 0, 0, 1, 2], "c(m = mean(x[x > 0]))", 99, rng=1)
    assert b.failed
    assert np.array_equal(np.isnan(b.derive(lambda k: k.m > 1).t), np.isnan(b.t))


@pytest.mark.parametrize("contrast", ["3 + x - z", lambda k: 3 + k.x - k.z])
def test_a_contrast_gets_the_wild_test_of_the_same_coefficient(contrast):
    options = {"sim": "wild", "cluster": "g", "rng": 1}
    b = boot(DATA, "y ~ x + z", 99, **options).derive(contrast)
    other = boot(DATA, "y ~ x + I(x + z)", 99, **options)
    agree(boot_ci(b).wild - 3, boot_ci(other, index="x").wild, 1e-7)
    agree(boot_pval(b, 2.2), boot_pval(other, -0.8, index="x"))


@pytest.mark.parametrize("curved", ["x / z", "exp(x)", "abs(z)", "x * z"])
def test_few_clusters_have_no_default_test_of_a_curved_value(curved):
    b = boot(DATA, "y ~ x + z", 199, sim="wild", cluster="g", rng=1).derive(curved)
    with pytest.raises(ValueError, match="only the wild test holds its level"):
        boot_pval(b)
    with pytest.warns(PybootWarning, match="too short"):
        assert "wild" not in set(boot_ci(b).to_frame().type)


def test_a_permutation_tests_a_derived_value_only_of_one_predictor():
    b = boot(DATA, "e ~ x", 199, sim="permutation", rng=1).derive("exp(x)")
    tails = [(1 + (side * b.t >= side * b.t0).sum()) / 200 for side in (-1, 1)]
    agree(boot_pval(b), 2 * min(tails))
    b = boot(DATA, "y ~ x + z", 199, sim="permutation", permute="x", rng=1).derive("exp(x)")
    with pytest.warns(PybootWarning, match="several predictors"):
        assert boot_pval(b).isna().all()


@pytest.mark.parametrize(
    ("statistic", "message"),
    [("x + I(x^2)", "backticks"), ("1 + 2", "none of the terms"), ("w", "no column"), (3, "takes")],
)
def test_bad_statistics_are_refused(statistic, message):
    with pytest.raises((ValueError, TypeError), match=message):
        boot(DATA, lm("y ~ x + I(x^2)", DATA), 9, rng=1).derive(statistic)


def test_predict_needs_coefficients():
    with pytest.raises(ValueError, match="use derive"):
        boot(DATA, "mean(x)", 9, rng=1).predict(DATA)


def test_an_error_in_an_extension_keeps_the_derived_replicates():
    calls = []

    def fragile(x):
        calls.append(1)
        if len(calls) == 60:
            raise RuntimeError("no value")
        return x.mean()

    b = boot(DATA.y.to_numpy(), fragile, 20, rng=1).derive(np.exp)
    with pytest.raises(RuntimeError) as caught:
        b.extend(100)
    kept = caught.value.partial
    assert kept.R > 20
    agree(kept.t, np.exp(boot(DATA.y.to_numpy(), lambda x: x.mean(), kept.R, rng=1).t))


def test_a_position_in_place_of_a_name_gets_advice():
    b = boot([1.0, 2, 6], "c(a = mean(x), b = max(x))", 9, rng=1)
    with pytest.raises(KeyError, match=r"'a', 'b'.*\.iloc"):
        b.derive(lambda k: k[0] / k[1])
