"""What a user's function is given, held to resamples that are put together by hand."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from recorded import agree

from pyboot import (
    abc_ci,
    boot,
    boot_array,
    boot_ci,
    censboot,
    cv_glm,
    empinf,
    lm,
    rnorm,
    set_seed,
    tsboot,
)
from pyboot.data.copies import copies_in

pytestmark = pytest.mark.filterwarnings("ignore:.*Resampling (only|within)")

RNG = np.random.default_rng(5)
YEARS = RNG.permutation(np.repeat(np.arange(2001, 2008), [2, 5, 3, 4, 2, 6, 2]))
N = len(YEARS)
PANEL = pd.DataFrame({"year": YEARS, "x": RNG.normal(size=N), "y": RNG.normal(size=N)})
X = PANEL.x.to_numpy()
LABELS = {
    "gaps": np.arange(N) * 3,
    "shuffled": RNG.permutation(N),
    "text": [f"row {k}" for k in range(N)],
    "dates": pd.date_range("2020", periods=N),
    "two levels": pd.MultiIndex.from_arrays([YEARS, np.arange(N)]),
}


def replicates(data, statistic, **options):
    return boot(data, statistic, 8, rng=1, **options).t


def by_hand(statistic):
    draws = boot_array(boot(PANEL, "mean(x)", 8, cluster="year", rng=1), indices=True)
    clusters = [rows for _, rows in PANEL.groupby("year")]
    return np.array([[statistic([clusters[k] for k in drawn])] for drawn in draws])


def spread_of_totals(d):
    return d.groupby("year", observed=False).x.sum().std()


@pytest.mark.parametrize("dtype", [int, "int16", float, str, "category", "Int64", "datetime64[s]"])
@pytest.mark.parametrize("given", ["name", "series", "array", "level", "levels"])
def test_a_cluster_drawn_twice_is_two_clusters(dtype, given):
    data = PANEL.astype({"year": dtype})
    cluster = {"series": data.year, "array": data.year.to_numpy()}.get(given, "year")
    data = data.set_index("year", append=given == "levels") if "level" in given else data
    expected = by_hand(lambda drawn: np.std([rows.x.sum() for rows in drawn], ddof=1))
    agree(replicates(data, spread_of_totals, cluster=cluster), expected)
    agree(replicates(data, lambda d, i: spread_of_totals(d.iloc[i]), cluster=cluster), expected)


def test_clusters_are_counted_in_a_matrix_and_in_the_jackknives():
    matrix = PANEL.to_numpy()
    b = boot(matrix, lambda m: len(set(m[:, 0])) + m[:, 1].mean(), 8, cluster=YEARS, rng=1)
    agree(b.t - 7, replicates(PANEL, "mean(x)", cluster="year"))
    for kind, change in {"jack": 6, "pos": 8}.items():
        found = empinf(data=PANEL, statistic=lambda d: d.year.nunique(), cluster="year", type=kind)
        agree(found, np.full(7, change))


@pytest.mark.parametrize(
    "statistic",
    [
        lambda d: d.x.mean(),
        lambda d: d.year.mean(),
        lambda d: np.polyfit(d.year, d.y, 1)[0],
        lambda d: lm("y ~ x + year", d).coef["x"],
        lambda d: d.x[d.year > 2002].max(),
        lambda d: d.x[d.year != 2001].max(),
    ],
)
def test_a_clusters_name_that_is_data_or_unread_stays(statistic):
    expected = by_hand(lambda drawn: statistic(pd.concat(drawn, ignore_index=True)))
    agree(replicates(PANEL, statistic, cluster="year"), expected)


@pytest.mark.parametrize(
    "statistic",
    [
        lambda d: np.polyfit(*d.groupby("year").x.sum().reset_index().T.to_numpy(), 1)[0],
        lambda d: d.groupby("year").x.mean().sort_values().to_dict(),
        lambda d: d[d.year > 2002].groupby("year").x.sum().mean(),
        lambda d, i: PANEL.x.iloc[i].groupby(d.year.to_numpy()[i]).sum().mean(),
    ],
)
def test_a_cluster_that_cannot_be_renamed_is_refused(statistic):
    with pytest.raises(ValueError, match="cluster that is drawn twice"):
        replicates(PANEL, statistic, cluster="year")


@pytest.mark.parametrize("cluster", ["year", YEARS - 2001, YEARS.astype(str)])
def test_groups_within_clusters_are_renamed_too(cluster):
    data = PANEL.assign(name=[f"in {year}" for year in YEARS], half=2 * YEARS + (X > 0))
    expected = by_hand(lambda drawn: np.std([rows.x.sum() for rows in drawn], ddof=1))
    agree(replicates(data, lambda d: d.groupby("name").x.sum().std(), cluster=cluster), expected)
    expected = by_hand(lambda drawn: sum((rows.x > 0).nunique() for rows in drawn))
    agree(replicates(data, lambda d: d.half.nunique(), cluster=cluster), expected)


@pytest.mark.parametrize("dtype", [int, str, "category"])
def test_names_that_are_only_looked_up_stay(dtype):
    data = PANEL.astype({"year": dtype})
    treated = data.year[np.isin(YEARS, [2002, 2005, 2007])].unique()
    found = replicates(data, lambda d: (d.x * d.year.isin(treated)).mean(), cluster="year")
    marked = PANEL.assign(treated=data.year.isin(treated))
    agree(found, replicates(marked, "mean(x * treated)", cluster="year"))
    with pytest.raises(ValueError, match="drawn twice"):
        replicates(data, lambda d: spread_of_totals(d[d.year.isin(treated)]), cluster="year")


def test_rounding_is_not_taken_for_a_use_of_the_names():
    def mean_of_means(d):
        return d.groupby("year").x.mean().to_numpy().mean()

    expected, centre = replicates(PANEL, mean_of_means, cluster="year"), mean_of_means(PANEL)
    single = PANEL.astype({"x": "float32"})
    agree(replicates(single, mean_of_means, cluster="year"), expected, atol=1e-6)
    agree(replicates(PANEL, lambda d: mean_of_means(d) - centre, cluster="year"), expected - centre)


def test_clusters_from_outside_the_data_are_refused():
    with pytest.raises(ValueError, match="drawn twice"):
        replicates(X, lambda x, i: pd.Series(x[i]).groupby(YEARS[i]).sum().std(), cluster=YEARS)


def spread_of_outer_totals(i):
    return PANEL.iloc[i].groupby("year").x.sum().std()


LISTED, COLUMNS, MATRIX = YEARS.tolist(), {"year": YEARS}, PANEL.to_numpy()
STUDY = SimpleNamespace(years=YEARS, panel=PANEL)


@pytest.mark.parametrize(
    "statistic",
    [
        lambda d, i: PANEL.iloc[i].groupby("year").x.sum().std(),
        lambda d, i: spread_of_outer_totals(i),
        lambda d, i: PANEL.year.iloc[i].nunique() * d.x.iloc[i].mean(),
        lambda d, i, years=YEARS: d.x.iloc[i].groupby(years[i]).sum().std(),
        lambda d, i: d.x.iloc[i].groupby([LISTED[k] for k in i]).sum().std(),
        lambda d, i: d.x.iloc[i].groupby(COLUMNS["year"][i]).sum().std(),
        lambda d, i: d.x.iloc[i].groupby(STUDY.years[i]).sum().std(),
        lambda d, i: STUDY.panel.iloc[i].groupby("year").x.sum().std(),
        lambda d, i: d.x.iloc[i].groupby(MATRIX[i, 0]).sum().std(),
    ],
)
def test_clusters_from_any_outer_variable_are_refused(statistic):
    with pytest.raises(ValueError, match="drawn twice"):
        replicates(PANEL, statistic, cluster="year")


def test_outer_clusters_of_a_balanced_panel_are_refused():
    ids = np.arange(6).repeat(4)
    with pytest.raises(ValueError, match="drawn twice"):
        replicates(X, lambda x, i: pd.Series(x[i]).groupby(ids[i]).mean().var(), cluster=ids)


def test_fractions_can_name_clusters_or_be_data():
    data = PANEL.assign(code=YEARS + 0.5)
    found = replicates(data, lambda d: d.groupby("code").x.sum().std(), cluster="year")
    agree(found, replicates(PANEL, spread_of_totals, cluster="year"))
    found = replicates(data, lambda d: d.code.mean(), cluster="year")
    agree(found, replicates(data, "mean(code)", cluster="year"))


def test_a_measurement_that_repeats_within_a_cluster_stays_in_range():
    data = PANEL.copy()
    data.loc[YEARS == 2001, "y"] = 0.25
    found = replicates(data, lambda d: d.x[d.y <= PANEL.y.max()].mean(), cluster="year")
    agree(found, replicates(data, "mean(x)", cluster="year"))


def test_grouping_by_names_with_gaps_is_refused():
    data = PANEL.assign(code=np.where(YEARS < 2003, np.nan, YEARS))
    with pytest.raises(ValueError, match="missing names"):
        replicates(data, lambda d: d.groupby("code").x.sum().std(), cluster="year")
    found = replicates(data, lambda d: d.code.mean(), cluster="year")
    agree(found, replicates(data, "mean(code, na.rm = TRUE)", cluster="year"))


def group_means(x, names):
    return pd.Series(np.asarray(x)).groupby(np.asarray(names)).transform("mean").to_numpy()


@pytest.mark.parametrize("names", [YEARS, YEARS + 0.5, YEARS.astype(str)])
@pytest.mark.parametrize("gap", [False, True])
def test_an_expression_may_not_give_python_other_names_for_the_clusters(names, gap):
    data = PANEL.assign(code=names, x=PANEL.x.mask(gap & (PANEL.index == 3))).set_index("year")
    with pytest.raises(ValueError, match="clusters' names, code"):
        replicates(data, "var(group_means(x, code))", cluster="year")


def test_an_outer_frame_may_be_read_without_its_clusters():
    found = replicates(PANEL, lambda d, i: PANEL.x.iloc[i].mean(), cluster="year")
    agree(found, replicates(PANEL, "mean(x)", cluster="year"))


def test_the_ids_of_a_balanced_panel_are_data():
    panel = pd.Series(X, np.arange(6).repeat(4))

    def statistic(s):
        return s.groupby(level=0, sort=False).mean().mean()

    b = boot(panel, statistic, 8, rng=1)
    agree(b.t[:, 0], [statistic(panel.iloc[i]) for i in boot_array(b, indices=True)])


def test_positions_on_a_filtered_frame_may_be_sorted_by_label():
    found = replicates(PANEL.set_axis(LABELS["gaps"]), lambda d, i: d.loc[i].sort_index().x.mean())
    agree(found, replicates(X, np.mean))


def test_copies_are_traced_through_a_bootstrap_within_a_bootstrap():
    def groups_less_distinct_rows(d):
        codes = copies_in(d)
        return (len(d) if codes is None else len(set(codes))) - d.x.nunique()

    found = replicates(PANEL, lambda d: replicates(d, groups_less_distinct_rows).max())
    agree(found, np.zeros((8, 1)))


def test_ranked_clusters_go_by_position():
    expected = by_hand(lambda drawn: sorted(rows.x.sum() for rows in drawn)[-2])
    ranked = replicates(PANEL, lambda d: d.groupby("year").x.sum().nlargest(2), cluster="year")
    agree(ranked[:, 1:], expected)


def test_folds_of_whole_clusters_need_no_other_names():
    def error(column):
        return lambda d: cv_glm(d, "y ~ x", 2, groups=column).delta[0]

    data = PANEL.assign(copy=YEARS)
    agree(*(replicates(data, error(column), cluster="year") for column in ("year", "copy")))


def test_a_copy_of_the_clusters_column_serves_as_data():
    def trend(d):
        totals = d.groupby("id").agg({"year": "first", "x": "sum"})
        return totals.year.cov(totals.x)

    expected = by_hand(
        lambda drawn: np.cov([(r.year.max(), r.x.sum()) for r in drawn], rowvar=0)[0, 1]
    )
    agree(replicates(PANEL.assign(id=YEARS), trend, cluster="id"), expected)


@pytest.mark.filterwarnings("ignore:Series.__getitem__")
@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize(
    "statistic",
    [
        lambda d, i: d.x[i].mean(),
        lambda d, i: d.loc[i, "x"].mean() * X[i].std(),
        lambda d, i: lm("y ~ x", d, subset=i).coef,
        lambda d: d.loc[d.x.idxmax(), "y"],
        lambda d: (d.y - d.x[d.x > 0]).mean(),
        lambda d: d.x.nlargest(3),
    ],
)
def test_labels_that_are_not_data_change_nothing(labels, statistic):
    agree(replicates(PANEL.set_axis(LABELS[labels]), statistic), replicates(PANEL, statistic))


@pytest.mark.parametrize("years", [1980 + np.arange(N), YEARS, 0.5 * YEARS])
def test_an_index_that_is_data_travels_with_its_rows(years):
    def line(s):
        return np.polyfit(s.index, s, 1)

    series = pd.Series(X, index=years)
    expected = replicates(np.c_[years, X], lambda m: np.polyfit(*m.T, 1))
    for statistic in (line, lambda s, i: line(s.iloc[i])):
        b = boot(series, statistic, 8, rng=1)
        agree([b.t0, b.t], [line(series), expected])


def test_a_label_that_is_compared_with_is_data():
    series = pd.Series(X, index=1980 + np.arange(N))
    second = series.nlargest(2).index[1]
    expected = replicates(np.c_[series.index, X], lambda m: m[m[:, 0] != second, 1].max())
    agree(replicates(series, lambda s: s[s.index != second].max()), expected)


def test_labels_that_could_be_positions_or_data_are_refused():
    with pytest.raises(ValueError, match="reset_index"):
        replicates(
            PANEL.set_axis(LABELS["shuffled"]), lambda d, i: np.cov(d.index[i], d.x[i])[0, 1]
        )


@pytest.mark.parametrize("data", [PANEL.x, PANEL.x.set_axis(LABELS["text"]), X])
@pytest.mark.parametrize(
    ("pick", "columns"),
    [
        (lambda s: s.sort_values(), slice(None)),
        (lambda s: s.nsmallest(3), slice(3)),
        (lambda s: s.to_frame().sort_values(s.name or 0).head(2), slice(2)),
        (lambda s: {"low": s.nsmallest(2)}, slice(2)),
    ],
)
def test_values_labelled_by_row_go_by_position(data, pick, columns):
    expected = replicates(X, lambda x: np.sort(x)[columns])
    agree(replicates(data, lambda x: pick(pd.Series(x))), expected)
    agree(replicates(data, lambda x, i: pick(pd.Series(x).iloc[i])), expected)


def test_groups_that_look_like_row_labels_go_by_name():
    def means(d):
        return d.x.groupby(d.year.to_numpy() % 2).mean()

    agree(
        np.sort(replicates(PANEL, lambda d: means(d).sort_values()).T.tolist(), axis=1),
        np.sort(replicates(PANEL, means).T[means(PANEL).argsort()], axis=1),
    )


@pytest.mark.parametrize("n_sim", [10, N, 40])
@pytest.mark.parametrize(
    "calendar",
    [
        lambda n: pd.date_range("2020", periods=n, freq="W"),
        lambda n: pd.period_range("2020", periods=n, freq="Q"),
        lambda n: pd.Index(1900 + 5 * np.arange(n)),
    ],
)
@pytest.mark.parametrize("ran_gen", [None, lambda s, n, _: s])
def test_a_series_lies_on_its_calendar(calendar, n_sim, ran_gen):
    def statistic(s):
        assert s.index.equals(calendar(len(s)))
        return s.iloc[-1]

    options = {"l": 4, "sim": "geom", "n_sim": n_sim, "rng": 1}
    b = tsboot(pd.Series(X, calendar(N)), statistic, 5, ran_gen=ran_gen, **options)
    agree(b.t, tsboot(X, lambda x: x[-1], 5, **options).t)


def test_a_calendar_that_cannot_be_kept_is_refused():
    series = pd.Series(X, np.arange(N) ** 2)
    with pytest.raises(ValueError, match="no regular step"):
        tsboot(series, lambda s: s @ s.index, 5, l=3, sim="fixed", n_sim=30)
    with pytest.raises(ValueError, match="calendar"):
        tsboot(series, lambda s, i: s.iloc[i] @ s.index[i], 5, l=3, sim="fixed")


@pytest.mark.parametrize("statistic", [lambda x: np.log(x).mean(), "mean(log(abs(x)))"])
def test_residuals_have_no_estimate(statistic):
    def generate(residuals, n, level):
        return level + residuals + rnorm(n)

    set_seed(1)
    b = tsboot(X, statistic, 99, l=3, sim="fixed", orig_t=False, ran_gen=generate, ran_args=50)
    set_seed(1)
    plain = tsboot(X + 50, statistic, 99, l=3, sim="fixed", ran_gen=generate, ran_args=0)
    set_seed(None)
    assert np.isnan(b.t0).all()
    agree(b.t, plain.t)
    agree(
        boot_ci(b, type="norm", t0=plain.t0[0], t=b.t[:, 0]).norm, boot_ci(plain, type="norm").norm
    )


def traced(use, takes_positions=False, run=boot, **options):
    """The codes of what `use` makes of each replicate, beside its rows' true origins."""
    found = []
    data = PANEL.assign(gap=np.where(np.arange(N) % 5, 1.0, np.nan), origin=np.arange(N))

    def statistic(d):
        rows, given = use(d)
        found.append((copies_in(pd.DataFrame(given)), rows.origin.to_numpy()))
        return d.x.mean()

    run(
        data,
        (lambda d, i: statistic(d.iloc[i])) if takes_positions else statistic,
        4,
        rng=1,
        **options,
    )
    return found[-4:]


