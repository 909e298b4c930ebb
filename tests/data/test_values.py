"""Columns of every dtype, index and library give the results of the plain ones."""

import decimal
import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from recorded import agree

from pyboot import PybootWarning, boot, cv_glm, glm, lm


def arrow(kind):
    return pd.ArrowDtype(kind)


def everything(data, formula, family="gaussian"):
    fit = glm(formula, data, family)
    refits = boot(data, lambda d, i: glm(formula, d, family, subset=i).coef, 2, rng=1)
    return [
        fit.coef,
        fit.predict(data),
        cv_glm(data, fit, 3, rng=1).delta,
        boot(data, fit, 3, rng=1).t,
        refits.t,
    ]


def same_results(data, plain, formula, family="gaussian"):
    agree(everything(data, formula, family), everything(plain, formula, family))


def converted(column, how):
    return how(column) if callable(how) and not isinstance(how, type) else column.astype(how)


NUMBERS = ["uint8", "int16", "uint64", "float16", "float32", np.longdouble, ">f8", "UInt8", "Int64"]
NUMBERS += ["Float32", "int32[pyarrow]", "double[pyarrow]", object, "Sparse[int]", "Sparse[float]"]
NUMBERS += [
    lambda x: x.map(decimal.Decimal),
    lambda x: x.map(decimal.Decimal).astype(arrow(pa.decimal128(9, 2))),
    lambda x: pd.to_timedelta(x, unit="D"),
    lambda x: pd.to_timedelta(x, unit="D").astype(arrow(pa.duration("s"))),
]
LABELS = [object, "string[python]", "string[pyarrow]", arrow(pa.string()), arrow(pa.large_string())]
LABELS += [
    lambda f: f.astype(pd.CategoricalDtype(["unused", "Europe", "japan", "usa"])),
    lambda f: pd.Series(pd.arrays.ArrowExtensionArray(pa.array(f.astype("category")))),
    lambda f: f.astype(object).astype(pd.SparseDtype(object)),
    lambda f: f.astype(object).map(str.encode),
]
TRUTHS = ["boolean", "bool[pyarrow]", object, "Sparse[bool]"]
DATES = ["datetime64[s]", "datetime64[ns]", object, arrow(pa.timestamp("ms")), arrow(pa.date32())]
DATES += [
    lambda day: day.dt.date,
    lambda day: day.dt.to_period("D"),
    lambda day: day.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
]


@pytest.mark.parametrize("how", NUMBERS)
def test_numbers_of_any_dtype_never_overflow(cars, how):
    data = cars[["y"]].assign(x=converted(cars.x, how))
    same_results(data, cars, "y ~ x + I(x * x) + I(-x^3)")


@pytest.mark.parametrize("how", LABELS)
def test_labels_of_any_dtype(cars, how):
    same_results(cars.assign(f=converted(cars.f, how)), cars, "y ~ f + x:I(f == 'usa')")


@pytest.mark.parametrize("how", TRUTHS)
def test_truths_of_any_dtype(cars, how):
    data = cars.assign(l=converted(cars.l, how))
    assert lm("y ~ l", data).coef.index[1] == "lTRUE"
    same_results(data, cars, "y ~ l + ifelse(l, x, 0)")
    same_results(data, cars, "l ~ z", "binomial")


@pytest.mark.parametrize("how", DATES)
def test_dates_of_any_dtype_are_days(cars, how):
    days = cars.assign(day=(cars.day - pd.Timestamp(0)).dt.days)
    same_results(cars.assign(day=converted(cars.day, how)), days, "y ~ day")


@pytest.mark.parametrize(
    ("name", "how"),
    [("x", how) for how in ["Int64", "Float64", "int64[pyarrow]", object, "Sparse[float]"]]
    + [("f", how) for how in [object, "string", "category", arrow(pa.string())]]
    + [("l", how) for how in ["boolean", "bool[pyarrow]", object]]
    + [("day", how) for how in ["datetime64[ns]", object, arrow(pa.date32())]],
)
def test_missing_values_of_any_dtype_are_dropped_and_counted(cars, name, how):
    gaps = cars[name].astype(how).mask(cars.index < 4)
    data, formula = cars.assign(**{name: gaps}), f"y ~ {name}"
    with pytest.warns(PybootWarning, match=f"Dropped 4 rows with a missing value in {name}"):
        fit = lm(formula, data)
    agree(fit.coef, lm(formula, cars[4:]).coef)
    assert fit.dropped == fit.predict(data).isna().sum() == 4


