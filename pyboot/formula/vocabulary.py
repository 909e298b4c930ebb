"""The names that formulas and expressions know without being told."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from pyboot.formula import factors, splines, transforms
from pyboot.formula.aggregates import AGGREGATES
from pyboot.formula.functions import FUNCTIONS
from pyboot.formula.transforms import Learned

LEARNERS: dict[str, Callable[..., Learned]] = {
    **AGGREGATES,
    "poly": transforms.poly,
    "polym": transforms.poly,
    "bs": splines.bs,
    "ns": splines.ns,
    "cut": transforms.cut,
    "scale": transforms.scale,
    "center": partial(transforms.scale, scale=False),
    "standardize": transforms.standardize,
    "factor": factors.factor,
    "as.factor": factors.factor,
    "ordered": partial(factors.factor, ordered=True),
    "as.ordered": partial(factors.factor, ordered=True),
    "relevel": factors.relevel,
    "C": factors.categorical,
    "as.numeric": factors.as_numeric,
    "as.integer": partial(factors.as_numeric, truncate=True),
}

KNOWN = frozenset(FUNCTIONS) | frozenset(LEARNERS)

CONSTANTS = {"T": True, "F": False, "pi": np.pi, "Inf": np.inf, "NA": np.nan, "np": np, "pd": pd}

PATSY_NAMES = {
    **{name: name for name in ("cr", "cc", "te", "Treatment", "Sum", "Helmert", "Poly", "Diff")},
    **{f"contr.{name.lower()}": name for name in ("Treatment", "Sum", "Helmert", "Poly")},
}

# R's names for arguments, where lower case and underscores do not already give ours.
ARGUMENTS = {"from": "start", "length": "length_out", "deg": "degree"}
