import numpy as np
import pandas as pd
import pytest

from pyboot.crossval import FoldPredictor, HeldOut, Observations, Splits, run_folds
from pyboot.data import Table
from pyboot.engine import Engine

N = 20
ROWS = Observations(Table(pd.DataFrame({"y": np.zeros(N)})), np.arange(N), np.zeros(N))
SPLITS = Splits.from_labels(ROWS, np.random.default_rng(1).integers(4, size=(2, N)), "folds")


class Echo(FoldPredictor):
    """One candidate predicts each row's position and the other its split, failing on split 5."""

    def __init__(self, blocks):
        super().__init__(SPLITS)
        self.own_blocks = blocks

    @property
    def block_size(self):
        return 3

    def blocks(self):
        return map(np.array, self.own_blocks) if self.own_blocks else super().blocks()

    def predict(self, block):
        rows = np.concatenate([SPLITS.test_rows(split) for split in block])
        held = HeldOut(np.array([rows, np.repeat(block, SPLITS.sizes[block])])[..., None])
        held.observed, held.overall = -rows, np.array([block, -block])
        held.notes["A remark."] = len(block)
        held.failures = {(5, 1): "Too hard."} if 5 in block else {}
        return held


@pytest.mark.parametrize("blocks", [None, [range(8)], [[7, 2], [0], [5, 6, 1], [4, 3]]])
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_blocks_in_any_order_are_gathered_in_the_order_of_the_splits(blocks, n_jobs):
    held = run_folds(Echo(blocks), Engine(n_jobs))
    assert held.predictions[0, :, 0].tolist() == SPLITS.test.tolist() == (-held.observed).tolist()
    assert held.predictions[1, :, 0].tolist() == np.repeat(range(8), SPLITS.sizes).tolist()
    assert held.overall[0].tolist() == list(range(8))
    assert (held.notes, held.failures) == ({"A remark.": 8}, {(5, 1): "Too hard."})
