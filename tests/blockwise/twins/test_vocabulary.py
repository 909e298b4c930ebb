"""Each line of the text files beside this one is a statistic of `d` that must run by blocks."""

from pathlib import Path

import pytest
from by_blocks import function, how_it_ran, mixed_data

LINES = [
    line
    for path in sorted(Path(__file__).parent.glob("*.txt"))
    for line in path.read_text().splitlines()
    if line and not line.startswith("#")
]


@pytest.mark.parametrize("source", LINES)
def test_a_statistic_runs_by_blocks_with_the_plain_loops_values(source):
    assert how_it_ran(mixed_data(), function(source)) == "by blocks"
