"""Survey designs, the warnings of too few units, and what holds for a formula under any scheme."""

import warnings

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from recorded import agree
from scipy import stats

from pyboot import PybootWarning, boot, boot_array, boot_ci, boot_pval, glm, set_seed
from pyboot.datasets import load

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


def test_learned_terms_are_printed():
    b = boot(load("Auto"), "mpg ~ scale(weight) + I(year - mean(year)) + factor(origin)", 9)
    assert "Kept at their full-data values: scale(weight), mean(year)\n" in repr(b)
    assert "Kept" not in repr(boot(load("Auto"), "mpg ~ log(weight) + factor(origin)", 9))


def test_each_lost_term_has_its_own_count():
    with pytest.warns(PybootWarning) as caught:
        b = boot(np.arange(20), "c(a = mean(x[x < 1]), b = mean(x[x < 2]))", 200, rng=1)
    a, b = np.isnan(b.t).sum(axis=0)
    assert f"{a} of 200 replicates have no value for a ({b} for b)" in str(caught[0].message)


def regression(seed):
    r = np.random.default_rng(seed)
    n = r.integers(120, 200)
    d = pd.DataFrame({"x": r.normal(size=n), "z": r.uniform(1, 2, n), "g": np.arange(n) % 30})
    d = d.assign(f=r.choice(["a", "b", "c"], n), y=r.poisson(np.exp(1 + d.x / 3)), s=d.g % 3)
    return d, str(r.choice(["y ~ x + f", "y ~ x * z", "y ~ f + x:f + log(z)", "y ~ 0 + f + x"]))


@pytest.mark.parametrize("family", [None, "poisson"])
@pytest.mark.parametrize(
    ("seed", "options"),
    list(
        enumerate(
            [
                *({"sim": s, **o} for s in SIMS for o in ({}, {"strata": "s"}, {"cluster": "g"})),
                {"strata": "s", "cluster": "g"},
            ]
        )
    ),
)
def test_a_replicate_is_the_fit_under_its_frequencies(seed, options, family):
    d, formula = regression(seed)
    b = boot(d, formula, 4, family=family, rng=seed, **options)
    weights = boot_array(b)[:, d.g if "cluster" in options else slice(None)]
    agree(b.t, [glm(formula, d, family, weights=w).coef for w in weights], rtol=1e-7)


@pytest.mark.parametrize(
    ("seed", "sim"), list(enumerate([*SIMS, "residual", "wild", "parametric", "permutation"]))
)
def test_replicates_follow_the_responses_units_and_not_the_threads(seed, sim):
    d, formula = regression(seed)
    plain = boot(d, formula, 30, sim=sim, rng=seed, n_jobs=1)
    scaled = boot(d.assign(y=d.y * 2.0**30), formula, 30, sim=sim, rng=seed, n_jobs=2)
    agree(scaled.t / 2**30, plain.t, rtol=1e-8)


def test_the_plot_marks_the_percentile_interval_of_a_survey_and_of_infinite_replicates():
    with pytest.warns(PybootWarning, match="infinite"):
        unbounded = boot([0, 0, 0, 1, 1], "1 / mean(x)", 999, rng=1)
    for b in (boot(survey([2] * 5), "mean(y)", 999, rng=1, **SURVEY), unbounded):
        ax = b.plot(ax=Figure().add_subplot())
        with warnings.catch_warnings(action="ignore", category=PybootWarning):
            limits = boot_ci(b, type="perc").perc
        agree([line.get_xdata()[0] for line in ax.lines[1:]], limits[np.isfinite(limits)])
