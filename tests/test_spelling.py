import numpy as np
import pytest

import pyboot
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
