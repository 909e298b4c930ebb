"""l="auto". To record arch's answers, run this file where that package is installed."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from pyboot import tsboot
from pyboot.bootstrap.schemes.block_length import optimal_length

RECORD = Path(__file__).with_name("arch_block_lengths.json")
CASES = [(n, phi) for n in (12, 40, 150, 700, 5000) for phi in (-0.6, 0, 0.2, 0.5, 0.8, 0.99)]


def autoregression(n, phi):
    return lfilter([1], [1, -phi], np.random.RandomState(n).standard_normal(n))


def test_the_lengths_are_archs():
    found = [
        [optimal_length(autoregression(*case), sim) for sim in ("geom", "fixed")] for case in CASES
    ]
    np.testing.assert_allclose(found, json.loads(RECORD.read_text()), rtol=1e-8)


@pytest.mark.parametrize("statistic", ["mean(x)", "x ~ 1", lambda d: d.x.mean()])
def test_the_length_suits_the_columns_used_in_any_units(statistic):
    x = autoregression(700, 0.8)
    data = pd.DataFrame({"x": 1e-9 * (x + 1000), "year": np.arange(700), "name": "a"})
    for sim, rounded in [("geom", float), ("fixed", round)]:
        b = tsboot(data, statistic, 9, "auto", sim, rng=1)
        assert b.scheme.length == pytest.approx(rounded(optimal_length(x, sim)))


@pytest.mark.parametrize("x", [np.arange(5.0), np.ones(50), np.r_[np.nan, np.arange(50)]])
def test_a_series_that_shows_no_dependence_is_refused(x):
    with pytest.raises(ValueError, match="Pass a length"):
        tsboot(x, np.nanmean, 9, "auto", "fixed")


if __name__ == "__main__":
    from arch.bootstrap import optimal_block_length

    lengths = [optimal_block_length(autoregression(*case)).iloc[0].tolist() for case in CASES]
    RECORD.write_text(json.dumps(lengths) + "\n")
