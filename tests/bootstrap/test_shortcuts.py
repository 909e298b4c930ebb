"""The shortcuts for large data give the plain computation's numbers, and are really taken."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from recorded import agree

from pyboot import abc_ci, boot, boot_array, boot_ci, empinf, runif, set_seed
from pyboot.bootstrap import influence, model_derivatives, regression, run
from pyboot.bootstrap.intervals import acceleration
from pyboot.bootstrap.schemes import frequencies, resampling
from pyboot.engine import ByGroup, Grouping, Nudged, Weights

pytestmark = pytest.mark.filterwarnings("ignore:Resampling within")


def frame(n, seed=1):
    generator = np.random.default_rng(seed)
    x, u = generator.exponential(size=(2, n))
    x[0] = 15  # of high leverage
    y, cluster = 1 + x + u * generator.exponential(size=n), generator.permutation(n) // 2
    event = generator.random(n) < x / (1 + x)
    return pd.DataFrame(
        {"x": x, "u": u, "y": y, "event": event, "c": cluster, "s": cluster % 7 // 3}
    )


d = frame(520)
DESIGNS = [{}, {"strata": "s"}, {"cluster": "c"}, {"strata": "s", "cluster": "c"}]


def spell_out(monkeypatch):
    for kind in (ByGroup, Nudged):
        monkeypatch.setattr(kind, "sums", Weights.sums)
    monkeypatch.setattr(model_derivatives, "_FEWEST_UNITS", np.inf)


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("statistic", ["sum(y) / sum(u)", "cor(x, y)", "sd(y[u > 1] * 1e9)"])
def test_sums_need_no_weight_for_each_row(statistic, design, monkeypatch):
    def answers():
        values = [empinf(None, d, statistic, kind, **design) for kind in ("jack", "pos", "inf")]
        return [
            *values,
            abc_ci(d, statistic, **design).abc,
            boot(d, statistic, 50, rng=1, **design).t,
        ]

    with monkeypatch.context() as patch:
        for kind in (ByGroup, Nudged):
            patch.setattr(kind, "array", None)
        found = answers()
    spell_out(monkeypatch)
    for got, want in zip(found, answers(), strict=True):
        agree(got, want, 0, 1e-8 * abs(want).max())


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize(
    ("formula", "family"),
    [("y ~ x + u", None), ("event ~ x + offset(u / 9)", "binomial"), ("I(y * 1e9) ~ u", "Gamma")],
)
def test_a_models_derivatives_are_those_of_refits(formula, family, design, monkeypatch):
    def answers():
        options = {"family": family, "index": 1, **design}
        return empinf(None, d, formula, "inf", **options), abc_ci(d, formula, **options).abc

    with monkeypatch.context() as patch:
        patch.delattr(influence, "_central_differences")
        values, limits = answers()
    spell_out(monkeypatch)
    plain_values, plain_limits = answers()
    agree(values, plain_values, 0, 1e-8 * abs(values).max())
    # The refits' own differences are accepted at 1e-4 standard errors.
    agree(limits, plain_limits, 0, 1e-6 * np.ptp(limits))


def test_a_result_with_sums_by_cluster_can_be_pickled():
    b = boot(d, "sum(y) / sum(u)", 199, cluster="c", rng=1)
    agree(boot_ci(pickle.loads(pickle.dumps(b)), 0.8).bca, boot_ci(b, 0.8).bca)


@pytest.fixture
def iterating(monkeypatch):
    """Conjugate gradients at any size. Gives the list of their rounds."""
    rounds, solve = [], regression._Counts.solve
    monkeypatch.setattr(regression, "_FEWEST_UNITS", 0)
    monkeypatch.setattr(regression, "_UNITS_PER_TERM", 0)
    monkeypatch.setattr(regression._Counts, "solve", lambda *a: (rounds.append(1), solve(*a))[1])
    return rounds


@pytest.mark.parametrize(
    "options", [{}, {"strata": "s"}, {"cluster": "c"}, {"sim": "balanced"}, {"sim": "antithetic"}]
)
def test_conjugate_gradients_solve_the_regression(options, iterating, monkeypatch):
    b = boot(d[:200], "c(sd(y) * 1e60, median(x) / 1e60, 0 * sum(x))", 320, rng=1, **options)
    with monkeypatch.context() as patch:
        patch.delattr(regression, "_direct")
        found = influence.of_result(b, "reg")
    assert iterating
    monkeypatch.setattr(regression, "_FEWEST_UNITS", np.inf)
    for got, want in zip(found.T, influence.of_result(b, "reg").T, strict=True):
        agree(got, want, 0, 1e-8 * abs(want).max())


@pytest.mark.parametrize("strata", [None, "s"])
@pytest.mark.parametrize("statistic", ["mean(y)", lambda d: d.y.sum() / 520])
def test_the_regression_of_a_sum_takes_no_step(statistic, strata, iterating, monkeypatch):
    monkeypatch.delattr(regression, "_direct")
    means = d.groupby("s").y.transform("mean") if strata else d.y.mean()
    shares = d.groupby("s").y.transform("size") / len(d) if strata else 1
    agree(empinf(boot(d, statistic, 800, strata=strata, rng=1)), (d.y - means) * shares)
    assert not iterating


@pytest.mark.parametrize("sizes", [[3] * 1000, [1, 2, 5, 11, 37] * 60])
def test_many_strata_are_combined_for_the_jackknife(sizes):
    strata = np.arange(len(sizes)).repeat(sizes)
    x = np.random.default_rng(1).lognormal(size=len(strata)) + 100 * strata
    x[2], calls = 500, []
    b = boot(x, lambda x: (calls.append(1), x.sum())[1], 99, strata=strata, rng=1)
    before, deviations = len(calls), x - pd.Series(x).groupby(strata).transform("mean")
    found = acceleration._of_all_terms(b, "auto", False)[0].value
    assert len(calls) - before < 300
    agree(found, (deviations**3).sum() / 6 / (deviations**2).sum() ** 1.5, 0.1, 0.003)


@pytest.mark.parametrize("sizes", [[1, 2, 3, 1, 9, 8, 40], [300, 1, 700]])
def test_frequencies_within_strata_are_multinomial(sizes):
    strata = Grouping(np.arange(len(sizes)).repeat(sizes))
    counts = frequencies.stratified(np.random.default_rng(1), strata, 3000)
    assert (strata.sums(counts.astype(int)) == sizes).all()
    for start, m in zip(strata.starts, sizes, strict=True):
        for column in (start, start + m - 1):
            seen = np.bincount(np.minimum(counts[:, column], 4), minlength=5)
            chances = np.diff([0, *scipy.stats.binom.cdf(range(4), m, 1 / m), 1])
            assert (abs(seen - 3000 * chances) <= 4 * np.sqrt(3000 * chances)).all()


@pytest.mark.parametrize("statistic", ["mean(y)", "median(y)", "y ~ x"])
def test_many_rows_in_strata_are_drawn_as_frequencies(statistic, monkeypatch):
    monkeypatch.setattr(resampling, "_MANY_UNITS", 100)
    b = boot(d, statistic, 5, strata="s", rng=1)
    assert isinstance(b.scheme, resampling.StratifiedFrequencies)
    positions = boot_array(b, indices=True)
    assert (d.s.to_numpy()[positions] == d.s.to_numpy()).all()
    agree(boot_array(b), [np.bincount(row, minlength=len(d)) for row in positions])
    agree(b.t, [boot(d.iloc[row], statistic, 2).t0 for row in positions])


@pytest.mark.parametrize("design", [{}, {"strata": np.arange(520) % 300}, {"cluster": "c"}])
def test_rs_draws_are_counted_as_they_come(design, monkeypatch):
    def answers():
        set_seed(1)
        b = boot(d, "sd(y)", 30, **design).extend(7)
        return b.t, boot_array(b, indices=True), runif(1)

    plain, parts, as_in_r = answers(), [], frequencies.as_in_r
    monkeypatch.setattr(resampling, "_MANY_UNITS", 100)
    monkeypatch.setattr(run, "MEMORY_BUDGET", 5000)
    monkeypatch.setattr(frequencies, "_DRAWN_AT_ONCE", 400)
    monkeypatch.setattr(frequencies, "_COUNTED_AT_ONCE", 900)
    monkeypatch.setattr(frequencies, "as_in_r", lambda *a: (parts.append(1), as_in_r(*a))[1])
    for got, want in zip(answers(), plain, strict=True):
        agree(got, want, 1e-13)
    assert len(parts) > 2


def test_influence_values_that_cannot_fit_are_refused_at_once():
    with pytest.raises(ValueError, match="20,000 units on 20,000 terms would take"):
        empinf(data=np.arange(20_000.0), statistic=lambda x, i: np.sort(x[i]), stype="i")


def test_the_jackknife_and_the_regression_show_their_progress(iterating, capsys):
    b = boot(d[:100], "sd(y)", 177, rng=1, progress=True)
    capsys.readouterr()
    empinf(b, type="reg")
    shown = capsys.readouterr().err
    assert all(f"/{total} " in shown for total in (100, 177, regression._STEPS_IN_ROUND))


@pytest.mark.parametrize(("formula", "family"), [("y ~ x", None), ("event ~ u", "binomial")])
def test_a_models_positive_jackknife_needs_few_passes(formula, family, monkeypatch):
    plain = empinf(None, d, formula, "pos", family=family, cluster=range(len(d)))
    spelled, tile = [], Nudged.tile
    monkeypatch.setattr(Nudged, "tile", lambda *a: (spelled.append(len(t := tile(*a))), t)[1])
    agree(empinf(None, d, formula, "pos", family=family), plain, 0, 1e-8 * abs(plain).max())
    assert sum(spelled) < len(d) / 2
