"""`envelope`: confidence bands for a curve."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pyboot.bootstrap.arguments import as_bootstrap, one_or_more, positions_of
from pyboot.bootstrap.intervals.limits import RANK_ROUNDING, tie_tolerance
from pyboot.bootstrap.result import Bootstrap
from pyboot.checks import Array, fraction, plural, show, warn
from pyboot.display import Part, Reported, percent, plot_bands
from pyboot.spelling import python_spelling


@dataclass(frozen=True, repr=False, eq=False)
class Envelope(Reported):
    """Pointwise and overall bands.

    Attributes
    ----------
    point, overall : pandas.DataFrame
        The columns `lower` and `upper`, by term. The overall band holds whole curves.
    estimate : pandas.Series
    level : pair of float
        The pointwise and the overall level that were asked for.
    ranks : pair of int
        The ranks from each end at which the two bands lie.
    errors : pair of float
        For each band, the share of the curves that reach its edge somewhere.
    notes : tuple of str
    """

    point: pd.DataFrame
    overall: pd.DataFrame
    estimate: pd.Series
    level: tuple[float, float]
    ranks: tuple[int, int]
    errors: tuple[float, float]
    about: str
    notes: tuple[str, ...]

    def to_frame(self) -> pd.DataFrame:
        """The columns `term, estimate, point_lower, point_upper, overall_lower, overall_upper`.

        Examples
        --------
        >>> envelope(mat=np.random.default_rng(1).normal(size=(999, 3))).to_frame().shape
        (3, 6)
        """
        bands = self.point.add_prefix("point_"), self.overall.add_prefix("overall_")
        return pd.concat([self.estimate, *bands], axis=1).reset_index(names="term")

    def plot(self, x: Any = None, *, ax: Any = None) -> Any:
        """Draw the estimate within both bands.

        Parameters
        ----------
        x : array, optional
            Where each term lies on the horizontal axis. By default the terms are evenly spaced.
        ax : matplotlib axes, optional

        Returns
        -------
        The axes.

        Examples
        --------
        >>> curves = np.random.default_rng(1).normal(size=(999, 20)).cumsum(axis=1)
        >>> ax = envelope(mat=curves).plot()
        """
        if x is not None and np.shape(x) != self.estimate.shape:
            raise ValueError(
                f"x must have a value for each of the {len(self.estimate)} terms, not {show(x)}."
            )
        return plot_bands(self.to_frame(), self.level, x, ax)

    def _report(self) -> list[Part]:
        bands = zip(("Pointwise", "Overall"), self.level, self.ranks, self.errors, strict=True)
        lines = [
            f"{name} {percent(level)} band: rank {rank} from each end, reached somewhere by "
            f"{error:.1%} of the curves"
            for name, level, rank, error in bands
        ]
        table = self.to_frame().set_index("term").rename_axis(None).dropna(axis=1, how="all")
        return ["BOOTSTRAP ENVELOPE", "\n".join([self.about, *lines]), table]


@python_spelling
def envelope(
    b: Bootstrap | None = None, mat: Any = None, level: Any = 0.95, index: Any = None
) -> Envelope:
    """Compute pointwise and overall confidence bands for a curve.

    Parameters
    ----------
    b : Bootstrap, optional
        Of a statistic whose values are the points of a curve.
    mat : array, optional
        Instead of `b`, a row for each simulated curve.
    level : float or pair of float
        The level of both bands, or of the pointwise and the overall one.
    index : list, optional
        The terms to use, by position or name.

    Returns
    -------
    Envelope

    Examples
    --------
    >>> from pyboot import boot
    >>> from pyboot.datasets import load
    >>> b = boot(load("Auto"), "quantile(mpg, c(0.25, 0.5, 0.75))", 999, rng=1)
    >>> envelope(b).overall.shape
    (3, 2)
    """
    levels, table = _levels(level), _curves(b, mat)
    terms = positions_of("index", index, list(table.columns))
    curves, notes = _complete(table.iloc[:, terms].to_numpy(dtype=float))
    ordered, names = np.sort(curves, axis=0), table.columns[terms]
    errors = _errors(curves, ordered)
    ranks, shortfall = _ranks(errors, levels)
    warn(notes + shortfall)
    point, overall = (
        pd.DataFrame({"lower": ordered[k - 1], "upper": ordered[-k]}, names) for k in ranks
    )
    return Envelope(
        point,
        overall,
        pd.Series(np.nan if b is None else b.t0[terms], names, name="estimate"),
        levels,
        ranks,
        (float(errors[ranks[0]]), float(errors[ranks[1]])),
        f"Curves: {len(table):,}" if b is None else b.run.about(),
        (*(() if b is None else b.lasting_notes), *notes, *shortfall),
    )


def _levels(level: Any) -> tuple[float, float]:
    levels = [fraction("level", value) for value in one_or_more("level", level)]
    if len(levels) > 2:
        raise ValueError(f"level must be one or two numbers, not {show(level)}.")
    return levels[0], levels[-1]


def _curves(b: Bootstrap | None, mat: Any) -> pd.DataFrame:
    if (b is None) == (mat is None):
        raise ValueError("Pass either b, a bootstrap result, or mat=, an array of curves.")
    if b is not None:
        return pd.DataFrame(as_bootstrap(b).t, columns=b.names)
    if np.ndim(mat) != 2 or not np.size(mat):
        raise ValueError(f"mat must have a row for each curve, not {show(mat)}.")
    return pd.DataFrame(mat).rename(columns=str)


def _complete(curves: Array) -> tuple[Array, list[str]]:
    complete = curves[~np.isnan(curves).any(axis=1)]
    if not len(complete):
        raise ValueError("Every curve has a missing value. Choose complete terms with index=.")
    lost = len(curves) - len(complete)
    return complete, [f"Left out {plural(lost, 'curve')} with a missing value."] if lost else []


def _errors(curves: Array, ordered: Array) -> Array:
    """For each rank from 0, the share of the curves that are at least that extreme somewhere."""
    R = len(curves)
    ranks = np.array([_mean_ranks(*columns) for columns in zip(curves.T, ordered.T, strict=True)])
    depths = np.ceil(np.minimum(ranks, R + 1 - ranks).min(axis=0)).astype(int)
    return np.bincount(depths, minlength=R + 1).cumsum() / (R + 1)


def _mean_ranks(values: Array, ordered: Array) -> Array:
    """Values that differ by rounding alone tie, or the ranks would depend on the units."""
    tolerance = tie_tolerance(ordered, ordered[len(ordered) // 2])
    below = ordered.searchsorted(values - tolerance, "left")
    return (below + ordered.searchsorted(values + tolerance, "right") + 1) / 2


def _ranks(errors: Array, levels: tuple[float, float]) -> tuple[tuple[int, int], list[str]]:
    """The ranks of the two bands. The overall one is never the narrower."""
    pointwise = int(len(errors) * (1 - levels[0]) / 2 + RANK_ROUNDING)
    # With no allowance for rounding, as in R: a share of 0.1 is more than 1 - 0.9.
    overall = int(np.count_nonzero(errors[1 : max(pointwise, 1) + 1] <= 1 - levels[1]))
    note = "There are too few curves for the level, so a band is the range of them all."
    return (max(pointwise, 1), max(overall, 1)), [] if pointwise and overall else [note]
