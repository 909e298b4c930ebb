"""Several samples, strata of several columns, auc, and positions to predict."""

from collections import deque

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from pyboot import (
    abc_ci,
    boot,
    boot_array,
    boot_ci,
    boot_pval,
    cv_glm,
    empinf,
    runif,
    set_seed,
    tsboot,
)
from pyboot.datasets import load
from tests.recorded import agree, answers

R_SAYS = answers("designs")
AUTO, CITY, NODAL = load("Auto"), load("city"), load("nodal")
EUROPE, JAPAN = (AUTO[AUTO.origin == k] for k in (2, 3))
X, Y = EUROPE.mpg.to_numpy(), JAPAN.mpg.to_numpy()


def gap(a, b):
    return np.median(a) - np.log(b).mean()


def plainly(function):
    """The same function, which its state keeps from running by blocks."""
    calls = deque(maxlen=1)
    return lambda *args: (calls.append(None), function(*args))[1]


FORMS = {
    "arrays": ((X, Y), gap),
    "lists": ((list(X), list(Y)), plainly(gap)),
    "series": ((EUROPE.mpg, JAPAN.mpg), gap),
    "frames": ((EUROPE, JAPAN), lambda a, b: a.mpg.median() - np.log(b.mpg).mean()),
    "expression": ((EUROPE.mpg, Y), "median(x) - mean(log(y))"),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("sim", ["ordinary", "balanced", "permutation"])
def test_samples_have_rs_digits(form, sim):
    set_seed(1)
    b = boot(*FORMS[form], 20, sim=sim)
    agree(b.t, R_SAYS[f"samples {sim}"])
    assert (b.run.values.computed == "by blocks") == (form in ("arrays", "series", "frames"))


@pytest.mark.parametrize("form", FORMS)
def test_the_influence_of_samples_is_each_ones_jackknife(form):
    left = [(len(X) - 1) * (gap(X, Y) - gap(np.delete(X, i), Y)) for i in range(len(X))]
    right = [(len(Y) - 1) * (gap(X, Y) - gap(X, np.delete(Y, i))) for i in range(len(Y))]
    agree(empinf(None, *FORMS[form]), left + right)


def test_bca_and_abc_of_samples_are_those_of_strata():
    both, joined = pd.concat([EUROPE, JAPAN]), "mean(mpg[origin == 2]) / mean(mpg[origin == 3])"
    want = boot_ci(boot(both, joined, 999, strata="origin", rng=1), type="bca").bca
    for statistic in ("mean(x) / mean(y)", lambda a, b: a.mean() / b.mean()):
        agree(boot_ci(boot((X, Y), statistic, 999, rng=1), type="bca").bca, want)
    agree(abc_ci((X, Y), "mean(x) / mean(y)").abc, abc_ci(both, joined, strata="origin").abc)
    with pytest.raises(ValueError, match="abc_ci needs"):
        abc_ci((X, Y), gap)


@pytest.mark.parametrize("sim", ["ordinary", "permutation"])
def test_an_expression_of_three_samples_equals_the_function(sim):
    samples = (X, Y, np.arange(7))
    text = "c(mean(x[x > median(y)] - mean(z)), sd(c(x, z)), length(y), max(rank(z)), mad(y))"

    def function(x, y, z):
        mad = 1.4826 * stats.median_abs_deviation(y)
        above = x[x > np.median(y)]
        return (
            above.mean() - z.mean(),
            np.r_[x, z].std(ddof=1),
            len(y),
            stats.rankdata(z).max(),
            mad,
        )

    agree(*(boot(samples, each, 30, sim=sim, rng=1).t for each in (text, plainly(function))))


def test_an_expression_drops_each_samples_missing_values():
    with pytest.warns(match="missing"):
        b = boot((np.r_[np.nan, X], Y), "mean(x) - mean(y)", 20, rng=1)
    assert b.dropped == 1
    agree(b.t, boot((X, Y), "mean(x) - mean(y)", 20, rng=1).t)


@pytest.mark.parametrize(
    ("spread", "statistic"),
    [(1, "mean(x) - mean(y)"), (3, "(mean(x) - mean(y)) / sqrt(var(x) / 15 + var(y) / 40)")],
)
def test_pooling_holds_its_level(spread, statistic):
    rng = np.random.default_rng(1)
    pairs = ((spread * rng.normal(size=15), rng.normal(size=40)) for _ in range(200))
    found = [
        boot_pval(boot(pair, statistic, 79, sim="permutation", rng=rng)).item() for pair in pairs
    ]
    assert 0.02 <= np.mean(np.array(found) <= 0.05) <= 0.09


@pytest.mark.parametrize(
    ("statistic", "options", "message"),
    [
        ("mean(x - y)", {}, "independent"),
        ("cor(x, y)", {}, "independent"),
        ("np.std(x) - sd(y)", {}, "Python function"),
        ("mean(as.numeric(factor(y)))", {}, "cannot be recomputed"),
        ("y ~ x", {}, "one frame"),
        (lambda a: a.mean(), {}, "2 arguments"),
        (gap, {"strata": np.ones(len(X) + len(Y))}, "tuple"),
        (gap, {"stype": "w"}, "stype"),
        (gap, {"sim": "parametric", "ran_gen": print}, "tuple"),
        (gap, {"sim": "permutation", "permute": "x"}, "tuple"),
    ],
)
def test_what_samples_cannot_do_is_refused(statistic, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        boot((X, Y), statistic, 9, **options)


def test_a_series_is_no_tuple():
    with pytest.raises(ValueError, match="Only boot"):
        tsboot((X, Y), gap, 9, 5, "fixed")


@pytest.mark.filterwarnings("ignore:Resampling within")
@pytest.mark.parametrize("strata", [["stage", "xray"], NODAL[["stage", "xray"]]])
def test_strata_of_several_columns_are_rs_interaction(strata):
    set_seed(1)
    agree(boot(NODAL, "mean(r)", 20, strata=strata).t, R_SAYS["crossed"])
    given = (strata, NODAL.stage + 2 * NODAL.xray)
    agree(*(cv_glm(NODAL, "r ~ acid", K=3, strata=each, rng=1).delta for each in given))


def test_a_misspelt_column_among_strata_is_named():
    with pytest.raises(ValueError, match="'xrai' is no column"):
        boot(NODAL, "mean(r)", 9, strata=["stage", "xrai"])


def test_auc_is_the_mann_whitney_share():
    data = AUTO.assign(side=np.where(AUTO.origin == 1, "west", "east"))
    b = boot(data, "c(auc(side, cylinders), auc(y = origin == 1, score = cylinders))", 9, rng=1)
    for t, rows in zip(b.t, boot_array(b, indices=True), strict=True):
        east, west = (group for _, group in data.iloc[rows].groupby("side").cylinders)
        agree(t, [stats.mannwhitneyu(west, east).statistic / len(west) / len(east)] * 2)
    with pytest.raises(ValueError, match="first argument"):
        boot(AUTO, "auc(weight, origin == 1)", 9)


def test_quantiles_are_named_by_percentage():
    assert boot(X, "c(q = quantile(x, c(0.025, 0.5)))", 9).names == ["q[2.5%]", "q[50%]"]


def error(d, i, j):
    return d.u[i].mean() - d.u.values[j]


@pytest.mark.filterwarnings("ignore:Resampling within")
@pytest.mark.parametrize("function", [error, lambda d, i, j: plainly(error)(d, i, j)])
@pytest.mark.parametrize(
    ("name", "m", "strata"),
    [("m", 2, None), ("m over strata", 2, [1, 2] * 5), ("m by stratum", [1, 2], [1, 2] * 5)],
)
def test_m_has_rs_digits(function, name, m, strata):
    set_seed(1)
    b = boot(CITY, function, 20, m=m, strata=strata)
    agree([b.t0, b.t, runif(1)], R_SAYS[name])
    assert (b.run.values.computed == "by blocks") == (function is error)
    assert boot_array(b).sum(axis=1).tolist() == [10] * 20


def test_a_function_keeps_its_own_m():
    agree(boot(X, lambda x, m: x.mean() * m, 9, m=3).t0, 3 * X.mean())
    agree(boot(X, lambda x, **own: x.mean() * own["m"], 9, m=3).t0, 3 * X.mean())


def test_values_that_are_labelled_by_row_go_by_position():
    labelled, bare = lambda d, i, j: d.u[i].mean() - d.u[j], error
    agree(*(boot(CITY, each, 30, m=2, rng=1).t for each in (labelled, bare)))
    labelled, bare = lambda a, b: b.nlargest(2), lambda a, b: b.nlargest(2).to_numpy()
    agree(*(boot((EUROPE.mpg, JAPAN.mpg), each, 30, rng=1).t for each in (labelled, bare)))
    assert boot((EUROPE, JAPAN), lambda a, b: b[["mpg", "year"]].mean(), 9).names == ["mpg", "year"]


def test_an_expression_cannot_show_python_code_the_clusters_names():
    data = pd.DataFrame({"y": np.arange(80.0), "g": np.arange(80) // 2})
    with pytest.raises(ValueError, match="drawn twice"):
        boot(data, "sum(y) / g.nunique()", 9, cluster="g")
    assert boot(data, "y.nunique() + mean(g)", 9, cluster="g").t0[0] == 99.5
