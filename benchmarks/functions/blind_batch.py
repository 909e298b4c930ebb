"""Forty statistics for share.py, model-written without sight of the vocabulary."""

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import optimize, stats
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import mean_squared_error, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor


def median(lognormal):
    return np.median(lognormal)


def trim(lognormal):
    return stats.trim_mean(lognormal, 0.1)


def cv(medv):
    return medv.std() / medv.mean()


def p10(boston, i):
    return np.percentile(boston["medv"].iloc[i], 10)


def corr(normal_pairs, i):
    return np.corrcoef(normal_pairs[i, 0], normal_pairs[i, 1])[0, 1]


def spearman(auto):
    return stats.spearmanr(auto.mpg, auto.weight)[0]


def skewkurt(lognormal):
    return (stats.skew(lognormal), stats.kurtosis(lognormal))


def groupmeans(iris):
    return iris.groupby("Species")["Sepal.Length"].mean()


def props(wage):
    return wage["education"].value_counts(normalize=True).sort_index()


def kendall(carseats):
    return carseats["Sales"].corr(carseats["Price"], method="kendall")


def alpha_func(portfolio, idx):
    cov_ = np.cov(portfolio[["X", "Y"]].loc[idx], rowvar=False)
    return (cov_[1, 1] - cov_[0, 1]) / (cov_[0, 0] + cov_[1, 1] - 2 * cov_[0, 1])


def ratio(credit, indices):
    d = credit.iloc[indices]
    return d.Balance.sum() / d.Limit.sum()


def _pooled(a, b):
    na, nb = (len(a), len(b))
    return np.sqrt(((na - 1) * np.var(a, ddof=1) + (nb - 1) * np.var(b, ddof=1)) / (na + nb - 2))


def cohen(carseats):
    a = carseats.loc[carseats.US == "Yes", "Sales"]
    b = carseats.loc[carseats.US == "No", "Sales"]
    return (a.mean() - b.mean()) / _pooled(a, b)


def gini(wages):
    wages = np.sort(wages)
    n = wages.size
    k = np.arange(1, n + 1)
    return np.sum((2 * k - n - 1) * wages) / (n * wages.sum())


def sharpe(weekly):
    r = weekly["Today"] / 100
    sd = r.std()
    if sd == 0:
        return np.nan
    return np.sqrt(52) * r.mean() / sd


def cvar(today):
    v = np.quantile(today, 0.05)
    return {"VaR": -v, "ES": -today[today <= v].mean()}


def drawdown(weekly):
    w = (1 + weekly.Today / 100).cumprod()
    return (w / w.cummax() - 1).min()


def odds(default):
    t = pd.crosstab(default.student, default.default)
    return t.iloc[0, 0] * t.iloc[1, 1] / (t.iloc[0, 1] * t.iloc[1, 0])


def eig(measures):
    ev = np.linalg.eigvalsh(np.cov(measures.T))
    return ev[-1] / ev.sum()


def mad(lognormal):
    m = np.median(lognormal)
    return 1.4826 * np.median(np.abs(lognormal - m))


def mean_var(lognormal, i):
    s = lognormal[i]
    return np.array([s.mean(), s.var(ddof=1) / len(s)])


def welch(wage):
    t, _ = stats.ttest_ind(
        wage.query("jobclass == '1. Industrial'").wage,
        wage.query("jobclass == '2. Information'").wage,
        equal_var=False,
    )
    return t


def anova(iris):
    groups = [v["Sepal.Width"].values for _, v in iris.groupby("Species")]
    return stats.f_oneway(*groups).statistic


def cronbach(iris):
    items = iris.drop(columns="Species")
    k = items.shape[1]
    return k / (k - 1) * (1 - items.var(axis=0).sum() / items.sum(axis=1).var())


def plain(lognormal):
    total = 0
    for v in lognormal:
        total += v
    return total / len(lognormal)


def diffmed(auto):
    m = auto.groupby("origin").mpg.median()
    return m[3] - m[1]


def entropy(lognormal):
    c, _ = np.histogram(lognormal, bins=10)
    p = c / c.sum()
    p = p[p > 0]
    return float(-(p * np.log2(p)).sum())


def iqr_mean(lognormal):
    q1, q3 = np.percentile(lognormal, [25, 75])
    w = q3 - q1
    return lognormal[(lognormal > q1 - 1.5 * w) & (lognormal < q3 + 1.5 * w)].mean()


def auc(default):
    return roc_auc_score(default.default == "Yes", default.balance)


def kde_mode(lognormal):
    grid = np.linspace(0, 5, 100)
    return grid[np.argmax(stats.gaussian_kde(lognormal)(grid))]


def ols(auto, i):
    return smf.ols("mpg ~ horsepower + I(horsepower**2)", data=auto.iloc[i]).fit().params


def logit(default):
    X = sm.add_constant(default[["income", "balance"]])
    y = (default["default"] == "Yes").astype(int)
    return sm.GLM(y, X, family=sm.families.Binomial()).fit().params


def polyfit(auto):
    slope, intercept = np.polyfit(auto.horsepower, auto.mpg, 1)
    return (slope, intercept)


def r2(boston):
    X, y = (boston[["lstat", "rm"]], boston["medv"])
    m = LinearRegression()
    m.fit(X, y)
    return m.score(X, y)


def ridge(boston):
    p = make_pipeline(StandardScaler(), Ridge(alpha=1.0)).fit(
        boston.drop(columns="medv"), boston.medv
    )
    return p[-1].coef_


def acc(weekly):
    X = weekly[["Lag1", "Lag2"]].values
    y = weekly.Direction.values
    return np.mean(LogisticRegression().fit(X, y).predict(X) == y)


def oob(boston, i):
    tr = boston.iloc[i]
    te = boston.drop(index=np.unique(i))
    if len(te) == 0:
        return np.nan
    m = DecisionTreeRegressor(max_depth=3, random_state=0).fit(tr[["lstat", "rm"]], tr.medv)
    return mean_squared_error(te.medv, m.predict(te[["lstat", "rm"]]))


def mediation(auto):
    a = smf.ols("weight ~ cylinders", auto).fit().params["cylinders"]
    b = smf.ols("mpg ~ weight + cylinders", auto).fit().params["weight"]
    return a * b


def curve(auto):
    popt, _ = optimize.curve_fit(
        lambda t, a, b: a * np.exp(-b * t), auto.horsepower, auto.mpg, p0=(50, 0.01)
    )
    return popt


def pca(iris):
    return PCA(n_components=2).fit(iris.iloc[:, :4]).explained_variance_ratio_
