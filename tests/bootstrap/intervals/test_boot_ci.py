import math

import numpy as np
import pytest
from recorded import agree
from scipy import stats

from pyboot import (
    PybootWarning,
    boot,
    boot_ci,
    boot_pval,
    envelope,
    jack_after_boot,
    lm,
    rnorm,
    set_seed,
    tsboot,
)
from pyboot.datasets import load

x = np.random.default_rng(1).exponential(size=30)
b = boot(x, "c(mean(x), var(x) / 30)", 999, rng=1)
quiet = pytest.mark.filterwarnings("ignore::pyboot.PybootWarning")


def limits(ci):
    return ci.to_frame()[["lower", "upper"]].to_numpy()


def scipy_bca(samples, statistic, ours, conf):
    """SciPy's interval from our replicates."""
    run = stats.bootstrap(samples, statistic, n_resamples=2, method="basic")
    run.bootstrap_distribution = ours.t[:, 0]
    return stats.bootstrap(
        samples, statistic, n_resamples=0, bootstrap_result=run, confidence_level=conf
    ).confidence_interval


def assert_within_one_rank(ours, theirs, t):
    """SciPy's quantiles sit at rank 1 + (R - 1) level, and ours at (R + 1) level."""
    ordered = np.sort(t[:, 0])
    assert abs(ordered.searchsorted(ours) - ordered.searchsorted(theirs)).max() <= 1


@pytest.mark.parametrize("statistic", [np.mean, np.sum, np.std, np.var])
def test_bca_is_scipys(statistic):
    drawn = boot(x, statistic, 19999, rng=1)
    ours = boot_ci(drawn, 0.9, "bca").bca
    assert_within_one_rank(ours, scipy_bca([x], statistic, drawn, 0.9), drawn.t)


@pytest.mark.filterwarnings("ignore:Resampling")
def test_bca_with_unequal_strata_is_scipys_of_two_samples():
    data = {"x": x, "g": np.arange(30) < 7}
    drawn = boot(data, "mean(x[g]) - mean(x[!g])", 19999, strata="g", rng=1)
    theirs = scipy_bca([x[:7], x[7:]], lambda a, b, axis: a.mean(axis) - b.mean(axis), drawn, 0.9)
    assert_within_one_rank(boot_ci(drawn, 0.9, "bca").bca, theirs, drawn.t)


def test_a_total_has_the_intervals_of_its_mean():
    total, mean = (boot_ci(boot(x + 5, name, 999, rng=1)) for name in ("sum(x)", "mean(x)"))
    agree(limits(total), 30 * limits(mean))


@pytest.mark.parametrize("unit", [1e-120, 1e120])
@pytest.mark.parametrize("influence", ["jack", "reg"])
def test_nothing_depends_on_the_unit(unit, influence):
    drawn = boot(x * unit, np.mean, 999, rng=1)
    agree([drawn.se / unit, drawn.mc_error / unit], [b.se[0], b.mc_error[0]])
    scaled = boot_ci(drawn, influence=influence)
    agree(limits(scaled) / unit, limits(boot_ci(b, index=0, influence=influence)))


def test_one_sided_limits_are_those_of_the_two_sided_interval():
    both = limits(boot_ci(b, 0.9, var_index=1))
    less, greater = (limits(boot_ci(b, var_index=1, alternative=a)) for a in ("less", "greater"))
    agree([greater[:, 0], less[:, 1]], both.T)
    assert (less[:, 0] == -np.inf).all()
    assert (greater[:, 1] == np.inf).all()


def test_a_falling_scale_mirrors_every_type():
    mirrored = boot_ci(b, var_index=1, h=np.negative, hdot=lambda t: -1)
    agree(-limits(mirrored)[:, ::-1], limits(boot_ci(b, var_index=1)))


def test_functions_of_one_number_will_do():
    ours, numpys = ({"h": module.log, "hinv": module.exp} for module in (math, np))
    agree(limits(boot_ci(b, index=0, **ours)), limits(boot_ci(b, index=0, **numpys)))


def test_hinv_alone_maps_the_estimate_too():
    assert boot_ci(b, index=0, hinv=np.exp).rows[0].estimate == np.exp(b.t0[0])


@pytest.mark.parametrize(
    ("h", "hinv", "side"), [(np.sqrt, np.square, 0), (np.reciprocal, np.reciprocal, 1)]
)
def test_a_limit_that_hinv_cannot_map_is_unbounded(h, hinv, side):
    wild = boot([0.01, 0.02, 0.03, 0.01, 9], np.mean, 999, rng=1)
    with pytest.warns(PybootWarning, match="unbounded"):
        ci = boot_ci(wild, 0.99, "norm", h=h, hinv=hinv)
    assert ci.norm[side] == [-np.inf, np.inf][side]


