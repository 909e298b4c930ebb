"""Evaluates an R expression for a whole block of replicates at once."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import numpy as np

from pyboot.bootstrap.statistics.rows import Rows, alike, bare, combined
from pyboot.bootstrap.statistics.samples import Sample
from pyboot.bootstrap.statistics.summaries import SUMMARIES, Summary, settled
from pyboot.checks import Array
from pyboot.formula.evaluator import Evaluator, argument_name
from pyboot.formula.functions import FUNCTIONS
from pyboot.formula.syntax import Call, Name, Node, walk
from pyboot.formula.table import Table
from pyboot.formula.transforms import Reach
from pyboot.formula.values import Logical, Matrix, Value, numeric
from pyboot.weights import Weights


@dataclass
class Fixed:
    """What is the same in every replicate, by the text of its node."""

    table: Table
    values: dict[str, Any] = field(default_factory=dict)
    samples: dict[str, Sample] = field(default_factory=dict)
    needs_all_weights: bool = False
    is_smooth: bool = True

    def value(self, node: Node) -> Any:
        if node.text not in self.values:
            evaluator = Evaluator(self.table, {})
            value = evaluator(node)
            for text, learned in evaluator.memory.items():
                if learned.reach > Reach.NOTHING:
                    raise _unknown(text)
            has_rows = bool(self.table.used_by([node]))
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
        return result if rows is None else replace(rows, value=result)

    def keywords(self, node: Call) -> dict[str, Any]:
        return {argument_name(key): self(value) for key, value in node.keywords}

    def function(self, node: Call) -> Any:
        if node.function in FUNCTIONS and node.function not in self.fixed.table.variables:
            return FUNCTIONS[node.function]
        if node.function == "as.numeric":
            return numeric
        is_numpy = node.function.partition(".")[0] in ("np", "numpy")
        function = getattr(np, node.function.partition(".")[2], None) if is_numpy else None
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
            not sample.is_plain or "trim" in options or len(rows.parts) > 1
        )
        self.fixed.is_smooth &= summary.is_smooth
        return summary.compute(sample, rows.weights(self.weights), **options)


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
