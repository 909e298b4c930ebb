"""`glm_diag`: residuals, leverages and Cook's distances."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array, plural, show, warn
from pyboot.display.diagnostics import plot_diagnostics
from pyboot.display.report import Part, Reported, facts, number, numbers
from pyboot.models.fit import Fit
from pyboot.models.solver import Solver
from pyboot.spelling import python_spelling

_COLUMNS = ("res", "rd", "rp", "cook", "h")
_MOST_SHOWN = 10


@dataclass(frozen=True, repr=False, eq=False)
class Diagnostics(Reported):
    """Diagnostics of a fit's rows. ``g["cook"]`` is ``g.cook``.

    Attributes
    ----------
    res, rd, rp : pandas.Series
        Jackknife residuals, and standardized deviance and Pearson residuals.
    cook, h : pandas.Series
        Cook's distances and leverages.
    sd : float
        The root of the fit's dispersion, by which the residuals are standardized. For the
        inverse Gaussian and quasi families R's `glm.diag` takes 1, unlike its `rstandard`.
    """

    res: pd.Series
    rd: pd.Series
    rp: pd.Series
    cook: pd.Series
    h: pd.Series
    sd: float
    fit: Fit
    notes: tuple[str, ...]

    def __getitem__(self, name: str) -> Any:
        if name not in (*_COLUMNS, "sd"):
            raise KeyError(name)
        return getattr(self, name)

    def to_frame(self) -> pd.DataFrame:
        """A row for each row of the fit, with the columns `res, rd, rp, cook, h`.

        Examples
        --------
        >>> from pyboot import lm
        >>> from pyboot.datasets import load
        >>> glm_diag(lm("x ~ u", load("city"))).to_frame().shape
        (10, 5)
        """
        return pd.DataFrame({name: self[name].to_numpy() for name in _COLUMNS}, self.h.index)

    def plot(self, *, ax: Any = None) -> Any:
        """Draw the four panels of R's `glm.diag.plots`.

        Parameters
        ----------
        ax : four matplotlib axes, optional

        Returns
        -------
        The axes.

        Examples
        --------
        >>> from pyboot import lm
        >>> from pyboot.datasets import load
        >>> axes = glm_diag(lm("mpg ~ horsepower", load("Auto"))).plot()
        """
        rank = self.fit.nobs - self.fit.df_residual
        return plot_diagnostics(self.to_frame(), self.fit.model.eta, rank, ax)

    def _report(self) -> list[Part]:
        largest = self.to_frame().sort_values("cook", ascending=False, kind="stable")[:_MOST_SHOWN]
        table = pd.DataFrame({name: numbers(largest[name], 4) for name in _COLUMNS}, largest.index)
        lines = {"Rows": f"{len(self.h):,}", "Standardized by": f"sd = {number(self.sd)}"}
        about = f"{self.fit.model.description}\n{facts(lines)}"
        return ["GLM DIAGNOSTICS", about, "The rows with the largest Cook's distance:", table]


@python_spelling
def glm_diag(fit: Fit) -> Diagnostics:
    """Compute the diagnostics of a fit, as R's `glm.diag` does.

    Parameters
    ----------
    fit : Fit
        From `lm` or `glm`.

    Returns
    -------
    Diagnostics

    Examples
    --------
    >>> from pyboot import lm
    >>> from pyboot.datasets import load
    >>> int(glm_diag(lm("mpg ~ horsepower", load("Auto"))).cook.idxmax())
    115
    """
    if not isinstance(fit, Fit):
        raise TypeError(f"fit must be the result of pyboot's lm or glm, not {show(fit)}.")
    solver, sd = Solver(fit.model), float(np.sqrt(fit.dispersion))
    columns = _columns(fit, solver.leverages, sd, solver.basis.rank)
    lost = int(np.isnan(columns[0]).sum())
    notes = [f"{plural(lost, 'row')} got NaN for being fitted exactly."] if lost else []
    warn(notes)
    res, rd, rp, cook, h = (pd.Series(values, fit.model.design.index) for values in columns)
    return Diagnostics(res, rd, rp, cook, h, sd, fit, (*fit.notes, *notes))


def _columns(fit: Fit, h: Array, sd: float, rank: int) -> tuple[Array, ...]:
    room = np.where(h < 1 - 1e-10, 1 - h, np.nan)
    with np.errstate(all="ignore"):
        rd = fit.model.deviance_residuals / (sd * np.sqrt(room))
        rp = fit.model.pearson_residuals / (sd * np.sqrt(room))
        res = np.sign(rd) * np.sqrt(room * rd**2 + h * rp**2)
        return res, rd, rp, h * rp**2 / (room * rank), h
