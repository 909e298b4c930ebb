"""Forty model-written statistics, for share.py."""

import itertools
import math

import numpy as np
import pandas as pd
from scipy import special, stats

PREDICTORS = ["weight", "horsepower", "year"]


def _diff_of_means(first, second):
    return np.mean(first) - np.mean(second)


def _ecdf(values):
    return np.sort(values), np.arange(1, len(values) + 1) / len(values)


def _logit(p):
    return math.log(p / (1 - p))


def geometric_sd(x):
    return np.exp(np.log(x).std(ddof=1))


def bowley_skewness(x):
    q1, q2, q3 = (np.quantile(x, p) for p in (0.25, 0.5, 0.75))
    return (q3 + q1 - 2 * q2) / (q3 - q1)


def l_moment_ratio(x):
    x = np.sort(x)
    n = x.size
    b1 = np.sum(np.arange(n) / (n - 1) * x) / n
    return (2 * b1 - x.mean()) / x.mean()


def summary_table(x):
    result = stats.describe(x)
    return result.mean, result.variance, result.skewness


def mean_without_outliers(x):
    z = np.abs(stats.zscore(x))
    return x[z < 2.5].mean()


def tolerance_limit(x):
    return np.mean(x) + stats.norm.ppf(0.95) * np.std(x, ddof=1)


def distance_from_normal(x):
    values, heights = _ecdf(x)
    return np.max(np.abs(heights - stats.norm.cdf(values, loc=x.mean(), scale=x.std())))


def shapiro_w(x):
    return stats.shapiro(x).statistic


def atkinson_index(x, epsilon=0.5):
    return 1 - np.power(np.mean(np.power(x, 1 - epsilon)), 1 / (1 - epsilon)) / np.mean(x)


def several_means(x):
    out = []
    for threshold in (15, 20, 25):
        out.append(np.mean(x[x > threshold] - threshold))
    return np.array(out)


def batch_means(x):
    return x.reshape(-1, 8).mean(axis=1).var(ddof=1)


def t_interval_width(x):
    low, high = stats.t.interval(0.95, df=len(x) - 1, loc=np.mean(x), scale=stats.sem(x))
    return high - low


def poisson_zero_share(counts):
    return stats.poisson.pmf(4, counts.mean()) - (counts == 4).mean()


def herfindahl(counts):
    return (pd.Series(counts).value_counts(normalize=True) ** 2).sum()


def omega_ratio(returns):
    return returns.clip(lower=0).sum() / -returns.clip(upper=0).sum()


def variance_ratio(returns, q=4):
    logs = np.log1p(returns)
    return logs.rolling(q).sum().var() / (q * logs.var())


def durbin_watson(returns):
    e = returns - returns.mean()
    return np.sum(np.diff(e) ** 2) / np.sum(e**2)


def cusum(returns):
    s = np.cumsum(returns.to_numpy() - returns.mean())
    return s.max() - s.min()


def strategy_profit(weekly):
    weekly = weekly.copy()
    weekly["position"] = np.sign(weekly["Lag2"])
    weekly["profit"] = weekly["position"] * weekly["Today"]
    return weekly["profit"].agg(["mean", "std"])


def brier_and_log_loss(weekly):
    y = weekly["Direction"].map({"Up": 1, "Down": 0})
    p = special.expit(0.2 + 0.06 * weekly["Lag2"])
    return {
        "brier": ((p - y) ** 2).mean(),
        "log_loss": -(y * np.log(p) + (1 - y) * np.log(1 - p)).mean(),
    }


def portfolio_risk(weekly):
    w = np.array([0.5, 0.3, 0.2])
    return np.sqrt(w.T @ weekly.loc[:, "Lag1":"Lag3"].cov() @ w)


def yearly_spread(weekly):
    by_year = weekly.groupby("Year").agg({"Today": "mean", "Volume": "sum"})
    return by_year["Today"].corr(by_year["Volume"])


def pairwise_differences(iris):
    means = iris.groupby("Species")["Petal.Length"].mean()
    return [means[a] - means[b] for a, b in itertools.combinations(means.index, 2)]


def intraclass_correlation(iris):
    groups = iris.groupby("Species")["Sepal.Width"]
    within, between = groups.var().mean(), groups.mean().var()
    return between / (between + within)


def explained_variance(iris):
    values = iris.iloc[:, :-1].values
    centred = values - values.mean(axis=0)
    s = np.linalg.svd(centred, full_matrices=False)[1]
    return (s**2 / np.sum(s**2))[:2]


def concordance(iris):
    a, b = iris["Sepal.Length"].values, iris["Petal.Length"].values
    return 2 * np.cov(a, b, bias=True)[0][1] / (a.var() + b.var() + (a.mean() - b.mean()) ** 2)


def centroid_distance(iris):
    centres = iris.groupby("Species").mean()
    return np.linalg.norm(centres.loc["setosa"] - centres.loc["virginica"])


def correlations_with_mpg(auto):
    return auto[["mpg", *PREDICTORS]].corr()["mpg"].drop("mpg")


def wald_estimator(auto, idx):
    d = auto.loc[idx].reset_index(drop=True)
    z = d["year"] > 76
    return _diff_of_means(d.mpg[z], d.mpg[~z]) / _diff_of_means(d.weight[z], d.weight[~z])


def variance_test(auto):
    groups = [auto.loc[auto["origin"] == k, "mpg"] for k in sorted(auto["origin"].unique())]
    return max(g.var() for g in groups) / min(g.var() for g in groups)


def best_cars_weight(auto):
    return auto.sort_values(by="mpg", ascending=False).head(20)["weight"].mean()


def u_statistic(auto):
    ranks = auto["mpg"].rank()
    n1, n2 = (auto.origin == 3).sum(), (auto.origin != 3).sum()
    return (ranks[auto.origin == 3].sum() - n1 * (n1 + 1) / 2) / (n1 * n2)


def cuped(auto):
    theta = np.cov(auto.mpg, auto.weight)[0, 1] / np.var(auto.weight, ddof=1)
    auto["adjusted"] = auto.mpg - theta * (auto.weight - auto.weight.mean())
    return auto.groupby("origin").adjusted.mean().diff().dropna().values


def distinct_models(auto):
    return auto.drop_duplicates("name").shape[0] / len(auto)


def quantile_effects(wage):
    q = wage.groupby("jobclass")["wage"].quantile([0.25, 0.5, 0.75]).unstack()
    return q.iloc[1] - q.iloc[0]


def log_odds_ratio(wage):
    insured = wage["health_ins"].str.contains("Yes")
    industrial = wage["jobclass"] == "1. Industrial"
    return _logit(insured[industrial].mean()) - _logit(insured[~industrial].mean())


def weighted_by_group(wage):
    return wage.groupby("health")[["wage", "age"]].apply(
        lambda g: np.average(g["wage"], weights=g["age"])
    )


def mutual_information(wage):
    joint = pd.crosstab(wage.jobclass, wage.health) / len(wage)
    independent = np.outer(joint.sum(axis=1), joint.sum(axis=0))
    return (joint * np.log2(joint / independent)).sum().sum()


def hazard_ratio(aml):
    totals = aml.groupby("group")[["cens", "time"]].sum()
    rate = totals.cens / totals.time
    return rate.iloc[1] / rate.iloc[0]


def kernel_regression(xy):
    k = np.exp(-0.5 * ((xy[:, 0][None, :] - np.array([2000, 3000])[:, None]) / 300) ** 2)
    return k @ xy[:, 1] / k.sum(axis=1)
