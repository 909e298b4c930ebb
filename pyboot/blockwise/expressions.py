"""The R front end: evaluates an expression for a whole block of replicates at once.

A node's value is `Rows` if it has an entry for each row, `Numbers` if it has a few for each
replicate, and otherwise the plain value. Their cells may be labels or truth values.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from pyboot.blockwise.selection import Resamples, Selection
from pyboot.blockwise.values import Numbers, Rows
from pyboot.checks import Array
from pyboot.data import Logical, Matrix, Value, blank, is_missing, numeric
from pyboot.engine import Sample, Weights
from pyboot.language import (
    DATA_ARGUMENTS,
    FUNCTIONS,
    MISSING_ARGUMENTS,
    Call,
    Evaluator,
    Name,
    Node,
    OfSample,
    Reach,
    RFunction,
    RowWise,
    Scope,
    Summary,
    argument_name,
    resolve,
    walk,
    within,
)

# NumPy's summaries that mean the same as R's.
_NUMPY_SUMMARIES = {f"np.{name}": FUNCTIONS[name] for name in ("mean", "median", "quantile")}
# The ufuncs that are smooth, besides those that have the name of a smooth R function.
_SMOOTH_UFUNCS = (np.square, np.power, np.arctan, np.arctanh, np.arcsin, np.arccos)
# On one of several samples, these would find the levels of them all.
_MAKE_LEVELS = ("factor", "as.factor", "ordered", "as.ordered", "droplevels", "C")
_UNPAIRED = "The samples of a tuple are independent. Make paired ones the columns of a frame."


@dataclass
class FixedParts:
    """What is the same in every block, by the text of its node, so that it is computed once.

    A scope that `is_resample` holds one replicate's own rows, so any function may mix them.
    A column in `subsets` is one of several samples, and has only the rows marked there.
    """

    scope: Scope
    is_resample: bool = False
    subsets: Mapping[str, Array] = field(default_factory=dict)
    values: dict[str, tuple[Value, bool]] = field(default_factory=dict)
    samples: dict[str, Sample] = field(default_factory=dict)

    def value(self, node: Node) -> tuple[Value, bool]:
        """The node's value, and whether that has an entry for each row."""
        if node.text not in self.values:
            self.values[node.text] = self._evaluate(node)
        return self.values[node.text]

    def _evaluate(self, node: Node) -> tuple[Value, bool]:
        evaluator = Evaluator(self.scope, {})
        value = evaluator(node)
        for text, transform in evaluator.memory.items():
            if transform.reach > Reach.NOTHING and not self.is_resample:
                raise _not_recomputable(text)
        if self.subsets and any(call.function in _MAKE_LEVELS for call in _calls(node)):
            raise _not_recomputable(node.text)
        if not self.scope.used_by([node]):
            if isinstance(node, Call) and np.ndim(value) == 0:  # such as y.std()
                _refuse_second_sample(node, self.scope)
            return value, False
        is_column = evaluator.is_column(value)
        if self.is_resample and not is_column:
            return value, False
        if isinstance(value, Matrix) or not is_column:
            raise ValueError(f"{node.text} must have one value for each row.")
        return value, True


