import numpy as np
import pytest

import pyboot
from pyboot.checks import nearest
from pyboot.datasets import load

Auto = load("Auto")


@pytest.mark.parametrize(
    ("function", "keyword", "hint"),
    [
        *[("boot_ci", keyword, "it is conf=") for keyword in ("conf.level", "conf_level", "level")],
        ("envelope", "conf", "it is level="),
        ("set_seed", "sample.kind", "it is sample_kind="),
        ("rpois", "lambda", "it is lambda_="),
        ("train_control", "allowParallel", "n_jobs=, an argument of train"),
        ("train_control", "verboseIter", "progress=, an argument of train"),
        ("train", "verboseIter", "it is progress="),
        ("validate", "B", "it is R="),
        ("cv_glm", "trControl", "it is folds="),
        ("create_data_partition", "list", "Leave it out"),
        ("create_folds", "list", "Leave it out"),
        ("misclassification", "falsePositive", "it is false_positive="),
        *[
            (draw, "seed", "it is rng=")
            for draw in ("sample", "runif", "rnorm", "rexp", "rbinom", "rpois", "mvrnorm")
        ],
    ],
)
def test_an_r_keyword_gets_the_python_one(function, keyword, hint):
    with pytest.raises(TypeError, match=f"{function}.. has no argument '{keyword}'.*{hint}"):
        getattr(pyboot, function)(**{keyword: False})


@pytest.mark.parametrize("keyword", ["conf.level", "conf_level", "level"])
@pytest.mark.parametrize("statistic", ["mean(mpg)", lambda d, w: np.average(d.mpg, weights=w)])
def test_a_level_is_not_passed_on_to_the_statistic(keyword, statistic):
    with pytest.raises(TypeError, match="it is conf="):
        pyboot.abc_ci(Auto, statistic, **{keyword: 0.9})


def test_an_r_attribute_gets_the_python_one():
    fit = pyboot.train("mpg ~ weight", Auto, "lm", tr_control=pyboot.train_control("none"))
    for theirs, ours in (("bestTune", "best_tune"), ("finalModel", "final_model")):
        with pytest.raises(AttributeError, match=f"it is {ours}"):
            getattr(fit, theirs)
    assert not hasattr(fit, "other")


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("trainControl", "it is train_control"),
        ("createDataPartition", "it is create_data_partition"),
        ("AIC", "fit.aic"),
        ("vcovHC", "vcov='HC3'"),
        ("Boot", "f="),
        ("randomForest", "RandomForestRegressor"),
    ],
)
def test_an_r_function_gets_the_python_call(name, advice):
    assert not hasattr(pyboot, name)
    with pytest.raises(AttributeError, match=advice):
        getattr(pyboot, name)
    with pytest.raises(ImportError, match=advice):
        exec(f"from pyboot import {name}")


def test_every_result_answers_an_r_attribute():
    fit, b = pyboot.lm("mpg ~ weight", Auto), pyboot.boot(Auto, "mpg ~ weight", 5, rng=1)
    for result, theirs, ours in [
        (fit, "coefficients", "coef"),
        (fit, "fitted.values", "fitted"),
        (fit, "adj.r.squared", r"summary\(\).adj_r_squared"),
        (fit.summary(), "fstatistic", "f_statistic"),
        (b, "coefficients", "t0"),
        (pyboot.cv_glm(Auto, fit), "k", "K"),
    ]:
        with pytest.raises(AttributeError, match=f"it is {ours}"):
            getattr(result, theirs)


@pytest.mark.parametrize("term", ["rcs", "lo", "s"])
def test_another_packages_smooth_term_gets_the_spline(term):
    with pytest.raises(ValueError, match=r"Use ns\("):
        pyboot.lm(f"mpg ~ {term}(weight)", Auto)


def test_a_caret_method_gets_the_estimator():
    with pytest.raises(ValueError, match="RandomForestRegressor"):
        pyboot.train("mpg ~ weight", Auto, "rf")


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        *[("mgp", "mpg"), ("MPG ", "mpg"), ("wieght", "weight"), ("percentile", "perc")],
        *[("rcs", None), ("se", None), ("lag", None), ("width", None)],
    ],
)
def test_a_suggestion_is_made_only_when_plausible(given, meant):
    known = ["mpg", "weight", "perc", "cos", "self", "log"]
    assert nearest(given, known) == (f" Did you mean {meant!r}?" if meant else "")
