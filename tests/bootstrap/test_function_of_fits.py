"""boot's f=, against car's Boot and against the coefficients' own bootstrap."""

import numpy as np
import pandas as pd
import pytest
from recorded import agree, answers

from pyboot import boot, boot_array, boot_ci, boot_pval, empinf, glm, lm, rnorm, set_seed, tsboot
from pyboot.bootstrap.statistics.function_of_fits import FunctionOfFits
from pyboot.datasets import load

R_SAYS, CITIES = answers("derived"), load("bigcity")
RANDOM = np.random.default_rng(2)
DATA = pd.DataFrame(RANDOM.normal(size=(64, 3)), columns=["x", "z", "e"])
DATA = DATA.assign(y=np.exp(DATA.x + DATA.e), w=RANDOM.integers(1, 5, 64), g=np.arange(64) % 32)
DATA = DATA.assign(wins=RANDOM.binomial(DATA.w, 0.5), x=DATA.x.mask(DATA.g == 0))
SCHEMES = [
    *({"sim": sim} for sim in ("ordinary", "balanced", "bayesian", "parametric", "permutation")),
    {"sim": "antithetic"},
    {"cluster": "g"},
    {"sim": "permutation", "permute": "x"},
    {"sim": "parametric", "ran_gen": lambda d, _: d.assign(z=rnorm(len(d)))},
]
LINEAR_SCHEMES = [{"sim": "residual"}, {"sim": "wild"}, {"sim": "wild", "cluster": "g"}]
pytestmark = pytest.mark.filterwarnings("ignore:Dropped 2 rows")


def coefficients(fit):
    return fit.coef


@pytest.mark.parametrize(("method", "sim"), [("case", "ordinary"), ("residual", "residual")])
@pytest.mark.filterwarnings("ignore:R is too small")
def test_it_is_cars_boot(method, sim):
    set_seed(1)
    b = boot(
        CITIES,
        "log(x) ~ poly(u, 2)",
        199,
        sim=sim,
        f=lambda m: [m.r_squared, m.se.iloc[1], m.residuals.iloc[0]],
    )
    agree([b.t0, b.t[0], b.t[-1], b.se, boot_ci(b, type="bca", index=0).bca], R_SAYS[method])


def test_bca_of_residuals_is_cars_or_else_takes_the_jackknife():
    set_seed(2)
    agree(boot_ci(boot(CITIES, "x ~ u", 299, sim="residual")).bca, R_SAYS["residual_bca"])
    b = boot(CITIES, "x ~ u", 999, sim="residual", rng=1)
    L = empinf(data=CITIES, statistic="x ~ u", index=1)
    agree(boot_ci(b, index=1).bca, boot_ci(b, index=1, L=L).bca)


@pytest.mark.parametrize("options", SCHEMES + LINEAR_SCHEMES, ids=str)
def test_a_linear_fit_has_the_replicates_coefficients(options):
    fit = lm("log(y) ~ scale(x) + z + offset(z)", DATA, weights="w")
    agree(
        boot(DATA, fit, 20, rng=1, f=coefficients, **options).t,
        boot(DATA, fit, 20, rng=1, **options).t,
    )


@pytest.mark.parametrize("options", SCHEMES, ids=str)
def test_a_binomial_fit_has_the_replicates_coefficients(options):
    fit = glm("cbind(wins, w - wins) ~ poly(z, 2) + x", DATA, "binomial")
    found = boot(DATA, fit, 20, rng=1, f=coefficients, **options)
    agree(found.t, boot(DATA, fit, 20, rng=1, **options).t, 1e-7, 1e-8)


@pytest.mark.parametrize("sim", ["residual", "wild", "parametric", "permutation"])
def test_the_statsmodels_fit_has_the_new_response(sim):
    b = boot(DATA, "log(y) ~ x", 3, sim=sim, rng=1, f=lambda m: [m.coef.values, m.sm.params.values])
    agree(b.t[:, :2], b.t[:, 2:])


def test_a_lost_baseline_gives_no_coefficient_of_another_meaning():
    data = DATA.assign(level=["a"] + ["b"] * 31 + ["c"] * 32)
    with pytest.warns(UserWarning, match="have no value"):
        b = boot(data, "y ~ level + z", 30, rng=1, f=coefficients)
    lost = boot_array(b)[:, 0] == 0
    assert np.array_equal(np.isnan(b.t), np.outer(lost, [True, True, True, False]))


