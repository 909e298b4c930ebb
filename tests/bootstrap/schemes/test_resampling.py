"""The schemes that resample units, against theory."""

import numpy as np
import pandas as pd
import pytest
from recorded import agree
from scipy import stats

from pyboot import (
    PybootWarning,
    boot,
    boot_array,
    boot_ci,
    boot_pval,
    lm,
    set_seed,
)
from pyboot.bootstrap.schemes import frequencies, resampling
from pyboot.datasets import load

Auto = load("Auto")
X = Auto.mpg.to_numpy()
LINE = "mpg ~ horsepower"
SURVEY = {"strata": "stratum", "cluster": "unit"}
SIMS = ["ordinary", "balanced", "antithetic", "bayesian"]


def survey(sizes, seed=0):
    """Five rows in each cluster, and strata with these numbers of clusters."""
    r, stratum = np.random.default_rng(seed), np.arange(len(sizes)).repeat(sizes)
    unit = r.permutation(np.arange(len(stratum)).repeat(5))
    y = r.normal(size=len(stratum))[unit] + r.normal(size=len(unit))
    return pd.DataFrame({"unit": unit, "stratum": stratum[unit], "y": y})


def design_error(d):
    """The textbook standard error of a total."""
    totals = d.groupby(["stratum", "unit"]).y.sum().groupby("stratum")
    return np.sqrt((totals.size() * totals.var()).sum())


