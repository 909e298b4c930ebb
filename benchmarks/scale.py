"""Large jobs at two sizes, to show how time and memory grow with the rows."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from timing import Job

from pyboot import boot, boot_ci, cv_glm, set_seed
from pyboot.datasets import load


def _bca(data: pd.DataFrame, statistic: str) -> Any:
    return boot_ci(boot(data, statistic, 2000, rng=1), type="bca")


def _after_set_seed(data: pd.DataFrame) -> Any:
    set_seed(1)
    return boot(data, "mean(y)", 500)


def jobs() -> Iterator[Job]:
    for n in (100_000, 1_000_000):
        data = pd.DataFrame(np.random.default_rng(1).normal(size=(n, 21))).add_prefix("x")
        data = data.rename(columns={"x0": "y"})
        yield Job(f"mean, n = {n:,}, R = 2,000, BCa", partial(_bca, data, "mean(y)"))
        yield Job(f"regression, {n:,} x 2, R = 2,000, BCa", partial(_bca, data, "y ~ x1 + x2"))
        yield Job(f"regression, {n:,} x 20, R = 2,000, BCa", partial(_bca, data, "y ~ ."))
        yield Job(f"least-squares leave-one-out, {n:,} x 20", partial(cv_glm, data, "y ~ .", rng=1))
        yield Job(f"mean after `set_seed`, n = {n:,}, R = 500", partial(_after_set_seed, data))
    logistic = partial(cv_glm, load("Default"), "default ~ income + balance", family="binomial")
    yield Job("logistic leave-one-out, Default", logistic)
