import numpy as np
import pandas as pd
import pytest
from recorded import agree
from scipy import stats

from pyboot import PybootWarning, boot, boot_ci, boot_pval
from pyboot.datasets import load

TYPES = ["norm", "basic", "stud", "perc", "bca"]
SCALES = [
    {},
    {"h": np.log, "hdot": np.reciprocal},
    {"h": np.sqrt, "hdot": lambda t: 0.5 / np.sqrt(t), "hinv": np.square},
    {"h": np.reciprocal, "hdot": lambda t: -(t**-2), "hinv": np.reciprocal},
]


@pytest.mark.filterwarnings("ignore::pyboot.PybootWarning")
@pytest.mark.parametrize("alternative", ["two-sided", "less", "greater"])
@pytest.mark.parametrize("kind", TYPES)
def test_the_p_value_and_the_interval_never_disagree(kind, alternative):
    generator = np.random.default_rng(1)
    for trial in range(12):
        x = 1 + generator.poisson(2, 15) if trial % 3 else generator.lognormal(size=15)
        statistic = "median(x)" if trial % 3 == 1 else "mean(x)"
        b = boot(x, f"c({statistic}, var(x) / 15)", [199, 500][trial % 2], rng=trial)
        options = {"type": kind, "alternative": alternative, "var_index": 1, **SCALES[trial % 4]}
        conf = generator.choice([0.5, 0.8, 0.9, 0.95, generator.uniform(0.3, 0.98)])
        lower, upper = getattr(boot_ci(b, conf, **options), kind)
        nulls = np.add.outer([lower, upper], [-1e-6, 1e-6]).ravel()
        for null in nulls[np.isfinite(nulls)]:
            p = boot_pval(b, null, **options).item()
            assert (p < 1 - conf) == (not lower <= null <= upper)


def test_a_null_on_a_limit_is_not_rejected():
    b = boot(np.repeat([0.0, 1.0], 10), np.mean, 999, rng=1)
    for limit in boot_ci(b, type="perc").perc:
        assert boot_pval(b, limit).item() >= 0.05


def test_the_normal_p_value_is_the_z_tests():
    b = boot(load("city"), "cor(u, x)", 999, rng=1)
    agree(boot_pval(b, 0.7, "norm"), 2 * stats.norm.sf(abs(b.t0 - b.bias - 0.7) / b.se))


@pytest.mark.parametrize("kind", TYPES[1:])
def test_no_p_value_is_finer_than_the_replicates(kind):
    b = boot(load("Auto"), "mpg ~ weight", 199, rng=1)
    agree(boot_pval(b, type=kind), [0.01, 0.01])


@pytest.mark.parametrize("kind", TYPES)
def test_the_default_null_is_no_effect_on_the_scale_shown(kind):
    b = boot(load("nodal"), "r ~ aged", 199, family="binomial", rng=1)
    agree(boot_pval(b, type=kind, hinv=np.exp), boot_pval(b, type=kind))


def test_a_default_null_that_is_no_number_is_refused():
    with pytest.raises(ValueError, match="Pass null="):
        boot_pval(boot([2, 3, 5], "mean(x)", 99), h=np.reciprocal, hinv=np.reciprocal)


@pytest.mark.parametrize("kind", ["norm", "basic", "perc", "bca"])
@pytest.mark.parametrize(
    ("statistic", "cause"), [(lambda x: 4.0, "constant"), (lambda x: len(set(x)), "outside all")]
)
def test_replicates_that_do_not_surround_the_estimate_test_nothing(statistic, cause, kind):
    b = boot(np.arange(40.0), statistic, 99, rng=1)
    with pytest.warns(PybootWarning, match=cause):
        assert np.isnan(boot_pval(b, type=kind).item())


def test_a_maximum_is_at_the_edge_of_its_replicates_and_not_outside():
    b = boot(np.arange(40.0), np.max, 99, rng=1)
    with pytest.warns(UserWarning, match="No replicate passes the estimate"):
        found = [boot_pval(b), boot_pval(b, 39.5), boot_pval(b, -39.5, hinv=np.negative)]
    agree(found, [[0.02], [np.nan], [np.nan]])


def test_a_survey_gets_students_t_test():
    unit = np.arange(12).repeat(3)
    data = pd.DataFrame({"unit": unit, "y": np.random.default_rng(1).normal(size=36)})
    b = boot(data, "mean(y)", 999, strata=unit // 2, cluster="unit", rng=1)
    t = (b.t0 - b.bias - 0.5) / b.se
    assert boot_pval(b, 0.5).item() == pytest.approx(2 * stats.t.sf(abs(t[0]), 6), rel=0.1)


def test_nulls_by_name():
    b = boot(load("city"), "x ~ u", 199, rng=1)
    by_name = boot_pval(b, {"u": 1, "(Intercept)": 0})
    pd.testing.assert_series_equal(by_name, boot_pval(b, [0, 1]))
    with pytest.raises(ValueError, match="null"):
        boot_pval(b, {"u": 1})


@pytest.mark.parametrize("alternative", ["two-sided", "less", "greater"])
def test_the_permutation_p_value_is_scipys_exact_one(alternative):
    # Tenths tie only within rounding.
    x = np.array([3, 5, 5, 9, 7, 1, 3, 3, 5, 2]) / 10 + 1000
    data = pd.DataFrame({"x": x, "g": np.arange(10) < 4})
    b = boot(data, "mean(x[g]) - mean(x[!g])", 40000, sim="permutation", permute="g", rng=1)
    whole = np.round(10 * x)
    exact = stats.permutation_test(
        [whole[:4], whole[4:]], lambda a, _: a.sum(), alternative=alternative
    )
    assert boot_pval(b, alternative=alternative).item() == pytest.approx(exact.pvalue, abs=0.01)


def test_an_infinite_statistic_is_an_extreme_one():
    def ratio(d, i):
        return np.inf if i[0] == 0 else 1.0

    with pytest.warns(PybootWarning):
        b = boot(np.arange(4), ratio, 999, sim="permutation", rng=1)
    agree(boot_pval(b, alternative="greater"), (1 + np.isinf(b.t).sum()) / 1000)


@pytest.mark.parametrize(
    "options", [{"null": 1}, {"type": "perc"}, {"h": np.exp}, {"ties": "strict"}]
)
def test_a_permutation_takes_no_options_of_intervals(options):
    b = boot(load("city"), "cor(u, x)", 99, sim="permutation", permute="x", rng=1)
    with pytest.raises(ValueError, match=r"permutation|is for"):
        boot_pval(b, **options)
    with pytest.raises(ValueError, match="boot_pval"):
        boot_ci(b)
