"""An R expression as the statistic, such as `cor(x, y)`."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from pyboot.bootstrap.statistics.base import Context, Maker, Statistic, Values, made
from pyboot.bootstrap.statistics.blockwise import Blockwise, Fixed
from pyboot.bootstrap.statistics.calling import named_columns
from pyboot.bootstrap.statistics.summaries import SUMMARIES
from pyboot.checks import Array, nearest
from pyboot.display.report import facts
from pyboot.formula.columns import read
from pyboot.formula.design import complete_rows, refuse_infinite
from pyboot.formula.evaluator import within
from pyboot.formula.parser import parse
from pyboot.formula.syntax import Call, Constant, Node, walk
from pyboot.formula.table import Table, bind
from pyboot.formula.values import Value, cells, take
from pyboot.weights import TILE, Weights


class Expression(Statistic):
    def __init__(self, source: str, data: Any, name: str | None = None) -> None:
        self.tree = parse(source)
        self.fixed = Fixed(self._own_table(data))
        self.n, self.parts = len(self.fixed.table.index), _parts(self.tree, name)
        self.description = facts(
            {"Statistic": name or self.tree.text, "With": self.fixed.table.settings()}
        )
        values = self._parts_under(Weights.ones(1, self.n))
        self.t0 = np.hstack(values)[0]
        self.names = tuple(
            label if part.size == 1 else f"{label}[{i}]"
            for (label, _), part in zip(self.parts, values, strict=True)
            for i in range(part.size)
        )
        self.has_closed_jackknife = not self.fixed.needs_all_weights
        self.is_smooth = self.fixed.is_smooth

    def _own_table(self, data: Any) -> Table:
        """A copy of the columns that the expression uses, in the rows that it can use."""
        is_frame = isinstance(data, pd.DataFrame)
        table = bind(
            (self.tree,), data if is_frame else pd.DataFrame(named_columns(data), copy=False)
        )
        if not table.columns:
            raise ValueError(f"The statistic {self.tree.text!r} uses no column of the data.")
        refuse_infinite(table.columns, table.index, None)
        rows = np.arange(len(table.index))
        if not _handles_missing(self.tree):
            rows, self.notes = complete_rows(table.columns)
        if not len(rows):
            raise ValueError(f"No row is left for the statistic. {self.notes[0]}")
        self.rows = rows if len(rows) < len(table.index) else None
        return table.take(rows)

    def block_size(self, count: int) -> int:
        if self.fixed.needs_all_weights or not self.is_smooth:
            return max(1, TILE // self.n)
        return max(2**20 // self.n, min(16, 2**23 // self.n), 1)

    def on_weights(self, weights: Weights, context: Context) -> Values:
        return Values(np.hstack(self._parts_under(weights)))

    def on_shuffles(self, column: str | None, orders: Array, context: Context) -> Values:
        columns = self.fixed.table.columns
        return self._on_columns({str(column): take(columns[str(column)], orders)}, orders.shape)

    def check_permute(self, column: str | None) -> None:
        columns = self.fixed.table.columns
        if column is None or len(columns) < 2:
            raise ValueError(
                "Putting whole rows in another order leaves this statistic as it is. "
                "Name one of its columns as permute=, to shuffle it against the others."
            )
        if column not in columns:
            raise ValueError(
                f"permute={column!r} is not in the statistic.{nearest(column, columns)}"
            )

    def on_datasets(self, makers: Iterable[Maker], context: Context) -> Values:
        sets = [self._columns_of(data) for data in made(makers, context)]
        shapes = {np.asarray(cells(value)).shape for columns in sets for value in columns.values()}
        if len(shapes) == 1 and all(isinstance(v, np.ndarray) for v in sets[0].values()):
            stacked = {name: np.array([columns[name] for columns in sets]) for name in sets[0]}
            return self._on_columns(stacked, (len(sets), *shapes.pop()))
        sizes = [len(np.asarray(cells(next(iter(columns.values()))))) for columns in sets]
        return Values.join([self._on_columns(c, (1, n)) for c, n in zip(sets, sizes, strict=True)])

    def _columns_of(self, data: Any) -> dict[str, Value]:
        wanted, found = self.fixed.table.columns, named_columns(data)
        if len(wanted) == 1 and np.ndim(data) == 1:
            return {name: read(data, name) for name in wanted}
        if absent := wanted.keys() - found.keys():
            raise ValueError(f"ran_gen returned data without the column {absent.pop()!r}.")
        return {name: read(found[name], name) for name in wanted}

    def _on_columns(self, varying: Mapping[str, Value], shape: tuple[int, ...]) -> Values:
        return Values(np.hstack(self._parts_under(Weights.ones(*shape), varying)))

    def _parts_under(self, weights: Weights, varying: Mapping[str, Value] = {}) -> list[Array]:
        evaluator = Blockwise(self.fixed, weights, varying)
        return within(self.tree, lambda: [evaluator.table(node) for _, node in self.parts])


def _parts(node: Node, name: str | None) -> list[tuple[str, Node]]:
    """The values that a top-level c() joins, with their names."""
    if isinstance(node, Call) and node.function == "c" and name is None:
        return [part for arg in node.args for part in _parts(arg, None)]
    if isinstance(node, Call) and node.function == "=" and isinstance(node.args[1], Constant):
        return [(node.args[1].value, node.args[0])]
    return [(name or node.text, node)]


def _handles_missing(tree: Node) -> bool:
    calls = [node for node in walk(tree) if isinstance(node, Call)]
    keys = {key for call in calls for key, _ in call.keywords}
    flags = (arg for call in calls if call.function in SUMMARIES for arg in call.args[1:])
    is_positional = any(flag.text == "TRUE" or flag.text.startswith('"') for flag in flags)
    is_asked = any(call.function == "is.na" for call in calls)
    return is_asked or is_positional or bool(keys & {"na.rm", "na_rm", "use"})
