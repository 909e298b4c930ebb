"""The caller's data is read once in each call, and only as far as the call needs it."""

from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from recorded import agree

from pyboot import boot, boot_ci, cv_glm, empinf, glm, lm, train, tsboot
from pyboot.data import Table, table


@pytest.mark.parametrize("convert", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_any_frame_makes_the_same_table(convert):
    data = Table.of(convert({"x": [3, 1, 2], "f": ["b", "a", "b"]}))
    assert (len(data), data.names, "x" in data, "X" in data) == (3, ("x", "f"), True, False)
    assert data.groups("strata", "f").codes.tolist() == [1, 0, 1]
    assert data.value("weights", "x") is data.column("x")
    last = data.take(np.array([2, 0]))
    assert (last.column("x").tolist(), last.index.tolist()) == ([2, 3], [2, 0])
    assert Table.of(data) is Table.of_frame(data) is data


@pytest.mark.parametrize("convert", [list, np.array, pd.Series, pl.Series])
def test_a_vector_has_rows_but_no_columns(convert):
    data = Table.of(convert([3.0, 1, 2]))
    assert (data.names, data.index.tolist()) == ((), [0, 1, 2])
    assert data.take(np.array([2, 0])).data.tolist() == [2, 3]
    with pytest.raises(ValueError, match="strata='x' is no column"):
        data.groups("strata", "x")
    with pytest.raises(TypeError, match="must be a data frame"):
        Table.of_frame(data)


def test_a_change_to_the_data_reaches_the_next_call_but_no_copy():
    frame = pd.DataFrame({"x": [0.0, 1, 2], "y": [1.0, 3, 5]})
    kept, before = Table.of(frame).copy(), lm("y ~ x", frame)
    frame.loc[:, "y"] *= 2
    agree(kept.column("y"), [1, 3, 5])
    agree([before.coef, lm("y ~ x", frame).coef], [[1, 2], [2, 4]])


def test_repeated_column_name(cars):
    with pytest.raises(ValueError, match="more than one column named 'x'"):
        lm("y ~ x", cars[["y", "x", "x"]])


def test_labels_that_are_written_alike_are_refused_only_if_used(cars):
    data = cars[["y", "w", "x", "z"]].set_axis(["y", "w", 1, "1"], axis=1)
    agree(lm("y ~ w", data).coef, lm("y ~ w", cars).coef)
    with pytest.raises(ValueError, match="more than one column named '1'"):
        lm("y ~ .", data)


@pytest.mark.parametrize("columns", ["w", ["w"]])
def test_an_argument_with_the_rows_in_another_order_is_refused(cars, columns):
    agree(lm("y ~ x", cars, weights=cars[columns]).coef, lm("y ~ x", cars, weights="w").coef)
    with pytest.raises(ValueError, match="row labels in another order"):
        lm("y ~ x", cars, weights=cars[columns][::-1])


@pytest.mark.parametrize("shape", [(3,), (3, 1)])
def test_a_masked_cell_is_missing(shape):
    given = np.ma.array([1, 2, 3], mask=[False, True, False]).reshape(shape)
    np.testing.assert_array_equal(Table.of([0, 0, 0]).value("weights", given), [1, np.nan, 3])


def test_an_unused_column_cannot_fail_a_call():
    plain, far = {"y": [1.0, 3, 5], "x": [0, 1, 2]}, [2**31 - 1] * 3
    in_polars = pl.DataFrame(plain).with_columns(
        wide=pl.Series([1, 2, 3], dtype=pl.Int128),
        nested=pl.Series([[1], [2, 3], None]),
        struct=pl.Series([{"a": 1}] * 3),
        far=pl.Series([[day] for day in far]).cast(pl.List(pl.Date)),
        time=pl.Series([1, 2, 3]).cast(pl.Time),
        nothing=pl.Series([None] * 3),
        objects=pl.Series([object()] * 3, dtype=pl.Object),
    )
    union = pa.UnionArray.from_sparse(pa.array([0] * 3, pa.int8()), [pa.array([1, 2, 3])])
    in_arrow = pa.table(plain | {"union": union, "far": pa.array(far, pa.date32())})
    in_arrow = in_arrow.append_column("union", union)
    in_pandas = pd.DataFrame(plain | {"lists": [[1], [2], []], "lazy": [(i for i in "a")] * 3})
    for data in (in_polars, in_polars.lazy(), in_arrow, in_pandas):
        agree(lm("y ~ x", data).coef, [1, 2])
        agree(lm("y ~ x", data, offset=[1, 1, 1]).predict(data), plain["y"])
    with pytest.raises(TypeError, match="'far' cannot be converted"):
        lm("y ~ far", in_arrow)


FORMULA = "y ~ x + I(x^2) + ns(z, 2) + f"
CALLS = {
    "lm": lambda d: lm(FORMULA, d, weights="z").summary(),
    "glm": lambda d: glm(FORMULA, d, offset="x").coef,
    "boot of a formula": lambda d: boot_ci(boot(d, "y ~ x + f", 200, strata="f", rng=1)),
    "boot of an expression": lambda d: boot(d, "mean(x) / sd(x + y)", 9, strata="f", rng=1),
    "boot of a function": lambda d: boot(d, lambda d, i: d.x.iloc[i].mean(), 9, strata="f", rng=1),
    "permutation": lambda d: boot(d, "y ~ x + f", 9, sim="permutation", permute="f", rng=1),
    "tsboot": lambda d: tsboot(d, "mean(x) - mean(y)", 9, l=5, sim="fixed", rng=1),
    "empinf": lambda d: empinf(data=d, statistic="mean(x) / mean(y)", strata="f"),
    "cv_glm": lambda d: cv_glm(d, FORMULA, 3, strata="f", rng=1),
    "train": lambda d: train("y ~ poly(x, k) + f", d, "lm", tune_grid={"k": [1, 2, 3]}, rng=1),
}


@pytest.mark.filterwarnings("ignore::pyboot.PybootWarning")
@pytest.mark.parametrize("call", CALLS)
def test_a_call_converts_its_data_once_and_reads_no_column_twice(cars, monkeypatch, call):
    converted, reads, convert, read = [], Counter(), table._from_arrow, table.read
    monkeypatch.setattr(table, "_from_arrow", lambda x: converted.append(x) or convert(x))
    monkeypatch.setattr(table, "read", lambda x, name: reads.update([name]) or read(x, name))
    CALLS[call](pa.table(cars[["y", "x", "z", "f", "w"]]))
    assert len(converted) == 1
    assert set(reads.values()) == {1}
    assert "w" not in reads
