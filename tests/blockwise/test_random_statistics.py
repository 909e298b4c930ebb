"""Statistics composed at random from the vocabulary, on awkward data, held to the plain loop.

For more seeds: `PYTHONPATH=tests python tests/blockwise/test_random_statistics.py FIRST LAST`.
"""

import re
import sys
from random import Random

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from by_blocks import function, held_to_plain_loop
from sklearn import metrics
from sklearn.linear_model import LinearRegression

from pyboot import boot, empinf, tsboot

# In each rule, <name> stands for a random choice from that rule. `e` is the resampled frame.
# fmt: off
GRAMMAR = {
    "column": ["x", "y", "w", "v", "k", "gap", "odd"],
    "full": ["x", "y", "w", "v", "k"],
    "key": ["'g'", "'t'", "'c'", "'k'", "'id'", "['g', 't']"],
    "share": ["0.1", "0.25", "0.5", "0.6", "0.9"],
    "compare": [">", ">=", "<", "<=", "==", "!="],
    "operator": ["+", "-", "*", "/"],
    "moment": ["mean", "sum", "median", "std", "var", "min", "max"],
    "frame": [
        *["e"] * 8, "e[<mask>]", "e.loc[<mask>]", "e.dropna()", "e.query('k > 1 or t')",
        "e.assign(<full>=<vector>)", "e.head(7)", "e.iloc[1::2]", "e.sort_values('<full>')",
        "e.nlargest(5, '<full>')", "e.reset_index(drop=True)",
    ],
    "mask": [
        "e.t", "~e.t", "(e.g == 'a')", "(e.g == 'rare')", "e.g.isin(['b', 'rare'])",
        "(e.c != 'u')", "e.gap.notna()", "(e.day.dt.month < 3)", "e.g.str.startswith('a')",
        "(<vector> <compare> <number>)", "(e.<full> <compare> e.<full>.<moment>())",
        "(<mask> & <mask>)", "e.v.between(0.2, e.v.mean())",
    ],
    "vector": [
        *["e.<column>"] * 14, "(<vector> <operator> <vector>)", "(<vector> <operator> <number>)",
        "(e.x - e.x.mean())", "(e.v - e.v.mean())", "(e.k - e.k.median())", "<vector>.abs()",
        "np.log(<vector>)", "np.sqrt(<vector>)", "(<vector> ** 2)", "np.sign(<vector>)",
        "<vector>.round(1)", "np.floor(<vector>)", "(<vector> // 2)", "<mask>.astype(int)",
        "<vector>.clip(<number>, <number>)", "<vector>.where(<mask>, <number>)",
        "<vector>.fillna(<number>)", "<vector>.rank()", "<vector>.cumsum()", "<vector>.diff()",
        "<vector>.shift(1)", "<vector>.rolling(3).<moment>()", "e.g.map({'a': 1, 'b': 2})",
        "e.groupby(<key>).<column>.transform('<moment>')", "np.maximum(<vector>, <number>)",
        "e[['x', 'k', 'gap']].<moment>(axis=1)", "<fit>.fitted", "<fit>.residuals",
        "<other_fit>.fittedvalues", "<fit>.predict(e)", "<vector>.mask(<mask>)", "<vector>.ffill()",
        "<vector>.cummax()", "<vector>.pct_change()", "<vector>.rank(pct=True)",
        "e.groupby(<key>).<column>.transform(lambda s: s - s.mean())",
        "pd.qcut(<vector>, 2, labels=False)", "pd.cut(<vector>, [-9, 0, 0.3, 9], labels=False)",
    ],
    "series": [
        *["<vector>"] * 4, "<vector>[<mask>]", "<vector>[<mask>]", "<vector>.dropna()", "<groups>",
        "<groups>",
    ],
    "array": [
        "<series>", "<series>.values", "<series>.to_numpy()", "np.sort(<series>)",
        "np.where(<mask>, <vector>, <number>)", "np.diff(<series>)", "np.unique(e.<column>)",
        "np.argsort(<vector>.values)", "np.histogram(<series>, 3)[0]", "np.bincount(e.k[<mask>])",
        "stats.rankdata(<series>)", "stats.zscore(<series>.values)", "e[['k', 'odd']].values",
        "np.concatenate([<vector>, <vector>])", "e.<column>.unique()", "e.<column>.mode()",
    ],
    "groups": [
        "e.groupby(<key>).<column>.<moment>()", "e.groupby(<key>).<column>.<moment>()",
        "e.groupby(<key>, sort=False).<column>.count()", "e.groupby(<key>).size()",
        "<vector>.groupby(<mask>).<moment>()", "e.groupby(<key>).<column>.quantile(<share>)",
        "e.groupby(<key>).<column>.apply(lambda s: s.max() - s.<moment>())",
        "e[<key>].value_counts()", "e.c.value_counts(normalize=True)", "<groups>.sort_values()",
        "e.g.astype('category').value_counts()", "<groups>.rank()",
        "e.groupby(<key>, dropna=False).<column>.sem()", "<groups>.nlargest(2)",
        "<groups>.cumsum()",
        "e.groupby('gap').<column>.<moment>()", "(<groups> - <number>)", "<groups>.sort_index()",
    ],
    "formula": [
        "y ~ x", "v ~ g", "k ~ t + c", "y ~ gap + w", "y ~ x * t", "v ~ poly(x, 2)",
        "scale(y) ~ 0 + scale(x)", "x ~ odd", "log(w) ~ k",
    ],
    "fit": [
        "lm('<formula>', e)", "lm('<formula>', e)", "lm('<formula>', e, weights='w')",
        "glm('t ~ <full>', e, 'binomial')", "glm('k ~ v + t', e, 'poisson')",
    ],
    "other_fit": [
        "smf.ols('y ~ <column>', e).fit()", "smf.ols('v ~ g + k', e).fit(cov_type='HC1')",
        "sm.WLS(e.<column>, sm.add_constant(e.<full>), e.w).fit()",
        "smf.glm('k ~ <column>', e, family=sm.families.Poisson()).fit()",
        "sm.Logit(e.t, sm.add_constant(e.<full>)).fit(disp=0)",
    ],
    "number": [
        *["<series>.<moment>()"] * 6, *["np.<moment>(<array>)"] * 3, "1", "0", "0.3",
        "np.nan<moment>(<array>)", "<series>.quantile(<share>)", "np.quantile(<array>, <share>)",
        "<series>.skew()", "<series>.kurt()", "<series>.sem()", "<series>.count()", "len(<array>)",
        "<series>.nunique()", "<mask>.mean()", "<mask>.any()", "np.count_nonzero(<array>)",
        "np.ptp(<array>)", "<series>.iloc[0]", "<series>.iloc[-1]", "np.argmax(<array>)",
        "<vector>.corr(<vector>)", "<vector>.cov(<vector>)", "(<vector>.values @ e.w.values)",
        "<vector>.corr(<vector>, method='spearman')", "np.corrcoef(<vector>, <vector>)[0, 1]",
        "np.average(<vector>, weights=e.k)", "e[['x', 'v', 'gap']].corr().iloc[0, 2]",
        "np.linalg.det(e[['<full>', 'y']].cov())", "np.polyfit(e.<full>, <vector>, 1)[0]",
        "stats.skew(<array>)", "stats.trim_mean(<array>, 0.2)", "stats.iqr(<array>)",
        "stats.ttest_ind(<array>, <array>).statistic", "sum(stats.linregress(e.<full>, e.v))",
        "stats.kendalltau(e.<column>, e.k)[0]", "stats.median_abs_deviation(<array>)",
        "e.groupby('g').<column>.<moment>().get('rare', 0)", "pd.crosstab(e.g, e.t).iloc[0, -1]",
        "<fit>.coef.iloc[-1]", "<fit>.se.iloc[-1]", "<fit>.r_squared", "<other_fit>.bse.iloc[-1]",
        "<other_fit>.params.iloc[-1]", "metrics.roc_auc_score(<mask>, <vector>)",
        "metrics.f1_score(<mask>, <mask>)", "metrics.r2_score(<vector>, <vector>)",
        "LinearRegression().fit(e[['<full>', 'y']], e.<full>).coef_[0]", "<series>.prod()",
        "stats.pearsonr(<vector>, <vector>)[1]", "stats.mannwhitneyu(<array>, <array>)[1]",
        "stats.ks_2samp(<array>, <array>)[0]", "stats.ttest_1samp(<array>, 0.1)[0]",
        "e.<column>.groupby(e.k).<moment>().idxmax()", "np.linalg.eigvalsh(e[['x', 'v']].cov())[0]",
        "(<number> <operator> <number>)", "(<number> <operator> <number>)", "max(<number>, "
        "<number>)",
        "round(float(<number>), 1)", "int(<number>)", "math.sqrt(<number>)", "sum(<array>)",
        "(<number> if <number> <compare> <number> else <number>)", "(1 if <number> > 0 else -1)",
    ],
    "output": [
        *["<number>"] * 4, "(<number>, <number>)", "{'a': <number>, 'b': <number>}", "<groups>",
        "np.array([<number>, <number>])", "<fit>.coef", "e[['<full>', 'gap']].<moment>()",
    ],
    "of_weights": [
        "np.average(e.<column>, weights=f)", "(e.<column> * f).<moment>()", "(f @ e.<full>)",
        "(sum(e.<full> * f) / sum(f))", "e.<column>[f > 0].<moment>()", "f[e.t.values].sum()",
        "((e.<full> - np.average(e.x, weights=f)) ** 2 * f).sum()",
        "(e.<column> * f).groupby(e.g).sum().max()", "lm('<formula>', e, weights=f).coef.iloc[-1]",
        "(<of_weights> <operator> <of_weights>)", "(<of_weights> <compare> <of_weights>)",
    ],
}
SCHEMES = [
    *[{}] * 5, {"strata": "t"}, {"cluster": "id"}, {"sim": "balanced"}, {"stype": "f"},
    {"stype": "w"}, {"stype": "w", "sim": "bayesian"}, {"sim": "permutation"},
    {"sim": "permutation", "permute": "v"}, {"sim": "permutation", "permute": "g"},
    {"run": tsboot, "l": 3, "sim": "geom"}, {"run": "jackknife"}, {"run": "jackknife"},
]
ODD_TYPES = ["bool", "int8", "uint8", "uint64", "float32", "Int64", "Float64", "boolean", "int64"]
# fmt: on
UNITS_AND_OFFSETS = [(1, 0)] * 6 + [(1e-9, 0), (1e12, 0), (1, 1e5), (1, 1e8), (1, 1e11)]
DEEPEST, RECURSIVE = 4, re.compile("<(number|mask|fit|groups)>")


