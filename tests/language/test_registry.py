import numpy as np
import pandas as pd
import pytest
from recorded import agree, answers
from scipy.stats import rankdata

from pyboot import abc_ci, boot, cv_glm, empinf, lm, set_seed
from pyboot.datasets import load
from pyboot.language import FUNCTIONS, Summary

Auto, R = load("Auto"), answers("language")
SUMMARIES = [name for name, function in FUNCTIONS.items() if isinstance(function, Summary)]


@pytest.mark.parametrize("source", [source for source in R if "~" not in source])
def test_an_expression_agrees_with_r(source):
    set_seed(1)
    b = boot(Auto[:40], source, 5)
    agree([b.t0, b.t], R[source])


@pytest.mark.parametrize("source", [source for source in R if "~" in source])
def test_a_formula_agrees_with_r(source):
    agree(lm(source, Auto).coef, R[source])


@pytest.mark.parametrize("name", SUMMARIES)
def test_a_summary_is_the_same_in_a_formula_and_an_expression(name):
    pairs = dict.fromkeys(["cov", "cor", "weighted.mean"], "weight, year")
    pairs["auc"] = "origin == 1, weight"
    call = f"sum({name}({pairs.get(name, 'weight')}))"
    slope = lm(f"mpg ~ 0 + I(mpg / {call})", Auto).coef
    agree(slope, boot(Auto, call, 2, rng=1).t0)


@pytest.mark.parametrize("options", [{}, {"cluster": "g"}, {"sim": "permutation", "permute": "x"}])
@pytest.mark.filterwarnings("ignore::pyboot.PybootWarning")
def test_ranks_are_those_of_each_resample(options):
    rng = np.random.default_rng(3)
    d = pd.DataFrame(
        {"x": rng.integers(0, 6, 30), "y": rng.normal(size=30), "g": np.arange(30) // 3}
    )
    plain = lambda d: (rankdata(d.x) * d.y)[d.y > d.y.mean()].sum()  # noqa: E731
    source = "sum((rank(x) * y)[y > mean(y)])"
    agree(*(boot(d, s, 20, rng=1, **options).t for s in (source, plain)))
    agree(*(empinf(data=d, statistic=s, type="jack") for s in (source, plain)), atol=1e-9)


@pytest.mark.parametrize("term", ["rank(weight)", "log(rank(weight - mean(weight)))"])
def test_a_formula_refuses_ranks_of_other_rows(term):
    fit = lm(f"mpg ~ {term}", Auto)
    agree(fit.predict(Auto), fit.fitted)
    for refused in (
        lambda: fit.predict({"weight": [1e6]}),
        lambda: fit.predict(Auto[:5]),
        lambda: cv_glm(Auto, fit, K=4, rng=1),
        lambda: cv_glm(Auto, fit),
    ):
        with pytest.raises(ValueError, match="from other rows too"):
            refused()


def test_a_missing_value_has_no_rank():
    b = boot([3.0, np.nan, 1, 2], "c(sum(rank(x), na.rm = TRUE), sum(is.na(rank(x))))", 2, rng=4)
    assert b.t0.tolist() == [6, 1]


@pytest.mark.parametrize(
    "source",
    ["sd(rank(mpg))", "mad(mpg)", "cor(mpg, year, method = 'spearman')", "max(mean(mpg), sd(mpg))"],
)
def test_ranks_and_order_statistics_are_not_smooth(source):
    with pytest.raises(ValueError, match="smooth"):
        abc_ci(Auto, source)


def test_ties_are_not_broken_by_position():
    with pytest.raises(ValueError, match=r"ties\.method"):
        boot(Auto, "sd(rank(mpg, ties.method = 'first'))", 2)
