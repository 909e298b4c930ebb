from functools import cache

import numpy as np
import pytest
from recorded import agree, answers

import pyboot
from pyboot import boot, boot_array, boot_ci, empinf, set_seed
from pyboot.datasets import load

pytestmark = pytest.mark.filterwarnings("ignore::pyboot.PybootWarning")

R = answers("intervals")
bigcity, cars = load("bigcity"), load("Auto")[::8]


def ends(ci):
    return ci.to_frame()[["lower", "upper"]].to_numpy()


def digest(x):
    x = np.ravel(x)
    return [*x[:2], abs(x) @ np.arange(1, len(x) + 1)]


def seeded(*args, **options):
    set_seed(1)
    return boot(*args, **options)


def weighted(d, w):
    return (d.x.to_numpy() @ w) / (d.u.to_numpy() @ w)


def per_weight(d, w):
    return (d.horsepower.to_numpy() @ w) / (d.weight.to_numpy() @ w)


def gappy(x):
    return x.mean() if 105 <= x.mean() <= 150 else np.nan


RATIO, POWER = "sum(x) / sum(u)", "cor(horsepower, weight)"
RESULTS = {
    "ratio": (bigcity, RATIO, 499, {}),
    "few": (bigcity, RATIO, 45, {}),
    "weights": (bigcity, weighted, 499, {"stype": "w"}),
    "frequencies": (bigcity, weighted, 499, {"stype": "f"}),
    "median": (cars, "median(mpg)", 499, {}),
    "strata": (cars, POWER, 499, {"strata": "origin"}),
    "few_strata": (cars, POWER, 45, {"strata": "origin"}),
    "balanced": (bigcity, RATIO, 499, {"sim": "balanced"}),
    "antithetic": (bigcity, RATIO, 499, {"sim": "antithetic", "L": np.arange(1, 50) ** 0.5 - 4}),
    "gaps": (bigcity.x.to_numpy(), gappy, 499, {}),
}


@cache
def result(name):
    *args, options = RESULTS[name]
    return seeded(*args, **options)


@pytest.mark.parametrize("name", RESULTS)
def test_intervals(name):
    agree(ends(boot_ci(result(name), 0.77, ties="strict")), R[f"ci {name}"])


@pytest.mark.parametrize("name", RESULTS)
def test_default_influence(name):
    agree(digest(empinf(result(name))), R[f"empinf {name}"])


OPTIONS = {
    "levels": lambda b: {"conf": [0.5, 0.95], "type": ["perc", "bca"]},
    "h": lambda b: {"h": np.log},
    "hinv": lambda b: {"h": np.sqrt, "hinv": np.square},
    "hinv alone": lambda b: {"hinv": np.exp},
    "own t": lambda b: {"t0": b.t0**3, "t": b.t**3},
    "L": lambda b: {"type": "bca", "L": np.arange(1, 50) ** 2 - 20},
    "var_t0": lambda b: {"type": "norm", "var_t0": 0.002},
    "var_t": lambda b: {"var_t0": 0.002, "var_t": b.t**2 / 700, "h": np.log, "hdot": np.reciprocal},
}


@pytest.mark.parametrize("name", OPTIONS)
def test_options(name):
    b = result("ratio")
    agree(ends(boot_ci(b, **{"conf": 0.83} | OPTIONS[name](b))), R[name])


def test_a_falling_scale_gives_the_limits_of_r_in_order():
    ci = boot_ci(result("ratio"), 0.83, h=np.reciprocal, hinv=np.reciprocal)
    agree(ends(ci), np.sort(np.reshape(R["falling"], (-1, 2))))


@pytest.mark.parametrize("family", ["gaussian", "Gamma", "quasipoisson"])
def test_a_formula_has_its_own_variances(family):
    b = seeded(cars, "mpg ~ weight", 199, family=family)
    agree(ends(boot_ci(b, 0.8, ["all", "stud"], "weight")), R[f"stud {family}"], atol=0)


