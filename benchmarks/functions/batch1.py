"""Forty model-written statistics, for share.py."""

import math
import statistics
import warnings

import numpy as np
import pandas as pd
from scipy import stats


def coefficient_of_variation(x):
    return statistics.stdev(x) / statistics.mean(x)


def median_by_hand(x):
    ordered = sorted(x)
    mid = len(ordered) // 2
    return (ordered[mid] + ordered[~mid]) / 2


def sharpe_ratio(returns, risk_free=0.02):
    excess = returns - risk_free / 52
    return np.sqrt(52) * excess.mean() / excess.std()


def max_drawdown(returns):
    wealth = (1 + returns).cumprod()
    return (wealth / wealth.cummax() - 1).min()


def expected_shortfall(returns):
    var = np.percentile(returns, 5)
    return var, returns[returns <= var].mean()


def rolling_volatility(returns):
    return returns.rolling(window=12).std().dropna().max()


def autocorrelation(returns):
    return [returns.autocorr(lag=k) for k in (1, 2)]


def mean_growth(weekly):
    return weekly["Volume"].pct_change().mean()


def top_decile_share(wage):
    top = wage["wage"].nlargest(len(wage) // 10)
    return top.sum() / wage["wage"].sum()


def lorenz_area(wage):
    d = wage.sort_values("wage")
    lorenz = d["wage"].cumsum() / d["wage"].sum()
    return 1 - 2 * np.trapezoid(lorenz, dx=1 / len(d))


def shannon_diversity(counts):
    _, n = np.unique(counts, return_counts=True)
    p = n / n.sum()
    return -np.sum(p * np.log(p))


def simpson_diversity(counts):
    p = np.bincount(counts) / len(counts)
    return 1 - np.sum(p**2)


def modal_bin(x):
    heights, edges = np.histogram(x, bins=np.arange(5, 55, 5))
    k = np.argmax(heights)
    return (edges[k] + edges[k + 1]) / 2


def ecdf_at_points(x):
    return np.searchsorted(np.sort(x), [15, 25, 35], side="right") / x.size


def weighted_median(xy):
    weights, values = xy[:, 0], xy[:, 1]
    order = np.argsort(values)
    cumulative = np.cumsum(weights[order])
    return values[order][np.searchsorted(cumulative, cumulative[-1] / 2)]


def five_numbers(auto):
    return auto["mpg"].describe()[["min", "25%", "50%", "75%", "max"]]


def commonest(auto):
    return auto["cylinders"].mode()[0]


def best_year(auto):
    return auto.groupby("year")["mpg"].mean().idxmax()


def interaction_contrast(wage):
    table = wage.pivot_table(values="wage", index="jobclass", columns="health", aggfunc="mean")
    return (table.iloc[1, 1] - table.iloc[1, 0]) - (table.iloc[0, 1] - table.iloc[0, 0])


def range_of_group_means(auto):
    means = auto.groupby("origin", as_index=False)["mpg"].mean()
    return means["mpg"].max() - means["mpg"].min()


def weighted_group_means(auto):
    g = auto.groupby("origin")["mpg"].agg(["mean", "count"]).reset_index()
    return np.average(g["mean"], weights=np.sqrt(g["count"]))


def heavy_cars(auto):
    cutoff = auto.weight.median()  # noqa: F841
    return auto.query("weight > @cutoff")["mpg"].mean()


def quartile_gap(auto):
    auto["quartile"] = pd.qcut(auto["weight"], 4, labels=False)
    means = auto.groupby("quartile")["mpg"].mean()
    return means[0] - means[3]


def graded(auto):
    z = (auto.mpg - auto.mpg.mean()) / auto.mpg.std()
    return np.select([z < -1, z > 1], [-1, 1], default=0).mean()


def kendall(auto):
    tau, _ = stats.kendalltau(auto["mpg"], auto["acceleration"])
    return tau


def ks_distance(auto):
    return stats.ks_2samp(auto.mpg[auto.origin == 2], auto.mpg[auto.origin == 3]).statistic


def cramers_v(wage):
    table = pd.crosstab(wage["education"], wage["jobclass"])
    chi2 = stats.chi2_contingency(table)[0]
    return np.sqrt(chi2 / (table.to_numpy().sum() * (min(table.shape) - 1)))


def odds_ratio(wage):
    (a, b), (c, d) = pd.crosstab(wage.jobclass, wage.health_ins).values
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.log((a * d) / (b * c))


def quiet_correlation(auto):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        r, _ = stats.pearsonr(auto["mpg"], auto["weight"])
    return np.arctanh(r)


def hedges_g(auto, corrected=True):
    a, b = (auto[auto["origin"] == k]["mpg"].values for k in (2, 3))
    dof = len(a) + len(b) - 2
    d = (a.mean() - b.mean()) / math.sqrt((a.var() * len(a) + b.var() * len(b)) / dof)
    if corrected is True:
        d *= 1 - 3 / (4 * dof - 1)
    return d


def cronbach_alpha(iris):
    items = iris.select_dtypes("number")
    k = items.shape[1]
    return k / (k - 1) * (1 - items.var(ddof=1).sum() / items.sum(axis=1).var(ddof=1))


def eta_squared(iris):
    y, grand = iris["Sepal.Length"], iris["Sepal.Length"].mean()
    between = 0
    for species in iris["Species"].unique():
        group = y[iris["Species"] == species]
        between += len(group) * (group.mean() - grand) ** 2
    return between / ((y - grand) ** 2).sum()


def cliffs_delta(auto):
    a = auto.loc[auto.origin == 2, "mpg"].to_numpy()
    b = auto.loc[auto.origin == 3, "mpg"].to_numpy()
    return np.sign(np.subtract.outer(a, b)).mean()


def outlier_share(x):
    q1, q3 = np.percentile(x, [25, 75])
    fence = 1.5 * (q3 - q1)
    return np.mean(np.logical_or(x < q1 - fence, x > q3 + fence))


def slope_and_intercept(xy):
    u, v = xy.T
    slope = np.sum((u - u.mean()) * (v - v.mean())) / np.sum((u - u.mean()) ** 2)
    return slope, v.mean() - slope * u.mean()


def theil_index(wage, i):
    y = np.asarray(wage["wage"])[i]
    return np.mean(y / np.mean(y) * np.log(y / np.mean(y)))


def winsorized_mean(x):
    return stats.mstats.winsorize(x, limits=[0.05, 0.05]).mean()


def lognormal_fit(x):
    mu, sigma = stats.norm.fit(np.log(x))
    return np.exp(mu + sigma**2 / 2)


def kaplan_meier(aml):
    survival = 1.0
    for t in np.unique(aml.time[aml.time <= 20]):
        deaths = ((aml.time == t) & (aml.cens == 1)).sum()
        survival *= 1 - deaths / (aml.time >= t).sum()
    return survival


def conversion_lift(wage):
    rates = (wage["wage"] > 120).groupby(wage["jobclass"]).mean()
    control, treated = rates.values
    return (treated - control) / control * 100
