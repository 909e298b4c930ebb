"""R's syntax: the parser, the caller's variables, and the registry of functions."""

from pyboot.language.contrasts import R_CONTRASTS
from pyboot.language.environment import variables_for
from pyboot.language.evaluator import Evaluator, Memory, argument_name, within
from pyboot.language.foreign import Opaque, Stateful
from pyboot.language.functions import FUNCTIONS
from pyboot.language.lookup import resolve
from pyboot.language.parser import parse
from pyboot.language.summaries import SUMMARIES, Summary, settled
from pyboot.language.syntax import Call, Constant, Mentions, Name, Node, mentions, name, walk
from pyboot.language.table import Table, bind, bind_names
from pyboot.language.transforms import MAX_COLUMNS, Reach, interval_labels, quantiles
from pyboot.language.vocabulary import KNOWN, LEARNERS

__all__ = [
    "FUNCTIONS",
    "KNOWN",
    "LEARNERS",
    "MAX_COLUMNS",
    "R_CONTRASTS",
    "SUMMARIES",
    "Call",
    "Constant",
    "Evaluator",
    "Memory",
    "Mentions",
    "Name",
    "Node",
    "Opaque",
    "Reach",
    "Stateful",
    "Summary",
    "Table",
    "argument_name",
    "bind",
    "bind_names",
    "interval_labels",
    "mentions",
    "name",
    "parse",
    "quantiles",
    "resolve",
    "settled",
    "variables_for",
    "walk",
    "within",
]
