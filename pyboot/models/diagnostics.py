"""`glm_diag`: residuals, leverages and Cook's distances."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array, plural, show, warn
from pyboot.display import Part, Reported, facts, number, numbers, plot_diagnostics
from pyboot.models.fit import Fit
from pyboot.models.model import Model
from pyboot.spelling import python_spelling

_COLUMNS = ("res", "rd", "rp", "cook", "h")
_MOST_SHOWN = 10  # rows in the printout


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
    notes: tuple[str, ...]
    _model: Model

    def __getitem__(self, name: str) -> Any:
        if name not in (*_COLUMNS, "sd"):
            raise KeyError(name)
        return getattr(self, name)

    def to_frame(self) -> pd.DataFrame:
        """A row for each row of the fit that has weight, with the columns `res, rd, rp, cook, h`.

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
        model = self._model
        return plot_diagnostics(self.to_frame(), model.eta[model.used], model.rank, ax)

    def _report(self) -> list[Part]:
        largest = self.to_frame().sort_values("cook", ascending=False, kind="stable")[:_MOST_SHOWN]
        table = pd.DataFrame({name: numbers(largest[name], 4) for name in _COLUMNS}, largest.index)
        lines = {"Rows": f"{len(self.h):,}", "Standardized by": f"sd = {number(self.sd)}"}
        about = f"{self._model.description}\n{facts(lines)}"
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
    model, sd = fit.model, float(np.sqrt(fit.dispersion))
    columns, notes = _columns(model), []
    if model.solution.on_boundary:
        notes = ["A fit on the boundary has no leverages, so every row got NaN."]
    elif lost := int(np.isnan(columns[0]).sum()):
        notes = [f"{plural(lost, 'row')} got NaN for being fitted exactly."]
    warn(notes)
    res, rd, rp, cook, h = (pd.Series(values, model.design.index[model.used]) for values in columns)
    return Diagnostics(res, rd, rp, cook, h, sd, (*fit.notes, *notes), model)


def _columns(model: Model) -> tuple[Array, ...]:
    h = model.leverages
    rd, rp = map(model.standardized, (model.deviance_residuals, model.pearson_residuals))
    with np.errstate(all="ignore"):
        res = np.sign(rd) * np.sqrt((1 - h) * rd**2 + h * rp**2)
        return res, rd, rp, h * rp**2 / ((1 - h) * model.rank), h
