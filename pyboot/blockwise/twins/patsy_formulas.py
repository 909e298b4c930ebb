"""statsmodels' formulas, which are patsy's and so are Python code.

If a formula treats each row by itself, patsy builds one design, and each replicate takes its rows.
A replicate that lacks a level is then rank-deficient, and so gets a plain call.
"""

import ast
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from pyboot.blockwise.tracing.operands import as_rows, column_named
from pyboot.blockwise.tracing.standins import IMMUTABLE, StandIn, operate
from pyboot.blockwise.tracing.trace import Operation, Trace, Traced, real_of, require
from pyboot.blockwise.values import Frame, Rows
from pyboot.checks import Array
from pyboot.language import called_from, caller_namespace

# Those of patsy's own functions that learn nothing from the rows but a factor's levels.
_BY_ROW = {"C", "I", "Q", "Treatment", "Sum", "Poly", "Helmert", "Diff"}
_PLAIN_SYNTAX = (
    *(ast.Expression, ast.Constant, ast.BinOp, ast.UnaryOp, ast.Compare, ast.Call, ast.keyword),
    *(ast.List, ast.Load, ast.operator, ast.unaryop, ast.cmpop),
)


def with_screened_formula(trace: Trace, name: str, function: Any, args: Any, named: Any) -> Any:
    """The formula gets those variables of the caller's that are harmless, and no others."""
    given = dict(zip(("formula", "data"), args, strict=False)) | named
    formula, data = given.pop("formula", None), given.pop("data", None)
    frame: Any = real_of(data._held) if isinstance(data, StandIn) else None
    is_usual = isinstance(formula, str) and isinstance(frame, pd.DataFrame)
    if not is_usual or len(args) > 2 or "eval_env" in given:
        trace.refuse(name)
    caller, used = caller_namespace(), dict[str, Any]()
    visible = {**caller.globals, **caller.own}  # patsy looks no further
    for code in _factors(formula):
        if not _is_by_row(ast.parse(code, mode="eval"), frame.columns, visible, used):
            trace.refuse(f"{code} in a statsmodels formula")

    def made(*args: Any, **keywords: Any) -> Any:
        return called_from(used, function, *args, **keywords)

    return operate(trace, name, made, (formula, data), given)


@lru_cache
def _terms(formula: str) -> list[list[str]]:
    """The code of each term's factors, with the response first."""
    from patsy import ModelDesc

    parsed = ModelDesc.from_formula(formula)
    terms = parsed.lhs_termlist + parsed.rhs_termlist
    return [[each.code for each in term.factors] for term in terms]


def _factors(formula: str) -> list[str]:
    return [code for term in _terms(formula) for code in term]


def _is_by_row(
    node: Any, names: pd.Index, visible: Mapping[str, Any], used: dict[str, Any]
) -> bool:
    """Whether the code surely treats each row by itself. Its variables are entered in `used`."""
    match node:
        case ast.Name(id=name) if name in names:
            return True
        case ast.Name(id=name) if name not in visible:
            return name in _BY_ROW
        case ast.Name(id=name):
            used[name] = visible[name]
            return isinstance(used[name], IMMUTABLE) or _is_ufunc(used[name])
        case ast.Attribute(ast.Name(id=name), attribute) if name not in names:
            used[name] = visible.get(name)
            return used[name] is np and _is_ufunc(getattr(np, attribute, None))
        case ast.BinOp(op=ast.MatMult()) | ast.Compare(ops=[ast.In() | ast.NotIn(), *_]):
            return False
    is_plain = isinstance(node, _PLAIN_SYNTAX)
    return is_plain and all(_is_by_row(x, names, visible, used) for x in ast.iter_child_nodes(node))


def _is_ufunc(value: Any) -> bool:
    is_numpys = isinstance(value, np.ufunc) and value is getattr(np, value.__name__, None)
    return is_numpys and value.signature is None


