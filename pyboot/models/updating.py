"""What a fit keeps of its call, so that `update` can repeat it and `cluster=` can name a column."""

import re
from collections.abc import Container
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pyboot.checks import Array, show
from pyboot.data import Table, same
from pyboot.formula import Formula, Indicators, Terms, build, expand
from pyboot.language import Call, Mentions, Node, bind, caller_namespace, mentions, parse, resolve
from pyboot.models.model import Model

# Quoted text, which is left alone, or a dot that is no part of a name or a number.
_DOT = re.compile(r"""(`[^`]*`|"[^"]*"|'[^']*')|(?<![\w.)\]])\.(?![\w.])""")
_SAME = 1e-12  # columns that differ by less than this share differ by rounding


@dataclass(frozen=True)
class FitCall:
    """The arguments of `lm` or `glm`. `rows` are the positions that `subset` gave.

    `data` is the caller's own frame, since a copy would slow every fit inside a statistic. It
    stays out of a pickle, as its other columns may be large or private.
    """

    data: Any
    rows: Array | None
    weights: str | Array | None
    offset: str | Array | None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"data": None}

    def per_row(self) -> dict[str, Any]:
        """The arguments that go with the rows of the data, by name."""
        return {"subset": self.rows, "weights": self.weights, "offset": self.offset}

    def table(self, model: Model) -> Table:
        """The data, after a check that they still give the model."""
        if self.data is None:
            raise ValueError("A fit that was pickled or copied has no data. Fit it again.")
        table = Table.of_frame(self.data)
        now = replace(model, design=build(model.design.formula.on(table), self.rows))
        if not (now.design.index.equals(model.design.index) and _are_same(now, model)):
            raise ValueError("The data have changed since the fit was made. Fit it again.")
        return table


def _arrays(model: Model) -> tuple[Array, ...]:
    x, problem = model.design.x, model.problem
    columns = (x.codes, x.others) if isinstance(x, Indicators) else (x,)
    return problem.y, problem.prior, problem.offsets, *columns


def _are_same(one: Model, other: Model) -> bool:
    pairs = zip(_arrays(one), _arrays(other), strict=False)
    return all(a.shape == b.shape and np.allclose(a, b, rtol=_SAME, atol=0) for a, b in pairs)


def updated(old: Formula, change: Any, table: Table) -> tuple[Terms, dict[str, Any]]:
    """The changed terms, and the values of their variables.

    A term that a dot brings in keeps the values that it was fitted with. A term that `change`
    spells out reads the caller's variables again. If the two would disagree, that is refused.
    """
    terms, stored = expand(_substituted(change, old.terms), tuple(table.names)), old.scope.variables
    written = _among(stored, mentions((parse(change),))) & _among(stored, terms.names)
    namespace, inherited = caller_namespace(), mentions(_inherited(change, old.terms, terms))
    current = bind(tuple(each for each in written if resolve(each[0], namespace)), table).variables
    # An array with a value for each row is always read from the caller.
    arrays = bind(tuple(_among(old.scope.borrowed, inherited)), table).columns
    changed = {name for name in current if not _is_unchanged(stored.get(name), current[name])}
    changed |= {name for name in arrays if not same(old.scope.columns[name], arrays[name])}
    if needed := _among(changed, inherited):
        raise ValueError(
            f"{min(needed)[0]!r} has changed since the fit was made, and an old term uses it. "
            "Write the whole formula, with no dot."
        )
    return terms, stored | current


def _inherited(change: str, old: Terms, new: Terms) -> tuple[Node, ...]:
    """What the dots of `change` bring into the new terms."""
    left, _, right = change.partition("~")
    response = (old.response,) if not left.strip() or _has_dot(left) else ()
    return *response, *(node for node in old.inputs if _has_dot(right) and node in new.inputs)


def _among(variables: Container[str], names: Mentions) -> set[tuple[str, bool]]:
    """Those of `names` that refer to one of the `variables`."""
    return {(name, is_call) for name, is_call in names if resolve(name, variables)}


def _is_unchanged(old: Any, new: Any) -> bool:
    return old is new or np.array_equal(old, new)


def _has_dot(text: str) -> bool:
    return any(not found[1] for found in _DOT.finditer(text))


def _substituted(change: Any, old: Terms) -> str:
    """The formula `change`, with the old response and terms in place of its dots."""
    if not isinstance(change, str) or "~" not in change:
        raise ValueError(f"formula must look like '. ~ . + x', not {show(change)}.")
    left, _, right = change.partition("~")
    response = old.response.text
    if left.strip() not in ("", "."):
        response = _DOT.sub(lambda found: found[1] or _operand(old.response), left)
    terms = f"({_right_side(old)})"
    return f"{response} ~ {_DOT.sub(lambda found: found[1] or terms, right)}"


def simplified(terms: Terms) -> str:
    """The formula with each term written out once."""
    return f"{terms.response.text} ~ {_right_side(terms)}"


def _right_side(terms: Terms) -> str:
    parts = [":".join(_operand(terms.predictors[text]) for text in term) for term in terms.terms]
    parts += [offset.text for offset in terms.offsets]
    return (" + ".join(parts) or "1") + ("" if terms.intercept else " - 1")


def _operand(node: Node) -> str:
    """In brackets if it is an operation, such as `x > 1`, which would take in its neighbours."""
    is_operation = isinstance(node, Call) and not node.text.startswith(f"{node.function}(")
    return f"({node.text})" if is_operation else node.text
