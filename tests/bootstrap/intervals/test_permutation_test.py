"""Permutations of a formula, against refitting each one with statsmodels, and against theory."""

import itertools

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from recorded import agree

from pyboot import PybootWarning, boot, boot_array, boot_pval, glm, lm
from pyboot.bootstrap.statistics import shuffled

R = 39
EVEN, UNEVEN = np.arange(48) % 8, np.arange(8).repeat([2, 3, 4, 5, 6, 8, 9, 11])


def sample(seed=0, n=48):
    r = np.random.default_rng(seed)
    z = r.normal(size=n)
    return pd.DataFrame(
        {
            "z": z,
            "x": z + r.normal(size=n),
            "y": 2 * z + r.normal(size=n),
            "w": r.uniform(0.5, 3, n),
            "f": r.permutation(np.resize(["a", "b", "c"], n)),
            "count": r.poisson(np.exp(z / 2)),
            "trials": r.integers(8, 12, n),
        }
    )


def permuted(data, statistic, R=R, **options):
    return boot(data, statistic, R, sim="permutation", rng=1, **options)


def agrees_with(b, statistics):
    """The first of the statistics is that of the data."""
    t = np.array(statistics)
    agree(boot_pval(b, alternative="greater")["x"], np.mean(t >= t[0] - 1e-9))
    agree(boot_pval(b, alternative="less")["x"], np.mean(t <= t[0] + 1e-9))
    agree(boot_pval(b)["x"], np.mean(abs(t) >= abs(t[0]) - 1e-9))


def orders(b):
    return [np.arange(b.units.size), *boot_array(b, indices=True)]


@pytest.mark.parametrize("permute", [None, "x", "y"])
@pytest.mark.parametrize("strata", [None, "f"])
def test_it_is_freedman_and_lanes_test_of_a_robust_t(permute, strata):
    d = sample()
    b = permuted(d, lm("y ~ x + z", d, weights="w"), permute=permute, strata=strata)
    constants = pd.get_dummies(d.f) if strata else np.ones(len(d))
    x = np.column_stack([d.x, d.z, constants]) * np.sqrt(d[["w"]].to_numpy())
    reduced = sm.OLS((d.y * d.w**0.5).to_numpy(), x[:, 1:]).fit()
    fits = (
        sm.OLS(reduced.fittedvalues + reduced.resid[o], x).fit("pinv", "HC3") for o in orders(b)
    )
    agrees_with(b, [fit.tvalues[0] for fit in fits])


def test_a_glm_is_tested_by_the_scores_of_the_reduced_fit():
    d = sample()
    b = permuted(d, "count ~ x + z + offset(log(w))", family="poisson", permute="x")
    z = sm.add_constant(d.z.to_numpy())
    reduced = sm.GLM(d["count"].to_numpy(), z, sm.families.Poisson(), exposure=d.w).fit(tol=1e-12)
    roots = np.sqrt(np.asarray(reduced.mu))

    def adjusted(v):
        return sm.OLS(v, z * roots[:, None]).fit().resid

    x, e = adjusted(d.x.to_numpy() * roots), np.asarray(reduced.resid_pearson)
    scores = [x * adjusted(e[order]) for order in orders(b)]
    agrees_with(b, [s.sum() / np.linalg.norm(s) for s in scores])


def clustered_t(y, x, groups):
    return sm.OLS(y, x).fit(cov_type="cluster", cov_kwds={"groups": groups}).tvalues[0]


def test_even_clusters_swap_their_residuals_row_for_row():
    d = sample()
    b, x = permuted(d, "y ~ x + z", cluster=EVEN), np.column_stack([d.x, d.z, np.ones(48)])
    e = sm.OLS(d.y.to_numpy(), x[:, 1:]).fit().resid.reshape(6, 8)
    agrees_with(b, [clustered_t(e[:, order].ravel(), x, EVEN) for order in orders(b)])


def test_uneven_clusters_swap_their_treatment():
    treated = np.array([0, 1, 1, 0, 1, 0, 0, 1])
    d = sample().assign(x=treated[UNEVEN])
    b = permuted(d, "y ~ x + z", cluster=UNEVEN, permute="x")
    designs = [np.column_stack([treated[o][UNEVEN], d.z, np.ones(48)]) for o in orders(b)]
    agrees_with(b, [clustered_t(d.y.to_numpy(), x, UNEVEN) for x in designs])
    for statistic in ("mean(y[x == 1])", lambda d: d.y[d.x == 1].mean()):
        t = permuted(d, statistic, cluster=UNEVEN, permute="x").t
        agree(t, [d.y[x[:, 0] == 1].mean() for x in designs[1:]])


