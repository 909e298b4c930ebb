"""Cross-validation: splits, losses, the fold runner and `cv_glm`."""

from pyboot.crossval.control import LARGEST_INTEGER, TrainControl, as_control, splits_of
from pyboot.crossval.former import Plan, Resamples, Rows, cross_fit, draw_resamples
from pyboot.crossval.given import needs_seed
from pyboot.crossval.losses import METRICS, Loss, kappa, refuse_scorer
from pyboot.crossval.metrics import Metrics, metrics_of, offered_for, pooled_error
from pyboot.crossval.outcome import Outcome, is_whole, plain_levels, with_choice
from pyboot.crossval.refits import GlmPredictor, without_weightless
from pyboot.crossval.runner import FoldPredictor, HeldOut, run_folds
from pyboot.crossval.scores import Score, Scorer, known_mean, score_metrics
from pyboot.crossval.selection import choose, describe
from pyboot.crossval.splits import Observations, Splits

__all__ = [
    "LARGEST_INTEGER",
    "METRICS",
    "FoldPredictor",
    "GlmPredictor",
    "HeldOut",
    "Loss",
    "Metrics",
    "Observations",
    "Outcome",
    "Plan",
    "Resamples",
    "Rows",
    "Score",
    "Scorer",
    "Splits",
    "TrainControl",
    "as_control",
    "choose",
    "cross_fit",
    "describe",
    "draw_resamples",
    "is_whole",
    "kappa",
    "known_mean",
    "metrics_of",
    "needs_seed",
    "offered_for",
    "plain_levels",
    "pooled_error",
    "refuse_scorer",
    "run_folds",
    "score_metrics",
    "splits_of",
    "with_choice",
    "without_weightless",
]
