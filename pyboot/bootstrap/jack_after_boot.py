"""`jack_after_boot`: how the bootstrap distribution would change without each unit (Efron 1992)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pyboot.bootstrap.acceleration import influence_values, usual_method
from pyboot.bootstrap.influence import given_influence
from pyboot.bootstrap.request import as_bootstrap, listed
from pyboot.bootstrap.result import Bootstrap
from pyboot.checks import Array, fraction, must_fit, plural, position_of, warn
from pyboot.display.jackknife import plot_jackknife
from pyboot.display.report import Part, Reported
from pyboot.spelling import python_spelling


@dataclass(frozen=True, repr=False, eq=False)
class JackknifeAfterBootstrap(Reported):
    """Quantiles of the replicates that lack each unit.

    Attributes
    ----------
    jackknife : numpy.ndarray
        Each unit's jackknife or influence value.
    quantiles : pandas.DataFrame
        A row for each unit: quantiles of the replicates without it, less their mean.
    overall : pandas.Series
        The same quantiles of all replicates, less their mean.
    """

    term: str
    jackknife: Array
    quantiles: pd.DataFrame
    overall: pd.Series
    value_name: str
    about: str
    notes: tuple[str, ...]

    def to_frame(self) -> pd.DataFrame:
        """A row for each unit: its `position`, its `jackknife` value and its quantiles."""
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
        table = self.to_frame().set_index("position")
        extreme = table.iloc[np.argsort(-abs(self.jackknife), kind="stable")[:10]].round(12)
        return [
            f"JACKKNIFE AFTER BOOTSTRAP of {self.term}",
            self.about,
            "The most influential units:",
            extreme,
        ]


@python_spelling
def jack_after_boot(
    b: Bootstrap,
    index: int | str = 0,
    *,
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
    index : int or str
        The term.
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
    if as_bootstrap(b).sim not in ("ordinary", "balanced", "antithetic"):
        raise ValueError(
            f"jack_after_boot needs resamples of independent units, not sim={b.sim!r}."
        )
    if use_j and L is not None:
        raise ValueError("L= is used only with use_j=False.")
    term, levels = (
        position_of("index", index, b.names),
        np.array([fraction("alpha", a) for a in listed(alpha)]),
    )
    must_fit(f"The record of R={b.R:,} resamples", 2 * b.R * b.units.size, "Lower R.")
    t = b.t[:, term]
    order = np.argsort(t)[np.isfinite(np.sort(t))]
    absent = np.concatenate([block == 0 for block in b.frequencies()])[order].T
    means, *columns = np.array([_summary(t[order][lacking], levels) for lacking in absent]).T
    if use_j:
        values = (b.units.size - 1) * (np.nanmean(means) - means)
    else:
        values = (
            influence_values(b, usual_method(b))[:, term]
            if L is None
            else given_influence(L, b.units)
        )
    never = int(np.isnan(means).sum())
    notes = [f"{plural(never, 'unit')} had no finite replicate without it."] * bool(never)
    warn(notes)
    labels = [f"{100 * level:g}%" for level in levels]
    return JackknifeAfterBootstrap(
        b.names[term],
        values / (np.nanstd(values, ddof=1) or 1) if stinf else values,
        pd.DataFrame(dict(zip(labels, columns, strict=True))),
        pd.Series(_summary(t[order], levels)[1:], labels),
        "standardized " * stinf + ("jackknife value" if use_j else "influence value"),
        b.about(),
        tuple(notes),
    )


def _summary(ordered: Array, levels: Array) -> Array:
    """The mean, and the order statistics at rank (R + 1) level less the mean."""
    if not len(ordered):
        return np.full(len(levels) + 1, np.nan)
    ranks = np.clip(((len(ordered) + 1) * levels).astype(int), 1, len(ordered))
    return np.append(ordered.mean(), ordered[ranks - 1] - ordered.mean())
