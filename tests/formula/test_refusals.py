import numpy as np
import pandas as pd
import pytest

from pyboot import lm


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y", "must look like"),
        ("~ x", "must look like"),
        ("y ~", "expected a name"),
        ("y ~ (x", r"expected ',' or '\)'"),
        ("y ~ splines::", "expected a name"),
        ("y ~ car weight", "backticks"),
        ("y ~ cars$x", "column alone"),
        ("y ~ cars.x", "is a data frame"),
        ("y ~ X", "Did you mean 'x'"),
        ("y ~ . - X", "Did you mean 'x'"),
        ("y ~ lgo(x)", "Did you mean 'log'"),
        ("y ~ x^2", r"Write I\(x\^2\)"),
        ("y ~ 2 * x", r"Write I\(2 \* x\)"),
        ("y ~ x + 2", "inside I"),
        ("y + z ~ x", r"I\(y \+ z\)"),
        ("y ~ x + (1 | g)", "random effects"),
        ("y ~ I(1 < x < 3)", "chained"),
        ("y ~ I(x[1])", "counts from 1"),
        ("y ~ I(x / x.size)", "length"),
        ("y ~ mean(x)", "a value for each of the 130 rows"),
        ("y ~ log(x - min(x))", r"infinite \(-inf\) in row \d+"),
        ("y ~ log(f)", "'f' must be numbers"),
        ("y ~ I(f == 'USA')", "Did you mean 'usa'"),
        ("y ~ I(f > 'k')", "must be numbers"),
        ("y ~ log()", "In log"),
        ("y ~ scale()", "In scale"),
        ("y ~ poly(k, 3)", "3 distinct values"),
        ("y ~ poly(x, 1.5)", "whole number"),
        ("y ~ poly(x, dgree = 2)", "Did you mean 'degree'"),
        ("y ~ bs(x, knots = 1000)", "knots must lie between"),
        ("y ~ cut(x, c(1, 1, 2))", "distinct"),
        ("y ~ cut(x, 3, labels = c('a', 'b'))", "3 bins"),
        ("y ~ factor(k, levels = 1:2)", "lacks '3'"),
        ("y ~ relevel(f, 'us')", "Did you mean 'usa'"),
        ("y ~ relevel(f, 2)", "in quotes"),
        ("y ~ C(f, 2)", "expected a contrast"),
        ("y ~ C(f, [[1], [2]])", "2 rows"),
        ("y ~ offset(f)", "must be numbers"),
        ("y ~ grepl('[[:digit:]]', f)", "Python's"),
        ("y ~ I(x %in% seq(1, 5, by = -1))", "do not lead"),
        ("y ~ I(x %in% seq(1, 5, by = 0))", "do not lead"),
        ("y ~ I(NA * x)", "no rows"),
    ],
)
def test_the_message_names_the_cause(cars, formula, message):
    with pytest.raises((ValueError, TypeError), match=message):
        lm(formula, cars)


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("(" * 5000 + "x" + ")" * 5000, "nested"),
        ("I(" + "-" * 5000 + "x)", "nested"),
        ("I(" + "x^" * 5000 + "x)", "nested"),
        ("x" + ".abs()" * 5000, "nested"),
        ("x + " * 30000 + "x", "characters"),
        (".^40", "terms"),
        (":".join(f"factor(v{j})" for j in range(30)), "at most 10 factors"),
        ("factor(v1):factor(v2):factor(v3)", "columns"),
        ("poly(x, 1e9, raw = TRUE)", "at most"),
        ("poly(x, v1, v2, v3, degree = 1000, raw = TRUE)", "at most"),
        ("bs(x, df = 1e9)", "at most"),
        ("cut(x, 1e9)", "at most"),
        ("I(x %in% 1:1e12)", "GiB"),
    ],
    ids=lambda text: text[:20],
)
def test_limits(terms, message):
    names = ["y", "x", *(f"v{j}" for j in range(40))]
    data = pd.DataFrame(np.random.default_rng(1).normal(size=(30, 42)), columns=names)
    with pytest.raises((ValueError, TypeError), match=message):
        lm(f"y ~ {terms}", data)


def test_a_column_of_identifiers_is_refused_by_name():
    data = {"y": np.arange(6000.0), "id": [f"row {i}" for i in range(6000)]}
    with pytest.raises(ValueError, match="id has 6,000 levels, such as 'row 0'"):
        lm("y ~ .", data)


def test_long_formulas_within_the_limits(cars):
    assert len(lm("y ~ " + "x + " * 5000 + "w", cars).coef) == 3


@pytest.mark.parametrize(
    ("subset", "message"),
    [([-1, 2], "negative"), ([130], "0 to 129"), ([0.5], "positions"), ([True], "130 rows")],
)
def test_bad_subsets(cars, subset, message):
    with pytest.raises(ValueError, match=message):
        lm("y ~ x", cars, subset=subset)
