"""Every scheme, family, interval, cost and `train` method, at many sizes, beside R.

R is timed on fewer replicates, and its time is scaled. Only times are compared here: the tests
compare the answers.
"""

import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from timing import Job, Peer, print_header, print_row, seeded, times

import pyboot
from pyboot import boot, boot_ci, cv_glm, tsboot

# Rows, columns and replicates. The costliest sizes have fewer replicates, to keep the suite short.
SIZES = [
    (30, 2, 2000),
    (30, 20, 200),
    (1000, 2, 2000),
    (1000, 20, 1000),
    (1000, 100, 200),
    (50_000, 2, 500),
    (20_000, 20, 200),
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
    boot(seq_along(rows), function(u, i) f(d, unlist(rows[i], use.names = FALSE)), R)"""


class Case(NamedTuple):
    """`ours` takes the keyword `rng`. `in_r` reads the data as `d`, and `replicates` as `R`."""

    name: str
    ours: Callable[..., Any]
    in_r: str
    replicates: int = 0
    target: float = 3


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


def _schemes(name: str, d: pd.DataFrame, statistic: str, f: str, R: int) -> Iterator[Case]:
    """`f` is the statistic as the body of an R function of d and i."""
    run = partial(boot, d, statistic, R)
    schemes = {
        "ordinary": (run, "boot(d, f, R)"),
        "balanced": (partial(run, sim="balanced"), 'boot(d, f, R, "balanced")'),
        "antithetic": (
            partial(run, sim="antithetic", L=d.y),
            'boot(d, f, R, "antithetic", L = d$y)',
        ),
        "permutation": (
            partial(run, sim="permutation", permute="x0"),
            'boot(d, f, R, "permutation")',
        ),
        "simple": (partial(run, simple=True), "boot(d, f, R, simple = TRUE)"),
        "strata": (partial(run, strata="g"), "boot(d, f, R, strata = d$g)"),
        "clusters": (partial(run, cluster="id"), _R_CLUSTERS),
        "bayesian": (partial(run, sim="bayesian"), "boot(d, f, R)"),
    }
    for sim in ("fixed", "geom"):
        in_r = f'tsboot(seq_len(nrow(d)), function(i) f(d, i), R, 10, "{sim}")'
        schemes[f"{sim} blocks"] = partial(tsboot, d, statistic, R, 10, sim), in_r
    if len(d) > 10**4:
        del schemes["antithetic"]  # R takes many seconds to set it up
    for scheme, (ours, in_r) in schemes.items():
        yield Case(f"{name}, {scheme}", ours, f"f <- function(d, i) {f}; {in_r}", R)


def _expressions(d: pd.DataFrame, R: int) -> Iterator[Case]:
    yield from _schemes("correlation", d, "cor(x0, y)", "cor(d$x0[i], d$y[i])", R)
    for text in (
        "mean(y)",
        "median(y)",
        "median(abs(y - median(y)))",
        "mean(y[y > mean(y)])",
        "mean(y, trim = 0.1)",
    ):
        in_r = f"boot(d$y, function(x, i) {{y <- x[i]; {text}}}, R)"
        yield Case(text, partial(boot, d, text, R), in_r, R)
    if len(d) < R:  # as R's BCa needs
        moments = f"boot(d$y, function(y, i) c(mean(y[i]), var(y[i])), {R})"
        for kind in ("norm", "basic", "stud", "perc", "bca"):
            in_r = f'boot.ci({moments}, type = "{kind}")'
            yield Case(f"{kind} interval", partial(_interval, d, R, kind), in_r)


def _interval(d: pd.DataFrame, R: int, kind: str, rng: Any) -> Any:
    return boot_ci(boot(d, "c(mean(y), var(y))", R, rng=rng), type=kind, index=0, var_index=1)


def _models(d: pd.DataFrame, terms: str, R: int) -> Iterator[Case]:
    line = f"y ~ {terms}"
    yield from _schemes("linear", d, line, f"coef(lm({line}, d, subset = i))", R)
    new_responses = f"""m <- lm({line}, d); replicate(R, {{
        e <- d; e$y <- fitted(m) + sample(resid(m), replace = TRUE); coef(lm({line}, e))}})"""
    for sim in ("residual", "wild", "parametric"):
        yield Case(f"linear, {sim}", partial(boot, d, line, R, sim=sim), new_responses, R)
    for family, response in FAMILIES.items():
        formula = f"{response} ~ {terms}"
        in_r = f"boot(d, function(d, i) coef(glm({formula}, {family}, d, subset = i)), R)"
        yield Case(f"boot, {family}", partial(boot, d, formula, R, family=family), in_r, R)


def _validation(d: pd.DataFrame, terms: str, K: int) -> Iterator[Case]:
    """R's leave-one-out is scaled from fewer folds."""
    each = len(d) == K
    models = [(f"{response} ~ {terms}", family, "mse") for family, response in FAMILIES.items()]
    models += [(f"b ~ {terms}", "binomial", cost) for cost in list(_R_COSTS)[1:]]
    models += [(f"y ~ {terms} - x0 + ns(x0, df = 3)", "gaussian", "mae")]
    for formula, family, cost in models:
        fit, loss = f"glm({formula}, {family}, d)", f"function(y, p) {_R_COSTS[cost]}"
        name = "leave-one-out" if each else f"{K}-fold"
        yield Case(
            f"{name}, {family}, {cost}" + ", spline" * ("ns(" in formula),
            partial(cv_glm, d, formula, K, family=family, cost=cost),
            f"cv.glm(d, {fit}, {loss}, {'R' if each else K})",
            K * each,
        )


def _training(d: pd.DataFrame, terms: str, K: int, p: int) -> Iterator[Case]:
    methods = [
        "lm",
        "glm",
        "lda",
        *["qda"] * (len(d) > 4 * p),
        *["knn"] * (len(d) < 10**4),
    ]  # R takes minutes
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


def _cases(d: pd.DataFrame, p: int, R: int) -> Iterator[Case]:
    terms = " + ".join(f"x{j}" for j in range(p))
    if p == 2:
        yield from _expressions(d, R)
    yield from _models(d, terms, R)
    yield from _validation(d, terms, 10)
    if p == 2 and len(d) <= 1000:
        yield from _validation(d, terms, len(d))
    yield from _training(d, terms, 10, p)


@contextmanager
def shared_with_r(d: pd.DataFrame) -> Iterator[str]:
    """R code that reads the frame as `d`, and loads the packages that would slow a first run."""
    with tempfile.TemporaryDirectory() as folder:
        file, names = Path(folder, "d").as_posix(), ", ".join(f'"{name}"' for name in d)
        d.to_numpy(float).T.tofile(file)
        values = f'matrix(readBin("{file}", "double", {d.size}), {len(d)})'
        yield f"d <- setNames(data.frame({values}), c({names})); library(caret); library(e1071)"


def beside_r(case: Case) -> list[Peer]:
    return [Peer("R", f"{case.in_r}; 0", case.target, None, case.replicates)]


def jobs() -> Iterator[Job]:
    for n, p, R in SIZES:
        d = simulated(n, p)
        with shared_with_r(d) as setup:
            for case in _cases(d, p, R):
                name, peers = f"{n:,} x {p}, R = {R:,}: {case.name}", beside_r(case)
                yield Job(f"{name}, set_seed", seeded(partial(case.ours, rng=None)), peers, setup)
                yield Job(f"{name}, rng", partial(case.ours, rng=1), peers, setup)


def summarize(ratios: dict[str, float]) -> None:
    by_size = defaultdict(dict)
    for name, ratio in ratios.items():
        size, job = name.split(": ")
        by_size[size][job] = ratio
    print()
    print_header("Rows x columns", "Jobs", "Median ratio", "Under 3x", "Lowest ratio", "Its job")
    for size, of_jobs in by_size.items():
        values, worst = np.array(list(of_jobs.values())), min(of_jobs, key=of_jobs.get)
        median, lowest = times(np.median(values)), times(values.min())
        print_row(size, len(values), median, sum(values < 3), lowest, worst)