@pytest.mark.parametrize("takes_positions", [False, True])
@pytest.mark.parametrize(
    "options", [{}, {"cluster": "year"}, {"run": censboot}, {"run": tsboot, "l": 3, "sim": "fixed"}]
)
@pytest.mark.parametrize(
    "use",
    [
        lambda d: (d, d.drop(columns="origin")),
        lambda d: (d, d.x > 0),
        lambda d: (d, d[["x", "y"]].to_numpy()),
        lambda d: (d, d[["x"]].assign(row=range(len(d)))),
        lambda d: (d.dropna(), d.dropna().x > 0),
        lambda d: (d.dropna(), np.exp(d.dropna().x.to_numpy())),
        lambda d: (d.sort_values("y"), d.sort_values("y")[["x"]].reset_index(drop=True)),
    ],
)
def test_copies_of_a_row_are_traced(use, options, takes_positions):
    for codes, origins in traced(use, takes_positions, **options):
        np.testing.assert_array_equal(codes[:, None] == codes, origins[:, None] == origins)


def test_there_are_no_copies_outside_a_replicate_or_in_other_data():
    assert copies_in(pd.concat([PANEL, PANEL])) is None
    assert all(codes is None for codes, _ in traced(lambda d: (d, PANEL)))
    with pytest.raises(ValueError, match="cannot be traced"):
        traced(lambda d: (d, d.dropna().x.to_numpy() > 0))


