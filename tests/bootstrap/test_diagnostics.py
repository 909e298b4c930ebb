import numpy as np
import pandas as pd
import pytest
from recorded import agree

from pyboot import PybootWarning, boot, boot_ci, empinf, envelope, glm_diag, jack_after_boot, lm
from pyboot.datasets import load

city = load("city")
curves = np.random.default_rng(1).normal(size=(999, 8)).cumsum(axis=1)


def test_the_pointwise_band_is_the_percentile_interval():
    b = boot(city, "x ~ u", 999, rng=1)
    agree(envelope(b).point, boot_ci(b, type="perc").perc)


def test_the_overall_band_holds_new_curves():
    band = envelope(mat=curves, level=0.9).overall
    new = np.random.default_rng(2).normal(size=(20000, 8)).cumsum(axis=1)
    inside = (band.lower.to_numpy() <= new) & (new <= band.upper.to_numpy())
    assert inside.all(axis=1).mean() == pytest.approx(0.9, abs=0.025)


def test_a_constant_point_does_not_widen_the_band():
    assert envelope(mat=np.c_[curves, np.zeros(999)]).ranks == envelope(mat=curves).ranks


def test_an_envelope_counts_what_it_lacks():
    with pytest.warns(PybootWarning, match="Left out 1 curve.*too few"):
        found = envelope(mat=np.r_[curves[:20], np.full((1, 8), np.nan)], index=[0, 3])
    agree(found.overall.upper, curves[:20, [0, 3]].max(axis=0))


def test_jack_after_boot_names_positions_in_the_callers_data():
    with pytest.warns(PybootWarning):
        b = boot(pd.DataFrame({"x": [np.nan, 2, 3, 5, 7, 40]}), "mean(x)", 499, rng=1)
    table = jack_after_boot(b).to_frame()
    assert table.position[table.jackknife.idxmax()] == 5


def test_jack_after_boot_by_influence_values():
    b = boot(city, "mean(x)", 499, rng=1)
    agree(jack_after_boot(b, use_j=False, stinf=False).jackknife, empinf(b))
    agree(jack_after_boot(b, t=2 * b.t).quantiles, 2 * jack_after_boot(b).quantiles)


@pytest.mark.filterwarnings("ignore:Resampling")
def test_a_unit_that_is_never_absent_is_noted():
    b = boot(city, "mean(x)", 199, strata=np.arange(10) > 0, rng=1)
    with pytest.warns(PybootWarning, match="1 unit had no replicate"):
        assert list(np.isnan(jack_after_boot(b).jackknife)) == [True] + [False] * 9


def test_a_row_with_leverage_one_has_no_residual():
    with pytest.warns(PybootWarning, match="1 row got NaN"):
        assert list(glm_diag(lm("x ~ u + I(u == 138)", city)).cook.isna()) == list(city.u == 138)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: envelope(), "either"),
        (lambda: envelope(curves), "result of boot"),
        (lambda: envelope(mat=curves[0]), "row for each curve"),
        (lambda: envelope(mat=curves, level=[0.8, 0.9, 0.95]), "one or two"),
        (lambda: envelope(mat=curves * np.nan), "missing"),
        (lambda: jack_after_boot(boot(city, "x ~ u", 9, sim="wild")), "wild"),
        (lambda: jack_after_boot(boot(city, "x ~ u", 9), L=city.u), "use_j=False"),
        (lambda: jack_after_boot(boot(city, "x ~ u", 9), useJ=False), "use_j="),
        (lambda: glm_diag("x ~ u"), "lm or glm"),
    ],
)
def test_refusals(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
