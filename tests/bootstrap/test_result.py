"""The result: extending it, its notes, its printout and its plot."""

import warnings

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from recorded import agree

from pyboot import (
    PybootWarning,
    boot,
    boot_ci,
)
from pyboot.datasets import load

Auto = load("Auto")
LINE = "mpg ~ horsepower"
SURVEY = {"strata": "stratum", "cluster": "unit"}


def survey(sizes, seed=0):
    """Five rows in each cluster, and strata with these numbers of clusters."""
    r, stratum = np.random.default_rng(seed), np.arange(len(sizes)).repeat(sizes)
    unit = r.permutation(np.arange(len(stratum)).repeat(5))
    y = r.normal(size=len(stratum))[unit] + r.normal(size=len(unit))
    return pd.DataFrame({"unit": unit, "stratum": stratum[unit], "y": y})


@pytest.mark.parametrize(
    "sim", ["ordinary", "antithetic", "permutation", "wild", "bayesian", "parametric"]
)
def test_extending_gives_what_a_larger_r_would(sim):
    agree(
        boot(Auto, LINE, 333, sim=sim, rng=1).extend(600).t, boot(Auto, LINE, 933, sim=sim, rng=1).t
    )


def test_learned_terms_are_printed():
    b = boot(load("Auto"), "mpg ~ scale(weight) + I(year - mean(year)) + factor(origin)", 9)
    assert "Kept at their full-data values: scale(weight), mean(year)\n" in repr(b)
    assert "Kept" not in repr(boot(load("Auto"), "mpg ~ log(weight) + factor(origin)", 9))


def test_each_lost_term_has_its_own_count():
    with pytest.warns(PybootWarning) as caught:
        b = boot(np.arange(20), "c(a = mean(x[x < 1]), b = mean(x[x < 2]))", 200, rng=1)
    a, b = np.isnan(b.t).sum(axis=0)
    assert f"{a} of 200 replicates have no value for a ({b} for b)" in str(caught[0].message)


def test_the_plot_marks_the_percentile_interval_of_a_survey_and_of_infinite_replicates():
    with pytest.warns(PybootWarning, match="infinite"):
        unbounded = boot([0, 0, 0, 1, 1], "1 / mean(x)", 999, rng=1)
    for b in (boot(survey([2] * 5), "mean(y)", 999, rng=1, **SURVEY), unbounded):
        ax = b.plot(ax=Figure().add_subplot())
        with warnings.catch_warnings(action="ignore", category=PybootWarning):
            limits = boot_ci(b, type="perc").perc
        agree([line.get_xdata()[0] for line in ax.lines[1:]], limits[np.isfinite(limits)])
