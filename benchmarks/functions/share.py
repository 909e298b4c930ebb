"""The share of everyday statistics that run by blocks. Each is held to the plain loop.

    python benchmarks/functions/share.py [BATCH ...]

The batches beside this file are model-written, in the styles of textbooks and tutorials. The name
of a statistic's first parameter says which data it gets. Those that start with _ are helpers.
"""

import inspect
import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from pyboot import datasets

HERE = Path(__file__).parent
sys.path.append(str(HERE.parents[1] / "tests"))

from by_blocks import how_it_ran  # noqa: E402

AUTO, WEEKLY = datasets.load("Auto"), datasets.load("Weekly").head(300)
BOSTON, RNG = datasets.load("Boston"), np.random.default_rng(0)
PAIRS = RNG.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1.25]], 100)
DATA = {
    "auto": AUTO,
    "wage": datasets.load("Wage").head(400),
    "iris": datasets.load("iris"),
    "aml": datasets.load("aml"),
    "weekly": WEEKLY,
    "returns": WEEKLY.Today / 100,
    "x": AUTO.mpg.to_numpy(),
    "counts": AUTO.cylinders.to_numpy(),
    "xy": AUTO[["weight", "mpg"]].to_numpy(),
    "boston": BOSTON,
    "medv": BOSTON.medv,
    "default": datasets.load("Default").head(2000),
    "carseats": datasets.load("Carseats"),
    "credit": datasets.load("Credit"),
    "wages": datasets.load("Wage").wage.to_numpy(),
    "today": WEEKLY.Today.to_numpy(),
    "measures": datasets.load("iris").iloc[:, :4].to_numpy(),
    "lognormal": RNG.lognormal(size=100),
    "normal_pairs": PAIRS,
    "portfolio": pd.DataFrame(PAIRS, columns=["X", "Y"]),
}


def share(batch: Path) -> None:
    found = runpy.run_path(str(batch))
    statistics = [
        f
        for name, f in found.items()
        if inspect.isfunction(f) and f.__module__ == "<run_path>"
        if not name.startswith("_")
    ]
    fast = 0
    for statistic in statistics:
        data = DATA[next(iter(inspect.signature(statistic).parameters))]
        computed = how_it_ran(data, statistic, R=200)
        fast += computed == "by blocks"
        if computed != "by blocks":
            print(f"  {statistic.__name__}: {computed}")
    print(f"{batch.stem}: {fast} of {len(statistics)} ran by blocks")


if __name__ == "__main__":
    for name in sys.argv[1:] or sorted(path.stem for path in HERE.glob("*batch*.py")):
        share(HERE / f"{name}.py")
