"""NumPy's side of each scheme, against theory and statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from recorded import agree
from scipy import stats
from statsmodels.genmod.families import Gamma, NegativeBinomial, links

from pyboot import PybootWarning, boot, boot_array, glm, lm, rnorm, set_seed, tsboot
from pyboot.bootstrap.schemes import frequencies, resampling
from pyboot.datasets import load

Auto = load("Auto")
X = Auto.mpg.to_numpy()
LINE = "mpg ~ horsepower"


@pytest.mark.parametrize("n", [2, 3, 1000, 2047, 2049])
def test_positions_are_uniform(n):
    counts = boot_array(boot(np.arange(n), "mean(x)", 200_000 // n, rng=n))
    assert stats.chisquare(counts.sum(axis=0)).pvalue > 1e-3


@pytest.mark.parametrize("n", [50, 2**15 + 1, 10**6])
def test_the_table_of_bytes_and_patches_is_exactly_poisson(n):
    edges, rates = frequencies._table(n)
    shares = np.zeros(len(rates))
    shares[: len(edges) + 1] = np.diff([0, *edges, 256]) / 256
    for count, rate in enumerate(rates):
        shares *= np.exp(-rate)
        shares[count] -= np.expm1(-rate)
    agree(shares, stats.poisson.pmf(range(len(rates)), 1 - 2.5 / n**0.5), rtol=1e-12, atol=1e-16)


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


@pytest.mark.parametrize("rng", [None, 1])
@pytest.mark.parametrize(
    ("options", "covariance"),
    [
        ({"sim": "residual"}, {}),
        ({"sim": "parametric"}, {}),
        ({"sim": "wild"}, {"cov_type": "HC2"}),
        (
            {"sim": "wild", "cluster": "year"},
            {"cov_type": "cluster", "cov_kwds": {"groups": Auto.year}},
        ),
    ],
)
def test_new_responses_give_the_matching_sandwich(options, covariance, rng):
    set_seed(1)
    b = boot(Auto, lm(LINE, Auto, weights="weight"), 4000, rng=rng, **options)
    agree(b.se, smf.wls(LINE, Auto, weights=Auto.weight).fit(**covariance).bse, rtol=0.04)
    assert (abs(b.bias) < 0.06 * b.se).all()


@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("cbind(cylinders, 9 - cylinders) ~ year", "binomial"),
        ("cylinders ~ year + offset(log(weight))", "poisson"),
        ("mpg ~ year", "Gamma(log)"),
        ("mpg ~ year", "inverse.gaussian"),
        ("cylinders ~ year", NegativeBinomial(alpha=0.5)),
    ],
)
def test_simulated_responses_give_the_models_own_errors(formula, family):
    fit = glm(formula, Auto, family)
    agree(boot(Auto, fit, 1500, sim="parametric", rng=1).se, fit.se, rtol=0.06)


@pytest.mark.parametrize("statistic", ["cor(mpg, horsepower)", LINE])
def test_a_generator_serves_expressions_and_formulas(statistic):
    def noisy(d, sd):
        return d.assign(mpg=d.mpg + rnorm(len(d), 0, sd))

    plain = (
        (lambda d: lm(LINE, d).coef) if "~" in statistic else (lambda d: d.mpg.corr(d.horsepower))
    )
    fast, slow = (
        boot(Auto, s, 6, sim="parametric", ran_gen=noisy, mle=3, rng=1) for s in (statistic, plain)
    )
    agree(fast.t, slow.t)


@pytest.mark.parametrize(
    ("formula", "family"),
    [("I(mpg / year) ~ year", None), ("cbind(origin, year - origin) ~ year", "binomial")],
)
def test_a_response_is_shuffled_without_the_predictors_that_it_is_made_of(formula, family):
    b = boot(Auto, formula, 3, sim="permutation", family=family, rng=1)
    shuffled = Auto.iloc[boot_array(b, indices=True)[2]].assign(x=Auto.year.to_numpy())
    agree(b.t[2], glm(formula.replace("~ year", "~ x"), shuffled, family).coef)


def test_shuffled_labels():
    options = {"sim": "permutation", "permute": "student", "rng": 1}
    data = load("Default")[:50]
    plain = boot(data, lambda d: d.balance[d.student == "Yes"].median(), 10, **options)
    agree(boot(data, "median(balance[student == 'Yes'])", 10, **options).t, plain.t)


def test_permutations_that_change_nothing_are_noted():
    with pytest.warns(PybootWarning, match="permute="):
        boot(Auto, lambda d: d.mpg.corr(d.year), 9, sim="permutation")


def test_a_small_groups_bayesian_variance_is_always_there():
    b = boot(Auto, "var(mpg[cylinders == 5])", 500, sim="bayesian", rng=1)
    five = (Auto.cylinders == 5).to_numpy()
    agree(b.t, [np.cov(X[five], aweights=w[five], ddof=0) * 3 / 2 for w in boot_array(b)])


def test_a_function_of_rows_can_have_one_column_shuffled():
    options = {"sim": "permutation", "permute": "year", "rng": 1}
    plain = boot(Auto, lambda d: d.mpg.corr(d.year), 10, **options)
    agree(plain.t, boot(Auto, "cor(mpg, year)", 10, **options).t)


@pytest.mark.parametrize("sim", ["fixed", "geom"])
def test_blocks_have_their_length_and_cover_the_series_evenly(sim):
    b = tsboot(np.arange(200), "mean(x)", 2000, 8, sim, rng=1)
    rows = boot_array(b, indices=True)
    assert 1 / np.mean(np.diff(rows) % 200 != 1) == pytest.approx(8, rel=0.05)
    assert stats.chisquare(np.bincount(rows[:, [0, -1]].ravel())).pvalue > 1e-3
    agree(b.t, rows.mean(axis=1))


@pytest.mark.parametrize(
    "sim", ["ordinary", "antithetic", "permutation", "wild", "bayesian", "parametric"]
)
def test_extending_gives_what_a_larger_r_would(sim):
    agree(
        boot(Auto, LINE, 333, sim=sim, rng=1).extend(600).t, boot(Auto, LINE, 933, sim=sim, rng=1).t
    )


@pytest.mark.parametrize(
    ("statistic", "options", "message"),
    [
        (LINE, {"sim": "wild", "strata": "origin"}, "strata= cannot go with sim='wild'"),
        (LINE, {"sim": "residual", "cluster": "year"}, "cluster="),
        (LINE, {"sim": "balanced", "simple": True}, "simple="),
        (LINE, {"permute": "mpg"}, "permute="),
        (LINE, {"sim": "wild", "family": "Gamma"}, "linear model"),
        (LINE, {"sim": "parametric", "family": "quasipoisson"}, "no distribution"),
        (LINE, {"sim": "parametric", "mle": 1}, "needs ran_gen"),
        (LINE, {"sim": "permutation", "permute": "year"}, "not in the model"),
        (LINE, {"cluster": "year", "strata": "origin"}, "more than one"),
        (LINE, {"strata": [1, 2]}, "392"),
        (LINE, {"strata": Auto.origin.mask(Auto.index == 7)}, "missing at position 7"),
        ("mean(mpg)", {"sim": "residual"}, "needs a formula"),
        (lambda d, i: 0, {"sim": "bayesian"}, "stype='w'"),
        (lambda d, i: 0, {"sim": "antithetic"}, "needs L="),
        (lambda d, i: 0, {"sim": "permutation", "permute": "mpg"}, "shuffles for itself"),
    ],
)
def test_options_that_make_no_sense_together(statistic, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        boot(Auto, statistic, 10, **options)


def test_r_arrays_past_the_limit_are_refused_at_once():
    set_seed(1)
    with pytest.raises(ValueError, match="Pass rng="):
        boot(np.zeros(100_000), np.mean, 10**6)


@pytest.mark.filterwarnings("ignore")
def test_a_shuffled_fit_with_several_optima_ends_where_glm_does():
    rng, family = np.random.default_rng(1), Gamma(links.Identity())
    d = pd.DataFrame({"x": rng.standard_t(2, 14), "z": rng.normal(size=14)})
    d["y"] = rng.gamma(0.7, size=14) + 0.01
    b = boot(d, "y ~ x + z", 40, sim="permutation", permute="x", family=family, rng=1)
    for order, t in zip(boot_array(b, indices=True), b.t, strict=True):
        fit = glm("y ~ x + z", d.assign(x=d.x.to_numpy()[order]), family)
        np.testing.assert_allclose(t, fit.coef, rtol=1e-6)
