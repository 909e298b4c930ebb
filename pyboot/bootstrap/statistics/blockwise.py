"""Evaluates an R expression for a whole block of replicates at once."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any

import numpy as np

from pyboot.bootstrap.statistics.samples import Sample
from pyboot.bootstrap.statistics.summaries import SUMMARIES, Summary, weighted_mean
from pyboot.checks import Array
from pyboot.formula.evaluator import Evaluator, argument_name
from pyboot.formula.functions import FUNCTIONS
from pyboot.formula.syntax import Call, Name, Node, walk
from pyboot.formula.table import Table
from pyboot.formula.transforms import Reach
from pyboot.formula.values import Logical, Value, blank, is_missing, numeric
from pyboot.weights import Weights


@dataclass(frozen=True)
class Rows:
    """A value for each row, of which `keep` picks some by the `conditions` in brackets.

    Any other value is a constant, or has a row for each replicate.
    """

    value: Value
    keep: Array | None = None
    conditions: tuple[str, ...] = ()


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
            self.values[node.text] = Rows(value) if self.table.used_by([node]) else value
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
            return np.hstack([self.table(arg) for arg in node.args])
        if node.function == "[":
            return self.pick(node)
        return self.apply(node)

    def varies(self, node: Call) -> bool:
        return _has_summary(node) or not self.varying.keys().isdisjoint(
            self.fixed.table.used_by([node])
        )

    def apply(self, node: Call) -> Any:
        """A function that works row by row."""
        args = [self(arg) for arg in node.args]
        keywords = {argument_name(key): self(value) for key, value in node.keywords}
        result = self.function(node)(
            *map(_bare, args), **{k: _bare(v) for k, v in keywords.items()}
        )
        rows = _alike([*args, *keywords.values()])
        return result if rows is None else Rows(result, rows.keep, rows.conditions)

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
        _alike([values, *conditions])
        # As in R, a condition that is missing picks a missing value.
        keep, unknown = condition.values != 0, is_missing(condition)
        return Rows(
            blank(values.value, unknown) if unknown.any() else values.value,
            keep if values.keep is None else keep & values.keep,
            (*values.conditions, node.args[1].text),
        )

    def summarize(self, node: Call, summary: Summary) -> Array:
        options = {argument_name(key): self(value) for key, value in node.keywords}
        skip_missing = bool(options.pop("na_rm", False)) | _skips_missing(
            options.pop("use", "everything")
        )
        args = [self(arg) for arg in node.args]
        args[len(args) :] = [
            options.pop(name) for name in summary.columns[len(args) :] if name in options
        ]
        count = len(summary.columns) or len(args)
        if node.function == "var" and len(args) == 2:
            count = 2
        if not 0 < count <= len(args):
            raise TypeError(f"{node.function} needs {count or 1} of the columns.")
        if any(isinstance(option, Rows) for option in (*args[count:], *options.values())):
            raise TypeError(f"{node.function} takes {count} of the columns, and no more.")
        compute = partial(self.compute, summary, skip_missing, args[count:], options)
        if summary.columns or count == 1:
            return compute(node.text, args[:count])
        parts = [compute(f"{node.text} {i}", [arg]) for i, arg in enumerate(args)]
        return compute("", [np.hstack(parts)])

    def compute(
        self,
        summary: Summary,
        skip_missing: bool,
        args: list[Any],
        options: dict[str, Any],
        key: str,
        columns: list[Any],
    ) -> Array:
        rows, weights = _alike(columns), self.weights
        sample = None if self.varying else self.fixed.samples.get(key)
        if sample is None:
            sample = _sample(summary, list(map(_bare, columns)), rows and rows.keep, skip_missing)
        if rows is None:
            return summary.compute(
                sample, Weights.ones(len(weights), sample.columns[0].shape[-1]), *args, **options
            )
        if sample.is_fixed and not self.varying:
            self.fixed.samples[key] = sample
        is_trimmed = summary is SUMMARIES["mean"] and bool(args or options)
        self.fixed.needs_all_weights |= not sample.is_plain or is_trimmed
        self.fixed.is_smooth &= summary.is_smooth
        return summary.compute(sample, weights, *args, **options)


def _sample(summary: Summary, values: list[Value], keep: Any, skip_missing: bool) -> Sample:
    if summary is SUMMARIES["length"]:
        values = [1.0 * is_missing(values[0])]
    columns = [np.atleast_1d(numeric(value)) for value in values]
    if len({column.shape[-1] for column in columns}) > 1:
        raise ValueError("its arguments have different lengths.")
    if skip_missing:
        present = ~np.isnan(sum(columns))
        keep = present if keep is None else keep & present
    if summary.compute is weighted_mean:
        columns[0] = np.where(columns[1] == 0, 0, columns[0] * columns[1])
    return Sample(columns, keep)


@lru_cache(maxsize=1024)
def _has_summary(node: Node) -> bool:
    calls = (inner for inner in walk(node) if isinstance(inner, Call))
    return any(call.function in SUMMARIES or call.function == "[" for call in calls)


def _bare(value: Any) -> Value:
    return value.value if isinstance(value, Rows) else value


def _alike(values: list[Any]) -> Rows | None:
    """The first of the values that has rows. All that have must have the same ones."""
    rows = [value for value in values if isinstance(value, Rows)]
    if len({value.conditions for value in rows}) > 1:
        raise ValueError("it pairs values of different rows. Give each the same [condition].")
    return rows[0] if rows else None


def _skips_missing(use: Any) -> bool:
    return use not in ("everything", "all.obs")


def _unknown(text: str) -> ValueError:
    listed = ", ".join(name for name in SUMMARIES if not name.startswith("np."))
    return ValueError(
        f"{text} cannot be recomputed for each replicate of an expression, whose summaries are "
        f"{listed}. Write it with those, or pass a function."
    )
