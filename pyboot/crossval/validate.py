"""`validate`: a model's apparent performance, corrected for overfitting by the bootstrap."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array, one_of, plural, warn, whole
from pyboot.crossval.performance import CalibrationCurve, Indices
from pyboot.crossval.refits import GlmPredictor, Refitter
from pyboot.crossval.runner import HeldOut, run_folds
from pyboot.crossval.splits import Observations, Splits, bounds_of, check_size
from pyboot.data import Table, members, strata_of_groups
from pyboot.display import Part, Reported, facts, numbers, plot_calibration
from pyboot.engine import TILE, Engine, count, one_blas_thread
from pyboot.models import Model, Solver, model_on, on_weighted_rows
from pyboot.random import Source, resolve
from pyboot.spelling import python_spelling

_METHODS = {"boot": "optimism bootstrap", ".632": ".632 bootstrap", ".632+": ".632+ bootstrap"}
_COLUMNS = ["apparent", "training", "test", "optimism", "corrected"]
# The share of the rows that a resample holds, as Efron (1983) rounds it.
_IN_BAG = 0.632
# Scoring keeps about this many arrays of a block's size, and is fastest if they stay in the cache.
_SCORING_ARRAYS = 4
# Small enough that threads can share the usual 200 resamples.
_LARGEST_BLOCK = 50


@python_spelling
def validate(
    data: Any,
    formula: Any,
    R: int = 200,
    *,
    method: str = "boot",
    family: Any = None,
    strata: Any = None,
    cluster: Any = None,
    rng: Any = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> "Validation":
    """Correct the apparent performance of a linear or generalized linear model for overfitting.

    Parameters
    ----------
    data : data frame
        Rows with a missing value in the model's variables, or a weight of 0, are dropped and
        counted.
    formula : str or fitted model
        A fit lends its formula, family, weights and offset. Whatever a term learns from data,
        it learns again from each resample.
    R : int
        The number of resamples. After `set_seed` they are those of R's `rms::validate`.
    method : {"boot", ".632", ".632+"}
        "boot", or "optimism", is Harrell's optimism bootstrap, which tests each refit on all the
        rows. The others test it on the rows that its resample lacks.
    family : str or statsmodels family, optional
        As for `glm`; gaussian by default.
    strata, cluster : str or array, optional
        Resample within each stratum, and resample whole clusters.
    rng : int or numpy.random.Generator, optional
        Draw from NumPy, even after `set_seed`.
    n_jobs : int, optional
        The number of threads (by default, all cores).
    progress : bool, optional
        Show or hide the progress bar. By default it appears for long, interactive work.

    Returns
    -------
    Validation

    Examples
    --------
    >>> from pyboot import set_seed
    >>> from pyboot.datasets import load
    >>> set_seed(1)
    >>> found = validate(load("Weekly"), "Direction ~ Lag1 + Lag2 + Volume", family="binomial")
    >>> found.corrected.round(3).to_dict()
    {'auc': 0.54, 'brier': 0.247, 'intercept': 0.036, 'slope': 0.847}
    """
    table, engine, R = Table.of_frame(data), Engine(n_jobs, progress), whole("R", R)
    method = one_of("method", method, [*_METHODS, "optimism"]).replace("optimism", "boot")
    with one_blas_thread():
        model = on_weighted_rows(model_on(table, formula, family, grouped=cluster is not None))
        rows = Observations.of(table, model.design.positions, model.problem.y, strata, None)
        if cluster is not None:
            rows = replace(rows, given_groups=table.groups("cluster", cluster, rows.positions))
        if method != "boot":  # inside `boot`, a row is out of the bag only with all its copies
            rows = replace(rows, given_groups=rows.groups)
        with resolve(rng).reserved() as source:
            randomness, splits = source.label, _resamples(rows, R, source)
        indices = Indices(model)
        refits = _ScoredRefits(model, splits, method, indices)
        held = run_folds(refits, engine)
        if len(held.failures) == R:
            raise ValueError(f"Every refit failed. {held.failures[0, 0]}")
        result = Validation(
            R=R,
            method=method,
            seed=source.seed,
            dropped=model.design.dropped,
            failed=len(held.failures),
            notes=(*model.notes, *_fit_notes(held, R), *_undefined(held, indices.names)),
            _table=pd.DataFrame(refits.summary(held), indices.names, _COLUMNS),
            _model=model,
            _splits=splits,
            _randomness=randomness,
        )
    warn(result.notes)
    return result


@dataclass(frozen=True, repr=False, eq=False)
class Validation(Reported):
    """A model's performance, as it appears and as it is expected on new rows.

    Attributes
    ----------
    apparent, optimism, corrected : pandas.Series
        Each index of the full fit on its own rows, how much that flatters it, and what is left.
    R : int
    method : str
    seed : int or None
        Passed as `rng`, it repeats resamples that NumPy drew.
    dropped, failed : int
        Rows with a missing value or a weight of 0, and refits that cannot predict every row.
    notes : tuple of str
    """

    R: int
    method: str
    seed: int | None
    dropped: int
    failed: int
    notes: tuple[str, ...]
    _table: pd.DataFrame
    _model: Model
    _splits: Splits
    _randomness: str

    @property
    def apparent(self) -> pd.Series:
        return self._table["apparent"].copy()

    @property
    def optimism(self) -> pd.Series:
        return self._table["optimism"].copy()

    @property
    def corrected(self) -> pd.Series:
        return self._table["corrected"].copy()

    def to_frame(self) -> pd.DataFrame:
        """A row for each `metric`, with `apparent, training, test, optimism, corrected`."""
        return self._table.reset_index(names="metric")

    def calibration(self) -> pd.DataFrame:
        """The calibration curve: the mean response where the model predicts each of 40 means.

        Returns
        -------
        pandas.DataFrame
            With the columns `predicted`, `apparent` and `corrected`. The curve is corrected as
            the indices are, on the same resamples.
        """
        curve = CalibrationCurve(self._model)
        refits = _ScoredRefits(self._model, self._splits, self.method, curve)
        with one_blas_thread():
            table = pd.DataFrame(refits.summary(run_folds(refits, Engine())), columns=_COLUMNS)
        table = table[["apparent", "corrected"]].add(curve.grid, axis=0)
        table.insert(0, "predicted", curve.grid)
        return table.clip(*self._model.family.bounds)

    def plot(self, ax: Any = None) -> Any:
        """Draw the apparent and corrected calibration curves, over a histogram of the predictions.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional

        Returns
        -------
        matplotlib.axes.Axes
        """
        model = self._model
        noun = "probability" if model.family.base == "binomial" else "mean"
        response = model.design.formula.terms.response.text
        return plot_calibration(self.calibration(), model.mu, f"{noun} of {response}", ax)

    def _report(self) -> list[Part]:
        splits = self._splits
        about = {
            "Method": _METHODS[self.method],
            "Resamples": f"{self.R:,} {splits.label}, on {splits.n:,} rows",
            "Seed": self._randomness,
        }
        return ["BOOTSTRAP VALIDATION", f"{self._model.description}\n{facts(about)}", self._shown()]

    def _shown(self) -> pd.DataFrame:
        """The indices differ in size, so each row is rounded for itself."""
        rows = [numbers(row, 4) for row in self._table.to_numpy()]
        return pd.DataFrame(rows, self._table.index, _COLUMNS)


def _resamples(rows: Observations, R: int, source: Source) -> Splits:
    """Each holds out the rows that it lacks, and is kept even if there are none."""
    n, clusters, strata = len(rows), rows.given_groups, _units_by_stratum(rows)
    units = sum(map(len, strata))
    if len(strata) == units:
        raise ValueError("There is nothing to resample: no stratum has two rows or clusters.")
    check_size(n, R)
    drawn = _draw(strata, R, source)
    counts, trains = count(drawn, units), list(drawn)
    if clusters is not None:
        counts = counts[:, clusters.codes]
        trains = list(map(np.arange(n).repeat, counts))
    label = "of rows" if clusters is None else f"of {units:,} clusters"
    label += f" within {len(strata):,} strata" * (len(strata) > 1)
    is_out, each = counts == 0, np.arange(R)
    test, bounds = np.flatnonzero(is_out) % n, bounds_of(np.count_nonzero(is_out, axis=1))
    return Splits(n, test, bounds, trains, each, 1, label, each >= 0)


def _units_by_stratum(rows: Observations) -> list[Array]:
    """What is drawn: the clusters if there are any, and otherwise the rows."""
    strata, clusters = rows.strata, rows.given_groups
    if strata is None:
        return [np.arange(len(rows if clusters is None else clusters.levels))]
    codes = strata.codes if clusters is None else strata_of_groups(strata, clusters, "cluster")
    return members(codes)


def _draw(strata: list[Array], R: int, source: Source) -> Array:
    """A row of units for each resample. As in rms, R's stream draws one resample after another."""

    def resamples(times: int) -> Array:
        drawn = (own[source.indices(len(own), times * len(own))] for own in strata)
        return np.hstack([units.reshape(times, -1) for units in drawn])

    if source.follows_r and len(strata) > 1:
        return np.vstack([resamples(1) for _ in range(R)])
    return resamples(R)


