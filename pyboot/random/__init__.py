"""Random draws: R's digits after `set_seed`, and NumPy's otherwise."""

from pyboot.random.draws import rbinom, rexp, rnorm, rpois, runif, sample
from pyboot.random.multivariate import mvrnorm
from pyboot.random.seeding import current, resolve, set_seed, using
from pyboot.random.source import SERIAL_ONLY, Source

__all__ = [
    "SERIAL_ONLY",
    "Source",
    "current",
    "mvrnorm",
    "rbinom",
    "resolve",
    "rexp",
    "rnorm",
    "rpois",
    "runif",
    "sample",
    "set_seed",
    "using",
]