def composed(random, rule, depth=0):
    """Far down, only the choices with the fewest parts are left, so that it ends."""
    choices = GRAMMAR[rule]
    if depth >= DEEPEST:
        choices = [each for each in choices if not re.search("<(number|mask|fit|groups)>", each)][
            :6
        ]
    return re.sub(r"<(\w+)>", lambda m: composed(random, m[1], depth + 1), random.choice(choices))


def awkward_data(random):
    rng, n = np.random.default_rng(random.getrandbits(32)), random.choice([8, 12, 20, 40, 90])
    unit, offset = random.choice(UNITS_AND_OFFSETS)
    kind = random.choice(ODD_TYPES)
    odd = pd.Series(rng.integers(0, 2 if "bool" in kind else 120, n)).astype(kind)
    data = pd.DataFrame(
        {
            "x": rng.normal(size=n) * unit + offset,
            "y": rng.normal(size=n),
            "w": rng.lognormal(size=n),
            "v": rng.integers(-2, 6, n) / 10,
            "k": rng.poisson(2, n),
            "gap": np.where(rng.random(n) < random.choice([0.05, 0.4]), np.nan, rng.normal(size=n)),
            "odd": odd.mask(np.arange(n) == 3) if kind in ("Int64", "boolean") else odd,
            "g": ["rare", *rng.choice(["a", "b"], n - 1)],
            "t": np.arange(n) % 3 == 0,
            "c": pd.Categorical(rng.choice(["u", "v"], n), ["v", "u", "unused"][: 2 + (n == 20)]),
            "id": rng.integers(0, n // 2 + 1, n),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 99, n), "D"),
        }
    )
    labels = [np.arange(n) // 2, rng.permutation(n), [f"row {i}" for i in range(n)]]
    labels += [pd.MultiIndex.from_arrays([np.arange(n) % 2, np.arange(n)]), *[data.index] * 4]
    return data.set_axis(random.choice(labels))


def jackknife(data, statistic, R, **options):
    """A result that has the values without each row in place of its replicates."""
    b = boot(data, statistic, R, **options)
    return b, b.t0[0] - np.asarray(empinf(b, type="jack"))[:, None] / (len(data) - 1)


def random_case(seed):
    random = Random(seed)
    data, options = awkward_data(random), dict(random.choice(SCHEMES))
    if "stype" in options:
        return data, "e, f", composed(random, "of_weights", 1), options
    is_jackknife = options.get("run") == "jackknife"
    options |= {"run": jackknife} if is_jackknife else {}
    output = composed(random, "number" if is_jackknife else "output")
    body = f"(lambda e: {output})({composed(random, 'frame', 2)})"
    if "permute" in options or "run" in options or random.random() < 0.6:
        return data, "e", body, options
    rows = random.choice(["d.iloc[i]", "d.take(i)", "d.assign(v=d.v.values[i])"])
    return data, "d, i", f"(lambda e: {body})({rows})", options


def ran_by_blocks(seed):
    data, arguments, source, options = random_case(seed)
    libraries = {"sm": sm, "smf": smf, "metrics": metrics, "LinearRegression": LinearRegression}
    statistic = function(source, arguments, **libraries)
    try:
        return held_to_plain_loop(data, statistic, 40, **options) == "by blocks"
    except AssertionError as error:
        error.add_note(f"Seed {seed}, {len(data)} rows, {options}: lambda {arguments}: {source}")
        raise


@pytest.mark.parametrize("first", [0, 20, 40])
def test_random_statistics_are_the_plain_loops_and_many_run_by_blocks(first):
    assert sum(map(ran_by_blocks, range(first, first + 20))) >= 7


if __name__ == "__main__":
    seeds, by_blocks = range(*map(int, sys.argv[1:])), 0
    for seed in seeds:
        try:
            by_blocks += ran_by_blocks(seed)
        except AssertionError as error:
            print(error, *error.__notes__, flush=True)
    print(f"{by_blocks} of {len(seeds)} ran by blocks")
