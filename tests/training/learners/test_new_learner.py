"""A learner is one class and one line, and is refused whatever it does not declare."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression

from pyboot import train, train_control
from pyboot.datasets import load
from pyboot.training import learners
from pyboot.training.learners.base import Fitted, Learner, Parameter, Traits

Auto, iris = load("Auto"), load("iris")


@dataclass(frozen=True)
class Constant(Fitted):
    value: float

    def predictions(self, examples):
        return np.full(len(examples), self.value)


class Quantile(Learner):
    name, title = "quantile", "a quantile of the response"
    traits = Traits(numbers=True)
    parameters: Mapping[str, Parameter] = {"p": Parameter(lambda n: np.linspace(0.1, 0.9, n))}

    def fit(self, examples, settings, seed):
        return Constant(np.quantile(examples.y, settings["p"]))


class Commonest(Learner):
    name, title = "commonest", "the commonest class"
    traits = Traits(classes=True)

    def fit(self, examples, settings, seed):
        return Constant(np.bincount(examples.y).argmax())


@pytest.fixture(autouse=True)
def listed(monkeypatch):
    monkeypatch.setattr(learners, "_BUILT_IN", [*learners._BUILT_IN, Quantile, Commonest])


@pytest.mark.filterwarnings("ignore:Rsquared is undefined")
def test_it_scores_as_scikit_learns_does():
    options = {"tr_control": train_control("cv", 3), "rng": 1}
    ours = train("mpg ~ weight", Auto, "quantile", **options)
    grid = {"quantile": [0.1, 0.5, 0.9]}
    theirs = train(
        "mpg ~ weight", Auto, DummyRegressor(strategy="quantile"), tune_grid=grid, **options
    )
    np.testing.assert_allclose(ours.results, theirs.results)
    assert ours.final_model.value == ours.predict(Auto)[0] == Auto.mpg.median()
    assert "A quantile of the response" in repr(ours)
    assert "value" in dir(ours.final_model)
    assert "predictions" not in dir(ours.final_model)


def test_classes_alone_are_not_taken_for_probabilities():
    fit = train("Species ~ .", iris[20:], "commonest", tr_control=train_control("none"))
    assert set(fit.predict(iris)) == {"versicolor"}
    with pytest.raises(ValueError, match="has none"):
        fit.predict(iris, type="prob")
    with pytest.raises(ValueError, match="gives no probabilities"):
        train("Species ~ .", iris, "commonest", metric="logLoss")


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("factor(origin) ~ weight", {}, "predicts numbers"),
        ("mpg ~ weight", {"weights": "year"}, "takes no weights"),
        ("mpg ~ weight + offset(year)", {}, "takes no offset"),
        ("mpg ~ 1", {}, "at least one predictor"),
    ],
)
def test_what_is_not_declared_is_refused(formula, options, message):
    with pytest.raises(ValueError, match=message):
        train(formula, Auto, "quantile", **options)


def test_a_prediction_of_another_width_fails():
    class Twice(LinearRegression):
        def predict(self, x):
            return np.repeat(super().predict(x), 2)

    with pytest.raises(ValueError, match="has 2 values"):
        train("mpg ~ weight", Auto, Twice(), tr_control=train_control("cv", 2))
