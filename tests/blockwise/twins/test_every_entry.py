"""Every entry of the vocabulary that has a twin is reached, and held to plain calls."""

import statistics
import warnings
from functools import cache

import numpy as np
import pandas as pd
import pytest
import scipy
import statsmodels.api as sm
import statsmodels.formula.api as smf
from by_blocks import assert_same, function, mixed_data
from sklearn import linear_model, metrics, preprocessing, tree

from pyboot.blockwise import ByBlocks, Drawn
from pyboot.blockwise.tracing import standins
from pyboot.blockwise.tracing.vocabulary import TWINS
from pyboot.bootstrap.statistics.calling import Arguments
from pyboot.bootstrap.statistics.function_by_blocks import Positions
from pyboot.bootstrap.statistics.outputs import output_of

DATA = mixed_data(n=60).assign(
    day=lambda d: pd.Timestamp("2020-01-01") + pd.to_timedelta(d.id * 401, "h"),
    wait=lambda d: pd.to_timedelta(d.id, "D"),
    p=lambda d: d.w / (1 + d.w),
)
BLOCK = Positions(Arguments(DATA, 1), Drawn(np.random.default_rng(0).integers(0, 60, (8, 60)), 60))

# Each row has some calls, and the names that go in turn in place of the $.
# `s`, `f`, `a` and `m` are a Series, a frame, a vector and a matrix that differ between replicates.
# fmt: off
CALLS = {
    "s $ s.iloc[0], abs(+s), (-s).__abs__()": "+ - * / // % < <= > >= == !=",
    "(s > 0) $ ~d.t, d.w ** s, a @ a": "& | ^",
    "s.$(2), f.$(2)": "add sub mul truediv floordiv mod pow lt le gt ge eq ne div divide multiply "
        "subtract round clip fillna head tail shift diff",
    "s.$(), f.$()": "abs isna isnull notna notnull sum mean prod min max median any all var std "
        "sem "
        "skew kurt kurtosis quantile count describe to_numpy copy squeeze dropna cumsum cumprod "
        "cummax cummin pct_change ffill bfill rank transpose",
    "s.$, f.$": "values T shape size empty ndim",
    "s.$(), d.k.nunique(), d.k.unique()[0], d.k.mode()[0]": "argsort idxmin idxmax argmin argmax "
        "autocorr to_frame",
    "s.$(s > 0), f.$(f > 0)": "where mask",
    "s.$('mean'), f.$('mean'), G.$('mean'), H.$('mean')": "agg aggregate",
    "s.$(d.y), f.$()": "corr cov",
    "s.$(3), f.$(3, 'x').values": "nsmallest nlargest",
    "s.$([1, 2]), f.$([1, 2])": "take drop reindex",
    "s.$[3], f.$[3, 'x']": "loc at",
    "s.$[3], f.$[3, 1]": "iloc iat",
    "s.$('a').values, f.$('a').values": "add_prefix add_suffix",
    "d.x.$(abs), d[['x']].$(abs)": "map apply",
    "s.head(3).$(), a[:3].tolist(), a[0].tolist()": "tolist to_list",
    "s.rolling(3).$(), f.expanding().$()": "sum mean median min max var std count",
    "f.rolling(3).sum(), s.expanding().sum(), s.astype(float), f.astype(float)": "",
    "s.between(0, 1), d.k.isin([1]), d.k.replace(1, 2), d[['k']].replace(1, 2), s.dot(d.y)": "",
    "f.dot([1, 2]), s.sort_values().values, f.sort_values('x').values, s.head(1).item()": "",
    "s.sort_values().searchsorted(0), d.t.value_counts(), [*s.head(2)], 3 in s, 'x' in f": "",
    "[*f] == ['x'], s.rename('a'), f.rename(columns={'x': 'z'}).values, s.get(2), f.get('x')": "",
    "f.stack(), s.head(2).to_dict(), f.head(2).to_dict(), s.head(2).set_axis([4, 5])": "",
    "f.head(2).set_axis([4, 5]), dict(s.head(2).items()), dict(f.items())": "",
    "s.sort_index(), f.sort_index(), f.unstack(), d.groupby(['t', 'g']).x.sum().unstack()": "",
    "s.index[0], f.index[0], s.reset_index(drop=True), f.reset_index(drop=True)": "",
    "len(s.keys()), len(f.keys()), s.dtype == s.dtypes, len(f.dtypes), len(f.columns)": "",
    "s.name == 'x', d.select_dtypes('float').mean(), f.filter(['x']), f.assign(z=1), s[:3]": "",
    "d.query('k > 1').x.sum(), d.pivot_table('x', 'g'), f.corrwith(d.w), s.groupby(d.t).sum()": "",
    "changed(f, s, a)": "",
    "G.$(), H.$()": "sum mean prod min max median any all var std sem skew size count quantile",
    "(G.kurt(), H.kurt()) if HAS_GROUP_KURTOSIS else s": "",
    "G.ngroups, H.ngroups, G.get_group(True).sum(), H.get_group(True).sum()": "",
    "G.apply(np.size), H.apply(len), H.transform('mean')": "",
    "[part.sum() for _, part in G], [part.sum() for _, part in H]": "",
    "d.g.str.$('a'), d.g.str.len()": "contains startswith endswith",
    "d.g.str.$() == 'a', d.g.str.replace('a', 'b') == 'b'": "lower upper strip",
    "d.day.dt.$": "year month day hour dayofweek weekday quarter dayofyear",
    "d.wait.dt.days, d.wait.dt.total_seconds()": "",
    "(I := d.groupby('k').x.sum().index)[0], I.values[0], I.to_numpy()[0], I.shape, I.size": "",
    "[*d.groupby('g').x.sum().sort_values().index] == ['a'], d.g.unique().size": "",
    "(C := d.c.unique()).size, C[0] == 'u', [*C] == ['u'], sorted(a)[0], [*sorted(a[:2])]": "",
    "$(a[0]), pow(a[0], 2), isinstance(a, int)": "abs float bool int round",
    "$(a)": "min max any all sum len",
    "a[0].$(), a[0].clip(0), a[0].astype(float)": "item round any all copy",
    "a.$, a[0].$, a.dtype == a[0].dtype": "shape size ndim",
    "a.$(), a.clip(0), a.astype(float), a[:1].item(), (a > 0).nonzero()[0][0]": "round sum mean "
        "prod "
        "min max var std any all argsort copy ravel flatten squeeze cumsum cumprod argmin argmax",
    "m.$(), m.T, m.swapaxes(0, 1), a.dot(a), [*a[:2]]": "trace transpose diagonal",
    "a.$(2), a.reshape(2, -1), np.sort(a).searchsorted(0)": "repeat take",
    "np.$(a)": "round around nan_to_num sum nansum mean nanmean prod nanprod min nanmin max nanmax "
        "var nanvar std nanstd any all amin amax median nanmedian ptp count_nonzero average "
        "zeros_like ones_like argsort array asarray asanyarray copy ravel squeeze atleast_1d "
        "atleast_2d flip shape size ndim isscalar sort cumsum cumprod diff argmin argmax trapezoid "
        "exp histogram",
    "np.$(a, 1)": "quantile percentile nanquantile nanpercentile full_like isclose expand_dims "
        "append "
        "roll tile repeat delete take split array_split",
    "np.$(a, d.y.values)": "cov corrcoef dot outer correlate add.outer",
    "np.$([a, a])": "column_stack concatenate hstack vstack stack",
    "np.$(m)": "trace transpose diag diagonal triu tril triu_indices_from tril_indices_from",
    "np.linalg.$(m)": "norm inv pinv det slogdet cholesky eigh eigvalsh svd",
    "np.linalg.$(m) if HAS_REAL_EIGENVALUES else m": "eig eigvals",
    "np.$(d.k.values)[0], np.nonzero(a)[0][0]": "unique bincount flatnonzero",
    "np.$(d.k, [1, 2]), np.polyval([1, 2], a)": "digitize isin",
    "np.float64(a[0]), np.clip(a, 0, 1), np.where(a > 0, a, 0), np.interp(d.x, [0, 1], [1, 3])": "",
    "np.searchsorted(np.sort(a), 0), np.reshape(a, (2, -1)), np.swapaxes(m, 0, 1), np.r_[a, 1]": "",
    "np.c_[a, a], np.select([a > 0], [a]), np.linalg.solve(m, m[0] + 1)": "",
    "(P := np.poly1d(np.polyfit(a, d.y, 1))).$, P(2)": "c coef coeffs coefficients",
    "$.linalg.lstsq(f, d.w)[0], scipy.integrate.trapezoid(a)": "np scipy",
    "math.$(d.p.mean())": "sqrt exp expm1 log2 log10 log1p sin cos tan sinh cosh tanh fabs asin "
        "acos "
        "atan asinh atanh floor ceil trunc log isnan isfinite isinf",
    "math.$(d.p.mean(), 2), math.acosh(d.p.sum())": "hypot atan2 pow",
    "pd.$(d.gap)": "isna isnull notna notnull to_numeric Series DataFrame",
    "pd.qcut(d.x, 2, labels=False), pd.cut(s, [-9, 0, 9], labels=False), pd.unique(d.k)[0]": "",
    "pd.concat([s, s]).values, pd.pivot_table(d, 'x', 'g'), pd.crosstab(d.g, d.t)": "",
    "statistics.$(a)": "mean fmean median variance stdev pvariance pstdev",
    "statistics.$(a, d.y), statistics.geometric_mean(d.w)": "correlation covariance",
    "stats.$(d.w.values)": "skew kurtosis sem variation iqr rankdata zscore gmean hmean entropy "
        "median_abs_deviation jarque_bera chisquare mode describe norm.fit",
    "stats.$(d.x, d.y)[0]": "ttest_ind pearsonr spearmanr kendalltau ks_2samp linregress ttest_rel "
        "f_oneway levene bartlett mannwhitneyu wilcoxon kruskal ranksums",
    "stats.$(a, 0.1), stats.moment(a, 2)": "trim_mean ttest_1samp mstats.winsorize",
    "stats.norm.interval(0.9, a[0]), stats.t.interval(0.9, 5, a[0])": "",
    "stats.chi2_contingency(pd.crosstab(d.g, d.t))[0]": "",
    "[law.$(d.p.mean(), *shape) for law, shape in CONTINUOUS]": "cdf sf ppf isf pdf logpdf",
    "stats.poisson.$(2, d.k.mean()), stats.binom.$(2, 9, d.p.mean())": "pmf logpmf cdf sf",
    "metrics.$(d.t, d.p)": "mean_squared_error mean_absolute_error root_mean_squared_error "
        "r2_score "
        "mean_absolute_percentage_error median_absolute_error max_error explained_variance_score "
        "roc_auc_score average_precision_score brier_score_loss log_loss",
    "metrics.$(d.t, d.x > 0)": "accuracy_score confusion_matrix precision_score recall_score "
        "f1_score "
        "precision_recall_fscore_support balanced_accuracy_score cohen_kappa_score "
        "matthews_corrcoef",
    "metrics.fbeta_score(d.t, d.x > 0, beta=2), metrics.auc(*metrics.roc_curve(d.t, d.x)[:2])": "",
    "(E := linear_model.$().fit(f, d.w)).coef_, E.intercept_, E.score(f, d.w)":
        "LinearRegression Ridge",
    "GIVEN[$].score(d[['x']], d.t)": "0 1 2 3",
    "GIVEN[$].predict_proba(d[['x']]), GIVEN[0].decision_function(d[['x']])": "0 2",
    "(E := preprocessing.StandardScaler().fit(f)).mean_, E.scale_, E.transform(f)": "",
    "preprocessing.PolynomialFeatures().fit_transform(d[['x']])": "",
    "(M := $('y ~ x', d)).coef, M.se, M.vcov, M.deviance, M.null_deviance, M.dispersion, M.aic, "
        "M.r_squared, M.nobs, M.df_residual, M.dropped, M.fitted, M.residuals, M.confint(), "
        "M.predict(), M.to_frame().p_value": "lm glm",
    "(S := lm('y ~ x', d).summary()).r_squared, S.adj_r_squared, S.sigma, S.f_statistic, "
        "S.coefficients, S.to_frame().p_value": "",
    "smf.$('k ~ x', d).fit().params": "ols wls glm",
    "smf.$('I(1 * t) ~ x', d).fit(disp=0).params": "logit probit poisson",
    "sm.$.from_formula('I(1 * t) ~ x', d) is None": "OLS WLS GLM Logit Probit Poisson",
    "sm.WLS(d.y, a).fit().params, sm.Probit(d.t, a).fit(disp=0).params": "",
}
# fmt: on
RESULTS = {
    "RegressionResultsWrapper": "sm.OLS(d.w, X).fit()",
    "GLMResultsWrapper": "sm.GLM(d.k, X, sm.families.Poisson()).fit()",
    "BinaryResultsWrapper": "sm.Logit(d.t, X).fit(disp=0)",
    "PoissonResultsWrapper": "sm.Poisson(d.k, X).fit(disp=0)",
}


