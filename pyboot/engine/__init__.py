"""Blocks of weights, and running them in threads, in workers or on Dask."""

from pyboot.engine.pickling import Portable, reduced
from pyboot.engine.running import Engine, checkpoint, one_blas_thread
from pyboot.engine.samples import Sample, between
from pyboot.engine.weights import TILE, LeaveOut, Weights, count, inner, tiles
from pyboot.engine.workers import NeedsSerial

__all__ = [
    "TILE",
    "Engine",
    "LeaveOut",
    "NeedsSerial",
    "Portable",
    "Sample",
    "Weights",
    "between",
    "checkpoint",
    "count",
    "inner",
    "one_blas_thread",
    "reduced",
    "tiles",
]