class _ScoredRefits(GlmPredictor):
    """Keeps no predictions, but as `overall` each refit's training scores and then its test's."""

    def __init__(
        self, model: Model, splits: Splits, method: str, scores: Indices | CalibrationCurve
    ) -> None:
        super().__init__(model, splits)
        self.method, self.scores, ones = method, scores, np.ones((1, len(model)))
        with np.errstate(all="ignore"):
            self.apparent = scores(model, model.eta[None], ones, ones)[0][:, 0]

    def _batch_size(self, solver: Solver) -> int:
        return min(solver.block_size, _LARGEST_BLOCK)

    def _failed(self, block: Array, why: str) -> HeldOut:
        blank = np.full((2 * len(self.apparent), len(block)), np.nan)
        return HeldOut(np.empty((1, 0, 1)), {(i, 0): why for i in block.tolist()}, overall=blank)

    def _refit(self, refitter: Refitter, block: Array) -> HeldOut:
        model, weights = refitter.model, self.splits.weights(block)
        refits = refitter.solver.refit(weights)
        eta = refitter.solver.linear_predictors(refits)
        failures = self._failures(model, refits, block)
        scores = self._scored(model, eta, weights.array)
        scores[:, np.isin(block, [split for split, _ in failures])] = np.nan
        return HeldOut(np.empty((1, 0, 1)), failures, self._troubles_of(refits), overall=scores)

    def _held_out(self, block: Array, eta: Array, counts: Array) -> HeldOut:
        return HeldOut(np.empty((1, 0, 1)), overall=self._scored(self.model, eta, counts))

    def _scored(self, model: Model, eta: Array, counts: Array) -> Array:
        tested = np.ones_like(counts) if self.method == "boot" else counts == 0
        size = TILE // (_SCORING_ARRAYS * len(model)) + 1
        parts = (slice(start, start + size) for start in range(0, len(eta), size))
        with np.errstate(all="ignore"):
            scores = [self.scores(model, eta[part], counts[part], tested[part]) for part in parts]
        return np.hstack(list(map(np.vstack, scores)))

    def summary(self, held: HeldOut) -> Array:
        """A row for each score, with the columns of the table."""
        training, test = np.split(np.asarray(held.overall), 2)
        is_known, apparent = np.isfinite(training + test), self.apparent
        shares = (
            np.ones(len(self.splits)) if self.method == "boot" else _out_of_bag_shares(self.splits)
        )
        with np.errstate(all="ignore"):
            training = training.sum(axis=1, where=is_known) / is_known.sum(axis=1)
            test = np.where(is_known, test, 0) @ shares / (is_known @ shares)
            optimism = training - test if self.method == "boot" else _IN_BAG * (apparent - test)
            if self.method == ".632+":
                optimism -= _overfitting(
                    apparent, test, self.scores.without_information(self.model)
                )
        return np.column_stack([apparent, training, test, optimism, apparent - optimism])


