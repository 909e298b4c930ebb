"""Functions that call `lm` and `glm`, against the plain loop."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pyboot import lm
from tests.by_blocks import function, how_it_ran, mixed_data

DATA = mixed_data(n=120)
GRID = pd.DataFrame({"x": [-1.0, 0.3, np.nan, 4], "w": 1.0, "g": list("abca")})
NAMES = {"grid": GRID, "fixed": lm("y ~ poly(x, 2) + g", DATA), "degree": 2, "z": DATA.w.values}
LINES = Path(__file__).with_name("models.lines").read_text().splitlines()


def statistic(line):
    return function(line, "d, i" if "[i]" in line or "=i" in line else "d", **NAMES)


@pytest.mark.parametrize("line", [line for line in LINES if line and line[0] != "#"])
def test_it_runs_by_blocks_with_the_plain_loops_values(line):
    assert how_it_ran(DATA, statistic(line), R=16) == "by blocks"
