"""Values that differ between the replicates of a block, and the operations on them."""

from pyboot.blockwise.expressions import BlockEvaluator, FixedParts, calls_python, handles_missing
from pyboot.blockwise.selection import Drawn, Resamples, Selection

__all__ = [
    "BlockEvaluator",
    "Drawn",
    "FixedParts",
    "Resamples",
    "Selection",
    "calls_python",
    "handles_missing",
]
