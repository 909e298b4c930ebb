import pickle

import numpy as np
import pandas as pd
import pytest
from recorded import agree, answers
from sklearn import metrics
from sklearn import model_selection as selection
from sklearn.linear_model import LinearRegression
from statsmodels.formula.api import ols

from pyboot import PybootWarning, cv_glm, lm, misclassification, runif, set_seed
from pyboot.datasets import load

R_SAYS = answers("cv")
Auto, nodal, Weekly = load("Auto"), load("nodal"), load("Weekly")
NODAL = "r ~ stage + xray + acid"
CASES = {
    **{
        f"quadratic {K}": (Auto, "mpg ~ poly(horsepower, 2) + factor(origin)", K, None, None)
        for K in (2, 7, 60, 150, 392)
    },
    "mae": (Auto, "mpg ~ weight", 392, None, "mae"),
    "spline": (Auto, "mpg ~ ns(weight, 3) + poly(year, 2)", 392, None, None),
    "no margin": (Auto, "mpg ~ poly(weight, 2):year", 7, None, None),
    "gamma": (Auto, "mpg ~ weight + year", 392, "Gamma", None),
    "poisson": (Auto, "cylinders ~ bs(weight, 5)", 8, "poisson", None),
    "misclassification": (nodal, NODAL, 53, "binomial", "misclassification"),
    "log_loss": (nodal, NODAL, 53, "binomial", "log_loss"),
    "unequal": (
        Weekly,
        "Direction ~ Lag1 + Lag2",
        10,
        "binomial",
        misclassification(threshold=0.55, false_negative=3),
    ),
    "deviance": (Auto, "cylinders ~ weight", 8, "poisson", "deviance"),
}


@pytest.mark.filterwarnings("ignore:As in R, K has moved")
@pytest.mark.parametrize("name", CASES)
def test_against_r(name):
    data, formula, K, family, cost = CASES[name]
    set_seed(K)
    cv = cv_glm(data, formula, K, family=family, cost=cost)
    agree([cv.K, cv.delta, runif(1)], R_SAYS[name])


def test_a_moved_k_is_announced():
    set_seed(1)
    with pytest.warns(PybootWarning, match="from 150 to 131"):
        cv_glm(Auto, "mpg ~ weight", 150)


def test_numpy_folds_are_even_and_repeatable():
    cv = cv_glm(Auto, "mpg ~ weight", 150)
    assert sorted(set(cv.folds.value_counts())) == [2, 3]
    assert cv.K == cv.folds.nunique() == 150
    np.testing.assert_array_equal(cv_glm(Auto, "mpg ~ weight", 150, rng=cv.seed).delta, cv.delta)


@pytest.mark.parametrize(
    "splitter",
    [
        selection.KFold(7),
        selection.RepeatedKFold(n_splits=4, n_repeats=2, random_state=1),
        selection.ShuffleSplit(5, train_size=0.5, test_size=0.25, random_state=1),
        selection.TimeSeriesSplit(3),
    ],
)
def test_splitters_give_scikit_learns_errors(splitter):
    scores = selection.cross_val_score(
        LinearRegression(),
        Auto[["weight", "year"]],
        Auto.mpg,
        cv=splitter,
        scoring="neg_mean_squared_error",
    )
    agree(cv_glm(Auto, "mpg ~ weight + year", folds=splitter).fold_costs, -scores)


def test_every_form_of_folds_means_the_same():
    gappy = Auto.assign(mpg=Auto.mpg.mask(Auto.index % 50 == 0), part=np.arange(392) % 3)
    tests = [np.flatnonzero(gappy.part == k) for k in range(3)]
    pairs = [(np.setdiff1d(np.arange(392), test), test) for test in tests]
    with pytest.warns(PybootWarning, match="Dropped 8 rows"):
        first, *others = (
            cv_glm(gappy, "mpg ~ weight", folds=folds)
            for folds in ("part", gappy.part, [f"k{k}" for k in gappy.part], tests, pairs)
        )
    with pytest.warns(PybootWarning):
        others.append(cv_glm(gappy, "mpg ~ weight", folds=first.folds))
    others.append(cv_glm(gappy.dropna(), "mpg ~ weight", folds="part"))
    for other in others:
        agree(other.delta, first.delta)


