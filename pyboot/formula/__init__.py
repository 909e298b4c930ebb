"""Terms, contrasts and designs."""

from pyboot.formula.coding import Indicators
from pyboot.formula.design import Design, Formula, build, complete_rows, formula_on, refuse_infinite
from pyboot.formula.relearning import Relearning
from pyboot.formula.terms import Terms, expand, is_formula

__all__ = [
    "Design",
    "Formula",
    "Indicators",
    "Relearning",
    "Terms",
    "build",
    "complete_rows",
    "expand",
    "formula_on",
    "is_formula",
    "refuse_infinite",
]
