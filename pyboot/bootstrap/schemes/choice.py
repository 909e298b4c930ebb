"""From `boot`'s options to a scheme. Options that make no sense together are refused."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pandas as pd

from pyboot.bootstrap.influence import given_influence, jackknife
from pyboot.bootstrap.schemes.antithetic import Antithetic
from pyboot.bootstrap.schemes.balanced import Balanced
from pyboot.bootstrap.schemes.base import Scheme
from pyboot.bootstrap.schemes.bayesian import Bayesian
from pyboot.bootstrap.schemes.frequencies import FEWEST_UNITS, Frequencies
from pyboot.bootstrap.schemes.generated import Generated
from pyboot.bootstrap.schemes.ordinary import Ordinary, Simple
from pyboot.bootstrap.schemes.permutation import Permutation
from pyboot.bootstrap.schemes.responses import Residual, Simulated, Wild
from pyboot.bootstrap.schemes.survey import Bootknife
from pyboot.bootstrap.statistics.base import Context, Statistic
from pyboot.bootstrap.statistics.calling import snapshot
from pyboot.bootstrap.statistics.coefficients import Coefficients
from pyboot.bootstrap.units import Units
from pyboot.checks import Array, one_of, show
from pyboot.data import cells, per_row
from pyboot.engine import Engine
from pyboot.random import NumpySource, Source

_TAKES = {
    "ordinary": {"strata", "cluster", "simple"},
    "balanced": {"strata", "cluster"},
    "antithetic": {"strata", "cluster", "L"},
    "permutation": {"strata", "cluster", "permute"},
    "parametric": {"ran_gen", "mle"},
    "residual": {"strata"},
    "wild": {"cluster"},
    "bayesian": {"strata", "cluster"},
}


@dataclass(frozen=True)
class Options:
    sim: str
    strata: Any
    cluster: Any
    permute: Any
    L: Any
    ran_gen: Any
    mle: Any
    simple: bool | None

    def __post_init__(self) -> None:
        takes = _TAKES[one_of("sim", self.sim, _TAKES)]
        for name in (field.name for field in fields(self)[1:]):
            if getattr(self, name) is not None and name not in takes:
                others = " or ".join(
                    repr(sim) for sim, options in _TAKES.items() if name in options
                )
                raise ValueError(
                    f"{name}= cannot go with sim={self.sim!r}. It is for sim={others}."
                )
        if self._is_survey and (self.sim not in ("ordinary", "permutation") or self.simple):
            option = "simple=True" if self.simple else f"sim={self.sim!r}"
            raise ValueError(
                f"strata= with cluster= is a survey design, whose variance {option} would "
                f"understate. Leave {option} out."
            )
        if self.permute is not None and not isinstance(self.permute, str):
            raise TypeError(f"permute must be a column's name, not {show(self.permute)}.")
        if self.ran_gen is not None and not callable(self.ran_gen):
            raise TypeError(
                f"ran_gen must be a function of the data and mle, not {show(self.ran_gen)}."
            )
        if self.mle is not None and self.ran_gen is None:
            raise ValueError("mle= is what ran_gen gets, so it needs ran_gen=.")

    @property
    def _is_survey(self) -> bool:
        return self.strata is not None and self.cluster is not None

    def scheme(self, statistic: Statistic, data: Any, units: Units, source: Source) -> Scheme:
        match self.sim:
            case "ordinary" if self._is_survey:
                return Bootknife(units)
            case "ordinary":
                return ordinary(statistic, units, source, bool(self.simple))
            case "balanced":
                return Balanced(units)
            case "antithetic":
                return Antithetic(units, self._influence(statistic, data, units, source))
            case "permutation":
                return self._permutation(statistic, data, units)
            case "bayesian" if statistic.takes_positions:
                raise ValueError(
                    "sim='bayesian' draws weights, not rows. Write a function of the data and "
                    "weights, and pass stype='w'."
                )
            case "bayesian":
                return Bayesian(units)
            case "parametric" if self.ran_gen is not None:
                if statistic.stype != "i":
                    raise ValueError(
                        f"stype={statistic.stype!r} cannot go with sim='parametric', "
                        "which draws data sets."
                    )
                return Generated(units, kept_rows(data, statistic), self.ran_gen, (self.mle,))
        if not isinstance(statistic, Coefficients):
            also = ", or ran_gen=" * (self.sim == "parametric")
            raise ValueError(f"sim={self.sim!r} needs a formula or a fit as the statistic{also}.")
        return {"residual": Residual, "wild": Wild, "parametric": Simulated}[self.sim](
            units, statistic
        )

    def _permutation(self, statistic: Statistic, data: Any, units: Units) -> Scheme:
        statistic.check_permute(self.permute)
        scheme = Permutation(units, self.permute)
        if scheme.moves_rows:
            return scheme
        values = self._permuted_values(statistic, data)
        if values is None or not scheme.is_constant_in_clusters(values):
            raise ValueError(
                "Clusters of different sizes can swap only a column that is constant within each. "
                "Name one as permute=, or pass the clusters as strata= to shuffle within them."
            )
        return scheme

    def _permuted_values(self, statistic: Statistic, data: Any) -> Array | None:
        if isinstance(statistic, Coefficients):
            return np.asarray(cells(statistic.shuffled.values))
        if self.permute is None:
            return None
        codes = pd.factorize(pd.Series(per_row("permute", self.permute, data)))[0]
        return codes if statistic.rows is None else codes[statistic.rows]

    def _influence(self, statistic: Statistic, data: Any, units: Units, source: Source) -> Any:
        if self.L is not None:
            if units.size == len(data):
                per_row("L", self.L, data)
            return given_influence(self.L, units)
        if not statistic.is_batched:
            raise ValueError(
                "sim='antithetic' needs L=, the influence values. empinf computes them."
            )
        return np.nan_to_num(jackknife(statistic, Context(units, source), Engine())[:, 0])


def ordinary(statistic: Statistic, units: Units, source: Source, simple: bool = False) -> Scheme:
    if not isinstance(source, NumpySource):
        return Simple(units) if simple else Ordinary(units)
    is_large = statistic.is_batched and units.strata is None and units.size > FEWEST_UNITS
    return Frequencies(units) if is_large else Ordinary(units)


def kept_rows(data: Any, statistic: Statistic) -> Any:
    return snapshot(data if statistic.rows is None else data.take(statistic.rows, axis=0))