def vectors_of(call: Operation, formula: str, data: Any) -> tuple[list[Any], Any]:
    """The predictors and the response of the model that `call` made, with NaN in dropped rows."""
    rows, frame, varying = _parts(call, formula, data)
    keep = rows.selection.keep
    frame = frame[keep] if keep is not None and keep.ndim == 1 else frame
    family = {"family": call.result.family} if "family" in call.keywords else {}
    model = call.function(formula, frame, **family)
    require(model.endog.ndim == 1 and np.all(getattr(model, "n_trials", 1) == 1), "trials")
    names = [model.endog_names, *model.exog_names]
    call.doubt_guide(names != [call.result.endog_names, *call.result.exog_names])
    cells = _scattered(np.c_[model.endog, model.exog], model.data.row_labels, rows.selection.n)
    y, *predictors = _vectors(data, rows, cells, [_terms(formula)[0][0], *names[1:]], varying)
    return predictors, y


def new_vectors_of(call: Operation, model: Any, data: Any) -> list[Any]:
    """The predictors of new rows, for a model that was made from a formula."""
    from patsy import build_design_matrices

    design = _design_of(model)
    if not isinstance(data, Traced):
        require(not isinstance(data, dict) or not any(isinstance(x, Traced) for x in data.values()))
        frame = pd.DataFrame(data)
        return list(np.asarray(build_design_matrices([design], frame, NA_action="raise")[0]).T)
    rows, frame, varying = _parts(call, model.formula, data)
    (x,) = build_design_matrices([design], frame, return_type="dataframe")
    cells = _scattered(x.to_numpy(), x.index, rows.selection.n)
    return _vectors(data, rows, cells, list(x.columns), varying)


def require_by_row(model: Any, data: Any) -> None:
    """Screen the formula, if any, of a model that was made outside the function."""
    if not hasattr(model, "formula"):
        return
    for factor, learned in _design_of(model).factor_infos.items():
        code, visible = ast.parse(factor.code, mode="eval"), learned.state["eval_env"].namespace
        own = {name: visible[name] for name in _names(code) - _BY_ROW if name in visible}
        require(_is_by_row(code, data.columns, own, {}), factor.code)


def _names(code: ast.AST) -> set[str]:
    return {node.id for node in ast.walk(code) if isinstance(node, ast.Name)}


def _design_of(model: Any) -> Any:
    """statsmodels 0.15 renamed it."""
    return getattr(model.data, "model_spec", None) or model.data.design_info


def _parts(call: Operation, formula: str, data: Any) -> tuple[Rows, pd.DataFrame, dict[str, Any]]:
    """The fixed rows; their frame, with 1 for each column that varies; and those columns."""
    value = as_rows(call, data)
    rows, changed = (value.rows, value.columns) if isinstance(value, Frame) else (value, {})
    require(rows.is_fixed, "a computed frame")
    real, varying = real_of(data), {}
    for name in (name for name in real.columns if name in changed):
        uses = [term for term in _terms(formula) if any(_mentions(code, name) for code in term)]
        if uses:
            varying[name] = column_named(data, name)
            require(uses == [[name]] and real[name].dtype.kind in "if", f"the computed {name}")
    return rows, rows.data.assign(**dict.fromkeys(varying, 1.0)), varying


def _mentions(code: str, name: Any) -> bool:
    nodes = ast.walk(ast.parse(code))
    return any(name in (getattr(x, "id", None), getattr(x, "value", None)) for x in nodes)


def _scattered(cells: Array, rows: Any, n: int) -> Array:
    scattered = np.full((n, cells.shape[1]), np.nan)
    scattered[rows] = cells
    return scattered


def _vectors(
    data: Any, rows: Rows, cells: Array, names: list[str], varying: dict[str, Any]
) -> list[Any]:
    like = np.zeros(len(real_of(data)))
    fixed = (Traced(like, Rows(rows.selection, each)) for each in cells.T)
    return [varying.get(name, each) for name, each in zip(names, fixed, strict=True)]
