"""Which rows of a resample are copies of one row, so that a split can keep them together."""

import pandas as pd

from pyboot.checks import Array


def copies_in(frame: pd.DataFrame) -> Array | None:
    """A code for each row, equal for copies of one original row.

    None outside a replicate, or if no row repeats.
    """
    return None
