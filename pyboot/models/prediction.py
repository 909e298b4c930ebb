"""Predictions of a fit, with their standard errors and intervals."""

from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array, plural, warn
from pyboot.data import as_frame
from pyboot.models.model import Model


class Prediction:
    """The linear predictor `eta` for new rows, or for the model's own."""

    def __init__(self, model: Model, newdata: Any) -> None:
        self.model = model
        if newdata is None:
            self.x, self.eta, self.index = model.design.x, model.eta, model.design.index
            if model.aliased and not model.used.all():  # a row of weight 0 is as good as new
                self.eta = np.where(np.isnan(self._estimable()), np.nan, self.eta)
        else:
            frame = as_frame(newdata, "newdata")
            self.x, offset = model.design.new_rows(frame)
            self.eta, self.index = model.onto_boundary(self._estimable() + offset), frame.index

    def _estimable(self) -> Array:
        solution = self.model.solution
        known = solution.fit.can_predict(self.x)
        if not known.all():
            rows, lost = plural(int((~known).sum()), "row"), ", ".join(self.model.aliased)
            warn([f"{rows} got NaN for needing {lost}, which the fit could not estimate."])
        return np.where(known, solution.linear(self.x), np.nan)

    def values(self, on_link: bool) -> Array:
        return self.eta if on_link else self.model.family.mean(self.eta)

    def se(self, on_link: bool) -> Array:
        """On the scale of the mean, by the delta method."""
        solution = self.model.solution
        fit, lacks_error = solution.fit, np.isnan(solution.root).any(axis=0)
        lengths = np.linalg.norm(fit.centred(self.x) @ fit.inverse, axis=1)
        unknown = np.isnan(self.eta) | self.x[:, fit.kept[lacks_error]].any(axis=1)
        se = np.where(unknown, np.nan, lengths * np.sqrt(self.model.dispersion))
        return se if on_link else se * abs(self.model.family.slope(self.eta))

    def interval(self, kind: str, level: float) -> dict[str, Array]:
        model = self.model
        if kind == "prediction" and model.problem.weights is not None:
            raise ValueError("A prediction interval needs the new rows' weights. Use fit.sm.")
        variance = self.se(on_link=True) ** 2 + model.dispersion * (kind == "prediction")
        half = t_quantile(model, level, "interval=") * np.sqrt(variance)
        return {"lwr": self.eta - half, "upr": self.eta + half}

    def table(self, on_link: bool, se_fit: bool, interval: str, level: float) -> pd.DataFrame:
        columns = {"fit": self.values(on_link)}
        columns |= {} if interval == "none" else self.interval(interval, level)
        columns |= {"se_fit": self.se(on_link)} if se_fit else {}
        return pd.DataFrame(columns, self.index)


def t_quantile(model: Model, level: float, purpose: str) -> float:
    """The half-width of an interval in standard errors, which is exact for a linear model only."""
    from scipy.special import stdtrit

    if not model.family.is_linear:
        raise ValueError(
            f"{purpose} is for linear models. For the {model.family} family, use boot_ci, "
            "or Wald's intervals from fit.sm."
        )
    return float(stdtrit(model.df_residual, (1 + level) / 2))
