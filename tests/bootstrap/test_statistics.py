import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from recorded import agree

from pyboot import PybootWarning, boot, boot_array, empinf, glm, lm
from pyboot.datasets import load

Auto, Portfolio = load("Auto"), load("Portfolio")
X = Auto.mpg.to_numpy()
SAME = {
    "mean(x)": lambda d: d.x.mean(),
    "sd(x) + var(y)": lambda d: d.x.std() + d.y.var(),
    "cov(x, y)": lambda d: d.x.cov(d.y),
    "quantile(x, c(0.1, 0.5, 1))": lambda d: d.x.quantile([0.1, 0.5, 1]).to_numpy(),
    "median(x[y > 0])": lambda d: d.x[d.y > 0].median(),
    "sum(x[y > mean(y)])": lambda d: d.x[d.y > d.y.mean()].sum(),
    "min(abs(x - median(x)))": lambda d: (d.x - d.x.median()).abs().min(),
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


@pytest.mark.parametrize("function", [np.mean, np.median, np.sum, np.min, np.max, np.var, np.std])
@pytest.mark.parametrize("data", [X, Auto.weight, list(X > 20)], ids=["array", "series", "list"])
def test_numpys_summaries_run_as_expressions(function, data):
    fast, plain = (boot(data, f, 20, rng=1) for f in (function, lambda x: function(1.0 * x)))
    assert fast.statistic.is_batched
    agree(fast.t, plain.t)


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


@pytest.mark.parametrize("statistic", ["mean(mpg > 20)", "mpg ~ weight"])
def test_incomplete_rows_are_dropped_before_resampling(statistic):
    gappy = Auto.assign(mpg=Auto.mpg.mask(Auto.index < 5))
    with pytest.warns(PybootWarning, match="Dropped 5 rows"):
        b = boot(gappy, statistic, 20, strata="origin", rng=1)
    assert b.dropped == 5
    agree(b.t, boot(Auto[5:], statistic, 20, strata="origin", rng=1).t)


def test_expressions_are_named_and_see_the_callers_variables():
    level = 0.9  # noqa: F841
    b = boot(pl.from_pandas(Auto), "c(top = quantile(mpg, level), mean(mpg), range(year))", 5)
    assert b.names == ["top", "mean(mpg)", "range(year)[0]", "range(year)[1]"]
    assert "level = 0.9" in repr(b)


@pytest.mark.parametrize("data", [X, Auto.mpg, Auto[["mpg"]]], ids=["array", "series", "frame"])
def test_a_function_may_write_to_its_data(data):
    def destructive(d, i):
        mean = np.asarray(d)[i].mean()
        d[:] = 0
        return mean

    before = data.copy()
    agree(boot(data, destructive, 20, rng=1).t, boot(X, np.mean, 20, rng=1).t)
    np.testing.assert_array_equal(data, before)


@pytest.mark.parametrize("statistic", ["mean(mpg)", "mpg ~ weight", lambda d: d.mpg.mean()])
def test_a_result_outlives_a_change_to_the_data_and_a_pickle(statistic):
    data = Auto[:30].astype({"weight": float})
    b, untouched = (boot(d, statistic, 10, rng=1) for d in (data, data.copy()))
    data.loc[:, ["mpg", "weight"]] = 0.0
    agree(empinf(pickle.loads(pickle.dumps(b))), empinf(untouched))
    agree(b.extend(5).t, untouched.extend(5).t)


def test_a_function_whose_variable_has_changed_is_not_used_again():
    column = "mpg"
    b = boot(Auto[:20], lambda d: d[column].mean(), 10, rng=1)
    column = "year"
    for use in (empinf, lambda b: b.extend(5)):
        with pytest.raises(ValueError, match="a variable that it uses has changed"):
            use(b)


def test_named_values_are_aligned():
    b = boot(Auto[:40], lambda d: d.groupby("cylinders").mpg.mean()[::-1].to_dict(), 10, rng=1)
    assert b.names == ["8", "6", "4"]
    with pytest.warns(PybootWarning, match=r"17 of 50 .* for c \(2 for a, 1 for b\)"):
        b = boot(pd.Series(list("aaabbbc")), lambda x: x.value_counts(), 50, rng=1)
    agree(np.nan_to_num(b.t), np.add.reduceat(boot_array(b), [0, 3, 6], axis=1))


@pytest.mark.parametrize("g", [list("aabbbbbccccc"), [0, 0, *[1] * 10]])
def test_coefficients_that_lose_their_reference_level_inside_a_function(g):
    frame = pd.DataFrame({"g": g, "x": X[:12] + np.arange(12), "y": X[12:24]})
    with pytest.warns(PybootWarning):
        fast, plain = (
            boot(frame, statistic, 40, rng=1)
            for statistic in ("y ~ g + x", lambda d, i: lm("y ~ g + x", d, subset=i).coef)
        )
    assert np.isnan(fast.t[:, 0]).any()
    agree(plain.t, fast.t)


@pytest.mark.parametrize(
    "wrap", [lambda x: {"n": x}, lambda x: (x, 1.0), lambda x: {"n": [x, [1, 2]]}]
)
def test_a_series_keeps_its_names_inside_a_dict_or_tuple(wrap):
    plain, wrapped = (
        boot(Auto[:90], lambda d, f=f: f(d.origin.value_counts()), 30, rng=1)
        for f in (pd.Series, wrap)
    )
    agree(wrapped.t[:, :3], plain.t)
    assert [name[-1] for name in wrapped.names[:3]] == plain.names


@pytest.mark.parametrize(
    "labels",
    [
        pd.Index(np.arange(392)[::-1], dtype=object),
        pd.CategoricalIndex(np.arange(392)[::-1]),
        pd.Index(Auto.name),
        pd.date_range("2020", periods=392),
    ],
)
@pytest.mark.filterwarnings("ignore:Series.__getitem__")
def test_positions_are_never_read_as_labels(labels):
    b = boot(Auto.set_axis(labels), lambda d, i: d.mpg[i].mean(), 9, rng=1)
    agree(b.t, boot(X, np.mean, 9, rng=1).t)


def test_the_notes_of_fits_inside_a_function_are_counted_in_one_warning():
    nodal = load("nodal")[::2]
    with pytest.warns(PybootWarning, match="separated") as caught:
        boot(nodal, lambda d: glm("r ~ xray + acid", d, "binomial").coef, 20, rng=3)
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("function", "keywords"),
    [
        (lambda x, q: np.quantile(x, q), {"q": 0.3}),
        (lambda q, x, i: np.quantile(x[i], q), {"q": 0.3}),
        (lambda x, q=0.3: np.quantile(x, q), {}),
        (lambda x, index=None: np.quantile(x[index], 0.3), {}),
        (lambda x, family: np.quantile(x, family), {"family": 0.3}),
        (np.quantile, {"q": 0.3}),
    ],
)
def test_extra_keywords(function, keywords):
    agree(boot(X, function, 9, rng=1, **keywords).t, boot(X, "quantile(x, 0.3)", 9, rng=1).t)


