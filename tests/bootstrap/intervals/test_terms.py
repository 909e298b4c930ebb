"""Limits and p-values from an estimate and replicates alone, with no bootstrap result."""

import numpy as np
import pytest
from recorded import agree
from scipy import stats

from pyboot.bootstrap.intervals.acceleration import from_values
from pyboot.bootstrap.intervals.limits import last_true
from pyboot.bootstrap.intervals.terms import Scale, Term
from pyboot.bootstrap.units import Units

x = np.random.default_rng(1).lognormal(size=30)


def ends(term, limits):
    return [term.limit_and_error(limits, tail)[0] for tail in (0.025, 0.975)]


@pytest.mark.parametrize("method", ["percentile", "basic", "BCa"])
def test_scipys_replicates_give_scipys_interval(method):
    theirs = stats.bootstrap([x], np.mean, n_resamples=19_999, method=method, rng=1)
    term = Term("mean", x.mean(), theirs.bootstrap_distribution)
    [acceleration] = from_values((x - x.mean())[:, None], Units(len(x)), False, "L")
    limits = term.bca(acceleration.value, "half") if method == "BCa" else getattr(term, method)()
    # SciPy's quantiles lie at most one rank from R's.
    assert ends(term, limits) == pytest.approx(list(theirs.confidence_interval), abs=1e-3)


@pytest.mark.parametrize("scale", [Scale(), Scale(np.log, None, np.exp), Scale(hinv=np.negative)])
def test_a_limit_has_the_p_value_of_its_tail(scale):
    term = Term("t", 1.0, np.random.default_rng(2).lognormal(size=999), scale=scale)
    lower, upper = ends(term, limits := term.normal(None))
    found = term.p_values(limits, lower).greater, term.p_values(limits, upper).less
    agree(found, [0.025] * 2, 1e-6)  # a null within 1e-9 of the spread ties with a limit


@pytest.mark.parametrize(
    ("h", "hinv", "lowest"), [(np.sqrt, np.square, -np.inf), (np.log, np.exp, 0)]
)
def test_an_infinite_limit_stays_on_its_side_of_the_estimate(h, hinv, lowest):
    t = np.r_[np.linspace(5, 15, 900), np.full(99, np.inf)]
    term = Term("t", 10, t, scale=Scale(h, None, hinv))
    assert ends(term, term.basic())[0] == lowest
    assert term.p_values(term.basic(), 3).greater == pytest.approx(0.1, abs=0.002)


def test_the_search_reaches_both_ends_without_trying_them():
    assert last_true(lambda p: 1 / (1 - p) > 0) == 1
    assert 0 < last_true(lambda p: 1 / p < 0) < 1e-15
    assert last_true(lambda p: p < np.pi, 3, 4) == pytest.approx(np.pi, rel=1e-14)
