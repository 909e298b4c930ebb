"""Refits whose terms relearn are made by blocks, and held here to one refit at a time."""

import warnings

import numpy as np
import pandas as pd
import pytest

from pyboot import cv_glm, glm, train, train_control, validate
from pyboot.crossval import GlmPredictor
from pyboot.formula import Relearning


def patients(n=150):
    rng = np.random.default_rng(8)
    d = pd.DataFrame({"x": rng.normal(size=n), "skew": rng.lognormal(0, 1.5, n)})
    d["tied"], d["few"] = rng.poisson(6, n), rng.choice(5, n, p=[0.3, 0.35, 0.3, 0.03, 0.02])
    d["zeros"], d["far"] = d["skew"] * (rng.random(n) < 0.67), 1e9 + 1e3 * d.x
    d["g"], d["w"] = rng.choice(list("abc"), n), rng.choice(4, n, p=[0.05, 0.35, 0.3, 0.3])
    d["rare"], d["gap"] = d.index < 2, d.x.where(d.index % 17 > 0)
    d["y"], d["k"] = np.sin(d.x) + rng.normal(size=n), rng.poisson(np.exp(np.sin(d.x)))
    return d.assign(
        b=d.y > 0, outlier=d.y.where(d.index != 5, 1e12), lone=d.x.where(d.index != 5, 1e5)
    )


DATA = patients()
REGULAR = [
    ("b ~ ns(x, 3) + ns(tied, 2) + g", "binomial"),
    ("b ~ ns(far, 3) + offset(tied / 20)", "binomial(probit)"),
    ("k ~ bs(x, 4, degree = 2) + poly(tied, 2)", "poisson"),
    ("y ~ ns(log(skew), 3) * g", "gaussian"),
    ("y ~ ns(x, 2):ns(tied, 2) - 1", "gaussian"),
    ("y ~ ns(zeros, 3) + ns(gap, 1)", "gaussian"),
    ("y ~ ns(x, 4, Boundary.knots = c(-1, 1.5)) + ns(tied, knots = 6)", "gaussian"),
    ("y ~ ns(x, 3) + I(abs(tied - median(tied)) * skew)", "gaussian"),
    ("b ~ ns(x, knots = quantile(x, c(0.3, 0.7))) + ns(scale(tied), 2)", "binomial"),
]
HARD = [
    ("y ~ ns(few, 3)", "gaussian"),
    ("y ~ bs(few, 4)", "gaussian"),
    ("y ~ bs(tied, 9, degree = 1)", "gaussian"),
    ("y ~ bs(skew, 6)", "gaussian"),
    ("y ~ ns(zeros, 2) + ns(x, knots = c(-2.2, 2))", "gaussian"),
    ("y ~ ns(x, 3) + rare", "gaussian"),
    ("y ~ log(x - min(x) + 0.1)", "gaussian"),
    ("y ~ ns(lone, 4)", "gaussian"),
    ("k ~ bs(skew, 4)", "poisson"),
    ("outlier ~ ns(x, 3)", "gaussian"),
    ("b ~ ns(x, 3) + factor(few)", "binomial"),
    ("b ~ bs(skew, 5)", "binomial"),
    ("skew ~ ns(x, 3)", "Gamma"),
]


@pytest.fixture
def rebuilt(monkeypatch):
    """Has an item for each design that was built on its own."""
    calls, on = [], Relearning.on
    monkeypatch.setattr(Relearning, "on", lambda *args: calls.append(1) or on(*args))
    return calls


def answers(formula, family, weights=None):
    """The numbers and the messages of a validation and of a cross-validation."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fit = glm(formula, DATA, family=family, weights=weights)
        numbers, errors = [validate(DATA, fit, 16, rng=1).to_frame().iloc[:, 1:].values], []
        try:
            cv = cv_glm(DATA, fit, 4, repeats=2, rng=1)
            numbers += [cv.delta, cv.predictions]
        except ValueError as error:
            errors.append(str(error))
    return np.concatenate(list(map(np.ravel, numbers))), errors + [str(w.message) for w in caught]


@pytest.mark.parametrize(
    ("formula", "family", "weights"),
    [*((*case, None) for case in REGULAR + HARD), *((*case, "w") for case in REGULAR[::7])],
)
def test_blocks_give_what_single_refits_give(formula, family, weights, rebuilt, monkeypatch):
    numbers, messages = answers(formula, family, weights)
    if (formula, family) in REGULAR:
        assert len(rebuilt) <= 2
    monkeypatch.setattr(GlmPredictor, "_can_stack", lambda self: False)
    plain_numbers, plain_messages = answers(formula, family, weights)
    np.testing.assert_allclose(numbers, plain_numbers, rtol=1e-8, atol=1e-9)
    assert messages == plain_messages


@pytest.mark.parametrize("cost", ["auc", "kappa", "rmse", lambda y, p: np.median(abs(y - p))])
def test_every_kind_of_cost_is_adjusted_alike(cost, monkeypatch):
    def delta():
        return cv_glm(DATA, "b ~ ns(x, 3)", 4, family="binomial", cost=cost, rng=1).delta

    found = delta()
    monkeypatch.setattr(GlmPredictor, "_can_stack", lambda self: False)
    np.testing.assert_allclose(found, delta(), rtol=1e-8)


def test_nested_folds_and_train_build_no_design_for_a_split(rebuilt):
    cv_glm(DATA, "b ~ ns(x, 3)", 5, family="binomial", rng=1).confint(repeats=2)
    assert not rebuilt
    train("y ~ ns(x, 3)", DATA, method="lm", tr_control=train_control("boot", number=20), rng=1)
    assert len(rebuilt) <= 1
