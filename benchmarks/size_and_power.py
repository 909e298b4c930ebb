"""How often each default test rejects at the 5% level, without an effect and with one.

python benchmarks/size_and_power.py [SAMPLES]
"""

import sys
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pyboot import PybootWarning, boot, boot_pval

R = 399
LEVEL = 0.05
EFFECT = 0.5


@dataclass(frozen=True)
class Scenario:
    """`draw` makes a data set from a generator and an effect, which is that of `term`."""

    draw: Callable[[np.random.Generator, float], pd.DataFrame]
    statistic: str
    options: dict[str, Any]
    term: str = "x"


def clustered(sizes: Any, generator: np.random.Generator, effect: float) -> pd.DataFrame:
    """Half of the variance of x, and half of that of the error, lies between the clusters."""
    g = np.arange(len(sizes)).repeat(sizes)
    x, noise = generator.normal(size=(2, len(sizes)))[:, g] + generator.normal(size=(2, len(g)))
    return pd.DataFrame({"g": g, "x": x, "y": effect * x + noise})


def heteroskedastic(generator: np.random.Generator, effect: float) -> pd.DataFrame:
    x, noise = generator.normal(size=(2, 30))
    return pd.DataFrame({"x": x, "y": effect * x + abs(x) * noise})


def confounded(generator: np.random.Generator, effect: float) -> pd.DataFrame:
    """x has a correlation of 0.9 with z, which has a strong effect of its own."""
    z, own, noise = generator.normal(size=(3, 60))
    x = 0.9 * z + 0.44 * own
    mean = effect * x + 2 * z
    return pd.DataFrame(
        {
            "x": x,
            "z": z,
            "y": mean + noise,
            "spreading": mean + abs(own) * noise,
            "event": generator.logistic(size=60) < mean,
        }
    )


def trial(generator: np.random.Generator, effect: float) -> pd.DataFrame:
    """Half of 12 clusters are treated."""
    data = clustered(uneven(12), generator, 1)
    treated = generator.permutation(12)[data.g] < 6
    return data.assign(z=data.x, x=treated * 1, y=data.y + 2 * effect * treated)


def survey(strata: int, generator: np.random.Generator, effect: float) -> pd.DataFrame:
    data = clustered(np.full(2 * strata, 10), generator, effect)
    return data.assign(stratum=data.g // 2, y=data.y + effect)


def uneven(clusters: int) -> Any:
    return np.geomspace(5, 50, clusters).round().astype(int)


WILD, PERMUTED = {"sim": "wild", "cluster": "g"}, {"sim": "permutation", "permute": "x"}
SURVEY = {"strata": "stratum", "cluster": "g"}

SCENARIOS = {
    **{
        f"Wild, {count} {kind} clusters": Scenario(partial(clustered, sizes), "y ~ x", WILD)
        for count in (6, 8, 12, 30)
        for kind, sizes in (("even", np.full(count, 15)), ("uneven", uneven(count)))
    },
    "Wild, 30 rows of unequal variance": Scenario(heteroskedastic, "y ~ x", {"sim": "wild"}),
    "Permutation, correlated covariate": Scenario(confounded, "y ~ x + z", PERMUTED),
    "The same, permuting the response": Scenario(confounded, "y ~ x + z", {"sim": "permutation"}),
    "The same, unequal variances": Scenario(confounded, "spreading ~ x + z", PERMUTED),
    "The same, logistic": Scenario(confounded, "event ~ x + z", PERMUTED | {"family": "binomial"}),
    "Permutation of 12 uneven clusters": Scenario(trial, "y ~ x + z", PERMUTED | {"cluster": "g"}),
    **{
        f"Mean, {count} strata of two clusters": Scenario(
            partial(survey, count), "mean(y)", SURVEY, "mean(y)"
        )
        for count in (4, 15)
    },
    "Slope, 15 strata of two clusters": Scenario(partial(survey, 15), "y ~ x", SURVEY),
}


def rejections(scenario: Scenario, effect: float, samples: int) -> float:
    """The percentage of the data sets in which the test rejects."""
    generator = np.random.default_rng(2024)

    def p_value(seed: int) -> float:
        data = scenario.draw(generator, effect)
        b = boot(data, scenario.statistic, R, rng=seed, n_jobs=1, **scenario.options)
        return boot_pval(b, index=scenario.term).item()

    with warnings.catch_warnings(action="ignore", category=PybootWarning):
        return 100 * float(np.mean([p_value(seed) <= LEVEL for seed in range(samples)]))


def markdown(samples: int) -> Iterator[str]:
    """Power needs less precision than size, so it gets a quarter of the data sets."""
    yield "| Test | Size (%) | Power (%) |"
    yield "|---|--:|--:|"
    for name, scenario in SCENARIOS.items():
        size, power = rejections(scenario, 0, samples), rejections(scenario, EFFECT, samples // 4)
        yield f"| {name} | {size:.1f} | {power:.0f} |"


if __name__ == "__main__":
    for line in markdown(int(sys.argv[1]) if len(sys.argv) > 1 else 2000):
        print(line, flush=True)
