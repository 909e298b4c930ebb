"""How often 95% intervals cover the truth, beside SciPy's; then each test's size and power.

python benchmarks/coverage.py [SAMPLES]
"""

import sys
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from scipy import signal, stats

from pyboot import PybootWarning, boot, boot_ci, tsboot

R = 999
TYPES = ["wild", "norm", "basic", "stud", "perc", "bca"]
SCIPY_TYPES = {"basic": "basic", "perc": "percentile", "bca": "BCa"}

# From a data set and a seed, a table with the columns `type`, `lower` and `upper`.
Method = Callable[[pd.DataFrame, int], pd.DataFrame]


@dataclass(frozen=True)
class Problem:
    truth: float
    draw: Callable[[np.random.Generator], pd.DataFrame]
    methods: dict[str, Method]


def skewed(generator: np.random.Generator) -> pd.DataFrame:
    return pd.DataFrame({"x": generator.exponential(size=20)})


def correlated(generator: np.random.Generator) -> pd.DataFrame:
    x, noise = generator.normal(size=(2, 20))
    return pd.DataFrame({"x": x, "y": 0.6 * x + 0.8 * noise})


def heteroskedastic(generator: np.random.Generator) -> pd.DataFrame:
    x, noise = generator.normal(size=(2, 100))
    return pd.DataFrame({"x": x, "y": x + abs(x) * noise})


def clustered(generator: np.random.Generator) -> pd.DataFrame:
    """Half of the variance of x, and half of that of the error, lies between the clusters."""
    group = np.arange(30).repeat(10)
    x, noise = generator.normal(size=(2, 30))[:, group] + generator.normal(size=(2, 300))
    return pd.DataFrame({"x": x, "y": x + noise, "group": group})


def autoregressive(generator: np.random.Generator) -> pd.DataFrame:
    return pd.DataFrame({"x": signal.lfilter([1], [1, -0.6], generator.normal(size=400))[100:]})


def ours(statistic: str, resample: Any = boot, ci: Any = None, **options: Any) -> Method:
    def intervals(data: pd.DataFrame, seed: int) -> pd.DataFrame:
        b = resample(data, statistic, R, rng=seed, n_jobs=1, **options)
        return boot_ci(b, **(ci or {})).to_frame()

    return intervals


def scipys(statistic: Callable[..., Any], *columns: str) -> Method:
    def intervals(data: pd.DataFrame, seed: int) -> pd.DataFrame:
        samples = [data[name].to_numpy() for name in columns]
        run = partial(stats.bootstrap, samples, statistic, paired=True)
        drawn = run(n_resamples=R, method="basic", random_state=np.random.default_rng(seed))
        rows = [
            (kind, *run(n_resamples=0, method=name, bootstrap_result=drawn).confidence_interval)
            for kind, name in SCIPY_TYPES.items()
        ]
        return pd.DataFrame(rows, columns=["type", "lower", "upper"])

    return intervals


def covariance(x: Any, y: Any, axis: int) -> Any:
    return (x * y).mean(axis) - x.mean(axis) * y.mean(axis)


def slope(x: Any, y: Any, axis: int) -> Any:
    return covariance(x, y, axis) / x.var(axis)


def correlation(x: Any, y: Any, axis: int) -> Any:
    return covariance(x, y, axis) / (x.std(axis) * y.std(axis))


our_slope = partial(ours, "y ~ x", ci={"index": "x", "type": ["all", "stud"]})

PROBLEMS = {
    "Skewed mean": Problem(
        1,
        skewed,
        {
            "ordinary": ours("c(mean(x), var(x) / 20)", ci={"var_index": 1}),
            "bayesian": ours("mean(x)", sim="bayesian"),
            "SciPy": scipys(np.mean, "x"),
        },
    ),
    "Correlation": Problem(
        0.6,
        correlated,
        {
            "ordinary": ours("cor(x, y)"),
            "ordinary, h=arctanh": ours("cor(x, y)", ci={"h": np.arctanh, "hinv": np.tanh}),
            "SciPy": scipys(correlation, "x", "y"),
        },
    ),
    "Heteroskedastic slope": Problem(
        1,
        heteroskedastic,
        {
            "ordinary": our_slope(),
            "wild": our_slope(sim="wild"),
            "residual (naive)": our_slope(sim="residual"),
            "SciPy": scipys(slope, "x", "y"),
        },
    ),
    "Clustered slope": Problem(
        1,
        clustered,
        {
            "ordinary, cluster=": our_slope(cluster="group"),
            "wild, cluster=": our_slope(sim="wild", cluster="group"),
            "ordinary (naive)": our_slope(),
            "SciPy (naive)": scipys(slope, "x", "y"),
        },
    ),
    "AR(1) mean": Problem(
        0,
        autoregressive,
        {
            "fixed, l=15": ours("mean(x)", tsboot, sim="fixed", l=15),
            "geom, l=15": ours("mean(x)", tsboot, sim="geom", l=15),
            "ordinary (naive)": ours("mean(x)"),
            "SciPy (naive)": scipys(np.mean, "x"),
        },
    ),
}


def coverage(problem: Problem, method: str, samples: int) -> pd.Series:
    """The percentage by type. All methods of a problem see the same data sets."""
    generator, make = np.random.default_rng(2024), problem.methods[method]
    with warnings.catch_warnings(action="ignore", category=PybootWarning):
        table = pd.concat(make(problem.draw(generator), seed) for seed in range(samples))
    covers = (table["lower"] <= problem.truth) & (problem.truth <= table["upper"])
    return 100 * covers.groupby(table["type"].to_numpy()).mean()


def markdown(samples: int) -> Iterator[str]:
    yield "| Problem | Scheme | " + " | ".join(TYPES) + " |"
    yield "|---|---|" + "--:|" * len(TYPES)
    for name, problem in PROBLEMS.items():
        for i, method in enumerate(problem.methods):
            found = coverage(problem, method, samples)
            cells = [f"{found[kind]:.1f}" if kind in found else "" for kind in TYPES]
            yield "| " + " | ".join(["" if i else name, method, *cells]) + " |"


if __name__ == "__main__":
    import prediction_error
    import size_and_power

    samples = int(sys.argv[1]) if len(sys.argv) > 1 else 2000
    tables = markdown(samples), size_and_power.markdown(samples)
    # A nested interval takes thousands of refits, so it gets fewer samples.
    for line in chain(tables[0], [""], tables[1], [""], prediction_error.markdown(samples // 5)):
        print(line, flush=True)