def changed(f, s, a):
    f, s, a = f.copy(), s.copy(), a.copy()
    f["z"], s[0], a[0] = 1.0, 2.0, 3.0
    s.loc[1], s.iloc[2], s.at[3], s.iat[4] = 1.0, 2.0, 3.0, 4.0
    f.loc[f.x > 0, "y"] = 0.0
    f.iloc[2, 0], f.at[3, "x"], f.iat[4, 0] = 2.0, 3.0, 4.0
    f.columns, s.name = ["a", "b", "c"], "new"
    f.index, s.index = range(1, 61), range(1, 61)
    a.sort()
    return f, s, a


HAS_GROUP_KURTOSIS = hasattr(pd.api.typing.SeriesGroupBy, "kurt")
# The newest NumPy gives complex ones, which mean the plain loop.
HAS_REAL_EIGENVALUES = np.linalg.eigvals(np.eye(2)).dtype == float
LAWS = {"norm": (), "expon": (), "logistic": (), "t": (3,), "chi2": (3,), "gamma": (3,)}
LAWS |= {"lognorm": (1,), "f": (3, 4), "beta": (3, 4)}
GIVEN = (linear_model.LogisticRegression(), linear_model.Lasso(0.01))
GIVEN += (tree.DecisionTreeClassifier(max_depth=2), tree.DecisionTreeRegressor(max_depth=2))
NAMES = {"scipy": scipy, "statistics": statistics, "sm": sm, "smf": smf, "changed": changed}
NAMES |= {"metrics": metrics, "linear_model": linear_model, "preprocessing": preprocessing}
NAMES |= {"CONTINUOUS": [(getattr(scipy.stats, law), shape) for law, shape in LAWS.items()]}
NAMES |= {"GIVEN": [each.fit(DATA[["x"]], DATA.t) for each in GIVEN]}
NAMES |= {"HAS_GROUP_KURTOSIS": HAS_GROUP_KURTOSIS, "HAS_REAL_EIGENVALUES": HAS_REAL_EIGENVALUES}
SHORTHAND = {
    "s": "d.x - d.y.max()",
    "f": "d[['x', 'y']] * d.w.max()",
    "a": "d.x.values * d.w.max()",
    "m": "np.cov(d.x, d.w)",
    "G": "d.groupby('t')[['x', 'y']]",
    "H": "d.groupby('t').x",
    "X": "sm.add_constant(d.x)",
}


