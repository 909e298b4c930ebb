"""Random draws: R's digits after `set_seed`, and NumPy's otherwise."""

from pyboot.checks import flag
from pyboot.engine import NeedsSerial
from pyboot.random.distributions import rbinom, rexp, rnorm, rpois, runif
from pyboot.random.multivariate import mvrnorm
from pyboot.random.numpy_source import NumpySource
from pyboot.random.r_stream import RStream
from pyboot.random.sampling import sample
from pyboot.random.seeding import current, resolve, set_seed, using
from pyboot.random.source import SERIAL_ONLY, Source

__all__ = [
    "SERIAL_ONLY",
    "NeedsSerial",
    "NumpySource",
    "RStream",
    "Source",
    "current",
    "flag",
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
