"""R's summary of a fit."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pyboot.display import Part, Reported, number, numbers

if TYPE_CHECKING:
    from pyboot.models.fit import Fit

_PERFECT = 1e-28  # a share of the sum of squares that rounding alone leaves
_STARS = {0.001: "***", 0.01: "**", 0.05: "*", 0.1: "."}
_CODES = "Signif. codes: 0 '***' 0.001 '**' 0.01 '*' 0.05 '.' 0.1 ' ' 1"


@dataclass(frozen=True, repr=False, eq=False)
class Summary(Reported):
    """A fit's tests and measures.

    Attributes
    ----------
    coefficients : pandas.DataFrame
        R's table. The tests are t tests where the dispersion is estimated, else z tests.
    sigma, r_squared, adj_r_squared, f_statistic : float
    """

    fit: "Fit"

    @property
    def notes(self) -> tuple[str, ...]:  # type: ignore[override]
        fit = self.fit
        is_exact = fit.model.family.is_linear and fit.deviance <= _PERFECT * self._total
        return fit.notes + ("The fit is perfect, so its errors and tests mean nothing.",) * is_exact

    @property
    def coefficients(self) -> pd.DataFrame:
        from scipy.special import ndtr, stdtr

        fit = self.fit
        estimate, se = fit.coef, fit.se
        ratio, is_t = estimate / se, fit.model.family.has_dispersion
        tail = stdtr(fit.df_residual, -abs(ratio)) if is_t else ndtr(-abs(ratio))
        letter = "t" if is_t else "z"
        return pd.DataFrame(
            {
                "Estimate": estimate,
                "Std. Error": se,
                f"{letter} value": ratio,
                f"Pr(>|{letter}|)": 2 * tail,
            }
        )

    @property
    def sigma(self) -> float:
        return float(np.sqrt(self.fit.dispersion))

    @property
    def r_squared(self) -> float:
        return self.fit.r_squared

    @property
    def adj_r_squared(self) -> float:
        return 1 - (1 - self.r_squared) * self._df_null / (self.fit.df_residual or np.nan)

    @property
    def f_statistic(self) -> float:
        explained = self.fit.null_deviance - self.fit.deviance
        df = self._df_null - self.fit.df_residual
        return explained / (df * self.fit.dispersion or np.nan)

    @property
    def _total(self) -> float:
        problem, used = self.fit.model.problem, self.fit.model.used
        return float(problem.prior[used] @ problem.y[used] ** 2)

    @property
    def _df_null(self) -> int:
        return self.fit.nobs - self.fit.model.problem.intercept

    def to_frame(self) -> pd.DataFrame:
        """The coefficient table, with the columns `term, estimate, se, statistic, p_value`."""
        table = self.coefficients.set_axis(["estimate", "se", "statistic", "p_value"], axis=1)
        return table.reset_index(names="term")

    def _report(self) -> list[Part]:
        title, description, _ = self.fit._report()
        table = self._table()
        codes = _CODES if table[""].any() else ""
        measures = self._glm_measures() if self.fit.is_glm else self._lm_measures()
        return [title, description, self._residuals(), table, codes, measures]

    def _residuals(self) -> pd.DataFrame:
        model = self.fit.model
        weighted = "Weighted residuals" if model.problem.weights is not None else "Residuals"
        points = np.quantile(model.deviance_residuals[model.used], np.arange(5) / 4)
        # Five digits of the largest, so that a median near zero does not stretch the row.
        largest = abs(points).max()
        decimals = round(5 - np.log10(largest)) if 0 < largest < np.inf else 0
        row = numbers(np.round(points, decimals) + 0.0, 4)
        label = "Deviance residuals" if self.fit.is_glm else weighted
        return pd.DataFrame([row], [label], ["Min", "1Q", "Median", "3Q", "Max"])

    def _table(self) -> pd.DataFrame:
        table = self.coefficients
        estimate, se, ratio, tail = table.to_numpy().T
        both = numbers(np.append(estimate, se), 4)
        ratios = [f"{x:.3f}".replace("nan", "NaN").replace("inf", "Inf") for x in ratio]
        columns = [both[: len(se)], both[len(se) :], ratios, map(_p_value, tail), map(_stars, tail)]
        return pd.DataFrame(zip(*columns, strict=True), table.index, [*table.columns, ""])

    def _lm_measures(self) -> str:
        from scipy.special import fdtrc

        df, df_model = self.fit.df_residual, self._df_null - self.fit.df_residual
        lines = [f"Residual standard error: {number(self.sigma, 4)} on {df} degrees of freedom"]
        if df_model:
            tail = _p_value(fdtrc(df_model, df, self.f_statistic))
            lines += [
                f"Multiple R-squared: {number(self.r_squared, 4)}, Adjusted R-squared: "
                f"{number(self.adj_r_squared, 4)}",
                f"F-statistic: {number(self.f_statistic, 4)} on {df_model} and {df} "
                f"DF, p-value: {tail}",
            ]
        return "\n".join(lines)

    def _glm_measures(self) -> str:
        fit = self.fit
        return (
            f"Dispersion: {number(fit.dispersion)}\n"
            f"Null deviance: {number(fit.null_deviance, 5)} on {self._df_null} degrees of freedom\n"
            f"Residual deviance: {number(fit.deviance, 5)} on {fit.df_residual} "
            "degrees of freedom\n"
            f"AIC: {number(fit.aic, 5)}"
        )


def _stars(p: float) -> str:
    marks = (mark for limit, mark in _STARS.items() if p < limit)
    return next(marks, "").ljust(3 * (p < 0.1))


def _p_value(p: float) -> str:
    return "<2e-16" if p < 2e-16 else number(p, 3)
