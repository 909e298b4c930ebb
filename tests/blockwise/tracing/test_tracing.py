"""The answer is always the plain loop's, side effects and exceptions included."""

import warnings

import joblib
import numpy as np
import pandas as pd
import pytest
from by_blocks import assert_same, function, how_it_ran, mixed_data, plain_loop

from pyboot import PybootWarning, boot, boot_ci, censboot, empinf, set_seed, tsboot
from pyboot.blockwise import ByBlocks

D = mixed_data()
LIMIT = 4
calls = 0


@pytest.fixture
def plain_calls(monkeypatch):
    """Has an entry for each replicate that got a plain call."""
    found, real = [], ByBlocks._plain_call
    monkeypatch.setattr(ByBlocks, "_plain_call", lambda *given: found.append(1) or real(*given))
    return found


@pytest.mark.parametrize(
    "source",
    [
        "d.x[i].cov(d.y[i]) / d.iloc[i].x.var()",
        "d.loc[i, 'x'].mean(), d.iloc[i, 1].median(), d.take(i).y.std()",
        "d.x[d.g.values[i] == 'a'].mean(), d.assign(g=d.c.values[i]).groupby('g').y.mean()",
        "np.take(d.w.values, i).max() + d.x[i].mean()",
        "outside[i].mean() + outside[i, 1].std() + np.corrcoef(d.x, d.y.values[i])[0, 1]",
        "d.x.values[i[:30]].mean() - d.x.values[i[30:]].mean(), len(i)",
        "d.x.iloc[i][d.t.values].mean(), d.assign(y=d.y.values[i]).groupby('g').y.mean()",
    ],
)
@pytest.mark.parametrize("sim", ["ordinary", "balanced", "permutation"])
def test_a_function_of_positions(source, sim):
    statistic = function(source, "d, i", outside=D[["x", "w"]].to_numpy())
    is_constant = sim == "permutation" and "cov" in source
    assert how_it_ran(D, statistic, sim=sim) == "by blocks" or is_constant


@pytest.mark.parametrize(
    ("source", "options"),
    [
        ("d.x[d.t].mean() / d.w.median()", {"strata": "g"}),
        ("d.x[d.t].mean() / d.w.median(), len(d)", {"cluster": "id"}),
        (
            "d.x[d.g == 'a'].mean(), d.groupby('g').y.median()",
            {"sim": "permutation", "permute": "g"},
        ),
        ("d.x.corr(d.y)", {"sim": "permutation", "permute": "y"}),
        ("d.x.diff().std()", {"run": tsboot, "l": 5, "sim": "geom"}),
        ("d.w.sum() / d.t.sum()", {"run": censboot}),
    ],
)
def test_every_scheme_that_resamples_rows(source, options):
    assert how_it_ran(D, function(source), **options) == "by blocks"


@pytest.mark.parametrize(
    "options", [{"stype": "f"}, {"stype": "w", "strata": "g"}, {"stype": "w", "sim": "bayesian"}]
)
def test_a_function_of_weights(options):
    statistic = function("sum(d.x * w) / (d.w @ w), np.average(d.y, weights=w)", "d, w")
    assert how_it_ran(D, statistic, **options) == "by blocks"


def test_statements_helpers_and_keywords():
    def spread(x, *, centre=np.mean):
        x = x - centre(x)
        x **= 2
        return x.mean()

    def statistic(d, columns):
        import math

        d["z"] = d.x * d.y
        d.loc[d.z < 0, "z"] = 0.0
        d.dropna(inplace=True)
        out = np.zeros(len(columns))
        for j, name in enumerate(columns):
            out[j] = math.sqrt(spread(d[name].to_numpy()))
        return out

    assert how_it_ran(D, statistic, columns=["x", "z"]) == "by blocks"


def test_the_block_is_one_pass_and_a_branch_makes_two(plain_calls):
    b = boot(D.x, lambda x: x.max() if x.mean() > D.x.mean() else x.min(), 400, rng=1)
    assert "Computed: by blocks" in repr(b)
    assert not plain_calls


def test_a_rare_empty_selection_gets_a_plain_call(plain_calls):
    data = D.assign(rare=np.arange(80) < 2)
    assert how_it_ran(data, lambda d: d.x[d.rare].mean(), 200) == "by blocks"
    assert 10 < len(plain_calls) < 50


