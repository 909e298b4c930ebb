"""The result of `lm` and `glm`. What a fit costs beyond its coefficients is paid on first use."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array, one_of, plural, warn
from pyboot.display.report import Part, Reported, numbers
from pyboot.formula.columns import as_frame
from pyboot.models.irls import solve
from pyboot.models.likelihood import aic
from pyboot.models.model import Model
from pyboot.models.summary import Summary
from pyboot.spelling import python_spelling

# The key, in `coef.attrs`, of the levels that each coefficient is measured against.
BASELINES = "pyboot.baselines"


@dataclass(frozen=True, repr=False, eq=False)
class Fit(Reported):
    """A fitted linear or generalized linear model.

    Attributes
    ----------
    coef, se : pandas.Series
        The coefficients under R's names, and their standard errors. A column that
        depends on earlier ones has NaN.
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
        coef, coding = self._by_term(self.model.solution.coef), self.model.design.coding
        if coding.levels:
            coef.attrs[BASELINES] = coding.baselines()
        return coef

    @property
    def vcov(self) -> pd.DataFrame:
        fit, names = self.model.solution.fit, list(self.model.names)
        root = fit.spread(fit.to_coef)
        return pd.DataFrame(self.dispersion * root.T @ root, names, names)

    @property
    def se(self) -> pd.Series:
        fit = self.model.solution.fit
        return self._by_term(
            fit.spread(np.sqrt(self.dispersion * np.square(fit.to_coef).sum(axis=0)))
        )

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
        eta = solve(replace(problem, x=x)).linear(x) if problem.intercept else x.sum(axis=1)
        return float(self.model.deviances(problem.family.mean(problem.shifted(eta))).sum())

    @property
    def r_squared(self) -> float:
        return 1 - self.deviance / self.null_deviance if self.null_deviance else np.nan

    @property
    def dispersion(self) -> float:
        return self.model.dispersion

    @property
    def aic(self) -> float:
        return aic(self.model, self.deviance)

    @cached_property
    def sm(self) -> Any:
        from statsmodels.genmod.generalized_linear_model import GLM
        from statsmodels.regression.linear_model import OLS, WLS

        problem, index = self.model.problem, self.model.design.index
        coef = self.coef.dropna()
        x = pd.DataFrame(problem.x, index, self.model.names)[coef.index]
        y = pd.Series(problem.y, index, name=self.model.design.formula.terms.response.text)
        if self.is_glm:
            model = GLM(y, x, problem.family.sm, offset=problem.offset, var_weights=problem.weights)
            return model.fit(
                coef.to_numpy(),
                scale="X2" if problem.family.has_dispersion else None,
                wls_method="qr",
            )
        y -= problem.shifted(np.zeros(len(y)))
        return (OLS(y, x) if problem.weights is None else WLS(y, x, problem.weights)).fit(
            method="qr"
        )

    @python_spelling
    def predict(self, newdata: Any = None, type: str = "link") -> pd.Series:
        """Predict for new rows, or for the fit's own.

        Parameters
        ----------
        newdata : data frame, optional
        type : {"link", "response"}
            The scale of the linear predictor, as in R, or that of the mean.

        Returns
        -------
        pandas.Series
            On the index of `newdata`. A row with a missing value gets NaN.

        Examples
        --------
        >>> from pyboot import lm
        >>> from pyboot.datasets import load
        >>> lm("mpg ~ horsepower", load("Auto")).predict({"horsepower": [98]})
        0    24.467077
        dtype: float64
        """
        one_of("type", type, ["link", "response"])
        if newdata is None:
            eta, index = self.model.eta, self.model.design.index
        else:
            frame = as_frame(newdata, "newdata")
            eta, index = self._linear(*self.model.design.new_rows(frame)), frame.index
        return pd.Series(eta if type == "link" else self.model.family.mean(eta), index, copy=True)

    def _linear(self, x: Array, offset: Array) -> Array:
        known = self.model.solution.fit.can_predict(x)
        if not known.all():
            lost = ", ".join(self.model.aliased)
            warn(
                [
                    f"{plural(int((~known).sum()), 'row')} got NaN for needing {lost}, which the "
                    "fit could not estimate."
                ]
            )
        return np.where(known, self.model.solution.linear(x) + offset, np.nan)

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
        return pd.Series(values, _index(self.model.names).view(), copy=False)

    def _report(self) -> list[Part]:
        table = pd.DataFrame({"Coefficient": numbers(self.coef)}, self.model.names)
        kind = "Generalized linear model" if self.is_glm else "Linear model"
        return [f"{kind} on {plural(self.nobs, 'row')}", self.model.description, table]

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "sm"}


@lru_cache(maxsize=64)
def _index(names: tuple[str, ...]) -> pd.Index:
    return pd.Index(names, dtype=object)
