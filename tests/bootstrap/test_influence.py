import numpy as np
import pandas as pd
import pytest
from recorded import agree

from pyboot import PybootWarning, boot, boot_array, boot_ci, empinf, glm, set_seed, tsboot
from pyboot.bootstrap import regression
from pyboot.datasets import load

cars = load("Auto")[::8].reset_index(drop=True)
PLAIN = {
    "mean(mpg)": lambda d: d.mpg.mean(),
    "sd(mpg)": lambda d: d.mpg.std(),
    "cor(mpg, weight)": lambda d: d.mpg.corr(d.weight),
    "median(mpg)": lambda d: d.mpg.median(),
    "quantile(weight, 0.1)": lambda d: d.weight.quantile(0.1),
    "max(mpg[year > 75])": lambda d: d.mpg[d.year > 75].max(),
    "mean(abs(mpg - median(mpg)))": lambda d: (d.mpg - d.mpg.median()).abs().mean(),
    "mpg ~ weight": lambda d: np.polyfit(d.weight, d.mpg, 1)[1],
}


@pytest.mark.parametrize("groups", [{}, {"strata": "origin"}, {"cluster": "year"}])
@pytest.mark.parametrize("statistic", PLAIN)
def test_the_jackknife_is_that_of_plain_refits(statistic, groups):
    plain, units = PLAIN[statistic], cars.year if "cluster" in groups else cars.index
    left = np.array([plain(cars[units != unit]) for unit in np.unique(units)])
    sizes = cars.groupby("origin").mpg.transform("size") if "strata" in groups else len(left)
    found = empinf(data=cars, statistic=statistic, **groups)
    agree(found, (sizes - 1) * (plain(cars) - left), atol=1e-9)


def test_the_jackknife_of_a_glm_is_that_of_plain_refits():
    def slope(d):
        return glm("mpg ~ weight", d, "Gamma").coef.iloc[1]

    found = empinf(data=cars, statistic="mpg ~ weight", family="Gamma", index="weight")
    agree(found, empinf(data=cars, statistic=slope), rtol=1e-6)


def test_every_type_finds_the_influence_on_a_mean():
    b = boot(cars, "mean(mpg)", 200, rng=1)
    for kind in ("jack", "inf", "pos", "reg"):
        agree(empinf(b, type=kind), cars.mpg - cars.mpg.mean(), rtol=1e-7)


def test_a_row_alone_in_its_stratum_has_no_influence():
    for kind in ("jack", "inf", "pos"):
        assert empinf(None, [1, 2, 4, 9], "mean(x)", kind, strata=[0, 0, 0, 1])[3] == 0


@pytest.mark.parametrize("strata", [None, np.arange(2400) < 500])
def test_the_grouped_jackknife_is_near_the_full_one(strata):
    x = np.random.default_rng(1).lognormal(sigma=1.5, size=2400)
    b = boot(x, lambda d: d.mean(), 499, strata=strata, rng=1)
    grouped, full = (boot_ci(b, 0.8, "bca", influence=how) for how in ("auto", "jack"))
    assert "groups" in repr(grouped)
    assert "groups" not in repr(full)
    agree(grouped.bca, full.bca, 0, 0.05 * b.se[0])


def test_blocks_of_the_jackknife_join_up():
    x = np.random.default_rng(1).lognormal(size=100) + 1e6
    b = boot(x, lambda d: d.sum(), 999, strata=np.arange(100) % 3, rng=1)
    agree(boot_ci(b, 0.8, "bca").bca, boot_ci(b, 0.8, "bca", L=empinf(b, type="jack")).bca, 1e-14)


def source(b, **options):
    return repr(boot_ci(b, 0.5, "bca", **options)).partition("values: from ")[2].splitlines()[0]


def test_the_regression_is_used_only_where_it_is_sound(monkeypatch):
    set_seed(1)
    few, enough = (boot(cars, "sd(mpg)", R) for R in (73, 74))
    assert source(few) == source(boot(cars, "sd(mpg)", 999, rng=1)) == "the jackknife"
    assert source(enough) == source(few, influence="reg") == "regression on the frequencies"
    monkeypatch.setattr(regression, "LARGEST_ARRAY", 1000)
    assert source(enough) == "the jackknife"


@pytest.mark.filterwarnings("ignore::pyboot.PybootWarning")
def test_one_failing_term_does_not_change_another():
    def both(x):
        return x.std(), 1 if x[0] == cars.mpg[0] else np.nan

    intervals = []
    for statistic in (both, lambda x: x.std()):
        set_seed(1)
        intervals.append(boot_ci(boot(cars.mpg.to_numpy(), statistic, 199), 0.8, "bca", 0).bca)
    agree(*intervals)


def test_influence_values_that_are_not_finite_are_counted():
    data = pd.DataFrame({"y": cars.mpg, "g": ["a"] * 48 + ["b"]})
    with pytest.warns(PybootWarning):
        b = boot(data, "y ~ g", 199, rng=1)
    with pytest.warns(PybootWarning, match="not finite are left out: 1 of gb"):
        boot_ci(b, 0.5, "bca", 1)
    with pytest.warns(PybootWarning, match="1 of the influence values"):
        empinf(b, index=1, type="jack")


b = boot(cars, "median(mpg)", 20, rng=1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: empinf(), "needs b"),
        (lambda: empinf(cars, "mean(mpg)"), "result of boot"),
        (lambda: empinf(b, strata="origin"), "strata= cannot"),
        (lambda: empinf(b, type="reg"), "at least 49"),
        (lambda: empinf(b, type="inf"), "smooth"),
        (lambda: empinf(b, type="jack", t=b.t), "regressed"),
        (lambda: empinf(data=cars, statistic="mean(mpg)", type="reg"), "need b"),
        (lambda: empinf(tsboot(cars, "mean(mpg)", 99, l=3, sim="geom")), "independent"),
        (lambda: empinf(boot(cars, "mpg ~ year", 99, sim="permutation")), "independent"),
        (lambda: boot_array(boot(cars, "mpg ~ year", 9, sim="wild")), "does not declare support"),
        (lambda: boot_array(boot(cars, "mean(mpg)", 9, sim="bayesian"), True), "weights"),
    ],
)
def test_refusals(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
