"""Every scheme, family, interval, cost and `train` method, at many sizes, beside R.

The number of replicates falls as the data grows, so that R finishes; both sides get the same.
Only times are compared here: the tests compare the answers.
"""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from timing import Job, Peer

import pyboot
from pyboot import boot, boot_ci, cv_glm, set_seed, tsboot

SIZES = [
    (30, 2),
    (30, 20),
    (1000, 2),
    (1000, 20),
    (1000, 200),
    (100_000, 2),
    (100_000, 20),
    (100_000, 200),
]
FAMILIES = {
    "gaussian": "y",
    "binomial": "b",
    'binomial("probit")': "b",
    "poisson": "k",
    'Gamma("log")': "u",
    'inverse.gaussian("log")': "u",
}
_R_COSTS = {
    "mse": "mean((y - p)^2)",
    "mae": "mean(abs(y - p))",
    "misclassification": "mean(abs(y - p) > 0.5)",
    "log_loss": "-mean(y * log(p) + (1 - y) * log(1 - p))",
    "deviance": "mean(binomial()$dev.resids(y, p, 1))",
}
_R_CLUSTERS = """rows <- split(seq_len(nrow(d)), d$id)
    boot(seq_along(rows), function(u, i) f(d, unlist(rows[i], use.names = FALSE)), %d)"""


class Case(NamedTuple):
    """`ours` takes the keyword `rng`."""

    name: str
    ours: Callable[..., Any]
    in_r: str


def simulated(n: int, p: int) -> pd.DataFrame:
    rng = np.random.default_rng(1)
    x = rng.normal(size=(n, p))
    eta, rows = 0.5 * x[:, 0], np.arange(n)
    return (
        pd.DataFrame(x)
        .add_prefix("x")
        .assign(
            y=eta + rng.normal(size=n),
            b=rng.binomial(1, 1 / (1 + np.exp(-eta))),
            k=rng.poisson(np.exp(1 + eta)),
            u=rng.gamma(10, np.exp(eta) / 10),
            g=rows % 3,
            id=rows // 3,
        )
    )


def _schemes(d: pd.DataFrame, statistic: str, f: str, R: int) -> Iterator[Case]:
    """`f` is the statistic as the body of an R function of d and i."""
    run, start = partial(boot, d, statistic, R), f"f <- function(d, i) {f}; "
    for sim in ("ordinary", "balanced"):
        yield Case(sim, partial(run, sim=sim), f'{start}boot(d, f, {R}, "{sim}")')
    yield Case(
        "antithetic",
        partial(run, sim="antithetic", L=d.y),
        f'{start}boot(d, f, {R}, "antithetic", L = d$y)',
    )
    yield Case(
        "permutation",
        partial(run, sim="permutation", permute="x0"),
        f'{start}boot(d, f, {R}, "permutation")',
    )
    yield Case("simple", partial(run, simple=True), f"{start}boot(d, f, {R}, simple = TRUE)")
    yield Case("strata", partial(run, strata="g"), f"{start}boot(d, f, {R}, strata = d$g)")
    yield Case("clusters", partial(run, cluster="id"), start + _R_CLUSTERS % R)
    yield Case("bayesian", partial(run, sim="bayesian"), f"{start}boot(d, f, {R})")
    for sim in ("fixed", "geom"):
        in_r = f'{start}tsboot(seq_len(nrow(d)), function(i) f(d, i), {R}, 10, "{sim}")'
        yield Case(f"{sim} blocks", partial(tsboot, d, statistic, R, 10, sim), in_r)


def _expressions(d: pd.DataFrame, R: int) -> Iterator[Case]:
    for case in _schemes(d, "cor(x0, y)", "cor(d$x0[i], d$y[i])", R):
        yield case._replace(name=f"correlation, {case.name}")
    for text in (
        "mean(y)",
        "median(y)",
        "median(abs(y - median(y)))",
        "mean(y[y > mean(y)])",
        "mean(y, trim = 0.1)",
    ):
        yield Case(
            text, partial(boot, d, text, R), f"boot(d$y, function(x, i) {{y <- x[i]; {text}}}, {R})"
        )
    for kind in ("norm", "basic", "stud", "perc", "bca")[: 5 if len(d) < 10**4 else 4]:
        in_r = f'boot.ci(boot(d$y, function(y, i) c(mean(y[i]), var(y[i])), {R}), type = "{kind}")'
        yield Case(f"{kind} interval", partial(_interval, d, R, kind), in_r)


def _interval(d: pd.DataFrame, R: int, kind: str, rng: Any) -> Any:
    return boot_ci(boot(d, "c(mean(y), var(y))", R, rng=rng), type=kind, index=0, var_index=1)


