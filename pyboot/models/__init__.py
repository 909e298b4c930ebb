"""Families, the batched solver, and the `lm` and `glm` fits."""

from pyboot.models.cold_fit import solve
from pyboot.models.families import Family, family_of
from pyboot.models.fit import Fit, is_fit, model_on
from pyboot.models.least_squares import LeastSquares
from pyboot.models.model import Model
from pyboot.models.originals import Originals
from pyboot.models.problem import Problem, Status
from pyboot.models.refits import Refits, Solver
from pyboot.models.simulation import Simulator, simulator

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
