"""The names that formulas and expressions know without being told."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from pyboot.language import factors, polynomials, splines, transforms
from pyboot.language.aggregates import AGGREGATES
from pyboot.language.contrasts import R_CONTRASTS
from pyboot.language.functions import FUNCTIONS
from pyboot.language.transforms import Learned

LEARNERS: dict[str, Callable[..., Learned]] = {
    **AGGREGATES,
    "poly": polynomials.poly,
    "polym": polynomials.poly,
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
    "droplevels": factors.factor,
    "relevel": factors.relevel,
    "C": factors.categorical,
    "as.numeric": factors.as_numeric,
    "as.double": factors.as_numeric,
    "as.integer": factors.as_integer,
}

KNOWN = frozenset(FUNCTIONS) | frozenset(LEARNERS)

CONSTANTS: dict[str, object] = {"T": True, "F": False, "pi": np.pi, "Inf": np.inf, "NA": np.nan}
CONSTANTS |= {"np": np, "pd": pd, **R_CONTRASTS}

PATSY_NAMES = frozenset({"cr", "cc", "te", "Treatment", "Sum", "Helmert", "Poly", "Diff"})

# R's names for arguments, where lower case and underscores do not already give ours.
ARGUMENTS = {"from": "start", "length": "length_out", "deg": "degree"}