@pytest.mark.parametrize(
    "statistic",
    [lambda d, w: d.x.iloc[w].mean(), lambda d, i: (d.x * i).sum(), lambda d, k: d.x[k].mean()],
)
def test_a_parameters_name_does_not_choose_the_stype(statistic):
    found = empinf(data=PANEL, statistic=statistic)
    agree(found, X - X.mean(), atol=1e-9)


def test_a_second_argument_that_could_be_anything_is_refused():
    with pytest.raises(TypeError, match="stype"):
        empinf(data=X, statistic=lambda x, i: PANEL.y.to_numpy()[i].mean())
    with pytest.raises(TypeError, match="Remove the default"):
        replicates(X, lambda x, rows=slice(None): x[rows] @ YEARS[rows])
    agree(abc_ci(X, lambda x, i: x @ i).abc, abc_ci(X, "mean(x)").abc, rtol=1e-5)


def test_an_optional_argument_keeps_its_default_whatever_its_name():
    agree(replicates(X, lambda x, i=2: (x**i).mean()), replicates(X, "mean(x^2)"))
    agree(replicates(PANEL, lambda d, k=None: d.iloc[k].x.mean()), replicates(X, "mean(x)"))


@pytest.mark.parametrize(
    ("statistic", "hint"),
    [
        (lambda d, i: d[i].mean(), r"d\.iloc\[i\] in pandas"),
        (lambda d, i: d[i, :].mean(), r"d\.iloc\[i\] in pandas"),
        (lambda d, i: d.assign(z=d.x[i]).z.mean(), "repeats labels"),
    ],
)
def test_pandas_errors_gain_a_hint(statistic, hint):
    with pytest.raises(Exception, match=hint):
        replicates(PANEL, statistic)


