"""Linear and quadratic discriminant analysis, with MASS's estimates."""

from abc import abstractmethod
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pyboot.checks import Array, plural
from pyboot.crossval import HeldOut
from pyboot.display import Part, Reported
from pyboot.engine import TILE
from pyboot.random import Source
from pyboot.training.inputs import Examples, with_choice
from pyboot.training.learners.base import Fitted, FoldFits, Learner, Settings, Traits, Trial
from pyboot.training.pre_process import RESCALINGS
from pyboot.training.seeds import TieRule

# Spreads of standardized columns below which MASS's lda drops a direction, and its qda fails.
_LDA_TOLERANCE, _QDA_TOLERANCE = 1e-4, 1e-7
# A downdate is trusted if it leaves this much variance in every standardized direction.
_SAFE_VARIANCE = 1e-7
# No direction is credited with more variance than this, so a near total downdate is refitted.
_MOST_CREDITED = 1e-2
# Cross products square the condition number, so below this variance the rows are factorised.
_NEARLY_SINGULAR = 1e-6
# A spread below this share of a column's mean is rounding error.
_CONSTANT = 1e-15
# Beyond this squared distance between classes, one origin for all would cost 1e-10 or more.
_FAR_APART = 1e6
# R's max.col takes probabilities within this share of the largest as tied.
_TIED = 1e-5


def _max_col(probabilities: Array, source: Source) -> Array:
    """As R's max.col: the j-th class that ties with the leader replaces it with chance 1/j."""
    margin = _TIED * probabilities.max(axis=1)
    leading, chosen = probabilities[:, 0], np.zeros(len(margin), np.intp)
    run, ranks = np.ones(len(margin)), np.zeros(probabilities.shape)
    for code, column in enumerate(probabilities.T[1:], start=1):
        leads = column > leading + margin
        ties = ~leads & (column >= leading - margin)
        leading, run = np.where(leads, column, leading), np.where(leads, 1, run + ties)
        chosen[leads], ranks[ties, code] = code, run[ties]
    rows, codes = np.nonzero(ranks)
    wins = ranks[rows, codes] * source.uniforms(len(rows)) < 1
    np.maximum.at(chosen, rows[wins], codes[wins])
    return chosen


class _Discriminant(Learner):
    traits = Traits(
        classes=True,
        probabilities=True,
        ignores_basis=True,
        is_deterministic=True,
        ties=TieRule(_TIED, _max_col),
    )

    @abstractmethod
    def fit(self, examples: Examples, settings: Settings, seed: int) -> "Gaussians": ...

    def shortcut(self, trial: Trial) -> FoldFits | None:
        keeps_columns = RESCALINGS.issuperset(trial.steps) and not trial.relearning.is_needed
        if trial.splits.leaves_one_out and keeps_columns:
            with suppress(ValueError):
                return _Downdates(trial, self.fit(trial.examples, {}, 0))
        return None


class LinearDiscriminant(_Discriminant):
    name, title = "lda", "linear discriminant analysis"

    def fit(self, examples: Examples, settings: Settings, seed: int) -> "Gaussians":
        counts, centres = _centres(examples)
        classes = int(np.count_nonzero(counts))
        if classes < 2 or len(examples) == classes:
            raise ValueError("lda needs two classes, and more rows than classes.")
        residuals = examples.x - centres[examples.y]
        sizes, df = np.sqrt(counts @ centres**2 / len(examples)), len(examples) - classes
        scales, spreads, axes = _axes(residuals, df, sizes, examples.names, "each class")
        kept = spreads > _LDA_TOLERANCE
        whitener = axes[:, kept] / spreads[kept] / scales[:, None]
        notes = ("The predictors are collinear.",) if kept.sum() < len(scales) else ()
        shape = centres, [whitener], np.zeros(len(counts)), spreads.min()
        return Gaussians(self.title, examples.outcome.levels, examples.names, counts, *shape, notes)


