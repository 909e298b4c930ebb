"""`envelope`: confidence bands for a curve."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pyboot.bootstrap.request import as_bootstrap, listed
from pyboot.bootstrap.result import Bootstrap
from pyboot.checks import Array, fraction, plural, position_of, show, warn
from pyboot.display.bands import plot_bands
from pyboot.display.report import Part, Reported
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
        """The columns `term, estimate, point_lower, point_upper, overall_lower, overall_upper`."""
        parts = [
            self.estimate,
            self.point.add_prefix("point_"),
            self.overall.add_prefix("overall_"),
        ]
        return pd.concat(parts, axis=1).reset_index(names="term")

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
        lines = [
            f"{name} {100 * level:g}% band: rank {rank} from each end, reached by "
            f"{error:.1%} of the curves"
            for name, level, rank, error in zip(
                ("Pointwise", "Overall"), self.level, self.ranks, self.errors, strict=True
            )
        ]
        return [
            "BOOTSTRAP ENVELOPE",
            "\n".join([self.about, *lines]),
            self.to_frame().set_index("term").rename_axis(None),
        ]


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
    levels = [fraction("level", value) for value in listed(level)]
    if len(levels) not in (1, 2):
        raise ValueError(f"level must be one or two numbers, not {show(level)}.")
    curves, estimate, about = _curves(b, mat)
    if index is not None:
        terms = [position_of("index", i, list(estimate.index)) for i in listed(index)]
        curves, estimate = curves[:, terms], estimate.iloc[terms]
    complete = curves[~np.isnan(curves).any(axis=1)]
    if not len(complete):
        raise ValueError("Every curve has a missing value. Choose complete terms with index=.")
    notes = [f"{plural(len(curves) - len(complete), 'curve')} with a missing value left out."] * (
        len(complete) < len(curves)
    )
    ordered, R = np.sort(complete, axis=0), len(complete)
    errors = _errors(complete, ordered)
    pointwise = int((R + 1) * (1 - levels[0]) / 2 + 1e-10)
    overall = int(np.count_nonzero(errors[1 : max(pointwise, 1) + 1] <= 1 - levels[-1] + 1e-10))
    if not (pointwise and overall):
        notes += ["There are too few curves for the level, so a band is the range of them all."]
    ranks = max(pointwise, 1), max(overall, 1)
    point, whole = (
        pd.DataFrame({"lower": ordered[k - 1], "upper": ordered[-k]}, estimate.index) for k in ranks
    )
    warn(notes)
    reached = errors[ranks[0]], errors[ranks[1]]
    return Envelope(
        point, whole, estimate, (levels[0], levels[-1]), ranks, reached, about, tuple(notes)
    )


def _curves(b: Bootstrap | None, mat: Any) -> tuple[Array, pd.Series, str]:
    if (b is None) == (mat is None):
        raise ValueError("Pass either b, a bootstrap result, or mat=, an array of curves.")
    if b is not None:
        return as_bootstrap(b).t, pd.Series(b.t0, b.names, name="estimate"), b.about()
    if np.ndim(mat) != 2:
        raise ValueError(f"mat must have a row for each curve, not {show(mat)}.")
    table = pd.DataFrame(mat)
    estimate = pd.Series(np.nan, table.columns.map(str), name="estimate")
    return table.to_numpy(dtype=float), estimate, f"Curves: {len(table):,}"


def _errors(curves: Array, ordered: Array) -> Array:
    """For each rank from 0, the share of the curves that are at least that extreme somewhere."""
    R = len(curves)
    # Ties share their mean rank.
    ranks = np.array(
        [
            (np.searchsorted(column, values, "left") + np.searchsorted(column, values, "right") + 1)
            / 2
            for column, values in zip(ordered.T, curves.T, strict=True)
        ]
    )
    depths = np.ceil(np.minimum(ranks, R + 1 - ranks).min(axis=0)).astype(int)
    return np.bincount(depths, minlength=R + 1).cumsum() / (R + 1)
