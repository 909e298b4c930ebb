"""The result of `lm` and `glm`. What a fit costs beyond its coefficients is paid on first use."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array, fraction, one_of, plural
from pyboot.display import Part, Reported, numbers
from pyboot.models.irls import solve
from pyboot.models.likelihood import aic
from pyboot.models.model import Model
from pyboot.models.originals import lined_up
from pyboot.models.prediction import Prediction, t_quantile
from pyboot.models.reference import as_statsmodels
from pyboot.models.summary import Summary
from pyboot.spelling import python_spelling


@dataclass(frozen=True, repr=False, eq=False)
class Fit(Reported):
    """A fitted linear or generalized linear model.

    Attributes
    ----------
    coef, se : pandas.Series
        The coefficients under R's names, and their standard errors. A column that
        depends on earlier ones has NaN. One that runs off in separated data is infinite, or NaN
        if its sign is arbitrary. It has no standard error, nor has a fit on the boundary.
    vcov : pandas.DataFrame
    fitted, residuals : pandas.Series
        On the labels of the rows used. A `glm` has deviance residuals, as in R.
    r_squared, deviance, null_deviance, dispersion, aic : float
        For a `glm`, `r_squared` is the share of the deviance explained.
    nobs, df_residual, dropped : int
        `dropped` counts the rows left out for a missing value.
    sm
        The same fit as a statsmodels result.
    """

    model: Model
    is_glm: bool
    is_subset: bool

    @property
    def notes(self) -> tuple[str, ...]:  # type: ignore[override]
        return self.model.notes

    @property
    def coef(self) -> pd.Series:
        return self._by_term(self.model.solution.limit())

    @property
    def vcov(self) -> pd.DataFrame:
        root = self._root
        names, values = lined_up(self.model, root.T @ root)
        return pd.DataFrame(values, list(names), list(names))

    @property
    def se(self) -> pd.Series:
        return self._by_term(np.hypot.reduce(self._root, axis=0, initial=0))

    @property
    def _root(self) -> Array:
        solution = self.model.solution
        return solution.fit.spread(np.sqrt(self.dispersion) * solution.root)

    @property
    def fitted(self) -> pd.Series:
        return pd.Series(self.model.mu, self.model.design.index, copy=True)

    @property
    def residuals(self) -> pd.Series:
        model = self.model
        values = model.deviance_residuals if self.is_glm else model.problem.y - model.mu
        return pd.Series(values, model.design.index)

    @property
    def nobs(self) -> int:
        return int(np.count_nonzero(self.model.problem.prior))

    @property
    def dropped(self) -> int:
        return self.model.design.dropped

    @property
    def df_residual(self) -> int:
        return self.model.df_residual

    @cached_property
    def deviance(self) -> float:
        return float(self.model.deviances(self.model.mu).sum())

    @cached_property
    def null_deviance(self) -> float:
        problem = self.model.problem
        x = np.ones((len(problem.y), int(problem.intercept)))
        null = replace(problem, x=x, start=None)
        eta = problem.shifted(solve(null).linear(x) if problem.intercept else x.sum(axis=1))
        first, last = problem.family.ends
        mu = problem.family.mean(np.clip(eta, first.eta, last.eta))
        return float(self.model.deviances(mu).sum())

    @property
    def r_squared(self) -> float:
        if len(self.model.solution.fit.kept) == self.model.problem.intercept:
            return 0.0
        return 1 - self.deviance / self.null_deviance if self.null_deviance else np.nan

    @property
    def dispersion(self) -> float:
        return self.model.dispersion

    @property
    def aic(self) -> float:
        return aic(self.model, self.deviance)

    @cached_property
    def sm(self) -> Any:
        return as_statsmodels(self.model, self.is_glm)

    @python_spelling
    def predict(
        self,
        newdata: Any = None,
        type: str = "link",
        *,
        se_fit: bool = False,
        interval: str = "none",
        level: float = 0.95,
    ) -> pd.Series | pd.DataFrame:
        """Predict for new rows, or for the fit's own.

        Parameters
        ----------
        newdata : data frame, optional
        type : {"link", "response"}
            The scale of the linear predictor, as in R, or that of the mean.
        se_fit : bool
            Add the standard errors.
        interval : {"none", "confidence", "prediction"}
            For a linear model, add an interval at `level` for the mean or for a new response.

        Returns
        -------
        pandas.Series or pandas.DataFrame
            On the index of `newdata`. A row with a missing value gets NaN. With `interval`
            or `se_fit`, a frame of `fit` and those of `lwr, upr, se_fit` that were asked for.

        Examples
        --------
        >>> from pyboot import lm
        >>> from pyboot.datasets import load
        >>> fit = lm("mpg ~ horsepower", load("Auto"))
        >>> fit.predict({"horsepower": [98]})
        0    24.467077
        dtype: float64
        >>> fit.predict({"horsepower": [98]}, interval="prediction")
                 fit        lwr        upr
        0  24.467077  14.809396  34.124758
        """
        on_link = one_of("type", type, ["link", "response"]) == "link"
        one_of("interval", interval, ["none", "confidence", "prediction"])
        found = Prediction(self.model, newdata)
        if se_fit or interval != "none":
            return found.table(on_link, se_fit, interval, fraction("level", level))
        return pd.Series(found.values(on_link), found.index, copy=True)

    def confint(self, level: float = 0.95) -> pd.DataFrame:
        """The t intervals of a linear model's coefficients.

        Examples
        --------
        >>> from pyboot import lm
        >>> from pyboot.datasets import load
        >>> lm("mpg ~ horsepower", load("Auto")).confint()
                         2.5 %     97.5 %
        (Intercept)  38.525212  41.346510
        horsepower   -0.170517  -0.145172
        """
        half = t_quantile(self.model, fraction("level", level), "confint") * self.se
        lower, upper = (f"{50 + sign * 50 * level:.6g} %" for sign in (-1, 1))
        return pd.DataFrame({lower: self.coef - half, upper: self.coef + half})

    def summary(self) -> Summary:
        """R's summary: the coefficients with their errors and tests, and the fit's measures.

        Examples
        --------
        >>> from pyboot import lm
        >>> from pyboot.datasets import load
        >>> lm("mpg ~ horsepower", load("Auto")).summary().coefficients.iloc[:, :3]
                      Estimate  Std. Error    t value
        (Intercept)  39.935861    0.717499  55.659841
        horsepower   -0.157845    0.006446 -24.489135
        """
        return Summary(self)

    def to_frame(self) -> pd.DataFrame:
        """The coefficient table, with the columns `term, estimate, se, statistic, p_value`."""
        return self.summary().to_frame()

    def _by_term(self, values: Array) -> pd.Series:
        names, values = lined_up(self.model, values)
        return pd.Series(values, _index(names).view(), copy=False)

    def _report(self) -> list[Part]:
        table = pd.DataFrame(
            {"Coefficient": numbers(self.model.solution.limit())}, self.model.names
        )
        kind = "Generalized linear model" if self.is_glm else "Linear model"
        return [f"{kind} on {plural(self.nobs, 'row')}", self.model.description, table]

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "sm"}


@lru_cache(maxsize=64)
def _index(names: tuple[str, ...]) -> pd.Index:
    return pd.Index(names, dtype=object)