class QuadraticDiscriminant(_Discriminant):
    name, title = "qda", "quadratic discriminant analysis"

    def fit(self, examples: Examples, settings: Settings, seed: int) -> "Gaussians":
        (counts, centres), levels = _centres(examples), examples.outcome.levels
        whiteners, volumes, narrowest = [], np.empty(len(levels)), 1.0
        for code, level in enumerate(levels):
            where = f"class {level!r}"
            if counts[code] <= len(examples.names):
                raise ValueError(f"qda needs more rows than predictors in {where}.")
            residuals = examples.x[examples.y == code] - centres[code]
            sizes, df = abs(centres[code]), counts[code] - 1
            scales, spreads, axes = _axes(residuals, df, sizes, examples.names, where)
            if (narrowest := min(narrowest, spreads.min())) < _QDA_TOLERANCE:
                raise ValueError(f"The predictors are collinear within {where}.")
            whiteners.append(axes / spreads / scales[:, None])
            volumes[code] = np.log(spreads).sum() + np.log(scales).sum()
        shape = centres, whiteners, volumes, narrowest
        return Gaussians(self.title, levels, examples.names, counts, *shape)


def _centres(examples: Examples) -> tuple[Array, Array]:
    members = np.arange(len(examples.outcome.levels))[:, None] == examples.y
    # Measured from a row of its own class, a constant is exact and a shift costs no digits.
    counts, origins = members.sum(axis=1), examples.x[members.argmax(axis=1)]
    gaps = examples.x - origins[examples.y]
    return counts, origins + members @ gaps / np.maximum(counts, 1)[:, None]


def _axes(
    residuals: Array, df: int, sizes: Array, names: tuple[str, ...], where: str
) -> tuple[Array, Array, Array]:
    """The columns' standard deviations, and the spreads and axes of the standardized columns.

    `sizes` are those of the means that were subtracted.
    """
    scales = np.sqrt(np.einsum("ij,ij->j", residuals, residuals) / df)
    if (is_constant := scales <= _CONSTANT * sizes).any():
        raise ValueError(f"{names[is_constant.argmax()]} is constant within {where}.")
    if df >= len(scales):
        variances, axes = np.linalg.eigh(residuals.T @ residuals / df / np.outer(scales, scales))
        if variances[0] > _NEARLY_SINGULAR:
            return scales, np.sqrt(variances), axes
        residuals = np.asarray(np.linalg.qr(residuals, mode="r"))
    _, spreads, rows = np.linalg.svd(residuals / (scales * df**0.5), full_matrices=False)
    return scales, spreads, rows.T


