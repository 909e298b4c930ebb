"""Families, the batched solver, and the `lm` and `glm` fits."""

from pyboot.models.cold_fit import solve
from pyboot.models.expansion import ExpandedSums
from pyboot.models.families import Family, family_of
from pyboot.models.fit import Fit
from pyboot.models.least_squares import LeastSquares
from pyboot.models.model import Model
from pyboot.models.originals import Originals, lined_up
from pyboot.models.problem import Problem, Status
from pyboot.models.refits import Refits, Solver, refit_designs
from pyboot.models.sandwich import cells_of, cluster_sums, members_by_size, singular_vectors
from pyboot.models.simulation import Simulator, simulator
from pyboot.models.solvers import AbsorbedSolver, SeparatedSolver, solver_of
from pyboot.models.specification import (
    is_fit,
    model_on,
    needs_statsmodels,
    on_weighted_rows,
    without_weightless,
)
from pyboot.models.statsmodels_fits import RefitFailed, StatsmodelsModel, statsmodels_model

__all__ = [
    "AbsorbedSolver",
    "ExpandedSums",
    "Family",
    "Fit",
    "LeastSquares",
    "Model",
    "Originals",
    "Problem",
    "RefitFailed",
    "Refits",
    "SeparatedSolver",
    "Simulator",
    "Solver",
    "StatsmodelsModel",
    "Status",
    "cells_of",
    "cluster_sums",
    "family_of",
    "is_fit",
    "lined_up",
    "members_by_size",
    "model_on",
    "needs_statsmodels",
    "on_weighted_rows",
    "refit_designs",
    "simulator",
    "singular_vectors",
    "solve",
    "solver_of",
    "statsmodels_model",
    "without_weightless",
]
