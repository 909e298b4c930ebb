"""An R expression as the statistic, such as `cor(x, y)`."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pyboot.blockwise import BlockEvaluator, FixedParts, Resamples, calls_python, handles_missing
from pyboot.bootstrap.statistics.base import Context, Maker, Statistic, Values, datasets_of
from pyboot.bootstrap.statistics.calling import named_columns
from pyboot.bootstrap.statistics.cluster_names import names_clusters
from pyboot.bootstrap.units import Place, Units
from pyboot.checks import Array, nearest
from pyboot.data import Samples, Table, Value, as_numbers, cells, read, take
from pyboot.display import facts, percent
from pyboot.engine import TILE, Weights
from pyboot.formula import complete_rows, refuse_infinite
from pyboot.language import (
    FUNCTIONS,
    Call,
    Constant,
    Node,
    OfSample,
    Scope,
    argument_name,
    bind,
    mentions,
    parse,
    walk,
    within,
)
from pyboot.random import using

# Moments are matrix products that work tile by tile, so their blocks can outgrow the cache.
_BLOCK_CELLS = 2**20
# A product with fewer replicates is bound by reading the columns.
_FEWEST_REPLICATES = 16
# Even so, a block's counts and positions must stay within tens of megabytes.
_MOST_CELLS = 2**23

_SAMPLE_NAMES = ("x", "y", "z")


class Expression(Statistic):
    """It runs by blocks, unless it passes a column to a Python function, which needs real rows."""

    def __init__(self, source: str, table: Table, name: str | None = None) -> None:
        self.tree = parse(source)
        scope, self.rows, self.notes = _usable_rows(self.tree, table)
        self.n, self.parts = len(scope.index), named_parts(self.tree, name)
        self.description = facts({"Statistic": name or self.tree.text, "With": scope.settings()})
        given_to_python = scope.used_by(n for n in walk(self.tree) if calls_python(n, scope))
        self._given_to_python, self._places = given_to_python, _places_of(given_to_python, table)
        self.takes_positions = bool(given_to_python)
        self.is_batched = not self.takes_positions
        self.fixed = FixedParts(scope, is_resample=self.takes_positions)
        if isinstance(table, Samples):
            self.fixed.subsets = self._rows_by_sample(table)
        evaluator = BlockEvaluator(self.fixed, _in_place(1, self.n))
        values = self._parts_from(evaluator)
        self.t0 = np.hstack(values)[0]
        self.names = tuple(
            label if part.size == 1 else f"{label}[{key}]"
            for (label, node), part in zip(self.parts, values, strict=True)
            for key in _keys(node, part.size, evaluator)
        )
        self.has_closed_jackknife = self.is_batched and evaluator.has_closed_jackknife
        self.is_smooth = self.is_batched and evaluator.is_smooth
        self.is_of_sums = self.has_closed_jackknife and self.is_smooth

    def estimate(self, context: Context) -> Statistic:
        if names := self._cluster_names_given_to_python(context.units):
            raise ValueError(
                f"The expression passes the clusters' names, {names[0]}, to "
                "Python code, which would take a cluster that is drawn twice for one. Write the "
                "statistic as a function of the data, where each copy has a name of its own."
            )
        return self

    def _cluster_names_given_to_python(self, units: Units) -> list[str]:
        """The column that `cluster=` names, and any other with one value for each cluster."""
        if units.clusters is None:
            return []
        own = [name for place, name in self._places.items() if place in units.places]
        arrays = {name: cells(self.fixed.scope.columns[name]) for name in self._given_to_python}
        vectors = {name: x for name, x in arrays.items() if x is not None and x.ndim == 1}
        return own + [name for name, x in vectors.items() if names_clusters(x, units)]

    def _rows_by_sample(self, samples: Samples) -> dict[str, Array]:
        if self.takes_positions or self.fixed.scope.columns.keys() - set(_SAMPLE_NAMES):
            raise ValueError(
                "An expression of several samples takes no Python function of one, and no other "
                "vector with a value for each row. Write a function of the samples."
            )
        codes = samples.codes if self.rows is None else samples.codes[self.rows]
        if not np.bincount(codes, minlength=len(samples.parts)).all():
            raise ValueError("One of the samples has only missing values.")
        return {name: codes == k for k, name in enumerate(_SAMPLE_NAMES[: len(samples.parts)])}

    def block_size(self, count: int) -> int:
        if not self.is_of_sums:
            return max(1, TILE // self.n)
        return max(_BLOCK_CELLS // self.n, min(_FEWEST_REPLICATES, _MOST_CELLS // self.n), 1)

    def on_resamples(self, resamples: Resamples, context: Context) -> Values:
        if self.takes_positions:
            positions = map(resamples.one, range(len(resamples)))
            return self._on_scopes(map(self.fixed.scope.take, positions), context)
        return Values(self._numbers(BlockEvaluator(self.fixed, resamples)))

    def on_shuffles(self, column: str | None, orders: Array, context: Context) -> Values:
        scope, name = self.fixed.scope, str(column)
        if self.fixed.subsets:
            dealt = take(next(iter(scope.columns.values())), orders)
            return self._on_columns(dict.fromkeys(scope.columns, dealt), orders.shape)
        if self.takes_positions:
            shuffled = (take(scope.columns[name], order) for order in orders)
            return self._on_scopes((scope.with_column(name, each) for each in shuffled), context)
        return self._on_columns({name: take(scope.columns[name], orders)}, orders.shape)

    def check_permute(self, column: str | None) -> None:
        columns = self.fixed.scope.columns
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
        sets = [self._columns_of(data) for data in datasets_of(makers, context)]
        shapes = {np.asarray(cells(value)).shape for columns in sets for value in columns.values()}
        are_numbers = all(isinstance(value, np.ndarray) for value in sets[0].values())
        if len(shapes) == 1 and are_numbers and self.is_batched:
            stacked = {name: np.array([columns[name] for columns in sets]) for name in sets[0]}
            return self._on_columns(stacked, (len(sets), *shapes.pop()))
        sizes = [len(np.asarray(cells(next(iter(columns.values()))))) for columns in sets]
        each = zip(sets, map(pd.RangeIndex, sizes), strict=True)
        scopes = (replace(self.fixed.scope, columns=c, index=index) for c, index in each)
        return self._on_scopes(scopes, context)

    def _columns_of(self, data: Any) -> dict[str, Value]:
        wanted, found = self.fixed.scope.columns, named_columns(data)
        if len(wanted) == 1 and np.ndim(data) == 1:
            return {name: read(data, name) for name in wanted}
        if absent := wanted.keys() - found.keys():
            raise ValueError(f"ran_gen returned data without the column {absent.pop()!r}.")
        return {name: read(found[name], name) for name in wanted}

    def _on_columns(self, varying: Mapping[str, Value], shape: tuple[int, ...]) -> Values:
        return Values(self._numbers(BlockEvaluator(self.fixed, _in_place(*shape), varying)))

    def _on_scopes(self, scopes: Iterable[Scope], context: Context) -> Values:
        rows = []
        for replicate, scope in enumerate(scopes, context.first):
            with using(context.source_for(replicate)):
                fixed = FixedParts(scope, is_resample=True)
                rows.append(self._numbers(BlockEvaluator(fixed, _in_place(1, len(scope.index)))))
        return Values(np.vstack(rows))

    def _numbers(self, evaluator: BlockEvaluator) -> Array:
        return np.hstack(self._parts_from(evaluator))

    def _parts_from(self, evaluator: BlockEvaluator) -> list[Array]:
        return within(self.tree, lambda: [evaluator.numbers(node) for _, node in self.parts])


def _usable_rows(tree: Node, table: Table) -> tuple[Scope, Array | None, tuple[str, ...]]:
    """A copy of the rows that the expression can use; their positions and a note, if not all."""
    if isinstance(table, Samples):
        table = _pooled_columns(table)
    elif not table.is_frame:
        table = Table(pd.DataFrame(named_columns(table.data), copy=False))
    scope = bind(mentions((tree,)), table)
    if not scope.columns:
        raise ValueError(f"The statistic {tree.text!r} uses no column of the data.")
    refuse_infinite(scope.columns, scope.index, None)
    if handles_missing(tree, scope):
        return scope.take(np.arange(len(table))), None, ()
    rows, notes = complete_rows(scope.columns)
    if not len(rows):
        raise ValueError(f"No row is left for the statistic. {notes[0]}")
    return scope.take(rows), rows if notes else None, notes


def _places_of(columns: list[str], table: Table) -> dict[Place, str]:
    if not columns or isinstance(table, Samples):
        return {}
    return {Place(j): name for j, name in enumerate(named_columns(table.data)) if name in columns}


def _pooled_columns(samples: Samples) -> Table:
    """Each name is a column of all the values, of which the evaluator keeps its sample's rows."""
    are_columns = all(part.shape[1:] in ((), (1,)) for part in samples.parts)
    if len(samples.parts) > len(_SAMPLE_NAMES) or not are_columns:
        raise ValueError(
            "An expression takes up to three samples of one column each, as x, y and z. Pass "
            "the columns, or write a function of the samples."
        )
    columns = [pd.DataFrame(part).iloc[:, 0] for part in samples.parts]
    values = list(map(read, columns, _SAMPLE_NAMES))
    if len(set(map(type, values))) > 1:
        columns = list(map(pd.Series, map(as_numbers, _SAMPLE_NAMES, values)))
    pooled = pd.concat(columns, ignore_index=True)
    return Table(pd.DataFrame(dict.fromkeys(_SAMPLE_NAMES[: len(columns)], pooled)))


def _keys(node: Node, size: int, evaluator: BlockEvaluator) -> Iterable[Any]:
    """What tells a part's values apart: a quantile's percentages, or else their positions."""
    if size == 1 or not (isinstance(node, Call) and node.function in ("quantile", "np.quantile")):
        return range(size)
    quantile = FUNCTIONS["quantile"]
    assert isinstance(quantile, OfSample)
    given = quantile.matched(node.args, {argument_name(k): v for k, v in node.keywords})
    probs = evaluator.numbers(given["probs"])[0] if "probs" in given else np.linspace(0, 1, size)
    return map(percent, probs) if len(set(map(percent, probs))) == size else range(size)


def _in_place(replicates: int, n: int) -> Resamples:
    return Resamples(Weights.ones(replicates, n), n)


def named_parts(node: Node, name: str | None) -> list[tuple[str, Node]]:
    """The values that a top-level c() joins, with their names."""
    if isinstance(node, Call) and node.function == "c" and name is None:
        return [part for arg in node.args for part in named_parts(arg, None)]
    if isinstance(node, Call) and node.function == "=" and isinstance(node.args[1], Constant):
        return [(node.args[1].value, node.args[0])]
    return [(name or node.text, node)]
