"""Blocks of weights, and running them in threads, in workers or on Dask."""

from pyboot.engine.classification import area_under_roc, average_precision, kappa
from pyboot.engine.grouped import ByGroup, Grouping, Nudged
from pyboot.engine.running import Engine
from pyboot.engine.samples import Sample, between
from pyboot.engine.threads import checkpoint, one_blas_thread, reusing_scratch, scratch_array
from pyboot.engine.weights import TILE, LeaveOut, Weights, count, inner, tiles
from pyboot.engine.workers import NeedsSerial, Portable, reduced

__all__ = [
    "TILE",
    "ByGroup",
    "Engine",
    "Grouping",
    "LeaveOut",
    "NeedsSerial",
    "Nudged",
    "Portable",
    "Sample",
    "Weights",
    "area_under_roc",
    "average_precision",
    "between",
    "checkpoint",
    "count",
    "inner",
    "kappa",
    "one_blas_thread",
    "reduced",
    "reusing_scratch",
    "scratch_array",
    "tiles",
]