def test_an_exception_keeps_its_traceback_and_names_the_replicate():
    calls = iter(range(100))

    def fragile(x):
        return 1 / (next(calls) - 4)

    with pytest.raises(ZeroDivisionError, match="replicate 3") as caught:
        boot(X, fragile, 10)
    assert caught.traceback[-1].name == "fragile"


@pytest.mark.parametrize(
    ("statistic", "options", "message"),
    [
        ("mpg - 1", {}, "Summarize it"),
        ("mean(mpgg)", {}, "Did you mean 'mpg'"),
        ("cor(mpg[year > 75], weight)", {}, "different rows"),
        ("mean(scale(mpg))", {}, "cannot be recomputed"),
        ("cor(mpg, year, method = 'kendall')", {}, "kendall"),
        ("quantile(mpg, 95)", {}, "probs"),
        ("mean(mpg, year)", {}, "none as an option"),
        ("sd(mpg, ddof = 0)", {}, "ddof"),
        ("mean(mpg)", {"family": "poisson"}, "needs a formula"),
        ("mean(mpg)", {"stype": "w"}, "stype"),
        ("mpg ~ year", {"weights": "weight"}, "pass the fit"),
        (3, {}, "statistic must be"),
        (lambda d: "a", {}, "real numbers"),
        (lambda d: None, {}, "real numbers"),
        (lambda d, i, k: 0, {}, "needs 'k'"),
        (lambda d, i: 0, {"ncpus": 2}, "n_jobs="),
        (lambda d, i: 0, {"ran.gen": len}, "ran_gen="),
        (lambda d: 0, {"R": 2.5}, "R must be a whole number"),
        (lambda d: 0, {"R": 10**10}, "GiB"),
        (np.mean, {"data": (X, X)}, "several samples"),
        (np.mean, {"data": []}, "no rows"),
    ],
)
def test_refusals(statistic, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        boot(**{"data": Auto, "statistic": statistic, "R": 10} | options)


@pytest.mark.parametrize("g", [list("aabbbbbccccc"), list("aabbbbbbbbbb"), [0, 0, *[1] * 10]])
@pytest.mark.parametrize(
    "extract",
    [
        lambda fit: fit.coef.to_numpy(),
        lambda fit: pd.concat([fit.coef[:1], fit.coef[1:]]),
        lambda fit: [fit.coef[name] for name in fit.coef.index],
        lambda fit: fit.summary().coefficients.Estimate + 0 * np.diag(fit.vcov),
    ],
)
def test_a_lost_reference_level_is_nan_however_the_coefficients_are_taken(g, extract):
    frame = pd.DataFrame({"g": g, "x": X[:12] + np.arange(12), "y": X[12:24]})
    with pytest.warns(PybootWarning):
        fast, plain = (
            boot(frame, statistic, 40, rng=1)
            for statistic in ("y ~ g + x", lambda d: extract(lm("y ~ g + x", d)))
        )
    assert np.isnan(fast.t[:, 0]).any()
    agree(plain.t, fast.t)


def test_fits_to_groups_with_other_levels_keep_their_own_coefficients():
    def gaps(d):
        halves = d[d.origin < 3], d[d.origin > 1]
        return [lm("mpg ~ factor(origin)", half).coef.iloc[1] for half in halves]

    means = boot(Auto, lambda d: np.diff(d.groupby("origin").mpg.mean()), 5, rng=1)
    agree(boot(Auto, gaps, 5, rng=1).t, means.t)
