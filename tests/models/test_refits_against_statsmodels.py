"""Resamples and folds against plain refitting by statsmodels and NumPy."""

import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import special

from pyboot import PybootWarning, boot, boot_array, cv_glm, glm, lm
from pyboot.datasets import load
from pyboot.engine import Weights
from pyboot.models import Solver

F, L = sm.families, sm.families.links
FAMILIES = [
    ("gaussian", None, F.Gaussian()),
    ("gaussian", "log", F.Gaussian(L.Log())),
    ("binomial", None, F.Binomial()),
    ("binomial", "probit", F.Binomial(L.Probit())),
    ("binomial", "cloglog", F.Binomial(L.CLogLog())),
    ("binomial", "cauchit", F.Binomial(L.Cauchy())),
    ("poisson", None, F.Poisson()),
    ("poisson", "sqrt", F.Poisson(L.Sqrt())),
    ("Gamma", None, F.Gamma(check_link=False)),
    ("Gamma", "log", F.Gamma(L.Log())),
    ("inverse.gaussian", None, F.InverseGaussian()),
    ("inverse.gaussian", "log", F.InverseGaussian(L.Log())),
    (F.NegativeBinomial(alpha=0.3), None, F.NegativeBinomial(alpha=0.3)),
    (F.Tweedie(var_power=1.5), None, F.Tweedie(var_power=1.5)),
]


def simulated(seed, family):
    """A random design with weights and an offset, and a response that suits the family."""
    rng = np.random.default_rng(seed)
    n, p = rng.integers(70, 110), rng.integers(1, 5)
    x = rng.uniform(-1, 1, (n, p))
    offset = rng.uniform(0, 0.1, n) * rng.integers(2)
    is_binary = isinstance(family, F.Binomial)
    mu = family.link.inverse((0 if is_binary else 2) + x @ rng.uniform(-0.3, 0.3, p) + offset)
    if is_binary:
        y = rng.binomial(1, mu)
    elif isinstance(family, F.Poisson | F.NegativeBinomial | F.Tweedie):
        y = rng.poisson(mu)
    else:
        y = rng.gamma(20, mu / 20)
    x = x * 10.0 ** rng.integers(-2, 4, p) + rng.integers(0, 3, p)
    frame = pd.DataFrame(x).add_prefix("x")
    formula = "y ~ offset(o) + " + " + ".join(frame)
    weights = rng.uniform(0.5, 2, n) if rng.integers(2) else np.ones(n)
    weights = np.ceil(weights) if is_binary else weights  # binomial weights count trials
    return frame.assign(y=y, o=offset, w=weights), formula


def reference(frame, family):
    x = sm.add_constant(frame.filter(like="x").to_numpy())
    with warnings.catch_warnings(action="ignore"):
        model = sm.GLM(
            frame.y.to_numpy(), x, family, frame.o.to_numpy(), var_weights=frame.w.to_numpy()
        )
        return model.fit(tol=1e-13, tol_criterion="params", rtol=1e-12, maxiter=60)


def means(result, frame):
    x = sm.add_constant(frame.filter(like="x").to_numpy(), has_constant="add")
    return result.predict(x, offset=frame.o.to_numpy())


@pytest.mark.parametrize("seed", range(2 * len(FAMILIES)))
def test_resamples_and_folds_agree_with_statsmodels(seed):
    name, link, family = FAMILIES[seed % len(FAMILIES)]
    frame, formula = simulated(seed, family)
    fit = glm(formula, frame, name, link, weights="w")
    b = boot(frame, fit, 4, rng=seed)
    solver, weights = Solver(fit.model), Weights(boot_array(b))
    variances = solver.variances(solver.refit(weights), weights)
    for rows, t, variance in zip(boot_array(b, indices=True), b.t, variances, strict=True):
        plain = reference(frame.iloc[rows], family)
        np.testing.assert_allclose((t - plain.params) / plain.bse, 0, atol=1e-8)
        np.testing.assert_allclose(variance, plain.bse**2, rtol=1e-7)

    cv = cv_glm(frame, fit, 2 + seed % 3, rng=seed)
    adjustment = np.mean((frame.y - reference(frame, family).mu) ** 2)
    for fold in range(cv.K):
        held = cv.folds == fold
        predicted = means(reference(frame[~held], family), frame)
        np.testing.assert_allclose(cv.predictions[held], predicted[held], rtol=1e-8)
        adjustment -= held.mean() * np.mean((frame.y - predicted) ** 2)
    raw = np.mean((frame.y - cv.predictions) ** 2)
    np.testing.assert_allclose(cv.delta, [raw, raw + adjustment], rtol=1e-8)

    left_out = cv_glm(frame, fit).predictions
    for row in (0, frame.y.idxmax()):
        plain = means(reference(frame.drop(row), family), frame)[row]
        assert left_out[row] == pytest.approx(plain, rel=1e-8)