@pytest.mark.parametrize("function", [np.mean, np.median, np.sum, np.min, np.var, np.std])
@pytest.mark.parametrize(
    "data",
    [
        (1e4 + X).astype("float32"),
        (40 * X).astype("int8"),
        2**61 + YEARS,
        pd.Series(YEARS, dtype="uint16"),
    ],
)
def test_numpys_summaries_equal_the_plain_call(function, data):
    agree(replicates(data, function), replicates(data, lambda x: function(x)), rtol=1e-12)


@pytest.mark.parametrize("scale", [1e-30, 1e30])
@pytest.mark.parametrize(
    ("run", "options"),
    [
        (boot, {"cluster": "year"}),
        (censboot, {}),
        (tsboot, {"l": 3, "sim": "fixed"}),
        (tsboot, {"l": 2.5, "sim": "geom"}),
    ],
)
def test_units_and_labels_do_not_matter(run, options, scale):
    other = PANEL.assign(x=scale * (X + 3), year=YEARS.astype(str)).set_axis(LABELS["gaps"])

    def statistic(d):
        return d.groupby("year").x.mean().std()

    own, changed = (run(d, statistic, 8, rng=2, **options) for d in (PANEL, other))
    agree([changed.t0 / scale, changed.t / scale], [own.t0, own.t])