class BlockEvaluator:
    """Evaluates nodes on some resamples. `varying` has columns with a row for each replicate.

    As it goes, it finds whether all that it computes `is_smooth` in the weights, and whether it
    `has_closed_jackknife`.
    """

    def __init__(
        self, fixed: FixedParts, resamples: Resamples, varying: Mapping[str, Value] = {}
    ) -> None:
        self.fixed, self.scope, self.varying = fixed, fixed.scope, varying
        self.resamples, self.all_rows = resamples, Selection(resamples)
        self.is_smooth = self.has_closed_jackknife = True
        self._known: dict[str, Any] = {}
        self._joins: dict[tuple[Resamples | int, ...], Resamples] = {}

    def numbers(self, node: Node) -> Array:
        """The value of a node that has been summarized, with a row for each replicate."""
        value = self(node)
        if isinstance(value, Rows):
            raise ValueError(
                f"{node.text} has a value for each row. Summarize it, as in mean({node.text})."
            )
        values = np.atleast_2d(numeric(_cells(value)))
        return values if len(values) > 1 else values.repeat(len(self.resamples), axis=0)

    def __call__(self, node: Node) -> Any:
        if node.text not in self._known:
            self._known[node.text] = self._evaluate(node)
        return self._known[node.text]

    def _evaluate(self, node: Node) -> Any:
        if isinstance(node, Name) and node.name in self.varying:
            return Rows(self._rows_of(node), Numbers(self.varying[node.name]))
        if not isinstance(node, Call) or self._is_fixed(node):
            value, has_rows = self.fixed.value(node)
            return Rows(self._rows_of(node), value) if has_rows else value
        if isinstance(function := _function(node, self.scope), OfSample):
            return self._of_sample(node, function)
        if node.function == "c":
            return self._joined(node)
        if node.function == "[":
            return self._picked(node)
        return self._row_wise(node, function)

    def _rows_of(self, node: Node) -> Selection:
        if not self.fixed.subsets:
            return self.all_rows
        name, *others = self.scope.used_by([node])
        if others:
            raise ValueError(_UNPAIRED)
        return self.all_rows.where(self.fixed.subsets[name])

    def _shared_selection(self, values: Iterable[Any]) -> Selection | None:
        selections = [value.selection for value in values if isinstance(value, Rows)]
        if not all(selections[0].is_same(other) for other in selections[1:]):
            advice = _UNPAIRED if self.fixed.subsets else "Give each the same [condition]."
            raise ValueError(f"it pairs values of different rows. {advice}")
        return selections[0] if selections else None

    def _is_fixed(self, node: Call) -> bool:
        """Whether the formulas' evaluator can compute it, once for all replicates."""
        if self.fixed.is_resample and calls_python(node, self.scope):
            return True
        if self.varying and self.varying.keys() & self.scope.used_by([node]):
            return False
        return not any(
            isinstance(_function(call, self.scope), OfSample)
            or call.function == "["
            or (call.function == "c" and self.scope.used_by([call]))
            for call in _calls(node)
        )

    def _keywords(self, node: Call) -> dict[str, Any]:
        return {argument_name(key): self(value) for key, value in node.keywords}

    def _row_wise(self, node: Call, function: RFunction | None) -> Any:
        if not isinstance(function, RowWise):
            raise _not_recomputable(node.text)
        args, keywords = list(map(self, node.args)), self._keywords(node)
        cells = function.compute(*map(_cells, args), **{k: _cells(v) for k, v in keywords.items()})
        inputs = [*args, *keywords.values()]
        if any(map(_varies, inputs)):
            self.is_smooth &= function.is_smooth
        return _value(cells, self._shared_selection(inputs), inputs)

    def _picked(self, node: Call) -> Any:
        """`x[condition]`. As in R, a condition that is missing picks a missing value."""
        inputs = list(map(self, node.args))
        condition = _cells(inputs[-1])
        are_rows = all(isinstance(value, Rows) for value in inputs)
        if not (are_rows and len(inputs) == 2 and isinstance(condition, Logical)):
            raise TypeError(f"{node.text} needs a column, and a condition on the rows in brackets.")
        self._shared_selection(inputs)
        rows, unknown = inputs[0], is_missing(condition)
        selection = rows.selection.where(condition.values != 0)
        if unknown.any():
            return _value(blank(_cells(rows), unknown), selection, inputs)
        return Rows(selection, rows.data)

    def _joined(self, node: Call) -> Any:
        """R's c(). A number that is joined to rows is one more row, in every replicate."""
        parts = list(map(self, node.args))
        if len(parts) == 1:
            return parts[0]
        arrays = [np.atleast_1d(numeric(_cells(part))) for part in parts]
        if not any(isinstance(part, Rows) for part in parts):
            return _value(_side_by_side(arrays), None, parts)
        selections = []
        for arg, part, array in zip(node.args, parts, arrays, strict=True):
            if not isinstance(part, Rows):
                _refuse_second_sample(arg, self.scope)
            selections.append(part.selection if isinstance(part, Rows) else self._in_place(array))
        return _value(_side_by_side(arrays), self._joined_selection(selections), parts)

    def _in_place(self, array: Array) -> Selection:
        return Selection.in_place(len(self.resamples), array.shape[-1])

    def _joined_selection(self, selections: list[Selection]) -> Selection:
        """Joins of the same layout share their resamples, so that their rows can be paired."""
        self.has_closed_jackknife = False
        layout = tuple(s.n if s.resamples.are_in_place else s.resamples for s in selections)
        if layout not in self._joins:
            counts = np.hstack([each.resamples.weights.array for each in selections])
            self._joins[layout] = Resamples(Weights(counts), counts.shape[1])
        keeps = [np.ones(each.n, bool) if each.keep is None else each.keep for each in selections]
        return Selection(self._joins[layout], _side_by_side(keeps))

    def _of_sample(self, node: Call, function: OfSample) -> Any:
        """A summary, or row values such as ranks."""
        args = [self._joined(node)] if function.pools and node.args else list(map(self, node.args))
        inputs = function.matched(args, self._keywords(node))
        if any(isinstance(v, Rows) for key, v in inputs.items() if key not in DATA_ARGUMENTS):
            raise TypeError(f"{node.function} needs a column, and takes none as an option.")
        given = {key: _cells(value) for key, value in inputs.items()}
        is_rough = function.is_rough(given)
        if selection := self._shared_selection(inputs.values()):
            sample = self._sample(node, function, given, selection)
            self.is_smooth &= function.is_smooth and not is_rough
            self.has_closed_jackknife &= (
                function.has_closed_jackknife and sample.is_linear and not is_rough
            )
            numbers = Numbers(function.apply(sample, selection.resamples.weights, given))
            return numbers if isinstance(function, Summary) else Rows(selection, numbers)
        _refuse_second_sample(node, self.scope)
        if not any(map(_varies, inputs.values())):
            return function.unweighted(given)[0].squeeze()
        self.is_smooth &= function.is_smooth and not is_rough
        return Numbers(function.unweighted(given, len(self.resamples)))

    def _sample(
        self, node: Call, function: OfSample, given: dict[str, Value], selection: Selection
    ) -> Sample:
        """A sample that is the same in every replicate is kept, with its order and its products."""
        if self.varying:
            return function.sample(given, selection.keep)
        sample = self.fixed.samples.get(node.text) or function.sample(given, selection.keep)
        if sample.is_fixed:
            self.fixed.samples[node.text] = sample
        return sample


