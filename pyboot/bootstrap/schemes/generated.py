"""The parametric bootstrap with the caller's own generator of data sets."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyboot.bootstrap.schemes.base import Scheme
from pyboot.bootstrap.statistics.base import Context, Statistic, Values
from pyboot.bootstrap.statistics.calling import scratch
from pyboot.checks import Array
from pyboot.random import Source


@dataclass(frozen=True)
class Generated(Scheme):
    """Each replicate's data is `generator(data, *arguments)`."""

    data: Any
    generator: Callable[..., Any]
    arguments: tuple[Any, ...]

    sim = "parametric"
    title = "PARAMETRIC BOOTSTRAP"
    no_bca = "no rows were resampled, so they have no influence values"
    resamples_rows = False
    runs_callers_code = True

    def draw(self, source: Source, R: int, keep: slice) -> Array:
        return np.empty((R, 0))[keep]

    def evaluate(self, statistic: Statistic, draws: Array, context: Context) -> Values:
        return statistic.on_datasets([self._make] * len(draws), context)

    def _make(self) -> Any:
        data = self.generator(scratch(self.data), *self.arguments)
        if data is None:
            raise TypeError("ran_gen must return the simulated data, not None")
        return data

    @property
    def draws_as_it_goes(self) -> bool:
        return True
