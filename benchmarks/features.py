"""Tests, derived results, validation and `train`'s plans, through each interface, beside R.

Where R has no such function, its side is the plain loop of refits that the method needs.
Only times are compared here: the tests compare the answers.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from timing import Job, seeded
from wide import Case, beside_r, shared_with_r, simulated

from pyboot import (
    boot,
    boot_ci,
    boot_pval,
    compare,
    cv_glm,
    lm,
    rgamma,
    train,
    train_control,
    validate,
)

ROWS = 200, 10_000
R = 999
LINE, LOGIT, SPLINE = "y ~ x0 + x1 + x2", "b ~ x0 + x1 + x2", "b ~ ns(x0, 3) + x1"


def _in_boot(value: str) -> str:
    return f"boot(d, function(d, i) {{m <- lm({LINE}, d, subset = i); {value}}}, R)"


def _tests(d: pd.DataFrame) -> Iterator[Case]:
    wild = partial(boot, d, R=R, sim="wild")
    in_r = f'sandwich::vcovBS(lm({LINE}, d), {{}}, R = R, type = "wild")'
    by_rows, by_site = in_r.format("NULL"), in_r.format("d$site")
    yield Case("wild test, by rows", lambda: boot_pval(wild(LINE), index="x1"), by_rows, R)
    clusters = partial(wild, cluster="site")
    yield Case("wild tests, 20 clusters", lambda: boot_pval(clusters(LINE)), by_site, R)
    yield Case("their intervals, from a fit", lambda: boot_ci(clusters(lm(LINE, d))), by_site, R)
    shuffled = partial(boot, d, R=R, sim="permutation", permute="x1")
    in_r = "replicate(R, {{d$x1 <- sample(d$x1); coef(summary({}))}})"
    linear, logistic = in_r.format(f"lm({LINE}, d)"), in_r.format(f"glm({LOGIT}, binomial, d)")
    yield Case("permutation test, linear", lambda: boot_pval(shuffled(LINE)), linear, R)
    yield Case(
        "the same, logistic", lambda: boot_pval(shuffled(LOGIT, family="binomial")), logistic, R
    )
    survey = partial(boot, d.assign(g=d.site // 2), "mean(y)", R, strata="g", cluster="site")
    in_r = """by_site <- split(d$y, d$site)
        boot(1:20, function(u, i) mean(unlist(by_site[i], FALSE, FALSE)), R, strata = 0:19 %/% 2)"""
    yield Case("a mean, two clusters a stratum", survey, in_r, R)


def _derived(d: pd.DataFrame) -> Iterator[Case]:
    run, ratio = partial(boot, d, LINE, R), _in_boot("coef(m)[3] / coef(m)[2]")
    yield Case("`derive`, an expression", lambda: run().derive("x1 / x0"), ratio, R)
    yield Case("`derive`, a function", lambda: run().derive(lambda k: k.x1 / k.x0), ratio, R)
    in_r = "new <- d[1:50, ]; " + _in_boot("predict(m, new)")
    yield Case("`predict`, 50 rows", lambda: run().predict(d.head(50)), in_r, R)
    for sim, method in (("ordinary", "case"), ("residual", "residual")):
        in_r = f"""library(car)
            Boot(lm({LINE}, d), function(m) summary(m)$r.squared, R = R, method = "{method}")"""
        yield Case(f"`f=`, {sim}", partial(run, f=lambda m: m.r_squared, sim=sim), in_r, R)
    fit, in_r = smf.rlm(LINE, d).fit(), f"boot(d, function(d, i) coef(rlm({LINE}, d[i, ])), R)"
    yield Case("statsmodels' `rlm`, R = 99", partial(boot, d, fit, 99), in_r, 99)


def _samples(d: pd.DataFrame) -> Iterator[Case]:
    run = partial(boot, (d.y[d.b == 0].to_numpy(), d.y[d.b == 1].to_numpy()), R=R)
    in_r = "a <- d$b == 0; boot(d$y, function(y, i) {0}(y[i[a]]) - {0}(y[i[!a]]), R, {1})"
    means, medians = (in_r.format(f, "strata = d$b") for f in ("mean", "median"))
    yield Case("two samples, an expression", partial(run, "mean(x) - mean(y)"), means, R)
    by_function = partial(run, lambda x, y: np.median(x) - np.median(y))
    yield Case("two samples, a function", by_function, medians, R)
    pooled = partial(run, "mean(x) - mean(y)", sim="permutation")
    yield Case("two samples, permuted", pooled, in_r.format("mean", '"permutation"'), R)


def _parametric(d: pd.DataFrame) -> Iterator[Case]:
    counts = d.assign(k=10 * d.k + d.b)  # R's Poisson draws change method at a mean of 10
    for name, family, response, draw in (
        ("Poisson", "poisson", "k", "rpois(nrow(d), mu)"),
        ("gamma", 'Gamma("log")', "u", "rgamma(nrow(d), 10, 10 / mu)"),
    ):
        fit = f"glm({response} ~ x0, {family}, e)"
        in_r = f"""e <- transform(d, k = 10 * k + b); mu <- fitted({fit})
            boot(e, function(e) coef({fit}), R, "parametric",
                 ran.gen = function(e, mle) {{e${response} <- {draw}; e}})"""
        ours = partial(boot, counts, f"{response} ~ x0", 299, family=family, sim="parametric")
        yield Case(f"parametric, {name}, R = 299", ours, in_r, 299)
    own = partial(boot, d.u.to_numpy(), np.mean, 299, sim="parametric", mle=10)
    yield Case(
        "a mean of `ran_gen`'s gamma draws, R = 299",
        partial(own, ran_gen=lambda x, shape: rgamma(len(x), shape)),
        'boot(d$u, mean, R, "parametric", ran.gen = function(x, k) rgamma(length(x), k), mle = 10)',
        299,
    )


def _validation(d: pd.DataFrame) -> Iterator[Case]:
    for name, formula, family, fit in (
        ("linear", LINE, "gaussian", f"ols({LINE}"),
        ("logistic", LOGIT, "binomial", f"lrm({LOGIT}"),
        ("logistic, a spline", SPLINE, "binomial", "lrm(b ~ rms::rcs(x0, 4) + x1"),
    ):
        ours = partial(validate, d, formula, 200, family=family)
        in_r = f"rms::validate(rms::{fit}, d, x = TRUE, y = TRUE), B = R)"
        yield Case(f"`validate`, {name}, R = 200", ours, in_r, 200, 30)
    for name, formula, family, repeats in (
        ("linear", LINE, "gaussian", 200),
        ("logistic", LOGIT, "binomial", 50),
        ("logistic, a spline", SPLINE, "binomial", 5),
    ):
        refits = 55 * repeats  # one for each of 10 folds, and for each pair of them
        in_r = f"""replicate(R, {{held <- sample(nrow(d), nrow(d) / 5)
            predict(glm({formula}, {family}, d[-held, ]), d[held, ], "response")}})"""
        ours = partial(_confint, d, formula, family, repeats)
        yield Case(f"`confint`, {name}, {refits:,} refits", ours, in_r, refits)
    in_r = f"""full <- glm({LINE}, data = d); small <- glm(y ~ x0, data = d)
        replicate(R, c(cv.glm(d, full, K = 10)$delta, cv.glm(d, small, K = 10)$delta))"""
    yield Case("`compare` of two `cv_glm`, 10 x 10-fold", partial(_compare, d), in_r, 10)


def _confint(d: pd.DataFrame, formula: str, family: str, repeats: int) -> Any:
    return cv_glm(d, formula, 10, family=family).confint(repeats=repeats)


def _compare(d: pd.DataFrame) -> Any:
    full = cv_glm(d, LINE, 10, repeats=10, rng=1)
    return compare(full=full, small=cv_glm(d, "y ~ x0", 10, repeats=10, rng=1))


def _plans(d: pd.DataFrame) -> Iterator[Case]:
    window, step = len(d) // 2, len(d) // 50
    slices = {"initial_window": window, "horizon": step, "skip": step - 1}
    plans = {
        '"boot632"': (train_control("boot632"), '"boot632"'),
        '"optimism_boot"': (train_control("optimism_boot"), '"optimism_boot"'),
        '"timeslice"': (
            train_control("timeslice", **slices),
            f'"timeslice", initialWindow = {window}, horizon = {step}, skip = {step - 1}',
        ),
        'sampling="down"': (train_control("cv", sampling="down"), '"cv", sampling = "down"'),
    }
    formula = "factor(b) ~ x0 + x1 + x2"
    for name, (control, arguments) in plans.items():
        in_r = f'train({formula}, d, method = "glm", trControl = trainControl({arguments}))'
        ours = partial(train, formula, d, method="glm", tr_control=control)
        yield Case(f"`train`, logistic, `{name}`", ours, in_r)


def jobs() -> Iterator[Job]:
    for n in ROWS:
        d = simulated(n, 3).assign(site=np.arange(n) % 20)
        with shared_with_r(d) as setup:
            for group in (_tests, _derived, _samples, _parametric, _validation, _plans):
                for case in group(d):
                    yield Job(f"{n:,} rows: {case.name}", seeded(case.ours), beside_r(case), setup)
