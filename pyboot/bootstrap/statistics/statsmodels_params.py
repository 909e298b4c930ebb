"""The parameters of a statsmodels fit as the statistic, with each refit made by statsmodels."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NoReturn

import numpy as np

from pyboot.blockwise import Resamples
from pyboot.bootstrap.statistics.base import Context, Maker, Statistic, Values
from pyboot.display import facts, first_few
from pyboot.models import RefitFailed, StatsmodelsModel, Status

# A refit takes milliseconds, so small blocks keep every worker busy and the progress bar moving.
_BLOCK = 16


class StatsmodelsParams(Statistic):
    """A replicate that has no fit is NaN. One that did not converge has its last iteration."""

    is_batched = False
    is_smooth = False
    takes_positions = True

    def __init__(self, model: StatsmodelsModel) -> None:
        self.model = replace(model, terms=None)  # whose variables may not pickle
        self.n, self.names, self.t0 = len(model), model.names, model.params
        self.rows, self.notes = model.positions if model.dropped else None, model.notes
        learned = model.terms.learned if model.terms else []
        kept = facts({"Kept at their full-data values": first_few(learned)})
        self.description = f"{model.description}\n{kept}".rstrip()

    def block_size(self, count: int) -> int:
        return _BLOCK

    def on_resamples(self, resamples: Resamples, context: Context) -> Values:
        t = np.full((len(resamples), len(self.t0)), np.nan)
        status, cautions = np.full(len(t), Status.CONVERGED), []
        for i in range(len(t)):
            try:
                refit = self.model.refit(resamples.one(i))
            except RefitFailed as why:
                cautions.append(f"A resample that {why} has no value.")
                continue
            t[i], status[i] = (
                refit.params,
                Status.CONVERGED if refit.converged else Status.UNCONVERGED,
            )
        return Values(t, status, cautions=tuple(dict.fromkeys(cautions)))

    def check_permute(self, column: str | None) -> None:
        self._refuse()

    def on_datasets(self, makers: Iterable[Maker], context: Context) -> Values:
        self._refuse()

    def _refuse(self) -> NoReturn:
        raise ValueError(
            f"This statsmodels {self.model.kind.__name__} can be refitted only to resamples of its "
            "rows. To permute or simulate, write a function that fits it."
        )
