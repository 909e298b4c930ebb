import pickle

import numpy as np
import pandas as pd
import pytest

from pyboot import abc_ci, boot, boot_ci, envelope, glm_diag, jack_after_boot, lm, set_seed
from pyboot.datasets import load
from pyboot.display.report import Reported, first_few, numbers

pytestmark = pytest.mark.filterwarnings("ignore::pyboot.PybootWarning")

NAME = "<b>cost</b> & $x$"
data = load("bigcity").rename(columns={"u": NAME}).astype(float)
data.loc[0, "x"] = np.nan
FORMULA = f"x ~ `{NAME}`"


def drawn():
    return boot(data, FORMULA, 199, rng=7)


OF_REPLICATES = {
    "boot": drawn,
    "boot_ci": lambda: boot_ci(drawn(), [0.8, 0.9], ["all", "stud"]),
    "envelope": lambda: envelope(drawn()),
    "jack_after_boot": lambda: jack_after_boot(drawn(), 1),
}
RESULTS = OF_REPLICATES | {
    "abc_ci": lambda: abc_ci(data, FORMULA),
    "glm_diag": lambda: glm_diag(lm(FORMULA, data)),
}


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_shows_itself_and_pickles(name):
    result = RESULTS[name]()
    text, html = repr(result), result._repr_html_()
    assert NAME in text
    assert "&lt;b&gt;cost&lt;/b&gt; &amp;" in html
    assert "<b>" not in html
    assert "Dropped 1 row" in text
    assert "Dropped 1 row" in html
    assert max(map(len, text.splitlines())) <= 100
    restored = pickle.loads(pickle.dumps(result))
    assert repr(restored) == text
    pd.testing.assert_frame_equal(restored.to_frame(), result.to_frame())


@pytest.mark.parametrize("name", OF_REPLICATES)
def test_it_says_how_the_replicates_were_drawn(name):
    text = repr(OF_REPLICATES[name]()).lower()
    assert all(fact in text for fact in ("ordinary nonparametric", "199, of 48 rows", "rng=7"))


def test_a_restored_result_of_a_lambda_still_gives_bca():
    b = boot(np.arange(9.0) ** 2, lambda x: x.std(), 199, rng=1)
    assert repr(boot_ci(pickle.loads(pickle.dumps(b)))) == repr(boot_ci(b))


def test_intervals_print_in_the_layout_of_r():
    set_seed(1)
    ci = boot_ci(boot(load("aircondit"), "mean(hours)", 999), [0.9, 0.95], ["norm", "perc"])
    assert repr(ci).splitlines()[-3:] == [
        "             Level  Estimate           Normal       Percentile",
        "mean(hours)  90%       108.1  (42.01, 171.92)  (53.33, 181.17)",
        "             95%       108.1  (29.56, 184.36)  (45.75, 201.42)",
    ]


def test_a_wide_table_goes_on_below_with_its_labels():
    assert repr(RESULTS["boot_ci"]()).count("Level") == 2


def test_limits_far_from_zero_are_told_apart():
    ci = boot_ci(boot(1e6 + np.arange(9) / 100, np.mean, 199, rng=1), type="perc")
    assert "(1000000.02" in repr(ci)


def test_terms_of_one_name_each_get_a_line():
    b = boot(np.arange(9), lambda x: pd.Series([x.mean(), x.std()], ["a", "a"]), 199, rng=1)
    assert "a (2)" in repr(boot_ci(b))


def test_many_terms_are_cut_short():
    b = boot(np.eye(70)[:9], lambda x: np.where(x[0, 0], np.nan, x.mean(axis=0)), 99, rng=1)
    assert "and 10 more rows" in repr(b)
    assert len(boot_ci(b, 0.5, "perc").notes) <= 2


def test_numbers_share_their_decimals_as_in_r():
    assert numbers([1.5, 100.25, np.nan, -np.inf]) == ["1.50", "100.25", "NaN", "-Inf"]
    assert numbers([1e-10, 1]) == ["1e-10", "1e+00"]
    assert first_few("abcdefg") == "a, b, c, d, e and 2 more"


def test_tab_completion_shows_documented_attributes_and_public_methods():
    class Result(Reported):
        """A result.

        Attributes
        ----------
        bias, se : float
            Each has a description
            hidden
        notes

        Notes
        -----
        internal : not an attribute
        """

        bias = se = hidden = 0.0
        internal = property(lambda self: 1)

        def plot(self): ...

        def _draw(self): ...

    class Special(Result):
        pass

    assert dir(Result()) == dir(Special()) == ["bias", "notes", "plot", "se"]