@dataclass(frozen=True, repr=False, eq=False)
class Gaussians(Fitted, Reported):
    """A normal distribution for each class.

    `whiteners` has a matrix for each class, or one for all, that gives its rows unit covariance.
    `log_volumes` are half the log determinants of the covariances, and `narrowest` is the least
    standard deviation in any direction of the standardized columns.

    Attributes
    ----------
    prior : pandas.Series
    means : pandas.DataFrame
    """

    title: str
    levels: tuple[object, ...]
    names: tuple[str, ...]
    counts: Array
    centres: Array
    whiteners: list[Array]
    log_volumes: Array
    narrowest: float
    notes: tuple[str, ...] = ()

    @property
    def prior(self) -> pd.Series:
        return pd.Series(self.counts / self.counts.sum(), self.levels, name="prior")

    @property
    def means(self) -> pd.DataFrame:
        return pd.DataFrame(self.centres, self.levels, self.names)

    def predictions(self, examples: Examples) -> Array:
        return _posterior(self.counts, self.log_volumes, self._distances(examples.x))

    def left_out(self, x: Array, y: Array) -> tuple[Array, Array]:
        """Each training row's prediction by the fit to the others, and whether it is accurate.

        Dropping a row lowers a covariance by a matrix of rank one, so Sherman and
        Morrison's formula gives the new distances. `room` is the ratio of the new
        determinant to the old, which is near 0 where the formula loses its digits.
        """
        own = np.arange(len(self.counts)) == y[:, None]
        with np.errstate(all="ignore"):
            downdate = self._downdate_pooled if len(self.whiteners) == 1 else self._downdate_own
            distances, volumes, room = downdate(x, y, own)
            found = _posterior(self.counts - own, volumes, distances)
        return found, room * min(self.narrowest**2, _MOST_CREDITED) > _SAFE_VARIANCE

    def _downdate_pooled(self, x: Array, y: Array, own: Array) -> tuple[Array, Array, Array]:
        df, growth = self.counts.sum() - len(self.counts), (self.counts / (self.counts - 1))[y]
        gaps = ((x - self.centres[y]) @ self.whiteners[0])[:, None]
        between = (self.centres[:, None] - self.centres) @ self.whiteners[0]
        room = 1 - growth * np.square(gaps).sum(axis=(1, 2)) / df
        others = gaps * np.where(own, growth[:, None], 1)[..., None] + between[y]
        along = np.square((others * gaps).sum(axis=2)) * (growth / (df * room))[:, None]
        return (np.square(others).sum(axis=2) + along) * (df - 1) / df, self.log_volumes, room

    def _downdate_own(self, x: Array, y: Array, own: Array) -> tuple[Array, Array, Array]:
        df, distances = self.counts[y] - 1, self._distances(x)
        growth, volumes = (df + 1) / df, np.tile(self.log_volumes, (len(y), 1))
        room = 1 - growth * distances[own] / df
        distances[own] *= growth**2 * (df - 1) / (df * room)
        volumes[own] += (np.log(room) + x.shape[1] * np.log(df / (df - 1))) / 2
        return distances, volumes, room

    def _distances(self, x: Array) -> Array:
        """Squared Mahalanobis distances, up to a constant for each row."""
        if len(self.whiteners) > 1:
            pairs = zip(self.centres, self.whiteners, strict=True)
            return np.column_stack(
                [np.square((x - c) @ whitener).sum(axis=1) for c, whitener in pairs]
            )
        origin = self.centres[self.counts.argmax()]
        distances = self._pooled_distances(x, origin)
        if self._pooled_distances(origin[None], origin).max() > _FAR_APART:
            nearest = np.where(self.counts > 0, distances, np.inf).argmin(axis=1)
            for code, centre in enumerate(self.centres):
                distances[nearest == code] = self._pooled_distances(x[nearest == code], centre)
        return distances

    def _pooled_distances(self, x: Array, origin: Array) -> Array:
        """Each row's squared distances to the classes, less that to `origin`."""
        centres = (self.centres - origin) @ self.whiteners[0]
        return np.square(centres).sum(axis=1) - 2 * (x - origin) @ (self.whiteners[0] @ centres.T)

    def to_frame(self) -> pd.DataFrame:
        """A row for each class, with its prior probability and its means."""
        return pd.concat([self.prior, self.means], axis=1)

    def _report(self) -> list[Part]:
        title = f"{self.title.capitalize()} on {plural(int(self.counts.sum()), 'row')}"
        return [title, "Prior probabilities and means:", self.to_frame()]


def _posterior(counts: Array, log_volumes: Array, distances: Array) -> Array:
    with np.errstate(divide="ignore"):
        scores = np.log(counts) - log_volumes - distances / 2
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return with_choice(odds / odds.sum(axis=1, keepdims=True))


class _Downdates(FoldFits):
    """Leave-one-out from the fit to all rows, with a refit wherever that is not safe."""

    def __init__(self, trial: Trial, full: Gaussians) -> None:
        super().__init__(trial)
        self.full = full

    @property
    def block_size(self) -> int:
        return 1 + TILE // self.full.centres.size

    def predict(self, block: Array) -> HeldOut:
        rows = self.trial.examples.take(self.splits.test[block])
        found, is_safe = self.full.left_out(rows.x, rows.y)
        return self.with_plain_fits(block, found[None], np.flatnonzero(~is_safe))
