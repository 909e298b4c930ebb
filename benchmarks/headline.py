"""The everyday jobs, beside R and the fastest Python peers.

Where a peer draws other resamples, answers are compared within their Monte Carlo error.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import peers
from scipy import stats
from timing import Job, Peer, seeded

import pyboot
from pyboot import boot, boot_ci, boot_pval, cv_glm, lm, mvrnorm, rnorm
from pyboot.datasets import load

Auto, Default, Weekly = load("Auto"), load("Default"), load("Weekly")
Portfolio, iris = load("Portfolio"), load("iris")
ALPHA = "(var(Y) - cov(X, Y)) / (var(X) + var(Y) - 2 * cov(X, Y))"
_R_SE = "set.seed(1); apply(boot({}, function(d, i) {}, {})$t, 2, sd)"


def summaries() -> Iterator[Job]:
    xy = seeded(lambda: mvrnorm(1000, [0, 0], [[9, -4.5], [-4.5, 4]]))()
    yield Job(
        "correlation, n = 1,000, R = 10,000, BCa",
        lambda: boot_ci(boot(xy, "cor(V1, V2)", 10_000, rng=1), type="bca").bca,
        [
            Peer(
                "SciPy",
                lambda: (
                    peers.scipy_bootstrap(
                        tuple(xy.T.copy()), peers.correlation, 10_000, "BCa", 50
                    ).confidence_interval
                ),
                3,
                0.01,
            )
        ],
    )
    yield Job(
        "the same after `set_seed`",
        seeded(lambda: boot_ci(boot(xy, "cor(V1, V2)", 10_000), type="bca").bca),
        [
            Peer(
                "R",
                "set.seed(1); b <- boot(X, function(d, i) cor(d[i, 1], d[i, 2]), 10000); "
                'boot.ci(b, type = "bca")$bca[4:5]',
                30,
            )
        ],
        "set.seed(1); X <- mvrnorm(1000, c(0, 0), matrix(c(9, -4.5, -4.5, 4), 2))",
    )
    x = seeded(lambda: rnorm(100_000))()
    yield Job(
        "mean, n = 100,000, R = 1,000",
        lambda: boot(x, np.mean, 1000, rng=1).se,
        [
            Peer("rapidstats", lambda: peers.rapidstats_mean(x, 1000) / 3.92, 2, 0.15),
            Peer(
                "SciPy",
                lambda: peers.scipy_bootstrap((x,), np.mean, 1000, "percentile", 2).standard_error,
                2,
                0.15,
            ),
            Peer("R", _R_SE.format("x", "mean(d[i])", 1000), rtol=0.15),
        ],
        "set.seed(1); x <- rnorm(1e5)",
    )
    yield Job(
        "median, n = 1,000, R = 10,000",
        lambda: boot(x[:1000], np.median, 10_000, rng=1).se,
        [
            Peer(
                "SciPy",
                lambda: (
                    peers.scipy_bootstrap(
                        (x[:1000],), np.median, 10_000, "percentile", 100
                    ).standard_error
                ),
                3,
                0.05,
            ),
            Peer("R", _R_SE.format("x", "median(d[i])", 10_000), rtol=0.05),
        ],
        "set.seed(1); x <- rnorm(1000)",
    )


def coefficients() -> Iterator[Job]:
    line = _R_SE.format("Auto", "coef(lm(mpg ~ horsepower, d, subset = i))", 1000)
    yield Job(
        "linear coefficients, Auto, R = 1,000",
        lambda: boot(Auto, "mpg ~ horsepower", 1000, rng=1).se,
        [
            Peer("R", line, 100, 0.15),
            Peer(
                "statsmodels",
                lambda: peers.statsmodels_line(
                    Auto.horsepower.to_numpy(), Auto.mpg.to_numpy(), 1000
                ),
                2,
                0.15,
            ),
        ],
    )
    yield Job(
        "the same after `set_seed`",
        seeded(lambda: boot(Auto, "mpg ~ horsepower", 1000).se),
        [Peer("R", line, 100)],
    )
    yield Job(
        "the same by a function that calls `lm`",
        seeded(lambda: boot(Auto, lambda d, i: lm("mpg ~ horsepower", d, subset=i).coef, 1000).se),
        [Peer("R", line, 100)],
    )
    x, y = Default[["income", "balance"]].to_numpy(), (Default.default == "Yes").to_numpy(float)
    formula = "default ~ income + balance"
    yield Job(
        "logistic coefficients, Default, R = 1,000",
        lambda: boot(Default, formula, 1000, family="binomial", rng=1).se[1:],
        [Peer("glum", lambda: peers.glum_logistic(x, y, 1000), 10, 0.15)],
    )
    yield Job(
        "the same after `set_seed`",
        seeded(lambda: boot(Default, formula, 1000, family="binomial").se),
        [
            Peer(
                "R",
                _R_SE.format("Default", f"coef(glm({formula}, binomial, d, subset = i))", 1000),
                100,
            )
        ],
    )


def wild_clusters() -> Iterator[Job]:
    generator, g = np.random.default_rng(1), np.arange(40).repeat(500)
    x, z, noise = generator.normal(size=(3, 40))[:, g] + generator.normal(size=(3, len(g)))
    data = pd.DataFrame({"g": g, "x": x, "z": z, "y": z + noise})
    yield Job(
        "wild cluster test, 40 clusters of 500, R = 9,999",
        lambda: boot_pval(boot(data, "y ~ z + x", 9999, sim="wild", cluster="g", rng=1), index="x"),
        [
            Peer(
                "wildboottest",
                lambda: peers.wildboottest_p(data[["z", "x"]], data.y, data.g, 9999),
                10,
                0.1,
            )
        ],
    )


def cross_validation() -> Iterator[Job]:
    yield Job(
        "leave-one-out, Auto, degrees 1 to 10",
        lambda: [cv_glm(Auto, f"mpg ~ poly(horsepower, {d})").delta for d in range(1, 11)],
        [
            Peer(
                "R",
                "lapply(1:10, function(d) cv.glm(Auto, glm(mpg ~ poly(horsepower, d), "
                "data = Auto))$delta)",
                100,
            )
        ],
    )
    lags, up = Weekly[["Lag1", "Lag2"]].to_numpy(), (Weekly.Direction == "Up").to_numpy(float)
    yield Job(
        "logistic leave-one-out, Weekly",
        lambda: cv_glm(Weekly, "Direction ~ Lag1 + Lag2", family="binomial").delta[0],
        [
            Peer(
                "R", "cv.glm(Weekly, glm(Direction ~ Lag1 + Lag2, binomial, Weekly))$delta[1]", 100
            ),
            Peer("scikit-learn", lambda: peers.sklearn_brier(lags, up, np.arange(len(up))), 100),
        ],
    )
    ten_fold = seeded(lambda: cv_glm(Default, "default ~ income + balance", 10, family="binomial"))
    x, y = Default[["income", "balance"]].to_numpy(), (Default.default == "Yes").to_numpy(float)
    folds = ten_fold().folds.to_numpy()
    yield Job(
        "logistic 10-fold, Default",
        lambda: ten_fold().delta[0],
        [
            Peer("scikit-learn", lambda: peers.sklearn_brier(x, y, folds), 4),
            Peer(
                "R",
                "set.seed(1); cv.glm(Default, glm(default ~ income + balance, binomial, "
                "Default), K = 10)$delta[1]",
                100,
            ),
        ],
    )


def validation() -> Iterator[Job]:
    formula = "Direction ~ Lag1 + Lag2 + Volume"
    rms = 'set.seed(1); validate(fit, B = 200)[c("B", "Intercept", "Slope"), "index.corrected"]'
    yield Job(
        "`validate`, logistic, Weekly, R = 200",
        seeded(lambda: pyboot.validate(Weekly, formula, 200, family="binomial").corrected[1:]),
        [Peer("rms", rms, 30, 1e-5)],
        f"library(rms); fit <- lrm({formula}, Weekly, x = TRUE, y = TRUE)",
    )
    yield Job(
        "`confint` of its cross-validation, 11,000 refits",
        lambda: cv_glm(Weekly, formula, 10, family="binomial", rng=1).confint(),
    )


def tuning() -> Iterator[Job]:
    def knn() -> float:
        control = pyboot.train_control("repeatedcv", number=5, repeats=5)
        fit = pyboot.train(
            "Species ~ .", iris, method="knn", tr_control=control, tune_grid={"k": range(1, 26)}
        )
        return fit.results.Accuracy.max()

    caret = """set.seed(1); max(train(Species ~ ., iris, method = "knn",
        tuneGrid = data.frame(k = 1:25),
        trControl = trainControl("repeatedcv", number = 5, repeats = 5))$results$Accuracy)"""
    yield Job(
        "KNN, iris, 25 values of k, 5 x 5-fold",
        seeded(knn),
        [
            Peer("caret", caret, 20, 0.005),
            Peer("scikit-learn", lambda: peers.sklearn_knn(iris), 2, 0.03),
        ],
        "library(caret)",
    )


def alpha(data: Any, index: Any) -> float:
    X, Y = data.X[index], data.Y[index]
    c = np.cov(X, Y)
    return (c[1, 1] - c[0, 1]) / (c[0, 0] + c[1, 1] - 2 * c[0, 1])


def shapiro(x: Any, index: Any) -> float:
    return stats.shapiro(x[index]).statistic


def slow(x: Any, index: Any) -> float:
    return sum(v * v for _ in range(300) for v in x[index].tolist())


def functions() -> Iterator[Job]:
    in_r = _R_SE.format("Portfolio", "{X <- d$X[i]; Y <- d$Y[i]; " + ALPHA + "}", 10_000)
    yield Job(
        "portfolio, R = 10,000, as an expression",
        seeded(lambda: boot(Portfolio, ALPHA, 10_000).se),
        [Peer("R", in_r, 3)],
    )
    yield Job(
        "the same as a pandas function",
        seeded(lambda: boot(Portfolio, alpha, 10_000).se),
        [Peer("R", in_r, 5)],
    )
    x = Auto.mpg.to_numpy()
    yield Job(
        "a function outside the vocabulary, R = 2,000",
        lambda: boot(x, shapiro, 2000, rng=1).se,
        [Peer("bare loop", lambda: peers.bare_loop(x, shapiro, 2000), 0.91, 0.1)],
    )
    yield Job(
        "a slow one, R = 500, on two running workers",
        lambda: boot(x, slow, 500, rng=1, n_jobs=2).se,
        [Peer("bare loop", lambda: peers.bare_loop(x, slow, 500), 1.7, 0.15)],
    )


def jobs() -> Iterator[Job]:
    refitting = coefficients, wild_clusters, cross_validation, validation, tuning
    for group in (summaries, *refitting, functions):
        yield from group()
