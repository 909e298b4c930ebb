"""Optima on the boundary and at infinity, against SciPy's general optimizers."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog, minimize
from scipy.special import expit, xlogy
from statsmodels.genmod import families

from pyboot import PybootWarning, boot, boot_array, glm, glm_diag
from pyboot.datasets import load
from pyboot.models import Problem, Status, family_of
from pyboot.models.boundaries import runaway_rows

pytestmark = pytest.mark.filterwarnings("ignore::pyboot.PybootWarning")


def bernoulli(y, mu):
    return -2 * (xlogy(y, mu) + xlogy(1 - y, 1 - mu))


def poisson(y, mu):
    return 2 * (xlogy(y, y) - xlogy(y, mu) - y + mu)


# The deviance of a linear predictor, its range, and a response that often leads to the boundary.
BOUNDED = {
    "poisson(identity)": (poisson, (0, 99), lambda rng, x: rng.poisson(3 * x)),
    "poisson(sqrt)": (lambda y, e: poisson(y, e**2), (0, 99), lambda rng, x: rng.poisson(6 * x**4)),
    "binomial(identity)": (bernoulli, (0, 1), lambda rng, x: rng.binomial(1, x)),
    "binomial(log)": (
        lambda y, eta: bernoulli(y, np.exp(eta)),
        (-99, 0),
        lambda rng, x: rng.binomial(1, np.exp(x - 1)),
    ),
    "inverse.gaussian(inverse)": (
        lambda y, eta: y * (eta - 1 / y) ** 2,
        (0, 99),
        lambda rng, x: rng.gamma(2, 1 / (x**3 + 0.01)),
    ),
}


def bounded(family, seed):
    rng = np.random.default_rng(seed)
    n = rng.integers(15, 60)
    x, z = rng.uniform(size=n).round(1 + seed % 3), rng.integers(2, size=n)
    offset = rng.uniform(-0.2, 0.2, n) * (seed % 2)
    y = BOUNDED[family][2](rng, x)
    return pd.DataFrame({"x": x, "z": z, "o": offset, "w": rng.integers(1, 4, n), "y": y})


def check_optimum(family, seed):
    (deviances, (low, high), _), d = BOUNDED[family], bounded(family, seed)
    fit = glm("y ~ x + z", d, family, weights="w", offset="o")
    x, y, w, o = np.column_stack([d.x**0, d.x, d.z]), *d[["y", "w", "o"]].to_numpy().T
    best = minimize(
        lambda b: w @ deviances(y, np.clip(x @ b + o, low + 1e-12, high - 1e-12)) / w.sum(),
        [0.5 if low == 0 else -0.5, 0, 0],
        method="SLSQP",
        constraints={"type": "ineq", "fun": lambda b: np.r_[x @ b + o - low, high - x @ b - o]},
        tol=1e-12,
    )
    eta = fit.predict().to_numpy()
    assert fit.model.solution.status != Status.UNCONVERGED
    assert low <= eta.min() <= eta.max() <= high
    assert fit.deviance == pytest.approx(w @ deviances(y, eta))
    assert fit.deviance <= best.fun * w.sum() + 1e-6
    touches = np.isin(eta, (low, high)).any()
    assert touches == ("boundary" in " ".join(fit.notes)) == fit.se.isna().all()
    return touches


@pytest.mark.parametrize("family", BOUNDED)
def test_no_general_optimizer_does_better(family):
    assert sum(check_optimum(family, seed) for seed in range(6)) >= 1


def test_a_group_of_zeros_has_a_mean_of_exactly_zero_and_no_errors():
    d = pd.DataFrame({"g": list("aaabbb"), "y": [0, 0, 0, 1, 2, 6]})
    with pytest.warns(PybootWarning, match="boundary"):
        fit = glm("y ~ g", d, "poisson", "identity")
    assert fit.coef.tolist() == [0, pytest.approx(3)]
    assert fit.vcov.isna().all(axis=None)
    assert fit.predict(d, "response", se_fit=True).se_fit.isna().all()
    assert fit.summary().to_frame().p_value.isna().all()
    assert glm_diag(fit).cook.isna().all()


@pytest.mark.parametrize("family", ["poisson(identity)", "binomial(log)"])
def test_resamples_reach_the_boundary_too(family):
    d = bounded(family, 2)
    b = boot(d, "y ~ x + z", 12, family=family, rng=1)
    plain = [glm("y ~ x + z", d.iloc[i], family).coef for i in boot_array(b, indices=True)]
    np.testing.assert_allclose(b.t, plain, atol=1e-8)
    assert Status.BOUNDARY in b.run.values.status


def test_a_negative_binomial_reaches_zero():
    d = pd.DataFrame({"g": list("aaabbb"), "y": [0, 0, 0, 1, 2, 6]})
    family = families.NegativeBinomial(families.links.Identity(), 0.5, check_link=False)
    fit = glm("y ~ g", d, family)
    assert fit.coef.tolist() == [0, pytest.approx(3)]
    assert fit.deviance == pytest.approx(family.deviance(d.y[3:], 3))


def test_separated_and_on_the_boundary_at_once():
    d = pd.DataFrame({"g": list("aaaabbbccc"), "y": [1, 0, 0, 0, 0, 0, 0, 1, 1, 1]})
    fit = glm("y ~ g", d, "binomial", "log")
    np.testing.assert_allclose(fit.coef, [np.log(0.25), -np.inf, np.log(4)])
    assert fit.se.isna().all()


def test_start_chooses_among_optima():
    d = pd.DataFrame({"y": [1.0, 1, 1, 0, 0], "o": [-9.0, -9, -9, 9, 9]})
    low, high = (glm("y ~ 1", d, "binomial(cauchit)", offset="o", start=[s]) for s in (-12, 12))
    assert low.coef.item() < -5
    assert high.coef.item() > 5
    named = glm("y ~ 1", d, "binomial(cauchit)", offset="o", start=low.coef)
    assert named.coef.item() == pytest.approx(low.coef.item())


@pytest.mark.parametrize("start", [-12, 12])
def test_a_fit_lends_its_start_to_refits(start):
    d = pd.DataFrame({"y": [1.0, 0] * 15, "o": [-9.0, 9] * 15})
    fit = glm("y ~ 1", d, "binomial(cauchit)", offset="o", start=[start])
    assert (np.sign(boot(d, fit, 5, rng=1).t) == np.sign(start)).all()


@pytest.mark.parametrize(
    ("start", "message"),
    [([1], "each of"), ({"x": 1, "z": 0}, "each of"), ("a", "each of"), ([-1, 0], "cannot have")],
)
def test_bad_start(start, message):
    with pytest.raises(ValueError, match=message):
        glm("y ~ x", bounded("poisson(identity)", 0), "poisson(identity)", start=start)


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog", "cauchit"])
@pytest.mark.parametrize("y", [0, 1])
def test_no_events_give_no_slope(link, y):
    d = pd.DataFrame({"x": np.arange(1.0, 11), "w": np.arange(10) % 3 + 1, "y": y})
    fit = glm("y ~ x", d, "binomial", link, weights="w")
    np.testing.assert_array_equal(fit.coef, [np.inf if y else -np.inf, np.nan])


@pytest.mark.parametrize("gap", [1, 1e-3, 1e-7])
def test_complete_separation_however_narrow(gap):
    x = np.r_[1:6, 5 + gap, 7:12]
    fit = glm("y ~ x", pd.DataFrame({"x": x, "y": x > 5}), "binomial")
    assert fit.coef.tolist() == [-np.inf, np.inf]
    assert fit.se.isna().all()


def test_two_cells_without_events_cannot_be_compared():
    d = pd.DataFrame({"g": list("aabbccc"), "y": [0, 0, 0, 0, 1, 2, 0]})
    np.testing.assert_array_equal(glm("y ~ g", d, "poisson").coef, [-np.inf, np.nan, np.inf])


def check_limits(seed, link="logit"):
    rng = np.random.default_rng(seed)
    x = np.column_stack([np.ones(14), rng.random((14, 2)) < 0.3, rng.normal(size=14).round(1)])
    y = rng.random(14) < expit(2 * x[:, 3])
    fit = glm("y ~ .", pd.DataFrame(x[:, 1:]).add_prefix("x").assign(y=y), "binomial", link)
    if fit.model.aliased or np.ptp(1 * y) == 0:
        return
    inward = x * np.where(y, -1, 1)[:, None]
    is_complete = linprog(np.zeros(4), inward, -np.ones(14), bounds=(None, None)).success
    for unit, coef in zip(np.eye(4), fit.coef, strict=True):
        down, up = (
            linprog(s * unit, inward, np.zeros(14), bounds=(-1, 1)).fun < -1e-7 for s in (1, -1)
        )
        if up and down:
            assert np.isnan(coef) or (is_complete and np.isinf(coef))
        else:
            assert (coef == np.inf, coef == -np.inf, np.isnan(coef)) == (up, down, False)


@pytest.mark.parametrize("seed", range(12))
def test_limits_agree_with_linear_programming(seed):
    check_limits(seed)


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
@pytest.mark.parametrize("far", [1e6, 1e10, 1e14, 1e30])
def test_a_far_row_on_its_own_side_changes_nothing(link, far):
    rng = np.random.default_rng(1)
    x = rng.normal(size=50)
    d = pd.DataFrame({"x": [*x, far], "y": [*(rng.logistic(size=50) < x), True]})
    with_it, without = (glm("y ~ x", rows, "binomial", link) for rows in (d, d[:50]))
    assert not with_it.notes
    np.testing.assert_allclose([with_it.coef, with_it.se], [without.coef, without.se], rtol=1e-7)


def is_separated(x, y):
    """By linear programming (Konis 2007)."""
    signed = x * (2 * y - 1)[:, None]
    return -linprog(-signed.sum(axis=0), -signed, np.zeros(len(y)), bounds=(-1, 1)).fun > 1e-7


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
@pytest.mark.parametrize("name", ["nodal", "iris"])
def test_separated_resamples_are_just_those_with_infinite_coefficients(name, link):
    if name == "iris":
        frame, formula = load("iris")[50::2], "Species ~ Petal.Length + Sepal.Width"
    else:
        frame, formula = load("nodal")[::2], "r ~ xray + acid"
    fit = glm(formula, frame, "binomial", link)
    with pytest.warns(PybootWarning, match="separated"):
        b = boot(frame, fit, 60, rng=3)
    x, y = fit.model.problem.x, fit.model.problem.y
    separated = [is_separated(x[rows], y[rows]) for rows in boot_array(b, indices=True)]
    np.testing.assert_array_equal(np.isinf(b.t).any(axis=1), separated)
    assert b.failed == sum(separated)
    assert np.isnan(b.se[np.isinf(b.t).any(axis=0)]).all()


def test_a_cell_of_zero_counts_spoils_only_its_own_coefficient():
    frame = pd.DataFrame({"g": list("a" * 30 + "b" * 10), "y": [2, 3, 4] * 10 + [0] * 9 + [5]})
    with pytest.warns(PybootWarning, match="separated"):
        b = boot(frame, "y ~ g", 100, family="poisson", rng=1)
    counts = boot_array(b)
    np.testing.assert_array_equal(b.t[:, 1] == -np.inf, counts[:, -1] == 0)
    np.testing.assert_allclose(
        np.exp(b.t[:, 0]), counts[:, :30] @ frame.y[:30] / counts[:, :30].sum(1)
    )
    assert np.isfinite(b.se[0])


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog", "cauchit"])
@pytest.mark.parametrize("seed", range(3))
def test_small_heavy_tailed_designs_converge_unless_separated(link, seed):
    rng = np.random.default_rng(seed)
    x = np.column_stack([np.ones(25), rng.random(25) < 0.2, rng.standard_t(2, (25, 2)).round(seed)])
    y = 1 * (rng.logistic(size=25) < x[:, -1])
    frame = pd.DataFrame(x[:, 1:]).add_prefix("x").assign(y=y)
    b = boot(frame, "y ~ .", 20, family=f"binomial({link})", rng=1)
    separated = [is_separated(x[rows], y[rows]) for rows in boot_array(b, indices=True)]
    np.testing.assert_array_equal(b.run.values.status, separated)


def test_a_far_row_on_its_own_side_is_no_separation():
    rng = np.random.default_rng(1)
    x = rng.normal(size=50)
    frame = pd.DataFrame({"x": [*x, 1e9], "y": [*(rng.logistic(size=50) < x), True]})
    with_it, without = (glm("y ~ x", rows, "binomial").coef for rows in (frame, frame[:50]))
    # Centring on a mean of 2e7 leaves the other rows about 2e7 eps = 4e-9 of rounding.
    np.testing.assert_allclose(with_it, without, rtol=0, atol=1e-8)


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_a_level_that_runs_off_far_faster_than_the_rest(link):
    rng = np.random.default_rng(13)
    frame = pd.DataFrame({"x": rng.normal(size=22).round(3), "g": rng.choice(list("abc"), 22)})
    frame["y"] = rng.random(22) < expit(frame.x / frame.x.std())
    with pytest.warns(PybootWarning, match="separated"):
        b = boot(frame, "y ~ x + g", 60, family=f"binomial({link})", rng=1)
    x, y = glm("y ~ x + g", frame, "binomial").model.problem.x, frame.y.to_numpy()
    separated = [is_separated(x[rows], y[rows]) for rows in boot_array(b, indices=True)]
    np.testing.assert_array_equal(b.run.values.status, separated)


def test_rows_that_cancel_do_not_hide_a_level_without_events():
    family, missed = family_of("poisson"), []
    for seed in range(150):
        rng = np.random.default_rng(seed)
        g = rng.permutation(np.repeat(range(4), [150, 9, 234, 7]))
        x, levels = rng.standard_t(2, (400, 1)), np.eye(4)[g, 1:]
        design = np.hstack([np.ones((400, 1)), levels, x, levels * x])
        y = np.where(g % 2, g == 1, rng.random(400) < 0.3) * 1.0
        problem = Problem(design, y, None, None, family, True)
        if (runaway_rows(problem, np.arange(8), family.sides(y), g >= 0) != (g == 3)).any():
            missed.append(seed)
    assert not missed