def test_it_has_bca_a_permutation_test_and_blocks_of_a_series():
    b, plain = (boot(DATA, "y ~ z", 199, rng=1, **f) for f in ({"f": coefficients}, {}))
    agree(boot_ci(b).bca, boot_ci(plain).bca)
    b = boot(DATA, "log(y) ~ x + z", 99, sim="permutation", rng=1, f=lambda m: m.r_squared)
    assert boot_pval(b, alternative="greater").item() == 0.01
    b, plain = (tsboot(DATA, "y ~ z", 9, 4, "fixed", rng=1, **f) for f in ({"f": coefficients}, {}))
    agree(b.t, plain.t)


def test_a_function_keeps_its_own_f():
    assert boot([1.0, 2, 6], lambda d, i, f: f(d[i]), 5, rng=1, f=np.max).t0 == 6
    with pytest.raises(TypeError, match="'f'"):
        boot([1.0, 2, 6], "mean(x)", 5, f=np.max)
    with pytest.raises(TypeError, match="function of a fit"):
        boot(DATA, "y ~ z", 5, f="coef")


NEW = pd.DataFrame({"x": [-1.0, 2.0], "z": 0.5, "kind": "b"})
READINGS = [
    coefficients,
    lambda m: [m.r_squared, m.se.iloc[1], m.deviance, m.nobs],
    lambda m: m.predict(NEW, type="response"),
    lambda m: [m.residuals.iloc[0], m.fitted.max(), np.median(m.residuals)],
]


@pytest.mark.parametrize("read", READINGS)
@pytest.mark.parametrize(
    ("family", "options"),
    [
        *(("gaussian", options) for options in [{}, {"cluster": "g"}, *LINEAR_SCHEMES]),
        *(("poisson", {"sim": sim}) for sim in ("ordinary", "parametric", "permutation")),
    ],
    ids=str,
)
def test_blocks_give_the_plain_loops_values(read, family, options, monkeypatch):
    data = DATA.assign(kind=np.where(DATA.e > 0, "a", "b"))
    fit = glm("wins ~ poly(z, 2) + x + kind", data, family, weights="w" * (not options) or None)
    found = boot(data, fit, 24, rng=1, f=read, **options)
    assert "by blocks" in repr(found)
    monkeypatch.setattr(FunctionOfFits, "by_blocks", lambda self: None)
    agree(found.t, boot(data, fit, 24, rng=1, f=read, **options).t, 1e-7, 1e-8)


def test_separated_fits_are_counted():
    data = DATA[1:15].assign(y=lambda d: 1 * (d.z + d.e / 2 > 0))
    with pytest.warns(UserWarning, match="separated"):
        plain = boot(data, "y ~ z", 40, family="binomial", rng=1)
    with pytest.warns(
        UserWarning, match=f"{plain.failed} times in the replicates: The data are sep"
    ):
        agree(boot(data, "y ~ z", 40, family="binomial", rng=1, f=coefficients).t, plain.t, 1e-6)


def test_a_later_change_to_the_data_does_not_reach_the_refits():
    data = DATA.copy()
    b = boot(data, "y ~ z", 5, rng=1, f=coefficients)
    data.loc[1, "y"] = 1e4
    agree(b.extend(15).t, boot(DATA, "y ~ z", 20, rng=1).t)


@pytest.mark.parametrize("f", [{}, {"f": coefficients}], ids=["coefficients", "f"])
@pytest.mark.parametrize("options", SCHEMES + LINEAR_SCHEMES + [{"strata": "side"}], ids=str)
def test_a_row_of_weight_0_is_not_drawn(options, f):
    def run(data):
        return boot(data, lm("y ~ scale(x) + z", data, weights="w"), 10, rng=1, **options, **f)

    data = DATA.dropna().assign(side=lambda d: d.z > 0)
    junk = data[:1].assign(x=1e9, y=-1e9, w=0, g=-1).set_axis([-1])
    with pytest.warns(UserWarning, match="Dropped 1 row of weight 0"):
        b = run(pd.concat([junk, data]))
    assert b.dropped == 1
    agree(b.t, run(data).t)