def _out_of_bag_shares(splits: Splits) -> Array:
    """Weights for the resamples, to which each row gives the same total (Efron 1983)."""
    times_out = np.bincount(splits.test)
    owners = np.repeat(np.arange(len(splits)), splits.sizes)
    return np.bincount(owners, 1 / times_out[splits.test], minlength=len(splits))


def _overfitting(apparent: Array, test: Array, uninformed: Array) -> Array:
    """What .632+ adds to .632 (Efron and Tibshirani 1997, equation 32)."""
    room = uninformed - apparent
    rate = np.where(room == 0, 0, np.clip((test - apparent) / room, 0, 1))
    return rate * room * (1 - _IN_BAG) * _IN_BAG * rate / (1 - (1 - _IN_BAG) * rate)


def _fit_notes(held: HeldOut, R: int) -> list[str]:
    fits = plural(R, "refit")
    notes = [f"{times:,} of {fits} {note}." for note, times in held.notes.items()]
    if held.failures:
        first = held.failures[min(held.failures)]
        notes.append(f"{len(held.failures):,} of {fits} failed and are left out. {first}")
    return notes


def _undefined(held: HeldOut, names: list[str]) -> list[str]:
    training, test = np.split(np.asarray(held.overall), 2)
    counts = (~np.isfinite(training + test)).sum(axis=1) - len(held.failures)
    return [
        f"{name} is undefined for {plural(times, 'resample')}, which its means leave out."
        for name, times in zip(names, counts.tolist(), strict=True)
        if times
    ]
