"""What must hold for any data: patsy's meaning, and no part for units, row order or labels."""

import numpy as np
import pandas as pd
import patsy
import pytest
from recorded import agree

from pyboot import PybootWarning, cv_glm, glm, lm
from pyboot.data import Table, same
from pyboot.formula import Relearning, build, formula_on

LEARNED = [
    "poly(x, 4)",
    "poly(x, z, degree = 2)",
    "bs(x, df = 6)",
    "ns(x, df = 4)",
    "scale(x)",
    "standardize(x)",
    "cut(x, 3)",
    "cut(x, quantile(x), include.lowest = TRUE)",
    "I((x - median(x)) / IQR(x))",
    "I(abs(x - mean(x)) / sd(x))",
    "I((x - min(x)) / mad(x) * cor(x, z))",
    "cr(x, df=4, constraints='center')",
]
NUMBERS = ["x", "z", "np.log(z)", "I(x ** 2)", "center(z)", "standardize(x)", "bs(x, df=4)"]
FACTORS = [
    ["f", "C(f, Sum)", "C(f, Helmert)", "C(f, Treatment('c'))", "C(f, Diff)"],
    ["o", "C(o)", "C(o, Poly)", "pd.cut(z, [0, 5, 20])"],
    ["l", "C(l)", "I(x > 500)"],
]


def frame(seed, n=150):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"x": rng.integers(0, 1001, n) * 1.0, "z": rng.uniform(1, 9, n)})
    return data.assign(
        f=pd.Series(rng.choice(list("abc"), n), dtype=object),
        o=pd.Categorical(rng.choice(["lo", "mid", "hi"], n), ["lo", "mid", "hi"], ordered=True),
        l=rng.random(n) < 0.5,
        y=np.sin(data.x / 200) + data.z + rng.normal(size=n),
    )


def random_terms(rng):
    variables = [*rng.choice(NUMBERS, 2, replace=False), *map(rng.choice, FACTORS)]
    a, b, c = rng.choice(variables, 3, replace=False)
    shapes = ["{}+{}+{}", "{}*{}+{}", "{}:{}+{}", "{}/{}+{}", "({}+{}+{})**2", "({}+{}):{}"]
    return rng.choice(shapes).format(a, b, c) + rng.choice(["", "", " - 1"])


@pytest.mark.parametrize("seed", range(60))
def test_a_random_formula_has_patsys_columns(seed):
    data, new, terms = frame(seed), frame(seed + 100, 9), random_terms(np.random.default_rng(seed))
    new["x"] = new.x.clip(data.x.min(), data.x.max())  # patsy's splines do not extrapolate
    theirs, ours = patsy.dmatrix(terms, data), build(formula_on(f"y ~ {terms}", Table(data)))
    wanted = np.vstack([theirs, *patsy.build_design_matrices([theirs.design_info], new)])
    got = np.vstack([ours.x, ours.new_rows(Table(new))[0]])
    key = np.random.default_rng(0).normal(size=len(got))  # the columns come in R's order
    agree(got[:, np.argsort(key @ got)], wanted[:, np.argsort(key @ wanted)])


@pytest.mark.parametrize("term", LEARNED)
@pytest.mark.parametrize(("unit", "origin"), [(1e-30, 0), (1e30, 0), (1, 1e9), (2.0**-90, -1e9)])
def test_units_and_origin_change_no_prediction(term, unit, origin):
    data, new = frame(1), frame(2, 20)
    moved, moved_new = (d.assign(x=(d.x + origin) * unit) for d in (data, new))
    want = lm(f"y ~ {term}", data).predict(new)
    np.testing.assert_allclose(lm(f"y ~ {term}", moved).predict(moved_new), want, rtol=1e-8)


@pytest.mark.parametrize("term", LEARNED)
def test_row_order_and_labels_change_no_prediction(term):
    data, formula = frame(3), f"y ~ {term} + f * l"
    other = data.sample(frac=1, random_state=1).replace({"f": {"a": "z", "b": "Y", "c": "_"}})
    agree(lm(formula, other).fitted.sort_index(), lm(formula, data).fitted)


@pytest.mark.parametrize("term", [*LEARNED, "np.digitize(x, [300, 600])"])
def test_a_row_of_weight_0_teaches_a_term_nothing(term):
    data, formula = frame(4).assign(w=np.linspace(1, 2, 150)), f"y ~ {term}"
    more = pd.concat([frame(5, 10).assign(x=lambda d: 3 * d.x - 900, w=0.0), data])
    got, want = (lm(formula, d, weights="w") for d in (more, data))
    agree([got.coef, got.se], [want.coef, want.se])
    folds = np.arange(160) % 3
    design, plain = got.model.design, want.model.design
    relearned = Relearning(design).on(np.flatnonzero(folds))
    agree(relearned.x[10:], Relearning(plain).on(np.flatnonzero(folds[10:])).x)


@pytest.mark.parametrize("term", ["f", "factor(f)", "C(f, contr.sum)", "ordered(f)", "f:x"])
def test_a_row_of_weight_0_brings_no_level(term):
    data = frame(6).assign(w=1.0)
    more = pd.concat([data[:1].assign(f="_first", w=0.0), data])
    with pytest.warns(PybootWarning, match="Dropped 1 row of weight 0"):
        got = lm(f"y ~ {term}", more, weights="w")
    pd.testing.assert_series_equal(got.coef, lm(f"y ~ {term}", data).coef)


def test_a_row_without_trials_moves_no_knot():
    data = frame(9).assign(s=lambda d: d.y.abs().round(), n=lambda d: 3.0 + d.l)
    more = pd.concat([data[:5].assign(x=9000.0, s=0.0, n=0.0), data])
    got, want = (glm("cbind(s, n) ~ ns(x, 3)", d, "binomial") for d in (more, data))
    agree(got.coef, want.coef)


@pytest.mark.parametrize("value", [0.1, 1e-30 / 3, 1e30 / 7])
@pytest.mark.parametrize("function", ["scale", "standardize"])
def test_a_constant_cannot_be_scaled_in_any_units(function, value):
    with pytest.raises(ValueError, match="constant column"):
        lm(f"y ~ {function}(x)", frame(7).assign(x=value))


@pytest.mark.parametrize(("unit", "origin"), [(1, 0), (1e-30, 0), (1e30, 0), (1, 1e13)])
def test_columns_are_the_same_only_up_to_rounding(unit, origin):
    x = (np.arange(-5.0, 6) + origin) * unit
    assert same(x, np.nextafter(x, np.inf))
    assert not same(x, x + unit * (np.arange(11) == 3))


def test_only_breaks_from_the_data_leave_the_outer_bins_open():
    data, new, edges = frame(8), {"x": [-50, 5000]}, [-1, 500, 1001]  # noqa: F841
    for breaks, missing in [
        ("c(-1, 500, 1001)", [True, True]),
        ("breaks = edges", [True, True]),
        ("c(-1, median(x), max(x))", [True, False]),
        ("quantile(x), include.lowest = TRUE", [False, False]),
        ("3", [False, False]),
    ]:
        assert lm(f"y ~ cut(x, {breaks})", data).predict(new).isna().tolist() == missing
    assert np.isfinite(cv_glm(data, "y ~ cut(x, c(-1, median(x), 1001))", 5, rng=1).delta).all()
