import pickle

import numpy as np
import patsy
import pytest
from recorded import agree

from pyboot import PybootWarning, cv_glm, lm

helmert = np.array([[-1, -1], [1, -1], [0, 2]])
deviation = patsy.Sum()
scores = {"usa": 1.0, "Europe": 4.0, "japan": 2.0}


def hinge(values, at=100):
    return np.maximum(values - at, 0)


def centred(values):
    return values - values.mean()


@pytest.mark.parametrize(
    "terms",
    [
        "C(f)",
        "C(o)",
        "C(l)",
        "C(f, Treatment('usa'))",
        "C(f, Treatment(reference=1))",
        "C(k, Treatment(2))",
        "C(k, levels=[3, 1, 2])",
        "C(f, Sum)",
        "C(k, Sum(omit=2))",
        "0 + C(f, Sum)",
        "C(f, Helmert)",
        "C(f, Diff)",
        "C(k, Poly)",
        "C(f, helmert)",
        "C(f, deviation)",
        "C(f, [[1, 0], [0, 1], [-1, -2]])",
        "C(f, contrast=Sum()):C(g, Sum)",
        "f:g",
        "Q('x') + np.log(Q('z'))",
        "np.log1p(x) + np.power(z, 2) + np.clip(w, 2, 4) + np.where(l, 1, 0)",
        "I(x ** 2 // 7 % 5) + I(2 * n % 5) + I(-z ** 2)",
        "np.column_stack([x, z])",
        "I((x > 100) & ~l)",
        "center(x) + standardize(z) + standardize(w, ddof=1)",
        "cr(x, df=4) - 1",
        "cr(x, df=3, constraints='center')",
        "cc(z, df=4, constraints='center')",
        "te(cr(x, df=3), cr(z, df=3)) - 1",
        "bs(x, df=5)",
        "bs(x, knots=[80, 120], degree=2, lower_bound=0, upper_bound=300)",
        "bs(x, df=5, include_intercept=True) - 1",
        "x.clip(upper=150) + z.round() + np.log(w).abs()",
        "f.str.upper() + x.between(80, 120)",
        "f.map(scores) + l.astype(int) + k.isin([2])",
        "day.dt.month + m.fillna(0)",
        "hinge(x) + hinge(z, at=15) + abs(w - 3)",
    ],
)
def test_patsy_spelling_gives_patsys_columns(cars, terms):
    cars = cars.astype({"f": object, "g": object})
    theirs = patsy.dmatrix(terms, cars)
    fit = pickle.loads(pickle.dumps(lm(f"y ~ {terms}", cars)))
    coef = np.linalg.lstsq(np.asarray(theirs), cars.y)[0]
    agree(np.sort(fit.coef), np.sort(coef))
    (new,) = patsy.build_design_matrices([theirs.design_info], cars[:9])
    agree(fit.predict(cars[:9]), np.asarray(new) @ coef)


@pytest.mark.parametrize(
    "term",
    ["cr(x, df=3, constraints='center')", "I(x - x.mean())", "I(x / np.max(x))", "cut(x, 3)"],
)
def test_terms_learn_from_each_training_set(cars, term):
    folds, formula = cars.index % 3, f"y ~ 0 + {term}"
    held = [lm(formula, cars[folds != k]).predict(cars[folds == k]) for k in range(3)]
    errors = np.concatenate([cars.y[part.index] - part for part in held])
    agree(cv_glm(cars, formula, folds=folds).delta[0], np.mean(errors**2))


@pytest.mark.parametrize("term", ["x.rank()", "centred(x)", "x.groupby(f).transform('mean')"])
def test_a_function_that_mixes_rows_fits_but_cannot_predict(cars, term):
    fit = lm(f"y ~ {term}", cars)
    for attempt in (lambda: fit.predict(cars[:5]), lambda: cv_glm(cars, fit)):
        with pytest.raises(ValueError, match="from other rows"):
            attempt()


@pytest.mark.parametrize(
    "term",
    [
        *(
            "I(m > 200)",
            "I(m^0)",
            "ifelse(m > 200, 1, 0)",
            "I(m %in% 1:200)",
            "np.where(m > 200, 1, 0)",
        ),
        *("pmax(m, 200)", "np.fmax(m, 200)", "m.gt(200)", "(m > 200).astype(float)", "cut(m, 3)"),
        *("np.digitize(m, [200])", "cr(m, df=3, constraints='center')", "paste(m > 200, g)"),
        *("when.dt.is_month_end", "grepl('1', m)", "m.astype(str).str.len()", "bs(m, 4)"),
    ],
)
def test_a_missing_value_never_becomes_a_number(cars, term):
    cars["when"] = cars.day.mask(cars.m.isna())
    with pytest.warns(PybootWarning, match="Dropped 11 rows"):
        fit = lm(f"y ~ {term}", cars)
    assert fit.predict(cars).isna().equals(cars.m.isna())


def test_filling_a_missing_truth_value(cars):
    got = lm("y ~ (m > 200).fillna(True)", cars)
    agree(got.coef, lm("y ~ I(m > 200 | is.na(m))", cars).coef)


def test_pythons_logical_words_work_row_by_row(cars):
    got = lm("y ~ I(not l and x > 80 or k in (2, 3))", cars)
    agree(got.coef, lm("y ~ I(!l & x > 80 | k %in% 2:3)", cars).coef)
