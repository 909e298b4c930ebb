import numpy as np
import pytest
from recorded import agree

from pyboot import PybootWarning, boot, boot_ci, envelope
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


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: envelope(), "either"),
        (lambda: envelope(curves), "result of boot"),
        (lambda: envelope(mat=curves[0]), "row for each curve"),
        (lambda: envelope(mat=curves, level=[0.8, 0.9, 0.95]), "one or two"),
        (lambda: envelope(mat=curves * np.nan), "missing"),
    ],
)
def test_refusals(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
