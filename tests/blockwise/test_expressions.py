import math
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest
from recorded import agree

from pyboot import PybootWarning, abc_ci, boot, boot_array, empinf
from pyboot.datasets import load
from pyboot.engine import LeaveOut, Sample

Auto = load("Auto")
SAME = {
    "mean(x)": lambda d: d.x.mean(),
    "sd(x) + var(y)": lambda d: d.x.std() + d.y.var(),
    "cov(x, y)": lambda d: d.x.cov(d.y),
    "quantile(x, c(0.1, 0.5, 1))": lambda d: d.x.quantile([0.1, 0.5, 1]).to_numpy(),
    "median(x[y > 0])": lambda d: d.x[d.y > 0].median(),
    "sum(x[y > mean(y)])": lambda d: d.x[d.y > d.y.mean()].sum(),
    "min(abs(x - median(x)))": lambda d: (d.x - d.x.median()).abs().min(),
    "mad(x)": lambda d: 1.4826 * (d.x - d.x.median()).abs().median(),
    "np.sqrt(np.mean(np.abs(x)))": lambda d: d.x.abs().mean() ** 0.5,
}


@pytest.mark.filterwarnings("ignore::pyboot.PybootWarning")
@pytest.mark.parametrize("source", SAME)
@pytest.mark.parametrize("kind", ["plain", "tied", "outlier", "distant", "tiny"])
def test_expressions_equal_functions(source, kind):
    rng = np.random.default_rng(len(source))
    n = 4 if kind == "tiny" else 23
    x, y = rng.normal(size=(2, n))
    x = {"tied": x.round(), "outlier": np.append(x[1:], 1e13), "distant": x + 1e6}.get(kind, x)
    frame = pd.DataFrame({"x": x, "y": y, "g": np.arange(n) // 2})
    for options in ({}, {"cluster": "g"}):
        fast, plain = (boot(frame, s, 25, rng=1, **options) for s in (source, SAME[source]))
        agree([fast.t0, fast.t], [plain.t0, plain.t], atol=1e-9)
    agree(empinf(fast, type="jack"), empinf(plain, type="jack"), rtol=1e-6, atol=1e-8)
    fast, plain = (empinf(data=frame, statistic=s, type="jack") for s in (source, SAME[source]))
    agree(fast, plain, rtol=1e-6, atol=1e-8)


def test_a_constant_resample_has_no_spread_and_no_correlation():
    frame = pd.DataFrame({"x": [0.1, 0.1, 0.7], "y": [1, 2, 3]})
    with pytest.warns(PybootWarning, match=r"have no value for cor\(x, y\)"):
        b = boot(frame, "c(sd(x), cor(x, y))", 100, rng=1)
    constant = np.isin(boot_array(b)[:, 2], (0, 3))
    np.testing.assert_array_equal(b.t[:, 0] == 0, constant)
    np.testing.assert_array_equal(np.isnan(b.t[:, 1]), constant)


def test_an_infinite_value_spoils_only_the_resamples_that_hold_it():
    with pytest.warns(PybootWarning, match="infinite"):
        b = boot([0, 1, 2, 3], "mean(log(x))", 50, rng=1)
    np.testing.assert_array_equal(np.isinf(b.t[:, 0]), boot_array(b)[:, 0] > 0)


def test_expressions_are_named_and_see_the_callers_variables():
    level = 0.9  # noqa: F841
    b = boot(pl.from_pandas(Auto), "c(top = quantile(mpg, level), mean(mpg), range(year))", 5)
    assert b.names == ["top", "mean(mpg)", "range(year)[0]", "range(year)[1]"]
    assert "level = 0.9" in repr(b)


def resamples(b, x):
    return np.asarray(x)[boot_array(b, indices=True)]


def test_a_resample_of_zeros_has_a_mean_and_a_sum_of_zero():
    x = np.array([0, 0, 0.1, 0.2, 0.3, 0.4])
    b = boot(x, "c(mean(x), sum(x))", 9999, rng=1)
    zeros = ~resamples(b, x).any(axis=1)
    assert zeros.any()
    assert not b.t[zeros].any()


@pytest.mark.parametrize("seed", range(5))
def test_a_mean_is_the_nearest_number_to_the_true_one(seed):
    x = np.random.default_rng(seed).integers(0, 30, 7) / 10
    b = boot(x, "mean(x)", 200, rng=seed)
    exact = [float(sum(map(Fraction, row)) / len(x)) for row in resamples(b, x)]
    assert b.t[:, 0].tolist() == exact


@pytest.mark.parametrize("unit", [1e-30, 1, 1e30])
@pytest.mark.parametrize(
    "x", [[1e12, 1e12, 1e12, 0.1, 0.7], [1e20, 0.3, 0.1, 0.7, 0.2], 1e9 + np.arange(5) / 7]
)
def test_values_that_a_resample_lacks_cost_it_no_digits(x, unit):
    x = unit * np.array(x)
    b = boot(x, "c(sum(x), mean(x), sd(x), median(x))", 500, rng=1)
    rows = resamples(b, x)
    sums, spreads = np.array(list(map(math.fsum, rows))), (rows - rows[:, :1]).std(axis=1, ddof=1)
    np.testing.assert_allclose(b.t, np.c_[sums, sums / 5, spreads, np.median(rows, axis=1)], 1e-10)


@pytest.mark.parametrize(
    "rough",
    [
        "mean(x, trim = 0.25)",
        "mean(x > mean(x))",
        "mean(x[x > mean(x)])",
        "mean(abs(x - mean(x)))",
        "round(mean(x))",
        "mean(pmax(x, mean(x)))",
    ],
)
def test_abc_refuses_an_expression_with_a_jump_or_a_kink(rough):
    with pytest.raises(ValueError, match="smooth"):
        abc_ci(np.arange(20.0) ** 2, rough)


def test_abc_takes_jumps_that_no_weight_moves():
    lower, upper = abc_ci(np.arange(20.0), "log(mean(x > 5) + mean(abs(x[x < 9] - 3)))").abc
    assert lower < upper


@pytest.mark.parametrize("flag", ["TRUE", "T", "True", "skip", "na.rm = T"])
def test_every_spelling_of_na_rm_keeps_the_incomplete_rows(flag):
    skip = True  # noqa: F841
    d = pd.DataFrame({"a": [1.0, 2, 3, 10], "b": [1, 2, 3, np.nan]})
    assert boot(d, f"c(mean(a), median(b, {flag}))", 3, rng=1).t0.tolist() == [4, 2]


def test_a_text_argument_does_not_keep_the_incomplete_rows():
    d = pd.DataFrame({"a": [1.0, 2, 3, 10], "b": [1, 2, 4, np.nan]})
    with pytest.warns(PybootWarning, match="Dropped 1 row"):
        b = boot(d, "c(mean(a), quantile(b, 0.5, names = TRUE))", 3, rng=1)
    assert b.t0.tolist() == [2, 2]


def test_the_callers_function_gets_each_resample():
    def mean(values):
        return np.exp(np.log(values).mean())

    def shifted(values):
        return values - values.min()

    x = np.array([1.0, 1, 2, 4, 9, 1, 1, 3])
    b = boot(x, "c(mean(x), sum(shifted(x)), sum(x.diff().abs(), na.rm = TRUE))", 50, rng=1)
    want = [[mean(v), shifted(v).sum(), abs(np.diff(v)).sum()] for v in resamples(b, x)]
    np.testing.assert_allclose(b.t, want)


@pytest.mark.parametrize(
    "source",
    [
        "mean(x) - mean(y)",
        "mean(x) - mean(log(y))",
        "median(c(x, y))",
        "max(x, y)",
        "mean(x) - y.mean()",
        "mean(x) / np.std(y)",
    ],
)
def test_a_second_sample_is_refused(source):
    y = np.array([1.0, 5, 6])  # noqa: F841
    with pytest.raises(ValueError, match="y has 3 values"):
        boot([2.0, 3, 5, 7], source, 9)


def test_a_vector_of_options_is_no_second_sample():
    p = [0.25, 0.75]  # noqa: F841
    b = boot([2.0, 3, 5, 7, 8], "c(mean(quantile(x, p)), mean(x %in% p), length(p))", 9)
    assert b.t0.tolist() == [5, 0, 2]


def test_a_fixed_sample_is_made_once_and_its_jackknife_needs_no_table_of_weights(monkeypatch):
    b = boot(Auto, "cor(mpg, log(weight)) / median(mpg[year > 75])", 9, rng=1)
    monkeypatch.delattr(Sample, "__init__")
    monkeypatch.delattr(LeaveOut, "array")
    assert np.isfinite(empinf(b, type="jack")).all()
