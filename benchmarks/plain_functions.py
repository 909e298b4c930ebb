"""Statistics written as ordinary Python functions, beside the same functions in R's boot.

Both sides draw the same resamples, so the standard errors must agree. The functions are
model-written. `functions/share.py` counts how many of a larger set run by blocks.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats
from sklearn.metrics import roc_auc_score
from timing import Job, Peer, seeded, times

from pyboot import boot, glm, lm
from pyboot.datasets import load

REPLICATES = 2000
# R refits a model in about a millisecond, so fewer of those keep the suite short.
REFITS = 1000


def variation(d, i):
    pay = d.wage.iloc[i]
    return pay.std() / pay.mean()


def decile_ratio(d, i):
    low, high = np.quantile(d.wage.to_numpy()[i], [0.1, 0.9])
    return high / low


def theil(d, i):
    share = d.wage.to_numpy()[i] / d.wage.to_numpy()[i].mean()
    return np.mean(share * np.log(share))


def share_below_line(d, i):
    pay = d.iloc[i].wage
    return (pay < 0.6 * pay.median()).mean()


def trimmed_mean(d, i):
    return stats.trim_mean(d.medv.iloc[i], 0.2)


def rank_correlation(d, i):
    rows = d.iloc[i]
    return rows.crim.corr(rows.medv, method="spearman")


def partial_correlation(d, i):
    precision = np.linalg.inv(d.iloc[i][["medv", "rm", "lstat"]].cov())
    return -precision[0, 1] / np.sqrt(precision[0, 0] * precision[1, 1])


def group_means(d, i):
    return d.iloc[i].groupby("origin").mpg.mean()


def welch(d, i):
    rows = d.iloc[i]
    early, late = rows.mpg[rows.year < 76], rows.mpg[rows.year >= 76]
    return stats.ttest_ind(early, late, equal_var=False).statistic


def auc(d, i):
    rows = d.iloc[i]
    return roc_auc_score(rows.origin == 1, rows.weight)


def quadratic(d, i):
    return np.polyfit(d.lstat.iloc[i], d.medv.iloc[i], 2)[::-1]


def t_values(d, i):
    fit = lm("medv ~ rm + lstat", d.iloc[i])
    return fit.coef / fit.se


def two_stages(d, i):
    rows = d.iloc[i].reset_index(drop=True)
    rows = rows.assign(instrumented=lm("weight ~ displacement", rows).fitted)
    return lm("mpg ~ instrumented", rows).coef


def odds_ratios(d, i):
    return np.exp(glm("Direction ~ Lag1 + Lag2", d.iloc[i], family="binomial").coef)


def statsmodels_r_squared(d, i):
    return smf.ols("medv ~ rm + np.log(lstat)", d.iloc[i]).fit().rsquared


def statsmodels_poisson(d, i):
    rows = d.iloc[i]
    x = sm.add_constant(rows[["weight", "year"]])
    return sm.GLM(rows.cylinders, x, family=sm.families.Poisson()).fit().params


def smoothed_mean(d, i):
    return d.Today.iloc[i].ewm(alpha=0.1, adjust=False).mean().iloc[-1]


# Each function's data set, and its body in R.
SUMMARIES = {
    variation: ("Wage", "pay <- d$wage[i]; sd(pay) / mean(pay)"),
    decile_ratio: ("Wage", "q <- quantile(d$wage[i], c(0.1, 0.9)); q[2] / q[1]"),
    theil: ("Wage", "share <- d$wage[i] / mean(d$wage[i]); mean(share * log(share))"),
    share_below_line: ("Wage", "pay <- d$wage[i]; mean(pay < 0.6 * median(pay))"),
    trimmed_mean: ("Boston", "mean(d$medv[i], trim = 0.2)"),
    rank_correlation: ("Boston", 'cor(d$crim[i], d$medv[i], method = "spearman")'),
    partial_correlation: (
        "Boston",
        'p <- solve(cov(d[i, c("medv", "rm", "lstat")])); -p[1, 2] / sqrt(p[1, 1] * p[2, 2])',
    ),
    group_means: ("Auto", "tapply(d$mpg[i], d$origin[i], mean)"),
    welch: (
        "Auto",
        "x <- d$mpg[i]; early <- d$year[i] < 76; t.test(x[early], x[!early])$statistic",
    ),
    auc: (
        "Auto",
        "y <- d$origin[i] == 1; (mean(rank(d$weight[i])[y]) - (sum(y) + 1) / 2) / sum(!y)",
    ),
    smoothed_mean: (
        "Weekly",
        'x <- d$Today[i]; stats::filter(0.1 * x, 0.9, "recursive", init = x[1])[length(x)]',
    ),
}
MODELS = {
    quadratic: ("Boston", "coef(lm(medv ~ lstat + I(lstat^2), d[i, ]))"),
    t_values: ("Boston", "coef(summary(lm(medv ~ rm + lstat, d[i, ])))[, 3]"),
    two_stages: (
        "Auto",
        "e <- d[i, ]; e$w <- fitted(lm(weight ~ displacement, e)); coef(lm(mpg ~ w, e))",
    ),
    odds_ratios: ("Weekly", "exp(coef(glm(Direction ~ Lag1 + Lag2, binomial, d[i, ])))"),
    statsmodels_r_squared: ("Boston", "summary(lm(medv ~ rm + log(lstat), d[i, ]))$r.squared"),
    statsmodels_poisson: ("Auto", "coef(glm(cylinders ~ weight + year, poisson, d[i, ]))"),
}


def _standard_errors(*arguments: Any) -> Any:
    return boot(*arguments).se


def jobs() -> Iterator[Job]:
    for R, functions in ((REPLICATES, SUMMARIES), (REFITS, MODELS)):
        for function, (data, body) in functions.items():
            in_r = f"set.seed(1); apply(boot({data}, function(d, i) {{{body}}}, {R})$t, 2, sd)"
            yield Job(
                f"`{function.__name__}`, {data}, R = {R:,}",
                seeded(partial(_standard_errors, load(data), function, R)),
                [Peer("R", in_r, 5)],
            )


def summarize(ratios: dict[str, float]) -> None:
    if ratios:
        print(f"\nThe median is {times(np.median(list(ratios.values())))} R; the target is 30x.")