@pytest.mark.parametrize("p", [25, 60])
@pytest.mark.parametrize("n", [400, 15_000])
def test_wide_and_long_designs(n, p):
    rng = np.random.default_rng(p)
    x = rng.normal(size=(n, p))
    frame = pd.DataFrame(x).add_prefix("x").assign(y=x[:, 0] + rng.normal(size=n))
    b = boot(frame, "y ~ .", 20, rng=1)
    rows = boot_array(b, indices=True)[-1]
    plain = np.linalg.lstsq(sm.add_constant(x[rows]), frame.y.to_numpy()[rows])[0]
    np.testing.assert_allclose(b.t[-1], plain, rtol=1e-8)


def test_a_row_of_enormous_leverage():
    rng = np.random.default_rng(1)
    x = np.append(rng.normal(size=29), 1e9)
    frame = pd.DataFrame({"x": x, "y": np.append(x[:-1] + rng.normal(size=29), 3)})
    b = boot(frame, "y ~ x", 30, rng=1)
    plain = [np.polyfit(x[rows], frame.y[rows], 1)[::-1] for rows in boot_array(b, indices=True)]
    np.testing.assert_allclose(b.t, plain, rtol=1e-7)
    expected = np.polyval(np.polyfit(x[:-1], frame.y[:-1], 1), 1e9)
    assert cv_glm(frame, "y ~ x").predictions[29] == pytest.approx(expected, rel=1e-8)


def test_raw_powers_resample_as_their_orthogonal_ones():
    Auto = load("Auto")
    raw, plain = (boot(Auto, f"mpg ~ poly(horsepower, 8{s})", 50, rng=1) for s in (", raw = T", ""))
    np.testing.assert_allclose(raw.t[:, -1] / raw.t0[-1], plain.t[:, -1] / plain.t0[-1], rtol=1e-7)


@pytest.mark.parametrize("formula", ["y ~ g + x", "y ~ g * x", "y ~ 0 + g + stamp"])
def test_only_what_a_resample_cannot_estimate_is_nan(formula):
    rng = np.random.default_rng(2)
    frame = pd.DataFrame({"g": list("aabb" + "c" * 20), "x": rng.normal(size=24)})
    frame = frame.assign(y=rng.normal(size=24), stamp=1.7e9 + 100 * frame.x)
    with pytest.warns(PybootWarning, match="replicates have no value"):
        b = boot(frame, formula, 200, rng=1)
    x = lm(formula, frame).model.design.x
    if "stamp" in formula:
        x = x - [0, 0, 0, 1.7e9]
    for rows, t in zip(boot_array(b, indices=True), b.t, strict=True):
        inverse = np.linalg.pinv(x[rows], rcond=1e-10)
        estimable = np.isclose(np.diag(inverse @ x[rows]), 1, rtol=1e-9)
        np.testing.assert_array_equal(~np.isnan(t), estimable)
        coef = inverse @ frame.y[rows]
        if "stamp" in formula:
            coef[:3] -= 1.7e9 * coef[3]
        np.testing.assert_allclose(t[estimable], coef[estimable], rtol=1e-6)


LOG_LIKELIHOODS = {
    "logit": lambda eta, y: special.log_expit(np.where(y, eta, -eta)),
    "probit": lambda eta, y: special.log_ndtr(np.where(y, eta, -eta)),
    "cloglog": lambda eta, y: np.where(y, np.log(-np.expm1(-np.exp(eta))), -np.exp(eta)),
}


@pytest.mark.parametrize("link", LOG_LIKELIHOODS)
@pytest.mark.parametrize(("x", "y"), [(3.5, False), (7.3, False), (20, False), (-7.3, True)])
def test_a_badly_mispredicted_row_still_counts(link, x, y):
    Default = load("Default")
    frame = pd.DataFrame({"x": [x, *Default.balance / 1000], "y": [y, *(Default.default == "Yes")]})
    b = boot(frame, "y ~ x", 4, family=f"binomial({link})", rng=1)
    assert b.failed == 0
    xs, ys = frame.x.to_numpy(), frame.y.to_numpy()
    for (a, slope), counts in zip([b.t0, *b.t], [np.ones(len(xs)), *boot_array(b)], strict=True):
        used = counts > 0
        up, down = (
            LOG_LIKELIHOODS[link](a + slope * xs[used] + h, ys[used]) for h in (1e-5, -1e-5)
        )
        scores = counts[used] * (up - down) / 2e-5
        np.testing.assert_allclose([scores.sum(), scores @ xs[used]], 0, atol=1e-5)
