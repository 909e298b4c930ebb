from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from statsmodels.formula.api import ols

from pyboot import cv_glm, glm
from pyboot.crossval.losses import Loss
from pyboot.datasets import load
from pyboot.models import Solver

Auto = load("Auto")[:40]
LEARNED = {"scale(mpg)": lambda y, seen: (y - seen.mean()) / seen.std()}
LEARNED["I(mpg - median(mpg))"] = lambda y, seen: y - seen.median()


@pytest.mark.parametrize("response", LEARNED)
@pytest.mark.parametrize("K", [4, 40])
def test_a_response_that_learns_is_scored_as_its_training_rows_define_it(response, K):
    folds, errors = np.arange(40) % K, []
    for fold in range(K):
        d = Auto.assign(y=LEARNED[response](Auto.mpg, Auto.mpg[folds != fold]))
        held = d[folds == fold]
        errors.extend(held.y - ols("y ~ weight", d[folds != fold]).fit().predict(held))
    found = cv_glm(Auto, f"{response} ~ weight", folds=folds).delta[0]
    assert found == pytest.approx(np.mean(np.square(errors)), rel=1e-8)


def many_rows(n=1000):
    rng = np.random.default_rng(3)
    d = pd.DataFrame({"x": rng.standard_t(3, n), "g": rng.choice(3, n, p=[0.6, 0.39, 0.01])})
    eta = 0.8 * d.x + 0.3 * d.g
    d["y"], d["z"] = rng.random(n) < 1 / (1 + np.exp(-eta)), 1e6 * (eta + rng.standard_t(2, n))
    return d.assign(count=rng.poisson(np.exp(np.tanh(eta))))


def root_mean_square(y, predicted):
    return np.sqrt(np.mean((y - predicted) ** 2))


COSTS_OF_CLASSES = ["mse", "log_loss", "misclassification", "kappa", "f1", "balanced_accuracy"]


@pytest.mark.parametrize(
    ("response", "family", "cost"),
    [
        *(("y", "binomial", cost) for cost in COSTS_OF_CLASSES),
        ("z", "gaussian", "mae"),
        ("count", "poisson", "deviance"),
        ("count", "poisson", "rmse"),
    ],
)
def test_the_expanded_cost_is_that_of_scoring_each_refit(response, family, cost, monkeypatch):
    d, cells, terms = many_rows(), [], Loss.terms
    fit = glm(f"{response} ~ x + factor(g)", d, family=family, weights=1 + d.g % 2)
    monkeypatch.setattr(Loss, "terms", lambda *a: cells.append(a[2].size) or terms(*a))
    found = cv_glm(d, fit, cost=cost)
    assert 0 < sum(cells) < len(d) ** 2 / 4
    monkeypatch.setattr(Solver, "has_closed_leave_out", False)
    if cost in ("kappa", "f1", "balanced_accuracy"):
        monkeypatch.setattr(Loss, "is_of_sums", False)
    plain = cv_glm(d, fit, cost=root_mean_square if cost == "rmse" else cost)
    np.testing.assert_allclose(found.delta, plain.delta, rtol=1e-9)
    np.testing.assert_allclose(found.fold_costs, plain.fold_costs, rtol=1e-8, atol=1e-9)


def test_refits_for_which_there_is_no_room_are_refused_before_any_fit(monkeypatch):
    monkeypatch.setattr("pyboot.crossval.refits._bytes_of", lambda model: 2**58)
    monkeypatch.setattr(Solver, "__init__", None)
    with pytest.raises(ValueError, match=r"40 rows by 2 columns needs .* Use fewer rows or terms"):
        cv_glm(Auto, "mpg ~ weight")


@pytest.mark.parametrize(
    ("formula", "cost"),
    [("mpg ~ I(abs(weight - median(weight)))", None), ("mpg ~ weight", root_mean_square)],
)
def test_each_step_that_grows_as_n_squared_has_a_bar(formula, cost, monkeypatch):
    bars = []
    monkeypatch.setattr("pyboot.engine.running._tqdm", lambda **_: bars.append(1) or Mock(n=0))
    cv_glm(Auto, formula, cost=cost, n_jobs=1, progress=False)
    assert not bars
    cv_glm(Auto, formula, cost=cost, n_jobs=1, progress=True)
    assert len(bars) == 2


@pytest.mark.parametrize(
    ("formula", "family", "cost"),
    [
        ("y ~ I(1e6 * x) * factor(2 - g)", "binomial(probit)", "mse"),
        ("count ~ factor(g) + I(x + 1e4) - 1", "poisson", "deviance"),
    ],
)
def test_a_level_without_events_needs_cold_fits_for_few_rows(formula, family, cost, monkeypatch):
    d, cold, fits = many_rows(310), [], Solver._cold_fits
    d.loc[:4, "g"] = 2
    d.loc[d.g == 2, ["y", "count"]] = False, 0
    monkeypatch.setattr(Solver, "_cold_fits", lambda *a: cold.extend(a[1]) or fits(*a))
    with pytest.warns(UserWarning, match="310 of 310 training fits were separated"):
        found = cv_glm(d, formula, family=family, cost=cost)
    assert len(cold) < 15
    monkeypatch.setattr("pyboot.crossval.refits.SeparatedSolver", Solver)
    with pytest.warns(UserWarning, match="310 of 310 training fits were separated"):
        plain = cv_glm(d, formula, family=family, cost=cost)
    np.testing.assert_allclose(found.delta, plain.delta, rtol=1e-8)
    np.testing.assert_allclose(found.predictions, plain.predictions, rtol=1e-8, atol=1e-9)