def _cells(value: Any) -> Value:
    value = value.data if isinstance(value, Rows) else value
    return value.cells if isinstance(value, Numbers) else value


def _varies(value: Any) -> bool:
    """Whether its cells differ between replicates."""
    return isinstance(value.data if isinstance(value, Rows) else value, Numbers)


def _value(cells: Value, selection: Selection | None, inputs: Iterable[Any]) -> Any:
    """The value that has these cells, which were made from `inputs`."""
    data = Numbers(cells) if any(map(_varies, inputs)) else cells
    return data if selection is None else Rows(selection, data)


def _side_by_side(arrays: list[Array]) -> Array:
    replicates = np.broadcast_shapes(*(array.shape[:-1] for array in arrays))
    return np.concatenate([np.broadcast_to(x, (*replicates, x.shape[-1])) for x in arrays], axis=-1)


# Questions about an expression's tree


def _calls(node: Node) -> Iterator[Call]:
    return (inner for inner in walk(node) if isinstance(inner, Call))


def _function(node: Call, scope: Scope) -> RFunction | None:
    """The registry's entry for a call, or the equal of one for NumPy's ufuncs and summaries."""
    if function := scope.r_function(node):
        is_conversion = node.function in ("as.numeric", "as.double")
        return RowWise(numeric, is_smooth=True) if is_conversion else function
    if node.function in _NUMPY_SUMMARIES:
        return _NUMPY_SUMMARIES[node.function]
    module, _, name = node.function.partition(".")
    ufunc = scope.variables.get(node.function)
    ufunc = getattr(np, name, None) if module in ("np", "numpy") else ufunc
    if not isinstance(ufunc, np.ufunc) or ufunc.signature:
        return None
    namesake = FUNCTIONS.get(ufunc.__name__)
    is_smooth = ufunc in _SMOOTH_UFUNCS or (isinstance(namesake, RowWise) and namesake.is_smooth)
    return RowWise(lambda *args: 1.0 * ufunc(*map(numeric, args)), is_smooth)


def calls_python(node: Node, scope: Scope) -> bool:
    """Whether it calls Python code on a column. Only a ufunc is known to keep the rows apart."""
    if not isinstance(node, Call) or node.function in (".", "["):
        return False
    return _function(node, scope) is None and bool(scope.used_by([node]))


def handles_missing(tree: Node, scope: Scope) -> bool:
    """Whether an expression says what to do about missing values, by whatever spelling."""
    for call in _calls(tree):
        function = _function(call, scope)
        if function is FUNCTIONS["is.na"]:
            return True
        if isinstance(function, OfSample):
            args = call.args[:1] if function.pools else call.args
            keywords = {argument_name(key): value for key, value in call.keywords}
            if within(call, partial(function.matched, args, keywords)).keys() & MISSING_ARGUMENTS:
                return True
    return False


def _refuse_second_sample(node: Node, scope: Scope) -> None:
    """Refuse a vector of the caller's in a node that is summarized without being resampled."""
    for name in _data_names(node, scope):
        root = resolve(name, scope.variables)
        if root and (size := np.size(scope.variables[root])) > 1:
            raise ValueError(
                f"{root} has {size:,} values where the data has {len(scope.index):,} rows, so it "
                "would not be resampled. If it is a second sample, pass the two as a tuple, which "
                "an expression calls x and y. If it is fixed, compute its summary first."
            )


def _data_names(node: Node, scope: Scope) -> Iterator[str]:
    """The names whose values go into a node's, as against being counted, searched or options."""
    if isinstance(node, Name):
        yield node.name
    elif isinstance(node, Call) and node.function not in ("length", "len", "%in%"):
        yield node.function  # a method, such as y.mean
        function, args = _function(node, scope), list(node.args)
        if isinstance(function, OfSample) and not function.pools:
            given = function.matched(args, {argument_name(k): v for k, v in node.keywords})
            args = [given[name] for name in DATA_ARGUMENTS if name in given]
        for arg in args:
            yield from _data_names(arg, scope)


def _not_recomputable(text: str) -> ValueError:
    listed = ", ".join(name for name, each in FUNCTIONS.items() if isinstance(each, OfSample))
    return ValueError(
        f"{text} cannot be recomputed for each replicate of an expression, which has "
        f"{listed}. Write it with those, or pass a function."
    )
