"""Cross-validation: splits, losses, the fold runner and `cv_glm`."""

from pyboot.crossval.control import TrainControl, as_control
from pyboot.crossval.given_folds import needs_seed
from pyboot.crossval.metrics import Metrics, kappa, metrics_of, offered_for, pooled_error
from pyboot.crossval.outcome import Outcome, is_whole, plain_levels, with_choice
from pyboot.crossval.plans import Plan
from pyboot.crossval.refits import cross_fit
from pyboot.crossval.resamples import LARGEST_INTEGER, Resamples, draw_resamples
from pyboot.crossval.rows import Rows, without_weightless
from pyboot.crossval.selection import choose, describe

__all__ = [
    "LARGEST_INTEGER",
    "Metrics",
    "Outcome",
    "Plan",
    "Resamples",
    "Rows",
    "TrainControl",
    "as_control",
    "choose",
    "cross_fit",
    "describe",
    "draw_resamples",
    "is_whole",
    "kappa",
    "metrics_of",
    "needs_seed",
    "offered_for",
    "plain_levels",
    "pooled_error",
    "with_choice",
    "without_weightless",
]
