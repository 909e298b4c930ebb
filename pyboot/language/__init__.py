"""R's syntax: the parser, the caller's variables, and the registry of functions."""

from pyboot.language.bases import RegressionSpline
from pyboot.language.caller import called_from, caller_namespace, outer_values, variables_for
from pyboot.language.evaluator import Evaluator, Memory, Opaque, Stateful, within
from pyboot.language.factors import R_CONTRASTS, interval_labels
from pyboot.language.registry import FUNCTIONS, RFunction, RowWise, Summary, argument_name
from pyboot.language.scope import Scope, bind, columns_and_others, look_up, resolve
from pyboot.language.summaries import DATA_ARGUMENTS, MISSING_ARGUMENTS, OfSample
from pyboot.language.syntax import Call, Constant, Mentions, Name, Node, mentions, name, parse, walk
from pyboot.language.transforms import MAX_COLUMNS, Reach, Remembered, quantiles

__all__ = [
    "DATA_ARGUMENTS",
    "FUNCTIONS",
    "MAX_COLUMNS",
    "MISSING_ARGUMENTS",
    "R_CONTRASTS",
    "Call",
    "Constant",
    "Evaluator",
    "Memory",
    "Mentions",
    "Name",
    "Node",
    "OfSample",
    "Opaque",
    "RFunction",
    "Reach",
    "RegressionSpline",
    "Remembered",
    "RowWise",
    "Scope",
    "Stateful",
    "Summary",
    "argument_name",
    "bind",
    "called_from",
    "caller_namespace",
    "columns_and_others",
    "interval_labels",
    "look_up",
    "mentions",
    "name",
    "outer_values",
    "parse",
    "quantiles",
    "resolve",
    "variables_for",
    "walk",
    "within",
]
