"""Python's functions inside a formula: NumPy's, pandas' methods, patsy's and the caller's own."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyboot.formula.columns import from_python, to_python
from pyboot.formula.transforms import Learned, Reach
from pyboot.formula.values import Value, blank, cells, is_missing, numeric

_FOR_MISSING_VALUES = {"fillna", "isna", "notna", "isnull", "notnull", "isnan", "nan_to_num"}


class RowByRow(Learned):
    """Marks a function whose value for a row depends on that row alone."""

    reach = Reach.NOTHING


class Entangled(Learned):
    """Marks a function, such as a rank, that mixes rows and cannot be applied to new ones."""


@dataclass
class Stateful(Learned):
    """A patsy transform. It keeps its training arguments, since patsy's objects do not pickle."""

    function: Any
    args: list[Any]
    keywords: dict[str, Any]

    def __call__(self, *args: Value) -> Value:
        transform = self.function.__patsy_stateful_transform__()
        transform.memorize_chunk(*self.args, **self.keywords)
        transform.memorize_finish()
        return from_python(np.asarray(transform.transform(*map(to_python, args), **self.keywords)))


def stateful(function: Any, args: list[Value], keywords: dict[str, Value]) -> Stateful:
    complete = ~np.any([is_missing(arg) for arg in args if cells(arg) is not None], axis=0)
    given = [arg if cells(arg) is None else to_python(arg)[complete] for arg in args]
    return Stateful(function, given, {key: to_python(value) for key, value in keywords.items()})


def invoke(
    function: Callable[..., Any], args: list[Value], keywords: dict[str, Value], gaps: Any
) -> Value:
    """Call a Python function. Rows that had `gaps` stay missing, whatever it makes of them."""
    if isinstance(function, np.ufunc) and not keywords:
        result = function(*map(numeric, args))
        value = result if result.dtype.kind == "f" else from_python(result)
    else:
        named = {key: to_python(value) for key, value in keywords.items()}
        value = from_python(function(*map(to_python, args), **named))
    array = cells(value)
    if array is None or getattr(function, "__name__", "") in _FOR_MISSING_VALUES:
        return value
    return blank(value, gaps) if array.shape[:1] == np.shape(gaps) and gaps.any() else value
