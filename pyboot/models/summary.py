"""R's summary of a fit: the table of coefficients with their tests, and the measures of fit."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pyboot.checks import plural
from pyboot.display import Part, Reported, number, numbers
from pyboot.models.model import Model
from pyboot.models.sandwich import Sandwich

_PERFECT = 1e-28  # a share of the sum of squares that rounding alone leaves
_LEAST_P = 2e-16  # R prints no smaller p-value
_STARS = {0.001: "***", 0.01: "**", 0.05: "*", 0.1: "."}
_CODES = "Signif. codes: 0 '***' 0.001 '**' 0.01 '*' 0.05 '.' 0.1 ' ' 1"


@dataclass(frozen=True, repr=False, eq=False)
class FitSummary(Reported):
    """A fit's tests and measures.

    Attributes
    ----------
    coefficients : pandas.DataFrame
        R's table. The tests are t tests where the dispersion is estimated, else z tests.
        With `vcov=` a `glm` has z tests, and with `cluster=` every fit has t tests.
    sigma, r_squared, adj_r_squared, f_statistic : float
        These do not depend on `vcov=` or `cluster=`.
    """

    _model: Model
    _is_glm: bool
    _coef: pd.Series
    _se: pd.Series
    _fit_notes: tuple[str, ...]
    _sandwich: Sandwich | None = None

    @property
    def notes(self) -> tuple[str, ...]:  # type: ignore[override]
        model = self._model
        y, prior = model.problem.y[model.used], model.problem.prior[model.used]
        if model.family.is_linear and model.deviance <= _PERFECT * (prior @ y**2):
            return (*self._fit_notes, "The fit is perfect, so its errors and tests mean nothing.")
        return self._fit_notes

    @property
    def coefficients(self) -> pd.DataFrame:
        from scipy import stats

        model, ratio = self._model, self._coef / self._se
        if robust := self._sandwich:
            df, tail = robust.df, robust.tails(ratio.to_numpy())
        else:
            df = model.df_residual if model.family.has_dispersion else np.inf
            tail = stats.t.sf(abs(ratio), df)
        letter = "t" if df < np.inf else "z"
        return pd.DataFrame(
            {
                "Estimate": self._coef,
                "Std. Error": self._se,
                f"{letter} value": ratio,
                f"Pr(>|{letter}|)": 2 * tail,
            }
        )

    @property
    def sigma(self) -> float:
        return float(np.sqrt(self._model.dispersion))

    @property
    def r_squared(self) -> float:
        return self._model.r_squared

    @property
    def adj_r_squared(self) -> float:
        return 1 - (1 - self.r_squared) * self._model.df_null / (self._model.df_residual or np.nan)

    @property
    def f_statistic(self) -> float:
        explained = self._model.null_deviance - self._model.deviance
        df = self._model.df_null - self._model.df_residual
        return explained / (df * self._model.dispersion or np.nan)

    def to_frame(self) -> pd.DataFrame:
        """The coefficient table, with the columns `term, estimate, se, statistic, p_value`."""
        table = self.coefficients.set_axis(["estimate", "se", "statistic", "p_value"], axis=1)
        return table.reset_index(names="term")

    def _report(self) -> list[Part]:
        table = self._table()
        codes = _CODES if table[""].any() else ""
        measures = self._glm_measures() if self._is_glm else self._lm_measures()
        heading = title(self._model, self._is_glm), self._model.description
        if robust := self._sandwich:
            tests = "; each test allows for the clusters that inform it" * bool(robust.moments)
            heading = heading[0], f"{heading[1]}\nStandard errors: {robust.label}{tests}"
        return [*heading, self._residuals(), table, codes, measures]

    def _residuals(self) -> pd.DataFrame:
        model = self._model
        weighted = "Weighted residuals" if model.problem.weights is not None else "Residuals"
        points = np.quantile(model.deviance_residuals[model.used], np.arange(5) / 4)
        # Five digits of the largest, so that a median near zero does not stretch the row.
        largest = abs(points).max()
        decimals = round(5 - np.log10(largest)) if 0 < largest < np.inf else 0
        row = numbers(np.round(points, decimals) + 0.0, 4)
        label = "Deviance residuals" if self._is_glm else weighted
        return pd.DataFrame([row], [label], ["Min", "1Q", "Median", "3Q", "Max"])

    def _table(self) -> pd.DataFrame:
        table = self.coefficients
        estimate, se, ratio, tail = table.to_numpy().T
        both = numbers(np.append(estimate, se), 4)
        ratios = [f"{x:.3f}".replace("nan", "NaN").replace("inf", "Inf") for x in ratio]
        tests = ratios, map(p_value_text, tail), map(stars, tail)
        columns = both[: len(se)], both[len(se) :], *tests
        return pd.DataFrame(zip(*columns, strict=True), table.index, [*table.columns, ""])

    def _lm_measures(self) -> str:
        from scipy import stats

        df, df_model = self._model.df_residual, self._model.df_null - self._model.df_residual
        lines = [f"Residual standard error: {number(self.sigma, 4)} on {df} degrees of freedom"]
        if df_model:
            lines += [
                f"Multiple R-squared: {number(self.r_squared, 4)}, Adjusted R-squared: "
                f"{number(self.adj_r_squared, 4)}"
            ]
        if df_model and not self._sandwich:  # the F test needs equal variances
            tail = p_value_text(stats.f.sf(self.f_statistic, df_model, df))
            lines += [
                f"F-statistic: {number(self.f_statistic, 4)} on {df_model} and {df} "
                f"DF, p-value: {tail}"
            ]
        return "\n".join(lines)

    def _glm_measures(self) -> str:
        model = self._model
        null, residual = number(model.null_deviance, 5), number(model.deviance, 5)
        return (
            f"Dispersion: {number(model.dispersion)}\n"
            f"Null deviance: {null} on {model.df_null} degrees of freedom\n"
            f"Residual deviance: {residual} on {model.df_residual} degrees of freedom\n"
            f"AIC: {number(model.criterion(2), 5)}"
        )


def title(model: Model, is_glm: bool) -> str:
    kind = "Generalized linear model" if is_glm else "Linear model"
    return f"{kind} on {plural(model.nobs, 'row')}"


def stars(p: float) -> str:
    return next((mark.ljust(3) for limit, mark in _STARS.items() if p < limit), "")


def p_value_text(p: float) -> str:
    return f"<{_LEAST_P}" if p < _LEAST_P else number(p, 3)
