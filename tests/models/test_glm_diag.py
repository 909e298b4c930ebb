import pytest

from pyboot import PybootWarning, glm_diag, lm
from pyboot.datasets import load

city = load("city")


def test_a_row_with_leverage_one_has_no_residual():
    with pytest.warns(PybootWarning, match="1 row got NaN"):
        assert list(glm_diag(lm("x ~ u + I(u == 138)", city)).cook.isna()) == list(city.u == 138)


def test_only_a_fit_has_diagnostics():
    with pytest.raises((ValueError, TypeError), match="lm or glm"):
        glm_diag("x ~ u")