@pytest.mark.filterwarnings("ignore:R is too small")
def test_the_jackknife_runs_by_blocks(plain_calls):
    statistic = function("d.x.corr(d.y), d.w.median(), d.x.diff().std()")
    b = boot(D, statistic, 99, rng=1)
    found = [empinf(b, type="jack", index=j) for j in range(3)], boot_ci(b, type="bca").bca
    assert not plain_calls
    with plain_loop():
        b = boot(D, statistic, 99, rng=1)
        assert_same(
            np.transpose(found[0]), np.c_[*(empinf(b, type="jack", index=j) for j in range(3))]
        )
        assert_same(found[1], boot_ci(b, type="bca").bca)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("d.x.ewm(span=3).mean().iloc[-1]", "Series.ewm"),
        ("d.x.max() if type(d) == pd.DataFrame else 0", "type"),
        ("d.x.astype('float32').mean()", "float32"),
        ("(d.k.values.astype('uint8') - d.k.values.astype('uint8')[0]).max()", ""),
        ("stats.kendalltau(d.x, d.y)", "the result"),
        ("np.quantile(d.x, 0.3, method='lower')", "method"),
    ],
)
def test_the_printout_names_what_made_it_a_plain_loop(source, cause):
    computed = how_it_ran(D, function(source))
    assert computed.startswith("one replicate at a time, because of")
    assert cause in computed


def test_a_swallowed_stop_still_means_the_plain_loop():
    def statistic(d):
        try:
            return d.x.ewm(span=5).mean().iloc[-1]
        except BaseException:
            return 0.0

    assert "ewm" in how_it_ran(D, statistic)


def test_side_effects_happen_once_for_each_call():
    log, table, cells, count = [], {}, np.zeros(1), 0

    def logs(x):
        log.append(x.mean())
        return x.mean()

    def logs_rarely(x):
        if x.mean() > 0.35:
            table[len(table)] = 1
        return x.mean()

    def writes(x):
        view = cells[:]
        view += 1
        return x.mean()

    def counts(x):
        nonlocal count
        count += 1
        return x.mean()

    def counts_globally(x):
        global calls
        calls += 1
        return x.mean()

    for statistic in (logs, writes, counts, counts_globally):
        boot(D.x, statistic, 50, rng=1)
    means = boot(D.x, logs_rarely, 500, rng=1).t
    assert len(log) == cells[0] == count == calls == 51
    assert len(table) == (means > 0.35).sum() > 0


def test_an_iterator_of_the_callers_moves_once_for_each_call():
    numbers = iter(range(1000))
    b = boot(D.x, lambda x: next(numbers) + 0 * x.mean(), 20, rng=1)
    assert b.t.ravel().tolist() == list(range(1, 21))


def test_a_change_through_a_view_is_seen():
    def statistic(x):
        first = x[:10]
        x -= 5
        return first.mean()

    how_it_ran(D.x.to_numpy(), statistic)


def test_an_exception_names_the_first_replicate_that_raises():
    def statistic(d):
        return 1 / float(d.t[d.id == 3].sum() + (d.id == 4).sum())

    messages = []
    for context in (plain_loop(), np.errstate()):
        with context, pytest.raises(ZeroDivisionError) as raised:
            boot(D, statistic, 5000, rng=1)
        messages.append(str(raised.value))
    assert messages[0] == messages[1]


def test_a_function_that_draws_keeps_rs_digits():
    from pyboot import rnorm

    found = []
    for context in (plain_loop(), np.errstate()):
        set_seed(1)
        with context:
            found.append(boot(D.x, lambda x: rnorm(1)[0] if x.mean() > 0.3 else 0.0, 200).t)
    assert np.array_equal(*found)
    assert found[0].any()


@pytest.mark.parametrize(
    "source",
    [
        "(d.v > d.v.mean()).sum()",
        "np.sign(d.v - d.v.mean()).sum()",
        "d.v.mean() >= 0.3, math.floor(10 * d.v.mean()), (d.v - 0.3).sum() > 0",
        "(d.v <= d.v.quantile(0.29)).sum(), d.v[d.v < d.v.median()].size",
        "d.assign(z=d.v.mean())[['z']].max() > 0.2",
    ],
)
def test_ties_within_rounding_fall_as_in_a_plain_call(source):
    how_it_ran(pd.DataFrame({"v": np.array([1, 2, 3, 3, 4, 5]) / 10}), function(source), 300)