INDEXES = [
    np.arange(130)[::-1],
    np.zeros(130, dtype=int),
    np.linspace(0, 1, 130),
    [f"car {i % 50}" for i in range(130)],
    pd.date_range("2020", periods=130),
    pd.MultiIndex.from_product([range(65), ["a", "b"]]),
    pd.CategoricalIndex(list("ab") * 65),
]


@pytest.mark.parametrize("index", INDEXES)
def test_any_index(cars, index):
    data = cars.set_axis(index)
    same_results(data, cars, "y ~ scale(x) + g")
    fit = lm("y ~ x", data, weights=data.w)
    for labelled in (fit.fitted, fit.residuals, fit.predict(data), fit.sm.resid):
        assert labelled.index.equals(data.index)
    agree(cv_glm(data, fit).delta, cv_glm(cars, lm("y ~ x", cars, weights="w")).delta)


@pytest.mark.parametrize(
    ("name", "written"),
    [(name, name) for name in ("class", "in", "not", "a.b", ".x", "größe", "log", "T", "C", "np")]
    + [(name, f"`{name}`") for name in ("a b", "2020", "x (kg)", "a:b", "#", "TRUE", "y~1", 7)]
    + [("a b", "Q('a b')"), ("y.max", "y.max"), (("a", "b"), "."), ("a`b", ".")],
)
def test_odd_column_names(cars, name, written):
    data = cars[["y", "x"]].set_axis(pd.Index(["y", name], tupleize_cols=False), axis=1)
    for formula in (f"y ~ {written}", "y ~ ."):
        agree(lm(formula, data).predict(data), lm("y ~ x", cars).fitted)
    agree(cv_glm(data, f"y ~ {written}").delta, cv_glm(cars, "y ~ x").delta)


def as_polars(frame):
    return pl.from_pandas(frame).with_columns(
        pl.col("day").cast(pl.Date),
        pl.col("g").cast(pl.Categorical),
        pl.col("x").cast(pl.Decimal(9, 1)),
        pl.col("o").cast(pl.String).cast(pl.Enum(list(frame.o.cat.categories))),
    )


@pytest.mark.filterwarnings("ignore:.*Dropped")
@pytest.mark.parametrize(
    "convert", [as_polars, lambda d: as_polars(d).lazy(), pa.Table.from_pandas, dict]
)
def test_frames_of_other_libraries(cars, convert):
    cars = cars.assign(
        l=cars.l.astype("boolean").mask(cars.index == 3),
        f=cars.f.mask(cars.index == 5),
        n=cars.n.astype("Int8").mask(cars.index == 7),
        o=cars.o.cat.as_unordered(),
    )
    assert list(lm("y ~ .", convert(cars)).coef.index) == list(lm("y ~ .", cars).coef.index)
    same_results(convert(cars), cars, "y ~ . - k")


def test_an_ordered_arrow_column_stays_ordered(cars):
    assert lm("y ~ I(o > 'mid')", pa.Table.from_pandas(cars)).coef.iloc[1] > 0


def test_polars_columns_as_arguments_and_variables(cars):
    data = pl.from_pandas(cars)
    v = data["z"]  # noqa: F841
    got = lm("y ~ v", data, subset=data["x"] > 90, weights=data["w"])
    agree(got.coef, lm("y ~ z", cars[cars.x > 90], weights="w").coef)


def test_dates_meet_text_and_the_callers_times(cars):
    start, wait = pd.Timestamp("2020-03-01"), pd.Timedelta(weeks=2)  # noqa: F841
    want = lm("y ~ I(day > '2020-03-15')", cars).coef
    agree(lm("y ~ I(day - start > wait)", cars).coef, want)
    agree(lm("y ~ I(as.Date(t) > '2020-03-15')", cars.assign(t=cars.day.astype(str))).coef, want)
    first = str(cars.day[0].date())
    agree(lm(f"y ~ I(day %in% '{first}')", cars).coef, lm(f"y ~ I(day == '{first}')", cars).coef)
    assert len(lm("y ~ factor(day)", cars).coef) == cars.day.nunique()


