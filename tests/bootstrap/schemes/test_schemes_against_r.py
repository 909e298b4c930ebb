import numpy as np
import pytest
from recorded import agree, answers

from pyboot import boot, censboot, glm, rexp, rnorm, runif, set_seed, tsboot
from pyboot.bootstrap import run
from pyboot.datasets import load

# R keeps quiet about small strata, and these tests are of its digits.
pytestmark = pytest.mark.filterwarnings("ignore:Resampling within")

R_SAYS = answers("schemes")
Auto, gravity, aml = load("Auto"), load("gravity"), load("aml")
STRATA = {"none": None, "series": "series", "lonely": [3, *[2, 1] * 40]}
TODAY = load("Weekly").Today.to_numpy()[:101]


def tilted(d, i):
    g = d.g.to_numpy()[i]
    return g.mean(), g @ np.arange(1, len(g) + 1)


def noisy(d, i):
    return d.g[i].mean() + rnorm(1)


def lagged(x):
    return x.mean(), x @ np.arange(1, len(x) + 1)


def check(name, seed, compute):
    set_seed(seed)
    b = compute()
    agree([b.t0, b.t[0], b.t[b.R // 2], b.t[-1], b.t.mean(axis=0), runif(1)], R_SAYS[name])


@pytest.fixture(params=["held", "replayed"])
def _budget(request, monkeypatch):
    if request.param == "replayed":
        monkeypatch.setattr(run, "MEMORY_BUDGET", 700)


@pytest.mark.usefixtures("_budget")
@pytest.mark.parametrize("name", [name for name in R_SAYS if name.split()[-1] in STRATA])
def test_index_schemes(name):
    sim, R, strata = name.split()
    L = gravity.g - gravity.g.mean() if sim == "antithetic" else None
    check(name, int(R), lambda: boot(gravity, tilted, int(R), sim=sim, strata=STRATA[strata], L=L))


BOOTS = {
    "simple": (1, tilted, {"simple": True}),
    "simple strata": (1, tilted, {"simple": True, "strata": "series"}),
    "draws": (1, noisy, {}),
    "simple draws": (1, noisy, {"simple": True}),
    "frequencies": (2, lambda d, f: d.g @ f, {"stype": "f", "strata": "series"}),
    "weights": (2, lambda d, w: d.g @ w, {"stype": "w", "strata": "series"}),
}


@pytest.mark.usefixtures("_budget")
@pytest.mark.parametrize("name", BOOTS)
def test_options(name):
    seed, statistic, options = BOOTS[name]
    check(name, seed, lambda: boot(gravity, statistic, 20, **options))


def test_generator_and_statistic_take_turns():
    options = {"sim": "parametric", "ran_gen": lambda x, m: rexp(len(x), 1 / m), "mle": 100}
    hours = load("aircondit").hours
    check("parametric", 3, lambda: boot(hours, lambda x: x.mean() + runif(1), 20, **options))


@pytest.mark.parametrize(
    ("name", "data", "statistic", "options"),
    [
        ("predictor", Auto, "mpg ~ weight + year", {"permute": "weight"}),
        ("response", load("nodal"), "r ~ acid + aged", {"family": "binomial"}),
        (
            "expression",
            Auto,
            "c(cor(mpg, year), median(mpg[year > 75]))",
            {"permute": "year", "strata": "origin"},
        ),
    ],
)
def test_shuffling_one_column(name, data, statistic, options):
    check(f"shuffled {name}", 4, lambda: boot(data, statistic, 20, sim="permutation", **options))


def test_censored_cases():
    check("censored", 5, lambda: censboot(aml, "sum(time) / sum(cens)", 20))
    mixed = aml.iloc[np.arange(1, 24) * 5 % 23]
    check(
        "censored strata",
        5,
        lambda: censboot(mixed, lambda d: lagged(d.time)[1], 20, strata="group"),
    )


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_a_fit_simulates_as_in_r(family):
    set_seed(6)
    b = boot(Auto, glm("cylinders ~ weight", Auto, family), 5, sim="parametric")
    agree(b.t, R_SAYS[f"simulated {family}"])


SERIES = {
    "fixed": {"l": 7, "sim": "fixed"},
    "fixed open": {"l": 7, "sim": "fixed", "endcorr": False},
    "fixed longer": {"l": 10, "sim": "fixed", "n_sim": 250},
    "geom": {"l": 6.5, "sim": "geom"},
    "geom shorter": {"l": 30, "sim": "geom", "n_sim": 40},
    "model": {"ran_gen": lambda x, n, a: rnorm(n).cumsum() * a, "ran_args": 2},
    "blackened": {
        "l": 5,
        "sim": "fixed",
        "ran_gen": lambda x, n, a: x + rnorm(n) * a,
        "ran_args": 2,
    },
}


@pytest.mark.usefixtures("_budget")
@pytest.mark.parametrize("name", SERIES)
def test_time_series(name):
    check(name, 7, lambda: tsboot(TODAY, lagged, 20, **SERIES[name]))


def test_a_statistic_of_a_series_that_draws():
    check("series draws", 7, lambda: tsboot(TODAY, lambda x: x.mean() + rnorm(1), 20, 5, "fixed"))


@pytest.mark.parametrize("name", [name for name in R_SAYS if name.startswith("expression")])
def test_expressions(name):
    check(name, 8, lambda: boot(Auto, name.removeprefix("expression "), 30))


def test_an_expression_that_handles_missing_values_keeps_their_rows():
    gappy = Auto.assign(mpg=Auto.mpg.mask(Auto.weight % 7 == 0))
    source = """c(mean(mpg, na.rm = TRUE), median(mpg, na.rm = TRUE), mean(is.na(mpg)),
                  cor(mpg, year, use = "complete.obs"))"""
    check("na.rm", 8, lambda: boot(gappy, source, 30))
