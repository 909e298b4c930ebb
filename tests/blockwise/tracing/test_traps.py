"""Statistics for which the guide can be right while another replicate is wrong."""

import warnings

import numpy as np
import pandas as pd
import pytest
from by_blocks import function, held_to_plain_loop, mixed_data, plain_loop

from pyboot import boot

TENTHS = np.array([1, 2, 3, 3, 4, 5, -1, -2, 2, 1] * 2) / 10
D = mixed_data(3, 20).assign(
    v=TENTHS,
    rare=np.arange(20) < 2,
    level=["rare"] * 3 + ["a", "b"] * 8 + ["a"],
    small=np.int8([-100, *range(18), 100]),
    huge=2**60 + np.arange(20),
    far=lambda d: d.x + 3e8,
)
# fmt: off
TRAPS = {
    # Rounding
    "pythons_round": "round(float(d.t.mean()), 1)",
    "ranks_of_fitted_values": "lm('k ~ g', d).fitted.rank().std()",
    "ranks_of_group_means": "d.groupby('t').v.mean().rank().iloc[0]",
    "the_largest_group_mean": "d.groupby('t').v.sum().argmax()",
    "a_difference_that_is_zero": "np.count_nonzero(d.v - d.v.mean())",
    "any_difference": "np.any(np.array([d.v[:4].sum() - d.v[4:8].sum()]))",
    "the_sign_of_a_trimmed_mean": "stats.trim_mean(d.v.values[:8] - 0.2, 0.2) > 0",
    "the_sign_of_a_difference": "np.sign(np.diff(d.groupby('t').v.mean().values))",
    "an_intercept_where_the_mean_is_zero": "stats.linregress(d.x[:3], d.v[:3]).intercept",
    "a_running_sum_ends_at_zero": "((d.x - d.x.mean()).cumsum() > 0).sum()",
    "the_spread_of_equal_values": "lm('y ~ t', d).fitted[d.t].std() > 0",
    "skewness_far_from_zero": "d.far.skew()",
    "a_quartile_range_far_from_zero": "stats.iqr(d.x.values + 1e11)",
    "a_response_far_from_zero": "np.polyfit(d.k, d.x + 1e10, 1)[0]",
    "a_response_that_is_constant": "np.polyfit(d.x[d.t], (d.w.max() + ~d.t)[d.t], 1)[0]",
    "group_variances_far_from_zero": "d.groupby('t').far.var()",
    "a_difference_of_differences": "abs(d.v + 1e6 - (d.v + 1e6).mean()).gt(0.1).sum()",
    # Types
    "a_range_that_wraps": "np.ptp(d.small.values[:6])",
    "a_quantile_that_wraps": "np.quantile(d.small.values[:2], 0.3)",
    "whole_numbers_past_floats": "d.huge.iloc[:3].rank().iloc[0] if d.rare.sum() > 4 else 0",
    "categories_follow_the_resample": "d.level.astype('category').value_counts().min()",
    "a_repeated_list": "len([0] * (1 + int(d.rare.sum() > 4)))",
    "a_power_of_python_ints": "2 ** (5 - int(d.rare.sum()))",
    "a_root_of_a_python_float": "(float(d.x.mean()) + 0.5) ** 0.5",
    "whole_numbers_as_text": "d.k.where(~d.rare).iloc[:3].astype(str).str.len().sum()",
    "a_small_type": "(pd.to_numeric(d.k.mask(d.rare, 300)[:3], downcast='unsigned') - 5).sum()",
    "the_type_of_the_larger": "isinstance(max(0, d.x.mean()), int)",
    "a_product_that_underflows": "np.prod(np.where(d.rare, 1e200, 1e-200)[:4])",
    # Labels and options
    "values_as_labels": "pd.Series(d.x.values, index=d.k.values).sort_index().iloc[0]",
    "the_label_of_each_row": "d[['x', 'y']].apply(lambda row: row.name * row.x, axis=1).sum()",
    "an_exact_test": "stats.mannwhitneyu(np.sort(d.x)[:3], np.sort(d.y)[:3])[1]",
    "limits_in_the_wrong_order": "d.x.clip(d.y.mean() - 0.5, d.y.median()).mean()",
    "a_missing_limit": "(d.x - d.y.mean()).clip(lower=d.x.where(~d.rare)).mean()",
    "the_name_of_a_row": "d[['x', 'y']][d.k > 0].iloc[0].name",
    "the_name_of_a_group": "d.groupby('t').x.apply(lambda s: s.mean() * (s.name == True))",
    "a_sum_of_series_aligns": "sum([d.x[d.t].head(2), d.y.head(2)]).sum()",
    "a_lost_group": "d.groupby('level').x.mean()['rare']",
    "a_product_by_ufunc": "np.vecdot(d.x.values, d.y.values)",
    "a_reshape_to_a_fixed_length": "d.x[d.k < 7].values.reshape(20, 1).sum()",
    "a_column_of_another_length": "d.assign(z=d.x[d.k < 7].values).y.mean()",
    "an_empty_sample": "stats.gmean(d.w[d.rare])",
    "too_few_degrees_of_freedom": "np.cov(d.x[d.k > 3], d.y[d.k > 3], ddof=4)[0, 1]",
    # Warnings
    "a_log_that_warns": "np.nanmean(np.log(d.w.values - d.w.min() / 2 - d.rare.values))",
    "a_log_of_fixed_rows_that_warns": "np.nanmedian(np.log(1.5 - 2 * d.rare.values))",
    "a_division_that_warns": "np.median(1 / (1 - d.rare.values))",
    "a_log_that_never_warns": "np.log(d.x[d.x > 0]).mean()",
    "a_division_of_summaries_that_warns": "d.x.mean() / d.rare.values.sum()",
    "a_difference_of_infinities": "np.diff(np.where(d.rare, np.inf, d.x)[-2:])",
    "a_cast_that_warns": "(d.gap.values.astype(int) > 0).mean()",
    "a_running_product_that_overflows": "np.cumprod(np.where(d.rare, 1e70, 1.0))[0]",
}
# fmt: on