def test_uneven_clusters_swap_a_response_that_is_constant_in_each():
    d = sample()[:8].iloc[UNEVEN].reset_index(drop=True)
    b, x = permuted(d, "y ~ x + z", cluster=UNEVEN), np.column_stack([d.x, d.z, np.ones(48)])
    e = sm.OLS(d.y, x[:, 1:]).fit().resid.groupby(UNEVEN).first().to_numpy()
    agrees_with(b, [clustered_t(e[order][UNEVEN], x, UNEVEN) for order in orders(b)])


@pytest.mark.parametrize(
    ("statistic", "permute"),
    [("y ~ x", "x"), ("y ~ x", None), ("cor(x, y)", "x"), (lambda d, i: 0, None)],
)
def test_uneven_clusters_cannot_swap_what_varies_in_them(statistic, permute):
    with pytest.raises(ValueError, match="constant within each"):
        permuted(sample(), statistic, cluster=UNEVEN, permute=permute)


@pytest.mark.parametrize(
    ("permute", "tested"),
    [
        ("x", ["x", "x:fb", "x:fc"]),
        ("f", ["fb", "fc", "x:fb", "x:fc"]),
        ("z", ["poly(z, 2)1", "poly(z, 2)2"]),
        ("y", ["x", "fb", "fc", "poly(z, 2)1", "poly(z, 2)2", "x:fb", "x:fc"]),
    ],
)
def test_only_the_terms_that_were_tested_get_a_p_value(permute, tested):
    b = permuted(sample(), "exp(y) ~ x * f + poly(z, 2)", permute=permute)
    assert list(boot_pval(b).dropna().index) == tested
    assert repr(b).count("not tested") == len(b.names) - len(tested)
    assert "bias" not in repr(b)


def test_a_term_that_the_permutations_cannot_move_gets_none():
    d = sample().assign(time=np.arange(48) // 8)
    with pytest.warns(PybootWarning, match="no variation: fb, fc"):
        assert boot_pval(permuted(d, "y ~ x + f", strata="f")).count() == 1
    with pytest.warns(PybootWarning, match="No permutation changed"):
        b = permuted(d, "y ~ time", cluster=EVEN)
    with pytest.warns(PybootWarning, match="same value"):
        assert boot_pval(b).count() == 0


def test_units_origins_and_other_effects_do_not_matter():
    d = sample()
    moved = d.assign(x=1e-9 * d.x + 1e-4, z=1e12 * d.z, y=1e7 * (d.y + 50 * d.z + 1e4))
    agree(*(boot_pval(permuted(each, "y ~ x + z", 199))["x"] for each in (d, moved)))


def test_a_perfect_fit_has_the_exact_p_value():
    d = pd.DataFrame({"x": [0, 0, 0, 1, 1, 1], "y": [0.1, 0.1, 0.1, 0.7, 0.7, 0.7]})
    assert boot_pval(permuted(d, "y ~ x", 9999))["x"] == pytest.approx(2 / 20, abs=0.01)


@pytest.mark.parametrize(
    ("formula", "family", "permute"),
    [
        ("y ~ x * f + z", None, "f"),
        ("y ~ I(x * z) + z + I(2 * z)", None, "x"),
        ("log(w) ~ x - 1", None, "w"),
        ("count ~ z + x + offset(log(w))", "poisson", "w"),
        ("w ~ f + x", "Gamma(log)", "x"),
        ("cbind(count, trials - count) ~ x + z", "binomial(probit)", "x"),
    ],
)
def test_a_block_of_shuffles_is_built_once_and_equals_refits(formula, family, permute, monkeypatch):
    d, built, build = sample(), itertools.count(), shuffled.build
    monkeypatch.setattr(shuffled, "build", lambda *args: (next(built), build(*args))[1])
    b = permuted(d, formula, 8, family=family, permute=permute)
    assert next(built) == 1
    frames = (d.assign(**{permute: d[permute].to_numpy()[o]}) for o in orders(b)[1:])
    agree(b.t, [glm(formula, frame, family).coef for frame in frames], rtol=1e-8)


def test_separated_shuffles_are_infinite_and_the_test_is_fishers():
    d = pd.DataFrame({"x": [0] * 5 + [1] * 5, "y": [0, 0, 0, 0, 1, 0, 1, 1, 1, 1]})
    with pytest.warns(PybootWarning, match="separated"):
        b = permuted(d, "y ~ x", 1999, family="binomial", permute="x")
    assert boot_pval(b, alternative="greater")["x"] == pytest.approx(26 / 252, abs=0.02)


def test_rows_of_no_weight_are_not_shuffled():
    d = sample().assign(w=np.arange(48))
    with pytest.warns(PybootWarning, match="Dropped 1 row of weight 0"):
        b = permuted(d, lm("y ~ x", d, weights="w"))
    assert boot_pval(b).equals(boot_pval(permuted(d[1:], lm("y ~ x", d[1:], weights="w"))))
