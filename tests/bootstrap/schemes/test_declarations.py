"""What a scheme declares, and what is refused without that."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest
from recorded import agree

from pyboot import (
    boot,
    boot_array,
    boot_ci,
    boot_pval,
    empinf,
    jack_after_boot,
)
from pyboot.bootstrap.intervals.limits import SampleSize
from pyboot.bootstrap.schemes import SCHEMES
from pyboot.bootstrap.schemes.base import Scheme
from pyboot.datasets import load

Auto = load("Auto")
X = Auto.mpg.to_numpy()
LINE = "mpg ~ horsepower"


@dataclass(frozen=True)
class Halves(Scheme):
    sim = "halves"
    title = "HALF SAMPLES"

    @property
    def width(self):
        return self.units.size // 2

    def draw(self, source, R, keep):
        return source.permutations(self.units.size, R)[keep, : self.width]


@pytest.fixture
def halves(monkeypatch):
    monkeypatch.setattr("pyboot.bootstrap.schemes.SCHEMES", [*SCHEMES, Halves])
    return partial(boot, Auto, R=30, sim="halves", rng=1)


@pytest.mark.parametrize(
    ("statistic", "options", "message"),
    [
        (LINE, {"sim": "wild", "strata": "origin"}, "strata= cannot go with sim='wild'"),
        (LINE, {"sim": "residual", "cluster": "year"}, "cluster="),
        (LINE, {"sim": "balanced", "simple": True}, "simple="),
        (LINE, {"permute": "mpg"}, "permute="),
        (LINE, {"sim": "wild", "family": "Gamma"}, "linear model"),
        (LINE, {"sim": "parametric", "family": "quasipoisson"}, "no distribution"),
        (LINE, {"sim": "parametric", "mle": 1}, "needs ran_gen"),
        (LINE, {"sim": "permutation", "permute": "year"}, "not in the model"),
        (LINE, {"cluster": "year", "strata": "origin"}, "more than one"),
        (LINE, {"strata": [1, 2]}, "392"),
        (LINE, {"strata": Auto.origin.mask(Auto.index == 7)}, "missing at position 7"),
        ("mean(mpg)", {"sim": "residual"}, "needs a formula"),
        (lambda d, i: 0, {"sim": "bayesian"}, "stype='w'"),
        (lambda d, i: 0, {"sim": "antithetic"}, "needs L="),
        (lambda d, i: 0, {"sim": "permutation", "permute": "mpg"}, "shuffles for itself"),
    ],
)
def test_options_that_make_no_sense_together(statistic, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        boot(Auto, statistic, 10, **options)


def test_a_new_scheme_serves_every_form_of_statistic(halves):
    means = halves("mean(mpg)")
    agree(halves("mpg ~ 1").t, means.t)
    agree(halves(lambda d, i: X[i].mean()).t, means.t)
    assert (halves("length(mpg)").t == 196).all()
    assert repr(means).startswith("HALF SAMPLES")


def test_a_new_scheme_supports_nothing_until_it_says_so(halves, monkeypatch):
    b = halves("mean(mpg)").extend(969)
    for function in (boot_ci, boot_pval, boot_array, empinf, jack_after_boot):
        with pytest.raises(ValueError, match="sim='halves'"):
            function(b)
    with pytest.raises(ValueError, match="strata= cannot go with sim='halves'"):
        halves("mean(mpg)", strata="origin")
    monkeypatch.setattr(Halves, "has_intervals", True)
    assert len(boot_ci(b, type="perc").to_frame()) == 1
    with pytest.raises(ValueError, match="does not support BCa"):
        boot_ci(b, type="bca")


def test_a_new_scheme_that_tells_its_sample_size_gets_expanded_limits(halves, monkeypatch):
    monkeypatch.setattr(Halves, "has_intervals", True)
    b = halves("mean(mpg)").extend(1969)
    with pytest.raises(ValueError, match="size of the sample"):
        boot_ci(b, type="expanded")
    monkeypatch.setattr(Halves, "sample_size", lambda *_: SampleSize(20, 1))
    ci = boot_ci(b, type=["perc", "expanded"])
    assert ci.expanded[0] < ci.perc[0] < ci.perc[1] < ci.expanded[1]


@pytest.mark.parametrize("cluster", [None, "year"])
@pytest.mark.filterwarnings("ignore:Resampling only")
def test_a_blocks_counts_are_those_of_its_positions(cluster):
    b = boot(Auto, "mean(mpg)", 5, cluster=cluster, rng=1)
    resamples = b.scheme.resamples(next(b.run.replay())).take(np.array([3, 0]))
    counts = [np.bincount(resamples.one(i), minlength=len(X)) for i in range(2)]
    np.testing.assert_array_equal(resamples.weights.array, counts)
    agree(np.dot(counts, X) / np.sum(counts, axis=1), b.t[[3, 0], 0])
