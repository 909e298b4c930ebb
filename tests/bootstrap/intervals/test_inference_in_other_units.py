"""Intervals, p-values and diagnostics change with the data's unit and origin as theory says."""

import numpy as np
import pytest
from recorded import agree

from pyboot import boot, boot_ci, boot_pval, envelope, jack_after_boot, set_seed

TYPES = ["norm", "basic", "stud", "perc", "bca"]
# Whole numbers tie exactly. In other units they tie only within rounding.
SAMPLES = {
    "skewed": np.random.default_rng(1).lognormal(size=25),
    "tied": np.random.default_rng(2).poisson(3, 25) * 1.0,
}

pytestmark = [
    pytest.mark.parametrize("x", SAMPLES.values(), ids=SAMPLES),
    pytest.mark.parametrize("rng", [None, 1]),
    pytest.mark.parametrize(
        ("unit", "shift"), [(1e-30, 0), (1e30, 0), (0.1, 1e5), (1e-30, -1e3), (1e30, 1e3)]
    ),
]


@pytest.fixture
def both(x, rng, unit, shift):
    """The same resamples of x, and of (x + shift) * unit."""

    def run(statistic):
        for values in (x, (x + shift) * unit):
            set_seed(1)
            yield boot(values, statistic, 499, rng=rng)

    return run


def test_intervals(both, unit, shift):
    plain, moved = (
        boot_ci(b, 0.8, var_index=1).to_frame(mc_error=True).iloc[:, -4:].to_numpy()
        for b in both("c(mean(x), var(x) / 25)")
    )
    agree(moved / unit - [shift, shift, 0, 0], plain, 1e-8, 1e-9)


def test_p_values(both, x, unit, shift):
    (plain, moved), null = both("c(mean(x), var(x) / 25)"), round(0.9 * x.sum()) / 25
    for kind in TYPES:
        found = boot_pval(moved, (null + shift) * unit, kind, var_index=1)
        agree(found, boot_pval(plain, null, kind, var_index=1))


def test_envelopes(both, unit, shift):
    plain, moved = (
        envelope(b, level=0.8) for b in both("c(mean(x), mean(x) + sd(x), mean(x) - sd(x))")
    )
    assert (moved.ranks, moved.errors) == (plain.ranks, plain.errors)
    agree(moved.overall / unit - shift, plain.overall, 1e-8, 1e-9)


def test_jack_after_boot(both, unit):
    plain, moved = map(jack_after_boot, both("mean(x)"))
    agree(moved.jackknife, plain.jackknife, 1e-8, 1e-9)
    agree(moved.quantiles / unit, plain.quantiles, 1e-8, 1e-9)
