"""The default test on small samples, and where it gives no p-value or warns."""

import numpy as np
import pandas as pd
import pytest
from recorded import agree
from scipy import stats

from pyboot import PybootWarning, boot, boot_ci, boot_pval, tsboot

RNG = np.random.default_rng(11)
NOISE = pd.DataFrame(RNG.normal(size=(200, 2)), columns=["x", "y"])


@pytest.mark.filterwarnings("ignore::pyboot.PybootWarning")
@pytest.mark.parametrize(
    "run",
    [
        lambda x, k: boot(x[:7], "mean(x)", 399, rng=k),
        lambda x, k: boot((3 * x[:5], x[5:]), "mean(x) - mean(y)", 399, rng=k),
        lambda x, k: tsboot(x, "mean(x)", 399, l=15, sim="geom", rng=k),
    ],
)
def test_small_samples_hold_their_level(run):
    samples = np.random.default_rng(0).normal(size=(300, 60))
    assert (
        0.02 < np.mean([boot_pval(run(x, k)).item() <= 0.05 for k, x in enumerate(samples)]) < 0.085
    )


@pytest.mark.filterwarnings("ignore:Resampling only")
def test_few_clusters_get_about_students_test_of_their_means():
    samples, cluster = np.random.default_rng(0).normal(size=(60, 6, 10)), np.arange(60) // 10
    exact = stats.ttest_1samp(samples.mean(axis=2), 0, axis=1).pvalue
    results = [boot(x.ravel(), "mean(x)", 1999, cluster=cluster, rng=1) for x in samples]
    expanded, plain = ([boot_pval(b, type=kind).item() for b in results] for kind in (None, "perc"))
    assert abs(np.mean(expanded - exact)) < 0.02 < np.mean(exact - plain)


def test_the_expanded_interval_is_hesterbergs_and_the_p_value_inverts_it():
    b = boot(NOISE.x[:12], "mean(x)", 4999, rng=1)
    conf = 1 - 2 * stats.norm.cdf(np.sqrt(12 / 11) * stats.t.ppf(0.025, 11))
    limits = boot_ci(b, type="expanded").expanded
    agree(limits, boot_ci(b, conf, "perc").perc)
    agree(b.summary().to_frame()[["lower", "upper"]], [limits])
    agree(boot_pval(b, limits[1]), [0.05], rtol=1e-4)


def test_a_statistic_that_cannot_pass_zero_is_not_tested_against_it():
    b = boot(NOISE, "cor(x, y)^2", 999, rng=1)
    with pytest.warns(PybootWarning, match="cannot pass 0"):
        assert boot_pval(b).isna().all()
    agree(boot_pval(b, type="perc"), [0.002])
    agree(boot_pval(boot(NOISE, "cor(x, x + y)^2", 999, rng=1)), [0.002])


@pytest.mark.filterwarnings("ignore:.*have no value")
def test_a_coefficient_of_two_clusters_is_not_tested():
    data = NOISE.assign(g=np.arange(200) // 5, treated=np.arange(200) < 10)
    b = boot(data, "y ~ x + treated", 399, cluster="g", rng=1)
    with pytest.warns(PybootWarning, match="so many resamples lose"):
        assert list(boot_pval(b).isna()) == [False, False, True]


def test_series_of_another_length_are_not_the_estimates_distribution():
    b = tsboot(NOISE.x, "mean(x)", 199, l=4, sim="fixed", n_sim=800, rng=1)
    with pytest.raises(ValueError, match="n_sim"):
        boot_pval(b)
    with pytest.warns(PybootWarning, match="n_sim"):
        boot_ci(b)


def test_prediction_errors_have_percentile_limits_alone():
    b = boot(NOISE.x.to_numpy(), lambda x, i, j: x[i].mean() - x[j], 199, m=1, rng=1)
    assert list(boot_ci(b).to_frame().type) == ["perc"]


def test_a_model_that_the_residuals_contradict_is_warned_of():
    data = NOISE.assign(wide=NOISE.x * NOISE.y, counts=RNG.negative_binomial(1, 0.2, 200))
    for formula, options in [
        ("wide ~ x", {"sim": "residual"}),
        ("counts ~ x", {"sim": "parametric", "family": "poisson"}),
    ]:
        with pytest.warns(PybootWarning, match="residuals vary more"):
            boot_pval(boot(data, formula, 399, rng=1, **options), index="x")
    assert not boot(data, "y ~ x", 399, sim="residual", rng=1).summary().notes
