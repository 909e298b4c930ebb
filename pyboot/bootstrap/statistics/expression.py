"""An R expression as the statistic, such as `cor(x, y)`."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pyboot.blockwise.expressions import Blockwise, Fixed, is_python
from pyboot.bootstrap.statistics.base import Context, Maker, Statistic, Values, made
from pyboot.bootstrap.statistics.calling import named_columns
from pyboot.checks import Array, nearest
from pyboot.data import Value, cells, read, take
from pyboot.display import facts
from pyboot.engine import TILE, Weights
from pyboot.formula import complete_rows, refuse_infinite
from pyboot.language import (
    SUMMARIES,
    Call,
    Constant,
    Node,
    Table,
    argument_name,
    bind,
    parse,
    walk,
    within,
)
from pyboot.random import using


class Expression(Statistic):
    """One that calls a Python function on a column runs a replicate at a time, on its own rows."""

    def __init__(self, source: str, data: Any, name: str | None = None) -> None:
        self.tree = parse(source)
        self.fixed = Fixed(self._own_table(data))
        self.n, self.parts = len(self.fixed.table.index), _parts(self.tree, name)
        self.description = facts(
            {"Statistic": name or self.tree.text, "With": self.fixed.table.settings()}
        )
        self.takes_positions = any(is_python(node, self.fixed.table) for node in walk(self.tree))
        self.is_batched = not self.takes_positions
        self.fixed.is_resample = self.takes_positions
        values = self._parts_of(self.fixed, Weights.ones(1, self.n))
        self.t0 = np.hstack(values)[0]
        self.names = tuple(
            label if part.size == 1 else f"{label}[{i}]"
            for (label, _), part in zip(self.parts, values, strict=True)
            for i in range(part.size)
        )
        self.has_closed_jackknife = self.is_batched and not self.fixed.needs_all_weights
        self.is_smooth = self.is_batched and self.fixed.is_smooth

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
        if not _handles_missing(self.tree, table):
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
        if self.takes_positions:
            positions = (np.repeat(np.arange(self.n), row) for row in weights.array)
            return self.on_positions(positions, context)
        return Values(np.hstack(self._parts_of(self.fixed, weights)))

    def on_positions(self, positions: Iterable[Array], context: Context) -> Values:
        return self._on_tables(map(self.fixed.table.take, positions), context)

    def on_shuffles(self, column: str | None, orders: Array, context: Context) -> Values:
        table, name = self.fixed.table, str(column)
        if self.takes_positions:
            shuffled = (take(table.columns[name], order) for order in orders)
            return self._on_tables((table.with_column(name, each) for each in shuffled), context)
        return self._on_columns({name: take(table.columns[name], orders)}, orders.shape)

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
        are_numbers = all(isinstance(value, np.ndarray) for value in sets[0].values())
        if len(shapes) == 1 and are_numbers and self.is_batched:
            stacked = {name: np.array([columns[name] for columns in sets]) for name in sets[0]}
            return self._on_columns(stacked, (len(sets), *shapes.pop()))
        sizes = [len(np.asarray(cells(next(iter(columns.values()))))) for columns in sets]
        each = zip(sets, map(pd.RangeIndex, sizes), strict=True)
        tables = (replace(self.fixed.table, columns=c, index=index) for c, index in each)
        return self._on_tables(tables, context)

    def _columns_of(self, data: Any) -> dict[str, Value]:
        wanted, found = self.fixed.table.columns, named_columns(data)
        if len(wanted) == 1 and np.ndim(data) == 1:
            return {name: read(data, name) for name in wanted}
        if absent := wanted.keys() - found.keys():
            raise ValueError(f"ran_gen returned data without the column {absent.pop()!r}.")
        return {name: read(found[name], name) for name in wanted}

    def _on_columns(self, varying: Mapping[str, Value], shape: tuple[int, ...]) -> Values:
        return Values(np.hstack(self._parts_of(self.fixed, Weights.ones(*shape), varying)))

    def _on_tables(self, tables: Iterable[Table], context: Context) -> Values:
        rows = []
        for replicate, table in enumerate(tables, context.first):
            with using(context.source_for(replicate)):
                fixed, weights = Fixed(table, is_resample=True), Weights.ones(1, len(table.index))
                rows.append(np.hstack(self._parts_of(fixed, weights)))
        return Values(np.vstack(rows))

    def _parts_of(
        self, fixed: Fixed, weights: Weights, varying: Mapping[str, Value] = {}
    ) -> list[Array]:
        evaluator = Blockwise(fixed, weights, varying)
        return within(self.tree, lambda: [evaluator.table(node) for _, node in self.parts])


def _parts(node: Node, name: str | None) -> list[tuple[str, Node]]:
    """The values that a top-level c() joins, with their names."""
    if isinstance(node, Call) and node.function == "c" and name is None:
        return [part for arg in node.args for part in _parts(arg, None)]
    if isinstance(node, Call) and node.function == "=" and isinstance(node.args[1], Constant):
        return [(node.args[1].value, node.args[0])]
    return [(name or node.text, node)]


def _handles_missing(tree: Node, table: Table) -> bool:
    """Whether it says what to do about missing values, by whatever spelling."""
    calls = (node for node in walk(tree) if isinstance(node, Call))
    for call in (call for call in calls if call.function not in table.variables):
        if call.function == "is.na":
            return True
        if summary := SUMMARIES.get(call.function):
            keywords = {argument_name(key): value for key, value in call.keywords}
            given = within(
                call, partial(summary.matched, call.args[: 1 if summary.pools else None], keywords)
            )
            if given.keys() & {"na_rm", "use"}:
                return True
    return False
