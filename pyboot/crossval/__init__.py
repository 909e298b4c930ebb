"""Cross-validation: splits, losses, the fold runner and `cv_glm`."""

from pyboot.crossval.control import LARGEST_INTEGER, TrainControl, as_control, splits_of
from pyboot.crossval.given import needs_seed
from pyboot.crossval.losses import METRICS, kappa, refuse_scorer
from pyboot.crossval.refits import GlmPredictor, without_weightless
from pyboot.crossval.runner import FoldPredictor, HeldOut, run_folds
from pyboot.crossval.scores import Score, Scorer, known_mean, score_metrics
from pyboot.crossval.splits import Observations, Splits

__all__ = [
    "LARGEST_INTEGER",
    "METRICS",
    "FoldPredictor",
    "GlmPredictor",
    "HeldOut",
    "Observations",
    "Score",
    "Scorer",
    "Splits",
    "TrainControl",
    "as_control",
    "kappa",
    "known_mean",
    "needs_seed",
    "refuse_scorer",
    "run_folds",
    "score_metrics",
    "splits_of",
    "without_weightless",
]