@pytest.mark.parametrize("value", [0.0, 0.1, 1e9 / 3])
@pytest.mark.parametrize("seed", [None, 1])
def test_constant_replicates_give_a_point(value, seed):
    set_seed(seed)
    drawn = boot(np.full(12, value), "c(mean(x), var(x))", 99)
    with pytest.warns(PybootWarning, match="constant"):
        agree(limits(boot_ci(drawn, var_index=1)), np.full(10, value), 1e-14, 0)


@quiet
@pytest.mark.parametrize("R", [1, 2, 99])
@pytest.mark.parametrize("seed", [None, 1])
@pytest.mark.parametrize("t0", [1.0, np.nan, np.inf])
@pytest.mark.parametrize("others", [np.nan, np.inf, 2.0])
def test_degenerate_replicates_give_plain_answers(t0, others, seed, R):
    set_seed(seed)
    whole = np.arange(12)
    drawn = boot(whole, lambda d, i: [t0 if np.array_equal(i, whole) else others, 1], R)
    ci = boot_ci(drawn, var_index=1, h=np.log, hdot=np.reciprocal, hinv=np.exp)
    assert np.isnan(ci.perc).all() == (not np.isfinite(t0) or np.isnan(others))
    assert np.isnan(ci.bca).all()
    for kind in ("norm", "basic", "stud", "perc", "bca"):
        boot_pval(drawn, 1.5, kind, var_index=1)
    for shown in (drawn, ci, jack_after_boot(drawn), envelope(drawn, index=1)):
        assert repr(shown).count("Seed") == 1


def test_replicates_that_a_function_fails_on_are_left_out_and_counted():
    with pytest.warns(PybootWarning):
        drawn = boot(x, lambda d: d.mean() if d[0] < 3 else np.nan, 999, rng=1)
    with pytest.warns(PybootWarning, match=f"left out: {drawn.failed} of t1"):
        assert np.isfinite(limits(boot_ci(drawn))).all()


def test_infinite_replicates_count_in_their_tail():
    def capped(top):
        return boot(x, lambda d: d.mean() if d.mean() < 1.3 * x.mean() else top, 999, rng=1)

    with pytest.warns(PybootWarning):
        infinite, huge = capped(np.inf), capped(1e9)
    with pytest.warns(PybootWarning, match=f"in their tail: {infinite.failed} of t1"):
        found = boot_ci(infinite, type="perc").perc, boot_pval(infinite, 1.2 * x.mean())
    agree(found[0], [boot_ci(huge, type="perc").perc[0], np.inf])
    agree(found[1], boot_pval(huge, 1.2 * x.mean()))
    agree(envelope(infinite).point, [found[0]])
    with pytest.warns(PybootWarning, match="infinite replicates"):
        overall = jack_after_boot(infinite, alpha=[0.5, 0.99]).overall
    agree(overall, [np.median(huge.t) - huge.t[huge.t < 1e9].mean(), np.inf])


def test_the_plot_marks_no_effect_on_the_scale_shown():
    ax = boot_ci(boot(x - x.mean(), np.mean, 199, rng=1), type="perc", hinv=np.exp).plot()
    assert list(ax.lines[-1].get_xdata()) == [1, 1]


def test_separated_replicates_count_as_infinite():
    with pytest.warns(PybootWarning, match="separated"):
        drawn = boot(load("nodal")[::2], "r ~ acid + xray", 199, family="binomial", rng=1)
    with pytest.warns(PybootWarning, match="count in their tail") as warned:
        ci = boot_ci(drawn, index="xray")
    assert len(warned) == 1
    assert ci.perc[1] == np.inf
    assert np.isnan(ci.norm).all()


@pytest.mark.parametrize("seed", [None, 1])
def test_a_formula_is_studentized_by_the_fits_to_generated_data(seed):
    def generate(d, _):
        return d.assign(x=d.u + rnorm(10, 0, 9))

    def slope(d):
        fit = lm("x ~ u", d)
        return fit.coef["u"], fit.se["u"] ** 2

    set_seed(seed)
    options = {"sim": "parametric", "ran_gen": generate, "rng": None if seed else 1}
    ours = boot_ci(boot(load("city"), "x ~ u", 29, **options), 0.8, "stud", "u")
    set_seed(seed)
    agree(
        ours.stud, boot_ci(boot(load("city"), slope, 29, **options), 0.8, "stud", var_index=1).stud
    )


def test_data_that_cannot_be_made_again_are_not_studentized():
    own = np.random.default_rng(1)

    def generate(d, _):
        return d.assign(x=d.u + own.normal(size=10))

    drawn = boot(load("city"), "x ~ u", 19, sim="parametric", ran_gen=generate)
    with pytest.raises(ValueError, match="ran_gen"):
        boot_ci(drawn, 0.5, "stud")


