import numpy as np
import pytest
from recorded import agree
from scipy import stats

from pyboot import PybootWarning, abc_ci, boot, boot_ci
from pyboot.datasets import load

cars = load("Auto")[::4]


@pytest.mark.parametrize("offset", [0, 1e4])
def test_a_difference_of_means_has_a_closed_form(offset):
    data = cars.assign(g=cars.origin == 1, mpg=cars.mpg + offset)
    groups = data.groupby("g").mpg
    pulls = (2 * data.g - 1) * (data.mpg - groups.transform("mean")) / groups.transform("size")
    sigma = np.linalg.norm(pulls)
    a = (pulls**3).sum() / (6 * sigma**3)
    z = a + stats.norm.ppf([0.025, 0.975])
    ci = abc_ci(data, "mean(mpg[g]) - mean(mpg[!g])", strata="g")
    agree(ci.abc, ci.rows[0].estimate + sigma * z / (1 - a * z) ** 2, 1e-6)


def test_a_linear_fit_takes_negative_weights():
    def line(d, w):
        x = np.c_[np.ones(len(d)), d.u]
        return np.linalg.solve(x.T * w @ x, x.T * w @ d.x)

    city = load("city")
    agree(abc_ci(city, "x ~ u", conf=0.99).abc, abc_ci(city, line, conf=0.99).abc, 1e-6)


@pytest.mark.filterwarnings("ignore:Resampling only")
def test_it_approximates_bca_for_clusters():
    b = boot(cars, "mean(mpg)", 19999, cluster="year", rng=1)
    agree(abc_ci(cars, "mean(mpg)", cluster="year").abc, boot_ci(b).bca, 0, 0.1 * b.se[0])


def test_one_sided():
    upper = abc_ci(cars, "sd(mpg)", conf=0.9).abc[1]
    agree(abc_ci(cars, "sd(mpg)", alternative="less").abc, [-np.inf, upper])


def test_constant_data_give_a_point():
    agree(abc_ci(np.full(7, 0.1), lambda x, w: x @ w).abc, [0.1, 0.1])


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_statistic_without_a_value_is_noted(value):
    with pytest.warns(PybootWarning, match="fails for t1"):
        assert np.isnan(abc_ci(np.arange(7), lambda x, w: value).abc).all()


@pytest.mark.parametrize(
    ("statistic", "message"),
    [
        ("median(mpg)", "this expression is not smooth"),
        ("mean(mpg, trim = 0.1)", "this expression is not smooth"),
        (lambda d, i: d.mpg[i].mean(), "takes no weights"),
        (lambda d: d.mpg.mean(), "takes no weights"),
    ],
)
def test_a_statistic_must_be_smooth_in_its_weights(statistic, message):
    with pytest.raises(ValueError, match=message):
        abc_ci(cars, statistic)
