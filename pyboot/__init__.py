"""R-style resampling for Python, with R's digits from R's seed."""

from pyboot import datasets as datasets
from pyboot.bootstrap.abc_ci import abc_ci
from pyboot.bootstrap.boot import boot
from pyboot.bootstrap.boot_array import boot_array
from pyboot.bootstrap.boot_ci import boot_ci
from pyboot.bootstrap.boot_pval import boot_pval
from pyboot.bootstrap.censboot import censboot
from pyboot.bootstrap.empinf import empinf
from pyboot.bootstrap.envelope import envelope
from pyboot.bootstrap.jack_after_boot import jack_after_boot
from pyboot.bootstrap.tsboot import tsboot
from pyboot.checks import PybootWarning
from pyboot.models.diagnostics import glm_diag
from pyboot.models.fitting import glm, lm
from pyboot.random import mvrnorm, rbinom, rexp, rnorm, rpois, runif, sample, set_seed
from pyboot.validation.confusion import confusion_matrix
from pyboot.validation.control import train_control
from pyboot.validation.costs import misclassification
from pyboot.validation.cv_glm import cv_glm
from pyboot.validation.partitions import create_data_partition, create_folds
from pyboot.validation.train import train

__version__ = "0.1.0"

__all__ = [
    "PybootWarning",
    "abc_ci",
    "boot",
    "boot_array",
    "boot_ci",
    "boot_pval",
    "censboot",
    "confusion_matrix",
    "create_data_partition",
    "create_folds",
    "cv_glm",
    "empinf",
    "envelope",
    "glm",
    "glm_diag",
    "jack_after_boot",
    "lm",
    "misclassification",
    "mvrnorm",
    "rbinom",
    "rexp",
    "rnorm",
    "rpois",
    "runif",
    "sample",
    "set_seed",
    "train",
    "train_control",
    "tsboot",
]