def test_repeats_average_and_do_not_shrink_the_standard_error():
    cv = cv_glm(Auto, "mpg ~ weight", 5, repeats=4, rng=1)
    singles = [cv_glm(Auto, "mpg ~ weight", folds=cv.folds[j]) for j in range(4)]
    agree([cv.delta, cv.se], np.mean([[*one.delta, one.se] for one in singles], axis=0))
    agree(singles[0].se, singles[0].fold_costs.std(ddof=1) / 5**0.5)
    agree(cv_glm(Auto, "mpg ~ weight", folds=cv.folds).delta, cv.delta)


@pytest.mark.parametrize("rng", [None, 1])
def test_strata_and_groups(rng):
    set_seed(1)
    spread = pd.crosstab(
        cv_glm(Auto, "mpg ~ weight", 5, strata="origin", rng=rng).folds, Auto.origin
    )
    assert (spread.max() - spread.min()).max() <= 1
    folds = cv_glm(Auto, "mpg ~ weight", 4, groups="year", rng=rng).folds
    assert (folds.groupby(Auto.year).nunique() == 1).all()
    assert cv_glm(Auto, "mpg ~ weight", groups="year").K == 13


@pytest.mark.parametrize(
    "formula",
    [
        "mpg ~ cut(weight, 3)",
        "mpg ~ bs(weight, df = 5) + scale(year)",
        "mpg ~ I(weight > median(weight)) + year",
        "mpg ~ scale(weight) - 1",
        "mpg ~ I((weight - mean(weight))^2)",
        "mpg ~ poly(weight, 2) * factor(origin > 1)",
        "mpg ~ cr(weight, df = 3) - 1",
    ],
)
@pytest.mark.parametrize("K", [None, 4])
def test_terms_learn_from_the_training_rows(formula, K):
    data = Auto[::9]
    cv = cv_glm(data, formula, K, rng=1)
    for fold in range(cv.K):
        held = cv.folds == fold
        agree(cv.predictions[held], lm(formula, data[~held]).predict(data[held]))


@pytest.mark.parametrize(
    ("name", "own"),
    [
        ("mae", metrics.mean_absolute_error),
        ("mse", metrics.mean_squared_error),
        ("log_loss", metrics.log_loss),
    ],
)
def test_named_costs_equal_own_ones(name, own):
    named, mine = (
        cv_glm(Weekly, "Direction ~ Lag2", 5, family="binomial", cost=c, rng=1) for c in (name, own)
    )
    agree([named.delta, named.se], [mine.delta, mine.se])


def test_separated_training_sets_are_counted():
    frame = pd.DataFrame({"x": np.arange(10.0), "y": [0, 0, 0, 0, 1, 0, 1, 1, 1, 1]})
    with pytest.warns(PybootWarning, match="2 of 10 training fits were separated"):
        cv = cv_glm(frame, "y ~ x", family="binomial")
    assert cv.failed == 2


def test_the_result_prints_and_pickles():
    cv = pickle.loads(pickle.dumps(cv_glm(nodal, NODAL, 5, family="binomial", rng=3)))
    assert all(text in repr(cv) for text in ("Brier score", "5-fold", "rng=3", NODAL))
    assert cv.to_frame().delta[0] == cv.delta[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"K": 1}, "K must be a whole number of at least 2, not 1"),
        ({"K": 500}, "K=500"),
        ({"K": len}, "cost="),
        ({"repeats": 2}, "repeats cannot change leave-one-out"),
        ({"K": 5, "repeats": 10**7}, "GiB"),
        ({"K": 5, "folds": "origin"}, "K.* cannot go with folds"),
        ({"folds": [[0, 392]]}, "from 0 to 391"),
        ({"folds": [([0, 1, 2], [2, 3])]}, "also holds out"),
        ({"cost": "rsme"}, "Did you mean"),
        ({"cost": "misclassification"}, "between 0 and 1"),
        ({"cost": lambda y, p: y - p}, "one number"),
        ({"K": 3, "groups": "year", "strata": "origin"}, "more than one"),
        ({"formula": "mpg ~ name"}, "lack the level"),
        ({"formula": "mpg ~ I(1 * (weight == 5140))"}, "row 43 .*weight == 5140"),
        ({"formula": ols("mpg ~ weight", Auto, subset=Auto.year > 75).fit()}, "subset="),
        ({"ncpus": 2}, "n_jobs="),
    ],
)
def test_refusals(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        cv_glm(Auto, **{"formula": "mpg ~ weight"} | options)
