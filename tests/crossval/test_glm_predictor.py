import numpy as np
import pytest
from statsmodels.formula.api import ols

from pyboot import cv_glm
from pyboot.datasets import load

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
