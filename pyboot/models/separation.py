"""Telling that a fit has no finite optimum (Albert and Anderson 1984), from its last step.

A cell of zero counts is a case of separation too.
"""

import numpy as np

from pyboot.checks import Array
from pyboot.models.families import Family
from pyboot.models.least_squares import least_squares
from pyboot.models.problem import Problem


def recedes(family: Family, y: Array, change: Array) -> Array:
    """Whether each step only moved rows toward a response on the edge, and so never need end."""
    low, high = family.bounds
    largest = abs(change).max(axis=1)
    outward = np.where(y <= low, -change, np.where(y >= high, change, -abs(change)))
    is_open = family.link not in {"identity", "sqrt"}
    return is_open & (largest > 1e-2) & (outward.min(axis=1) > -1e-5 * largest)


def drift(problem: Problem, kept: Array, weights: Array, change: Array, step: Array) -> Array:
    """The sign in which each kept coefficient runs off, or 0 if the rows that stay put fix it."""
    x = problem.x[(abs(change) < 1e-4 * abs(change).max()) & (weights > 0)][:, kept]
    free = not len(x) or least_squares(x, x[:, 0], None, problem.intercept).null.any(axis=0)
    return np.where(step < 0, -1.0, 1.0) * free
