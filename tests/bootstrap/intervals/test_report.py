"""The summary of a result, and intervals with no result."""

import numpy as np
import pandas as pd
import pytest
from recorded import agree, answers
from scipy import stats

from pyboot import boot, boot_ci, boot_pval, empinf, set_seed
from pyboot.datasets import load

DATA = load("Auto")[::4].assign(pair=lambda d: np.arange(len(d)) % 20)
MODEL = "log(mpg) ~ acceleration + weight"


@pytest.mark.filterwarnings("ignore:The residuals vary more")
@pytest.mark.parametrize(
    ("options", "kind"),
    [
        ({}, "perc"),
        ({"sim": "residual"}, "perc"),
        ({"sim": "wild", "cluster": "year"}, "wild"),
        ({"strata": DATA.pair % 5, "cluster": "pair"}, "norm"),
    ],
)
def test_the_default_summary_is_the_schemes_own_interval_and_test(options, kind):
    b = boot(DATA, MODEL, 199, rng=1, **options)
    table = b.summary(conf=0.9).to_frame()
    agree(table[["lower", "upper"]], getattr(boot_ci(b, 0.9, kind), kind))
    agree([table.estimate, table.se, table.p_value], [b.t0, b.se, boot_pval(b)])
    assert ((table.p_value < 0.1) == (table.lower * table.upper > 0)).all()


def test_a_mapped_summary_is_that_of_the_mapped_replicates():
    b = boot(DATA, MODEL, 999, rng=1)
    mapped, derived = b.summary(hinv=np.exp), b.derive(np.exp).summary(null=1)
    pd.testing.assert_frame_equal(mapped.to_frame(), derived.to_frame(), rtol=1e-3)
    assert "Null: 1\n" in repr(mapped)


def test_permutations_have_p_values_alone():
    b = boot(DATA, MODEL, 99, sim="permutation", rng=1)
    table = b.summary(hinv=np.exp).to_frame()
    agree([table.estimate, table.p_value], [np.exp(b.t0), boot_pval(b)])
    assert table[["se", "lower", "upper"]].isna().all(axis=None)
    with pytest.raises(ValueError, match="cannot go with"):
        b.summary("perc")


def test_vcov_agrees_with_the_standard_errors():
    b = boot(DATA, MODEL, 99, rng=1)
    agree(b.vcov, np.cov(b.t.T))
    with pytest.warns(UserWarning, match="infinite"):
        b = boot([0, 0, 0, 1, 2], "c(mean(x), 1 / mean(x), mean(x[x > 0]))", 99, rng=1)
    agree(np.diag(b.vcov), b.se**2)


def test_kept_replicates_give_the_results_intervals():
    set_seed(1)
    b = boot(DATA, "c(mean(mpg), var(mpg) / length(mpg))", 499)
    agree(boot_ci(t0=b.t0, t=b.t).basic, boot_ci(b).basic)
    agree(boot_pval(t0=b.t0, t=b.t, null=[23, 0.6]), boot_pval(b, [23, 0.6]))
    kept = boot_ci(t0=b.t0[0], t=b.t[:, 0], var_t0=b.t0[1], var_t=b.t[:, 1], L=empinf(b))
    agree(
        kept.to_frame().iloc[:, 2:],
        boot_ci(b, index=0, var_index=1, var_t0=b.t0[1]).to_frame().iloc[:, 2:],
    )


def test_a_variance_alone_gives_norm_ci():
    on_logs = boot_ci(t0=108, var_t0=973, h=np.log, hdot=lambda x: 1 / x, hinv=np.exp)
    biased = boot_ci(t0=108, var_t0=973, t=[100, 105, 120], type="norm")
    agree([on_logs.norm, biased.norm], answers("derived")["norm_ci"])
    agree(boot_pval(t0=3, var_t0=4), 2 * stats.norm.sf(1.5))
    agree(boot_ci(t0=3, var_t0=1, hinv=np.negative).norm, stats.norm.interval(0.95, -3))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Pass b"),
        ({"t0": 1}, "Pass b"),
        ({"t0": 1, "var_t0": 1, "type": "perc"}, "needs replicates"),
        ({"t0": 1, "t": [0, 2], "type": "bca"}, "L="),
        ({"t0": 1, "t": [0, 2], "var_index": 0}, "need b"),
        ({"t0": 1, "var_t0": 2, "index": 0}, "needs b"),
        ({"t0": 1, "t": np.ones((5, 2))}, "a column for each"),
    ],
)
def test_what_needs_a_result_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        boot_ci(**options)


@pytest.mark.parametrize("index", [2, "weight"])
def test_index_picks_a_column_of_kept_replicates(index):
    b = boot(DATA, MODEL, 199, rng=1)
    kept = boot_ci(t0=b.t0, t=pd.DataFrame(b.t, columns=b.names), type="perc", index=index)
    agree(kept.perc, boot_ci(b, type="perc", index=index).perc)