@pytest.mark.parametrize("source", TRAPS.values(), ids=TRAPS)
def test_a_trap_gets_the_plain_loops_values_warnings_and_errors(source):
    held_to_plain_loop(D, function(source), 120, on_error="nan")


def test_a_coefficient_of_zero_is_doubted_even_if_most_fits_are_separated():
    data = pd.DataFrame({"k": [4, 0, 3, 3, 1, 2, 1, 3], "t": np.isin(range(8), [0, 3, 6])})
    statistic = function("glm('t ~ k', d.query('k > 1 or t'), 'binomial').coef")
    held_to_plain_loop(data, statistic, 40, sim="balanced")


def catches_a_lost_group(d):
    try:
        return d.groupby("level").x.mean()["rare"]
    except KeyError:
        return -1.0


def catches_a_division(d):
    try:
        return 1 / int(d.rare.sum())
    except ZeroDivisionError:
        return -1.0


def changes_a_frame_after_grouping(d):
    groups = d.groupby("t")
    if d.rare.sum() > 4:
        d["x"] = d.x + 1
    return groups.x.mean()


def changes_a_series_under_its_windows(d):
    x = d.x.copy()
    windows = x.rolling(2)
    if d.rare.sum() > 4:
        x += 1
    return windows.mean().max()


def counts_within_apply(d):
    seen = []
    return d.x.apply(lambda v: seen.append(v) or len(seen) * d_is_rare(v)).max()


def d_is_rare(value):
    return value > 1.5


def stops_at_the_first_true(d):
    values = iter([d.rare.sum() > 4, True, False])
    any(values)
    return len(list(values))


def writes_to_a_third_argument(d):
    out = np.zeros(2)
    if d.rare.sum() > 4:
        np.add(d.x.values[:2], 1, out)
    return out.sum()


def counts_down(d):
    left, steps = d.k.max(), 0
    while left > 0:
        left, steps = left // 2, steps + 1
    return steps


@pytest.mark.parametrize(
    "statistic",
    [
        catches_a_lost_group,
        catches_a_division,
        changes_a_frame_after_grouping,
        changes_a_series_under_its_windows,
        counts_within_apply,
        stops_at_the_first_true,
        writes_to_a_third_argument,
        counts_down,
    ],
)
def test_statements_do_what_they_do_in_a_plain_call(statistic):
    held_to_plain_loop(D, statistic, 120)


def logs_through_a_key(log):
    steps = {lambda: log.append(1): "noted"}
    return lambda d: [step() for step in steps] and d.x.mean()


def logs_through_a_class(log):
    return lambda d: list.append(log, 1) or d.x.mean()


def logs_through_a_cell(log):
    cells = pd.Series([log])
    return lambda d: cells[0].append(1) or d.x.mean()


def logs_through_an_exception(log):
    class Noted(Exception):
        def __init__(self):
            log.append(1)

    return lambda d: Noted() and d.x.mean()


def logs_through_a_number(log):
    class Noting(float):
        def note(self):
            log.append(1)

    number = Noting()
    return lambda d: number.note() or d.x.mean()


@pytest.mark.parametrize(
    "logging",
    [
        logs_through_a_key,
        logs_through_a_class,
        logs_through_a_cell,
        logs_through_an_exception,
        logs_through_a_number,
    ],
)
def test_a_hidden_side_effect_happens_once_for_each_call(logging):
    boot(D, logging(log := []), 30, rng=1)
    assert len(log) == 31


@pytest.mark.parametrize(
    "source", ["np.exp(-745 * d.rare.values[:1])", "1 / (1 - d.rare.values[:1])"]
)
def test_numpys_errors_are_raised_if_the_caller_asked(source):
    statistic, data = function(source), D.iloc[::-1]
    with np.errstate(all="raise"):
        assert held_to_plain_loop(data, statistic, 60).startswith("FloatingPointError")


def test_a_warning_that_is_an_error_is_raised_for_the_same_replicate():
    statistic, messages = function("np.median(1 / (1 - d.rare.values[:3]))"), []
    for context in (plain_loop(), np.errstate()):
        with (
            context,
            warnings.catch_warnings(action="error"),
            pytest.raises(RuntimeWarning) as raised,
        ):
            boot(D.iloc[::-1], statistic, 60, rng=1)
        messages.append(str(raised.value))
    assert messages[0] == messages[1]


def test_a_warning_is_shown_once_and_not_for_each_replicate():
    with warnings.catch_warnings(record=True, action="default") as caught:
        b = boot(D.rare.to_numpy(), lambda x: 1 / x.sum(), 200, rng=1)
    assert np.isinf(b.t).sum() > 10
    assert sum(each.category is RuntimeWarning for each in caught) == 1
