"""Cross-validation: splits, losses, the fold runner and `cv_glm`."""

from pyboot.crossval.compare import SplitScores
from pyboot.crossval.control import LARGEST_INTEGER, TrainControl, as_control, draw_splits
from pyboot.crossval.given import needs_seed
from pyboot.crossval.losses import METRICS, refuse_scorer
from pyboot.crossval.partitions import draw_balanced
from pyboot.crossval.refits import GlmPredictor
from pyboot.crossval.runner import FoldPredictor, HeldOut, run_folds
from pyboot.crossval.scores import Score, Scorer, known_mean, score_cost, score_metrics
from pyboot.crossval.splits import Observations, Splits, bounds_of

__all__ = [
    "LARGEST_INTEGER",
    "METRICS",
    "FoldPredictor",
    "GlmPredictor",
    "HeldOut",
    "Observations",
    "Score",
    "Scorer",
    "SplitScores",
    "Splits",
    "TrainControl",
    "as_control",
    "bounds_of",
    "draw_balanced",
    "draw_splits",
    "known_mean",
    "needs_seed",
    "refuse_scorer",
    "run_folds",
    "score_cost",
    "score_metrics",
]
