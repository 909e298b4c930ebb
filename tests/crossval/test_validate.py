import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from recorded import agree, answers
from sklearn.metrics import roc_auc_score

from pyboot import PybootWarning, boot, glm, runif, sample, set_seed, validate
from pyboot.crossval import performance
from pyboot.datasets import load

Auto, Weekly, nodal = load("Auto"), load("Weekly"), load("nodal")
RMS = answers("validate")
LOGISTIC = {"data": Weekly, "formula": "Direction ~ Lag1 + Lag2 + Volume", "family": "binomial"}
LINEAR = {"data": Auto, "formula": "mpg ~ horsepower + weight + year"}


def table(*args, **options):
    return validate(*args, **options).to_frame().set_index("metric")


def resamples(n, R, seed):
    set_seed(seed)
    drawn = [np.asarray(sample(np.arange(n), replace=True)) for _ in range(R)]
    set_seed(seed)
    return drawn


@pytest.mark.parametrize(
    ("case", "options"),
    [
        ("logistic boot", LOGISTIC),
        ("logistic .632", LOGISTIC | {"method": ".632"}),
        ("logistic strata", LOGISTIC | {"strata": "Direction"}),
        ("linear boot", LINEAR),
        ("linear .632", LINEAR | {"method": ".632"}),
        ("linear cluster", LINEAR | {"cluster": "year"}),
    ],
)
def test_the_table_and_the_stream_are_those_of_rms(case, options):
    set_seed(7)
    found, expected = table(R=40, **options).to_numpy(), np.array(RMS[case]["table"])
    agree(runif(1), RMS[case]["state"])
    if "family" in options:
        # rms has Somers' Dxy in place of the AUC, from rounded predictions.
        # Out of bag, it also credits a refit that ranks backwards, so only two columns compare.
        columns = 2 if "method" in options else 5
        agree((2 * found[0] - [1, 1, 1, 0, 1])[:columns], expected[0, :columns], atol=1e-3)
        found, expected = found[1:], expected[1:]
    agree(found, expected, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_splines_learn_from_each_resample_as_in_a_plain_loop(link):
    data, family = Auto.assign(y=1 * (Auto.origin == 1)), f"binomial({link})"
    formula = "y ~ ns(weight, 3) + offset(year / 50)"

    def indices(fit, rows):
        eta, theirs = fit.predict(rows, type="link").to_numpy(), fit.sm.model.family
        line = sm.GLM(rows.y.to_numpy(), sm.add_constant(eta), theirs).fit(tol=1e-13).params
        return np.r_[roc_auc_score(rows.y, eta), np.mean((rows.y - theirs.fitted(eta)) ** 2), line]

    fits = [(glm(formula, data.iloc[i], family=family), data.iloc[i]) for i in resamples(392, 3, 1)]
    full = glm(formula, data, family=family)
    found = table(data, full, 3)
    agree(found.apparent, indices(full, data), 1e-6, 1e-7)
    agree(found.training, np.mean([indices(*pair) for pair in fits], axis=0), 1e-6, 1e-7)
    agree(found.test, np.mean([indices(fit, data) for fit, _ in fits], axis=0), 1e-6, 1e-7)


def test_632_plus_follows_the_paper_with_all_pairs_for_no_information():
    formula = "cylinders ~ acceleration + year"
    data = Auto[::16]
    row = table(data, formula, 30, method=".632+", family="poisson", rng=1).loc["deviance"]
    mu = glm(formula, data, family="poisson").predict(data, type="response").to_numpy()
    y, means = np.meshgrid(data.cylinders.to_numpy(), mu)
    uninformed = np.mean(2 * (y * np.log(y / means) - y + means))
    rate = (row.test - row.apparent) / (uninformed - row.apparent)
    weight = 0.632 / (1 - 0.368 * rate)
    assert 0 < rate < 1
    agree(row.corrected, (1 - weight) * row.apparent + weight * row.test)


def test_632_plus_sees_through_a_fit_to_noise():
    generator = np.random.default_rng(1)
    data = pd.DataFrame(generator.normal(size=(60, 21))).add_prefix("x")
    plain, plus = (table(data, "x0 ~ .", 50, method=m, rng=1) for m in (".632", ".632+"))
    assert plus.corrected.r2 < plain.corrected.r2 < 0 < plain.apparent.r2
    assert plus.corrected.slope < plain.corrected.slope


def test_counts_of_trials_validate_as_their_clusters_of_rows():
    data = nodal.assign(cell=nodal.groupby(["stage", "xray", "acid"]).ngroup())
    cells = data.groupby("cell").agg(a=("r", "sum"), n=("r", "size"), x=("cell", "first"))
    grouped = table(cells, "cbind(a, n - a) ~ x", 5, family="binomial", rng=2)
    single = table(data, "r ~ cell", 5, family="binomial", cluster="cell", rng=2)
    agree(grouped, single, atol=1e-9)


def test_units_and_threads_change_nothing():
    moved = Auto.assign(mpg=Auto.mpg * 1e-9, weight=Auto.weight + 1e8)
    plain = table(R=20, rng=1, n_jobs=1, **LINEAR)
    other = table(moved, LINEAR["formula"], 20, rng=1, n_jobs=2)
    agree(other.div([1e-18, 1, 1e-9, 1], axis=0), plain, 1e-6, 1e-9)


def test_warm_calibration_lines_are_the_cold_ones_and_are_used(monkeypatch):
    calls, cold_line = [], performance._cold_line
    monkeypatch.setattr(performance, "_cold_line", lambda *a: calls.append(1) or cold_line(*a))
    warm = table(R=10, rng=1, **LOGISTIC)
    assert not calls
    monkeypatch.setattr(performance, "_LAST_STEP", -1)
    agree(warm, table(R=10, rng=1, **LOGISTIC), atol=1e-9)
    assert len(calls) == 1 + 10


def test_refits_that_lack_a_level_and_dropped_rows_are_counted():
    data = Auto.assign(g=np.where(np.arange(392) == 5, "rare", "common"))
    data.loc[0, "weight"] = np.nan
    lacking = sum(4 not in rows for rows in resamples(391, 20, 3))
    with pytest.warns(PybootWarning, match=f"{lacking} of 20 refits failed.*'rare'"):
        found = validate(data, "mpg ~ weight + g", 20)
    assert (found.failed, found.dropped) == (lacking, 1)
    assert np.isfinite(found.corrected).all()


def test_inside_boot_no_row_is_tested_on_a_fit_to_its_copy():
    def with_and_without_clusters(data, i):
        options = {"formula": "mpg ~ weight", "R": 5, "method": ".632", "rng": 1}
        rows = data.iloc[np.sort(i)]  # so that copies and clusters are numbered alike
        return [validate(rows, **options, cluster=c).corrected.mse for c in (None, "id")]

    agree(*boot(Auto[:40].assign(id=range(40)), with_and_without_clusters, 2, rng=1).t.T)


def test_a_constant_prediction_has_no_slope_or_curve():
    with pytest.warns(PybootWarning, match="slope is undefined for 5"):
        found = validate(nodal, "r ~ 1", 5, family="binomial", rng=1)
    assert found.corrected.auc == 0.5
    with pytest.raises(ValueError, match="one value"):
        found.calibration()


def test_the_apparent_calibration_curve_is_lowess():
    curve = validate(Auto, "mpg ~ horsepower + weight", 2, rng=1).calibration()
    fitted = glm("mpg ~ horsepower + weight", Auto).predict(Auto)
    theirs = sm.nonparametric.lowess(Auto.mpg, fitted, it=0, xvals=curve.predicted.to_numpy())
    agree(curve.apparent, theirs, rtol=1e-3)


def test_the_corrected_curve_of_a_fit_to_noise_is_flatter():
    data = pd.DataFrame(np.random.default_rng(1).normal(size=(100, 21))).add_prefix("x")
    found = validate(data, "x0 ~ .", 30, rng=1)
    curve, ax = found.calibration(), found.plot()
    assert np.ptp(curve.corrected) < 0.7 * np.ptp(curve.apparent)
    agree(ax.lines[-1].get_ydata(), curve.corrected)


def test_the_out_of_bag_auc_is_a_plain_loops_and_rms_flips_it():
    y, drawn = Weekly.Direction == "Up", resamples(1089, 40, 7)
    out = np.array([np.bincount(rows, minlength=1089) == 0 for rows in drawn])
    x = sm.add_constant(Weekly[["Lag1", "Lag2", "Volume"]].to_numpy())
    found = table(R=40, method=".632", **LOGISTIC).test.auc
    y, areas, signs = y.to_numpy(dtype=float), [], []
    for rows, lacks in zip(drawn, out, strict=True):
        eta = x[lacks] @ sm.Logit(y[rows], x[rows]).fit(disp=0).params
        areas.append(roc_auc_score(y[lacks], eta))
        signs.append(np.sign(np.cov(eta, y[lacks])[0, 1]))
    weights = (out / out.sum(axis=0)).sum(axis=1)
    agree(found, np.average(areas, weights=weights))
    flipped = np.average((2 * np.array(areas) - 1) * signs, weights=weights)
    agree(flipped, RMS["logistic .632"]["table"][0][2], atol=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "632"}, "Did you mean '.632'"),
        ({"R": 0}, "at least 1"),
        ({"R": 10**8}, "GiB"),
        ({"cluster": np.zeros(392)}, "nothing to resample"),
        ({"cluster": "year", "strata": "origin"}, "cluster .* more than one"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        validate(**LINEAR, **options)
