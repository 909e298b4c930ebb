"""The wild bootstrap-t against a plain loop of refits, and against theory."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from recorded import agree

from pyboot import PybootWarning, boot, boot_ci, boot_pval, lm, set_seed
from pyboot.bootstrap.schemes.simulation import Wild
from pyboot.datasets import load

WEBB = np.sqrt([0.5, 1, 1.5])


def clustered(count, seed=0, sizes=(2, 12)):
    generator = np.random.default_rng(seed)
    g = np.arange(count).repeat(np.geomspace(*sizes, count).round().astype(int))
    x, z, noise = generator.normal(size=(3, count))[:, g] + generator.normal(size=(3, len(g)))
    columns = {"g": g, "x": x, "z": z, "y": 0.4 * x + z + noise, "treated": g % 2}
    data = pd.DataFrame(columns | {"w": generator.lognormal(size=len(g))})
    return data.sample(frac=1, random_state=seed).reset_index(drop=True)


def wild(data, model="y ~ x + z", R=199, cluster="g"):
    return boot(data, model, R, sim="wild", cluster=cluster, rng=1)


def by_refits(x, y, groups, null, patterns):
    """The data's |t| for the last column, and each pattern's, leaving out a cluster at a time."""
    others, y = x[:, :-1], y - null * x[:, -1]
    fitted = others @ np.linalg.lstsq(others, y)[0]
    responses = np.column_stack([y, (fitted + (y - fitted) * patterns[:, groups]).T])
    slopes = np.linalg.lstsq(x, responses)[0][-1]
    without = [
        np.linalg.lstsq(x[groups != g], responses[groups != g])[0][-1] for g in np.unique(groups)
    ]
    t = abs(slopes) / np.linalg.norm(without - slopes, axis=0)
    return t[1:] >= t[0] * (1 - 1e-9)


@pytest.mark.filterwarnings("ignore:With so few")
@pytest.mark.parametrize(("count", "cluster"), [(4, "g"), (6, "g"), (9, "g"), (20, "g"), (6, None)])
@pytest.mark.parametrize(
    ("terms", "tested"),
    [("z", "x"), ("z + I(2 * z)", "x"), ("factor(g) + z", "x"), ("x + z", "treated")],
)
def test_the_p_value_is_that_of_refitting(count, cluster, terms, tested):
    data = clustered(count, seed=count)
    fit = lm(f"y ~ {terms} + {tested} + offset(z^2)", data, weights="w")
    b = wild(data, fit, cluster=cluster)
    groups = data.g.to_numpy() if cluster else np.arange(len(data))
    if is_drawn := groups.max() > 12:
        patterns = 2.0 * np.concatenate(list(b.run.replay())) - 1
    else:
        patterns = np.array(list(product([*WEBB, *-WEBB] if count < 6 else [1, -1], repeat=count)))
    roots = np.sqrt(data.w.to_numpy())
    x, y = fit.model.design.x * roots[:, None], (data.y - data.z**2).to_numpy() * roots
    for null in (0, 0.3, -2, 50):
        extreme = by_refits(x, y, groups, null, patterns)
        expected = (extreme.sum() + is_drawn) / (len(extreme) + is_drawn)
        agree(boot_pval(b, null, index=tested), [expected])


def test_the_p_value_is_wildboottests():
    """Its counts of 8,192, by version 0.3.2 with bootstrap_type="13", lack the two that tie."""
    b = wild(load("Auto"), "mpg ~ weight + acceleration + horsepower + displacement", 99, "year")
    agree(boot_pval(b, index=[2, 3, 4]) * 8192 - 2, [6930, 318, 4462])


@pytest.mark.filterwarnings("ignore:One or two")
@pytest.mark.parametrize(
    "harden",
    [
        lambda d: d.assign(x=d.x.mask(d.index == 0, 3e4)),
        lambda d: d.assign(y=d.y.mask(d.index == 0, 1e8)),
        lambda d: d.assign(y=d.y + 1e5 * d.x),
        lambda d: d.assign(x=d.z + 1e-5 * d.x),
    ],
    ids=["leverage", "outlier", "tight fit", "collinear"],
)
def test_hard_designs_give_the_limits_of_refitting(harden):
    data, patterns = harden(clustered(8)), np.array(list(product([1, -1], repeat=8)))
    lower, upper = boot_ci(wild(data), type="wild", index="x").wild
    x, step = data.assign(one=1)[["one", "z", "x"]].to_numpy(), 1e-5 * (upper - lower)
    nulls = lower - step, lower + step, upper - step, upper + step
    p = [
        by_refits(x, data.y.to_numpy(), data.g.to_numpy(), null, patterns).mean() for null in nulls
    ]
    assert [value > 0.05 for value in p] == [False, True, True, False]


@pytest.mark.parametrize("rng", [None, 1])
@pytest.mark.parametrize("cluster", ["g", None])
def test_the_replicates_are_refits_but_need_no_responses(cluster, rng, monkeypatch):
    data, responses = clustered(9), Wild.responses
    fit = lm("y ~ x + I(2 * x) + z + offset(z^2)", data, weights="w")
    monkeypatch.delattr(Wild, "responses")
    set_seed(1)
    b = boot(data, fit, 5, sim="wild", cluster=cluster, rng=rng)
    boot_pval(b, index="x")
    refits = [
        smf.wls("I(y - z**2) ~ x + z", data.assign(y=y), weights=data.w).fit().params
        for y in responses(b.scheme, next(b.run.replay()))
    ]
    agree(b.t[:, [0, 1, 3]], np.array(refits))
    assert np.isnan(b.t[:, 2]).all()


@pytest.mark.parametrize("alternative", ["two-sided", "less", "greater"])
@pytest.mark.parametrize(
    "scale", [{}, {"hinv": np.exp}, {"h": np.negative}, {"h": np.exp, "hinv": np.reciprocal}]
)
@pytest.mark.parametrize("count", [7, 20])
def test_the_first_interval_inverts_the_default_test(count, scale, alternative):
    b, options = wild(clustered(count)), {"index": "x", "alternative": alternative, **scale}
    first = boot_ci(b, 0.9, **options).rows[0]
    assert first.type == "wild"
    for limit, outward in (first.lower, -1e-7), (first.upper, 1e-7):
        if np.isfinite(limit):
            inside, outside = (
                boot_pval(b, limit + s, **options).item() for s in (-outward, outward)
            )
            assert outside <= 0.1 < inside


def test_the_default_null_follows_hinv():
    b = wild(clustered(20))
    agree(boot_pval(b, hinv=np.exp), boot_pval(b))


@pytest.mark.parametrize("count", [8, 20])
@pytest.mark.parametrize(("y_unit", "x_unit"), [(1e-30, 1e30), (1e30, 1e-30), (1e30, 1e30)])
def test_units_and_origins_do_not_matter(count, y_unit, x_unit):
    data = clustered(count)
    moved = data.assign(y=(data.y + 1e5) * y_unit, x=(data.x - 1e5) * x_unit)
    plain, other = wild(data), wild(moved)
    agree(boot_pval(other, index="x"), boot_pval(plain, index="x"))
    limits = [boot_ci(b, type="wild", index="x").wild for b in (plain, other)]
    agree(limits[1] * x_unit / y_unit, limits[0])


@pytest.mark.filterwarnings("ignore:Dropped 4 rows of weight 0")
def test_a_cluster_of_weight_zero_has_no_say():
    data = clustered(9)
    data.loc[data.g == 3, ["w", "y"]] = 0, 1e9
    with_it, without = (
        wild(rows, lm("y ~ x", rows, weights="w")) for rows in (data, data[data.g != 3])
    )
    agree(boot_ci(with_it, type="wild").wild, boot_ci(without, type="wild").wild)


@pytest.mark.parametrize(
    ("model", "term"),
    [
        ("y ~ x + I(g == 5)", 2),
        ("y ~ x + I((g == 5) * (z > 0)) + factor(g)", 2),
        ("y ~ x + factor(g)", 0),
    ],
)
def test_a_coefficient_that_needs_one_cluster_has_no_test(model, term):
    b = wild(clustered(9, sizes=(10, 12)), model)
    with pytest.warns(PybootWarning, match="needs one cluster"):
        assert list(boot_pval(b, index=[1, term]).isna()) == [False, True]
    with pytest.warns(PybootWarning, match="needs one cluster"):
        assert np.isnan(boot_ci(b, index=term).wild).all()


def test_too_few_clusters_are_named_as_the_cause():
    with pytest.warns(PybootWarning, match="needs 4 clusters"):
        assert boot_pval(wild(clustered(3))).isna().all()
    with pytest.warns(PybootWarning, match="too few clusters"):
        assert list(boot_ci(wild(clustered(6)), 0.99, "wild", "x").wild) == [-np.inf, np.inf]


def test_two_treated_clusters_are_warned_of():
    with pytest.warns(PybootWarning, match="two clusters hold most"):
        boot_pval(wild(clustered(20), "y ~ x + I(g < 2)"))


def test_an_exact_fit_has_no_test():
    data = clustered(9)
    with pytest.warns(PybootWarning, match="exact|constant"):
        assert boot_pval(wild(data.assign(y=0.1 + data.x / 3))).isna().all()


def test_the_type_is_for_wild_coefficients_only():
    with pytest.raises(ValueError, match="sim='wild'"):
        boot_pval(boot(clustered(9), "y ~ x", 9), type="wild")
    b = wild(clustered(9))
    own = boot_pval(b, t0=b.t0[1], t=b.t[:, 1])
    agree(own, boot_pval(b, type="perc", index=1))


def test_eight_uneven_clusters_hold_the_level():
    """The percentile interval rejects about 20% here. With 200 samples, 5% has an error of 1.5."""
    samples = (clustered(8, seed, (5, 50)) for seed in range(200))
    assert 0.02 < np.mean([boot_pval(wild(d), 0.4, index="x").item() < 0.05 for d in samples]) < 0.1
