"""Values that differ between the replicates of a block, and the operations on them."""

from pyboot.blockwise.expressions import BlockEvaluator, FixedParts, calls_python, handles_missing
from pyboot.blockwise.fits import Fits
from pyboot.blockwise.selection import Drawn, Resamples, Selection
from pyboot.blockwise.tracing.blocks import (
    BlockArguments,
    BoundedLeaveOut,
    ByBlocks,
    block_size_for,
)
from pyboot.blockwise.tracing.operands import renumbered, unlabelled
from pyboot.blockwise.tracing.trace import LabelHistory, Misaligned, Mismatch, Traced, Unknown
from pyboot.blockwise.twins.models import BlockFit
from pyboot.blockwise.values import Frame, Numbers, Rows

__all__ = [
    "BlockArguments",
    "BlockEvaluator",
    "BlockFit",
    "BoundedLeaveOut",
    "ByBlocks",
    "Drawn",
    "Fits",
    "FixedParts",
    "Frame",
    "LabelHistory",
    "Misaligned",
    "Mismatch",
    "Numbers",
    "Resamples",
    "Rows",
    "Selection",
    "Traced",
    "Unknown",
    "block_size_for",
    "calls_python",
    "handles_missing",
    "renumbered",
    "unlabelled",
]
