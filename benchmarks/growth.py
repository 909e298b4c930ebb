"""Jobs whose cost must grow only as the job does, each beside a simpler or smaller one."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from timing import PATIENCE, print_header, print_row, seeded, timed, times
from wide import simulated

from pyboot import abc_ci, boot, boot_ci, cv_glm, glm, train, train_control

Call = Callable[[], Any]


class Pair(NamedTuple):
    """`job` may take `most` times as long as `base`, which `against` describes."""

    name: str
    job: Call
    against: str
    base: Call
    most: float


def panel(n: int, levels: int) -> pd.DataFrame:
    generator = np.random.default_rng(1)
    f, x = generator.permutation(n) % levels, generator.normal(size=n)
    y = x + generator.normal(size=levels)[f] + generator.normal(size=n)
    return pd.DataFrame({"f": pd.Categorical(f), "x": x, "y": y})


def _tenfold(name: str, n: int, job: Callable[[pd.DataFrame], Any]) -> Pair:
    large, small = (seeded(partial(job, simulated(rows, 2))) for rows in (n, n // 10))
    return Pair(f"{name}, {n:,} rows", large, "a tenth of the rows", small, 15)


def _leave_one_out() -> Iterator[Pair]:
    formula = "b ~ x0 + x1 + x2"
    for n in (10_000, 100_000, 1_000_000):
        d = simulated(n, 3)
        job = partial(cv_glm, d, formula, family="binomial")
        fit = partial(glm, formula, d, family="binomial")
        yield Pair(f"logistic leave-one-out, {n:,} rows", job, "one fit", fit, 60)
    yield _tenfold("leave-one-out with `ns`", 100_000, lambda d: cv_glm(d, "y ~ ns(x0, 4)"))
    yield _tenfold(
        'leave-one-out with `cost="mae"`', 100_000, lambda d: cv_glm(d, "y ~ x0 + x1", cost="mae")
    )
    d = simulated(2000, 5)
    knn = partial(train, d.filter(like="x"), d.y, "knn", tr_control=train_control("LOOCV"), rng=1)
    scaled = partial(knn, pre_process=["center", "scale"])
    yield Pair("KNN leave-one-out, centred and scaled, 2,000 rows", scaled, "unscaled", knn, 20)


def _designs() -> Iterator[Pair]:
    run = partial(boot, panel(8000, 800), R=999, rng=1)
    with_it, without = partial(run, "y ~ x + f"), partial(run, "y ~ x")
    yield Pair("a factor of 800 levels, 8,000 rows", with_it, "without it", without, 100)
    d = simulated(300_000, 1)
    run = partial(boot, d, "mean(y)", 500, rng=1)
    for count in (3, 100, 3000, 30_000):
        job = partial(run, strata=np.random.default_rng(1).integers(count, size=len(d)))
        yield Pair(f"a mean in {count:,} strata, 300,000 rows", job, "no strata", run, 2)
    run = partial(boot, d.assign(id=d.index // 100), "sum(y) / sum(u)", 500, rng=1)
    job = partial(run, cluster="id")
    yield Pair("a ratio of sums, 3,000 clusters of 100", job, "by rows", run, 0.5)
    yield _tenfold("a mean after `set_seed`", 800_000, lambda d: boot(d, "mean(y)", 200))


def _bca_after_set_seed(name: str, *arguments: Any, **options: Any) -> Pair:
    """A result keeps its influence values, so each timed interval needs its own bootstrap."""
    run = seeded(partial(boot, *arguments, **options))
    name = f"`boot` and BCa after `set_seed`, {name}"
    return Pair(name, lambda: boot_ci(run(), type="bca"), "`boot` alone", run, 1 + 3)


def _intervals() -> Iterator[Pair]:
    yield _tenfold("`abc_ci` of a correlation", 200_000, lambda d: abc_ci(d, "cor(x0, y)"))
    logistic = partial(abc_ci, statistic="b ~ x0 + x1", family="binomial")
    yield _tenfold("`abc_ci` of a logistic model", 100_000, logistic)
    by_weights = partial(abc_ci, statistic=lambda d, w: (d.y * w).sum() / (d.u * w).sum())
    yield _tenfold("`abc_ci` of a function of weights", 10_000, by_weights)
    small, large = simulated(6000, 1), simulated(50_000, 2)
    yield _bca_after_set_seed("a mean of 6,000, R = 10,000", small, "mean(y)", 10_000)
    yield _bca_after_set_seed("an sd of 6,000, R = 10,000", small, "sd(y)", 10_000)
    yield _bca_after_set_seed(
        "logistic, 50,000 rows, R = 500", large, "b ~ x0 + x1", 500, family="binomial"
    )
    x = large.y.to_numpy()
    many, few = (
        partial(_bca_by_plain_calls, x, np.arange(len(x)) % count) for count in (10_000, 10)
    )
    yield Pair("`boot` and BCa of a plain function, 10,000 strata", many, "10 strata", few, 2)


def _bca_by_plain_calls(x: Any, strata: Any) -> Any:
    calls = []

    def mean(x: Any, i: Any) -> float:
        calls.append(None)  # a side effect, so that it runs one replicate at a time
        return x[i].mean()

    return boot_ci(boot(x, mean, 499, strata=strata, rng=1), type="bca")


def jobs() -> Iterator[Pair]:
    for group in (_leave_one_out, _designs, _intervals):
        yield from group()


def report(pairs: Iterable[Pair]) -> None:
    print_header("Job", "Time (s)", "Against", "Time (s)", "Ratio", "At most")
    for name, job, against, base, most in pairs:
        (basis, _), (seconds, _) = timed(base, PATIENCE), timed(job, PATIENCE)
        target = f"{most:g}x" + ", missed" * (seconds > most * basis)
        print_row(name, f"{seconds:.3g}", against, f"{basis:.3g}", times(seconds / basis), target)
