"""Large jobs, with their time and memory."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from growth import panel
from timing import PATIENCE, Job, peak_megabytes, print_header, print_row, seeded, timed

from pyboot import boot, boot_ci, cv_glm, train, train_control


def _bca(data: pd.DataFrame, statistic: Any, R: int) -> Any:
    return boot_ci(boot(data, statistic, R, rng=1), type="bca")


def _ratio(d: pd.DataFrame, i: Any) -> float:
    return d.y.iloc[i].std() / d.x1.iloc[i].std()


def jobs() -> Iterator[Job]:
    generator = np.random.default_rng(1)
    data = pd.DataFrame(generator.normal(size=(1_000_000, 21))).add_prefix("x")
    data = data.rename(columns={"x0": "y"})
    for name, job in {
        "mean, R = 2,000, BCa": partial(_bca, data, "mean(y)", 2000),
        "mean after `set_seed`, R = 500": seeded(partial(boot, data, "mean(y)", 500)),
        "a pandas function, R = 200, BCa": partial(_bca, data[["y", "x1"]], _ratio, 200),
        "regression on 2 columns, R = 2,000, BCa": partial(_bca, data, "y ~ x1 + x2", 2000),
        "regression on 20 columns, R = 200, BCa": partial(_bca, data, "y ~ .", 200),
        "least-squares leave-one-out, 20 columns": partial(cv_glm, data, "y ~ ."),
    }.items():
        yield Job(f"1,000,000 rows: {name}", job)
    yield Job(
        "200,000 rows: a factor of 2,000 levels, R = 200",
        partial(boot, panel(200_000, 2000), "y ~ x + f", 200, rng=1),
    )
    knn = partial(train, method="knn", tr_control=train_control("cv"), rng=1)
    part = data.head(30_000)
    yield Job("30,000 rows: KNN on 20 columns, 10-fold", partial(knn, "y ~ .", part))
    x, y = generator.normal(size=(60, 20_000)), generator.normal(size=60)
    yield Job("60 rows: KNN on 20,000 columns, 10-fold", partial(knn, x, y))


def report(chosen: Iterable[Job]) -> None:
    print_header("Job", "Time (s)", "Peak (MB)")
    for job in chosen:
        seconds, _ = timed(job.ours, PATIENCE)
        print_row(job.name, f"{seconds:.3g}", f"{peak_megabytes(job.ours):.0f}")
