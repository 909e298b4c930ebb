import numpy as np
import pandas as pd
import pytest
from recorded import agree

from pyboot import PybootWarning, boot, empinf, jack_after_boot
from pyboot.datasets import load

city = load("city")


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


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: jack_after_boot(boot(city, "x ~ u", 9, sim="wild")), "wild"),
        (lambda: jack_after_boot(boot(city, "x ~ u", 9), L=city.u), "use_j=False"),
        (lambda: jack_after_boot(boot(city, "x ~ u", 9), useJ=False), "use_j="),
    ],
)
def test_refusals(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