@pytest.mark.parametrize("n", [2, 3, 1000, 2047, 2049])
def test_positions_are_uniform(n):
    counts = boot_array(boot(np.arange(n), "mean(x)", 200_000 // n, rng=n))
    assert stats.chisquare(counts.sum(axis=0)).pvalue > 1e-3


@pytest.mark.parametrize("mean", [0.6, 0.65, 0.82, 0.986, 0.9975])
def test_the_table_of_bytes_and_patches_is_exactly_poisson(mean):
    edges, rates = frequencies._table(mean)
    shares = np.zeros(len(rates))
    shares[: len(edges) + 1] = np.diff([0, *edges, 256]) / 256
    for count, rate in enumerate(rates):
        shares *= np.exp(-rate)
        shares[count] -= np.expm1(-rate)
    agree(shares, stats.poisson.pmf(range(len(rates)), mean), rtol=1e-12, atol=1e-16)


def test_frequencies_drawn_directly_are_multinomial():
    n = 40_000
    x = np.random.default_rng(1).exponential(size=n)
    b = boot(x, np.mean, 300, rng=1)
    counts = boot_array(b)
    assert isinstance(b.scheme, resampling.Frequencies)
    assert (counts.sum(axis=1) == n).all()
    agree(b.t, counts @ x / n)
    observed = np.bincount(np.minimum(counts.ravel(), 8))
    expected = -np.diff(stats.binom.sf(np.arange(-1, 8), n, 1 / n), append=0) * counts.size
    assert stats.chisquare(observed, expected).pvalue > 1e-3
    assert stats.chisquare(counts.sum(axis=0)).pvalue > 1e-3


@pytest.mark.parametrize("sim", ["ordinary", "balanced", "antithetic", "bayesian"])
@pytest.mark.parametrize("strata", [Auto.origin, np.arange(392) % 100])
@pytest.mark.filterwarnings("ignore:Resampling within")
def test_strata_keep_their_sizes(sim, strata):
    counts = pd.DataFrame(boot_array(boot(X, np.mean, 50, sim=sim, strata=strata, rng=1)).T)
    sizes = counts.groupby(strata).sum()
    agree(sizes, np.repeat(pd.Series(strata).value_counts().sort_index().to_numpy(), 50))


def test_balanced_resamples_use_each_row_equally_and_vary_as_ordinary_ones():
    b = boot(X, np.mean, 3000, sim="balanced", rng=1)
    assert (boot_array(b).sum(axis=0) == 3000).all()
    assert b.se[0] == pytest.approx(X.std() / 392**0.5, rel=0.05)


def test_antithetic_pairs_mirror_each_other():
    x = np.random.default_rng(1).permutation(30)
    t = boot(x, np.mean, 40, sim="antithetic", rng=1).t[:, 0]
    agree(t[::2] + t[1::2], [29] * 20)


def test_the_bayesian_mean_has_rubins_variance_and_keeps_rare_levels():
    b = boot(X[:10], np.mean, 20_000, sim="bayesian", rng=1)
    assert b.se[0] == pytest.approx(X[:10].std() / 11**0.5, rel=0.02)
    b = boot(Auto, "mpg ~ factor(cylinders)", 200, sim="bayesian", rng=1)
    agree(b.t[7], lm("mpg ~ factor(cylinders)", Auto, weights=boot_array(b)[7]).coef)
    medians = boot(X, np.median, 20, sim="bayesian", rng=1)
    agree(
        medians.t,
        [np.quantile(X, 0.5, weights=w, method="inverted_cdf") for w in boot_array(medians)],
    )


def test_clusters_are_resampled_whole_and_within_strata():
    frame = Auto.assign(id=Auto.year * 10 + Auto.origin)
    options = {"cluster": "id", "strata": "origin", "rng": 1}
    whole = boot(
        frame, lambda d: (d.id.value_counts() % frame.id.value_counts()).max(), 10, **options
    )
    assert not whole.t.any()
    agree(
        boot(frame, LINE, 10, **options).t, boot(frame, lambda d: lm(LINE, d).coef, 10, **options).t
    )


def test_a_small_groups_bayesian_variance_is_always_there():
    b = boot(Auto, "var(mpg[cylinders == 5])", 500, sim="bayesian", rng=1)
    five = (Auto.cylinders == 5).to_numpy()
    agree(b.t, [np.cov(X[five], aweights=w[five], ddof=0) * 3 / 2 for w in boot_array(b)])


@pytest.mark.parametrize("sizes", [[2] * 10, [2, 3, 4, 7], [3, 3]])
@pytest.mark.parametrize("rng", [None, 1])
def test_a_surveys_variance_is_the_unbiased_one(sizes, rng):
    d = survey(sizes)
    set_seed(1)
    b = boot(d, "sum(y)", 10_000, rng=rng, **SURVEY)
    agree(b.se, design_error(d), rtol=0.03)
    assert abs(b.bias) < 0.04 * b.se
    counts = pd.DataFrame(boot_array(b).T).groupby(np.arange(len(sizes)).repeat(sizes))
    assert (counts.min() == 0).all(axis=None)
    assert counts.sum().eq(sizes, axis=0).all(axis=None)


def test_every_form_of_statistic_gets_the_same_survey_replicates():
    forms = ["mean(y)", "y ~ 1", lambda d: d.y.mean()]
    first, *others = (boot(survey([2, 3, 2]), form, 20, rng=1, **SURVEY).t for form in forms)
    agree(others, [first, first])


def test_a_surveys_test_and_interval_are_students():
    d = survey([2] * 5)
    b, student = boot(d, "sum(y)", 40_000, rng=1, **SURVEY), stats.t(5, d.y.sum(), design_error(d))
    agree(boot_pval(b), 2 * min(student.cdf(0), student.sf(0)), rtol=0, atol=0.01)
    agree(boot_ci(b, type="norm").norm, student.interval(0.95), rtol=0.03)


def test_a_stratum_of_one_cluster_is_refused():
    with pytest.raises(ValueError, match="1 of the 3 strata have only one cluster"):
        boot(survey([2, 1, 3]), "mean(y)", 9, **SURVEY)


@pytest.mark.parametrize("options", [*({"sim": sim} for sim in SIMS[1:]), {"simple": True}])
def test_schemes_that_would_shrink_a_surveys_variance_are_refused(options):
    with pytest.raises(ValueError, match="survey design"):
        boot(survey([2, 2]), "mean(y)", 9, **SURVEY, **options)


@pytest.mark.parametrize(("sim", "shortfall"), [*((s, 20) for s in SIMS[:3]), ("bayesian", 33)])
def test_small_strata_warn_of_their_shortfall_and_the_advice_mends_it(sim, shortfall):
    d = survey([2] * 10)
    with pytest.warns(PybootWarning, match=f"variance about {shortfall}% too small"):
        short = boot(d, "mean(y)", 6000, sim=sim, strata="unit", rng=1)
    whole = boot(d, "mean(y)", 6000, strata="unit", cluster=range(len(d)), rng=1)
    agree((short.se / whole.se) ** 2, 1 - shortfall / 100, rtol=0.08)


def test_a_shortfall_of_five_percent_passes():
    assert not boot(survey([4, 4]), "mean(y)", 9, strata="stratum").notes


@pytest.mark.parametrize("sim", SIMS)
def test_few_clusters_point_to_the_wild_test(sim):
    with pytest.warns(PybootWarning, match="only 29 clusters.*sim='wild'"):
        boot(survey([29]), "mean(y)", 9, sim=sim, cluster="unit")
    assert not boot(survey([30]), "mean(y)", 9, sim=sim, cluster="unit").notes
