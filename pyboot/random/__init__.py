"""Random draws: R's digits after `set_seed`, and NumPy's otherwise."""

from pyboot.random.draws import rbinom, rchisq, rexp, rgamma, rnorm, rpois, rt, runif, sample
from pyboot.random.multivariate import mvrnorm
from pyboot.random.seeding import current, resolve, set_seed, using
from pyboot.random.source import SERIAL_ONLY, Source

__all__ = [
    "SERIAL_ONLY",
    "Source",
    "current",
    "mvrnorm",
    "rbinom",
    "rchisq",
    "resolve",
    "rexp",
    "rgamma",
    "rnorm",
    "rpois",
    "rt",
    "runif",
    "sample",
    "set_seed",
    "using",
]
