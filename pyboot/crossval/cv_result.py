"""The result of `cv_glm`."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pyboot.checks import Array
from pyboot.crossval.plans import Plan
from pyboot.display import Part, Reported, facts


@dataclass(frozen=True, repr=False, eq=False)
class CrossValidation(Reported):
    """The cross-validated error of one model.

    Attributes
    ----------
    delta : numpy.ndarray
        The estimate of prediction error, raw and adjusted for the smaller training sets.
        The adjusted one is NaN unless the folds are known to be exchangeable.
    se : float
        The standard deviation of the fold costs over √K, averaged over repeats.
    K, repeats : int
    fold_costs : numpy.ndarray
        The cost of each fold that is not empty. Of a pooled cost, its pseudo-value.
    folds, predictions : pandas.Series
        Each row's fold (from 0) and its held-out predicted mean; with repeats, a data frame
        with a column for each. A row that is not held out has -1 and NaN.
    seed : int or None
        Passed as `rng`, it repeats folds that NumPy drew.
    dropped, failed : int
        Rows with a missing value or a weight of 0, and training fits that were separated or
        unconverged.
    notes : tuple of str
    """

    delta: Array
    se: float
    K: int
    fold_costs: Array
    formula: str
    cost: str
    method: str
    seed: int | None
    dropped: int
    failed: int
    notes: tuple[str, ...]
    _plan: Plan
    _is_pooled: bool
    _is_adjusted: bool
    _predictions: Array
    _index: pd.Index
    _description: str
    _randomness: str

    @property
    def repeats(self) -> int:
        return self._plan.repeats

    @property
    def folds(self) -> pd.Series | pd.DataFrame:
        plan = self._plan
        within = np.arange(len(plan)) - np.searchsorted(plan.repeat, plan.repeat)
        return self._by_row(np.repeat(within, plan.sizes), -1, "fold")

    @property
    def predictions(self) -> pd.Series | pd.DataFrame:
        return self._by_row(self._predictions, np.nan, "prediction")

    def _by_row(self, values: Array, fill: float, name: str) -> pd.Series | pd.DataFrame:
        plan = self._plan
        table = np.full((plan.n, plan.repeats), fill)
        table[plan.test, np.repeat(plan.repeat, plan.sizes)] = values
        if plan.repeats == 1:
            return pd.Series(table[:, 0], self._index, name=name)
        return pd.DataFrame(table, self._index).rename_axis(columns="repeat")

    def to_frame(self) -> pd.DataFrame:
        """One row, with the columns `formula, cost, K, repeats, delta, adjusted, se`."""
        row = {"formula": self.formula, "cost": self.cost, "K": self.K, "repeats": self.repeats}
        return pd.DataFrame(
            [row | {"delta": self.delta[0], "adjusted": self.delta[1], "se": self.se}]
        )

    def _report(self) -> list[Part]:
        repeated = f", {self.repeats} repeats" if self.repeats > 1 else ""
        about = {
            "Folds": f"{self._plan.label}{repeated}, on {self._plan.n:,} rows",
            "Seed": self._randomness,
            "Cost": self.cost + (", pooled over the folds" if self._is_pooled else ""),
            "Adjusted": "" if self._is_adjusted else "no, as the folds may not be exchangeable",
            "Computed": self.method,
        }
        table = pd.DataFrame([[*self.delta, self.se]], [""], ["delta", "adjusted", "std. error"])
        return ["CROSS-VALIDATION", f"{self._description}\n{facts(about)}", table]
