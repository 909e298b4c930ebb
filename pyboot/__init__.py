"""R-style resampling for Python, with R's digits from R's seed.

The public names are listed in `__init__.pyi`. Each is imported on first use (SPEC 1).
"""

import lazy_loader

from pyboot import datasets as datasets

__version__ = "0.1.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
