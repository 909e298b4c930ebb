"""Forty model-written statistics, for share.py."""

import math
from collections import Counter, namedtuple

import numpy as np
import pandas as pd
import scipy.stats as st
from numpy.linalg import eig, inv

Limits = namedtuple("Limits", "bias lower upper")


def _rmse(observed, predicted):
    return np.sqrt(np.mean(np.square(observed - predicted)))


def _standardize(frame):
    return frame.apply(lambda column: (column - column.mean()) / column.std())


def trimean(x):
    q = np.quantile(x, q=[0.25, 0.5, 0.75])
    return np.dot(q, [1, 2, 1]) / 4


def trimmed_by_hand(x, proportion=0.2):
    k = int(np.floor(proportion * len(x)))
    x = x.copy()
    x.sort()
    return x[k:-k].mean()


def mad_sigma(x):
    return st.median_abs_deviation(x, scale="normal")


def process_capability(x, lsl=5, usl=50):
    mu, s = np.mean(x), np.std(x, ddof=1)
    return min((usl - mu) / (3 * s), (mu - lsl) / (3 * s))


def t_statistic(x):
    n = x.shape[0]
    return (x.mean() - 23) / (x.std(ddof=1) / n**0.5)


def huber_location(x):
    mu = np.median(x)
    scale = 1.4826 * np.median(np.abs(x - mu))
    for _ in range(10):
        w = np.minimum(1, 1.345 * scale / np.maximum(np.abs(x - mu), 1e-12))
        mu = np.sum(w * x) / np.sum(w)
    return mu


def hill_estimator(x, k=40):
    top = np.sort(x)[::-1][: k + 1]
    return 1 / np.mean(np.log(top[:-1]) - np.log(top[-1]))


def gamma_moments(x):
    m, v = x.mean(), x.var()
    return dict(shape=m**2 / v, rate=m / v)  # noqa: C408


def density_at_point(x):
    h = 1.06 * x.std() * len(x) ** (-1 / 5)
    return np.mean(st.norm.pdf((20 - x) / h)) / h


def sample_range(x):
    lo, hi = min(x), max(x)
    return hi - lo


def share_of_commonest(counts):
    return Counter(counts).most_common(1)[0][1] / len(counts)


def richness(counts):
    return len(set(counts))


def dispersion_index(counts):
    assert len(counts) > 1
    return counts.var(ddof=1) / counts.mean() if counts.mean() else float("nan")


def sortino(returns):
    downside = returns[returns < 0]
    return returns.mean() / np.sqrt((downside**2).sum() / len(returns))


def annual_return(returns):
    return (1 + returns).prod() ** (52 / returns.count()) - 1


def lag_one(returns):
    r = returns.values - returns.values.mean()
    return np.correlate(r[:-1], r[1:])[0] / np.dot(r, r)


def runs(returns):
    up = returns > 0
    return (up != up.shift()).sum()


def market_beta(weekly):
    cov = weekly[["Today", "Lag1"]].cov()
    return cov.loc["Today", "Lag1"] / cov.loc["Lag1", "Lag1"]


def minimum_variance_weights(weekly):
    sigma = weekly.filter(like="Lag").cov().to_numpy()
    ones = np.ones(len(sigma))
    w = inv(sigma) @ ones
    return w / w.sum()


def hit_rate(weekly):
    predicted = np.where(weekly.Lag1 < 0, "Up", "Down")
    return (predicted == weekly.Direction).mean()


def f1_score(weekly):
    actual, predicted = weekly.Direction.eq("Up"), weekly.Lag2.gt(0)
    tp, fp, fn = (
        (actual & predicted).sum(),
        (~actual & predicted).sum(),
        (actual & ~predicted).sum(),
    )
    precision, recall = tp / (tp + fp), tp / (tp + fn)
    return 2 * precision * recall / (precision + recall) if precision + recall > 0 else 0.0


def skill_score(weekly):
    return 1 - _rmse(weekly.Today, 0.1 * weekly.Lag2) / _rmse(weekly.Today, weekly.Today.mean())


def bland_altman(iris):
    diff = iris["Sepal.Length"].sub(iris["Petal.Length"])
    return Limits(diff.mean(), diff.mean() - 1.96 * diff.std(), diff.mean() + 1.96 * diff.std())


def largest_eigenvalue(iris):
    values, _ = eig(np.cov(iris.drop("Species", axis=1).T))
    return max(values) / sum(values)


def mean_correlation(iris):
    r = iris.corr(numeric_only=True).values
    return r[np.triu_indices_from(r, k=1)].mean()


def composite_score(iris):
    return _standardize(iris.iloc[:, 0:4]).mean(axis=1).quantile(0.9)


def anova_f(iris):
    samples = [g["Sepal.Width"].values for _, g in iris.groupby("Species")]
    return st.f_oneway(*samples)[0]


def mahalanobis_distance(iris):
    a = iris[iris.Species == "versicolor"].iloc[:, :4]
    b = iris[iris.Species == "virginica"].iloc[:, :4]
    delta, pooled = a.mean() - b.mean(), (a.cov() + b.cov()) / 2
    return math.sqrt(delta @ np.linalg.solve(pooled, delta))


def partial_correlation(auto, indices):
    sample = auto.iloc[indices, :]
    precision = np.linalg.pinv(sample[["mpg", "weight", "year"]].corr())
    return -precision[0, 1] / np.sqrt(precision[0, 0] * precision[1, 1])


def difference_in_differences(auto):
    auto = auto.assign(post=auto.year >= 76, treated=(auto.origin == 1).astype(int))
    m = auto.groupby(["treated", "post"])["mpg"].mean()
    return (m[1, True] - m[1, False]) - (m[0, True] - m[0, False])


def ratio_of_medians(auto):
    medians = auto.groupby("origin").mpg.median().to_dict()
    return medians[3] / medians[1]


def power_to_weight(auto):
    return auto.apply(lambda row: row["horsepower"] / row["weight"], axis=1).median()


def within_group_sd(auto):
    centred = auto.groupby("origin")["mpg"].transform(lambda g: g - g.mean())
    return centred.std()


def post_stratified_mean(wage):
    population = pd.Series({"1. Industrial": 0.4, "2. Information": 0.6})
    return (wage.groupby("jobclass").wage.mean() * population).sum()


def relative_risk(wage):
    insured = wage.groupby("jobclass")["health_ins"].apply(lambda s: (s == "1. Yes").mean())
    return insured.iloc[1] / insured.iloc[0]


def age_profile(wage):
    bands = pd.cut(wage.age, bins=[0, 30, 45, 60, 100], labels=["young", "mid", "late", "old"])
    return wage.groupby(bands, observed=True).wage.mean()


def poverty_gap(wage):
    line = 0.6 * wage.wage.median()
    return ((line - wage.wage) / line).clip(lower=0).mean()


def cohens_kappa(wage):
    table = pd.crosstab(wage.health, wage.health_ins, normalize=True).to_numpy()
    expected = table.sum(0) @ table.sum(1)
    return (np.trace(table) - expected) / (1 - expected)


def normal_equations(xy):
    design = np.vstack([np.ones(len(xy)), xy[:, 0]]).T
    return inv(design.T.dot(design)).dot(design.T).dot(xy[:, 1])


def circular_mean(xy):
    angles = np.deg2rad(xy[:, 1] * 5)
    return np.angle(np.mean(np.exp(1j * angles)))
