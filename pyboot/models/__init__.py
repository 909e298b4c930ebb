"""Families, the batched solver, and the `lm` and `glm` fits."""

from pyboot.models.families import Family, family_of
from pyboot.models.fit import Fit
from pyboot.models.irls import solve
from pyboot.models.least_squares import LeastSquares
from pyboot.models.model import Model
from pyboot.models.originals import Originals
from pyboot.models.problem import Problem, Status
from pyboot.models.simulation import Simulator, simulator
from pyboot.models.solver import Refits, Solver
from pyboot.models.specification import is_fit, model_on

__all__ = [
    "Family",
    "Fit",
    "LeastSquares",
    "Model",
    "Originals",
    "Problem",
    "Refits",
    "Simulator",
    "Solver",
    "Status",
    "family_of",
    "is_fit",
    "model_on",
    "simulator",
    "solve",
]
