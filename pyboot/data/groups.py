"""Strata, clusters and folds: arguments that put each row in a group."""

from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array, show
from pyboot.data.columns import per_row, read
from pyboot.data.labels import refuse_variants
from pyboot.data.values import Factor, as_factor, take


def groups_of(argument: str, given: Any, data: Any, rows: Array | None = None) -> Factor:
    """The groups of `rows` of the data, with levels in R's order and none unused."""
    values = per_row(argument, given, data)
    if np.ndim(values) != 1:
        raise ValueError(f"{argument} must be one column, not {show(values)}.")
    factor = _exact_factor(values, given if isinstance(given, str) else argument)
    factor = (factor if rows is None else take(factor, rows)).used()
    if (factor.codes < 0).any():
        row = np.argmax(factor.codes < 0)
        raise ValueError(f"{argument} is missing at position {row if rows is None else rows[row]}.")
    if factor.is_text:
        refuse_variants(str(factor.column), factor.labels, "pass them as a categorical")
    return factor


def _exact_factor(values: Any, name: str) -> Factor:
    column = pd.Series(values)
    if not pd.api.types.is_integer_dtype(column.dtype):
        return as_factor(read(column, name))
    # As floats, identifiers of 17 digits or more would run together.
    codes, levels = column.factorize(sort=True)
    return Factor(codes, tuple(levels.tolist()))


def members(codes: Array) -> list[Array]:
    """The positions in each group, for codes from 0 of which none is unused."""
    order = np.argsort(codes.astype(np.min_scalar_type(codes.max())), kind="stable")
    return np.split(order, np.cumsum(np.bincount(codes))[:-1])


def strata_of_groups(strata: Factor, groups: Factor, noun: str) -> Array:
    """The stratum of each group, which must lie in only one."""
    codes = np.empty(len(groups.levels), dtype=np.intp)
    codes[groups.codes] = strata.codes
    astride = codes[groups.codes] != strata.codes
    if astride.any():
        raise ValueError(
            f"The {noun} {groups.labels[groups.codes[astride.argmax()]]!r} lies in more than one "
            f"of the strata. Each {noun} needs a label of its own, within one stratum."
        )
    return codes