def test_ties_count_half_and_the_printout_says_so():
    coin = boot(np.repeat([0.1, 0.7], 10), np.mean, 9999, rng=1)
    half, strict = (boot_ci(coin, type="bca", ties=rule) for rule in ("half", "strict"))
    agree([half.bca, strict.bca], 0.1 + 0.6 * np.array([0.3, 0.7, 0.25, 0.65]))
    assert "counted half" in repr(half)
    assert "ties" not in repr(boot_ci(b, index=0))


def test_too_few_replicates_are_noted():
    with pytest.warns(PybootWarning, match="R is too small"):
        ci = boot_ci(b, 0.999, "perc", 0)
    assert list(ci.perc) == [b.t[:, 0].min(), b.t[:, 0].max()]
    assert np.isnan(ci.rows[0].lower_mc_error)


def test_an_invalid_type_is_declined_with_the_reason():
    blocks = tsboot(x, np.mean, 199, l=3, sim="fixed", rng=1)
    assert "independent rows" in boot_ci(blocks).notes[0]
    with pytest.raises(ValueError, match="independent rows"):
        boot_ci(blocks, type="bca")


def test_monte_carlo_errors_match_the_spread_between_seeds():
    found, errors = [], []
    for seed in range(250):
        drawn = boot(x, "c(mean(x), var(x) / 30)", 999, rng=seed)
        rows = np.array([row[4:] for row in boot_ci(drawn, 0.9, var_index=1).rows])
        found.append([drawn.se[0], *rows[:, :2].flat])
        errors.append([drawn.mc_error[0], *rows[:, 2:].flat])
    # A standard deviation of 250 values is itself good to 4.5%.
    agree(np.mean(errors, axis=0), np.std(found, axis=0), rtol=0.18)


def test_antithetic_pairs_do_not_count_twice():
    even = np.linspace(-1, 1, 21)
    runs = [boot(even, "mean(x)", 200, sim="antithetic", L=even, rng=seed) for seed in range(250)]
    agree(np.mean([r.mc_error for r in runs]), np.std([r.se for r in runs]), rtol=0.18)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"conf": 95}, "conf"),
        ({"conf": []}, "conf"),
        ({"type": "percent"}, "'perc'"),
        ({"type": "stud"}, "needs a variance"),
        ({"index": 2}, "count from 0"),
        ({"type": "perc", "index": 0, "L": x}, "L= is for"),
        ({"type": "perc", "influence": "jack"}, "influence= is for"),
        ({"type": "perc", "ties": "strict"}, "ties= is for"),
        ({"type": "perc", "index": 0, "var_t0": 1}, "var_t0= is for"),
        ({"index": 0, "var_t": b.t[:, 1]}, "var_t0="),
        ({"index": 0, "var_t0": -1}, "no variance"),
        ({"index": 0, "var_t0": 1, "var_t": b.t[:, 0] - 1}, "no variance"),
        ({"index": [0, 1], "var_index": 1}, "1 variance for 2 terms"),
        ({"L": x}, "one term"),
        ({"index": 0, "L": x[1:]}, "30 finite"),
        ({"index": 0, "L": x, "influence": "jack"}, "cannot go with L"),
        ({"t": b.t[:, 0]}, "go together"),
        ({"t0": 1, "t": b.t[:, 0], "index": 0}, "in place of index"),
        ({"t0": 1, "t": b.t}, "each of the 999"),
        ({"t0": 1, "t": b.t[:, 0], "type": "bca", "influence": "jack"}, "needs L="),
        ({"hdot": np.exp}, "needs h="),
        ({"h": "log"}, "function"),
        ({"h": lambda t: abs(t - 1.1), "index": 0}, "rise or fall"),
        ({"h": np.log, "type": "stud", "var_index": 1}, "hdot="),
        ({"var.t0": 1}, "var_t0="),
    ],
)
def test_refusals(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        boot_ci(b, **options)


def test_limits_by_attribute():
    ci = boot_ci(b, [0.9, 0.95], "perc")
    agree(ci.perc, limits(ci))
    with pytest.raises(AttributeError, match="type="):
        _ = ci.bca
    with pytest.raises(AttributeError, match="'perc'"):
        _ = ci.percent


def test_extend_leaves_the_result_and_its_intervals_as_they_were():
    before, longer = limits(boot_ci(b, 0.8)), b.extend(1000)
    at_once = boot(x, "c(mean(x), var(x) / 30)", 1999, rng=1)
    agree(
        limits(boot_ci(longer, 0.8, influence="reg")),
        limits(boot_ci(at_once, 0.8, influence="reg")),
    )
    agree(limits(boot_ci(b, 0.8)), before)


def test_tab_completion_offers_the_types_that_were_computed():
    ci = boot_ci(boot([2, 3, 5, 7, 11], "mean(x)", 199, rng=1), type="perc")
    assert dir(ci) == ["notes", "null", "perc", "plot", "to_frame"]
