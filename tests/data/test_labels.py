"""Text that was misread is refused, with the cause."""

import io

import pandas as pd
import pytest
from recorded import agree

from pyboot import PybootWarning, lm


def read(rows, **options):
    return pd.read_csv(io.StringIO("y;x\n" + "\n".join(rows)), sep=";", **options)


@pytest.mark.parametrize(
    ("values", "example"),
    [
        (["1", "2", "?", "4"], r"'\?'"),
        (["1", "2", "<0.5", "4"], "'<0.5'"),
        (["1,5", "2,5", "3", "4,25"], "'1,5'"),
        (["1,000", "2,500", "30", "400"], "'1,000'"),
        (["1 000", "2 500", "30", "400"], "'1 000'"),
        (["$1", "$2", "$3", "$4"], r"'\$1'"),
        (["1%", "2%", "3%", "4%"], "'1%'"),
        (["2020-01-31", "2020-02-01", "2020-02-01", "2020-03-01"], "dates.*'2020-01-31'"),
        (["1/2/20", "1/2/20", "3/2/20 9:30", "3/2/20 9:30"], "dates.*'1/2/20'"),
        (["a", "A", "b", "b"], "'a' and 'A'"),
        (["a", "a ", "b", "b"], "'a' and 'a '"),
    ],
)
@pytest.mark.parametrize("term", ["x", "log(x)", "poly(x, 1)", "I(x > 2)", "as.character(x)"])
def test_misread_columns_are_refused_with_an_example(values, example, term):
    data = read(f"{i};{value}" for i, value in enumerate(values))
    with pytest.raises(ValueError, match=f"'x'.*{example}"):
        lm(f"y ~ {term}", data)


def test_the_cause_is_named_even_in_a_dropped_row():
    with pytest.raises(ValueError, match="because of 'kg'"):
        lm("y ~ x", read([";kg", "1;2", "2;3", "3;5"]))


def test_the_ways_past_a_refusal():
    data = read(["1;a", "2;A", "4;b ", "8;b"])
    assert len(lm("y ~ factor(x)", data).coef) == 4
    agree(lm("y ~ tolower(trimws(x))", data).coef, [1.5, 4.5])
    with pytest.warns(PybootWarning, match="Dropped 1 row"):
        agree(lm("y ~ as.numeric(x)", read(["2;1", "4;2", "5;?", "8;4"])).coef, [0, 2])


def test_a_wrong_separator_shows_in_the_message():
    with pytest.raises(ValueError, match=r"The columns are \['price;size;age'\]"):
        lm("age ~ size", pd.read_csv(io.StringIO("price;size;age\n1;2;3")))