def _models(d: pd.DataFrame, terms: str, R: int) -> Iterator[Case]:
    line = f"y ~ {terms}"
    for case in _schemes(d, line, f"coef(lm({line}, d, subset = i))", R):
        yield case._replace(name=f"linear, {case.name}")
    new_responses = f"""m <- lm({line}, d); replicate({R}, {{
        e <- d; e$y <- fitted(m) + sample(resid(m), replace = TRUE); coef(lm({line}, e))}})"""
    for sim in ("residual", "wild", "parametric"):
        yield Case(f"linear, {sim}", partial(boot, d, line, R, sim=sim), new_responses)
    for family, response in FAMILIES.items():
        formula = f"{response} ~ {terms}"
        in_r = f"boot(d, function(d, i) coef(glm({formula}, {family}, d, subset = i)), {R})"
        yield Case(f"boot, {family}", partial(boot, d, formula, R, family=family), in_r)


def _validation(d: pd.DataFrame, terms: str, K: int, each: bool) -> Iterator[Case]:
    for folds, name in [(K, f"{K}-fold"), (len(d), "leave-one-out")][: 1 + each]:
        models = [(f"{response} ~ {terms}", family, "mse") for family, response in FAMILIES.items()]
        models += [(f"b ~ {terms}", "binomial", cost) for cost in list(_R_COSTS)[1:]]
        models += [(f"y ~ {terms} - x0 + ns(x0, df = 3)", "gaussian", "mae")]
        for formula, family, cost in models:
            in_r = (
                f"cv.glm(d, glm({formula}, {family}, d), function(y, p) {_R_COSTS[cost]}, {folds})"
            )
            label = f"{name}, {family}, {cost}" + ", spline" * ("ns(" in formula)
            yield Case(label, partial(cv_glm, d, formula, folds, family=family, cost=cost), in_r)


def _training(d: pd.DataFrame, terms: str, K: int, p: int) -> Iterator[Case]:
    methods = ["lm", "glm", "lda", *["qda"] * (len(d) > 4 * p), *["knn"] * (len(d) < 10**4)]
    for method in methods:
        formula = f"{'y' if method == 'lm' else 'factor(b)'} ~ {terms}"
        control = f'caret::trainControl("cv", {K})'
        in_r = f'caret::train({formula}, d, method = "{method}", trControl = {control})'
        yield Case(f"train, {method}", partial(_train, formula, d, method, K), in_r)
    if p == 2:
        in_r = f"""for (held in split(seq_len(nrow(d)), seq_len(nrow(d)) %% {K}))
            predict(smooth.spline(d$x0[-held], d$y[-held], df = 5, all.knots = TRUE), d$x0[held])"""
        spline = partial(_train, "y ~ x0", d, "smooth_spline", K, tune_grid={"df": [5]})
        yield Case("train, smooth_spline", spline, in_r)


def _train(formula: str, d: pd.DataFrame, method: str, K: int, **options: Any) -> Any:
    return pyboot.train(
        formula, d, method=method, tr_control=pyboot.train_control("cv", number=K), **options
    )


def _cases(d: pd.DataFrame, p: int) -> Iterator[Case]:
    n, terms = len(d), " + ".join(f"x{j}" for j in range(p))
    if p == 2:
        yield from _expressions(d, 100 if n > 10**4 else 2000)
    work = n * (p + 10) ** 2
    yield from _models(d, terms, int(np.clip(1e8 / work, 4, 200)))
    K = 10 if work < 10**8 else 2
    yield from _validation(d, terms, K, each=n * work < 2e8)
    yield from _training(d, terms, K, p)


def _after_set_seed(job: Callable[..., Any]) -> Any:
    set_seed(1)
    return job(rng=None)


def jobs() -> Iterator[Job]:
    with tempfile.TemporaryDirectory() as folder:
        for n, p in SIZES:
            d, file = simulated(n, p), Path(folder, f"{n}-{p}").as_posix()
            d.to_numpy(float).T.tofile(file)
            names = ", ".join(f'"{name}"' for name in d)
            values = f'matrix(readBin("{file}", "double", {d.size}), {n})'
            setup = f"d <- setNames(data.frame({values}), c({names}))"
            for case in _cases(d, p):
                name, in_r = f"{n:,} x {p}: {case.name}", [Peer("R", f"{case.in_r}; 0", 1, None)]
                yield Job(f"{name}, set_seed", partial(_after_set_seed, case.ours), in_r, setup)
                yield Job(f"{name}, rng", partial(case.ours, rng=1), in_r, setup)