def test_time_series():
    set_seed(1)
    b = pyboot.tsboot(load("Weekly").Today[:100], "c(mean(x), var(x))", 199, l=7, sim="geom")
    agree(ends(boot_ci(b, var_index=1)), R["series"])
    agree([digest(boot_array(b)[2]), digest(boot_array(b, False)[2])], R["series array"])


def test_censored():
    set_seed(1)
    b = pyboot.censboot(load("aml"), "sum(time) / sum(cens)", 199, strata="group")
    agree(ends(boot_ci(b, type=["norm", "basic", "perc"])), R["censored"])


def test_parametric_with_influence_values():
    hours = load("aircondit").hours
    b = seeded(
        hours, np.mean, 499, sim="parametric", ran_gen=lambda x, m: pyboot.rexp(12, 1 / m), mle=108
    )
    agree(ends(boot_ci(b, 0.8, L=hours - 108)), R["parametric"])


def test_resamples():
    b = result("strata")
    agree([digest(boot_array(b)[-1]), digest(boot_array(b, indices=True)[-1])], R["array"])


@pytest.mark.parametrize("kind", ["jack", "inf", "pos"])
def test_influence_without_a_result(kind):
    found = [empinf(None, cars, per_weight, kind, strata=strata) for strata in (None, "origin")]
    agree([digest(values) for values in found], R[f"influence {kind}"])


def test_influence_of_own_replicates():
    b = result("ratio")
    agree(digest(empinf(b, t=b.t**3)), R["influence t"])


@pytest.mark.parametrize(
    ("name", "data", "statistic", "options"),
    [
        ("ratio", bigcity, weighted, {}),
        ("ratio", bigcity, RATIO, {}),
        ("cor", bigcity, "cor(u, x)", {}),
        ("strata", cars, per_weight, {"strata": "origin"}),
        ("glm", cars, "mpg ~ weight", {"family": "Gamma", "index": 1}),
    ],
)
def test_abc(name, data, statistic, options):
    # Both sides take second differences, which keep about half of the digits.
    agree(pyboot.abc_ci(data, statistic, conf=0.9, **options).abc, R[f"abc {name}"], 1e-6, 0)


@pytest.mark.parametrize("seed", range(1, 7))
def test_envelope(seed):
    set_seed(seed)
    smooth, tied = pyboot.rnorm(495).reshape(5, 99).T, pyboot.rpois(597, 5).reshape(3, 199).T
    found = pyboot.envelope(mat=smooth, level=0.8), pyboot.envelope(mat=tied, level=0.9)
    bands = [(e.ranks, e.errors, digest(e.point.T), digest(e.overall.T)) for e in found]
    agree(bands, R[f"envelope {seed}"])


@pytest.mark.parametrize("name", ["ratio", "strata", "gaps"])
def test_jack_after_boot(name):
    table = pyboot.jack_after_boot(result(name), alpha=[0.05, 0.84]).to_frame()
    columns = table.sort_values("jackknife").to_numpy().T[1:]
    agree([digest(column) for column in columns], R[f"jackknife {name}"])


def diagnostics(name):
    family, _, link = name.partition(" ")
    formula = "mpg > 25 ~ acceleration" if family == "binomial" else "round(mpg) ~ weight"
    return pyboot.glm_diag(pyboot.glm(formula, cars, family, link or None, weights="cylinders"))


# R's own fits stop at about seven digits.
@pytest.mark.parametrize(
    "name", ["gaussian", "gaussian log", "Gamma", "poisson", "binomial probit"]
)
def test_glm_diag(name):
    g = diagnostics(name)
    agree([*map(digest, g.to_frame().to_numpy().T), g.sd], R[f"diag {name}"], 1e-6)


@pytest.mark.parametrize("name", ["inverse.gaussian", "quasipoisson"])
def test_glm_diag_uses_an_estimated_dispersion_as_rstandard_does(name):
    g = diagnostics(name)
    agree([digest(g[column]) for column in ("rd", "rp", "cook")], R[f"diag {name}"], 1e-6)
