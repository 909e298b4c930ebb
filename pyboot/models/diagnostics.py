"""`glm_diag`: residuals, leverages and Cook's distances."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import show
from pyboot.display.diagnostics import plot_diagnostics
from pyboot.display.report import Part, Reported, number
from pyboot.models.fit import Fit
from pyboot.models.solver import Solver
from pyboot.spelling import python_spelling

_COLUMNS = ("res", "rd", "rp", "cook", "h")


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
        The root of the dispersion by which the residuals are standardized.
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
        """A row for each row of the fit, with the columns `res, rd, rp, cook, h`."""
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
        return plot_diagnostics(
            self.to_frame(), self.fit.model.eta, self.fit.nobs - self.fit.df_residual, ax
        )

    def _report(self) -> list[Part]:
        largest = self.to_frame().sort_values("cook", ascending=False)[:10]
        about = f"{self.fit.model.description}\nStandardized by: {number(self.sd)}"
        return ["GLM DIAGNOSTICS", about, "The rows with the largest Cook's distance:", largest]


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
    model, solver = fit.model, Solver(fit.model)
    h, sd = solver.leverages, np.sqrt(fit.dispersion)
    room = np.where(h < 1 - 1e-10, 1 - h, np.nan)
    with np.errstate(all="ignore"):
        rd, rp = (
            r / (sd * np.sqrt(room)) for r in (model.deviance_residuals, model.pearson_residuals)
        )
    res = np.sign(rd) * np.sqrt(room * rd**2 + h * rp**2)
    cook = h * rp**2 / (room * solver.basis.rank)
    res, rd, rp, cook, h = (
        pd.Series(values, model.design.index) for values in (res, rd, rp, cook, h)
    )
    return Diagnostics(res, rd, rp, cook, h, sd, fit, fit.notes)