def test_labels_that_undo_the_resampling_are_warned_of():
    with pytest.warns(PybootWarning, match="undoes the resampling"):
        boot(D, lambda d, i: (d.x[i] - d.y).abs().mean(), 20, rng=1)


def test_the_jackknife_of_linear_summaries_makes_no_array_of_weights(monkeypatch, plain_calls):
    statistic = function("d.x.corr(d.y), d.w[d.t].median(), d.groupby('g').x.std(), d.w.skew()")
    b, passes, one_pass = boot(D, statistic, 24, rng=1), [], ByBlocks._pass
    monkeypatch.setattr("pyboot.blockwise.tracing.trace.MOST_CELLS", 30 * 80)
    monkeypatch.setattr(ByBlocks, "_pass", lambda *given: passes.append(1) or one_pass(*given))
    found = empinf(b, type="jack", index=2)
    assert (len(passes), len(plain_calls)) == (1, 0)
    with plain_loop():
        assert_same(found, empinf(boot(D, statistic, 24, rng=1), type="jack", index=2))


def test_blocks_on_threads_give_the_same_values(monkeypatch):
    monkeypatch.setattr("pyboot.blockwise.tracing.blocks._LARGEST_BLOCK", 32)
    statistic = function("d.x[d.t].median() / d.w.std(), d.groupby('g').y.mean()")
    one, several = (boot(D, statistic, 200, rng=1, n_jobs=jobs) for jobs in (1, 3))
    assert "Computed: by blocks" in repr(several)
    assert np.array_equal(one.t, several.t)


@pytest.mark.filterwarnings("ignore")
def test_blocks_on_dask_give_the_same_values(monkeypatch, tmp_path):
    from distributed import Client

    monkeypatch.setattr("pyboot.blockwise.tracing.blocks._LARGEST_BLOCK", 32)
    statistic = function("d.x[d.t].median() / d.w.std(), d.groupby('g').y.mean()")
    local = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    size = {"n_workers": 1, "threads_per_worker": 2, "processes": False, "protocol": "tcp"}
    with Client(local_directory=tmp_path, **size, **local) as client:
        with joblib.parallel_config(backend="dask"):
            b = boot(D, statistic, 200, rng=1)
        executed = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert sum(executed.values()) > 0
    assert "Computed: by blocks" in repr(b)
    assert np.array_equal(b.t, boot(D, statistic, 200, rng=1).t)


def test_replicates_that_raise_can_be_skipped_by_blocks():
    def statistic(d):
        if d.x.mean() > D.x.mean() + 0.1:
            raise RuntimeError("too large")
        return d.y.mean()

    assert how_it_ran(D, statistic, 200, on_error="nan") == "by blocks"


def test_silenced_warnings_stay_silent_and_the_filters_are_restored():
    def statistic(d):
        with warnings.catch_warnings(), np.errstate(divide="ignore"):
            warnings.simplefilter("ignore")
            return d.x.values[d.id.values == 3].mean(), np.log((d.id == 4).sum())

    filters = list(warnings.filters)
    with warnings.catch_warnings(action="error", category=RuntimeWarning):
        warnings.simplefilter("ignore", PybootWarning)
        b = boot(D, statistic, 200, rng=1)
    assert np.isnan(b.t).any()
    assert "Computed: by blocks" in repr(b)
    assert warnings.filters == filters


def test_is_true_sees_real_truth_values():
    def statistic(d, centred=True):
        return d.x.mean() if centred is True and bool(d.y.mean() > 0) is False else d.x.max()

    assert how_it_ran(D, statistic, 100) == "by blocks"


def test_a_query_sees_local_and_global_variables():
    def statistic(d):
        middle = d.x.median()  # noqa: F841
        return d.query("x > @middle & `k` <= @LIMIT | g == 'a&b'").y.mean()

    assert how_it_ran(D, statistic) == "by blocks"


def test_a_block_that_needs_large_arrays_is_cut_up(monkeypatch, plain_calls):
    monkeypatch.setattr("pyboot.blockwise.tracing.trace.MOST_CELLS", 30 * 80**2)
    assert how_it_ran(D.x.to_numpy(), lambda x: abs(x[:, None] - x).mean(), 100) == "by blocks"
    assert not plain_calls
