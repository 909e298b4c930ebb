"""The result of `boot`, `tsboot` and `censboot`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from pyboot.bootstrap.evaluation import replicate
from pyboot.bootstrap.failures import count_failed, fit_notes, shuffle_notes, value_notes
from pyboot.bootstrap.intervals.limits import Method, Percentile
from pyboot.bootstrap.intervals.permutation_test import permutation_p_values
from pyboot.bootstrap.run import Run, aside
from pyboot.bootstrap.schemes.base import Scheme
from pyboot.bootstrap.schemes.survey import Widened
from pyboot.bootstrap.statistics.base import Context, Statistic, Values
from pyboot.bootstrap.statistics.coefficients import Coefficients
from pyboot.bootstrap.units import Units
from pyboot.checks import Array, fraction, position_of, warn, whole
from pyboot.display import Part, Reported, facts, number, plot_replicates
from pyboot.engine import Engine, reduced
from pyboot.random import NumpySource, Source

T = TypeVar("T")


@dataclass(frozen=True, repr=False, eq=False)
class Bootstrap(Reported):
    """The replicates of a statistic.

    Attributes
    ----------
    t0 : numpy.ndarray
        The k values on the original data.
    t : numpy.ndarray
        R x k. A coefficient is NaN where a resample cannot estimate it, and infinite where a
        separated fit lets it run off.
    R : int
    names : list of str
    bias, se : numpy.ndarray
        Over the replicates that are not NaN. They are NaN for a term with an infinite one.
    mc_error : numpy.ndarray
        The Monte Carlo error of `se`: how much it would vary between seeds.
    seed : int or None
        Passed as `rng`, it repeats a result that NumPy drew.
    dropped, failed : int
        Rows with a missing value, and replicates that are not finite or did not converge.
    notes : tuple of str
    """

    statistic: Statistic
    runs: tuple[Run, ...]
    values: Values
    source: Source
    engine: Engine
    dropped: int
    _memo: dict[str, Any] = field(default_factory=dict, init=False)

    @property
    def t0(self) -> Array:
        return self.statistic.t0

    @property
    def t(self) -> Array:
        return self.values.t

    @property
    def R(self) -> int:
        return len(self.t)

    @property
    def names(self) -> list[str]:
        return list(self.statistic.names)

    @property
    def scheme(self) -> Scheme:
        return self.runs[0].scheme

    @property
    def sim(self) -> str:
        return self.scheme.sim

    @property
    def units(self) -> Units:
        return self.scheme.units

    @property
    def is_of_fits(self) -> bool:
        """Whether the terms are coefficients, for which infinity is a value and not a failure."""
        return isinstance(self.statistic, Coefficients)

    @property
    def seed(self) -> int | None:
        return self.source.seed if isinstance(self.source, NumpySource) else None

    @property
    def bias(self) -> Array:
        with np.errstate(invalid="ignore"):
            return self._spreads[0] - self.t0

    @property
    def se(self) -> Array:
        return self._spreads[1]

    @property
    def mc_error(self) -> Array:
        # A resample and its mirror lie about equally far out, so the pair counts as one.
        return self._spreads[2] * (2**0.5 if self.sim == "antithetic" else 1)

    @property
    def _spreads(self) -> Array:
        return np.array([_spread(t) for t in self.t.T]).T

    @property
    def failed(self) -> int:
        return count_failed(self.statistic, self.values)

    @cached_property
    def notes(self) -> tuple[str, ...]:  # type: ignore[override]
        found = value_notes(self.statistic, self.values)
        if self.sim == "permutation":
            found += shuffle_notes(self.statistic, self.values)
        return (*self.statistic.notes, *self.scheme.notes, *found, *fit_notes(self.values))

    @property
    def lasting_notes(self) -> tuple[str, ...]:
        """The notes that bear on whatever is computed from the replicates."""
        return (*self.statistic.notes, *self.scheme.notes, *fit_notes(self.values))

    def to_frame(self) -> pd.DataFrame:
        """A row for each term, with the columns `term, estimate, bias, se, mc_error`.

        Examples
        --------
        >>> from pyboot import boot
        >>> boot([2, 3, 5, 7, 11], "c(mean(x), sd(x))", 500, rng=1).to_frame().shape
        (2, 5)
        """
        columns = {"term": self.names, "estimate": self.t0, "bias": self.bias, "se": self.se}
        return pd.DataFrame(columns | {"mc_error": self.mc_error})

    def extend(self, R: int) -> "Bootstrap":
        """A new result with `R` more replicates. This one stays as it is.

        Parameters
        ----------
        R : int
            How many to add. Under `rng=` the result is what a larger `R` would have given
            (but for a balanced bootstrap). After `set_seed`, R's stream goes on.

        Returns
        -------
        Bootstrap

        Examples
        --------
        >>> from pyboot import boot
        >>> b = boot([2, 3, 5, 7, 11], "mean(x)", 500, rng=1)
        >>> b.extend(1500).R
        2000
        """
        self.statistic.check_unchanged(self.units)
        run, values = replicate(
            self.statistic, self.scheme, self.source, self.engine, self.R, whole("R", R)
        )
        longer = replace(
            self,
            runs=(*self.runs, run),
            values=Values.join([self.values, values]),
        )
        warn(longer.notes)
        return longer

    def plot(self, index: int | str = 0, *, conf: float = 0.95, ax: Any = None) -> Any:
        """Draw a histogram and a normal quantile plot of one term's replicates.

        Parameters
        ----------
        index : int or str
            The term's position or name.
        conf : float
            The level of the percentile interval that is marked beside the estimate.
        ax : pair of matplotlib axes, optional
            Or one, for the histogram alone.

        Returns
        -------
        The axes.

        Examples
        --------
        >>> from pyboot import boot
        >>> histogram, quantiles = boot([2, 3, 5, 7, 11], "mean(x)", 500, rng=1).plot()
        """
        term = position_of("index", index, self.names)
        t, tails = self.t[:, term], [(1 - fraction("conf", conf)) / 2, (1 + conf) / 2]
        method: Method = Percentile(np.sort(t[~np.isnan(t)]))
        if np.isfinite(self.scheme.degrees_of_freedom):
            method = Widened(method, self.t0[term], self.scheme.degrees_of_freedom)
        ends = [] if self.scheme.no_intervals else [method.limit(tail) for tail in tails]
        return plot_replicates(self.names[term], self.t0[term], t, ends, conf, ax)

    def context(self, units: Units | None = None) -> Context:
        """For evaluating the statistic again, outside the replicates."""
        self.statistic.check_unchanged(self.units)
        return Context(units or self.units, aside(self.source, 1))

    def remembered(self, key: str, compute: Callable[[], T]) -> T:
        """A costly value that depends on this result alone, computed once."""
        if key not in self._memo:
            self._memo[key] = compute()
        return self._memo[key]

    def replay(self) -> Iterator[Array]:
        """The draws again, a block at a time."""
        size = max(1, min(2**22 // self.scheme.width, 2**12))
        return (run.draws(block) for run in self.runs for block in run.blocks(size))

    def frequencies(self) -> Iterator[Array]:
        return map(self.scheme.frequencies, self.replay())

    def about(self, scheme: bool = True) -> str:
        """What was computed. A title that names the scheme has no need of it again."""
        lines = {
            "Scheme": scheme and self.scheme.title.lower().replace("bayes", "Bayes"),
            "Replicates": f"{self.R:,}, of {self.units} {self.scheme.detail}".rstrip(),
            "Seed": self.runs[0].source.label,
        }
        return f"{self.statistic.description}\n{facts(lines)}"

    def _report(self) -> list[Part]:
        parts = self._tests() if self.sim == "permutation" else [self._errors()]
        return [self.scheme.title, self.about(scheme=False), *parts]

    def _errors(self) -> pd.DataFrame:
        table = pd.DataFrame({"original": self.t0, "bias": self.bias, "std. error": self.se})
        table["(its MC error)"] = [number(error, 2) for error in self.mc_error]
        return table.set_axis(self.names)

    def _tests(self) -> list[Part]:
        found = [permutation_p_values(self, j, t0, self.t[:, j]) for j, t0 in enumerate(self.t0)]
        p_values = ["not tested" if np.isnan(p.less) else number(p.two_sided, 4) for p in found]
        remarks = dict.fromkeys(f"{p.remark}." for p in found if p.remark)
        table = pd.DataFrame({"original": self.t0, "p-value": p_values}, self.names)
        method = ", and each allows for the other terms (Freedman-Lane)" * self.is_of_fits
        return [table, "\n".join([f"The p-values are two-sided{method}.", *remarks])]

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced(self)


def bootstrap(
    statistic: Statistic, scheme: Scheme, source: Source, engine: Engine, R: int, rows: int
) -> Bootstrap:
    """Run a scheme on a statistic of data that had `rows` rows."""
    run, values = replicate(statistic, scheme, source, engine, 0, R)
    result = Bootstrap(statistic, (run,), values, source, engine, rows - statistic.n)
    warn(result.notes)
    return result


def _spread(t: Array) -> tuple[float, float, float]:
    """The mean, the standard deviation, and its Monte Carlo error by the delta method."""
    t = t[~np.isnan(t)]
    if not len(t) or np.isinf(t).any():
        return np.nan, np.nan, np.nan
    centred = t - t[0]
    mean = centred.mean()
    unit = abs(centred).max() or 1  # in which fourth powers neither overflow nor vanish
    squares = np.square((centred - mean) / unit)
    sd = np.sqrt(squares.sum() / (len(t) - 1 or np.nan))
    return t[0] + mean, unit * sd, sd and unit * squares.std() / (2 * sd * len(t) ** 0.5)
