"""The data sets of the textbook examples. NOTICE, beside this file, has their credits."""

from pyboot.datasets.catalogue import NAMES, Description, describe, load

__all__ = ["NAMES", "Description", "describe", "load"]
