"""Evaluates an R expression for a whole block of replicates at once."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import numpy as np

from pyboot.blockwise.rows import Rows, alike, bare, combined
from pyboot.checks import Array
from pyboot.data import Logical, Matrix, Value, numeric
from pyboot.engine import Sample, Weights
from pyboot.language import (
    FUNCTIONS,
    KNOWN,
    SUMMARIES,
    Call,
    Evaluator,
    Name,
    Node,
    Reach,
    Summary,
    Table,
    argument_name,
    resolve,
    settled,
    walk,
)

# The functions through which a summary keeps its derivatives. Any other may jump or have a kink.
_SMOOTH = {"(", "I", "=", "+", "-", "*", "/", "^", "exp", "expm1", "log", "log2", "log10", "log1p"}
_SMOOTH |= {"sqrt", "sin", "cos", "tan", "sinh", "cosh", "tanh", "asin", "acos", "atan", "atan2"}
_SMOOTH |= {"asinh", "acosh", "atanh", "plogis", "qlogis", "pnorm", "qnorm", "gamma", "lgamma"}
_SMOOTH |= {"numeric", "square", "power", "arctan", "arctanh", "arcsin", "arccos", "factorial"}


@dataclass
class Fixed:
    """What is the same in every replicate, by the text of its node.

    A table that `is_resample` holds one replicate's own rows, so any function may mix them.
    """

    table: Table
    is_resample: bool = False
    values: dict[str, Any] = field(default_factory=dict)
    samples: dict[str, Sample] = field(default_factory=dict)
    needs_all_weights: bool = False
    is_smooth: bool = True

    def value(self, node: Node) -> Any:
        if node.text not in self.values:
            evaluator = Evaluator(self.table, {})
            value = evaluator(node)
            for text, learned in evaluator.memory.items():
                if learned.reach > Reach.NOTHING and not self.is_resample:
                    raise _unknown(text)
            has_rows = bool(self.table.used_by([node]))
            if self.is_resample:
                has_rows = has_rows and evaluator.is_column(value)
            if not has_rows and not self.table.used_by([node]):
                _refuse_shortened(node, value, self.table)
            if has_rows and (isinstance(value, Matrix) or not evaluator.is_column(value)):
                raise ValueError(f"{node.text} must have one value for each row.")
            self.values[node.text] = Rows(value) if has_rows else value
        return self.values[node.text]


class Blockwise:
    """`varying` holds the columns that differ between replicates, with a row for each."""

    def __init__(self, fixed: Fixed, weights: Weights, varying: Mapping[str, Value] = {}) -> None:
        self.fixed, self.weights, self.varying = fixed, weights, varying
        self.known: dict[str, Any] = {}

    def table(self, node: Node) -> Array:
        """The value of a node that has been summarized, with a row for each replicate."""
        value = self(node)
        if isinstance(value, Rows):
            raise ValueError(
                f"{node.text} has a value for each row. Summarize it, as in mean({node.text})."
            )
        values = np.atleast_2d(numeric(value))
        return values if len(values) > 1 else values.repeat(len(self.weights), axis=0)

    def __call__(self, node: Node) -> Any:
        if node.text not in self.known:
            self.known[node.text] = self.evaluate(node)
        return self.known[node.text]

    def evaluate(self, node: Node) -> Any:
        if isinstance(node, Name) and node.name in self.varying:
            return Rows(self.varying[node.name])
        if not isinstance(node, Call) or not self.varies(node):
            return self.fixed.value(node)
        if node.function in SUMMARIES and node.function not in self.fixed.table.variables:
            return self.summarize(node, SUMMARIES[node.function])
        if node.function == "c":
            return combined([self(arg) for arg in node.args])
        if self.fixed.is_resample and is_python(node, self.fixed.table):
            return self.fixed.value(node)
        if node.function == "[":
            return self.pick(node)
        return self.apply(node)

    def varies(self, node: Call) -> bool:
        """Whether a call differs between replicates, or holds one that only this class can make."""
        table = self.fixed.table
        joins = (inner for inner in walk(node) if isinstance(inner, Call) and inner.function == "c")
        return _has_summary(node) or bool(
            table.used_by(joins) or self.varying.keys() & table.used_by([node])
        )

    def apply(self, node: Call) -> Any:
        """A function that works row by row."""
        args, keywords = [self(arg) for arg in node.args], self.keywords(node)
        result = self.function(node)(*map(bare, args), **{k: bare(v) for k, v in keywords.items()})
        rows = alike([*args, *keywords.values()])
        if any(isinstance(inner, Call) and inner.function in SUMMARIES for inner in walk(node)):
            self.fixed.is_smooth &= node.function.rpartition(".")[2] in _SMOOTH
        return result if rows is None else replace(rows, value=result)

    def keywords(self, node: Call) -> dict[str, Any]:
        return {argument_name(key): self(value) for key, value in node.keywords}

    def function(self, node: Call) -> Any:
        if node.function in FUNCTIONS and node.function not in self.fixed.table.variables:
            return FUNCTIONS[node.function]
        if node.function == "as.numeric":
            return numeric
        function = self.fixed.table.variables.get(node.function) or _ufunc(node.function)
        if not isinstance(function, np.ufunc):
            raise _unknown(node.text)
        return lambda *args: 1.0 * function(*map(numeric, args))

    def pick(self, node: Call) -> Rows:
        values, *conditions = map(self, node.args)
        if not (
            isinstance(values, Rows)
            and len(conditions) == 1
            and isinstance(conditions[0], Rows)
            and isinstance(condition := conditions[0].value, Logical)
        ):
            raise TypeError(f"{node.text} needs a column, and a condition on the rows in brackets.")
        alike([values, *conditions])
        return values.where(condition, node.args[1].text)

    def summarize(self, node: Call, summary: Summary) -> Array:
        args = [self(arg) for arg in node.args]
        given = summary.matched(
            [combined(args)] if summary.pools and args else args, self.keywords(node)
        )
        columns = [given.pop(name) for name in "xyw" if name in given]
        if not columns or any(isinstance(option, Rows) for option in given.values()):
            raise TypeError(f"{node.function} needs a column, and takes none as an option.")
        (options, skip_missing), rows = settled(given), alike(columns)
        if node.function != "length" and (rows is None or len(rows.parts) > 1):
            _refuse_second_sample(_outside_summaries(node.args), self.fixed.table)
        sample = None if self.varying else self.fixed.samples.get(node.text)
        if sample is None:
            sample = summary.sample(
                list(map(bare, columns)), rows.keep if rows else None, skip_missing
            )
        if rows is None:
            weights = Weights.ones(len(self.weights), sample.columns[0].shape[-1])
            return summary.compute(sample, weights, **options)
        if sample.is_fixed and not self.varying:
            self.fixed.samples[node.text] = sample
        self.fixed.needs_all_weights |= (
            not sample.is_linear or "trim" in options or len(rows.parts) > 1
        )
        self.fixed.is_smooth &= summary.is_smooth and not options.get("trim")
        return summary.compute(sample, rows.weights(self.weights), **options)


def is_python(node: Node, table: Table) -> bool:
    """Whether it calls Python code on a column. Only a ufunc is known to keep the rows apart."""
    if not isinstance(node, Call) or not table.used_by([node]):
        return False
    if node.function in table.variables:
        return not isinstance(table.variables[node.function], np.ufunc)
    is_ours = node.function in KNOWN or node.function in SUMMARIES or node.function in (".", "[")
    return not is_ours and _ufunc(node.function) is None


def _ufunc(name: str) -> np.ufunc | None:
    module, _, rest = name.partition(".")
    function = getattr(np, rest, None) if module in ("np", "numpy") else None
    return function if isinstance(function, np.ufunc) else None


def _outside_summaries(nodes: Iterable[Node]) -> Iterator[Node]:
    """The names whose values become the values of `nodes`, and are not just their options."""
    for node in nodes:
        if isinstance(node, Name):
            yield node
        elif isinstance(node, Call) and node.function not in (*SUMMARIES, "%in%"):
            yield from _outside_summaries(node.args)


def _refuse_shortened(node: Node, value: Value, table: Table) -> None:
    """Python's summaries of a caller's vector, such as `y.std()`, make one number of it."""
    if isinstance(node, Call) and np.ndim(value) == 0:
        for inner in walk(node):
            if isinstance(inner, Call) and inner.function != "len":
                method = [Name(inner.function, inner.function)]
                _refuse_second_sample([*method, *_outside_summaries(inner.args)], table)


def _refuse_second_sample(nodes: Iterable[Node], table: Table) -> None:
    for node in nodes:
        name = resolve(node.name, table.variables) if isinstance(node, Name) else None
        if name and (size := np.size(table.variables[name])) > 1:
            raise ValueError(
                f"{name} has {size:,} values where the data has {len(table.index):,} rows, so it "
                "would not be resampled. If it is a second sample, join the two and give "
                "strata=. If it is fixed, compute its summary first."
            )


@lru_cache(maxsize=1024)
def _has_summary(node: Node) -> bool:
    calls = (inner for inner in walk(node) if isinstance(inner, Call))
    return any(call.function in SUMMARIES or call.function == "[" for call in calls)


def _unknown(text: str) -> ValueError:
    listed = ", ".join(name for name in SUMMARIES if not name.startswith("np."))
    return ValueError(
        f"{text} cannot be recomputed for each replicate of an expression, whose summaries are "
        f"{listed}. Write it with those, or pass a function."
    )
