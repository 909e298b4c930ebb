"""The twin of `DataFrame.query`, which works out the condition on stand-ins."""

import ast
import operator
import re
from collections.abc import Callable
from functools import reduce
from typing import Any

from pyboot.blockwise.tracing.standins import unwrapped_result, wrapped
from pyboot.blockwise.tracing.trace import Operation, real_of, require
from pyboot.blockwise.tracing.vocabulary import methods

# A string, a column's name in backticks, a variable, or an operator that pandas reads as a word.
_TOKEN = re.compile(r"""'[^']*'|"[^"]*"|`[^`]*`|@\w+|[&|]""")
_OPERATORS: dict[type, Callable[..., Any]] = {
    **{ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul},
    **{ast.Div: operator.truediv, ast.Pow: operator.pow, ast.Mod: operator.mod},
    **{ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge},
    **{ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.USub: operator.neg},
    **{ast.And: operator.and_, ast.Or: operator.or_},
    **{ast.Not: operator.invert, ast.Invert: operator.invert},
}


def _query(call: Operation, x: Any, expr: str, local_dict: Any = None) -> Any:
    frame, variables = wrapped(call.trace, (x, local_dict or {}))
    named: dict[str, Any] = {}

    def as_python(match: re.Match[str]) -> str:
        token, name = match[0], f"__{len(named)}"
        if token[0] not in "`@":
            return {"&": " and ", "|": " or "}.get(token, token)
        named[name] = variables[token[1:]] if token[0] == "@" else frame[token[1:-1]]
        return name

    tree = ast.parse(_TOKEN.sub(as_python, expr).strip(), mode="eval").body
    mask = _value(tree, lambda name: named[name] if name in named else frame[name])
    found = unwrapped_result(call.trace, frame[mask])
    require(real_of(found).index.equals(call.result.index))
    return found


def _value(node: ast.expr, look_up: Callable[[str], Any]) -> Any:
    match node:
        case ast.Name(name):
            return look_up(name)
        case ast.UnaryOp(op, operand):
            return _OPERATORS[type(op)](_value(operand, look_up))
        case ast.BinOp(left, op, right):
            return _OPERATORS[type(op)](_value(left, look_up), _value(right, look_up))
        case ast.BoolOp(op, parts):
            return reduce(_OPERATORS[type(op)], (_value(part, look_up) for part in parts))
        case ast.Compare(left, ops, others):
            sides = [_value(side, look_up) for side in (left, *others)]
            return reduce(operator.and_, map(_compared, ops, sides, sides[1:]))
    return ast.literal_eval(node)


def _compared(op: ast.cmpop, left: Any, right: Any) -> Any:
    """pandas reads `==` before a list or a string as `in`."""
    is_list = isinstance(right, str | list | tuple)
    if isinstance(op, ast.In | ast.NotIn) or (is_list and isinstance(op, ast.Eq | ast.NotEq)):
        found = left.isin([right] if isinstance(right, str) else right)
        return found if isinstance(op, ast.In | ast.Eq) else ~found
    return _OPERATORS[type(op)](left, right)


methods("DataFrame", "query", _query)
