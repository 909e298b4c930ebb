"""Entry points that `Table` replaces."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from pyboot.checks import Array, nearest, show
from pyboot.data.table import Table
from pyboot.data.values import Factor, Value


def _table(data: Any) -> Table:
    return data if isinstance(data, Table) else Table(data)


def as_frame(data: Any, argument: str = "data") -> pd.DataFrame:
    return Table.of_frame(data, argument).data


def column_keys(frame: Any) -> Mapping[str, Any]:
    return {name: keys[0] for name, keys in _table(frame)._labels.items()}


def column_hint(name: str, keys: Iterable[str]) -> str:
    return nearest(name, keys) or f" The columns are {show(list(keys))}."


def read_column(frame: Any, key: Any) -> Value:
    return _table(frame).column(str(key))


def per_row(argument: str, given: Any, data: Any) -> Any:
    return _table(data).per_row(argument, given)


def groups_of(argument: str, given: Any, data: Any, rows: Array | None = None) -> Factor:
    return _table(data).groups(argument, given, rows)
