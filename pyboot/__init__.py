"""R-style resampling for Python, with R's digits from R's seed.

The public names are listed in `__init__.pyi`. Each is imported on first use (SPEC 1).
"""

import sys

import lazy_loader

from pyboot import datasets as datasets

__version__ = "0.2.0"
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    if name in __all__:
        return _load(name)
    from pyboot.spelling import function_advice

    advice = function_advice(name, __all__)
    # `from pyboot import name` would replace an AttributeError's message with its own.
    if advice and sys._getframe(1).f_code.co_name == "_handle_fromlist":
        raise ImportError(f"cannot import name {name!r} from 'pyboot'.{advice}")
    raise AttributeError(f"module 'pyboot' has no attribute {name!r}.{advice}")
