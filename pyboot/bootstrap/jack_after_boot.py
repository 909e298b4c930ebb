"""`jack_after_boot`: how the bootstrap distribution would change without each unit (Efron 1992)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pyboot.bootstrap.arguments import as_bootstrap, one_or_more, one_term
from pyboot.bootstrap.influence import given_influence, of_term
from pyboot.bootstrap.result import Bootstrap
from pyboot.checks import Array, fraction, must_fit, plural, warn
from pyboot.display import Part, Reported, numbers, percent, plot_jackknife
from pyboot.spelling import python_spelling

# The printout shows this many of the most influential units.
_MOST_SHOWN = 10
# And this many digits of its largest quantile: Monte Carlo error takes the later ones.
_DIGITS = 4


@dataclass(frozen=True, repr=False, eq=False)
class JackknifeAfterBootstrap(Reported):
    """Quantiles of the replicates that lack each unit.

    Attributes
    ----------
    jackknife : numpy.ndarray
        Each unit's jackknife or influence value.
    quantiles : pandas.DataFrame
        A row for each unit: quantiles of the replicates without it, less their mean. The labels
        are positions in the data, or among the sorted clusters.
    overall : pandas.Series
        The same quantiles of all replicates, less their mean.
    notes : tuple of str
    """

    term: str
    jackknife: Array
    quantiles: pd.DataFrame
    overall: pd.Series
    value_name: str
    about: str
    notes: tuple[str, ...]

    def to_frame(self) -> pd.DataFrame:
        """A row for each unit: its `position`, its `jackknife` value and its quantiles.

        Examples
        --------
        >>> from pyboot import boot
        >>> jack_after_boot(boot([2, 3, 5, 7], "mean(x)", 999, rng=1), alpha=0.5).to_frame().shape
        (4, 3)
        """
        table = self.quantiles.reset_index(names="position")
        table.insert(1, "jackknife", self.jackknife)
        return table

    def plot(self, *, ax: Any = None) -> Any:
        """Draw the quantiles against the jackknife values, naming the most extreme units.

        Parameters
        ----------
        ax : matplotlib axes, optional

        Returns
        -------
        The axes.

        Examples
        --------
        >>> from pyboot import boot
        >>> ax = jack_after_boot(boot([2, 3, 5, 7, 11, 40], "mean(x)", 999, rng=1)).plot()
        """
        return plot_jackknife(
            self.term, self.value_name, self.jackknife, self.quantiles, self.overall, ax
        )

    def _report(self) -> list[Part]:
        extreme = np.argsort(-abs(self.jackknife), kind="stable")[:_MOST_SHOWN]
        cells = np.vstack([self.quantiles.iloc[extreme], self.overall])
        # One number of decimals for all, which a median near zero must not set.
        largest = abs(cells[np.isfinite(cells)]).max(initial=0) or 1
        decimals = _DIGITS - 1 - int(np.log10(largest) // 1)
        labels = pd.Index([*self.quantiles.index[extreme], "(none)"], name="without")
        table = pd.DataFrame(cells.round(decimals) + 0.0, labels, self.overall.index)
        table.insert(0, "jackknife", [*numbers(self.jackknife[extreme], 3), ""])
        return [
            "JACKKNIFE AFTER BOOTSTRAP",
            f"{self.about}\nTerm: {self.term}\nOrdered by: {self.value_name}",
            "Quantiles of the replicates, less their mean, without the most influential positions:",
            table,
        ]


@python_spelling
def jack_after_boot(
    b: Bootstrap,
    index: int | str | None = None,
    *,
    t: Any = None,
    L: Any = None,
    use_j: bool = True,
    stinf: bool = True,
    alpha: Any = (0.05, 0.1, 0.16, 0.5, 0.84, 0.9, 0.95),
) -> JackknifeAfterBootstrap:
    """Show how much each unit moves the bootstrap distribution, without new resamples.

    Parameters
    ----------
    b : Bootstrap
        Of an ordinary, balanced or antithetic bootstrap.
    index : int or str, optional
        The term; by default the first.
    t : array, optional
        Replicates to use instead of a term of `b`.
    L : array, optional
        With ``use_j=False``, the influence values; by default those of `empinf`.
    use_j : bool
        Order the units by jackknife values from the replicates, not by influence values.
    stinf : bool
        Divide those values by their standard deviation.
    alpha : list of float
        The levels of the quantiles.

    Returns
    -------
    JackknifeAfterBootstrap
        Its `plot` is R's picture.

    Examples
    --------
    >>> from pyboot import boot
    >>> found = jack_after_boot(boot([2, 3, 5, 7, 11, 40], "mean(x)", 999, rng=1))
    >>> int(found.jackknife.argmax())
    5
    """
    if not as_bootstrap(b).scheme.omits_units:
        raise ValueError(
            f"jack_after_boot needs resamples of independent rows, not sim={b.scheme.sim!r}."
        )
    if use_j and L is not None:
        raise ValueError("L= is used only with use_j=False.")
    name, position, replicates = one_term(b, index, t)
    levels = np.array([fraction("alpha", level) for level in one_or_more("alpha", alpha)])
    table, overall = _summaries(b, replicates, levels)
    means = table.pop("mean")
    notes = _notes(replicates, means)
    if use_j:
        values = (len(means) - 1) * (means.mean() - means.to_numpy())
    elif L is None:
        values = of_term(b, position, replicates)
    else:
        values = given_influence(L, b.units)
    warn(notes)
    return JackknifeAfterBootstrap(
        name,
        _standardized(values) if stinf else values,
        table,
        overall.drop("mean"),
        "standardized " * bool(stinf) + ("jackknife value" if use_j else "influence value"),
        b.run.about(),
        (*b.lasting_notes, *notes),
    )


def _summaries(b: Bootstrap, t: Array, levels: Array) -> tuple[pd.DataFrame, pd.Series]:
    """The summary of the replicates that lack each unit, and that of them all."""
    must_fit(f"The record of R={b.R:,} resamples", 2 * b.R * b.units.size, "Lower R.")
    order = np.argsort(t)
    order = order[~np.isnan(t[order])]
    absent = np.concatenate([block == 0 for block in b.run.frequencies()])[order].T
    ordered = t[order]
    positions = b.statistic.rows if b.units.clusters is None else None
    columns = ["mean", *map(percent, levels)]
    table = pd.DataFrame([_summary(ordered[rows], levels) for rows in absent], positions, columns)
    return table, pd.Series(_summary(ordered, levels), columns)


def _summary(ordered: Array, levels: Array) -> Array:
    """The mean of the finite values, and R's default quantiles of them all, less that mean."""
    finite = ordered[np.isfinite(ordered)]
    if not len(finite):
        return np.full(len(levels) + 1, np.nan)
    changes, shift = ordered - finite[0], (finite - finite[0]).mean()
    ranks = (len(ordered) - 1) * levels
    low, high = changes[np.floor(ranks).astype(int)], changes[np.ceil(ranks).astype(int)]
    with np.errstate(invalid="ignore"):
        quantiles = np.where(np.isinf(low), low, low + ranks % 1 * (high - low))
    return np.append(finite[0] + shift, quantiles - shift)


def _standardized(values: Array) -> Array:
    finite = values[np.isfinite(values)]
    return values / (finite.std(ddof=1) or 1) if len(finite) > 1 else values


def _notes(t: Array, means: pd.Series) -> list[str]:
    notes = []
    if lost := int(np.isnan(t).sum()):
        notes += [f"Left out {plural(lost, 'replicate')} without a value."]
    if infinite := int(np.isinf(t).sum()):
        notes += [
            f"The quantiles count {plural(infinite, 'infinite replicate')}; the means do not."
        ]
    if always_drawn := int(means.isna().sum()):
        notes += [f"{plural(always_drawn, 'unit')} had no replicate without it."]
    return notes
