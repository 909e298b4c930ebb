"""The fold predictor for a statsmodels fit, with each refit made by statsmodels."""

import inspect
from collections import Counter
from typing import Any

import numpy as np

from pyboot.checks import Array, one_of
from pyboot.crossval.losses import SMALLEST_PROBABILITY, Loss, cost_of, wrong_classes
from pyboot.crossval.refits import GlmPredictor
from pyboot.crossval.runner import FoldPredictor, HeldOut
from pyboot.crossval.splits import Splits
from pyboot.data import Factor
from pyboot.models import RefitFailed, StatsmodelsModel, Status, family_of

_BLOCKS = 32  # enough to keep every worker busy


class StatsmodelsScoring:
    """What `cv_glm` predicts of a model, and the `loss` that compares it with the response `y`.

    That is what statsmodels' `predict` gives. For a model of several classes it is the likeliest
    class's number, or for the log loss, the probability of the class that was observed.
    """

    def __init__(self, model: StatsmodelsModel, cost: Any) -> None:
        _check_predictable(model)
        self.model, self.full = model, model.refit(np.arange(len(model))).result
        self.positions, self.index, self.dropped = model.positions, model.index, model.dropped
        self.formula = model.formula
        try:
            predicted = self._predict(self.full, model.exog, slice(None))
        except NotImplementedError:
            raise ValueError(f"{model.kind.__name__} makes no predictions to validate.") from None
        self.classes = predicted.shape[1] if predicted.ndim == 2 else 0
        if self.classes:
            self.y = model.endog.argmax(axis=1) if model.endog.ndim == 2 else model.endog
            self.loss = _cost_of_classes(cost, self.y)
        else:
            self.y = np.asarray(self.full.model.endog, dtype=float)
            self.loss = _cost_of_numbers(cost, model, self.y)

    @property
    def response(self) -> Factor | Array:
        """The response, for folds that are stratified by it."""
        return Factor(self.y.astype(np.intp), (*range(self.classes),)) if self.classes else self.y

    def apparent_error(self) -> float:
        return self.loss(self.y, self.predictions(self.full, self.model.exog, slice(None)))

    def method(self, splits: Splits) -> str:
        return "by refits in statsmodels"

    def predictor(self, splits: Splits, is_nested: bool = False) -> "StatsmodelsPredictor":
        return StatsmodelsPredictor(self, splits, not is_nested and splits.are_exchangeable)

    def predictions(self, result: Any, exog: Array, rows: Array | slice) -> Array:
        predicted = self._predict(result, exog, rows)
        if not self.classes:
            return predicted
        if self.loss.measure is _log_losses:
            return predicted[np.arange(len(predicted)), self.y[rows].astype(np.intp)]
        return predicted.argmax(axis=1).astype(float)

    def _predict(self, result: Any, exog: Array, rows: Array | slice) -> Array:
        """With the rows' own offsets and exposures, which statsmodels would take to be absent."""
        predict, per_row = result.model.predict, self.model.per_row
        wanted = inspect.signature(predict).parameters.keys() & per_row.keys()
        given = {name: per_row[name][rows] for name in wanted}
        return np.asarray(predict(np.asarray(result.params), exog[rows], **given), dtype=float)


class StatsmodelsPredictor(FoldPredictor):
    """Refits the model to each split's training rows. With `adjusts`, it scores all rows too."""

    def __init__(self, scoring: StatsmodelsScoring, splits: Splits, adjusts: bool) -> None:
        super().__init__(splits)
        self.scoring, self.model, self.adjusts = scoring, scoring.model, adjusts

    @property
    def threads(self) -> bool:
        return False

    @property
    def block_size(self) -> int:
        return -(-len(self.splits) // _BLOCKS)

    def predict(self, block: Array) -> HeldOut:
        return HeldOut.join([self._predict_split(split) for split in block.tolist()])

    def _predict_split(self, split: int) -> HeldOut:
        model, scoring, terms = self.model, self.scoring, self.model.terms
        train, test = self.splits.train_rows(split), self.splits.test_rows(split)
        exog = terms.relearned(train) if terms and terms.learned else model.exog
        try:
            refit = model.refit(train, exog)
        except RefitFailed as why:
            raise ValueError(
                f"Split {split} cannot be predicted: its training rows {why}."
            ) from why
        overall = None
        if self.adjusts:
            everywhere = scoring.predictions(refit.result, exog, slice(None))
            overall = np.array([[scoring.loss(scoring.y, everywhere)]])
        notes = Counter([] if refit.converged else [GlmPredictor.troubles[Status.UNCONVERGED]])
        predictions = scoring.predictions(refit.result, exog, test)
        return HeldOut(predictions[None, :, None], {}, notes, scoring.y[test], overall)


def _check_predictable(model: StatsmodelsModel) -> None:
    if "status" in model.per_row:
        raise ValueError(
            "A Cox model predicts no response, so cv_glm has nothing to compare with the censored "
            "times. boot takes it."
        )
    if any(not model.per_row[name].all() for name in {"weights", "var_weights"} & {*model.per_row}):
        raise ValueError("The statsmodels fit has rows of weight 0. Fit it without them.")
    if model.terms is None:
        raise ValueError("cv_glm needs a statsmodels fit whose formula engine is patsy.")
    if not model.terms.is_rowwise:
        raise ValueError(
            f"A term of {model.formula!r} uses other rows, as I(x - x.mean()) does, or a variable "
            "outside the data, so it cannot learn from the training rows alone. Use patsy's "
            "center() or standardize(), or make it a column."
        )


def _cost_of_numbers(cost: Any, model: StatsmodelsModel, y: Array) -> Loss:
    family = model.settings.get("family")
    if family is None and isinstance(cost, str) and cost == "deviance":
        raise ValueError(
            f"cost='deviance' needs a GLM's family, and {model.kind.__name__} has none. "
            "Pass a function of the observed and predicted values."
        )
    return cost_of(cost, family_of(family), y)


def _cost_of_classes(cost: Any, y: Array) -> Loss:
    if callable(cost):
        return cost_of(cost, family_of(None), y)
    measures = {"misclassification": wrong_classes, "log_loss": _log_losses}
    name = one_of("cost", "misclassification" if cost is None else cost, measures)
    return Loss(name.replace("_", " "), None, name, measures[name], "mean", "classes")


def _log_losses(y: Array, predictions: Array) -> Array:
    return -np.log(np.maximum(predictions[..., 0], SMALLEST_PROBABILITY))