def test_an_array_offset_is_not_lent_to_rows_that_only_share_a_label(cars):
    fit = lm("y ~ f", cars, offset=cars.z)
    agree(fit.predict(cars[5:9]), fit.fitted[5:9])
    with pytest.raises(ValueError, match="got offset as an array"):
        fit.predict({"f": [cars.f[0]]})


def test_a_dot_does_not_take_in_saved_row_labels(cars):
    data = pd.read_csv(io.StringIO(cars[["y", "x"]].to_csv()))
    with pytest.raises(ValueError, match="index_col=0"):
        lm("y ~ .", data)
    agree(lm("y ~ . - `Unnamed: 0`", data).coef, lm("y ~ x", cars).coef)


@pytest.mark.parametrize("term", ["x", "poly(x, 2)", "ns(x, 2)", "scale(x)", "I(x - mean(x))"])
def test_infinite_values_are_refused(cars, term):
    with pytest.raises(ValueError, match=r"x.* is infinite \(inf\)"):
        lm(f"y ~ {term}", cars.assign(x=cars.x.astype(float).mask(cars.index == 9, np.inf)))


@pytest.mark.parametrize("cell", [[1], {"a": 1}, (1, 2), 1j])
def test_cells_that_are_no_numbers_or_labels(cars, cell):
    with pytest.raises(TypeError, match="'x' must hold numbers or labels"):
        lm("y ~ x", cars.assign(x=[cell] * len(cars)))


def test_long_identifiers_stay_apart(cars):
    data = cars.assign(id=10**18 + cars.n)
    assert cars.n.nunique() == cv_glm(data, "y ~ x", groups="id").K
    with pytest.raises(ValueError, match="told apart"):
        lm("y ~ factor(id)", data)


def test_a_factor_with_one_level_is_noted(cars):
    with pytest.warns(PybootWarning, match="f has only the level 'usa'"):
        fit = lm("y ~ x * f", cars[cars.f == "usa"])
    agree(fit.coef, lm("y ~ x", cars[cars.f == "usa"]).coef)


def test_new_rows(cars):
    fit = lm("y ~ x * f + l", cars)
    assert fit.predict(cars[:0]).empty
    agree(fit.predict(dict(cars.loc[0, ["x", "f", "l"]])), fit.fitted[0])
    assert fit.predict({"x": [1], "f": [None], "l": [True]}).isna().all()
    with pytest.raises(ValueError, match="f has the new level 'mars'"):
        fit.predict(cars.assign(f="mars"))
    with pytest.raises(ValueError, match=r"no column 'x'.*'X'"):
        fit.predict(cars.rename(columns={"x": "X"}))
    with pytest.raises(TypeError, match="'x' must be numbers"):
        fit.predict(cars.assign(x="many"))


def test_an_ordered_categorical_gets_dummies_unless_the_formula_orders_it():
    data = {"y": [1, 2, 3, 11, 12, 13], "t": pd.cut([1, 1, 1, 5, 5, 5], 2, labels=["no", "yes"])}
    for term in ("t", "factor(t)", "I(t > 'no')"):
        agree(lm(f"y ~ {term}", data).coef, [2, 10])
    for term in ("ordered(t)", "droplevels(ordered(t))"):
        agree(lm(f"y ~ {term}", data).coef, [7, 10 / np.sqrt(2)])


def test_numbers_held_as_categories_give_their_values_or_say_so():
    pay = [2e4, 2.5e4, 3e4, 4.9e4 + 1 / 3]
    data = {"y": pay, "pay": pd.Categorical(pay), "mixed": pd.Categorical([*pay[:3], "Refused"])}
    agree(lm("y ~ 0 + as.numeric(pay)", data).coef, [1])
    agree(lm("as.numeric(factor(pay)) ~ 0", data).residuals, [1, 2, 3, 4])
    for formula in ("y ~ log(pay)", "y ~ I(pay > 3e4)", "y ~ as.numeric(mixed)"):
        with pytest.raises((TypeError, ValueError), match=r"numbers as (categories|text)"):
            lm(formula, data)


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
def test_a_time_zone_is_kept(convert):
    t = pd.Series(pd.date_range("2024-03-09", periods=60, freq="h", tz="America/New_York"))
    data = convert(pd.DataFrame({"t": t, "y": 1 + 5.0 * t.dt.hour}))
    agree(lm("y ~ t.dt.hour", data).coef, [1, 5])
