"""R's summary of a fit."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pyboot.display.report import Part, Reported, number, numbers

if TYPE_CHECKING:
    from pyboot.models.fit import Fit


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
        return self.fit.notes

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
        explained, df = (
            self.fit.null_deviance - self.fit.deviance,
            self._df_null - self.fit.df_residual,
        )
        return explained / (df * self.fit.dispersion or np.nan)

    @property
    def _df_null(self) -> int:
        return self.fit.nobs - self.fit.model.problem.intercept

    def to_frame(self) -> pd.DataFrame:
        """The coefficient table, with the columns `term, estimate, se, statistic, p_value`."""
        table = self.coefficients.set_axis(["estimate", "se", "statistic", "p_value"], axis=1)
        return table.reset_index(names="term")

    def _report(self) -> list[Part]:
        table = self.coefficients
        estimate, se, ratio, tail = table.to_numpy().T
        both = numbers(np.append(estimate, se), 4)
        columns = [
            both[: len(se)],
            both[len(se) :],
            [f"{x:.3f}".replace("nan", "NaN") for x in ratio],
            map(_p_value, tail),
        ]
        shown = pd.DataFrame(zip(*columns, strict=True), table.index, table.columns)
        shown[""] = [
            "***" if p < 0.001 else "**" if p < 0.01 else "*" if p < 0.05 else "." * int(p < 0.1)
            for p in tail
        ]
        title, description, _ = self.fit._report()
        return [
            title,
            description,
            shown,
            self._glm_measures() if self.fit.is_glm else self._lm_measures(),
        ]

    def _lm_measures(self) -> str:
        from scipy.special import fdtrc

        df, df_model = self.fit.df_residual, self._df_null - self.fit.df_residual
        lines = [f"Residual standard error: {number(self.sigma, 4)} on {df} degrees of freedom"]
        if df_model:
            tail = _p_value(fdtrc(df_model, df, self.f_statistic))
            lines += [
                f"Multiple R-squared: {self.r_squared:.4g}, Adjusted R-squared: "
                f"{self.adj_r_squared:.4g}",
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


def _p_value(p: float) -> str:
    return "<2e-16" if p < 2e-16 else number(p, 3)
