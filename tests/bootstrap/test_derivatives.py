"""`abc_ci` and `empinf` in any units and any order, and what they refuse."""

import numpy as np
import pandas as pd
import pytest
from recorded import agree

from pyboot import abc_ci, boot, empinf


def skewed(seed, n=40):
    x, noise = np.random.default_rng(seed).exponential(size=(2, n))
    return pd.DataFrame({"x": x, "y": x + noise})


def average(x, w):
    return x @ w


def middle(x, w):
    order = np.argsort(x)
    return x[order][np.searchsorted(w[order].cumsum(), 0.5)]


def trimmed(x, w):
    order = np.argsort(x)
    kept = order[abs(w[order].cumsum() - 0.5) < 0.2503]
    return np.average(x[kept], weights=w[kept])


STATISTICS = ["mean(y)", "sd(y)", "y ~ x", lambda d, w: d.y.to_numpy() @ w]


@pytest.mark.parametrize("unit", [1e-30, 1e-7, 1e30])
@pytest.mark.parametrize("statistic", STATISTICS)
def test_units_and_the_order_of_rows_do_not_matter(statistic, unit):
    data, order = skewed(1), np.random.default_rng(2).permutation(40)
    other = data.assign(y=data.y * unit).iloc[order]
    agree(abc_ci(other, statistic).abc / unit, abc_ci(data, statistic).abc, 1e-5)
    stype = {"stype": "w"} if callable(statistic) else {}
    for kind in ("inf", "jack", "pos"):
        plain, found = (empinf(None, d, statistic, kind, **stype) for d in (data, other))
        agree(found / unit, plain[order], 0, 1e-6)


@pytest.mark.parametrize("statistic", ["mean(x)", average])
@pytest.mark.parametrize("shift", [1e4, 1e8, -1e10])
def test_a_shift_moves_only_the_estimate(statistic, shift):
    x = skewed(3, 200).x.to_numpy()
    agree(abc_ci(x + shift, statistic).abc - shift, abc_ci(x, statistic).abc, 0, 1e-3)
    stype = {"stype": "w"} if callable(statistic) else {}
    agree(empinf(None, x + shift, statistic, "inf", **stype), x - x.mean(), 0, 2e-3)
    agree(empinf(boot(x + shift, statistic, 400, rng=1, **stype)), x - x.mean(), 0, 2e-3)


def test_rounding_never_decides_an_interval():
    x, refused = skewed(4, 100).x.to_numpy(), []
    for shift in 10.0 ** np.arange(9, 15):
        try:
            found = abc_ci(x + shift, average).abc - shift
        except ValueError as error:
            refused.append(str(error))
        else:
            agree(found, abc_ci(x, average).abc, 0, 0.005 + 2 * np.spacing(shift))
    assert refused
    assert all("rounding" in message for message in refused)


@pytest.mark.parametrize("n", [15, 40, 301])
@pytest.mark.parametrize(
    "statistic",
    [middle, trimmed, lambda x, w: x[w > 0].max(), lambda x, w: x @ w - middle(x, w)],
)
def test_a_function_that_jumps_is_refused(statistic, n):
    with pytest.raises(ValueError, match="not smooth"):
        abc_ci(skewed(n, n).x.to_numpy(), statistic)


def test_a_median_gets_no_infinitesimal_jackknife():
    x = skewed(5, 41).x.to_numpy()
    b = boot(x, middle, 99, stype="w", rng=1)
    agree(empinf(b), empinf(b, type="reg"))
    with pytest.raises(ValueError, match="not smooth"):
        empinf(b, type="inf")


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("statistic", ["sd(y)", "cor(x, y)", "mean(y) / mean(x)", "y ~ x"])
def test_small_samples_with_outliers_are_smooth(statistic, seed):
    assert np.isfinite(abc_ci(skewed(seed, 15) ** 2, statistic, conf=0.5).abc).all()
