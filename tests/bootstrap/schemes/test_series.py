"""Blocks of a time series."""

import numpy as np
import pytest
from recorded import agree
from scipy import stats

from pyboot import (
    boot_array,
    tsboot,
)


@pytest.mark.parametrize("sim", ["fixed", "geom"])
def test_blocks_have_their_length_and_cover_the_series_evenly(sim):
    b = tsboot(np.arange(200), "mean(x)", 2000, 8, sim, rng=1)
    rows = boot_array(b, indices=True)
    assert 1 / np.mean(np.diff(rows) % 200 != 1) == pytest.approx(8, rel=0.05)
    assert stats.chisquare(np.bincount(rows[:, [0, -1]].ravel())).pvalue > 1e-3
    agree(b.t, rows.mean(axis=1))