def statistics_of_results():
    for kind, fit in RESULTS.items():
        names = [name.partition(".")[2] for name in TWINS if name.startswith(f"{kind}.")]
        calls = (name + "()" * (name in ("cov_params", "conf_int", "predict")) for name in names)
        yield f"(M := {fit}) is None, " + ", ".join(f"M.{call}" for call in calls)


SOURCES = [
    ", ".join(f"({calls.replace('$', name)})" for name in names.split() or [""])
    for calls, names in CALLS.items()
]
SOURCES += statistics_of_results()


@cache
def entries_reached(source):
    """The entries whose twins the statistic used, once its values prove to be the plain calls'."""
    used = [name for name in SHORTHAND if name in compile(source, "", "eval").co_names]
    given = ", ".join(SHORTHAND[name] for name in used)
    statistic = function(f"(lambda {', '.join(used)}: ({source}))({given})", **NAMES)
    reached, by_twin = set(), standins._by_twin

    def noting(twin, call, /, *args, **keywords):
        reached.add(call.name)
        return by_twin(twin, call, *args, **keywords)

    def row(value):
        return output_of(value).numbers

    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings(action="ignore"):
        patch.setattr(standins, "_by_twin", noting)
        first = row(statistic(*BLOCK.real(0)))
        t = ByBlocks(statistic, row, len(first))(BLOCK, checks=False)[0]
        assert_same(t[-1:], row(statistic(*BLOCK.real(len(BLOCK) - 1)))[None])
    return reached


@pytest.mark.parametrize("source", SOURCES, ids=range(len(SOURCES)))
def test_the_calls_have_the_plain_values(source):
    assert entries_reached(source)


def test_every_entry_with_a_twin_is_reached():
    reached = set().union(*map(entries_reached, SOURCES))
    if not HAS_GROUP_KURTOSIS:
        reached |= {"SeriesGroupBy.kurt", "DataFrameGroupBy.kurt"}
    if not HAS_REAL_EIGENVALUES:
        reached |= {"numpy.linalg.eig", "numpy.linalg.eigvals"}
    assert not {name for name, twin in TWINS.items() if twin} - reached
